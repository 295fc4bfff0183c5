"""Schrödinger bridges and entropic optimal transport.

>>> import sinkbridge as sb
>>> solution = sb.solve_points([[0.0], [1.0]], [[0.0], [1.0]], epsilon=1.0)
>>> round(solution.transport_cost, 8)
0.26894142
"""

from . import gaussian, riccati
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
    "gaussian",
    "riccati",
    "solve",
    "solve_points",
]
