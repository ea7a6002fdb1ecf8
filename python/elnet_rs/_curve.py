"""The cross-validated error along λ, and the choices that are read from it."""

from typing import NamedTuple

import numpy as np

from ._arrays import Floats, Indices

# An error that falls by less than this share over the end of the grid has levelled off.
LEVEL = 1e-3


class Curve(NamedTuple):
    """Per λ. The slopes are counted in the fit on all rows."""

    lambdas: Floats
    mean: Floats
    standard_error: Floats
    n_nonzero: Indices

    def first(self, count: int | None) -> Curve:
        return Curve._make(values[:count] for values in self)


def lowest(curves: list[Curve]) -> Curve:
    """At each λ, the best of several curves on one grid."""
    if len(curves) == 1:
        return curves[0]
    means = np.array([curve.mean for curve in curves])
    best = np.where(np.isnan(means), np.inf, means).argmin(axis=0), np.arange(means.shape[1])
    errors = np.array([curve.standard_error for curve in curves])
    return curves[0]._replace(mean=means[best], standard_error=errors[best])


def choose(lambdas: Floats, mean: Floats, standard_error: Floats) -> tuple[int, int]:
    """Where the error is least, and the largest λ within one standard error of that."""
    if np.isnan(mean).all():
        raise ValueError("measure gave NaN at every lambda")

    def largest_within(limit: float) -> int:
        return int(np.where(mean <= limit, lambdas, -1).argmax())

    best = largest_within(np.nanmin(mean))
    return best, largest_within(mean[best] + np.nan_to_num(standard_error[best]))


def still_falling(lambdas: Floats, errors: Floats, best: int) -> bool:
    order = np.argsort(lambdas)
    if len(order) < 2 or not 0 < lambdas[best] == lambdas[order[0]]:
        return False
    earlier = errors[order[max(len(order) // 10, 1)]]
    return bool(earlier - errors[best] > LEVEL * abs(earlier))
