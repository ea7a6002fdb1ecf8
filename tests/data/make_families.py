"""Writes families.json: the peers' answers for every family, on one small simulated table.

After `make peers`, run `PYTHONPATH=tests python tests/data/make_families.py <a Python with cvxpy>`.
It prints each answer's KKT error. Weights and factors have mean 1, so no peer rescales them.
"""

import json
import subprocess
import sys
from pathlib import Path

import numpy as np
from family_calls import stored_problem
from family_judge import Judge
from scipy.special import expit

HERE = Path(__file__).resolve().parent
PEERS = HERE.parent.parent / ".peers"
SEED, N, P, FOLDS = 2718, 120, 8, 4
BOUNDS = ["lower", "upper"]


def simulate(rng):
    def mean_one(size, spread):
        half = rng.uniform(0, spread, size // 2).round(2)
        return rng.permutation(np.r_[1 + half, 1 - half])

    z = 0.8 * rng.normal(size=(N, P)) + 0.6 * rng.normal(size=(N, 1))
    etas = z[:, :4] @ rng.normal(0, 0.5, (4, 4))
    eta = z[:, :4] @ [0.7, -0.6, 0.4, 0.3]
    time = np.ceil(8 * rng.exponential(np.exp(-eta)))
    event = rng.random(N) < 0.7
    claims = rng.poisson(np.exp(eta / 2))
    data = {
        "x": z * rng.uniform(0.5, 2, P) + rng.normal(0, 0.5, P),
        "folds": 1 + np.arange(N) // (N // FOLDS),
        # Of mean 1 in every fold, since glmnet rescales those of each training set.
        "weights": np.concatenate([mean_one(N // FOLDS, 0.8) for _ in range(FOLDS)]),
        "offset": rng.normal(0, 0.4, N),
        "offsets": rng.normal(0, 0.4, (N, 3)),
        "penalty_factor": np.r_[0, 2, mean_one(P - 2, 0.6)],
        "lower": -rng.uniform(0.1, 0.4, P),
        "upper": rng.uniform(0.1, 0.4, P),
        "strata": rng.integers(3, size=N),
        "feature_groups": (groups := np.array([2, 0, 1, 2, 3, 0, 2, 1])),
        "group_factor": np.array([1.5, 0, 0.7, 1.2])[groups],
        "numbers": 1 + 2 * eta + rng.standard_t(2, N),
        "responses": 2 * etas[:, :3] + rng.normal(size=(N, 3)) * [1, 2, 0.5],
        "binary": 1 * (rng.random(N) < expit(1.5 * eta)),
        "shares": rng.binomial(5, expit(eta)) / 5,
        "counts": rng.poisson(np.exp(0.5 + 0.7 * eta)),
        "amounts": 0.01 + rng.gamma(3, np.exp(eta) / 3),
        "costs": rng.gamma(2 * claims, 0.5),
        "classes": (etas + rng.gumbel(size=(N, 4)))[:, :3].argmax(1),
        "four_classes": (etas + rng.gumbel(size=(N, 4))).argmax(1),
        "times": np.c_[time, event],
        "spells": np.c_[np.floor(time * rng.random(N) * (rng.random(N) < 0.6)), time, event],
    }
    return {name: values.round(3).tolist() for name, values in data.items()}


def run(peer, family, y, uses=(), alpha=0.5, standardize=False, more=None, **settings):
    """`uses` names the arguments that are given; "a=b" takes argument a from the entry b."""
    arrays = {"y": y} | {use.split("=")[0]: use.split("=")[-1] for use in uses}
    flags = [f"{key}={value}" for key, value in settings.items()]
    words = [peer, family, y, *flags, *list(arrays)[1:], f"{alpha}", f"{standardize}"]
    return {
        "name": "-".join(words),
        "peer": peer,
        "arrays": arrays,
        "settings": {"family": family, "alpha": alpha, "standardize": standardize, **settings},
        "lambdas": [0] if peer in ("glm", "survival") else [0.2, 0.08, 0.03, 0.004],
        **(more or {}),
    }


def variants(peer, family, y, given=(), offset="offset", factor="penalty_factor", **settings):
    bounded = peer != "adelie" and y != "responses" and not settings.get("grouped")
    plain = scaled = ["weights", offset, factor, *BOUNDS * bounded]
    # glmnet fails to converge on these two with everything at once.
    if family == "gamma":
        scaled = ["weights", offset, factor]
    if family == "multinomial" and bounded:
        plain, scaled = ["weights", offset, *BOUNDS], ["weights", offset, factor]
    for uses, alpha, standardize in (
        ([], 1, False),
        (["weights"], 0, "x"),
        ([offset, factor], 0.5, False),
        (plain, 0.5, False),
        (scaled, 0.8, "x"),
    ):
        yield run(peer, family, y, [*given, *uses], alpha, standardize, **settings)
    if family != "cox":
        yield run(peer, family, y, [*given, "weights"], intercept=False, **settings)


def runs():
    for family, y in (("binomial", "binary"), ("poisson", "counts"), ("gamma", "amounts")):
        yield from variants("glmnet", family, y)
        yield run("glm", family, y)
        yield run("glm", family, y, ["weights", "offset"])
    yield run("glmnet", "gaussian", "numbers", ["weights", "offset"], standardize=True)
    yield run("glm", "binomial", "shares", ["weights"])
    yield from variants("glmnet", "gaussian", "responses", offset="offset=offsets")
    for grouped in (False, True):
        settings = {"offset": "offset=offsets", "grouped": grouped}
        yield from variants("glmnet", "multinomial", "classes", **settings)
    yield run("glmnet", "multinomial", "four_classes", alpha=1)
    curves = {"curves": 6, "times": [0.5, 1, 2.5, 4, 9, 20, 1000]}
    for ties in ("efron", "breslow"):
        for y, given in (
            ("times", []),
            ("times", ["strata"]),
            ("spells", []),
            ("spells", ["strata"]),
        ):
            yield from variants("glmnet", "cox", y, given, ties=ties)
            for uses in ([], ["weights", "offset"]):
                yield run("survival", "cox", y, [*given, *uses], more=curves, ties=ties)
    yield from variants("glum", "tweedie", "costs", power=1.5)
    # glum stalls at a KKT error of 4e-6 on powers such as 1.2, which float32 does not hold.
    yield run("glum", "tweedie", "costs", ["weights", "offset"], 0.3, "x", power=1.25)
    yield from variants("cvxpy", "huber", "numbers", delta=0.8)
    yield run("cvxpy", "huber", "numbers", ["weights", "offset"], standardize=True, delta=2.5)
    for family, y in (("gaussian", "numbers"), ("binomial", "binary")):
        factor = "penalty_factor=group_factor"
        yield from variants("adelie", family, y, ["feature_groups"], factor=factor)
    for family, y in (("gaussian", "numbers"), ("binomial", "binary"), ("poisson", "counts")):
        yield run("relax", family, y, alpha=1)
        yield run("relax", family, y, ["weights", "offset"], 1, "x")
    for family, y, measures, offset in (
        ("binomial", "binary", ["deviance", "error", "auc"], "offset"),
        ("poisson", "counts", ["deviance"], "offset"),
        ("multinomial", "classes", ["deviance", "error"], "offset=offsets"),
        ("cox", "times", ["deviance"], "offset"),
    ):
        # cv.glmnet scores with Breslow's ties, whichever it fits with.
        ties = {"ties": "breslow"} if family == "cox" else {}
        yield run("cv", family, y, more={"measures": measures}, **ties)
        yield run("cv", family, y, ["weights", offset], 1, "x", {"measures": measures}, **ties)


def in_r(value):
    if isinstance(value, dict):
        return f"list({', '.join(f'{key}={in_r(part)}' for key, part in value.items())})"
    if isinstance(value, list):
        return f"{'rbind' if isinstance(value[0], list) else 'c'}({','.join(map(in_r, value))})"
    return str(value).upper() if isinstance(value, bool) else repr(value)


def answers(peer, jobs):
    if peer in ("glum", "adelie", "cvxpy"):
        python = sys.argv[1] if peer == "cvxpy" else PEERS / peer / "bin/python"
        command, text = [python, HERE / "families_peers.py", peer], json.dumps(jobs)
    else:
        calls = "".join(f"emit(by_{peer}({in_r(job)}))\n" for job in jobs)
        command, text = [PEERS / "r/bin/Rscript", "-"], (HERE / "families.R").read_text() + calls
    done = subprocess.run(command, input=text, stdout=subprocess.PIPE, text=True, check=True)
    return [json.loads(line) for line in done.stdout.splitlines() if line.startswith("{")]


def job(data, run):
    problem = vars(stored_problem(data, run)).items()
    given = {key: np.asarray(value).tolist() for key, value in problem if value is not None}
    extras = {key: run[key] for key in ("lambdas", "measures", "curves", "times") if key in run}
    return given | extras | {"folds": data["folds"]}


def record(run, answer, judge):
    """Adds the answer to the run, in the library's shapes."""
    shape = (P + 1, *[judge.k] * (judge.k > 1), -1)
    shapes = {"coefficients": shape, "relaxed": shape, "survival": (run.get("curves"), -1)}
    for key, values in answer.items():
        values = np.reshape(values, shapes.get(key, -1), order="F").astype(float)
        if key == "coefficients" and judge.problem.family == "multinomial":
            centre(values, judge.problem)
        run[key] = (values.round(11) + 0.0).tolist()


def centre(coefficients, problem):
    """Shifts over the classes that leave the objective as it is, and that glmnet leaves open."""
    if problem.lower is None and problem.penalty_factor is not None:
        free = 1 + np.flatnonzero(problem.penalty_factor == 0)
        coefficients[free] -= coefficients[free].mean(1, keepdims=True)
    if problem.lower is None and problem.alpha == 1 and not problem.grouped:
        coefficients[1:] -= np.median(coefficients[1:], axis=1, keepdims=True)


def main():
    data, everything = simulate(np.random.default_rng(SEED)), list(runs())
    for peer in dict.fromkeys(run["peer"] for run in everything):
        own = [run for run in everything if run["peer"] == peer]
        for run, answer in zip(own, answers(peer, [job(data, run) for run in own]), strict=True):
            judge = Judge(stored_problem(data, run))
            record(run, answer, judge)
            path = zip(run["lambdas"], np.moveaxis(run["coefficients"], -1, 0), strict=True)
            print(f"{max(judge.kkt(*each) for each in path):.0e} {run['name']}")
    stored = {"seed": SEED, "data": data, "runs": everything}
    (HERE / "families.json").write_text(json.dumps(stored, separators=(",", ":")) + "\n")


if __name__ == "__main__":
    main()
