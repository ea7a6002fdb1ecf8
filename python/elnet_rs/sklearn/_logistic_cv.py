"""Logistic regression, with the penalty chosen by cross-validation."""

import copy
import inspect
import numbers
from typing import Any

import numpy as np
from numpy.typing import NDArray
from sklearn import linear_model
from sklearn.metrics import get_scorer, get_scorer_names
from sklearn.utils._param_validation import Hidden, StrOptions
from sklearn.utils.validation import _check_method_params

from .._arrays import Floats, Indices, is_sparse, vector
from .._grid import mixes
from .._measures import Measure
from .._path import Path
from .._predict import likeliest
from .._setup import Job, Setup
from ._input import Training, refuse_reordered, training
from ._logistic import FIXED_MIX, PENALTIES, Classifier, LogisticRegression
from ._parameters import GRID_SIZE, constraints
from ._solving import check_paths, coefficients, solving, steps, warn

# scikit-learn's default for a parameter whose real default is about to change.
_UNSET = Hidden(StrOptions({"warn"}))


class LogisticRegressionCV(Classifier, linear_model.LogisticRegressionCV):
    """`LogisticRegression` with `C`, and `l1_ratio` if several are given, chosen by cross-validation.

    The parameters not listed here are those of `LogisticRegression`. `"warn"` means what it does in
    scikit-learn 1.9, without the warning.

    Args:
        Cs: The values of C to try, or how many to take from 1e-4 to 1e4.
        l1_ratios: The mixes to try; by default, ridge alone.
        cv: Folds, as scikit-learn reads them: by default five, stratified and not shuffled.
        scoring: A scorer or its name; by default, accuracy.
        refit: Whether to fit the best C on all rows, or else to average each fold's best fit.
        use_legacy_attributes: Whether `scores_`, `coefs_paths_`, `n_iter_`, `C_` and `l1_ratio_`
            have an entry per class, as by default, or the plainer shapes of scikit-learn 1.10.
    """

    def __init__(
        self,
        *,
        Cs: Any = 10,
        l1_ratios: Any = "warn",
        fit_intercept: bool = True,
        cv: Any = None,
        dual: bool = False,
        penalty: str = "deprecated",
        scoring: Any = "warn",
        solver: str = "lbfgs",
        tol: float = 1e-4,
        max_iter: int = 100,
        class_weight: Any = None,
        n_jobs: int | None = None,
        verbose: int = 0,
        refit: bool = True,
        intercept_scaling: float = 1.0,
        random_state: Any = None,
        use_legacy_attributes: bool | str = "warn",
        standardize: bool | str = False,
    ) -> None:
        self._store(locals())

    _parameter_constraints = constraints(
        __init__,
        linear_model.LogisticRegressionCV,
        Cs=[GRID_SIZE, "array-like"],
        l1_ratios=["array-like", None, _UNSET],
        penalty=PENALTIES,
        scoring=[StrOptions(set(get_scorer_names())), callable, None, _UNSET],
        use_legacy_attributes=["boolean", _UNSET],
    )

    def fit(
        self, X: Any, y: Any, sample_weight: Any = None, **params: Any
    ) -> "LogisticRegressionCV":
        """Cross-validate, and keep the chosen fit.

        `params` are routed to the splitter and the scorer. `groups` goes to the splitter without
        metadata routing too.
        """
        self._validate_params()
        refuse_reordered(X=X, y=y, groups=params.get("groups"))
        Cs, ratios = self._grid(), self._mixes()
        plain = training(self, X, y, sample_weight, labelled=True)
        given = self._weighted(plain)
        splits, routed = self._splits(given, plain.y, sample_weight, params)
        # Class weights are for the fit alone.
        for_scorer = {} if plain.weights is None else {"sample_weight": plain.weights}
        for_scorer = for_scorer if routed is None else dict(routed.scorer.score)

        with solving(given, self._settings()) as setup:
            paths = self._fold_paths(setup, splits, 1 / Cs, ratios)
        check_paths(1 / Cs, [path for fold in paths for path in fold], setup, self._words)
        # Folds × mixes × Cs, and then outputs × (p + 1).
        models = np.array([[coefficients(path.models) for path in fold] for fold in paths])
        counts = np.array([[steps(path) for path in fold] for fold in paths], np.int32)
        scores = self._scores(given, splits, paths, models, Cs, for_scorer)

        # A tie goes to the earlier C, and then to the earlier mix.
        by_c = scores.transpose(0, 2, 1).reshape(len(splits), -1)
        best = (by_c.sum(axis=0, keepdims=True) if self.refit else by_c).argmax(axis=1)
        at_c, at_mix = np.divmod(best, len(ratios))
        C, ratio = float(Cs[at_c].mean()), float(np.take(ratios, at_mix).mean())
        chosen = models[np.arange(len(splits)), at_mix, at_c].mean(axis=0)
        if self.refit:
            chosen = coefficients(self._solve(given, 1 / C, ratio, chosen[:, 1:]).models)[0]
        self._keep(chosen, given, flat=False)

        self.Cs_, self.C_, self.l1_ratio_ = Cs, C, ratio
        self.l1_ratios_ = np.array(ratios if self._has_mixes() else [None])
        self.scores_, self.n_iter_ = scores, counts
        self.coefs_paths_ = np.roll(models, -1, axis=-1) if self.fit_intercept else models[..., 1:]
        if self.use_legacy_attributes:
            self._spread_over_classes()
        return self

    def _grid(self) -> Floats:
        if isinstance(self.Cs, numbers.Integral):
            return np.logspace(-4, 4, int(self.Cs))
        Cs = np.array(vector(self.Cs, "Cs", "position"))
        if not (len(Cs) and (Cs > 0).all()):
            raise ValueError(f"Cs must hold at least one value, and only positive ones, not {Cs}")
        return Cs

    def _has_mixes(self) -> bool:
        return not isinstance(self.l1_ratios, str | None)

    def _mixes(self) -> list[float]:
        fixed = FIXED_MIX.get(str(self.penalty))
        if not self._has_mixes():
            if self.penalty == "elasticnet":
                raise ValueError("penalty='elasticnet' needs l1_ratios")
            return [fixed or 0.0]
        ratios = mixes(self.l1_ratios, "l1_ratios")
        if fixed is None or set(ratios) == {fixed}:
            return ratios
        warn(f"penalty={self.penalty!r} overrides l1_ratios: pass only l1_ratios")
        return [fixed] * len(ratios)

    def _fold_paths(
        self, setup: Setup, splits: list[Any], penalties: Floats, ratios: list[float]
    ) -> list[list[Path]]:
        """For each fold, a path at each mix."""
        setup.progress.expect(len(splits) * len(ratios) * len(penalties))
        folds = setup.data.folds(splits, None, None, Measure(None, setup.settings.family))
        paths: list[Path] = []
        for _, batch in folds.batches(setup.builder):
            paths += setup.paths(
                [
                    Job(fold.problem, ratio, self._lambdas(penalties, fold.problem))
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
        Cs: Floats,
        for_scorer: dict[str, Any],
    ) -> Floats:
        """Folds × mixes × Cs."""
        scores, rows = np.empty(models.shape[:3]), np.arange(len(given.y))
        for k, (_, test) in enumerate(splits):
            test = rows[test]
            extra = _check_method_params(given.table.values, for_scorer, test)
            if self.scoring in ("warn", None, "accuracy"):
                weights = extra.get("sample_weight")
                scores[k] = [self._accuracy(given, test, path, weights) for path in paths[k]]
            else:
                scores[k] = self._by_scorer(given, test, models[k], Cs, extra)
        return scores

    def _accuracy(self, given: Training, test: Indices, path: Path, weights: Any) -> Floats:
        """Of all the models at once: a scorer takes longer over each than a small fold's fit."""
        links = path.models.apply(given.table.matrix, rows=test)
        guesses = likeliest(self.classes_, links.reshape(len(test), -1, len(path.lambdas)))
        return np.asarray(np.average(guesses == given.y[test, None], axis=0, weights=weights))

    def _by_scorer(
        self, given: Training, test: Indices, models: Floats, Cs: Floats, extra: dict[str, Any]
    ) -> Floats:
        x = given.table.values
        x, y = x.tocsr()[test].tocsc() if is_sparse(x) else x[test], given.y[test]
        scorer, candidate = _told_of(self.classes_, self._get_scorer()), LogisticRegression()
        candidate.classes_, candidate.n_features_in_ = self.classes_, x.shape[1]
        scores = np.empty(models.shape[:2])
        for at in np.ndindex(scores.shape):
            candidate.C = Cs[at[1]]
            candidate._keep(models[at], given, flat=False)
            scores[at] = scorer(candidate, x, y, **extra)
        return scores

    def _get_scorer(self) -> Any:
        """scikit-learn's `score` and routing call this too."""
        return get_scorer("accuracy" if self.scoring in ("warn", None) else self.scoring)

    def _spread_over_classes(self) -> None:
        """The older shapes: an entry per class, Cs before mixes, and no axis for a mix not given."""

        def older(values: NDArray[Any]) -> NDArray[Any]:
            return values.swapaxes(1, 2) if self._has_mixes() else values[:, 0]

        labels = self.classes_[-len(self.coef_) :]
        ratio = self.l1_ratio_ if self._has_mixes() or not self.refit else None
        self.__dict__.update(
            scores_={label: older(self.scores_).copy() for label in labels},
            coefs_paths_={
                label: older(self.coefs_paths_[..., k, :]) for k, label in enumerate(labels)
            },
            n_iter_=older(self.n_iter_)[None],
            C_=np.full(len(labels), self.C_),
            l1_ratio_=np.full(len(labels), ratio),
        )


def _told_of(classes: NDArray[Any], scorer: Any) -> Any:
    """`scorer`, knowing all the classes if it can be told: a fold's test rows may lack some."""
    takes = inspect.signature(scorer._score_func).parameters if hasattr(scorer, "_kwargs") else {}
    if "labels" not in takes:
        return scorer
    positive = {"pos_label": classes[1]} if len(classes) == 2 and "pos_label" in takes else {}
    told = copy.copy(scorer)
    told._kwargs = {"labels": classes} | positive | scorer._kwargs
    return told
