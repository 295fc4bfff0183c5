"""Time default solves on clouds that are hard on the iteration, beside even ones."""

from __future__ import annotations

import statistics
import sys
import time
from collections.abc import Callable

import numpy as np

import sinkbridge as sb

Cloud = Callable[[np.random.Generator, int], np.ndarray]


def with_core(share: float) -> Cloud:
    """Normal points, of which this share is shrunk 100 times."""
    return lambda rng, n: rng.normal(size=(n, 2)) * np.where(rng.random((n, 1)) < share, 0.01, 1)


CLOUDS: dict[str, Cloud] = {
    "normal": with_core(0),
    "axes in mixed units": lambda rng, n: rng.normal(size=(n, 3)) * [1e6, 1, 1e-6],
    "70% in a tight core": with_core(0.7),
    "95% in a tight core": with_core(0.95),
    "log-normal": lambda rng, n: rng.lognormal(size=(n, 2)),
    "Cauchy": lambda rng, n: rng.standard_cauchy((n, 2)),
    "two far clusters": lambda rng, n: rng.normal(size=(n, 2)) + 1e3 * rng.integers(2, size=(n, 1)),
    "normal, 10 dimensions": lambda rng, n: rng.normal(size=(n, 10)),
    "Student 3, 10 dimensions": lambda rng, n: rng.standard_t(3, (n, 10)),
}


def main() -> None:
    size = int(sys.argv[1]) if len(sys.argv) > 1 else 5000
    for name, cloud in CLOUDS.items():
        seconds = []
        for seed in range(5):
            rng = np.random.default_rng(seed)
            x, y = cloud(rng, size), cloud(rng, size)
            start = time.perf_counter()
            sb.solve_points(x, y)
            seconds.append(time.perf_counter() - start)
        print(f"{name:26} {statistics.median(seconds):6.2f} s, at most {max(seconds):.2f} s")


if __name__ == "__main__":
    main()
