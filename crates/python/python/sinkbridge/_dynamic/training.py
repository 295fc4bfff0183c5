"""Batches for flow and bridge matching."""

from __future__ import annotations

from typing import Any, NamedTuple

import numpy as np
from numpy.typing import ArrayLike, NDArray

from .. import _native
from .._inputs.arguments import ANY_AXES, Array, Seed, floats, native, number, optional, real_array
from .._inputs.frames import matched_clouds
from .._transport.options import Settings
from ..sde import LinearSde

Floats = NDArray[np.floating]


class TrainingBatch(NamedTuple):
    """What one step of training regresses on, with a row for each source."""

    t: Floats
    """The time of each pair, from 0 to just below 1."""
    z: Floats
    """The state of the path of each pair at its time."""
    drift: Floats
    """The drift to learn at (t, z)."""
    partners: NDArray[np.intp]
    """The target that each source was paired with."""
    epsilon: float
    """The ε of the pairing, whether given or chosen."""
    noise: float
    """The variance that the paths gain in unit time. Generate with it."""


class _Ends:
    """Two clouds whose points may have any shape, and the type that results take."""

    def __init__(self, x: ArrayLike, y: ArrayLike) -> None:
        (x, y), _ = matched_clouds({"x": x, "y": y})
        source, target = (real_array(name, cloud, ANY_AXES) for name, cloud in (("x", x), ("y", y)))
        if source.shape[1:] != target.shape[1:]:
            raise ValueError(
                f"x has the shape {source.shape} and y {target.shape}, so their points differ"
            )
        self.shape, size = source.shape, int(np.prod(source.shape[1:]))
        self.dtype: Any = np.float32 if source.dtype == target.dtype == np.float32 else np.float64
        self.rows = [native(cloud).reshape(len(cloud), size) for cloud in (source, target)]

    def times(self, t: ArrayLike) -> Array:
        given = floats("t", t, (0, 1))
        return np.full(self.shape[0], given) if given.ndim == 0 else given

    def like_x(self, rows: Array) -> Floats:
        return rows.astype(self.dtype, copy=False).reshape(self.shape)


def training_batch(
    x: ArrayLike,
    y: ArrayLike,
    t: ArrayLike | None = None,
    noise: float | None = None,
    *,
    epsilon: float | None = None,
    tol: float | None = None,
    threads: int | None = None,
    seed: Seed = None,
) -> TrainingBatch:
    """Pairs each of `x` with one of `y`, and draws a state and its drift on the path between them.

    Each pair has its own time, which is uniform unless `t` gives it. For the bridge, `epsilon` is
    twice the `noise`, so either implies the other; `noise=0` gives flow matching on the entropic
    pairing, and `epsilon=0` on the exact one. Give one, or it changes from batch to batch.
    A point may be an array of any shape, and float32 in gives float32 out.

    Fails as `solve_points` does, or if `noise` is negative or a time is outside [0, 1).
    """
    ends, settings = _Ends(x, y), Settings({}, {"epsilon": epsilon, "tol": tol, "threads": threads})
    times, level = None if t is None else ends.times(t), optional(number, "noise", noise)
    found = _native.training_batch(ends.rows, times, level, seed, settings)
    times, states, drifts, partners, epsilon, noise = found
    return TrainingBatch(
        times.astype(ends.dtype), ends.like_x(states), ends.like_x(drifts), partners, epsilon, noise
    )


def pinned_targets(
    reference: LinearSde,
    x: ArrayLike,
    y: ArrayLike,
    t: ArrayLike,
    horizon: float = 1.0,
    seed: Seed = None,
) -> tuple[Floats, Floats]:
    """As the `z` and `drift` of `training_batch`, for any `reference` pinned at x[i] and y[i].

    Raises ValueError unless `x` and `y` have one shape and each time is in [0, horizon), or if the
    noise of the reference does not reach every direction.
    """
    ends = _Ends(x, y)
    states, drifts = _native.pinned_targets(reference, ends.rows, ends.times(t), horizon, seed)
    return ends.like_x(states), ends.like_x(drifts)
