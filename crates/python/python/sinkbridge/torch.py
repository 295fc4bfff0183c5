"""The Sinkhorn divergence as a PyTorch loss. Only this module needs PyTorch."""

from __future__ import annotations

from typing import TYPE_CHECKING, Any

import torch

from ._costs import Metric
from ._divergence import divergence as solve_divergence
from ._options import Options

if TYPE_CHECKING:
    from typing_extensions import Unpack

__all__ = ["divergence"]


def divergence(
    x: torch.Tensor,
    y: torch.Tensor,
    a: torch.Tensor | None = None,
    b: torch.Tensor | None = None,
    cost: Metric = "sqeuclidean",
    **options: Unpack[Options],
) -> torch.Tensor:
    """`sinkbridge.divergence`, differentiable once by the points and the weights.

    `epsilon` is required, and a penalty must be in units of cost: if they followed the data, the
    loss would disagree with its gradient. It is solved on the CPU in float64, and the result has
    the type and the device of `x`.
    """
    if options.get("epsilon") is None or options.get("unbalanced_relative") is not None:
        raise ValueError(
            "a loss needs an explicit epsilon, and `unbalanced` in place of `unbalanced_relative`: "
            "a value that follows the data would make it disagree with its gradient"
        )
    tensors = (None if given is None else torch.as_tensor(given) for given in (x, y, a, b))
    return _Divergence.apply(cost, options, *tensors)


class _Divergence(torch.autograd.Function):  # type: ignore[misc]
    @staticmethod
    def forward(ctx: Any, cost: Metric, options: Options, *tensors: Any) -> torch.Tensor:
        x, y, a, b = tensors
        ctx.found = solve_divergence(x, y, a, b, cost, **options)
        ctx.save_for_backward(*tensors)
        dtype = tensors[0].dtype if tensors[0].is_floating_point() else torch.get_default_dtype()
        return torch.tensor(ctx.found.value, dtype=dtype, device=tensors[0].device)

    @staticmethod
    def backward(ctx: Any, slope: torch.Tensor) -> tuple[torch.Tensor | None, ...]:
        if torch.is_grad_enabled():
            raise RuntimeError("the divergence can be differentiated only once")
        names = ("grad_x", "grad_y", "grad_a", "grad_b")
        gradients = (
            slope.to(tensor) * tensor.new_tensor(getattr(ctx.found, name)).reshape(tensor.shape)
            if wanted
            else None
            for name, tensor, wanted in zip(
                names, ctx.saved_tensors, ctx.needs_input_grad[2:], strict=True
            )
        )
        return None, None, *gradients
