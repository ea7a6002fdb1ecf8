"""The interface of the other families: labels, shapes, offsets, folds, measures and errors.

Their numbers are checked in test_family_references.py.
"""

import pickle

import dask.array as da
import dask.dataframe as dd
import elnet_rs as en
import numpy as np
import pandas as pd
import polars as pl
import pyarrow as pa
import pytest
from helpers import FAMILIES, assert_close, simulate, simulate_family
from matplotlib.figure import Figure
from scipy import sparse, special
from sklearn import metrics
from sklearn.model_selection import StratifiedKFold

pytestmark = pytest.mark.filterwarnings("ignore::elnet_rs.GridWarning")

LAMBDAS = [0.2, 0.05, 0.01]
X, YES_NO, BINOMIAL = simulate_family("binomial")
IS_YES = YES_NO == "yes"
TIMES = simulate_family("cox")[1]
MEANS = {
    "binomial": special.expit,
    "multinomial": lambda links: special.softmax(links, axis=1),
    **dict.fromkeys(["poisson", "gamma", "tweedie", "cox"], np.exp),
}


def problem(name):
    """With an offset."""
    x, y, keywords = simulate_family(name)
    shape = (len(x), 3) if name in ("responses", "multinomial") else len(x)
    return x, y, keywords | {"offset": np.random.default_rng(5).normal(0, 0.3, shape)}


@pytest.mark.parametrize("name", FAMILIES)
def test_predictions_and_residuals_follow_from_the_coefficients(name):
    x, y, keywords = problem(name)
    offset = keywords["offset"]
    fit = en.elnet(x, y, 0.5, lambdas=LAMBDAS, xtest=x[:4], offset_test=offset[:4], **keywords)
    assert fit.coefficients.shape == (6, *offset.shape[1:], 3)
    links = np.tensordot(np.c_[np.ones(len(x)), x], fit.coefficients, 1) + offset[..., None]
    means = MEANS.get(name, np.array)(links)
    assert_close(fit.predict(x, offset=offset, kind="link"), links, 1e-12)
    assert_close(fit.predict(x, offset=offset), means, 1e-12)
    assert_close(fit.predict(x, 0.05, offset=offset), means[..., 1], 1e-12)
    assert_close(fit.model(0.05).predict(x, offset=offset), means[..., 1], 1e-12)
    assert_close(fit.predict(da.from_array(x, 40), offset=da.from_array(offset, 25)), means, 1e-12)
    assert_close(fit.predictions, means[:4], 1e-12)
    assert_close(fit.coef(0.05), fit.coefficients[..., 1], 0)
    assert_close(fit.intercepts, fit.coefficients[0], 0)
    slopes = fit.coefficients[1:].reshape(5, -1, 3)
    assert list(fit.n_nonzero) == list(slopes.any(axis=1).sum(axis=0))
    for k, stored in enumerate(fit.slopes if offset.ndim == 2 else [fit.slopes]):
        assert_close(stored.toarray(), slopes[:, k], 0)
    if name != "cox":
        numbers = {"binomial": IS_YES, "multinomial": pd.get_dummies(y.ravel()).values}.get(name, y)
        assert_close(fit.residuals, numbers[..., None] - means, 1e-12)

    frame = fit.to_frame()
    assert_close(frame["x1"], slopes[1].T.ravel(), 0)
    assert_close(frame.iloc[:, 2].unique(), np.unique(fit.deviance_ratio), 0)
    copy = pickle.loads(pickle.dumps(fit))
    assert (copy.family, repr(copy)) == (fit.family, repr(fit))
    assert (repr(fit) + repr(fit.model(0.05))).isascii()


@pytest.mark.parametrize("name", FAMILIES)
def test_warm_starts_and_the_exact_refit(name):
    x, y, keywords = problem(name)
    fit = en.elnet(x, y, 0.5, lambdas=LAMBDAS, standardize="x", **keywords)
    with pytest.raises(ValueError, match="not on the grid") as caught:
        fit.coef(0.03)
    call = str(caught.value).split("exact answer: ")[1]
    expected = eval(call, {**vars(en), "x": x, "y": y, **keywords})
    for start in (fit, fit.model(0.05), fit.coef(0.05), fit.coef(0.05)[1:]):
        warm = en.elnet(x, y, 0.5, lambdas=0.03, standardize="x", start=start, **keywords)
        assert_close(warm.coefficients, expected.coefficients)


@pytest.mark.parametrize("name", FAMILIES)
def test_cross_validation_predicts_each_fold_from_the_others(name):
    x, y, keywords = problem(name)
    cv = en.elnet_cv(x, y, [0.5, 1], cv=3, nlambda=8, **keywords)
    offset, held_out = keywords["offset"], cv.folds == 1
    others = cv.refit(x[~held_out], y[~held_out], offset=offset[~held_out]).model()
    assert_close(cv.oof_predictions[held_out], others.predict(x[held_out], offset=offset[held_out]))
    assert cv.measure == {"gaussian": "rmse", "huber": "huber"}.get(cv.family.name, "deviance")
    with pytest.raises(ValueError, match="had offset"):
        cv.refit(x, y)


def test_the_model_at_any_alpha_that_was_tried():
    cv = en.elnet_cv(X, YES_NO, np.linspace(0.1, 1, 4), cv=3, nlambda=8, **BINOMIAL)
    for alpha in (0.1, 0.7, 1):
        alone = en.elnet_cv(X, YES_NO, alpha, cv=3, nlambda=8, **BINOMIAL)
        for lam in ("opt", "1se", alone.lambdas[2]):
            assert_close(cv.model(lam, alpha=alpha).slopes, alone.model(lam).slopes)
    with pytest.raises(ValueError, match=r"alpha=0\.5 is not among"):
        cv.model(alpha=0.5)


TWO_LABELS = {
    "Booleans": (IS_YES, [False, True]),
    "signs": (2 * IS_YES - 1, [-1, 1]),
    "list": (YES_NO.tolist(), ["no", "yes"]),
    "column": (YES_NO[:, None], ["no", "yes"]),
    "frame": (pl.DataFrame({"y": YES_NO}), ["no", "yes"]),
    "records": (np.rec.fromarrays([YES_NO]), ["no", "yes"]),
    "sparse": (sparse.csr_array(IS_YES[:, None]), [False, True]),
    "arrow": (pa.array(YES_NO).dictionary_encode(), ["no", "yes"]),
    "nullable": (pd.Series(IS_YES, dtype="boolean"), [False, True]),
    "tuples": ([("a", int(each)) for each in IS_YES], [("a", 0), ("a", 1)]),
    "dates": (IS_YES.astype(int).astype("M8[D]"), np.arange(2).astype("M8[D]")),
    "categories": (pd.Categorical(np.where(IS_YES, "a", "z"), ["z", "unused", "a"]), ["z", "a"]),
    "enum": (pl.Series(np.where(IS_YES, "a", "z"), dtype=pl.Enum(["z", "a"])), ["z", "a"]),
}


@pytest.mark.parametrize("form", TWO_LABELS)
def test_labels_of_any_type_go_in_and_come_out(form):
    y, classes = TWO_LABELS[form]
    fit, plain = (en.elnet(X, each, 1, lambdas=0.02, **BINOMIAL) for each in (y, 1.0 * IS_YES))
    assert_close(fit.coefficients, plain.coefficients, 0)
    assert list(fit.classes) == list(classes)
    expected = [classes[int(share > 0.5)] for share in plain.model().predict(X)]
    assert list(fit.model().predict(X, kind="class")) == expected


def test_shares_are_repeated_rows():
    shares = np.random.default_rng(0).choice([0.25, 0.75], len(X))
    repeated = (np.arange(4) < 4 * shares[:, None]).ravel()
    fit = en.elnet(X, shares, 0.5, lambdas=0.01, **BINOMIAL)
    assert_close(
        fit.coef(), en.elnet(X.repeat(4, 0), repeated, 0.5, lambdas=0.01, **BINOMIAL).coef()
    )


def test_the_likeliest_of_several_classes():
    x, y, keywords = simulate_family("multinomial")
    fit = en.elnet(x, pd.Categorical(y, ["c", "a", "b"]), 1, lambdas=LAMBDAS, **keywords)
    assert list(fit.classes) == list(fit.to_frame()["class"][:3]) == ["c", "a", "b"]
    assert (fit.predict(x, kind="class") == fit.classes[fit.predict(x).argmax(axis=1)]).all()
    assert (fit.predict(x, 0.01, kind="class") == y).mean() > 0.5
    model = fit.model(0.05)
    terms = model.to_frame().set_index(["class", "term"]).coefficient
    assert terms["a", "(intercept)"] == model.intercept[1]
    assert terms["b", "x1"] == model.slopes[1, 2]


def test_forms_of_survival_times():
    time, event = TIMES[:, 0], TIMES[:, 1] > 0
    expected = en.elnet(X, TIMES, 1, lambdas=0.02, family="cox").coefficients
    for y in (
        np.rec.fromarrays([event, time], names="status,days"),
        np.rec.fromarrays([time, event.astype(int)]),
        pd.DataFrame({"time": time, "event": event}),
        pl.DataFrame({"event": event, "time": time}),
        np.c_[np.full(len(X), -1), TIMES],
        TIMES.tolist(),
    ):
        assert_close(en.elnet(X, y, 1, lambdas=0.02, family="cox").coefficients, expected)


def test_survival_curves_by_stratum():
    strata = np.resize(["north", "south"], len(X))
    cv = en.elnet_cv(X, TIMES, 1, family=en.Cox("breslow"), strata=strata, cv=3, lambdas=LAMBDAS)
    curves = cv.path.survival(X[:4], [0.5, 2], strata=strata[:4])
    assert curves.shape == (4, 2, 3)
    risks, (time, event) = cv.predict(X, 0.05), TIMES.T
    south = strata == "south"
    steps = [1 / risks[south & (time >= t)].sum() for t in time[south & (event > 0) & (time <= 2)]]
    assert_close(curves[1::2, 1, 1], np.exp(-sum(steps) * risks[1:4:2]))
    assert_close(cv.survival(X[1], 2, 0.05, strata="south"), curves[1:2, 1, 1], 0)
    for given, message in ((None, "fitted with strata"), ("west", "unseen level 'west'")):
        with pytest.raises(ValueError, match=message):
            cv.survival(X, 1, strata=given)


def test_forms_of_groups():
    frame, y = pd.DataFrame(X, columns=list("abcde")), simulate_family("gaussian")[1]
    expected = en.elnet(X, y, 1, lambdas=LAMBDAS, feature_groups=[0, 1, 0, 2, 2]).coefficients
    for x, groups in (
        (frame, ["p", None, "p", "q", "q"]),
        (frame, {"p": ["c", "a"], "q": ("d", "e")}),
        (frame, pd.Series({"e": 7, "d": 7, "c": 1, "a": 1})),
        (X, {"p": [0, 2], "q": range(3, 5)}),
    ):
        fit = en.elnet(x, y, 1, lambdas=LAMBDAS, feature_groups=groups)
        assert_close(fit.coefficients, expected)
    alone = en.elnet(X, y, 1, lambdas=LAMBDAS, feature_groups=pa.array([None] * 4 + [1]))
    assert_close(alone.coefficients, en.elnet(X, y, 1, lambdas=LAMBDAS).coefficients)


@pytest.mark.parametrize(("n", "ratio"), [(90, 1e-4), (20, 1e-2)])
def test_the_end_of_the_grid_and_the_correction(n, ratio):
    x, y = simulate(n, 30)
    for response, keywords in (
        (y > 3, BINOMIAL),
        (np.c_[y, -y], {}),
        (y, {"feature_groups": np.arange(30) // 2}),
    ):
        fit = en.elnet(x, response, 0.5, nlambda=3, **keywords)
        assert fit.lambdas[-1] / fit.lambdas[0] == pytest.approx(ratio)
        assert list(fit.n_nonzero > 0) == [False, True, True]
        assert fit.correction is False
    assert en.elnet(x, y, 0.5, nlambda=3).correction is True


def test_hubers_delta_comes_from_the_noise_and_not_from_the_signal():
    rng = np.random.default_rng(0)
    x = rng.normal(size=(1000, 4))
    clean = x @ [30, -20, 10, 0] + rng.normal(size=1000)
    y = clean + 500 * (np.arange(1000) < 30)
    fit = en.elnet(x, y, 1, family="huber", lambdas=0.01)
    assert fit.family.delta == pytest.approx(1.345, rel=0.15)
    assert_close(fit.coef(0.01), [0, 30, -20, 10, 0], 0.01)
    scaled = en.elnet(x * 1e-3, y * 1e6, 1, family="huber", lambdas=1)
    assert scaled.family.delta == pytest.approx(1e6 * fit.family.delta, rel=1e-3)
    for odd in (np.ones(1000), 1.0 * (clean > 60), x[:, 0]):
        assert en.elnet(x, odd, 1, family="huber", nlambda=3).family.delta > 0


def test_cox_deviance_ignores_rows_that_a_fold_does_not_use():
    splits = [(np.arange(30), np.arange(30, 60)), (np.arange(30, 60), np.arange(30))]
    settings = {"family": "cox", "lambdas": LAMBDAS}
    among_more = en.elnet_cv(X, TIMES, 1, cv=splits, **settings)
    alone = en.elnet_cv(X[:60], TIMES[:60], 1, cv=np.arange(60) // 30, **settings)
    assert_close(among_more.cv_mean, alone.cv_mean, 1e-6)


@pytest.mark.parametrize("name", ["binomial", "multinomial", "cox"])
def test_folds_share_out_classes_and_events(name):
    x, y, keywords = simulate_family(name)
    kinds = y[:, 1] if name == "cox" else y
    for cv, repeats in ((7, 2), (StratifiedKFold(7), 1)):
        folds = en.elnet_cv(x, y, 1, cv=cv, repeats=repeats, lambdas=0.1, **keywords).folds
        for labels in folds.reshape(len(x), -1).T:
            assert np.ptp(pd.crosstab(labels, kinds).values, axis=0).max() <= 1


def huber_loss(y, predicted, sample_weight):
    return np.average(special.huber(1.5, y - predicted), weights=sample_weight)


@pytest.mark.parametrize(
    ("name", "measure", "function", "factor"),
    [
        ("binomial", "deviance", metrics.log_loss, 2),
        ("binomial", "mse", metrics.brier_score_loss, 1),
        ("multinomial", "deviance", metrics.log_loss, 2),
        ("poisson", "deviance", metrics.mean_poisson_deviance, 1),
        ("gamma", "mae", metrics.mean_absolute_error, 1),
        ("responses", "mse", metrics.mean_squared_error, 1),
        ("responses", "mae", metrics.mean_absolute_error, 1),
        ("huber", None, huber_loss, 1),
    ],
)
def test_measures_agree_with_functions(name, measure, function, factor):
    x, y, keywords = problem(name)
    keywords |= {"cv": 3, "lambdas": LAMBDAS, "weights": 1 + np.arange(len(x)) % 3}
    ours, theirs = (en.elnet_cv(x, y, 1, measure=each, **keywords) for each in (measure, function))
    assert_close(ours.cv_mean, factor * theirs.cv_mean, 1e-9)
    assert_close(ours.cv_se, factor * theirs.cv_se, 1e-9)


def test_a_function_of_survival_times_may_be_a_score():
    def agreement(y, risks):
        return np.corrcoef(-y[:, 0], np.log(risks))[0, 1]

    assert en.elnet_cv(X, TIMES, 1, family="cox", cv=3, lambdas=0.1, measure=agreement).maximised


def test_a_fold_of_one_class_has_no_say_in_the_auc():
    folds = np.where(IS_YES & (np.arange(len(X)) < 20), 2, np.arange(len(X)) % 2)
    cv = en.elnet_cv(X, IS_YES, 1, cv=folds, lambdas=0.05, measure="auc", **BINOMIAL)
    areas = [
        metrics.roc_auc_score(IS_YES[folds == k], cv.oof_predictions[folds == k]) for k in (0, 1)
    ]
    assert cv.maximised
    assert_close(cv.cv_mean, [np.average(areas, weights=np.bincount(folds)[:2])])
    with pytest.raises(ValueError, match="auc finds no pair"):
        en.elnet_cv(X, IS_YES, 1, cv=len(X), lambdas=0.05, measure="auc", **BINOMIAL)


def test_diverging_slopes_are_named():
    frame = pd.DataFrame({"noise": X[:, 4], "leak": 1.0 * IS_YES})
    keywords = {"lambdas": 0.1, "penalty_factor": {"leak": 0}, **BINOMIAL}
    for function in (en.elnet, en.elnet_cv):
        with pytest.warns(en.ConvergenceWarning, match="slopes of 'leak' diverge"):
            assert function(frame, IS_YES, 1, **keywords).status == 3


def test_dask_serves_every_gaussian_model():
    x, y, keywords = problem("responses")
    offset, labels = keywords["offset"], np.arange(len(x)) % 3
    frame = pd.DataFrame(np.c_[x, y, offset[:, 0]], columns=[*"abcde", *"uvw", "o"])
    lazy = dd.from_pandas(frame, npartitions=3)
    for arguments in (
        lambda table: {"y": table[list("uvw")], "offset": offset},
        lambda table: {"y": table.u, "offset": table.o, "feature_groups": list("ppqqr")},
        lambda table: {"y": table.u, "offset": 2, "relax": [0, 1]},
    ):
        ours, theirs = (
            en.elnet_cv(each[list("abcde")], alpha=0.5, cv=labels, nlambda=5, **arguments(each))
            for each in (lazy, frame)
        )
        assert_close(ours.cv_mean, theirs.cv_mean)
        assert_close(ours.path.coefficients, theirs.path.coefficients)
        assert ours.path.response_names == theirs.path.response_names


@pytest.mark.parametrize(
    ("keywords", "message"),
    [
        ({"family": "logistic"}, "family must be one of"),
        ({"family": "tweedie"}, r"Tweedie\(power\)"),
        ({"y": ["no"] * 90}, r"one class only \('no'\)"),
        ({"y": np.arange(90) % 3}, r"3 different values \(0, 1, 2\).*multinomial"),
        ({"y": [*YES_NO[:89], None]}, "y has a missing label at row 89"),
        ({"y": [*YES_NO[:89], np.nan]}, "y has a missing label at row 89"),
        ({"y": YES_NO[1:]}, "y must have one label for each of 90 rows"),
        ({"y": np.ones((90, 2))}, "y has 2 columns.*trials as weights"),
        ({"y": np.ones((90, 3)), "family": "multinomial"}, "y has 3 columns.*each count a row"),
        ({"family": "gaussian"}, "If y holds classes, pass family="),
        ({"weights": np.zeros(90)}, "weights sum to 0"),
        ({"feature_groups": [1, "1", 2, 2, 3]}, "labels that read the same"),
        ({"feature_groups": {1, 2, 3, 4, 5}}, "must be a label per column"),
        ({"feature_names": set("abcde")}, "a name per column, in order"),
        ({"weights": IS_YES}, "no row of the class 'no' with any weight"),
        ({"family": "multinomial", "y": X[:, 0]}, "no classes"),
        ({"family": "poisson", "y": -np.arange(90)}, "y has the value -1 at row 1"),
        ({"family": "poisson", "y": np.zeros(90)}, "y .*(0|zero)"),
        ({"family": "gamma", "y": np.arange(90)}, "y has the value 0 at row 0"),
        ({"family": "huber", "y": X}, "y must be a vector or one column"),
        ({"family": "huber", "y": X[1:, 0]}, "y has length 89"),
        ({"family": "huber", "y": X[:, 0], "weights": -(X[:, 0] ** 2)}, "weights has the value -"),
        ({"family": "cox", "y": TIMES[:, 0]}, r"\(time, event\)"),
        ({"family": "cox", "y": tuple(TIMES.T)}, r"\(time, event\).*shape \(2, 90\)"),
        ({"family": "cox", "y": TIMES[:, ::-1]}, "an event must be 0 or 1"),
        ({"family": "cox", "y": TIMES * [1, 0]}, "no events"),
        ({"strata": YES_NO}, "strata are for Cox's model only"),
        ({"offset": np.zeros(89)}, "offset has length 89, but x has 90 rows"),
        ({"offset": [0] * 89 + [np.nan]}, "offset has the value NaN at row 89"),
        ({"family": "multinomial", "offset": X[:, 0]}, "a column for each of 2 classes"),
        ({"offset": 0, "xtest": X}, "need offset_test"),
        ({"offset_test": 0}, "xtest, which was not given"),
        ({"correction": True}, "correction applies to one Gaussian response"),
        ({"feature_groups": [1, 1, 2]}, "feature_groups has length 3"),
        ({"feature_groups": {"a": [0, 1], "b": [1, 2]}}, "'x1' in both 'a' and 'b'"),
        ({"feature_groups": [[0, 1], [2], [3], [4], []]}, "holds lists"),
        ({"feature_groups": [[0, 1], [2, 3, 4]]}, "holds lists"),
        ({"feature_groups": "categories"}, "no categorical column"),
        ({"feature_groups": list("aabbc"), "lower": 0}, "bounds cannot be combined"),
        ({"x": da.from_array(X)}, "Dask input serves the gaussian family only"),
    ],
)
@pytest.mark.parametrize("function", [en.elnet, en.elnet_cv])
def test_bad_input(function, keywords, message):
    with pytest.raises((ValueError, TypeError), match=message):
        function(**{"x": X, "y": YES_NO, "alpha": 1, "nlambda": 3, **BINOMIAL} | keywords)


def test_bad_calls():
    counts = en.elnet(X, IS_YES, 1, lambdas=0.1, family="poisson", offset=X[:, 0] / 9)
    rare = ["rare", *YES_NO[1:]]
    for call, message in (
        (lambda: counts.predict(X), "fitted with an offset.*offset=0"),
        (lambda: counts.model().predict(X), "fitted with an offset.*offset=0"),
        (lambda: counts.predict(X, offset=0, kind="class"), "needs a classifier"),
        (lambda: counts.predict(X, offset=0, kind="mean"), "kind must be one of"),
        (lambda: counts.survival(X, 1), "only a Cox model"),
        (lambda: counts.predict(pd.DataFrame(X), offset=pd.Series(X[:, 0])[::-1]), "disagree"),
        (lambda: en.elnet_cv(X, rare, 1, family="multinomial"), "class 'rare'.*too rare"),
        (lambda: en.elnet_cv(X, TIMES, 1, family="cox", measure="mse"), "'deviance', 'c_index'"),
        (lambda: en.lars_path(X, X), "one column"),
        (lambda: en.Tweedie(2), "between 1 and 2"),
        (lambda: en.Huber(0), "positive"),
        (lambda: en.Cox("exact"), "'efron' or 'breslow'"),
    ):
        with pytest.raises(ValueError, match=message):
            call()


FRAMES = {
    "pandas": pd.DataFrame,
    "polars": pl.DataFrame,
    "lazy": pl.LazyFrame,
    "arrow": pa.table,
    "records": lambda columns: np.rec.fromarrays(list(columns.values()), names=list(columns)),
    "dask": lambda columns: dd.from_pandas(pd.DataFrame(columns), npartitions=2),
}


def columns_of(matrix, order):
    """Those of `matrix` are a, b and c."""
    return {name: matrix[:, "abc".index(name)] for name in order}


@pytest.mark.parametrize("form", FRAMES)
@pytest.mark.parametrize("name", ["multinomial", "responses"])
def test_offsets_are_matched_with_the_outputs_that_they_name(name, form):
    x, y, keywords = problem(name)
    matrix, keywords["lambdas"] = keywords.pop("offset"), 0.05
    expected = en.elnet(x, y, 1, offset=matrix, xtest=x, offset_test=matrix, **keywords)
    y = FRAMES[form](columns_of(y, "abc")) if name == "responses" else y
    offset = FRAMES[form](columns_of(matrix, "cab"))
    fit = en.elnet(x, y, 1, offset=offset, xtest=x, offset_test=offset, **keywords)
    assert_close(fit.coefficients, expected.coefficients)
    assert_close(fit.predictions, expected.predictions)
    row = pd.DataFrame(columns_of(matrix, "cab")).iloc[4]
    assert_close(fit.predict(x[4], offset=row), expected.predictions[4:5])
    with pytest.raises(ValueError, match="offset is missing the column 'b'"):
        fit.predict(x, offset=FRAMES[form](columns_of(matrix, "ca") | {"d": matrix[:, 1]}))


def test_offsets_of_dask_responses_are_matched_too():
    x, y, keywords = problem("responses")
    lazy = [
        FRAMES["dask"](columns_of(*each))
        for each in ((x, "abc"), (y, "abc"), (keywords["offset"], "bca"))
    ]
    expected = en.elnet(x[:, :3], y - keywords["offset"], 1, lambdas=0.05).coef()
    for responses in (lazy[1], FRAMES["records"](columns_of(y, "abc"))):
        assert_close(en.elnet(lazy[0], responses, 1, lambdas=0.05, offset=lazy[2]).coef(), expected)


def test_offsets_that_are_merely_numbered_go_by_position():
    x, y, keywords = problem("multinomial")
    expected = en.elnet(x, y, 1, lambdas=0.05, **keywords)
    keywords["offset"] = pd.DataFrame(keywords["offset"])
    fit = en.elnet(x, 1.0 + np.unique(y, return_inverse=True)[1], 1, lambdas=0.05, **keywords)
    assert_close(fit.coefficients, expected.coefficients)
    assert fit.to_frame()["class"].tolist() == [1, 2, 3]
    assert set(fit.model().to_frame()["class"]) == {1, 2, 3}
    assert fit.plot(Figure().add_subplot(), output=2).get_title() == "Class: 2.0"


@pytest.mark.parametrize("name", ["binomial", "multinomial", "responses"])
def test_a_refit_keeps_the_order_of_classes_and_responses(name):
    x, y, keywords = simulate_family(name)
    if name == "responses":
        first, y = (pd.DataFrame(columns_of(y, order)) for order in ("cab", "abc"))
    else:
        first = pd.Categorical(y, np.roll(np.unique(y), 1))
    cv = en.elnet_cv(x, first, 1, cv=3, lambdas=0.05, **keywords)
    assert_close(cv.refit(x, y).model().predict(x), cv.predict(x))


def test_a_refit_warns_at_the_line_that_called_it():
    cv = en.elnet_cv(X, IS_YES, 1, cv=3, lambdas=0.1, **BINOMIAL)
    with pytest.warns(en.ConvergenceWarning, match="diverge") as caught:
        cv.refit(X, X[:, 0] > 0, 0)
    assert [each.filename for each in caught] == [__file__]


def test_a_tuple_may_be_the_stratum_of_all_rows():
    strata = [("ward", k % 2) for k in range(len(X))]
    model = en.elnet(X, TIMES, 1, lambdas=0.05, family="cox", strata=strata).model()
    assert_close(model.survival(X[1:4:2], 1, ("ward", 1)), model.survival(X, 1, strata)[1:4:2], 0)


@pytest.mark.parametrize("name", FAMILIES)
def test_threads_change_no_bit_and_pickles_keep_them_all(name):
    x, y, keywords = simulate_family(name, n=3000, p=40)
    keywords |= {"cv": 3, "nlambda": 4, "relax": [0, 1]}
    one, two = (en.elnet_cv(x, y, 0.9, threads=threads, **keywords) for threads in (1, 2))
    two = pickle.loads(pickle.dumps(two))
    assert_close(two.path.coefficients, one.path.coefficients, 0)
    assert_close(two.cv_mean, one.cv_mean, 0)
    assert_close(two.refit(x, y).coefficients, one.refit(x, y).coefficients, 0)


@pytest.mark.parametrize("name", ["binomial", "multinomial"])
def test_a_metric_is_told_of_the_classes_that_a_fold_lacks(name):
    x, y, keywords = simulate_family(name)
    folds = np.where((y == y[0]) & (np.arange(len(x)) < 20), 2, np.arange(len(x)) % 2)
    ours, theirs = (
        en.elnet_cv(x, y, 1, cv=folds, lambdas=LAMBDAS, measure=each, **keywords)
        for each in ("deviance", metrics.log_loss)
    )
    assert_close(ours.cv_se, 2 * theirs.cv_se, 1e-9)


def test_a_measure_of_classes_or_of_estimators_is_explained():
    with pytest.raises(ValueError, match=r"gets probabilities.*measure='error'"):
        en.elnet_cv(X, YES_NO, 1, measure=metrics.accuracy_score, **BINOMIAL)
    with pytest.raises(TypeError, match="not a scorer"):
        en.elnet_cv(X, YES_NO, 1, measure=metrics.get_scorer("roc_auc"), **BINOMIAL)
