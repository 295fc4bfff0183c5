"""Time courses, and the choice of their noise."""

import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_allclose

import sinkbridge as sb

X, Y = np.random.default_rng(0).normal(size=(2, 40, 3))


def test_a_course_between_two_snapshots_is_its_plan():
    course = sb.time_course([X, Y], [2, 4], tol=1e-10)
    plan, labels = course.couplings[0].plan(), np.where(Y[:, 0] > 0, "right", "left")
    assert_allclose(course.noise, sb.bridge_snapshots([X, Y], [2, 4]).noise)
    fates = course.fates(labels)
    assert fates.types.tolist() == ["left", "right"]
    assert_allclose(fates.probabilities[:, 1], 40 * plan @ (labels == "right"), atol=1e-9)
    assert_allclose(course.push(X[:, 0] > 0, 2, 4), 40 * (X[:, 0] > 0) @ plan, atol=1e-8)
    assert_allclose(course.pull(labels == "left", 2, 4), 40 * plan @ (labels == "left"), atol=1e-8)
    assert_allclose(course.transitions(np.zeros(40), labels).table[0, 0], np.mean(labels == "left"))


@pytest.mark.parametrize(
    ("call", "message"),
    [
        (lambda: sb.time_course([X, Y], [0, 1], growth=[np.ones(3)]), "growth rates"),
        (lambda: sb.time_course([X, Y], [0, 1]).fates([1, 2]), "labels"),
        (lambda: sb.time_course([X, Y], [0, 1]).fates(["a"] * 39 + [None]), "missing"),
        (lambda: sb.time_course([X, Y], [0, 1]).push(-np.ones(40)), "population"),
        (lambda: sb.time_course([X, Y], [0, 1]).fates(["a", np.nan] * 20), "missing"),
        (lambda: sb.choose_noise([X, np.nan * X, Y], [0, 1, 2], shapes="root"), "from t = 0 to 1"),
        (lambda: sb.choose_noise([X, Y], [0, 1]), "three snapshots"),
    ],
)
def test_bad_input_is_named(call, message):
    with pytest.raises(ValueError, match=message):
        call()


@pytest.mark.parametrize(("given", "asked"), [(np.float32, float), (float, np.float32)])
def test_a_time_names_its_snapshot_through_a_rounding_to_float32(given, asked):
    times, cells = [0.1, 0.7, 9.1], [f"cell {number}" for number in range(40)]
    frames = [pd.DataFrame(cloud, cells) for cloud in (X, Y, X + 1)]
    course = sb.time_course(frames, np.array(times, given))
    population = frames[2][0] > 1
    expected = course.pull(population.to_numpy(), *course.times[1:])
    assert_allclose(course.pull(population[::-1], asked(0.7), asked(9.1)), expected)
    with pytest.raises(ValueError, match="no snapshot"):
        course.pull(population, 0.7, 9.1001)

    bridge = sb.bridge_snapshots([X, Y], np.array(times[:2], given))
    expected = bridge.sample_paths(np.array(times[:2], given), 5, seed=0)
    assert_allclose(bridge.sample_paths(np.array(times[:2], asked), 5, seed=0), expected, atol=1e-3)


def test_large_times_are_told_apart():
    course = sb.time_course([X, Y, X + 1], 1.7e9 + np.array([0, 60, 120]))
    with pytest.raises(ValueError, match="no snapshot"):
        course.growth_rates(1.7e9 + 10)
