"""Pickles and reprs."""

import multiprocessing
import pickle
import struct
from concurrent.futures import ProcessPoolExecutor
from pathlib import Path

import numpy as np
import pytest
from numpy.testing import assert_allclose, assert_array_equal
from results import flattened, make
from support import reopened, run_script

import sinkbridge as sb
from sinkbridge import _pickles

RESULTS = make()
# Each holds (result, flattened(result)) by name, as its release wrote them. Never write one again.
STORED = sorted(Path(__file__).with_name("stored").glob("version_*.pickle"))


def assert_same(found, wanted, **closeness):
    numbers = [[own for own in side if isinstance(own, float)] for side in (found, wanted)]
    others = [[own for own in side if not isinstance(own, float)] for side in (found, wanted)]
    assert_allclose(*numbers, **closeness)
    assert others[0] == others[1]


@pytest.mark.parametrize("name", RESULTS)
def test_a_result_gives_the_same_numbers_after_a_pickle(name):
    result = RESULTS[name]
    again = reopened(reopened(result))
    assert type(again) is type(result)
    assert repr(again) == repr(result)
    assert " object at " not in repr(result)
    assert_same(flattened(again), flattened(result), rtol=0)


@pytest.mark.parametrize(
    ("name", "draw"),
    [
        ("points", lambda own: own.sample_pairs(9, seed=0)),
        ("snapshots", lambda own: own.sample_paths([2.5, 4], 9, seed=0)),
        ("gaussian paths", lambda own: own.sample_paths([0.5], 9, seed=0)),
        ("densities", lambda own: own.sample_pairs(9, seed=0)),
        ("derived law", lambda own: own.sample(9, seed=0)),
    ],
)
def test_it_makes_the_same_draws(name, draw):
    assert_array_equal(draw(reopened(RESULTS[name])), draw(RESULTS[name]))


def test_the_pickles_of_every_version_open():
    assert len(STORED) == _pickles.VERSION
    for path in STORED:
        for name, (result, then) in pickle.loads(path.read_bytes()).items():
            assert_same(flattened(result), then, rtol=1e-9, atol=1e-12, err_msg=name)


def test_a_pickle_names_no_class():
    # In a process of its own, since importing Dask hands the pickling of every exception to tblib.
    script = """
import pickle, pickletools, results
with_functions = "varying", "densities", "linearised"
own = [result for name, result in results.make().items() if name not in with_functions]
steps = pickletools.genops(pickle.dumps(own, protocol=3))
print(*{name for step, name, _ in steps if step.name == "GLOBAL"})
"""
    assert run_script(script, folder=Path(__file__).parent) == "sinkbridge._pickles restore\n"


def test_a_failure_crosses_processes_and_resumes(cost):
    cold = sb.solve(cost)
    with ProcessPoolExecutor(1, multiprocessing.get_context("spawn")) as pool:
        error = pool.submit(sb.solve, cost, max_iter=cold.iterations - 3).exception(timeout=120)
    assert (type(error), error.reason) == (sb.ConvergenceError, "out_of_iterations")
    resumed = sb.solve(cost, init=error.solution)
    assert_allclose(resumed.value, cold.value, rtol=1e-9)
    assert resumed.iterations < cold.iterations


def test_a_barycenter_resumes():
    inputs = np.random.default_rng(0).dirichlet(np.ones(9), 2)
    done = sb.barycenter_grid(inputs, debias=False)
    assert sb.barycenter_grid(inputs, debias=False, init=reopened(done)).iterations <= 2
    assert done.iterations > 2


def test_damage_and_a_newer_version_are_named(monkeypatch):
    solution = RESULTS["points"]
    whole = pickle.dumps(solution)
    with pytest.raises(pickle.UnpicklingError, match="Solution is damaged"):
        pickle.loads(whole.replace(struct.pack(">d", solution.g[0]), struct.pack(">d", 0.5)))

    state = sb._native.state_of(solution._native)
    # MessagePack has a marker before each float, whose bytes then come in falling order.
    epsilon, negative = (b"\xa7epsilon\xcb" + struct.pack(">d", value) for value in (1, -1))
    state["solved"] = state["solved"].replace(epsilon, negative, 1)
    with pytest.raises(ValueError, match="epsilon is -1"):
        sb._native.from_state("Solution", state)

    with monkeypatch.context() as patch:
        patch.setattr(_pickles, "VERSION", _pickles.VERSION + 1)
        newer = pickle.dumps(solution)
    with pytest.raises(pickle.UnpicklingError, match="newer sinkbridge"):
        pickle.loads(newer)


def test_a_diffusion_keeps_the_coefficients_that_it_was_given():
    gain = -np.eye(2)
    diffusion = sb.sde.LinearSde(gain, 0, 1)
    gain *= 2
    assert_allclose(reopened(diffusion).transition(0, 1).beta, np.eye(2) / np.e)
