//! Errors, options and results, between their Python and Rust forms.

use numpy::{IntoPyArray, PyArray1, PyReadonlyArray1, PyReadonlyArray2};
use pyo3::exceptions::{PyMemoryError, PyRuntimeError, PyValueError};
use pyo3::prelude::*;
use pyo3::types::{PyDict, PyTuple};

use crate::{Coefficients, Error, Options, Path, Solver, Split, Status};

pub type Floats<'py> = PyReadonlyArray1<'py, f64>;
pub type Columns<'py> = PyReadonlyArray2<'py, f64>;
pub type Indices<'py> = PyReadonlyArray1<'py, isize>;

pyo3::create_exception!(elnet_rs._core, NeedsPreciseMoments, PyRuntimeError);

impl From<Error> for PyErr {
    fn from(error: Error) -> Self {
        pyo3::import_exception!(elnet_rs._errors, InputValueError);
        pyo3::import_exception!(elnet_rs._errors, LengthError);
        match error {
            Error::Value { argument, row, column, value, requirement } => {
                let (finding, remark) =
                    (format!("has the value {value}"), format!(", but {requirement}"));
                InputValueError::new_err((argument, finding, remark, row, column))
            }
            Error::Scale { argument, column, too_large } => {
                let finding = format!(
                    "is too {} to square in float64",
                    if too_large { "large" } else { "small" }
                );
                InputValueError::new_err((argument, finding, ": rescale it", None::<usize>, column))
            }
            Error::Length { argument, found, expected, unit } => {
                LengthError::new_err((argument, found, expected, unit))
            }
            // The observer left the signal handler's exception on this thread.
            Error::Interrupted => Python::attach(PyErr::fetch),
            Error::NeedsPreciseMoments => NeedsPreciseMoments::new_err(error.to_string()),
            Error::OutOfMemory { .. } | Error::Threads(_) => {
                PyMemoryError::new_err(error.to_string())
            }
            _ => PyValueError::new_err(error.to_string()),
        }
    }
}

/// A negative index becomes a huge one, which the core then rejects.
pub fn unsigned(indices: &Indices) -> Vec<usize> {
    indices.as_array().iter().map(|&i| i as usize).collect()
}

pub fn signed(indices: impl IntoIterator<Item = usize>) -> Vec<isize> {
    indices.into_iter().map(|i| i as isize).collect()
}

/// A `Family` or a `Measure` from its JSON, so that serde alone has to know their names.
pub fn parse<T: serde::de::DeserializeOwned>(json: &str) -> PyResult<T> {
    serde_json::from_str(json).map_err(|error| PyValueError::new_err(error.to_string()))
}

/// `elnet_rs._splits.Split`
#[derive(FromPyObject)]
pub struct SplitParts<'py>(Option<Indices<'py>>, Indices<'py>);

impl SplitParts<'_> {
    pub fn rows(&self) -> Split {
        Split { train: self.0.as_ref().map(unsigned), test: unsigned(&self.1) }
    }
}

/// The fields of `elnet_rs.Options` that concern a path.
#[derive(FromPyObject)]
pub struct SolverOptions {
    solver: String,
    eps: f64,
    maxit: usize,
    use_gram: Option<bool>,
    eta_mult: f64,
    eta_start: Option<f64>,
}

impl SolverOptions {
    pub fn with_limit(&self, max_nonzero: Option<usize>) -> Options<'static> {
        let &Self {
            eps, maxit: max_iterations, use_gram, eta_mult: eta_multiplier, eta_start, ..
        } = self;
        let solver = match self.solver.as_str() {
            "lars" => Solver::Lars { use_gram },
            "dal" => Solver::Dal { max_iterations, eta_multiplier, eta_start },
            _ => Solver::ActiveSet { max_iterations },
        };
        Options { solver, eps, max_nonzero, start: None }
    }
}

/// `elnet_rs._models.Models`: intercepts, CSC parts of the slopes, and the numbers of columns and outputs.
#[derive(FromPyObject)]
pub struct Models<'py>(Floats<'py>, Indices<'py>, Indices<'py>, Floats<'py>, usize, usize);

impl Models<'_> {
    pub fn coefficients(&self) -> PyResult<Coefficients> {
        let Self(intercepts, starts, columns, values, n_columns, n_outputs) = self;
        let (columns, values) = (columns.as_slice()?, values.as_slice()?);
        let mut models = Coefficients::with_outputs(*n_columns, *n_outputs);
        for (&intercept, ends) in intercepts.as_slice()?.iter().zip(unsigned(starts).windows(2)) {
            let entries = columns.get(ends[0]..ends[1]).zip(values.get(ends[0]..ends[1]));
            let (columns, values) =
                entries.ok_or_else(|| PyValueError::new_err("the stored slopes are damaged"))?;
            models
                .push(intercept, columns.iter().map(|&j| j as usize).zip(values.iter().copied()))?;
        }
        Ok(models)
    }
}

pub fn models_tuple(py: Python<'_>, models: Coefficients) -> PyResult<Bound<'_, PyTuple>> {
    let (n_columns, n_outputs) = (models.n_columns(), models.n_outputs());
    let (intercepts, starts, columns, values) = models.into_parts();
    let (starts, columns) = (signed(starts).into_pyarray(py), signed(columns).into_pyarray(py));
    (intercepts.into_pyarray(py), starts, columns, values.into_pyarray(py), n_columns, n_outputs)
        .into_pyobject(py)
}

/// The values of `elnet_rs._status.Status`.
pub fn status_codes<'py>(py: Python<'py>, statuses: &[Status]) -> Bound<'py, PyArray1<u8>> {
    PyArray1::from_iter(py, statuses.iter().map(|&status| status as u8))
}

pub fn path_dict(py: Python<'_>, path: Path) -> PyResult<Bound<'_, PyDict>> {
    let dict = PyDict::new(py);
    dict.set_item("lambdas", path.lambdas.into_pyarray(py))?;
    dict.set_item("models", models_tuple(py, path.coefficients)?)?;
    dict.set_item("optimality", path.optimality.into_pyarray(py))?;
    dict.set_item("gaps", path.gaps.into_pyarray(py))?;
    dict.set_item("statuses", status_codes(py, &path.statuses))?;
    dict.set_item("diverging", path.diverging)?;
    dict.set_item("r_squared", path.r_squared.into_pyarray(py))?;
    dict.set_item("n_steps", signed(path.steps.iter().map(|steps| steps.outer)).into_pyarray(py))?;
    dict.set_item(
        "n_inner_steps",
        signed(path.steps.iter().map(|steps| steps.inner)).into_pyarray(py),
    )?;
    Ok(dict)
}
