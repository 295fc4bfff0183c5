"""The envelope of a pickled result: its kind, a format version, a plain state and a checksum.

Stored pickles name `restore`, so it never moves and goes on reading every earlier version.
"""

from __future__ import annotations

import copyreg
import pickle
import zlib
from collections.abc import Callable
from typing import Any, TypeAlias, TypeVar

import numpy as np

from .upgrade import upgraded

VERSION = 3

State: TypeAlias = dict[str, Any]
Result = TypeVar("Result")

_LOADERS: dict[str, Callable[[State], Any]] = {}


def register(
    kind: str, cls: type[Result], save: Callable[[Result], State], load: Callable[[State], Result]
) -> None:
    """Makes each `cls` pickle as the state that `save` gives, under the name `kind`."""

    def reduce(result: Result) -> tuple[Callable[..., Any], tuple[Any, ...]]:
        state = _plain(save(result))
        return restore, (kind, VERSION, state, _checksum(state))

    _LOADERS[kind] = load
    copyreg.pickle(cls, reduce)


def restore(kind: str, version: int, state: State, checksum: int, *later: object) -> Any:
    """The result that was pickled. A later version may have more in its envelope."""
    if isinstance(version, int) and (version > VERSION or kind not in _LOADERS):
        raise pickle.UnpicklingError(
            f"this {kind} has the format version {version}, and comes from a newer sinkbridge or "
            f"is damaged; this release reads versions up to {VERSION}, so upgrade it"
        )
    try:
        if version not in range(1, VERSION + 1) or checksum != _checksum(state):
            raise ValueError("its checksum does not match")
        state = _with_arrays(state)
        return _LOADERS[kind](state if version >= 3 else upgraded(kind, state))
    except (ValueError, TypeError, LookupError, AttributeError, OverflowError) as error:
        raise pickle.UnpicklingError(f"this pickled {kind} is damaged: {error}") from error


def _plain(value: Any) -> Any:
    """`value` without NumPy's types, whose pickles do not open in all of its releases."""
    if isinstance(value, np.ndarray):
        entries = value.ravel().tolist() if value.dtype.hasobject else value.tobytes()
        dtype = "O" if value.dtype.hasobject else value.dtype.str
        return {"dtype": dtype, "shape": value.shape, "entries": _plain(entries)}
    if isinstance(value, np.number | np.bool_ | np.str_):
        return value.item()
    return _each(_plain, value)


def _with_arrays(value: Any) -> Any:
    if type(value) is not dict or value.keys() != {"dtype", "shape", "entries"}:
        return _each(_with_arrays, value)
    dtype, entries = np.dtype(value["dtype"]), value["entries"]
    flat = np.fromiter(entries, dtype) if dtype.hasobject else np.frombuffer(entries, dtype)
    return flat.astype(dtype.newbyteorder("=")).reshape(value["shape"])


def _each(convert: Callable[[Any], Any], value: Any) -> Any:
    """`value`, with each part converted if it is a plain container."""
    if type(value) is dict:
        return {key: convert(part) for key, part in value.items()}
    return type(value)(map(convert, value)) if type(value) in (list, tuple) else value


def _checksum(value: Any, total: int = 0) -> int:
    """The CRC-32 of what is plain in `value`. A nested result has a checksum itself."""
    if type(value) in (dict, list, tuple):
        for part in value.items() if type(value) is dict else value:
            total = _checksum(part, total)
    elif type(value) is bytes:
        total = zlib.crc32(value, total)
    elif type(value) in (str, int, float, bool, type(None)):
        total = zlib.crc32(ascii(value).encode(), total)
    return total
