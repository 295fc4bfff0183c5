"""The Sinkhorn divergence."""

from __future__ import annotations

from collections.abc import Sequence
from typing import TYPE_CHECKING

from numpy.typing import ArrayLike

from .. import _native
from .._inputs.arguments import Array
from .._inputs.labels import matched_axes, matrix_weights, point_weights
from .costs import Metric, SparseMatrix, matrix_costs, point_costs
from .gradients import Gradients
from .options import Options, Settings
from .solution import GridSolution, Solution, require_plans
from .solve import on_grid

if TYPE_CHECKING:
    from typing_extensions import Unpack


class Divergence(Gradients[_native.Divergence]):
    """value(a, b) − ½ value(a, a) − ½ value(b, b), plus (ε/2)(Σa − Σb)² when unbalanced."""

    value: float
    epsilon: float
    """The ε of all three solves."""
    solutions: list[Solution]
    """The solutions from a to b, from a to a, and from b to b."""

    def __init__(self, native: _native.Divergence, grid: tuple[int, ...] | None = None) -> None:
        self._native, self._grid = native, grid
        self.value, self.solutions = native.value(), native.solutions()
        if grid is not None:
            self.solutions = [GridSolution(flat._native, grid) for flat in self.solutions]
        self.epsilon, self._shapes = self.solutions[0].epsilon, self.solutions[0]._shapes
        self._columns = self.solutions[0]._columns

    def __repr__(self) -> str:
        return f"<Divergence: value={self.value:.6g}, epsilon={self.epsilon:.6g}>"

    @property
    def device(self) -> str:
        """The `device` of the three solutions."""
        return self.solutions[0].device

    def grad_costs(self) -> tuple[Array, Array, Array]:
        """The gradients by the three cost matrices, as whole matrices.

        Raises MemoryError if they would not fit.
        """
        require_plans(sum(solution.f.size * solution.g.size for solution in self.solutions))
        across, source, target = (solution.plan() for solution in self.solutions)
        source *= -0.5
        target *= -0.5
        return across, source, target


def divergence(
    x: ArrayLike,
    y: ArrayLike,
    a: ArrayLike | None = None,
    b: ArrayLike | None = None,
    cost: Metric = "sqeuclidean",
    **options: Unpack[Options],
) -> Divergence:
    """The Sinkhorn divergence between two clouds, with the arguments of `solve_points`.

    It is 0 from a cloud to itself, and never negative beyond rounding. All three solves meet
    `tol`. The default ε and a relative penalty come from the costs between `x` and `y`.

    Fails as `solve_points` does, or if the two sides have different penalties.
    """
    costs = [point_costs(*pair, cost) for pair in ((x, y), (x, x), (y, y))]
    return Divergence(_native.divergence(costs, Settings(point_weights(x, y, a, b), options)))


def divergence_matrix(
    cost: ArrayLike | SparseMatrix,
    source_cost: ArrayLike | SparseMatrix,
    target_cost: ArrayLike | SparseMatrix,
    a: ArrayLike | None = None,
    b: ArrayLike | None = None,
    **options: Unpack[Options],
) -> Divergence:
    """As `divergence`, from the costs between the two sides and those within each.

    It can be negative unless exp(−C / ε) is a positive definite kernel.
    """
    named = {
        "cost": cost,
        "source_cost": matched_axes("source_cost", source_cost, cost, [0, 0]),
        "target_cost": matched_axes("target_cost", target_cost, cost, [1, 1]),
    }
    costs = [matrix_costs(name, matrix) for name, matrix in named.items()]
    return Divergence(_native.divergence(costs, Settings(matrix_weights(cost, a, b), options)))


def divergence_grid(
    a: ArrayLike,
    b: ArrayLike,
    axes: Sequence[ArrayLike] | None = None,
    **options: Unpack[Options],
) -> Divergence:
    """As `divergence`, with the arguments of `solve_grid`."""
    with on_grid(a, b, axes, options) as (costs, settings, shape):
        return Divergence(_native.divergence([costs] * 3, settings), shape)
