"""Gaussian mixtures as the ends of a bridge."""

from __future__ import annotations

from typing import Any, Protocol

import numpy as np

from .._inputs.frames import Columns, column_names, column_order
from ..gaussian import Gaussian, Mixture


class FittedMixture(Protocol):
    """A `GaussianMixture` or `BayesianGaussianMixture` of scikit-learn."""

    covariance_type: str
    weights_: Any
    means_: Any
    covariances_: Any


def as_mixture(name: str, value: object, known: Columns) -> Mixture | None:
    """`value`, if it is a Gaussian law or a mixture, in the order of the `known` columns."""
    if isinstance(value, Mixture | Gaussian):
        return value if isinstance(value, Mixture) else Mixture([1], [value])
    if not hasattr(value, "covariance_type"):
        return None
    if not hasattr(value, "means_"):
        raise ValueError(f"{name} is a mixture that has not been fitted")
    fit: Any = value
    means, covariances = np.asarray(fit.means_), np.asarray(fit.covariances_)
    if fit.covariance_type == "tied":
        covariances = np.array([covariances] * len(means))
    elif fit.covariance_type == "diag":
        covariances = np.array([np.diag(variances) for variances in covariances])
    if (places := column_order(name, column_names(fit), known)) is not None:
        means = means[:, places]
        # A spherical covariance is one number, in any order of the columns.
        if covariances.ndim == 3:
            covariances = covariances[:, places][:, :, places]
    return Mixture(fit.weights_, [Gaussian(*law) for law in zip(means, covariances, strict=True)])
