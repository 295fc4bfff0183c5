"""One batch of bridge matching: a partner for each source, and a state and a drift for each."""

from __future__ import annotations

from typing import Any, ClassVar

import numpy as np
from transport import MANY, Points, Run, float_type


class Training(Points):
    """The clouds are in float32. The judge checks each drift against its state and partner."""

    PEERS: ClassVar = ["pot32", "pot64", "pot-exact64"]

    def entrant(self, name: str) -> Run:
        x, y = self.x.astype(np.float32), self.y.astype(np.float32)
        if name == "sinkbridge":
            import sinkbridge

            return lambda: sinkbridge.training_batch(x, y, epsilon=self.epsilon, tol=self.tol)[:4]
        import ot

        rng, dtype = np.random.default_rng(0), float_type(name)
        a, b, stop = self.a.astype(dtype), self.b.astype(dtype), self.tol / np.sqrt(len(y))

        def run() -> Any:
            costs = ot.dist(x, y).astype(dtype, copy=False)
            if "exact" in name:
                plan = ot.emd(a, b, costs)
            else:
                plan = ot.sinkhorn(a, b, costs, self.epsilon, numItermax=MANY, stopThr=stop)
            if not np.abs(plan.sum(0) - b).sum() + np.abs(plan.sum(1) - a).sum() <= 2 * self.tol:
                raise RuntimeError("the plan misses its marginals")
            sums = plan.cumsum(1)
            partners = (sums < rng.random((len(x), 1), np.float32) * sums[:, -1:]).sum(1)
            t, ends = rng.random((len(x), 1), np.float32), y[partners]
            normals = rng.standard_normal(x.shape, np.float32)
            z = x + t * (ends - x) + np.sqrt(self.epsilon / 2 * t * (1 - t)) * normals
            return t[:, 0], z, (ends - z) / (1 - t), partners

        return run

    def error(self, answer: Any) -> float:
        t, z, drift, partners = answer
        misses = z + (1 - t[:, None]) * drift - self.y[partners]
        return float(np.abs(misses).max() / np.abs(self.y).max())


KINDS: dict[str, Any] = {"training": Training}
