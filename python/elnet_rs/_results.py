"""What `elnet` and `lars_path` return."""

from dataclasses import dataclass
from functools import cached_property
from typing import TYPE_CHECKING, Any, Literal, NamedTuple

import numpy as np
from numpy.typing import NDArray

from . import _frames, _plot
from ._arrays import Floats, Indices, Names, vector
from ._labels import default_names
from ._models import Models
from ._stored import Stored, frozen

if TYPE_CHECKING:
    from matplotlib.axes import Axes
    from scipy.sparse import csc_array

INTERCEPT = "(intercept)"


@dataclass(frozen=True, eq=False, repr=False)
class _Linear(Stored):
    """Linear models on named columns."""

    _models: tuple[Any, ...]
    _names: Names | None
    _backend: str | None

    @property
    def _all(self) -> Models:
        return Models(*self._models)

    @cached_property
    def feature_names(self) -> Names:
        """The names of the columns of x: those of its frame, or else `x0`, `x1`, ..."""
        return self._names or default_names(self._all.n_columns)


@dataclass(frozen=True, eq=False, repr=False)
class Model(_Linear):
    """One model to deploy. It holds nothing of the training rows.

    Attributes:
        alpha: The mix that it was fitted with.
        lam: Its λ.
    """

    alpha: float
    lam: float

    @property
    def intercept(self) -> float:
        """The intercept."""
        return float(self._all.intercepts[0])

    @cached_property
    def slopes(self) -> Floats:
        """One slope per column."""
        slopes: Floats = frozen(self._all.dense()[1:, 0])
        return slopes

    def predict(self, x: Any) -> Floats:
        """One prediction per row of `x`. The columns of a frame are matched by name."""
        return self._all.predict(x, self._names)[:, 0]

    def to_frame(self) -> Any:
        """The intercept and the non-zero slopes, as a frame with columns `term` and `coefficient`."""
        models = self._all
        terms = [INTERCEPT, *(self.feature_names[j] for j in models.columns)]
        values = np.concatenate([models.intercepts, models.values])
        return _frames.build({"term": terms, "coefficient": values}, self._backend)

    def __repr__(self) -> str:
        used = f"{len(self._all.values)} of {self._all.n_columns} slopes non-zero"
        return f"Model(alpha={self.alpha:g}, lam={self.lam:.6g}, intercept={self.intercept:.6g}, {used})"


@dataclass(frozen=True, eq=False, repr=False)
class ElnetFit(_Linear):
    """A path of L solutions. It is immutable and picklable, and does not hold on to x.

    Attributes:
        lambdas: The penalties.
        alpha: The mix.
        residuals: n × L; `None` with `residuals=False` and for Dask input.
        predictions: Rows of `xtest` × L, or `None`.
        status: 0 if every λ was solved; 1 if the solver fell short of the tolerance; 2 if the columns
            are too nearly collinear for the minimum to be found.
        message: A sentence on the status, and on what to do about it.
        converged: Per λ, whether it was solved. If not, its best iterate stands in.
        optimality: Per λ, the certificate: the largest KKT violation of the uncorrected solution,
            less what rounding explains, as a share of the column's L1 threshold.
        r_squared: Per λ, the weighted R² of the coefficients returned (about 0, not about the
            mean, if there is no intercept).
        n_steps: Per λ, the Newton rounds (default solver), path segments (LARS) or outer steps
            (DAL). It is 0 where a direct solve or the starting point was enough.
        n_inner_steps: Per λ, the iterations of the linear solves, or DAL's Newton steps.
        solver: `"auto"`, `"lars"` or `"dal"`.
        intercept: Whether an intercept was fitted.
        standardize: As it was passed.
        correction: As it was passed.
        correction_share: Per λ, how much of Zou and Hastie's correction was applied, from 0 to 1.
    """

    lambdas: Floats
    alpha: float
    residuals: Floats | None
    predictions: Floats | None
    status: int
    message: str
    converged: NDArray[np.bool_]
    optimality: Floats
    r_squared: Floats
    n_steps: Indices
    n_inner_steps: Indices
    solver: str
    intercept: bool
    standardize: bool | Literal["x"]
    correction: bool | Literal["full"]
    correction_share: Floats
    # Which array arguments the call had, and the columns' standard deviations if it standardised.
    _given: tuple[str, ...]
    _scales: Floats | None

    @cached_property
    def coefficients(self) -> Floats:
        """(p + 1) × L, with the intercepts in row 0. It is built on first use."""
        coefficients: Floats = frozen(self._all.dense())
        return coefficients

    @property
    def intercepts(self) -> Floats:
        """One intercept per λ."""
        return self._all.intercepts

    @property
    def slopes(self) -> "csc_array[np.float64]":
        """p × L, as a SciPy sparse array."""
        from scipy.sparse import csc_array

        models = self._all
        shape = (models.n_columns, len(self.lambdas))
        return csc_array((models.values, models.columns, models.starts), shape=shape, copy=True)

    @property
    def n_nonzero(self) -> Indices:
        """Per λ, the number of non-zero slopes."""
        return self._all.n_nonzero

    def coef(self, lam: Any = None) -> Floats:
        """The intercept and the slopes at `lam`: a vector for one λ, else one column per λ.

        `lam` must be on the grid, for nothing is interpolated. `None` stands for all of it.
        """
        return self._shaped(self._at(lam).dense(), lam)

    def predict(self, x: Any, lam: Any = None) -> Floats:
        """Predictions for `x` at `lam`, as for `coef`. The columns of a frame are matched by name."""
        return self._shaped(self._at(lam).predict(x, self._names), lam)

    def model(self, lam: float | None = None) -> Model:
        """The model at one λ of the grid, to deploy. `lam` may be left out if there is only one."""
        wanted = list(range(len(self.lambdas))) if lam is None else self._find(lam)
        if len(wanted) != 1:
            raise ValueError(f"a model needs one lam, not {len(wanted)}: pick it from fit.lambdas")
        models = tuple(self._all.take(wanted))
        return Model(models, self._names, self._backend, self.alpha, float(self.lambdas[wanted[0]]))

    def to_frame(self) -> Any:
        """One row per λ: `lambda`, `n_nonzero`, `r_squared`, `(intercept)`, and each column's slope.

        The frame is of the library that x came from; for an array, of pandas (or else Polars).
        """
        summary = {"lambda": self.lambdas, "n_nonzero": self.n_nonzero, "r_squared": self.r_squared}
        columns: dict[str, Any] = {}
        for name, values in {**summary, INTERCEPT: self.intercepts}.items():
            while name in self.feature_names:
                name += "_"
            columns[name] = values
        columns.update(zip(self.feature_names, self.coefficients[1:], strict=True))
        return _frames.build(columns, self._backend)

    def plot(self, ax: "Axes | None" = None, *, labels: int = 8) -> "Axes":
        """Draw the slopes against log λ, with the count of non-zeros on top.

        A standardised fit shows each slope times its column's standard deviation, so that sizes
        can be compared.

        Args:
            ax: The matplotlib axes to draw on; by default, those of a new figure.
            labels: How many of the main variables to name.
        """
        return _plot.path(self.lambdas, self._all, self.feature_names, self._scales, ax, labels)

    def _at(self, lam: Any) -> Models:
        return self._all if lam is None else self._all.take(self._find(lam))

    @staticmethod
    def _shaped(columns: Floats, lam: Any) -> Floats:
        return columns[:, 0] if lam is not None and np.ndim(lam) == 0 else columns

    def _find(self, lam: Any) -> list[int]:
        found = []
        for value in vector(lam, "lam", "position").tolist():
            nearest = int(np.abs(self.lambdas - value).argmin())
            if not abs(self.lambdas[nearest] - value) <= 1e-12 * self.lambdas[nearest]:
                raise ValueError(
                    f"lam={value!r} is not on the grid (the nearest is {float(self.lambdas[nearest])!r}), "
                    f"and nothing is interpolated. For the exact answer: {self._refit_call(value)}"
                )
            found.append(nearest)
        return found

    def _penalty_at(self, lam: float) -> tuple[float, float]:
        """The α and λ of `elnet` that stand for `lam` on this path."""
        return self.alpha, lam

    def _refit_call(self, lam: float) -> str:
        alpha, lam = self._penalty_at(lam)
        defaults = {"intercept": True, "standardize": False, "correction": True}
        changed = [
            f"{k}={getattr(self, k)!r}" for k, v in defaults.items() if getattr(self, k) != v
        ]
        arguments = [f"lambdas={lam!r}", *changed, *(f"{name}={name}" for name in self._given)]
        return f"elnet(x, y, {alpha!r}, {', '.join(arguments)})"

    def _heading(self) -> str:
        return f"Elastic net path, alpha = {self.alpha:g}"

    def _scaling(self) -> str:
        scaled = {False: "not standardised", "x": "x standardised", True: "x and y standardised"}
        corrected = {False: "not corrected", True: "corrected", "full": "fully corrected"}
        return f"{scaled[self.standardize]}, {corrected[self.correction]}"

    def __repr__(self) -> str:
        counts, lambdas = self.n_nonzero, self.lambdas
        return (
            f"{self._heading()} ({self._scaling()})\n"
            f"  {len(lambdas)} lambdas from {lambdas.max():.4g} to {lambdas.min():.4g}, with "
            f"{counts.min()} to {counts.max()} of {self._all.n_columns} slopes non-zero "
            f"and R^2 up to {self.r_squared.max():.4f}\n"
            f"  {self.message} Worst optimality: {self.optimality.max():.1g} (solver: {self.solver})"
        )


class Event(NamedTuple):
    """A change of the active set: at which knot and λ, and which column enters or leaves."""

    knot: int
    lam: float
    column: int
    name: str
    action: Literal["enter", "leave"]


@dataclass(frozen=True, eq=False, repr=False)
class LarsPath(ElnetFit):
    """An `ElnetFit` whose `lambdas` are the knots of the path, as L1 weights (so `alpha` is 1).

    Attributes:
        ridge: The fixed ridge weight.
    """

    ridge: float
    _events: tuple[tuple[int, int, bool], ...]

    @property
    def events(self) -> list[Event]:
        """In order, each `(knot, lam, column, name, action)`.

        The action is `"enter"` when a slope starts to move, and `"leave"` when it comes to rest,
        at 0 or on a bound.
        """
        names = self.feature_names
        return [
            Event(knot, float(self.lambdas[knot]), j, names[j], "enter" if enters else "leave")
            for knot, j, enters in self._events
        ]

    def _penalty_at(self, lam: float) -> tuple[float, float]:
        return (lam / (lam + self.ridge) if self.ridge else 1.0), lam + self.ridge

    def _heading(self) -> str:
        return f"LARS knots, ridge = {self.ridge:g}"
