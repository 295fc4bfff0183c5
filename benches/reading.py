"""Time the command line and pandas on CSV files of a million rows: `reading.py COMMAND`.

The command is timed from its start to its exit. It is given a second file of another dimension, so
that it stops once both are read. pandas is timed on `read_csv` alone, in a new process and in one
that has read the file before. The peak memory is that of the whole process of the command.
"""

from __future__ import annotations

import statistics
import subprocess
import sys
import tempfile
import time
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd

ROWS, ROUNDS = 10**6, 31
PANDAS = """
import time, pandas
for _ in range(2):
    start = time.perf_counter()
    pandas.read_csv({path!r}, **{options!r})
    print(time.perf_counter() - start)
"""
# A child inherits the peak of its parent, so the command is started from a small process.
PEAK = """
import resource, subprocess, sys
subprocess.run(sys.argv[1:], capture_output=True)
print(resource.getrusage(resource.RUSAGE_CHILDREN).ru_maxrss)
"""


def our_peak_bytes(path: Path, other: Path) -> int:
    command = [sys.executable, "-c", PEAK, sys.argv[1], "solve", str(path), str(other)]
    return int(subprocess.check_output(command)) * (1 if sys.platform == "darwin" else 1024)


def pandas_seconds(path: Path, options: dict[str, str]) -> list[float]:
    script = PANDAS.format(path=str(path), options=options)
    return [float(line) for line in subprocess.check_output([sys.executable, "-c", script]).split()]


def our_seconds(path: Path, other: Path) -> float:
    start = time.perf_counter()
    done = subprocess.run([sys.argv[1], "solve", path, other], capture_output=True, check=False)
    seconds = time.perf_counter() - start
    if f"({ROWS} points of dimension 3".encode() not in done.stderr:
        raise RuntimeError(done.stderr.decode())
    return seconds


def main(folder: Path) -> None:
    rng = np.random.default_rng(0)
    points = pd.DataFrame(rng.normal(size=(ROWS, 3)), columns=["x", "y", "z"])
    labelled = points.round(4).assign(type=rng.choice(["B cell", "T cell", "NK"], ROWS))
    commas = {"sep": ";", "decimal": ","}
    cases: list[tuple[str, Any, dict[str, Any], dict[str, str]]] = [
        ("17 digits", points, {"index": False}, {}),
        ("integers", (100 * points).astype(int), {"index": False}, {}),
        ("decimal commas", points.round(4), {"index": False}, commas),
        ("index, labels, CRLF", labelled, {"lineterminator": "\r\n"}, {}),
    ]
    path, other = folder / "points.csv", folder / "other.csv"
    other.write_text("x\n1\n")
    for name, frame, writing, options in cases:
        frame.to_csv(path, **writing, **options)
        rounds = [[our_seconds(path, other), *pandas_seconds(path, options)] for _ in range(ROUNDS)]
        ours, first, again = (1e3 * statistics.median(times) for times in zip(*rounds, strict=True))
        peak, size = our_peak_bytes(path, other), path.stat().st_size
        print(
            f"{name:20} {ours:4.0f} ms, pandas {first:4.0f} ms, and again {again:4.0f} ms; "
            f"{peak / 1e6:.0f} MB, {peak / size:.2f} times the file"
        )


if __name__ == "__main__":
    with tempfile.TemporaryDirectory() as temporary:
        main(Path(temporary))
