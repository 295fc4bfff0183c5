"""Riccati maps, and solvers for the algebraic Riccati and Lyapunov equations.

A number given for a square matrix means that multiple of the identity. Labels such as R1 are those
of docs/mathematics.md.

Besides the failures that it names, any call raises ValueError on an entry that is not finite,
shapes that do not fit or a negative count, and numpy.linalg.LinAlgError on an overflow.
"""

from typing import final

from numpy.typing import ArrayLike

from ._inputs.arguments import Array

__all__ = [
    "GeneralMap",
    "RiccatiMap",
    "RiccatiSolution",
    "care",
    "dare",
    "fixed_point",
    "iterate",
    "solve_care",
    "solve_continuous_lyapunov",
    "solve_dare",
    "solve_discrete_lyapunov",
]

@final
class RiccatiMap:
    """The map Ricc(v) = (I + (varpi + v)⁻¹)⁻¹ (R1). No method costs more for more steps.

    v_n is the result of n steps from v0, and r the fixed point. Raises ValueError unless `varpi` is
    symmetric and positive definite.
    """
    def __new__(cls, varpi: ArrayLike) -> RiccatiMap: ...
    @staticmethod
    def from_gamma(gamma: ArrayLike) -> RiccatiMap:
        """The map for varpi⁻¹ = gamma gamma', where `gamma` has any shape and rank.

        Raises ValueError if it is empty.
        """
    @property
    def varpi(self) -> Array | None:
        """The matrix ϖ, or None if it has an infinite eigenvalue."""
    @property
    def fixed_point(self) -> Array:
        """The fixed point r, the only one that is positive semi-definite (R2)."""
    @property
    def closed_loop(self) -> Array:
        """E = I − r (R3)."""
    @property
    def rate(self) -> float:
        """The sharp rate δ = ‖E‖², by which a step in the end shrinks the distance to r (R3)."""
    @property
    def constant(self) -> float:
        """The constant c with ‖v_n − r‖ ≤ c δⁿ ‖v0 − r‖ (R6)."""
    def iterate(self, v0: ArrayLike, n: int) -> Array:
        """v_n, after `n` steps from `v0` (R4).

        Raises ValueError unless `v0` is symmetric and positive semi-definite.
        """
    def product(self, v0: ArrayLike, n: int) -> Array:
        """The product (I − v_n)⋯(I − v_1) (R4). Fails as `iterate` does."""
    def deviation(self, v0: ArrayLike, n: int) -> Array:
        """v_n − r, with its digits kept long after v_n has rounded to r.

        Fails as `iterate` does.
        """
    def bounds(self, n: int) -> tuple[Array, Array]:
        """The matrices below and above v_n, whatever v0 is (R5). Raises ValueError if n is 0."""
    def error_bound(self, n: int) -> float:
        """A bound on the spectral norm of v_n − r, whatever v0 is (R6). It is inf if n is 0."""
    def product_bound(self, n: int) -> float:
        """A bound on the spectral norm of `product`, whatever v0 is (R6)."""
    def steps_for(self, tol: float, v0: ArrayLike | None = None) -> int:
        """The least n for which the bounds R6 put v_n within `tol` of r, from `v0` or anywhere.

        Fewer steps may do. Raises ValueError unless `tol` is positive and finite, or as `iterate`
        does.
        """

@final
class GeneralMap:
    """The map Ψ(P) = A(I + PS)⁻¹PA' + R of a Kalman predictor (R7).

    Raises ValueError unless `s` and `r` are symmetric and positive semi-definite.
    """
    def __new__(cls, a: ArrayLike, s: ArrayLike, r: ArrayLike) -> GeneralMap: ...
    @property
    def coefficients(self) -> tuple[Array, Array, Array]:
        """The matrices (A, S, R)."""
    @property
    def fixed_point(self) -> Array:
        """The fixed point whose closed loop is stable.

        Raises numpy.linalg.LinAlgError if there is none.
        """
    def then(self, other: GeneralMap) -> GeneralMap:
        """This map followed by `other`. Raises ValueError if their sizes differ.

        Unless both are powers of one map, the result keeps only rounded coefficients. A call that
        their rounding would decide raises numpy.linalg.LinAlgError.
        """
    def power(self, n: int) -> GeneralMap:
        """The map of `n` steps. Applying it is as accurate as `iterate`.

        Raises numpy.linalg.LinAlgError if its coefficients overflow or are lost to rounding. An
        unstable mode that S or R misses makes them grow with `n`.
        """
    def iterate(self, p0: ArrayLike, n: int) -> Array:
        """P_n, after `n` steps from `p0`, by doubling.

        Raises ValueError unless `p0` is symmetric and positive semi-definite, and
        numpy.linalg.LinAlgError if the result overflows or is lost to rounding.
        """
    def product(self, p0: ArrayLike, n: int) -> Array:
        """The product of the closed loops of `n` steps from `p0`, by doubling.

        It needs no fixed point. Fails as `iterate` does.
        """

@final
class RiccatiSolution:
    """The stabilising solution of an equation with n states and m inputs. See `dare` and `care`."""
    @property
    def x(self) -> Array:
        """The symmetric solution X, of shape (n, n)."""
    @property
    def gain(self) -> Array:
        """The gain K of the feedback u = −Kx, of shape (m, n)."""
    @property
    def closed_loop_rate(self) -> float:
        """The spectral radius of A − BK or, for `care`, its eigenvalues' largest real part."""
    @property
    def residual(self) -> float:
        """The norm of the residual of X in the equation, relative to the norms of its terms."""

def fixed_point(varpi: ArrayLike) -> Array:
    """The fixed point of Ricc(v) = (I + (varpi + v)⁻¹)⁻¹, in closed form (R2).

    Raises ValueError unless `varpi` is symmetric and positive definite.
    """

def iterate(varpi: ArrayLike, v0: ArrayLike, n: int) -> Array:
    """The result of `n` steps of Ricc from `v0`, at a cost independent of n (R4).

    Fails as `fixed_point` does, or unless `v0` is symmetric and positive semi-definite.
    """

def dare(
    a: ArrayLike, b: ArrayLike, q: ArrayLike, r: ArrayLike, s: ArrayLike | None = None
) -> RiccatiSolution:
    """The stabilising solution of X = A'XA − (A'XB + S)(R + B'XB)⁻¹(B'XA + S') + Q.

    It comes with its gain, closed-loop rate and residual. A vector `b` or `s` is one column. Raises
    ValueError unless `q` and `r` are symmetric, and numpy.linalg.LinAlgError, with the reason, if
    there is no such solution or it is too ill-conditioned.
    """

def care(
    a: ArrayLike, b: ArrayLike, q: ArrayLike, r: ArrayLike, s: ArrayLike | None = None
) -> RiccatiSolution:
    """As `dare`, for A'X + XA − (XB + S)R⁻¹(B'X + S') + Q = 0. It also fails if `r` is singular."""

def solve_dare(
    a: ArrayLike,
    b: ArrayLike,
    q: ArrayLike,
    r: ArrayLike,
    e: None = None,
    s: ArrayLike | None = None,
) -> Array:
    """The X of `dare` alone, as scipy.linalg.solve_discrete_are returns it.

    Fails as `dare` does, or with a ValueError if it is given SciPy's descriptor matrix `e`.
    """

def solve_care(
    a: ArrayLike,
    b: ArrayLike,
    q: ArrayLike,
    r: ArrayLike,
    e: None = None,
    s: ArrayLike | None = None,
) -> Array:
    """The X of `care` alone, as scipy.linalg.solve_continuous_are returns it.

    Fails as `care` does, or with a ValueError if it is given SciPy's descriptor matrix `e`.
    """

def solve_discrete_lyapunov(a: ArrayLike, q: ArrayLike) -> Array:
    """The solution of X = AXA' + Q. Raises numpy.linalg.LinAlgError unless there is exactly one."""

def solve_continuous_lyapunov(a: ArrayLike, q: ArrayLike) -> Array:
    """The solution of AX + XA' = Q. Raises numpy.linalg.LinAlgError unless there is exactly one."""
