"""Each estimator and path function of elnet_rs.sklearn, timed beside scikit-learn's, on Linux."""

import argparse
import math
import multiprocessing
import os
import signal
import time
import warnings
from collections.abc import Callable, Iterator
from functools import partial
from multiprocessing.connection import Connection
from typing import Any, NamedTuple

import cases
import elnet_rs.sklearn as ours
import numpy as np
from elnet_rs._arrays import is_sparse
from race import RESULTS, milliseconds, table
from sklearn import linear_model
from threadpoolctl import threadpool_limits  # type: ignore[import-untyped]

INPUTS = {
    "small dense": partial(cases.gaussian, 200, 20, 0.3, 1, k=5),
    "small sparse": partial(cases.tf_idf, 200, 300, 15, 2),
    "large dense": partial(cases.gaussian, 10000, 200, 0.3, 3),
    "large sparse": partial(cases.tf_idf, 5000, 5000, 40, 4),
}
# CPU seconds for one fit.
SECONDS_ALLOWED = 1.5
# What elnet-rs promises. scikit-learn need not match the digits that it gives beyond that.
ACCURACY = 1e-7
TOLERANCES = (1e-6, 1e-8, 1e-10, 1e-12, 1e-14)


class Entry(NamedTuple):
    """An estimator or a path function, with what it is given."""

    name: str
    target: str
    settings: dict[str, Any]
    # scikit-learn's solvers to try at equal accuracy, of which the fastest counts.
    solvers: tuple[str | None, ...] = (None,)


class Result(NamedTuple):
    seconds: float
    kkt: float

    def __str__(self) -> str:
        if math.isinf(self.seconds):
            return f"over {milliseconds(SECONDS_ALLOWED)}"
        return f"{milliseconds(self.seconds)} ({self.kkt:.0e})"


OUT_OF_TIME = Result(math.inf, math.inf)


def targets(x: Any, raw: Any) -> dict[str, Any]:
    rng, n = np.random.default_rng(0), len(raw)
    y = (raw - raw.mean()) / raw.std()
    other = x @ (rng.standard_normal(x.shape[1]) * (rng.random(x.shape[1]) < 0.2))
    tasks = np.column_stack([y, (other - other.mean()) / other.std(), -y / 2])
    return {
        "numbers": y,
        "tasks": tasks + rng.normal(0, 0.5, tasks.shape),
        "2 classes": (2 * y + rng.logistic(size=n) > 0).astype(int),
        "3 classes": (2 * tasks + rng.gumbel(size=tasks.shape)).argmax(axis=1),
        "counts": rng.poisson(np.exp(y / 2)).astype(float),
        "amounts": rng.gamma(2, np.exp(y / 2) / 2),
        "claims": rng.gamma(2 * rng.poisson(np.exp(y / 2)), 0.5),
    }


def entries(x: Any, y: Any) -> Iterator[Entry]:
    """The penalties suit the scale of x: on text, the default `alpha=1` leaves nothing to fit."""
    top = float(np.abs(x.T @ y).max() / len(y))
    grid, ridge = {"alphas": 30, "eps": 0.03}, {"alpha": 1 / len(y)}
    # A Cholesky factor of thousands of columns has no chance.
    dense_newton = ("newton-cholesky",) * (x.shape[1] < 1000)
    smooth, logistic = ("lbfgs", *dense_newton), ("lbfgs", "newton-cg", *dense_newton)
    yield Entry("ElasticNet", "numbers", {"alpha": top / 20})
    yield Entry("Lasso", "numbers", {"alpha": top / 20})
    yield Entry("ElasticNetCV", "numbers", grid)
    yield Entry("LassoCV", "numbers", grid)
    yield Entry("enet_path", "numbers", grid)
    yield Entry("lasso_path", "numbers", grid)
    yield Entry("MultiTaskElasticNet", "tasks", {"alpha": top / 10})
    yield Entry("MultiTaskElasticNetCV", "tasks", grid)
    yield Entry("LogisticRegression", "2 classes", {}, logistic)
    yield Entry("LogisticRegression", "3 classes", {}, logistic)
    lasso = {"l1_ratio": 1, "alpha": top * len(y) / 40, "random_state": 0}
    yield Entry("LogisticRegression", "2 classes", lasso, ("auto", "newton-cd", "saga"))
    yield Entry("LogisticRegressionCV", "2 classes", {}, logistic[1:])
    yield Entry("PoissonRegressor", "counts", ridge, smooth)
    yield Entry("GammaRegressor", "amounts", ridge, smooth)
    yield Entry("TweedieRegressor", "claims", ridge | {"power": 1.5}, smooth)


def violation(x: Any, errors: Any, slopes: Any, lam: float, ratio: float) -> float:
    """The worst KKT violation, from the n × K derivatives of the loss and the p × K slopes.

    It is over the L1 threshold; for ridge, over the root mean squares of the column and the errors.
    """
    pull = -(x.T @ errors) / len(errors) - lam * (1 - ratio) * slopes
    norms, l1 = np.linalg.norm(slopes, axis=1, keepdims=True), lam * ratio
    off = np.linalg.norm(pull - l1 * slopes / np.where(norms, norms, 1), axis=1)
    off = np.where(norms[:, 0], off, np.maximum(off - l1, 0))
    if l1:
        return float(off.max() / l1)
    squares = np.asarray((x.power(2) if is_sparse(x) else x**2).mean(axis=0)).ravel()
    return float((off / np.sqrt(np.mean(errors**2) * np.where(squares, squares, 1))).max())


def kkt(entry: Entry, fit: Any, x: Any, y: Any) -> float:
    """Computed without any solver. Of a cross-validation, only the chosen fit is checked."""
    if entry.name.endswith("_path"):
        (lambdas, path, _), ratio = fit, 1.0 if entry.name == "lasso_path" else 0.5
        errors = x @ path - y[:, None]
        return max(
            violation(x, errors[:, [k]], path[:, [k]], lam, ratio) for k, lam in enumerate(lambdas)
        )

    def parameter(name: str, default: float) -> float:
        value = getattr(fit, f"{name}_", getattr(fit, name, default))
        return float(np.ravel(value)[0] or 0)

    slopes = np.atleast_2d(fit.coef_).T
    if entry.name.startswith("Logistic"):
        errors = (fit.predict_proba(x) - (y[:, None] == fit.classes_))[:, -slopes.shape[1] :]
        lam = parameter("alpha", 1) / len(y)
    else:
        means, power = fit.predict(x), {"amounts": 2, "claims": 1.5}.get(entry.target, 1)
        errors = ((means - y) * means ** (1 - power)).reshape(len(y), -1)
        lam = parameter("alpha", 1)
    ratio = parameter("l1_ratio", float(entry.name == "LassoCV"))
    of_intercepts = np.abs(errors.mean(axis=0)).max() / np.sqrt(np.mean(errors**2))
    return max(violation(x, errors, slopes, lam, ratio), float(of_intercepts))


def cpu_time(run: Callable[[], Any]) -> tuple[float, Any]:
    """The least of a few runs, and a result. A run that takes too long ends the process."""
    times: list[float] = []
    while len(times) < 10 and sum(times) < 0.1:
        signal.setitimer(signal.ITIMER_PROF, SECONDS_ALLOWED)
        # The process's clock is coarse while that timer runs.
        began = time.thread_time()
        result = run()
        times.append(time.thread_time() - began)
    signal.setitimer(signal.ITIMER_PROF, 0)
    return min(times), result


def measure(library: Any, entry: Entry, x: Any, y: Any, **changes: Any) -> Result:
    """In a forked process, since nothing else can stop a solver in the middle of a compiled loop."""

    def work(out: Connection) -> None:
        call = partial(getattr(library, entry.name), **entry.settings | changes)
        is_path = entry.name.endswith("_path")
        seconds, fit = cpu_time(lambda: call(x, y) if is_path else call().fit(x, y))
        out.send(Result(seconds, kkt(entry, fit, x, y)))

    receiver, sender = multiprocessing.Pipe(duplex=False)
    child = multiprocessing.get_context("fork").Process(target=work, args=(sender,))
    child.start()
    child.join()
    if child.exitcode not in (0, -signal.SIGPROF):
        raise RuntimeError(f"{entry.name} failed")
    result: Result = receiver.recv() if receiver.poll() else OUT_OF_TIME
    return result


def at_accuracy(entry: Entry, x: Any, y: Any, wanted: float) -> Result:
    """scikit-learn's fastest run that is as accurate as `wanted`; or else its most accurate."""
    results = []
    for solver in entry.solvers:
        changes: dict[str, Any] = {"max_iter": 10**6} | ({"solver": solver} if solver else {})
        for tol in TOLERANCES:
            results.append(measure(linear_model, entry, x, y, tol=tol, **changes))
            if results[-1].kkt <= wanted or results[-1] is OUT_OF_TIME:
                break
            # L-BFGS also stops on the objective, whatever its tolerance.
            if tol < 1e-9 and results[-1].kkt == results[-2].kkt:
                break
    if accurate := [result for result in results if result.kkt <= wanted]:
        return min(accurate)
    return OUT_OF_TIME if OUT_OF_TIME in results else min(results, key=lambda result: result.kkt)


def speedup(mine: Result, theirs: Result) -> str:
    if mine is OUT_OF_TIME:
        return "" if theirs is OUT_OF_TIME else f"< {theirs.seconds / SECONDS_ALLOWED:.2g}x"
    ratio = min(theirs.seconds, SECONDS_ALLOWED) / mine.seconds
    return f"{'> ' * (theirs is OUT_OF_TIME)}{float(f'{ratio:.2g}'):g}x"


def lines(names: list[str]) -> Iterator[list[str]]:
    for label, make in INPUTS.items():
        x, raw = make()
        # The layouts that users have: rows together.
        x, ys = x.tocsr() if is_sparse(x) else np.ascontiguousarray(x), targets(x, raw)
        for entry in entries(x, ys["numbers"]):
            if names and entry.name not in names:
                continue
            y = ys[entry.target]
            mine, default = measure(ours, entry, x, y), measure(linear_model, entry, x, y)
            wanted = ACCURACY if mine is OUT_OF_TIME else max(mine.kkt, ACCURACY)
            settled = default is OUT_OF_TIME or default.kkt <= wanted
            tight = default if settled else at_accuracy(entry, x, y, wanted)
            kind = ", lasso" * ("l1_ratio" in entry.settings)
            name = entry.name + f", {entry.target}{kind}" * entry.target.endswith("classes")
            line = [name, label, str(mine), str(tight), speedup(mine, tight)]
            line += [str(default), speedup(mine, default)]
            print(*line, sep=" | ", flush=True)
            yield line


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("names", nargs="*", help="estimators or path functions; by default, all")
    names = parser.parse_args().names
    warnings.simplefilter("ignore")
    header = ["estimator", "input", "elnet-rs", "scikit-learn, as accurate", "speed-up"]
    header += ["scikit-learn, default", "speed-up"]
    # Not every estimator has `n_jobs`, and on one core none starts a thread.
    os.sched_setaffinity(0, {max(os.sched_getaffinity(0))})
    with threadpool_limits(1):
        text = "CPU milliseconds (KKT error):\n\n" + table(header, list(lines(names)))
    RESULTS.mkdir(exist_ok=True)
    (RESULTS / "estimators.md").write_text(text, encoding="utf-8")


if __name__ == "__main__":
    main()
