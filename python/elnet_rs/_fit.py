"""Paths: on a grid of λ, and through the knots of LARS."""

from collections.abc import Mapping
from typing import Any, Literal

import numpy as np

from ._arguments import set_up, warm_start
from ._checks import mix, number
from ._chosen import require_own_scaling
from ._families import Family
from ._grid import Grid
from ._lars_result import LarsPath
from ._options import Options, en_options_aug_lars, resolve
from ._report import Report, warn
from ._results import ElnetFit
from ._setup import Job


def elnet(
    x: Any,
    y: Any,
    alpha: float,
    *,
    family: str | Family = "gaussian",
    offset: Any = None,
    offset_test: Any = None,
    strata: Any = None,
    feature_groups: Any = None,
    feature_names: Any = None,
    relax: float = 0.0,
    nlambda: int = 100,
    lambdas: Any = None,
    lambda_min_ratio: float | None = None,
    weights: Any = None,
    intercept: bool = True,
    options: Options | None = None,
    xtest: Any = None,
    correction: bool | Literal["full"] | None = None,
    standardize: bool | Literal["x"] = False,
    penalty_factor: Any = None,
    lower: Any = None,
    upper: Any = None,
    max_nonzero: int | None = None,
    start: Any = None,
    residuals: bool = True,
    threads: int | None = None,
    progress: bool | None = None,
) -> ElnetFit:
    """Fit the elastic net at each λ of a path, exactly.

    It minimises, over the intercept b₀ and the slopes β within their bounds,

        (1/n) Σ wᵢ ℓ(yᵢ, offsetᵢ + b₀ + xᵢ·β)  +  λ Σ fⱼ { α|βⱼ| + (1 − α)/2 βⱼ² }

    where the loss ℓ(y, η) is (y − η)²/2, unless `family` names another.

    Args:
        x: n × p predictors: an array, a pandas or Polars frame, a SciPy sparse matrix, or a Dask
            array or frame. It is never modified. A categorical column becomes a dummy for each
            level, named `column=level`.
        y: The response, one value per row. A Gaussian y may have K columns, which share one
            choice of variables. For `"binomial"`, two labels of any type (the later in sorted or
            category order is 1) or shares from 0 to 1; for `"multinomial"`, labels; for `"cox"`,
            the columns (time, event) or (start, stop, event), or a record array of them.
        alpha: The mix: 0 is ridge and 1 the lasso.
        family: `"gaussian"`, `"binomial"`, `"poisson"`, `"gamma"`, `"huber"`, `"multinomial"` or
            `"cox"`; or `Tweedie(power)`, `Huber(delta)`, `Multinomial(grouped)` or `Cox(ties)`.
        offset: A known part of the linear predictor, such as the logarithm of exposure: one
            number per row, or n × K for K outputs, where a frame's columns are matched with the
            classes or responses that they name. Predictions then need one too.
        offset_test: That of `xtest`.
        strata: For Cox's model, a label per row. Each stratum has a baseline hazard of its own.
        feature_groups: Columns that enter and leave together: a label per column (`None` stands
            alone), a dict of lists of columns, or `"categories"` for a group per categorical
            column. With b its slopes, a group g costs λ f √|g| { α‖b‖ + (1 − α)/2 ‖b‖² }.
        feature_names: Names for the columns of an array or a sparse matrix.
        relax: How far to move each solution towards the unpenalised fit on its non-zero columns,
            from 0 to 1. It is 1 − γ in glmnet's terms.
        nlambda: The size of the automatic grid, which is log-spaced downwards from λ_max.
        lambdas: One λ or many, in place of that grid. Results keep their order. A λ chosen by
            `elnet_cv` needs the `standardize` and `correction` that it was chosen with.
        lambda_min_ratio: The grid's last λ over its first. For one Gaussian response without
            groups the default is 1e-6 if n < p, else 1e-5 · 10^floor(log10(p/n)). Otherwise it is
            0.01 if n < p, else 1e-4.
        weights: One weight per row, used as given: they are not rescaled to sum to n.
        intercept: Whether to fit an unpenalised intercept.
        options: The solver: `en_options_auto()` (the default), `en_options_aug_lars()` or
            `en_options_dal()`.
        xtest: Rows to predict, for the result's `predictions`.
        correction: Whether to return Zou and Hastie's estimator, which undoes the ridge part's
            shrinkage, in place of the minimiser itself. `True` stops where no shrinkage is left;
            `"full"` applies the paper's factor whatever it does to the fit. It is for one Gaussian
            response without groups or `relax`, and there it is the default.
        standardize: `"x"` penalises each slope times its column's standard deviation. `True` also
            divides the ridge term by that of y, as glmnet does, in a Gaussian or a Huber fit.
            Slopes and bounds are always on the original scale.
        penalty_factor: The factors f, used as given: 0 leaves a column unpenalised and `inf`
            leaves it out. One number, one per column, or a dict or Series by column name. The
            name of a categorical column stands for all its dummies.
        lower: Lower bounds on the slopes, at most 0, in the same forms.
        upper: Upper bounds on the slopes, at least 0, in the same forms.
        max_nonzero: End the path before the first λ with more non-zero slopes than this.
        start: An earlier fit or model, or a vector of coefficients (with or without the
            intercept), to save time. Named columns are matched by name. LARS ignores it.
        residuals: Whether to compute the n × L residuals.
        threads: The most threads to use. The default is all cores, where that pays.
        progress: Whether to show a progress bar. By default one appears on a terminal or in a
            notebook after two seconds.

    Raises:
        ValueError: For a bad value, with its argument and place.
        TypeError: For input that does not hold real numbers.
        MemoryError: For work that does not fit in memory.
    """
    fit = fit_path(locals())
    warn(fit, fit.status, fit.message)
    return fit


def fit_path(arguments: Mapping[str, Any]) -> ElnetFit:
    """`elnet` of these arguments, without its warnings."""
    alpha, relax, lambdas = mix(arguments["alpha"]), arguments["relax"], arguments["lambdas"]
    if relax is True or not isinstance(relax, (int, float, np.number)):
        raise TypeError(
            f"relax must be one share from 0 to 1, not {relax!r}. elnet_cv chooses among several"
        )
    setup = set_up(arguments, alpha)
    grid = Grid.checked(
        lambdas, arguments["nlambda"], arguments["lambda_min_ratio"], setup.is_plain
    )
    require_own_scaling(lambdas, setup.settings, "elnet", alpha)
    report = Report(setup, arguments["xtest"], arguments["offset_test"])
    start, [share] = warm_start(arguments["start"], setup.data), setup.settings.relax

    def work() -> ElnetFit:
        problem = setup.problem()
        wanted = grid.of(problem, alpha)
        setup.progress.expect(len(wanted))
        path = setup.path(Job(problem, alpha, wanted, start))
        path = setup.finish(problem, path, path.lambdas * (1 - alpha), share)
        return report.fit(ElnetFit, problem, path, len(wanted), alpha=alpha, relax=share)

    return setup.run(work)


def lars_path(
    x: Any,
    y: Any,
    ridge: float = 0.0,
    *,
    feature_names: Any = None,
    weights: Any = None,
    intercept: bool = True,
    options: Options | None = None,
    xtest: Any = None,
    correction: bool | Literal["full"] = False,
    standardize: bool | Literal["x"] = False,
    penalty_factor: Any = None,
    lower: Any = None,
    upper: Any = None,
    max_nonzero: int | None = None,
    residuals: bool = True,
    threads: int | None = None,
    progress: bool | None = None,
) -> LarsPath:
    """Find every knot of the path in the L1 weight, and the order in which variables enter and leave.

    The penalty is `Σ fⱼ { λ|βⱼ| + ridge/2 βⱼ² }`, and λ runs from λ_max down to 0. Between two knots
    the solution is linear in λ. The other arguments are those of `elnet`, except that `options`
    must be LARS's, and `correction` is off by default.

    Args:
        x: n × p predictors.
        y: The response.
        ridge: The fixed ridge weight; 0 gives the lasso.
    """
    options = options or en_options_aug_lars()
    ridge = number(ridge, "ridge")
    if resolve(options).solver != "lars":
        raise ValueError("only LARS finds knots: options must come from en_options_aug_lars()")
    setup = set_up(locals(), 1.0)
    if not setup.is_plain:
        raise ValueError("y must be a vector or one column: the path of several has no knots")
    report = Report(setup, xtest)

    def work() -> LarsPath:
        problem = setup.problem()
        path, events = setup.knots(problem, ridge)
        knots = len(path.lambdas)
        path = setup.finish(problem, path, np.full(knots, ridge))
        return report.fit(
            LarsPath, problem, path, knots, alpha=1.0, ridge=ridge, _events=tuple(events)
        )

    fit = setup.run(work)
    warn(fit, fit.status, fit.message)
    return fit
