"""Logistic regression, for two classes or more, at one penalty."""

from typing import Any

import numpy as np
from numpy.typing import NDArray
from scipy import special
from sklearn import linear_model
from sklearn.utils._param_validation import Hidden, StrOptions
from sklearn.utils.class_weight import compute_class_weight

from .. import _core
from .._arrays import Floats
from .._predict import likeliest
from .._settings import Settings
from ._base import Estimator
from ._input import Training, training
from ._parameters import SHARE, constraints
from ._solving import WORDS, coefficients, steps, warn

PENALTIES = [StrOptions({"l1", "l2", "elasticnet"}), Hidden(StrOptions({"deprecated"}))]
# The mix that a value of `penalty` fixes.
FIXED_MIX = {"l1": 1.0, "l2": 0.0}


class Classifier(Estimator):
    """Two classes are the binomial family, and more the multinomial. Its penalties are 1 / C."""

    class_weight: Any
    penalty: str | None
    solver: str
    classes_: NDArray[Any]
    _words = WORDS._replace(penalty="reciprocal C")

    def decision_function(self, X: Any) -> NDArray[np.floating[Any]]:
        """The log odds of `classes_[1]`; for more than two classes, a score for each."""
        links = self._links(X)
        return links[:, 0] if links.shape[1] == 1 else links

    def predict(self, X: Any) -> NDArray[Any]:
        """The likeliest class. The columns of a frame are matched by name."""
        # First, so that an estimator that is not fitted says so.
        links = self._links(X)
        return likeliest(self.classes_, links)

    def predict_proba(self, X: Any) -> NDArray[np.floating[Any]]:
        """The probability of each of `classes_`."""
        return np.asarray(np.exp(self.predict_log_proba(X)))

    def predict_log_proba(self, X: Any) -> NDArray[np.floating[Any]]:
        """The logarithm of each probability, which stays finite where that rounds to 0."""
        links = self._links(X)
        if links.shape[1] > 1:
            return np.asarray(special.log_softmax(links, axis=1))
        return np.asarray(special.log_expit(np.hstack([-links, links])))

    def _weighted(self, given: Training) -> Training:
        """`given`, with the class weights multiplied into those of the rows. Sets `classes_`."""
        classes, codes = np.unique(given.y, return_inverse=True)
        weights = given.weights
        _require_weight(classes, codes, weights, "sample_weight")
        if self.class_weight is not None:
            by_class = self._class_weights(classes, given, codes)
            weights = by_class[codes] * (1.0 if weights is None else weights)
            _require_weight(classes, codes, weights, "class_weight")
        self.classes_ = classes
        self._warn_of_differences()
        return given._replace(weights=weights)

    def _class_weights(self, classes: NDArray[Any], given: Training, codes: Any) -> Floats:
        if self.class_weight == "balanced":
            # Before 1.7, scikit-learn's function leaves out the weights of the rows.
            totals = np.bincount(codes, given.weights)
            return np.asarray(totals.mean() / totals, float)
        by_class: Floats = compute_class_weight(self.class_weight, classes=classes, y=given.y)
        if not ((by_class >= 0) & (by_class < np.inf)).all():
            raise ValueError(f"class_weight must be finite and positive, not {self.class_weight}")
        return by_class

    def _warn_of_differences(self) -> None:
        if self.solver == "liblinear" and self.fit_intercept:
            warn(
                "solver='liblinear' penalises the intercept, but this estimator does not, so the "
                "results differ. Leave solver at its default, which takes every penalty"
            )
        if hasattr(self, "_skl_callbacks"):
            warn(f"{type(self).__name__} does not call callbacks: they are ignored")

    def _settings(self, **own: Any) -> Settings:
        family = "multinomial" if len(self.classes_) > 2 else "binomial"
        return super()._settings(family=family, **own)

    def _lambdas(self, penalties: Floats, problem: _core.Problem) -> Floats:
        """C multiplies the sum of the losses, where the core has their sum over n."""
        return penalties / problem.shape[0]

    def __sklearn_tags__(self) -> Any:
        tags = super().__sklearn_tags__()
        # Whatever `solver` says.
        tags.classifier_tags.multi_class = True
        return tags


def _require_weight(classes: NDArray[Any], codes: Any, weights: Floats | None, name: str) -> None:
    if weights is not None and not (counts := np.bincount(codes, weights != 0)).all():
        raise ValueError(
            f"{name} is 0 for every row of class {classes[counts.argmin()]}, so its probability "
            "has no finite fit: drop those rows"
        )


class LogisticRegression(Classifier, linear_model.LogisticRegression):
    """Logistic regression; for three classes or more, multinomial.

    `dual`, `intercept_scaling` and `random_state` are accepted and change nothing.

    Args:
        penalty: The older way to say `l1_ratio=1` (`"l1"`), `l1_ratio=0` (`"l2"`) or `C=np.inf`
            (`None`). It overrides those.
        C: The inverse of the penalty: λ = 1 / (C · Σw), class weights included.
        l1_ratio: The mix: 0 is ridge and 1 the lasso.
        tol: The solver's `eps`, but never more than 1e-7.
        fit_intercept: Whether to fit an intercept, which is never penalised.
        class_weight: A weight by label, or `"balanced"` for the same total in each class.
        solver: Any of scikit-learn's names; all mean the default solver, with any `l1_ratio`.
        max_iter: The solver's `maxit`.
        verbose: Whether to show a progress bar.
        warm_start: Whether to start from the last `coef_`.
        n_jobs: The most threads to use; by default, and for -1, all cores.
        standardize: Whether to penalise each slope times its column's standard deviation.
    """

    def __init__(
        self,
        penalty: str | None = "deprecated",
        *,
        C: float = 1.0,
        l1_ratio: float | None = 0.0,
        dual: bool = False,
        tol: float = 1e-4,
        fit_intercept: bool = True,
        intercept_scaling: float = 1,
        class_weight: Any = None,
        random_state: Any = None,
        solver: str = "lbfgs",
        max_iter: int = 100,
        verbose: int = 0,
        warm_start: bool = False,
        n_jobs: int | None = None,
        standardize: bool | str = False,
    ) -> None:
        self._store(locals())

    _parameter_constraints = constraints(
        __init__,
        linear_model.LogisticRegression,
        penalty=[*PENALTIES, None],
        l1_ratio=[SHARE, None],
    )

    def fit(self, X: Any, y: Any, sample_weight: Any = None) -> "LogisticRegression":
        """Fit the model."""
        self._validate_params()
        ratio = self._mix()
        given = self._weighted(training(self, X, y, sample_weight, labelled=True))
        start = self._previous(1 if len(self.classes_) == 2 else len(self.classes_), given)
        path = self._solve(given, 0.0 if self.penalty is None else 1 / float(self.C), ratio, start)
        self._keep(coefficients(path.models)[0], given, flat=False)
        self.n_iter_ = np.array(steps(path), np.int32)
        return self

    def _mix(self) -> float:
        if self.penalty == "elasticnet" and self.l1_ratio is None:
            raise ValueError("penalty='elasticnet' needs an l1_ratio")
        asked = float(self.l1_ratio or 0)
        ratio = FIXED_MIX.get(str(self.penalty), asked)
        if asked not in (0, ratio):
            warn(f"penalty={self.penalty!r} overrides l1_ratio={asked:g}: pass only l1_ratio")
        if self.penalty is None and self.C not in (1, np.inf):
            warn(f"penalty=None overrides C={self.C:g}: pass only C")
        return ratio
