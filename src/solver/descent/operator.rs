//! Each lane's Hessian as coordinate descent sees it: in single precision, one row at a time, times
//! a step that changes one entry at a time.

use std::ops::Range;

use pulp::Simd;

use super::WHAT;
use crate::error::Result;
use crate::linalg::kernels::arch;
use crate::linalg::{CentredSparse, Lanes};
use crate::runtime::memory::{grow, zeros};

type Single = Lanes<f32>;

/// Centring leaves a column at least this share of its squares: less is single precision's rounding.
pub const LEAST_DIAGONAL: f64 = 1e-6;

/// Coordinates that stay together when the order changes, so that memory is still read in runs.
const RUN: usize = 16;

/// A Hessian H, and a step d that starts at 0.
pub trait Operator {
    /// Whether H has entries off the diagonal within a block.
    const COUPLES_BLOCKS: bool = true;

    /// A name for the coordinates that stay with k when the order changes.
    fn run_of(&self, k: usize) -> usize {
        k / RUN
    }

    /// `Hₖₖ`
    fn diagonal(&self, k: usize) -> Single;

    /// The entries that visiting coordinate k reads.
    fn cost(&self, k: usize) -> usize;

    /// Whether going over a block again, at once, costs next to nothing.
    fn is_local(&self, _block: &Range<usize>) -> bool {
        false
    }

    /// `(H d)ₖ`
    fn product<S: Simd>(&mut self, simd: S, k: usize) -> Single;

    /// `dₖ += change`
    fn add<S: Simd>(&mut self, simd: S, k: usize, change: Single);

    /// `d = 0`
    fn clear(&mut self);

    /// `dᵀ H d`
    fn energy<S: Simd>(&mut self, simd: S) -> Single;
}

/// The curvature h of the rows, in `H = Sᵀ diag(h) S − shifts · shiftsᵀ`.
pub trait Curvature {
    /// `hᵢ · value`
    fn weigh<S: Simd>(&self, simd: S, i: usize, value: Single) -> Single;

    fn shift(&self, k: usize) -> Single;

    fn diagonal(&self, k: usize) -> Single;
}

/// Squared error: h = 1, and the columns have length 1.
pub struct Uniform {
    shifts: Vec<f32>,
}

impl Uniform {
    pub fn new(z: CentredSparse, places: &[usize]) -> Self {
        Self { shifts: places.iter().map(|&k| z.shifts[k] as f32).collect() }
    }
}

impl Curvature for Uniform {
    #[inline(always)]
    fn weigh<S: Simd>(&self, _: S, _: usize, value: Single) -> Single {
        value
    }

    #[inline(always)]
    fn shift(&self, k: usize) -> Single {
        Lanes::splat(self.shifts[k])
    }

    #[inline(always)]
    fn diagonal(&self, _: usize) -> Single {
        Lanes::splat(1.0)
    }
}

/// Newton weights over their mean, which keeps them within single precision's range.
pub struct RowWeights {
    pub rows: Vec<Single>,
    pub mean: Lanes<f64>,
}

#[pulp::with_simd(row_weights = arch())]
#[inline(always)]
pub fn row_weights_with<'a, S: Simd>(
    simd: S,
    weights: &'a [Lanes<f64>],
    unit: &'a [f64],
) -> Result<RowWeights> {
    let mut mean = Lanes::splat(f64::MIN_POSITIVE);
    for (&weight, unit) in weights.iter().zip(unit) {
        mean = mean.add_product(simd, Lanes::splat(unit * unit), weight);
    }
    let (inverse, mut rows) = (Lanes(mean.0.map(f64::recip)), zeros(weights.len(), WHAT)?);
    for (row, weight) in rows.iter_mut().zip(weights) {
        *row = weight.times(simd, inverse).narrow();
    }
    Ok(RowWeights { rows, mean })
}

/// Newton weights, by which each lane is also centred.
pub struct Weighted {
    rows: Vec<Single>,
    shifts: Vec<Single>,
    diagonals: Vec<Single>,
}

impl Weighted {
    #[inline(always)]
    pub fn new<S: Simd>(
        simd: S,
        z: CentredSparse,
        places: &[usize],
        weights: &[Lanes<f64>],
        RowWeights { rows, mean }: RowWeights,
    ) -> Result<Self> {
        let inverse = mean.0.map(f64::recip);
        let (mut shifts, mut diagonals) =
            (zeros::<Single>(places.len(), WHAT)?, zeros::<Single>(places.len(), WHAT)?);
        for (k, &place) in places.iter().enumerate() {
            let (indices, values) = z.column(place);
            let [mut sum, mut squares] = [Lanes::<f64>::default(); 2];
            for (&i, &value) in indices.iter().zip(values) {
                let (weight, unit) = (weights[i as usize], z.unit[i as usize]);
                sum = sum.add_product(simd, Lanes::splat(value * unit), weight);
                squares = squares.add_product(simd, Lanes::splat(value * value), weight);
            }
            for (lane, inverse) in inverse.into_iter().enumerate() {
                let shift = if z.centred { sum.0[lane] * inverse } else { 0.0 };
                let squares = squares.0[lane] * inverse;
                shifts[k].0[lane] = shift as f32;
                diagonals[k].0[lane] =
                    (squares - shift * shift).max(LEAST_DIAGONAL * squares) as f32;
            }
        }
        Ok(Self { rows, shifts, diagonals })
    }
}

impl Curvature for Weighted {
    #[inline(always)]
    fn weigh<S: Simd>(&self, simd: S, i: usize, value: Single) -> Single {
        value.times(simd, self.rows[i])
    }

    #[inline(always)]
    fn shift(&self, k: usize) -> Single {
        self.shifts[k]
    }

    #[inline(always)]
    fn diagonal(&self, k: usize) -> Single {
        self.diagonals[k]
    }
}

/// The Hessian by way of the rows: it keeps `S d`, as glmnet's naive updates keep the residual.
pub struct ByRows<C> {
    starts: Vec<usize>,
    /// `(row, value)` in pairs, whose sums hide the latency of addition. A zero fills an odd one.
    entries: Vec<[(u32, f32); 2]>,
    curvature: C,
    /// `S d` and `−shifts · d`
    fits: Vec<Single>,
    offset: Single,
}

impl<C> ByRows<C> {
    /// On the columns `places` of `z`.
    pub fn new(z: CentredSparse, places: &[usize], curvature: C) -> Result<Self> {
        let pairs: usize = places.iter().map(|&k| z.column(k).0.len().div_ceil(2)).sum();
        let (mut starts, mut entries) = (vec![0], Vec::new());
        grow(&mut entries, pairs, WHAT)?;
        for &k in places {
            let (rows, values) = z.column(k);
            let ((rows, odd_row), (values, odd_value)) =
                (rows.as_chunks::<2>(), values.as_chunks::<2>());
            let pair = |(i, v): (&[u32; 2], &[f64; 2])| [(i[0], v[0] as f32), (i[1], v[1] as f32)];
            entries.extend(rows.iter().zip(values).map(pair));
            entries.extend(odd_row.iter().zip(odd_value).map(|(&i, &v)| [(i, v as f32), (0, 0.0)]));
            starts.push(entries.len());
        }
        let (fits, offset) = (zeros(z.n_rows(), WHAT)?, Lanes::default());
        Ok(Self { starts, entries, curvature, fits, offset })
    }
}

impl<C: Curvature> Operator for ByRows<C> {
    #[inline(always)]
    fn diagonal(&self, k: usize) -> Single {
        self.curvature.diagonal(k)
    }

    fn cost(&self, k: usize) -> usize {
        2 * (self.starts[k + 1] - self.starts[k])
    }

    #[inline(always)]
    fn product<S: Simd>(&mut self, simd: S, k: usize) -> Single {
        let (mut sums, fits) = ([Single::default(); 2], &self.fits[..]);
        for pair in &self.entries[self.starts[k]..self.starts[k + 1]] {
            for (sum, &(i, value)) in sums.iter_mut().zip(pair) {
                let fit = self.curvature.weigh(simd, i as usize, fits[i as usize]);
                *sum = sum.add_product(simd, Lanes::splat(value), fit);
            }
        }
        sums[0].plus(simd, sums[1]).add_product(simd, self.curvature.shift(k), self.offset)
    }

    #[inline(always)]
    fn add<S: Simd>(&mut self, simd: S, k: usize, change: Single) {
        self.offset = self.offset.minus(simd, change.times(simd, self.curvature.shift(k)));
        let fits = &mut self.fits[..];
        for pair in &self.entries[self.starts[k]..self.starts[k + 1]] {
            for &(i, value) in pair {
                let fit = &mut fits[i as usize];
                *fit = fit.add_product(simd, Lanes::splat(value), change);
            }
        }
    }

    #[inline(always)]
    fn clear(&mut self) {
        self.fits.fill(Lanes::default());
        self.offset = Lanes::default();
    }

    #[inline(always)]
    fn energy<S: Simd>(&mut self, simd: S) -> Single {
        let mut sum = Single::default();
        for (i, &fit) in self.fits.iter().enumerate() {
            sum = sum.add_product(simd, fit, self.curvature.weigh(simd, i, fit));
        }
        sum.minus(simd, self.offset.times(simd, self.offset))
    }
}
