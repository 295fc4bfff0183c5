"""The error and the time of `fit_bridge` on pairs with a known bridge. See docs/performance.md."""

from __future__ import annotations

import argparse
import fnmatch
import time
from collections.abc import Callable, Iterator
from typing import Any

import numpy as np
from lightsb import LightSB
from pairs import Blocks, Clusters, Pair, line, ring, unexplained

import sinkbridge as sb

QUERIES = 300


def pairs(shift: int) -> Iterator[tuple[str, Pair]]:
    for dimension, noise in (2, 1), (16, 0.1), (16, 10), (64, 1), (128, 1), (2, 0.1), (8, 1):
        yield f"round-{dimension}-{noise}", Clusters(dimension, noise, dimension + shift)
    for dimension, noise in (16, 1), (64, 1), (4, 0.3), (32, 0.1):
        yield f"rotated-{dimension}-{noise}", Clusters(dimension, noise, dimension + shift, True)
    uneven = [line(name) for name in ("peak", "skew", "wall", "wells")]
    for name, blocks, noise in [
        ("wall-1", uneven[2:3], 0.3),
        ("ring-2", [ring()], 1),
        ("ring-2", [ring()], 0.1),
        ("ring-8", [ring(), *uneven[1:2] * 6], 0.5),
        ("uneven-4", uneven, 0.3),
        ("uneven-16", uneven * 4, 1),
        ("skew-32", uneven[1:2] * 32, 0.3),
    ]:
        yield f"{name}-{noise}", Blocks(blocks, noise, shift)


def timed(call: Callable[..., Any], *arguments: Any, **options: Any) -> tuple[Any, float]:
    """The result of a call, and its time."""
    start = time.perf_counter()
    return call(*arguments, **options), time.perf_counter() - start


def measure(pair: Pair, count: int, rng: np.random.Generator) -> list[float]:
    """The error of each entrant on one draw of the samples, and then the times of two of them."""
    x, y, new = pair.source(count, rng), pair.target(count, rng), pair.source(QUERIES, rng)
    half = sb.solve_points(x[: count // 2], y[: count // 2], epsilon=2 * pair.noise)
    whole, finite_time = timed(sb.solve_points, x, y, epsilon=2 * pair.noise)
    fitted, fitted_time = timed(sb.fit_bridge, x, y, noise=pair.noise)
    moments = [(finite.map(new), finite.covariance(new)) for finite in (half, whole)]
    moments += [LightSB(x, y, pair.noise, rate, rng).moments_given(new) for rate in (1e-2, 1e-3)]
    true, moments = pair.moments_given(new), [*moments, fitted.moments_given(new)]
    return [*(unexplained(true, found, y) for found in moments), finite_time, fitted_time]


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("pattern", nargs="?", default="*", help="names of pairs, with wildcards")
    parser.add_argument("--points", type=int, default=10_000)
    parser.add_argument("--draws", type=int, default=4, help="samples of each pair to average over")
    parser.add_argument("--seed", type=int, default=0, help="changes the pairs and their samples")
    args, ratios = parser.parse_args(), []
    print("| pair | finite, half | finite | LightSB | fit | time | over finite |")
    for name, pair in pairs(args.seed):
        if not fnmatch.fnmatch(name, args.pattern):
            continue
        rng = np.random.default_rng([args.seed, 1])
        means = np.mean([measure(pair, args.points, rng) for _ in range(args.draws)], axis=0)
        half, whole, fast, slow, ours, finite_time, fitted_time = means
        errors = " | ".join(f"{error:.2g}" for error in (half, whole, min(fast, slow), ours))
        times = f"{fitted_time:.2g} s | {fitted_time / finite_time:.1f}"
        print(f"| {name} | {errors} | {times} |", flush=True)
        ratios.append([ours / min(finite, fast, slow) for finite in (half, whole)])
    print("Over the better peer, with the finite solver on half of the points and on all:")
    print("geometric means", np.exp(np.log(ratios).mean(0)), "worst", np.max(ratios, 0))


if __name__ == "__main__":
    main()
