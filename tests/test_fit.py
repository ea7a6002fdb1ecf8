"""The grid, the correction, and the fields of a fit."""

import dataclasses
import gc
import weakref

import elnet_rs as en
import numpy as np
import pytest
from helpers import assert_close, assert_optimal, data_set, random_settings, run_python, simulate


@pytest.mark.parametrize(
    ("shape", "ratio"), [((20, 30), 1e-6), ((30, 30), 1e-5), ((60, 8), 1e-6), ((900, 3), 1e-8)]
)
def test_default_grid(shape, ratio):
    x, y = simulate(*shape)
    top = np.abs((x - x.mean(0)).T @ y).max() / len(y) / 0.5
    np.testing.assert_allclose(
        en.elnet(x, y, 0.5, correction=False).lambdas,
        np.geomspace(top, top * ratio, 100),
        rtol=1e-12,
    )


@pytest.mark.parametrize("seed", range(40))
def test_the_grid_starts_where_the_first_slope_enters(seed, options):
    rng = np.random.default_rng(seed)
    n, p = rng.integers(8, 40, 2)
    x, y = simulate(n, p, seed)
    settings = random_settings(rng, n, p) | {
        "standardize": [False, "x", True][seed % 3],
        "options": options,
    }
    alpha, penalised = rng.choice([0.001, 0.3, 1]), settings.get("penalty_factor", np.ones(p)) > 0
    first = en.elnet(x, y, alpha, nlambda=1, **settings)
    assert not first.coefficients[1:][penalised].any()
    assert (
        en.elnet(x, y, alpha, lambdas=0.999 * first.lambdas, **settings)
        .coefficients[1:][penalised]
        .any()
    )


@pytest.mark.parametrize("standardize", [False, True])
@pytest.mark.parametrize("unit", [1e-6, 1e6])
def test_the_ridge_grid_starts_at_a_tenth_of_a_degree_of_freedom(standardize, unit):
    x, y = simulate()
    top = en.elnet(x, unit * y, 0, standardize=standardize, correction=False).lambdas[0]
    centred = (x - x.mean(0)) / (x.std(0) if standardize else 1)
    spectrum = np.linalg.eigvalsh(centred.T @ centred / len(y))
    assert 0.09 < (spectrum / (spectrum + top / (unit * y.std() if standardize else 1))).sum() < 0.1


def test_constant_y():
    fit = en.elnet(simulate()[0], np.full(60, 0.1), 0.5, standardize=True)
    assert fit.lambdas[0] == 1
    assert not fit.n_nonzero.any()
    assert not fit.r_squared.any()
    assert (fit.intercepts == 0.1).all()


def test_results_keep_the_order_of_lambdas(options):
    x, y = simulate()
    lambdas = np.array([0.01, 50, 0, 0.3, 0.01])
    fit = en.elnet(x, y, 0.5, lambdas=lambdas, correction=False, options=options)
    assert list(fit.lambdas) == list(lambdas)
    assert lambdas.flags.writeable
    assert_optimal(fit, x, y)


def test_max_nonzero_ends_the_path(options):
    x, y = simulate(30, 80)
    whole, short = (en.elnet(x, y, 1, max_nonzero=most, options=options) for most in (None, 6))
    end = np.argmax(whole.n_nonzero > 6)
    assert_close(short.coefficients, whole.coefficients[:, :end])
    assert short.status == 0
    assert f"after {end} of 100" in short.message
    with pytest.raises(ValueError, match="max_nonzero=1"):
        en.elnet(x, y, 1, lambdas=1e-3, max_nonzero=1, options=options)


def test_an_infinite_factor_leaves_a_column_out(options):
    x, y = simulate()
    fit = en.elnet(x, y, 0.5, lambdas=[1, 0], penalty_factor=[np.inf] + [1] * 7, options=options)
    assert_close(
        np.delete(fit.coefficients, 1, 0), en.elnet(x[:, 1:], y, 0.5, lambdas=[1, 0]).coefficients
    )
    assert not fit.coefficients[1].any()


def test_the_correction_on_unit_variance_is_the_papers():
    x, y = simulate()
    x = x / x.std(0)
    naive, fit = (en.elnet(x, y, 0.6, nlambda=10, correction=c) for c in (False, True))
    assert_close(fit.coefficients[1:], naive.coefficients[1:] * (1 + 0.4 * fit.lambdas), 1e-12)
    assert_close(fit.intercepts, y.mean() - x.mean(0) @ fit.coefficients[1:], 1e-12)
    assert (fit.optimality == naive.optimality).all()


@pytest.mark.parametrize("shape", [(60, 8), (15, 40)])
@pytest.mark.parametrize("standardize", [False, "x", True])
@pytest.mark.parametrize("intercept", [True, False])
def test_the_correction_in_general(shape, standardize, intercept):
    (n, p), (x, y) = shape, simulate(*shape)
    x[:, 2] *= 0.1
    w, factor, upper = (
        np.linspace(0.2, 3, n),
        np.linspace(0, 2, p),
        np.r_[np.inf, np.full(p - 1, 0.5)],
    )
    settings = {
        "weights": w,
        "penalty_factor": factor,
        "upper": upper,
        "standardize": standardize,
        "intercept": intercept,
    }
    naive, fit = (
        en.elnet(x, y, 0.5, lambdas=0.3, correction=c, xtest=x, **settings) for c in (False, True)
    )

    def spread(values, centred):
        return np.average((values - centred * np.average(values, 0, w)) ** 2, 0, w)

    s2 = spread(x, True) if standardize else 1
    m = 0.3 * 0.5 * factor * s2 / (np.sqrt(spread(y, intercept)) if standardize is True else 1)
    slopes = np.minimum(
        naive.coef(0.3)[1:] * (1 + m / (np.maximum(spread(x, intercept), s2) * w.mean())), upper
    )
    free = np.c_[np.full(n, float(intercept)), x[:, 0]]
    refitted = np.linalg.lstsq(
        np.sqrt(w)[:, None] * free, np.sqrt(w) * (y - x[:, 1:] @ slopes[1:]), rcond=None
    )[0]
    assert_close(fit.coef(0.3), np.r_[refitted, slopes[1:]], 1e-10)

    fitted = fit.intercepts + x @ fit.coefficients[1:]
    assert_close(fit.predictions, fitted, 1e-12)
    assert_close(fit.residuals, y[:, None] - fitted, 1e-12)
    assert_close(
        fit.r_squared, 1 - np.average(fit.residuals**2, 0, w) / spread(y, intercept), 1e-10
    )


@pytest.mark.parametrize("seed", range(8))
@pytest.mark.filterwarnings("ignore::elnet_rs.CorrectionWarning")
def test_the_correction_stops_where_the_training_error_is_least(seed):
    n, p = [(60, 20), (30, 80)][seed % 2]
    x, _ = simulate(n, p, seed, rho=0.8)
    rng = np.random.default_rng(seed)
    y, settings = x.mean(axis=1) + 0.2 * rng.normal(size=n), random_settings(rng, n, p)
    naive, fit, full = (
        en.elnet(x, y, 0.05, lambdas=[3, 1, 0.1], correction=c, **settings)
        for c in (False, True, "full")
    )
    w = settings.get("weights", np.ones(n))
    r, r_fit, r_full = (
        y[:, None] - each.intercepts - x @ each.coefficients[1:] for each in (naive, fit, full)
    )
    d = r - r_full
    share = np.clip(w @ (r * d) / (w @ d**2), 0, 1)
    assert share.min() < 0.9
    assert_close(fit.correction_share, share, 1e-9)
    assert_close(fit.coefficients, (1 - share) * naive.coefficients + share * full.coefficients)
    assert (w @ r_fit**2 <= w @ r**2 * (1 + 1e-12)).all()
    assert (full.correction_share == 1).all()


@pytest.mark.filterwarnings("error")
def test_default_ridge_never_fits_worse_than_the_uncorrected():
    x, y = simulate(50, 200, rho=0.8)
    corrected, naive = (en.elnet(x, y, 0, correction=c).predict(x) for c in (True, False))
    errors = [np.mean((y[:, None] - fitted) ** 2, axis=0) for fitted in (corrected, naive)]
    assert (errors[0] <= errors[1] + 1e-12 * y.var()).all()


def test_an_overshooting_correction_warns_once():
    x, _ = simulate(40, 30, rho=0.9)
    with pytest.warns(en.CorrectionWarning, match="correction=True or False") as caught:
        fit = en.elnet(x, x.sum(axis=1), 0.01, correction="full")
    assert len(caught) == 1
    assert fit.r_squared.min() < 0


@pytest.mark.filterwarnings("ignore::elnet_rs.CorrectionWarning")
def test_the_correction_stays_sane_on_raw_data():
    data = data_set("ames")
    assert np.abs(en.elnet(data["x"], data["y"], 0.5).residuals).max() < 100 * data["y"].std()


def test_a_fit_is_immutable_and_lets_go_of_x():
    x, y = simulate()
    fit, alive = en.elnet(x, y, 1, residuals=False), weakref.ref(x)
    del x
    gc.collect()
    assert alive() is None
    assert fit.residuals is None
    assert fit.predictions is None
    with pytest.raises(dataclasses.FrozenInstanceError):
        fit.alpha = 0
    for array in (fit.lambdas, fit.coefficients, fit.intercepts, fit.r_squared):
        with pytest.raises(ValueError, match="read-only"):
            array[0] = 0
    assert (fit.slopes.toarray() == fit.coefficients[1:]).all()
    assert (fit.n_nonzero == np.count_nonzero(fit.coefficients[1:], axis=0)).all()


def test_coef_predict_and_model():
    x, y = simulate()
    fit = en.elnet(x, y, 0.5, lambdas=[1, 0.1, 0.01])
    expected = fit.intercepts + x @ fit.coefficients[1:]
    assert_close(fit.predict(x), expected, 1e-12)
    assert_close(fit.predict(x, 0.1), expected[:, 1], 1e-12)
    assert_close(fit.predict(x, [0.01, 1]), expected[:, [2, 0]], 1e-12)
    assert_close(fit.model(0.1).predict(x[3]), expected[3, [1]], 1e-12)
    assert fit.predict(x[:0]).shape == (0, 3)
    assert (np.r_[fit.model(0.1).intercept, fit.model(0.1).slopes] == fit.coefficients[:, 1]).all()


def test_a_lambda_off_the_grid_shows_the_refit():
    x, y = simulate()
    weights = np.linspace(1, 2, 60)
    fit = en.elnet(x, y, 0.5, lambdas=[1, 0.1], standardize=True, weights=weights)
    with pytest.raises(ValueError, match="not on the grid") as caught:
        fit.coef(0.2)
    assert str(caught.value).endswith(
        "elnet(x, y, 0.5, lambdas=0.2, standardize=True, weights=weights)"
    )


def test_repr_is_short_and_says_how_the_fit_was_made():
    x, y = simulate()
    assert "(not standardised, corrected)" in repr(en.elnet(x, y, 1))
    text = repr(en.elnet(x, y, 1, standardize=True, correction=False))
    assert "(x and y standardised, not corrected)" in text
    assert len(text.splitlines()) == 3


def test_progress_is_shown_only_when_asked_for_or_on_a_slow_terminal(capsys, monkeypatch):
    x, y = simulate()
    monkeypatch.setattr("elnet_rs._progress.DELAY", 0)
    en.elnet(x, y, 1)
    assert capsys.readouterr().err == ""
    en.elnet_cv(x, y, 1, cv=3, progress=True)
    assert "400/400" in capsys.readouterr().err
    monkeypatch.setattr("sys.stderr.isatty", lambda: True)
    en.elnet(x, y, 1, progress=False)
    assert capsys.readouterr().err == ""
    en.elnet(x, y, 1)
    assert "100/100" in capsys.readouterr().err


def test_a_plain_fit_imports_nothing_heavy():
    code = """
        import sys
        en.elnet(np.eye(3), [1, 2, 3], 1)
        heavy = ("scipy", "narwhals", "tqdm", "matplotlib", "sklearn", "dask")
        print([name for name in heavy if name in sys.modules])
    """
    assert run_python(code) == "[]"


def test_a_missing_extra_says_how_to_install_it():
    code = """
        import sys
        sys.modules.update(matplotlib=None, sklearn=None)
        for attempt in (en.elnet(np.eye(3), [1, 2, 3], 1).plot, lambda: __import__("elnet_rs.sklearn")):
            try:
                attempt()
            except ImportError as error:
                print(error)
    """
    first, second = run_python(code).splitlines()
    assert 'pip install ".[plot]"' in first
    assert 'pip install ".[sklearn]"' in second


@pytest.mark.parametrize("solver", ["LARS", "cd", None])
def test_an_unknown_solver_is_refused(solver):
    with pytest.raises(ValueError, match="solver must be one of"):
        en.Options(solver, 1e-7, 2**30)


def test_large_arrays_are_worked_on_in_blocks_that_let_ctrl_c_in(monkeypatch):
    x, y = simulate()
    whole = en.elnet_cv(x, y, 0.5, measure="mae")
    sizes, subtract = [], np.subtract
    monkeypatch.setattr("elnet_rs._interrupts._ENTRIES", 200)
    monkeypatch.setattr(
        np, "subtract", lambda a, b, out: sizes.append(out.size) or subtract(a, b, out=out)
    )
    cv = en.elnet_cv(x, y, 0.5, measure="mae")
    assert max(sizes) <= 200
    assert_close(cv.path.residuals, y[:, None] - cv.path.predict(x), 1e-12)
    assert_close(cv.cv_mean, whole.cv_mean, 1e-12)
