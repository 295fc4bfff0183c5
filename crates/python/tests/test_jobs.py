"""Time courses, training batches, and the worked examples of the manual."""

import re
from pathlib import Path
from types import SimpleNamespace

import numpy as np
import pytest
from numpy.testing import assert_allclose, assert_array_equal

import sinkbridge as sb

RNG = np.random.default_rng(0)
X, Y = RNG.normal(size=(2, 40, 3))


@pytest.mark.parametrize("page", ["time-courses", "training"])
def test_a_worked_example_runs_and_its_assertions_hold(page):
    text = (Path(__file__).parents[3] / "docs" / f"{page}.md").read_text(encoding="utf-8")
    (code,) = re.findall(r"```python\n(.*?)```", text, re.DOTALL)
    assert "assert" in code
    exec(code, {})


def test_a_course_between_two_snapshots_is_its_plan():
    course = sb.time_course([X, Y], [2, 4], tol=1e-10)
    plan, labels = course.couplings[0].plan(), np.where(Y[:, 0] > 0, "right", "left")
    assert_allclose(course.noise, sb.bridge_snapshots([X, Y], [2, 4]).noise)
    fates = course.fates(labels)
    assert fates.types.tolist() == ["left", "right"]
    assert_allclose(fates.probabilities[:, 1], 40 * plan @ (labels == "right"), atol=1e-9)
    assert_allclose(course.push(X[:, 0] > 0, 2, 4), 40 * (X[:, 0] > 0) @ plan, atol=1e-8)
    assert_allclose(course.pull(labels == "left", 4, 2), 40 * plan @ (labels == "left"), atol=1e-8)
    assert_allclose(course.transitions(np.zeros(40), labels).table[0, 0], np.mean(labels == "left"))


@pytest.mark.parametrize(
    ("kind", "covariances"),
    [
        ("full", [2 * np.eye(2)] * 2),
        ("tied", 2 * np.eye(2)),
        ("diag", [[2, 2]] * 2),
        ("spherical", [2, 2]),
    ],
)
def test_a_bridge_takes_fitted_mixtures(kind, covariances):
    means = np.array([[0.0, 0], [9, 9]])
    fit = SimpleNamespace(
        covariance_type=kind, weights_=[0.3, 0.7], means_=means, covariances_=np.array(covariances)
    )
    end = sb.bridge(sb.gaussian.Gaussian([0, 0], 1), fit).marginal(1)
    laws = [sb.gaussian.Gaussian(mean, 2) for mean in means]
    expected = sb.gaussian.Mixture([0.3, 0.7], laws).log_density(X[:, :2])
    assert_allclose(end.log_density(X[:, :2]), expected, atol=1e-6)


def test_a_batch_of_clouds():
    x, y = np.stack([X, Y]), np.stack([Y[:30], 2 * X[:30]])
    batch = sb.solve_batch_points(x, y, cost="l1")
    for index in range(2):
        assert_allclose(batch[index].plan(), sb.solve_points(x[index], y[index], cost="l1").plan())
    order = RNG.permutation(40)
    partners = sb.solve_batch_points([X[order]] * 2, [X] * 2, epsilon=1e-3).sample_partners()
    assert_array_equal(partners, [order, order])


@pytest.mark.parametrize("dtype", [np.float32, np.float64])
def test_a_training_batch_keeps_the_type_and_the_shape(dtype):
    x, y = (cloud.astype(dtype).reshape(40, 3, 1) for cloud in (X, Y))
    batch = sb.training_batch(x, y, noise=0.2, seed=1)
    assert {batch.t.dtype, batch.z.dtype, batch.drift.dtype} == {np.dtype(dtype)}
    assert (batch.epsilon, batch.z.shape, len(set(batch.t))) == (0.4, x.shape, 40)
    assert_allclose(
        batch.z + (1 - batch.t[:, None, None]) * batch.drift, y[batch.partners], atol=1e-5
    )
    assert_array_equal(sb.training_batch(x, y, noise=0.2, seed=1).z, batch.z)
    assert not np.array_equal(sb.training_batch(x, y).t, sb.training_batch(x, y).t)
    z, drift = sb.pinned_targets(sb.sde.LinearSde.brownian(), x, y, batch.t, horizon=2)
    assert z.dtype == dtype
    assert_allclose(z + (2 - batch.t[:, None, None]) * drift, y, atol=1e-5)


@pytest.mark.parametrize(
    ("call", "message"),
    [
        (lambda: sb.time_course([X, Y], [0, 1], growth=[np.ones(3)]), "growth rates"),
        (lambda: sb.time_course([X, Y], [0, 1]).fates([1, 2]), "labels"),
        (lambda: sb.time_course([X, Y], [0, 1]).fates(["a"] * 39 + [None]), "missing"),
        (lambda: sb.time_course([X, Y], [0, 1]).push(-np.ones(40)), "population"),
        (lambda: sb.time_course([X, Y], [0, 1]).fates(["a", np.nan] * 20), "missing"),
        (lambda: sb.bridge(*[sb.gaussian.Gaussian(0, 1)] * 2, max_iter=1), "option max_iter"),
        (lambda: sb.choose_noise([X, np.nan * X, Y], [0, 1, 2], shapes="root"), "from t = 0 to 1"),
        (lambda: sb.choose_noise([X, Y], [0, 1]), "three snapshots"),
        (lambda: sb.bridge(X, Y, shape="round"), "shape is"),
        (lambda: sb.bridge(X, Y, noise=1, noise_factor=2), "not both"),
        (lambda: sb.bridge(X, sb.gaussian.Gaussian([0, 0, 0], 1)), "two clouds, or two mixtures"),
        (lambda: sb.training_batch(X, Y, t=1), "before its end"),
        (lambda: sb.solve_batch_points([X, X], [Y, np.nan * Y]), "problem 1"),
    ],
)
def test_bad_input_is_named(call, message):
    with pytest.raises(ValueError, match=message):
        call()
