"""Times one Python solver on the job in a folder, as laid out by contest.py.

It runs in a process of its own, and for adelie and glum in another environment.
"""

import sys
import time
import warnings
from collections.abc import Callable
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np
import scipy.sparse as sp

TWEEDIE_POWER = 1.5
# Runs the solver, and turns its result into (p + 1) × L or (p + 1) × K × L coefficients.
Entry = tuple[Callable[[], Any], Callable[[Any], Any]]


class Job(NamedTuple):
    x: Any
    y: Any
    alpha: float
    lambdas: Any
    tight: bool = False
    family: str = "gaussian"
    grouped: bool = False
    offset: Any = None
    groups: Any = None


def best_time(run: Callable[[], Any]) -> tuple[float, Any]:
    """The least time of as many runs as fit in 0.5 s (or of three, if they fit in 5 s), and a result."""
    times: list[float] = []
    while len(times) < 200 and (sum(times) < 0.5 or (len(times) < 3 and sum(times) < 5)):
        result = None
        began = time.perf_counter()
        result = run()
        times.append(time.perf_counter() - began)
    return min(times), result


def keywords(job: Any) -> dict[str, Any]:
    """Those of our timed call. `job` is a `Job`, or a problem with the same fields."""
    import elnet_rs as en

    family = job.family
    if family == "tweedie":
        family = en.Tweedie(TWEEDIE_POWER)
    elif family == "multinomial":
        family = en.Multinomial(grouped=job.grouped)
    model = {"family": family, "offset": job.offset, "feature_groups": job.groups}
    return {"lambdas": job.lambdas, "correction": False, "residuals": False, "threads": 1, **model}


def elnet_rs(job: Job) -> Entry:
    import elnet_rs as en

    settings = keywords(job)
    return lambda: en.elnet(job.x, job.y, job.alpha, **settings), lambda fit: fit.coefficients


def adelie(job: Job) -> Entry:
    import adelie as ad

    (n, p), y = job.x.shape, job.y
    if job.family == "multinomial":
        y = 1.0 * (y[:, None] == np.unique(y))
    k = y.shape[1] if job.grouped else 1
    settings: dict[str, Any] = {"tol": 1e-20, "max_iters": 10**9} if job.tight else {}
    if job.tight and job.family != "gaussian":
        settings.update(irls_tol=1e-16)
    if job.groups is not None:
        settings.update(groups=np.unique(job.groups, return_index=True)[1])

    def loss() -> Any:
        if job.family == "cox":
            return ad.glm.cox(np.zeros(n), y[:, 0].copy(), y[:, 1].copy())
        name = "multigaussian" if job.family == "gaussian" and k > 1 else job.family
        return getattr(ad.glm, name)(np.ascontiguousarray(y))

    def run() -> Any:
        return ad.grpnet(
            ad.matrix.sparse(job.x) if sp.issparse(job.x) else job.x,
            loss(),
            alpha=job.alpha,
            # adelie divides the loss by K, and weights a group by √K.
            lmda_path=job.lambdas / k**1.5,
            offsets=job.offset,
            intercept=job.family != "cox",
            early_exit=False,
            progress_bar=False,
            n_threads=1,
            **settings,
        )

    def coefficients(state: Any) -> Any:
        path = np.c_[state.intercepts, state.betas.toarray()]
        return path.T.reshape(p + 1, k, -1)

    return run, coefficients


def glum(job: Job) -> Entry:
    from glum import GeneralizedLinearRegressor, TweedieDistribution

    model = GeneralizedLinearRegressor(
        family=TweedieDistribution(TWEEDIE_POWER) if job.family == "tweedie" else job.family,
        link="logit" if job.family == "binomial" else "log",
        alpha=list(job.lambdas),
        alpha_search=True,
        l1_ratio=job.alpha,
        **({"gradient_tol": 1e-10, "max_iter": 1000} if job.tight else {}),
    )
    return (
        lambda: model.fit(job.x, job.y, offset=job.offset),
        lambda fit: np.c_[fit.intercept_path_, fit.coef_path_].T,
    )


def enet_path(job: Job) -> Entry:
    from sklearn import linear_model

    x = job.x
    settings: dict[str, Any] = {"tol": 1e-12, "max_iter": 10**7} if job.tight else {}
    if sp.issparse(x):
        settings.update(X_offset=np.asarray(x.mean(0)).ravel(), X_scale=np.ones(x.shape[1]))
    return lambda: linear_model.enet_path(
        x, job.y, l1_ratio=job.alpha, alphas=job.lambdas, **settings
    ), lambda path: np.pad(path[1], ((1, 0), (0, 0)))


def lars_path(job: Job) -> Entry:
    from sklearn import linear_model

    def run() -> Any:
        return linear_model.lars_path(
            job.x, job.y, method="lasso", Gram="auto", alpha_min=job.lambdas.min(), max_iter=10**6
        )

    def on_grid(path: Any) -> Any:
        slopes = [np.interp(job.lambdas, path[0][::-1], slope[::-1]) for slope in path[2]]
        return np.pad(slopes, ((1, 0), (0, 0)))

    return run, on_grid


def read(folder: Path) -> Job:
    def numbers(part: str, dtype: type = float) -> Any:
        return np.fromfile(folder / part).astype(dtype) if (folder / part).exists() else None

    job = dict(line.split(": ") for line in (folder / "job.txt").read_text().splitlines())
    x, y, n = numbers("x"), numbers("y"), int(job["rows"])
    if (indptr := numbers("indptr", np.int32)) is not None:
        x = sp.csc_matrix((x, numbers("indices", np.int32), indptr), (n, len(indptr) - 1))
    else:
        x = x.reshape(-1, n).T
    return Job(
        x,
        y if len(y) == n else y.reshape(-1, n).T,
        float(job["alpha"]),
        numbers("lambdas"),
        job["tight"] == "True",
        job["family"],
        job["grouped"] == "True",
        numbers("offset"),
        numbers("groups", int),
    )


def main(name: str, folder: Path) -> None:
    warnings.simplefilter("ignore")
    run, coefficients = globals()[name](read(folder))
    seconds, result = best_time(run)
    np.array(seconds).tofile(folder / "seconds")
    coefficients(result).T.tofile(folder / "answer")


if __name__ == "__main__":
    main(sys.argv[1], Path(sys.argv[2]))
