import inspect
import io
import pickle

import elnet_rs as en
import matplotlib.pyplot as plt
import numpy as np
import pandas as pd
import pytest
from helpers import assert_close, simulate


@pytest.fixture(autouse=True)
def close_figures():
    yield
    plt.close("all")


def test_the_path_names_its_main_variables_as_plain_text():
    x, y = simulate()
    names = [r"$\nosuch$ cost", "_hidden", "a_b $ c $", *"defgh"]
    fit = en.elnet(pd.DataFrame(x, columns=names), y, 1, standardize=True)
    given = plt.subplots()[1]
    ax = fit.plot(given, labels=3)
    assert ax is given
    assert ax.get_xscale() == "log"
    assert {text.get_text() for text in ax.texts} == set(names[:3])
    for text, line in zip(
        sorted(ax.texts, key=lambda t: t.get_color()),
        sorted(ax.lines[1:], key=lambda t: t.get_color()),
        strict=True,
    ):
        assert list(line.get_ydata()) == pytest.approx(
            (fit.coefficients[1:].T * x.std(0))[:, names.index(text.get_text())]
        )
    counts = [label.get_text() for label in ax.child_axes[0].get_xticklabels()]
    assert (counts[0], counts[-1]) == ("0", "8")
    ax.figure.savefig(io.BytesIO())


def test_the_cv_curve_marks_both_choices():
    cv = en.elnet_cv(*simulate(), [0.2, 1])
    ax = cv.plot()
    assert list(ax.containers[0].lines[0].get_ydata()) == list(cv.cv_mean)
    assert [line.get_xdata()[0] for line in ax.lines[-2:]] == [cv.lambda_opt, cv.lambda_1se]
    ax.figure.savefig(io.BytesIO())


def test_odd_paths_can_be_drawn():
    x, y = simulate()
    for fit in (
        en.lars_path(x, y),
        en.elnet(x, y, 1, lambdas=0.1),
        en.elnet(x, np.ones(60), 1),
        en.elnet(x, np.ones((60, 2)), 1),
        en.elnet(x, np.outer(y, np.arange(13)), 1, nlambda=5),
        en.elnet(x, y, 1, lambdas=[0, 1, 0.1]),
    ):
        ax = fit.plot()
        ax.figure.savefig(io.BytesIO())
        assert ax.xaxis_inverted()
    with pytest.raises(ValueError, match="every lambda is 0"):
        en.elnet(x, y, 1, lambdas=0).plot()


def test_the_path_of_a_cross_validation_marks_both_choices():
    cv = en.elnet_cv(*simulate(), 1)
    for ax in (cv.path.plot(), pickle.loads(pickle.dumps(cv.path)).plot(plt.subplots()[1])):
        assert [line.get_xdata()[0] for line in ax.lines[-2:]] == [cv.lambda_opt, cv.lambda_1se]
        ax.figure.savefig(io.BytesIO())


def test_a_group_has_one_colour_and_one_name():
    groups = [r"$\nosuch$", None, r"$\nosuch$", *"bbbbb"]
    ax = en.elnet(*simulate(), 1, feature_groups=groups).plot()
    colours = [line.get_color() for line in ax.lines[1:]]
    lines = {text.get_text(): colours.count(text.get_color()) for text in ax.texts}
    assert lines == {r"$\nosuch$": 2, "x1": 1, "b": 5}
    ax.figure.savefig(io.BytesIO())


def test_each_class_has_a_panel():
    x, y = simulate()
    classes = np.array([r"$\a$", "b", "c"])[np.digitize(y, [2, 4])]
    fit = en.elnet(x, classes, 1, family="multinomial", nlambda=9, lambda_min_ratio=0.1)

    def drawn(ax):
        names = [text.get_text() for text in sorted(ax.texts, key=lambda text: text.get_color())]
        lines = sorted(ax.lines[1:], key=lambda line: line.get_color())
        return [int(name[1:]) + 1 for name in names], [line.get_ydata() for line in lines]

    figure = fit.plot().figure
    figure.savefig(io.BytesIO())
    assert [ax.get_title() for ax in figure.axes] == [f"Class: {name}" for name in fit.classes]
    for k, ax in [*enumerate(figure.axes), (1, fit.plot(output="b"))]:
        rows, lines = drawn(ax)
        assert_close(lines, fit.coefficients[rows, k])
    rows, lines = drawn(fit.plot(plt.subplots()[1]))
    assert_close(lines, np.linalg.norm(fit.coefficients[rows], axis=1))
    with pytest.raises(ValueError, match="'d' is none of"):
        fit.plot(output="d")


def test_the_cv_curve_has_a_line_for_each_share():
    ax = en.elnet_cv(*simulate(), 1, relax=[0, 1]).plot()
    legend = [text.get_text().split(",")[0] for text in ax.get_legend().get_texts()]
    assert {"relax = 0", "relax = 1"} < set(legend)


@pytest.mark.parametrize("kind", [en.ElnetFit, en.ElnetCV, en.LarsPath, en.Stability])
def test_the_signature_of_plot_can_be_read(kind):
    assert "ax" in inspect.signature(kind.plot).parameters
