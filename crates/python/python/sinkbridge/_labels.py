"""Matching series and frames by the labels of their rows, or of the columns of a matrix."""

from __future__ import annotations

from typing import Any

from ._foreign import is_of
from ._frames import folded


def labels_of(table: Any, axis: int = 0) -> Any:
    """The index along that `axis` of a frame or a series, and None for anything else."""
    is_labelled = is_of(table, "pandas", "DataFrame", "Series") and axis < table.ndim
    return table.axes[axis] if is_labelled else None


def aligned(name: str, values: Any, labels: Any, axis: int = 0) -> Any:
    """`values`, with that `axis` in the order of `labels` if both have any in common."""
    own = None if labels is None else labels_of(values, axis)
    if own is None or len(own) != len(labels) or own.equals(labels):
        return values
    given, wanted = ([str(label) for label in index] for index in (own, labels))
    if set(given) != set(wanted):
        given, wanted = folded(given), folded(wanted)
    if given == wanted or set(given).isdisjoint(wanted):
        return values
    # 0, 1, 2, … may be labels, or only what pandas puts where there are none.
    counts = [str(number) for number in range(len(given))] in (given, wanted)
    if counts and set(given) != set(wanted):
        return values
    places = {key: place for place, key in enumerate(given)}
    if not counts and len(places) == len(given) and places.keys() == set(wanted):
        return values.take([places[key] for key in wanted], axis=axis)
    cause = (
        "the row numbers of its frame in another order"
        if counts
        else "labels that differ or repeat"
    )
    raise ValueError(
        f"{name} has {cause}; pass {name}.loc[frame.index] to match them, "
        f"or {name}.to_numpy() to go by position"
    )


def matched_rows(name: str, values: Any, table: Any, axis: int = 0) -> Any:
    """`values`, with their rows in the order of that `axis` of `table`."""
    return aligned(name, values, labels_of(table, axis))


def matched_axes(name: str, values: Any, table: Any, axes: list[int]) -> Any:
    """`values`, with each of their axes in the order of one of these `axes` of `table`."""
    for own, axis in enumerate(axes):
        values = aligned(name, values, labels_of(table, axis), own)
    return values


def point_weights(x: Any, y: Any, a: Any, b: Any) -> dict[str, Any]:
    """The weights of two clouds, by their names."""
    return {"a": matched_rows("a", a, x), "b": matched_rows("b", b, y)}


def matrix_weights(cost: Any, a: Any, b: Any) -> dict[str, Any]:
    """The weights of the rows and of the columns of `cost`, by their names."""
    return {"a": matched_rows("a", a, cost), "b": matched_rows("b", b, cost, axis=1)}
