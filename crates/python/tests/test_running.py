"""Threads, progress, signals and memory."""

import os
import signal
import subprocess
import sys
import threading
from concurrent.futures import ThreadPoolExecutor

import numpy as np
import pytest
from numpy.testing import assert_allclose, assert_array_equal

import sinkbridge as sb

posix = pytest.mark.skipif(os.name != "posix", reason="needs fork and signals")


def run_script(script, **variables):
    done = subprocess.run(
        [sys.executable, "-c", script],
        capture_output=True,
        text=True,
        timeout=300,
        env=os.environ | variables,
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


@posix
def test_a_child_can_solve_while_a_thread_of_its_parent_does():
    script = """
import os, signal, threading, numpy as np, sinkbridge as sb
x = np.arange(600.0)
want, solving, done = sb.solve_points(x, x).value, threading.Event(), threading.Event()
def solve():
    while not done.is_set():
        sb.solve_points(x, x, progress=lambda state: solving.set())
threading.Thread(target=solve).start()
for _ in range(20):
    solving.clear()
    solving.wait()
    if (child := os.fork()) == 0:
        signal.alarm(60)
        os._exit(sb.solve_points(x, x).value != want)
    print(os.waitpid(child, 0)[1], end="")
done.set()
"""
    assert run_script(script) == "0" * 20


def test_threads_can_solve_and_share_results(clouds):
    x, y = clouds

    def work(bridge, shift):
        return sb.solve_points(x, y + shift).map() + bridge.drift(0.5, x + shift)

    shared, own = sb.bridge(x, y), sb.bridge(x, y)
    with ThreadPoolExecutor(4) as pool:
        found = list(pool.map(work, [shared] * 8, range(8)))
    assert_array_equal(found, [work(own, shift) for shift in range(8)])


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


@pytest.mark.skipif(sys.platform != "linux", reason="needs a cap on the address space")
def test_requests_up_to_and_beyond_a_memory_cap_never_abort():
    script = """
import resource, numpy as np, sinkbridge as sb
x = np.random.default_rng(0).random((20_000, 2))
solution, small = sb.solve_points(x, x, epsilon=1), sb.solve_points(x[:9], x[:9])
bridge, law = sb.bridge(x[:9], x[:9]), sb.gaussian.Gaussian([0, 0], 1)
mixture = sb.gaussian.Mixture([1], [law])
used = int(open("/proc/self/status").read().split("VmSize:")[1].split()[0]) * 1024
resource.setrlimit(resource.RLIMIT_AS, (used + 100_000_000,) * 2)
for request in [
    lambda n: solution.plan(),
    lambda n: solution.largest(n),
    lambda n: solution.covariance(values=np.ones((20_000, 100))),
    lambda n: small.sample_pairs(n),
    lambda n: bridge.sample_paths([0, 0.5, 1], n),
    lambda n: law.sample(n),
    lambda n: sb.gaussian.couple_mixtures(mixture, mixture).sample_pairs(n),
    lambda n: sb.samplers.proximal(law, draws=n),
    lambda n: sb.gaussian.Gaussian(np.zeros(n), 1),
    lambda n: sb.sde.LinearSde.brownian(dim=n),
]:
    try:
        for power in range(12, 40):
            request(2**power)
    except MemoryError as error:
        print(error)
"""
    refusals = run_script(script).splitlines()
    assert len(refusals) == 10
    assert all("on this process (ulimit -v) leaves" in refusal for refusal in refusals)
    assert refusals[0].startswith("the whole plan would take about 3.2 GB")
    assert refusals[0].endswith("use apply, map, largest or sample_pairs, which never form it")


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
