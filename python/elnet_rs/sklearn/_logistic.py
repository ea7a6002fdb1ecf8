"""Logistic regression, for two classes or more, at one penalty."""

from typing import Any, Self

import numpy as np
from numpy.typing import NDArray
from scipy import special
from sklearn import linear_model
from sklearn.utils.class_weight import compute_class_weight

from .. import _core
from .._arrays import Floats
from .._predict import likeliest
from .._settings import Settings
from ._base import Estimator
from ._input import Training, training
from ._parameters import constraints
from ._solving import coefficients, steps, warn


class Classifier(Estimator):
    """Two classes are the binomial family, and more the multinomial."""

    class_weight: Any
    solver: str
    classes_: NDArray[Any]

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
            by_class = self._class_weights(classes, given)
            weights = by_class[codes] * (1.0 if weights is None else weights)
            _require_weight(classes, codes, weights, "class_weight")
        self.classes_, self.solver_ = classes, self.solver
        self._warn_of_differences()
        return given._replace(weights=weights)

    def _class_weights(self, classes: NDArray[Any], given: Training) -> Floats:
        by_class: Floats = compute_class_weight(
            self.class_weight, classes=classes, y=given.y, sample_weight=given.weights
        )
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
        """`alpha` goes with the sum of the losses, where the core has their sum over n."""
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
        alpha: The penalty: λ = alpha / Σw, class weights included.
        C: 1 / `alpha`, to be given in its place.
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
        *,
        alpha: float = 1.0,
        C: float | str = "deprecated",
        l1_ratio: float = 0.0,
        dual: bool | str = "deprecated",
        tol: float = 1e-4,
        fit_intercept: bool = True,
        intercept_scaling: float | str = "deprecated",
        class_weight: Any = None,
        random_state: Any = None,
        solver: str = "auto",
        max_iter: int = 100,
        verbose: int = 0,
        warm_start: bool = False,
        n_jobs: int | None = None,
        standardize: bool | str = False,
    ) -> None:
        self._store(locals())

    _parameter_constraints = constraints(__init__, linear_model.LogisticRegression)

    def fit(self, X: Any, y: Any, sample_weight: Any = None) -> Self:
        """Fit the model."""
        self._validate_params()
        alpha = self._alpha()
        given = self._weighted(training(self, X, y, sample_weight, labelled=True))
        start = self._previous(1 if len(self.classes_) == 2 else len(self.classes_), given)
        path = self._solve(given, alpha, self.l1_ratio, start)
        self._keep(coefficients(path.models)[0], given, flat=False)
        self.n_iter_ = np.array(steps(path), np.int32)
        return self

    def _alpha(self) -> float:
        if isinstance(self.C, str):
            return float(self.alpha)
        if self.alpha != 1:
            raise ValueError("C is 1 / alpha: pass only one of the two")
        return 1 / float(self.C)
