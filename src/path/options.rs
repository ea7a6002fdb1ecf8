//! The options of a path.

use crate::error::{Result, require_positive};
use crate::model::{Coefficients, Path};
use crate::solver::Solver;

/// A guess at the solution, which saves time and changes nothing else. LARS ignores it.
#[derive(Clone, Copy, Debug)]
#[non_exhaustive]
pub enum Start<'a> {
    /// One slope per column (for each output, side by side), for the first λ that needs solving.
    Slopes(&'a [f64]),
    /// Solutions at these λ, each used where it is nearer than the λ just solved.
    Solutions(&'a [f64], &'a Coefficients),
}

impl<'a> From<&'a Path> for Start<'a> {
    fn from(path: &'a Path) -> Self {
        Start::Solutions(&path.lambdas, &path.coefficients)
    }
}

/// How to solve a path.
///
/// ```
/// use elnet_rs::{Options, Solver};
/// let options = Options { solver: Solver::LARS, max_nonzero: Some(20), ..Options::default() };
/// ```
#[derive(Clone, Copy, Debug)]
pub struct Options<'a> {
    /// The method.
    pub solver: Solver,
    /// A λ is solved when its [`optimality`](Path::optimality) is at most this (default: 1e-7).
    pub eps: f64,
    /// Ends the path before the first λ with more non-zero slopes than this.
    pub max_nonzero: Option<usize>,
    /// A warm start.
    pub start: Option<Start<'a>>,
}

impl Default for Options<'_> {
    fn default() -> Self {
        Self { solver: Solver::ACTIVE_SET, eps: 1e-7, max_nonzero: None, start: None }
    }
}

impl Options<'_> {
    pub(crate) fn check(&self) -> Result<()> {
        require_positive("eps", self.eps)?;
        self.solver.check()
    }
}
