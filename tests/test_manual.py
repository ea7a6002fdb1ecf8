"""The examples, and every Python block of the manual, run as they stand."""

import re
import runpy
import shutil

import elnet_rs as en
import elnet_rs.sklearn
import matplotlib.pyplot as plt
import pytest
from helpers import FIXTURES, ROOT, assert_close

PAGES = [
    page
    for page in (ROOT / "README.md", *sorted((ROOT / "docs").glob("*.md")))
    if "```python" in page.read_text("utf-8")
]


@pytest.fixture(autouse=True)
def in_scratch_folder(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    yield
    plt.close("all")


def example(name):
    return runpy.run_path(str(ROOT / "examples" / f"{name}.py"))


@pytest.mark.filterwarnings("error::UserWarning")
@pytest.mark.parametrize("page", PAGES, ids=lambda page: page.name)
def test_page(page):
    """The blocks of a page share their variables, and make their own assertions."""
    blocks = re.findall(r"```python\n(.*?)```", page.read_text("utf-8"), re.DOTALL)
    variables = {}
    shutil.copytree(FIXTURES, "tests/data")
    for block in blocks:
        exec(compile(block, page.name, "exec"), variables)
    assert blocks


@pytest.mark.parametrize("module", [en, elnet_rs.sklearn], ids=lambda module: module.__name__)
def test_the_reference_has_every_public_name(module):
    """Once in the tables, which are read unbuilt, and once as an entry for mkdocstrings."""
    page = (ROOT / "docs" / "api.md").read_text("utf-8")
    tables = page[: page.index("\n::: ")]
    listed = set(re.findall(r"`(\w+)[`(]", tables))
    entries = set(re.findall(rf"^::: {module.__name__}\.(\w+)$", page, re.MULTILINE))
    assert set(module.__all__) - listed == set()
    assert set(module.__all__) == entries


def test_train(tmp_path, capsys):
    """What it prints is what `serve.rs` must print for the record of its command line."""
    example("train")
    served = en.Model.from_json((tmp_path / "model.json").read_text("utf-8"))
    [probability] = served.predict({"age": 41, "plan": "family"})
    assert float(capsys.readouterr().out) == probability
    assert 0.2 < probability < 0.45


def test_demo(capsys):
    cv = example("demo")["cv"]
    assert 53 < cv.cv_mean.min() < 56
    assert "bmi" in capsys.readouterr().out


def test_pense_manual(tmp_path):
    variables = example("pense_manual")
    assert 1 < variables["rmspe"].min() < 1.6
    assert variables["difference"] < 1e-5
    assert (tmp_path / "pense_manual.png").exists()


def test_orthogonal_limits():
    slopes = example("orthogonal_limits")["slopes"]
    assert_close([slopes[0], slopes[1]], [[0.8, -0.4, 0.4 / 3], [0.7, -0.1, 0]], 1e-12)


def test_adaptive_lasso():
    assert list(example("adaptive_lasso")["selected"]) == [0, 1, 2, 3]
