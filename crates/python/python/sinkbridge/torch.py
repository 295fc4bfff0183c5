"""The Sinkhorn divergence as a PyTorch loss. Only this module needs PyTorch."""

from __future__ import annotations

from collections.abc import Sequence
from typing import TYPE_CHECKING, Any, NoReturn, TypeAlias

import torch

from ._inputs.arguments import Array
from ._transport.costs import Metric
from ._transport.divergence import Divergence
from ._transport.divergence import divergence as solve_divergence
from ._transport.options import Options

if TYPE_CHECKING:
    from typing_extensions import Unpack

__all__ = ["divergence"]

Tensors: TypeAlias = torch.Tensor | Sequence[torch.Tensor]


def divergence(
    x: Tensors,
    y: Tensors,
    a: Tensors | None = None,
    b: Tensors | None = None,
    cost: Metric = "sqeuclidean",
    **options: Unpack[Options],
) -> torch.Tensor:
    """`sinkbridge.divergence`, differentiable once by the points and the weights.

    `epsilon` is required, and a penalty must be in units of cost: if they followed the data, the
    loss would disagree with its gradient. The option `device` says where it is solved, wherever the
    tensors are. The result has the device and the type of `x`, but is float32 if `x` has half
    precision.

    For a batch, give lists of tensors, which may differ in size, or tensors with a first axis over
    the problems. What is given only once is shared. The result then has a loss for each problem.
    """
    if options.get("epsilon") is None or options.get("unbalanced_relative") is not None:
        raise ValueError(
            "a loss needs an explicit epsilon, and `unbalanced` in place of `unbalanced_relative`: "
            "a value that follows the data would make it disagree with its gradient"
        )
    arguments = (x, y, a, b)
    stacked = [_is_stack(given, axes) for given, axes in zip(arguments, (2, 2, 1, 1), strict=True)]
    if not any(stacked[:2]):
        return _loss(arguments, cost, options)
    parts: list[Any] = list(arguments)
    counts = {len(given) for given, is_stack in zip(parts, stacked, strict=True) if is_stack}
    if len(counts) > 1 or counts == {0}:
        raise ValueError(
            f"the arguments hold {sorted(counts)} problems, but need the same number, at least 1"
        )
    problems = (
        [given[k] if is_stack else given for given, is_stack in zip(parts, stacked, strict=True)]
        for k in range(counts.pop())
    )
    return torch.stack([_loss(problem, cost, options) for problem in problems])


def _is_stack(given: object, axes: int) -> bool:
    """Whether `given` holds several problems, where that of one has at most so many `axes`."""
    if isinstance(given, list | tuple):
        return any(isinstance(part, torch.Tensor) and part.ndim > 0 for part in given)
    return getattr(given, "ndim", 0) == axes + 1


def _loss(arguments: Sequence[Any], cost: Metric, options: Options) -> torch.Tensor:
    tensors = (None if given is None else torch.as_tensor(given) for given in arguments)
    value, _ = _Divergence.apply(cost, options, *tensors)
    return value


class _Divergence(torch.autograd.Function):  # type: ignore[misc]
    """The loss. Its `forward` takes no context, as the transforms of `torch.func` require."""

    @staticmethod
    def forward(cost: Metric, options: Options, *tensors: Any) -> tuple[torch.Tensor, Divergence]:
        x, y, a, b = tensors
        if options.get("unbalanced") is None and not options.get("normalize"):
            a, b = _with_equal_totals(a, b)
        found = solve_divergence(x, y, a, b, cost, **options)
        dtype = x.dtype if x.is_floating_point() else torch.get_default_dtype()
        dtype = torch.promote_types(dtype, torch.float32)
        return torch.tensor(found.value, dtype=dtype, device=x.device), found

    @staticmethod
    def setup_context(ctx: Any, inputs: tuple[Any, ...], output: tuple[Any, Divergence]) -> None:
        ctx.found = output[1]
        ctx.save_for_backward(*inputs[2:])

    @staticmethod
    def backward(ctx: Any, slope: torch.Tensor, _: None) -> tuple[torch.Tensor | None, ...]:
        tensors = ctx.saved_tensors

        def gradient(name: str, tensor: torch.Tensor) -> torch.Tensor:
            # Round last: without the scale of the loss, a gradient may underflow in float16.
            dtype = torch.promote_types(tensor.dtype, torch.float32)
            unscaled = _Gradient.apply(getattr(ctx.found, name), dtype, tensor.device, *tensors)
            return (slope.to(unscaled) * unscaled.reshape(tensor.shape)).to(tensor.dtype)

        names = ("grad_x", "grad_y", "grad_a", "grad_b")
        wanted = zip(names, tensors, ctx.needs_input_grad[2:], strict=True)
        gradients = (gradient(name, tensor) if needed else None for name, tensor, needed in wanted)
        return None, None, *gradients


class _Gradient(torch.autograd.Function):  # type: ignore[misc]
    """A gradient that depends on the inputs, so that a second derivative fails and is never 0."""

    generate_vmap_rule = True

    @staticmethod
    def forward(values: Array, dtype: torch.dtype, device: torch.device, *_: Any) -> torch.Tensor:
        return torch.tensor(values, dtype=dtype, device=device)

    @staticmethod
    def setup_context(*_: Any) -> None:
        """There is nothing to keep."""

    @staticmethod
    def backward(*_: Any) -> NoReturn:
        raise RuntimeError("the divergence can be differentiated only once")


def _with_equal_totals(a: torch.Tensor | None, b: torch.Tensor | None) -> tuple[Any, Any]:
    """The weights, with one side scaled to the other's total if half precision explains the gap."""
    (total_a, rounding_a), (total_b, rounding_b) = _total(a), _total(b)
    if not 0 < abs(total_a - total_b) <= rounding_a + rounding_b < min(total_a, total_b):
        return a, b
    if rounding_a > rounding_b:
        return _in_double(a) * (total_b / total_a), b
    return a, _in_double(b) * (total_a / total_b)


def _total(weights: torch.Tensor | None) -> tuple[float, float]:
    """The total of `weights`, and a bound on what a rounding to half precision has moved it."""
    if weights is None:
        return 1.0, 0.0
    total = float(_in_double(weights).sum())
    if weights.dtype not in (torch.float16, torch.bfloat16):
        return total, 0.0
    limits = torch.finfo(weights.dtype)
    return total, limits.eps * (total + weights.numel() * limits.smallest_normal)


def _in_double(weights: Any) -> torch.Tensor:
    """`weights` in float64, on the CPU since some devices lack that type."""
    return weights.cpu().double()
