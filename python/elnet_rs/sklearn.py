"""scikit-learn's `ElasticNet` and `ElasticNetCV`, solved exactly.

They take scikit-learn's parameter names, meanings and defaults: `alpha` is λ and `l1_ratio` is α,
sample weights are normalised, and nothing is standardised or corrected.
"""

import numbers
import warnings
from contextlib import AbstractContextManager
from typing import Any, ClassVar

import numpy as np
from numpy.typing import NDArray

from . import _core, _stored, _warnings
from ._arrays import Floats, vector
from ._checks import mix
from ._curve import choose
from ._errors import reworded
from ._estimator_input import Training, new_rows, refuse_reordered, training
from ._extras import require
from ._grid import Grid, penalties
from ._measures import Measure
from ._models import Models
from ._options import EPS, Options, en_options_aug_lars, en_options_auto, en_options_dal
from ._path import Path
from ._settings import PER_COLUMN, Settings
from ._setup import Job, Setup
from ._source import InMemory
from ._status import Words, outcome
from ._trials import overall, run_trials

require("sklearn", "sklearn")

from sklearn import exceptions, get_config, linear_model  # noqa: E402
from sklearn.model_selection import check_cv  # noqa: E402
from sklearn.utils._metadata_requests import _raise_for_params  # noqa: E402
from sklearn.utils._param_validation import Interval, StrOptions  # noqa: E402
from sklearn.utils.metadata_routing import process_routing  # noqa: E402
from sklearn.utils.validation import check_is_fitted, check_scalar, column_or_1d  # noqa: E402

__all__ = ["ConvergenceWarning", "ElasticNet", "ElasticNetCV"]

_ADDED_CONSTRAINTS = {
    "solver": [StrOptions({"auto", "lars", "dal"}), Options],
    # Checked against the columns, in `fit`.
    **dict.fromkeys(PER_COLUMN, "no_validation"),
}
_WORDS = Words(penalty="alpha", tolerance="tol", iterations="max_iter")


class ConvergenceWarning(_warnings.ConvergenceWarning, exceptions.ConvergenceWarning):
    """What the estimators raise, so that a filter for either library's warning applies."""


class _Regressor:
    """What the estimators share. Parameter checks, tags and routing come from scikit-learn's classes."""

    fit_intercept: bool
    max_iter: int | None
    tol: float
    positive: bool
    penalty_factor: Any
    lower: Any
    upper: Any
    solver: Any
    coef_: NDArray[np.floating[Any]]
    intercept_: Any
    n_iter_: Any
    dual_gap_: Any

    def predict(self, X: Any) -> NDArray[np.floating[Any]]:
        """Predictions for `X`. The columns of a frame are matched by name."""
        check_is_fitted(self)
        table = new_rows(self, X)
        slopes = np.atleast_2d(np.asarray(self.coef_, float))
        targets, columns = np.nonzero(slopes)
        starts = np.searchsorted(targets, np.arange(len(slopes) + 1))
        intercepts = np.full(len(slopes), self.intercept_, float)
        columns, values = np.ascontiguousarray(columns), slopes[targets, columns]
        models = Models(intercepts, starts, columns, values, slopes.shape[1])
        predictions: NDArray[Any] = models.predict(table, None, "X")
        if np.result_type(table.values.dtype, np.asarray(self.coef_)) == np.float32:
            predictions = predictions.astype(np.float32)
        return predictions[:, 0] if np.ndim(self.coef_) == 1 else predictions

    @staticmethod
    def path(
        X: Any,
        y: Any,
        *,
        eps: float = 1e-3,
        n_alphas: int = 100,
        alphas: Any = None,
        Xy: Any = None,
        coef_init: Any = None,
        verbose: int = 0,
        return_n_iter: bool = False,
        check_input: bool = True,
        **parameters: Any,
    ) -> tuple[Any, ...]:
        """The path for one target, without an intercept, as scikit-learn's `enet_path` gives it.

        `parameters` are those of `ElasticNet`. `Xy` and `check_input` change nothing.

        Returns:
            The alphas in falling order, the p × L slopes, the bounds on the dual gaps and, with
                `return_n_iter`, the counts of steps.
        """
        estimator = ElasticNet(fit_intercept=False, **parameters)
        estimator._validate_params()
        given = training(estimator, X, y, None)
        if given.y.ndim != 1:
            raise ValueError("path takes one target: y must be a vector")
        with _own_names():
            data = InMemory(given.x, given.y, given.weights, given.table)
            setup = Setup(data, estimator._settings(progress=bool(verbose)))
            problem, ratio = setup.problem(), float(estimator.l1_ratio)
            grid = _grid(n_alphas if alphas is None else alphas, eps)
            lambdas = grid.of(problem, ratio)
            start = None if coef_init is None else vector(coef_init, "coef_init", "position")
            with setup.progress:
                setup.progress.expect(len(lambdas))
                path = setup.path(Job(problem, ratio, lambdas, start))
        _warn(*outcome(lambdas, path.statuses, path.optimality, setup.settings.options, _WORDS))
        slopes = path.models.dense()[1:].astype(given.dtype)
        results = lambdas, slopes, estimator._gaps(path, data), np.maximum(path.n_steps, 1).tolist()
        return results if return_n_iter else results[:3]

    def _settings(self, threads: int | None = None, progress: bool = False) -> Settings:
        # An answer that is exact anyway gains nothing from a looser tolerance.
        eps = min(max(float(self.tol), 1e-15), EPS)
        options = self.solver
        if options == "lars":
            options = en_options_aug_lars(eps=eps)
        elif not isinstance(options, Options):
            limit = {} if self.max_iter is None else {"maxit": self.max_iter}
            options = (en_options_dal if options == "dal" else en_options_auto)(eps=eps, **limit)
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

    def _keep(self, given: Training, fits: list[tuple[Path, int, InMemory]]) -> None:
        """Sets the fitted attributes from one (path, index of λ, data) per target."""
        dense = np.hstack([path.models.take([k]).dense() for path, k, _ in fits]).astype(
            given.dtype
        )
        steps = [max(int(path.n_steps[k]), 1) for path, k, _ in fits]
        gaps = np.array([self._gaps(path, data)[k] for path, k, data in fits], given.dtype)
        single = len(fits) == 1
        self.coef_ = dense[1:, 0] if single else dense[1:].T
        self.intercept_ = (dense[0, 0] if single else dense[0]) if self.fit_intercept else 0.0
        self.n_iter_, self.dual_gap_ = (steps[0], gaps[0]) if single else (steps, gaps)

    def _gaps(self, path: Path, data: InMemory) -> Floats:
        y, weights = data.rows.y, data.rows.weights
        centre = np.average(y, weights=weights) if self.fit_intercept else 0.0
        return path.gaps * float(np.average((y - centre) ** 2, weights=weights))

    def __getstate__(self) -> dict[str, Any]:
        return _stored.pack(dict(vars(self)))

    def __setstate__(self, state: dict[str, Any]) -> None:
        self.__dict__.update(_stored.unpack(state))


def _own_names() -> AbstractContextManager[None]:
    return reworded(None, "X", weights="sample_weight", start="coef_init")


def _warn(status: int, message: str) -> None:
    if status:
        warnings.warn(message, ConvergenceWarning, stacklevel=3)


def _grid(alphas: Any, eps: float) -> Grid:
    if isinstance(alphas, numbers.Integral):
        return Grid(None, int(alphas), float(eps), extends_near_ridge=True)
    for k, alpha in enumerate(alphas):
        check_scalar(alpha, f"alphas[{k}]", numbers.Real, min_val=0.0)
    return Grid(-np.sort(-penalties(alphas, "alphas")), 0, None)


class ElasticNet(_Regressor, linear_model.ElasticNet):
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
    """

    _parameter_constraints: ClassVar[dict[str, Any]] = {
        **linear_model.ElasticNet._parameter_constraints,
        **_ADDED_CONSTRAINTS,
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
        self._validate_params()
        given, settings = training(self, X, y, sample_weight), self._settings()
        y = given.y
        targets = list(y.T) if y.ndim == 2 and y.shape[1] else [y]
        previous = np.atleast_2d(self.coef_) if self.warm_start and hasattr(self, "coef_") else None
        if previous is not None and previous.shape != (len(targets), self.n_features_in_):
            previous = None

        alphas, fits = np.array([self.alpha], float), []
        for k, target in enumerate(targets):
            with _own_names():
                data = InMemory(given.x, target, given.weights, given.table)
                setup = Setup(data, settings)
                problem = setup.problem()
                start = None if previous is None else vector(previous[k], "coef_")
                job = Job(problem, float(self.l1_ratio), alphas * problem.mean_weight, start)
                path = setup.path(job)
            _warn(*outcome(alphas, path.statuses, path.optimality, settings.options, _WORDS))
            fits.append((path, 0, data))
        self._keep(given, fits)
        if y.ndim == 2 and self.fit_intercept:
            self.intercept_ = np.atleast_1d(self.intercept_)
        return self


class ElasticNetCV(_Regressor, linear_model.ElasticNetCV):
    """The elastic net with `alpha`, and `l1_ratio` if several are given, chosen by cross-validation.

    The parameters not listed here are those of `ElasticNet`. Besides scikit-learn's fitted
    attributes there is `alpha_1se_`, the largest `alpha` within one standard error of the best.

    Args:
        l1_ratio: One mix or several.
        eps: The automatic grid's last `alpha` over its first. At an `l1_ratio` under 0.001 the
            grid goes on while the error is still falling; in `alphas_` and `mse_path_`, those of
            other ratios then repeat their last entry.
        alphas: The size of that grid, or the values to try.
        n_alphas: The name of that size up to scikit-learn 1.8.
        cv: Folds, as scikit-learn reads them: by default five, not shuffled.
        verbose: Whether to show a progress bar.
        n_jobs: The most threads to use; by default, and for -1, all cores.
        rule: `"opt"` fits the `alpha` with the least error, `"1se"` fits `alpha_1se_`.
    """

    _parameter_constraints: ClassVar[dict[str, Any]] = {
        **linear_model.ElasticNetCV._parameter_constraints,
        "alphas": [
            Interval(numbers.Integral, 1, _core.MAX_LAMBDAS, closed="both"),
            "array-like",
            None,
        ],
        "n_alphas": [Interval(numbers.Integral, 1, _core.MAX_LAMBDAS, closed="both"), None],
        **_ADDED_CONSTRAINTS,
        "rule": [StrOptions({"opt", "1se"})],
    }
    # For pickles from before this parameter.
    n_alphas: int | None = None

    def __init__(
        self,
        *,
        l1_ratio: Any = 0.5,
        eps: float = 1e-3,
        n_alphas: int | None = None,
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

    def fit(self, X: Any, y: Any, sample_weight: Any = None, **params: Any) -> "ElasticNetCV":
        """Cross-validate, and keep the chosen fit on all rows.

        `params` are routed to the splitter. `groups` goes there without metadata routing too.
        """
        self._validate_params()
        refuse_reordered(X=X, y=y, groups=params.get("groups"))
        given = training(self, X, y, sample_weight)
        if given.y.ndim == 2 and given.y.shape[1] > 1:
            raise ValueError(
                "For multi-task outputs, fit each column: ElasticNetCV takes one target"
            )
        y = column_or_1d(given.y, warn=True)
        threads = self.n_jobs if self.n_jobs and self.n_jobs > 0 else None
        settings, measure = self._settings(threads, bool(self.verbose)), Measure("mse")
        ratios = [mix(ratio, "l1_ratio") for ratio in vector(self.l1_ratio, "l1_ratio").tolist()]
        if not ratios:
            raise ValueError("l1_ratio is empty, but must have at least one value")
        is_listed = not isinstance(self.alphas, numbers.Integral | None)
        grid = _grid(self.alphas if is_listed else self.n_alphas or self.alphas or 100, self.eps)
        if not is_listed and (y == (y[:1] if self.fit_intercept else 0)).all():
            # Every alpha gives the same fit, and this is the one that scikit-learn reports.
            grid = Grid(np.full(grid.size, np.finfo(float).resolution), 0, None)

        with _own_names():
            data = InMemory(given.x, y, given.weights, given.table)
            setup, splits = Setup(data, settings), self._splits(given.x, y, sample_weight, params)
            with setup.progress:
                folds = data.folds(splits, None, None, measure)
                problem, trials = run_trials(setup, folds, ratios, grid, measure, normalise=True)
        _warn(*overall(trials, settings.options, _WORDS, problem.mean_weight))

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

        given_grids = None if grid.lambdas is None else np.tile(grid.lambdas, (len(ratios), 1))
        grids = lambdas / problem.mean_weight if given_grids is None else given_grids
        self.alphas_ = grids[0] if is_listed or len(grids) == 1 else grids
        self.alpha_, self.alpha_1se_ = grids[winner, chosen], grids[winner, sparser]
        self.l1_ratio_ = ratios[winner]
        self.mse_path_ = np.squeeze(errors)
        self._keep(given, [(trials[winner].whole(), chosen, data)])
        return self

    def _splits(self, X: Any, y: Any, sample_weight: Any, params: dict[str, Any]) -> list[Any]:
        # First, because routing would use up a generator of splits.
        splitter = check_cv(self.cv)
        if get_config()["enable_metadata_routing"]:
            routed = process_routing(self, "fit", sample_weight=sample_weight, **params)
            return list(splitter.split(X, y, **routed.splitter.split))
        others = {name: value for name, value in params.items() if name != "groups"}
        _raise_for_params(others, self, "fit")
        return list(splitter.split(X, y, **params))


def _stacked(per_ratio: list[Floats]) -> Floats:
    """One array of grids that differ in length: the shorter ones repeat their last entry."""
    at = np.arange(max(map(len, per_ratio)))
    return np.array([values.take(at, axis=0, mode="clip") for values in per_ratio])


def _store_parameters(estimator: _Regressor, arguments: dict[str, Any]) -> None:
    """scikit-learn wants each argument of `__init__` kept, untouched, under its own name."""
    estimator.__dict__.update({name: value for name, value in arguments.items() if name != "self"})
