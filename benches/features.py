"""The other ways in which users call elnet-rs, timed against the plain call or against a peer."""

import argparse
import inspect
import math
import subprocess
import sys
import warnings
from collections.abc import Callable, Iterator
from dataclasses import replace
from functools import partial
from pathlib import Path
from typing import Any

import cases
import contest
import elnet_rs as en
import numpy as np
import scipy.sparse as sp
from contestants import best_time
from race import RESULTS, milliseconds, table
from threadpoolctl import threadpool_limits

Cases = dict[str, cases.Case]
Lines = Iterator[list[str]]

OTHER_SHAPES = {
    "300 × 3000, ρ = 0.9": partial(cases.gaussian, 300, 3000, 0.9, 11, kind="ar"),
    "500 × 500": partial(cases.gaussian, 500, 500, 0.3, 12),
    "50 × 20000": partial(cases.gaussian, 50, 20000, 0.2, 13),
    "5000 × 1500": partial(cases.gaussian, 5000, 1500, 0.6, 14, kind="ar"),
    "20000 × 30": partial(cases.gaussian, 20000, 30, 0.5, 15),
    "sparse 2000 × 10000": partial(cases.sparse_random, 2000, 10000, 5e-3, 16),
    "sparse 50000 × 1000": partial(cases.sparse_random, 50000, 1000, 1e-2, 17),
}


def timed(problem: cases.Problem, **changes: Any) -> tuple[float, en.ElnetFit]:
    settings = {"lambdas": problem.lambdas, "correction": False, "residuals": False, "threads": 1}
    return best_time(partial(en.elnet, problem.x, problem.y, problem.alpha, **settings | changes))


def glmnet(problem: Any, **more: Any) -> contest.Run:
    command = contest.command("glmnet")
    if command is None:
        sys.exit("these benchmarks need R glmnet: run `make peers`")
    settings = {"y": problem.y, "lambdas": problem.lambdas, "seconds_allowed": 60} | more
    return contest.run(command, problem.x, problem.alpha, **settings) or contest.Run(math.inf, None)


def times(ratio: float) -> str:
    return f"{ratio:.2f}x" if ratio < 10 else f"{ratio:.0f}x"


def calls(known: Cases) -> Lines:
    """Time over that of the plain call; then speed-ups."""
    yield [
        "case",
        "plain, ms",
        "row-major",
        "raw, standardised, weighted",
        "two threads: speed-up",
        "default call: speed-up over glmnet",
    ]
    for name, case in known.items():
        problem = case.build()
        plain, (x, y) = timed(problem)[0], case.raw()
        dense = not sp.issparse(x)
        rows = replace(problem, x=np.ascontiguousarray(problem.x) if dense else problem.x.tocsr())
        raw = replace(problem, x=np.asfortranarray(x) if dense else x, y=y)
        weights = np.random.default_rng(0).uniform(0.5, 1.5, len(y))
        ratio = problem.lambdas[-1] / problem.lambdas[0]
        yield [
            name,
            milliseconds(plain),
            times(timed(rows)[0] / plain),
            times(
                timed(raw, lambdas=None, lambda_min_ratio=ratio, standardize=True, weights=weights)[
                    0
                ]
                / plain
            ),
            times(plain / timed(problem, threads=2)[0]),
            times(glmnet(problem).seconds / timed(problem, correction=True, residuals=True)[0]),
        ]


def solvers(known: Cases) -> Lines:
    """Milliseconds (KKT error) of the other two solvers."""
    yield ["case", "glmnet", "LARS", "DAL"]
    for name, case in known.items():
        problem = case.build()
        runs = [
            timed(problem, options=options)
            for options in (en.en_options_aug_lars(), en.en_options_dal())
        ]
        cells = [
            f"{milliseconds(seconds)} ({problem.kkt(fit.coefficients[1:]):.0e})"
            for seconds, fit in runs
        ]
        yield [name, milliseconds(glmnet(problem).seconds), *cells]


def gram(known: Cases) -> Lines:
    """The cases that are bound by the Gram product, against NumPy's bare SYRK."""
    yield ["case", "`x.T @ x`, ms", "whole fit over that"]
    for name in [name for name in ("tall", "diamonds") if name in known]:
        problem = known[name].build()
        bare = best_time(partial(np.matmul, problem.x.T, problem.x))[0]
        yield [name, milliseconds(bare), times(timed(problem)[0] / bare)]


def cross_validation(known: Cases) -> Lines:
    """Ten-fold cross-validation, on the same folds and λ."""
    from sklearn.linear_model import ElasticNetCV
    from sklearn.model_selection import PredefinedSplit

    yield ["case", "ms", "in single fits", "over cv.glmnet", "over `ElasticNetCV`", "two threads"]
    for name in [
        name for name in ("diabetes64", "riboflavin", "wheat", "ames", "tall") if name in known
    ]:
        problem = known[name].build()
        x, y, alpha, lambdas = problem.x, problem.y, problem.alpha, problem.lambdas
        folds = np.random.default_rng(0).permutation(len(y)) % 10
        run = partial(
            en.elnet_cv, x, y, alpha, lambdas=lambdas, cv=folds, standardize=False, residuals=False
        )
        ours, two = (best_time(partial(run, threads=threads))[0] for threads in (1, 2))
        peer = ElasticNetCV(l1_ratio=alpha, alphas=lambdas, cv=PredefinedSplit(folds))
        others = glmnet(problem, folds=folds + 1).seconds, best_time(partial(peer.fit, x, y))[0]
        yield [
            name,
            milliseconds(ours),
            times(ours / timed(problem)[0]),
            *(times(t / ours) for t in others),
            times(ours / two),
        ]


def other_shapes(_: Cases) -> Lines:
    """Speed-up over glmnet on other shapes, α and grids (α = 0.5 where not stated)."""
    alphas = (0, 0.01, 0.05, 0.5, 1)
    yield ["data", *(f"α = {alpha}" for alpha in alphas), "one λ", "5 λ", "β ≥ 0"]
    for name, raw in OTHER_SHAPES.items():
        whole = [cases.Case(raw, alpha).build() for alpha in alphas]
        half = whole[alphas.index(0.5)]
        short = [
            replace(half, lambdas=half.lambdas[picked]) for picked in ([60], slice(19, None, 20))
        ]
        ratios = [glmnet(problem).seconds / timed(problem)[0] for problem in whole + short]
        ratios.append(glmnet(half, lower=[0]).seconds / timed(half, lower=0)[0])
        yield [name, *map(times, ratios)]


def text(known: Cases) -> Lines:
    """The bare calls at α = 0.5 on raw word counts, each with its own grid."""
    yield ["case", "`elnet`, ms", "`elnet_cv`, ms", "over cv.glmnet"]
    for name in [name for name in ("we8there", "reviews") if name in known]:
        x, y = known[name].raw()
        fit, cv = (best_time(partial(f, x, y, 0.5, threads=1))[0] for f in (en.elnet, en.elnet_cv))
        folds = np.random.default_rng(0).permutation(len(y)) % 10
        peer = glmnet(cases.Problem(x, y, 0.5, None), folds=folds + 1, standardize=True)
        yield [name, milliseconds(fit), milliseconds(cv), times(peer.seconds / cv)]


def storage(_: Cases) -> Lines:
    """Time on a sparse matrix over that on the same numbers dense, by the share that is stored."""
    shares = (0.03, 0.1, 0.2, 0.5)
    yield ["data", *(f"{share:.0%}" for share in shares)]
    for n, p in ((500, 3000), (5000, 400)):
        x, y = cases.gaussian(n, p, 0.5, 18)
        draws, ratios = np.random.default_rng(0).random((n, p)), []
        for share in shares:
            problem = cases.Case(
                partial(tuple, (sp.csc_matrix(x * (draws < share)), y)), 0.5
            ).build()
            dense = replace(problem, x=problem.x.toarray(order="F"))
            ratios.append(timed(problem)[0] / timed(dense)[0])
        yield [f"{n} × {p}", *map(times, ratios)]


def overheads(_: Cases) -> Lines:
    """Small calls, predictions, frames and start-up."""
    import pandas as pd
    import polars as pl
    from elnet_rs.sklearn import ElasticNet
    from sklearn import linear_model

    def line(
        name: str, ours: Callable[[], Any], other: str, theirs: Callable[[], Any]
    ) -> list[str]:
        return [name, milliseconds(best_time(ours)[0]), other, milliseconds(best_time(theirs)[0])]

    def importing(module: str) -> Callable[[], Any]:
        return partial(subprocess.run, [sys.executable, "-c", f"import {module}"], check=True)

    yield ["call", "ms", "against", "ms"]
    x, y = cases.gaussian(100, 10, 0.5, 0, k=3)
    theirs = partial(linear_model.ElasticNet(0.1).fit, x, y)
    yield line(
        "`elnet`, 100 × 10, one λ",
        partial(en.elnet, x, y, 0.5, lambdas=0.1),
        "scikit-learn",
        theirs,
    )
    yield line(
        "`ElasticNet.fit`, the same", partial(ElasticNet(0.1).fit, x, y), "scikit-learn", theirs
    )

    x, y = cases.gaussian(100000, 200, 0.5, 2)
    fit = partial(en.elnet, y=y, alpha=0.5, lambdas=0.01, residuals=False)
    model, peer = fit(x).model(), linear_model.ElasticNet(0.01, precompute=True).fit(x, y)
    for rows in (x[:1], x):
        yield line(
            f"`predict`, {len(rows)} × 200",
            partial(model.predict, rows),
            "scikit-learn",
            partial(peer.predict, rows),
        )
    for name, frame in (("pandas", pd.DataFrame(x)), ("Polars", pl.DataFrame(x))):
        yield line(
            f"`elnet` on a {name} frame, 100000 × 200",
            partial(fit, frame),
            "an array",
            partial(fit, x),
        )
    yield line(
        "`python -c 'import elnet_rs'`", importing("elnet_rs"), "`import numpy`", importing("numpy")
    )


def run_sections(
    sections: list[Callable[[Any], Lines]],
    description: str | None,
    given: Callable[[Path | None], Any] = cases.available,
) -> None:
    """A command that prints, and saves, one table for each section that is asked for.

    A section's argument is what `given` makes of the data folder.
    """
    by_name = {section.__name__: section for section in sections}
    parser = argparse.ArgumentParser(description=description)
    parser.add_argument("sections", nargs="*", help=f"any of {', '.join(by_name)} (default: all)")
    parser.add_argument("--data", type=Path, help="a folder of .npz files, for the real cases")
    arguments = parser.parse_args()
    if unknown := set(arguments.sections) - set(by_name):
        parser.error(f"no such section: {', '.join(unknown)}")
    warnings.simplefilter("ignore")
    RESULTS.mkdir(exist_ok=True)
    for name in arguments.sections or by_name:
        with threadpool_limits(1):
            header, *lines = by_name[name](given(arguments.data))
        report = f"{inspect.getdoc(by_name[name])}\n\n{table(header, lines)}"
        (RESULTS / f"{name}.md").write_text(report, encoding="utf-8")
        print(report, flush=True)


if __name__ == "__main__":
    run_sections(
        [calls, solvers, gram, cross_validation, other_shapes, text, storage, overheads], __doc__
    )
