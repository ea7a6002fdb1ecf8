//! Exponentials and logarithms without branches or calls, so that loops over them vectorise. Every
//! operation is exactly rounded, so they give the same bits on every processor. Call them within
//! `vectorized`, where a fused multiply-add is one instruction.

use std::f64::consts::{LN_2, LOG2_E, SQRT_2};

/// ln 2 in two parts, of which the first has an exact product with any exponent.
const LN_2_HEAD: f64 = 0.693_147_180_369_123_8;
const LN_2_TAIL: f64 = 1.908_214_929_270_587_7e-10;
/// Adding this rounds to a whole number, which is then the low bits of the sum.
const ROUNDER: f64 = 1.5 * (1u64 << FRACTION_BITS) as f64;
const FRACTION_BITS: u32 = f64::MANTISSA_DIGITS - 1;
/// Beyond these, eˣ is taken to be 0 and infinite.
const EXPONENTS: (f64, f64) = (-708.0, 709.0);

/// 1/2!, 1/3!, ...
const EXP_SERIES: [f64; 12] = {
    let (mut series, mut k) = ([0.5; 12], 1);
    while k < series.len() {
        series[k] = series[k - 1] / (k + 2) as f64;
        k += 1;
    }
    series
};
/// 1/3, 1/5, ...
const ATANH_SERIES: [f64; 10] = {
    let (mut series, mut k) = ([0.0; 10], 0);
    while k < series.len() {
        series[k] = 1.0 / (2 * k + 3) as f64;
        k += 1;
    }
    series
};

/// Horner's rule on the even and the odd powers, side by side.
#[inline(always)]
fn polynomial<const N: usize>(coefficients: [f64; N], x: f64) -> f64 {
    let (mut even, mut odd) = (coefficients[N - 2], coefficients[N - 1]);
    for k in (0..N / 2 - 1).rev() {
        even = even.mul_add(x * x, coefficients[2 * k]);
        odd = odd.mul_add(x * x, coefficients[2 * k + 1]);
    }
    odd.mul_add(x, even)
}

/// `(eˣ, eˣ − 1)`
#[inline(always)]
pub fn exp_and_expm1(x: f64) -> (f64, f64) {
    let rounded = x.mul_add(LOG2_E, ROUNDER);
    let k = rounded - ROUNDER;
    let r = k.mul_add(-LN_2_TAIL, k.mul_add(-LN_2_HEAD, x));
    let power = f64::from_bits((rounded.to_bits() << FRACTION_BITS).wrapping_add(1f64.to_bits()));
    let excess = power * (r * r).mul_add(polynomial(EXP_SERIES, r), r);
    let (exp, expm1) =
        if x < EXPONENTS.0 { (0.0, -1.0) } else { (excess + power, excess + (power - 1.0)) };
    if x > EXPONENTS.1 { (f64::INFINITY, f64::INFINITY) } else { (exp, expm1) }
}

#[inline(always)]
pub fn exp(x: f64) -> f64 {
    exp_and_expm1(x).0
}

/// `ln(base + x)`, for a sum that is a positive normal number.
#[inline(always)]
fn ln_of_sum(base: f64, x: f64) -> f64 {
    let exponent = ((base + x) * SQRT_2).to_bits() >> FRACTION_BITS;
    let power = f64::from_bits(exponent << FRACTION_BITS);
    let k = f64::from_bits(ROUNDER.to_bits() + exponent) - (ROUNDER + (f64::MAX_EXP - 1) as f64);
    let s = (x + (base - power)) / (x + (base + power));
    k.mul_add(LN_2, 2.0 * (s * (s * s)).mul_add(polynomial(ATANH_SERIES, s * s), s))
}

#[inline(always)]
pub fn ln(x: f64) -> f64 {
    ln_of_sum(0.0, x)
}

#[inline(always)]
pub fn ln_1p(x: f64) -> f64 {
    ln_of_sum(1.0, x)
}

#[cfg(test)]
mod tests {
    use super::*;

    fn agree(ours: f64, theirs: f64) -> bool {
        ours == theirs || (ours - theirs).abs() <= 4.0 * f64::EPSILON * theirs.abs()
    }

    #[test]
    fn they_agree_with_the_standard_library() {
        for step in -30_000..2850 {
            let size = 10f64.powf(f64::from(step) / 1000.0);
            for x in [size, -size] {
                let (exp, expm1) = exp_and_expm1(x);
                assert!(agree(exp, x.exp()) && agree(expm1, x.exp_m1()), "{x}");
            }
            assert!(agree(ln_1p(size), size.ln_1p()), "{size}");
            assert!(agree(ln(size), size.ln()) && agree(ln(size.powi(-9)), size.powi(-9).ln()));
        }
    }

    #[test]
    fn exponentials_saturate() {
        assert_eq!(exp_and_expm1(-1e300), (0.0, -1.0));
        assert_eq!((exp(f64::NEG_INFINITY), exp(0.0), exp(1e4)), (0.0, 1.0, f64::INFINITY));
        assert!(exp(f64::NAN).is_nan());
    }
}
