"""Time sinkbridge and its peers on one GPU, to the same verified error. See docs/gpu.md."""

from __future__ import annotations

import argparse
import itertools
import json
import math
import os
import statistics
import subprocess
import sys
import time
from collections.abc import Callable
from typing import Any

import numpy as np
import torch
from peers import DEVICE, PEERS, Problem, squared_distances

import sinkbridge as sb

OURS = "sinkbridge"
# The goal for the ratio to the fastest peer holds from this many points.
GOAL, LEAST_POINTS_FOR_GOAL = 2, 10_000
MOST_ITERATIONS = 20_000


def pose(count: int, dimension: int, tol: float) -> Problem:
    """Two mixtures whose variances fall off as those of principal components do."""
    rng = np.random.default_rng(dimension)
    scales = (np.arange(dimension) + 1.0) ** -0.5
    centres = rng.normal(size=(2, 8, dimension))
    centres[1] = centres[0] + 0.5 * centres[1]
    x, y = (
        scales * (side[rng.integers(8, size=count)] + rng.normal(size=(count, dimension)))
        for side in centres
    )
    # The peers take float32, so all get points that it holds exactly.
    x, y = (cloud.astype(np.float32).astype(float) for cloud in (x, y))
    return Problem(x, y, sb.solve_points(x[:2000], y[:2000], tol=0.1).epsilon, tol)


def error(problem: Problem, potentials: tuple[Any, Any]) -> float:
    """The L1 error of the rows plus that of the columns, in float64."""
    x, y = problem.tensors(torch.float64)
    f, g = (torch.tensor(np.asarray(side, float), device=DEVICE) for side in potentials)
    rows, columns, share = 0.0, torch.zeros_like(g), 1 / len(x)
    for points, part in zip(x.split(problem.block_rows), f.split(problem.block_rows), strict=True):
        plan = squared_distances(points, y).sub_(g).sub_(part[:, None])
        plan.div_(-problem.epsilon).exp_().mul_(share**2)
        rows += float((plan.sum(1) - share).abs().sum())
        columns += plan.sum(0)
    return rows + float((columns - share).abs().sum())


def median_seconds(run: Callable[[], object]) -> float:
    times: list[float] = []
    while sum(times) < 2:
        start = time.perf_counter()
        run()
        times.append(time.perf_counter() - start)
    return statistics.median(times)


def measure_ours(problem: Problem, device: str) -> dict[str, Any]:
    """Our clock includes the copy to the device, the stopping test and the check."""
    options: Any = {"epsilon": problem.epsilon, "tol": problem.tol, "device": device}
    moments: list[float] = []
    solution = sb.solve_points(
        problem.x, problem.y, progress=lambda _: moments.append(time.perf_counter()), **options
    )
    each_pass = statistics.median(later - at for at, later in itertools.pairwise(moments))
    return {
        "seconds": median_seconds(lambda: sb.solve_points(problem.x, problem.y, **options)),
        "error": error(problem, (solution.f, solution.g)),
        "iterations": solution.iterations,
        "note": f"{len(problem.x) ** 2 / each_pass:.1e} pairs/s in a pass, on {solution.device}",
    }


def measure_peer(problem: Problem, name: str) -> dict[str, Any]:
    """A peer is timed at the first count of iterations that passes, so it pays for no check."""
    run, iterations = PEERS[name](problem), 4
    while not (found := error(problem, run(iterations))) <= problem.tol:
        if iterations > MOST_ITERATIONS or math.isnan(found):
            raise ArithmeticError(f"error {found:.1e} after {iterations} iterations")
        # Near the goal the steps are small, so that the count is not much more than is needed.
        iterations = math.ceil(iterations * (1.1 if found < 3 * problem.tol else 1.4))
    seconds = median_seconds(lambda: run(iterations))
    return {"seconds": seconds, "error": found, "iterations": iterations, "note": ""}


def isolated(case: tuple[int, int], entrant: str, args: argparse.Namespace) -> float | None:
    """Prints one result, from a process of its own. Returns its time unless it failed."""
    job = json.dumps([*case, args.tol, entrant, args.device])
    # JAX would otherwise take most of the memory that the judge needs, and hide its errors.
    variables = os.environ | {
        "XLA_PYTHON_CLIENT_PREALLOCATE": "false",
        "JAX_TRACEBACK_FILTERING": "off",
    }
    print(f"{case[0]:>9} × {case[1]:<4} {entrant:20}", end=" ", flush=True)
    try:
        done = subprocess.run(
            [sys.executable, __file__, "--job", job],
            check=True,
            capture_output=True,
            text=True,
            timeout=args.limit,
            env=variables,
        )
    except subprocess.TimeoutExpired:
        print(f"over {args.limit:g} s")
        return None
    except subprocess.CalledProcessError as failure:
        print((failure.stderr.strip().splitlines() or ["killed"])[-1][:100])
        return None
    result = json.loads(done.stdout.splitlines()[-1])
    print("{seconds:9.4g} s  error {error:.1e}  {iterations:5} iterations  {note}".format(**result))
    return float(result["seconds"]) if result["error"] <= args.tol else None


def meets_goal(case: tuple[int, int], args: argparse.Namespace) -> bool:
    ours = isolated(case, OURS, args)
    peers = [name for name in args.peers if case[1] == 3 or "multiscale" not in name]
    finished = {name: seconds for name in peers if (seconds := isolated(case, name, args))}
    if ours is None or not finished:
        print("no verdict\n")
        return False
    fastest = min(finished, key=finished.__getitem__)
    ratio = finished[fastest] / ours
    print(f"{ratio:.2f} times as fast as {fastest}; {len(finished)} of {len(peers)} finished\n")
    return ratio >= GOAL or case[0] < LEAST_POINTS_FOR_GOAL


def time_default_settings(count: int, device: str) -> None:
    problem = pose(count, 50, 0)
    sb.solve_points(problem.x[:100], problem.y[:100], device=device)
    seconds = median_seconds(lambda: sb.solve_points(problem.x, problem.y, device=device))
    print(f"{count} × {count} in 50 dimensions, with default settings: {seconds:.3g} s")


def main() -> int:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--points", type=int, nargs="+", default=[2000, 10**4, 10**5, 10**6])
    parser.add_argument("--dimensions", type=int, nargs="+", default=[3, 50, 768])
    parser.add_argument("--peers", nargs="+", default=list(PEERS), choices=list(PEERS))
    parser.add_argument("--tol", type=float, default=1e-3, help="float32 may not reach much less")
    parser.add_argument("--device", default="gpu")
    parser.add_argument("--limit", type=float, default=1800, help="seconds for each entrant")
    parser.add_argument("--job", help=argparse.SUPPRESS)
    args = parser.parse_args()
    if args.job:
        count, dimension, tol, entrant, device = json.loads(args.job)
        problem = pose(count, dimension, tol)
        found = measure_ours(problem, device) if entrant == OURS else measure_peer(problem, entrant)
        print(json.dumps(found))
        return 0
    print(f"The peers and the judge run on {DEVICE}.\n")
    verdicts = [meets_goal(case, args) for case in itertools.product(args.points, args.dimensions)]
    time_default_settings(min(10**5, max(args.points)), args.device)
    return 0 if all(verdicts) else 1


if __name__ == "__main__":
    sys.exit(main())
