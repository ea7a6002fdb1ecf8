"""A λ that remembers the scaling under which it was chosen."""

from typing import Any

import numpy as np

from ._settings import Settings


class ChosenLambda(float):
    """A float that `elnet` takes only under the settings that it was chosen with.

    Under others, the same number means another penalty. `float(lam)` lifts the check.

    Attributes:
        standardize: That of the cross-validation.
        correction: Likewise.
    """

    standardize: bool | str
    correction: bool | str

    def __new__(cls, value: float, standardize: bool | str, correction: bool | str) -> ChosenLambda:
        self = super().__new__(cls, value)
        self.standardize, self.correction = standardize, correction
        return self

    def __reduce__(self) -> tuple[Any, ...]:
        return type(self), (float(self), self.standardize, self.correction)


def require_own_scaling(lambdas: Any, settings: Settings, function: str, alpha: Any) -> None:
    """Refuses a chosen λ among the user's `lambdas` if `settings` would change its meaning."""
    if lambdas is None or (isinstance(lambdas, np.ndarray) and lambdas.dtype != object):
        return
    for lam in np.asarray(lambdas, object).flat:
        if not isinstance(lam, ChosenLambda):
            continue
        then, now = (
            f"standardize={each.standardize!r}, correction={each.correction!r}"
            for each in (lam, settings)
        )
        # Only some families have a spread of y, which is all that tells True from "x".
        scaling = str if settings.family._has_units else bool
        if (scaling(lam.standardize), lam.correction) != (
            scaling(settings.standardize),
            settings.correction,
        ):
            raise ValueError(
                f"lambdas={lam!r} was chosen under {then}, and gives another model under {now}. "
                f"Use cv.refit(x, y), or {function}(x, y, {alpha!r}, lambdas={lam!r}, {then}). "
                "To use the number as it is, pass float(lam)"
            )
