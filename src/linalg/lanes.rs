//! Sixteen problems side by side, one per SIMD lane. The time of a sparse product goes into
//! following indices, so 16 cost little more than one.

use std::array::from_fn;

use bytemuck::Zeroable;
use pulp::Simd;

use crate::error::Result;
use crate::runtime::memory::zeros;

/// One cache line of `f32`.
pub const LANES: usize = 16;

const WHAT: &str = "several vectors side by side";
/// Entries that stay in the first-level cache while they are transposed.
const TILE: usize = 128;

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

impl<T: Copy + Default + PartialEq> Lanes<T> {
    #[inline(always)]
    pub fn equals(self, other: Self) -> bool {
        !any_lane(|lane| self.0[lane] != other.0[lane])
    }

    #[inline(always)]
    pub fn is_zero(self) -> bool {
        self.equals(Self::splat(T::default()))
    }
}

/// Whether `test` holds in some lane, without a branch for each.
#[inline(always)]
pub fn any_lane(test: impl Fn(usize) -> bool) -> bool {
    let mut found = false;
    for lane in 0..LANES {
        found |= test(lane);
    }
    found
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
    #[inline(always)]
    pub fn widen(self) -> Lanes<f64> {
        Lanes::from_fn(|lane| f64::from(self.0[lane]))
    }

    lanewise! {
        as_simd_f32s, as_mut_simd_f32s;
        /// `self + a·b`
        add_product(a, b) = |simd, own| simd.mul_add_e_f32s(a, b, own);
        plus(other) = |simd, own| simd.add_f32s(own, other);
        minus(other) = |simd, own| simd.sub_f32s(own, other);
        times(other) = |simd, own| simd.mul_f32s(own, other);
        over(other) = |simd, own| simd.div_f32s(own, other);
        sqrt() = |simd, own| simd.sqrt_f32s(own);
        min(other) = |simd, own| simd.min_f32s(own, other);
        max(other) = |simd, own| simd.max_f32s(own, other);
        abs() = |simd, own| simd.abs_f32s(own);
        /// `self` where `a > b`, else `other`.
        where_above(a, b, other) =
            |simd, own| simd.select_f32s(simd.greater_than_f32s(a, b), own, other);
    }
}

impl Lanes<f64> {
    #[inline(always)]
    pub fn largest(self) -> f64 {
        self.0
            .into_iter()
            .fold(f64::NEG_INFINITY, |most, value| if value <= most { most } else { value })
    }

    #[inline(always)]
    pub fn narrow(self) -> Lanes<f32> {
        Lanes::from_fn(|lane| self.0[lane] as f32)
    }

    lanewise! {
        as_simd_f64s, as_mut_simd_f64s;
        /// `self + a·b`
        add_product(a, b) = |simd, own| simd.mul_add_e_f64s(a, b, own);
        plus(other) = |simd, own| simd.add_f64s(own, other);
        minus(other) = |simd, own| simd.sub_f64s(own, other);
        times(other) = |simd, own| simd.mul_f64s(own, other);
        over(other) = |simd, own| simd.div_f64s(own, other);
        sqrt() = |simd, own| simd.sqrt_f64s(own);
        min(other) = |simd, own| simd.min_f64s(own, other);
        max(other) = |simd, own| simd.max_f64s(own, other);
        abs() = |simd, own| simd.abs_f64s(own);
        /// `self` where `a > b`, else `other`.
        where_above(a, b, other) =
            |simd, own| simd.select_f64s(simd.greater_than_f64s(a, b), own, other);
    }
}

/// Up to `LANES` vectors of `len` entries, one in each lane.
pub fn side_by_side<'v>(
    mut vectors: impl Iterator<Item = &'v [f64]>,
    len: usize,
) -> Result<Vec<Lanes<f64>>> {
    let (mut lanes, none) = (zeros(len, WHAT)?, zeros(len, WHAT)?);
    gather(from_fn(|_| vectors.next().map_or(&none[..], |vector| vector)), &mut lanes);
    Ok(lanes)
}

/// The first `count` lanes, each as a vector that starts with `padding` zeros.
pub fn apart(lanes: &[Lanes<f64>], count: usize, padding: usize) -> Result<Vec<Vec<f64>>> {
    let vectors = (0..count).map(|_| zeros(padding + lanes.len(), WHAT));
    let mut vectors = vectors.collect::<Result<Vec<_>>>()?;
    scatter(
        lanes,
        &mut vectors.iter_mut().map(|vector| &mut vector[padding..]).collect::<Vec<_>>(),
    );
    Ok(vectors)
}

pub fn gather(vectors: [&[f64]; LANES], out: &mut [Lanes<f64>]) {
    for (first, out) in (0..).step_by(TILE).zip(out.chunks_mut(TILE)) {
        for (lane, vector) in vectors.iter().enumerate() {
            out.iter_mut().zip(&vector[first..]).for_each(|(out, &value)| out.0[lane] = value);
        }
    }
}

pub fn scatter(lanes: &[Lanes<f64>], vectors: &mut [impl AsMut<[f64]>]) {
    for (first, lanes) in (0..).step_by(TILE).zip(lanes.chunks(TILE)) {
        for (lane, vector) in vectors.iter_mut().take(LANES).enumerate() {
            copy_lane(lanes, lane, &mut vector.as_mut()[first..]);
        }
    }
}

pub fn copy_lane(lanes: &[Lanes<f64>], lane: usize, out: &mut [f64]) {
    out.iter_mut().zip(lanes).for_each(|(out, lanes)| *out = lanes.0[lane]);
}
