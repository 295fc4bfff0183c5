"""Entropic optimal transport between finite marginals."""

from __future__ import annotations

import os
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from typing import TYPE_CHECKING

from numpy.typing import ArrayLike

from .. import _native
from .._inputs.arguments import ANY_AXES, number, real_array
from .._inputs.labels import labels_of, matched_axes, matrix_weights, point_weights
from .costs import Metric, SparseMatrix, grid_costs, matrix_costs, point_costs
from .options import Options, Settings
from .solution import ConvergenceError, GridSolution, Solution

if TYPE_CHECKING:
    from typing_extensions import Unpack

FilePath = str | os.PathLike[str]


def solve(
    cost: ArrayLike | SparseMatrix,
    a: ArrayLike | None = None,
    b: ArrayLike | None = None,
    *,
    checkpoint: FilePath | None = None,
    checkpoint_every: float | None = None,
    **options: Unpack[Options],
) -> Solution:
    """The plan P with marginals `a` and `b` that minimises ⟨P, cost⟩ + ε KL(P | a⊗b).

    With `epsilon=0` the transport is exact, and the solution lists its `pairs`.

    `cost` has a row for each source, and +inf forbids a pair. An array of float64 or float32 is not
    copied. Of a SciPy sparse matrix, the stored entries are the allowed pairs, zeros too. The
    weights default to uniform, with total 1. The options are listed in `Options`.

    With a `checkpoint`, the state is saved in that file every `checkpoint_every` seconds (30 by
    default), and the same call goes on from it after a kill.

    Raises ValueError on bad input, InfeasibleError if the allowed pairs cannot carry the weights,
    and ConvergenceError if the result misses the tolerance.
    """
    costs, settings = matrix_costs("cost", cost), Settings(matrix_weights(cost, a, b), options)
    solution = _native.solve(costs, settings, saving(checkpoint, checkpoint_every))
    solution._labels = labels_of(cost), labels_of(cost, 1)
    return solution


def solve_points(
    x: ArrayLike,
    y: ArrayLike,
    a: ArrayLike | None = None,
    b: ArrayLike | None = None,
    cost: Metric = "sqeuclidean",
    *,
    checkpoint: FilePath | None = None,
    checkpoint_every: float | None = None,
    **options: Unpack[Options],
) -> Solution:
    """As `solve`, for the costs between two clouds, in linear memory if need be.

    `x` and `y` have a point in each row. A vector is a cloud of dimension 1. `cost` is
    "sqeuclidean" (|x − y|², with no ½), "euclidean", "l1", "cosine" or "great_circle" (kilometres
    between latitudes and longitudes in degrees).
    """
    costs, settings = point_costs(x, y, cost), Settings(point_weights(x, y, a, b), options)
    solution = _native.solve(costs, settings, saving(checkpoint, checkpoint_every))
    solution._labels = labels_of(x), labels_of(y)
    return solution


def solve_grid(
    a: ArrayLike,
    b: ArrayLike,
    axes: Sequence[ArrayLike] | None = None,
    *,
    checkpoint: FilePath | None = None,
    checkpoint_every: float | None = None,
    **options: Unpack[Options],
) -> GridSolution:
    """As `solve`, for the squared distances between the cells of a grid of any dimension.

    `a` and `b` are histograms of one shape, and so are the potentials. `axes` has the coordinates
    along each axis. By default the cells are square, and the longest axis runs from 0 to 1.
    """
    with on_grid(a, b, axes, options) as (costs, settings, shape):
        flat = _native.solve(costs, settings, saving(checkpoint, checkpoint_every))
        return GridSolution(flat._native, shape)


def saving(path: FilePath | None, every: float | None) -> tuple[str, float | None] | None:
    """The arguments of a checkpoint, checked."""
    if every is not None and (path is None or not number("checkpoint_every", every) >= 0):
        raise ValueError(f"checkpoint_every is {every}, but must be 0 or more, with a checkpoint")
    return None if path is None else (os.fspath(path), every)


@contextmanager
def on_grid(
    a: ArrayLike, b: ArrayLike, axes: Sequence[ArrayLike] | None, options: Options
) -> Iterator[tuple[_native.Costs, Settings, tuple[int, ...]]]:
    """Flattens a problem on a grid. If it fails, its last state gets the shape of the grid."""
    b = matched_axes("b", b, a, [0, 1])
    source, target = (real_array(name, side, ANY_AXES) for name, side in (("a", a), ("b", b)))
    if source.shape != target.shape:
        raise ValueError(
            f"a has the shape {source.shape} and b {target.shape}, but they must agree"
        )
    match options.get("init"):
        case (f, g):
            options["init"] = (f, real_array("init[1]", g, ANY_AXES).ravel())
    settings = Settings({"a": source.ravel(), "b": target.ravel()}, options)
    try:
        yield grid_costs(source.shape, axes), settings, source.shape
    except ConvergenceError as error:
        if error.solution is not None:
            error.solution = GridSolution(error.solution._native, source.shape)
        raise
