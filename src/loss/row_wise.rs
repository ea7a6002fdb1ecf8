//! Losses that are a sum over rows, each with one linear predictor.

use std::ops::Range;

use super::elementary::exp;
use super::{Form, Loss};
use crate::design::Observations;
use crate::error::{Along, Error, Result};
use crate::linalg::kernels::{dot, vectorized};

/// One row's loss less the least that it could be, minus its derivative in η, and its second
/// derivative.
pub struct Row {
    pub loss: f64,
    pub residual: f64,
    pub curvature: f64,
}

/// A family. `at` and `mean` must be `#[inline(always)]` and free of calls, so that they vectorise.
pub trait RowLoss: Copy + Send + Sync + 'static {
    /// What `admits` asks of y.
    const RANGE: &'static str;
    /// What is wrong with a constant y whose link is infinite.
    const DEGENERATE: &'static str = "y is all zero";
    /// Whether the loss may go on falling as η grows without bound.
    const CAN_DIVERGE: bool = true;

    fn admits(self, y: f64) -> bool {
        y >= 0.0
    }

    /// The expected y, and its inverse: by default, the log link.
    #[inline(always)]
    fn mean(self, eta: f64) -> f64 {
        exp(eta)
    }

    fn link(self, mean: f64) -> f64 {
        mean.ln()
    }

    /// What `at` needs of y, worked out once.
    fn prepare(self, y: f64) -> [f64; 2];

    fn at(self, y: [f64; 2], eta: f64) -> Row;

    /// The change of η over which the curvature changes much.
    fn unit(self) -> f64 {
        1.0
    }

    /// The same for one row, as a multiple of that.
    fn leeway(self, _y: [f64; 2], _eta: f64) -> f64 {
        1.0
    }
}

impl<F: RowLoss> Form for F {
    fn check(&self, rows: &Observations) -> Result<usize> {
        super::require_one_column(rows)?;
        Along::Rows(rows.len).check("y", &rows.y, |y| self.admits(y), F::RANGE)?;
        Ok(1)
    }

    fn start(&self, rows: &Observations) -> Result<Vec<f64>> {
        let mut counted = rows.counted().map(|i| rows.y[i]);
        match counted.next() {
            Some(y) if !self.link(y).is_finite() && counted.all(|other| other == y) => {
                Err(Error::Invalid(format!(
                    "{} in the rows of positive weight, so there is no finite fit",
                    F::DEGENERATE
                )))
            }
            _ => {
                let start = self.link(dot(&rows.shares(), &rows.y));
                Ok(vec![if start.is_finite() { start } else { 0.0 }])
            }
        }
    }

    fn loss(&self, rows: &Observations) -> Box<dyn Loss> {
        // A row of weight 0 may hold anything, even a value whose loss overflows.
        let y = (0..rows.len).map(|i| if rows.weight(i) > 0.0 { rows.y[i] } else { 1.0 });
        let (first, second) = y.map(|y| self.prepare(y).into()).unzip();
        Box::new(RowWise { family: *self, y: [first, second], shares: rows.shares() })
    }

    fn apply_inverse_link(&self, eta: &mut [f64], _: usize) {
        vectorized(
            #[inline(always)]
            || eta.iter_mut().for_each(|eta| *eta = self.mean(*eta)),
        );
    }
}

struct RowWise<F> {
    family: F,
    y: [Vec<f64>; 2],
    shares: Vec<f64>,
}

impl<F: RowLoss> Loss for RowWise<F> {
    fn evaluate(&self, rows: Range<usize>, eta: &mut [f64], curvature: &mut [f64]) -> f64 {
        let (family, mut losses) = (self.family, vec![0.0; rows.len()]);
        let y = self.y[0][rows.clone()].iter().zip(&self.y[1][rows.clone()]);
        vectorized(
            #[inline(always)]
            || {
                for (((eta, curvature), loss), (&first, &second)) in
                    eta.iter_mut().zip(curvature).zip(&mut losses).zip(y)
                {
                    let row = family.at([first, second], *eta);
                    (*loss, *eta, *curvature) = (row.loss, row.residual, row.curvature);
                }
            },
        );
        dot(&losses, &self.shares[rows])
    }

    fn unit(&self) -> f64 {
        self.family.unit()
    }

    fn leeway(&self, row: usize, eta: f64) -> f64 {
        self.family.leeway([self.y[0][row], self.y[1][row]], eta)
    }

    fn can_diverge(&self) -> bool {
        F::CAN_DIVERGE
    }
}
