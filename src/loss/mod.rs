//! The losses, one file for each family. They know the rows, and never x.
//!
//! A row has K linear predictors η. Here all of them are stored output after output.

mod binomial;
mod cox;
mod elementary;
mod family;
mod gamma;
mod huber;
mod multinomial;
mod poisson;
mod row_wise;
mod scaled;
mod tweedie;

use std::ops::Range;

pub use cox::Ties;
pub(crate) use cox::{Cox, Spell};
pub use family::Family;
pub(crate) use scaled::{Curvature, ScaledLoss, Sums};

use crate::design::Observations;
use crate::error::{Error, Result};

/// A family, before it has met any rows.
pub(crate) trait Form {
    /// Checks y, and returns K.
    fn check(&self, rows: &Observations) -> Result<usize>;

    /// The best intercepts if there were no offset. It fails if y leaves nothing to fit.
    fn start(&self, rows: &Observations) -> Result<Vec<f64>>;

    fn loss(&self, rows: &Observations) -> Box<dyn Loss>;

    /// Overwrites the η of `len` rows with their means, probabilities or relative risks.
    fn apply_inverse_link(&self, eta: &mut [f64], len: usize);
}

/// A family with its y, and with weights ω that sum to 1.
pub(crate) trait Loss: Send + Sync {
    /// Overwrites the η of `rows` with their residuals, which are minus the derivatives per unit
    /// of weight, and `curvature` with the second derivatives. Returns half the rows' deviance.
    fn evaluate(&self, rows: Range<usize>, eta: &mut [f64], curvature: &mut [f64]) -> f64;

    /// Whether `evaluate` needs all rows at once.
    fn couples_rows(&self) -> bool {
        false
    }

    /// The whole Hessian in η, if it is not diagonal.
    fn coupling(&self, _eta: &[f64]) -> Option<Box<dyn Coupling + '_>> {
        None
    }

    /// The change of η over which the curvature changes much.
    fn unit(&self) -> f64 {
        1.0
    }

    /// The same for one row, as a multiple of that.
    fn leeway(&self, _row: usize, _eta: f64) -> f64 {
        1.0
    }

    /// Whether it may go on falling as η grows without bound.
    fn can_diverge(&self) -> bool {
        true
    }
}

pub(crate) trait Coupling: Send + Sync {
    /// Overwrites a change of η with minus the change of the residuals.
    fn apply(&self, change: &mut [f64]);
}

fn require_one_column(rows: &Observations) -> Result<()> {
    match rows.width {
        1 => Ok(()),
        width => Err(Error::Invalid(format!(
            "y has {width} columns, but this family takes one: only Gaussian fits have several \
             responses"
        ))),
    }
}
