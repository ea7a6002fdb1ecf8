"""The columns of a raw table, and the columns of x that they become."""

from collections.abc import Iterable, Mapping
from typing import NamedTuple

from . import _labels
from ._arrays import Names
from ._levels import Level

# By the name of each categorical column, its levels.
type Levels = Mapping[str, tuple[Level, ...]]


class Feature(NamedTuple):
    """One column of a raw table: one column of x or, if it has levels, a dummy for each."""

    name: str
    levels: tuple[Level, ...] | None = None

    @property
    def width(self) -> int:
        return 1 if self.levels is None else len(self.levels)

    @property
    def columns(self) -> list[str]:
        if self.levels is None:
            return [self.name]
        return [f"{self.name}={level}" for level in self.levels]


def names_of(features: Iterable[Feature], argument: str = "x") -> Names:
    """Those of the columns of x."""
    return _labels.names_of((name for each in features for name in each.columns), argument)


def levels_of(features: Iterable[Feature]) -> Levels:
    return {name: levels for name, levels in features if levels is not None}


def spans(names: Names, levels: Levels) -> list[tuple[Feature, slice]]:
    """The features behind the columns `names`, each with the columns that it fills."""
    by_first = {f"{name}={each[0]}": Feature(name, each) for name, each in levels.items() if each}
    found, first = [], 0
    while first < len(names):
        feature = by_first.get(names[first]) or Feature(names[first])
        found.append((feature, slice(first, first := first + feature.width)))
    return found


def behind(names: Names, levels: Levels) -> list[Feature]:
    return [feature for feature, _ in spans(names, levels)]
