//! The standardised view of x that the solvers get.
//!
//! With ω the weights scaled to sum to 1, column j of the design Z is `√ω ∘ (xⱼ − centre)`, scaled
//! to unit length, and the response u is y treated alike. Nothing downstream sees units or weights.

mod columns;
mod data;
mod dense;
mod dense_columns;
mod moments;
mod observations;
pub(crate) mod round_trip;
mod rows;
mod scaling;
mod sparse;
mod sparse_columns;
mod standardised;

use std::borrow::Cow;
use std::ops::Range;
use std::sync::Arc;

use faer::MatMut;

pub(crate) use columns::Columns;
pub use data::Data;
pub(crate) use data::check_rows;
pub(crate) use dense_columns::DenseColumns;
pub use moments::Moments;
pub(crate) use observations::Observations;
pub(crate) use rows::{Rows, correlations};
use scaling::RowWeights;
pub(crate) use scaling::{Scaling, Summary};
pub(crate) use standardised::Standardised;

use crate::error::Result;
use crate::linalg::Matrix;
use crate::linalg::kernels::{axpy, dot};
use crate::linalg::summation::sum;
use crate::runtime::{Context, READ_COST, pieces};
use crate::storage::{Layout, Pick, Storage};

/// What each kind of storage does in its own way.
trait Passes: Sync {
    fn summarise(&self, rows: &RowWeights, columns: Pick, out: &mut [Summary]) -> Result<()>;

    /// Writes `vectors · (x − centres)` on `columns` to `out`, which starts at 0. The rows of
    /// `vectors` sum to 0 if there is centring, so a centre matters only where it would drown its
    /// column in rounding.
    fn products(
        &self,
        vectors: &Matrix,
        scaling: &[Scaling],
        columns: Range<usize>,
        out: MatMut<f64>,
    ) -> Result<()>;

    /// An empty set of columns of Z.
    fn columns<'s>(&'s self, design: Arc<Design<'s>>) -> Result<Box<dyn Columns + 's>>;
}

fn passes(x: &dyn Storage) -> &dyn Passes {
    match x.layout() {
        Layout::Dense(x) => x,
        Layout::Sparse(x) => x,
    }
}

/// One pass over these `columns` of x.
fn summarise(
    x: &dyn Storage,
    rows: &RowWeights,
    columns: Pick,
    context: &Context,
) -> Result<Vec<Summary>> {
    let mut summaries = vec![Summary::default(); columns.len()];
    let tasks = pieces(0..columns.len(), x.task_width()).zip(summaries.chunks_mut(x.task_width()));
    let work = x.entries() / x.shape().1 * columns.len() * READ_COST;
    context.map(work, tasks, |(part, out)| passes(x).summarise(rows, columns.slice(part), out))?;
    Ok(summaries)
}

/// Z and u, computed from x as it is read.
pub(crate) struct Design<'a> {
    pub x: &'a dyn Storage,
    pub scaling: Cow<'a, [Scaling]>,
    pub centred: bool,
    /// √ω
    pub root_weights: Vec<f64>,
    /// One u after another; none for other losses than squared error.
    pub response: Arc<[f64]>,
    pub context: Context,
}

impl<'a> Design<'a> {
    /// No columns yet, with the response.
    pub fn rows(self: &Arc<Self>) -> Result<Rows<'a>> {
        let columns = passes(self.x).columns(self.clone())?;
        Ok(Rows { columns, response: self.response.clone() })
    }

    /// These `columns` standardised anew, with each weight multiplied by a row's `curvature`: their
    /// scalings, the new weights, and what those summed to before they were scaled to sum to 1.
    pub fn reweigh(
        &self,
        curvature: &[f64],
        columns: &[usize],
    ) -> Result<(Vec<Scaling>, Vec<f64>, f64)> {
        let mut shares: Vec<f64> =
            self.root_weights.iter().zip(curvature).map(|(root, h)| root * root * h).collect();
        let total = sum(&shares).max(f64::MIN_POSITIVE);
        shares.iter_mut().for_each(|share| *share /= total);
        let rows = RowWeights::new(shares);
        let summaries = summarise(self.x, &rows, Pick::of(columns), &self.context)?;
        let scaling = |(summary, &j): (&Summary, &usize)| {
            let new = Scaling::of(summary, self.centred).ok().filter(|new| new.multiplier > 0.0);
            new.unwrap_or(self.scaling[j])
        };
        Ok((summaries.iter().zip(columns).map(scaling).collect(), rows.shares, total))
    }

    /// One pass over x. For each run of columns, `visit` gets the run, its item of `states`, and
    /// `residualsᵀ Z` on it, still to be multiplied by each column's `Scaling::multiplier`.
    pub fn pass<S: Send, R: Send>(
        &self,
        mut residuals: Matrix,
        states: impl Iterator<Item = S>,
        visit: impl Fn(Range<usize>, S, &Matrix) -> R + Sync,
    ) -> Result<Vec<R>> {
        for k in 0..residuals.columns() {
            let residual = residuals.col_mut(k);
            if self.centred {
                axpy(-dot(&self.root_weights, residual), &self.root_weights, residual);
            }
            residual.iter_mut().zip(&self.root_weights).for_each(|(r, root)| *r *= root);
        }
        let vectors = Matrix::copy_of(residuals.view().transpose(), "the residuals")?;
        let tasks = pieces(0..self.x.shape().1, self.x.task_width()).zip(states);
        self.context.map(self.x.entries() * READ_COST, tasks, |(columns, state)| {
            let mut products = Matrix::zeros(vectors.rows(), columns.len(), "the gradients")?;
            passes(self.x).products(
                &vectors,
                &self.scaling,
                columns.clone(),
                products.view_mut(),
            )?;
            Ok(visit(columns, state, &products))
        })
    }
}
