"""The arguments that every kind of fit shares, checked and bound to its data."""

import warnings
from typing import Any

import numpy as np

from . import _core, _dask, _input, _options
from ._arrays import Floats, Names, reworded
from ._checks import count, flag
from ._correction import corrected, warn_if_overshooting
from ._models import Models
from ._progress import Progress
from ._warnings import ConvergenceWarning

NOT_CONVERGED = 1


class Setup:
    """Data, in memory or in Dask blocks, with the settings of the problem to be built on it."""

    def __init__(
        self,
        x: Any,
        y: Any,
        *,
        weights: Any,
        intercept: bool,
        standardize: bool | str,
        penalty_factor: Any,
        lower: Any,
        upper: Any,
        options: _options.Options | None,
        correction: bool,
        max_nonzero: int | None,
        threads: int | None,
        progress: bool | None,
        xtest: Any = None,
        residuals: bool = False,
    ) -> None:
        self.options = _options.resolve(options)
        self.intercept: bool = flag(intercept, "intercept")
        self.standardize: bool | str = flag(standardize, "standardize", "x")
        self.correction: bool = flag(correction, "correction")
        self.residuals: bool = flag(residuals, "residuals")
        self.max_nonzero = None if max_nonzero is None else count(max_nonzero, "max_nonzero", 0)
        self.progress = Progress(progress)
        n_threads = 0 if threads is None else count(threads, "threads", 1)
        self.runtime = _core.Runtime(n_threads, self.options.memory_budget, self.progress)

        self.data: _input.Rows | _dask.Blocks
        self.names: Names | None
        if _dask.is_lazy(x):
            self.data = _dask.Blocks(x, y, weights, self.options.memory_budget)
            self.names, self.backend, p = self.data.names, None, self.data.n_columns
        else:
            self.data = _input.rows(x, y, weights)
            self.names, self.backend, p = (
                self.data.x.names,
                self.data.x.backend,
                self.data.x.matrix.shape[1],
            )
        # Read now, so that a missing column is reported before the work and not after it.
        if xtest is not None and not _dask.is_lazy(xtest):
            xtest = _input.table(xtest, "xtest", wanted=self.names, width=p)
        self.xtest = xtest

        given = {
            "weights": weights,
            "penalty_factor": penalty_factor,
            "lower": lower,
            "upper": upper,
        }
        self.given = tuple(name for name, value in given.items() if value is not None)
        self.builder = _core.Builder(
            self.intercept,
            (bool(self.standardize), self.standardize is True),
            _input.per_column(penalty_factor, "penalty_factor", 1.0, p, self.names),
            _input.per_column(lower, "lower", -np.inf, p, self.names),
            _input.per_column(upper, "upper", np.inf, p, self.names),
            self.runtime,
        )

    def problem(self) -> _core.Problem:
        with reworded(self.names):
            if isinstance(self.data, _dask.Blocks):
                return self.builder.build_from_moments(self.data.moments())
            return self.builder.build(self.data.data)

    def finish(
        self, problem: _core.Problem, path: dict[str, Any], ridges: Floats
    ) -> dict[str, Any]:
        """`path` as the user gets it: corrected, if that was asked for."""
        return corrected(problem, path, ridges) if self.correction else path

    def require_any(self, path: dict[str, Any]) -> None:
        if not len(path["lambdas"]):
            raise ValueError(
                f"even the largest λ has more than max_nonzero={self.max_nonzero} non-zero slopes"
            )

    def fields(
        self, problem: _core.Problem, path: dict[str, Any], alpha: float, asked: int | None
    ) -> dict[str, Any]:
        """The fields of an `ElnetFit` for a finished `path`, on which `asked` λ were wanted."""
        path = dict(path)
        models = Models(*path.pop("models"))
        residuals = predictions = None
        if self.residuals and isinstance(self.data, _input.Rows):
            y = self.data.y
            residuals = models.apply(self.data.x.matrix, self.runtime, np.arange(len(y)))
            np.subtract(y[:, None], residuals, out=residuals)
        if self.xtest is not None:
            predictions = models.predict(self.xtest, self.names, "xtest", self.runtime)
        status, message = self.outcome(path["lambdas"], path["converged"], path["optimality"])
        if asked is not None and len(path["lambdas"]) < asked:
            solved = len(path["lambdas"])
            message += (
                f" max_nonzero={self.max_nonzero} ended the path after {solved} of {asked} λ."
            )
        return {
            **path,
            "alpha": alpha,
            "residuals": residuals,
            "predictions": predictions,
            "status": status,
            "message": message,
            "solver": self.options.solver,
            "intercept": self.intercept,
            "standardize": self.standardize,
            "correction": self.correction,
            "_models": tuple(models),
            "_names": self.names,
            "_backend": self.backend,
            "_given": self.given,
            "_scales": problem.column_stats()[1] if self.standardize else None,
        }

    def outcome(self, lambdas: Floats, converged: Any, optimality: Floats) -> tuple[int, str]:
        """The status, and a sentence on it."""
        if converged.all():
            return 0, "Every λ was solved."
        advice = {
            "auto": "Raise maxit or eps, or try options=en_options_aug_lars().",
            "lars": "Raise eps, or try the default solver.",
            "dal": "Raise maxit, or try the default solver.",
        }
        return NOT_CONVERGED, (
            f"{(~converged).sum()} of {len(lambdas)} λ did not converge, first λ = "
            f"{lambdas[~converged].max():.6g}; the worst optimality is {optimality.max():.2g}, "
            f"above eps = {self.options.eps:g}. {advice[self.options.solver]}"
        )

    def warn(self, fields: dict[str, Any]) -> None:
        """Warns the caller of a public function about the fit with these fields."""
        if fields["status"]:
            warnings.warn(fields["message"], ConvergenceWarning, stacklevel=3)
        if self.correction:
            warn_if_overshooting(fields["lambdas"], fields["r_squared"], stacklevel=3)
