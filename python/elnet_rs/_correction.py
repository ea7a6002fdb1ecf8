"""The correction of Zou and Hastie (2005), which undoes the ridge part's shrinkage."""

import warnings

import numpy as np

from . import _core
from ._arrays import Floats
from ._models import Models
from ._path import Path
from ._warnings import CorrectionWarning


def corrected(problem: _core.Problem, path: Path, ridges: Floats, full: bool, eps: float) -> Path:
    """`path` with corrected models and their R², where `ridges` is λ(1 − α) for each.

    The paper multiplies slopes by 1 + λ(1 − α), for columns of variance 1. In general a column of
    variance v and ridge weight m is shrunk by 1 + m/v, but undoing all of that would blow up the
    slope of a column with next to no variance: hence the floor under v. Correlated columns are shrunk
    less than that, so unless it is `full`, the correction stops where the training error is least.
    """
    if not np.count_nonzero(ridges):
        return path._replace(correction_share=np.ones(len(ridges)))
    variances, scales, ridge_weights = problem.column_stats()
    floored = np.maximum(variances, scales**2 * problem.mean_weight)
    shrinkage = np.divide(
        ridge_weights, floored, out=np.zeros(len(floored)), where=ridge_weights > 0
    )

    models = path.models
    factors = 1 + shrinkage[models.columns] * ridges.repeat(models.n_nonzero)
    target = models._replace(values=models.values * factors)
    moved, r_squared, shares, statuses = problem.move_towards(models, target, full, eps)
    return path._replace(
        models=Models(*moved),
        r_squared=r_squared,
        correction_share=shares,
        statuses=np.maximum(path.statuses, statuses),
    )


def warn_if_overshooting(lambdas: Floats, r_squared: Floats, stacklevel: int) -> None:
    if (worse := r_squared < -1e-9).any():
        warnings.warn(
            f"at {worse.sum()} of {len(lambdas)} lambdas (worst: {lambdas[r_squared.argmin()]:.4g}) the "
            "corrected slopes fit the training data worse than no slopes at all. The full correction "
            "overshoots when alpha is small and columns are correlated: use correction=True or False",
            CorrectionWarning,
            stacklevel=stacklevel + 1,
        )
