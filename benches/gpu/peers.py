"""The peers of the race on a GPU, all in float32.

Each takes a problem, and returns a function that makes so many iterations. That gives potentials f
and g whose plan is exp((f_i + g_j - C_ij) / epsilon) / n², for n points a side. The points are on
the device before the clock starts.
"""

from __future__ import annotations

import math
from collections.abc import Callable
from dataclasses import dataclass
from functools import cache, partial
from typing import Any

import numpy as np
import torch

DEVICE = "cuda" if torch.cuda.is_available() else "cpu"
# A block of costs has at most so many entries, which is 4 GB in float32.
BLOCK_PAIRS = 1 << 30

Peer = Callable[[int], tuple[Any, Any]]


@dataclass
class Problem:
    x: np.ndarray
    y: np.ndarray
    epsilon: float
    tol: float

    def tensors(self, dtype: Any) -> list[Any]:
        return [torch.as_tensor(cloud, dtype=dtype, device=DEVICE) for cloud in (self.x, self.y)]

    @property
    def block_rows(self) -> int:
        return max(1, BLOCK_PAIRS // len(self.y))


def squared_distances(x: Any, y: Any) -> Any:
    return torch.addmm((y * y).sum(1), x, y.T, alpha=-2).add_((x * x).sum(1)[:, None])


def torch_kernel(problem: Problem) -> Peer:
    """Products with the stored kernel, which is the fastest way while that fits."""
    (x, y), epsilon, count = problem.tensors(torch.float32), problem.epsilon, len(problem.x)

    def run(iterations: int) -> tuple[Any, Any]:
        kernel = squared_distances(x, y)
        least = kernel.amin(1)
        kernel.sub_(least[:, None]).div_(-epsilon).exp_()
        u = v = torch.ones_like(least)
        for _ in range(iterations):
            u = count / (kernel @ v)
            v = count / (u @ kernel)
        return (least + epsilon * u.log()).cpu(), (epsilon * v.log()).cpu()

    return run


def torch_log(problem: Problem) -> Peer:
    """Log-sum-exp by blocks of rows, in linear memory."""
    (x, y), epsilon = problem.tensors(torch.float32), problem.epsilon

    def soft_minima(rows: Any, columns: Any, potential: Any) -> Any:
        bias = (potential - (columns * columns).sum(1)) / epsilon - math.log(len(columns))
        blocks = rows.split(problem.block_rows)
        sums = [
            torch.addmm(bias, part, columns.T, alpha=2 / epsilon).logsumexp(1) for part in blocks
        ]
        return (rows * rows).sum(1) - epsilon * torch.cat(sums)

    def run(iterations: int) -> tuple[Any, Any]:
        f = g = torch.zeros_like(y[:, 0])
        for _ in range(iterations):
            f = soft_minima(x, y, g)
            g = soft_minima(y, x, f)
        return f.cpu(), g.cpu()

    return run


def ott(problem: Problem, *, online: bool, momentum: bool) -> Peer:
    """OTT-JAX, compiled ahead of the clock. Momentum needs its own checks of the error."""
    import jax
    from ott.geometry.pointcloud import PointCloud
    from ott.solvers import linear
    from ott.solvers.linear.acceleration import Momentum

    x, y = (jax.numpy.asarray(cloud, "float32") for cloud in (problem.x, problem.y))
    offset = problem.epsilon * math.log(len(x))
    batch = min(problem.block_rows, len(x)) if online else None

    @cache
    def compiled(iterations: int) -> Any:
        def solve(x: Any, y: Any) -> tuple[Any, Any]:
            out = linear.solve(
                PointCloud(x, y, epsilon=problem.epsilon, batch_size=batch),
                threshold=-1.0,
                inner_iterations=min(10, iterations) if momentum else iterations,
                max_iterations=iterations,
                momentum=Momentum(start=20) if momentum and iterations > 20 else None,
            )
            return out.f + offset, out.g + offset

        return jax.jit(solve).lower(x, y).compile()

    return lambda iterations: jax.block_until_ready(compiled(iterations)(x, y))


def flash(problem: Problem, *, tf32: bool) -> Peer:
    """FlashSinkhorn's alternating updates, with or without coordinates rounded to TF32."""
    from flash_sinkhorn.sinkhorn_solvers import sinkhorn_flashstyle_alternating

    x, y = problem.tensors(torch.float32)
    weights = torch.full_like(x[:, 0], 1 / len(x))

    def run(iterations: int) -> tuple[Any, Any]:
        f, g = sinkhorn_flashstyle_alternating(
            x, y, weights, weights, eps=problem.epsilon, n_iters=iterations, allow_tf32=tf32
        )
        return f.cpu(), g.cpu()

    return run


def flash_multiscale(problem: Problem) -> Peer:
    """FlashSinkhorn's solver for three dimensions. More iterations stand for a tighter `tol`."""
    from flash_sinkhorn import SamplesLoss

    x, y = problem.tensors(torch.float32)

    def run(iterations: int) -> tuple[Any, Any]:
        blur, tol = math.sqrt(problem.epsilon), 8 * problem.tol / iterations
        f, g = SamplesLoss(blur=blur, backend="multiscale", tol=tol, potentials=True)(x, y)
        return f.cpu().ravel(), g.cpu().ravel()

    return run


PEERS: dict[str, Callable[[Problem], Peer]] = {
    "torch-kernel": torch_kernel,
    "torch-log": torch_log,
    "ott": partial(ott, online=False, momentum=False),
    "ott-momentum": partial(ott, online=False, momentum=True),
    "ott-online": partial(ott, online=True, momentum=False),
    "ott-online-momentum": partial(ott, online=True, momentum=True),
    "flash-tf32": partial(flash, tf32=True),
    "flash-fp32": partial(flash, tf32=False),
    "flash-multiscale": flash_multiscale,
}
