from types import ModuleType
from typing import final

import numpy as np
from numpy.typing import NDArray

from . import _solution
from ._arguments import Array
from ._options import Settings
from .sde import DynamicBridge, LinearSde

__all__ = [
    "VERSION",
    "Costs",
    "InfeasibleError",
    "Solution",
    "bridge_snapshots",
    "gaussian",
    "riccati",
    "sde",
    "solve",
]

VERSION: str
gaussian: ModuleType
riccati: ModuleType
sde: ModuleType

class InfeasibleError(ValueError): ...

@final
class Costs:
    @staticmethod
    def matrix(cost: NDArray[np.floating]) -> Costs: ...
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

def solve(costs: Costs, settings: Settings) -> _solution.Solution: ...
def bridge_snapshots(
    snapshots: list[Array], times: Array, reference: LinearSde | None, settings: Settings
) -> DynamicBridge: ...
