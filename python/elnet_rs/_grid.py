"""The values of λ and α to solve at."""

import math
from typing import Any, NamedTuple

import numpy as np

from . import _core
from ._arrays import Floats, vector
from ._checks import count, mix, number

# λ_max grows without bound as α falls, while the path that matters does not move.
LEAST_ALPHA = 1e-3
RIDGE_DEGREES_OF_FREEDOM = 0.1
# The end of an extended grid, over its top: a smaller penalty is lost in rounding.
DEEPEST_RATIO = 1e-14


class Grid(NamedTuple):
    """The user's λ, or the recipe for them."""

    lambdas: Floats | None
    size: int
    ratio: float | None
    # Whether cross-validation may go on past `ratio` at an α under `LEAST_ALPHA`.
    extends_near_ridge: bool = False
    # Whether the default depth is that for one Gaussian response without groups.
    is_plain: bool = True

    @property
    def is_open(self) -> bool:
        """Whether the user has left the grid's depth open."""
        return self.lambdas is None and self.ratio is None

    @staticmethod
    def checked(lambdas: Any, nlambda: Any, lambda_min_ratio: Any, is_plain: bool = True) -> Grid:
        if (
            lambda_min_ratio is not None
            and not 0 < number(lambda_min_ratio, "lambda_min_ratio") < 1
        ):
            raise ValueError(f"lambda_min_ratio must lie between 0 and 1, not {lambda_min_ratio}")
        size = count(nlambda, "nlambda", 1, _core.MAX_LAMBDAS)
        given = None if lambdas is None else penalties(lambdas, "lambdas")
        return Grid(given, size, lambda_min_ratio, is_plain=is_plain)

    def of(self, problem: _core.Problem, alpha: float, extended: bool = False) -> Floats:
        """The λ; if `extended`, a recipe's go on at their spacing down to `DEEPEST_RATIO`."""
        if self.lambdas is not None:
            return self.lambdas
        ratio = self.ratio or self._default_ratio(*problem.shape)
        top = problem.lambda_max(max(alpha, LEAST_ALPHA)) if alpha > 0 else _ridge_top(problem)
        steps, size = max(self.size - 1, 1), self.size
        if extended and size > 1 and DEEPEST_RATIO < ratio < 1:
            deepest = math.floor(round(steps * math.log(DEEPEST_RATIO, ratio), 6))
            size = min(deepest + 1, _core.MAX_LAMBDAS)
        lambdas: Floats = (top or 1.0) * float(ratio) ** (np.arange(size) / steps)
        return lambdas

    def _default_ratio(self, n: int, p: int) -> float:
        """pense's for the problem that it solves, and glmnet's for the others."""
        if not self.is_plain:
            return 1e-2 if n < p else 1e-4
        return 1e-6 if n < p else 1e-5 * 10.0 ** math.floor(math.log10(p / n))


def penalties(value: Any, name: str) -> Floats:
    if isinstance(value, float) and 0 <= value < math.inf:
        # NumPy's checks would take a tenth of a small fit's time.
        return np.array([value])
    lambdas = vector(value, name, "position")
    if not 1 <= len(lambdas) <= _core.MAX_LAMBDAS:
        raise ValueError(
            f"{name} must have 1 to {_core.MAX_LAMBDAS:,} values, not {len(lambdas):,}"
        )
    if not (allowed := (lambdas >= 0) & (lambdas < np.inf)).all():
        at = np.argmin(allowed)
        raise ValueError(
            f"{name} has the value {lambdas[at]} at position {at}, but must be finite and not negative"
        )
    return lambdas


def _ridge_top(problem: _core.Problem) -> float:
    """Under a heavy ridge, column j keeps about vⱼ/mⱼ of its degree of freedom."""
    variances, _, ridge_weights = problem.column_stats()
    penalised = ridge_weights > 0
    return float((variances[penalised] / ridge_weights[penalised]).sum() / RIDGE_DEGREES_OF_FREEDOM)


def mixes(value: Any, name: str) -> list[float]:
    """One share of the lasso, or several."""
    ratios = [mix(ratio, name) for ratio in vector(value, name, "position").tolist()]
    if not ratios:
        raise ValueError(f"{name} is empty, but must have at least one value")
    return ratios
