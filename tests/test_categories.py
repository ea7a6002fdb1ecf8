"""Categorical columns, from the frame to the prediction."""

import datetime

import dask.dataframe as dd
import elnet_rs as en
import numpy as np
import pandas as pd
import polars as pl
import pyarrow as pa
import pytest
import scipy.sparse as sp
from helpers import assert_close

pytestmark = pytest.mark.filterwarnings("ignore::elnet_rs.GridWarning")

RNG = np.random.default_rng(0)
RAW = pd.DataFrame(
    {
        "town": RNG.choice(["c", "a", "b"], 60),
        "size": RNG.normal(size=60),
        "roof": RNG.choice(["tile", "flat"], 60),
        "age": RNG.integers(0, 9, 60),
    }
)
FRAME = RAW.astype({"town": pd.CategoricalDtype([*"abc", "unused"]), "roof": "category"})
NAMES = ("town=a", "town=b", "town=c", "size", "roof=flat", "roof=tile", "age")
DUMMIES = pd.get_dummies(RAW, prefix_sep="=")[list(NAMES)].to_numpy(float)
Y = DUMMIES @ [2, 0, -1, 1, 1, 0, 0.3] + RNG.normal(0, 0.3, 60)
LAMBDAS = [0.3, 0.01]
POLARS, ARROW = pl.DataFrame(RAW.to_dict("list")), pa.table(RAW.to_dict("list"))
TYPED = {
    "pandas": FRAME,
    "polars": POLARS.cast({"town": pl.Categorical, "roof": pl.Enum(["flat", "unused", "tile"])}),
    "arrow": ARROW.set_column(0, "town", ARROW["town"].dictionary_encode()).set_column(
        2, "roof", ARROW["roof"].dictionary_encode()
    ),
}
TYPED["lazy"] = TYPED["polars"].lazy()
TYPED["arrow in pandas"] = TYPED["arrow"].to_pandas(types_mapper=pd.ArrowDtype)


def fit_of(x, **keywords):
    return en.elnet(x, Y, 0.5, lambdas=LAMBDAS, **keywords)


@pytest.mark.parametrize("form", TYPED)
def test_categories_are_dummies(form):
    fit, explicit = fit_of(TYPED[form], xtest=RAW), fit_of(DUMMIES, feature_names=NAMES)
    assert fit.feature_names == explicit.feature_names == NAMES
    assert fit.levels == {"town": ("a", "b", "c"), "roof": ("flat", "tile")}
    assert_close(fit.coefficients, explicit.coefficients, 1e-9)
    expected = explicit.predict(DUMMIES)
    assert_close(fit.predictions, expected, 1e-9)
    lazy, records = dd.from_pandas(RAW, npartitions=2), RAW.to_dict("records")
    for x in (TYPED[form], RAW.iloc[:, ::-1], POLARS, ARROW, DUMMIES, lazy, records):
        assert_close(fit.predict(x), expected, 1e-9)
        assert_close(fit.model(0.01).predict(x), expected[:, 1], 1e-9)
    for row in (RAW.iloc[3], FRAME[3:4], records[3]):
        assert_close(fit.predict(row), expected[3:4], 1e-9)


def test_many_levels_are_sparse_dummies():
    codes, z = RNG.integers(0, 400, 4000), RNG.normal(size=4000)
    frame, y = pd.DataFrame({"z": z, "id": pd.Categorical(codes)}), z + codes % 3
    explicit = sp.hstack([sp.csc_array(z[:, None]), sp.csc_array(np.eye(400)[codes])])
    fit, expected = (en.elnet(x, y, 0.5, lambdas=1e-3).model() for x in (frame, explicit))
    assert_close(fit.slopes, expected.slopes, 1e-9)
    assert (fit.predict(frame)[:9] == fit.predict(frame[:9])).all()
    assert_close(fit.predict(frame.assign(id=-1), unseen="zero"), fit.intercept + fit.slopes[0] * z)


def test_a_dask_frame_has_the_levels_that_it_declares():
    lazy = dd.from_pandas(FRAME, npartitions=3)
    assert_close(fit_of(lazy).predict(RAW), fit_of(FRAME).predict(RAW))
    with pytest.raises(ValueError, match=r"'town' of unknown categories: call x\.categorize"):
        fit_of(lazy.assign(town=lazy.town.cat.as_unknown()))


@pytest.mark.parametrize(
    ("name", "given", "meant"),
    [
        ("penalty_factor", {"town": 0, "age": 2}, [0, 0, 0, 1, 1, 1, 2]),
        ("penalty_factor", {"town=b": 5, "town": 2}, [2, 5, 2, 1, 1, 1, 1]),
        ("penalty_factor", [3, 1, 0, 2], [3, 3, 3, 1, 0, 0, 2]),
        ("lower", pd.Series({"town": 0}), [0, 0, 0, *[-np.inf] * 4]),
        ("feature_groups", "categories", [0, 0, 0, 1, 2, 2, 3]),
        ("feature_groups", {"g": ["roof", "size"]}, [0, 1, 2, 3, 3, 3, 4]),
    ],
)
def test_settings_name_a_column_or_a_dummy(name, given, meant):
    assert_close(fit_of(FRAME, **{name: given}).coef(), fit_of(DUMMIES, **{name: meant}).coef())
    cv = en.elnet_cv(FRAME, Y, 0.5, lambdas=LAMBDAS, cv=3, **{name: given})
    for x in (RAW.iloc[:, ::-1], DUMMIES):
        assert_close(cv.refit(x, Y).model().predict(RAW), cv.predict(RAW))


def test_a_refit_takes_the_levels_of_its_own_rows():
    keywords = {"feature_groups": "categories", "penalty_factor": {"town": 2}, "standardize": True}
    cv = en.elnet_cv(FRAME, Y, 1, lambdas=0.1, cv=3, **keywords)
    other = RAW.replace({"town": {"a": "new"}})
    typed = other.astype({"town": "category", "roof": "category"})
    assert_close(cv.refit(other, Y).coef(), en.elnet(typed, Y, 1, lambdas=0.1, **keywords).coef())


@pytest.mark.parametrize(
    ("levels", "asked"),
    [
        ([1, 2], [1.0, np.int8(2)]),
        ([False, True], [np.False_, True]),
        (
            pd.to_datetime(["2020-01-01", "2021-01-01"]),
            [datetime.date(y, 1, 1) for y in (2020, 2021)],
        ),
        (pd.IntervalIndex.from_breaks([0, 1, 5]), [pd.Interval(0, 1), pd.Interval(1, 5)]),
    ],
)
def test_levels_of_any_type(levels, asked):
    column = pd.Series(pd.Categorical.from_codes([0, 1, 0, 1], levels), name="c")
    model = en.elnet(column, [3, 7, 3, 7], 1, lambdas=0).model()
    for each in (model, en.Model.from_json(model.to_json())):
        assert_close(each.predict({"c": asked}), [3, 7])
        assert_close(each.predict(column), [3, 7, 3, 7])


def test_an_unseen_level_is_named_unless_it_is_to_count_as_zero():
    fit, new = fit_of(FRAME), RAW[:3].assign(town=["a", "unused", "b"])
    with pytest.raises(ValueError, match=r"unseen level 'unused' at row 1, column 0 \('town'\)"):
        fit.predict(new)
    zeroed = np.c_[[[1, 0, 0], [0, 0, 0], [0, 1, 0]], DUMMIES[:3, 3:]]
    assert_close(fit.predict(new, unseen="zero"), fit.predict(zeroed))
    with pytest.raises(ValueError, match=r"missing label at row 1, column 0 \('town'\)"):
        fit.predict(new.assign(town=["a", None, "b"]), unseen="zero")


@pytest.mark.parametrize("x", [RAW, RAW.astype({"roof": "category"}), POLARS, ARROW])
def test_the_error_for_text_shows_a_cast_that_works(x):
    with pytest.raises(TypeError, match=r"'[abc]' at row 0, column 0 \('town'\)") as caught:
        fit_of(x)
    cast = eval(str(caught.value).split("x = ")[1], {"x": x, "pl": pl, "pa": pa})
    assert_close(fit_of(cast).coef(), fit_of(DUMMIES).coef(), 1e-9)


@pytest.mark.parametrize(
    ("x", "keywords", "message"),
    [
        (FRAME.assign(age=["?", *range(59)]), {}, r"'\?' at row 0, column 3 \('age'\)"),
        (FRAME.assign(age=np.nan), {}, r"NaN at row 0.*\('age'\)"),
        (FRAME.assign(**{"town=a": 1}), {}, "more than one column named 'town=a'"),
        (FRAME, {"feature_names": NAMES[::-1]}, "feature_names is for arrays"),
        (DUMMIES, {"feature_names": NAMES[1:]}, "feature_names has length 6"),
        (DUMMIES, {"feature_names": "abcdefg"}, "a name per column"),
    ],
)
def test_bad_tables(x, keywords, message):
    with pytest.raises((ValueError, TypeError), match=message):
        fit_of(x, **keywords)


def test_a_refit_keeps_numbers_as_numbers_and_may_lack_a_dummy_that_was_named():
    keywords = {"lambdas": 0.1, "standardize": True}
    cv = en.elnet_cv(FRAME, Y, 1, cv=3, penalty_factor={"town=a": 0, "town=b": 3}, **keywords)
    x, y = FRAME[RAW.town != "a"], Y[RAW.town != "a"]
    expected = en.elnet(x, y, 1, penalty_factor={"town=b": 3}, **keywords)
    assert_close(cv.refit(x, y).coef(), expected.coef())
    with pytest.raises(TypeError, match="'age' of type category"):
        cv.refit(FRAME.astype({"age": "category"}), Y)


def test_a_start_may_have_had_other_levels_and_columns():
    rows = RAW.town != "a"
    x = FRAME[rows].drop(columns="age").assign(extra=np.arange(rows.sum()))
    earlier = en.elnet(x.iloc[:, ::-1], Y[rows], 0.5, lambdas=LAMBDAS)
    for start in (earlier, earlier.model(0.01)):
        assert_close(fit_of(FRAME, start=start).coef(), fit_of(DUMMIES).coef())


def test_a_column_and_its_dummy_cannot_be_in_two_groups():
    with pytest.raises(ValueError, match="'town=a' in both 'p' and 'q'"):
        fit_of(FRAME, feature_groups={"p": ["town"], "q": ["town=a", "size"]})


def test_a_dict_holds_one_record_or_whole_columns():
    model = fit_of(FRAME).model(0.01)
    with pytest.raises(ValueError, match="one value for 'roof' and a column for 'town'"):
        model.predict(RAW.to_dict("list") | {"roof": "flat"})
    with pytest.raises(ValueError, match="indexes of x and offset disagree"):
        model.predict(dict(RAW), offset=RAW.age[::-1])


@pytest.mark.parametrize("columns", [["size", "age"], list(RAW)])
def test_named_tuples_and_record_arrays_are_matched_by_name(columns):
    fit = fit_of(FRAME[columns])
    expected = Y - fit.residuals[:, 1]
    reversed_ = RAW[columns[::-1]]
    tuples, records = list(reversed_.itertuples(index=False)), reversed_.to_records()
    for predict in (lambda x: fit.predict(x, 0.01), fit.model(0.01).predict):
        for rows in (tuples, records):
            assert_close(predict(rows), expected, 1e-9)
            assert_close(predict(rows[3]), expected[3:4], 1e-9)
