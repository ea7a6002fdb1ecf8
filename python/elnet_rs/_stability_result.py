"""What `stability` returns."""

from dataclasses import dataclass
from typing import TYPE_CHECKING, Any

import numpy as np

from . import _frames, _labels
from ._arrays import Floats, Indices, Names
from ._checks import count
from ._extras import require
from ._plot import _COLOURS, _GREY
from ._stored import Stored

if TYPE_CHECKING:
    from matplotlib.axes import Axes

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

    def plot(self, ax: "Axes | None" = None, labels: int = 20) -> "Axes":
        """Draw the `labels` largest shares against the threshold, on `ax` or a new figure."""
        order, names = self._ranking()[: count(labels, "labels", 1)], self.feature_names
        if ax is None:
            size = 7, 1.4 + 0.2 * len(order)
            ax = require("matplotlib.pyplot", "plot").subplots(figsize=size, layout="constrained")[
                1
            ]
        assert ax is not None
        shares, rows = self.shares[order], np.arange(len(order))
        ax.barh(rows, shares, color=np.where(shares >= self.threshold, _COLOURS[0], _GREY))
        ax.set_yticks(
            rows, [names[j] for j in order], fontsize="small", parse_math=False, usetex=False
        )
        rule = f"Threshold {self.threshold:g}: at most {self.bound:.2g} false selections expected"
        ax.axvline(self.threshold, color=_COLOURS[1], linestyle="--", linewidth=1.2, label=rule)
        ax.set(xlim=(0, 1), ylim=(len(order) - 0.4, -0.6))
        ax.set_xlabel(f"Share of {2 * self.pairs} half samples that selected the column")
        ax.legend(loc="lower right", bbox_to_anchor=(1, 1), fontsize="small", frameon=False)
        return ax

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
