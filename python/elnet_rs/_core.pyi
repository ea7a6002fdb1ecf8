from collections.abc import Callable, Sequence
from typing import Any, Self, final

import numpy as np
from numpy.typing import NDArray

from ._options import Options

__all__ = [
    "MAX_LAMBDAS",
    "Builder",
    "Data",
    "Matrix",
    "Model",
    "Moments",
    "NeedsPreciseMoments",
    "Problem",
    "Runtime",
    "__version__",
    "inverse_link",
    "paths",
    "refit_supports",
    "towards",
]

type _Floats = NDArray[np.float64]
type _Indices = NDArray[np.intp]
type _Models = tuple[_Floats, _Indices, _Indices, _Floats, int, int]
type _Label = bool | int | float | str
type _Baseline = tuple[_Indices, _Indices, _Floats, _Floats]
type _Schema = tuple[
    Sequence[tuple[str, Sequence[_Label] | None]], Sequence[_Label], Sequence[_Label]
]
type _Folds = tuple[Problem, list[tuple[Problem, Moments | None]]]

MAX_LAMBDAS: int
__version__: str

class NeedsPreciseMoments(RuntimeError): ...

@final
class Runtime:
    def __new__(
        cls, threads: int, memory_budget: int, progress: Callable[[int], None] | None
    ) -> Self: ...

@final
class Matrix:
    @staticmethod
    def dense(array: NDArray[Any]) -> Matrix: ...
    @staticmethod
    def csc(
        n_rows: int, indptr: NDArray[Any], indices: NDArray[Any], values: _Floats
    ) -> Matrix: ...
    @property
    def shape(self) -> tuple[int, int]: ...
    def predict(
        self, models: _Models, rows: _Indices | None, runtime: Runtime, out: _Floats
    ) -> None: ...
    def predict_in_order(self, models: _Models, runtime: Runtime, out: _Floats) -> None: ...

@final
class Data:
    def __new__(
        cls,
        x: Matrix,
        y: _Floats,
        weights: _Floats | None,
        offset: _Floats | None = None,
        strata: _Indices | None = None,
    ) -> Self: ...
    def score(
        self,
        family: str,
        measure: str,
        split: tuple[_Indices | None, _Indices],
        models: _Models,
        runtime: Runtime,
    ) -> _Floats: ...
    def moments(self, labels: _Indices, precise: bool, runtime: Runtime) -> list[Moments]: ...

@final
class Moments:
    def __new__(cls, bytes: bytes) -> Self: ...
    def __getnewargs__(self) -> tuple[bytes]: ...
    @property
    def weight(self) -> float: ...
    def merged(self, other: Moments) -> Moments: ...
    def squared_errors(self, models: _Models, runtime: Runtime) -> _Floats | None: ...

@final
class Builder:
    def __new__(
        cls,
        intercept: bool,
        standardize: tuple[bool, bool],
        penalty_factor: _Floats | None,
        lower: _Floats | None,
        upper: _Floats | None,
        runtime: Runtime,
        family: str | None = None,
        feature_groups: _Indices | None = None,
    ) -> Self: ...
    def build(self, data: Data) -> Problem: ...
    def build_from_moments(self, moments: Moments) -> Problem: ...
    def build_folds(
        self, data: Data, splits: Sequence[tuple[_Indices | None, _Indices]]
    ) -> _Folds: ...
    def build_folds_from_moments(self, groups: Sequence[Moments]) -> _Folds: ...

@final
class Problem:
    @property
    def shape(self) -> tuple[int, int]: ...
    @property
    def mean_weight(self) -> float: ...
    @property
    def n_outputs(self) -> int: ...
    def deviance_ratios(self, models: _Models) -> _Floats: ...
    def baseline(self, models: _Models) -> _Baseline | None: ...
    def martingale_residuals(self, models: _Models) -> _Floats: ...
    def column_stats(self) -> tuple[_Floats, _Floats, _Floats]: ...
    def lambda_max(self, alpha: float) -> float: ...
    def lars_path(
        self, ridge: float, options: Options, max_nonzero: int | None
    ) -> tuple[dict[str, Any], list[tuple[int, int, bool]]]: ...
    def move_towards(
        self, origin: _Models, target: _Models, whole_way: bool, eps: float
    ) -> tuple[_Models, _Floats, _Floats, NDArray[np.uint8]]: ...

@final
class Model:
    def __new__(
        cls,
        family: str,
        penalty: tuple[float, float],
        models: _Models,
        needs_offset: bool,
        baseline: _Baseline | None,
        schema: _Schema,
    ) -> Self: ...
    @staticmethod
    def from_json(text: str) -> Model: ...
    def to_json(self) -> str: ...
    def parts(self) -> dict[str, Any]: ...
    def survival(self, links: _Floats, strata: _Indices | None, times: _Floats) -> _Floats: ...

def inverse_link(family: str, links: _Floats, rows: int, outputs: int) -> None: ...
def towards(origin: _Models, target: _Models, share: float) -> _Models: ...
def refit_supports(
    jobs: Sequence[tuple[Problem, _Models]], eps: float
) -> list[tuple[_Models, list[bool]]]: ...
def paths(
    jobs: Sequence[tuple[Problem, float, _Floats, _Floats | tuple[_Floats, _Models] | None]],
    options: Options,
    max_nonzero: int | None,
) -> list[dict[str, Any]]: ...
