"""Poisson, gamma and Tweedie regression."""

from typing import Any, Self

import numpy as np
from numpy.typing import NDArray
from sklearn import linear_model
from sklearn.metrics import d2_tweedie_score
from sklearn.utils.validation import column_or_1d

from .._families import Tweedie
from ._base import Estimator
from ._input import training
from ._parameters import constraints
from ._solving import coefficients, steps

_FAMILIES = {0.0: "gaussian", 1.0: "poisson", 2.0: "gamma"}


class GeneralisedLinear(Estimator):
    """The variance of y goes as its mean to a `power`. The link is the log, unless that is 0."""

    alpha: float
    l1_ratio: float
    power: float
    solver: str

    def fit(self, X: Any, y: Any, sample_weight: Any = None) -> Self:
        """Fit the model."""
        self._validate_params()
        family, given = self._family(), training(self, X, y, sample_weight)
        given = given._replace(y=column_or_1d(given.y, warn=True))
        start = self._previous(1, given)
        path = self._solve(given, self.alpha, self.l1_ratio, start, family=family)
        self._keep(coefficients(path.models)[0], given, flat=True)
        [self.n_iter_], self.solver_ = steps(path), self.solver
        return self

    def predict(self, X: Any) -> NDArray[np.floating[Any]]:
        """The expected y. The columns of a frame are matched by name."""
        links = self._links(X)[:, 0]
        return np.exp(links) if self.power else links

    def score(self, X: Any, y: Any, sample_weight: Any = None) -> float:
        """D², the share of the deviance that the model explains."""
        means = self.predict(X)
        return float(d2_tweedie_score(y, means, sample_weight=sample_weight, power=self.power))

    def _family(self) -> Any:
        power = float(self.power)
        return _FAMILIES.get(power) or Tweedie(power)


class PoissonRegressor(GeneralisedLinear, linear_model.PoissonRegressor):
    """Poisson regression with the log link.

    Args:
        alpha: The penalty λ.
        fit_intercept: Whether to fit an intercept.
        solver: Any of scikit-learn's names; all mean the default solver.
        max_iter: The solver's `maxit`.
        tol: The solver's `eps`, but never more than 1e-7.
        warm_start: Whether to start from the last `coef_`.
        verbose: Whether to show a progress bar.
        l1_ratio: The mix: 0 is ridge and 1 the lasso.
        standardize: Whether to penalise each slope times its column's standard deviation.
    """

    power = 1.0

    def __init__(
        self,
        *,
        alpha: float = 1.0,
        fit_intercept: bool = True,
        solver: str = "auto",
        max_iter: int = 100,
        tol: float = 1e-4,
        warm_start: bool = False,
        verbose: int = 0,
        l1_ratio: float = 0.0,
        standardize: bool | str = False,
    ) -> None:
        self._store(locals())

    _parameter_constraints = constraints(__init__, linear_model.PoissonRegressor)


class GammaRegressor(GeneralisedLinear, linear_model.GammaRegressor):
    """Gamma regression with the log link. The parameters are those of `PoissonRegressor`."""

    power = 2.0
    __init__ = PoissonRegressor.__init__
    _parameter_constraints = constraints(__init__, linear_model.GammaRegressor)


class TweedieRegressor(GeneralisedLinear, linear_model.TweedieRegressor):
    """Tweedie regression. The parameters not listed here are those of `PoissonRegressor`.

    Args:
        power: 0 for squared error, or from 1 (Poisson) to 2 (gamma).
        link: `"identity"` at power 0 and `"log"` otherwise, which is what `"auto"` means.
    """

    link: str

    def __init__(
        self,
        *,
        power: float = 0.0,
        alpha: float = 1.0,
        fit_intercept: bool = True,
        link: str = "auto",
        solver: str = "auto",
        max_iter: int = 100,
        tol: float = 1e-4,
        warm_start: bool = False,
        verbose: int = 0,
        l1_ratio: float = 0.0,
        standardize: bool | str = False,
    ) -> None:
        self._store(locals())

    _parameter_constraints = constraints(__init__, linear_model.TweedieRegressor)

    def _family(self) -> Any:
        link = "identity" if self.power == 0 else "log" if 1 <= self.power <= 2 else None
        if link is None or self.link not in ("auto", link):
            raise ValueError(
                f"power={self.power} with link={self.link!r} is not supported: power must be 0 "
                "with the identity link, or from 1 to 2 with the log link"
            )
        return super()._family()
