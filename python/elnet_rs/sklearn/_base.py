"""What every estimator does: keep its parameters, fit, split rows, predict and pickle."""

from typing import Any

import numpy as np
from numpy.typing import NDArray
from sklearn import get_config
from sklearn.base import is_classifier
from sklearn.model_selection import check_cv
from sklearn.utils._metadata_requests import _raise_for_params
from sklearn.utils.metadata_routing import process_routing
from sklearn.utils.validation import check_is_fitted

from .. import _core, _stored
from .._arrays import Floats, is_sparse
from .._errors import reworded
from .._models import Models
from .._path import Path
from .._settings import Settings
from .._setup import Job
from ._input import Training, new_rows
from ._parameters import defaults, settings
from ._solving import as_start, check_paths, solving


class Estimator:
    """Goes before scikit-learn's class, which brings the parameter checks, tags and routing."""

    fit_intercept: bool
    coef_: Any
    intercept_: Any
    n_iter_: Any
    _validate_params: Any

    def _store(self, arguments: dict[str, Any]) -> None:
        """scikit-learn wants each argument of `__init__` kept, untouched, under its own name."""
        vars(self).update({name: value for name, value in arguments.items() if name != "self"})

    @classmethod
    def _get_param_names(cls) -> list[str]:
        """scikit-learn's own reads the signature at each call, which is a sixth of a small fit."""
        return sorted(defaults(cls.__init__))

    def _settings(self, **own: Any) -> Settings:
        return settings(vars(self), **own)

    def _previous(self, outputs: int, given: Training) -> Floats | None:
        """The slopes to start from, if `warm_start` is set and the last fit had this shape."""
        if not (getattr(self, "warm_start", False) and hasattr(self, "coef_")):
            return None
        slopes = self._slopes()
        return slopes if slopes.shape == (outputs, given.table.matrix.shape[1]) else None

    def _lambdas(self, penalties: Floats, problem: _core.Problem) -> Floats:
        """The core's λ for values of `alpha`, which goes with weights of mean 1."""
        return penalties * problem.mean_weight

    def _solve(
        self, given: Training, penalty: float, l1_ratio: float, start: Floats | None, **own: Any
    ) -> Path:
        """The fit at one penalty. `own` are further settings."""
        penalties, guess = np.array([penalty], float), None if start is None else as_start(start)
        with solving(given, self._settings(**own)) as setup:
            problem = setup.problem()
            setup.progress.expect(1)
            job = Job(problem, float(l1_ratio), self._lambdas(penalties, problem), guess)
            path = setup.path(job)
        check_paths(penalties, [path], setup)
        return path

    def _keep(self, coefficients: Floats, given: Training, flat: bool) -> None:
        """Sets `coef_` and `intercept_` from outputs × (p + 1); if `flat`, without the first axis."""
        kept = coefficients.astype(given.dtype)
        self.coef_, self.intercept_ = (
            (kept[0, 1:], kept[0, 0]) if flat else (kept[:, 1:], kept[:, 0])
        )

    def _splits(
        self, given: Training, y: Any, sample_weight: Any, params: dict[str, Any]
    ) -> tuple[list[Any], Any]:
        """The folds of `cv`; and, if metadata routing is on, where it sends `params`."""
        # First, because routing would use up a generator of splits.
        splitter = check_cv(vars(self)["cv"], y, classifier=is_classifier(self))
        if get_config()["enable_metadata_routing"]:
            routed = process_routing(self, "fit", sample_weight=sample_weight, **params)
            return list(splitter.split(given.x, y, **routed.splitter.split)), routed
        others = {name: value for name, value in params.items() if name != "groups"}
        _raise_for_params(others, self, "fit")
        return list(splitter.split(given.x, y, **params)), None

    def _slopes(self) -> Floats:
        """Outputs × p, from `coef_`, which users may set, and `sparsify` makes sparse."""
        slopes = self.coef_.toarray() if is_sparse(self.coef_) else self.coef_
        return np.atleast_2d(np.asarray(slopes, float))

    def _links(self, X: Any) -> NDArray[np.floating[Any]]:
        """The linear predictors, n × outputs."""
        check_is_fitted(self)
        table, slopes = new_rows(self, X), self._slopes()
        outputs, columns = np.nonzero(slopes)
        starts = np.searchsorted(outputs, np.arange(len(slopes) + 1))
        intercepts = np.full(len(slopes), self.intercept_, float)
        columns, values = np.ascontiguousarray(columns), slopes[outputs, columns]
        models = Models(intercepts, starts, columns, values, slopes.shape[1])
        with reworded(table.names, "X"):
            links: NDArray[Any] = models.apply(table.matrix)
        if np.result_type(table.values.dtype, getattr(self.coef_, "dtype", float)) == np.float32:
            return links.astype(np.float32)
        return links

    def __sklearn_tags__(self) -> Any:
        tags = super().__sklearn_tags__()  # type: ignore[misc]
        tags.input_tags.sparse, tags.array_api_support = True, False
        return tags

    def __getstate__(self) -> dict[str, Any]:
        return _stored.pack(dict(vars(self)))

    def __setstate__(self, state: dict[str, Any]) -> None:
        # A parameter that is newer than the pickle gets its default.
        vars(self).update({**defaults(type(self).__init__), **_stored.unpack(state)})
