"""How long Ctrl-C takes to stop each long operation: python benches/interrupts.py [WORD ...]"""

import os
import signal
import sys
import threading
import time
from collections.abc import Callable
from functools import cache
from typing import Any

import numpy as np
import scipy.sparse

import sinkbridge as sb

# The seconds after the start of a call at which the signal is sent.
DELAYS = (0.2, 1.0, 2.5)

rng = np.random.default_rng(0)
x, y = rng.normal(size=(2, 250_000, 3))
wide = rng.normal(size=(2, 40_000, 64))
image = rng.random((2, 2048, 2048))
square = rng.normal(size=(1500, 1500)) / 40
law = sb.gaussian.Gaussian([0, 0], 1)
mixture = sb.gaussian.Mixture([1, 1], [law, law])


@cache
def bridge() -> sb.sde.DynamicBridge:
    """A loose one, since only its size matters."""
    return sb.bridge(x[:60_000], y[:60_000], epsilon=20, tol=0.1)


@cache
def course() -> sb.TimeCourse:
    return sb.time_course([x[:60_000], y[:60_000]], [0, 1], epsilon=20, tol=0.1)


@cache
def sparse() -> Any:
    rows = np.repeat(np.arange(1_000_000), 10)
    columns = (rows + np.tile(np.arange(10) ** 5, 1_000_000)) % 1_000_000
    return scipy.sparse.csr_array((rng.random(len(rows)), (rows, columns)))


CALLS: dict[str, Callable[[], object]] = {
    "solve, 250,000 points": lambda: sb.solve_points(x, y),
    "solve, 64 dimensions": lambda: sb.solve_points(wide[0], wide[1]),
    "solve, small epsilon": lambda: sb.solve_points(x[:8000], y[:8000], epsilon=1e-3),
    "solve, grid": lambda: sb.solve_grid(image[0], image[1], normalize=True, epsilon=1e-5),
    "solve, sparse": lambda: sb.solve(sparse(), epsilon=1e-3),
    "batch": lambda: sb.solve_batch_points(x.reshape(500, -1, 3), y.reshape(500, -1, 3)),
    "divergence": lambda: sb.divergence(x, y, cost="l1"),
    "barycenter": lambda: sb.barycenter_grid(image, normalize=True),
    "bridge": lambda: sb.bridge(x, y),
    "choose_noise": lambda: sb.choose_noise([x, y, x], [0, 1, 2]),
    "apply": lambda: bridge().coupling.apply(y[:60_000]),
    "largest": lambda: bridge().coupling.largest(3),
    "gradients": lambda: bridge().coupling.grad_x,
    "rate": lambda: bridge().coupling.plain_rate(),
    "rounded": lambda: bridge().coupling.rounded(),
    "sample_pairs": lambda: bridge().coupling.sample_pairs(20_000_000),
    "map": lambda: bridge().coupling.map(x),
    "covariance": lambda: bridge().coupling.covariance(x),
    "drift": lambda: bridge().drift(0.5, x),
    "sample_paths": lambda: bridge().sample_paths(np.linspace(0, 1, 50), 1_000_000),
    "fates": lambda: course().fates(np.arange(60_000) % 20),
    "mixture draws": lambda: mixture.sample(30_000_000),
    "chains": lambda: sb.samplers.proximal(law, draws=2_000_000),
    "dense: gaussian bridge": lambda: sb.gaussian.bridge(0, 1, 0, 1, beta=square).entropy,
    "dense: dare": lambda: sb.riccati.solve_dare(square, 1, 1, 1),
    "dense: lyapunov": lambda: sb.riccati.solve_discrete_lyapunov(2 * square, 1),
}


def latency(call: Callable[[], object], delay: float) -> float | None:
    """None if the call ends before the signal."""
    timer = threading.Timer(delay, os.kill, (os.getpid(), signal.SIGINT))
    due = time.perf_counter() + delay
    try:
        timer.start()
        call()
        timer.cancel()
        timer.join()
    except KeyboardInterrupt:
        return time.perf_counter() - due
    return None


if __name__ == "__main__":
    bridge(), course(), sparse()
    for name, call in CALLS.items():
        if not sys.argv[1:] or any(word in name for word in sys.argv[1:]):
            found = [latency(call, delay) for delay in DELAYS]
            seconds = ("    -" if wait is None else f"{wait:5.2f}" for wait in found)
            print(f"{name:24}", *seconds, flush=True)
