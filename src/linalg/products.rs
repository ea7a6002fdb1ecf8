//! Matrix products by faer, cut into tasks that our own threads run and Ctrl-C can stop.

use std::ops::Range;

use faer::linalg::matmul::matmul;

use faer::reborrow::{Reborrow, ReborrowMut};
use faer::{Accum, MatMut, MatRef, Par};

use crate::error::Result;
use crate::runtime::{Context, READ_COST, pieces};

/// faer runs within 10% of peak on strips of a transposed matrix this high, against 25% on the
/// whole, and thin strips waste little above the diagonal of a Gram matrix.
const STRIP: usize = 24;
/// Terms of a product summed at one time, so that both operands stay in cache.
const DEPTH: usize = 520;
/// A product is cut into this many bands of rows, to share among threads, within these heights.
const BANDS: usize = 4;
const LEAST_BAND: usize = 8 * STRIP;
const TALLEST_BAND: usize = 128 * STRIP;
/// The bands of a triangle differ in cost, so it takes more of them to share it evenly.
const GRAM_BANDS: usize = 2 * BANDS;
/// Columns that are transposed at one time, so that the rows written stay in cache.
const MIRRORED: usize = 16;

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
    let height =
        a.nrows().div_ceil(BANDS).next_multiple_of(2 * STRIP).clamp(LEAST_BAND, TALLEST_BAND);
    context.map(work, row_bands(out, height), |(rows, mut band)| {
        let a = a.get(rows, ..);
        pieces(0..a.ncols(), DEPTH).try_for_each(|inner| {
            let strip = if a.row_stride() == 1 { a.nrows() } else { STRIP };
            for (rows, out) in row_bands(band.rb_mut(), strip) {
                multiply(out, scale, a.get(rows, inner.clone()), b.get(inner.clone(), ..));
            }
            context.check()
        })
    })?;
    Ok(())
}

/// Adds `scale · aᵀa` to the lower triangle of `out`, and to a little of the upper.
pub fn add_gram(out: MatMut<f64>, scale: f64, a: MatRef<f64>, context: &Context) -> Result<()> {
    let size = a.ncols();
    // The odd rows go first, where the triangle is narrow.
    let (tip, rest) = out.split_at_row_mut(size % STRIP);
    let height = (size / GRAM_BANDS).next_multiple_of(STRIP).clamp(STRIP, LEAST_BAND);
    let bands =
        row_bands(rest, height).into_iter().map(|(rows, band)| (rows.start + size % STRIP, band));
    let longest_first = bands.rev().chain([(0, tip)]);
    context.map(size * size * a.nrows() / 2, longest_first, |(first, mut band)| {
        pieces(0..a.nrows(), DEPTH).try_for_each(|inner| {
            let a = a.get(inner, ..);
            for (rows, out) in row_bands(band.rb_mut(), STRIP) {
                let (start, end) = (first + rows.start, first + rows.end);
                multiply(
                    out.get_mut(.., ..end),
                    scale,
                    a.get(.., start..end).transpose(),
                    a.get(.., ..end),
                );
            }
            context.check()
        })
    })?;
    Ok(())
}

/// Copies the lower triangle of a square matrix over the upper.
pub fn mirror_lower(mut matrix: MatMut<f64>) {
    for band in pieces(0..matrix.nrows(), MIRRORED) {
        let (_, above, left, mut corner) = matrix.rb_mut().split_at_mut(band.start, band.start);
        above.subcols_mut(0, band.len()).copy_from(left.rb().subrows(0, band.len()).transpose());
        for j in 0..band.len() {
            for i in 0..j {
                corner[(i, j)] = corner[(j, i)];
            }
        }
    }
}
