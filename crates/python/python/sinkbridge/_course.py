"""Populations through a time course: descendants, ancestors and fates."""

from __future__ import annotations

from collections.abc import Sequence
from typing import TYPE_CHECKING, Any, NamedTuple

from numpy.typing import ArrayLike, NDArray

from . import _native
from ._arguments import Array, columns, floats, number
from ._labels import aligned, labels_of, matched_rows, numbered_types
from ._snapshots import BridgeOptions, Snapshots, Weights, has_penalty, one_reference
from ._solution import Solution
from .sde import LinearSde

if TYPE_CHECKING:
    from typing_extensions import Unpack


class Fates(NamedTuple):
    """For each point, the share of its descendants that has each type."""

    probabilities: Array
    types: NDArray[Any]
    """Those of the columns, in order."""


class Transitions(NamedTuple):
    """For each earlier type, the share of its descendants that has each later type."""

    table: Array
    earlier: NDArray[Any]
    """The types of the rows, in order."""
    later: NDArray[Any]
    """The types of the columns."""


class TimeCourse:
    """The couplings between consecutive snapshots. Every method takes linear memory.

    Snapshots are named by their times. These default to the two ends of the course. Each method
    raises ValueError on a time that is not one of them, if `start` is after `end`, or unless it is
    given an entry for each point.
    """

    times: Array
    couplings: list[Solution]
    """That of each leg, for weights of total 1."""
    noise: Array
    """The reference's Σ at the first time, whether given or chosen."""

    def __init__(self, native: _native.TimeCourse) -> None:
        self._native, self.couplings, self.times = native, native.couplings, native.times()
        self.noise = native.noise(self.times[0])
        self._labels: Sequence[Any] = [None] * len(self.times)

    def __repr__(self) -> str:
        return f"<TimeCourse through the times {self.times.tolist()}>"

    def _span(self, earlier: float | None, later: float | None) -> tuple[float, float]:
        return (
            self.times[0] if earlier is None else earlier,
            self.times[-1] if later is None else later,
        )

    def _at(self, time: float, name: str, values: ArrayLike) -> Any:
        """`values`, in the order of the snapshot at `time`."""
        return aligned(name, values, self._labels[self._native.index(number("the time", time))])

    def push(
        self, population: ArrayLike, start: float | None = None, end: float | None = None
    ) -> Array:
        """The descendants at `end` of a `population` at `start`, with the same total.

        A population is a mass for each point, or a mask. A matrix has one in each column. Raises
        ValueError on a negative mass, or if a population has no descendants.
        """
        return self._carry(population, self._span(start, end), forward=True)

    def pull(
        self, population: ArrayLike, start: float | None = None, end: float | None = None
    ) -> Array:
        """As `push`, for the ancestors at `start` of a `population` at the later time `end`."""
        return self._carry(population, self._span(start, end), forward=False)

    def _carry(self, population: ArrayLike, span: tuple[float, float], forward: bool) -> Array:
        ordered = self._at(span[not forward], "population", population)
        masses = floats("population", ordered, (1, 2))
        carried = self._native.carry(columns(masses), span, forward)
        return carried[:, 0] if masses.ndim == 1 else carried

    def fates(
        self, labels: ArrayLike, start: float | None = None, end: float | None = None
    ) -> Fates:
        """Those of each point at `start`, for the `labels` of the points at `end`."""
        span = self._span(start, end)
        types, numbers = numbered_types("labels", self._at(span[1], "labels", labels))
        return Fates(self._native.fates(None, numbers, span), types)

    def transitions(
        self,
        start_labels: ArrayLike,
        end_labels: ArrayLike,
        start: float | None = None,
        end: float | None = None,
    ) -> Transitions:
        """Those from each type at `start` to each type at `end`."""
        span = self._span(start, end)
        earlier, rows = numbered_types(
            "start_labels", self._at(span[0], "start_labels", start_labels)
        )
        later, numbers = numbered_types("end_labels", self._at(span[1], "end_labels", end_labels))
        return Transitions(self._native.fates(rows, numbers, span), earlier, later)

    def growth_rates(self, time: float | None = None) -> Array:
        """The rate at which each point at `time` grows in the coupling, relative to the whole.

        Raises ValueError at the last snapshot.
        """
        return self._native.growth_rates(self._span(time, None)[0])


def time_course(
    snapshots: Sequence[ArrayLike],
    times: ArrayLike,
    weights: Weights = None,
    growth: Weights = None,
    reference: LinearSde | None = None,
    noise: ArrayLike | None = None,
    **options: Unpack[BridgeOptions],
) -> TimeCourse:
    """Couples the snapshots as `bridge_snapshots` does, to follow populations through them.

    `growth` has, for each snapshot, the birth rate less the death rate of each point for unit time,
    or None. The last may be left out. The couplings are then unbalanced, by default with
    `unbalanced_relative=(1, inf)`. A penalty alone lets them find the growth by themselves.
    """
    problem = course_arguments(snapshots, times, weights, growth, reference, noise, options)
    return labelled_course(_native.time_course(*problem), snapshots)


def course_arguments(
    snapshots: Sequence[ArrayLike],
    times: ArrayLike,
    weights: Weights,
    growth: Weights,
    reference: LinearSde | None,
    noise: ArrayLike | None,
    options: BridgeOptions,
) -> tuple[Snapshots, list[Array | None] | None, bool]:
    """The snapshots, the growth rates and whether there is a penalty, for the native module."""
    reference, penalised = one_reference(reference, noise, snapshots, options), has_penalty(options)
    given = Snapshots.listed(snapshots, times, weights, reference, options)
    rates = None
    if growth is not None:
        if len(given.times) - len(growth) not in (0, 1):
            raise ValueError(
                f"there are {len(growth)} growth rates, for {len(given.times)} snapshots"
            )
        rates = [
            None
            if own is None
            else floats(f"growth[{index}]", matched_rows("growth", own, cloud), (1,))
            for index, (own, cloud) in enumerate(zip(growth, snapshots, strict=False))
        ]
    return given, rates, penalised


def labelled_course(native: _native.TimeCourse, snapshots: Sequence[ArrayLike]) -> TimeCourse:
    """The course that knows the row labels of its `snapshots`."""
    course = TimeCourse(native)
    course._labels = [labels_of(own) for own in snapshots]
    return course
