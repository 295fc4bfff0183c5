"""Threads, progress, signals and memory."""

import os
import signal
import subprocess
import sys
import threading

import numpy as np
import pytest
from numpy.testing import assert_array_equal

import sinkbridge as sb

posix = pytest.mark.skipif(os.name != "posix", reason="needs fork and signals")


def run_script(script):
    done = subprocess.run(
        [sys.executable, "-c", script], capture_output=True, text=True, timeout=300
    )
    assert done.returncode == 0, done.stderr
    return done.stdout


def test_the_thread_count_changes_no_bit(clouds):
    alone = sb.solve_points(*clouds, threads=1)
    for threads in 2, 3:
        assert_array_equal(sb.solve_points(*clouds, threads=threads).f, alone.f)


def test_progress_is_reported_and_can_cancel(cost, capsys):
    seen = []
    done = sb.solve(cost, progress=seen.append)
    assert [state.iterations for state in seen] == list(range(1, done.iterations + 1))
    assert seen[-1].stage_epsilon == done.epsilon

    with pytest.raises(sb.ConvergenceError) as caught:
        sb.solve(cost, progress=lambda state: state.iterations < 4)
    assert (caught.value.reason, caught.value.solution.iterations) == ("cancelled", 4)
    with pytest.raises(ZeroDivisionError):
        sb.solve(cost, progress=lambda state: 1 / 0)

    sb.solve(cost, progress=True)
    assert capsys.readouterr().err.startswith("iteration 1,")


@posix
@pytest.mark.parametrize("size", [500, 1000])
def test_the_gil_is_released_and_ctrl_c_stops_a_solve(size):
    # The timer needs the GIL to send its signal, long before the solve would end.
    x, y = np.random.default_rng(0).normal(size=(2, size, 2000))
    threading.Timer(0.05, os.kill, (os.getpid(), signal.SIGINT)).start()
    with pytest.raises(KeyboardInterrupt):
        sb.solve_points(x, y, epsilon=0.05, tol=1e-11, memory=0)


@posix
def test_a_forked_child_gets_its_own_threads():
    script = """
import os, numpy as np, sinkbridge as sb
x = np.arange(600.0)
want = sb.solve_points(x, x).value
if (child := os.fork()) == 0:
    os._exit(sb.solve_points(x, x).value != want)
print(os.waitpid(child, 0)[1])
"""
    assert run_script(script) == "0\n"


@pytest.mark.skipif(sys.platform != "linux", reason="reads /proc")
def test_memory_stays_linear_on_fifty_thousand_points():
    script = """
import numpy as np, sinkbridge as sb
x, y = np.random.default_rng(0).random((2, 50_000, 2))
s = sb.solve_points(x, y, epsilon=1.0, tol=0.05)
assert s.value >= s.transport_cost - 0.05 > 0
assert abs(s.apply(np.ones(50_000)).sum() - 1) < 1e-12
print(open("/proc/self/status").read().split("VmHWM:")[1].split()[0])
"""
    assert int(run_script(script)) < 200_000 + 5_000 * os.cpu_count()  # In kB. The plan is 20 GB.
