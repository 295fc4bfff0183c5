"""Schrödinger bridges and entropic optimal transport.

>>> import sinkbridge as sb
>>> solution = sb.solve_points([[0.0], [1.0]], [[0.0], [1.0]], epsilon=1.0)
>>> round(solution.transport_cost, 8)
0.26894142
"""

from . import gaussian, riccati, samplers, sde, tables
from ._batch import BatchSolution, solve_batch
from ._bridge import bridge, bridge_snapshots
from ._continuous import bridge_densities
from ._native import VERSION as __version__
from ._native import ContinuousBridge, InfeasibleError
from ._options import Options, Progress
from ._solution import ConvergenceError, GridSolution, Solution
from ._solve import solve, solve_grid, solve_points
from .tables import ipf

__all__ = [
    "BatchSolution",
    "ContinuousBridge",
    "ConvergenceError",
    "GridSolution",
    "InfeasibleError",
    "Options",
    "Progress",
    "Solution",
    "__version__",
    "bridge",
    "bridge_densities",
    "bridge_snapshots",
    "gaussian",
    "ipf",
    "riccati",
    "samplers",
    "sde",
    "solve",
    "solve_batch",
    "solve_grid",
    "solve_points",
    "tables",
]
