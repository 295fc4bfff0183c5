"""How much memory a request may take, and the refusal of a larger one."""

from __future__ import annotations

import contextlib
import os
import sys
from collections.abc import Iterator
from pathlib import Path

from ._native import LEAST_FLOATS, default_memory

if sys.platform != "win32":
    from resource import RLIM_INFINITY, RLIMIT_AS, RLIMIT_DATA, getrlimit


def require(what: str, floats: float, way_round: str) -> None:
    """Raises MemoryError unless there is room for so many `floats`."""
    if floats < LEAST_FLOATS:
        return
    room, limit = min([*_caps(), *_machine()], default=(sys.maxsize, "the address space"))
    if (size := 8 * floats) > room:
        raise MemoryError(
            f"{what} would take about {_in_units(size)}, but {limit} leaves "
            f"{_in_units(max(room, 0))}; {way_round}"
        )


def kernel_budget(wanted: int | None) -> int | None:
    """The `memory` of a solve, lowered to a share of what a cap on the process leaves."""
    # Every solve comes here, so the usual case is kept short.
    if (
        sys.platform == "win32"
        or getrlimit(RLIMIT_AS)[0] == getrlimit(RLIMIT_DATA)[0] == RLIM_INFINITY
    ):
        return wanted
    share = max(min(_caps())[0], 0) // 4
    return min(share, default_memory() if wanted is None else wanted)


def _caps() -> Iterator[tuple[int, str]]:
    """What each cap on this process leaves, and its name."""
    if sys.platform == "win32":
        return
    caps = (RLIMIT_AS, "VmSize", "-v"), (RLIMIT_DATA, "VmData", "-d")
    for kind, field, flag in caps:
        if (cap := getrlimit(kind)[0]) != RLIM_INFINITY:
            used = _sizes("/proc/self/status").get(field, 0)
            yield cap - used, f"the cap of {_in_units(cap)} on this process (ulimit {flag})"


def _machine() -> Iterator[tuple[int, str]]:
    """The same for the machine and a container, which grant more than they have and then kill."""
    sizes = _sizes("/proc/meminfo")
    if "MemAvailable" in sizes:
        yield sizes["MemAvailable"] + sizes.get("SwapFree", 0), "the memory of this machine"
    elif "SC_PHYS_PAGES" in getattr(os, "sysconf_names", ()):
        yield os.sysconf("SC_PHYS_PAGES") * os.sysconf("SC_PAGE_SIZE"), "the memory of this machine"
    for name in "memory.max", "memory/memory.limit_in_bytes":
        with contextlib.suppress(OSError, ValueError):
            cap = int(Path("/sys/fs/cgroup", name).read_text())
            used = _sizes("/proc/self/status").get("RssAnon", 0)
            yield cap - used, f"the cap of {_in_units(cap)} on this container"


def _sizes(path: str) -> dict[str, int]:
    """In bytes, those that Linux lists at `path`. Other systems have none."""
    try:
        lines = [line.split() for line in Path(path).read_text(errors="replace").splitlines()]
    except OSError:
        return {}
    return {words[0][:-1]: 1024 * int(words[1]) for words in lines if words[2:] == ["kB"]}


def _in_units(size: float) -> str:
    return f"{size / 1e9:,.1f} GB" if size >= 1e9 else f"{size / 1e6:.0f} MB"
