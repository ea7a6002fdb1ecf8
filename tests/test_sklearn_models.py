"""Every estimator and path function, against scikit-learn's checks and its own answers."""

import inspect
import pickle

import elnet_rs.sklearn as ours
import numpy as np
import pandas as pd
import pytest
import scipy.sparse as sp
import sklearn
from helpers import FIXTURES, assert_close, simulate
from sklearn import linear_model
from sklearn.base import clone, is_classifier
from sklearn.metrics import get_scorer
from sklearn.model_selection import GroupKFold
from sklearn.preprocessing import StandardScaler
from sklearn.utils.estimator_checks import check_param_validation, parametrize_with_checks

pytestmark = pytest.mark.filterwarnings("ignore::FutureWarning:sklearn")
PATHS = ["enet_path", "lasso_path"]
ESTIMATORS = [name for name in ours.__all__ if name not in (*PATHS, "ConvergenceWarning")]
TIGHT = {"tol": 1e-13, "max_iter": 10**6}
NEWTON = {"tol": 1e-12, "solver": "newton-cholesky"}

X, Y = simulate(90, 6)
WEIGHTS = np.linspace(0.5, 4, 90)
TASKS = Y[:, None] * [1, -2, 0.5] + X[:, 3:]
AMOUNTS = np.exp(Y / 4)
LABELS = {
    k: np.array(["pear", "fig", "lime"])[np.digitize(Y, np.quantile(Y, cuts))]
    for k, cuts in ((2, [0.3]), (3, [0.25, 0.6]))
}
forms = pytest.mark.parametrize(
    ("form", "weights"), [(np.asarray, None), (np.asarray, WEIGHTS), (sp.csr_array, WEIGHTS)]
)


def target(name):
    if name.startswith("Logistic"):
        return LABELS[3]
    return TASKS if name.startswith("Multi") else AMOUNTS


def fit_both(name, settings, tight, x, y, weights=None):
    """Ours as it comes, and scikit-learn's at a tight tolerance."""
    return (
        getattr(ours, name)(**settings).fit(x, y, weights),
        getattr(linear_model, name)(**settings | tight).fit(X, y, weights),
    )


def assert_same_attributes(mine, theirs, tolerance=1e-6):
    public = {name for name in vars(theirs) if name.endswith("_") and name[0] != "_"}
    assert public <= set(vars(mine))
    assert np.shape(mine.n_iter_) == np.shape(theirs.n_iter_)
    for name in public - {"n_iter_", "dual_gap_", "eps_", "solver_"}:
        found, expected = getattr(mine, name), getattr(theirs, name)
        if isinstance(expected, dict):
            assert list(found) == list(expected)
            found, expected = list(found.values()), list(expected.values())
        if np.asarray(expected).dtype.kind == "f":
            assert_close(found, expected, tolerance)
        else:
            assert np.array_equal(found, expected)


@parametrize_with_checks(
    [getattr(ours, name)() for name in ESTIMATORS if name != "LogisticRegressionCV"]
    # One check has too few rows for five stratified folds, as scikit-learn's own class finds too.
    + [ours.LogisticRegressionCV(cv=3)]
    + [ours.TweedieRegressor(power=1.5, l1_ratio=0.5, alpha=0.01, standardize=True)]
)
def test_scikit_learn_checks(estimator, check):
    if "sample_weight_equivalence" in repr(check) and is_classifier(estimator):
        # It wants more digits than the default eps promises. scikit-learn's own class fails it.
        estimator = clone(estimator).set_params(tol=1e-10)
    check(estimator)


@pytest.mark.parametrize("name", ESTIMATORS + PATHS)
def test_parameters_and_defaults_are_those_of_scikit_learn(name):
    mine, theirs = (inspect.signature(getattr(of, name)).parameters for of in (ours, linear_model))
    for parameter in theirs.values():
        found = mine[parameter.name]
        assert (found.default, found.kind) == (parameter.default, parameter.kind)
    assert mine["standardize"].default is False


@pytest.mark.parametrize("name", ESTIMATORS)
def test_a_subclass_that_checks_its_parameters_and_pickles_under_its_public_name(name):
    estimator = getattr(ours, name)()
    assert isinstance(estimator, getattr(linear_model, name))
    check_param_validation(name, estimator)
    stored = pickle.dumps(estimator.fit(X, target(name)))
    assert b"elnet_rs.sklearn" in stored and b"elnet_rs.sklearn._" not in stored
    assert (pickle.loads(stored).predict(X) == estimator.predict(X)).all()


@pytest.mark.parametrize("version", [1, 2])
@pytest.mark.parametrize("key", ["estimator", "cv_estimator"])
def test_older_pickles_have_every_parameter_and_fit_again(version, key):
    stored = pickle.loads((FIXTURES / f"stored_v{version}.pickle").read_bytes())
    old = stored[key]
    assert set(old.get_params()) <= set(vars(old))
    before = old.coef_
    assert_close(clone(old).fit(stored["x"], stored["y"]).coef_, before)
    assert_close(old.fit(stored["x"], stored["y"]).coef_, before)


@forms
@pytest.mark.parametrize(
    ("name", "settings", "y"),
    [
        ("Lasso", {"alpha": 0.1}, Y),
        ("Lasso", {"alpha": 0.1, "positive": True}, TASKS),
        ("LassoCV", {"alphas": 12}, Y),
        ("MultiTaskElasticNet", {"l1_ratio": 0.9}, TASKS),
        ("MultiTaskElasticNet", {}, TASKS[:, :1]),
        ("MultiTaskElasticNetCV", {"alphas": 8, "l1_ratio": [0.3, 1], "cv": 3}, TASKS),
        ("MultiTaskElasticNetCV", {"alphas": [0.1, 1], "fit_intercept": False}, TASKS[:, :1]),
    ],
)
def test_squared_error_matches(name, settings, y, form, weights):
    mine, theirs = fit_both(name, settings, TIGHT, form(X), y, weights)
    assert_same_attributes(mine, theirs)
    assert_close(mine.predict(form(X)), theirs.predict(X))
    assert np.all(mine.dual_gap_ < 1e-5)


@forms
@pytest.mark.parametrize(
    ("name", "settings"),
    [
        ("PoissonRegressor", {}),
        ("PoissonRegressor", {"alpha": 0, "fit_intercept": False}),
        ("GammaRegressor", {"alpha": 0.1}),
        ("TweedieRegressor", {}),
        ("TweedieRegressor", {"power": 1, "link": "log"}),
        ("TweedieRegressor", {"power": 1.4, "alpha": 0.01}),
        ("TweedieRegressor", {"power": 2}),
    ],
)
def test_generalised_linear_models_match(name, settings, form, weights):
    mine, theirs = fit_both(name, settings, NEWTON, form(X), AMOUNTS, weights)
    assert_same_attributes(mine, theirs)
    assert_close(mine.predict(form(X)), theirs.predict(X))
    assert_close(mine.score(form(X), AMOUNTS, weights), theirs.score(X, AMOUNTS, weights))


def test_the_lasso_share_of_a_generalised_linear_model():
    fit = ours.PoissonRegressor(alpha=0.4, l1_ratio=0.8).fit(X, AMOUNTS, WEIGHTS)
    pull = X.T @ (WEIGHTS * (AMOUNTS - fit.predict(X))) / WEIGHTS.sum() - 0.08 * fit.coef_
    used = fit.coef_ != 0
    assert 0 < used.sum() < 6
    assert_close(pull[used], 0.32 * np.sign(fit.coef_[used]))
    assert (np.abs(pull[~used]) < 0.32).all()


@forms
@pytest.mark.parametrize("classes", [2, 3])
@pytest.mark.parametrize(
    "settings",
    [
        {},
        {"C": 0.05, "class_weight": "balanced"},
        {"class_weight": {"fig": 3}, "fit_intercept": False},
        {"C": np.inf},
        {"alpha": 0},
        {"C": 0.05, "l1_ratio": 0.6},
        {"alpha": 20, "l1_ratio": 1},
    ],
)
def test_logistic_regression_matches(settings, classes, form, weights):
    tight = TIGHT | {"solver": "saga", "random_state": 0} if "l1_ratio" in settings else NEWTON
    y = LABELS[classes]
    mine, theirs = fit_both("LogisticRegression", settings, tight, form(X), y, weights)
    assert_same_attributes(mine, theirs)
    assert (mine.predict(form(X)) == theirs.predict(X)).all()
    for method in ("decision_function", "predict_proba", "predict_log_proba"):
        assert_close(getattr(mine, method)(form(X)), getattr(theirs, method)(X), 1e-5)


@pytest.mark.parametrize("classes", [2, 3])
@pytest.mark.parametrize(
    ("settings", "form", "weights"),
    [
        ({}, np.asarray, None),
        ({"class_weight": "balanced", "l1_ratios": [0]}, sp.csr_array, WEIGHTS),
        ({"scoring": "neg_log_loss", "use_legacy_attributes": True}, sp.csr_array, WEIGHTS),
        (
            {"scoring": "balanced_accuracy", "refit": False, "fit_intercept": False},
            np.asarray,
            None,
        ),
        ({"l1_ratios": [0.2, 0.9], "Cs": [0.1, 0.03]}, np.asarray, None),
        (
            {"l1_ratios": [0.2, 0.9], "alphas": [10], "use_legacy_attributes": True},
            np.asarray,
            None,
        ),
        ({"alphas": [30, 3, 0.3], "refit": False}, np.asarray, None),
        ({"Cs": [0.03, 0.3, 3], "refit": False}, np.asarray, None),
    ],
)
def test_logistic_regression_cv_matches(settings, form, weights, classes):
    is_mixed = any(settings.get("l1_ratios", []))
    tight = TIGHT | {"solver": "saga", "random_state": 0} if is_mixed else NEWTON
    settings, y = (
        {"cv": 3} | ({} if "Cs" in settings else {"alphas": 3}) | settings,
        LABELS[classes],
    )
    mine, theirs = fit_both("LogisticRegressionCV", settings, tight, form(X), y, weights)
    assert_same_attributes(mine, theirs, 1e-5)
    assert_close(mine.Cs_, theirs.Cs_)
    assert_close(mine.C_, theirs.C_)
    assert_close(mine.score(form(X), y), theirs.score(X, y), 1e-5)


def test_routing_to_the_splitter_and_the_scorer():
    groups, y = np.arange(90) % 7, LABELS[2]
    with sklearn.config_context(enable_metadata_routing=True):
        scorer = get_scorer("neg_log_loss").set_score_request(sample_weight="importance")
        settings = {"Cs": 3, "cv": GroupKFold(3), "scoring": scorer, **NEWTON}
        mine, theirs = (
            of.LogisticRegressionCV(**settings).fit(X, y, groups=groups, importance=WEIGHTS)
            for of in (ours, linear_model)
        )
    assert_same_attributes(mine, theirs, 1e-5)


@pytest.mark.parametrize("name", PATHS)
@pytest.mark.parametrize("form", [np.asarray, sp.csc_array])
@pytest.mark.parametrize(
    ("y", "settings"),
    [
        (Y, {"alphas": 7, "eps": 0.01}),
        (Y, {"alphas": [0.1, 1], "positive": True, "coef_init": np.ones(6)}),
        (TASKS, {"n_alphas": 5, "coef_init": np.ones((3, 6))}),
        (TASKS[:, :1], {"alphas": 3}),
    ],
)
def test_paths_match(name, form, y, settings):
    mine = getattr(ours, name)(form(X), y, return_n_iter=True, **settings)
    theirs = getattr(linear_model, name)(X, y, return_n_iter=True, **settings, **TIGHT)
    assert_close(mine[0], theirs[0])
    assert_close(mine[1], theirs[1])
    assert list(map(np.shape, mine)) == list(map(np.shape, theirs))


@pytest.mark.parametrize("name", ESTIMATORS)
def test_standardize_is_a_scaler_in_front(name):
    kind, y, scaled = getattr(ours, name), target(name), StandardScaler().fit_transform(X)
    penalty = 10 if name.startswith("Logistic") else 0.1
    settings = {"alphas": [penalty]} if name.endswith("CV") else {"alpha": penalty}
    found = kind(standardize="x", **settings).fit(X, y).coef_
    assert_close(found * X.std(axis=0), kind(**settings).fit(scaled, y).coef_)


@pytest.mark.parametrize("name", ["MultiTaskElasticNet", "LogisticRegression", "PoissonRegressor"])
def test_a_warm_start_saves_steps(name):
    estimator = getattr(ours, name)(warm_start=True, l1_ratio=0.1).fit(X, target(name))
    cold, slopes = estimator.n_iter_, estimator.coef_
    assert estimator.fit(X, target(name)).n_iter_ < cold
    assert_close(estimator.coef_, slopes)


@pytest.mark.parametrize(
    "labels", [[-1.0, 4.0], [False, True], np.array(["10", "9", "B", "a"], object), [7, 2, 5]]
)
def test_labels_of_any_kind_keep_their_own_slopes(labels):
    y = np.asarray(labels)[X[:, : len(labels)].argmax(axis=1)]
    assert_same_attributes(*fit_both("LogisticRegression", {}, NEWTON, X, y))


def test_a_classifier_matches_columns_by_name_and_keeps_float32():
    frame = pd.DataFrame(X, columns=list("abcdef"), dtype="f4")
    fit = ours.LogisticRegression().fit(frame, pd.Series(LABELS[3], dtype="category"))
    expected = fit.predict_proba(frame)
    assert expected.dtype == fit.coef_.dtype == np.float32
    assert (fit.sparsify().predict_proba(frame.iloc[:, ::-1]) == expected).all()


@pytest.mark.parametrize(
    ("settings", "message"),
    [
        ({"solver": "liblinear"}, "penalises the intercept"),
        ({"C": 100, "max_iter": 1}, "alpha = 0.01;.* max_iter"),
    ],
)
def test_warnings_of_the_classifier(settings, message):
    with pytest.warns(Warning, match=message) as caught:
        ours.LogisticRegression(**settings).fit(X, LABELS[3])
    assert caught[0].filename == __file__


def test_separated_classes_without_a_penalty_warn():
    with pytest.warns(ours.ConvergenceWarning, match="diverge"):
        fit = ours.LogisticRegression(C=np.inf).fit(X, X[:, 0] > 0)
    assert fit.score(X, X[:, 0] > 0) == 1


@pytest.mark.parametrize(
    ("estimator", "y", "weights", "message"),
    [
        (ours.TweedieRegressor(power=3), AMOUNTS, None, "power=3 with link='auto'"),
        (ours.TweedieRegressor(link="log"), AMOUNTS, None, "power=0.0 with link='log'"),
        (ours.TweedieRegressor(power=1, link="identity"), AMOUNTS, None, "not supported"),
        (ours.PoissonRegressor(), -AMOUNTS, None, "y has the value .* at row 0"),
        (ours.GammaRegressor(), AMOUNTS, -WEIGHTS, "sample_weight has the value"),
        (ours.MultiTaskElasticNet(), Y, None, "use ElasticNet$"),
        (ours.MultiTaskElasticNetCV(), Y, None, "use ElasticNetCV"),
        (ours.LassoCV(), TASKS, None, "LassoCV takes one target"),
        (ours.LogisticRegression(), ["fig"] * 90, None, r"one class only \('fig'\)"),
        (ours.LogisticRegression(), LABELS[2][1:], None, "y has length 89, but X has 90"),
        (ours.LogisticRegression(), LABELS[2], WEIGHTS[1:], "sample_weight has length 89"),
        (ours.LogisticRegression(), LABELS[3], LABELS[3] != "fig", "sample_weight is 0 .* fig"),
        (ours.LogisticRegression(class_weight={"fig": 0}), LABELS[3], None, "class_weight is 0"),
        (ours.LogisticRegression(class_weight={"fig": -1}), LABELS[3], None, "class_weight must"),
        (ours.LogisticRegression(alpha=2, C=2), LABELS[2], None, "only one of the two"),
        (ours.LogisticRegressionCV(alphas=[2], Cs=2), LABELS[2], None, "only one of the two"),
        (ours.LogisticRegressionCV(alphas=[1, -1]), LABELS[2], None, "alphas"),
        (ours.LogisticRegressionCV(Cs=[1, 0]), LABELS[2], None, "Cs must"),
        (ours.LogisticRegressionCV(l1_ratios=[2]), LABELS[2], None, "l1_ratios must"),
        (
            ours.LogisticRegressionCV(cv=[([0], [1])]),
            LABELS[2],
            None,
            "class '(fig|pear)' .* fold 0",
        ),
    ],
)
def test_bad_input_is_named(estimator, y, weights, message):
    with pytest.raises(ValueError, match=message):
        estimator.fit(X, y, weights)


@pytest.mark.parametrize(
    ("y", "settings", "message"),
    [
        (Y, {"fit_intercept": True}, "lasso_path does not take fit_intercept"),
        (Y, {"eps": 0}, "'eps' parameter of lasso_path"),
        (Y, {"coef_init": [1, 2]}, r"coef_init must have the shape \(6,\)"),
        (TASKS, {"positive": True}, "positive=True is for one target"),
    ],
)
def test_bad_input_to_a_path_is_named(y, settings, message):
    with pytest.raises(ValueError, match=message):
        ours.lasso_path(X, y, **settings)


def test_one_number_as_a_classifiers_weights_counts_against_the_penalty():
    labels = X[:, 0] + X[:, 1] ** 2 > np.median(X[:, 0] + X[:, 1] ** 2)
    weighted = ours.LogisticRegression(C=0.1).fit(X, labels, sample_weight=3)
    assert_close(weighted.coef_, ours.LogisticRegression(C=0.3).fit(X, labels).coef_)
