"""Threads and fork."""

from concurrent.futures import ThreadPoolExecutor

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
