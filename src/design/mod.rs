//! How x is stored, and the standardised view of it that the solvers get.
//!
//! With ω the weights scaled to sum to 1, column j of the design Z is `√ω ∘ (xⱼ − centre)`, scaled
//! to unit length, and the response u is y treated alike. Nothing downstream sees units or weights.

mod dense;
mod dense_columns;
mod sparse;
mod sparse_columns;
mod tile;

use std::fmt;
use std::ops::Range;
use std::sync::Arc;

use faer::{MatMut, MatRef};

pub(crate) use dense::Dense;
pub use dense::Element;
pub(crate) use dense_columns::DenseColumns;
pub use sparse::{Csc, SparseIndex};
pub(crate) use tile::Tile;

use crate::coefficients::Coefficients;
use crate::error::{Error, FINITE, Result};
use crate::linalg::kernels::{axpy, dot};
use crate::linalg::{LaneGram, Matrix, mirror_lower};
use crate::runtime::{Context, READ_COST, pieces};

/// A borrowed matrix of predictors: made with `into()` from an ndarray view of any layout and
/// [`Element`] type, or from a [`Csc`].
#[derive(Clone)]
pub struct Predictors<'a>(pub(crate) Arc<dyn Storage + 'a>);

impl Predictors<'_> {
    /// Rows and columns.
    pub fn shape(&self) -> (usize, usize) {
        self.0.shape()
    }

    pub(crate) fn require_finite(&self, context: &Context) -> Result<()> {
        let Some((row, column, value)) = self.0.first_non_finite(context)? else { return Ok(()) };
        let (row, column) = (Some(row), Some(column));
        Err(Error::Value { argument: "x", row, column, value, requirement: FINITE })
    }
}

/// All that the crate needs from one way of storing x.
pub(crate) trait Storage: Send + Sync {
    fn shape(&self) -> (usize, usize);

    /// How many numbers a pass over x reads.
    fn entries(&self) -> usize;

    /// How many columns one task of a pass should take.
    fn task_width(&self) -> usize;

    fn as_dense(&self) -> Option<&Dense<'_>> {
        None
    }

    /// The row, column and value of the first NaN or infinity, in reading order.
    fn first_non_finite(&self, context: &Context) -> Result<Option<(usize, usize, f64)>>;

    fn summarise(
        &self,
        rows: &RowWeights,
        columns: Range<usize>,
        out: &mut [Summary],
    ) -> Result<()>;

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

    /// An empty set of columns of Z, for the solvers.
    fn columns<'s>(&'s self, design: &'s Design<'s>) -> Result<Box<dyn Columns + 's>>;

    /// Adds `x[rows] · slopes` to `out`. Returns whether every entry of those rows took part, so
    /// that a NaN among them would show.
    fn multiply(
        &self,
        rows: Pick,
        coefficients: &Coefficients,
        out: MatMut<f64>,
        context: &Context,
    ) -> Result<bool>;
}

/// Chosen columns of Z, numbered in the order that they were added.
pub(crate) trait Columns: Send + Sync {
    fn push(&mut self, columns: &[usize]) -> Result<()>;

    /// The stored entries of these columns, or `None` if they are dense.
    fn sparse_entries(&self, at: &[usize]) -> Option<usize>;

    /// `out += Z[:, at] · weights`
    fn combine(&self, at: &[usize], weights: &[f64], out: &mut [f64]) -> Result<()>;

    /// `out = Z[:, at]ᵀ · vector`
    fn dots(&self, at: &[usize], vector: &[f64], out: &mut [f64]) -> Result<()>;

    /// `out = Zᵀ · vectors`, where `out` starts at 0.
    fn dots_with_many(&self, vectors: &Matrix, out: &mut Matrix) -> Result<()> {
        let every: Vec<usize> = (0..out.rows()).collect();
        (0..vectors.columns()).try_for_each(|k| self.dots(&every, vectors.col(k), out.col_mut(k)))
    }

    /// `out −= Z · betas`
    fn subtract_fits(&self, betas: MatRef<f64>, out: &mut Matrix) -> Result<()>;

    /// `out = Z[:, left]ᵀ · Z[:, right]`; if the two are the same, perhaps only its lower triangle.
    fn gram(&self, left: Pick, right: Pick, out: MatMut<f64>) -> Result<()>;

    /// `ZᵀZ` as an operator on many vectors at once, if the columns are sparse.
    fn lane_gram(&self) -> Result<Option<LaneGram<f64>>> {
        Ok(None)
    }

    /// `out = Z[rows, at]`
    fn read(&self, rows: Range<usize>, at: Pick, out: MatMut<f64>) -> Result<()>;
}

/// Some rows or columns: a run of them, or a list.
#[derive(Clone, Copy, PartialEq)]
pub(crate) enum Pick<'a> {
    Run(usize, usize),
    List(&'a [usize]),
}

impl From<Range<usize>> for Pick<'_> {
    fn from(range: Range<usize>) -> Self {
        Pick::Run(range.start, range.end)
    }
}

impl<'a> Pick<'a> {
    pub fn len(self) -> usize {
        match self {
            Pick::Run(start, end) => end - start,
            Pick::List(list) => list.len(),
        }
    }

    #[inline]
    pub fn get(self, k: usize) -> usize {
        match self {
            Pick::Run(start, _) => start + k,
            Pick::List(list) => list[k],
        }
    }

    pub fn iter(self) -> impl Iterator<Item = usize> + 'a {
        (0..self.len()).map(move |k| self.get(k))
    }

    pub fn slice(self, part: Range<usize>) -> Self {
        match self {
            Pick::Run(start, _) => Pick::Run(start + part.start, start + part.end),
            Pick::List(list) => Pick::List(&list[part]),
        }
    }
}

/// What a column is summarised against.
pub(crate) struct RowWeights {
    /// ω, which sums to 1.
    pub shares: Vec<f64>,
    /// `ω ∘ (y − ȳ)`
    pub response: Vec<f64>,
    /// The row of largest weight, whose values serve as origins.
    pub heaviest: usize,
}

/// A column's weighted mean, variance and covariance with y.
///
/// The mean is `origin + offset`, with the origin one of the column's own values. That keeps every
/// digit of a column with mean 1e9 and spread 1, and makes a constant column exactly 0 once centred.
#[derive(Clone, Copy, Default)]
pub(crate) struct Summary {
    pub origin: f64,
    pub offset: f64,
    pub variance: f64,
    pub covariance: f64,
}

impl Summary {
    /// From `[Σ ω d, Σ ω d², Σ ω d (y − ȳ)]` with `d = x − origin`.
    pub fn from_sums(origin: f64, [offset, squares, covariance]: [f64; 3]) -> Self {
        Self { origin, offset, variance: squares - offset * offset, covariance }
    }

    pub fn mean(&self) -> f64 {
        self.origin + self.offset
    }
}

/// Takes a column to mean square 1: `(x − origin − offset) · factor`. A constant has factor 0.
#[derive(Clone, Copy)]
pub(crate) struct Scaling {
    pub origin: f64,
    pub offset: f64,
    pub factor: f64,
}

impl Scaling {
    pub fn centre(&self) -> f64 {
        self.origin + self.offset
    }

    #[inline]
    pub fn apply(&self, value: f64) -> f64 {
        (value - self.origin - self.offset) * self.factor
    }

    /// The size of the centre, in units of the spread.
    pub fn eccentricity(&self) -> f64 {
        (self.centre() * self.factor).abs()
    }
}

/// Z and u, computed from x as it is read.
pub(crate) struct Design<'a> {
    pub x: &'a dyn Storage,
    pub scaling: &'a [Scaling],
    pub centred: bool,
    /// √ω
    pub root_weights: Vec<f64>,
    pub response: Vec<f64>,
    pub context: Context,
}

impl Design<'_> {
    /// `ZᵀZ`
    pub fn gram(&self) -> Result<Matrix> {
        let p = self.scaling.len();
        let (mut columns, mut gram) =
            (self.x.columns(self)?, Matrix::zeros(p, p, "a Gram matrix")?);
        columns.push(&(0..p).collect::<Vec<_>>())?;
        columns.gram(Pick::Run(0, p), Pick::Run(0, p), gram.view_mut())?;
        mirror_lower(gram.view_mut());
        Ok(gram)
    }

    /// One pass over x. For each run of columns, `visit` gets the run, its item of `states`, and
    /// `residualsᵀ Z` on it, still to be multiplied by each column's `Scaling::factor`.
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
            self.x.products(&vectors, self.scaling, columns.clone(), products.view_mut())?;
            Ok(visit(columns, state, &products))
        })
    }
}

impl fmt::Debug for Predictors<'_> {
    fn fmt(&self, f: &mut fmt::Formatter) -> fmt::Result {
        f.debug_struct("Predictors").field("shape", &self.shape()).finish_non_exhaustive()
    }
}
