"""The race: elnet-rs, exact, against its peers at their default and at tight tolerances."""

import argparse
import math
import shutil
from pathlib import Path
from typing import NamedTuple

import cases
import contest
import numpy as np
import scipy.sparse as sp

OURS = "elnet_rs"
PEERS = ("glmnet", "adelie", "enet_path", "lars_path")
RESULTS = contest.HERE / "results"


def milliseconds(seconds: float) -> str:
    return f"{float(f'{1e3 * seconds:.3g}'):,g}"


class Result(NamedTuple):
    """Infinite seconds stand for the time limit, and an infinite KKT error for a path cut short."""

    seconds: float
    kkt: float

    def __str__(self) -> str:
        if math.isinf(self.seconds):
            return f"over {contest.SECONDS_ALLOWED} s"
        return f"{milliseconds(self.seconds)} ({'cut short' if math.isinf(self.kkt) else f'{self.kkt:.0e}'})"


class Row(NamedTuple):
    case: str
    shape: tuple[int, int]
    default: dict[str, Result]
    tight: dict[str, Result]

    def fastest_peer(self) -> str:
        return min(
            (name for name in self.default if name != OURS),
            key=lambda name: self.default[name].seconds,
        )

    def speedup(self, peer: str | None = None) -> float:
        return self.default[peer or self.fastest_peer()].seconds / self.default[OURS].seconds


def measure(command: list[str], problem: cases.Problem, tight: bool) -> Result:
    run = contest.run(
        command, problem.x, problem.alpha, y=problem.y, lambdas=problem.lambdas, tight=tight
    )
    if run is None:
        return Result(math.inf, math.inf)
    slopes = run.answer.reshape(-1, problem.x.shape[1] + 1).T[1:]
    return Result(
        run.seconds, problem.kkt(slopes) if slopes.shape[1] == len(problem.lambdas) else math.inf
    )


def race(name: str, problem: cases.Problem, commands: dict[str, list[str]], tight: bool) -> Row:
    dense_lasso = problem.alpha == 1 and not sp.issparse(problem.x)
    commands = {
        solver: command
        for solver, command in commands.items()
        if dense_lasso or solver != "lars_path"
    }
    row = Row(name, problem.x.shape, {}, {})
    # For crate.rs, which times the same problem without Python.
    contest.write(
        RESULTS / "cases" / name,
        problem.x,
        y=problem.y,
        lambdas=problem.lambdas,
        alpha=problem.alpha,
    )
    for solver, command in commands.items():
        row.default[solver] = measure(command, problem, tight=False)
    for solver, command in commands.items():
        if tight and solver not in (OURS, "lars_path"):
            row.tight[solver] = measure(command, problem, tight=True)
    print(
        name,
        f"{row.speedup():.1f}x",
        *(f"{solver} {result}" for solver, result in row.default.items()),
        flush=True,
    )
    return row


def table(header: list[str], lines: list[list[str]]) -> str:
    return (
        "\n".join(f"| {' | '.join(line)} |" for line in [header, ["---"] * len(header), *lines])
        + "\n"
    )


def report(rows: list[Row], solvers: list[str]) -> str:
    def cells(results: dict[str, Result], names: list[str]) -> list[str]:
        return [str(results.get(name, "")) for name in names]

    mean = np.exp(np.mean([np.log(row.speedup()) for row in rows]))
    text = "Milliseconds (KKT error), with the peers at their default tolerances:\n\n"
    text += table(
        ["case", "n × p", *solvers, "vs fastest peer"],
        [
            [
                row.case,
                "{} × {}".format(*row.shape),
                *cells(row.default, solvers),
                f"**{row.speedup():.1f}x**",
            ]
            for row in rows
        ],
    )
    text += f"\nGeometric mean against the fastest peer of each case: **{mean:.1f}x**.\n"
    if tight := list(rows[0].tight):
        text += "\nThe peers at tight tolerances:\n\n"
        text += table(["case", *tight], [[row.case, *cells(row.tight, tight)] for row in rows])
    return text


def chart(rows: list[Row], file: Path) -> None:
    from matplotlib.figure import Figure

    rows = sorted(rows, key=Row.speedup)
    figure = Figure(figsize=(7, 1.2 + 0.28 * len(rows)), layout="constrained")
    ax = figure.subplots()
    ratios = np.array([row.speedup() for row in rows])
    bars = ax.barh(
        [row.case for row in rows],
        ratios - 1,
        left=1,
        color=np.where(ratios >= 1, "#0072B2", "#D55E00"),
    )
    ax.bar_label(
        bars,
        [f"{row.speedup():.1f}x {row.fastest_peer()}" for row in rows],
        padding=3,
        fontsize="small",
    )
    ax.axvline(1, color="black", linewidth=0.8)
    ax.axvline(2, color="grey", linewidth=0.8, linestyle=":", zorder=0)
    ax.set_xscale("log")
    ticks = [0.25, 0.5, 1, 2, 4, 8, 16, 32]
    ax.set_xticks(ticks, [f"{tick:g}x" for tick in ticks])
    ax.set_xlim(min(ratios.min() / 2.5, 0.9), ratios.max() * 2.5)
    ax.minorticks_off()
    ax.spines[["top", "right"]].set_visible(False)
    ax.set_xlabel("Speed of elnet-rs (exact) over the fastest peer (default tolerance), one thread")
    figure.savefig(file, dpi=130)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument(
        "cases", nargs="*", help="the cases to run, or any .npz file's stem (default: all)"
    )
    parser.add_argument("--data", type=Path, help="a folder of .npz files, for the real cases")
    parser.add_argument("--peers", nargs="+", choices=PEERS, default=PEERS)
    parser.add_argument(
        "--no-tight", action="store_true", help="skip the slow runs at tight tolerance"
    )
    arguments = parser.parse_args()

    known = cases.available(arguments.data, others=bool(arguments.cases))
    if unknown := [name for name in arguments.cases if name not in known]:
        parser.error(f"no such case: {', '.join(unknown)}; there are {', '.join(known)}")
    commands = {}
    for name in (OURS, *arguments.peers):
        if command := contest.command(name):
            commands[name] = command
        else:
            print(f"skipped {name}: it is not installed")
    if OURS not in commands or len(commands) < 2:
        parser.error("a race needs elnet_rs and at least one peer")

    shutil.rmtree(RESULTS / "cases", ignore_errors=True)
    rows = [
        race(name, known[name].build(), commands, not arguments.no_tight)
        for name in arguments.cases or known
    ]
    text = report(rows, list(commands))
    RESULTS.mkdir(exist_ok=True)
    (RESULTS / "race.md").write_text(text, encoding="utf-8")
    chart(rows, RESULTS / "race.png")
    print(f"\n{text}\nWritten to {RESULTS}")


if __name__ == "__main__":
    main()
