"""Getting daemon threads out of callbacks when the program ends. `threads/exit.rs` says why."""

from __future__ import annotations

import atexit
import time

from . import _native

# A callback that takes longer to return is blocked, and is harmless while it stays so.
MOST_SECONDS = 1.0
# This is CPython's switch interval, so each pause gives another thread a turn.
PAUSE_SECONDS = 0.005


class _LastExitHandler:
    """CPython drops the exit handlers once all have run. Until then, they may need the threads."""

    is_exiting = False

    def __call__(self) -> None:
        self.is_exiting = True

    def __del__(self) -> None:
        deadline = time.monotonic() + MOST_SECONDS
        while self.is_exiting and _interrupt_callbacks() and time.monotonic() < deadline:
            time.sleep(PAUSE_SECONDS)


def _interrupt_callbacks() -> int:
    """Raises SystemExit in each thread that is in a callback, and counts those threads."""
    if not (threads := set(_native.end_calls())):
        return 0
    import ctypes

    raise_in = ctypes.pythonapi.PyThreadState_SetAsyncExc
    # It gives 0 for a thread that a child of `fork` did not inherit.
    return sum(raise_in(ctypes.c_ulong(thread), ctypes.py_object(SystemExit)) for thread in threads)


def register() -> None:
    """Makes the end of the program interrupt any callbacks that are still running."""
    atexit.register(_LastExitHandler())
