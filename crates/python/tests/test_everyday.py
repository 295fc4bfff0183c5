"""Other costs, unbalanced mass, divergences, maps, barycenters and the convergence report."""

import numpy as np
import pytest
from numpy.testing import assert_allclose
from scipy.optimize import linear_sum_assignment
from scipy.spatial.distance import cdist

import sinkbridge as sb

RNG = np.random.default_rng(0)
X, Y, NEW = RNG.normal(size=(30, 3)), RNG.normal(size=(20, 3)) + 1, RNG.normal(size=(7, 3))
A, B = RNG.dirichlet(np.full(30, 5)), RNG.dirichlet(np.full(20, 5))
TIGHT = {"epsilon": 0.5, "tol": 1e-12}
COSTS = ["sqeuclidean", "euclidean", "cityblock", "cosine"]


@pytest.mark.parametrize("cost", COSTS)
def test_a_named_cost_is_that_of_scipy(cost):
    found, expected = sb.solve_points(X, Y, cost=cost), sb.solve(cdist(X, Y, cost))
    assert_allclose([found.epsilon, found.value], [expected.epsilon, expected.value], rtol=1e-9)


def test_an_unbalanced_solution_reports_what_moved():
    cost = cdist(X, Y, "sqeuclidean")
    s = sb.solve_points(X, Y, A, 3 * B, unbalanced=(2, np.inf), **TIGHT)
    plan = np.outer(A, 3 * B) * np.exp((s.f[:, None] + s.g - cost) / 0.5)
    assert_allclose(s.plan(), plan, rtol=1e-10)
    assert_allclose(s.source_marginal, A * np.exp(-s.f / 2), rtol=1e-10)
    assert_allclose(s.source_marginal, plan.sum(1), rtol=1e-10)
    assert_allclose(s.target_marginal, 3 * B)
    assert "unbalanced=(2, inf), mass=3," in repr(s)
    batch = sb.solve_batch([cost, 2 * cost], A, B, unbalanced_relative=1)
    assert_allclose(batch[1].unbalanced, 2 * np.median(cost))
    assert_allclose(batch.mass, batch.target_marginal.sum(1))
    assert batch.mass[0] == pytest.approx(batch.mass[1])
    assert batch.mass[0] < 0.9


@pytest.mark.parametrize("cost", COSTS)
@pytest.mark.parametrize("function", [sb.solve_points, sb.divergence])
def test_gradients_match_finite_differences(function, cost):
    arguments = [X, Y, A, 2 * B]
    found = function(*arguments, cost=cost, unbalanced=3, **TIGHT)
    for index, name in enumerate(["grad_x", "grad_y", "grad_a", "grad_b"]):
        change = 1e-6 * np.random.default_rng(index).normal(size=arguments[index].shape)
        moved = (
            [*arguments[:index], arguments[index] + step, *arguments[index + 1 :]]
            for step in (change, -change)
        )
        up, down = (function(*given, cost=cost, unbalanced=3, **TIGHT).value for given in moved)
        assert (getattr(found, name) * change).sum() == pytest.approx((up - down) / 2, rel=1e-5)


def test_a_divergence_is_the_same_on_each_geometry():
    a, b = (side.reshape(4, 5) for side in (B, B[::-1]))
    cells = np.stack(np.meshgrid(np.linspace(0, 1, 4), np.linspace(0, 1, 5), indexing="ij"), -1)
    points = cells.reshape(-1, 2)
    cost = cdist(points, points, "sqeuclidean")
    grid = sb.divergence_grid(a, b, **TIGHT)
    matrix = sb.divergence_matrix(cost, cost, cost, a.ravel(), b.ravel(), **TIGHT)
    for other in (sb.divergence(points, points, a.ravel(), b.ravel(), **TIGHT), matrix):
        assert grid.value == pytest.approx(other.value, rel=1e-10)
        assert_allclose(grid.grad_a, other.grad_a.reshape(4, 5), atol=1e-10)
    scaled = sb.divergence_matrix(*[(1 + 1e-7) * cost] * 3, a.ravel(), b.ravel(), **TIGHT)
    slope = sum((gradient * cost).sum() for gradient in matrix.grad_costs())
    assert (scaled.value - matrix.value) / 1e-7 == pytest.approx(slope, rel=1e-4)


def test_maps_of_new_points_on_either_side():
    s = sb.solve_points(X, Y, A, B, cost="l1", **TIGHT)
    matrix = sb.solve(cdist(X, Y, "cityblock"), A, B, **TIGHT)
    for side, others, weights, potential in [("source", Y, B, s.g), ("target", X, A, s.f)]:
        costs = cdist(NEW, others, "cityblock")
        laws = weights * np.exp((potential - costs) / 0.5)
        covariances = [np.cov(others.T, aweights=law, bias=True) for law in laws]
        for solution, new, values in [(s, NEW, None), (matrix, costs, others)]:
            assert_allclose(solution.potential(new, side), -0.5 * np.log(laws.sum(1)))
            assert_allclose(solution.map(new, side, values), laws @ others / laws.sum(1)[:, None])
            assert_allclose(solution.covariance(new, side, values), covariances, atol=1e-10)
    assert_allclose(s.map(), s.apply(Y) / A[:, None])
    assert_allclose(matrix.map(values=Y[:, 0]), s.map()[:, 0])


def test_maps_on_a_grid():
    s = sb.solve_grid([[1, 0], [0, 0]], [[0, 0], [0, 1]], axes=[[0, 1], [0, 2]], epsilon=0.1)
    assert_allclose(s.map(), [[1, 2]] * 4)
    assert_allclose(s.map([[0.3, 0.3]], side="target"), [[0, 0]], atol=1e-15)


def test_the_largest_entries():
    s = sb.solve_points(X, Y)
    plan = s.plan()
    expected = np.where(plan >= np.sort(plan)[:, [-3]], plan, 0)
    assert_allclose(s.largest(3).toarray(), expected)


def test_the_convergence_report():
    cost = cdist(X[:20], Y)
    s = sb.solve(cost, epsilon=0.01, tol=1e-3)
    assert len(s.history) == s.iterations
    assert s.history[-1].marginal_error <= 1e-3
    rounded, least = s.rounded(), cost[linear_sum_assignment(cost)].mean()
    assert least - 0.03 < rounded.lower <= least <= rounded.upper < least + 0.03
    assert_allclose([rounded.plan().sum(0), rounded.plan().sum(1)], 0.05, rtol=1e-12)
    s = sb.solve(cost, epsilon=0.2)
    assert s.rate() == pytest.approx(np.linalg.svd(20 * s.plan())[1][1] ** 2, abs=1e-4)


def test_barycenters():
    line = np.linspace(0, 1, 101)
    left, middle, right = (np.exp(-(((line - at) / 0.06) ** 2)) for at in (0.3, 0.4, 0.7))
    options = {"weights": [3, 1], "epsilon": 1e-3, "tol": 1e-7}
    for found in [
        sb.barycenter_grid([left, right], **options),
        sb.barycenter_points(line, [left, right], **options),
        sb.barycenter((line[:, None] - line) ** 2, [left, right], **options),
    ]:
        assert found.debiased
        assert_allclose(found.histogram, middle, atol=1e-5)
    pictures = np.random.default_rng(1).random((3, 6, 5))
    with pytest.raises(sb.ConvergenceError, match="out of iterations") as failure:
        sb.barycenter_grid(pictures, normalize=True, max_iter=2)
    found = sb.barycenter_grid(pictures, normalize=True, init=failure.value.solution)
    assert found.histogram.shape == (6, 5)
    assert found.histogram.sum() == pytest.approx(1)


@pytest.mark.parametrize(
    ("call", "message"),
    [
        (lambda: sb.solve_points(X, Y, unbalanced=0), "penalty rho"),
        (lambda: sb.solve_points(X, Y, unbalanced=True), "must be a penalty"),
        (lambda: sb.solve_points(X, Y, unbalanced=(1, 2, 3)), "a pair"),
        (lambda: sb.solve_points(X, Y, unbalanced=1, unbalanced_relative=1), "at most one"),
        (lambda: sb.solve_points(X, Y, unbalanced=1).rounded(), "unbalanced"),
        (lambda: sb.solve_points(X, 0 * Y, cost="cosine"), "length of y"),
        (lambda: sb.bridge(X, Y, unbalanced=1), "cannot be unbalanced"),
        (lambda: sb.divergence(X, Y, unbalanced=(1, 2)), "same penalty"),
        (lambda: sb.divergence_matrix([[0]], [[np.nan]], [[0]]), "source .* to itself"),
        (lambda: sb.solve([[0]]).grad_x, "between clouds"),
        (lambda: sb.solve([[0]]).map(), "give `values`"),
        (lambda: sb.solve_points(X, Y).map(NEW[:, :2]), "columns"),
        (lambda: sb.barycenter_grid([[1, 1], [1, 2]]), "histogram 1 to 3"),
    ],
)
def test_bad_input_is_named(call, message):
    with pytest.raises(ValueError, match=message):
        call()
