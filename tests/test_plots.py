import io

import elnet_rs as en
import matplotlib.pyplot as plt
import numpy as np
import pandas as pd
import pytest
from helpers import simulate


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
        en.elnet(x, y, 1, lambdas=[0, 1, 0.1]),
    ):
        ax = fit.plot()
        ax.figure.savefig(io.BytesIO())
        assert ax.xaxis_inverted()
    with pytest.raises(ValueError, match="every lambda is 0"):
        en.elnet(x, y, 1, lambdas=0).plot()
