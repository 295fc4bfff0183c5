"""Time default solves between large clouds in up to three dimensions, and their maps."""

from __future__ import annotations

import argparse
import fnmatch
import time
from collections.abc import Callable

import numpy as np

import sinkbridge as sb

Cloud = Callable[[np.random.Generator, int], np.ndarray]

CLOUDS: dict[str, Cloud] = {
    "normal-1": lambda rng, n: rng.normal(size=(n, 1)),
    "normal-2": lambda rng, n: rng.normal(size=(n, 2)),
    "normal-3": lambda rng, n: rng.normal(size=(n, 3)),
    "uniform-3": lambda rng, n: rng.random((n, 3)),
    "clusters-2": lambda rng, n: rng.normal(size=(n, 2)) + 8 * rng.integers(3, size=(n, 2)),
    "thin-3": lambda rng, n: rng.normal(size=(n, 3)) * [1, 0.1, 1e-3],
    "student4-2": lambda rng, n: rng.standard_t(4, (n, 2)),
    "lognormal-1": lambda rng, n: rng.lognormal(size=(n, 1)),
}


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("points", type=int)
    parser.add_argument("pattern", nargs="?", default="*", help="the clouds, with wildcards")
    args = parser.parse_args()
    for name in fnmatch.filter(CLOUDS, args.pattern):
        rng = np.random.default_rng(0)
        x, y = CLOUDS[name](rng, args.points), 1.2 * CLOUDS[name](rng, args.points) + 0.3
        start = time.perf_counter()
        solution = sb.solve_points(x, y)
        solved = time.perf_counter()
        solution.map()
        seconds = f"{solved - start:7.2f} s, and {time.perf_counter() - solved:.2f} s for the map"
        print(f"{name:12} {seconds}; {solution.iterations} iterations", flush=True)


if __name__ == "__main__":
    main()
