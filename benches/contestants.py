"""Times one Python solver on the job in a folder, as laid out by contest.py.

It runs in a process of its own, and for adelie in another environment.
"""

import sys
import time
import warnings
from collections.abc import Callable
from pathlib import Path
from typing import Any

import numpy as np
import scipy.sparse as sp

# Runs the solver, and turns its result into p × L slopes.
Entry = tuple[Callable[[], Any], Callable[[Any], Any]]


def best_time(run: Callable[[], Any]) -> tuple[float, Any]:
    """The least time of as many runs as fit in 0.5 s (or of three, if they fit in 5 s), and a result."""
    times: list[float] = []
    while len(times) < 200 and (sum(times) < 0.5 or (len(times) < 3 and sum(times) < 5)):
        result = None
        began = time.perf_counter()
        result = run()
        times.append(time.perf_counter() - began)
    return min(times), result


def elnet_rs(x: Any, y: Any, alpha: float, lambdas: Any, tight: bool) -> Entry:
    import elnet_rs as en

    return (
        lambda: en.elnet(
            x, y, alpha, lambdas=lambdas, correction=False, residuals=False, threads=1
        ),
        lambda fit: fit.coefficients[1:],
    )


def adelie(x: Any, y: Any, alpha: float, lambdas: Any, tight: bool) -> Entry:
    import adelie as ad

    settings = {"tol": 1e-20, "max_iters": 10**9} if tight else {}

    def run() -> Any:
        matrix = ad.matrix.sparse(x) if sp.issparse(x) else x
        return ad.grpnet(
            matrix,
            ad.glm.gaussian(y),
            alpha=alpha,
            lmda_path=lambdas,
            early_exit=False,
            progress_bar=False,
            n_threads=1,
            **settings,
        )

    return run, lambda state: state.betas.toarray().T


def enet_path(x: Any, y: Any, alpha: float, lambdas: Any, tight: bool) -> Entry:
    from sklearn import linear_model

    settings: dict[str, Any] = {"tol": 1e-12, "max_iter": 10**7} if tight else {}
    if sp.issparse(x):
        settings.update(X_offset=np.asarray(x.mean(0)).ravel(), X_scale=np.ones(x.shape[1]))
    return lambda: linear_model.enet_path(
        x, y, l1_ratio=alpha, alphas=lambdas, **settings
    ), lambda path: path[1]


def lars_path(x: Any, y: Any, alpha: float, lambdas: Any, tight: bool) -> Entry:
    from sklearn import linear_model

    def run() -> Any:
        return linear_model.lars_path(
            x, y, method="lasso", Gram="auto", alpha_min=lambdas.min(), max_iter=10**6
        )

    def on_grid(path: Any) -> Any:
        return np.array([np.interp(lambdas, path[0][::-1], slope[::-1]) for slope in path[2]])

    return run, on_grid


def main(name: str, folder: Path) -> None:
    warnings.simplefilter("ignore")
    job = dict(line.split(": ") for line in (folder / "job.txt").read_text().splitlines())
    x, y, lambdas = (np.fromfile(folder / part) for part in ("x", "y", "lambdas"))
    if (folder / "indptr").exists():
        indices, indptr = (
            np.fromfile(folder / part).astype(np.int32) for part in ("indices", "indptr")
        )
        x = sp.csc_matrix((x, indices, indptr), (len(y), len(indptr) - 1))
    else:
        x = x.reshape(-1, len(y)).T
    run, slopes = globals()[name](x, y, float(job["alpha"]), lambdas, job["tight"] == "True")
    seconds, result = best_time(run)
    np.array(seconds).tofile(folder / "seconds")
    np.pad(slopes(result), ((1, 0), (0, 0))).T.tofile(folder / "answer")


if __name__ == "__main__":
    main(sys.argv[1], Path(sys.argv[2]))
