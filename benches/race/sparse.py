"""Sparse costs, against plain scaling with SciPy's sparse products."""

from __future__ import annotations

from pathlib import Path
from typing import Any, ClassVar

import numpy as np
from scipy.sparse import csr_array
from transport import Run


class Sparse:
    """`n` rows of `pairs` pairs with uniform costs, anywhere or within `reach` of the diagonal.

    The marginals are those of a random plan on these pairs, so a solution exists.
    """

    PEERS: ClassVar = ["scipy"]

    def __init__(self, case: dict[str, Any], _data: list[Path]) -> None:
        rng, n, pairs = np.random.default_rng(case.get("seed", 0)), case["n"], case["pairs"]
        # One column from each of `pairs` stretches, so that none is drawn twice.
        stretch = case.get("reach", n) // pairs
        columns = rng.integers(stretch, size=(n, pairs), dtype=np.int32)
        columns += np.arange(n, dtype=np.int32)[:, None]
        columns += np.arange(pairs, dtype=np.int32) * stretch
        columns %= n
        columns.sort(axis=1)
        starts = np.arange(n + 1, dtype=np.int32) * pairs
        self.costs = csr_array((rng.random(n * pairs), columns.ravel(), starts), shape=(n, n))
        self.a, self.b = self.costs.sum(1), self.costs.sum(0)
        self.a, self.b = self.a / self.a.sum(), self.b / self.b.sum()
        rng.random(out=self.costs.data)
        self.epsilon, self.tol = case["epsilon"], case["tol"]

    def kernel(self) -> Any:
        entries = np.exp(self.costs.data * (-1 / self.epsilon))
        return csr_array((entries, self.costs.indices, self.costs.indptr), shape=self.costs.shape)

    def entrant(self, name: str) -> Run:
        """It returns the scalings u and v of the kernel."""
        return self.scale if name == "scipy" else self.solve

    def solve(self) -> Any:
        import sinkbridge

        found = sinkbridge.solve(self.costs, self.a, self.b, epsilon=self.epsilon, tol=self.tol)
        return self.a * np.exp(found.f / self.epsilon), self.b * np.exp(found.g / self.epsilon)

    def scale(self) -> Any:
        kernel, v = self.kernel(), self.b
        while True:
            u = self.a / (kernel @ v)
            sums = kernel.T @ u
            if np.abs(v * sums - self.b).sum() <= self.tol:
                return u, v
            v = np.divide(self.b, sums, out=np.zeros_like(sums), where=sums > 0)

    def error(self, answer: Any) -> float:
        (u, v), kernel = answer, self.kernel()
        return float(
            np.abs(u * (kernel @ v) - self.a).sum() + np.abs(v * (kernel.T @ u) - self.b).sum()
        )


KINDS: dict[str, Any] = {"sparse": Sparse}
