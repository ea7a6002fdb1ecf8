//! Linear models on the original scale of x, stored sparsely, and their predictions.

use std::collections::BTreeMap;
use std::ops::Range;

use faer::MatMut;
use faer::reborrow::ReborrowMut;
use ndarray::{Array1, Array2, ShapeBuilder};

use crate::design::{Data, check_rows};
use crate::error::{Along, Error, Result, require};
use crate::linalg::Compressed;
use crate::linalg::kernels::sum_abs;
use crate::runtime::memory::zeros;
use crate::runtime::{Context, READ_COST, Runtime, pieces};
use crate::storage::{Pick, Predictors};

/// Predictions that are written between two looks at Ctrl-C.
const FILLED_AT_ONCE: usize = 1 << 20;

/// Predictions of training or held-out rows that are held at one time, unless one model has more.
const HELD_AT_ONCE: usize = 1 << 22;

/// An intercept, with `(column, slope)` pairs.
pub(crate) type Predictor = (f64, Vec<(usize, f64)>);

/// A sequence of linear models on the same columns, usually one per λ.
///
/// A model has a linear predictor for each of its K outputs: its classes or responses, if there are
/// several. That of output k of model m has the number `m·K + k`.
#[derive(Clone, Debug, PartialEq)]
pub struct Coefficients {
    outputs: usize,
    intercepts: Vec<f64>,
    pub(crate) slopes: Compressed,
}

impl Coefficients {
    /// No models yet, on `n_columns` columns.
    pub fn new(n_columns: usize) -> Self {
        Self::with_outputs(n_columns, 1)
    }

    /// No models yet, of `outputs` linear predictors each.
    pub fn with_outputs(n_columns: usize, outputs: usize) -> Self {
        Self { outputs: outputs.max(1), intercepts: Vec::new(), slopes: Compressed::new(n_columns) }
    }

    /// Adds a linear predictor from its intercept and `(column, slope)` pairs.
    ///
    /// # Errors
    /// If the columns do not increase or are out of range, or a slope is not finite.
    pub fn push(
        &mut self,
        intercept: f64,
        slopes: impl IntoIterator<Item = (usize, f64)>,
    ) -> Result<()> {
        let mut slopes: Vec<_> = slopes.into_iter().collect();
        let (p, mut next) = (self.n_columns(), 0);
        for &(j, slope) in &slopes {
            if j < next || j >= p || !slope.is_finite() {
                return Err(Error::Invalid(format!(
                    "slopes must be finite and in increasing columns below {p}, but column {j} has {slope}"
                )));
            }
            next = j + 1;
        }
        slopes.retain(|entry| entry.1 != 0.0);
        self.slopes.push(&slopes)?;
        self.intercepts.push(intercept);
        Ok(())
    }

    pub(crate) fn extend(&mut self, predictors: Vec<Predictor>) -> Result<()> {
        predictors.into_iter().try_for_each(|(intercept, slopes)| self.push(intercept, slopes))
    }

    pub(crate) fn outputs_of(&self, model: usize) -> Vec<Predictor> {
        let numbers = model * self.outputs..(model + 1) * self.outputs;
        numbers.map(|k| (self.intercepts[k], self.nonzero(k).collect())).collect()
    }

    /// The number of models.
    pub fn len(&self) -> usize {
        self.intercepts.len() / self.outputs
    }

    /// The linear predictors per model.
    pub fn n_outputs(&self) -> usize {
        self.outputs
    }

    /// Whether there are no models.
    pub fn is_empty(&self) -> bool {
        self.intercepts.is_empty()
    }

    /// The number of columns of x.
    pub fn n_columns(&self) -> usize {
        self.slopes.rows
    }

    /// One intercept per linear predictor.
    pub fn intercepts(&self) -> &[f64] {
        &self.intercepts
    }

    /// The `(column, slope)` pairs of one linear predictor's non-zero slopes, by column.
    ///
    /// # Panics
    /// Like a slice, if `predictor` is out of range.
    pub fn nonzero(
        &self,
        predictor: usize,
    ) -> impl ExactSizeIterator<Item = (usize, f64)> + Clone + '_ {
        self.slopes.column(predictor)
    }

    /// All the slopes of one linear predictor.
    ///
    /// # Panics
    /// Like a slice, if `predictor` is out of range.
    pub fn slopes(&self, predictor: usize) -> Array1<f64> {
        let mut slopes = Array1::zeros(self.n_columns());
        self.nonzero(predictor).for_each(|(j, slope)| slopes[j] = slope);
        slopes
    }

    /// A copy of some of the models.
    pub(super) fn only(&self, models: Range<usize>) -> Self {
        let (Compressed { rows, starts, indices, values }, outputs) = (&self.slopes, self.outputs);
        let (first, end) = (models.start * outputs, models.end * outputs);
        let entries = starts[first]..starts[end];
        let slopes = Compressed {
            rows: *rows,
            starts: starts[first..=end].iter().map(|start| start - entries.start).collect(),
            indices: indices[entries.clone()].to_vec(),
            values: values[entries].to_vec(),
        };
        Self { outputs, intercepts: self.intercepts[first..end].to_vec(), slopes }
    }

    /// Each model, moved by `share` of the way to its counterpart in `other`.
    ///
    /// # Errors
    /// If the two differ in shape, or `share` is outside [0, 1].
    pub fn towards(&self, other: &Self, share: f64) -> Result<Self> {
        require((0.0..=1.0).contains(&share), "share", share, "it must be between 0 and 1")?;
        let shape = |models: &Self| (models.len(), models.outputs, models.n_columns());
        if shape(self) != shape(other) {
            return Err(Error::Invalid("the two sequences of models differ in shape".into()));
        }
        let between =
            |[from, to]: [f64; 2]| if share == 1.0 { to } else { from + share * (to - from) };
        let mut moved = Self::with_outputs(self.n_columns(), self.outputs);
        for k in 0..self.intercepts.len() {
            let mut ends: BTreeMap<usize, [f64; 2]> =
                self.nonzero(k).map(|(j, from)| (j, [from, 0.0])).collect();
            other.nonzero(k).for_each(|(j, to)| ends.entry(j).or_default()[1] = to);
            moved.push(
                between([self.intercepts[k], other.intercepts[k]]),
                ends.into_iter().map(|(j, ends)| (j, between(ends))),
            )?;
        }
        Ok(moved)
    }

    /// The intercepts, then the slopes as CSC parts (`indptr`, `indices`, values) of a matrix with
    /// one column per linear predictor.
    pub fn into_parts(self) -> (Vec<f64>, Vec<usize>, Vec<usize>, Vec<f64>) {
        (self.intercepts, self.slopes.starts, self.slopes.indices, self.slopes.values)
    }

    /// The linear predictors for `x`, one column each, without any offset.
    ///
    /// # Errors
    /// If `x` has the wrong number of columns, or a value that is not finite.
    pub fn predict<'a>(&self, x: impl Into<Predictors<'a>>) -> Result<Array2<f64>> {
        let x = x.into();
        let shape = (x.shape().0, self.intercepts.len());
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
        self.predict_in(x, rows, &runtime.start(), out)
    }

    pub(super) fn check_shapes(&self, x: &Predictors, rows: usize, out: &[f64]) -> Result<()> {
        let (found, expected) = (x.shape().1, self.n_columns());
        if found != expected {
            return Err(Error::Invalid(format!(
                "x has {found} columns, but the fit has {expected}"
            )));
        }
        Along::Rows(rows * self.intercepts.len()).check_length("out", out.len())
    }

    /// Calls `visit` with each model's linear predictors, offset included, for `rows` of `data` or
    /// for all.
    pub(crate) fn for_each_link(
        &self,
        data: &Data,
        rows: Option<&[usize]>,
        context: &Context,
        mut visit: impl FnMut(&mut [f64]),
    ) -> Result<()> {
        let rows = rows.map_or_else(|| (0..data.rows.len).collect(), <[usize]>::to_vec);
        let offset = data.rows.offset.iter().flat_map(|offset| offset.chunks(data.rows.len));
        let offset: Vec<f64> = offset.flat_map(|column| rows.iter().map(|&i| column[i])).collect();
        let len = (rows.len() * self.outputs).max(1);
        for models in pieces(0..self.len(), HELD_AT_ONCE / len) {
            let mut links = zeros(len * models.len(), "the predictions")?;
            self.only(models).predict_in(&data.x, Some(&rows), context, &mut links)?;
            for links in links.chunks_mut(len) {
                links.iter_mut().zip(&offset).for_each(|(link, offset)| *link += offset);
                visit(links);
                context.check()?;
            }
        }
        Ok(())
    }

    fn predict_in(
        &self,
        x: &Predictors,
        rows: Option<&[usize]>,
        context: &Context,
        out: &mut [f64],
    ) -> Result<()> {
        let (n, count) = (x.shape().0, self.intercepts.len());
        check_rows("rows", rows.unwrap_or_default(), n)?;
        let picked = rows.map_or(Pick::Run(0, n), Pick::of);
        self.check_shapes(x, picked.len(), out)?;
        let parts = out.chunks_mut(picked.len().max(1)).zip(&self.intercepts).flat_map(
            |(column, &intercept)| {
                column.chunks_mut(FILLED_AT_ONCE).map(move |part| (part, intercept))
            },
        );
        context.map(picked.len() * count * READ_COST, parts, |(part, intercept)| {
            part.fill(intercept);
            Ok(())
        })?;
        let mut view = MatMut::from_column_major_slice_mut(out, picked.len(), count);
        let read_all =
            x.0.multiply(picked, &self.slopes, view.rb_mut(), context)? && !self.is_empty();
        if rows.is_none() && !(read_all && sum_abs(&out[..n]).is_finite()) {
            x.require_finite(context)?;
        }
        Ok(())
    }
}
