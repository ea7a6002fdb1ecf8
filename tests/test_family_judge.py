"""The judge of the families accepts the peers' answers, and finds wrong ones."""

from dataclasses import replace

import family_cases
import numpy as np
import pytest
from family_calls import stored_runs
from family_judge import Judge
from helpers import FIXTURES

RUNS = stored_runs(FIXTURES / "families.json")
CASES = family_cases.cases()


@pytest.mark.parametrize(("problem", "run"), [pytest.param(*run, id=name) for name, *run in RUNS])
def test_a_peers_answer_passes_until_it_is_nudged(problem, run):
    judge, path = Judge(problem), np.moveaxis(run["coefficients"], -1, 0)
    for lam, coefficients in zip(run["lambdas"], path, strict=True):
        assert judge.fault(lam, coefficients) is None
    assert "KKT" in judge.fault(lam, coefficients * (1 - 1e-4))
    assert judge.objective(lam, coefficients * (1 - 1e-4)) > judge.objective(lam, coefficients)


@pytest.mark.parametrize("model", family_cases.MODELS)
@pytest.mark.parametrize("size", [1e3, 1e300])
def test_wild_slopes_neither_overflow_nor_pass(model, size):
    judge = CASES[f"{model}-deep_and_tall"].judge
    wild = size * np.random.default_rng(0).normal(size=judge.null.shape)
    with np.errstate(over="raise", invalid="raise"):
        assert judge.kkt(1e-3, wild) > 1
        assert judge.objective(1e-3, judge.null) < judge.objective(1e-3, wild) < np.inf


def test_the_objective_shows_what_the_gradient_hides():
    case = replace(CASES["poisson-near_twins_1e-09"], shares=(0,))
    judge, fit = case.judge, case.judge.null.astype(float)
    # Newton's method without the second twin.
    design = np.c_[np.ones(judge.n), case.problem.x[:, [0, 2]]]
    for _ in range(30):
        mean = np.exp(design @ fit[[0, 1, 3], 0])
        step = np.linalg.solve(design.T * mean @ design, design.T @ (case.problem.y - mean))
        fit[[0, 1, 3], 0] += step
    assert judge.fault(0, fit) is None
    assert "above its minimum" in case.silent_error(fit, [True], [judge.deviance_ratio(fit)])
