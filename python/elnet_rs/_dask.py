"""Dask arrays and frames: one pass reduces each block to moments, which merge."""

import functools
from collections.abc import Iterator, Sized
from dataclasses import dataclass, field
from itertools import accumulate
from typing import Any, NamedTuple

import numpy as np

from . import _blocks, _core, _encoding, _features, _input, _labels, _response, _rows
from ._arrays import Indices, Names, holds_categories, is_sparse, record_fields
from ._blocks import Partition, is_lazy
from ._errors import (
    InputError,
    InputValueError,
    LengthError,
    RowLabelError,
    reworded,
    to_report,
)
from ._extras import require
from ._features import Feature, Levels
from ._levels import distinct, portable
from ._rows import Given
from ._splits import Shuffle, require_two_folds

_FAN_IN = 4
# About as many summaries exist at one time while blocks are reduced side by side and merged.
_SUMMARIES_IN_A_TREE = 32
# What to reckon with when the fold labels are a Dask column, and so not known before the pass.
_UNSEEN_FOLDS = 32

# A repeat, and a fold's label.
type Key = tuple[int, Any]


@dataclass
class Summary:
    """Consecutive rows, reduced: the moments of each fold, or the first fault in them."""

    n_rows: int = 0
    moments: dict[Key, _core.Moments] = field(default_factory=dict)
    fault: InputError | None = None

    def add(self, key: Key, moments: _core.Moments) -> None:
        self.moments[key] = self.moments[key].merged(moments) if key in self.moments else moments

    def note(self, fault: InputError | None) -> None:
        """Takes a fault in the rows that come next."""
        if fault is not None:
            self.fault = to_report(self.fault, fault.moved_down(self.n_rows))


class Plan(NamedTuple):
    """What each task must know."""

    names: Names | None
    levels: Levels
    n_columns: int
    # The labels of y's columns, if it is a frame of several.
    responses: list[Any] | None
    # An offset that is the same for all rows.
    offset: Any
    memory_budget: int
    # Whether the blocks take turns to add to one summary, a fold at a time, to save memory.
    in_turn: bool
    precise: bool


class Block(NamedTuple):
    """The same rows of each argument. `cv` is their labels, or a function that shuffles them."""

    x: Any
    y: Any
    weights: Any
    offset: Any
    cv: Any


class Blocks:
    """Training data in Dask blocks of whole rows."""

    def __init__(self, given: Given, memory_budget: int) -> None:
        self._dask, self._budget = require("dask", "dask"), memory_budget
        x, y, offset = _blocks.as_matrix(given.x), given.y, given.offset
        if given.outcomes is not None:
            y = _response.by_outcome(y, given.outcomes, len(given.outcomes), "y")
        features = None if _blocks.column_labels(x) is None else _features_of(x)
        self.names: Names | None = None if features is None else _features.names_of(features)
        self.levels = _features.levels_of(features or [])
        self.n_columns: int = x.shape[-1] if self.names is None else len(self.names)
        if given.feature_names is not None:
            self.names = _encoding.given_names(given.feature_names, self.n_columns, self.names)
        # The rows of a Dask frame are not counted until it is read.
        shape: Any = (None, *y.shape[1:]) if is_lazy(y) else np.shape(y)
        shape = shape if (fields := record_fields(y)) is None else (*shape, len(fields))
        self.n_outputs: int = shape[1] if _response.has_several_columns(shape, None) else 1
        self.outcomes = _response.response_names(y) if self.n_outputs > 1 else None
        self._responses = list(y.columns) if is_lazy(y) and self.outcomes is not None else None
        self._constant_offset: Any = offset if np.isscalar(offset) else None
        offset = offset if self._constant_offset is None else None
        offset = _response.by_outcome(offset, self.outcomes, self.n_outputs, "offset")
        self._arguments = {"x": x, "y": y, "weights": given.weights, "offset": offset}
        _require_room(1, self.n_columns, memory_budget)
        # How many moments or Gram matrices the budget holds.
        self.room: int = memory_budget // (8 * (self.n_columns + 1) ** 2)

    def moments(self, precise: bool) -> _core.Moments:
        """Precise ones carry a QR factor too, which nearly collinear columns need."""
        return self._reduce(None, 1, precise).moments[0, 0]

    def fold_moments(self, cv: Any, groups: Any, precise: bool) -> list[list[_core.Moments]]:
        """For each repeat, the moments of each fold. `cv` is a `Shuffle`, or a label per row."""
        if groups is not None or hasattr(type(cv), "split") or not isinstance(cv, Shuffle | Sized):
            raise ValueError(
                "with Dask input, cv must be a number or a fold label per row, without groups"
            )
        if is_lazy(cv):
            folds = _UNSEEN_FOLDS
        elif isinstance(cv, Shuffle):
            folds = cv.folds * cv.repeats
        else:
            folds = len(distinct(cv, "cv", len(cv))[0])
        if not is_lazy(cv):
            _require_room(folds, self.n_columns, self._budget)
        summary = self._reduce(cv, folds, precise)
        repeats: dict[int, list[_core.Moments]] = {}
        for repeat, label in sorted(summary.moments):
            repeats.setdefault(repeat, []).append(summary.moments[repeat, label])
        require_two_folds(len(repeats[0]))
        return list(repeats.values())

    def _reduce(self, cv: Any, folds: int, precise: bool) -> Summary:
        shuffle = cv if isinstance(cv, Shuffle) else None
        given = {**self._arguments, "cv": None if shuffle else cv}
        given = {name: value for name, value in given.items() if value is not None}
        lazy = _blocks.partitions(given)
        crowded = _SUMMARIES_IN_A_TREE * folds * (1 + precise) > self.room
        plan = Plan(
            self.names,
            self.levels,
            self.n_columns,
            self._responses,
            self._constant_offset,
            self._budget,
            crowded and not self._on_cluster(),
            precise,
        )

        # Columns of one frame come in the same blocks, whose sizes need not be known.
        summary = None
        layouts = {(len(value.blocks), value.sizes) for value in lazy.values()}
        if len(lazy) == len(given) and len(layouts) == 1:
            blocks = {name: value.blocks for name, value in lazy.items()}
            summary = self._summarise(plan, lazy["x"], blocks, shuffle)
        if summary is None or isinstance(summary.fault, (LengthError, RowLabelError)):
            lazy = _blocks.counted(lazy)
            x = lazy["x"]
            blocks = {
                name: x.blocks if name == "x" else _blocks.cut_like(x, lazy.get(name, value), name)
                for name, value in given.items()
            }
            summary = self._summarise(plan, x, blocks, shuffle)
        if summary.fault is not None:
            raise summary.fault
        if not summary.n_rows:
            raise InputValueError("x", "has no rows")
        return summary

    def _on_cluster(self) -> bool:
        """Workers have memory limits of their own, and may run a task again on the same input."""
        scheduler = require("dask.base", "dask").get_scheduler()
        return getattr(scheduler, "__module__", "").startswith("distributed")

    def _summarise(
        self, plan: Plan, x: Partition, arguments: dict[str, list[Any]], shuffle: Shuffle | None
    ) -> Summary:
        if shuffle is not None:
            arguments["cv"] = [functools.partial(_shuffled, shuffle, *at) for at in _places(x)]
        nothing = [None] * len(x.blocks)
        blocks = zip(*(arguments.get(name, nothing) for name in Block._fields), strict=True)
        delayed, summary = self._dask.delayed, None
        if plan.in_turn:
            for block in blocks:
                summary = delayed(_absorb)(summary, plan, *block)
            # A second worker could only read ahead, with nothing to hold it back.
            [summary] = _blocks.compute(summary, num_workers=1)
        else:
            level = [delayed(_absorb)(None, plan, *block) for block in blocks]
            while len(level) > 1:
                level = [
                    delayed(_merge)(plan, *level[k : k + _FAN_IN])
                    for k in range(0, len(level), _FAN_IN)
                ]
            [summary] = _blocks.compute(level[0])
        assert isinstance(summary, Summary)
        return summary


def _features_of(frame: Any) -> list[Feature]:
    """The levels are those that the frame declares, since finding the ones seen takes a pass."""
    features = []
    for name, label in zip(_labels.names_of(frame.columns, "x"), frame.columns, strict=True):
        if not holds_categories(frame.dtypes[label]):
            features.append(Feature(name))
        elif frame[label].cat.known:
            features.append(Feature(name, tuple(map(portable, frame[label].cat.categories))))
        else:
            raise InputValueError(
                "x", f"has the column {name!r} of unknown categories", ": call x.categorize() first"
            )
    return features


def _require_room(folds: int, p: int, memory_budget: int) -> None:
    # The budget counts a Gram matrix as p × p, without y.
    if (needed := folds * 8 * p**2) > memory_budget:
        each, fewer = (
            (f" for each of {folds:,} folds", ", use fewer folds") if folds > 1 else ("", "")
        )
        raise MemoryError(
            f"Dask input is reduced to a Gram matrix of {p:,} columns{each}, and that "
            f"({needed / 2**30:.3g} GiB) is over the memory budget ({memory_budget / 2**30:.3g} GiB). "
            f"Raise the options' memory_budget{fewer}, or pass x as a NumPy, memory-mapped or "
            "sparse array"
        )


def _places(x: Partition) -> list[tuple[int, int]]:
    """Each block's first row and the number of all rows; if those are unknown, far-apart stand-ins."""
    if x.sizes is None:
        return [(block << 32, len(x.blocks) << 32) for block in range(len(x.blocks))]
    *firsts, total = accumulate(x.sizes, initial=0)
    return [(first, total) for first in firsts]


def _shuffled(shuffle: Shuffle, first: int, total: int, n: int) -> list[Any]:
    return [shuffle.labels(repeat, total, first, first + n) for repeat in range(shuffle.repeats)]


def _absorb(summary: Summary | None, plan: Plan, *arguments: Any) -> Summary:
    """Adds a block to `summary`, in place. A fault is kept, so that the first of all can be found."""
    summary, block = summary or Summary(), Block(*arguments)
    try:
        with reworded(plan.names):
            for key, moments in _moments(plan, block):
                summary.add(key, moments)
                _require_room(len(summary.moments), plan.n_columns, plan.memory_budget)
    except InputError as fault:
        summary.note(fault)
    summary.n_rows += block.x.shape[0]
    return summary


def _merge(plan: Plan, *summaries: Summary) -> Summary:
    total = Summary()
    for summary in summaries:
        total.note(summary.fault)
        total.n_rows += summary.n_rows
        for key, moments in summary.moments.items():
            total.add(key, moments)
        _require_room(len(total.moments), plan.n_columns, plan.memory_budget)
    return total


def _moments(plan: Plan, block: Block) -> Iterator[tuple[Key, _core.Moments]]:
    """The moments of each fold in one block."""
    x, y, weights, offset, cv = block
    n, labels = x.shape[0], None if callable(cv) else cv
    for name, value in {"y": y, "weights": weights, "offset": offset, "cv": labels}.items():
        if value is not None and value.shape[0] != n:
            raise LengthError(name, value.shape[0], n)
    if not n:
        return
    # Files that make one frame may each have their columns in another order.
    x = x.toarray() if is_sparse(x) else x
    table = _encoding.matching(x, plan.names, plan.levels, plan.n_columns)
    y = y if plan.responses is None or not hasattr(y, "iloc") else y[plan.responses]
    if is_sparse(table.values):
        table = _input.table(table.values.toarray())
    _labels.require_same_index({"x": _labels.pandas_index(x), "cv": _labels.pandas_index(labels)})
    rows = _rows.read(Given(table, y, weights, plan.offset if offset is None else offset))
    # Side by side, the scheduler runs one block per core.
    runtime = _core.Runtime(0 if plan.in_turn else 1, plan.memory_budget, None)
    repeats = cv(n) if callable(cv) else [np.zeros(n, np.int8) if cv is None else cv]
    for repeat, labels in enumerate(repeats):
        values, codes = distinct(labels, "cv", n)
        _require_room(len(values), plan.n_columns, plan.memory_budget)
        apart = plan.in_turn and len(values) > 1
        parts = _each_fold(rows, codes) if apart else iter([(rows, codes)])
        groups = (
            group for part, at in parts for group in part.data.moments(at, plan.precise, runtime)
        )
        # Keys are sorted in the end, and labels of mixed type have no order.
        keys = map(_labels.name_of, values) if values.dtype == object else values.tolist()
        yield from zip(((repeat, key) for key in keys), groups, strict=True)


def _each_fold(rows: _rows.Rows, codes: Indices) -> Iterator[tuple[_rows.Rows, Indices]]:
    """Copies of each fold's rows, as one group."""
    x, others = rows.x.values, (rows.y, rows.weights, rows.offset)
    if not np.isfinite(x).all():
        # The core names the first bad value, and must see all the rows to number them rightly.
        yield rows, np.zeros_like(codes)
    for code in range(codes.max() + 1):
        at = np.flatnonzero(codes == code)
        part = _rows.read(Given(x[at], *(None if each is None else each[at] for each in others)))
        yield part, np.zeros_like(at)
