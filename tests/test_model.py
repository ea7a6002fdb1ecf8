"""A deployed `Model`: raw records in, and JSON out and back."""

import contextlib
import json
import math

import elnet_rs as en
import numpy as np
import pandas as pd
import polars as pl
import pytest
import scipy.sparse as sp
from helpers import FAMILIES, FIXTURES, assert_close, simulate_family
from hypothesis import given, settings
from hypothesis import strategies as st

NAMES = ['say "hi"', "größe", "面积", "back\\slash\n", "🏠"]
SAMPLE = (FIXTURES / "model_v1.json").read_text("utf-8")


def deployed(name):
    """A model with every part that its family can have, and its table."""
    x, y, keywords = simulate_family(name)
    table = pd.DataFrame(x, columns=NAMES).assign(kind=pd.Categorical(["it's", 'ü"', "3"] * 30))
    keywords |= {"strata": ["é", "w"] * 45} if name == "cox" else {}
    return en.elnet(table, y, 0.5, lambdas=0.01, offset=0.1, **keywords).model(), table


@pytest.mark.parametrize("name", FAMILIES)
def test_json_keeps_every_bit(name):
    model, table = deployed(name)
    text = model.to_json()
    copy = en.Model.from_json(text)
    assert copy.to_json() == en.Model.from_json(text.encode()).to_json() == text
    for attribute in ("family", "feature_names", "levels", "alpha", "lam", "response_names"):
        assert getattr(copy, attribute) == getattr(model, attribute)
    expected, dummies = model.predict(table, offset=0.2), pd.get_dummies(table).to_numpy(float)
    columns = table.to_dict("list")
    for x in (table, table.to_dict("records"), columns, dummies, sp.csr_array(dummies)):
        assert (copy.predict(x, offset=0.2) == expected).all()
    assert (copy.predict(table.iloc[7].to_dict(), offset=0.2) == expected[7:8]).all()
    if model.classes is not None:
        labels = [each.predict(table, offset=0, kind="class") for each in (model, copy)]
        assert (labels[0] == labels[1]).all()
    if name == "cox":
        curves = [each.survival(table, [0.5, 1], "é", 0) for each in (model, copy)]
        assert (curves[0] == curves[1]).all()
    with pytest.raises(ValueError, match="fitted with an offset"):
        copy.predict(table)


def test_a_model_without_names_goes_by_position():
    x, y, _ = simulate_family("gaussian")
    model = en.elnet(x, y, 1, lambdas=0.1).model()
    copy = en.Model.from_json(model.to_json())
    assert (copy.predict(pd.DataFrame(x, columns=NAMES)) == model.predict(x)).all()


def test_only_the_columns_that_are_used_are_needed():
    x, y, _ = simulate_family("gaussian")
    table = pd.DataFrame(x, columns=[2019, *"bcde"]).assign(f=pd.Categorical(["p", "q"] * 45))
    fit = en.elnet(table, y, 1, lambdas=[99, 0.1], penalty_factor=dict.fromkeys("bef", np.inf))
    model, expected = fit.model(0.1), fit.predict(table, 0.1)
    few = table[["d", "c", 2019]]
    spoilt = table.assign(b="text", e=np.nan, f="unseen")
    polars = pl.DataFrame({str(name): few[name].to_numpy() for name in few})
    for rows in (few, spoilt, polars, spoilt.to_dict("records"), few.to_dict("series")):
        assert_close(model.predict(rows), expected, 1e-12)
        assert_close(fit.model(99).predict(rows), np.full(90, y.mean()), 1e-12)
    for row in (spoilt.iloc[4], spoilt.iloc[4].to_dict()):
        assert_close(model.predict(row), expected[4:5], 1e-12)
    assert_close(fit.model(99).predict({}), [y.mean()], 1e-12)

    record = few.iloc[0].to_dict()
    for rows, message in (
        (few[["d", 2019]], "missing the column 'c'"),
        ([record, {2019: 1, "d": 1}], "missing the column 'c' at row 1"),
        ([record, record | {"c": None}], r"NaN at row 1.*\('c'\)"),
        (record | {"c": "1.5"}, r"'1.5' at row 0.*\('c'\)"),
        ({2019: [1, 2], "c": [1], "d": [1, 2]}, "'c' has length 1"),
        ([record, [1, 2, 3]], "among dicts"),
    ):
        with pytest.raises((ValueError, TypeError), match=message):
            model.predict(rows)


def test_the_sample_of_the_first_format_predicts_by_its_own_numbers():
    model, stored = en.Model.from_json(SAMPLE), json.loads(SAMPLE)
    assert model.feature_names == ("größe", 'kind=a "b"', "kind=面", "rooms=1", "rooms=2")
    row = [1.5, 0, 1, 1, 0]
    odds = [
        math.exp(each["intercept"] + np.take(row, each["columns"]) @ each["slopes"])
        for each in stored["outputs"]
    ]
    record = {"größe": 1.5, "kind": "面", "rooms": 1}
    assert_close(model.predict(record), [np.divide(odds, sum(odds))], 1e-14)
    assert list(model.classes) == ["high", "low", "mid"]
    assert model.predict(record, kind="class")[0] == model.classes[np.argmax(odds)]


def test_every_truncated_file_is_refused():
    for end in range(len(SAMPLE.rstrip())):
        with pytest.raises(ValueError, match="not a model that can be read"):
            en.Model.from_json(SAMPLE[:end])


def changed(stored, path, value):
    if not path:
        return value
    copy = stored.copy()
    copy[path[0]] = changed(stored[path[0]], path[1:], value)
    return copy


@pytest.mark.parametrize(
    ("path", "value", "message"),
    [
        (["format_version"], 2, "upgrade"),
        (["outputs", 0, "columns", 0], 5, "column"),
        (["outputs", 0, "slopes"], [], "0 slopes for"),
        (["n_columns"], 6, "the features make 5 columns"),
        (["family"], {"name": "poisson"}, "do not suit"),
        (["schema", "outcomes"], ["a", "a", "b"], "repeated"),
        (["alpha"], 2, "alpha"),
    ],
)
def test_inconsistent_files_are_refused(path, value, message):
    with pytest.raises(ValueError, match=f"not a model that can be read.*{message}"):
        en.Model.from_json(json.dumps(changed(json.loads(SAMPLE), path, value)))


def places(stored, path=()):
    yield path
    if isinstance(stored, (dict, list)):
        for key in stored if isinstance(stored, dict) else range(min(len(stored), 3)):
            yield from places(stored[key], (*path, key))


@pytest.fixture(scope="module")
def valid_files():
    models = map(deployed, ("binomial", "responses", "cox"))
    return [(json.loads(model.to_json()), table[:3]) for model, table in models]


SCALARS = st.none() | st.booleans() | st.integers(-2, 9) | st.integers() | st.floats() | st.text()


@settings(max_examples=300)
@given(data=st.data(), value=SCALARS | st.lists(SCALARS, max_size=3))
def test_a_mutated_file_is_refused_or_works(valid_files, data, value):
    stored, table = data.draw(st.sampled_from(valid_files))
    path = data.draw(st.sampled_from(list(places(stored))))
    try:
        model = en.Model.from_json(json.dumps(changed(stored, path, value)))
    except ValueError:
        return
    assert en.Model.from_json(model.to_json()).to_json() == model.to_json()
    assert repr(model)
    model.to_frame()
    # It may now ask for a column, or know no stratum, by a name that the table has.
    with contextlib.suppress(ValueError):
        assert len(model.predict(table, offset=0, unseen="zero")) == 3
        model.survival(table, 1, "w", 0)
