"""The gradients that a solution and a divergence both have."""

from __future__ import annotations

from functools import cached_property
from typing import Generic, TypeVar

from . import _native
from ._arguments import Array

Native = TypeVar("Native", _native.Solution, _native.Divergence)


class Gradients(Generic[Native]):
    """Those of `value`, at a fixed ε and ρ. They are computed when they are first read."""

    _native: Native
    _shapes: tuple[tuple[int, ...], tuple[int, ...]]
    """Those of the weights."""

    @cached_property
    def _point_gradients(self) -> tuple[Array, Array]:
        return self._native.point_gradients()

    @property
    def grad_x(self) -> Array:
        """The gradient of `value` by the source points, a row for each."""
        return self._point_gradients[0]

    @property
    def grad_y(self) -> Array:
        """The gradient of `value` by the target points."""
        return self._point_gradients[1]

    @property
    def grad_a(self) -> Array:
        """The gradient of `value` by the weights a."""
        return self._native.weight_gradients()[0].reshape(self._shapes[0])

    @property
    def grad_b(self) -> Array:
        """The gradient of `value` by the weights b."""
        return self._native.weight_gradients()[1].reshape(self._shapes[1])
