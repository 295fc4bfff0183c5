"""Populations through a time course: descendants, ancestors and fates."""

from __future__ import annotations

from collections.abc import Sequence
from typing import Any, NamedTuple

from numpy.typing import ArrayLike, NDArray

from .. import _native
from .._inputs.arguments import Array, Seed, columns, count, floats, number
from .._inputs.labels import aligned, numbered_types
from .._transport.solution import Solution
from ..sde import LearntReference, LinearSde
from .snapshots import Shape

Span = tuple[float, float]


class Choice(NamedTuple):
    """What held-out times said of the noise of a course, or of its penalty."""

    factor: float
    """The chosen multiple of the usual value. It is 1 unless the held-out times reject that."""
    range: tuple[float, float]
    """The multiples that predict those times as well as any. An open end is 0 or inf."""
    shape: Shape | None
    """The shape of the noise, or None for a penalty."""
    summary: str

    def __repr__(self) -> str:
        return f"<{self.summary}>"


class WeightedPaths(NamedTuple):
    """Paths, and for each path and time the mass that it stands for."""

    paths: Array
    weights: Array


class Fates(NamedTuple):
    """For each point, the share of its descendants that has each type."""

    probabilities: Array
    types: NDArray[Any]
    """The types of the columns, in order."""


class FateDeviations(NamedTuple):
    """For each point and type, by how much its fate moves under resampling and another noise."""

    deviations: Array
    types: NDArray[Any]


class Transitions(NamedTuple):
    """For each earlier type, the share of its descendants that has each later type."""

    table: Array
    earlier: NDArray[Any]
    """The types of the rows, in order."""
    later: NDArray[Any]
    """The types of the columns."""


class TimeCourse:
    """The couplings between snapshots, and the lineages through them, in linear memory.

    Snapshots are named by their times. These default to the two ends of the course. Each method
    raises ValueError on a time that is not one of them, if `start` is after `end`, or unless it is
    given an entry for each point. The first question about two snapshots that are not neighbours
    couples them, which takes a solve.
    """

    times: Array
    couplings: list[Solution]
    """The solution of each leg, for weights of total 1."""
    noise: Array
    """The reference's Σ at the first time, whether given or chosen."""
    reference: LinearSde | LearntReference
    """The reference diffusion, whether given, chosen or learnt."""
    noise_choice: Choice | None
    """How held-out times chose the noise. None if it was given, or no time could be held out."""
    penalty_choice: Choice | None
    """How held-out times chose the penalty, in median costs, if growth was estimated."""

    def __init__(self, native: _native.TimeCourse) -> None:
        self._native, self.couplings, self.times = native, native.couplings, native.times()
        self.noise = native.noise(self.times[0])
        self.reference = native.learnt or native.reference
        self.noise_choice, self.penalty_choice = (
            None if fields is None else Choice(*fields) for fields in native.choices
        )
        self._labels: Sequence[Any] = [None] * len(self.times)

    def __repr__(self) -> str:
        choices = {"noise": self.noise_choice, "penalty": self.penalty_choice}
        lines = [f"\n  {name}: {choice.summary}" for name, choice in choices.items() if choice]
        if isinstance(self.reference, LearntReference):
            lines.append(f"\n  reference: {self.reference!r}")
        return f"<TimeCourse through the times {self.times.tolist()}{''.join(lines)}>"

    def _span(self, earlier: float | None, later: float | None) -> Span:
        return (
            self.times[0] if earlier is None else earlier,
            self.times[-1] if later is None else later,
        )

    def _at(self, time: float, name: str, values: ArrayLike) -> Any:
        """`values`, in the order of the snapshot at `time`."""
        return aligned(name, values, self._labels[self._native.index(number("the time", time))])

    def _apply(self, method: Any, name: str, values: ArrayLike, time: float, span: Span) -> Array:
        """Calls a native `method` on `values`: a vector or a matrix for the points at `time`."""
        table = floats(name, self._at(time, name, values), (1, 2))
        result: Array = method(columns(table), span)
        return result[:, 0] if table.ndim == 1 else result

    def _types(self, time: float, name: str, labels: ArrayLike) -> tuple[NDArray[Any], list[int]]:
        """The types among the `labels` of the points at `time`, and each point's index there."""
        return numbered_types(name, self._at(time, name, labels))

    def push(
        self, population: ArrayLike, start: float | None = None, end: float | None = None
    ) -> Array:
        """The descendants at `end` of a `population` at `start`, with the same total.

        A population is a mass for each point, or a mask. A matrix has one in each column. Raises
        ValueError on a negative mass, or if a population has no descendants.
        """
        span = self._span(start, end)
        return self._apply(self._native.push, "population", population, span[0], span)

    def pull(
        self, population: ArrayLike, start: float | None = None, end: float | None = None
    ) -> Array:
        """As `push`, for the ancestors at `start` of a `population` at the later time `end`."""
        span = self._span(start, end)
        return self._apply(self._native.pull, "population", population, span[1], span)

    def fates(
        self, labels: ArrayLike, start: float | None = None, end: float | None = None
    ) -> Fates:
        """The fates of each point at `start`, for the `labels` of the points at `end`."""
        span = self._span(start, end)
        types, numbers = self._types(span[1], "labels", labels)
        return Fates(self._native.fates(numbers, span), types)

    def fate_deviations(
        self,
        labels: ArrayLike,
        start: float | None = None,
        end: float | None = None,
        repeats: int | None = None,
        seed: Seed = None,
    ) -> FateDeviations:
        """The root mean square by which each of the `fates` moves, over 8 `repeats` by default.

        A repeat resamples the points of every snapshot, and has from half to twice the noise.
        """
        span, repeats = self._span(start, end), repeats and count("repeats", repeats)
        types, numbers = self._types(span[1], "labels", labels)
        return FateDeviations(self._native.fate_deviations(numbers, span, repeats, seed), types)

    def expected(
        self, values: ArrayLike, start: float | None = None, end: float | None = None
    ) -> Array:
        """For each point at `start`, the mean of `values` over its descendants at `end`.

        They have an entry or a row for each point at `end`, such as its genes, of any sign.
        """
        span = self._span(start, end)
        return self._apply(self._native.expected, "values", values, span[1], span)

    def transitions(
        self,
        start_labels: ArrayLike,
        end_labels: ArrayLike,
        start: float | None = None,
        end: float | None = None,
    ) -> Transitions:
        """The transitions from each type at `start` to each type at `end`."""
        span = self._span(start, end)
        earlier, rows = self._types(span[0], "start_labels", start_labels)
        later, numbers = self._types(span[1], "end_labels", end_labels)
        return Transitions(self._native.transitions(rows, numbers, span), earlier, later)

    def growth_rates(self, time: float | None = None) -> Array:
        """The rate at which each point at `time` grows in the coupling.

        It is relative to the whole, unless the course was given `sizes`. Raises ValueError at
        the last snapshot.
        """
        return self._native.growth_rates(self._span(time, None)[0])

    def weighted_paths(self, times: ArrayLike, n: int, seed: Seed = None) -> WeightedPaths:
        """`n` paths at any `times` in order, with the shape (n, times, d), and their weights.

        The weights of a time make its states a sample of the population, and sum to its size.
        """
        return WeightedPaths(*self._native.weighted_paths(_listed(times), count("n", n), seed))

    def sample_paths(self, times: ArrayLike, n: int, seed: Seed = None) -> Array:
        """`n` paths of equal weight: histories of members of the population at the last of `times`.

        With growth, some are drawn more than once.
        """
        return self._native.sample_paths(_listed(times), count("n", n), seed)

    def sample_paths_from(
        self, starts: ArrayLike, times: ArrayLike, seed: Seed = None, start: float | None = None
    ) -> Array:
        """A path from each row of `starts`, which may be new, that follows one of its descendants.

        They are states at the time `start`, by default the first. It may lie between snapshots.
        """
        first = number("start", self._span(start, None)[0])
        return self._native.sample_paths_after(first, starts, _listed(times), seed)


def _listed(times: ArrayLike) -> list[float]:
    return [*floats("times", times, (0, 1)).flat]
