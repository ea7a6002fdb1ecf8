//! Validated rows: x, y and weights.

use std::sync::Arc;

use ndarray::{AsArray, Axis, aview1};

use super::{RowWeights, Summary, passes};
use crate::error::{Along, Error, FINITE, Result};
use crate::linalg::summation::sum;
use crate::runtime::memory::require_room_to_work;
use crate::runtime::{Context, READ_COST, pieces};
use crate::storage::Predictors;

/// Predictors, a response and optional row weights. x is borrowed; its values are checked in the
/// pass that builds a [`Problem`](crate::Problem) or [`Moments`](crate::Moments).
#[derive(Clone, Debug)]
pub struct Data<'a> {
    pub(crate) x: Predictors<'a>,
    pub(crate) y: Arc<[f64]>,
    weights: Option<Arc<[f64]>>,
    /// The n of the objective: fewer than the rows of x in a training subset.
    pub(crate) count: usize,
}

pub(crate) fn check_rows(argument: &str, rows: &[usize], n: usize) -> Result<()> {
    match rows.iter().find(|&&i| i >= n) {
        Some(i) => Err(Error::Invalid(format!("{argument} names row {i}, but x has {n} rows"))),
        None => Ok(()),
    }
}

impl<'a> Data<'a> {
    /// Rows of weight 1.
    ///
    /// # Errors
    /// If x has no columns, or y has another length or a value that is not finite.
    pub fn new<'y>(x: impl Into<Predictors<'a>>, y: impl AsArray<'y, f64>) -> Result<Self> {
        let x = x.into();
        let (n, p) = x.shape();
        if p == 0 {
            return Err(Error::Invalid("x has no columns".into()));
        }

        require_room_to_work(n, p)?;
        let y: Arc<[f64]> = y.into().to_vec().into();
        Along::Rows(n).check("y", &y, f64::is_finite, FINITE)?;
        Ok(Self { x, y, weights: None, count: n })
    }

    /// Weights for the rows, used as given: they are not rescaled to sum to n.
    ///
    /// # Errors
    /// If their number is wrong, or one is negative or not finite.
    pub fn with_weights<'w>(mut self, weights: impl AsArray<'w, f64>) -> Result<Self> {
        let weights: Arc<[f64]> = weights.into().to_vec().into();
        let allowed = |w: f64| w >= 0.0 && w.is_finite();
        Along::Rows(self.y.len()).check(
            "weights",
            &weights,
            allowed,
            "weights must be finite and not negative",
        )?;
        self.weights = Some(weights);
        Ok(self)
    }

    #[inline]
    pub(crate) fn weight(&self, row: usize) -> f64 {
        self.weights.as_ref().map_or(1.0, |weights| weights[row])
    }

    pub(crate) fn total_weight(&self) -> f64 {
        self.weights.as_ref().map_or(self.y.len() as f64, |weights| sum(weights))
    }

    /// The first of the heaviest rows among `rows`.
    pub(crate) fn heaviest(&self, rows: impl Iterator<Item = usize>) -> Option<usize> {
        rows.reduce(|best, i| if self.weight(i) > self.weight(best) { i } else { best })
    }

    /// The data in which row i occurs `times[i]` times, without copying x.
    pub(crate) fn resample(&self, times: &[u32]) -> Self {
        let weights =
            times.iter().enumerate().map(|(i, &t)| f64::from(t) * self.weight(i)).collect();
        let count = times.iter().map(|&t| t as usize).sum();
        Self { weights: Some(weights), count, ..self.clone() }
    }

    pub(super) fn shares(&self) -> impl Iterator<Item = f64> {
        let total = self.total_weight();
        (0..self.y.len()).map(move |i| self.weight(i) / total)
    }

    /// One pass over x: the summaries of its columns and, last, of y.
    pub(crate) fn summarise(&self, context: &Context) -> Result<Vec<Summary>> {
        let (x, (n, p)) = (&*self.x.0, self.x.shape());
        let heaviest = self.heaviest(0..n).unwrap_or(0);
        let mut rows =
            RowWeights { shares: self.shares().collect(), response: vec![0.0; n], heaviest };
        let mut summaries = vec![Summary::default(); p + 1];
        let (columns, response) = summaries.split_at_mut(p);

        let y = Predictors::from(aview1(&self.y).insert_axis(Axis(1)));
        passes(&*y.0).summarise(&rows, 0..1, response)?;
        let Summary { origin, offset, .. } = response[0];
        rows.response = self
            .y
            .iter()
            .zip(&rows.shares)
            .map(|(y, share)| share * (y - origin - offset))
            .collect();

        let tasks = pieces(0..p, x.task_width()).zip(columns.chunks_mut(x.task_width()));
        context.map(x.entries() * READ_COST, tasks, |(columns, out)| {
            passes(x).summarise(&rows, columns, out)
        })?;
        if summaries.iter().any(|summary| !summary.variance.is_finite()) {
            self.x.require_finite(context)?;
        }
        Ok(summaries)
    }
}
