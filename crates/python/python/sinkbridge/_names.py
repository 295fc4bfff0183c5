"""The one rule by which names of columns and labels of rows are compared."""

from __future__ import annotations

import unicodedata
from collections.abc import Iterable, Sequence

import numpy as np


def tidy(label: object) -> str:
    """The text of `label`, with single spaces and with each accent in one Unicode form."""
    # One frame's 7 is another's 7.0.
    if isinstance(label, float | np.floating) and float(label).is_integer():
        return str(int(label))
    return unicodedata.normalize("NFC", " ".join(str(label).split()))


def folded(names: Iterable[object]) -> list[str]:
    """`names`, tidy and without letter case."""
    return [tidy(name).casefold() for name in names]


def _spelled(names: Iterable[object]) -> list[str]:
    return [str(name) for name in names]


def are_positions(names: Sequence[object], first: int = 0) -> bool:
    """Whether `names` only count from `first`."""
    return all(tidy(name) == str(number) for number, name in enumerate(names, first))


def order(given: Sequence[object], wanted: Sequence[object]) -> list[int] | None:
    """The place among `given` of each of `wanted`, or None unless they pair off."""
    if len(given) != len(wanted):
        return None
    # Spelling is ignored only where it tells no two names apart.
    for keys in _spelled, folded:
        own, others = keys(given), keys(wanted)
        if own == others:
            return list(range(len(own)))
        places = {key: place for place, key in enumerate(own)}
        if len(places) == len(own) and places.keys() == set(others):
            return [places[key] for key in others]
    return None
