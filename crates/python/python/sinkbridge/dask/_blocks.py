"""Blocks of rows on the workers of a Dask cluster, and the tasks of one pass over them."""

from __future__ import annotations

from collections.abc import Callable
from functools import cached_property
from itertools import pairwise
from typing import Any

import numpy as np

from .. import _native
from .._inputs.arguments import Array

# So many replies are merged by one task.
FAN_IN = 8


class Block:
    """Some consecutive sources with all the targets, and the kernel that is stored between them."""

    def __init__(self, costs: _native.Costs, *place: Any) -> None:
        self._arguments, self.native = (costs, *place), _native.Block(costs, *place)

    def __reduce__(self) -> tuple[Any, ...]:
        """Dask moves the results of a worker that retires, and spills them when memory is short."""
        return Block, self._arguments


def _build(
    version: str, x: Array, y: Array, cost: str, first: int, sources: int, memory: int | None
) -> Block:
    from distributed import get_worker

    if version != _native.VERSION:
        raise RuntimeError(
            f"a worker has sinkbridge {_native.VERSION}, but the client has {version}; "
            "install the same release on both"
        )
    limits = memory, get_worker().memory_manager.memory_limit
    return Block(_native.Costs.points(x, y, cost, []), first, sources, *limits)


def _answer(block: Block, shared: bytes, request: bytes, threads: int) -> bytes:
    return block.native.answer(shared, request, threads)


def _merge(*replies: bytes) -> bytes:
    return _native.merge_replies(*replies)


class Placement:
    """The blocks of one problem on some workers. It serves until one of them is lost."""

    def __init__(
        self,
        client: Any,
        threads: dict[str, int],
        costs: _native.Costs,
        cost: str,
        memory: int | None,
    ) -> None:
        self.threads, self._client = threads, client
        self._costs, self._cost, self._memory = costs, cost, memory
        self._shared: tuple[bytes, Any] = b"", None
        self._reply: Any = None
        self._is_dropped = False

    @cached_property
    def _blocks(self) -> dict[str, Any]:
        """The future of each worker's block. Its share of the sources follows its threads."""
        x, y = self._costs.solver_points()
        ends = len(x) * np.cumsum([0, *self.threads.values()]) // sum(self.threads.values())
        targets, blocks = self._send(y, *self.threads), {}
        for worker, (first, end) in zip(self.threads, pairwise(ends.tolist()), strict=True):
            if first < end:
                points = self._send(x[first:end], worker), targets
                place = first, len(x), self._memory
                blocks[worker] = self._run(
                    worker, _build, _native.VERSION, *points, self._cost, *place
                )
        return blocks

    def ask(self, shared: bytes, request: bytes) -> bytes:
        """The merged reply. The workers pass each message on among themselves."""
        blocks, held = self._blocks, self._shared
        if shared != held[0]:
            held = self._shared = shared, self._send(shared, *blocks)
        messages = held[1], self._send(request, *blocks)
        replies = [
            (worker, self._run(worker, _answer, block, *messages, self.threads[worker]))
            for worker, block in blocks.items()
        ]
        while len(replies) > 1:
            groups = [dict(replies[at : at + FAN_IN]) for at in range(0, len(replies), FAN_IN)]
            replies = [(min(part), self._run(min(part), _merge, *part.values())) for part in groups]
        reply = self._reply = replies[0][1]
        if self._is_dropped:
            reply.cancel()
        return bytes(reply.result())

    def drop(self) -> None:
        """Ends an `ask` in another thread. Dask would have it wait for a lost worker."""
        self._is_dropped = True
        if self._reply is not None and self._client.status == "running":
            self._reply.cancel()

    def _send(self, data: object, *workers: str) -> Any:
        return self._client.scatter(data, list(workers), hash=False)

    def _run(self, worker: str, task: Callable[..., object], *arguments: object) -> Any:
        return self._client.submit(task, *arguments, workers=[worker], pure=False)
