"""scikit-learn's `ElasticNet` and `ElasticNetCV`, solved exactly.

They take scikit-learn's parameter names, meanings and defaults: `alpha` is λ and `l1_ratio` is α,
sample weights are normalised, and nothing is standardised or corrected.
"""

import numbers
from typing import Any, ClassVar

import numpy as np

from . import _core, _input, _labels, _stored
from ._arrays import Floats, is_sparse, library, real_array, vector
from ._checks import mix
from ._curve import choose
from ._extras import require
from ._grid import Grid, penalties
from ._measures import Measure
from ._models import Models
from ._options import EPS, Options, en_options_aug_lars, en_options_auto, en_options_dal
from ._path import Path
from ._settings import Settings
from ._setup import Job, Setup
from ._source import InMemory
from ._status import outcome, warn_if_unsolved
from ._trials import overall, run_trials

require("sklearn", "sklearn")

from sklearn.base import BaseEstimator, MultiOutputMixin, RegressorMixin  # noqa: E402
from sklearn.model_selection import check_cv  # noqa: E402
from sklearn.utils._param_validation import Interval, StrOptions  # noqa: E402
from sklearn.utils.validation import check_array, check_is_fitted, column_or_1d  # noqa: E402

__all__ = ["ElasticNet", "ElasticNetCV"]

_SHARED_CONSTRAINTS: dict[str, list[Any]] = {
    "fit_intercept": ["boolean"],
    "max_iter": [Interval(numbers.Integral, 1, None, closed="left")],
    "tol": [Interval(numbers.Real, 0, None, closed="left")],
    "positive": ["boolean"],
    "selection": [StrOptions({"cyclic", "random"})],
    "solver": [StrOptions({"auto", "lars", "dal"}), Options],
}


class _Regressor(RegressorMixin, BaseEstimator):
    """What the two estimators share."""

    coef_: Floats
    intercept_: Any
    n_iter_: Any
    dual_gap_: Any

    def predict(self, X: Any) -> Floats:
        """Predictions for `X`. The columns of a frame are matched by name."""
        check_is_fitted(self)
        names = getattr(self, "feature_names_in_", None)
        table = self._table(X, None if names is None else tuple(names))
        if (p := table.matrix.shape[1]) != self.n_features_in_:
            name = type(self).__name__
            raise ValueError(
                f"X has {p} features, but {name} is expecting {self.n_features_in_} features as input"
            )
        slopes = np.atleast_2d(np.asarray(self.coef_, float))
        targets, columns = np.nonzero(slopes)
        starts = np.searchsorted(targets, np.arange(len(slopes) + 1))
        intercepts = np.full(len(slopes), self.intercept_, float)
        models = Models(
            intercepts, starts, np.ascontiguousarray(columns), slopes[targets, columns], p
        )
        predictions = models.predict(table, None, "X")
        return predictions[:, 0] if self.coef_.ndim == 1 else predictions

    @property
    def sparse_coef_(self) -> Any:
        """`coef_` as a sparse matrix."""
        from scipy.sparse import csr_matrix

        return csr_matrix(np.atleast_2d(self.coef_))

    def _table(self, X: Any, wanted: tuple[str, ...] | None = None) -> _input.Table:
        X = X.compute() if library(X) == "dask" else X
        table = _input.table(X, "X", wanted=wanted) if _is_matrix(X) else None
        if table is None or 0 in table.matrix.shape:
            # scikit-learn's users know its own words for a vector or an empty matrix.
            return _input.table(check_array(X, accept_sparse=True, input_name="X"), "X")
        return table

    def _begin(self, X: Any, y: Any) -> _input.Table:
        self._validate_params()
        if y is None:
            raise ValueError(
                f"{type(self).__name__} requires y to be passed, but the target y is None"
            )
        table = self._table(X)
        _labels.require_same_index({"X": table.index, "y": _labels.pandas_index(y)})
        return table

    def _settings(self, threads: int | None = None, progress: bool = False) -> Settings:
        # An answer that is exact anyway gains nothing from a looser tolerance.
        eps = min(max(self.tol, 1e-15), EPS)
        options = self.solver
        if options == "lars":
            options = en_options_aug_lars(eps=eps)
        elif not isinstance(options, Options):
            options = (en_options_dal if options == "dal" else en_options_auto)(
                eps=eps, maxit=self.max_iter
            )
        if self.positive and self.lower is not None:
            raise ValueError("positive=True is lower=0: pass only one of the two")
        return Settings(
            intercept=self.fit_intercept,
            penalty_factor=self.penalty_factor,
            lower=0.0 if self.positive else self.lower,
            upper=self.upper,
            options=options,
            threads=threads,
            progress=progress,
        )

    def _keep(
        self, table: _input.Table, fits: list[tuple[Path, int]], variances: list[float]
    ) -> None:
        """Sets the fitted attributes from one (path, index of λ) per target."""
        dense = np.hstack([path.models.take([k]).dense() for path, k in fits])
        steps = [max(int(path.n_steps[k]), 1) for path, k in fits]
        # Scaled by 1 + optimality, the residual is dual feasible, and leaves this share of the
        # objective, which is at most its value at no slopes.
        gaps = np.array([path.optimality[k] for path, k in fits]) * variances
        single = len(fits) == 1
        self.coef_ = dense[1:, 0] if single else dense[1:].T
        self.intercept_ = dense[0, 0] if single else dense[0]
        self.n_iter_, self.dual_gap_ = (steps[0], gaps[0]) if single else (steps, gaps)
        self.n_features_in_ = table.matrix.shape[1]
        self.__dict__.pop("feature_names_in_", None)
        if table.names is not None and table.names != tuple(map(str, range(len(table.names)))):
            self.feature_names_in_ = np.array(table.names, dtype=object)

    def _variance(self, data: InMemory) -> float:
        y, weights = data.rows.y, data.rows.weights
        centre = np.average(y, weights=weights) if self.fit_intercept else 0.0
        return float(np.average((y - centre) ** 2, weights=weights))

    def __sklearn_tags__(self) -> Any:
        tags = super().__sklearn_tags__()
        tags.input_tags.sparse = True
        return tags

    def __getstate__(self) -> dict[str, Any]:
        return _stored.pack(dict(vars(self)))

    def __setstate__(self, state: dict[str, Any]) -> None:
        self.__dict__.update(_stored.unpack(state))


def _is_matrix(X: Any) -> bool:
    return hasattr(type(X), "columns") or (X if is_sparse(X) else real_array(X, "X")).ndim == 2


def _data(X: Any, table: _input.Table, y: Any, sample_weight: Any) -> InMemory:
    if isinstance(sample_weight, numbers.Real):
        sample_weight = np.full(table.matrix.shape[0], sample_weight)
    return InMemory(X, y, sample_weight, table)


class ElasticNet(MultiOutputMixin, _Regressor):
    """The elastic net at one penalty; y may have several columns, which are fitted one by one.

    `precompute`, `copy_X`, `random_state` and `selection` are accepted and change nothing: X is
    never modified, and the solver picks its own route. The fitted attributes are scikit-learn's;
    `dual_gap_` is a bound on the gap, derived from the KKT certificate.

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
    """

    _parameter_constraints: ClassVar[dict[str, list[Any]]] = {
        **_SHARED_CONSTRAINTS,
        "alpha": [Interval(numbers.Real, 0, None, closed="left")],
        "l1_ratio": [Interval(numbers.Real, 0, 1, closed="both")],
    }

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
    ) -> None:
        _store_parameters(self, locals())

    def fit(
        self, X: Any, y: Any, sample_weight: Any = None, check_input: bool = True
    ) -> "ElasticNet":
        """Fit the model. The input is always checked, whatever `check_input` says."""
        table = self._begin(X, y)
        y = real_array(y, "y")
        targets = list(y.T) if y.ndim == 2 and y.shape[1] else [y]
        previous = np.atleast_2d(self.coef_) if self.warm_start and hasattr(self, "coef_") else None
        if previous is not None and previous.shape != (len(targets), table.matrix.shape[1]):
            previous = None

        settings, fits, variances = self._settings(), [], []
        for k, target in enumerate(targets):
            data = _data(X, table, target, sample_weight)
            setup = Setup(data, settings)
            problem = setup.problem()
            lambdas = np.array([self.alpha * problem.mean_weight])
            start = None if previous is None else vector(previous[k], "coef_")
            path = setup.path(Job(problem, self.l1_ratio, lambdas, start))
            solved = outcome(lambdas, path.converged, path.optimality, settings.options)
            warn_if_unsolved(*solved, stacklevel=2)
            fits.append((path, 0))
            variances.append(self._variance(data))
        self._keep(table, fits, variances)
        if y.ndim == 2 and self.fit_intercept:
            self.intercept_ = np.atleast_1d(self.intercept_)
        return self


class ElasticNetCV(_Regressor):
    """The elastic net with `alpha`, and `l1_ratio` if several are given, chosen by cross-validation.

    The parameters not listed here are those of `ElasticNet`. Besides scikit-learn's fitted
    attributes there is `alpha_1se_`, the largest `alpha` within one standard error of the best.

    Args:
        l1_ratio: One mix or several.
        eps: The automatic grid's last `alpha` over its first. At an `l1_ratio` under 0.001 the
            grid goes on while the error is still falling; in `alphas_` and `mse_path_`, those of
            other ratios then repeat their last entry.
        alphas: The size of that grid, or the values to try.
        cv: Folds, as scikit-learn reads them: by default five, not shuffled.
        verbose: Whether to show a progress bar.
        n_jobs: The most threads to use; by default, and for -1, all cores.
        rule: `"opt"` fits the `alpha` with the least error, `"1se"` fits `alpha_1se_`.
    """

    _parameter_constraints: ClassVar[dict[str, list[Any]]] = {
        **_SHARED_CONSTRAINTS,
        "eps": [Interval(numbers.Real, 0, None, closed="neither")],
        "alphas": [
            Interval(numbers.Integral, 1, _core.MAX_LAMBDAS, closed="both"),
            "array-like",
            None,
        ],
        "n_jobs": [numbers.Integral, None],
        "rule": [StrOptions({"opt", "1se"})],
    }

    def __init__(
        self,
        *,
        l1_ratio: Any = 0.5,
        eps: float = 1e-3,
        alphas: Any = 100,
        fit_intercept: bool = True,
        precompute: Any = "auto",
        max_iter: int = 1000,
        tol: float = 1e-4,
        cv: Any = None,
        copy_X: bool = True,
        verbose: int = 0,
        n_jobs: int | None = None,
        positive: bool = False,
        random_state: Any = None,
        selection: str = "cyclic",
        penalty_factor: Any = None,
        lower: Any = None,
        upper: Any = None,
        solver: str | Options = "auto",
        rule: str = "opt",
    ) -> None:
        _store_parameters(self, locals())

    def fit(
        self, X: Any, y: Any, sample_weight: Any = None, *, groups: Any = None
    ) -> "ElasticNetCV":
        """Cross-validate, and keep the chosen fit on all rows. `groups` goes to the splitter."""
        table = self._begin(X, y)
        y = real_array(y, "y")
        if y.ndim == 2 and y.shape[1] > 1:
            raise ValueError(
                "ElasticNetCV takes one target: for multi-task outputs, fit each column"
            )
        threads = self.n_jobs if self.n_jobs and self.n_jobs > 0 else None
        settings = self._settings(threads, bool(self.verbose))
        data = _data(X, table, column_or_1d(y, warn=True), sample_weight)
        setup, measure = Setup(data, settings), Measure("mse")
        ratios = [mix(ratio, "l1_ratio") for ratio in vector(self.l1_ratio, "l1_ratio").tolist()]
        if self.alphas is None or isinstance(self.alphas, numbers.Integral):
            grid = Grid(None, int(self.alphas or 100), self.eps, extends_near_ridge=True)
        else:
            grid = Grid(-np.sort(-penalties(self.alphas, "alphas")), 0, None)

        with setup.progress:
            folds = data.folds(check_cv(self.cv), None, groups, measure)
            problem, trials = run_trials(setup, folds, ratios, grid, measure, normalise=True)
        warn_if_unsolved(*overall(trials, settings.options), stacklevel=2)

        # scikit-learn averages the folds' errors, where elnet_cv pools their rows.
        scores = [
            [s for repeat in trial.scores.values() for s in repeat if s.weight] for trial in trials
        ]
        errors = _stacked([np.transpose([score.losses for score in trial]) for trial in scores])
        winner = int(errors.mean(axis=2).min(axis=1).argmin())
        spread = errors[winner].std(axis=1) / np.sqrt(max(errors.shape[2] - 1, 1))
        lambdas = _stacked([trial.lambdas for trial in trials])
        best, sparser = choose(lambdas[winner], errors[winner].mean(axis=1), spread)
        chosen = sparser if self.rule == "1se" else best

        grids = lambdas / problem.mean_weight
        self.alphas_ = (
            grid.lambdas if grid.lambdas is not None else grids[0] if len(grids) == 1 else grids
        )
        alphas = grids[winner] if grid.lambdas is None else grid.lambdas
        self.alpha_, self.alpha_1se_, self.l1_ratio_ = (
            alphas[chosen],
            alphas[sparser],
            ratios[winner],
        )
        self.mse_path_ = np.squeeze(errors)
        self._keep(table, [(trials[winner].whole(), chosen)], [self._variance(data)])
        return self


def _stacked(per_ratio: list[Floats]) -> Floats:
    """One array of grids that differ in length: the shorter ones repeat their last entry."""
    at = np.arange(max(map(len, per_ratio)))
    return np.array([values.take(at, axis=0, mode="clip") for values in per_ratio])


def _store_parameters(estimator: _Regressor, arguments: dict[str, Any]) -> None:
    """scikit-learn wants each argument of `__init__` kept, untouched, under its own name."""
    estimator.__dict__.update({name: value for name, value in arguments.items() if name != "self"})
