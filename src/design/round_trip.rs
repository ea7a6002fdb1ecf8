//! From slopes to fits, through a loss, and back to gradients, reading x once.

use std::ops::Range;

use faer::{Mat, MatMut, MatRef};

use super::{Columns, Design};
use crate::error::Result;
use crate::linalg::kernels::{dot, weigh};
use crate::linalg::{LINE, Matrix, add_band_dots, add_band_products};
use crate::runtime::memory::zeros;
use crate::runtime::{Context, READ_COST, pieces};
use crate::storage::Pick;

const WHAT: &str = "the linear predictors";
/// Threads share the rows in up to this many segments, of at least this many rows.
const MOST_SEGMENTS: usize = 16;
const LEAST_SEGMENT: usize = 2048;
/// Entries in a band of rows, which is to stay in the second-level cache, and its least and greatest
/// height: short runs of a column are slow to fetch.
const BAND_ENTRIES: usize = 1 << 15;
const BAND_HEIGHTS: (usize, usize) = (384, 1024);

/// Cuts `n` rows into tasks, by their number alone.
pub(super) fn segments(n: usize) -> impl Iterator<Item = Range<usize>> {
    pieces(0..n, n.div_ceil(MOST_SEGMENTS).max(LEAST_SEGMENT).next_multiple_of(LINE))
}

/// Cuts `rows` of so many columns into bands of equal height.
pub(super) fn bands(rows: Range<usize>, width: usize) -> impl Iterator<Item = Range<usize>> {
    let height = (BAND_ENTRIES / width.max(1)).clamp(BAND_HEIGHTS.0, BAND_HEIGHTS.1);
    let height = rows.len().div_ceil(rows.len().div_ceil(height).max(1)).next_multiple_of(LINE);
    pieces(rows, height)
}

/// Columns of Z that can be multiplied where they lie in x, and standardised before and after.
pub struct InPlace<'a> {
    pub x: MatRef<'a, f64>,
    pub ids: &'a [usize],
    pub design: &'a Design<'a>,
}

impl InPlace<'_> {
    /// `Z · betas = √ω ∘ (x · weights − shifts)`
    fn weights(&self, betas: MatRef<f64>) -> Mat<f64> {
        let mut weights = Mat::zeros(self.x.ncols(), betas.ncols());
        for (&j, betas) in self.ids.iter().zip(betas.row_iter()) {
            weights.row_mut(j).copy_from(betas * self.design.scaling[j].multiplier);
        }
        weights
    }

    fn shifts(&self, betas: MatRef<f64>) -> Vec<f64> {
        let centres = || {
            self.ids
                .iter()
                .map(|&j| self.design.scaling[j].centre() * self.design.scaling[j].multiplier)
        };
        betas
            .col_iter()
            .map(|betas| betas.iter().zip(centres()).map(|(beta, centre)| beta * centre).sum())
            .collect()
    }

    /// `vᵀZ`, from the products of `√ω ∘ v` with x, and its sums.
    fn dots(&self, products: &Matrix, totals: &[f64]) -> Result<Matrix> {
        let mut dots = Matrix::zeros(totals.len(), self.ids.len(), "the gradients")?;
        for (k, &j) in self.ids.iter().enumerate() {
            let (scaling, parts) = (&self.design.scaling[j], products.col(j).iter().zip(totals));
            dots.col_mut(k).iter_mut().zip(parts).for_each(|(out, (product, total))| {
                *out = (product - scaling.centre() * total) * scaling.multiplier
            });
        }
        Ok(dots)
    }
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
    let in_place = columns.in_place();
    let weights = in_place.as_ref().map(|raw| raw.weights(betas));
    let weights = weights.as_ref().map_or(betas, Mat::as_ref);
    let every = in_place.as_ref().map_or_else(|| (0..width).collect(), |raw| raw.ids.to_vec());
    let used: Vec<usize> = every
        .iter()
        .copied()
        .filter(|&j| weights.row(j).iter().any(|&weight| weight != 0.0))
        .collect();
    let shifts = in_place.as_ref().map_or(vec![0.0; count], |raw| raw.shifts(betas));

    let work = n * (width + 2 * READ_COST) * (2 * count + READ_COST);
    let parts = context.map(work, segments(n), |rows| {
        let mut sums = Matrix::zeros(count, weights.nrows(), "the gradients")?;
        let (mut results, mut totals) = (Vec::new(), vec![0.0; count]);
        // A matrix starts on a cache line, and so does each vector of a band then.
        let mut buffer = Matrix::zeros(BAND_HEIGHTS.1.min(n) * count, 1, WHAT)?;
        let mut visit = |rows: Range<usize>, band: MatRef<f64>| {
            let fits = &mut buffer.col_mut(0)[..rows.len() * count];
            fits.chunks_mut(rows.len()).zip(&shifts).for_each(|(fits, shift)| fits.fill(-shift));
            add_band_products(band, &used, weights, fits);
            let roots = in_place.as_ref().map(|raw| &raw.design.root_weights[rows.clone()]);
            roots.inspect(|roots| weigh(fits, roots));
            results.push(respond(rows, fits));
            if let Some(roots) = roots {
                totals
                    .iter_mut()
                    .zip(fits.chunks(roots.len()))
                    .for_each(|(total, vector)| *total += dot(vector, roots));
                weigh(fits, roots);
            }
            add_band_dots(band, &every, fits, sums.view_mut());
            context.check()
        };
        match &in_place {
            Some(raw) => {
                bands(rows, width).try_for_each(|rows| visit(rows.clone(), raw.x.get(rows, ..)))?
            }
            None => columns.for_each_band(rows, Pick::Run(0, width), &mut visit)?,
        }
        if let Some(raw) = &in_place {
            sums = raw.dots(&sums, &totals)?;
        }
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
