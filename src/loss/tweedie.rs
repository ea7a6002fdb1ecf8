//! Tweedie regression with the log link: `e^(aη)/a − y e^(bη)/b`, where `a = 2 − power` and
//! `b = 1 − power`.

use super::elementary::exp_and_expm1;
use super::row_wise::{Row, RowLoss};

#[derive(Clone, Copy)]
pub struct Tweedie {
    pub power: f64,
}

impl RowLoss for Tweedie {
    const RANGE: &'static str = "the Tweedie family needs y of 0 or more";

    fn prepare(self, y: f64) -> [f64; 2] {
        if y > 0.0 { [y.powf(2.0 - self.power), y.ln()] } else { [0.0; 2] }
    }

    /// In terms of `η − log y`, so that nothing cancels at a power near 1 or 2.
    #[inline(always)]
    fn at(self, [y_to_a, log_y]: [f64; 2], eta: f64) -> Row {
        let (a, b, t) = (2.0 - self.power, 1.0 - self.power, eta - log_y);
        let ((rising, rise), (falling, fall)) = (exp_and_expm1(a * t), exp_and_expm1(b * t));
        if y_to_a > 0.0 {
            Row {
                loss: y_to_a * (rise * a.recip() - fall * b.recip()),
                residual: y_to_a * (fall - rise),
                curvature: y_to_a * (a * rising - b * falling),
            }
        } else {
            Row { loss: rising * a.recip(), residual: -rising, curvature: a * rising }
        }
    }
}
