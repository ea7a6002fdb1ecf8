"""What the plots share: an axis of λ, marks, and names beside the lines."""

import math
from collections.abc import Sequence
from typing import TYPE_CHECKING, Any

import numpy as np

from ._arrays import Floats, Indices
from ._extras import require

if TYPE_CHECKING:
    from matplotlib.axes import Axes as Axes
else:
    # Matplotlib is optional, and `inspect.signature` evaluates annotations.
    Axes = Any

# The keywords that keep a user's text from being read as mathematics.
AS_TEXT: dict[str, Any] = {"parse_math": False, "usetex": False}
_LONGEST_LABEL = 28
# The height of a name with the space around it, in inches.
_LINE_HEIGHT = 0.18

# The λ that a cross-validation chose, each with the name of its rule.
type Marks = tuple[tuple[str, float], ...]


def panels(count: int, height: float = 4.4) -> list[Axes]:
    """The axes of a new figure, in as few columns as keep it from being tall. `height` is a lone one's."""
    pyplot = require("matplotlib.pyplot", "plot")
    columns = count if count <= 3 else 2 if count == 4 else 3
    rows = math.ceil(count / columns)
    size = (7, height) if count == 1 else (4.6 * columns, 3.4 * rows)
    figure = pyplot.figure(figsize=size, layout="constrained")
    return [figure.add_subplot(rows, columns, k + 1) for k in range(count)]


def mark(ax: Axes, marks: Marks, colour: str) -> None:
    for (name, lam), style in zip(marks, ("--", ":"), strict=False):
        label = f"{name}: λ = {float(f'{lam:.3g}'):g}"
        ax.axvline(lam, color=colour, linestyle=style, linewidth=1.2, label=label)


def shortened(name: str) -> str:
    return name if len(name) <= _LONGEST_LABEL else f"{name[:10]}…{name[11 - _LONGEST_LABEL :]}"


def descending(lambdas: Floats) -> Indices:
    """The λ that a log axis can show, largest first."""
    order = np.argsort(-lambdas, kind="stable")
    return order[lambdas[order] > 0]


def prepare(ax: Axes | None, lambdas: Floats, n_nonzero: Indices) -> tuple[Axes, Indices]:
    """Axes on which λ falls to the right, with the count of non-zero slopes along the top."""
    shown = descending(lambdas)
    if not len(shown):
        raise ValueError("there is nothing to plot against log lambda: every lambda is 0")
    ax = panels(1)[0] if ax is None else ax
    ax.set_xscale("log")
    ax.xaxis.set_inverted(True)
    ax.margins(x=0.01)
    ax.set_xlabel("Penalty λ")
    logs = np.log(lambdas[shown])
    nearest = np.abs(logs[:, None] - np.linspace(logs[0], logs[-1], 9)).argmin(axis=0)
    # Knots crowd together: keep only ticks that stand well apart.
    apart = np.diff(logs[nearest], prepend=np.inf) < (logs[-1] - logs[0]) / 16
    ticks = shown[nearest[apart]]
    top = ax.secondary_xaxis("top")
    top.set_xticks(lambdas[ticks], labels=[str(n) for n in n_nonzero[ticks]])
    top.minorticks_off()
    top.set_xlabel("Non-zero coefficients")
    return ax, shown


def label_ends(ax: Axes, names: Sequence[str], ends: Floats, colours: Sequence[str]) -> None:
    """Names each line to the right of the axes, moved apart as far as need be."""
    bottom, top = ax.get_ylim()
    wanted = (ends - bottom) / (top - bottom)
    # Titles and ticks will take some of the height that the axes have now.
    inches = 0.85 * ax.bbox.height / ax.figure.dpi
    order, gap = np.argsort(wanted), min(_LINE_HEIGHT / inches, 1 / max(len(names), 1))
    steps = gap * np.arange(len(names))
    # Halfway between pushing every label up and pushing every label down.
    level = wanted[order] - steps
    level = (np.maximum.accumulate(level) + np.minimum.accumulate(level[::-1])[::-1]) / 2
    heights = np.clip(level, 0, 1 - gap * max(len(names) - 1, 0)) + steps
    for k, height in zip(order, heights, strict=True):
        leader: dict[str, Any] = {
            "arrowstyle": "-",
            "color": colours[k],
            "linewidth": 0.6,
            "relpos": (0, 0.5),
            "shrinkB": 0,
        }
        ax.annotate(
            shortened(names[k]),
            (1, wanted[k]),
            (1.04, height),
            xycoords="axes fraction",
            color=colours[k],
            fontsize="small",
            verticalalignment="center",
            arrowprops=leader,
            **AS_TEXT,
        )
