"""How large calls gain from threads: python benches/threads.py 1 2 4 8 16

Each count runs in a fresh process, and a time is the least of three calls.
"""

from __future__ import annotations

import json
import os
import subprocess
import sys
import timeit
from collections.abc import Callable

import numpy as np
import scipy.sparse

import sinkbridge as sb


def calls() -> dict[str, Callable[[], object]]:
    rng = np.random.default_rng(0)
    x, y = rng.normal(size=(2, 40_000, 3))
    wide = rng.normal(size=(2, 20_000, 50)) * np.arange(1, 51) ** -0.5
    cost = ((x[:5000, None] - y[:5000]) ** 2).sum(axis=2)
    pictures = rng.random((2, 768, 768)).cumsum(axis=1)
    rows = np.repeat(np.arange(300_000), 10)
    columns = (rows + np.tile(np.arange(10) ** 5, 300_000)) % 300_000
    sparse = scipy.sparse.csr_array((rng.random(len(rows)), (rows, columns)))
    table, wanted = rng.random((2, 200, 100, 50, 10))
    margins = [((0, 1), wanted.sum((2, 3))), ((1, 2, 3), wanted.sum(0))]
    bridge = sb.bridge(wide[0, :5000, :10], wide[1, :5000, :10])
    square = rng.normal(size=(1000, 1000)) / 40
    return {
        "costs 1,000²": lambda: sb.solve(cost[:1000, :1000].copy()),
        "costs 5,000²": lambda: sb.solve(cost),
        "points 40,000² × 3": lambda: sb.solve_points(x, y),
        "points 20,000² × 50": lambda: sb.solve_points(wide[0], wide[1]),
        "grid 768²": lambda: sb.solve_grid(pictures[0], pictures[1].T, normalize=True),
        "sparse, 3 million pairs": lambda: sb.solve(sparse),
        "batch of 200 × 200²": lambda: sb.solve_batch_points(
            x.reshape(200, -1, 3), y.reshape(200, -1, 3)
        ),
        "table of 10 million": lambda: sb.ipf(table, margins),
        "200,000 paths": lambda: bridge.sample_paths(np.linspace(0, 1, 11), 200_000),
        "drift at 20,000 points": lambda: bridge.drift(0.5, wide[0, :, :10]),
        "Riccati equation, 1,000": lambda: sb.riccati.solve_dare(square, 1, 1, 1),
    }


def seconds_with(threads: str) -> dict[str, float]:
    environment = os.environ | {"RAYON_NUM_THREADS": threads, "OPENBLAS_NUM_THREADS": "1"}
    return dict(json.loads(subprocess.check_output([sys.executable, __file__], env=environment)))


if __name__ == "__main__":
    if counts := sys.argv[1:]:
        first, *others = map(seconds_with, counts)
        print(f"{'threads':24} {counts[0]:>9}", *(f"{count:>6}" for count in counts[1:]))
        for name, seconds in first.items():
            print(
                f"{name:24} {seconds:7.3f} s", *(f"{seconds / own[name]:5.1f}×" for own in others)
            )
    else:
        print(
            json.dumps(
                {
                    name: min(timeit.repeat(call, number=1, repeat=3))
                    for name, call in calls().items()
                }
            )
        )
