"""From new rows to linear predictors, and on to means, probabilities and classes."""

import functools
from dataclasses import dataclass
from typing import Any

import numpy as np
from numpy.typing import NDArray

from . import _blocks, _core, _encoding, _features, _input, _labels, _response
from ._arrays import Floats, Indices, Names
from ._blocks import is_lazy
from ._checks import word
from ._dask_predict import stack_blocks
from ._errors import reworded
from ._families import Family
from ._features import Feature, Levels
from ._input import Table
from ._models import RUNTIME, Models
from ._rows import Rows


def respond(links: Floats, family: Family, n_outputs: int) -> Floats:
    """Turns what `Models.apply` returned into means, probabilities or relative risks, in place."""
    if not family._has_units:
        _core.inverse_link(family._json, links.reshape(-1, order="F"), len(links), n_outputs)
    return links


def likeliest(classes: NDArray[Any], links: NDArray[Any]) -> NDArray[Any]:
    """The likeliest of `classes`, from linear predictors whose second axis is that of the outputs."""
    codes = links[:, 0] > 0 if links.shape[1] == 1 else links.argmax(axis=1)
    return np.asarray(classes[codes.astype(np.intp)])


def add_offset(links: Floats, offset: Floats | None) -> Floats:
    """Adds n × K offsets to the linear predictors of every model, in place."""
    if offset is not None:
        links += offset if links.ndim == 2 else offset[..., None]
    return links


def means(
    rows: Rows, at: Indices | None, models: Models, family: Family, runtime: _core.Runtime
) -> Floats:
    """The fitted means of some training rows, or of all."""
    # Rows that are listed are not checked again.
    links = models.apply(rows.x.matrix, runtime, np.arange(len(rows.y)) if at is None else at)
    offset = rows.offset if rows.offset is None or at is None else rows.offset[at]
    return respond(add_offset(links, offset), family, models.n_outputs)


@dataclass(frozen=True)
class Predictor:
    """Some models, with all that it takes to read new rows for them."""

    models: Models
    family: Family
    names: Names | None
    levels: Levels
    needs_offset: bool
    # The classes, or the names of several responses.
    outcomes: NDArray[Any] | None
    # Whether it reads only the columns that it uses, and adds them up as the crate's `Model` does.
    is_deployed: bool = False

    def predict(self, x: Any, offset: Any, kind: str, unseen: str) -> NDArray[Any]:
        """n × L, or n × K × L."""
        if (
            word(kind, "kind", "response", "link", "class") == "class"
            and not self.family._classifies
        ):
            raise ValueError(f"kind='class' needs a classifier, not the {self.family.name} family")
        links = self.links(x, offset, word(unseen, "unseen", "error", "zero"))
        if kind == "link":
            return links
        if kind == "response":
            return respond(links, self.family, self.models.n_outputs)
        assert self.outcomes is not None
        return likeliest(self.outcomes, links if links.ndim == 3 else links[:, None])

    def links(
        self,
        x: Any,
        offset: Any,
        unseen: str = "error",
        arguments: tuple[str, str] = ("x", "offset"),
        runtime: _core.Runtime = RUNTIME,
    ) -> Floats:
        """`arguments` are the user's names for `x` and `offset`."""
        x_name, offset_name = arguments
        if offset is None and self.needs_offset:
            raise missing_offset(offset_name)
        offset = _response.by_outcome(offset, self.outcomes, self.models.n_outputs, offset_name)
        if is_lazy(x):
            of_block = functools.partial(self._of_block, unseen)
            links, offset = stack_blocks(x, of_block, self.names, arguments, offset)
        else:
            links = self._of_rows(x, x_name, unseen, runtime)
        if offset is None:
            return links
        if is_lazy(offset):
            _, offset = _blocks.in_memory(**{x_name: x, offset_name: offset})
        if not is_lazy(x) and (index := _input.row_index(x)) is not None:
            _labels.require_same_index({x_name: index, offset_name: _labels.pandas_index(offset)})
        with reworded(None, x_name):
            offset = _response.offsets(offset, len(links), self.models.n_outputs, offset_name)
        return add_offset(links, offset)

    def _of_block(self, unseen: str, block: Any, names: Names | None, argument: str) -> Floats:
        if names != self.names:
            block = _encoding.matching(block, names, {}, self.models.n_columns, argument)
        return self._of_rows(block, argument, unseen, RUNTIME)

    def _of_rows(self, x: Any, argument: str, unseen: str, runtime: _core.Runtime) -> Floats:
        models = self.models
        if self.is_deployed and self.names:
            x = _encoding.as_record(x, self.names, self.levels)
        if isinstance(x, Table):
            table = x
        elif self.is_deployed and self.names and _encoding.has_names(x):
            features, models = self._used
            table = _encoding.by_name(x, features, argument, unseen)
            if not features:
                return models.apply(_core.Matrix.dense(np.zeros((table.matrix.shape[0], 1))))
        else:
            table = _encoding.matching(
                x, self.names, self.levels, models.n_columns, argument, unseen
            )
        with reworded(table.names, argument):
            return models.apply(table.matrix, runtime, in_order=self.is_deployed)

    @functools.cached_property
    def _used(self) -> tuple[list[Feature], Models]:
        """The features that have a slope, and the models for a table of just those."""
        assert self.names is not None
        kept, features = np.zeros(len(self.names), bool), []
        kept[self.models.columns] = True
        for feature, span in _features.spans(self.names, self.levels):
            if kept[span].any():
                kept[span] = True
                features.append(feature)
        places = np.cumsum(kept, dtype=np.intp) - 1
        width = max(int(kept.sum()), 1)
        return features, self.models._replace(columns=places[self.models.columns], n_columns=width)


def missing_offset(name: str) -> ValueError:
    return ValueError(
        f"the model was fitted with an offset, so predictions need {name} too. Pass {name}=0 if "
        "none is meant"
    )
