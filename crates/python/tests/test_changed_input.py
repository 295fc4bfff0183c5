"""A result stays as it was when its input changes, or else says so."""

import numpy as np
import pytest
import scipy.sparse
from results import flattened
from support import A, B, X, Y, reopened

import sinkbridge as sb

SWAP = np.array([[0.0, 1], [1, 0]])


def dense(cost):
    return sb.solve(cost, epsilon=0.1), cost


def sparse():
    cost = scipy.sparse.csr_array((SWAP.flatten(), [0, 1, 0, 1], [0, 2, 4]))
    return sb.solve(cost, epsilon=0.1), cost.data


def in_a_batch():
    costs = np.stack([SWAP, SWAP])
    return sb.solve_batch(costs, epsilon=0.1)[1], costs


def in_a_divergence():
    cost = SWAP.copy()
    return sb.divergence_matrix(SWAP, SWAP, cost, epsilon=0.1).solutions[2], cost


def stopped():
    cost = SWAP.copy()
    with pytest.raises(sb.ConvergenceError) as caught:
        sb.solve(cost, [0.3, 0.7], epsilon=0.1, tol=1e-30, max_iter=1)
    return caught.value.solution, cost


# Each gives a solution and the array that it borrows.
SOLVES = {
    "rows": lambda: dense(SWAP.copy()),
    "columns": lambda: dense(SWAP.copy().T),
    "float32": lambda: dense(SWAP.astype(np.float32)),
    "slice": lambda: dense(np.repeat(SWAP, 2, axis=1)[:, ::2]),
    "sparse": sparse,
    "batch": in_a_batch,
    "divergence": in_a_divergence,
    "stopped": stopped,
}
READERS = [
    sb.Solution.plan,
    sb.Solution.potential,
    sb.Solution.plain_rate,
    sb.Solution.sample_partners,
    lambda s: s.apply([1, 2]),
    lambda s: s.apply_transpose([1, 2]),
    lambda s: s.map(values=[1, 2]),
    lambda s: s.covariance(values=[1, 2]),
    lambda s: s.largest(1),
    lambda s: s.sample_pairs(1),
    lambda s: reopened(s).plan(),
]


@pytest.mark.parametrize("name", SOLVES)
def test_a_change_that_keeps_every_sum_is_seen(name):
    solution, cost = SOLVES[name]()
    for read in READERS if name == "sparse" else [*READERS, sb.Solution.rounded]:
        read(solution)
        cost[:] = 1 - cost
        with pytest.raises(ValueError, match="changed after the solve"):
            read(solution)
        cost[:] = 1 - cost


def test_a_change_to_a_row_of_no_weight_is_seen_by_its_map():
    cost = SWAP.copy()
    solution = sb.solve(cost, [1, 0], epsilon=1)
    cost[1] = cost[0]
    with pytest.raises(ValueError, match="changed after the solve"):
        solution.map(values=[1, 2])


@pytest.mark.parametrize(
    "solve",
    [
        sb.solve_points,
        sb.divergence,
        lambda x, y, a, b: sb.solve_batch_points(x[None], y[None], a, b),
        lambda x, y, a, b: sb.bridge(x, y, a, b).coupling,
        lambda x, y, a, b: sb.time_course([x, y], [0, 1], [a, b]).couplings,
    ],
)
def test_points_and_weights_are_copied(solve):
    given = [own.copy() for own in (X, Y, A, B)]
    result = solve(*given)
    for own in given:
        own[:] = own[::-1]
    assert flattened(result) == flattened(solve(X, Y, A, B))
