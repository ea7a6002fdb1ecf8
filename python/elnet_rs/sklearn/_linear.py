"""Squared error at one penalty."""

from typing import Any, Self

import numpy as np
from numpy.typing import NDArray
from sklearn import linear_model

from .._options import Options
from .._path import Path
from ._base import Estimator
from ._input import Training, training
from ._parameters import constraints
from ._paths import enet_path
from ._solving import coefficients, spread, steps


class LeastSquares(Estimator):
    """The estimators whose prediction is the linear predictor itself."""

    dual_gap_: Any
    path = staticmethod(enet_path)

    def predict(self, X: Any) -> NDArray[np.floating[Any]]:
        """Predictions for `X`. The columns of a frame are matched by name."""
        links = self._links(X)
        return links[:, 0] if np.ndim(self.coef_) == 1 else links

    def _keep_fits(self, fits: list[tuple[Training, Path, int]], flat: bool) -> None:
        """Sets the fitted attributes from the (data, path, index of λ) of each separate fit."""
        dense = np.vstack([coefficients(path.models.take([k]))[0] for _, path, k in fits])
        self._keep(dense, fits[0][0], flat)
        counts = [steps(path)[k] for _, path, k in fits]
        gaps = [path.gaps[k] * spread(given, self.fit_intercept) for given, path, k in fits]
        bounds = np.array(gaps, self.coef_.dtype)
        self.n_iter_, self.dual_gap_ = (counts, bounds) if fits[1:] else (counts[0], bounds[0])
        if not self.fit_intercept:
            self.intercept_ = 0.0


def require_tasks(given: Training, instead: str) -> None:
    if given.y.ndim != 2:
        raise ValueError(
            f"y must have a column per task, but has shape {given.y.shape}. "
            f"For mono-task outputs, use {instead}"
        )


class ElasticNet(LeastSquares, linear_model.ElasticNet):
    """The elastic net at one penalty; y may have several columns, which are fitted one by one.

    `precompute`, `copy_X`, `random_state` and `selection` are accepted and change nothing: X is
    never modified, and the solver picks its own route. The fitted attributes are scikit-learn's;
    `dual_gap_` is the certificate's bound on the gap.

    Args:
        alpha: The penalty λ.
        l1_ratio: The mix: 0 is ridge and 1 the lasso.
        fit_intercept: Whether to fit an intercept.
        max_iter: The solver's `maxit`.
        tol: The solver's `eps`, but never more than 1e-7.
        warm_start: Whether to start from the last `coef_`.
        positive: Whether to keep the slopes non-negative.
        penalty_factor: As for `elnet`.
        lower: As for `elnet`.
        upper: As for `elnet`.
        solver: `"auto"`, `"lars"`, `"dal"`, or the result of an `en_options_*` function.
        standardize: As for `elnet`: `"x"` is the fit after a `StandardScaler`, with `coef_` on the
            scale of X. `True` also divides the ridge term by the standard deviation of y.
    """

    def __init__(
        self,
        alpha: float = 1.0,
        *,
        l1_ratio: float = 0.5,
        fit_intercept: bool = True,
        precompute: Any = False,
        max_iter: int = 1000,
        copy_X: bool = True,
        tol: float = 1e-4,
        warm_start: bool = False,
        positive: bool = False,
        random_state: Any = None,
        selection: str = "cyclic",
        penalty_factor: Any = None,
        lower: Any = None,
        upper: Any = None,
        solver: str | Options = "auto",
        standardize: bool | str = False,
    ) -> None:
        self._store(locals())

    _parameter_constraints = constraints(__init__, linear_model.ElasticNet)

    def fit(self, X: Any, y: Any, sample_weight: Any = None, check_input: bool = True) -> Self:
        """Fit the model. The input is always checked, whatever `check_input` says."""
        self._validate_params()
        given = training(self, X, y, sample_weight)
        y = given.y
        targets = list(y.T) if y.ndim == 2 and y.shape[1] else [y]
        previous, fits = self._previous(len(targets), given), []
        for k, target in enumerate(targets):
            one, start = given._replace(y=target), None if previous is None else previous[k]
            fits.append((one, self._solve(one, self.alpha, self.l1_ratio, start), 0))
        self._keep_fits(fits, flat=len(fits) == 1)
        if y.ndim == 2 and self.fit_intercept:
            self.intercept_ = np.atleast_1d(self.intercept_)
        return self


class Lasso(ElasticNet, linear_model.Lasso):
    """`ElasticNet` at `l1_ratio=1`."""

    l1_ratio = 1.0

    def __init__(
        self,
        alpha: float = 1.0,
        *,
        fit_intercept: bool = True,
        precompute: Any = False,
        max_iter: int = 1000,
        copy_X: bool = True,
        tol: float = 1e-4,
        warm_start: bool = False,
        positive: bool = False,
        random_state: Any = None,
        selection: str = "cyclic",
        penalty_factor: Any = None,
        lower: Any = None,
        upper: Any = None,
        solver: str | Options = "auto",
        standardize: bool | str = False,
    ) -> None:
        self._store(locals())

    _parameter_constraints = constraints(__init__, linear_model.Lasso)


class MultiTaskElasticNet(LeastSquares, linear_model.MultiTaskElasticNet):
    """The elastic net for several targets, which all use the same columns.

    The parameters are those of `ElasticNet`.
    """

    def __init__(
        self,
        alpha: float = 1.0,
        *,
        l1_ratio: float = 0.5,
        fit_intercept: bool = True,
        max_iter: int = 1000,
        copy_X: bool = True,
        tol: float = 1e-4,
        warm_start: bool = False,
        random_state: Any = None,
        selection: str = "cyclic",
        standardize: bool | str = False,
    ) -> None:
        self._store(locals())

    _parameter_constraints = constraints(__init__, linear_model.MultiTaskElasticNet)

    def fit(self, X: Any, y: Any, sample_weight: Any = None) -> MultiTaskElasticNet:
        """Fit the model to the n × K targets `y`."""
        self._validate_params()
        given = training(self, X, y, sample_weight)
        require_tasks(given, "ElasticNet")
        start = self._previous(given.y.shape[1], given)
        path = self._solve(given, self.alpha, self.l1_ratio, start)
        self._keep_fits([(given, path, 0)], flat=False)
        self.eps_ = self.tol * len(given.y) * spread(given, self.fit_intercept)
        return self
