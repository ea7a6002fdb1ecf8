//! Sixteen problems side by side, one per SIMD lane. The time of a sparse product goes into
//! following indices, so 16 cost little more than one.

use std::array::from_fn;

use bytemuck::Zeroable;
use pulp::Simd;

use crate::error::Result;
use crate::runtime::memory::zeros;

/// One cache line of `f32`.
pub const LANES: usize = 16;

/// One number of each problem.
#[derive(Clone, Copy, Debug, Default, Zeroable)]
#[repr(align(64))]
pub struct Lanes<T>(pub [T; LANES]);

impl<T: Copy> Lanes<T> {
    #[inline(always)]
    pub fn splat(value: T) -> Self {
        Self([value; LANES])
    }

    #[inline(always)]
    pub fn from_fn(f: impl FnMut(usize) -> T) -> Self {
        Self(from_fn(f))
    }
}

/// Defines operations lane by lane. They name their instructions, because the compiler, left to
/// itself, vectorises across the wrong loop.
macro_rules! lanewise {
    ($split:ident, $split_mut:ident; $($(#[$doc:meta])* $name:ident($($other:ident),*) = |$simd:ident, $own:ident| $body:expr;)*) => {$(
        $(#[$doc])*
        #[inline(always)]
        pub fn $name<S: Simd>(mut self, $simd: S, $($other: Self),*) -> Self {
            for (_k, out) in S::$split_mut(&mut self.0).0.iter_mut().enumerate() {
                let $own = *out;
                $(let $other = S::$split(&$other.0).0[_k];)*
                *out = $body;
            }
            self
        }
    )*};
}

impl Lanes<f32> {
    /// Whether every lane is equal, without a branch for each.
    #[inline(always)]
    pub fn equals(self, other: Self) -> bool {
        self.0.iter().zip(other.0).fold(true, |all, (&a, b)| all & (a == b))
    }

    lanewise! {
        as_simd_f32s, as_mut_simd_f32s;
        /// `self + a·b`
        add_product(a, b) = |simd, own| simd.mul_add_e_f32s(a, b, own);
        plus(other) = |simd, own| simd.add_f32s(own, other);
        minus(other) = |simd, own| simd.sub_f32s(own, other);
        times(other) = |simd, own| simd.mul_f32s(own, other);
        min(other) = |simd, own| simd.min_f32s(own, other);
        max(other) = |simd, own| simd.max_f32s(own, other);
        abs() = |simd, own| simd.abs_f32s(own);
        /// `self` where `a > b`, else `other`.
        where_above(a, b, other) =
            |simd, own| simd.select_f32s(simd.greater_than_f32s(a, b), own, other);
    }
}

impl Lanes<f64> {
    lanewise! {
        as_simd_f64s, as_mut_simd_f64s;
        /// `self + a·b`
        add_product(a, b) = |simd, own| simd.mul_add_e_f64s(a, b, own);
        plus(other) = |simd, own| simd.add_f64s(own, other);
    }
}

/// Up to `LANES` vectors of `len` entries, one in each lane.
pub fn side_by_side<'v>(
    vectors: impl Iterator<Item = &'v [f64]>,
    len: usize,
) -> Result<Vec<Lanes<f64>>> {
    let mut lanes: Vec<Lanes<f64>> = zeros(len, "several vectors side by side")?;
    for (lane, vector) in vectors.enumerate() {
        lanes.iter_mut().zip(vector).for_each(|(lanes, &value)| lanes.0[lane] = value);
    }
    Ok(lanes)
}

pub fn copy_lane(lanes: &[Lanes<f64>], lane: usize, out: &mut [f64]) {
    out.iter_mut().zip(lanes).for_each(|(out, lanes)| *out = lanes.0[lane]);
}
