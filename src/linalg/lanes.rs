//! A sparse Gram operator applied to 16 vectors at once, one per SIMD lane. The time of a sparse
//! product goes into following indices, so 16 cost little more than one.

use std::array::from_fn;
use std::ops::Neg;

use pulp::Simd;

use super::kernels::arch;
use crate::error::Result;
use crate::runtime::Context;
use crate::runtime::memory::require_room;

pub const LANES: usize = 16;
/// Rows that are summed side by side, to hide the latency of addition.
const SLICE: usize = 4;
const MAX_ITERATIONS: usize = 300;

/// One entry of each of the vectors.
#[derive(Clone, Copy, Default)]
#[repr(align(64))]
pub struct Lanes<T>(pub [T; LANES]);

/// `f32` or `f64`.
pub trait Real: Copy + Default + Neg<Output = Self> {
    /// `a·b + c` in each lane. Left to itself, the compiler vectorises across the wrong loop.
    fn mul_add<S: Simd>(simd: S, a: Lanes<Self>, b: Lanes<Self>, c: Lanes<Self>) -> Lanes<Self>;
}

macro_rules! real {
    ($type:ty, $split:ident, $split_mut:ident, $mul_add:ident) => {
        impl Real for $type {
            #[inline(always)]
            fn mul_add<S: Simd>(
                simd: S,
                a: Lanes<Self>,
                b: Lanes<Self>,
                mut c: Lanes<Self>,
            ) -> Lanes<Self> {
                let (a, b, sums) =
                    (S::$split(&a.0).0, S::$split(&b.0).0, S::$split_mut(&mut c.0).0);
                for k in 0..sums.len() {
                    sums[k] = simd.$mul_add(a[k], b[k], sums[k]);
                }
                c
            }
        }
    };
}
real!(f32, as_simd_f32s, as_mut_simd_f32s, mul_add_e_f32s);
real!(f64, as_simd_f64s, as_mut_simd_f64s, mul_add_e_f64s);

impl<T: Real> Lanes<T> {
    #[inline(always)]
    pub fn splat(value: T) -> Self {
        Self([value; LANES])
    }

    /// `self + a·b`
    #[inline(always)]
    pub fn plus<S: Simd>(self, simd: S, a: Self, b: Self) -> Self {
        T::mul_add(simd, a, b, self)
    }

    #[inline(always)]
    pub fn times<S: Simd>(self, simd: S, other: Self) -> Self {
        Self::default().plus(simd, self, other)
    }
}

/// Sparse rows, sorted by length and padded within slices, so that loop ends are predictable.
struct Sliced<T> {
    /// The rows of each slice, and its length. A missing row has a number past the end.
    slices: Vec<([usize; SLICE], usize)>,
    entries: Vec<[(u32, T); SLICE]>,
}

/// `SᵀS − shifts·shiftsᵀ`
pub struct LaneGram<T> {
    by_row: Sliced<T>,
    by_column: Sliced<T>,
    shifts: Vec<T>,
    fits: Vec<Lanes<T>>,
}

impl Sliced<f64> {
    /// `row(i)` gives the `(index, value)` pairs of row i.
    fn new<I: ExactSizeIterator<Item = (usize, f64)>>(
        count: usize,
        row: impl Fn(usize) -> I,
    ) -> Self {
        let mut order: Vec<(usize, usize)> = (0..count).map(|i| (row(i).len(), i)).collect();
        order.sort_by_key(|entry| entry.0);
        let mut sliced = Self { slices: Vec::new(), entries: Vec::new() };
        for slice in order.chunks(SLICE) {
            let (start, len) = (sliced.entries.len(), slice[slice.len() - 1].0);
            sliced.entries.resize(start + len, [(0, 0.0); SLICE]);
            for (k, &(_, i)) in slice.iter().enumerate() {
                row(i)
                    .zip(&mut sliced.entries[start..])
                    .for_each(|((index, value), out)| out[k] = (index as u32, value));
            }
            sliced
                .slices
                .push((from_fn(|k| slice.get(k).map_or(usize::MAX, |entry| entry.1)), len));
        }
        sliced
    }

    fn narrow(&self) -> Sliced<f32> {
        let entries =
            self.entries.iter().map(|entries| entries.map(|(index, value)| (index, value as f32)));
        Sliced { slices: self.slices.clone(), entries: entries.collect() }
    }
}

impl<T: Real> Sliced<T> {
    #[inline(always)]
    fn apply<S: Simd>(&self, simd: S, x: &[Lanes<T>], out: &mut [Lanes<T>]) {
        let mut rest = &self.entries[..];
        for &(rows, len) in &self.slices {
            let entries;
            (entries, rest) = rest.split_at(len);
            let mut sums = [Lanes::default(); SLICE];
            for entries in entries {
                for k in 0..SLICE {
                    let (index, value) = entries[k];
                    sums[k] = sums[k].plus(simd, Lanes::splat(value), x[index as usize]);
                }
            }
            for k in 0..SLICE {
                if let Some(out) = out.get_mut(rows[k]) {
                    *out = sums[k];
                }
            }
        }
    }
}

impl LaneGram<f64> {
    /// From the `(index, value)` pairs of each of the `n` rows of S, and of each of its columns.
    pub fn new<R, C>(
        n: usize,
        row: impl Fn(usize) -> R,
        column: impl Fn(usize) -> C,
        shifts: &[f64],
    ) -> Result<Self>
    where
        R: ExactSizeIterator<Item = (usize, f64)>,
        C: ExactSizeIterator<Item = (usize, f64)>,
    {
        let entries: usize = (0..shifts.len()).map(|j| column(j).len()).sum();
        require_room(
            12 * entries + 2 * LANES * n + 12 * LANES * shifts.len(),
            "solving several λ at once",
        )?;
        let (by_row, by_column) = (Sliced::new(n, row), Sliced::new(shifts.len(), column));
        Ok(Self { by_row, by_column, shifts: shifts.to_vec(), fits: vec![Lanes::default(); n] })
    }

    /// The same operator in single precision, which moves half the bytes.
    pub fn narrow(&self) -> LaneGram<f32> {
        LaneGram {
            by_row: self.by_row.narrow(),
            by_column: self.by_column.narrow(),
            shifts: self.shifts.iter().map(|&shift| shift as f32).collect(),
            fits: vec![Lanes::default(); self.fits.len()],
        }
    }
}

impl<T: Real> LaneGram<T> {
    pub fn len(&self) -> usize {
        self.shifts.len()
    }

    pub fn apply(&mut self, x: &[Lanes<T>], out: &mut [Lanes<T>]) {
        apply_gram(self, x, out);
    }
}

#[pulp::with_simd(apply_gram = arch())]
#[inline(always)]
fn apply_gram_with<'a, S: Simd, T: Real>(
    simd: S,
    gram: &'a mut LaneGram<T>,
    x: &'a [Lanes<T>],
    out: &'a mut [Lanes<T>],
) {
    gram.by_row.apply(simd, x, &mut gram.fits);
    gram.by_column.apply(simd, &gram.fits, out);
    let mut means = Lanes::default();
    for (&x, &shift) in x.iter().zip(&gram.shifts) {
        means = means.plus(simd, Lanes::splat(-shift), x);
    }
    for (out, &shift) in out.iter_mut().zip(&gram.shifts) {
        *out = out.plus(simd, Lanes::splat(shift), means);
    }
}

/// One linear system per lane: `(gram + diag(ridges[k] · ridge_scales[lane])) x = rhs`, on the
/// unknowns whose `inverse_diagonal` is not 0.
pub struct LaneSystems {
    pub rhs: Vec<Lanes<f32>>,
    pub inverse_diagonal: Vec<Lanes<f32>>,
    pub ridges: Vec<f32>,
    pub ridge_scales: Lanes<f32>,
    /// What to reduce each residual's norm to, as a share of that of `rhs`.
    pub reduction: Lanes<f32>,
}

/// Conjugate gradients in every lane. Returns the solutions and the number of iterations.
#[pulp::with_simd(solve_lanes = arch())]
#[inline(always)]
pub fn solve_lanes_with<'a, S: Simd>(
    simd: S,
    gram: &'a mut LaneGram<f32>,
    systems: LaneSystems,
    context: &'a Context,
) -> Result<(Vec<Lanes<f32>>, usize)> {
    let LaneSystems { rhs: mut residual, inverse_diagonal, ridges, ridge_scales, reduction } =
        systems;
    let [mut solution, mut search, mut product] =
        [(); 3].map(|()| vec![Lanes::default(); ridges.len()]);
    // A lane that is done, or lost, stands still.
    let ratio = |a: Lanes<f32>, b: Lanes<f32>| {
        Lanes(from_fn(|lane| {
            if b.0[lane] > 1e-20 && a.0[lane].is_finite() { a.0[lane] / b.0[lane] } else { 0.0 }
        }))
    };
    let mut energy = Lanes::default();
    for (&r, &inverse) in residual.iter().zip(&inverse_diagonal) {
        energy = energy.plus(simd, r, r.times(simd, inverse));
    }
    let target = energy.times(simd, reduction).times(simd, reduction);
    let (mut memory, mut iterations) = (Lanes::default(), 0);

    while iterations < MAX_ITERATIONS && (0..LANES).any(|lane| energy.0[lane] > target.0[lane]) {
        context.check()?;
        iterations += 1;
        for ((p, &r), &inverse) in search.iter_mut().zip(&residual).zip(&inverse_diagonal) {
            *p = r.times(simd, inverse).plus(simd, memory, *p);
        }
        gram.apply(&search, &mut product);
        let mut curvature = Lanes::default();
        for ((q, &p), &ridge) in product.iter_mut().zip(&search).zip(&ridges) {
            *q = q.plus(simd, ridge_scales.times(simd, Lanes::splat(ridge)), p);
            curvature = curvature.plus(simd, p, *q);
        }
        let step = ratio(energy, curvature);
        let (back, mut left) = (step.times(simd, Lanes::splat(-1.0)), Lanes::default());
        for (k, (x, r)) in solution.iter_mut().zip(&mut residual).enumerate() {
            *x = x.plus(simd, step, search[k]);
            *r = r.plus(simd, back, product[k]);
            left = left.plus(simd, *r, r.times(simd, inverse_diagonal[k]));
        }
        (memory, energy) = (ratio(left, energy), left);
    }
    Ok((solution, iterations))
}
