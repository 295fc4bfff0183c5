"""Bridges between densities."""

import numpy as np
import pytest
from support import PRECISION, correlated

import sinkbridge as sb


def test_a_bridge_between_densities_is_the_closed_form():
    line = (lambda x: ((x - 1) ** 2, 2 * (x - 1)), 0)
    reference = {"beta": [[1, -0.5]], "tau": 0.4}
    found = sb.bridge_densities((correlated, [0, 0]), line, seed=0, **reference)
    exact = sb.gaussian.bridge([0, 0], np.linalg.inv(PRECISION), [1], 0.5, **reference)
    for kernel, side, points in (
        (exact.kernel, "source", np.array([[0.5, -1], [0, 2]])),
        (exact.reverse, "target", np.array([[0.2], [1.5]])),
    ):
        means, covariances = found.moments_given(points, side)
        np.testing.assert_allclose(means, kernel.alpha + points @ kernel.beta.T, atol=1e-6)
        np.testing.assert_allclose(covariances, [kernel.tau] * 2, atol=1e-6)
    assert max(found.discretisation.values()) < 1e-5
    x, y = found.sample_pairs(2000, seed=0)
    np.testing.assert_allclose((y - 1).T @ x / 2000, exact.cross, atol=0.1)


def test_an_exception_in_a_marginal_goes_on():
    with pytest.raises(ZeroDivisionError):
        sb.bridge_densities([0.0, 1.0], (lambda x: 1 / 0, 0))


def test_a_point_far_outside_the_mass_is_refused():
    normal = (lambda x: (x @ x / 2, x), 0)
    found = sb.bridge_densities(normal, normal, tau=1, seed=0)
    means, _ = found.moments_given([6.0])
    assert means.item() == pytest.approx(3 * (np.sqrt(5) - 1), abs=1e-3)
    for query in (found.moments_given, found.potential):
        with pytest.raises(ValueError, match="row 1 of the points is so far outside"):
            query([0.0, 20.0])
