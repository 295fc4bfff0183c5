"""A loss and a plan that PyTorch can differentiate. Only this module needs PyTorch."""

from __future__ import annotations

from collections.abc import Callable, Sequence
from functools import partial
from typing import TYPE_CHECKING, Any, NoReturn, TypeAlias

import torch

from ._inputs.arguments import Array
from ._transport.costs import Metric
from ._transport.divergence import Divergence
from ._transport.divergence import divergence as solve_divergence
from ._transport.options import Options
from ._transport.solution import Solution
from ._transport.solve import solve

if TYPE_CHECKING:
    from typing_extensions import Unpack

__all__ = ["divergence", "plan"]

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
    _require_constants(options)
    return _each(partial(_Divergence.apply, cost, options), (x, y), (a, b))


def plan(
    cost: Tensors, a: Tensors | None = None, b: Tensors | None = None, **options: Unpack[Options]
) -> torch.Tensor:
    """The plan of `sinkbridge.solve`, differentiable once by the costs and the weights.

    The backward pass is one linear solve, however many iterations the plan took. For gradients by
    points, form `cost` from them in PyTorch. The options and the type of the result are as for
    `divergence`, and so are batches, whose plans must have one shape.
    """
    _require_constants(options)
    return _each(partial(_Plan.apply, options), (cost,), (a, b))


def _require_constants(options: Options) -> None:
    if options.get("epsilon") is None or options.get("unbalanced_relative") is not None:
        raise ValueError(
            "give an explicit epsilon, and `unbalanced` in place of `unbalanced_relative`: with a "
            "value that follows the data, the result would disagree with its gradient"
        )


def _each(
    apply: Callable[..., Any], tables: Sequence[Tensors], weights: Sequence[Tensors | None]
) -> torch.Tensor:
    """The first result of `apply` on some tables and weights, or on each problem of a batch."""

    def one(problem: Sequence[Any]) -> torch.Tensor:
        return apply(*(None if given is None else torch.as_tensor(given) for given in problem))[0]

    stacked = [_is_stack(table, 2) for table in tables]
    if not any(stacked):
        return one([*tables, *weights])
    stacked += [_is_stack(side, 1) for side in weights]
    parts: list[Any] = [*tables, *weights]
    counts = {len(given) for given, is_stack in zip(parts, stacked, strict=True) if is_stack}
    if len(counts) > 1 or counts == {0}:
        raise ValueError(
            f"the arguments hold {sorted(counts)} problems, but need the same number, at least 1"
        )
    problems = (
        [given[k] if is_stack else given for given, is_stack in zip(parts, stacked, strict=True)]
        for k in range(counts.pop())
    )
    return torch.stack([one(problem) for problem in problems])


def _is_stack(given: object, axes: int) -> bool:
    """Whether `given` holds several problems, where that of one has at most so many `axes`."""
    if isinstance(given, list | tuple):
        return any(isinstance(part, torch.Tensor) and part.ndim > 0 for part in given)
    return getattr(given, "ndim", 0) == axes + 1


def _result(values: Any, like: torch.Tensor) -> torch.Tensor:
    """`values` on the device of `like` and in its type, but in no less than single precision."""
    dtype = like.dtype if like.is_floating_point() else torch.get_default_dtype()
    return torch.tensor(values, dtype=torch.promote_types(dtype, torch.float32), device=like.device)


class _Divergence(torch.autograd.Function):  # type: ignore[misc]
    """The loss. Its `forward` takes no context, as the transforms of `torch.func` require."""

    @staticmethod
    def forward(cost: Metric, options: Options, *tensors: Any) -> tuple[torch.Tensor, Divergence]:
        x, y, a, b = tensors
        found = solve_divergence(x, y, *_with_equal_totals(a, b, options), cost, **options)
        return _result(found.value, x), found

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


class _Plan(torch.autograd.Function):  # type: ignore[misc]
    """The plan, whose gradients come from the implicit function theorem."""

    @staticmethod
    def forward(options: Options, *tensors: Any) -> tuple[torch.Tensor, Solution]:
        cost, a, b = tensors
        found = solve(cost, *_with_equal_totals(a, b, options), **options)
        return _result(found.plan(), cost), found

    @staticmethod
    def setup_context(ctx: Any, inputs: tuple[Any, ...], output: tuple[Any, Solution]) -> None:
        ctx.found = output[1]
        ctx.save_for_backward(*inputs[1:])

    @staticmethod
    def backward(ctx: Any, slope: torch.Tensor, _: None) -> tuple[torch.Tensor | None, ...]:
        needs = ctx.needs_input_grad[1:]
        found = _PullBack.apply(ctx.found, any(needs[1:]), slope, *ctx.saved_tensors)
        wanted = enumerate(zip(ctx.saved_tensors, needs, strict=True))
        return None, *(found[k].to(given) if needed else None for k, (given, needed) in wanted)


class _PullBack(torch.autograd.Function):  # type: ignore[misc]
    """The backward pass of a plan, which as a function gets plain tensors under `torch.func`."""

    @staticmethod
    def forward(found: Solution, weights: bool, slope: Any, *_: Any) -> tuple[torch.Tensor, ...]:
        return tuple(map(torch.from_numpy, found.pull_back(slope, weights)))

    @staticmethod
    def setup_context(*_: Any) -> None:
        """There is nothing to keep."""

    @staticmethod
    def backward(*_: Any) -> NoReturn:
        raise RuntimeError("the plan can be differentiated only once")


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


def _with_equal_totals(
    a: torch.Tensor | None, b: torch.Tensor | None, options: Options
) -> tuple[Any, Any]:
    """The weights, with one side scaled to the other's total if half precision explains the gap."""
    if options.get("unbalanced") is not None or options.get("normalize"):
        return a, b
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
