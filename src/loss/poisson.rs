//! Poisson regression: `e^η − yη`.

use super::elementary::exp_and_expm1;
use super::row_wise::{Row, RowLoss};

#[derive(Clone, Copy)]
pub struct Poisson;

impl RowLoss for Poisson {
    const RANGE: &'static str = "the Poisson family needs y of 0 or more";

    fn prepare(self, y: f64) -> [f64; 2] {
        [y, if y > 0.0 { y.ln() } else { 0.0 }]
    }

    /// In terms of `η − log y`, so that counts of 1e9 do not cancel.
    #[inline(always)]
    fn at(self, [y, log_y]: [f64; 2], eta: f64) -> Row {
        let t = eta - log_y;
        let (ratio, excess) = exp_and_expm1(t);
        if y > 0.0 {
            Row { loss: y * (excess - t), residual: -y * excess, curvature: y * ratio }
        } else {
            Row { loss: ratio, residual: -ratio, curvature: ratio }
        }
    }
}
