"""Time path sampling and drift evaluation on a bridge between clouds, beside vectorised NumPy.

Both sides start from the solved potentials, and use all cores that they can.
"""

from __future__ import annotations

import statistics
import time
from collections.abc import Callable
from functools import partial

import numpy as np
from numpy.typing import NDArray

import sinkbridge as sb

Array = NDArray[np.float64]

POINTS = 2500
TIMES = np.linspace(0, 1, 11)
# Rows at a time, so that NumPy's temporaries stay small.
CHUNK = 1000
ROUNDS = 5


class NumpyBridge:
    """A Brownian bridge over unit time between clouds of equal weights."""

    def __init__(self, x: Array, y: Array, solution: sb.Solution) -> None:
        self.x, self.y, self.noise = x, y, solution.epsilon / 2
        self.log_scaling = solution.g / solution.epsilon

    def weights(self, t: float, z: Array) -> Array:
        variance = self.noise * (1 - t)
        logs = (z / variance) @ self.y.T
        logs += self.log_scaling - (self.y**2).sum(1) / (2 * variance)
        logs -= logs.max(1, keepdims=True)
        return np.exp(logs, out=logs)

    def drift(self, t: float, z: Array) -> Array:
        means = np.empty_like(z)
        for first in range(0, len(z), CHUNK):
            weights = self.weights(t, z[first : first + CHUNK])
            means[first : first + CHUNK] = weights @ self.y / weights.sum(1, keepdims=True)
        return (means - z) / (1 - t)

    def plain_drift(self, t: float, z: Array) -> Array:
        """The formula as it is usually vectorised: distances, a softmax and a product."""
        means = []
        for part in np.array_split(z, -(-len(z) // CHUNK)):
            squares = (part**2).sum(1, keepdims=True) + (self.y**2).sum(1) - 2 * part @ self.y.T
            logs = self.log_scaling - squares / (2 * self.noise * (1 - t))
            weights = np.exp(logs - logs.max(1, keepdims=True))
            means.append(weights @ self.y / weights.sum(1, keepdims=True))
        return np.asarray((np.concatenate(means) - z) / (1 - t))

    def sample_paths(self, times: Array, n: int) -> Array:
        rng = np.random.default_rng(0)
        sources = rng.integers(len(self.x), size=n)
        distinct, row = np.unique(sources, return_inverse=True)
        sums = np.cumsum(self.weights(0, self.x[distinct])).reshape(len(distinct), -1)
        edges = np.concatenate([[0], sums[:, -1]])
        levels = edges[row] + rng.random(n) * np.diff(edges)[row]
        ends = self.y[np.searchsorted(sums.ravel(), levels) % len(self.y)]

        paths = np.empty((n, len(times), self.x.shape[1]))
        paths[:, 0], paths[:, -1] = (state := self.x[sources]), ends
        for k in range(1, len(times) - 1):
            step = times[k] - times[k - 1]
            share = step / (1 - times[k - 1])
            noise = np.sqrt(self.noise * step * (1 - share)) * rng.standard_normal(state.shape)
            paths[:, k] = state = state + share * (ends - state) + noise
        return paths


def seconds(work: Callable[[], object]) -> float:
    # NumPy's threads spin for a while after a product.
    time.sleep(0.3)
    times: list[float] = []
    while sum(times) < 0.3:
        start = time.perf_counter()
        work()
        times.append(time.perf_counter() - start)
    return statistics.median(times)


def main() -> None:
    rng = np.random.default_rng(0)
    for dimension in 2, 10, 50:
        x, y = rng.normal(size=(2, POINTS, dimension)) / np.sqrt(np.arange(1, dimension + 1))
        ours = sb.bridge(x, y + 1, shape="isotropic")
        peer = NumpyBridge(x, y + 1, ours.coupling)
        for n in 10**3, 10**5:
            z = ours.sample_paths([0.5], n, seed=0)[:, 0]
            for drift in peer.drift, peer.plain_drift:
                np.testing.assert_allclose(ours.drift(0.5, z), drift(0.5, z), atol=1e-9)
            spreads = [np.diff(side.sample_paths(TIMES, n), axis=1).std() for side in (ours, peer)]
            np.testing.assert_allclose(spreads[0], spreads[1], rtol=0.03)
            for name, jobs in {
                "paths": [partial(side.sample_paths, TIMES, n) for side in (ours, peer)],
                "drift": [partial(side.drift, 0.5, z) for side in (ours, peer)],
                "plain": [partial(drift, 0.5, z) for drift in (ours.drift, peer.plain_drift)],
            }.items():
                # In turns, so that a change in the machine's load falls on both sides.
                rounds = [[seconds(job) for job in jobs] for _ in range(ROUNDS)]
                mine, theirs = np.median(rounds, axis=0)
                print(
                    f"{name}, d = {dimension:2}, n = {n:6}: {1e3 * mine:8.2f} ms, "
                    f"NumPy {1e3 * theirs:8.2f} ms, {theirs / mine:4.1f}x"
                )


if __name__ == "__main__":
    main()
