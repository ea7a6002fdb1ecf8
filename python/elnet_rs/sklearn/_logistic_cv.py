"""Logistic regression, with the penalty chosen by cross-validation."""

import copy
import inspect
import numbers
from typing import Any, Self

import numpy as np
from numpy.typing import NDArray
from sklearn import linear_model
from sklearn.metrics import get_scorer
from sklearn.utils._param_validation import Hidden, StrOptions
from sklearn.utils.validation import _check_method_params

from .._arrays import Floats, Indices, is_sparse, vector
from .._grid import mixes, penalties
from .._measures import Measure
from .._path import Path
from .._predict import likeliest
from .._setup import Job, Setup
from ._input import Training, refuse_reordered, training
from ._logistic import Classifier, LogisticRegression
from ._parameters import GRID_SIZE, constraints
from ._solving import check_paths, coefficients, solving, steps


class LogisticRegressionCV(Classifier, linear_model.LogisticRegressionCV):
    """`LogisticRegression` with `alpha`, and `l1_ratio` if several are given, chosen by cross-validation.

    The parameters not listed here are those of `LogisticRegression`.

    Args:
        alphas: The values to try, or how many to take from 1e4 to 1e-4.
        Cs: Their reciprocals, or that number, to be given in their place.
        l1_ratios: The mixes to try; by default, ridge alone.
        cv: Folds, as scikit-learn reads them: by default five, stratified and not shuffled.
        scoring: A scorer or its name; by default, accuracy.
        refit: Whether to fit the best `alpha` on all rows, or else to average each fold's best fit.
        use_legacy_attributes: Whether `scores_`, `coefs_paths_`, `n_iter_`, `alpha_`, `C_` and
            `l1_ratio_` have an entry per class. By default they do not.
    """

    def __init__(
        self,
        *,
        alphas: Any = 10,
        Cs: Any = "deprecated",
        l1_ratios: Any = (0.0,),
        fit_intercept: bool = True,
        cv: Any = None,
        dual: bool | str = "deprecated",
        scoring: Any = "warn",
        solver: str = "auto",
        tol: float = 1e-4,
        max_iter: int = 100,
        class_weight: Any = None,
        n_jobs: int | None = None,
        verbose: int = 0,
        refit: bool = True,
        intercept_scaling: float | str = "deprecated",
        random_state: Any = None,
        use_legacy_attributes: bool | str = "deprecated",
        standardize: bool | str = False,
    ) -> None:
        self._store(locals())

    _parameter_constraints = constraints(
        __init__,
        linear_model.LogisticRegressionCV,
        alphas=[GRID_SIZE, "array-like"],
        Cs=[GRID_SIZE, "array-like", Hidden(StrOptions({"deprecated"}))],
    )

    def fit(self, X: Any, y: Any, sample_weight: Any = None, **params: Any) -> Self:
        """Cross-validate, and keep the chosen fit.

        `params` are routed to the splitter and the scorer. `groups` goes to the splitter without
        metadata routing too.
        """
        self._validate_params()
        refuse_reordered(X=X, y=y, groups=params.get("groups"))
        alphas, ratios = self._grid(), mixes(self.l1_ratios, "l1_ratios")
        given = self._weighted(training(self, X, y, sample_weight, labelled=True))
        splits, routed = self._splits(given, given.y, given.weights, params)
        for_scorer = {} if given.weights is None else {"sample_weight": given.weights}
        for_scorer = for_scorer if routed is None else dict(routed.scorer.score)

        with solving(given, self._settings()) as setup:
            paths = self._fold_paths(setup, splits, alphas, ratios)
        check_paths(alphas, [path for fold in paths for path in fold], setup)
        # Folds × mixes × alphas, and then outputs × (p + 1).
        models = np.array([[coefficients(path.models) for path in fold] for fold in paths])
        counts = np.array([[steps(path) for path in fold] for fold in paths], np.int32)
        scores = self._scores(given, splits, paths, models, alphas, for_scorer)

        # A tie goes to the earlier alpha, and then to the earlier mix.
        flat = scores.transpose(0, 2, 1).reshape(len(splits), -1)
        best = (flat.sum(axis=0, keepdims=True) if self.refit else flat).argmax(axis=1)
        at_alpha, at_mix = np.divmod(best, len(ratios))
        alpha, ratio = self._mean(alphas[at_alpha]), float(np.take(ratios, at_mix).mean())
        chosen = models[np.arange(len(splits)), at_mix, at_alpha].mean(axis=0)
        if self.refit:
            chosen = coefficients(self._solve(given, alpha, ratio, chosen[:, 1:]).models)[0]
        self._keep(chosen, given, flat=False)

        self.alphas_, self.alpha_ = alphas, alpha
        self.l1_ratios_, self.l1_ratio_ = np.array(ratios), ratio
        self.scores_, self.n_iter_ = scores, counts
        self.coefs_paths_ = np.roll(models, -1, axis=-1) if self.fit_intercept else models[..., 1:]
        if self.use_legacy_attributes not in (False, "deprecated"):
            self._spread_over_classes()
        return self

    @property
    def Cs_(self) -> Any:
        """1 / `alphas_`"""
        return _reciprocal(self.alphas_)

    @property
    def C_(self) -> Any:
        """1 / `alpha_`"""
        return _reciprocal(self.alpha_)

    def _grid(self) -> Floats:
        by_alphas = isinstance(self.Cs, str)
        if not (by_alphas or np.array_equal(self.alphas, 10)):
            raise ValueError("Cs is 1 / alphas: pass only one of the two")
        if isinstance(size := self.alphas if by_alphas else self.Cs, numbers.Integral):
            return np.logspace(4, -4, int(size))
        if by_alphas:
            return np.array(penalties(self.alphas, "alphas"))
        Cs = vector(self.Cs, "Cs", "position")
        if not (len(Cs) and (Cs > 0).all()):
            raise ValueError(f"Cs must hold at least one value, and only positive ones, not {Cs}")
        return 1 / Cs

    def _mean(self, alphas: Floats) -> float:
        """On the scale that the grid was given in."""
        if isinstance(self.Cs, str):
            return float(alphas.mean())
        return float(1 / _reciprocal(alphas).mean())

    def _fold_paths(
        self, setup: Setup, splits: list[Any], alphas: Floats, ratios: list[float]
    ) -> list[list[Path]]:
        """For each fold, a path at each mix."""
        setup.progress.expect(len(splits) * len(ratios) * len(alphas))
        folds = setup.data.folds(splits, None, None, Measure(None, setup.settings.family))
        paths: list[Path] = []
        for _, batch in folds.batches(setup.builder):
            paths += setup.paths(
                [
                    Job(fold.problem, ratio, self._lambdas(alphas, fold.problem))
                    for fold in batch
                    for ratio in ratios
                ]
            )
        return [paths[first : first + len(ratios)] for first in range(0, len(paths), len(ratios))]

    def _scores(
        self,
        given: Training,
        splits: list[Any],
        paths: list[list[Path]],
        models: Floats,
        alphas: Floats,
        for_scorer: dict[str, Any],
    ) -> Floats:
        """Folds × mixes × alphas."""
        scores, rows = np.empty(models.shape[:3]), np.arange(len(given.y))
        for k, (_, test) in enumerate(splits):
            test = rows[test]
            extra = _check_method_params(given.table.values, for_scorer, test)
            if self.scoring in ("warn", None, "accuracy"):
                weights = extra.get("sample_weight")
                scores[k] = [self._accuracy(given, test, path, weights) for path in paths[k]]
            else:
                scores[k] = self._by_scorer(given, test, models[k], alphas, extra)
        return scores

    def _accuracy(self, given: Training, test: Indices, path: Path, weights: Any) -> Floats:
        """Of all the models at once: a scorer takes longer over each than a small fold's fit."""
        links = path.models.apply(given.table.matrix, rows=test)
        guesses = likeliest(self.classes_, links.reshape(len(test), -1, len(path.lambdas)))
        return np.asarray(np.average(guesses == given.y[test, None], axis=0, weights=weights))

    def _by_scorer(
        self, given: Training, test: Indices, models: Floats, alphas: Floats, extra: dict[str, Any]
    ) -> Floats:
        x = given.table.values
        x, y = x.tocsr()[test].tocsc() if is_sparse(x) else x[test], given.y[test]
        scorer, candidate = _told_of(self.classes_, self._get_scorer()), LogisticRegression()
        candidate.classes_, candidate.n_features_in_ = self.classes_, x.shape[1]
        scores = np.empty(models.shape[:2])
        for at in np.ndindex(scores.shape):
            candidate.alpha = alphas[at[1]]
            candidate._keep(models[at], given, flat=False)
            scores[at] = scorer(candidate, x, y, **extra)
        return scores

    def _get_scorer(self) -> Any:
        """scikit-learn's `score` and routing call this too."""
        return get_scorer("accuracy" if self.scoring in ("warn", None) else self.scoring)

    def _spread_over_classes(self) -> None:
        """The older shapes: an entry per class, and alphas before mixes."""
        labels, paths = self.classes_[-len(self.coef_) :], self.coefs_paths_.swapaxes(1, 2)
        self.__dict__.update(
            scores_={label: self.scores_.swapaxes(1, 2).copy() for label in labels},
            coefs_paths_={label: paths[..., k, :] for k, label in enumerate(labels)},
            n_iter_=self.n_iter_.swapaxes(1, 2)[None],
            alpha_=np.full(len(labels), self.alpha_),
            l1_ratio_=np.full(len(labels), self.l1_ratio_),
        )


@np.errstate(divide="ignore")
def _reciprocal(values: Any) -> Any:
    return np.divide(1.0, values)


def _told_of(classes: NDArray[Any], scorer: Any) -> Any:
    """`scorer`, knowing all the classes if it can be told: a fold's test rows may lack some."""
    takes = inspect.signature(scorer._score_func).parameters if hasattr(scorer, "_kwargs") else {}
    if "labels" not in takes:
        return scorer
    positive = {"pos_label": classes[1]} if len(classes) == 2 and "pos_label" in takes else {}
    told = copy.copy(scorer)
    told._kwargs = {"labels": classes} | positive | scorer._kwargs
    return told
