"""Check exact transport against POT's network simplex, on seeded problems of many kinds."""

from __future__ import annotations

import argparse
import sys
from pathlib import Path
from typing import Any

import numpy as np
import ot
from exact import PIVOTS, Exact
from scipy.sparse import csr_array
from scipy.spatial.distance import cdist

import sinkbridge as sb

AGREEMENT = 1e-9


def weights(rng: np.random.Generator, count: int) -> np.ndarray:
    """Equal weights, small counts with zeros among them, or weights over many decades."""
    counts = rng.integers(4, size=count) + (np.arange(count) == 0)
    kinds = [np.ones(count), counts, rng.random(count), 10 ** rng.uniform(-20, 0, count)]
    chosen = kinds[rng.integers(len(kinds))]
    return np.asarray(chosen / chosen.sum())


def cloud(rng: np.random.Generator, count: int, dimension: int) -> np.ndarray:
    """Normal points, points of a small lattice, copies of a few, heavy tails, or far clusters."""
    normal = rng.normal(size=(count, dimension))
    kinds = [
        normal,
        np.round(2 * normal),
        normal[rng.integers(min(3, count), size=count)],
        rng.standard_t(2, normal.shape),
        normal + 100 * rng.integers(3, size=(count, 1)),
    ]
    return np.asarray(kinds[rng.integers(len(kinds))])


def problem(seed: int) -> tuple[sb.Solution, np.ndarray, np.ndarray, np.ndarray]:
    """Our solution, and its costs and weights."""
    rng = np.random.default_rng(seed)
    n, m = np.exp(rng.uniform(0, np.log(1500 if seed % 50 == 0 else 200), 2)).astype(int)
    m = n if rng.random() < 0.4 else m
    a, b = weights(rng, n), weights(rng, m)
    if rng.random() < 0.6:
        dimension = rng.choice([1, 2, 3, 12])
        metric: Any = rng.choice(["sqeuclidean", "euclidean", "cityblock"])
        x, y = cloud(rng, n, dimension), cloud(rng, m, dimension)
        return sb.solve_points(x, y, a, b, metric, epsilon=0), cdist(x, y, metric), a, b
    kinds = [rng.random((n, m)), rng.integers(3, size=(n, m)), rng.lognormal(0, 2, (n, m))]
    costs = kinds[rng.integers(len(kinds))].astype(float)
    if rng.random() < 0.5:
        return sb.solve(costs, a, b, epsilon=0), costs, a, b
    # The weights are the marginals of a plan on the allowed pairs, so that one exists.
    allowed = (rng.random((n, m)) < 3 / min(n, m)) | np.eye(n, m, dtype=bool)
    plan = allowed * rng.integers(3, size=(n, m)) + np.eye(n, m)
    a, b = plan.sum(1) / plan.sum(), plan.sum(0) / plan.sum()
    sparse = csr_array((costs[allowed], allowed.nonzero()), (n, m))
    costs[~allowed] = np.inf
    return sb.solve(sparse if rng.random() < 0.5 else costs, a, b, epsilon=0), costs, a, b


def gap(solution: sb.Solution, costs: np.ndarray, a: np.ndarray, b: np.ndarray) -> float:
    """The worst fault of a solution: in its marginals, its proof, or its cost beside POT's."""
    finite = np.isfinite(costs)
    # POT forbids no pair, so a cost that no plan would pay stands for that.
    theirs = ot.emd(a, b, np.where(finite, costs, 1e3 * (costs[finite].max() + 1)), PIVOTS)
    least, plan = theirs[finite] @ costs[finite], solution.plan()
    f, g = solution.f.ravel(), solution.g.ravel()
    # A cost that is nearly 0 is known only as well as the rounding of the weights allows.
    scale = max(least, 1e-5 * costs[finite].max(), 1e-100)
    figures = [solution.transport_cost, plan[finite] @ costs[finite], a @ f + b @ g]
    faults = [
        np.abs(plan.sum(1) - a).sum() + np.abs(plan.sum(0) - b).sum(),
        (f[:, None] + g - costs).max() / scale,
        np.abs(np.subtract(figures, least)).max() / scale,
        np.count_nonzero(plan) >= sum(plan.shape),
    ]
    return float(np.max(faults))


def main() -> int:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--count", type=int, default=5000, help="the number of problems")
    parser.add_argument("--data", type=Path, nargs="+", default=[], help="has DOTmark pictures")
    args = parser.parse_args()
    gaps = np.array([gap(*problem(seed)) for seed in range(args.count)])
    print(f"{args.count} exact problems differ by up to {gaps.max():.1e}, at seed {gaps.argmax()}")
    case = Exact(
        {"x": "grey_dotmark_1001_32", "y": "grey_dotmark_1002_32", "step": 1 if args.data else 8},
        args.data,
    )
    solution = sb.solve_grid(*case.pictures[:2], epsilon=0)
    pictures = gap(solution, cdist(case.x, case.y, "sqeuclidean"), case.a, case.b)
    print(f"Two pictures differ by {pictures:.1e}")
    return 0 if gaps.max() <= AGREEMENT and pictures <= AGREEMENT else 1


if __name__ == "__main__":
    sys.exit(main())
