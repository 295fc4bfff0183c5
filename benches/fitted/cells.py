"""Predicts day 3 of the CITE cells from days 2 and 4. See docs/performance.md."""

from __future__ import annotations

import argparse
import time
from pathlib import Path

import numpy as np

import sinkbridge as sb

DRAWS, REPEATS = 10_000, 12


def mean_distance(x: np.ndarray, y: np.ndarray) -> float:
    total = 0.0
    for rows in np.array_split(x, 1 + len(x) // 500):
        squares = (rows**2).sum(1)[:, None] + (y**2).sum(1) - 2 * rows @ y.T
        total += np.sqrt(squares.clip(0)).sum(dtype=float)
    return total / (len(x) * len(y))


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--data", type=Path, required=True)
    folder = parser.parse_args().data
    first, seen, last = (np.load(folder / f"cells_cite_pca50_day{day}.npy") for day in (2, 3, 4))
    spread = mean_distance(seen, seen)
    for method in sb.bridge, sb.fit_bridge:
        start = time.perf_counter()
        bridge = method(first, last, horizon=2)
        seconds = time.perf_counter() - start
        guesses = (
            bridge.sample_paths([1], DRAWS, seed)[:, 0].astype("f4") for seed in range(REPEATS)
        )
        energies = [2 * mean_distance(z, seen) - mean_distance(z, z) - spread for z in guesses]
        error = np.std(energies, ddof=1) / np.sqrt(REPEATS)
        print(f"{method.__name__}: energy {np.mean(energies):.3f} ± {error:.3f}, {seconds:.1f} s")


if __name__ == "__main__":
    main()
