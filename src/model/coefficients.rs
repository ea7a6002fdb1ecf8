//! Linear models on the original scale of x, stored sparsely, and their predictions.

use faer::MatMut;
use faer::reborrow::ReborrowMut;
use ndarray::{Array1, Array2, ShapeBuilder};

use crate::design::check_rows;
use crate::error::{Along, Error, Result};
use crate::linalg::Compressed;
use crate::linalg::kernels::sum_abs;
use crate::runtime::memory::zeros;
use crate::runtime::{READ_COST, Runtime};
use crate::storage::{Pick, Predictors};

/// Predictions that are written between two looks at Ctrl-C.
const FILLED_AT_ONCE: usize = 1 << 20;

/// A sequence of linear models on the same columns, usually one per λ.
#[derive(Clone, Debug, PartialEq)]
pub struct Coefficients {
    intercepts: Vec<f64>,
    pub(crate) slopes: Compressed,
}

impl Coefficients {
    /// No models yet, on `n_columns` columns.
    pub fn new(n_columns: usize) -> Self {
        Self { intercepts: Vec::new(), slopes: Compressed::new(n_columns) }
    }

    /// Adds a model from its intercept and `(column, slope)` pairs.
    ///
    /// # Errors
    /// If the columns do not increase or are out of range, or a slope is not finite.
    pub fn push(
        &mut self,
        intercept: f64,
        slopes: impl IntoIterator<Item = (usize, f64)>,
    ) -> Result<()> {
        let slopes: Vec<_> = slopes.into_iter().filter(|entry| entry.1 != 0.0).collect();
        let (p, mut next) = (self.n_columns(), 0);
        for &(j, slope) in &slopes {
            if j < next || j >= p || !slope.is_finite() {
                return Err(Error::Invalid(format!(
                    "slopes must be finite and in increasing columns below {p}, but column {j} has {slope}"
                )));
            }
            next = j + 1;
        }
        self.slopes.push(&slopes)?;
        self.intercepts.push(intercept);
        Ok(())
    }

    /// The number of models.
    pub fn len(&self) -> usize {
        self.intercepts.len()
    }

    /// Whether there are no models.
    pub fn is_empty(&self) -> bool {
        self.intercepts.is_empty()
    }

    /// The number of columns of x.
    pub fn n_columns(&self) -> usize {
        self.slopes.rows
    }

    /// One intercept per model.
    pub fn intercepts(&self) -> &[f64] {
        &self.intercepts
    }

    /// The `(column, slope)` pairs of one model's non-zero slopes, by column.
    ///
    /// # Panics
    /// Like a slice, if `model` is out of range.
    pub fn nonzero(
        &self,
        model: usize,
    ) -> impl ExactSizeIterator<Item = (usize, f64)> + Clone + '_ {
        self.slopes.column(model)
    }

    /// All the slopes of one model.
    ///
    /// # Panics
    /// Like a slice, if `model` is out of range.
    pub fn slopes(&self, model: usize) -> Array1<f64> {
        let mut slopes = Array1::zeros(self.n_columns());
        self.nonzero(model).for_each(|(j, slope)| slopes[j] = slope);
        slopes
    }

    /// A copy of one model, as a sequence of one.
    pub(super) fn only(&self, model: usize) -> Self {
        let (indices, values): (Vec<_>, Vec<_>) = self.nonzero(model).unzip();
        let slopes =
            Compressed { rows: self.n_columns(), starts: vec![0, indices.len()], indices, values };
        Self { intercepts: vec![self.intercepts[model]], slopes }
    }

    /// The intercepts, then the slopes as CSC parts (`indptr`, `indices`, values) of a matrix with
    /// one column per model.
    pub fn into_parts(self) -> (Vec<f64>, Vec<usize>, Vec<usize>, Vec<f64>) {
        (self.intercepts, self.slopes.starts, self.slopes.indices, self.slopes.values)
    }

    /// The predictions for `x`, one column per model.
    ///
    /// # Errors
    /// If `x` has the wrong number of columns, or a value that is not finite.
    pub fn predict<'a>(&self, x: impl Into<Predictors<'a>>) -> Result<Array2<f64>> {
        let x = x.into();
        let shape = (x.shape().0, self.len());
        let mut out = zeros(shape.0.saturating_mul(shape.1), "the predictions")?;
        self.predict_into(&x, None, &Runtime::default(), &mut out)?;
        Array2::from_shape_vec(shape.f(), out).map_err(|error| Error::Invalid(error.to_string()))
    }

    /// Like [`predict`](Self::predict), but into column-major `out`. If `rows` is given, only those
    /// are predicted, and x is taken to be finite already.
    #[doc(hidden)]
    pub fn predict_into(
        &self,
        x: &Predictors,
        rows: Option<&[usize]>,
        runtime: &Runtime,
        out: &mut [f64],
    ) -> Result<()> {
        let (n, p) = x.shape();
        if p != self.n_columns() {
            let expected = self.n_columns();
            return Err(Error::Invalid(format!("x has {p} columns, but the fit has {expected}")));
        }
        check_rows("rows", rows.unwrap_or_default(), n)?;
        let picked = match rows {
            Some(rows) if !rows.iter().copied().eq(0..n) => Pick::List(rows),
            _ => Pick::Run(0, n),
        };
        Along::Rows(picked.len() * self.len()).check_length("out", out.len())?;
        let context = runtime.start();
        let parts = out.chunks_mut(picked.len().max(1)).zip(&self.intercepts).flat_map(
            |(column, &intercept)| {
                column.chunks_mut(FILLED_AT_ONCE).map(move |part| (part, intercept))
            },
        );
        context.map(picked.len() * self.len() * READ_COST, parts, |(part, intercept)| {
            part.fill(intercept);
            Ok(())
        })?;
        let mut view = MatMut::from_column_major_slice_mut(out, picked.len(), self.len());
        let read_all =
            x.0.multiply(picked, &self.slopes, view.rb_mut(), &context)? && !self.is_empty();
        if rows.is_none() && !(read_all && sum_abs(&out[..n]).is_finite()) {
            x.require_finite(&context)?;
        }
        Ok(())
    }
}
