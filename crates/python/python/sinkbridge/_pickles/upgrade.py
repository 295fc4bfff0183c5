"""Brings up to date a state of version 1 or 2, in which the values of the libraries were dicts."""

from __future__ import annotations

import struct
from typing import Any

import numpy as np

from .. import _native, gaussian

State = dict[str, Any]


def upgraded(kind: str, old: State) -> State:
    """The results within `old` have been opened already."""
    old, new = {name: _with_named_form(entry) for name, entry in old.items()}, State()
    match kind:
        case "Solution" | "GridSolution":
            new["solved"] = _encode(_solution(old["solved"]))
        case "BatchSolution":
            new["solved"] = _encode([lists and _solution(lists) for lists in old["solved"]])
        case "Divergence":
            within = [_solution(old["within_source"]), _solution(old["within_target"])]
            new["solved"] = _encode({"across": _solution(old["across"]), "within": within})
        case "Barycenter":
            new["value"] = _encode(_barycenter(old["solved"]))
        case "Costs" if old["form"] == "leg":
            costs = _encode(old | {"whitened": {"x": old["whitened_x"], "y": old["whitened_y"]}})
            return {"form": "between_snapshots", "costs": costs, "columns": old["columns"]}
        case "ContinuousBridge":
            new = _continuous_bridge(old)
        case "TimeCourse":
            new = _time_course(old)
        case "sde.DynamicBridge":
            new = _dynamic_bridge(old)
        case "sde.LinearSde" if old["form"] == "chosen":
            new = {"arguments": {"noise": _encode(old["noise"])}, "settled": None}
        case "gaussian.Gaussian":
            new["value"] = _encode(_gaussian(old["mean"], old["cov"]))
        case "gaussian.Mixture":
            with np.errstate(divide="ignore"):
                weights = {"log_probabilities": np.log(old["weights"])}
            new["value"] = _encode(old | {"weights": weights})
        case "riccati.GeneralMap":
            new["value"] = _encode({"steps": 1, "rounded": False} | old)
        case _ if kind.startswith(("gaussian.", "riccati.")):
            new["value"] = _encode(old)
    return old | new


def _with_named_form(entry: Any) -> Any:
    """A covariance that was a multiple of the identity had no name for its form."""
    is_isotropic = isinstance(entry, dict) and entry.keys() == {"variance", "dimension"}
    return {"isotropic": entry} if is_isotropic else entry


def _gaussian(mean: Any, form: State) -> State:
    if "isotropic" in form:
        matrix = form["isotropic"]["variance"] * np.eye(len(mean))
    else:
        matrix = form["factor"] @ form["factor"].T if "factor" in form else form["matrix"]
    return {"mean": mean, "covariance": matrix, "made_from": form}


def _numbers(lists: State, names: str, prefix: str = "") -> State:
    """Solutions and barycenters were flat lists of floats by name. These `names` had one each."""
    return {name: lists[prefix + name].item() for name in names.split()}


def _history(lists: State) -> list[State]:
    names = "iterations", "epsilon", "stage_epsilon", "marginal_error"
    rows = lists["history"].reshape(-1, len(names))
    return [dict(zip(names, (int(row[0]), *row[1:]), strict=True)) for row in rows]


def _barycenter(lists: State) -> State:
    figures = _numbers(lists, "epsilon fitted_epsilon marginal_error")
    return lists | figures | {"debiased": bool(lists["debiased"][0]), "history": _history(lists)}


def _marginals(lists: State, prefix: str) -> State:
    marginals: State = {"penalty": {"relative": False}, "symmetric": False}
    for index, side in enumerate(("source", "target")):
        marginals["penalty"][side] = lists[f"{prefix}penalty"][index]
        marginals[side] = {
            "shares": lists[f"{prefix}{side}_shares"],
            "total": lists[f"{prefix}totals"][index],
            "normalized_from": next(iter(lists[f"{prefix}{side}_scale"]), None),
        }
    return marginals


def _dual(lists: State, prefix: str) -> State:
    f, g = lists[f"{prefix}source_potential"], lists[f"{prefix}target_potential"]
    return {"f": f, "g": g} | _numbers(lists, "value transport_cost", prefix)


def _solution(lists: State) -> State:
    new = _numbers(lists, "epsilon fitted_epsilon marginal_error row_error")
    new |= {"marginals": _marginals(lists, ""), "dual": _dual(lists, "")}
    new |= {"history": _history(lists), "unbalanced": None, "centred": None, "checksums": None}
    if "log_mass" in lists:
        new["unbalanced"] = _numbers(lists, "log_mass") | {
            "given": _marginals(lists, "given_"),
            "potentials": [lists[f"unbalanced_{side}_potential"] for side in ("source", "target")],
            "offsets": lists["offsets"],
            "stranded": [lists[f"stranded_{side}"].astype(int) for side in ("sources", "targets")],
        }
    if "centres" in lists:
        new["centred"] = {"Centres": np.split(lists["centres"], 2)}, _dual(lists, "centred_")
    if "centring_offsets" in lists:
        offsets = np.split(lists["centring_offsets"], [len(lists["source_shares"])])
        new["centred"] = {"Offsets": offsets}, _dual(lists, "centred_")
    for name in lists.keys() & {"dense_checksums", "sparse_checksums"}:
        new["checksums"] = {
            "sparse": name == "sparse_checksums",
            "rows": lists[name].astype(np.int64),
        }
    return new


def _continuous_bridge(old: State) -> State:
    parts = dict(
        zip(("mean_error", "covariance_error", "potential_error"), old["errors"], strict=True)
    )
    parts |= {"reference": old["reference"], "solution": _solution(old["solved"])}
    marginals = []
    for name in "source", "target":
        parts[name] = side = old[name]
        marginals.append((side.pop("potential"), side.pop("given_points")))
        if side["grid"]:
            side["grid"]["indices"] = side["grid"]["indices"].reshape(-1, 3)
    return {"marginals": marginals, "parts": _encode(parts)}


def _leg(coupling: Any) -> tuple[State, bytes]:
    """The whitened points of a `Solution` between two snapshots, and its encoded solution."""
    x, y = coupling._native.costs.solver_points()
    return {"x": x, "y": y}, _native.state_of(coupling._native)["solved"]


def _dynamic_bridge(old: State) -> State:
    couplings, clouds, times = old["couplings"], old["clouds"], old["times"]
    if not clouds:
        ends = "Gaussian laws" if isinstance(couplings[0], gaussian.Bridge) else "mixtures"
        return {"ends": ends, "legs": _encode([{"coupling": couplings[0]}])}
    legs = []
    for index, (whitened, solution) in enumerate(map(_leg, couplings)):
        kernel = old["reference"].transition(times[index], times[index + 1])
        costs = {
            "x": clouds[index],
            "y": clouds[index + 1],
            "transition": kernel,
            "whitened": whitened,
        }
        legs.append({"coupling": {"costs": costs, "solution": solution}, "reference": kernel})
    return {"ends": "clouds", "legs": _encode(legs)}


def _time_course(old: State) -> State:
    costs = [coupling._native.costs.origin() for coupling in old["couplings"]]
    # Version 1 had only whitened points and no sizes. Its lineages followed the product of plans.
    has_points = all(leg["form"] == "between_snapshots" for leg in costs)
    parts = {
        "times": old["times"],
        "shares": old["shares"],
        "sizes": old.get("sizes", np.ones(len(old["times"]))),
        "legs": list(map(_leg, old["couplings"])),
        "leg_costs": [leg["costs"] for leg in costs] if has_points else None,
        "markov": old.get("markov", True),
    }
    return (
        {"choices": (None, None), "columns": costs[0]["columns"]} | old | {"parts": _encode(parts)}
    )


def _encode(value: Any) -> bytes:
    """`value` in MessagePack. Bytes and native results within it are in that format already."""
    match value:
        case None | bool():
            return {None: b"\xc0", False: b"\xc2", True: b"\xc3"}[value]
        case int():
            return struct.pack(">Bq", 0xD3, value)
        case float():
            return struct.pack(">Bd", 0xCB, value)
        case str():
            return struct.pack(">BI", 0xDB, len(value.encode())) + value.encode()
        case bytes():
            return value
        case np.ndarray():
            return _encode(value.tolist())
        case list() | tuple():
            return struct.pack(">BI", 0xDD, len(value)) + b"".join(map(_encode, value))
        case dict():
            entries = (_encode(name) + _encode(field) for name, field in value.items())
            return struct.pack(">BI", 0xDF, len(value)) + b"".join(entries)
    return bytes(_native.state_of(value)["value"])
