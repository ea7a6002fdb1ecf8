"""Every kind of model against glmnet or adelie, on inputs whose shapes are drawn from a seed.

After tuning on these, change the seed before reporting them.
"""

from dataclasses import replace
from functools import partial
from pathlib import Path
from typing import Any

import cases
import contest
import elnet_rs as en
import numpy as np
import scipy.sparse as sp
from families import timed
from features import Lines, run_sections, times
from model_cases import Case, Problem
from race import job

SEED = 3108
MODELS = ("gaussian", "binomial", "poisson", "cox", "multinomial", "responses", "groups")
OUTPUTS, GROUP = 3, 5


def inputs() -> dict[str, cases.Raw]:
    rng = np.random.default_rng(SEED)

    def about(size: int) -> int:
        return int(size * rng.uniform(0.7, 1.4))

    drawn = {
        "small": cases.gaussian(about(200), about(30), rng.uniform(0, 0.6), SEED, k=5),
        "wide": cases.gaussian(about(150), about(4000), rng.uniform(0, 0.6), SEED + 1),
        "tall": cases.gaussian(about(10000), about(80), rng.uniform(0.5, 0.9), SEED + 2, kind="ar"),
        "text": cases.tf_idf(about(1500), about(4000), about(60), SEED + 3),
        "one-hot": cases.one_hot(about(5000), (about(10), about(20), about(10)), SEED + 4),
    }
    return {
        "{}, {} × {}".format(name, *x.shape): (x[:, x.getnnz(0) > 0] if sp.issparse(x) else x, y)
        for name, (x, y) in drawn.items()
    }


def problem(model: str, x: Any, y: Any) -> Problem:
    """The first output follows y, and each other one 30 columns of its own."""
    rng, (n, p) = np.random.default_rng(SEED), x.shape
    slopes = rng.standard_normal((p, OUTPUTS - 1)) * (rng.random((p, OUTPUTS - 1)) < 30 / p)
    signals = np.c_[y, x @ slopes]
    signals = (signals - signals.mean(0)) / signals.std(0)
    first, x = signals[:, 0], x.copy()
    match model:
        case "binomial":
            return Problem(x, 1.0 * (2 * first + rng.logistic(size=n) > 0), model, 0.5)
        case "poisson":
            return Problem(x, 1.0 * rng.poisson(np.exp(0.6 * first.clip(-4, 4))), model, 0.5)
        case "cox":
            spells = np.c_[rng.exponential(np.exp(-first)), rng.random(n) < 0.7]
            return Problem(x, spells, model, 0.5)
        case "multinomial":
            scores = 1.5 * signals + rng.gumbel(size=signals.shape)
            return Problem(x, 1.0 * scores.argmax(1), model, 0.5)
        case "responses":
            noisy = signals + rng.normal(0, 0.5, signals.shape)
            return Problem(x, noisy, "gaussian", 0.5, grouped=True)
    groups = np.arange(p) // GROUP if model == "groups" else None
    return Problem(x, first, "gaussian", 0.5, groups=groups)


def speedup(task: Problem, n_folds: int) -> str:
    command = contest.command("glmnet" if task.groups is None else "adelie")
    if command is None or (n_folds and task.groups is not None):
        return ""
    folds = 1 + np.arange(len(task.y)) % n_folds if n_folds else None
    seconds, fit = timed(en.elnet_cv, task, cv=folds) if n_folds else timed(en.elnet, task)
    theirs = contest.run(command, folds=folds, **job(task))
    ratio = times((theirs.seconds if theirs else contest.SECONDS_ALLOWED) / seconds)
    return "unsolved" if fit.status else ratio if theirs else f"> {ratio}"


def by_input(change: Any, n_folds: int = 0) -> Lines:
    drawn = inputs()
    yield ["model", *drawn]
    for model in MODELS:
        tasks = (Case(partial(problem, model, *raw)).build() for raw in drawn.values())
        yield [model, *(speedup(replace(task, **change(task.lambdas)), n_folds) for task in tasks)]


def whole_path(_: Path | None) -> Lines:
    """Speed-up for 100 λ at α = 0.5, over glmnet or, with groups, adelie."""
    return by_input(lambda lambdas: {})


def one_lambda(_: Path | None) -> Lines:
    """The same for the 60th of those λ alone."""
    return by_input(lambda lambdas: {"lambdas": lambdas[59:60]})


def small_alpha(_: Path | None) -> Lines:
    """The same for the path at α = 0.05."""
    return by_input(lambda lambdas: {"alpha": 0.05, "lambdas": 10 * lambdas})


def ridge(_: Path | None) -> Lines:
    """The same for ridge, on the grid of α = 0.001."""
    return by_input(lambda lambdas: {"alpha": 0.0, "lambdas": 500 * lambdas})


def five_folds(_: Path | None) -> Lines:
    """The same for `elnet_cv` on five folds at α = 0.5, over cv.glmnet."""
    return by_input(lambda lambdas: {}, 5)


if __name__ == "__main__":
    run_sections(
        [whole_path, one_lambda, small_alpha, ridge, five_folds],
        __doc__,
        given=lambda folder: folder,
    )
