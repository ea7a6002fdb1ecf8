"""One model to deploy, and its way to JSON and back. The core defines that format."""

from dataclasses import dataclass
from functools import cached_property
from typing import Any

import numpy as np
from numpy.typing import NDArray

from . import _core, _features, _frames, _input, _labels, _levels
from ._arrays import Floats, vector
from ._checks import word
from ._families import Cox
from ._features import Feature
from ._linear import INTERCEPT, _Linear
from ._predict import Predictor
from ._stored import frozen


@dataclass(frozen=True, eq=False, repr=False)
class Model(_Linear):
    """One model to deploy. It holds nothing of the training rows but, for Cox, their event times.

    A row's prediction has the same bits in any form of input, after `to_json`, and from the crate.

    Attributes:
        alpha: The mix that it was fitted with.
        lam: Its λ.
    """

    alpha: float
    lam: float

    @property
    def intercept(self) -> Any:
        """The intercept: a float, or one for each of K classes or responses. Cox's is 0."""
        intercepts = self._all.intercepts
        return float(intercepts[0]) if len(intercepts) == 1 else intercepts

    @cached_property
    def slopes(self) -> Floats:
        """One slope per column, or p × K."""
        slopes: Floats = frozen(self._all.dense()[1:, ..., 0])
        return slopes

    def predict(
        self, x: Any, *, offset: Any = None, kind: str = "response", unseen: str = "error"
    ) -> NDArray[Any]:
        """One prediction per row of `x`, or n × K.

        Args:
            x: An array of all the columns; or a frame, a dict (of values, or of columns) or a list
                of dicts; or named tuples, or a record array. These are matched by name, and need
                only the columns that have a slope.
            offset: That of the new rows, if the fit had one; 0 says that none is meant.
            kind: `"response"` for the mean, probability or relative risk; `"link"` for the linear
                predictor; `"class"` for the likeliest label.
            unseen: Whether a level that the fit has not seen is an `"error"`, or adds `"zero"`.
        """
        return self._deployed.predict(x, offset, kind, unseen)[..., 0]

    def survival(
        self, x: Any, times: Any, strata: Any = None, offset: Any = None, *, unseen: str = "error"
    ) -> Floats:
        """For Cox's model: the probability that each row outlives each time, n × times.

        Args:
            x: As for `predict`, like `offset` and `unseen`.
            times: One time or several. A single number gives a vector.
            strata: If the fit had strata: a label per row, or one for all.
        """
        if not isinstance(self.family, Cox):
            raise ValueError(f"only a Cox model has survival curves, not a {self.family.name} one")
        links = self._deployed.links(x, offset, word(unseen, "unseen", "error", "zero"))[:, 0]
        codes = None
        if strata is not None:
            if not self._strata:
                raise ValueError("the model was fitted without strata, so it takes none")
            indexes = {"x": _input.row_index(x), "strata": _labels.pandas_index(strata)}
            _labels.require_same_index(indexes)
            strata = strata[()] if isinstance(strata, np.ndarray) else strata
            is_one = isinstance(strata, (str, bytes)) or not hasattr(strata, "__len__")
            if isinstance(strata, tuple):
                is_one = _levels.places([strata], self._strata)[0] >= 0
            strata, remark = [strata] * len(links) if is_one else strata, ", which has no baseline"
            codes = _levels.among(strata, self._strata, "strata", len(links), remark)
        curves = self._native.survival(links, codes, vector(times, "times", "position"))
        return curves if np.ndim(times) else curves[:, 0]

    def to_frame(self) -> Any:
        """The intercept and the non-zero slopes, as a frame with columns `term` and `coefficient`.

        With several outputs, a first column says which `class` or `response` each belongs to.
        """
        models, first = self._all, self._all.starts[:-1]
        terms = np.array([_labels.name_at(self._names, j) for j in models.columns], object)
        columns: dict[str, Any] = {}
        if models.n_outputs > 1:
            outputs = np.repeat(np.array(self._output_labels, object), np.diff(models.starts) + 1)
            columns[self._output_kind] = outputs.tolist()
        if isinstance(self.family, Cox):
            columns |= {"term": terms.tolist(), "coefficient": models.values}
        else:
            columns["term"] = np.insert(terms, first, INTERCEPT).tolist()
            columns["coefficient"] = np.insert(models.values, first, models.intercepts)
        return _frames.build(columns, self._backend)

    def to_json(self) -> str:
        """The whole model as text, which `from_json` and the Rust crate read.

        Labels that are neither numbers, Booleans nor text are written as their text.
        """
        return self._native.to_json()

    @staticmethod
    def from_json(text: str | bytes) -> Model:
        """The model that `to_json`, or the Rust crate, wrote.

        Raises:
            ValueError: If the text is cut short, inconsistent, or from a newer release.
        """
        if not isinstance(text, (str, bytes)):
            raise TypeError(f"from_json takes the text of a model, not a {type(text).__name__}")
        parts = _core.Model.from_json(text if isinstance(text, str) else text.decode()).parts()
        (listed, outcomes, strata), baseline = parts["schema"], parts["baseline"]
        features = [Feature(name, None if each is None else tuple(each)) for name, each in listed]
        if empty := [name for name, levels in features if levels == ()]:
            raise ValueError(f"this is not a model that can be read: {empty[0]!r} has no levels")
        if baseline is not None and not strata and len(baseline[0]):
            # The crate's strata may be any numbers, where ours count from 0.
            strata, (_, steps, *rest) = baseline[0].tolist(), baseline
            baseline = np.arange(len(strata), dtype=np.intp), baseline[0].searchsorted(steps), *rest
        is_uniform = len(set(map(type, outcomes))) == 1
        return Model(
            _models=parts["models"],
            _names=_features.names_of(features, "the model") or None,
            _backend=None,
            _family=parts["family"],
            _levels=_features.levels_of(features),
            _outcomes=np.array(outcomes, None if is_uniform else object) if outcomes else None,
            _needs_offset=parts["needs_offset"],
            _strata=tuple(strata),
            _baseline=baseline,
            alpha=parts["penalty"][0],
            lam=parts["penalty"][1],
        )

    @cached_property
    def _deployed(self) -> Predictor:
        return self._predictor(self._all, is_deployed=True)

    @cached_property
    def _native(self) -> _core.Model:
        features = _features.behind(self._names or (), self._levels)
        outcomes = [] if self._outcomes is None else list(map(_levels.portable, self._outcomes))
        return _core.Model(
            self._family,
            (self.alpha, self.lam),
            self._all,
            self._needs_offset,
            self._baseline,
            (features, outcomes, self._strata),
        )

    def __repr__(self) -> str:
        models = self._all
        has_intercept = models.n_outputs == 1 and not isinstance(self.family, Cox)
        parts = [
            self._kind(),
            f"alpha={self.alpha:g}, lam={self.lam:.6g}",
            f"intercept={self.intercept:.6g}" if has_intercept else "",
            f"{models.n_nonzero[0]} of {models.n_columns} slopes non-zero",
        ]
        return f"Model({', '.join(filter(None, parts))})"
