//! Cholesky's factorisation of a matrix that stays in cache. A path needs one for nearly every λ, and
//! faer's, which is made for larger ones, takes three times as long.

use pulp::Simd;

use super::kernels::arch;
use super::{LINE, Matrix};

/// The largest matrix for which this is the faster way.
pub const SMALL: usize = 256;

/// Overwrites the lower triangle of the leading `len` rows and columns with L, a panel of columns at a
/// time. Returns false if a pivot is not positive. All that lies outside that triangle stays finite.
#[pulp::with_simd(factor_small = arch())]
#[inline(always)]
#[allow(clippy::needless_lifetimes, reason = "pulp's macro needs them")]
#[allow(clippy::needless_range_loop, reason = "indices keep the panel in registers")]
pub fn factor_small_with<'a, S: Simd>(simd: S, matrix: &'a mut Matrix, len: usize) -> bool {
    let (stride, end) = (matrix.stride(), len.next_multiple_of(LINE));
    for start in (0..len).step_by(LINE) {
        let (done, panel) = matrix.data_mut()[..len * stride].split_at_mut(start * stride);
        let width = LINE.min(len - start);
        for (c, column) in panel.chunks_exact_mut(stride).take(width).enumerate() {
            column[start..start + c].fill(0.0);
            column[len..end].fill(0.0);
        }
        // Take out what the earlier columns explain.
        for row in (start..end).step_by(S::F64_LANES) {
            let mut sums = [simd.splat_f64s(0.0); LINE];
            for column in done.chunks_exact(stride) {
                let entries = S::as_simd_f64s(&column[row..][..S::F64_LANES]).0[0];
                let weights = &column[start..][..LINE];
                for c in 0..LINE {
                    sums[c] = simd.mul_add_e_f64s(entries, simd.splat_f64s(weights[c]), sums[c]);
                }
            }
            for (column, sum) in panel.chunks_exact_mut(stride).zip(sums) {
                let entries = &mut S::as_mut_simd_f64s(&mut column[row..][..S::F64_LANES]).0[0];
                *entries = simd.sub_f64s(*entries, sum);
            }
        }
        for c in 0..width {
            let (column, later) = panel[c * stride..].split_at_mut(stride);
            let pivot = column[start + c];
            if !(pivot > 0.0 && pivot.is_finite()) {
                return false;
            }
            let (inverse, mut weights) = (pivot.recip(), [0.0; LINE]);
            weights.copy_from_slice(&column[start..][..LINE]);
            let column = S::as_mut_simd_f64s(&mut column[start..end]).0;
            for (other, weight) in later.chunks_exact_mut(stride).zip(&weights[c + 1..]) {
                let weight = simd.splat_f64s(-weight * inverse);
                for (out, &entry) in
                    S::as_mut_simd_f64s(&mut other[start..end]).0.iter_mut().zip(&*column)
                {
                    *out = simd.mul_add_e_f64s(entry, weight, *out);
                }
            }
            let scale = simd.splat_f64s(pivot.sqrt().recip());
            column.iter_mut().for_each(|entry| *entry = simd.mul_f64s(*entry, scale));
        }
    }
    true
}
