"""Schrödinger bridges and entropic optimal transport.

>>> import sinkbridge as sb
>>> solution = sb.solve_points([[0.0], [1.0]], [[0.0], [1.0]], epsilon=1.0)
>>> round(solution.transport_cost, 8)
0.26894142
"""

from . import gaussian, riccati, sde
from ._bridge import bridge, bridge_snapshots
from ._native import VERSION as __version__
from ._native import InfeasibleError
from ._options import Options, Progress
from ._solution import ConvergenceError, Solution
from ._solve import solve, solve_points

__all__ = [
    "ConvergenceError",
    "InfeasibleError",
    "Options",
    "Progress",
    "Solution",
    "__version__",
    "bridge",
    "bridge_snapshots",
    "gaussian",
    "riccati",
    "sde",
    "solve",
    "solve_points",
]
