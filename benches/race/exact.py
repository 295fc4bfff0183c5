"""Exact transport. Forming the costs is timed, and each entrant returns the least cost.

The judge compares that with a lower bound that it computes itself from some potential g. Any g
gives a valid bound, so only an optimal answer can meet it.
"""

from __future__ import annotations

from collections.abc import Callable, Iterator
from itertools import combinations
from pathlib import Path
from typing import Any, ClassVar

import numpy as np
from scipy.spatial.distance import cdist
from transport import Points, Run, load

# POT stops after 100,000 pivots unless it is allowed more.
PIVOTS = 10**10


def peer(name: str) -> Callable[..., float]:
    """The function of a peer from two clouds and their weights to the least cost."""
    import ot

    if name == "pot":
        return lambda x, y, a, b: float(ot.emd2(a, b, ot.dist(x, y), numItermax=PIVOTS))
    if name == "lap":
        import lap

        return lambda x, y, *_: float(lap.lapjv(ot.dist(x, y))[0] / len(x))
    from scipy.optimize import linear_sum_assignment

    def assign(x: np.ndarray, y: np.ndarray, *_: np.ndarray) -> float:
        costs = ot.dist(x, y)
        return float(costs[linear_sum_assignment(costs)].mean())

    return assign


def lower_bound(x: np.ndarray, y: np.ndarray, a: np.ndarray, b: np.ndarray) -> float:
    import sinkbridge

    g = sinkbridge.solve_points(x, y, a, b, epsilon=0).g
    blocks = np.array_split(x, len(x) // 256 + 1)
    f = np.concatenate([(cdist(block, y, "sqeuclidean") - g).min(1) for block in blocks])
    return float(a @ f + b @ g)


class Exact(Points):
    """Two clouds of equal weights, or with `step` two pictures in blocks of so many pixels."""

    PEERS: ClassVar = ["pot", "scipy", "lap"]

    def __init__(self, case: dict[str, Any], data: list[Path]) -> None:
        self.pictures = []
        if (step := case.get("step")) is None:
            super().__init__(case | {"epsilon": 0}, data)
            self.x, self.y = self.x[:, : case.get("axes")], self.y[:, : case.get("axes")]
            return
        for side in "xy":
            pixels = load(case[side], data)
            blocks = pixels.reshape(len(pixels) // step, step, -1, step).sum((1, 3))
            self.pictures.append(blocks / blocks.sum())
        self.a, self.b = (picture.ravel() for picture in self.pictures)
        axes = [np.linspace(0, 1, length) for length in self.pictures[0].shape]
        self.x = self.y = np.stack(np.meshgrid(*axes, indexing="ij"), -1).reshape(-1, 2)

    def entrant(self, name: str) -> Run:
        if name != "sinkbridge":
            solve = peer(name)
            return lambda: solve(self.x, self.y, self.a, self.b)
        import sinkbridge

        if self.pictures:
            return lambda: sinkbridge.solve_grid(*self.pictures[:2], epsilon=0).transport_cost
        return lambda: sinkbridge.solve_points(self.x, self.y, epsilon=0).transport_cost

    def error(self, answer: Any) -> float:
        return abs(float(answer) / lower_bound(self.x, self.y, self.a, self.b) - 1)


class Pairwise:
    """All the squared distances between `count` samples of about `n` points, from two clouds."""

    PEERS: ClassVar = ["pot"]

    def __init__(self, case: dict[str, Any], data: list[Path]) -> None:
        rng, clouds = np.random.default_rng(0), [load(case[side], data) for side in "xy"]
        sizes = rng.integers(0.8 * case["n"], 1.2 * case["n"], case["count"])
        self.samples = [rng.permutation(clouds[k % 2])[:size] for k, size in enumerate(sizes)]

    def problems(self) -> Iterator[tuple[np.ndarray, ...]]:
        for x, y in combinations(self.samples, 2):
            yield x, y, np.full(len(x), 1 / len(x)), np.full(len(y), 1 / len(y))

    def entrant(self, name: str) -> Run:
        if name != "sinkbridge":
            solve = peer(name)
            return lambda: [solve(*problem) for problem in self.problems()]
        import sinkbridge

        upper = np.triu_indices(len(self.samples), 1)
        return lambda: sinkbridge.pairwise(self.samples)[upper] ** 2

    def error(self, answer: Any) -> float:
        bounds = np.array([lower_bound(*problem) for problem in self.problems()])
        return float(np.abs(answer / bounds - 1).max())


KINDS: dict[str, Any] = {"exact": Exact, "pairwise": Pairwise}
