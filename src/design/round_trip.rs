//! From slopes to fits, through a loss, and back to gradients, reading x once.

use std::ops::Range;

use faer::{MatMut, MatRef};

use super::Columns;
use crate::error::Result;
use crate::linalg::{LINE, Matrix, add_band_dots, add_band_products};
use crate::runtime::memory::zeros;
use crate::runtime::{Context, READ_COST, pieces};
use crate::storage::Pick;

const WHAT: &str = "the linear predictors";
/// Threads share the rows in up to this many segments, of at least this many rows.
const MOST_SEGMENTS: usize = 16;
const LEAST_SEGMENT: usize = 2048;

/// Cuts `n` rows into tasks, by their number alone.
pub(super) fn segments(n: usize) -> impl Iterator<Item = Range<usize>> {
    pieces(0..n, n.div_ceil(MOST_SEGMENTS).max(LEAST_SEGMENT).next_multiple_of(LINE))
}

/// Hands `Z · betas`, column after column, to `respond`, and returns `Zᵀ` times what that leaves
/// there, with its results. It gets a band of rows at a time, unless it needs them `whole`.
pub fn round_trip<R: Send>(
    columns: &dyn Columns,
    betas: MatRef<f64>,
    whole: bool,
    respond: impl Fn(Range<usize>, &mut [f64]) -> R + Sync,
    context: &Context,
) -> Result<(Matrix, Vec<R>)> {
    let (n, (width, count)) = (columns.n_rows(), betas.shape());
    let mut gradients = Matrix::zeros(width, count, "the gradients")?;
    if whole || columns.sparse().is_some() {
        let mut fits = fits(columns, betas)?;
        let result = respond(0..n, &mut fits);
        let vectors = MatRef::from_column_major_slice(&fits, n, count);
        columns.dots_with_many(Pick::Run(0, width), vectors, gradients.view_mut())?;
        return Ok((gradients, vec![result]));
    }
    let used: Vec<usize> =
        (0..width).filter(|&j| betas.row(j).iter().any(|&beta| beta != 0.0)).collect();
    let work = n * (width + 2 * READ_COST) * (2 * count + READ_COST);
    let parts = context.map(work, segments(n), |rows| {
        let mut sums = Matrix::zeros(count, width, "the gradients")?;
        let (mut fits, mut results) = (Vec::new(), Vec::new());
        columns.for_each_band(rows, Pick::Run(0, width), &mut |rows, band| {
            fits.clear();
            fits.resize(rows.len() * count, 0.0);
            add_band_products(band, &used, betas, &mut fits);
            results.push(respond(rows, &mut fits));
            add_band_dots(band, &fits, sums.view_mut());
            Ok(())
        })?;
        Ok((sums, results))
    })?;
    let mut all = Vec::new();
    for (sums, results) in parts {
        let mut total = gradients.view_mut();
        total += sums.view().transpose();
        all.extend(results);
    }
    Ok((gradients, all))
}

/// `Z · betas`, column after column.
pub fn fits(columns: &dyn Columns, betas: MatRef<f64>) -> Result<Vec<f64>> {
    let (n, count) = (columns.n_rows(), betas.ncols());
    let mut fits = zeros(n.saturating_mul(count), WHAT)?;
    columns.subtract_fits(
        (-betas).as_ref(),
        MatMut::from_column_major_slice_mut(&mut fits, n, count),
    )?;
    Ok(fits)
}
