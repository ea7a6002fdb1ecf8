"""The settings that every kind of fit shares, apart from its rows and its λ."""

import copy
from collections.abc import Mapping
from dataclasses import dataclass, fields
from typing import Any, Literal

import numpy as np

from . import _core, _input
from ._arrays import Floats, Names
from ._checks import count, flag
from ._options import DEFAULT, Options, resolve

PER_COLUMN = {"penalty_factor": 1.0, "lower": -np.inf, "upper": np.inf}


@dataclass(frozen=True, eq=False)
class Settings:
    """The keywords of `elnet` of the same names, checked. The defaults are the plain problem."""

    intercept: bool = True
    standardize: bool | Literal["x"] = False
    correction: bool | Literal["full"] = False
    penalty_factor: Any = None
    lower: Any = None
    upper: Any = None
    options: Options = DEFAULT
    max_nonzero: int | None = None
    residuals: bool = False
    threads: int | None = None
    progress: bool | None = False

    def __post_init__(self) -> None:
        limit, threads, progress = self.max_nonzero, self.threads, self.progress
        vars(self).update(
            options=resolve(self.options),
            intercept=flag(self.intercept, "intercept"),
            standardize=flag(self.standardize, "standardize", "x"),
            correction=flag(self.correction, "correction", "full"),
            residuals=flag(self.residuals, "residuals"),
            max_nonzero=None if limit is None else count(limit, "max_nonzero", 0),
            progress=None if progress is None else flag(progress, "progress"),
            threads=None if threads is None else count(threads, "threads", 1),
        )

    @staticmethod
    def among(arguments: Mapping[str, Any]) -> "Settings":
        """The settings among the `locals()` of a public function, which must take them all."""
        return Settings(*(arguments[name] for name in _KEYWORDS))

    def builder(self, p: int, names: Names | None, runtime: _core.Runtime) -> _core.Builder:
        """The core's form of these settings, for `p` columns."""
        factors, lower, upper = self._per_column(p, names).values()
        standardize = bool(self.standardize), self.standardize is True
        return _core.Builder(self.intercept, standardize, factors, lower, upper, runtime)

    def keywords(self, p: int, names: Names | None) -> dict[str, Any]:
        """These settings as keywords of `elnet`, holding none of the user's own arrays."""
        return vars(self) | copy.deepcopy(self._per_column(p, names))

    def _per_column(self, p: int, names: Names | None) -> dict[str, Floats | None]:
        return {
            name: _input.per_column(getattr(self, name), name, default, p, names)
            for name, default in PER_COLUMN.items()
        }


_KEYWORDS = tuple(field.name for field in fields(Settings))
