"""The arguments that the public functions share, as the solvers take them."""

from collections.abc import Mapping
from dataclasses import replace
from typing import Any

import numpy as np

from . import _pilot
from ._deployed import Model
from ._families import Huber
from ._path import Start
from ._per_column import slopes_among
from ._results import ElnetFit
from ._rows import Given
from ._settings import Settings
from ._setup import Setup
from ._source import InMemory, Source, read


def set_up(arguments: Mapping[str, Any], alpha: float) -> Setup:
    """The data and the settings among the `locals()` of a public function, with δ if it takes one."""
    settings = Settings.among(arguments)
    data = read(Given.among(arguments), settings.family, settings.options.memory_budget)
    if isinstance(settings.family, Huber) and settings.family.delta is None:
        assert isinstance(data, InMemory)
        settings = settings.for_outputs(data.n_outputs)
        settings = replace(settings, family=_pilot.huber(data, settings, alpha))
    return Setup(data, settings)


def warm_start(start: Any, data: Source) -> Start:
    """The user's `start`. An earlier fit may have had other columns, or other levels."""
    if start is None:
        return None
    start = getattr(start, "path", start)
    if not isinstance(start, (ElnetFit, Model)):
        return slopes_among(start, "start", data.columns, data.n_outputs)
    models, ours, theirs = start._all, data.names or (), start._names or ()
    if theirs != ours and not set(theirs).isdisjoint(ours):
        place = {name: j for j, name in enumerate(ours)}
        models = models.moved([place.get(name, -1) for name in theirs], len(ours))
    return (start.lambdas if isinstance(start, ElnetFit) else np.array([start.lam])), models
