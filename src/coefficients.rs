//! Linear models on the original scale of x, stored sparsely, and their predictions.

use faer::MatMut;
use faer::reborrow::ReborrowMut;
use ndarray::{Array1, Array2, ShapeBuilder};

use crate::design::{Pick, Predictors};
use crate::error::{Along, Error, Result};
use crate::linalg::kernels::sum_abs;
use crate::linalg::{Matrix, reserve, zeros};
use crate::runtime::Runtime;

/// A sequence of linear models on the same columns, usually one per λ.
#[derive(Clone, Debug, PartialEq)]
pub struct Coefficients {
    n_columns: usize,
    intercepts: Vec<f64>,
    starts: Vec<usize>,
    indices: Vec<usize>,
    values: Vec<f64>,
}

impl Coefficients {
    /// No models yet, on `n_columns` columns.
    pub fn new(n_columns: usize) -> Self {
        Self {
            n_columns,
            intercepts: Vec::new(),
            starts: vec![0],
            indices: Vec::new(),
            values: Vec::new(),
        }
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
        let (slopes, start) = (slopes.into_iter(), self.indices.len());
        let most = slopes.size_hint().1.unwrap_or(0).min(self.n_columns);
        let grows = start + most > self.values.capacity();
        let grown = self.indices.try_reserve(most).and(self.values.try_reserve(most));
        if grown.is_err() || grows && start > 1 << 16 && reserve(8 * most, "the slopes").is_err() {
            return Err(Error::OutOfMemory { what: "the slopes", bytes: 16 * (start + most) });
        }
        let mut next = 0;
        for (j, slope) in slopes.filter(|entry| entry.1 != 0.0) {
            if j < next || j >= self.n_columns || !slope.is_finite() {
                self.indices.truncate(start);
                self.values.truncate(start);
                let p = self.n_columns;
                return Err(Error::Invalid(format!(
                    "slopes must be finite and in increasing columns below {p}, but column {j} has {slope}"
                )));
            }
            self.indices.push(j);
            self.values.push(slope);
            next = j + 1;
        }
        self.intercepts.push(intercept);
        self.starts.push(self.indices.len());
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
        self.n_columns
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
        let entries = self.starts[model]..self.starts[model + 1];
        self.indices[entries.clone()].iter().copied().zip(self.values[entries].iter().copied())
    }

    /// All the slopes of one model.
    ///
    /// # Panics
    /// Like a slice, if `model` is out of range.
    pub fn slopes(&self, model: usize) -> Array1<f64> {
        let mut slopes = Array1::zeros(self.n_columns);
        self.nonzero(model).for_each(|(j, slope)| slopes[j] = slope);
        slopes
    }

    /// The intercepts, then the slopes as CSC parts (`indptr`, `indices`, values) of a matrix with
    /// one column per model.
    pub fn into_parts(self) -> (Vec<f64>, Vec<usize>, Vec<usize>, Vec<f64>) {
        (self.intercepts, self.starts, self.indices, self.values)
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
    pub fn predict_into(
        &self,
        x: &Predictors,
        rows: Option<&[usize]>,
        runtime: &Runtime,
        out: &mut [f64],
    ) -> Result<()> {
        let (n, p) = x.shape();
        if p != self.n_columns {
            let expected = self.n_columns;
            return Err(Error::Invalid(format!("x has {p} columns, but the fit has {expected}")));
        }
        crate::data::check_rows("rows", rows.unwrap_or_default(), n)?;
        let picked = match rows {
            Some(rows) if !rows.iter().copied().eq(0..n) => Pick::List(rows),
            _ => Pick::Run(0, n),
        };
        Along::Rows(picked.len() * self.len()).check_length("out", out.len())?;
        for (column, &intercept) in out.chunks_mut(picked.len().max(1)).zip(&self.intercepts) {
            column.fill(intercept);
        }
        let context = runtime.start();
        let mut view = MatMut::from_column_major_slice_mut(out, picked.len(), self.len());
        let read_all = x.0.multiply(picked, self, view.rb_mut(), &context)? && !self.is_empty();
        if rows.is_none() && !(read_all && sum_abs(&out[..n]).is_finite()) {
            x.require_finite(&context)?;
        }
        Ok(())
    }

    /// The columns that any model uses, in order.
    pub(crate) fn support(&self) -> Vec<usize> {
        let mut used = vec![false; self.n_columns];
        self.indices.iter().for_each(|&j| used[j] = true);
        (0..self.n_columns).filter(|&j| used[j]).collect()
    }

    /// The slopes as a dense matrix with a row for each of `columns`, which increase and cover the support.
    pub(crate) fn slopes_on(&self, columns: &[usize]) -> Result<Matrix> {
        let mut place = vec![0; columns.last().map_or(0, |last| last + 1)];
        columns.iter().enumerate().for_each(|(k, &j)| place[j] = k);
        let mut slopes = Matrix::zeros(columns.len(), self.len(), "the slopes")?;
        for model in 0..self.len() {
            let column = slopes.col_mut(model);
            self.nonzero(model).for_each(|(j, slope)| column[place[j]] = slope);
        }
        Ok(slopes)
    }
}
