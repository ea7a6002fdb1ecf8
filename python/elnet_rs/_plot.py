"""The coefficient path and the cross-validation curve, drawn with matplotlib."""

from typing import TYPE_CHECKING, Any

import numpy as np

from ._arrays import Floats, Indices, Names
from ._checks import count
from ._curve import Curve
from ._extras import require
from ._models import Models

if TYPE_CHECKING:
    from matplotlib.axes import Axes

# Okabe and Ito's palette, which colour-blind readers can tell apart, and one more.
_COLOURS = ["#0072B2", "#D55E00", "#009E73", "#CC79A7", "#E69F00", "#56B4E9", "#000000", "#7B3294"]
_GREY = "#B8B8B8"
_LONGEST_LABEL = 28


def path(
    lambdas: Floats,
    models: Models,
    names: Names,
    scales: Floats | None,
    ax: "Axes | None",
    labels: int,
) -> "Axes":
    labels = count(labels, "labels", 0)
    ax, shown = _prepare(ax, lambdas, models.n_nonzero)
    from matplotlib.collections import LineCollection

    used, places = np.unique(models.columns, return_inverse=True)
    slopes = models._replace(columns=places, n_columns=len(used)).dense()[1:, shown]
    lambdas = lambdas[shown]
    if scales is not None:
        slopes *= scales[used, None]
    # The main variables are those that are large for long, not the wild ones at the path's end.
    sizes = np.abs(slopes)
    shares = sizes / np.maximum(sizes.max(axis=0, initial=0), np.finfo(float).tiny)
    order = np.argsort(-shares.sum(axis=1), kind="stable")
    main, rest = order[:labels], order[labels:]

    marker = "o" if len(lambdas) == 1 else None
    ax.axhline(0, color="black", linewidth=0.6)
    lines = [np.column_stack([lambdas, row]) for row in slopes[rest]]
    ax.add_collection(
        LineCollection(lines, colors=_GREY, linewidths=0.6, rasterized=len(rest) > 2000)
    )
    colours = [_COLOURS[k % len(_COLOURS)] for k in range(len(main))]
    for row, colour in zip(slopes[main], colours, strict=True):
        ax.plot(lambdas, row, color=colour, linewidth=1.6, marker=marker)
    ax.autoscale_view()
    ax.set_ylabel("Coefficient" if scales is None else "Coefficient × standard deviation of x")
    _label_ends(ax, [names[j] for j in used[main]], slopes[main, -1], colours)
    return ax


def cross_validation(
    alphas: Floats,
    curves: list[Curve],
    winner: int,
    chosen: tuple[float, float],
    measure: str,
    maximised: bool,
    ax: "Axes | None",
) -> "Axes":
    """`chosen` is the λ of the best error and that of the 1-SE rule."""
    curve = curves[winner]
    ax, shown = _prepare(ax, curve.lambdas, curve.n_nonzero)
    several = len(alphas) > 1
    ax.errorbar(
        curve.lambdas[shown],
        curve.mean[shown],
        curve.standard_error[shown],
        fmt="o",
        markersize=3,
        color=_COLOURS[0],
        ecolor=_GREY,
        elinewidth=0.9,
        label=f"α = {alphas[winner]:g}, ± 1 SE" if several else "Mean ± 1 SE",
    )
    others = [k for k in range(len(alphas)) if k != winner]
    for turn, k in enumerate(others):
        lambdas, errors = curves[k].lambdas, curves[k].mean
        order, colour = _descending(lambdas), _COLOURS[2 + turn % (len(_COLOURS) - 2)]
        ax.plot(
            lambdas[order], errors[order], color=colour, linewidth=1, label=f"α = {alphas[k]:g}"
        )
    for name, lam, style in (
        ("Best score" if maximised else "Least error", chosen[0], "--"),
        ("1-SE rule", chosen[1], ":"),
    ):
        ax.axvline(
            lam,
            color=_COLOURS[1],
            linestyle=style,
            linewidth=1.2,
            label=f"{name}: λ = {float(f'{lam:.3g}'):g}",
        )
    name = measure.upper() if measure in ("rmse", "mse", "mae") else measure
    ax.set_ylabel(f"Cross-validated {name}", parse_math=False, usetex=False)
    ax.legend(fontsize="small", framealpha=1, edgecolor="none")
    return ax


def _descending(lambdas: Floats) -> Indices:
    """The λ that a log axis can show, largest first."""
    order = np.argsort(-lambdas, kind="stable")
    return order[lambdas[order] > 0]


def _prepare(ax: "Axes | None", lambdas: Floats, n_nonzero: Indices) -> tuple["Axes", Indices]:
    """Axes on which λ falls to the right, with the count of non-zero slopes along the top."""
    shown = _descending(lambdas)
    if not len(shown):
        raise ValueError("there is nothing to plot against log lambda: every lambda is 0")
    if ax is None:
        pyplot = require("matplotlib.pyplot", "plot")
        ax = pyplot.subplots(figsize=(7, 4.4), layout="constrained")[1]
    assert ax is not None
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


def _label_ends(ax: "Axes", names: list[str], ends: Floats, colours: list[str]) -> None:
    """Names each line to the right of the axes, moved apart as far as need be."""
    bottom, top = ax.get_ylim()
    wanted = (ends - bottom) / (top - bottom)
    order, gap = np.argsort(wanted), min(0.05, 1 / max(len(names), 1))
    steps = gap * np.arange(len(names))
    # Halfway between pushing every label up and pushing every label down.
    level = wanted[order] - steps
    level = (np.maximum.accumulate(level) + np.minimum.accumulate(level[::-1])[::-1]) / 2
    heights = np.clip(level, 0, 1 - gap * max(len(names) - 1, 0)) + steps
    for k, height in zip(order, heights, strict=True):
        name = (
            names[k]
            if len(names[k]) <= _LONGEST_LABEL
            else f"{names[k][:10]}…{names[k][11 - _LONGEST_LABEL :]}"
        )
        leader: dict[str, Any] = {
            "arrowstyle": "-",
            "color": colours[k],
            "linewidth": 0.6,
            "relpos": (0, 0.5),
            "shrinkB": 0,
        }
        ax.annotate(
            name,
            (1, wanted[k]),
            (1.04, height),
            xycoords="axes fraction",
            color=colours[k],
            fontsize="small",
            verticalalignment="center",
            arrowprops=leader,
            parse_math=False,
            usetex=False,
        )
