"""Time one problem on this machine and on Dask workers of one thread: `cluster.py --help`.

No kernel is stored, as on a problem too large for that. A time is that of the whole call, with the
sending of the points. A pass is the median time between two iterations.
"""

from __future__ import annotations

import argparse
import statistics
import time
from collections.abc import Callable
from functools import partial

import numpy as np
from distributed import Client, LocalCluster

import sinkbridge as sb


def report(name: str, solve: Callable[..., sb.Solution], rounds: int) -> None:
    seconds, passes = [], []
    for _ in range(rounds):
        marks = [time.perf_counter()]
        found = solve(memory=0, progress=lambda _, marks=marks: marks.append(time.perf_counter()))
        seconds.append(time.perf_counter() - marks[0])
        passes.append(statistics.median(np.diff(marks)))
    print(
        f"{name:11} {statistics.median(seconds):7.2f} s, pass {statistics.median(passes):6.3f} s, "
        f"{found.iterations} iterations, value {found.value:.10g}",
        flush=True,
    )


def main() -> None:
    parser = argparse.ArgumentParser()
    parser.add_argument("--points", type=int, nargs=2, default=[32_000] * 2, help="of x and y")
    parser.add_argument("--dimension", type=int, default=50)
    parser.add_argument("--epsilon", type=float, default=0.5)
    parser.add_argument("--workers", type=int, nargs="+", default=[1, 2])
    parser.add_argument("--rounds", type=int, default=1)
    given = parser.parse_args()
    rng = np.random.default_rng(0)
    # The variances fall off, as those of principal components do.
    scales = np.arange(1, given.dimension + 1) ** -0.5
    x, y = (rng.normal(size=(count, given.dimension)) * scales for count in given.points)
    y += scales / 2
    for count in given.workers:
        options = {"epsilon": given.epsilon, "threads": count}
        report(f"{count} threads", partial(sb.solve_points, x, y, **options), given.rounds)
        cluster = LocalCluster(
            n_workers=count, threads_per_worker=1, dashboard_address="127.0.0.1:0"
        )
        with cluster, Client(cluster) as client:
            # The workers import the package here.
            sb.dask.solve_points(x[:100], y[:100], client=client)
            solve = partial(sb.dask.solve_points, x, y, client=client, **options)
            report(f"{count} workers", solve, given.rounds)


if __name__ == "__main__":
    main()
