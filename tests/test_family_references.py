"""Every family against answers from elsewhere."""

import json
from dataclasses import replace

import elnet_rs as en
import numpy as np
import pytest
from family_calls import arguments, stored_runs
from family_judge import Judge
from helpers import FIXTURES
from sklearn.linear_model import MultiTaskElasticNet

RUNS = stored_runs(FIXTURES / "families.json")
DATA = json.loads((FIXTURES / "families.json").read_text())["data"]


def runs(wanted):
    chosen = [pytest.param(*run, id=name) for name, *run in RUNS if wanted(*run)]
    assert chosen
    return pytest.mark.parametrize(("problem", "run"), chosen)


def call(function, problem, run, **more):
    settings = arguments(problem) | more
    return function(problem.x, problem.y, problem.alpha, lambdas=run["lambdas"], **settings)


def assert_matches(actual, expected):
    assert np.shape(actual) == np.shape(expected)
    np.testing.assert_allclose(actual, expected, atol=1e-6, rtol=0)


@runs(lambda problem, run: True)
def test_coefficients(problem, run):
    fit = call(en.elnet, problem, run)
    assert_matches(fit.coefficients, run["coefficients"])
    assert fit.status == 0


@runs(lambda problem, run: problem.feature_groups is None and not problem.joins_outputs)
@pytest.mark.parametrize("solver", [en.en_options_aug_lars, en.en_options_dal])
def test_coefficients_by_lars_and_dal(problem, run, solver):
    fit = call(en.elnet, problem, run, options=solver())
    assert_matches(fit.coefficients, run["coefficients"])


@runs(lambda problem, run: "deviance_ratio" in run)
def test_deviance_ratio(problem, run):
    assert_matches(call(en.elnet, problem, run).deviance_ratio, run["deviance_ratio"])


@runs(lambda problem, run: "residuals" in run)
def test_residuals(problem, run):
    assert_matches(call(en.elnet, problem, run).residuals[:, 0], run["residuals"])


@runs(lambda problem, run: "survival" in run)
def test_survival_curves(problem, run):
    rows = slice(run["curves"])
    given = {"strata": problem.strata, "offset": problem.offset}
    given = {name: values[rows] for name, values in given.items() if values is not None}
    model = call(en.elnet, problem, run).model(0)
    assert_matches(model.survival(problem.x[rows], run["times"], **given), run["survival"])


@pytest.mark.filterwarnings("ignore::elnet_rs.GridWarning")
@pytest.mark.parametrize(
    ("problem", "run", "measure"),
    [
        pytest.param(problem, run, measure, id=f"{name}-{measure}")
        for name, problem, run in RUNS
        for measure in ("deviance", "error", "auc", "c_index")
        if measure in run
    ],
)
def test_cross_validated_curve(problem, run, measure):
    cv = call(en.elnet_cv, problem, run, cv=np.array(DATA["folds"]), measure=measure)
    assert_matches(cv.cv_mean, run[measure])
    best = np.max if measure in ("auc", "c_index") else np.min
    assert_matches(run[measure][run["lambdas"].index(cv.lambda_opt)], best(run[measure]))


@pytest.mark.filterwarnings("ignore::elnet_rs.GridWarning")
@runs(lambda problem, run: run["peer"] == "cv" and problem.family == "cox")
def test_cross_validated_deviance_with_efrons_ties(problem, run):
    """cv.glmnet has no such score, so the judge adds it up from fits to the training rows."""
    problem, folds = replace(problem, ties="efron"), np.array(DATA["folds"])
    per_row = {name: getattr(problem, name) for name in ("x", "y", "weights", "offset")}
    total = np.zeros(len(run["lambdas"]))
    for fold in np.unique(folds):
        kept = {name: rows[folds != fold] for name, rows in per_row.items() if rows is not None}
        training = replace(problem, **kept)
        for at, fit in enumerate(call(en.elnet, training, run).coefficients.T):
            whole, part = (
                judge.loss(judge.eta(fit))[0] for judge in map(Judge, (problem, training))
            )
            total[at] += 2 * (whole - part)
    assert_matches(call(en.elnet_cv, problem, run, cv=folds).cv_mean, total / len(folds))


@runs(lambda problem, run: problem.alpha == 1 and run["peer"] in ("glmnet", "glum", "adelie"))
def test_fully_relaxed_is_unpenalised_on_the_support(problem, run):
    fit = call(en.elnet, problem, run, relax=1)
    for at, penalised in enumerate(np.moveaxis(run["coefficients"], -1, 0)):
        used = penalised[1:].reshape(len(penalised) - 1, -1).any(1)
        support = replace(problem, feature_groups=None, penalty_factor=np.where(used, 1, np.inf))
        assert Judge(support).fault(0, fit.coefficients[..., at]) is None


@runs(lambda problem, run: "relaxed" in run)
def test_relaxed_half_way(problem, run):
    fit = call(en.elnet, problem, run, relax=0.5)
    assert_matches(fit.coefficients, run["relaxed"])
    assert fit.relaxed[fit.n_nonzero > 0].all()


@runs(
    lambda problem, run: (
        run["peer"] in ("glmnet", "glum", "cvxpy")
        and np.ndim(run["coefficients"]) == 2
        and problem.offset is not None
        and problem.lower is None
    )
)
def test_groups_of_one_column_are_the_plain_fit(problem, run):
    alone = np.arange(problem.x.shape[1])[::-1]
    fit = call(en.elnet, problem, run, feature_groups=alone)
    assert_matches(fit.coefficients, run["coefficients"])


@pytest.mark.parametrize("rows", [120, 6])
@pytest.mark.parametrize("alpha", [0.3, 1])
@pytest.mark.parametrize("intercept", [True, False])
def test_multi_task_elastic_net_of_scikit_learn(rows, alpha, intercept):
    x, y, lambdas = np.array(DATA["x"])[:rows], np.array(DATA["responses"])[:rows], [1, 0.3, 0.05]
    fit = en.elnet(x, y, alpha, lambdas=lambdas, intercept=intercept)
    for at, lam in enumerate(lambdas):
        peer = MultiTaskElasticNet(
            lam, l1_ratio=alpha, fit_intercept=intercept, tol=1e-14, max_iter=10**6
        ).fit(x, y)
        assert_matches(fit.coefficients[..., at], np.r_[[peer.intercept_ + 0 * y[0]], peer.coef_.T])
