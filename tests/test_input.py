"""Every usual form of input gets the same answer, and bad input an error that names the cause."""

import copy
import datetime
import decimal
import io
import pickle

import elnet_rs as en
import numpy as np
import pandas as pd
import polars as pl
import pyarrow as pa
import pytest
import scipy.sparse as sp
from elnet_rs.sklearn import ElasticNet, ElasticNetCV
from helpers import assert_close, assert_optimal, simulate

pytestmark = pytest.mark.filterwarnings(
    "ignore::elnet_rs.GridWarning", "ignore:X does not have valid feature names"
)

RNG = np.random.default_rng(0)
NAMES = list("abcde")
# Zeros and ones, which every type can hold.
X = (RNG.random((24, 5)) < 0.4).astype(float)
Y = X @ [2, -1, 0, 0.5, 0] + RNG.normal(0, 0.3, 24)
FRAME = pd.DataFrame(X, columns=NAMES)

TRAINERS = {
    "elnet": lambda x, y, **more: en.elnet(x, y, 0.5, lambdas=0.05, **more).coef(0.05),
    "elnet_cv": lambda x, y, **more: en.elnet_cv(x, y, 0.5, cv=3, nlambda=9, **more).cv_mean,
    "ElasticNet": lambda x, y, weights=None: ElasticNet(0.05).fit(x, y, weights).coef_,
    "ElasticNetCV": lambda x, y, weights=None: ElasticNetCV(alphas=9).fit(x, y, weights).mse_path_,
}
PREDICTORS = {
    "xtest": lambda x, y: en.elnet(FRAME, Y, 1, lambdas=0.1, xtest=x).predictions,
    "predict": lambda x, y: en.elnet(FRAME, Y, 1, lambdas=0.1).predict(x),
    "cv.predict": lambda x, y: en.elnet_cv(FRAME, Y, 1, nlambda=9).predict(x),
    # Without a lasso, since a model reads only the columns that it uses.
    "model.predict": lambda x, y: en.elnet(FRAME, Y, 0, lambdas=0.1).model().predict(x),
    "estimator.predict": lambda x, y: ElasticNet(0.05).fit(FRAME, Y).predict(x),
}
CALLS = TRAINERS | PREDICTORS


def unaligned(x):
    return np.frombuffer(b"\0" + x.tobytes(), offset=1).reshape(x.shape)


def packed_field(x):
    records = np.zeros(x.shape, [("value", "f8"), ("flag", "i1")])
    records["value"] = x
    return records["value"]


def read_only(x):
    x = x.copy()
    x.flags.writeable = False
    return x


def messy_csc(x):
    """Each entry as two halves, with the rows in falling order."""
    clean = sp.csc_array(x)
    order = np.lexsort((-clean.indices, np.repeat(np.arange(5), np.diff(clean.indptr))))
    return sp.csc_array(
        (clean.data[order].repeat(2) / 2, clean.indices[order].repeat(2), 2 * clean.indptr), x.shape
    )


def wide_indices(x):
    x = sp.csc_array(x)
    x.indices, x.indptr = x.indices.astype(np.int64), x.indptr.astype(np.int64)
    return x


MIXED = {"a": "Int64", "b": "boolean", "c": bool, "d": pd.SparseDtype(float, 0), "e": "Float32"}
ARROW = {"a": pd.ArrowDtype(pa.decimal128(6, 2)), "b": "bool[pyarrow]", "c": "int8[pyarrow]"}
FORMS = {
    "fortran": np.asfortranarray,
    "strided": lambda x: np.kron(x, np.ones((2, 3)))[::2, ::3],
    "reversed": lambda x: x[::-1, ::-1].copy()[::-1, ::-1],
    "read-only": read_only,
    "byte-swapped": lambda x: x.astype(">f8"),
    "unaligned": unaligned,
    "packed field": packed_field,
    **{
        kind: lambda x, kind=kind: x.astype(kind)
        for kind in ("f2", "f4", "g", "i1", "u1", "i2", "i4", "i8", "u8", "?", "O")
    },
    "lists": np.ndarray.tolist,
    "unmasked": np.ma.array,
    "pandas": lambda x: FRAME,
    "pandas mixed": lambda x: FRAME.astype(MIXED),
    "pandas bool and float": lambda x: FRAME.astype({"a": bool}),
    "pandas sparse": lambda x: FRAME.astype(pd.SparseDtype(float, 0)),
    "pandas sparse bool": lambda x: FRAME.astype(bool).astype(pd.SparseDtype(bool)),
    "pandas sparse around 1": lambda x: FRAME.astype(pd.SparseDtype(float, 1)),
    "pandas sparse around NaN": lambda x: FRAME.astype(pd.SparseDtype(float)),
    "pandas sparse of mixed types": lambda x: FRAME.astype({"a": bool, "b": "i1"}).apply(
        lambda column: column.astype(pd.SparseDtype(column.dtype, column.dtype.type(0)))
    ),
    "pandas objects": lambda x: FRAME.astype({"a": object, "b": "Int8", "c": bool}),
    "pandas arrow": lambda x: FRAME.astype("float64[pyarrow]").astype(ARROW),
    "arrow": lambda x: pa.table(FRAME.astype("float64[pyarrow]").astype(ARROW)),
    "true is 255": lambda x: (255 * x).astype("u1").view(bool),
    "pandas true is 255": lambda x: pd.DataFrame((255 * x).astype("u1").view(bool), columns=NAMES),
    "polars wide types": lambda x: pl.DataFrame(x, NAMES).cast(
        {"a": pl.Int128, "b": pl.UInt64, "c": pl.Decimal(38, 30), "d": pl.Int64}
    ),
    "polars objects": lambda x: pl.DataFrame(x, NAMES).with_columns(
        pl.Series("b", x[:, 1].tolist(), pl.Object)
    ),
    "polars": lambda x: pl.DataFrame(x, NAMES),
    "polars mixed": lambda x: pl.DataFrame(x, NAMES).cast(
        {"a": pl.Boolean, "b": pl.Int8, "c": pl.Decimal(5, 2)}
    ),
    "polars lazy": lambda x: pl.DataFrame(x, NAMES).lazy(),
    **{
        kind: lambda x, kind=kind: sp.coo_array(x).asformat(kind)
        for kind in ("csc", "csr", "coo", "lil", "dok", "dia", "bsr")
    },
    "csr_matrix of bool": lambda x: sp.csr_matrix(x.astype(bool)),
    "unsorted and repeated": messy_csc,
    "64-bit indices": wide_indices,
}


@pytest.mark.parametrize("call", CALLS)
@pytest.mark.parametrize("form", FORMS)
def test_forms_of_x(form, call):
    x = FORMS[form](X)
    before = pickle.dumps(x) if sp.issparse(x) else copy.deepcopy(x)
    rounds = (form, call) == ("f4", "ElasticNet")
    assert_close(CALLS[call](x, Y), CALLS[call](X, Y), 1e-7 if rounds else 1e-9)
    if sp.issparse(x):
        assert pickle.dumps(x) == before
    elif isinstance(x, np.ndarray):
        assert (x == before).all()


@pytest.mark.parametrize("call", CALLS)
def test_memory_mapped_x(call, tmp_path):
    np.save(tmp_path / "x.npy", X.astype(np.int8))
    assert_close(
        CALLS[call](np.load(tmp_path / "x.npy", mmap_mode="r"), Y), CALLS[call](X, Y), 1e-9
    )


@pytest.mark.parametrize("dtype", ["f4", "i1"])
@pytest.mark.parametrize("shape", [(3000, 70), (70, 3000), (1100, 1300)])
@pytest.mark.parametrize("order", "CF")
def test_narrow_types_get_float64_arithmetic(dtype, shape, order):
    x, y = simulate(*shape)
    x = np.asarray(5 * x, dtype, order=order)
    fit = en.elnet(x, y, 0.9, nlambda=4, lambda_min_ratio=0.03, correction=False)
    assert_optimal(fit, x.astype(float), y)
    assert_close(
        fit.residuals, y[:, None] - fit.intercepts - x.astype(float) @ fit.coefficients[1:], 1e-12
    )


@pytest.mark.filterwarnings("ignore:A column-vector y")
@pytest.mark.parametrize("call", TRAINERS)
@pytest.mark.parametrize(
    "form",
    [
        list,
        pd.Series,
        pd.DataFrame,
        pl.Series,
        pl.DataFrame,
        unaligned,
        read_only,
        lambda y: y[:, None],
        lambda y: pd.Series(y, dtype="Float64"),
        lambda y: y.astype(">f8"),
    ],
)
def test_forms_of_y_and_weights(form, call):
    weights = np.linspace(0.5, 2, 24)
    assert_close(
        TRAINERS[call](X, form(Y), weights=form(weights)),
        TRAINERS[call](X, Y, weights=weights),
        1e-12,
    )


@pytest.mark.parametrize(
    "form", [np.array, list, pd.Series, pl.Series, lambda x: pd.Series(x, name="a")]
)
def test_x_as_one_vector(form):
    x = X[:, 0]
    fit = en.elnet(form(x), Y, 1, lambdas=0)
    assert_close(fit.coef(0), np.polyfit(x, Y, 1)[::-1], 1e-12)
    assert_close(fit.predict(form(x), 0), np.polyval(np.polyfit(x, Y, 1), x), 1e-12)
    assert_close(TRAINERS["elnet_cv"](form(x), Y), TRAINERS["elnet_cv"](x[:, None], Y), 1e-12)


@pytest.mark.parametrize("call", ["elnet_cv", "ElasticNet", "ElasticNetCV"])
def test_degenerate_columns_and_huge_means_change_nothing(call):
    padded = TRAINERS[call](np.c_[X + 1e9, np.zeros(24), np.full(24, 0.1)], Y)
    if call == "ElasticNet":
        assert not padded[5:].any()
        padded = padded[:5]
    assert_close(padded, TRAINERS[call](X, Y), 1e-5)


@pytest.mark.parametrize("scale", [1e-100, 1e100])
def test_extreme_scales_cross_validate(scale):
    for measure, power in (("rmse", 1), ("mse", 2), ("mae", 1)):
        scaled, plain = (en.elnet_cv(X * s, Y * s, 0.5, measure=measure) for s in (scale, 1))
        assert_close(scaled.cv_mean / scale**power, plain.cv_mean)
        assert_close(scaled.cv_se / scale**power, plain.cv_se)


def test_one_row_and_constant_y():
    assert list(ElasticNet().fit(X[:1], Y[:1]).predict(X[:2])) == [Y[0], Y[0]]
    assert (en.elnet_cv(X, np.full(24, 2.5), 0.5).predict(X) == 2.5).all()
    assert (ElasticNetCV().fit(X, np.full(24, 2.5)).predict(X) == 2.5).all()


@pytest.mark.parametrize("call", PREDICTORS)
@pytest.mark.parametrize("library", [pd, pl])
def test_columns_are_matched_by_name(call, library):
    columns = {
        "note": ["text"] * 24,
        **{name: X[:, j] for j, name in reversed(list(enumerate(NAMES)))},
    }
    assert_close(PREDICTORS[call](library.DataFrame(columns), Y), PREDICTORS[call](X, Y), 1e-12)
    del columns["c"]
    with pytest.raises(ValueError, match="missing the column 'c'"):
        PREDICTORS[call](library.DataFrame(columns), Y)


def test_one_row_of_a_frame_is_matched_by_name():
    model = en.elnet(FRAME, Y, 1, lambdas=0.01).model()
    assert_close(model.predict(FRAME.iloc[3][::-1]), model.predict(X)[3:4], 1e-12)


@pytest.mark.parametrize("library", [pd, pl])
def test_names_flow_to_the_results(library):
    frame = library.DataFrame({"lambda": X[:, 0], "b": X[:, 1]})
    cv = en.elnet_cv(frame, Y, [0.5, 1], nlambda=7)
    tables = cv.path.to_frame(), cv.to_frame(), cv.model().to_frame()
    assert all(isinstance(table, library.DataFrame) for table in tables)
    assert cv.path.feature_names == cv.model().feature_names == ("lambda", "b")
    assert list(tables[0].columns) == [
        "lambda_",
        "n_nonzero",
        "r_squared",
        "(intercept)",
        "lambda",
        "b",
    ]
    assert list(tables[0]["b"]) == list(cv.path.coefficients[2])
    assert list(tables[1]["alpha"]) == [0.5] * 7 + [1] * 7
    assert dict(zip(tables[2]["term"], tables[2]["coefficient"], strict=True))["b"] == cv.coef()[2]


def test_factors_and_bounds_by_name():
    expected = TRAINERS["elnet"](X, Y, penalty_factor=[1, 0, 1, 5, 1], lower=np.zeros(5))
    for factors in ({"d": 5, "b": 0}, pd.Series([1, 5, 1, 0, 1], index=NAMES[::-1])):
        assert_close(TRAINERS["elnet"](FRAME, Y, penalty_factor=factors, lower=0), expected, 1e-12)


LABELS = {
    "numbers": [2021, 2019, 2020, 7, 0],
    "numbers of other columns": [3, 0, 4, 1, 2],
    "fractions": [0.5, 1, 1.5, 2, 2.5],
    "dates": pd.date_range("2020-01-01", periods=5),
    "periods": pd.period_range("2020-01", periods=5, freq="M"),
    "intervals": pd.interval_range(0, 5),
    "levels": pd.MultiIndex.from_arrays([list("aabbc"), np.arange(5)]),
    "tuples": pd.Index([(1, 2), (2, 1), (1,), (1, 2, 3), ()], tupleize_cols=False),
    "mixed": [2019, "size", (1, "a"), datetime.date(2020, 1, 1), 0.5],
}


@pytest.mark.parametrize("kind", LABELS)
def test_labels_of_any_type_are_matched(kind):
    x, order = pd.DataFrame(X, columns=LABELS[kind]), [3, 4, 1, 0, 2]
    model = pickle.loads(pickle.dumps(en.elnet(x, Y, 1, lambdas=0.01).model()))
    expected = model.intercept + X @ model.slopes
    assert_close(model.predict(x.iloc[:, order]), expected, 1e-12)
    assert_close(model.predict(x.iloc[2, order]), expected[2:3], 1e-12)
    estimator = ElasticNet(0.01, l1_ratio=1).fit(x, Y)
    assert_close(estimator.predict(x.iloc[:, order]), expected, 1e-9)
    for short in (x.iloc[:, 1:], x.iloc[2, 1:]):
        with pytest.raises(ValueError, match="missing the column"):
            model.predict(short)

    settings = {
        "penalty_factor": [0, 1, 2, 3, 4],
        "lower": [0, -0.1, -1, -2, -3],
        "upper": [1, 2, 0, 0.1, 3],
    }
    for form in (pd.Series, pd.Series.to_dict, pd.DataFrame, lambda series: series.to_frame().T):
        labelled = {
            name: form(pd.Series(values, x.columns).iloc[order])
            for name, values in settings.items()
        }
        assert_close(
            TRAINERS["elnet"](x, Y, **labelled), TRAINERS["elnet"](X, Y, **settings), 1e-12
        )


@pytest.mark.parametrize(
    ("columns", "label"),
    [
        (LABELS["numbers"], 2019.0),
        (LABELS["fractions"], 1),
        (LABELS["dates"], datetime.date(2020, 1, 2)),
        (LABELS["dates"], np.datetime64("2020-01-02T00:00:00.000000000")),
        (LABELS["dates"].date, pd.Timestamp("2020-01-02")),
        (LABELS["levels"], (np.str_("a"), np.float64(1))),
    ],
)
def test_equal_labels_of_another_type_are_matched(columns, label):
    assert_close(
        TRAINERS["elnet"](pd.DataFrame(X, columns=columns), Y, penalty_factor={label: 9}),
        TRAINERS["elnet"](X, Y, penalty_factor=[1, 9, 1, 1, 1]),
        1e-12,
    )


def test_only_unlabelled_values_go_by_position():
    factors, model = [0, 1, 2, 3, 4], en.elnet(FRAME, Y, 1, lambdas=0.01).model()
    expected = TRAINERS["elnet"](X, Y, penalty_factor=factors)
    for x, given in (
        (FRAME, pd.Series(factors)),
        (X, pd.Series(factors, NAMES)),
        (X, pd.Series(factors, [f"x{j}" for j in range(5)])[::-1]),
        (FRAME, pl.DataFrame([factors[::-1]], NAMES[::-1], orient="row")),
    ):
        assert_close(TRAINERS["elnet"](x, Y, penalty_factor=given), expected, 1e-12)
    assert_close(model.predict(pd.Series(X[0])), model.predict(X[:1]), 1e-12)
    with pytest.raises(ValueError, match="missing the columns 'A', 'B'"):
        TRAINERS["elnet"](FRAME, Y, penalty_factor=pd.Series(factors, list("ABCDE")))
    with pytest.raises(ValueError, match="missing the columns 'a', 'b'"):
        model.predict(pd.Series(X[0], list("ABCDE")))
    with pytest.raises(ValueError, match="more than one column named 'a'"):
        TRAINERS["elnet"](FRAME, Y, penalty_factor=pd.Series(factors, list("abcda")))


def test_one_row_for_a_model_of_one_column():
    model = en.elnet(FRAME[["b"]], Y, 1, lambdas=0).model()
    expected = np.polyval(np.polyfit(X[:, 1], Y, 1), X[:, 1])
    assert_close(model.predict(FRAME.assign(note="text").iloc[3]), expected[3:4], 1e-12)
    numbered = en.elnet(pd.DataFrame(X[:, 1]), Y, 1, lambdas=0).model()
    assert_close(numbered.predict(pd.Series(X[:, 1])), expected, 1e-12)


def test_a_start_is_matched_by_name():
    x, y = simulate(40, 30)
    x = pd.DataFrame(x, columns=range(2000, 2030))
    fit = en.elnet(x, y, 1, lambdas=0.1, correction=False)
    coefficients = pd.Series(fit.coef(0.1), ["const", *x.columns])
    used = coefficients[1:][coefficients.to_numpy()[1:] != 0].to_dict()
    assert fit.n_steps[0] > 1
    for start in (fit, fit.model(), coefficients, coefficients[:0:-1], used):
        again = en.elnet(x.iloc[:, ::-1], y, 1, lambdas=0.1, correction=False, start=start)
        assert again.n_steps[0] == 0


@pytest.mark.parametrize("form", ["csc", "csr", "coo", "bsr"])
@pytest.mark.parametrize(("dtype", "value"), [("?", 1), ("i1", 100), ("u1", 200), ("f4", 2**24)])
def test_repeated_sparse_entries_add_up_in_their_own_type(form, dtype, value):
    values = np.array([value, 1 if dtype == "f4" else value, value, 1], dtype)
    rows, zeros = np.array([0, 0, 1, 2]), np.zeros(4, int)
    x = {
        "csc": lambda: sp.csc_array((values, rows, [0, 4]), (4, 1)),
        "csr": lambda: sp.csr_array((values, zeros, [0, 2, 3, 4, 4]), (4, 1)),
        "bsr": lambda: sp.bsr_array((values[:, None, None], zeros, [0, 2, 3, 4, 4]), (4, 1)),
        "coo": lambda: sp.coo_array((values, (rows, zeros)), (4, 1)),
    }[form]()
    model, before = en.elnet([0, 1], [0, 1], 1, lambdas=0).model(), pickle.dumps(x)
    assert_close(model.predict(x), copy.deepcopy(x).toarray()[:, 0], 1e-12)
    assert pickle.dumps(x) == before


def test_decimals_keep_their_digits_beside_other_types():
    amounts = [decimal.Decimal("12345678.91"), decimal.Decimal("-0.07"), decimal.Decimal("3.5")]
    small = np.array([0.123456789, 1e-9, 1e20], "f4")
    model = en.elnet(np.eye(3, 2), [1, 1, 0], 1, lambdas=0, intercept=False).model()
    arrow = pa.table({"amount": amounts, "small": small})
    for x in (
        arrow,
        pl.from_arrow(arrow),
        arrow.to_pandas(types_mapper=pd.ArrowDtype),
        arrow.to_pandas(),
    ):
        np.testing.assert_allclose(model.predict(x), np.array(amounts, float) + small, rtol=1e-14)
    for y in (
        pl.Series(amounts),
        arrow["amount"],
        pd.Series(amounts, dtype=pd.ArrowDtype(pa.decimal128(10, 2))),
    ):
        assert_close(
            en.elnet(np.eye(3), y, 1, lambdas=0, intercept=False).coef(0)[1:], amounts, 1e-14
        )


@pytest.mark.parametrize("call", TRAINERS)
@pytest.mark.parametrize("read", [pd.read_csv, pl.read_csv])
def test_the_stray_cell_that_made_text_of_a_column_is_shown(call, read):
    table = read(io.StringIO("clean,late,early\n1,1,1.5\n2,2,\n3,3,?\n4,n.a.,4.5\n5,5,5\n6,6,6\n"))
    for x, y, message in (
        (table, table["clean"], r"[xX] has '\?' at row 2, column 2 \('early'\)"),
        (table[["clean"]], table["late"], "y has 'n.a.' at row 3"),
        (table.to_numpy(), table["clean"], r"[xX] has '\?' at row 2, column 2"),
    ):
        with pytest.raises(TypeError, match=message):
            TRAINERS[call](x, y)


def test_errors_have_fields_and_pickle():
    with pytest.raises(ValueError) as caught:
        PREDICTORS["xtest"](pd.DataFrame(spoiled(np.inf), columns=NAMES), Y)
    for error in (caught.value, pickle.loads(pickle.dumps(caught.value))):
        assert (error.argument, error.row, error.column, error.column_name) == ("xtest", 7, 2, "c")
        assert error.args == (str(error),)
        assert str(error).startswith("xtest has the value inf at row 7, column 2 ('c'), but")


def test_text_that_looks_like_a_place_is_left_alone():
    x = FRAME.astype({"d": object})
    x.loc[5, "d"] = "column 99"
    with pytest.raises(TypeError, match=r"x has 'column 99' at row 5, column 3 \('d'\)"):
        en.elnet(x, Y, 1)


def test_groups_may_be_tuples():
    pairs = [("site", k % 6) for k in range(24)]
    expected = en.elnet_cv(X, Y, 1, cv=3, groups=np.arange(24) % 6).folds
    for groups in (pairs, pd.Series(pairs), pd.MultiIndex.from_tuples(pairs)):
        assert (en.elnet_cv(X, Y, 1, cv=3, groups=groups).folds == expected).all()


def spoiled(value, dtype=float):
    x = X.astype(dtype)
    x[7, 4] = x[7, 2] = x[9, 0] = value
    return x


BAD_X = {
    "nan": (spoiled(np.nan), "NaN at row 7, column 2"),
    "inf": (np.asfortranarray(spoiled(-np.inf, "f4")), "-inf at row 7, column 2"),
    "sparse": (sp.csr_array(spoiled(np.nan)), "NaN at row 7, column 2"),
    "masked": (np.ma.array(X, mask=spoiled(2) == 2), "row 7, column 2.*missing"),
    "none": (spoiled(None, object).tolist(), "row 7, column 2.*missing"),
    "pandas NA": (
        pd.DataFrame(spoiled(np.nan), columns=NAMES).astype("Int64"),
        r"row 7, column 2 \('c'\)",
    ),
    "polars null": (
        pl.DataFrame(spoiled(np.nan), NAMES).fill_nan(None).cast(pl.Boolean),
        r"row 7, column 2 \('c'\)",
    ),
    "complex": (spoiled(1j, complex), "must be real.*row 7, column 2"),
    "text": (spoiled("high", object).tolist(), "'high' at row 7, column 2"),
    "pandas text": (FRAME.assign(d="high"), "'d'"),
    "missing category": (FRAME.assign(d=pd.Categorical(["high", None] * 12)), "'d'"),
    "pandas dates": (FRAME.assign(d=pd.Timestamp(0)), "column 'd' of type datetime"),
    "polars text": (
        pl.DataFrame(X, NAMES).cast({"d": pl.String}),
        r"'1.0' at row 0, column 3 \('d'\)",
    ),
    "repeated names": (FRAME.set_axis(list("abcda"), axis=1), "more than one column named 'a'"),
    "durations": (spoiled(np.timedelta64(1, "s"), object), "timedelta64.* at row 7, column 2"),
    "beyond float64": (spoiled(10**400, object), "too large for float64"),
    "ragged": ([[1, 2], [3]], "rows of equal length"),
}


@pytest.mark.parametrize("call", CALLS)
@pytest.mark.parametrize("fault", BAD_X)
def test_bad_x(fault, call):
    x, message = BAD_X[fault]
    with pytest.raises(
        (ValueError, TypeError), match=rf"\b({'xtest' if call == 'xtest' else 'x|X'}) .*{message}"
    ):
        CALLS[call](x, Y)


def test_a_bad_value_is_found_in_wide_data_and_in_rows_of_weight_zero():
    for x in (spoiled(np.nan), np.tile(spoiled(np.nan), 9)):
        with pytest.raises(ValueError, match="row 7, column 2"):
            en.elnet(x, Y, 1, weights=~np.isin(np.arange(24), [7, 9]))


@pytest.mark.parametrize("call", TRAINERS)
@pytest.mark.parametrize(
    ("x", "y", "weights", "message"),
    [
        (X, np.r_[Y[:5], np.nan, Y[6:]], None, "y has the value NaN at row 5"),
        (X, np.ma.array(Y, mask=np.arange(24) == 5), None, "y has the value NaN at row 5"),
        (
            X,
            pd.Series([*Y[:5], None, *Y[6:]], dtype="Float64"),
            None,
            "y has the value NaN at row 5",
        ),
        (X, ["low"] * 24, None, "y has 'low' at row 0"),
        (X, Y * 1j, None, "y must be real"),
        (X, Y[:-1], None, "y has length 23, but [xX] has 24 rows"),
        (X, Y, np.r_[1, -1, np.ones(22)], "weights? has the value -1 at row 1"),
        (X, Y, np.zeros(24), "weights? .*not all be zero"),
        (X, Y, np.ones(3), "weights? has length 3"),
        (X * 1e200, Y, None, "[xX] is too large .* column 0"),
        (X * 1e-200, Y, None, "[xX] is too small .* column 0"),
    ],
)
def test_bad_rows(x, y, weights, message, call):
    with pytest.raises((ValueError, TypeError), match=message):
        TRAINERS[call](x, y, weights=weights)


@pytest.mark.parametrize("call", ["elnet", "elnet_cv"])
@pytest.mark.parametrize(
    ("x", "y", "weights", "message"),
    [
        (X, pd.Series(X[:, 0], dtype="category"), None, "y holds categories"),
        (X, FRAME[["a"]].astype("category"), None, "y has the column 'a' of type category"),
        (FRAME, pd.Series(Y)[::-1], None, "indexes of x and y disagree, first at row 0"),
        (FRAME, Y, pd.Series(np.ones(24))[::-1], "indexes of x and weights disagree"),
    ],
)
def test_rows_that_only_the_estimators_take(x, y, weights, message, call):
    with pytest.raises((ValueError, TypeError), match=message):
        TRAINERS[call](x, y, weights=weights)


@pytest.mark.parametrize("call", ["ElasticNet", "ElasticNetCV"])
@pytest.mark.parametrize("weights", [-np.ones(24), np.zeros(24), np.ones(3), ["a"] * 24])
def test_the_estimators_name_their_own_arguments(weights, call):
    with pytest.raises((ValueError, TypeError), match=r"^sample_weight "):
        TRAINERS[call](X, Y, weights=weights)


@pytest.mark.parametrize("function", [en.elnet, en.elnet_cv])
@pytest.mark.parametrize(
    ("settings", "message"),
    [
        ({"alpha": 1.5}, "alpha must be between 0"),
        ({"alpha": np.nan}, "alpha must be between 0"),
        ({"alpha": "lasso"}, "alpha .*'lasso'"),
        ({"lambdas": [1, -1]}, "lambdas has the value -1.0 at position 1"),
        ({"lambdas": np.inf}, "lambdas has the value inf"),
        ({"lambdas": []}, "lambdas must have 1 to"),
        ({"lambdas": np.ones(100_001)}, "lambdas must have 1 to 100,000"),
        ({"nlambda": 10**9}, "nlambda must be at most 100,000"),
        ({"nlambda": 2.5}, "nlambda must be a whole number"),
        ({"lambda_min_ratio": 2}, "lambda_min_ratio must lie between"),
        (
            {"penalty_factor": [1, 1, -1, 1, 1]},
            r"penalty_factor has the value -1 at column 2 \('c'\)",
        ),
        ({"penalty_factor": [1, 1]}, "penalty_factor has length 2, but x has 5 columns"),
        ({"penalty_factor": {"z": 1}}, "penalty_factor: x is missing the column 'z'"),
        ({"lower": 0.5}, "lower .* column 0 .* bounds must include 0"),
        ({"upper": [1, 1, 1, np.nan, 1]}, "upper has the value NaN at column 3"),
        ({"standardize": "y"}, "standardize must be 'x', True or False"),
        ({"intercept": "no"}, "intercept must be True or False"),
        ({"options": "lars"}, "options must come from"),
        ({"threads": 0}, "threads must be at least 1"),
        ({"max_nonzero": -1}, "max_nonzero must be at least 0"),
        ({"start": [1, 2]}, "start has length 2"),
        ({"xtest": X[:, :3]}, "xtest has 3 columns, but the fit has 5"),
        ({"x": X[:, :0]}, "x has no columns"),
        ({"x": X[:0], "y": []}, "x has (no|only 0) rows"),
        ({"x": X[None]}, "x must be a matrix"),
        ({"y": X[..., None]}, "y must be a vector or one column"),
    ],
)
def test_bad_settings(function, settings, message):
    with pytest.raises((ValueError, TypeError), match=message):
        function(**{"x": FRAME, "y": Y, "alpha": 0.5} | settings)


@pytest.mark.parametrize(
    "settings", [{"eps": 0}, {"maxit": 0}, {"eta_mult": 0.5}, {"eta_start": -1}]
)
def test_bad_options(settings):
    with pytest.raises(ValueError, match=f"{next(iter(settings))} must be"):
        en.en_options_dal(**settings)


@pytest.mark.parametrize("call", CALLS)
@pytest.mark.parametrize("form", [sp.csc_array, sp.csr_array])
@pytest.mark.parametrize(
    ("part", "at", "value"),
    [
        ("indices", 3, 10**6),
        ("indices", 3, -1),
        ("indptr", 2, 0),
        ("indptr", -1, 10**6),
        ("indptr", 0, 1),
    ],
)
def test_malformed_sparse_parts(call, form, part, at, value):
    x = form(X + 1)
    getattr(x, part)[at] = value
    with pytest.raises(ValueError, match="malformed"):
        CALLS[call](x, Y)
