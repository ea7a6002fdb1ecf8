//! Huber's loss (Ann. Math. Statist. 35, 1964): `r²/2` up to δ, and linear beyond.

use super::row_wise::{Row, RowLoss};
use crate::error::FINITE;

#[derive(Clone, Copy)]
pub struct Huber {
    pub delta: f64,
}

impl Huber {
    /// δ over the spread of normal errors, at which the estimate is 95% efficient.
    pub const DELTA_PER_SPREAD: f64 = 1.345;
}

impl RowLoss for Huber {
    const RANGE: &'static str = FINITE;
    const CAN_DIVERGE: bool = false;

    fn admits(self, _: f64) -> bool {
        true
    }

    #[inline(always)]
    fn mean(self, eta: f64) -> f64 {
        eta
    }

    fn link(self, mean: f64) -> f64 {
        mean
    }

    fn prepare(self, y: f64) -> [f64; 2] {
        [y, 0.0]
    }

    #[inline(always)]
    fn at(self, [y, _]: [f64; 2], eta: f64) -> Row {
        let error = y - eta;
        let is_small = error.abs() <= self.delta;
        let residual = if is_small { error } else { self.delta.copysign(error) };
        Row { loss: residual * (error - 0.5 * residual), residual, curvature: f64::from(is_small) }
    }

    fn unit(self) -> f64 {
        self.delta
    }

    fn leeway(self, [y, _]: [f64; 2], eta: f64) -> f64 {
        ((y - eta).abs() / self.delta).max(1.0)
    }
}
