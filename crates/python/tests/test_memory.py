"""The memory that calls take, and the requests that they refuse."""

import os
import sys

import pytest
from support import run_script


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
