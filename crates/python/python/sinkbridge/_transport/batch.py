"""Many small problems at once."""

from __future__ import annotations

from typing import TYPE_CHECKING, Any

import numpy as np
from numpy.typing import ArrayLike, NDArray

from .. import _native
from .._inputs.arguments import Array, Seed, count, floats, real_array, real_costs, seed_number
from .._inputs.labels import aligned, labels_of
from .costs import Metric, point_costs
from .options import Options, Settings
from .solution import Solution, require_plans

if TYPE_CHECKING:
    from typing_extensions import Unpack


class BatchSolution:
    """The fields and methods of a `Solution`, each with a first axis over the problems.

    `batch[k]` is the solution of problem k. Each method fails as the same method of a
    solution does.
    """

    f: Array
    g: Array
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

    def __len__(self) -> int:
        return len(self.f)

    def __getitem__(self, index: int) -> Solution:
        return self._native.solution(range(len(self))[index])

    def __repr__(self) -> str:
        shape = f"{self.f.shape[1]} × {self.g.shape[1]}"
        worst = self.marginal_error.max(initial=0)
        return f"<BatchSolution of {len(self)} problems {shape}: marginal_error ≤ {worst:.1e}>"

    @property
    def source_marginal(self) -> Array:
        """The row sums of each plan."""
        return np.array([self[k].source_marginal for k in range(len(self))])

    @property
    def target_marginal(self) -> Array:
        """The column sums of each plan."""
        return np.array([self[k].target_marginal for k in range(len(self))])

    def plan(self) -> Array:
        """The whole matrix P of each problem."""
        require_plans(self.f.size * self.g.shape[1])
        plans = np.empty((*self.f.shape, self.g.shape[1]))
        for index, plan in enumerate(plans):
            self[index]._native.write_plan(plan)
        return plans

    def apply(self, v: ArrayLike) -> Array:
        """P[k] @ v[k], for a vector or a matrix v[k] for each problem."""
        return np.array([self[k].apply(part) for k, part in self._parts("v", v)])

    def apply_transpose(self, u: ArrayLike) -> Array:
        """P[k].T @ u[k], for a vector or a matrix u[k] for each problem."""
        return np.array([self[k].apply_transpose(part) for k, part in self._parts("u", u)])

    def _parts(self, name: str, operand: ArrayLike) -> enumerate[Any]:
        array = real_array(name, operand, (2, 3))
        if len(array) != len(self):
            raise ValueError(f"{name} has the shape {array.shape}, for {len(self)} problems")
        return enumerate(array)

    def sample_pairs(self, n: int, seed: Seed = None) -> tuple[NDArray[np.intp], NDArray[np.intp]]:
        """The source and target indices of `n` independent draws from each plan."""
        _native.check_room(2 * len(self) * count("n", n), "draw the sample in parts")
        pairs = np.empty((2, len(self), count("n", n)), np.intp)
        for index, stream in enumerate(self._seeds(seed)):
            pairs[:, index] = self[index].sample_pairs(n, stream)
        return pairs[0], pairs[1]

    def sample_partners(self, seed: Seed = None) -> NDArray[np.intp]:
        """One target for each source of each problem."""
        partners = [self[k].sample_partners(stream) for k, stream in enumerate(self._seeds(seed))]
        return np.array(partners, np.intp).reshape(self.f.shape)

    def _seeds(self, seed: Seed) -> list[int]:
        """An independent seed for each problem."""
        states = np.random.SeedSequence(seed_number(seed)).generate_state(len(self), np.uint64)
        return list(map(int, states))


def solve_batch(
    costs: ArrayLike,
    a: ArrayLike | None = None,
    b: ArrayLike | None = None,
    **options: Unpack[Options],
) -> BatchSolution:
    """As `solve`, for each of the matrices `costs[k]`, spread over the threads.

    `a` and `b` are one vector for all problems, or a row for each. Without `epsilon`, each problem
    gets its own default. If some fail, all are still tried: the exception of the first has the
    indices as `failed`, and every last state in `solution`.
    """
    matrices = np.ascontiguousarray(real_costs("costs", costs, 3))
    a, b = _matched("a", a, costs), _matched("b", b, costs, axis=1)
    return _solve(matrices.view(), matrices.shape, a, b, options)


def solve_batch_points(
    x: ArrayLike,
    y: ArrayLike,
    a: ArrayLike | None = None,
    b: ArrayLike | None = None,
    cost: Metric = "sqeuclidean",
    **options: Unpack[Options],
) -> BatchSolution:
    """As `solve_batch`, between the clouds `x[k]` and `y[k]`, with a `cost` of `solve_points`."""
    sources, targets = floats("x", x, (3,)), floats("y", y, (3,))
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
    return _solve(costs, (len(costs), sources.shape[1], targets.shape[1]), a, b, options)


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


def _solve(
    costs: NDArray[Any] | list[_native.Costs],
    shape: tuple[int, ...],
    a: ArrayLike | None,
    b: ArrayLike | None,
    options: Options,
) -> BatchSolution:
    problems, sources, targets = shape

    def flat(name: str, values: ArrayLike | None, length: int) -> NDArray[Any] | None:
        if values is None:
            return None
        array = real_array(name, values, (1, 2))
        if array.shape not in ((length,), (problems, length)):
            shapes = f"{(length,)} or {(problems, length)}"
            raise ValueError(f"{name} has the shape {array.shape}, but must have {shapes}")
        return array.ravel()

    init: Any = options.pop("init", None)
    last = None
    if isinstance(init, BatchSolution):
        flat("init.g", init.g, targets)
        last = init._native
    elif isinstance(init, tuple | list) and len(init) == 2:
        options["init"] = (init[0], np.asarray(flat("init[1]", init[1], targets)))
    elif init is not None:
        raise ValueError("init must be a BatchSolution or a pair (f, g)")
    settings = Settings({"a": flat("a", a, sources), "b": flat("b", b, targets)}, options)
    native, failed, error = _native.solve_batch(costs, (sources, targets), settings, last)
    if error is None:
        return BatchSolution(native)
    vars(error).update(failed=failed, solution=BatchSolution(native))
    raise error
