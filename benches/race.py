"""The race: elnet-rs, exact, against its peers at their default and at tight tolerances."""

import argparse
import math
import shutil
from pathlib import Path
from typing import Any, NamedTuple

import cases
import contest
import model_cases
import numpy as np
import scipy.sparse as sp

OURS = "elnet_rs"
PEERS = ("glmnet", "adelie", "glum", "enet_path", "lars_path")
RESULTS = contest.HERE / "results"
Problem = cases.Problem | model_cases.Problem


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
        """A peer that ran out of time counts with the time allowed."""
        seconds = self.default[peer or self.fastest_peer()].seconds
        return min(seconds, contest.SECONDS_ALLOWED) / self.default[OURS].seconds


def suits(problem: Problem, solver: str) -> bool:
    if isinstance(problem, model_cases.Problem):
        return problem.suits(solver)
    dense_lasso = problem.alpha == 1 and not sp.issparse(problem.x)
    return solver != "glum" and (dense_lasso or solver != "lars_path")


def job(problem: Problem) -> dict[str, Any]:
    model = {} if isinstance(problem, cases.Problem) else problem.model
    return {
        "x": problem.x,
        "alpha": problem.alpha,
        "y": problem.y,
        "lambdas": problem.lambdas,
    } | model


def measure(command: list[str], problem: Problem, tight: bool) -> Result:
    plain = isinstance(problem, cases.Problem)
    outputs = 1 if plain else problem.outputs
    run = contest.run(command, tight=tight, **job(problem))
    if run is None:
        return Result(math.inf, math.inf)
    path = run.answer.reshape(-1, outputs, problem.x.shape[1] + 1).T
    if path.shape[-1] < len(problem.lambdas):
        return Result(run.seconds, math.inf)
    return Result(run.seconds, problem.kkt(path[1:, 0] if plain else path))


def race(name: str, problem: Problem, commands: dict[str, list[str]], tight: bool) -> Row | None:
    commands = {solver: command for solver, command in commands.items() if suits(problem, solver)}
    if len(commands) < 2:
        print(f"skipped {name}: none of these peers fits it")
        return None
    row = Row(name, problem.x.shape, {}, {})
    # For crate.rs, which times the same problem without Python.
    contest.write(RESULTS / "cases" / name, **job(problem))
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

    solvers = [name for name in solvers if any(name in row.default for row in rows)]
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
    if tight := [name for name in solvers if any(name in row.tight for row in rows)]:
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


def heats(folder: Path | None, others: bool) -> dict[str, dict[str, Any]]:
    """The cases, in sets that each get their own tables and mean."""
    models = {
        "losses": model_cases.available(folder, model_cases.LOSSES),
        "structures": model_cases.available(folder, model_cases.STRUCTURES),
    }
    squared = cases.available(folder, others)
    taken = model_cases.LOSSES | model_cases.STRUCTURES
    return {"squared": {name: squared[name] for name in squared if name not in taken}, **models}


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument(
        "cases",
        nargs="*",
        help="cases, any .npz file's stem, or the sets squared, losses, structures (default: all)",
    )
    parser.add_argument("--data", type=Path, help="a folder of .npz files, for the real cases")
    parser.add_argument("--peers", nargs="+", choices=PEERS, default=PEERS)
    parser.add_argument(
        "--no-tight", action="store_true", help="skip the slow runs at tight tolerance"
    )
    arguments = parser.parse_args()

    standard, by_name = heats(arguments.data, others=False), heats(arguments.data, others=True)
    wanted = [name for each in arguments.cases or standard for name in standard.get(each, [each])]
    known = [name for heat in by_name.values() for name in heat]
    if unknown := [name for name in wanted if name not in known]:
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
    (RESULTS / "cases").mkdir(parents=True)
    tight, everything = not arguments.no_tight, []
    for title, heat in by_name.items():
        raced = (race(name, heat[name].build(), commands, tight) for name in wanted if name in heat)
        if rows := [row for row in raced if row]:
            file = RESULTS / ("race.md" if title == "squared" else f"race-{title}.md")
            text = report(rows, list(commands))
            file.write_text(text, encoding="utf-8")
            everything += rows
            chart(everything, RESULTS / "race.png")
            print(f"\n{text}\nWritten to {file}\n")


if __name__ == "__main__":
    main()
