"""Arguments that have a value per column of x: factors, bounds, groups and starting slopes.

The name of a categorical column stands for all its dummies.
"""

from collections.abc import Mapping, Sequence
from itertools import compress
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from . import _features, _labels, _levels
from ._arrays import Floats, Indices, Names, real_array, vector
from ._errors import LengthError
from ._features import Feature, Levels

# Per column, the name of its group, or `None` if it stands alone.
type Groups = tuple[str | None, ...]


class Columns(NamedTuple):
    """What is known of the columns of x."""

    size: int
    names: Names | None
    levels: Levels

    @property
    def known(self) -> Names:
        return self.names or _labels.default_names(self.size)


def numbers(value: Any, name: str, default: float, columns: Columns) -> Floats | None:
    """One number for all columns, one each, or numbers by label, with `default` for the rest."""
    if value is None:
        return None
    if (labelled := _by_label(value, columns)) is not None:
        filled = np.full(columns.size, default)
        return _spread(labelled[0], vector(labelled[1], name, "entry"), name, filled, columns)
    values = vector(value, name, "column")
    return np.full(columns.size, values[0]) if np.ndim(value) == 0 else _widened(values, columns)


def slopes_among(coefficients: Any, name: str, columns: Columns, n_outputs: int = 1) -> Floats:
    """The slopes of a vector that may also have an intercept: first, or under a label of its own.

    Those of several outputs come as a matrix, and are returned column of x by column.
    """
    p = columns.size
    if n_outputs > 1:
        matrix = real_array(coefficients, name)
        if matrix.shape not in ((p, n_outputs), (p + 1, n_outputs)):
            raise ValueError(
                f"{name} must have a row for each of {p} columns of x, and a column for each of "
                f"{n_outputs} classes or responses, but has shape {matrix.shape}"
            )
        return vector(matrix[-p:].ravel(), name)
    if (labelled := _by_label(coefficients, columns)) is None:
        values = vector(coefficients, name, "position")
        return values[1:] if len(values) == p + 1 else values
    labels, entries, known = labelled[0], vector(labelled[1], name, "entry"), set(columns.known)
    is_slope = [label in known for label in _labels.names_among(labels, columns.known, name)]
    if is_slope.count(False) == 1:
        labels, entries = [*compress(labels, is_slope)], entries[is_slope]
    return _spread(labels, entries, name, np.zeros(p), columns)


def groups(value: Any, columns: Columns) -> Groups | None:
    """The user's `feature_groups`."""
    if value is None:
        return None
    name, alone = "feature_groups", np.full(columns.size, None)
    if isinstance(value, str) and value == "categories":
        if not columns.levels:
            raise ValueError("feature_groups='categories', but x has no categorical column")
        value = {column: column for column in columns.levels}
    if not _is_collection(value) or isinstance(value, (set, frozenset)):
        raise ValueError(
            f"{name} must be a label per column, a dict of lists of columns, or 'categories', "
            f"not {value!r}"
        )
    value = value.to_pylist() if hasattr(value, "to_pylist") else value
    if isinstance(value, Mapping) and any(map(_is_collection, value.values())):
        value = _group_of_each(value, columns)
    if (labelled := _by_label(value, columns)) is not None:
        labels = _spread(labelled[0], np.fromiter(labelled[1], object), name, alone, columns)
    else:
        labels = _widened(np.fromiter(value, object), columns)
    if any(_is_collection(label) and not isinstance(label, tuple) for label in labels):
        raise TypeError(f"{name} holds lists: pass a label per column, or a dict of those lists")
    if len(labels) != columns.size:
        raise LengthError(name, len(labels), columns.size, "columns")
    names = {each: _labels.name_of(each) for each in labels if not _levels.is_absent(each)}
    if len(set(names.values())) < len(names):
        raise ValueError(f"{name} has different labels that read the same, as 1 and '1' do")
    return tuple(map(names.get, labels))


def group_codes(labels: Groups) -> Indices:
    """A number per group, and one of its own for each column that stands alone."""
    first: dict[str, int] = {}
    codes = [j if each is None else first.setdefault(each, j) for j, each in enumerate(labels)]
    return np.array(codes, np.intp)


def lasting(values: Sequence[Any] | NDArray[Any], columns: Columns) -> Any:
    """A copy of one value per column, in a form that also suits rows with other levels."""
    if not columns.levels:
        return np.array(values)
    by_name: dict[str, Any] = {}
    for feature, span in _features.spans(columns.known, columns.levels):
        is_shared = len(set(own := values[span])) == 1
        by_name.update(zip([feature.name] if is_shared else feature.columns, own, strict=False))
    return by_name


def _is_collection(value: Any) -> bool:
    return hasattr(value, "__iter__") and not isinstance(value, (str, bytes))


def _group_of_each(members: Mapping[Any, Any], columns: Columns) -> dict[Any, Any]:
    group_of: dict[Any, Any] = {}
    for group, listed in members.items():
        for column in listed if _is_collection(listed) else [listed]:
            if columns.names is None and isinstance(column, (int, np.integer)):
                column = _labels.name_at(None, int(column))
            name = _labels.name_of(column)
            has_levels = name in columns.levels
            for each in Feature(name, columns.levels[name]).columns if has_levels else [column]:
                if group_of.setdefault(each, group) != group:
                    raise ValueError(
                        f"feature_groups has the column {each!r} in both {group_of[each]!r} and "
                        f"{group!r}, but groups must not overlap"
                    )
    return group_of


def _widened(values: NDArray[Any], columns: Columns) -> NDArray[Any]:
    """One value per column of x, if `values` has one per column of the raw table."""
    if not columns.levels:
        return values
    widths = [feature.width for feature in _features.behind(columns.known, columns.levels)]
    return np.repeat(values, widths) if len(values) == len(widths) else values


def _spread(
    labels: list[Any], entries: NDArray[Any], name: str, filled: NDArray[Any], columns: Columns
) -> NDArray[Any]:
    """`filled`, with `entries` at their `labels`. A dummy's own entry overrides its column's."""
    known = columns.known
    names = _labels.names_among(labels, (*known, *columns.levels), name)
    if columns.levels:
        places = {label: k for k, label in enumerate(names)}
        for feature, span in _features.spans(known, columns.levels):
            if feature.levels is not None and feature.name in places:
                filled[span] = entries[[places[feature.name]]]
    is_single = np.array([label not in columns.levels for label in names], bool)
    at = _labels.positions(tuple(compress(names, is_single)), known, f"{name}: x")
    filled[at] = entries[is_single]
    return filled


def _by_label(value: Any, columns: Columns) -> tuple[list[Any], Any] | None:
    """The labels and entries of a dict, a Series, or a frame of one row or one column."""
    if isinstance(value, Mapping):
        return list(value), list(value.values())
    if hasattr(type(value), "columns") and len(value) == 1 and value.shape[1] > 1:
        labels, entries = value.columns, value.to_numpy()[0]
    elif (labels := _labels.pandas_index(value)) is not None:
        entries = value
    else:
        return None
    # An array has no labels to match, unless they are the names that its fit gives it.
    usable = (_labels.are_labels if columns.names else _labels.mention)(labels, columns.known)
    return (list(labels), entries) if usable else None
