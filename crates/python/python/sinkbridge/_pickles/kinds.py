"""The kind of each result, and what its state has beside that of its native class.

Users keep these, so a kind or a name never changes its meaning.
"""

from __future__ import annotations

from collections.abc import Callable
from typing import Any

from .. import _native, gaussian, riccati, samplers, sde, tables
from .._dynamic import chains, course, grid, noise, training
from .._inputs.labels import plain_labels
from .._transport import barycenter, batch, derivative, divergence, progress, solution
from ..dask import ClusterSolution
from . import State, register

# A result of these classes is made from its fields.
_RECORDS = {
    "Choice": course.Choice,
    "Derivative": derivative.Derivative,
    "FateDeviations": course.FateDeviations,
    "Fates": course.Fates,
    "NoiseChoice": noise.NoiseChoice,
    "Progress": progress.Progress,
    "RoundedPlan": solution.RoundedPlan,
    "Score": noise.Misfit,
    "TrainingBatch": training.TrainingBatch,
    "Transitions": course.Transitions,
    "Trial": noise.Trial,
    "WeightedPaths": course.WeightedPaths,
    "samplers.Chains": samplers.Chains,
    "tables.Fit": tables.Fit,
}


def _record(kind: str, cls: type) -> None:
    def save(result: Any) -> State:
        return {name: getattr(result, name) for name in cls.__annotations__}

    register(kind, cls, save, lambda state: cls(**state))


def _native_class(kind: str, cls: type) -> None:
    # A subclass has the state of its base.
    name = cls.__mro__[-2].__name__
    register(kind, cls, _native.state_of, lambda state: _native.from_state(name, state))


def _wrapper(
    kind: str,
    cls: type,
    native: type,
    shape: Callable[[Any], tuple[int, ...] | None] = lambda result: None,
    loads_as: type | None = None,
) -> None:
    """A class that is made from a `native` one, and from the `shape` of its grid if it has one."""

    def save(result: Any) -> State:
        labels = [plain_labels(axis) for axis in getattr(result, "_labels", ())]
        return {**_native.state_of(result._native), "grid": shape(result), "labels": labels}

    def load(state: State) -> Any:
        # A time course had no entry for a learnt reference before there were any.
        inner = _native.from_state(native.__name__, {"learnt": None} | state)
        result = (loads_as or cls)(inner) if state["grid"] is None else cls(inner, state["grid"])
        if labels := state.get("labels"):
            result._labels = [range(*axis) if isinstance(axis, tuple) else axis for axis in labels]
        return result

    register(kind, cls, save, load)


def _exception(kind: str, cls: type[Exception]) -> None:
    def load(state: State) -> Exception:
        error = cls(*state["arguments"])
        vars(error).update(state["attributes"])
        return error

    register(kind, cls, lambda error: {"arguments": error.args, "attributes": vars(error)}, load)


def _load_costs(state: State) -> Any:
    return getattr(_native.Costs, state.pop("form"))(**state)


def register_all() -> None:
    """Gives every result its pickle."""
    _wrapper("Solution", solution.Solution, _native.Solution)
    _wrapper("Solution", ClusterSolution, _native.Solution, loads_as=solution.Solution)
    _wrapper("GridSolution", solution.GridSolution, _native.Solution, lambda result: result.f.shape)
    _wrapper("BatchSolution", batch.BatchSolution, _native.Batch)
    _wrapper("Divergence", divergence.Divergence, _native.Divergence, lambda result: result._grid)
    _wrapper(
        "Barycenter",
        barycenter.Barycenter,
        _native.Barycenter,
        lambda result: result.histogram.shape,
    )
    _wrapper("TimeCourse", course.TimeCourse, _native.TimeCourse)
    _wrapper("GridBridge", grid.GridBridge, _native.GridBridge, lambda result: result._shape)
    register(
        "ChainBridge",
        chains.ChainBridge,
        lambda result: {**_native.state_of(result._native), "sparse": result._is_sparse},
        lambda state: chains.ChainBridge(_native.from_state("ChainBridge", state), state["sparse"]),
    )

    register("Costs", _native.Costs, _native.Costs.origin, _load_costs)
    _native_class("ContinuousBridge", _native.ContinuousBridge)
    for layer, module in ("gaussian", gaussian), ("riccati", riccati), ("sde", sde):
        for name in module.__all__:
            if isinstance(cls := getattr(module, name), type):
                _native_class(f"{layer}.{name}", cls)

    for kind, cls in _RECORDS.items():
        _record(kind, cls)

    _exception("ConvergenceError", solution.ConvergenceError)
    _exception("InfeasibleError", _native.InfeasibleError)
    _exception("samplers.MixingError", samplers.MixingError)
