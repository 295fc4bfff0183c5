import numpy as np
import pytest

import sinkbridge as sb
from sinkbridge.samplers import MixingError, proximal

PRECISION = np.array([[2.0, 0.6], [0.6, 0.5]])


def normal(x):
    return x @ PRECISION @ x / 2, PRECISION @ x


@pytest.mark.parametrize(
    ("target", "curvature"),
    [
        (normal, None),
        (normal, (0.2, 2.3)),
        (normal, (PRECISION / 2, PRECISION.astype(np.float32) * 2)),
        (sb.gaussian.Gaussian([0, 0], np.linalg.inv(PRECISION)), None),
    ],
)
def test_each_oracle_gives_the_covariance(target, curvature):
    chains = proximal(target, [3, -3], curvature)
    assert chains.draws.shape == (4, 1000, 2)
    assert chains.r_hat.max() < 1.02
    assert chains.ess.min() > 500
    assert chains.acceptance_rate > 0.2
    covariance = np.cov(chains.draws.reshape(-1, 2).T)
    np.testing.assert_allclose(covariance @ PRECISION, np.eye(2), atol=0.25)


def test_a_seed_fixes_the_draws_and_every_call_is_counted():
    calls = []
    chains = proximal(lambda x: calls.append(x) or normal(x), [0, 0], seed=3)
    assert chains.evaluations == len(calls)
    assert (chains.draws == proximal(normal, [0, 0], seed=3).draws).all()
    assert (chains.draws != proximal(normal, [0, 0], seed=4).draws).any()


def test_outside_the_support_the_gradient_is_not_read():
    chains = proximal(lambda x: (x, 1.0) if x > 0 else (np.inf, None), 1.0)
    assert chains.draws.min() > 0
    assert chains.draws.mean() == pytest.approx(1, abs=0.15)


def test_a_short_run_is_an_error_with_its_draws():
    with pytest.raises(sb.ConvergenceError, match="have not mixed") as raised:
        proximal(normal, [0, 0], draws=10)
    assert isinstance(raised.value, MixingError)
    assert (raised.value.draws == proximal(normal, [0, 0], draws=10, check=False).draws).all()


@pytest.mark.parametrize(
    ("potential", "curvature", "error", "words"),
    [
        (lambda x: (np.nan, x), None, ValueError, "potential is NaN"),
        (lambda x: 1 / 0, None, ZeroDivisionError, "division"),
        (lambda x: x @ x, None, ValueError, r"must return \(U, ∇U\)"),
        (lambda x: (x @ x, x[:1]), None, ValueError, "∇U has 1 entries, but must have 2"),
        (lambda x: (x, x), None, ValueError, "U has 2 entries"),
        (normal, (1.5, 3), ValueError, "bound a is wrong"),
        (normal, 3, ValueError, "must be a pair"),
        ("U", None, TypeError, "must be a function"),
    ],
)
def test_bad_input_is_named(potential, curvature, error, words):
    with pytest.raises(error, match=words):
        proximal(potential, [0, 0], curvature)


def test_progress_is_printed_or_cancels(capsys):
    proximal(normal, [0, 0], progress=True)
    assert "warm-up" in capsys.readouterr().err
    with pytest.raises(sb.ConvergenceError, match="cancelled"):
        proximal(normal, [0, 0], progress=lambda state: state.draws < 10)


def test_a_bridge_between_densities_is_the_closed_form():
    line = (lambda x: ((x - 1) ** 2, 2 * (x - 1)), 0)
    reference = {"beta": [[1, -0.5]], "tau": 0.4}
    found = sb.bridge_densities((normal, [0, 0]), line, **reference)
    exact = sb.gaussian.bridge([0, 0], np.linalg.inv(PRECISION), [1], 0.5, **reference)
    for kernel, read, points in (
        (exact.kernel, found.conditional, np.array([[0.5, -1], [0, 2]])),
        (exact.reverse, found.reverse_conditional, np.array([[0.2], [1.5]])),
    ):
        means, covariances = read(points)
        np.testing.assert_allclose(means, kernel.alpha + points @ kernel.beta.T, atol=1e-6)
        np.testing.assert_allclose(covariances, [kernel.tau] * 2, atol=1e-6)
    assert max(found.error.values()) < 1e-5
    x, y = found.sample_pairs(2000)
    np.testing.assert_allclose((y - 1).T @ x / 2000, exact.cross, atol=0.1)


def test_an_exception_in_a_marginal_goes_on():
    with pytest.raises(ZeroDivisionError):
        sb.bridge_densities([0.0, 1.0], (lambda x: 1 / 0, 0))
