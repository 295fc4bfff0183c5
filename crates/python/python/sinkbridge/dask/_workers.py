"""Getting the replies that the native driver asks of a Dask cluster, through any losses."""

from __future__ import annotations

import time
from collections.abc import Generator, Iterator
from concurrent.futures import CancelledError, Future, wait
from dataclasses import dataclass, field
from threading import Event, Lock, Thread
from typing import Any

from .. import _native
from .._transport.solution import ConvergenceError
from ._blocks import Placement

POLL_SECONDS = 0.2
# Workers that restart only to die again, as when memory is short, must not keep a solve going.
MOST_LOSSES = 5


@dataclass(frozen=True)
class Cluster:
    """A client, and how to use it."""

    client: Any
    wait: float
    """The seconds to wait for a worker when there is none."""
    memory: int | None
    cancelled: Event = field(default_factory=Event)

    def threads(self) -> dict[str, int]:
        """The number of threads of each running worker, by its address."""
        if self.client.status != "running":
            return {}
        return dict(sorted(self.client.sync(self.client.scheduler.ncores_running).items()))


class Workers:
    """The workers of one problem.

    Problems that are solved side by side split the workers into `lanes`, and each keeps to one.
    """

    def __init__(
        self, cluster: Cluster, costs: _native.Costs, cost: str, lane: int = 0, lanes: int = 1
    ) -> None:
        self.cluster, self._costs, self.cost = cluster, costs, cost
        self._lane, self._lanes = lane, lanes
        self.follows: Workers | None = None
        """The workers of an earlier problem, whose blocks these drop to make room for their own."""
        self._placement: Placement | None = None
        # A worker that paused under its block would resume once that is dropped, and pause again.
        self._lost: set[str] = set()
        # Threads may share a solution, so they take turns to ask.
        self._turn = Lock()

    def ask(self, shared: bytes, request: bytes) -> Iterator[bytes | None]:
        """Yields None while it waits, and then the merged reply of all the blocks."""
        while not self._turn.acquire(timeout=POLL_SECONDS):
            yield from self._pause()
        try:
            reply = yield from self._reply(shared, request)
        finally:
            self._turn.release()
        yield reply

    def _reply(self, shared: bytes, request: bytes) -> Generator[None, None, bytes]:
        for _ in range(MOST_LOSSES):
            yield from self._pause()
            placement = yield from self._placed()
            reply = _in_background(placement, shared, request)
            while not wait([reply], POLL_SECONDS).done and not self._has_lost(placement):
                yield from self._pause()
            cause = reply.exception() if reply.done() else None
            if reply.done() and cause is None:
                return reply.result()
            # The scheduler may not know of a loss yet, and Dask reports one in many ways.
            time.sleep(POLL_SECONDS)
            is_loss = isinstance(cause, OSError | CancelledError)
            if cause is not None and not is_loss and not self._has_lost(placement):
                raise cause
            self._placement = None
            placement.drop()
        advice = "look at their logs, and their memory"
        raise _failure(
            "no_workers", f"workers were lost {MOST_LOSSES} times in one pass ({advice})"
        ) from cause

    def _placed(self) -> Generator[None, None, Placement]:
        """The placement on the workers of the moment. It is made anew whenever they change."""
        if self.follows is not None:
            self.follows._placement = None
        threads = self._lane_threads() or (yield from self._awaited())
        if self._placement is None or self._placement.threads != threads:
            self._placement = Placement(
                self.cluster.client, threads, self._costs, self.cost, self.cluster.memory
            )
        return self._placement

    def _awaited(self) -> Generator[None, None, dict[str, int]]:
        """The threads of the first workers to come, or to resume."""
        client, deadline = self.cluster.client, time.monotonic() + self.cluster.wait
        # An adaptive cluster starts a worker only if a task waits, so an empty one is submitted.
        _demand = client.submit(int, pure=False) if client.status == "running" else None
        while not (threads := self._lane_threads()):
            if client.status == "closed":
                raise _failure("no_workers", "the client is closed")
            if time.monotonic() >= deadline:
                raise _failure(
                    "no_workers",
                    f"the cluster has no worker left after {self.cluster.wait:g} s, or all are "
                    "paused for memory (add workers or memory, or raise `wait`)",
                )
            time.sleep(POLL_SECONDS)
            yield from self._pause()
        return threads

    def _lane_threads(self) -> dict[str, int]:
        """The threads of this lane. Workers that it has lost serve only if there are no others."""
        running = list(self.cluster.threads().items())
        workers = [worker for worker in running if worker[0] not in self._lost] or running
        return dict(workers[self._lane % max(len(workers), 1) :: self._lanes])

    def _has_lost(self, placement: Placement) -> bool:
        """Whether a worker of `placement` has died, paused or retired. It remembers which."""
        lost = placement.threads.keys() - self.cluster.threads().keys()
        self._lost |= lost
        return bool(lost)

    def _pause(self) -> Iterator[None]:
        if self.cluster.cancelled.is_set():
            raise _failure("cancelled", "cancelled")
        yield


def _in_background(placement: Placement, shared: bytes, request: bytes) -> Future[bytes]:
    """A call to Dask can block long after a loss, so it gets a thread that nothing waits for."""
    reply: Future[bytes] = Future()

    def ask() -> None:
        try:
            reply.set_result(placement.ask(shared, request))
        except BaseException as error:
            reply.set_exception(error)

    Thread(target=ask, daemon=True).start()
    return reply


def _failure(reason: str, message: str) -> ConvergenceError:
    """The error to raise. The native driver adds its last state to it."""
    error = ConvergenceError(f"not converged, {message}")
    error.reason = reason
    return error
