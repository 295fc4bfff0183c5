"""A walk on a large graph, against plain Sinkhorn on SciPy's sparse products."""

from __future__ import annotations

from pathlib import Path
from typing import Any, ClassVar

import numpy as np
from scipy.sparse import csr_array, diags_array, eye_array
from scipy.spatial import KDTree
from transport import Run


class Graph:
    """A lazy walk between `n` uniform points with so many `axes`, each joined to its 15 nearest.

    The target is where the source gets under a walk that a smooth wind tilts, so a bridge exists.
    """

    PEERS: ClassVar = ["scipy"]

    def __init__(self, case: dict[str, Any], _data: list[Path]) -> None:
        n, self.steps, self.tol = case["n"], case["steps"], case["tol"]
        points = np.random.default_rng(0).random((n, case["axes"]))
        lengths, nearest = KDTree(points).query(points, 16)
        edges = csr_array((np.ones(15 * n), nearest[:, 1:].ravel(), 15 * np.arange(n + 1)), (n, n))
        self.walk = (eye_array(n) + stochastic(edges.maximum(edges.T))).tocsr() / 2

        tilted = self.walk.tocoo(copy=True)
        moves = (points[tilted.col] - points[tilted.row]) / lengths[:, -1].mean()
        tilted.data *= np.exp(0.5 * (moves * np.sin(5 * points[tilted.row, ::-1])).sum(1))
        weights = np.exp(-4 * ((points - 0.4) ** 2).sum(1))
        self.a = self.b = weights / weights.sum()
        for step in [stochastic(tilted)] * self.steps:
            self.b = self.b @ step

    def entrant(self, name: str) -> Run:
        """It returns a function that gives the law at the end of its controlled chain."""
        return self.scale if name == "scipy" else self.solve

    def solve(self) -> Any:
        import sinkbridge

        bridge = sinkbridge.chain_bridge(self.walk, self.a, self.b, self.steps, tol=self.tol)

        def end() -> Any:
            law = self.a
            for step in range(self.steps):
                law = law @ bridge.transition(step)
            return law

        return end

    def scale(self) -> Any:
        def carry(matrix: Any, vector: Any) -> Any:
            for _ in range(self.steps):
                vector = matrix @ vector
            return vector

        transposed, v = self.walk.T.tocsr(), np.ones_like(self.b)
        while True:
            sums = carry(transposed, self.a / carry(self.walk, v))
            if np.abs(v * sums - self.b).sum() <= self.tol:
                break
            v = self.b / sums
        return lambda: v * sums

    def error(self, answer: Any) -> float:
        return float(np.abs(answer() - self.b).sum())


def stochastic(weights: Any) -> Any:
    return diags_array(1 / weights.sum(1)) @ weights


KINDS: dict[str, Any] = {"graph": Graph}
