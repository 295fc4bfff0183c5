"""The legs of a time course side by side, each on a share of a cluster's workers."""

from __future__ import annotations

import copy
from collections.abc import Sequence
from concurrent.futures import FIRST_EXCEPTION, Future, ThreadPoolExecutor, wait
from queue import SimpleQueue

from .. import _native
from .._transport.options import Settings, start_of
from .._transport.solution import ConvergenceError, Solution
from ._workers import Cluster, Workers


def solve_legs(
    cluster: Cluster,
    problem: _native.CourseProblem,
    settings: Settings,
    starts: Sequence[Solution | None] | None,
) -> list[_native.Solution]:
    """A ConvergenceError gets the last state of every leg, as its `starts`."""
    count = len(problem.costs)
    if starts is not None and (len(starts) != count or settings.init is not None):
        raise ValueError(f"starts must have an entry for each of the {count} legs, and no init")
    inits = [start_of(start) for start in starts or [None] * count]
    lanes = max(min(count, len(cluster.threads())), 1)
    free: SimpleQueue[int] = SimpleQueue()
    for lane in range(lanes):
        free.put(lane)

    def solve(index: int, costs: _native.Costs) -> _native.Solution:
        lane, leg_settings = free.get(), copy.copy(settings)
        leg_settings.init = inits[index]
        try:
            return problem.solve_leg(
                index, leg_settings, Workers(cluster, costs, "sqeuclidean", lane, lanes)
            )
        finally:
            free.put(lane)

    pool = ThreadPoolExecutor(lanes)
    try:
        legs = [pool.submit(solve, *leg) for leg in enumerate(problem.costs)]
        done = wait(legs, return_when=FIRST_EXCEPTION).done
        return [leg.result() for leg in legs if leg in done]
    except ConvergenceError as error:
        cluster.cancelled.set()
        error.starts = [_last_state(leg) for leg in legs]
        raise
    finally:
        # After Ctrl-C, the legs end by themselves.
        cluster.cancelled.set()
        pool.shutdown(wait=False, cancel_futures=True)


def _last_state(leg: Future[_native.Solution]) -> Solution | None:
    error = leg.exception()
    return Solution(leg.result()) if error is None else getattr(error, "solution", None)
