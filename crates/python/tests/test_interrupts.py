"""Ctrl-C."""

import time

import numpy as np
import pytest
from numpy.testing import assert_allclose
from support import ctrl_c_after, posix, run_script

import sinkbridge as sb


@posix
@pytest.mark.parametrize("size", [500, 1000])
def test_the_gil_is_released_and_ctrl_c_stops_a_solve(size):
    # The timer needs the GIL to send its signal. The whole solve takes seconds of CPU time, and
    # a signal that waited for its end would raise the same exception.
    x, y = np.random.default_rng(0).normal(size=(2, size, 2000))
    start = time.process_time()
    ctrl_c_after(0.05)
    with pytest.raises(KeyboardInterrupt):
        sb.solve_points(x, y, epsilon=0.05, tol=1e-11, memory=0, threads=1)
    assert time.process_time() - start < 1


@posix
@pytest.mark.parametrize(
    "call",
    [
        "sb.solve_points(interrupted(), many, cost='l1')",
        "sb.divergence(interrupted(), many, cost='l1')",
        "sb.solve_points(few, some, cost='l1', epsilon=100).map(interrupted())",
        "sb.solve_points(few, some, epsilon=100).potential(interrupted())",
        "sb.bridge(few, some, epsilon=100).log_density(0.5, interrupted())",
        "sb.bridge(few, some, epsilon=100).sample_paths_from(interrupted(), [1])",
        "sb.bridge(few, few, progress=lambda _: sb.solve_points(interrupted(), many, cost='l1'))",
    ],
)
def test_ctrl_c_stops_a_single_long_pass(call):
    # Each would take many minutes, far beyond the limit on a script.
    script = f"""
import os, signal, threading, numpy as np, sinkbridge as sb
many = np.random.default_rng(0).random((2_000_000, 1))
few, some = many[:2], many[:500_000]
want = sb.solve_points(many[:600], many[:600]).value
def interrupted():
    threading.Timer(1, os.kill, (os.getpid(), signal.SIGINT)).start()
    return many
try:
    {call}
except KeyboardInterrupt:
    print(sb.solve_points(many[:600], many[:600]).value == want)
"""
    assert run_script(script) == "True\n"


@posix
@pytest.mark.parametrize(
    ("before", "call"),
    [
        ("", "law.wasserstein_squared(law)"),
        ("", "sb.gaussian.Gaussian.fit(square)"),
        ("moved = kernel.transport(law)", "moved.sample(1)"),
        ("", "kernel.conjugate(law)"),
        ("", "sb.gaussian.bridge(0, 1, 0, 1, beta=square)"),
        ("", "sb.riccati.solve_discrete_lyapunov(square, 1)"),
        ("plan = sb.solve_points(x, x)", "plan.sample_pairs(30_000_000)"),
    ],
)
def test_ctrl_c_does_not_wait_for_a_long_step(before, call):
    # The wait is in CPU time, which a busy machine does not stretch. The step may go on, but it
    # must hold up neither the next call nor the exit.
    script = f"""
import os, signal, threading, time, numpy as np, sinkbridge as sb
square, x = np.random.default_rng(0).normal(size=(4000, 4000)) / 100, np.arange(600.0)
law, kernel = sb.gaussian.Gaussian(np.zeros(4000), 1), sb.gaussian.Kernel(beta=square)
want, sent = sb.solve_points(x, x).value, []
{before}
def interrupt(start):
    while time.process_time() < start + 1:
        time.sleep(0.01)
    sent.append(time.process_time())
    os.kill(os.getpid(), signal.SIGINT)
threading.Thread(target=interrupt, args=[time.process_time()], daemon=True).start()
try:
    {call}
except KeyboardInterrupt:
    print(time.process_time() - sent[0], sb.solve_points(x, x).value == want)
"""
    wait, is_usable = run_script(script, RAYON_NUM_THREADS="1").split()
    assert float(wait) < 1
    assert is_usable == "True"


def test_steps_that_run_aside_give_the_right_result():
    # Large enough for the products, the solves and the factorisations.
    rng = np.random.default_rng(0)
    gain, points = rng.normal(size=(2, 2100, 2100)) / 50
    moved = sb.gaussian.Kernel(beta=gain).transport(sb.gaussian.Gaussian(np.zeros(2100), 1))
    cov = gain @ gain.T + np.eye(2100)
    assert_allclose(moved.cov, cov, rtol=0, atol=1e-13)
    squares = (points.T * np.linalg.solve(cov, points.T)).sum(axis=0)
    want = -(squares + np.linalg.slogdet(2 * np.pi * cov)[1]) / 2
    for law in moved, sb.gaussian.Gaussian(0, cov):
        assert_allclose(law.log_density(points), want, rtol=1e-13)
