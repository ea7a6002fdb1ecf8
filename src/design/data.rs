//! Validated rows: x, y, weights, offsets and strata.

use std::sync::Arc;

use ndarray::{ArrayView2, AsArray, Axis, Ix2, aview1};

use super::{Observations, RowWeights, Summary, passes, summarise};
use crate::error::{Along, Error, FINITE, Result};
use crate::runtime::Context;
use crate::runtime::memory::require_room_to_work;
use crate::storage::{Pick, Predictors};

/// Predictors and a response, with optional weights, offsets and strata. x is borrowed; its values
/// are checked in the pass that builds a [`Problem`](crate::Problem) or [`Moments`](crate::Moments).
#[derive(Clone, Debug)]
pub struct Data<'a> {
    pub(crate) x: Predictors<'a>,
    pub(crate) rows: Observations,
    /// The n of the objective: fewer than the rows of x in a training subset.
    pub(crate) count: usize,
}

pub(crate) fn check_rows(argument: &str, rows: &[usize], n: usize) -> Result<()> {
    match rows.iter().find(|&&i| i >= n) {
        Some(i) => Err(Error::Invalid(format!("{argument} names row {i}, but x has {n} rows"))),
        None => Ok(()),
    }
}

/// The columns of `matrix` end to end, if they have `n` finite values each.
fn finite_columns(argument: &'static str, matrix: ArrayView2<f64>, n: usize) -> Result<Arc<[f64]>> {
    Along::Rows(n).check_length(argument, matrix.nrows())?;
    require_room_to_work(matrix.len(), 0)?;
    let mut values = Vec::with_capacity(matrix.len());
    for column in matrix.columns() {
        values.append(&mut column.to_vec());
        Along::Rows(n).check(argument, &values[values.len() - n..], f64::is_finite, FINITE)?;
    }
    Ok(values.into())
}

impl<'a> Data<'a> {
    /// Rows of weight 1.
    ///
    /// # Errors
    /// If x has no columns, or y has another length or a value that is not finite.
    pub fn new<'y>(x: impl Into<Predictors<'a>>, y: impl AsArray<'y, f64>) -> Result<Self> {
        Self::with_responses(x, y.into().insert_axis(Axis(1)))
    }

    /// Like [`new`](Self::new), for a y with several columns: those of a multi-task fit or, for
    /// Cox's model, `(time, event)` or `(start, stop, event)`.
    pub fn with_responses<'y>(
        x: impl Into<Predictors<'a>>,
        y: impl AsArray<'y, f64, Ix2>,
    ) -> Result<Self> {
        let (x, y) = (x.into(), y.into());
        let (n, p) = x.shape();
        if p == 0 || y.ncols() == 0 {
            return Err(Error::Invalid(format!(
                "{} has no columns",
                if p == 0 { "x" } else { "y" }
            )));
        }
        require_room_to_work(n, p)?;
        let (y, width) = (finite_columns("y", y, n)?, y.ncols());
        let rows = Observations { len: n, y, width, weights: None, offset: None, strata: None };
        Ok(Self { x, rows, count: n })
    }

    /// Weights for the rows, used as given: they are not rescaled to sum to n.
    ///
    /// # Errors
    /// If their number is wrong, or one is negative or not finite.
    pub fn with_weights<'w>(mut self, weights: impl AsArray<'w, f64>) -> Result<Self> {
        let weights: Arc<[f64]> = weights.into().to_vec().into();
        let allowed = |w: f64| w >= 0.0 && w.is_finite();
        Along::Rows(self.rows.len).check(
            "weights",
            &weights,
            allowed,
            "weights must be finite and not negative",
        )?;
        self.rows.weights = Some(weights);
        Ok(self)
    }

    /// A known part of each row's linear predictor, such as the logarithm of its exposure.
    ///
    /// # Errors
    /// If its length is wrong, or a value is not finite.
    pub fn with_offset<'o>(self, offset: impl AsArray<'o, f64>) -> Result<Self> {
        self.with_offsets(offset.into().insert_axis(Axis(1)))
    }

    /// Like [`with_offset`](Self::with_offset), with a column for each response or class.
    pub fn with_offsets<'o>(mut self, offsets: impl AsArray<'o, f64, Ix2>) -> Result<Self> {
        self.rows.offset = Some(finite_columns("offset", offsets.into(), self.rows.len)?);
        Ok(self)
    }

    /// For Cox's model, a label per row: each stratum has a baseline hazard of its own.
    ///
    /// # Errors
    /// If their number is wrong.
    pub fn with_strata<'s>(mut self, labels: impl AsArray<'s, usize>) -> Result<Self> {
        let labels: Arc<[usize]> = labels.into().to_vec().into();
        Along::Rows(self.rows.len).check_length("strata", labels.len())?;
        self.rows.strata = Some(labels);
        Ok(self)
    }

    /// The data in which row i occurs `times[i]` times, without copying x.
    pub(crate) fn resample(&self, times: &[u32]) -> Self {
        let weights = times.iter().enumerate().map(|(i, &t)| f64::from(t) * self.rows.weight(i));
        let rows = Observations { weights: Some(weights.collect()), ..self.rows.clone() };
        Self { x: self.x.clone(), rows, count: times.iter().map(|&t| t as usize).sum() }
    }

    /// For squared error: the same problem, with the offset taken off y.
    pub(crate) fn less_offset(&self) -> Result<Self> {
        let mut data = self.clone();
        if let Some(offset) = data.rows.offset.take() {
            self.check_offset(self.rows.width)?;
            data.rows.y = self.rows.y.iter().zip(&*offset).map(|(y, offset)| y - offset).collect();
        }
        Ok(data)
    }

    pub(crate) fn check_offset(&self, outputs: usize) -> Result<()> {
        match self.rows.offset.as_ref().map(|offset| offset.len() / self.rows.len.max(1)) {
            Some(found) if found != outputs => Err(Error::Invalid(format!(
                "offset has {found} columns, but needs {outputs}: one for each response or class"
            ))),
            _ => Ok(()),
        }
    }

    /// One pass over x: the summaries of its columns and then of the first `responses` of y.
    /// Covariances are with the first of those.
    pub(crate) fn summarise(&self, responses: usize, context: &Context) -> Result<Vec<Summary>> {
        let mut rows = RowWeights::new(self.rows.shares());
        let mut of_y = vec![Summary::default(); responses];
        for (k, summary) in of_y.chunks_mut(1).enumerate() {
            let y = Predictors::from(aview1(self.rows.column(k)).insert_axis(Axis(1)));
            passes(&*y.0).summarise(&rows, Pick::Run(0, 1), summary)?;
        }
        if let Some(Summary { origin, offset, .. }) = of_y.first() {
            let y = self.rows.column(0).iter().zip(&rows.shares);
            rows.response = y.map(|(y, share)| share * (y - origin - offset)).collect();
        }
        let mut summaries = summarise(&*self.x.0, &rows, Pick::Run(0, self.x.shape().1), context)?;
        if summaries.iter().any(|summary| !summary.variance.is_finite()) {
            self.x.require_finite(context)?;
        }
        summaries.extend(of_y);
        Ok(summaries)
    }
}
