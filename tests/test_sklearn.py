"""The estimators, against scikit-learn's checks and its own answers."""

import inspect

import elnet_rs as en
import numpy as np
import pandas as pd
import pytest
import scipy.sparse as sp
from elnet_rs.sklearn import ElasticNet, ElasticNetCV
from helpers import SOLVERS, assert_close, assert_optimal, simulate
from sklearn import linear_model
from sklearn.model_selection import GridSearchCV
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import StandardScaler
from sklearn.utils.estimator_checks import parametrize_with_checks

TIGHT = {"tol": 1e-13, "max_iter": 10**6}


@parametrize_with_checks([ElasticNet(), ElasticNetCV()])
def test_scikit_learn_checks(estimator, check):
    check(estimator)


@pytest.mark.parametrize("ours", [ElasticNet, ElasticNetCV])
def test_parameters_and_defaults_are_those_of_scikit_learn(ours):
    theirs = inspect.signature(getattr(linear_model, ours.__name__)).parameters
    expected = {
        name: p.default for name, p in theirs.items() if p.default not in ("deprecated", "warn")
    }
    assert expected.items() <= ours().get_params().items()


def assert_same_attributes(ours, theirs):
    for name, expected in vars(theirs).items():
        if name.endswith("_") and name not in ("n_iter_", "dual_gap_"):
            assert_close(getattr(ours, name), expected)
    assert np.shape(ours.n_iter_) == np.shape(theirs.n_iter_)
    assert np.all(ours.dual_gap_ < 1e-5)


@pytest.mark.parametrize("solver", SOLVERS)
@pytest.mark.parametrize(
    "settings",
    [
        {},
        {"alpha": 0.05, "l1_ratio": 1},
        {"alpha": 0.1, "positive": True},
        {"fit_intercept": False},
    ],
)
@pytest.mark.parametrize("targets", [None, 1, 3])
@pytest.mark.parametrize("form", [np.asarray, sp.csr_matrix])
def test_elastic_net_matches(solver, settings, targets, form):
    x, y = simulate()
    y = y if targets is None else y[:, None] * np.arange(1, targets + 1) + x[:, :targets]
    weights = np.linspace(1, 9, 60)
    ours = ElasticNet(solver=solver, **settings).fit(form(x), y, weights)
    theirs = linear_model.ElasticNet(**settings, **TIGHT).fit(x, y, weights)
    assert_close(ours.coef_, theirs.coef_)
    assert_close(
        np.ravel(ours.intercept_) + 1, np.broadcast_to(theirs.intercept_, targets or 1) + 1
    )
    assert_close(ours.predict(form(x)), theirs.predict(x))
    if ours.fit_intercept:
        assert_same_attributes(ours, theirs)


@pytest.mark.parametrize(
    "settings",
    [
        {},
        {"l1_ratio": [0.2, 1], "cv": 3},
        {"alphas": [0.1, 1, 0.01]},
        {"positive": True, "alphas": 20},
    ],
)
@pytest.mark.parametrize("weights", [None, np.linspace(1, 9, 62)])
def test_elastic_net_cv_matches(settings, weights):
    x, y = simulate(62)
    theirs = linear_model.ElasticNetCV(**settings, **TIGHT).fit(x, y, weights)
    assert_same_attributes(ElasticNetCV(**settings).fit(x, y, weights), theirs)


def test_the_additions():
    x, y = simulate()
    settings = {
        "penalty_factor": np.linspace(0, 2, 8),
        "lower": np.full(8, -0.2),
        "upper": np.ones(8),
    }
    fit = en.elnet(x, y, 0.5, lambdas=0.1, correction=False, **settings)
    assert_optimal(fit, x, y, **settings)
    assert_close(ElasticNet(0.1, **settings).fit(x, y).coef_, fit.coef(0.1)[1:])

    cv = ElasticNetCV(rule="1se").fit(x, y)
    means = cv.mse_path_.mean(axis=1)
    limit = means.min() + cv.mse_path_[means.argmin()].std(ddof=1) / np.sqrt(5)
    assert cv.alpha_ == cv.alpha_1se_ == cv.alphas_[means <= limit].max()
    assert_close(cv.coef_, linear_model.ElasticNet(cv.alpha_, **TIGHT).fit(x, y).coef_)


def test_warm_start_and_names():
    x, y = simulate(40, 90)
    frame = pd.DataFrame(x).add_prefix("gene")
    estimator = ElasticNet(0.01, warm_start=True).fit(frame, y)
    cold = estimator.n_iter_
    assert list(estimator.feature_names_in_) == list(frame.columns)
    assert estimator.fit(x, y).n_iter_ < cold
    assert not hasattr(estimator, "feature_names_in_")


def test_pipeline_and_parallel_grid_search():
    x, y = simulate()

    def search(estimator, grid):
        pipeline = make_pipeline(StandardScaler(), estimator)
        grid = {f"{pipeline.steps[1][0]}__{name}": values for name, values in grid.items()}
        return GridSearchCV(pipeline, grid, n_jobs=2).fit(x, y).cv_results_["mean_test_score"]

    for ours, grid in (
        (ElasticNet, {"alpha": [0.01, 0.1, 1]}),
        (ElasticNetCV, {"l1_ratio": [0.3, 1]}),
    ):
        assert_close(
            search(ours(), grid), search(getattr(linear_model, ours.__name__)(**TIGHT), grid)
        )
