"""Check that sinkbridge gives the numbers of POT and OTT-JAX, on each feature that they share."""

from __future__ import annotations

import sys
import warnings
from typing import Any

import translations
from everyday import KINDS, gap

AGREEMENT = 1e-7
CLOUDS = {
    "x": "cells_embryoid_t0",
    "y": "cells_embryoid_t1",
    "n": 120,
    "epsilon": 0.05,
    "stop": 1e-12,
    "tol": AGREEMENT,
}
PICTURES = {"pictures": ["grey_a", "grey_b", "grey_c"], "step": 16, "stop": 1e-11, "tol": 1e-8}
BOTH = ["pot64", "ott-log64"]
CHECKS: list[tuple[str, dict[str, Any], list[str]]] = [
    *[
        ("cost", CLOUDS | {"cost": cost}, BOTH)
        for cost in ("sqeuclidean", "euclidean", "l1", "cosine")
    ],
    ("unbalanced", CLOUDS | {"rho": [0.5, 5]}, BOTH),
    ("divergence", CLOUDS | {"gradient": True}, BOTH),
    ("map", CLOUDS, BOTH),
    ("largest", CLOUDS, BOTH),
    *[
        (
            "barycenter",
            PICTURES | {"epsilon": 4e-3, "dense": dense, "debias": debias},
            ["pot64", "ott64"],
        )
        for dense in (False, True)
        for debias in (False, True)
    ],
]


def main() -> int:
    warnings.simplefilter("ignore")
    worst = 0.0
    for kind, case, peers in CHECKS:
        problem = KINDS[kind](case, [])
        ours = problem.entrant("sinkbridge")()
        variant = {key: case[key] for key in ("cost", "rho", "dense", "debias") if key in case}
        for peer in peers:
            error = gap(problem.entrant(peer)(), ours)
            print(f"{kind:11} {variant!s:36} {peer:10} differs by {error:.1e}", flush=True)
            worst = max(worst, error) if error <= AGREEMENT else float("inf")
    for expression, peer, error in translations.gaps():
        print(f"{expression:48} {peer:10} differs by {error:.1e}", flush=True)
        worst = max(worst, error) if error <= AGREEMENT else float("inf")
    return 0 if worst <= AGREEMENT else 1


if __name__ == "__main__":
    sys.exit(main())
