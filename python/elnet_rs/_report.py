"""A finished path as the user's result, with its warnings."""

from typing import Any

from . import _encoding
from ._arrays import Floats
from ._blocks import is_lazy
from ._core import Problem
from ._correction import warn_if_overshooting
from ._families import Cox
from ._levels import portable
from ._models import Models
from ._path import Path
from ._predict import Predictor, missing_offset, respond
from ._results import ElnetFit
from ._settings import PER_COLUMN
from ._setup import Setup
from ._status import Status, outcome, warn_if_unsolved

_PER_COLUMN = (*PER_COLUMN, "feature_groups")


class Report:
    """Made before the work, so that a column missing from `xtest` is not found only after it."""

    def __init__(self, setup: Setup, xtest: Any, offset_test: Any = None) -> None:
        data = setup.data
        if xtest is None and offset_test is not None:
            raise ValueError("offset_test is the offset of xtest, which was not given")
        if xtest is not None and offset_test is None and "offset" in data.given:
            raise missing_offset("offset_test")
        if xtest is not None and not is_lazy(xtest):
            xtest = _encoding.matching(
                xtest, data.names, data.columns.levels, data.n_columns, "xtest"
            )
        self._setup, self._xtest, self._offset_test = setup, xtest, offset_test

    def fit[Fit: ElnetFit](
        self,
        kind: type[Fit],
        problem: Problem,
        path: Path,
        asked: int,
        *,
        per_row: bool = True,
        relax: float = 0.0,
        **own_fields: Any,
    ) -> Fit:
        """The result for `path`, on which `asked` λ were wanted, with or without values `per_row`."""
        setup, models = self._setup, path.models
        data, settings, is_cox = setup.data, setup.settings, isinstance(setup.settings.family, Cox)
        status, message = outcome(
            path.lambdas,
            path.statuses,
            path.optimality,
            settings.options,
            diverging=path.diverging,
            names=data.names,
        )
        if (solved := len(path.lambdas)) < asked:
            limit = settings.max_nonzero
            message += f" max_nonzero={limit} ended the path after {solved} of {asked} lambdas."
        residuals = None
        if per_row and settings.residuals:
            residuals = data.residuals(problem, models, setup.runtime)
        per_column = [name for name in _PER_COLUMN if getattr(settings, name) is not None]
        fields = dict(
            _models=tuple(models),
            lambdas=path.lambdas,
            converged=path.statuses == Status.SOLVED.value,
            optimality=path.optimality,
            r_squared=path.r_squared,
            n_steps=path.n_steps,
            n_inner_steps=path.n_inner_steps,
            correction_share=path.correction_share,
            relaxed=path.relaxed,
            residuals=residuals,
            predictions=self._predictions(models) if per_row else None,
            status=status,
            message=message,
            solver=settings.options.solver,
            intercept=settings.intercept and not is_cox,
            standardize=settings.standardize,
            correction=settings.correction or False,
            relax=relax,
            _names=data.names,
            _backend=data.backend,
            _family=settings.family._json,
            _levels=data.columns.levels,
            _outcomes=data.outcomes,
            _needs_offset="offset" in data.given,
            _strata=() if data.strata is None else tuple(map(portable, data.strata)),
            _baseline=problem.baseline(models) if is_cox else None,
            _given=(*data.given, *per_column),
            _scales=problem.column_stats()[1] if settings.standardize else None,
            _groups=setup.groups,
            _marks=(),
        )
        return kind._of(fields | own_fields)

    def _predictions(self, models: Models) -> Floats | None:
        if self._xtest is None:
            return None
        data, family = self._setup.data, self._setup.settings.family
        predictor = Predictor(models, family, data.names, data.columns.levels, False, data.outcomes)
        links = predictor.links(
            self._xtest, self._offset_test, "error", ("xtest", "offset_test"), self._setup.runtime
        )
        return respond(links, family, models.n_outputs)


def warn(fit: ElnetFit, status: int, message: str) -> None:
    """Warns the caller of a public function, whose result has this status, about `fit`."""
    warn_if_unsolved(status, message, stacklevel=3)
    if fit.correction == "full":
        warn_if_overshooting(fit.lambdas, fit.r_squared, stacklevel=3)
