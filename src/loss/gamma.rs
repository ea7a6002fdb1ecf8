//! Gamma regression with the log link: `y e^−η + η`.

use super::elementary::exp_and_expm1;
use super::row_wise::{Row, RowLoss};

#[derive(Clone, Copy)]
pub struct Gamma;

impl RowLoss for Gamma {
    const RANGE: &'static str = "the Gamma family needs positive y";

    fn admits(self, y: f64) -> bool {
        y > 0.0
    }

    fn prepare(self, y: f64) -> [f64; 2] {
        [y, y.ln()]
    }

    #[inline(always)]
    fn at(self, [_, log_y]: [f64; 2], eta: f64) -> Row {
        let t = log_y - eta;
        let (ratio, excess) = exp_and_expm1(t);
        Row { loss: excess - t, residual: excess, curvature: ratio }
    }
}
