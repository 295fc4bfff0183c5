"""What the pickle of each result holds. The states of native results are in `src/saved`.

Users keep these, so a kind or a name never changes its meaning.
"""

from __future__ import annotations

from collections.abc import Callable
from typing import Any

from . import _native, gaussian, riccati, samplers, sde, tables
from ._dynamic.course import Choice, FateDeviations, Fates, TimeCourse, Transitions, WeightedPaths
from ._dynamic.noise import Misfit, NoiseChoice, Trial
from ._dynamic.training import TrainingBatch
from ._inputs.labels import plain_labels
from ._pickles import State, register
from ._transport.barycenter import Barycenter
from ._transport.batch import BatchSolution
from ._transport.divergence import Divergence
from ._transport.progress import Progress
from ._transport.solution import ConvergenceError, GridSolution, RoundedPlan, Solution
from .dask import ClusterSolution


def _native_class(kind: str, cls: type) -> None:
    register(kind, cls, _native.state_of, lambda state: _native.from_state(cls.__name__, state))


def _wrapper(
    kind: str,
    cls: type,
    native: type,
    grid: Callable[[Any], tuple[int, ...] | None] = lambda result: None,
    loads_as: type | None = None,
) -> None:
    """A class that is made from a `native` one, and from the shape of its `grid` if it has one."""

    def save(result: Any) -> State:
        labels = [plain_labels(own) for own in getattr(result, "_labels", ())]
        return {**_native.state_of(result._native), "grid": grid(result), "labels": labels}

    def load(state: State) -> Any:
        own = _native.from_state(native.__name__, state)
        result = (loads_as or cls)(own) if state["grid"] is None else cls(own, state["grid"])
        if labels := state.get("labels"):
            result._labels = [range(*own) if isinstance(own, tuple) else own for own in labels]
        return result

    register(kind, cls, save, load)


def _record(kind: str, cls: type, fields: str) -> None:
    """A class that is made from its `fields`."""
    names = fields.split()
    register(
        kind,
        cls,
        lambda result: {name: getattr(result, name) for name in names},
        lambda state: cls(**{name: state[name] for name in names}),
    )


def _exception(kind: str, cls: type[Exception]) -> None:
    def load(state: State) -> Exception:
        error = cls(*state["arguments"])
        vars(error).update(state["attributes"])
        return error

    register(kind, cls, lambda error: {"arguments": error.args, "attributes": vars(error)}, load)


def register_all() -> None:
    """Gives every result its pickle."""
    _wrapper("Solution", Solution, _native.Solution)
    _wrapper("Solution", ClusterSolution, _native.Solution, loads_as=Solution)
    _wrapper("GridSolution", GridSolution, _native.Solution, lambda own: own.f.shape)
    _wrapper("BatchSolution", BatchSolution, _native.Batch)
    _wrapper("Divergence", Divergence, _native.Divergence, lambda own: own._grid)
    _wrapper("Barycenter", Barycenter, _native.Barycenter, lambda own: own.histogram.shape)
    _wrapper("TimeCourse", TimeCourse, _native.TimeCourse)

    _native_class("Costs", _native.Costs)
    _native_class("ContinuousBridge", _native.ContinuousBridge)
    for layer, module in ("gaussian", gaussian), ("riccati", riccati), ("sde", sde):
        for name in module.__all__:
            if isinstance(cls := getattr(module, name), type):
                _native_class(f"{layer}.{name}", cls)

    _record("RoundedPlan", RoundedPlan, "solution lower upper factors remainders")
    _record("Progress", Progress, "iterations epsilon stage_epsilon marginal_error")
    _record("Fates", Fates, "probabilities types")
    _record("FateDeviations", FateDeviations, "deviations types")
    _record("WeightedPaths", WeightedPaths, "paths weights")
    _record("Choice", Choice, "factor range shape summary")
    _record("Transitions", Transitions, "table earlier later")
    _record("NoiseChoice", NoiseChoice, "shape noise_factor mean trials")
    _record("Trial", Trial, "paths interpolations independent nearest")
    _record("Score", Misfit, "energy variance")  # A stored kind keeps its name.
    _record("TrainingBatch", TrainingBatch, "t z drift partners epsilon noise")
    _record("tables.Fit", tables.Fit, "table marginal_error margin_errors iterations")
    _record(
        "samplers.Chains",
        samplers.Chains,
        "draws r_hat ess acceptance_rate evaluations loops_per_draw",
    )

    _exception("ConvergenceError", ConvergenceError)
    _exception("InfeasibleError", _native.InfeasibleError)
    _exception("samplers.MixingError", samplers.MixingError)
