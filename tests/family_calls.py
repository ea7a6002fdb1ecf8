"""From the judge's description of a problem to a call of the library."""

import json

import numpy as np
from family_judge import Problem

ARRAYS = ("weights", "offset", "penalty_factor", "lower", "upper", "feature_groups", "strata")


def arguments(problem):
    """The keywords of `elnet` and `elnet_cv`, besides x, y, α and λ."""
    import elnet_rs as en

    family = {
        "tweedie": lambda: en.Tweedie(problem.power),
        "huber": lambda: en.Huber(problem.delta),
        "multinomial": lambda: en.Multinomial(grouped=True) if problem.grouped else "multinomial",
        "cox": lambda: "cox" if problem.ties == "efron" else en.Cox(ties=problem.ties),
    }.get(problem.family, lambda: problem.family)()
    given = {name: value for name in ARRAYS if (value := getattr(problem, name)) is not None}
    if not problem.intercept:
        given["intercept"] = False
    return {"family": family, "standardize": problem.standardize, "correction": False, **given}


def stored_problem(data, run):
    """A run of families.json, whose `arrays` name an entry of `data` for each argument."""
    arrays = {argument: np.array(data[name]) for argument, name in run["arrays"].items()}
    return Problem(np.array(data["x"]), **arrays, **run["settings"])


def stored_runs(file):
    """Each run of the file as (name, problem, run)."""
    stored = json.loads(file.read_text())
    return [(run["name"], stored_problem(stored["data"], run), run) for run in stored["runs"]]
