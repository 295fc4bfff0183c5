"""Threads, fork, and the end of the program."""

from concurrent.futures import ThreadPoolExecutor

import pytest
from numpy.testing import assert_array_equal
from support import posix, run_script

import sinkbridge as sb


def test_the_thread_count_changes_no_bit(clouds):
    alone = sb.solve_points(*clouds, threads=1)
    for threads in 2, 3:
        assert_array_equal(sb.solve_points(*clouds, threads=threads).f, alone.f)


def test_threads_can_solve_and_share_results(clouds):
    x, y = clouds

    def work(bridge, shift):
        return sb.solve_points(x, y + shift).map() + bridge.drift(0.5, x + shift)

    shared, own = sb.bridge(x, y), sb.bridge(x, y)
    with ThreadPoolExecutor(4) as pool:
        found = list(pool.map(work, [shared] * 8, range(8)))
    assert_array_equal(found, [work(own, shift) for shift in range(8)])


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


@posix
def test_a_forked_child_finds_the_same_plain_rate():
    script = """
import os, signal, numpy as np, sinkbridge as sb
x, y = np.random.default_rng(0).normal(size=(2, 300, 10))
rates = lambda: [sb.solve_points(x, y, epsilon=own).plain_rate() for own in (None, 0.1)]
want = rates()
if (child := os.fork()) == 0:
    signal.alarm(60)
    os._exit(rates() != want)
print(os.waitpid(child, 0)[1])
"""
    assert run_script(script) == "0\n"


# The destructor releases the GIL while the interpreter ends, so that the daemon thread wakes then.
WITH_A_DAEMON = """
import sys, threading, time, numpy as np, sinkbridge as sb
class Slow:
    def __del__(self, sleep=time.sleep):
        sleep(0.2)
sys.modules["slow"] = Slow()
x, inside = np.arange(600.0), threading.Event()
def brief(*_):
    inside.set()
    time.sleep(0.01)
def endless(*_):
    inside.set()
    while True:
        pass
def blocked(*_):
    inside.set()
    threading.Event().wait()
class Array:
    __array__ = endless
def work():
    while True:
        {call}
threading.Thread(target=work, daemon=True).start()
inside.wait()
"""


@pytest.mark.parametrize(
    "call",
    [
        "sb.solve_points(x[:9], x[:9] ** 2, progress=brief)",
        "sb.solve_points(x, x**2, progress=brief)",
        "sb.solve_points(x, x**2, progress=endless)",
        "sb.solve_points(x, x**2, progress=blocked)",
        "inside.set(); sb.solve_points(x, x**2)",
        "sb.samplers.proximal(endless, [0.0])",
        "sb.sde.LinearSde(0, endless, 1).transition(0, 1)",
        "sb.sde.LinearSde(0, 0, 1).integrate(endless, [[0.0]], [0, 1])",
        "sb.riccati.fixed_point(Array())",
    ],
)
def test_a_program_ends_cleanly_while_a_daemon_thread_is_in_a_call(call):
    assert run_script(WITH_A_DAEMON.format(call=call), timeout=60, silent=True) == ""


def test_an_exit_handler_can_still_solve_with_a_callback():
    script = """
import atexit, numpy as np
x, seen = np.arange(600.0), []
atexit.register(lambda: print(sb.solve_points(x, x**2, progress=seen.append).iterations, len(seen)))
import sinkbridge as sb
"""
    assert min(map(int, run_script(script, timeout=60, silent=True).split())) > 0
