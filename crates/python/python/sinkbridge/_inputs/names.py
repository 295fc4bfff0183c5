"""Labels as text, which the native module matches by the same rule as the command does."""

from __future__ import annotations

from collections.abc import Iterable, Sequence

import numpy as np

from .. import _native


def text(label: object) -> str:
    """The text that stands for `label`. The labels 7 and 7.0 have the same text."""
    if isinstance(label, float | np.floating) and float(label).is_integer():
        return str(int(label))
    return str(label)


def is_missing(label: object) -> bool:
    """Whether `label` is None, NaN, NaT, pandas' NA or masked."""
    # Only a missing value is not plainly equal to itself.
    equal = label == label
    return label is None or not (isinstance(equal, bool | np.bool_) and equal)


def are_positions(names: Sequence[object], first: int = 0) -> bool:
    """Whether `names` are just the numbers `first`, `first` + 1, and so on."""
    return all(text(name) == str(number) for number, name in enumerate(names, first))


def find(given: Iterable[object], wanted: Iterable[object]) -> list[int | None]:
    """The place among `given` of each of `wanted`, or None where it has no single one."""
    return _native.find_labels(list(map(text, given)), list(map(text, wanted)))


def share_any(first: Iterable[object], second: Iterable[object]) -> bool:
    """Whether some label stands in both."""
    return any(place is not None for place in find(set(first), set(second)))


def order(given: Iterable[object], wanted: Iterable[object]) -> list[int] | None:
    """The place among `given` of each of `wanted`, or None unless they pair off."""
    return _native.order_labels(list(map(text, given)), list(map(text, wanted)))
