"""Dynamic bridges between data sets."""

from __future__ import annotations

import math
from collections.abc import Sequence
from typing import TYPE_CHECKING

from numpy.typing import ArrayLike

from . import _native
from ._arguments import columns, floats, number
from ._options import Options, Settings
from .sde import DynamicBridge, LinearSde

if TYPE_CHECKING:
    from typing_extensions import Unpack


def bridge(
    x: ArrayLike,
    y: ArrayLike,
    a: ArrayLike | None = None,
    b: ArrayLike | None = None,
    reference: LinearSde | None = None,
    horizon: float = 1.0,
    noise: ArrayLike | None = None,
    **options: Unpack[Options],
) -> DynamicBridge:
    """The most likely random evolution from the cloud `x` at time 0 to `y` at `horizon`.

    Give at most one of `reference`, `noise` (Brownian motion with that Σ) and `epsilon` (Brownian
    motion with Σ = ε / (2 horizon)). With none, ε is that of `solve_points`, and the result's
    `noise` reports Σ. The weights, the other options and the errors are those of `solve_points`.
    """
    times = [0.0, number("horizon", horizon)]
    if not times[1] > 0:
        raise ValueError(f"horizon is {horizon}, but must be positive")
    return _bridge({"x": x, "y": y}, times, {"a": a, "b": b}, reference, noise, options)


def bridge_snapshots(
    snapshots: Sequence[ArrayLike],
    times: ArrayLike,
    weights: Sequence[ArrayLike | None] | None = None,
    reference: LinearSde | None = None,
    noise: ArrayLike | None = None,
    **options: Unpack[Options],
) -> DynamicBridge:
    """As `bridge`, through a cloud at each of `times`: one process, with one reference.

    `epsilon` then belongs to the mean time between snapshots, and defaults to the mean of theirs.
    """
    clouds = {f"snapshots[{index}]": cloud for index, cloud in enumerate(snapshots)}
    sides = [None] * len(clouds) if weights is None else weights
    named = {f"weights[{index}]": side for index, side in enumerate(sides)}
    return _bridge(clouds, times, named, reference, noise, options)


def _bridge(
    clouds: dict[str, ArrayLike],
    times: ArrayLike,
    weights: dict[str, ArrayLike | None],
    reference: LinearSde | None,
    noise: ArrayLike | None,
    options: Options,
) -> DynamicBridge:
    if sum(given is not None for given in (reference, noise, options.get("epsilon"))) > 1:
        raise ValueError("give at most one of reference, noise and epsilon")
    if not isinstance(reference, LinearSde | None):
        raise ValueError(f"reference is a {type(reference).__name__}, but must be a LinearSde")
    schedule = floats("times", times, (1,))
    if not len(clouds) == len(schedule) == len(weights):
        counts = f"{len(clouds)} snapshots, {len(schedule)} times and {len(weights)} weights"
        raise ValueError(f"there are {counts}, but there must be as many of each")
    points = [columns(floats(name, cloud, (1, 2))) for name, cloud in clouds.items()]
    reference = reference if noise is None else LinearSde(0.0, 0.0, noise)
    settings = Settings(weights, options)
    if settings.unbalanced[:2] != (math.inf, math.inf):
        raise ValueError("a bridge meets its snapshots exactly, so it cannot be unbalanced")
    return _native.bridge_snapshots(points, schedule, reference, settings)
