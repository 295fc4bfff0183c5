"""Entropic optimal transport between finite marginals."""

from __future__ import annotations

from typing import TYPE_CHECKING, Literal

import numpy as np
from numpy.typing import ArrayLike

from . import _native
from ._arguments import columns, floats, native, real_array
from ._options import Options, Settings
from ._solution import Solution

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
    matrix = real_array("cost", cost, (2,))
    matrix = native(matrix, np.float32 if matrix.dtype == np.float32 else np.float64)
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
