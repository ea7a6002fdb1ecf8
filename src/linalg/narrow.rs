//! Products of a band of rows with a few vectors. A general matrix product would first repack the
//! band, or walk across its columns; these read a few columns at a time from end to end.

use std::array::from_fn;

use faer::{MatMut, MatRef};
use pulp::Simd;

use super::kernels::arch;
use super::{column, multiply};

/// Columns and vectors that are taken at one time, so that their products stay in registers.
const COLUMNS: usize = 4;
const VECTORS: usize = 4;

/// Calls `$kernel::<_, N>` for each run of N vectors among `$count`, with the run's first.
macro_rules! for_each_run {
    ($simd:ty, $count:expr, $kernel:ident($($argument:expr),*)) => {
        let most = if <$simd>::REGISTER_COUNT > COLUMNS * VECTORS { VECTORS } else { VECTORS / 2 };
        for first in (0..$count).step_by(most) {
            match most.min($count - first) {
                1 => $kernel::<$simd, 1>($($argument),*, first),
                2 => $kernel::<$simd, 2>($($argument),*, first),
                3 => $kernel::<$simd, 3>($($argument),*, first),
                _ => $kernel::<$simd, VECTORS>($($argument),*, first),
            }
        }
    };
}

/// `out += band · weights`, where `out` has a column after another, and `weights` is 0 outside the
/// rows `used`.
pub fn add_band_products(band: MatRef<f64>, used: &[usize], weights: MatRef<f64>, out: &mut [f64]) {
    if band.row_stride() == 1 {
        add_products(band, used, weights, out);
    } else {
        multiply(
            MatMut::from_column_major_slice_mut(out, band.nrows(), weights.ncols()),
            1.0,
            band,
            weights,
        );
    }
}

/// `out += vectorsᵀ · band`, where `vectors` has one after another, on the columns `at` at least.
pub fn add_band_dots(band: MatRef<f64>, at: &[usize], vectors: &[f64], out: MatMut<f64>) {
    if band.row_stride() == 1 {
        add_dots(band, at, vectors, out);
    } else {
        let vectors = MatRef::from_row_major_slice(vectors, out.nrows(), band.nrows());
        multiply(out, 1.0, vectors, band);
    }
}

/// `matrix` times `count` vectors, whose entries lie side by side, as do those of the products.
pub fn times_interleaved(matrix: MatRef<f64>, vectors: &[f64], count: usize) -> Vec<f64> {
    let (rows, columns) = matrix.shape();
    let vectors = MatRef::from_row_major_slice(vectors, columns, count);
    let used: Vec<usize> =
        (0..columns).filter(|&j| vectors.row(j).iter().any(|&entry| entry != 0.0)).collect();
    let (mut apart, mut products) = (vec![0.0; rows * count], vec![0.0; rows * count]);
    add_band_products(matrix, &used, vectors, &mut apart);
    MatMut::from_row_major_slice_mut(&mut products, rows, count)
        .copy_from(MatRef::from_column_major_slice(&apart, rows, count));
    products
}

#[pulp::with_simd(add_products = arch())]
#[inline(always)]
fn add_products_with<'a, S: Simd>(
    simd: S,
    band: MatRef<'a, f64>,
    used: &'a [usize],
    weights: MatRef<'a, f64>,
    out: &'a mut [f64],
) {
    for group in used.chunks(COLUMNS) {
        // A short last group is filled up with its first column, at weight 0.
        let columns = from_fn(|c| column(band, *group.get(c).unwrap_or(&group[0])));
        let weight = |c: usize, k: usize| group.get(c).map_or(0.0, |&j| weights[(j, k)]);
        for_each_run!(S, weights.ncols(), combine(simd, columns, weight, out));
    }
}

#[inline(always)]
#[allow(clippy::needless_range_loop, reason = "indices keep the tiles in registers")]
fn combine<S: Simd, const N: usize>(
    simd: S,
    columns: [&[f64]; COLUMNS],
    weight: impl Fn(usize, usize) -> f64,
    out: &mut [f64],
    first: usize,
) {
    let (len, mut outs) =
        (columns[0].len(), out[first * columns[0].len()..].chunks_exact_mut(columns[0].len()));
    let whole = len / S::F64_LANES;
    let outs: [_; N] = from_fn(|_| S::as_mut_simd_f64s(outs.next().unwrap_or_default()));
    let outs = outs.map(|(vectors, rest)| (&mut vectors[..whole], rest));
    let heads: [_; COLUMNS] = from_fn(|c| &S::as_simd_f64s(columns[c]).0[..whole]);
    let mut weights = [[simd.splat_f64s(0.0); COLUMNS]; N];
    for k in 0..N {
        for c in 0..COLUMNS {
            weights[k][c] = simd.splat_f64s(weight(c, first + k));
        }
    }
    for i in 0..whole {
        let entries = [heads[0][i], heads[1][i], heads[2][i], heads[3][i]];
        for k in 0..N {
            let mut sum = outs[k].0[i];
            for c in 0..COLUMNS {
                sum = simd.mul_add_e_f64s(entries[c], weights[k][c], sum);
            }
            outs[k].0[i] = sum;
        }
    }
    for (k, (_, rest)) in outs.into_iter().enumerate() {
        for (i, out) in (whole * S::F64_LANES..).zip(rest) {
            *out += (0..COLUMNS).map(|c| columns[c][i] * weight(c, first + k)).sum::<f64>();
        }
    }
}

#[pulp::with_simd(add_dots = arch())]
#[inline(always)]
fn add_dots_with<'a, S: Simd>(
    simd: S,
    band: MatRef<'a, f64>,
    at: &'a [usize],
    vectors: &'a [f64],
    out: MatMut<'a, f64>,
) {
    let mut out = out;
    for group in at.chunks(COLUMNS) {
        let columns = from_fn(|c| column(band, *group.get(c).unwrap_or(&group[0])));
        for_each_run!(S, out.nrows(), dots(simd, columns, group, vectors, out.as_mut()));
    }
}

#[inline(always)]
fn dots<S: Simd, const N: usize>(
    simd: S,
    columns: [&[f64]; COLUMNS],
    group: &[usize],
    vectors: &[f64],
    mut out: MatMut<f64>,
    first: usize,
) {
    let len = columns[0].len();
    let (whole, vectors): (_, [_; N]) =
        (len / S::F64_LANES, from_fn(|k| &vectors[(first + k) * len..][..len]));
    let heads: [_; COLUMNS] = from_fn(|c| &S::as_simd_f64s(columns[c]).0[..whole]);
    let others: [_; N] = from_fn(|k| &S::as_simd_f64s(vectors[k]).0[..whole]);
    let mut sums = [[simd.splat_f64s(0.0); COLUMNS]; N];
    for i in 0..whole {
        let entries = [heads[0][i], heads[1][i], heads[2][i], heads[3][i]];
        for k in 0..N {
            for c in 0..COLUMNS {
                sums[k][c] = simd.mul_add_e_f64s(entries[c], others[k][i], sums[k][c]);
            }
        }
    }
    let mut totals = [[0.0; COLUMNS]; N];
    for k in 0..N {
        for c in 0..COLUMNS {
            totals[k][c] = simd.reduce_sum_f64s(sums[k][c]);
        }
    }
    for (k, totals) in totals.iter().enumerate() {
        for (c, &j) in group.iter().enumerate() {
            let rest = (whole * S::F64_LANES..len).map(|i| columns[c][i] * vectors[k][i]);
            out[(first + k, j)] += totals[c] + rest.sum::<f64>();
        }
    }
}

#[cfg(test)]
mod tests {
    use faer::Mat;

    use super::*;

    #[test]
    fn they_equal_general_products() {
        let entry = |i: usize, j: usize| ((7 * i + 13 * j * j) % 11) as f64 - 5.0;
        for (rows, width, count) in [(1, 1, 1), (19, 6, 3), (64, 9, 10), (33, 4, 5)] {
            let (band, used): (_, Vec<_>) =
                (Mat::from_fn(rows, width, entry), (0..width).filter(|&j| j != 2).collect());
            let weights =
                Mat::from_fn(width, count, |j, k| if j == 2 { 0.0 } else { entry(k, j + 1) });
            let (mut fits, mut dots) = (vec![0.0; rows * count], Mat::zeros(count, width));
            add_band_products(band.as_ref(), &used, weights.as_ref(), &mut fits);
            add_band_dots(band.as_ref(), &(0..width).collect::<Vec<_>>(), &fits, dots.as_mut());
            let expected = &band * &weights;
            assert_eq!(MatRef::from_column_major_slice(&fits, rows, count), expected);
            assert_eq!(dots, expected.transpose() * &band);
            let entries: Vec<f64> =
                weights.row_iter().flat_map(|row| row.iter().copied()).collect();
            let products = times_interleaved(band.as_ref(), &entries, count);
            assert_eq!(MatRef::from_row_major_slice(&products, rows, count), expected);
        }
    }
}
