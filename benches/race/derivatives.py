"""Our derivatives against those that JAX takes through OTT's iterations, and the time of each."""

from __future__ import annotations

import time
from typing import Any

import jax
import numpy as np
from ott.geometry.geometry import Geometry
from ott.geometry.pointcloud import PointCloud
from ott.problems.linear.linear_problem import LinearProblem
from ott.solvers.linear.sinkhorn import Sinkhorn

import sinkbridge as sb

EPSILON = 0.5


def compare(count: int, penalty: float | None) -> None:
    """Both take the gradients of ⟨G, P⟩ for a random G. OTT's are backward, and ours both ways."""
    rng = np.random.default_rng(count)
    given: Any = [
        rng.normal(size=(count, 3)),
        rng.normal(size=(count, 3)),
        *rng.dirichlet([5] * count, 2),
    ]
    slopes = rng.normal(size=(count, count))
    damping = 1.0 if penalty is None else penalty / (penalty + EPSILON)
    solver = Sinkhorn(threshold=1e-10, max_iterations=2000, implicit_diff=None)

    def figure(x: Any, y: Any, a: Any, b: Any) -> Any:
        # OTT takes the entropy of the plan itself, and we take it relative to a⊗b.
        costs = PointCloud(x, y).cost_matrix - EPSILON * jax.numpy.log(a[:, None] * b)
        problem = LinearProblem(Geometry(costs, epsilon=EPSILON), a, b, damping, damping)
        return (solver(problem).matrix * slopes).sum()

    gradient = jax.jit(jax.grad(figure, argnums=(0, 1, 2, 3)))
    jax.block_until_ready(gradient(*given))
    start = time.perf_counter()
    theirs = [np.asarray(part) for part in gradient(*given)]
    middle = time.perf_counter()
    solution = sb.solve_points(*given, epsilon=EPSILON, tol=1e-10, unbalanced=penalty)
    backward = solution.pull_back(slopes)
    ratio = (middle - start) / (time.perf_counter() - middle)

    gaps = []
    for name, value, part in zip("xyab", given, theirs, strict=True):
        move = rng.normal(size=value.shape)
        move -= move.mean(0)
        found = [(solution.derivative(**{name: move}).plan() * slopes).sum()]
        found += [backward[1 + "ab".index(name)] @ move] if name in "ab" else []
        gaps.append(np.abs(np.array(found) / (part * move).sum() - 1).max())
    print(
        f"{count} points, penalty {penalty}: worst gap {max(gaps):.1e}, {ratio:.0f} times as fast"
    )


if __name__ == "__main__":
    jax.config.update("jax_enable_x64", True)
    for count, penalty in (30, None), (30, 2.0), (1000, None):
        compare(count, penalty)
