"""Runs any solver on a job, in a process of its own with one thread and a time limit."""

import functools
import os
import shutil
import subprocess
import sys
import tempfile
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np
import scipy.sparse as sp

HERE = Path(__file__).resolve().parent
PEERS = HERE.parent / ".peers"
# For one contestant on one job: its start-up and all of its runs.
SECONDS_ALLOWED = 25


class Run(NamedTuple):
    seconds: float
    # (p + 1) × K × L coefficients in column order; for cross-validation, the mean errors.
    answer: Any


@functools.cache
def command(name: str) -> list[str] | None:
    """How to start a contestant; `None` if it is not installed."""
    if name == "glmnet":
        program = shutil.which("Rscript", path=f"{PEERS / 'r/bin'}{os.pathsep}{os.environ['PATH']}")
        arguments, probe = [str(HERE / "glmnet.R")], ["-e", "library(glmnet)"]
    else:
        apart = name in ("adelie", "glum")
        program = shutil.which(PEERS / name / "bin/python") if apart else sys.executable
        module = "sklearn" if name.endswith("_path") else name
        arguments, probe = [str(HERE / "contestants.py"), name], ["-c", f"import {module}"]
    if program is None or subprocess.run([program, *probe], capture_output=True).returncode:
        return None
    return [program, *arguments]


def write(
    folder: Path,
    x: Any,
    alpha: float,
    *,
    family: str = "gaussian",
    grouped: bool = False,
    relax: bool = False,
    tight: bool = False,
    standardize: bool = False,
    intercept: bool = True,
    **vectors: Any,
) -> None:
    """Stores a job for R, Python and Rust, with x and the vectors as raw float64 in column order."""
    job = {"alpha": alpha, "tight": tight, "standardize": standardize, "intercept": intercept}
    job |= {"rows": x.shape[0], "family": family, "grouped": grouped, "relax": relax}
    if sp.issparse(x):
        vectors.update(x=x.data, indices=x.indices, indptr=x.indptr)
    else:
        vectors.update(x=x)
    folder.mkdir(parents=True, exist_ok=True)
    (folder / "job.txt").write_text("".join(f"{key}: {value}\n" for key, value in job.items()))
    for part, values in vectors.items():
        if values is not None:
            np.asarray(values, float).ravel(order="F").tofile(folder / part)


def run(
    contestant: list[str],
    x: Any,
    alpha: float,
    *,
    seconds_allowed: float = SECONDS_ALLOWED,
    **job: Any,
) -> Run | None:
    """`None` if it ran out of time. `job` has `y`, `lambdas` and further arguments of `write`."""
    one_thread = dict.fromkeys(("OMP_NUM_THREADS", "OPENBLAS_NUM_THREADS", "MKL_NUM_THREADS"), "1")

    with tempfile.TemporaryDirectory() as name:
        folder = Path(name)
        write(folder, x, alpha, **job)
        try:
            subprocess.run(
                [*contestant, name],
                env=os.environ | one_thread,
                timeout=seconds_allowed,
                check=True,
            )
        except subprocess.TimeoutExpired:
            return None
        return Run(np.fromfile(folder / "seconds")[0], np.fromfile(folder / "answer"))
