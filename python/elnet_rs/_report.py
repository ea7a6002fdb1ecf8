"""A finished path as the user's result, with its warnings."""

from typing import Any, TypeVar

from . import _dask, _input
from ._core import Problem
from ._correction import warn_if_overshooting
from ._path import Path
from ._results import ElnetFit
from ._settings import PER_COLUMN
from ._setup import Setup
from ._status import Status, outcome, warn_if_unsolved

Fit = TypeVar("Fit", bound=ElnetFit)


class Report:
    """Made before the work, so that a column missing from `xtest` is not found only after it."""

    def __init__(self, setup: Setup, xtest: Any) -> None:
        if xtest is not None and not _dask.is_lazy(xtest):
            xtest = _input.table(
                xtest, "xtest", wanted=setup.data.names, width=setup.data.n_columns
            )
        self._setup, self._xtest = setup, xtest

    def fit(
        self, kind: type[Fit], problem: Problem, path: Path, asked: int, **own_fields: Any
    ) -> Fit:
        """The result for `path`, on which `asked` λ were wanted."""
        data, settings, runtime = self._setup.data, self._setup.settings, self._setup.runtime
        status, message = outcome(path.lambdas, path.statuses, path.optimality, settings.options)
        if (solved := len(path.lambdas)) < asked:
            limit = settings.max_nonzero
            message += f" max_nonzero={limit} ended the path after {solved} of {asked} lambdas."
        predictions = None
        if self._xtest is not None:
            predictions = path.models.predict(self._xtest, data.names, "xtest", runtime)
        per_column = (name for name in PER_COLUMN if getattr(settings, name) is not None)
        per_lambda = path._asdict()
        del per_lambda["gaps"]
        return kind(
            _models=tuple(per_lambda.pop("models")),
            converged=per_lambda.pop("statuses") == Status.SOLVED,
            **per_lambda,
            **own_fields,
            residuals=data.residuals(path.models, runtime) if settings.residuals else None,
            predictions=predictions,
            status=status,
            message=message,
            solver=settings.options.solver,
            intercept=settings.intercept,
            standardize=settings.standardize,
            correction=settings.correction,
            _names=data.names,
            _backend=data.backend,
            _given=(*data.given, *per_column),
            _scales=problem.column_stats()[1] if settings.standardize else None,
        )


def warn(fit: ElnetFit, status: int, message: str) -> None:
    """Warns the caller of a public function, whose result has this status, about `fit`."""
    warn_if_unsolved(status, message, stacklevel=3)
    if fit.correction == "full":
        warn_if_overshooting(fit.lambdas, fit.r_squared, stacklevel=3)
