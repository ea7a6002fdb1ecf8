"""What `elnet_cv` returns."""

from dataclasses import dataclass
from typing import Any

import numpy as np
from numpy.typing import NDArray

from . import _frames, _plot
from ._arrays import Floats, Indices
from ._axes import Axes
from ._checks import number
from ._chosen import ChosenLambda
from ._curve import Curve
from ._deployed import Model
from ._families import Family
from ._refit import refit
from ._report import warn
from ._results import ElnetFit
from ._rows import Given
from ._stored import Stored

# So that 0.3 finds the α that `np.linspace` made of it.
_SAME_ALPHA = 1e-12


@dataclass(frozen=True, eq=False, repr=False)
class ElnetCV(Stored):
    """The errors of a cross-validation, and the fit that it chose. Immutable and picklable.

    Attributes:
        path: The fit on all rows at `alpha_opt` and `relax_opt`.
        alphas: Every mix that was tried.
        lambda_opt: The λ with the least error, or the best score. It is a `ChosenLambda`.
        lambda_1se: The largest λ whose error is within one standard error of that; likewise.
        measure: The name of the error measure.
        maximised: Whether the measure is a score, so that more is better.
        oof_predictions: Per row, the prediction at `lambda_opt` by the fold that held it out
            (the mean, over repeats). NaN for a row never held out; `None` for Dask input.
            They are somewhat optimistic, since `lambda_opt` was chosen to make them good: an honest
            error takes rows that had no part in that choice.
        folds: Per row, its fold (n × repeats, if there are several); `None` for Dask input.
        status: 0 if every λ was solved in every fold; otherwise as for `ElnetFit`.
        message: A sentence on the status.
    """

    path: ElnetFit
    alphas: Floats
    lambda_opt: float
    lambda_1se: float
    measure: str
    maximised: bool
    oof_predictions: Floats | None
    folds: Indices | None
    status: int
    message: str
    # The shares of `relax` that were tried.
    _shares: tuple[float, ...]
    # Per α and, within that, per share: the fields of a `Curve`. And which of them won.
    _curves: tuple[tuple[Any, ...], ...]
    _winner: int
    # By each α but the best: its fit on all rows, and the places of its own two chosen λ.
    _others: dict[float, tuple[ElnetFit, int, int]]
    # The keywords of `elnet` that the call had; empty if it was stored in format 1.
    _settings: dict[str, Any]

    def __post_init__(self) -> None:
        super().__post_init__()
        scaling = self.path.standardize, self.path.correction
        for name in ("lambda_opt", "lambda_1se"):
            vars(self)[name] = ChosenLambda(getattr(self, name), *scaling)
        # Set here, so that results stored in format 1 gain them too.
        vars(self.path)["_marks"] = (
            ("Best score" if self.maximised else "Least error", float(self.lambda_opt)),
            ("1-SE rule", float(self.lambda_1se)),
        )

    @property
    def alpha_opt(self) -> float:
        """The mix with the least error."""
        return self.path.alpha

    @property
    def relax_opt(self) -> float:
        """The share of `relax` with the least error."""
        return self.path.relax

    @property
    def family(self) -> Family:
        """That of `path`."""
        return self.path.family

    @property
    def classes(self) -> NDArray[Any] | None:
        """Those of `path`."""
        return self.path.classes

    @property
    def lambdas(self) -> Floats:
        """The grid of `alpha_opt`."""
        return self.path.lambdas

    @property
    def cv_mean(self) -> Floats:
        """Per λ, the error at `alpha_opt`, pooled over all held-out rows."""
        return Curve(*self._curves[self._winner]).mean

    @property
    def cv_se(self) -> Floats:
        """Per λ, the standard error over the folds of one repeat, averaged over repeats."""
        return Curve(*self._curves[self._winner]).standard_error

    def coef(self, lam: Any = "opt") -> Floats:
        """The intercept and the slopes at `"opt"`, `"1se"` or a λ of the grid."""
        return self.path.coef(self._lambda(lam))

    def predict(
        self,
        x: Any,
        lam: Any = "opt",
        *,
        offset: Any = None,
        kind: str = "response",
        unseen: str = "error",
    ) -> NDArray[Any]:
        """Predictions for `x` at `"opt"`, `"1se"` or a λ of the grid, as for `Model.predict`."""
        return self.path.predict(x, self._lambda(lam), offset=offset, kind=kind, unseen=unseen)

    def survival(
        self,
        x: Any,
        times: Any,
        lam: Any = "opt",
        *,
        strata: Any = None,
        offset: Any = None,
        unseen: str = "error",
    ) -> Floats:
        """For Cox's model: `Model.survival` at `"opt"`, `"1se"` or a λ of the grid."""
        lam = self._lambda(lam)
        return self.path.survival(x, times, lam, strata=strata, offset=offset, unseen=unseen)

    def model(self, lam: Any = "opt", *, alpha: float | None = None) -> Model:
        """The model at `"opt"`, `"1se"` or a λ of the grid, to deploy.

        Args:
            lam: Which λ.
            alpha: Any of `alphas`, in place of `alpha_opt`. It has a grid of its own, and its own
                best λ and share of `relax`.
        """
        value = self._lambda(lam)
        if alpha is None or abs(number(alpha, "alpha") - self.alpha_opt) <= _SAME_ALPHA:
            return self.path.model(value)
        for tried, (fit, best, sparser) in self._others.items():
            if abs(alpha - tried) <= _SAME_ALPHA:
                is_word = isinstance(lam, str)
                return fit.model(fit.lambdas[best if lam == "opt" else sparser] if is_word else lam)
        kept = sorted([self.alpha_opt, *self._others])
        raise ValueError(f"alpha={alpha!r} is not among those whose fits this result has: {kept}")

    def refit(
        self,
        x: Any,
        y: Any,
        lam: Any = "opt",
        *,
        weights: Any = None,
        offset: Any = None,
        strata: Any = None,
    ) -> ElnetFit:
        """Fit the chosen model on other rows, with `alpha_opt` and all the settings of this call.

        The result is a path of one λ, whose `model()` is the model to deploy. `max_nonzero`, which
        only ends a grid, does not apply.

        Args:
            x: The new rows. The columns of a frame are matched by name.
            y: Their response. Classes, or the columns of a frame, keep the order that they had.
            lam: `"opt"`, `"1se"` or any λ.
            weights: Their weights, which must be given if the cross-validation had any.
            offset: Their offset, likewise.
            strata: Their strata, likewise.
        """
        given = Given(x, y, weights, offset, strata)
        fit = refit(self.path, self._settings, given, self._lambda(lam))
        warn(fit, fit.status, fit.message)
        return fit

    def to_frame(self) -> Any:
        """One row per α and λ: `alpha`, `lambda`, `cv_mean`, `cv_se` and `n_nonzero`.

        With `relax` there is one for each share too, and a column of that name.
        """
        sizes = [len(curve[0]) for curve in self._curves]
        columns: dict[str, Any] = {"alpha": self.alphas.repeat(len(self._shares)).repeat(sizes)}
        if any(self._shares):
            columns["relax"] = np.tile(self._shares, len(self.alphas)).repeat(sizes)
        for k, name in enumerate(("lambda", "cv_mean", "cv_se", "n_nonzero")):
            columns[name] = np.concatenate([curve[k] for curve in self._curves])
        return _frames.build(columns, self.path._backend)

    def plot(self, ax: Axes | None = None) -> Axes:
        """Draw the error against log λ, with its error bars and both chosen λ, on `ax` or a new figure."""
        curves, marks = [Curve(*curve) for curve in self._curves], self.path._marks
        return _plot.cross_validation(
            self.alphas, self._shares, curves, self._winner, marks, self.measure, ax
        )

    def _lambda(self, lam: Any) -> Any:
        if not isinstance(lam, str):
            return lam
        if lam not in ("opt", "1se"):
            raise ValueError(f"lam must be 'opt', '1se' or a number, not {lam!r}")
        return self.lambda_opt if lam == "opt" else self.lambda_1se

    def __repr__(self) -> str:
        lines = [f"Cross-validated elastic net, {self.path._problem()} ({self.path._scaling()})"]
        for name in ("lambda_opt", "lambda_1se"):
            [k] = self.path._find(getattr(self, name))
            lines.append(
                f"  {name} = {self.lambdas[k]:.4g}: {self.measure} {self.cv_mean[k]:.5g} +/- "
                f"{self.cv_se[k]:.3g}, {self.path.n_nonzero[k]} slopes non-zero"
            )
        return "\n".join([*lines, f"  {self.message}"])
