"""What `stability` returns."""

from dataclasses import dataclass
from typing import Any

import numpy as np

from . import _frames, _labels, _plot
from ._arrays import Floats, Indices, Names
from ._axes import Axes
from ._checks import count
from ._stored import Stored

_NAMES_SHOWN = 8


@dataclass(frozen=True, eq=False, repr=False)
class Stability(Stored):
    """How often each column was selected on half samples. Immutable and picklable.

    Attributes:
        shares: Per column, the share of the half samples that selected it. Unpenalised columns
            are in every model, so theirs is 1.
        threshold: The share that a column must reach to be in `selected`.
        q: The most penalised columns that one half sample could select.
        bound: The bound on the expected number of irrelevant columns in `selected`.
        alpha: The mix.
        pairs: How many times the rows were split in two.
        status: 0 if the last λ of every half sample was solved, else a code.
        message: A sentence on the status.
    """

    shares: Floats
    threshold: float
    q: int
    bound: float
    alpha: float
    pairs: int
    status: int
    message: str
    _names: Names | None
    _backend: str | None

    @property
    def feature_names(self) -> Names:
        """The name of each column."""
        return self._names or _labels.default_names(len(self.shares))

    @property
    def selected(self) -> Indices:
        """The positions of the columns whose share reaches the threshold, in the order of x."""
        return np.flatnonzero(self.shares >= self.threshold)

    @property
    def selected_names(self) -> list[str]:
        """Their names."""
        names = self.feature_names
        return [names[j] for j in self.selected]

    def to_frame(self) -> Any:
        """One row per column, the most often selected first: `feature`, `share` and `selected`."""
        order, names = self._ranking(), self.feature_names
        columns: dict[str, Any] = {
            "feature": [names[j] for j in order],
            "share": self.shares[order],
            "selected": np.isin(order, self.selected),
        }
        return _frames.build(columns, self._backend)

    def plot(self, ax: Axes | None = None, labels: int = 20) -> Axes:
        """Draw the `labels` largest shares against the threshold, on `ax` or a new figure."""
        order, names = self._ranking()[: count(labels, "labels", 1)], self.feature_names
        shown = [names[j] for j in order]
        return _plot.stability(
            shown, self.shares[order], self.threshold, self.bound, self.pairs, ax
        )

    def _ranking(self) -> Indices:
        return np.argsort(-self.shares, kind="stable")

    def __repr__(self) -> str:
        names = self.selected_names
        shown = ", ".join(names[:_NAMES_SHOWN] + ["..."] * (len(names) > _NAMES_SHOWN))
        return (
            f"Stability selection, alpha = {self.alpha:g}: {self.pairs} pairs of half samples, "
            f"q = {self.q}\n"
            f"  {len(names)} of {len(self.shares)} columns reach {self.threshold:g}"
            f"{shown and ': '}{shown}\n"
            f"  At most {self.bound:.3g} of them expected to be false\n"
            f"  {self.message}"
        )
