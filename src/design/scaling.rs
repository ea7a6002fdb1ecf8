//! What one pass learns of a column, and how that column is then standardised.

use std::ops::Range;

use crate::linalg::kernels::max_abs;

/// Mean squares whose reciprocals and products with weights are still finite.
const MEAN_SQUARES: Range<f64> = 1e-290..1e290;
/// What standardising and factoring a column can add to its error.
const ARITHMETIC_ROUNDING: f64 = 128.0 * f64::EPSILON;
/// Whole numbers are exact however large, so a huge mean must not pass its column off as noise.
const MOST_ROUNDING: f64 = 1e-5;

/// What a column is summarised against.
pub(super) struct RowWeights {
    /// ω, which sums to 1.
    pub shares: Vec<f64>,
    /// `ω ∘ (y − ȳ)`
    pub response: Vec<f64>,
    /// The row of largest weight, whose values serve as origins.
    pub heaviest: usize,
}

impl RowWeights {
    /// With no response.
    pub fn new(shares: Vec<f64>) -> Self {
        let largest = max_abs(&shares);
        let heaviest = shares.iter().position(|&share| share == largest).unwrap_or(0);
        Self { response: vec![0.0; shares.len()], shares, heaviest }
    }
}

/// A column's weighted mean, variance and covariance with y.
///
/// The mean is `origin + offset`, with the origin one of the column's own values. That keeps every
/// digit of a column with mean 1e9 and spread 1, and makes a constant column exactly 0 once centred.
#[derive(Clone, Copy, Default)]
pub(crate) struct Summary {
    pub origin: f64,
    pub offset: f64,
    pub variance: f64,
    pub covariance: f64,
}

impl Summary {
    /// From `[Σ ω d, Σ ω d², Σ ω d (y − ȳ)]` with `d = x − origin`.
    pub fn from_sums(origin: f64, [offset, squares, covariance]: [f64; 3]) -> Self {
        Self { origin, offset, variance: squares - offset * offset, covariance }
    }

    pub fn mean(&self) -> f64 {
        self.origin + self.offset
    }
}

/// Takes a column to mean square 1:
/// `(x − origin − offset) · multiplier`, where that of a constant is 0.
#[derive(Clone, Copy)]
pub(crate) struct Scaling {
    pub origin: f64,
    pub offset: f64,
    pub multiplier: f64,
}

impl Scaling {
    /// The scaling of a column with this `summary`. Without centring, its mean counts as spread.
    /// The error is a mean square that float64 cannot work with.
    pub fn of(summary: &Summary, centred: bool) -> Result<Self, f64> {
        let (origin, offset, uncentred) = match centred {
            true => (summary.origin, summary.offset, 0.0),
            false => (0.0, 0.0, summary.mean()),
        };
        let mean_square = summary.variance + uncentred * uncentred;
        if mean_square == 0.0 && summary.offset == 0.0 && uncentred == 0.0 {
            return Ok(Self { origin, offset, multiplier: 0.0 });
        }
        if !MEAN_SQUARES.contains(&mean_square) {
            return Err(mean_square);
        }
        Ok(Self { origin, offset, multiplier: mean_square.sqrt().recip() })
    }

    pub fn centre(&self) -> f64 {
        self.origin + self.offset
    }

    #[inline]
    pub fn apply(&self, value: f64) -> f64 {
        (value - self.origin - self.offset) * self.multiplier
    }

    /// The size of the centre, in units of the spread.
    pub fn eccentricity(&self) -> f64 {
        (self.centre() * self.multiplier).abs()
    }

    /// How far rounding can have moved the scaled column: that of its stored values, and that of
    /// the arithmetic on it. A dependence that holds this closely is exact.
    pub fn rounding(&self) -> f64 {
        (ARITHMETIC_ROUNDING + 2.0 * f64::EPSILON * self.eccentricity()).min(MOST_ROUNDING)
    }
}
