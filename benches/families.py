"""The other families beyond the race: cross-validation, forms of x, memory, growth and quality."""

from dataclasses import replace
from functools import partial
from pathlib import Path
from typing import Any

import cases
import elnet_rs as en
import model_cases
import numpy as np
import scipy.sparse as sp
from contestants import best_time, keywords
from features import Lines, glmnet, run_sections, times
from model_cases import Case, Problem
from race import milliseconds
from scale import MB, in_fresh_process, peak_memory

# Room for the slowest of glmnet's runs here.
SECONDS_ALLOWED = 600


def problems(folder: Path | None, *names: str) -> dict[str, Any]:
    """Those of the named cases whose data is at hand."""
    known = cases.available(folder) | model_cases.available(folder)
    return {name: known[name].build() for name in names if name in known}


def timed(function: Any, problem: Problem, **changes: Any) -> tuple[float, Any]:
    settings = keywords(problem) | {"standardize": False} | changes
    return best_time(partial(function, problem.x, problem.y, problem.alpha, **settings))


def by_glmnet(problem: Problem, **more: Any) -> float:
    return glmnet(problem, seconds_allowed=SECONDS_ALLOWED, **problem.model, **more).seconds


def ten_folds(problem: Problem) -> Any:
    return 1 + np.random.default_rng(0).permutation(len(problem.y)) % 10


def family_cv(folder: Path | None) -> Lines:
    """Ten-fold cross-validation of the deviance, on the same folds and λ."""
    yield ["case", "ms", "in single fits", "cv.glmnet, ms", "speed-up"]
    for name, problem in problems(folder, "spam", "adult", "leukemia-bin").items():
        folds = ten_folds(problem)
        ours, theirs = timed(en.elnet_cv, problem, cv=folds)[0], by_glmnet(problem, folds=folds)
        single = timed(en.elnet, problem)[0]
        yield [
            name,
            milliseconds(ours),
            times(ours / single),
            milliseconds(theirs),
            times(theirs / ours),
        ]


def forms_of_x(folder: Path | None) -> Lines:
    """car-poisson from raw columns with `standardize="x"`, rounded to whole percentages."""
    yield ["x", "ms", "over float64", "KKT error"]
    if case := model_cases.available(folder).get("car-poisson"):
        raw = replace(raw := case.raw(), x=np.asfortranarray(np.round(100 * raw.x)))
        standard, x, plain = Case(lambda: replace(raw, x=raw.x.copy("F"))).build(), raw.x, None
        for name, form in (
            ("float64", x),
            ("int8", x.astype(np.int8)),
            ("sparse", sp.csc_array(x)),
        ):
            seconds, fit = timed(en.elnet, replace(standard, x=form), standardize="x")
            plain, (b0, slopes) = plain or seconds, np.split(fit.coefficients, [1])
            error = standard.kkt(np.r_[b0 + x.mean(0) @ slopes, x.std(0)[:, None] * slopes])
            yield [name, milliseconds(seconds), times(seconds / plain), f"{error:.0e}"]


def cost(case: Case) -> tuple[float, int, int]:
    """The seconds of a fit, its peak memory above the input, and x's size as dense float64."""
    problem = case.build()
    fit = partial(en.elnet, problem.x, problem.y, problem.alpha, **keywords(problem))
    peak = peak_memory(fit)
    return best_time(fit)[0], peak, 8 * problem.x.shape[0] * problem.x.shape[1]


def growth(_: Path | None) -> Lines:
    """Time, and peak memory above the input, at ten times the rows. The first line is tall-bin."""
    yield ["family", "n × p", "seconds", "peak, MB", "of x", "time over the first size"]
    for family, p, seed in (("binomial", 200, 22), ("cox", 50, 26)):
        first = None
        for n in (100_000, 1_000_000):
            case = Case(partial(model_cases.simulated, family, n, p, 0.5, seed))
            seconds, peak, size = in_fresh_process(cost, case)
            first = first or seconds
            yield [
                family,
                f"{n} × {p}",
                f"{seconds:.3g}",
                f"{peak / MB:.0f}",
                f"{peak / size:.1%}",
                times(seconds / first),
            ]


def ten_classes(file: Path) -> Problem:
    """Each class favours 50 of the 2000 commonest words."""
    x, rng = cases.load(file)[0], np.random.default_rng(27)
    common = x[:, np.argsort(-np.diff(x.indptr), kind="stable")[:2000]].sign()
    scores = np.column_stack(
        [np.ravel(common[:, rng.choice(2000, 50, replace=False)].sum(1)) for _ in range(10)]
    )
    scores = 2 * (scores - scores.mean(0)) / scores.std(0) + rng.gumbel(size=scores.shape)
    return Problem(x, 1.0 * scores.argmax(1), "multinomial", 0.5)


def many_classes(folder: Path | None) -> Lines:
    """The multinomial on the words of reviews, with ten made-up classes."""
    yield ["seconds", "glmnet, seconds", "speed-up", "peak, MB"]
    if folder and (file := folder / "reviews.npz").exists():
        case = Case(partial(ten_classes, file))
        (ours, peak, _), theirs = in_fresh_process(cost, case), by_glmnet(case.build())
        yield [f"{ours:.3g}", f"{theirs:.3g}", times(theirs / ours), f"{peak / MB:.0f}"]


def outliers(folder: Path | None) -> Lines:
    """Test error of the cross-validated fit (α = 0.5), as the mean over five 75/25 splits.

    On ames 1% of the training prices are divided by 1000, and every test row is clean. The
    outlying rows of glass are not marked, so the trimmed RMSE leaves out the worst quarter.
    """
    yield ["data", "loss", "RMSE", "trimmed RMSE", "median absolute error"]
    for name, stem, spoilt, scale in (
        ("glass", "glass", 0, np.asarray),
        ("ames, clean", "ames", 0, np.asarray),
        ("ames", "ames", 0.01, np.asarray),
        ("ames, log price, clean", "ames", 0, np.log),
        ("ames, log price", "ames", 0.01, np.log),
    ):
        if not (folder and (file := folder / f"{stem}.npz").exists()):
            continue
        x, y = cases.load(file)
        for family in ("gaussian", "huber"):
            scores = []
            for seed in range(5):
                test, train = np.split(
                    np.random.default_rng(seed).permutation(len(y)), [len(y) // 4]
                )
                seen = y[train] / np.where(np.arange(len(train)) < spoilt * len(train), 1000, 1)
                cv = en.elnet_cv(x[train], scale(seen), 0.5, family=family, threads=1)
                squares = np.sort((cv.predict(x[test]) - scale(y[test])) ** 2)
                trimmed = squares[: len(test) * 3 // 4]
                scores.append(np.sqrt([squares.mean(), trimmed.mean(), np.median(squares)]))
            yield [name, family, *(f"{score:.5g}" for score in np.mean(scores, axis=0))]


def relaxed_cv(folder: Path | None) -> Lines:
    """Ten-fold cross-validation of the relaxed fit, on the same folds and λ."""
    yield ["case", "ms", "in plain cross-validations", "cv.glmnet(relax=TRUE), ms", "speed-up"]
    for name, problem in problems(folder, "riboflavin", "spam").items():
        if isinstance(problem, cases.Problem):
            problem = Problem(family="gaussian", **vars(problem))
        folds = ten_folds(problem)
        ours = timed(en.elnet_cv, problem, cv=folds, relax=True)[0]
        plain = timed(en.elnet_cv, problem, cv=folds)[0]
        theirs = by_glmnet(problem, folds=folds, relax=True)
        yield [
            name,
            milliseconds(ours),
            times(ours / plain),
            milliseconds(theirs),
            times(theirs / ours),
        ]


def false_selections(_: Path | None) -> Lines:
    """Stability selection at its defaults: means over 100 problems of 200 × 500, with 8 true columns."""
    yield ["correlation of neighbours", "false selections", "most", "bound", "true selections"]
    for rho in (0, 0.5, 0.9):
        counts = []
        for seed in range(100):
            x, rng = (
                cases.gaussian(200, 500, rho, seed, kind="ar")[0],
                np.random.default_rng([1, seed]),
            )
            true = rng.choice(500, 8, replace=False)
            y = x[:, true] @ rng.choice([-1, 1], 8) + 1.5 * rng.standard_normal(200)
            result = en.stability(x, y, 1, threads=1)
            right = np.isin(result.selected, true)
            counts.append([(~right).sum(), result.bound, right.sum()])
        false, bound, found = np.transpose(counts)
        yield [
            f"{rho}",
            f"{false.mean():.2f}",
            f"{false.max():.0f}",
            f"{bound.mean():.2f}",
            f"{found.mean():.1f}",
        ]


if __name__ == "__main__":
    run_sections(
        [family_cv, forms_of_x, growth, many_classes, outliers, relaxed_cv, false_selections],
        __doc__,
        given=lambda folder: folder,
    )
