//! Building and solving problems, with the GIL released.

use numpy::{IntoPyArray, PyArray1, PyArray2};
use pyo3::prelude::*;
use pyo3::types::{PyDict, PyTuple};

use super::convert::{
    Floats, Indices, Models, SolverOptions, SplitParts, models_tuple, parse, path_dict,
    status_codes, unsigned,
};
use super::data::{Data, Moments, Runtime};
use super::model::{BaselineParts, baseline_parts};
use crate::{Coefficients, ColumnStats, Fold, Options, ProblemBuilder, Split, Standardize, Start};

type Folds = (Problem, Vec<(Problem, Option<Moments>)>);
type Vector<'py> = Bound<'py, PyArray1<f64>>;
type Moved<'py> = (Bound<'py, PyTuple>, Vector<'py>, Vector<'py>, Bound<'py, PyArray1<u8>>);
type Events = Vec<(usize, usize, bool)>;

/// The settings of a problem, apart from its data.
#[pyclass(frozen, module = "elnet_rs._core")]
pub struct Builder(ProblemBuilder);

#[pymethods]
impl Builder {
    #[new]
    #[pyo3(signature = (intercept, standardize, penalty_factor, lower, upper, runtime, family = None, feature_groups = None))]
    #[allow(clippy::too_many_arguments, reason = "they are the settings")]
    fn new(
        intercept: bool,
        standardize: (bool, bool),
        penalty_factor: Option<Floats>,
        lower: Option<Floats>,
        upper: Option<Floats>,
        runtime: &Runtime,
        family: Option<&str>,
        feature_groups: Option<Indices>,
    ) -> PyResult<Self> {
        let standardize = match standardize {
            (false, _) => Standardize::None,
            (true, false) => Standardize::X,
            (true, true) => Standardize::XAndY,
        };
        let mut builder = crate::Problem::builder().intercept(intercept).standardize(standardize);
        if let Some(family) = family {
            builder = builder.family(parse(family)?);
        }
        if let Some(labels) = feature_groups {
            builder = builder.feature_groups(&unsigned(&labels));
        }
        if let Some(factors) = penalty_factor {
            builder = builder.penalty_factor(factors.as_slice()?);
        }
        if let Some(bounds) = lower {
            builder = builder.lower(bounds.as_slice()?);
        }
        if let Some(bounds) = upper {
            builder = builder.upper(bounds.as_slice()?);
        }
        Ok(Self(builder.runtime(runtime.0.clone()).can_read_again()))
    }

    fn build(&self, py: Python, data: Py<Data>) -> PyResult<Problem> {
        Ok(Problem { problem: py.detach(|| self.0.build(&data.get().data))?, _owner: Some(data) })
    }

    fn build_from_moments(&self, py: Python, moments: &Moments) -> PyResult<Problem> {
        Ok(Problem { problem: py.detach(|| self.0.build_from_moments(&moments.0))?, _owner: None })
    }

    fn build_folds(&self, py: Python, data: Py<Data>, splits: Vec<SplitParts>) -> PyResult<Folds> {
        let splits: Vec<Split> = splits.iter().map(SplitParts::rows).collect();
        Ok(wrap_folds(
            py,
            py.detach(|| self.0.build_folds(&data.get().data, &splits))?,
            Some(&data),
        ))
    }

    fn build_folds_from_moments(&self, py: Python, groups: Vec<PyRef<Moments>>) -> PyResult<Folds> {
        let groups = groups.iter().map(|group| group.0.try_clone()).collect::<Result<_, _>>()?;
        Ok(wrap_folds(py, py.detach(|| self.0.build_folds_from_moments(groups))?, None))
    }
}

fn wrap_folds(
    py: Python,
    (whole, folds): (crate::Problem<'static>, Vec<Fold<'static>>),
    owner: Option<&Py<Data>>,
) -> Folds {
    let wrap = |problem| Problem { problem, _owner: owner.map(|owner| owner.clone_ref(py)) };
    (
        wrap(whole),
        folds.into_iter().map(|fold| (wrap(fold.problem), fold.held_out.map(Moments))).collect(),
    )
}

/// A problem that is ready to solve.
#[pyclass(frozen, module = "elnet_rs._core")]
pub struct Problem {
    problem: crate::Problem<'static>,
    _owner: Option<Py<Data>>,
}

#[pymethods]
impl Problem {
    #[getter]
    fn shape(&self) -> (usize, usize) {
        (self.problem.n_rows(), self.problem.n_columns())
    }

    #[getter]
    fn mean_weight(&self) -> f64 {
        self.problem.mean_weight()
    }

    #[getter]
    fn n_outputs(&self) -> usize {
        self.problem.n_outputs()
    }

    fn deviance_ratios<'py>(&self, py: Python<'py>, models: Models) -> PyResult<Vector<'py>> {
        let models = models.coefficients()?;
        Ok(py.detach(|| self.problem.deviance_ratios(&models))?.into_pyarray(py))
    }

    fn baseline<'py>(
        &self,
        py: Python<'py>,
        models: Models,
    ) -> PyResult<Option<BaselineParts<'py>>> {
        let models = models.coefficients()?;
        Ok(py
            .detach(|| self.problem.baseline(&models))?
            .map(|baseline| baseline_parts(py, baseline)))
    }

    fn martingale_residuals<'py>(
        &self,
        py: Python<'py>,
        models: Models,
    ) -> PyResult<Bound<'py, PyArray2<f64>>> {
        let models = models.coefficients()?;
        Ok(py.detach(|| self.problem.martingale_residuals(&models))?.into_pyarray(py))
    }

    fn column_stats<'py>(&self, py: Python<'py>) -> (Vector<'py>, Vector<'py>, Vector<'py>) {
        let field =
            |get: fn(ColumnStats) -> f64| PyArray1::from_iter(py, self.problem.columns().map(get));
        (
            field(|column| column.variance),
            field(|column| column.scale),
            field(|column| column.ridge_weight),
        )
    }

    fn lambda_max(&self, py: Python, alpha: f64) -> PyResult<f64> {
        Ok(py.detach(|| self.problem.lambda_max(alpha))?)
    }

    fn lars_path<'py>(
        &self,
        py: Python<'py>,
        ridge: f64,
        options: SolverOptions,
        max_nonzero: Option<usize>,
    ) -> PyResult<(Bound<'py, PyDict>, Events)> {
        let (path, events) =
            py.detach(|| self.problem.lars_path(ridge, &options.with_limit(max_nonzero)))?;
        Ok((
            path_dict(py, path)?,
            events.iter().map(|event| (event.knot, event.column, event.enters)).collect(),
        ))
    }

    fn move_towards<'py>(
        &self,
        py: Python<'py>,
        origin: Models,
        target: Models,
        whole_way: bool,
        eps: f64,
    ) -> PyResult<Moved<'py>> {
        let (origin, target) = (origin.coefficients()?, target.coefficients()?);
        let moved = py.detach(|| self.problem.move_towards(&origin, &target, whole_way, eps))?;
        let (r_squared, shares) = (moved.r_squared.into_pyarray(py), moved.shares.into_pyarray(py));
        Ok((
            models_tuple(py, moved.coefficients)?,
            r_squared,
            shares,
            status_codes(py, &moved.statuses),
        ))
    }
}

#[derive(FromPyObject)]
pub enum WarmStart<'py> {
    Slopes(Floats<'py>),
    Solutions(Floats<'py>, Models<'py>),
}

/// A `WarmStart` that the core can borrow from.
enum OwnedStart {
    Slopes(Vec<f64>),
    Solutions(Vec<f64>, Coefficients),
}

impl WarmStart<'_> {
    fn owned(&self) -> PyResult<OwnedStart> {
        Ok(match self {
            Self::Slopes(slopes) => OwnedStart::Slopes(slopes.as_slice()?.to_vec()),
            Self::Solutions(lambdas, models) => {
                OwnedStart::Solutions(lambdas.as_slice()?.to_vec(), models.coefficients()?)
            }
        })
    }
}

/// Solves each `(problem, alpha, lambdas, start)`, side by side if there are several.
#[pyfunction]
pub fn paths<'py>(
    py: Python<'py>,
    jobs: Vec<(Py<Problem>, f64, Floats, Option<WarmStart>)>,
    options: SolverOptions,
    max_nonzero: Option<usize>,
) -> PyResult<Vec<Bound<'py, PyDict>>> {
    let starts = jobs.iter().map(|job| job.3.as_ref().map(WarmStart::owned).transpose());
    let starts = starts.collect::<PyResult<Vec<_>>>()?;
    let jobs = jobs.iter().zip(&starts).map(|((problem, alpha, lambdas, _), start)| {
        let start = start.as_ref().map(|start| match start {
            OwnedStart::Slopes(slopes) => Start::Slopes(slopes),
            OwnedStart::Solutions(lambdas, models) => Start::Solutions(lambdas, models),
        });
        let options = Options { start, ..options.with_limit(max_nonzero) };
        Ok((&problem.get().problem, *alpha, lambdas.as_slice()?, options))
    });
    let jobs = jobs.collect::<PyResult<Vec<_>>>()?;
    let paths = py.detach(|| crate::Problem::paths_with_options(&jobs))?;
    paths.into_iter().map(|path| path_dict(py, path)).collect()
}

/// For each `(problem, models)`: the unpenalised fits on their supports, and which have one.
#[pyfunction]
pub fn refit_supports<'py>(
    py: Python<'py>,
    jobs: Vec<(Py<Problem>, Models)>,
    eps: f64,
) -> PyResult<Vec<(Bound<'py, PyTuple>, Vec<bool>)>> {
    let models = jobs.iter().map(|job| job.1.coefficients()).collect::<PyResult<Vec<_>>>()?;
    let jobs: Vec<_> = jobs.iter().map(|job| &job.0.get().problem).zip(&models).collect();
    let refits = py.detach(|| crate::Problem::refit_all_supports(&jobs, eps))?;
    refits
        .into_iter()
        .map(|refits| Ok((models_tuple(py, refits.coefficients)?, refits.relaxed)))
        .collect()
}
