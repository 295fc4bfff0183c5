"""The calls behind the package. Only `ContinuousBridge` and `InfeasibleError` are public."""

from collections.abc import Sequence
from types import ModuleType
from typing import Any, final

import numpy as np
from numpy.typing import ArrayLike, NDArray

from . import _solution
from ._arguments import Array, Seed, Side
from ._frames import Columns
from ._options import Settings
from ._snapshots import Shape, Snapshots
from ._workers import Workers
from .gaussian import Gaussian, Kernel, Mixture
from .samplers import Chains, Potential, _Run
from .sde import DynamicBridge, LinearSde

__all__ = [
    "LEAST_FLOATS",
    "VERSION",
    "Barycenter",
    "Batch",
    "Block",
    "ContinuousBridge",
    "Costs",
    "CourseProblem",
    "Divergence",
    "InfeasibleError",
    "Solution",
    "TimeCourse",
    "apply_on",
    "barycenter",
    "bridge_densities",
    "bridge_mixtures",
    "bridge_snapshots",
    "choose_noise",
    "default_memory",
    "divergence",
    "end_calls",
    "find_labels",
    "from_state",
    "gaussian",
    "means_on",
    "merge_replies",
    "order_labels",
    "pinned_targets",
    "principal_plane",
    "proximal",
    "riccati",
    "sde",
    "solve",
    "solve_batch",
    "state_of",
    "tables",
    "tidy_label",
    "time_course",
    "training_batch",
]

LEAST_FLOATS: float
VERSION: str
gaussian: ModuleType
riccati: ModuleType
sde: ModuleType
tables: ModuleType

class InfeasibleError(ValueError):
    """No plan or table has the given marginals."""

@final
class Costs:
    @staticmethod
    def matrix(cost: NDArray[np.floating]) -> Costs: ...
    @staticmethod
    def grid(axes: list[Array]) -> Costs: ...
    @staticmethod
    def grid_ends(shape: Sequence[int]) -> list[float]: ...
    @staticmethod
    def sparse(
        shape: tuple[int, int], starts: NDArray[np.uintp], columns: NDArray[np.uint32], costs: Array
    ) -> Costs: ...
    @staticmethod
    def points(x: Array, y: Array, cost: str, columns: Columns) -> Costs: ...
    def columns(self) -> Columns: ...
    def ends(self) -> list[Array] | None: ...
    def solver_points(self) -> list[Array]: ...
    def name(self) -> str: ...
    def transition(self) -> Kernel | None: ...
    def has_points(self) -> bool: ...
    def for_new_points(self, points: Array | None, are_targets: bool) -> Costs: ...

@final
class Solution:
    def potentials(self) -> tuple[Array, Array]: ...
    def bridge_potentials(self) -> tuple[Array, Array]: ...
    def figures(self) -> tuple[float, float, float, float, float, int]: ...
    @property
    def costs(self) -> Costs: ...
    def penalty(self) -> tuple[float, float]: ...
    def marginals(self) -> tuple[Array, Array]: ...
    def history(self) -> list[tuple[int, float, float, float]]: ...
    def check_costs(self) -> None: ...
    def plain_rate(self) -> float: ...
    def rounded(self) -> tuple[float, float, tuple[Array, Array], tuple[Array, Array]]: ...
    def weight_gradients(self) -> tuple[Array, Array]: ...
    def point_gradients(self) -> tuple[Array, Array]: ...
    def largest(self, count: int) -> tuple[Array, tuple[NDArray[np.intp], NDArray[np.intp]]]: ...
    def potentials_at(self, new: Costs, are_targets: bool) -> Array: ...
    def means(self, new: Costs, are_targets: bool, values: Array | None) -> Array: ...
    def leg_map(self, points: Array | None, are_targets: bool) -> Array: ...
    def covariances(
        self, new: Costs, are_targets: bool, values: Array | None
    ) -> tuple[Array, int]: ...
    def write_plan(self, plan: Array) -> None: ...
    def apply(self, operand: Array, transpose: bool) -> Array: ...
    def sample_partners(self, seed: Seed) -> NDArray[np.intp]: ...
    def sample_pairs(self, count: int, seed: Seed) -> tuple[NDArray[np.intp], NDArray[np.intp]]: ...

@final
class Divergence:
    def value(self) -> float: ...
    def solutions(self) -> list[_solution.Solution]: ...
    def weight_gradients(self) -> tuple[Array, Array]: ...
    def point_gradients(self) -> tuple[Array, Array]: ...

@final
class Barycenter:
    def fields(self) -> tuple[Array, float, bool, float]: ...
    def history(self) -> list[tuple[int, float, float, float]]: ...

@final
class TimeCourse:
    @property
    def couplings(self) -> list[_solution.Solution]: ...
    def times(self) -> Array: ...
    def index(self, time: float) -> int: ...
    def noise(self, time: float) -> Array: ...
    def carry(self, masses: Array, times: tuple[float, float], forward: bool) -> Array: ...
    def fates(
        self,
        earlier: NDArray[np.uintp] | None,
        later: NDArray[np.uintp],
        times: tuple[float, float],
    ) -> Array: ...
    def growth_rates(self, time: float) -> Array: ...

@final
class CourseProblem:
    def __new__(
        cls, given: Snapshots, rates: list[Array | None] | None, has_penalty: bool
    ) -> CourseProblem: ...
    @property
    def costs(self) -> list[Costs]: ...
    def solve_leg(self, index: int, settings: Settings, workers: Workers) -> Solution: ...
    def solved(self, given: Snapshots, solutions: list[Solution]) -> TimeCourse: ...

@final
class Block:
    def __new__(
        cls, costs: Costs, first: int, sources: int, memory: int | None, worker_memory: int | None
    ) -> Block: ...
    def answer(self, shared: bytes, request: bytes, threads: int) -> bytes: ...

@final
class ContinuousBridge:
    """The bridge μ(dx) η(dy) q(x, y) exp(−φ(x) − ψ(y)), for the density q of the reference.

    X is the source, in d dimensions, and Y the target, in e. See `bridge_densities`.
    """
    @property
    def discretisation(self) -> dict[str, float]:
        """The estimated discretisation errors, by the keys "mean", "covariance" and "potential".

        The first two are those of the conditional moments.
        """
    def potential(self, points: ArrayLike, side: Side = "source") -> Array:
        """φ at each row of the source `points`, or with `side="target"` ψ at targets.

        Raises ValueError unless they are finite, and have the dimension of that side.
        """
    def moments_given(self, points: ArrayLike, side: Side = "source") -> tuple[Array, Array]:
        """The mean and the covariance of Y, given that X is each of the n rows of `points`.

        Their shapes are (n, e) and (n, e, e). With `side="target"` they are those of X given Y.
        Fails as `potential` does.
        """
    def sample_pairs(self, n: int, seed: Seed = None) -> tuple[Array, Array]:
        """The sources and the targets of `n` independent pairs, of shapes (n, d) and (n, e).

        It may call the potentials of the marginals, and raises what they do, or MemoryError if the
        pairs would not fit.
        """

@final
class Batch:
    def fields(self) -> tuple[Array, Array, list[Array]]: ...
    def solution(self, index: int) -> _solution.Solution: ...

def barycenter(
    costs: Costs,
    settings: Settings,
    weights: Array | None,
    debias: bool | None,
    init: Barycenter | None,
) -> tuple[Barycenter, Exception | None]: ...
def default_memory() -> int: ...
def state_of(result: object) -> dict[str, Any]: ...
def from_state(kind: str, state: dict[str, Any]) -> Any: ...
def end_calls() -> list[int]: ...
def divergence(costs: list[Costs], settings: Settings) -> Divergence: ...
def solve_batch(
    costs: NDArray[np.floating] | list[Costs],
    shape: tuple[int, int],
    settings: Settings,
    init: Batch | None,
) -> tuple[Batch, list[int], Exception | None]: ...
def proximal(
    target: Potential | Gaussian | Mixture,
    starts: Array | None,
    curvature: Sequence[ArrayLike] | None,
    run: _Run,
) -> Chains: ...
def bridge_densities(
    ends: tuple[tuple[Potential | None, Array], tuple[Potential | None, Array]],
    columns: Columns,
    reference: tuple[ArrayLike, ArrayLike, ArrayLike],
    points: int | None,
    max_error: float | None,
    seed: Seed,
) -> ContinuousBridge: ...
def solve(
    costs: Costs,
    settings: Settings,
    checkpoint: tuple[str, float | None] | None,
    workers: Workers | None = None,
) -> _solution.Solution: ...
def apply_on(workers: Workers, solution: Solution, operand: Array, transpose: bool) -> Array: ...
def means_on(
    workers: Workers,
    solution: Solution,
    points: Array | None,
    are_targets: bool,
    values: Array | None,
) -> Array: ...
def merge_replies(*replies: bytes) -> bytes: ...
def bridge_snapshots(given: Snapshots) -> DynamicBridge: ...
def time_course(
    given: Snapshots, rates: list[Array | None] | None, has_penalty: bool
) -> TimeCourse: ...
def choose_noise(
    given: Snapshots, shapes: Sequence[Shape] | None, factors: list[float] | None, seed: Seed
) -> tuple[list[tuple[Shape, float]], int, list[list[Any]]]: ...
def training_batch(
    clouds: list[Array], times: Array | None, noise: float | None, seed: Seed, settings: Settings
) -> tuple[Array, Array, Array, NDArray[np.intp], float, float]: ...
def tidy_label(label: str) -> str: ...
def find_labels(given: list[str], wanted: list[str]) -> list[int | None]: ...
def order_labels(given: list[str], wanted: list[str]) -> list[int] | None: ...
def bridge_mixtures(
    source: Mixture,
    target: Mixture,
    reference: LinearSde | None,
    horizon: float,
    noise: tuple[float | None, Shape | None, float | None],
    columns: Columns,
) -> DynamicBridge: ...
def principal_plane(points: Array) -> tuple[Array, list[str]]: ...
def pinned_targets(
    reference: LinearSde, ends: list[Array], times: Array, horizon: float, seed: Seed
) -> tuple[Array, Array]: ...
