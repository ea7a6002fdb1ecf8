"""Fitting the model that a cross-validation chose on other rows."""

import dataclasses
from typing import Any

from . import _encoding, _features, _frames, _input, _labels
from ._blocks import is_lazy
from ._fit import elnet, fit_path
from ._input import Table
from ._results import ElnetFit
from ._rows import Given


def refit(path: ElnetFit, keywords: dict[str, Any], given: Given, lam: Any) -> ElnetFit:
    """`keywords` are those that the cross-validation had; format 1 did not store them."""
    if given.weights is None and "weights" in path._given:
        raise ValueError(
            "the cross-validation had weights, so refit needs weights for its rows too, on the "
            "same scale"
        )
    if absent := [name for name in path._given if getattr(given, name, ()) is None]:
        raise ValueError(f"the cross-validation had {absent[0]}, so refit needs that too")
    if lost := [name for name in path._given if name not in (*keywords, *Given._fields)]:
        raise ValueError(
            f"this result was stored without its {' and '.join(lost)}. To fit it again: "
            f"{path._refit_call(lam)}"
        )
    x = _same_columns(given.x, path)
    is_unnamed = is_lazy(x) and not hasattr(x, "columns")
    names = path._names if is_unnamed else None
    given = given._replace(x=x, feature_names=names, outcomes=path._outcomes)
    own = ("alpha", "intercept", "standardize", "correction", "family", "relax")
    return fit_path(
        (elnet.__kwdefaults__ or {})
        | {name: _for_levels_of(x, value) for name, value in keywords.items()}
        | {name: getattr(path, name) for name in own}
        | given._asdict()
        | {"lambdas": lam, "max_nonzero": None}
    )


def _same_columns(x: Any, path: ElnetFit) -> Any:
    """New rows, with the columns of `path` in its order. Categorical ones get their own levels."""
    width, names, levels = path._all.n_columns, path._names, path._levels
    raw = tuple(feature.name for feature in _features.behind(names or (), levels))

    def places(labels: Any) -> list[int]:
        return _labels.positions(raw, _labels.names_among(list(labels), raw, "x"), "x")

    if is_lazy(x):
        if names is not None and hasattr(x, "columns"):
            return x[x.columns[places(x.columns)]]
        if (found := x.shape[1] if x.ndim > 1 else 1) != width:
            raise ValueError(f"x has {found} columns, but the fit has {width}")
        return x
    if levels and (frame := _input.frame_of(x, "x")) is not None:
        frame = _frames.take(frame, places(frame.columns))
        return _encoding.training(frame.to_native(), categorical=levels)
    table = _input.table(x, wanted=names, width=width)
    return dataclasses.replace(table, names=names or table.names, levels=levels)


def _for_levels_of(x: Any, setting: Any) -> Any:
    """Without what it says of dummies whose level `x` does not have."""
    if not (isinstance(setting, dict) and isinstance(x, Table)):
        return setting
    present = {*(x.names or ()), *x.levels}
    return {name: value for name, value in setting.items() if name in present}
