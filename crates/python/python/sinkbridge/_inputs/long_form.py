"""Frames of labels, as the native module takes them."""

from __future__ import annotations

from collections.abc import Iterable, Mapping
from typing import Any, NamedTuple, Protocol, TypeAlias

import numpy as np
from numpy.typing import NDArray

from .arguments import real_array
from .foreign import is_of
from .labels import matched_rows
from .names import find, is_missing, text


class Frame(Protocol):
    """Columns by name, such as a dict of lists or a pandas frame."""

    def keys(self) -> Iterable[Any]: ...
    def __getitem__(self, name: Any, /) -> Any: ...


Margins: TypeAlias = Iterable[Frame] | Mapping[Any, Mapping[Any, float]]


class Table(NamedTuple):
    name: str
    columns: list[tuple[str, list[str]]]
    values: NDArray[Any]


def read(seed: Frame, margins: Margins, weights: Any) -> list[Table]:
    """The seed, with only the columns that the margins use, and then each margin."""
    names = _names("the seed", seed)
    if weights is not None and (isinstance(weights, str) or not np.iterable(weights)):
        if (place := find(names, [weights])[0]) is None:
            raise ValueError(f"the seed has no column {weights!r}; its columns are {names}")
        weights = seed[names.pop(place)]
    if isinstance(margins, Mapping):
        tables = [_from_totals(axes, totals) for axes, totals in margins.items()]
    else:
        tables = [_from_frame(f"margins[{at}]", each, names) for at, each in enumerate(margins)]
    used = {place for table in tables for place in find(names, [name for name, _ in table.columns])}
    columns = [_column("the seed", name, seed[name]) for at, name in enumerate(names) if at in used]
    if weights is None:
        weights = np.ones(len(seed[names[0]]) if names else 0)
    weights = matched_rows("weights", weights, seed)
    return [Table("the seed", columns, real_array("the seed's values", weights, (1,))), *tables]


def _names(table: str, frame: Frame) -> list[Any]:
    if not hasattr(frame, "keys"):
        raise ValueError(f"{table} is a {type(frame).__name__}, but must map names to columns")
    return list(frame.keys())


def _from_frame(table: str, frame: Frame, axes: list[Any]) -> Table:
    if is_of(frame, "pandas", "Series"):
        return _from_series(table, frame)
    names = _names(table, frame)
    others = [name for name, place in zip(names, find(axes, names), strict=True) if place is None]
    if len(others) != 1:
        raise ValueError(
            f"{table} has the columns {names}, of which all but one, for the totals, must be "
            f"among the seed's columns of labels, {axes}"
        )
    columns = [_column(table, name, frame[name]) for name in names if name not in others]
    return Table(table, columns, real_array(f"{table}[{others[0]!r}]", frame[others[0]], (1,)))


def _from_series(table: str, totals: Any) -> Table:
    """A series as `groupby` gives it, whose index names the columns of the seed."""
    index = totals.index
    if None in index.names:
        raise ValueError(
            f"{table} is a series whose index has no name; "
            "give it that of the seed's column with rename_axis"
        )
    columns = [
        _column(table, name, index.get_level_values(at)) for at, name in enumerate(index.names)
    ]
    return Table(table, columns, real_array(table, totals, (1,)))


def _from_totals(axes: Any, totals: Mapping[Any, float]) -> Table:
    table = f"margins[{axes!r}]"
    if not hasattr(totals, "items"):
        raise ValueError(f"{table} is a {type(totals).__name__}, but must map labels to totals")
    keys, values = [key for key, _ in totals.items()], [total for _, total in totals.items()]
    if not isinstance(axes, tuple):
        axes, keys = (axes,), [(key,) for key in keys]
    for key in keys:
        if not (isinstance(key, tuple) and len(key) == len(axes)):
            raise ValueError(f"{table} has the key {key!r}, but needs a label for each column")
    columns = [_column(table, name, [key[at] for key in keys]) for at, name in enumerate(axes)]
    return Table(table, columns, real_array(table, values, (1,)))


def _column(table: str, name: Any, column: Any) -> tuple[str, list[str]]:
    if isinstance(column, str | Mapping) or getattr(column, "ndim", 1) != 1:
        raise ValueError(f"{table}: the column {name!r} must be one sequence of labels")
    try:
        # `tolist` is fast, but makes plain integers of NumPy's finer dates.
        is_plain = hasattr(column, "tolist") and getattr(column.dtype, "kind", "") != "M"
        labels = column.tolist() if is_plain else list(column)
        texts = {label: None if is_missing(label) else text(label) for label in set(labels)}
    except TypeError as error:
        raise ValueError(f"{table}: the column {name!r} does not hold labels: {error}") from error
    if None in texts.values():
        row = next(row for row, label in enumerate(labels) if texts[label] is None)
        raise ValueError(f"{table}: the column {name!r} has no label in row {row}")
    return text(name), [texts[label] or "" for label in labels]
