//! Chosen columns of Z, and the products that solvers need of them.

use std::ops::Range;

use faer::{MatMut, MatRef};

use super::round_trip::InPlace;
use crate::error::Result;
use crate::linalg::{CentredSparse, LaneColumns, Matrix};
use crate::storage::Pick;

/// Chosen columns of Z, numbered in the order that they were added.
pub(crate) trait Columns: Send + Sync {
    fn n_rows(&self) -> usize;

    fn push(&mut self, columns: &[usize]) -> Result<()>;

    /// The stored entries of these columns, or `None` if they are dense.
    fn sparse_entries(&self, at: &[usize]) -> Option<usize>;

    /// `out += Z[:, at] · weights`
    fn combine(&self, at: &[usize], weights: &[f64], out: &mut [f64]) -> Result<()>;

    /// `out = Z[:, at]ᵀ · vector`
    fn dots(&self, at: &[usize], vector: &[f64], out: &mut [f64]) -> Result<()>;

    /// `out = Z[:, at]ᵀ · vectors`, where `out` starts at 0. Both are stored by columns.
    fn dots_with_many(&self, at: Pick, vectors: MatRef<f64>, out: MatMut<f64>) -> Result<()>;

    /// `out −= Z · betas`
    fn subtract_fits(&self, betas: MatRef<f64>, out: MatMut<f64>) -> Result<()>;

    /// `out = Z[:, left]ᵀ · Z[:, right]`; if the two are the same, perhaps only its lower triangle.
    fn gram(&self, left: Pick, right: Pick, out: MatMut<f64>) -> Result<()>;

    /// The columns themselves, if they are sparse.
    fn sparse(&self) -> Option<CentredSparse<'_>> {
        None
    }

    /// The columns themselves, if they are sparse or have been copied.
    fn for_lanes(&self) -> Option<LaneColumns<'_>> {
        self.sparse().map(|z| LaneColumns::Sparse(z, 1))
    }

    /// `out = Z[rows, at]`
    fn read(&self, rows: Range<usize>, at: Pick, out: MatMut<f64>) -> Result<()>;

    /// The columns within x, if products are best taken there.
    fn in_place(&self) -> Option<InPlace<'_>> {
        None
    }

    /// Calls `visit` with `Z[rows, at]`, in bands of rows that stay in cache.
    fn for_each_band(&self, rows: Range<usize>, at: Pick, visit: &mut BandVisitor) -> Result<()> {
        let mut band = Matrix::zeros(rows.len(), at.len(), "a block of x")?;
        self.read(rows.clone(), at, band.view_mut())?;
        visit(rows, band.view())
    }
}

pub(crate) type BandVisitor<'v> = dyn FnMut(Range<usize>, MatRef<f64>) -> Result<()> + 'v;
