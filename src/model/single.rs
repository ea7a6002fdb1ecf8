//! One model to deploy.

use ndarray::{Array1, Axis};

use super::Coefficients;
use crate::error::Result;
use crate::storage::Predictors;

/// The model at one λ. It holds nothing of the training rows.
#[derive(Clone, Debug, PartialEq)]
pub struct Model {
    pub(super) lambda: f64,
    /// A sequence of one.
    pub(super) coefficients: Coefficients,
}

impl Model {
    /// The penalty that it was fitted at.
    pub fn lambda(&self) -> f64 {
        self.lambda
    }

    /// The intercept.
    pub fn intercept(&self) -> f64 {
        self.coefficients.intercepts()[0]
    }

    /// One slope per column.
    pub fn slopes(&self) -> Array1<f64> {
        self.coefficients.slopes(0)
    }

    /// The `(column, slope)` pairs of the non-zero slopes, by column.
    pub fn nonzero(&self) -> impl ExactSizeIterator<Item = (usize, f64)> + Clone + '_ {
        self.coefficients.nonzero(0)
    }

    /// One prediction per row of `x`.
    ///
    /// # Errors
    /// If `x` has the wrong number of columns, or a value that is not finite.
    pub fn predict<'a>(&self, x: impl Into<Predictors<'a>>) -> Result<Array1<f64>> {
        Ok(self.coefficients.predict(x)?.remove_axis(Axis(1)))
    }
}
