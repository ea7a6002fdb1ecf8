"""What differs on Windows, imitated on any system: the console's encoding, and 32-bit integers."""

import ast
from pathlib import Path

import dask.array as da
import elnet_rs as en
import numpy as np
import pytest
from elnet_rs.sklearn import ElasticNetCV
from helpers import assert_close, run_python, simulate
from sklearn import model_selection

SOURCES = sorted(Path(en.__file__).parent.rglob("*.py"))


def texts(node):
    """The strings below `node`, other than docstrings."""
    if isinstance(node, ast.Constant) and isinstance(node.value, str):
        yield node.value
    elif not (isinstance(node, ast.Expr) and isinstance(node.value, ast.Constant)):
        for child in ast.iter_child_nodes(node):
            yield from texts(child)


@pytest.mark.parametrize("file", SOURCES, ids=lambda file: file.name)
def test_every_message_is_ascii(file):
    tree = ast.parse(file.read_text("utf-8"))
    # Plots draw their own text, so only their errors reach a console.
    raised = [node for node in ast.walk(tree) if isinstance(node, ast.Raise)]
    parts = raised if file.stem in ("_plot", "_axes") else [tree]
    assert [text for part in parts for text in texts(part) if not text.isascii()] == []


def test_results_warnings_and_the_bar_print_on_a_western_console():
    code = """
        import sys, warnings
        sys.stderr = sys.stdout
        warnings.simplefilter("always")
        rng = np.random.default_rng(0)
        x = rng.normal(size=(30, 50))
        y = x[:, :5].sum(axis=1)
        cv = en.elnet_cv(x, y, 1, max_nonzero=2, progress=True)
        unsolved = en.elnet(x, y, 0.5, options=en.en_options_dal(maxit=1))
        knots = en.lars_path(x, y)
        print(cv, cv.path, cv.model(), unsolved, knots, knots.events, en.en_options_auto())
    """
    printed = run_python(code, PYTHONIOENCODING="cp1252", PYTHONUTF8="0")
    for expected in ("100%", "GridWarning", "ConvergenceWarning", "lambda_1se", "LARS knots"):
        assert expected in printed


def test_default_integers_of_32_bits(monkeypatch):
    x, y = simulate()
    splitter = model_selection.TimeSeriesSplit(3)

    def answers():
        return [
            en.elnet(x, y, 0.5).residuals,
            en.lars_path(x, y).model(0).predict(x),
            en.elnet_cv(x, y, 0.5, measure="mae").oof_predictions,
            en.elnet_cv(x, y, 0.5, groups=np.arange(60) // 3, correction=True).cv_mean,
            en.elnet_cv(x, y, 0.5, cv=splitter).cv_mean,
            en.elnet_cv(x, x[:, 0], 0.5, cv=np.arange(60) % 3).coef(),
            en.elnet_cv(da.from_array(x, chunks=(20, -1)), y, 0.5).cv_mean,
            ElasticNetCV().fit(x, y).predict(x),
        ]

    def narrowed(function):
        def call(*arguments, **keywords):
            result = function(*arguments, **keywords)
            is_default = result.dtype == np.int64 and "dtype" not in keywords
            return result.astype(np.int32) if is_default else result

        return call

    expected = answers()
    for name in ("arange", "cumsum"):
        monkeypatch.setattr(np, name, narrowed(getattr(np, name)))
    for got, wanted in zip(answers(), expected, strict=True):
        assert_close(got, wanted, 1e-12)
