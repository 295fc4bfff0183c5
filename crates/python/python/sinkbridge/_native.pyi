from types import ModuleType
from typing import final

import numpy as np
from numpy.typing import ArrayLike, NDArray

from . import _solution
from ._arguments import Array
from ._options import Settings
from .samplers import Chains, _Run
from .sde import DynamicBridge, LinearSde

__all__ = [
    "VERSION",
    "Batch",
    "ContinuousBridge",
    "Costs",
    "InfeasibleError",
    "Solution",
    "bridge_densities",
    "bridge_snapshots",
    "gaussian",
    "proximal",
    "riccati",
    "sde",
    "solve",
    "solve_batch",
    "tables",
]

VERSION: str
gaussian: ModuleType
riccati: ModuleType
sde: ModuleType
tables: ModuleType

class InfeasibleError(ValueError): ...

@final
class Costs:
    @staticmethod
    def matrix(cost: NDArray[np.floating]) -> Costs: ...
    @staticmethod
    def grid(axes: list[Array]) -> Costs: ...
    @staticmethod
    def points(x: Array, y: Array) -> Costs: ...

@final
class Solution:
    def potentials(self) -> tuple[Array, Array]: ...
    def bridge_potentials(self) -> tuple[Array, Array]: ...
    def figures(self) -> tuple[float, float, float, float, int]: ...
    def write_plan(self, plan: Array) -> None: ...
    def apply(self, operand: Array, transpose: bool) -> Array: ...
    def sample_pairs(self, count: int, seed: int) -> tuple[NDArray[np.intp], NDArray[np.intp]]: ...

@final
class ContinuousBridge:
    @property
    def error(self) -> dict[str, float]: ...
    def source_potential(self, x: ArrayLike) -> Array: ...
    def target_potential(self, y: ArrayLike) -> Array: ...
    def conditional(self, x: ArrayLike) -> tuple[Array, Array]: ...
    def reverse_conditional(self, y: ArrayLike) -> tuple[Array, Array]: ...
    def sample_pairs(self, n: int, seed: int = 0) -> tuple[Array, Array]: ...

@final
class Batch:
    def fields(self) -> tuple[Array, Array, list[Array]]: ...
    def solution(self, index: int) -> _solution.Solution: ...

def solve_batch(
    costs: NDArray[np.floating], settings: Settings, init: Batch | None
) -> tuple[Batch, list[int], Exception | None]: ...
def proximal(target: object, starts: Array | None, curvature: object, run: _Run) -> Chains: ...
def bridge_densities(
    ends: object, reference: object, points: int | None, max_error: float | None, seed: int
) -> ContinuousBridge: ...
def solve(costs: Costs, settings: Settings) -> _solution.Solution: ...
def bridge_snapshots(
    snapshots: list[Array], times: Array, reference: LinearSde | None, settings: Settings
) -> DynamicBridge: ...
