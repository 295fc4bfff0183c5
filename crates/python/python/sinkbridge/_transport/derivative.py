"""The derivative of a solution along a change of its problem."""

from __future__ import annotations

from dataclasses import dataclass
from typing import TYPE_CHECKING

from numpy.typing import ArrayLike

from .. import _native
from .._inputs.arguments import Array, columns

if TYPE_CHECKING:
    from .solution import Solution


@dataclass(frozen=True, eq=False, repr=False)
class Derivative:
    """The rates at which a solution changes, as its problem moves in one direction."""

    solution: Solution
    direction: dict[str, Array | None]
    """The changes of "a", "b", "cost", "x" and "y"."""
    f: Array
    """The derivative of the source potential."""
    g: Array
    """The derivative of the target potential."""

    def __repr__(self) -> str:
        changed = ", ".join(name for name, change in self.direction.items() if change is not None)
        return f"<Derivative of a solution of {self.f.size} × {self.g.size}, by {changed}>"

    def plan(self) -> Array:
        """The derivative of the whole plan."""
        return _native.plan_derivative(self.solution._native, self.direction, self._potentials())

    def map(self, values: ArrayLike | None = None) -> Array:
        """The derivative of `map()` at the sources, or of the mean of some fixed `values`."""
        given = self.solution._values(values, "source")
        table = None if given is None else columns(given)
        native = self.solution._native
        means = _native.map_derivative(native, self.direction, self._potentials(), table)
        return means[:, 0] if given is not None and given.ndim == 1 else means

    def _potentials(self) -> tuple[Array, Array]:
        return self.f.ravel(), self.g.ravel()
