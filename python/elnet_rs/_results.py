"""What `elnet` returns."""

from dataclasses import dataclass, fields
from functools import cached_property
from typing import Any, Literal, NamedTuple

import numpy as np
from numpy.typing import NDArray

from . import _frames, _labels, _plot
from ._arrays import Floats, Indices, vector
from ._axes import Axes, Marks
from ._deployed import Model
from ._families import GAUSSIAN, Cox, Family
from ._linear import INTERCEPT, _Linear
from ._models import Models
from ._per_column import Groups
from ._stored import frozen


@dataclass(frozen=True, eq=False, repr=False)
class ElnetFit(_Linear):
    """A path of L solutions. It is immutable and picklable, and does not hold on to x.

    With K classes or responses, an axis of K comes before that of L in `coefficients`,
    `intercepts`, `residuals` and `predictions`.

    Attributes:
        lambdas: The penalties.
        alpha: The mix.
        residuals: n × L: y less its fitted mean, or Cox's martingale residuals. `None` with
            `residuals=False` and for Dask input.
        predictions: Rows of `xtest` × L: means, probabilities or relative risks. Or `None`.
        status: 0 if every λ was solved; 1 if the solver fell short of the tolerance; 2 if the columns
            are too nearly collinear for the minimum to be found; 3 if there is no minimum, as when
            unpenalised columns separate the classes.
        message: A sentence on the status, and on what to do about it.
        converged: Per λ, whether it was solved. If not, its best iterate stands in.
        optimality: Per λ, the certificate: the largest KKT violation of the uncorrected solution,
            less what rounding explains, as a share of the column's L1 threshold.
        r_squared: Per λ, the weighted R² of the coefficients returned (about 0, not about the
            mean, if there is no intercept). For other families than the Gaussian it is
            `deviance_ratio`.
        n_steps: Per λ, the Newton rounds (default solver), path segments (LARS) or outer steps
            (DAL); for other families than the Gaussian, the proximal Newton steps. It is 0 where a
            direct solve or the starting point was enough.
        n_inner_steps: Per λ, the iterations of the linear solves, or DAL's Newton steps; for
            other families, the solver's steps.
        solver: `"auto"`, `"lars"` or `"dal"`.
        intercept: Whether an intercept was fitted.
        standardize: As it was passed.
        correction: Whether it was applied: `True`, `False` or `"full"`.
        correction_share: Per λ, how much of Zou and Hastie's correction was applied, from 0 to 1.
        relax: How far each solution was moved towards the unpenalised fit on its columns.
        relaxed: Per λ, whether it was moved. It is not if that fit has no unique finite answer.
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
    relax: float
    relaxed: NDArray[np.bool_]
    # Which array arguments the call had, and the columns' standard deviations if it standardised.
    _given: tuple[str, ...]
    _scales: Floats | None
    _groups: Groups | None
    # The λ that a cross-validation chose from this path.
    _marks: Marks

    @cached_property
    def coefficients(self) -> Floats:
        """(p + 1) × L, with the intercepts in row 0 (0 for Cox). It is built on first use."""
        coefficients: Floats = frozen(self._all.dense())
        return coefficients

    @property
    def intercepts(self) -> Floats:
        """One intercept per λ, or K × L."""
        models = self._all
        if models.n_outputs == 1:
            return models.intercepts
        return models.intercepts.reshape(-1, models.n_outputs).T

    @property
    def slopes(self) -> Any:
        """p × L, as a SciPy sparse array; or a list of them, one for each class or response."""
        from scipy.sparse import csc_array

        models, shape = self._all, (self._all.n_columns, len(self.lambdas))
        outputs = map(models.output, range(models.n_outputs)) if models.n_outputs > 1 else [models]
        slopes = [csc_array((m.values, m.columns, m.starts), shape, copy=True) for m in outputs]
        return slopes if models.n_outputs > 1 else slopes[0]

    @property
    def n_nonzero(self) -> Indices:
        """Per λ, the number of columns with a non-zero slope."""
        return self._all.n_nonzero

    @property
    def deviance_ratio(self) -> Floats:
        """Per λ, the share explained of the deviance that intercept and offset alone leave."""
        return self.r_squared

    def coef(self, lam: Any = None) -> Floats:
        """The intercept and the slopes at `lam`, as in `coefficients`. One λ drops the last axis.

        `lam` must be on the grid, for nothing is interpolated. `None` stands for all of it.
        """
        return self._shaped(self._at(lam).dense(), lam)

    def predict(
        self,
        x: Any,
        lam: Any = None,
        *,
        offset: Any = None,
        kind: str = "response",
        unseen: str = "error",
    ) -> NDArray[Any]:
        """Predictions for `x` at `lam`, as for `coef`. The columns of a frame are matched by name.

        The keywords are those of `Model.predict`.
        """
        return self._shaped(self._predictor(self._at(lam)).predict(x, offset, kind, unseen), lam)

    def survival(
        self,
        x: Any,
        times: Any,
        lam: Any = None,
        *,
        strata: Any = None,
        offset: Any = None,
        unseen: str = "error",
    ) -> Floats:
        """For Cox's model: `Model.survival` at `lam`, n × times × L. One λ drops the last axis."""
        models = map(self._model, range(len(self.lambdas)) if lam is None else self._find(lam))
        curves = [model.survival(x, times, strata, offset, unseen=unseen) for model in models]
        return self._shaped(np.stack(curves, axis=-1), lam)

    def model(self, lam: float | None = None) -> Model:
        """The model at one λ of the grid, to deploy. `lam` may be left out if there is only one."""
        wanted = list(range(len(self.lambdas))) if lam is None else self._find(lam)
        if len(wanted) != 1:
            raise ValueError(f"a model needs one lam, not {len(wanted)}: pick it from fit.lambdas")
        return self._model(wanted[0])

    def _model(self, k: int) -> Model:
        shared = {field.name: getattr(self, field.name) for field in fields(_Linear)}
        shared["_models"] = tuple(self._all.take([k]))
        if self._baseline is not None:
            *steps, log_hazards = self._baseline
            shared["_baseline"] = (*steps, log_hazards.reshape(len(self.lambdas), -1)[k].copy())
        return Model(**shared, alpha=self.alpha, lam=float(self.lambdas[k]))

    def to_frame(self) -> Any:
        """One row per λ: `lambda`, `n_nonzero`, `r_squared`, `(intercept)`, and each column's slope.

        Other families than the Gaussian have `deviance_ratio` for `r_squared`. With several outputs
        there is a row for each λ and each `class` or `response`. A relaxed fit has `relaxed` too.
        The frame is of the library that x came from; for an array, of pandas (or else Polars).
        """
        outputs = self._all.n_outputs
        explained = "r_squared" if self.family == GAUSSIAN else "deviance_ratio"
        per_lambda: dict[str, Any] = {
            "lambda": self.lambdas,
            "n_nonzero": self.n_nonzero,
            explained: self.r_squared,
        }
        per_lambda |= {"relaxed": self.relaxed} if self.relax else {}
        summary: dict[str, Any] = {k: np.repeat(each, outputs) for k, each in per_lambda.items()}
        if outputs > 1:
            summary[self._output_kind] = self._output_labels * len(self.lambdas)
        if not isinstance(self.family, Cox):
            summary[INTERCEPT] = self._all.intercepts
        columns: dict[str, Any] = {}
        for name, values in summary.items():
            while name in self.feature_names:
                name += "_"
            columns[name] = values
        slopes = self.coefficients.reshape((len(self.coefficients), -1), order="F")[1:]
        columns.update(zip(self.feature_names, slopes, strict=True))
        return _frames.build(columns, self._backend)

    def plot(self, ax: Axes | None = None, *, labels: int = 8, output: Any = None) -> Axes:
        """Draw the slopes against log λ, with the count of non-zeros on top.

        A standardised fit shows each slope times its column's standard deviation, so that sizes
        can be compared. A group's lines share one colour and one name. The `path` of a
        cross-validation marks both chosen λ.

        Up to 12 classes or responses get a panel each, and the first is returned. With more, or on
        a given `ax`, each column's line is the norm of its slopes, unless `output` picks one.

        Args:
            ax: The matplotlib axes to draw on; by default, those of a new figure.
            labels: How many of the main variables, or groups, to name.
            output: The one class or response to draw, by its label or name.
        """
        names = self._output_names if self._all.n_outputs > 1 else ()
        if output is not None:
            [name] = _labels.names_among([output], names, "output")
            if name not in names:
                raise ValueError(
                    f"output={name!r} is none of this fit's classes or responses {names}"
                )
            output = names.index(name)
        titles = tuple(f"{self._output_kind.capitalize()}: {name}" for name in names)
        plot = _plot.PathPlot(
            self.lambdas,
            self._all,
            self.feature_names,
            self._scales,
            self._groups,
            titles,
            self._marks,
        )
        return _plot.path(plot, ax, labels, output)

    def _at(self, lam: Any) -> Models:
        return self._all if lam is None else self._all.take(self._find(lam))

    @staticmethod
    def _shaped(columns: NDArray[Any], lam: Any) -> NDArray[Any]:
        return columns[..., 0] if lam is not None and np.ndim(lam) == 0 else columns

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
        family = self.family
        is_plain = not (self._kind() or self._groups or self.relax)
        defaults = {
            "intercept": not isinstance(family, Cox),
            "standardize": False,
            "correction": is_plain,
            "relax": 0,
        }
        changed = [
            f"{k}={getattr(self, k)!r}" for k, v in defaults.items() if getattr(self, k) != v
        ]
        if family != GAUSSIAN:
            changed.insert(0, f"family={family.name if type(family) is Family else family!r}")
        arguments = [f"lambdas={lam!r}", *changed, *(f"{name}={name}" for name in self._given)]
        return f"elnet(x, y, {alpha!r}, {', '.join(arguments)})"

    def _heading(self) -> str:
        return f"Elastic net path, {self._problem()}"

    def _problem(self) -> str:
        groups = len(set(self._groups or ()) - {None})
        parts = [
            self._kind(),
            f"{groups} group{'s' * (groups != 1)}" if self._groups else "",
            f"alpha = {self.alpha:g}",
            f"relax = {self.relax:g}" if self.relax else "",
        ]
        return ", ".join(filter(None, parts))

    def _scaling(self) -> str:
        scaled = {False: "not standardised", "x": "x standardised", True: "x and y standardised"}
        corrected = {False: "not corrected", True: "corrected", "full": "fully corrected"}
        scaling = scaled[self.standardize if self.family._has_units else self.standardize and "x"]
        return scaling if self._kind() else f"{scaling}, {corrected[self.correction]}"

    def __repr__(self) -> str:
        counts, lambdas = self.n_nonzero, self.lambdas
        explained = "R^2" if self.family == GAUSSIAN else "a deviance ratio"
        return (
            f"{self._heading()} ({self._scaling()})\n"
            f"  {len(lambdas)} lambdas from {lambdas.max():.4g} to {lambdas.min():.4g}, with "
            f"{counts.min()} to {counts.max()} of {self._all.n_columns} slopes non-zero "
            f"and {explained} up to {self.r_squared.max():.4f}\n"
            f"  {self.message} Worst optimality: {self.optimality.max():.1g} (solver: {self.solver})"
        )


# Pickles of `LarsPath.events` look for it in this module.
class Event(NamedTuple):
    """A change of the active set: at which knot and λ, and which column enters or leaves."""

    knot: int
    lam: float
    column: int
    name: str
    action: Literal["enter", "leave"]
