//! Logistic regression: `log(1 + e^η) − yη`.

use super::elementary::{exp, ln_1p};
use super::row_wise::{Row, RowLoss};

#[derive(Clone, Copy)]
pub struct Binomial;

/// The probabilities of 1 and of 0, each to full precision, and `e^−|η|`.
#[inline(always)]
fn probabilities(eta: f64) -> (f64, f64, f64) {
    let odds = exp(-eta.abs());
    let likelier = 1.0 / (1.0 + odds);
    if eta > 0.0 { (likelier, odds * likelier, odds) } else { (odds * likelier, likelier, odds) }
}

impl RowLoss for Binomial {
    const RANGE: &'static str = "the binomial family needs two classes, or shares from 0 to 1";
    const DEGENERATE: &'static str = "y has one class only";

    fn admits(self, y: f64) -> bool {
        (0.0..=1.0).contains(&y)
    }

    #[inline(always)]
    fn mean(self, eta: f64) -> f64 {
        probabilities(eta).0
    }

    fn link(self, mean: f64) -> f64 {
        (mean / (1.0 - mean)).ln()
    }

    fn prepare(self, y: f64) -> [f64; 2] {
        let is_share = y > 0.0 && y < 1.0;
        [y, if is_share { -y * y.ln() - (1.0 - y) * (-y).ln_1p() } else { 0.0 }]
    }

    #[inline(always)]
    fn at(self, [y, entropy]: [f64; 2], eta: f64) -> Row {
        let (one, zero, odds) = probabilities(eta);
        let wrong_side = if eta > 0.0 { 1.0 - y } else { y };
        Row {
            loss: ln_1p(odds) + wrong_side * eta.abs() - entropy,
            residual: y * zero - (1.0 - y) * one,
            curvature: one * zero,
        }
    }
}
