//! Vector loops, compiled for each instruction set and chosen at run time.

use std::array::from_fn;
use std::sync::LazyLock;

use pulp::{Arch, Simd};

use super::{LINE, Matrix};

/// The widest instruction set of this processor, unless `ELNET_RS_SIMD` (`avx2` or `scalar`) holds
/// it lower, which lets one machine test them all.
pub fn arch() -> Arch {
    static ARCH: LazyLock<Arch> =
        LazyLock::new(|| match std::env::var("ELNET_RS_SIMD").as_deref() {
            Ok("scalar") => Arch::Scalar,
            #[cfg(target_arch = "x86_64")]
            Ok("avx2") => pulp::x86::V3::try_new().map_or(Arch::Scalar, Arch::V3),
            _ => Arch::new(),
        });
    *ARCH
}

/// Lets the compiler vectorise `f`, which must be `#[inline(always)]`, for this processor.
#[inline(always)]
pub fn vectorized<R>(f: impl FnOnce() -> R) -> R {
    arch().dispatch(f)
}

/// Splits `values` into whole vectors and a zero-padded last one.
#[inline(always)]
pub fn vectors<S: Simd>(simd: S, values: &[f64]) -> (&[S::f64s], S::f64s) {
    let (whole, rest) = S::as_simd_f64s(values);
    (whole, simd.partial_load_f64s(rest))
}

/// The products of `N` columns with `x`, which is read once.
#[inline(always)]
pub fn dot_group<S: Simd, const N: usize>(simd: S, columns: [&[f64]; N], x: &[f64]) -> [f64; N] {
    let (x_whole, x_rest) = S::as_simd_f64s(x);
    let whole: [_; N] = from_fn(|k| &S::as_simd_f64s(columns[k]).0[..x_whole.len()]);
    let mut sums = [simd.splat_f64s(0.0); N];
    for (i, &x) in x_whole.iter().enumerate() {
        for k in 0..N {
            sums[k] = simd.mul_add_e_f64s(whole[k][i], x, sums[k]);
        }
    }
    if !x_rest.is_empty() {
        let (start, last) = (x.len() - x_rest.len(), simd.partial_load_f64s(x_rest));
        for k in 0..N {
            let rest = simd.partial_load_f64s(&columns[k][start..x.len()]);
            sums[k] = simd.mul_add_e_f64s(rest, last, sums[k]);
        }
    }
    let mut totals = [0.0; N];
    for k in 0..N {
        totals[k] = simd.reduce_sum_f64s(sums[k]);
    }
    totals
}

/// Adds a combination of `N` columns to `y`, which is written once.
#[inline(always)]
pub fn add_group<S: Simd, const N: usize>(
    simd: S,
    columns: [&[f64]; N],
    weights: [f64; N],
    y: &mut [f64],
) {
    let len = y.len();
    let (y_whole, y_rest) = S::as_mut_simd_f64s(y);
    let whole: [_; N] = from_fn(|k| &S::as_simd_f64s(columns[k]).0[..y_whole.len()]);
    let mut splats = [simd.splat_f64s(0.0); N];
    for k in 0..N {
        splats[k] = simd.splat_f64s(weights[k]);
    }
    for (i, y) in y_whole.iter_mut().enumerate() {
        for k in 0..N {
            *y = simd.mul_add_e_f64s(whole[k][i], splats[k], *y);
        }
    }
    if !y_rest.is_empty() {
        let mut last = simd.partial_load_f64s(y_rest);
        for k in 0..N {
            let rest = simd.partial_load_f64s(&columns[k][len - y_rest.len()..len]);
            last = simd.mul_add_e_f64s(rest, splats[k], last);
        }
        simd.partial_store_f64s(y_rest, last);
    }
}

/// `a · b`
#[pulp::with_simd(dot = arch())]
#[inline(always)]
pub fn dot_with<'a, S: Simd>(simd: S, a: &'a [f64], b: &'a [f64]) -> f64 {
    let ((a, a_last), (b, b_last)) = (vectors(simd, a), vectors(simd, b));
    let ((a_fours, a_rest), (b_fours, b_rest)) = (a.as_chunks::<4>(), b.as_chunks::<4>());
    let mut sums = [simd.splat_f64s(0.0); 4];
    for (a, b) in a_fours.iter().zip(b_fours) {
        for k in 0..4 {
            sums[k] = simd.mul_add_e_f64s(a[k], b[k], sums[k]);
        }
    }
    let mut sum = simd.mul_f64s(a_last, b_last);
    for (&a, &b) in a_rest.iter().zip(b_rest) {
        sum = simd.mul_add_e_f64s(a, b, sum);
    }
    let pairs = simd.add_f64s(simd.add_f64s(sums[0], sums[1]), simd.add_f64s(sums[2], sums[3]));
    simd.reduce_sum_f64s(simd.add_f64s(sum, pairs))
}

/// `y += weight · x`
#[pulp::with_simd(axpy = arch())]
#[inline(always)]
pub fn axpy_with<'a, S: Simd>(simd: S, weight: f64, x: &'a [f64], y: &'a mut [f64]) {
    add_group(simd, [x], [weight], y);
}

/// Multiplies each of `vectors`, which lie end to end, by `weights`, entry by entry.
pub fn weigh(vectors: &mut [f64], weights: &[f64]) {
    vectorized(
        #[inline(always)]
        || {
            for vector in vectors.chunks_mut(weights.len()) {
                vector.iter_mut().zip(weights).for_each(|(entry, weight)| *entry *= weight);
            }
        },
    );
}

/// `Σ |xᵢ|` and `max |xᵢ|`
#[pulp::with_simd(magnitudes = arch())]
#[inline(always)]
#[allow(clippy::needless_lifetimes, reason = "pulp's macro needs them")]
pub fn magnitudes_with<'a, S: Simd>(simd: S, x: &'a [f64]) -> (f64, f64) {
    let (whole, last) = vectors(simd, x);
    let mut sum = simd.abs_f64s(last);
    let mut largest = sum;
    for &x in whole {
        sum = simd.add_f64s(sum, simd.abs_f64s(x));
        largest = simd.max_f64s(largest, simd.abs_f64s(x));
    }
    (simd.reduce_sum_f64s(sum), simd.reduce_max_f64s(largest))
}

pub fn sum_abs(x: &[f64]) -> f64 {
    magnitudes(x).0
}

pub fn max_abs(x: &[f64]) -> f64 {
    magnitudes(x).1
}

/// `y += Σ weights[k] · column at[k]`, for the rows of `matrix` from `first_row` on.
#[pulp::with_simd(add_columns = arch())]
#[inline(always)]
pub fn add_columns_with<'a, S: Simd>(
    simd: S,
    matrix: &'a Matrix,
    first_row: usize,
    at: &'a [usize],
    weights: &'a [f64],
    y: &'a mut [f64],
) {
    let (data, stride, len) = (matrix.data(), matrix.stride(), y.len());
    let column = |j: usize| &data[j * stride + first_row..][..len];
    let ((groups, rest), (group_weights, rest_weights)) =
        (at.as_chunks::<8>(), weights.as_chunks());
    for (group, &weights) in groups.iter().zip(group_weights) {
        add_group(simd, from_fn::<_, 8, _>(|k| column(group[k])), weights, y);
    }
    for (&j, &weight) in rest.iter().zip(rest_weights) {
        add_group(simd, [column(j)], [weight], y);
    }
}

/// `out[k] = column at[k] · x`
#[pulp::with_simd(dot_columns = arch())]
#[inline(always)]
pub fn dot_columns_with<'a, S: Simd>(
    simd: S,
    matrix: &'a Matrix,
    at: &'a [usize],
    x: &'a [f64],
    out: &'a mut [f64],
) {
    let (data, stride) = (matrix.data(), matrix.stride());
    let column = |j: usize| &data[j * stride..][..x.len()];
    let ((groups, rest), (group_outs, rest_outs)) = (at.as_chunks::<8>(), out.as_chunks_mut());
    for (group, out) in groups.iter().zip(group_outs) {
        *out = dot_group(simd, from_fn::<_, 8, _>(|k| column(group[k])), x);
    }
    for (&j, out) in rest.iter().zip(rest_outs) {
        *out = dot_with(simd, column(j), x);
    }
}

/// `out = A x`, from the lower triangle of a symmetric A, which is fetched once.
#[pulp::with_simd(symmetric_product = arch())]
#[inline(always)]
pub fn symmetric_product_with<'a, S: Simd>(
    simd: S,
    lower: &'a Matrix,
    x: &'a [f64],
    out: &'a mut [f64],
) {
    out.fill(0.0);
    for first in (0..x.len()).step_by(LINE) {
        let end = x.len().min(first + LINE);
        for j in first..end {
            let column = &lower.col(j)[..end];
            out[j] += column[j] * x[j];
            for i in j + 1..end {
                out[i] += column[i] * x[j];
                out[j] += column[i] * x[i];
            }
        }
        if end < x.len() {
            let below: [_; LINE] = from_fn(|k| &lower.col(first + k)[end..]);
            let dots = dot_group(simd, below, &x[end..]);
            out[first..end].iter_mut().zip(dots).for_each(|(out, dot)| *out += dot);
            add_group(simd, below, from_fn(|k| x[first + k]), &mut out[end..]);
        }
    }
}

/// `out[:, b] += Σ weights[b, i] · rows[i]`, for a few b and many long rows.
///
/// It reads eight rows at a time from end to end, which the processor can prefetch. A general matrix
/// product walks across them instead, and takes half as long again.
#[pulp::with_simd(add_combinations = arch())]
#[inline(always)]
pub fn add_combinations_with<'a, S: Simd>(
    simd: S,
    rows: &'a [&'a [f64]],
    weights: &'a Matrix,
    out: &'a mut Matrix,
) {
    let (len, stride) = (out.rows(), out.stride());
    let pairs = len / (2 * S::F64_LANES);
    let done = pairs * 2 * S::F64_LANES;
    let mut factors = vec![[0.0; 8]; out.columns()];
    for (first, group) in (0..).step_by(8).zip(rows.chunks(8)) {
        // A short last group is filled up with its first row, at weight 0.
        let rows: [&[f64]; 8] = from_fn(|k| *group.get(k).unwrap_or(&group[0]));
        factors.fill([0.0; 8]);
        for k in 0..group.len() {
            factors
                .iter_mut()
                .zip(weights.col(first + k))
                .for_each(|(factors, &weight)| factors[k] = weight);
        }
        let whole: [_; 8] = from_fn(|k| &S::as_simd_f64s(rows[k]).0.as_chunks::<2>().0[..pairs]);
        let all = S::as_mut_simd_f64s(out.data_mut()).0;
        for i in 0..pairs {
            let entries: [_; 8] = from_fn(|k| whole[k][i]);
            for (b, factors) in factors.iter().enumerate() {
                let out = &mut all[b * (stride / S::F64_LANES) + 2 * i..][..2];
                let mut sums = [out[0], out[1]];
                for (entries, &factor) in entries.iter().zip(factors) {
                    for half in 0..2 {
                        sums[half] =
                            simd.mul_add_e_f64s(entries[half], simd.splat_f64s(factor), sums[half]);
                    }
                }
                out.copy_from_slice(&sums);
            }
        }
        for (b, &factors) in factors.iter().enumerate().filter(|_| done < len) {
            add_group(simd, from_fn(|k| &rows[k][done..]), factors, &mut out.col_mut(b)[done..]);
        }
    }
}
