"""Which rows each fold of a cross-validation trains and tests on."""

import numbers
from collections.abc import Iterable
from typing import Any, NamedTuple

import numpy as np

from . import _blocks, _labels
from ._arrays import Indices, as_indices
from ._checks import count
from ._levels import distinct
from ._rows import Rows

# Rows are shuffled a page at a time, so that a Dask block can find its folds without the others.
_PAGE = 2**16


class Split(NamedTuple):
    """`train` is `None` for all the rows that are not in `test`."""

    train: Indices | None
    test: Indices

    def for_core(self) -> Split:
        return Split(None if self.train is None else as_indices(self.train), as_indices(self.test))


class Shuffle(NamedTuple):
    """Random folds of equal size."""

    folds: int
    repeats: int
    seed: int

    @staticmethod
    def checked(cv: Any, repeats: Any, seed: Any) -> Shuffle | None:
        """`None` if `cv` is no number of folds, but says itself which rows go together."""
        repeats = count(repeats, "repeats", 1)
        if isinstance(cv, numbers.Real):
            seed = np.random.default_rng().integers(2**62) if seed is None else seed
            return Shuffle(count(cv, "cv", 2), repeats, count(seed, "seed", 0))
        if repeats > 1:
            raise ValueError("repeats would repeat the same folds: it needs cv to be a number")
        return None

    def labels(self, repeat: int, n: int, start: int = 0, stop: int | None = None) -> Indices:
        """The folds of rows `start` to `stop` of `n`."""
        self._require_rows(n)
        stop = n if stop is None else stop
        pages = [np.empty(0, np.intp)]
        for first in range(start - start % _PAGE, stop, _PAGE):
            order = np.random.default_rng([self.seed, repeat, first]).permutation(
                min(_PAGE, n - first)
            )
            pages.append((first + order) % self.folds)
        return np.concatenate(pages)[start % _PAGE :][: stop - start]

    def stratified_labels(self, repeat: int, kinds: Indices) -> Indices:
        """Folds that share out the rows of each kind as evenly as can be."""
        self._require_rows(len(kinds))
        order = np.random.default_rng([self.seed, repeat]).permutation(len(kinds))
        labels = np.empty(len(kinds), np.intp)
        labels[order[np.argsort(kinds[order], kind="stable")]] = np.arange(len(kinds)) % self.folds
        return labels

    def _require_rows(self, n: int) -> None:
        if self.folds > n:
            raise ValueError(f"cv asks for {self.folds} folds, but x has only {n} rows")

    def group_labels(self, repeat: int, groups: Indices) -> Indices:
        """Folds that keep each group whole: each group goes to the emptiest fold so far."""
        sizes = np.bincount(groups)
        if self.folds > len(sizes):
            raise ValueError(
                f"cv asks for {self.folds} folds, but there are only {len(sizes)} groups"
            )
        order = np.random.default_rng([self.seed, repeat]).permutation(len(sizes))
        # Large groups go first, for balance. The rest stay shuffled, so that repeats differ.
        large = sizes[order] > len(groups) / (2 * self.folds)
        fold_of, filled = np.empty(len(sizes), np.intp), np.zeros(self.folds)
        for group in np.concatenate([order[large], order[~large]]):
            fold_of[group] = filled.argmin()
            filled[fold_of[group]] += sizes[group]
        return fold_of[groups]


def rounds(cv: Any, shuffle: Shuffle | None, groups: Any, x: Any, rows: Rows) -> list[list[Split]]:
    """The splits of each repeat, all of which can be trained on."""
    repeats = _rounds(cv, shuffle, groups, x, rows)
    if rows.response.kinds is not None:
        rows.require_every_kind()
        for splits in repeats:
            for k, (train, test) in enumerate(splits):
                rows.require_every_kind(
                    np.delete(np.arange(len(rows.y)), test) if train is None else train,
                    f" among the training rows of fold {k}, so it is too rare for these folds. "
                    "Each class, and the events, must be spread over two folds at least",
                )
    return repeats


def _rounds(cv: Any, shuffle: Shuffle | None, groups: Any, x: Any, rows: Rows) -> list[list[Split]]:
    n, kinds = len(rows.y), rows.response.kinds
    _, cv, groups = _blocks.in_memory(x=rows.x.values, cv=cv, groups=groups)
    indexes = {"groups": _labels.pandas_index(groups), "cv": _labels.pandas_index(cv)}
    _labels.require_same_index({"x": rows.x.index, **indexes})
    if shuffle is not None:
        repeats = range(shuffle.repeats)
        if groups is not None:
            codes = distinct(groups, "groups", n).codes
            return [_by_label(shuffle.group_labels(repeat, codes)) for repeat in repeats]
        if kinds is None:
            return [_by_label(shuffle.labels(repeat, n)) for repeat in repeats]
        # Rows without weight are a kind of their own, since they stand for nothing.
        kinds = kinds if rows.weights is None else np.where(rows.weights > 0, kinds, -1)
        return [_by_label(shuffle.stratified_labels(repeat, kinds)) for repeat in repeats]
    if isinstance(cv, str) or not (hasattr(cv, "split") or isinstance(cv, Iterable)):
        raise TypeError(f"cv must be a number of folds, a label per row or a splitter, not {cv!r}")
    if hasattr(cv, "split"):
        x = x if hasattr(x, "shape") else np.empty((n, 0))
        return _in_rounds(cv.split(x, rows.y if kinds is None else kinds, groups), n)
    if groups is not None:
        raise ValueError(
            "groups has no effect when cv says which rows go together: pass one of them"
        )
    cv = cv if hasattr(cv, "shape") else list(cv)
    if isinstance(cv, list) and cv and isinstance(cv[0], (tuple, list)) and len(cv[0]) == 2:
        return _in_rounds(cv, n)
    values, labels = distinct(cv, "cv", n)
    require_two_folds(len(values))
    return [_by_label(labels)]


def require_two_folds(folds: int) -> None:
    if folds < 2:
        raise ValueError("cv must have at least two different fold labels")


def _by_label(labels: Indices) -> list[Split]:
    order = np.argsort(labels.astype(np.min_scalar_type(labels.max())), kind="stable")
    return [Split(None, test) for test in np.split(order, np.cumsum(np.bincount(labels))[:-1])]


def _in_rounds(pairs: Iterable[Any], n: int) -> list[list[Split]]:
    """A splitter's pairs, with a new repeat wherever its tests have covered each row once."""
    everything = np.arange(n)
    repeats: list[list[Split]] = [[]]
    tested = np.zeros(n, np.intp)
    for train, test in pairs:
        if (tested == 1).all():
            repeats.append([])
            tested[:] = 0
        try:
            train, test = everything[np.asarray(train)], everything[np.asarray(test)]
        except IndexError as error:
            raise ValueError(f"cv gave rows that x does not have: {error}") from None
        if not (len(train) and len(test)):
            raise ValueError("cv gave a fold without training rows or without test rows")
        tested[test] += 1
        complete = (np.bincount(np.concatenate([train, test]), minlength=n) == 1).all()
        repeats[-1].append(Split(None if complete else train, test))
    if not repeats[0]:
        raise ValueError("cv gave no folds")
    return repeats
