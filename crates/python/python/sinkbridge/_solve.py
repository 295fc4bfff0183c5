"""Entropic optimal transport between finite marginals."""

from __future__ import annotations

from collections.abc import Sequence
from typing import TYPE_CHECKING, Literal

import numpy as np
from numpy.typing import ArrayLike

from . import _native
from ._arguments import columns, floats, real_array, real_costs
from ._options import Options, Settings
from ._solution import ConvergenceError, GridSolution, Solution

if TYPE_CHECKING:
    from typing_extensions import Unpack


def solve(
    cost: ArrayLike,
    a: ArrayLike | None = None,
    b: ArrayLike | None = None,
    **options: Unpack[Options],
) -> Solution:
    """The plan P with marginals `a` and `b` that minimises ⟨P, cost⟩ + ε KL(P | a⊗b).

    `cost` has a row for each source, and +inf forbids a pair. An array of float64 or float32 is not
    copied. The weights default to uniform, with total 1. The options are `epsilon`, `tol`,
    `max_iter`, `normalize`, `init`, `threads`, `memory` and `progress`; see `Options`.

    Raises ValueError on bad input, InfeasibleError if a point with weight has no allowed partner,
    and ConvergenceError if the result misses the tolerance.
    """
    matrix = real_costs("cost", cost, 2)
    # A view of our own, whose shape and type the caller cannot change.
    return _native.solve(_native.Costs.matrix(matrix.view()), Settings({"a": a, "b": b}, options))


def solve_points(
    x: ArrayLike,
    y: ArrayLike,
    a: ArrayLike | None = None,
    b: ArrayLike | None = None,
    cost: Literal["sqeuclidean"] = "sqeuclidean",
    **options: Unpack[Options],
) -> Solution:
    """As `solve`, for the costs |x[i] − y[j]|² between two clouds, in linear memory if need be.

    `x` and `y` have a point in each row. A vector is a cloud of dimension 1.
    """
    if not (isinstance(cost, str) and cost == "sqeuclidean"):
        raise ValueError(f"cost is {cost!r}, but must be 'sqeuclidean'")
    costs = _native.Costs.points(columns(floats("x", x, (1, 2))), columns(floats("y", y, (1, 2))))
    return _native.solve(costs, Settings({"a": a, "b": b}, options))


def solve_grid(
    a: ArrayLike,
    b: ArrayLike,
    axes: Sequence[ArrayLike] | None = None,
    **options: Unpack[Options],
) -> GridSolution:
    """As `solve`, for the squared distances between the cells of a grid of any dimension.

    `a` and `b` are histograms of one shape, and so are the potentials. `axes` has the coordinates
    along each axis, and defaults to `linspace(0, 1, n)`.
    """
    source, target = (real_array(name, side, range(1, 65)) for name, side in (("a", a), ("b", b)))
    if source.shape != target.shape:
        raise ValueError(
            f"a has the shape {source.shape} and b {target.shape}, but they must agree"
        )
    given = [np.linspace(0, 1, length) for length in source.shape] if axes is None else axes
    coordinates = [floats(f"axes[{index}]", axis, (1,)) for index, axis in enumerate(given)]
    if (lengths := tuple(map(len, coordinates))) != source.shape:
        raise ValueError(f"the axes have the lengths {lengths}, but a has the shape {source.shape}")
    match options.get("init"):
        case (f, g):
            options["init"] = (f, np.ravel(g))
    settings = Settings({"a": source.ravel(), "b": target.ravel()}, options)
    try:
        return GridSolution(_native.solve(_native.Costs.grid(coordinates), settings), source.shape)
    except ConvergenceError as error:
        if error.solution is not None:
            error.solution = GridSolution(error.solution, source.shape)
        raise
