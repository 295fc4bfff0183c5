"""Many small problems at once."""

from __future__ import annotations

from collections.abc import Sequence
from typing import TYPE_CHECKING, Any, TypeAlias, cast

import numpy as np
from numpy.typing import ArrayLike, NDArray

from .. import _native
from .._inputs.arguments import (
    Array,
    Seed,
    count,
    floats,
    native,
    real_array,
    real_costs,
    seed_number,
)
from .._inputs.labels import aligned, labels_of
from .costs import Metric, point_costs
from .options import Options, Settings
from .solution import Solution, require_plans

if TYPE_CHECKING:
    from typing_extensions import Unpack

# One array with a first axis over the problems, or a list whose arrays may differ in size.
Stack: TypeAlias = ArrayLike | Sequence[ArrayLike]


class BatchSolution:
    """The fields and methods of a `Solution`, each with a first axis over the problems.

    `batch[k]` is the solution of problem k. If the problems differ in size, what has an entry for
    each point is a list of arrays. Each method fails as the same method of a solution does.
    """

    f: Any
    g: Any
    epsilon: Array
    value: Array
    transport_cost: Array
    marginal_error: Array
    mass: Array
    iterations: NDArray[np.intp]
    device: str

    def __init__(self, native: _native.Batch) -> None:
        self._native = native
        vars(self).update(native.fields())
        self._sizes = np.array(native.shapes(), np.intp).reshape(-1, 2)
        self._is_ragged = bool((self._sizes != native.shape).any())
        self.f, self.g = self._by_problem(self.f, 0), self._by_problem(self.g, 1)

    def _by_problem(self, flat: Array, side: int) -> Any:
        if self._is_ragged:
            return np.split(flat, np.cumsum(self._sizes[:-1, side]))
        return flat.reshape(len(self), self._native.shape[side])

    def _gathered(self, parts: list[Any]) -> Any:
        return parts if self._is_ragged else np.array(parts)

    def __len__(self) -> int:
        return len(self._sizes)

    def __getitem__(self, index: int) -> Solution:
        return self._native.solution(range(len(self))[index])

    def __repr__(self) -> str:
        sources, targets = self._native.shape
        shape = f"{'of up to ' if self._is_ragged else ''}{sources} × {targets}"
        worst = self.marginal_error.max(initial=0)
        return f"<BatchSolution of {len(self)} problems {shape}: marginal_error ≤ {worst:.1e}>"

    @property
    def source_marginal(self) -> Any:
        """The row sums of each plan."""
        return self._gathered([self[k].source_marginal for k in range(len(self))])

    @property
    def target_marginal(self) -> Any:
        """The column sums of each plan."""
        return self._gathered([self[k].target_marginal for k in range(len(self))])

    def plan(self) -> Any:
        """The whole matrix P of each problem."""
        require_plans(int(self._sizes.prod(axis=1).sum()))
        if self._is_ragged:
            return [self[k].plan() for k in range(len(self))]
        plans = np.empty((*self.f.shape, self.g.shape[1]))
        for index, plan in enumerate(plans):
            self[index]._native.write_plan(plan)
        return plans

    def pairs(self) -> list[tuple[NDArray[np.intp], NDArray[np.intp], Array]]:
        """The sources, the targets and the masses of the pairs of each exact plan."""
        return [self[k].pairs() for k in range(len(self))]

    def apply(self, v: ArrayLike) -> Any:
        """P[k] @ v[k], for a vector or a matrix v[k] for each problem."""
        return self._gathered([self[k].apply(part) for k, part in self._parts("v", v)])

    def apply_transpose(self, u: ArrayLike) -> Any:
        """P[k].T @ u[k], for a vector or a matrix u[k] for each problem."""
        return self._gathered([self[k].apply_transpose(part) for k, part in self._parts("u", u)])

    def _parts(self, name: str, operand: Any) -> enumerate[Any]:
        is_listed = self._is_ragged and isinstance(operand, list | tuple)
        parts = operand if is_listed else real_array(name, operand, (2, 3))
        if len(parts) != len(self):
            raise ValueError(f"{name} has {len(parts)} parts, for {len(self)} problems")
        return enumerate(parts)

    def sample_pairs(self, n: int, seed: Seed = None) -> tuple[NDArray[np.intp], NDArray[np.intp]]:
        """The source and target indices of `n` independent draws from each plan."""
        _native.check_room(2 * len(self) * count("n", n), "draw the sample in parts")
        pairs = np.empty((2, len(self), count("n", n)), np.intp)
        for index, stream in enumerate(self._seeds(seed)):
            pairs[:, index] = self[index].sample_pairs(n, stream)
        return pairs[0], pairs[1]

    def sample_partners(self, seed: Seed = None) -> Any:
        """One target for each source of each problem."""
        partners = [self[k].sample_partners(stream) for k, stream in enumerate(self._seeds(seed))]
        return partners if self._is_ragged else np.array(partners, np.intp).reshape(self.f.shape)

    def _seeds(self, seed: Seed) -> list[int]:
        """An independent seed for each problem."""
        states = np.random.SeedSequence(seed_number(seed)).generate_state(len(self), np.uint64)
        return list(map(int, states))


def solve_batch(
    costs: Stack,
    a: Stack | None = None,
    b: Stack | None = None,
    **options: Unpack[Options],
) -> BatchSolution:
    """As `solve`, for each of the matrices `costs[k]`, spread over the threads.

    The matrices of a list may differ in size. `a` and `b` are one vector for all problems, or one
    for each. Without `epsilon`, each problem gets its own default. If some fail, all are still
    tried: the exception of the first has the indices as `failed`, and every last state in
    `solution`.
    """
    a, b = _matched("a", a, costs), _matched("b", b, costs, axis=1)
    if (listed := _ragged("costs", costs, (2,))) is not None:
        views = [np.ascontiguousarray(native(matrix)).view() for matrix in listed]
        return _solve(views, [matrix.shape for matrix in views], a, b, options)
    matrices = np.ascontiguousarray(real_costs("costs", cast(ArrayLike, costs), 3))
    return _solve(
        matrices.view(), [matrices.shape[1:]] * len(matrices), a, b, options, matrices.shape[1:]
    )


def solve_batch_points(
    x: Stack,
    y: Stack,
    a: Stack | None = None,
    b: Stack | None = None,
    cost: Metric = "sqeuclidean",
    **options: Unpack[Options],
) -> BatchSolution:
    """As `solve_batch`, between the clouds `x[k]` and `y[k]`, with a `cost` of `solve_points`."""
    sources, targets = (_clouds("x", x), _clouds("y", y))
    if len(sources) != len(targets):
        raise ValueError(f"x has {len(sources)} clouds and y {len(targets)}, but they must agree")
    costs: list[_native.Costs] = []
    try:
        # A list may hold frames, whose names the arrays have lost.
        ends = [
            given if isinstance(given, list | tuple) else array
            for given, array in ((x, sources), (y, targets))
        ]
        costs.extend(
            point_costs(source, target, cost) for source, target in zip(*ends, strict=True)
        )
    except ValueError as error:
        raise ValueError(f"problem {len(costs)}: {error}") from None
    a, b = _matched("a", a, x), _matched("b", b, y)
    shapes = [(len(source), len(target)) for source, target in zip(sources, targets, strict=True)]
    empty = () if shapes else (np.shape(sources)[1], np.shape(targets)[1])
    return _solve(costs, shapes, a, b, options, empty)


def _clouds(name: str, given: Any) -> Any:
    """The cloud of each problem. In a list, a vector is a cloud of dimension 1."""
    if isinstance(given, list | tuple) and {getattr(cloud, "ndim", 0) for cloud in given} == {1}:
        return given
    return _ragged(name, given, (1, 2)) or floats(name, given, (3,))


def _ragged(name: str, given: Any, dimensions: Sequence[int]) -> list[NDArray[Any]] | None:
    """The arrays of a list whose members differ in shape, and None for anything else."""
    if not isinstance(given, list | tuple):
        return None
    arrays = [real_array(f"{name}[{k}]", part, range(4)) for k, part in enumerate(given)]
    if len({array.shape for array in arrays}) <= 1:
        return None
    return [real_array(f"{name}[{k}]", array, dimensions) for k, array in enumerate(arrays)]


def _matched(name: str, weights: Any, problems: Any, axis: int = 0) -> Any:
    """`weights`, in the order of each of `problems` if those are a list of frames."""
    if weights is None or not isinstance(problems, list | tuple):
        return weights
    labels = [labels_of(problem, axis) for problem in problems]
    if labels_of(weights, 1) is not None:
        weights = [row for _, row in weights.iterrows()]
    elif labels_of(weights) is not None:
        weights = [weights] * len(labels)
    if not isinstance(weights, list | tuple) or len(weights) != len(labels):
        return weights
    return [aligned(name, row, index) for row, index in zip(weights, labels, strict=True)]


def _flat(name: str, values: Any, lengths: list[int], longest: int) -> NDArray[Any] | None:
    """The `values` of each problem in turn, or the one vector that all of them share."""
    if values is None:
        return None
    if (listed := _ragged(name, values, (1,))) is not None:
        if (found := [len(part) for part in listed]) != lengths:
            raise ValueError(f"{name} has the lengths {found}, but must have {lengths}")
        return np.concatenate(listed)
    array = real_array(name, values, (1, 2))
    if any(length != longest for length in lengths):
        raise ValueError(
            f"{name} has the shape {array.shape}, but must be a list with the lengths {lengths}"
        )
    if array.shape not in ((longest,), (len(lengths), longest)):
        shapes = f"{(longest,)} or {(len(lengths), longest)}"
        raise ValueError(f"{name} has the shape {array.shape}, but must have {shapes}")
    return array.ravel()


def _solve(
    costs: NDArray[Any] | list[NDArray[Any]] | list[_native.Costs],
    shapes: Sequence[tuple[int, ...]],
    a: Stack | None,
    b: Stack | None,
    options: Options,
    empty_shape: tuple[int, ...] = (),
) -> BatchSolution:
    """Solves problems of these `shapes`. If there are none, the result has the `empty_shape`."""
    lengths = [[shape[side] for shape in shapes] for side in (0, 1)]
    sources, targets = map(max, lengths) if shapes else empty_shape

    def flat(name: str, values: Any, side: int) -> NDArray[Any] | None:
        return _flat(name, values, lengths[side], (sources, targets)[side])

    init: Any = options.pop("init", None)
    last = None
    if isinstance(init, BatchSolution):
        flat("init.g", init.g, 1)
        last = init._native
    elif isinstance(init, tuple | list) and len(init) == 2:
        options["init"] = (init[0], np.asarray(flat("init[1]", init[1], 1)))
    elif init is not None:
        raise ValueError("init must be a BatchSolution or a pair (f, g)")
    settings = Settings({"a": flat("a", a, 0), "b": flat("b", b, 1)}, options)
    found, failed, error = _native.solve_batch(costs, (sources, targets), settings, last)
    if error is None:
        return BatchSolution(found)
    vars(error).update(failed=failed, solution=BatchSolution(found))
    raise error
