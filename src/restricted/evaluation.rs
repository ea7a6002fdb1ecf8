//! What a loss tells the certificate of some solutions.

use std::sync::Arc;

use crate::certificate::Judge;
use crate::design::Design;
use crate::linalg::Matrix;

pub struct Evaluation<'a> {
    pub assessments: Vec<Assessment>,
    pub derivatives: Derivatives<'a>,
}

/// Of one solution, in the solvers' units.
pub struct Assessment {
    /// The share of the null deviance that it explains, a bound on the error of that, and the null
    /// deviance per row itself.
    pub explained: f64,
    pub imprecision: f64,
    pub null_deviance: f64,
    /// The loss's curvature, as a share of that of squared error, and at most 1.
    pub curvature: f64,
    pub judge: Judge,
    /// The largest size of an intercept's gradient.
    pub intercept_gradient: f64,
    /// The columns whose slopes grow without bound.
    pub diverging: Vec<usize>,
}

pub enum Derivatives<'a> {
    /// On the working set, a column for each solution.
    Gradients(Matrix),
    /// For a pass over x, a column for each output of each solution.
    Residuals(Arc<Design<'a>>, Matrix),
}
