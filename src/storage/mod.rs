//! Raw x, dense or sparse, read where it lies. It knows of no weights, y or models.

mod dense;
mod element;
mod pick;
mod sparse;
mod tile;

use std::fmt;
use std::sync::Arc;

use faer::MatMut;

pub(crate) use dense::Dense;
pub use element::Element;
pub(crate) use pick::Pick;
pub use sparse::{Csc, SparseIndex};
pub(crate) use tile::Tile;

use crate::error::{Error, FINITE, Result};
use crate::linalg::{Compressed, Matrix};
use crate::runtime::Context;

/// Entries of x in one task of a pass: enough to hide the cost of handing it out.
const TASK_ENTRIES: usize = 1 << 18;
/// The most columns in one task, whose products with a batch of vectors then stay in cache.
const WIDEST_TASK: usize = 1024;

/// A borrowed matrix of predictors: made with `into()` from an ndarray view of any layout and
/// [`Element`] type, or from a [`Csc`].
#[derive(Clone)]
pub struct Predictors<'a>(pub(crate) Arc<dyn Storage + 'a>);

impl Predictors<'_> {
    /// Rows and columns.
    pub fn shape(&self) -> (usize, usize) {
        self.0.shape()
    }

    pub(crate) fn owning(x: Matrix) -> Self {
        Self(Arc::new(Dense::owning(x)))
    }

    pub(crate) fn require_finite(&self, context: &Context) -> Result<()> {
        let Some((row, column, value)) = self.0.first_non_finite(context)? else { return Ok(()) };
        let (row, column) = (Some(row), Some(column));
        Err(Error::Value { argument: "x", row, column, value, requirement: FINITE })
    }
}

impl fmt::Debug for Predictors<'_> {
    fn fmt(&self, f: &mut fmt::Formatter) -> fmt::Result {
        f.debug_struct("Predictors").field("shape", &self.shape()).finish_non_exhaustive()
    }
}

/// The kinds of storage, for the code that has a form for each.
#[derive(Clone, Copy)]
pub(crate) enum Layout<'s> {
    Dense(&'s Dense<'s>),
    Sparse(&'s Csc<'s>),
}

/// What any way of storing x can do.
pub(crate) trait Storage: Send + Sync {
    fn layout(&self) -> Layout<'_>;

    fn shape(&self) -> (usize, usize);

    /// How many numbers a pass over x reads.
    fn entries(&self) -> usize;

    /// How many columns one task of a pass should take.
    fn task_width(&self) -> usize;

    /// The row, column and value of the first NaN or infinity, in reading order.
    fn first_non_finite(&self, context: &Context) -> Result<Option<(usize, usize, f64)>>;

    /// Adds `x[rows] · right` to `out`. Returns whether every entry of those rows took part, so
    /// that a NaN among them would show.
    fn multiply(
        &self,
        rows: Pick,
        right: &Compressed,
        out: MatMut<f64>,
        context: &Context,
    ) -> Result<bool>;
}
