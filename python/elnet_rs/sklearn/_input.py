"""What the estimators accept beyond `elnet`, because scikit-learn's do."""

import dataclasses
import itertools
import numbers
from collections import Counter
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray
from sklearn.utils.multiclass import check_classification_targets
from sklearn.utils.validation import assert_all_finite, check_array, column_or_1d, validate_data

from .. import _blocks, _frames, _input, _labels
from .._arrays import Floats, Names, holds_categories, is_categorical, is_sparse, real_array, vector
from .._errors import LengthError


class Training(NamedTuple):
    """The arguments of `fit`, without their indexes: rows go by position."""

    # As it came, for a splitter.
    x: Any
    table: _input.Table
    y: NDArray[Any]
    weights: Floats | None

    @property
    def dtype(self) -> type[np.floating[Any]]:
        """That of the results. The arithmetic is in float64 all the same."""
        return np.float32 if self.table.values.dtype == np.float32 else np.float64


def training(
    estimator: Any, X: Any, y: Any, sample_weight: Any, labelled: bool = False
) -> Training:
    """Also records the number and names of the columns in `estimator`, unless that is `None`.

    If `labelled`, y holds a class per row, and stays as it is.
    """
    if y is None:
        name = "A path" if estimator is None else type(estimator).__name__
        raise ValueError(f"{name} requires y to be passed, but the target y is None")
    weights = None if isinstance(sample_weight, numbers.Number) else sample_weight
    X, y, weights = _blocks.in_memory(X=X, y=y, sample_weight=weights)
    refuse_reordered(X=X, y=y, sample_weight=weights)
    X, labels = _matrix(X)
    table = dataclasses.replace(_input.table(X, "X"), index=None)
    if estimator is not None:
        if labels:
            validate_data(estimator, _shown(X, labels, table), skip_check_array=True)
        else:
            # The same, without the search for labels, which is a tenth of a small fit.
            estimator.n_features_in_ = table.matrix.shape[1]
            vars(estimator).pop("feature_names_in_", None)
        # `feature_names_in_` is for text alone.
        estimator._column_names = table.names
    n = table.matrix.shape[0]
    if labelled and isinstance(sample_weight, numbers.Number):
        # A regressor's weights are normalised, but a classifier's weigh against its penalty.
        weights = np.full(n, sample_weight)
    if weights is not None:
        weights = vector(_input.per_row(_decoded(weights), "sample_weight"), "sample_weight")
        if len(weights) and not weights.any():
            raise ValueError("sample_weight must not all be zero")
    y = _classes(y) if labelled else _input.per_row(_decoded(y), "y")
    for name, values in (("y", y), ("sample_weight", weights)):
        if values is not None and values.ndim and len(values) != n:
            raise LengthError(name, len(values), n, reference="X")
    return Training(X, table, y, weights)


def _classes(y: Any) -> NDArray[Any]:
    labels: NDArray[Any] = column_or_1d(_decoded(y), warn=True)
    assert_all_finite(labels, input_name="y")
    check_classification_targets(labels)
    return labels


def new_rows(estimator: Any, X: Any) -> _input.Table:
    """`X` with the columns that `estimator` was fitted on: by label, if both have labels."""
    [X] = _blocks.in_memory(X=X)
    X, labels = _matrix(X)
    public = getattr(estimator, "feature_names_in_", None)
    names = getattr(estimator, "_column_names", None) if public is None else tuple(public)
    if names and labels and _comparable(labels, names, public is not None):
        return _input.table(X, "X", wanted=names)
    table = _input.table(X, "X")
    # This warns about names and refuses another width, but takes as long as a small prediction.
    if (
        labels
        or public is not None
        or table.matrix.shape[1] != getattr(estimator, "n_features_in_", None)
    ):
        shown = _shown(X, labels, table)
        validate_data(estimator, shown, reset=False, skip_check_array=True)
    return table


def _comparable(labels: list[Any], names: Names, names_are_text: bool) -> bool:
    """Transformers drop labels, or put 0, 1, 2, ... in their place: such frames go by position."""
    if set(names) <= set(_labels.names_among(labels, names, "X")):
        return True
    numbered = _labels.is_numbering(labels) or names == tuple(map(str, range(len(names))))
    return not numbered and _is_text(labels) == names_are_text


def _is_text(labels: list[Any]) -> bool:
    return all(type(label) is str for label in labels)


def _shown(X: Any, labels: list[Any] | None, table: _input.Table) -> Any:
    """What scikit-learn gets to see, since it refuses labels that are partly text."""
    return X if labels and _is_text(labels) else table.values


def _matrix(X: Any) -> tuple[Any, list[Any] | None]:
    """`X` as a frame with its labels, or else as an array or a sparse matrix."""
    if hasattr(X, "iloc") and X.ndim == 2:
        X, labels = _decoded(X), X.columns.tolist()
    elif (frame := _frames.as_frame(X)) is not None:
        X, labels = frame.to_native(), frame.columns
    else:
        X, labels = X if is_sparse(X) else real_array(X, "X"), None
    if len(X.shape) != 2 or 0 in X.shape:
        # scikit-learn's users know its own words for a vector or an empty matrix.
        check_array(
            X if X.shape[-1:] != (0,) else np.empty(X.shape), accept_sparse=True, input_name="X"
        )
    return X, labels


def _decoded(value: Any) -> Any:
    """`value`, with the values of its categories in their place."""
    if not (hasattr(value, "iloc") and value.ndim == 2):
        return np.asarray(value) if is_categorical(value) else value
    if coded := [j for j, dtype in enumerate(value.dtypes.tolist()) if holds_categories(dtype)]:
        value = value.copy(deep=False)
        for j in coded:
            value.isetitem(j, np.asarray(value.iloc[:, j]))
    return value


def refuse_reordered(**arguments: Any) -> None:
    """Indexes may differ, as after a transformer, but the same labels in another order are a slip."""
    indexes = {name: _labels.pandas_index(value) for name, value in arguments.items()}
    labelled = [
        (name, index)
        for name, index in indexes.items()
        if index is not None and not _labels.is_numbering(index)
    ]
    for (first, ours), (other, theirs) in itertools.combinations(labelled, 2):
        if not ours.equals(theirs) and Counter(ours) == Counter(theirs):
            _labels.require_same_index({first: ours, other: theirs})
