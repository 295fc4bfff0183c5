"""N-way tables, judged by their margins and against a tight plain fit."""

from __future__ import annotations

from pathlib import Path
from typing import Any, ClassVar

import numpy as np
from algebra import Run


class Table:
    """An N-way table fitted to all its two-way margins; the error is the worst relative L1 miss."""

    PEERS: ClassVar = ["ipfn", "numpy"]

    def __init__(self, case: dict[str, Any], data: list[Path]) -> None:
        rng, shape = np.random.default_rng(case.get("seed", 0)), case["shape"]
        self.pairs = [(i, j) for j in range(len(shape)) for i in range(j)]
        truth = rng.gamma(2.0, size=shape)
        for pair in self.pairs:
            truth *= np.exp(0.7 * rng.standard_normal(self.margin(truth, pair, keep=True).shape))
        self.seed, self.tol = rng.gamma(2.0, size=shape), case["tol"]
        self.totals = [self.margin(truth, pair) for pair in self.pairs]

    @staticmethod
    def margin(table: np.ndarray, axes: tuple[int, int], keep: bool = False) -> np.ndarray:
        return np.asarray(table.sum(tuple(set(range(table.ndim)) - set(axes)), keepdims=keep))

    def entrant(self, name: str) -> Run:
        if name == "sinkbridge":
            import sinkbridge as sb

            return lambda: (
                sb.ipf(
                    self.seed, list(zip(self.pairs, self.totals, strict=True)), tol=self.tol
                ).table
            )
        if name == "ipfn":
            from ipfn.ipfn import ipfn

            axes = [list(pair) for pair in self.pairs]
            return lambda: ipfn(
                self.seed.copy(), self.totals, axes, convergence_rate=self.tol, rate_tolerance=0
            ).iteration()
        return lambda: self.by_broadcasting(self.tol)

    def by_broadcasting(self, tol: float) -> np.ndarray:
        table, worst = self.seed.copy(), np.inf
        while worst > tol:
            worst = 0.0
            for pair, totals in zip(self.pairs, self.totals, strict=True):
                sums = self.margin(table, pair, keep=True)
                worst = max(worst, np.abs(sums.ravel() - totals.ravel()).sum() / totals.sum())
                table *= totals.reshape(sums.shape) / sums
        return np.asarray(table)

    def error(self, table: np.ndarray) -> float:
        misses = [
            np.abs(self.margin(table, p) - t).sum() / t.sum()
            for p, t in zip(self.pairs, self.totals, strict=True)
        ]
        # Many tables have these margins; only one comes from the seed.
        fit = self.by_broadcasting(1e-12)
        return float(max(*misses, np.abs(table - fit).sum() / fit.sum() / 100))


KINDS: dict[str, Any] = {"table": Table}
