"""Squared error, with the penalty chosen by cross-validation."""

from typing import Any, Self

import numpy as np
from sklearn import linear_model
from sklearn.utils.validation import column_or_1d

from .._arrays import Floats
from .._curve import choose
from .._grid import Grid, mixes
from .._measures import Measure
from .._options import Options
from .._trials import overall, run_trials
from ._input import Training, refuse_reordered, training
from ._linear import LeastSquares, require_tasks
from ._parameters import GRID_SIZE, constraints, grid
from ._paths import lasso_path
from ._solving import WORDS, solving, warn_if_unsolved

_GRID = {"alphas": [GRID_SIZE, "array-like", None]}


class LeastSquaresCV(LeastSquares):
    """The search over `alpha` and `l1_ratio`."""

    eps: float
    alphas: Any
    rule: str

    def fit(self, X: Any, y: Any, sample_weight: Any = None, **params: Any) -> Self:
        """Cross-validate, and keep the chosen fit on all rows.

        `params` are routed to the splitter. `groups` goes there without metadata routing too.
        """
        self._validate_params()
        refuse_reordered(X=X, y=y, groups=params.get("groups"))
        given = self._with_targets(training(self, X, y, sample_weight))
        ratios, measure = mixes(getattr(self, "l1_ratio", 1.0), "l1_ratio"), Measure("mse")
        wanted = grid(self.alphas, self.eps)
        is_listed, y = wanted.lambdas is not None, given.y
        if not is_listed and (y == (y[:1] if self.fit_intercept else 0)).all():
            # Every alpha gives the same fit, and this is the one that scikit-learn reports.
            wanted = Grid(np.full(wanted.size, np.finfo(float).resolution), 0, None)

        with solving(given, self._settings()) as setup:
            splits, _ = self._splits(given, y, sample_weight, params)
            folds = setup.data.folds(splits, None, None, measure)
            problem, trials = run_trials(setup, folds, ratios, wanted, measure, normalise=True)
        warn_if_unsolved(overall(trials, setup.settings.options, WORDS, problem.mean_weight))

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

        given_grids = None if wanted.lambdas is None else np.tile(wanted.lambdas, (len(ratios), 1))
        grids = lambdas / problem.mean_weight if given_grids is None else given_grids
        self.alphas_ = grids[0] if is_listed or len(grids) == 1 else grids
        self.alpha_, self.alpha_1se_ = grids[winner, chosen], grids[winner, sparser]
        if hasattr(self, "l1_ratio"):
            self.l1_ratio_ = ratios[winner]
        self.mse_path_ = np.squeeze(errors)
        self._keep_fits([(given, trials[winner].whole(), chosen)], flat=y.ndim == 1)
        return self

    def _with_targets(self, given: Training) -> Training:
        """`given`, with y in the shape that this estimator fits."""
        if given.y.ndim == 2 and given.y.shape[1] > 1:
            raise ValueError(
                "For multi-task outputs, use MultiTaskElasticNetCV: "
                f"{type(self).__name__} takes one target"
            )
        return given._replace(y=column_or_1d(given.y, warn=True))


def _stacked(per_ratio: list[Floats]) -> Floats:
    """One array of grids that differ in length: the shorter ones repeat their last entry."""
    at = np.arange(max(map(len, per_ratio)))
    return np.array([values.take(at, axis=0, mode="clip") for values in per_ratio])


class ElasticNetCV(LeastSquaresCV, linear_model.ElasticNetCV):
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
        standardize: bool | str = False,
    ) -> None:
        self._store(locals())

    _parameter_constraints = constraints(__init__, linear_model.ElasticNetCV, **_GRID)


class LassoCV(LeastSquaresCV, linear_model.LassoCV):
    """`ElasticNetCV` at `l1_ratio=1`."""

    path = staticmethod(lasso_path)

    def __init__(
        self,
        *,
        eps: float = 1e-3,
        alphas: Any = 100,
        fit_intercept: bool = True,
        precompute: Any = "auto",
        max_iter: int = 1000,
        tol: float = 1e-4,
        cv: Any = None,
        copy_X: bool = True,
        verbose: int = False,
        n_jobs: int | None = None,
        positive: bool = False,
        random_state: Any = None,
        selection: str = "cyclic",
        penalty_factor: Any = None,
        lower: Any = None,
        upper: Any = None,
        solver: str | Options = "auto",
        rule: str = "opt",
        standardize: bool | str = False,
    ) -> None:
        self._store(locals())

    _parameter_constraints = constraints(__init__, linear_model.LassoCV, **_GRID)


class MultiTaskElasticNetCV(LeastSquaresCV, linear_model.MultiTaskElasticNetCV):
    """`MultiTaskElasticNet`, chosen by cross-validation. The parameters are those of `ElasticNetCV`."""

    def __init__(
        self,
        *,
        l1_ratio: Any = 0.5,
        eps: float = 1e-3,
        alphas: Any = 100,
        fit_intercept: bool = True,
        max_iter: int = 1000,
        tol: float = 1e-4,
        cv: Any = None,
        copy_X: bool = True,
        verbose: int = 0,
        n_jobs: int | None = None,
        random_state: Any = None,
        selection: str = "cyclic",
        rule: str = "opt",
        standardize: bool | str = False,
    ) -> None:
        self._store(locals())

    _parameter_constraints = constraints(__init__, linear_model.MultiTaskElasticNetCV, **_GRID)

    def _with_targets(self, given: Training) -> Training:
        require_tasks(given, "ElasticNetCV")
        return given
