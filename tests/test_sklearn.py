"""ElasticNet and ElasticNetCV in depth, and through them what all the estimators share."""

import pickle
import warnings

import dask.dataframe as dd
import elnet_rs as en
import numpy as np
import pandas as pd
import pytest
import scipy.sparse as sp
import sklearn
from elnet_rs.sklearn import ElasticNet, ElasticNetCV
from helpers import SOLVERS, assert_close, assert_optimal, simulate
from sklearn import linear_model
from sklearn.model_selection import GridSearchCV, GroupKFold, KFold, cross_val_score
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import StandardScaler

TIGHT = {"tol": 1e-13, "max_iter": 10**6}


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
    assert_close(ours.intercept_ + 1, theirs.intercept_ + 1)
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


X, Y = simulate()
FRAME = pd.DataFrame(X, columns=list("abcdefgh"))
GROUPS = np.arange(60) % 7


@pytest.fixture(params=[ElasticNet, ElasticNetCV])
def pair(request):
    """Our estimator, and scikit-learn's at a tight tolerance."""
    return request.param(), getattr(linear_model, request.param.__name__)(**TIGHT)


@pytest.mark.parametrize("real", [np.float16, np.float32, np.float64, np.longdouble])
def test_numpy_scalars_as_parameters(real):
    shared = {
        "l1_ratio": real(0.25),
        "tol": real(0.5),
        "max_iter": np.int16(99),
        "fit_intercept": np.True_,
        "positive": np.False_,
    }
    for kind, own in (
        (ElasticNet, {"alpha": real(0.5)}),
        (ElasticNet, {"alpha": np.uint8(1)}),
        (
            ElasticNetCV,
            {"eps": real(0.125), "alphas": np.int8(9), "cv": np.int32(3), "n_jobs": np.int8(1)},
        ),
    ):
        plain = {
            name: float(v) if isinstance(v, np.floating) else v.item()
            for name, v in (shared | own).items()
        }
        assert_close(kind(**shared, **own).fit(X, Y).coef_, kind(**plain).fit(X, Y).coef_, 1e-12)


@pytest.mark.parametrize("form", [np.asarray, sp.csc_array, pd.DataFrame])
@pytest.mark.parametrize("trained", ["f2", "f4", "f8", "i2"])
def test_types_of_results(pair, form, trained):
    x = (X * 3).astype("f4" if (form, trained) == (sp.csc_array, "f2") else trained)
    with warnings.catch_warnings():
        warnings.simplefilter("ignore", sklearn.exceptions.ConvergenceWarning)
        ours, theirs = (each.set_params(tol=1e-6).fit(form(x), Y) for each in pair)
    for name in ("coef_", "intercept_"):
        assert getattr(ours, name).dtype == getattr(theirs, name).dtype
    for asked in ("f4", "f8", "i1", "i8"):
        rows = form(x.astype(asked))
        assert ours.predict(rows).dtype == theirs.predict(rows).dtype
        assert_close(ours.predict(rows), theirs.predict(rows), 1e-3)


def test_numeric_categories_are_numbers(pair):
    x, y = FRAME.round().astype({"b": "category", "e": int}).astype({"e": "category"}), Y.round()
    for target in (pd.Series(y, dtype="category"), pd.Categorical(y)):
        ours, theirs = (
            each.fit(x, target, pd.Series(GROUPS + 1, dtype="category")) for each in pair
        )
        assert_close(ours.predict(x), theirs.predict(x))
    with pytest.raises(TypeError, match=r"X has 'low' at row 0, column 1 \('b'\)"):
        ours.fit(x.assign(b=pd.Categorical(["low"] * 60)), y)


def test_rows_go_by_position_unless_they_are_plainly_out_of_order(pair):
    ours, theirs = pair
    expected, order = theirs.fit(X, Y).coef_, np.random.default_rng(0).permutation(60)
    for of_x, of_y in ((None, order), (order, None), (order, order + 60), (order, order)):
        assert_close(ours.fit(pd.DataFrame(X, of_x), pd.Series(Y, of_y)).coef_, expected)
    x, other = pd.DataFrame(X, order), pd.Series(np.ones(60), order[::-1])
    with pytest.raises(ValueError, match="indexes of X and y disagree"):
        ours.fit(x, other)
    with pytest.raises(ValueError, match="indexes of X and sample_weight disagree"):
        ours.fit(x, pd.Series(Y), other)


def test_columns_of_a_shuffled_dask_frame_stay_paired():
    lazy = dd.from_pandas(FRAME.assign(y=Y, key=GROUPS), npartitions=4).set_index("key")
    assert_close(ElasticNet().fit(lazy[list(FRAME)], lazy.y).coef_, ElasticNet().fit(X, Y).coef_)
    with pytest.raises(ValueError, match="same Dask shuffle"):
        ElasticNet().fit(lazy[list(FRAME)], Y)


@pytest.mark.parametrize(
    ("trained", "asked"),
    [
        (FRAME, X),
        (X, FRAME),
        (FRAME, pd.DataFrame(X)),
        (pd.DataFrame(X), FRAME),
        (FRAME, FRAME),
        (pd.DataFrame(X), X),
        (pd.DataFrame(X, columns=range(1, 9)), pd.DataFrame(X)),
        (pd.DataFrame(X), pd.DataFrame(X, columns=range(1, 9))),
    ],
)
def test_warnings_about_feature_names(pair, trained, asked):
    def seen(estimator):
        estimator.fit(trained, Y)
        with warnings.catch_warnings(record=True) as caught:
            warnings.simplefilter("always")
            predictions = estimator.predict(asked)
        return (
            predictions,
            [str(w.message) for w in caught],
            hasattr(estimator, "feature_names_in_"),
        )

    ours, theirs = map(seen, pair)
    assert_close(ours[0], theirs[0])
    assert ours[1:] == theirs[1:]


def test_metadata_routing():
    weights = np.linspace(1, 9, 60)

    def scores(kind, inner, params):
        estimator = kind(cv=inner, alphas=9, **TIGHT).set_fit_request(sample_weight=True)
        estimator.set_score_request(sample_weight=False)
        return cross_val_score(estimator, X, Y, cv=GroupKFold(2), params=params)

    with sklearn.config_context(enable_metadata_routing=True):
        for inner in (KFold(3), GroupKFold(3)):
            for params in ({"groups": GROUPS}, {"groups": GROUPS, "sample_weight": weights}):
                assert_close(
                    *(scores(k, inner, params) for k in (ElasticNetCV, linear_model.ElasticNetCV))
                )
        routed = ElasticNetCV(cv=GroupKFold(3).split(X, Y, GROUPS)).fit(X, Y, weights)
    assert_close(
        ElasticNetCV(cv=GroupKFold(3)).fit(X, Y, weights, groups=GROUPS).mse_path_, routed.mse_path_
    )
    with pytest.raises(ValueError, match="enable_metadata_routing"):
        ElasticNetCV().fit(X, Y, sites=GROUPS)


@pytest.mark.parametrize("category", [en.ConvergenceWarning, sklearn.exceptions.ConvergenceWarning])
@pytest.mark.parametrize(
    "estimator", [ElasticNet(0.001, max_iter=1), ElasticNetCV(alphas=[0.001], max_iter=1)]
)
def test_convergence_warning(estimator, category):
    x, y = simulate(40, 200)
    with pytest.warns(category, match=r"alpha = 0.001;.* tol = .* max_iter") as caught:
        estimator.fit(x, y, np.full(40, 3.0))
    assert caught[0].filename == __file__
    assert isinstance(pickle.loads(pickle.dumps(caught[0].message)), category)


@pytest.mark.parametrize(
    "settings", [{"alphas": 7, "eps": 0.01}, {"alphas": [0.1, 1], "l1_ratio": 1, "positive": True}]
)
def test_the_static_path(settings):
    ours, theirs = (
        kind.path(X, Y, **settings, **TIGHT) for kind in (ElasticNet, linear_model.ElasticNet)
    )
    assert_close(ours[0], theirs[0])
    assert_close(ours[1], theirs[1])
    assert ours[2].shape == theirs[2].shape


def test_the_grid_of_a_constant_target():
    for y in (np.full(60, 2.0), Y):
        theirs = linear_model.ElasticNetCV(l1_ratio=[0.5, 1], alphas=4).fit(X, y)
        assert_close(ElasticNetCV(l1_ratio=[0.5, 1], alphas=4).fit(X, y).alphas_, theirs.alphas_)
