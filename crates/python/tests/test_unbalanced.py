"""Penalties on the marginals, in place of constraints."""

import numpy as np
import pytest
from numpy.testing import assert_allclose
from scipy.spatial.distance import cdist
from support import TIGHT, A, B, X, Y

import sinkbridge as sb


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
    order = np.argsort(cost, axis=None)
    half = np.searchsorted(np.outer(A, B).ravel()[order].cumsum(), 0.5)
    assert_allclose(batch[1].unbalanced, 2 * cost.ravel()[order[half]])
    assert_allclose(batch.mass, batch.target_marginal.sum(1))
    assert batch.mass[0] == pytest.approx(batch.mass[1])
    assert batch.mass[0] < 0.9


@pytest.mark.parametrize(
    ("call", "message"),
    [
        (lambda: sb.solve_points(X, Y, unbalanced=0), "penalty rho"),
        (lambda: sb.solve_points(X, Y, unbalanced=True), "must be a penalty"),
        (lambda: sb.solve_points(X, Y, unbalanced=(1, 2, 3)), "a pair"),
        (lambda: sb.solve_points(X, Y, unbalanced=1, unbalanced_relative=1), "at most one"),
        (lambda: sb.solve_points(X, Y, unbalanced=1).rounded(), "unbalanced"),
        (lambda: sb.bridge(X, Y, unbalanced=1), "cannot be unbalanced"),
    ],
)
def test_bad_input_is_named(call, message):
    with pytest.raises(ValueError, match=message):
        call()
