"""The recipe of LightSB (Korotin et al., arXiv 2310.01174), with its gradient written out."""

from __future__ import annotations

import numpy as np
from numpy.random import Generator
from pairs import Array, Moments, mixed_moments
from scipy.special import softmax

COMPONENTS, STEPS, BATCH = 50, 10_000, 128


class LightSB:
    """50 diagonal components, which start on targets and take 10⁴ steps of Adam at this `rate`."""

    def __init__(self, x: Array, y: Array, noise: float, rate: float, rng: Generator) -> None:
        self.noise = noise
        centres = y[rng.choice(len(y), COMPONENTS, replace=False)]
        levels = np.full((COMPONENTS, 1), -noise * np.log(COMPONENTS))
        self.table = np.hstack([levels, centres, np.full(centres.shape, np.log(0.1))])
        first, second = np.zeros_like(self.table), np.zeros_like(self.table)
        for step in range(1, STEPS + 1):
            slope = self._slope(
                x[rng.integers(len(x), size=BATCH)], y[rng.integers(len(y), size=BATCH)]
            )
            first += 0.1 * (slope - first)
            second += 0.001 * (slope**2 - second)
            root = np.sqrt(second / (1 - 0.999**step)) + 1e-8
            self.table -= rate * first / (1 - 0.9**step) / root

    def moments_given(self, x: Array) -> Moments:
        _, centres, gains = self._parts()
        shares = self._shares_given(x)
        within = self.noise * (shares @ gains)[:, None] * np.eye(x.shape[1])
        return mixed_moments(shares, centres + gains * x[:, None], within)

    def _parts(self) -> tuple[Array, Array, Array]:
        centres, logs = np.split(self.table[:, 1:], 2, axis=1)
        return self.table[:, 0], centres, np.exp(logs)

    def _shares_given(self, x: Array) -> Array:
        levels, centres, gains = self._parts()
        return softmax((levels + x @ centres.T + x**2 @ gains.T / 2) / self.noise, axis=1)

    def _slope(self, x: Array, y: Array) -> Array:
        levels, centres, gains = self._parts()
        squares = y**2 @ (1 / gains).T - 2 * y @ (centres / gains).T + (centres**2 / gains).sum(1)
        logs = (levels - squares / 2) / self.noise - np.log(gains).sum(1) / 2
        p, q = self._shares_given(x).T / BATCH, softmax(logs, axis=1).T / BATCH
        mass, total = q.sum(1, keepdims=True), q @ y
        spread = q @ y**2 - 2 * centres * total + mass * centres**2
        by_levels = p.sum(1, keepdims=True) - mass
        by_centres = p @ x - (total - mass * centres) / gains
        by_logs = (p @ x**2 * gains - spread / gains + self.noise * mass) / 2
        return np.hstack([by_levels, by_centres, by_logs]) / self.noise
