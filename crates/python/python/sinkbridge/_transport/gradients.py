"""The gradients that a solution and a divergence both have."""

from __future__ import annotations

from functools import cached_property
from typing import Generic, TypeAlias, TypeVar

import numpy as np

from .. import _native
from .._inputs.arguments import Array, number, optional
from .._inputs.frames import Columns, column_order

Native = TypeVar("Native", _native.Solution, _native.Divergence)

Draws: TypeAlias = tuple[float | None, float | None] | None


class Gradients(Generic[Native]):
    """The gradients of `value`, at a fixed ε and ρ. They are computed when they are first read."""

    _native: Native
    _shapes: tuple[tuple[int, ...], tuple[int, ...]]
    """The shapes of the weights a and b."""
    _columns: Columns

    @cached_property
    def _point_gradients(self) -> tuple[Array, Array]:
        source, target = self._native.point_gradients()
        order = (
            column_order("y", self._columns[1], self._columns) if any(self._columns[1:]) else None
        )
        return source, target if order is None else target[:, np.argsort(order)]

    def standard_error(self, draws: Draws = None) -> float:
        """The standard error of `value` at this ε, if each point is an independent draw.

        For weights that count draws, as in a histogram, give the numbers of `draws` on both sides.
        A divergence between two samples of one law varies far more than this says.
        """
        return self._native.standard_error(self._counted(draws))

    def _counted(self, draws: Draws) -> list[float | None]:
        """The number of draws on each side, or None where each point is one."""
        if draws is None and len(self._shapes[0]) > 1:
            raise ValueError("the cells of a grid are no draws, so give the numbers of `draws`")
        if not isinstance(draws, tuple | list | None) or (draws is not None and len(draws) != 2):
            raise ValueError(f"draws is {draws!r}, but must be a pair")
        return [optional(number, "draws", side) for side in draws or (None, None)]

    @property
    def grad_x(self) -> Array:
        """The gradient of `value` by the source points, a row for each."""
        return self._point_gradients[0]

    @property
    def grad_y(self) -> Array:
        """The gradient of `value` by the target points, with the columns in their own order."""
        return self._point_gradients[1]

    @property
    def grad_a(self) -> Array:
        """The gradient of `value` by the weights a."""
        return self._native.weight_gradients()[0].reshape(self._shapes[0])

    @property
    def grad_b(self) -> Array:
        """The gradient of `value` by the weights b."""
        return self._native.weight_gradients()[1].reshape(self._shapes[1])
