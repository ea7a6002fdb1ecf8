//! Matrix products by faer, cut into tasks that our own threads run and Ctrl-C can stop.

use std::ops::Range;

use faer::linalg::matmul::matmul;
use faer::linalg::matmul::triangular::{self, BlockStructure};
use faer::reborrow::{Reborrow, ReborrowMut};
use faer::{Accum, MatMut, MatRef, Par};

use crate::error::Result;
use crate::runtime::{Context, READ_COST, pieces};

/// Multiply-adds in one task: about a tenth of a second at most.
const TASK_WORK: usize = 1 << 31;

/// `out += scale · a · b`
pub fn multiply(out: MatMut<f64>, scale: f64, a: MatRef<f64>, b: MatRef<f64>) {
    matmul(out, Accum::Add, a, b, scale, Par::Seq);
}

/// Splits `matrix` into bands of at most `height` rows, each with the rows that it covers.
pub fn row_bands(matrix: MatMut<'_, f64>, height: usize) -> Vec<(Range<usize>, MatMut<'_, f64>)> {
    let mut bands = Vec::new();
    let mut rest = matrix;
    for rows in pieces(0..rest.nrows(), height) {
        let (band, below) = rest.split_at_row_mut(rows.len());
        bands.push((rows, band));
        rest = below;
    }
    bands
}

/// `out += scale · a · b`, for products of any size.
pub fn multiply_in_parallel(
    out: MatMut<f64>,
    scale: f64,
    a: MatRef<f64>,
    b: MatRef<f64>,
    context: &Context,
) -> Result<()> {
    let work = a.nrows() * a.ncols() * (b.ncols() + READ_COST);
    let height = a.nrows().div_ceil(4).next_multiple_of(48).max(192);
    let depth = (TASK_WORK / (height * (b.ncols() + READ_COST))).max(64);
    context.map(work, row_bands(out, height), |(rows, mut band)| {
        pieces(0..a.ncols(), depth).try_for_each(|inner| {
            multiply(band.rb_mut(), scale, a.get(rows.clone(), inner.clone()), b.get(inner, ..));
            context.check()
        })
    })?;
    Ok(())
}

/// Adds `scale · aᵀa` to the lower triangle of `out`.
pub fn add_gram(out: MatMut<f64>, scale: f64, a: MatRef<f64>, context: &Context) -> Result<()> {
    use BlockStructure::{Rectangular, TriangularLower};
    let size = a.ncols();
    let height = if size < 512 { size } else { 192 };
    let depth = (TASK_WORK / (height * size).max(1)).max(64);
    let longest_first = row_bands(out, height).into_iter().rev();
    context.map(size * size * a.nrows() / 2, longest_first, |(band_rows, mut band)| {
        pieces(0..a.nrows(), depth).try_for_each(|inner| {
            let own = a.get(inner.clone(), band_rows.clone());
            let earlier = a.get(inner, ..band_rows.start);
            multiply(band.rb_mut().get_mut(.., ..band_rows.start), scale, own.transpose(), earlier);
            let diagonal = band.rb_mut().get_mut(.., band_rows.clone());
            triangular::matmul(
                diagonal,
                TriangularLower,
                Accum::Add,
                own.transpose(),
                Rectangular,
                own,
                Rectangular,
                scale,
                Par::Seq,
            );
            context.check()
        })
    })?;
    Ok(())
}

/// Copies the lower triangle of a square matrix over the upper.
pub fn mirror_lower(mut matrix: MatMut<f64>) {
    for band in pieces(0..matrix.nrows(), 16) {
        let (_, above, left, mut corner) = matrix.rb_mut().split_at_mut(band.start, band.start);
        above.subcols_mut(0, band.len()).copy_from(left.rb().subrows(0, band.len()).transpose());
        for j in 0..band.len() {
            for i in 0..j {
                corner[(i, j)] = corner[(j, i)];
            }
        }
    }
}
