"""The coefficient path, the cross-validation curve and stability's shares, drawn with matplotlib."""

from typing import NamedTuple

import numpy as np

from . import _axes
from ._arrays import Floats, Indices, Names
from ._axes import AS_TEXT, Axes, Marks
from ._checks import count
from ._curve import Curve
from ._models import Models
from ._per_column import Groups, group_codes

# Okabe and Ito's palette, which colour-blind readers can tell apart, and one more.
_COLOURS = ["#0072B2", "#D55E00", "#009E73", "#CC79A7", "#E69F00", "#56B4E9", "#000000", "#7B3294"]
_GREY = "#B8B8B8"
_MOST_PANELS = 12
# For marks, and for a variable that matters in one panel only and so has no colour of its own.
_DARK_GREY = "#555555"
_MEASURES = {
    "rmse": "RMSE",
    "mse": "MSE",
    "mae": "MAE",
    "auc": "AUC",
    "c_index": "C index",
    "error": "misclassification rate",
    "huber": "Huber loss",
}


class PathPlot(NamedTuple):
    """What there is to show of a path."""

    lambdas: Floats
    models: Models
    names: Names
    scales: Floats | None
    groups: Groups | None
    # A title for each output, if there are several.
    titles: Names
    marks: Marks


class _Lines(NamedTuple):
    """A row of slopes per column. The lines of one group share an owner, which has their name."""

    lambdas: Floats
    slopes: Floats
    owners: Indices
    names: Names

    def main_owners(self, most: int) -> list[int]:
        """Those that are large for long, not the wild ones at the path's end."""
        squares = np.zeros((len(self.names), len(self.lambdas)))
        sizes = np.abs(self.slopes)
        shares = sizes / np.maximum(sizes.max(axis=0, initial=0), np.finfo(float).tiny)
        np.add.at(squares, self.owners, shares**2)
        totals = np.sqrt(squares).sum(axis=1)
        return [k for k in np.argsort(-totals, kind="stable")[:most].tolist() if totals[k]]


def path(plot: PathPlot, ax: Axes | None, labels: int, output: int | None) -> Axes:
    """Several outputs get a panel each; or, on one `ax` or if they are many, the slopes' norm."""
    labels, outputs = count(labels, "labels", 0), plot.models.n_outputs
    shown = _axes.descending(plot.lambdas)
    used, places = np.unique(plot.models.columns, return_inverse=True)
    slopes = plot.models._replace(columns=places, n_columns=len(used)).dense()[1:, ..., shown]
    slopes = slopes.reshape(len(used), outputs, len(shown))
    if plot.scales is not None:
        slopes *= plot.scales[used, None, None]
    groups = tuple(plot.groups[j] if plot.groups else None for j in used)
    names = tuple(group or plot.names[j] for group, j in zip(groups, used, strict=True))
    overall = slopes[:, 0] if outputs == 1 else np.asarray(np.hypot.reduce(slopes, axis=1))
    lines = _Lines(plot.lambdas[shown], overall, group_codes(groups), names)
    colours = {
        owner: _COLOURS[k % len(_COLOURS)] for k, owner in enumerate(lines.main_owners(labels))
    }

    quantity = "Coefficient" if plot.scales is None else "Coefficient × standard deviation of x"
    if output is None and (outputs == 1 or ax is not None or outputs > _MOST_PANELS):
        axes = [_axes.prepare(ax, plot.lambdas, plot.models.n_nonzero)[0]]
        _draw(axes[0], lines, colours, labels)
        axes[0].set_ylabel(
            quantity if outputs == 1 else f"{quantity}:\nnorm over {outputs} outputs"
        )
    else:
        wanted = range(outputs) if output is None else [output]
        axes = _axes.panels(len(wanted)) if ax is None else [ax]
        for panel, k in zip(axes, wanted, strict=True):
            _axes.prepare(panel, plot.lambdas, plot.models.output(k).n_nonzero)
            _draw(panel, lines._replace(slopes=slopes[:, k]), colours, labels)
            panel.set_ylabel(quantity.replace("standard deviation", "SD"))
            panel.set_title(plot.titles[k], fontweight="bold", **AS_TEXT)
    for panel in axes:
        _axes.mark(panel, plot.marks, _DARK_GREY)
    if plot.marks and ax is None:
        # Outside, where it hides no line. A figure of the user's is not ours to lay out.
        marks = axes[0].lines[-len(plot.marks) :]
        axes[0].figure.legend(handles=marks, loc="outside lower center", ncols=2, frameon=False)
    elif plot.marks:
        axes[0].legend(fontsize="small", framealpha=1, edgecolor="none")
    return axes[0]


def _draw(ax: Axes, lines: _Lines, colours: dict[int, str], labels: int) -> None:
    from matplotlib.collections import LineCollection

    lambdas, slopes, owners, names = lines
    main = lines.main_owners(labels)
    rest = slopes[~np.isin(owners, main) & slopes.any(axis=1)]
    ax.axhline(0, color="black", linewidth=0.6)
    segments = [np.column_stack([lambdas, row]) for row in rest]
    ax.add_collection(
        LineCollection(segments, colors=_GREY, linewidths=0.6, rasterized=len(rest) > 2000)
    )
    ends, inks = [], [colours.get(owner, _DARK_GREY) for owner in main]
    for owner, colour in zip(main, inks, strict=True):
        members = slopes[owners == owner]
        # A group's name points at its largest member, which is drawn as heavily as a lone column.
        largest = np.abs(members[:, -1]).argmax()
        for k, row in enumerate(members):
            width, marker = 1.6 if k == largest else 0.9, "o" if len(lambdas) == 1 else None
            ax.plot(lambdas, row, color=colour, linewidth=width, marker=marker)
        ends.append(members[largest, -1])
    ax.autoscale_view()
    _axes.label_ends(ax, [names[owner] for owner in main], np.array(ends), inks)


def cross_validation(
    alphas: Floats,
    shares: tuple[float, ...],
    tried: list[Curve],
    winner: int,
    marks: Marks,
    measure: str,
    ax: Axes | None,
) -> Axes:
    """`tried` has a curve for each α and, within that, each share. The `winner` has error bars."""
    settings = (
        [f"α = {alpha:g}"] * (len(alphas) > 1) + [f"relax = {share:g}"] * any(shares)
        for alpha in alphas
        for share in shares
    )
    curves = list(zip(map(", ".join, settings), tried, strict=True))
    name, curve = curves[winner]
    ax, shown = _axes.prepare(ax, curve.lambdas, curve.n_nonzero)
    ax.errorbar(
        curve.lambdas[shown],
        curve.mean[shown],
        curve.standard_error[shown],
        fmt="o",
        markersize=3,
        color=_COLOURS[0],
        ecolor=_GREY,
        elinewidth=0.9,
        label=f"{name}, ± 1 SE" if len(curves) > 1 else "Mean ± 1 SE",
    )
    for turn, (name, other) in enumerate(curves[:winner] + curves[winner + 1 :]):
        order, (lap, k) = _axes.descending(other.lambdas), divmod(turn, len(_COLOURS) - 2)
        ax.plot(
            other.lambdas[order],
            other.mean[order],
            color=_COLOURS[2 + k],
            linestyle=("-", "-.", "--", ":")[lap % 4],
            linewidth=1,
            label=name,
        )
    _axes.mark(ax, marks, _COLOURS[1])
    ax.set_ylabel(f"Cross-validated {_MEASURES.get(measure, measure)}", **AS_TEXT)
    ax.legend(fontsize="small", framealpha=1, edgecolor="none")
    return ax


def stability(
    names: list[str], shares: Floats, threshold: float, bound: float, pairs: int, ax: Axes | None
) -> Axes:
    """A bar for each of `names`, from the top down."""
    rows = np.arange(len(names))
    ax = _axes.panels(1, height=1.4 + 0.2 * len(names))[0] if ax is None else ax
    ax.barh(rows, shares, color=np.where(shares >= threshold, _COLOURS[0], _GREY))
    ax.set_yticks(rows, list(map(_axes.shortened, names)), fontsize="small", **AS_TEXT)
    rule = f"Threshold {threshold:g}: at most {bound:.2g} false selections expected"
    ax.axvline(threshold, color=_COLOURS[1], linestyle="--", linewidth=1.2, label=rule)
    ax.set(xlim=(0, 1), ylim=(len(names) - 0.4, -0.6))
    ax.set_xlabel(f"Share of {2 * pairs} half samples that selected the column")
    ax.legend(loc="lower right", bbox_to_anchor=(1, 1), fontsize="small", frameon=False)
    return ax
