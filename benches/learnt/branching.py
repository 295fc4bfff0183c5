"""A branching population whose fates are known, seen through independent snapshots."""

from __future__ import annotations

from dataclasses import dataclass

import numpy as np

HORIZON, STEP = 4.0, 0.01


@dataclass
class Branching:
    """Coordinate 0 falls into one of two wells, coordinate 1 advances, and the rest relax to 0.

    With a `turn`, the plane of coordinates 0 and 2 is seen rotating at that rate, so that the two
    ends alone mislead.
    """

    dimension: int
    noise: float = 0.05
    turn: float = 0.0

    def course(
        self, snapshots: int, cells: int, seed: int
    ) -> tuple[list[np.ndarray], np.ndarray, np.ndarray, np.ndarray]:
        """The snapshots, their times, each last cell's well, and each first one's upward chance."""
        rng, times = np.random.default_rng(seed), np.linspace(0, HORIZON, snapshots)
        states = [
            self._run(0.25 * rng.normal(size=(cells, self.dimension)), time, rng) for time in times
        ]
        futures = self._run(np.repeat(states[0][:, :2], 400, axis=0), HORIZON, rng)
        chances = (futures[:, 0] > 0).reshape(cells, -1).mean(1)
        return (
            [self._seen(z, time) for z, time in zip(states, times, strict=True)],
            times,
            states[-1][:, 0] > 0,
            chances,
        )

    def _run(self, z: np.ndarray, duration: float, rng: np.random.Generator) -> np.ndarray:
        for _ in range(round(duration / STEP)):
            drift = -z
            drift[:, 0], drift[:, 1] = z[:, 0] - z[:, 0] ** 3, 1
            z = z + STEP * drift + np.sqrt(STEP * self.noise) * rng.normal(size=z.shape)
        return z

    def _seen(self, z: np.ndarray, time: float) -> np.ndarray:
        if self.turn:
            cos, sin, z = np.cos(self.turn * time), np.sin(self.turn * time), z.copy()
            z[:, [0, 2]] = z[:, [0, 2]] @ np.array([[cos, sin], [-sin, cos]])
        return z
