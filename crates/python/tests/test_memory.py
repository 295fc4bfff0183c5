"""The memory that calls take, and the requests that they refuse."""

import os
import shutil
import subprocess
import sys

import numpy as np
import pytest
from support import run_script

import sinkbridge as sb

pytestmark = pytest.mark.skipif(sys.platform != "linux", reason="needs /proc and its caps")

HELPERS = """
import os, resource, numpy as np, sinkbridge as sb

def status(field):
    return 1024 * int(open("/proc/self/status").read().split(field + ":")[1].split()[0])

def leave(room):
    resource.setrlimit(resource.RLIMIT_AS, (status("VmSize") + room,) * 2)
"""


def test_requests_up_to_and_beyond_a_memory_cap_never_abort():
    script = """
x = np.random.default_rng(0).random((20_000, 2))
solution, small = sb.solve_points(x, x, epsilon=1), sb.solve_points(x[:9], x[:9])
bridge, law = sb.bridge(x[:9], x[:9]), sb.gaussian.Gaussian([0, 0], 1)
mixture = sb.gaussian.Mixture([1], [law])
leave(100_000_000)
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
    lambda n: sb.gaussian.Gaussian.fit(np.ones((2, 8 * n))),
    lambda n: sb.bridge(np.ones((2, 8 * n)), np.eye(2, 8 * n)),
    lambda n: sb.sde.gaussian_bridge(0, 1, 0, 1).sample_paths([0.5], n),
    lambda n: sb.sde.LinearSde.brownian(dim=n),
]:
    try:
        for power in range(12, 40):
            request(2**power)
    except MemoryError as error:
        print(error)
"""
    refusals = run_script(HELPERS + script).splitlines()
    assert len(refusals) == 13
    assert all("does not fit within the limit of memory" in refusal for refusal in refusals)
    assert refusals[0].startswith("the array would take about 3.2 GB")
    assert refusals[0].endswith(
        "use apply, map, largest or sample_pairs, which never form the plan"
    )


@pytest.mark.parametrize(
    "solve",
    [
        "sb.solve_grid(*images, normalize=True)",
        "sb.solve_points(*clouds)",
        "sb.ipf(seed, margins)",
        "sb.solve(triangle, epsilon=1)",
    ],
)
def test_a_solve_under_any_cap_succeeds_or_raises(solve):
    script = f"""
rng = np.random.default_rng(0)
images, clouds = rng.random((2, 700, 700)), rng.random((2, 4000, 10))
seed, margins = rng.random((1000, 1000)).round(1), [(axis, np.ones(1000)) for axis in (0, 1)]
triangle = np.where(np.tri(1500, dtype=bool), 0.0, np.inf)
for room in range(0, 600_000_000, 25_000_000):
    if (child := os.fork()) == 0:
        leave(room)
        try:
            {solve}
        except MemoryError:
            os._exit(2)
        except RuntimeError as error:
            os._exit(2 if "cannot start the threads" in str(error) else 1)
        os._exit(0)
    print(os.waitstatus_to_exitcode(os.waitpid(child, 0)[1]))
"""
    assert set(run_script(HELPERS + script, RAYON_NUM_THREADS="2").split()) == {"0", "2"}


def test_a_number_cannot_stand_for_a_matrix_that_would_not_fit():
    vector = np.zeros(10**7)
    with pytest.raises(MemoryError):
        sb.riccati.dare(1, vector, 1, 1)
    with pytest.raises(MemoryError):
        sb.sde.LinearSde(0, vector, lambda t: 1).transition(0, 1)


def test_threads_that_cannot_start_are_an_error():
    script = """
x = np.random.default_rng(0).random((1000, 2))
sb.solve_points(x, x)
leave(100_000_000)
try:
    sb.solve_points(x, x, threads=1000)
except RuntimeError as error:
    print(error)
"""
    assert "cannot start the threads" in run_script(HELPERS + script)


def in_mock_cgroups(folder, caps, script):
    """What `script` prints where the cgroups seem to have these `caps`, by their paths.

    A private mount namespace shows it other files in /proc, so no real cgroup is touched.
    """
    private = ["unshare", "--map-root-user", "--mount"]
    if not shutil.which("unshare") or subprocess.run([*private, "true"]).returncode:
        pytest.skip("needs a private mount namespace")
    for path, cap in caps.items():
        (group := folder / "groups" / path).mkdir(parents=True)
        for name, text in ("max", cap), ("current", 0), ("stat", "anon 0"):
            (group / f"memory.{name}").write_text(f"{text}\n")
    (folder / "cgroup").write_text(f"0::/{path}\n")
    (folder / "mountinfo").write_text(f"1 1 0:1 / {folder}/groups rw - cgroup2 cgroup2 rw\n")
    mounts = "mount --bind cgroup /proc/$$/cgroup && mount --bind mountinfo /proc/$$/mountinfo"
    shell = ["sh", "-c", mounts + ' && exec "$0" -c "$1"', sys.executable, HELPERS + script]
    return subprocess.check_output([*private, *shell], cwd=folder, text=True)


@pytest.mark.parametrize("cap", [300_000_000, "max"])
def test_the_cap_of_an_enclosing_cgroup_binds_the_kernel_and_the_plan(tmp_path, cap):
    script = """
solution = sb.solve_points(*np.random.default_rng(0).random((2, 9000, 20)), epsilon=1, threads=2)
print(status("VmHWM"))
try:
    print(solution.plan().size)
except MemoryError:
    print(0)
"""
    caps = {"": "max", "job": cap, "job/step": "max"}
    peak, entries = map(int, in_mock_cgroups(tmp_path, caps, script).split())
    # The whole kernel takes 324 MB, and the plan twice that.
    assert (peak < 300_000_000, entries) == ((False, 9000**2) if cap == "max" else (True, 0))


# In four dimensions the sums are direct. In two they are on a lattice, to a thousandth of `tol`.
@pytest.mark.parametrize(("dimension", "mass_error"), [(4, 1e-12), (2, 5e-5)])
def test_memory_stays_linear_on_fifty_thousand_points(dimension, mass_error):
    script = f"""
import numpy as np, sinkbridge as sb
x, y = np.zeros((2, 50_000, {dimension}))
x[:, :2], y[:, :2] = np.random.default_rng(0).random((2, 50_000, 2))
s = sb.solve_points(x, y, epsilon=1.0, tol=0.05)
assert s.value >= s.transport_cost - 0.05 > 0
assert abs(s.apply(np.ones(50_000)).sum() - 1) < {mass_error}
print(open("/proc/self/status").read().split("VmHWM:")[1].split()[0])
"""
    assert int(run_script(script)) < 200_000 + 5_000 * os.cpu_count()  # In kB. The plan is 20 GB.
