//! NumPy arrays as the core's inputs, without copies.

use std::ops::ControlFlow;

use numpy::ndarray::{ArrayView, Dimension, Ix1, Ix2};
use numpy::{
    IntoPyArray, PyArray, PyArray1, PyArrayMethods, PyReadwriteArray1, PyUntypedArrayMethods,
};
use pyo3::exceptions::PyTypeError;
use pyo3::prelude::*;
use pyo3::types::PyBytes;

use super::convert::{Columns, Floats, Indices, Models, SplitParts, parse, unsigned};
use crate::{Csc, Measure, Predictors, SparseIndex};

/// Threads, memory budget, and an observer that lets Ctrl-C in and reports progress.
#[pyclass(frozen, module = "elnet_rs._core")]
pub struct Runtime(pub crate::Runtime);

#[pymethods]
impl Runtime {
    #[new]
    fn new(threads: usize, memory_budget: usize, progress: Option<Py<PyAny>>) -> Self {
        let observer = move |solved: usize| {
            Python::attach(|py| {
                let report = |()| {
                    progress.as_ref().map(|progress| progress.call1(py, (solved,))).transpose()
                };
                match py.check_signals().and_then(report) {
                    Ok(_) => ControlFlow::Continue(()),
                    Err(error) => {
                        error.restore(py);
                        ControlFlow::Break(())
                    }
                }
            })
        };
        Self(
            crate::Runtime::default()
                .threads(threads)
                .memory_budget(memory_budget)
                .observer(observer),
        )
    }
}

/// A view of `object` that outlives this call, if it is an aligned array of that type. It is added
/// to `owners`, which must be kept for as long as the view.
#[allow(unsafe_code)]
fn borrow<T: numpy::Element, D: Dimension>(
    object: &Bound<PyAny>,
    owners: &mut Vec<Py<PyAny>>,
) -> Option<ArrayView<'static, T, D>> {
    let array = object.cast::<PyArray<T, D>>().ok().filter(|array| array.is_aligned())?;
    owners.push(object.clone().unbind());
    // SAFETY: the pointer, shape and strides are those of a live, aligned array of T. Every class
    // that holds the view also holds its `Matrix`, and so `owners`, and NumPy neither frees nor
    // resizes an array that is referenced. This crate never writes to it; as with any NumPy routine
    // that releases the GIL, other threads must not either.
    Some(unsafe { array.as_raw_array().deref_into_view() })
}

/// Dense or sparse x.
#[pyclass(frozen, module = "elnet_rs._core")]
pub struct Matrix {
    x: Predictors<'static>,
    _owners: Vec<Py<PyAny>>,
}

#[pymethods]
impl Matrix {
    #[staticmethod]
    fn dense(array: &Bound<PyAny>) -> PyResult<Self> {
        let mut owners = Vec::new();
        macro_rules! first_that_fits {
            ($($type:ty),*) => { None$(.or_else(|| borrow::<$type, Ix2>(array, &mut owners).map(Predictors::from)))* };
        }
        let x = first_that_fits!(f64, f32, i8, u8, i16, i32, i64);
        Ok(Self { x: x.ok_or_else(|| PyTypeError::new_err("unsupported array"))?, _owners: owners })
    }

    #[staticmethod]
    fn csc(
        n_rows: usize,
        indptr: &Bound<PyAny>,
        indices: &Bound<PyAny>,
        values: &Bound<PyAny>,
    ) -> PyResult<Self> {
        fn parts<I: numpy::Element + SparseIndex>(
            n_rows: usize,
            [indptr, indices, values]: [&Bound<PyAny>; 3],
            owners: &mut Vec<Py<PyAny>>,
        ) -> Option<crate::Result<Csc<'static>>> {
            let indptr = borrow::<I, Ix1>(indptr, owners)?.to_slice()?;
            let indices = borrow::<I, Ix1>(indices, owners)?.to_slice()?;
            Some(Csc::new(n_rows, indptr, indices, borrow::<f64, Ix1>(values, owners)?.to_slice()?))
        }
        let (arrays, mut owners) = ([indptr, indices, values], Vec::new());
        let x = parts::<i32>(n_rows, arrays, &mut owners)
            .or_else(|| parts::<i64>(n_rows, arrays, &mut owners));
        Ok(Self {
            x: x.ok_or_else(|| PyTypeError::new_err("unsupported CSC parts"))??.into(),
            _owners: owners,
        })
    }

    #[getter]
    fn shape(&self) -> (usize, usize) {
        self.x.shape()
    }

    fn predict(
        &self,
        py: Python,
        models: Models,
        rows: Option<Indices>,
        runtime: &Runtime,
        mut out: PyReadwriteArray1<f64>,
    ) -> PyResult<()> {
        let (models, rows, out) =
            (models.coefficients()?, rows.as_ref().map(unsigned), out.as_slice_mut()?);
        Ok(py.detach(|| models.predict_into(&self.x, rows.as_deref(), &runtime.0, out))?)
    }

    fn predict_in_order(
        &self,
        py: Python,
        models: Models,
        runtime: &Runtime,
        mut out: PyReadwriteArray1<f64>,
    ) -> PyResult<()> {
        let (models, out) = (models.coefficients()?, out.as_slice_mut()?);
        Ok(py.detach(|| models.predict_in_order(&self.x, &runtime.0, out))?)
    }
}

/// x with y and weights.
#[pyclass(frozen, module = "elnet_rs._core")]
pub struct Data {
    pub data: crate::Data<'static>,
    _owner: Py<Matrix>,
}

#[pymethods]
impl Data {
    #[new]
    #[pyo3(signature = (x, y, weights, offset = None, strata = None))]
    fn new(
        x: Py<Matrix>,
        y: Columns,
        weights: Option<Floats>,
        offset: Option<Columns>,
        strata: Option<Indices>,
    ) -> PyResult<Self> {
        let mut data = crate::Data::with_responses(x.get().x.clone(), y.as_array())?;
        if let Some(offset) = offset {
            data = data.with_offsets(offset.as_array())?;
        }
        if let Some(strata) = strata {
            data = data.with_strata(&unsigned(&strata))?;
        }
        if let Some(weights) = weights {
            data = data.with_weights(weights.as_slice()?)?;
        }
        Ok(Self { data, _owner: x })
    }

    fn score<'py>(
        &self,
        py: Python<'py>,
        family: &str,
        measure: &str,
        split: SplitParts,
        models: Models,
        runtime: &Runtime,
    ) -> PyResult<Bound<'py, PyArray1<f64>>> {
        let (family, measure) = (parse(family)?, parse::<Measure>(measure)?);
        let (split, models) = (split.rows(), models.coefficients()?);
        Ok(py
            .detach(|| measure.score(family, &self.data, &split, &models, &runtime.0))?
            .into_pyarray(py))
    }

    fn moments(
        &self,
        py: Python,
        labels: Indices,
        precise: bool,
        runtime: &Runtime,
    ) -> PyResult<Vec<Moments>> {
        let labels = unsigned(&labels);
        let by_label =
            if precise { crate::Moments::precise_by_label } else { crate::Moments::by_label };
        let groups = py.detach(|| by_label(&self.data, &labels, &runtime.0))?;
        Ok(groups.into_iter().map(Moments).collect())
    }
}

/// Mergeable centred moments of a block of rows.
#[pyclass(frozen, module = "elnet_rs._core")]
pub struct Moments(pub crate::Moments);

#[pymethods]
impl Moments {
    #[new]
    fn new(bytes: &[u8]) -> PyResult<Self> {
        Ok(Self(crate::Moments::from_slice(&bytemuck::pod_collect_to_vec(bytes))?))
    }

    fn __getnewargs__<'py>(&self, py: Python<'py>) -> (Bound<'py, PyBytes>,) {
        (PyBytes::new(py, bytemuck::cast_slice(&self.0.to_vec())),)
    }

    #[getter]
    fn weight(&self) -> f64 {
        self.0.weight()
    }

    fn merged(&self, py: Python, other: &Self) -> PyResult<Self> {
        py.detach(|| {
            let mut total = self.0.try_clone()?;
            total.merge(&other.0)?;
            Ok(Self(total))
        })
    }

    fn squared_errors<'py>(
        &self,
        py: Python<'py>,
        models: Models,
        runtime: &Runtime,
    ) -> PyResult<Option<Bound<'py, PyArray1<f64>>>> {
        let models = models.coefficients()?;
        let errors = py.detach(|| self.0.reliable_squared_errors(&models, &runtime.0))?;
        Ok(errors.map(|errors| errors.into_pyarray(py)))
    }
}
