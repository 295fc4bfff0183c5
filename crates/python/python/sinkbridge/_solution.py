"""The result of a solve."""

from __future__ import annotations

from typing import Any

import numpy as np
from numpy.typing import ArrayLike, NDArray

from . import _native
from ._arguments import Array, columns, count, floats


class Solution:
    """The plan P[i, j] = a[i] b[j] exp((f[i] + g[j] − C[i, j]) / ε), held as its potentials.

    It refers to the cost matrix that was solved, and does not copy it. If a change to that matrix
    moves the row sums of the plan, the methods that form the plan raise a ValueError.
    """

    f: Array
    """The source potential, in units of cost, with ⟨a, f⟩ = ⟨b, g⟩."""
    g: Array
    """The target potential."""
    epsilon: float
    """The regularisation ε, whether given or chosen."""
    value: float
    """⟨P, C⟩ + ε KL(P | a⊗b)."""
    transport_cost: float
    """⟨P, C⟩."""
    marginal_error: float
    """(|P1 − a|₁ + |P'1 − b|₁) / total mass, with the true float64 costs."""
    iterations: int
    """The passes made over the pairs."""

    def __init__(self, native: _native.Solution) -> None:
        self._native = native
        self.f, self.g = native.potentials()
        figures = native.figures()
        self.epsilon, self.value, self.transport_cost, self.marginal_error, self.iterations = (
            figures
        )

    def __repr__(self) -> str:
        return (
            f"<Solution {self.f.size} × {self.g.size}: epsilon={self.epsilon:.6g}, "
            f"value={self.value:.6g}, transport_cost={self.transport_cost:.6g}, "
            f"marginal_error={self.marginal_error:.1e}, iterations={self.iterations}>"
        )

    def plan(self) -> Array:
        """The whole matrix P. No other method takes more than linear memory."""
        plan = np.empty((self.f.size, self.g.size))
        self._native.write_plan(plan)
        return plan

    def apply(self, v: ArrayLike) -> Array:
        """P @ v, for a vector or a matrix."""
        return self._apply("v", v, transpose=False)

    def apply_transpose(self, u: ArrayLike) -> Array:
        """P.T @ u, for a vector or a matrix."""
        return self._apply("u", u, transpose=True)

    def _apply(self, name: str, operand: ArrayLike, transpose: bool) -> Array:
        array = floats(name, operand, (1, 2))
        product = self._native.apply(columns(array), transpose)
        return product[:, 0] if array.ndim == 1 else product

    def sample_pairs(self, n: int, seed: int = 0) -> tuple[NDArray[np.intp], NDArray[np.intp]]:
        """The source and target indices of `n` independent draws from the plan."""
        return self._native.sample_pairs(count("n", n), count("seed", seed))

    def bridge_potentials(self) -> tuple[Array, Array]:
        """U and V, with P[i, j] = exp(−U[i] − C[i, j] / ε − V[j]); +inf at a zero weight."""
        return self._native.bridge_potentials()


class GridSolution(Solution):
    """A solution on a grid, whose potentials have its shape.

    `plan` and `sample_pairs` number the cells as `ravel` does.
    """

    def __init__(self, solution: Solution, shape: tuple[int, ...]) -> None:
        super().__init__(solution._native)
        self.f, self.g = self.f.reshape(shape), self.g.reshape(shape)

    def _apply(self, name: str, operand: ArrayLike, transpose: bool) -> Array:
        """The operand is flat, or has the shape of the grid, with one more axis or not."""
        array, shape = floats(name, operand, range(1, 65)), self.f.shape
        if array.shape[: len(shape)] != shape or array.ndim > len(shape) + 1:
            return super()._apply(name, array, transpose)
        return super()._apply(name, array.reshape(self.f.size, -1), transpose).reshape(array.shape)

    def bridge_potentials(self) -> tuple[Array, Array]:
        source, target = super().bridge_potentials()
        return source.reshape(self.f.shape), target.reshape(self.g.shape)


class ConvergenceError(RuntimeError):
    """A result fell short of its accuracy."""

    reason: str
    """For a solve, one of `out_of_iterations`, `precision_limit` and `cancelled`."""
    solution: Any = None
    """The last state. Pass that of a solve as `init` to resume."""
