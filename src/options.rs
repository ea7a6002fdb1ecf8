//! The choice of solver, and the options of a path.

use crate::error::{Result, require};
use crate::solution::Path;

/// Which method solves each λ. All reach the same certified answer.
#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Solver {
    /// Block active-set Newton: the fastest.
    ActiveSet {
        /// The most Newton rounds for one λ.
        max_iterations: usize,
    },
    /// Augmented LARS: finite, and needs no starting point.
    Lars {
        /// Whether to work from a Gram matrix, as far as the memory budget allows; `None` decides
        /// by the shape of x.
        use_gram: Option<bool>,
    },
    /// The Dual Augmented Lagrangian method.
    Dal {
        /// The most outer steps for one λ.
        max_iterations: usize,
        /// What the step size is multiplied by after each outer step; at least 1.
        eta_multiplier: f64,
        /// The first step size at each λ, which has no units; `None` for λ_max / λ.
        eta_start: Option<f64>,
    },
}

impl Solver {
    /// The active-set solver with its defaults.
    pub const ACTIVE_SET: Self = Self::ActiveSet { max_iterations: 100_000 };
    /// Augmented LARS with its defaults.
    pub const LARS: Self = Self::Lars { use_gram: None };
    /// DAL with its defaults.
    pub const DAL: Self = Self::Dal { max_iterations: 100, eta_multiplier: 2.0, eta_start: None };

    pub(crate) fn use_gram(self) -> Option<bool> {
        if let Self::Lars { use_gram } = self { use_gram } else { None }
    }

    pub(crate) fn max_iterations(self) -> usize {
        match self {
            Self::ActiveSet { max_iterations } | Self::Dal { max_iterations, .. } => max_iterations,
            Self::Lars { .. } => usize::MAX,
        }
    }
}

/// A guess at the solution, which saves time and changes nothing else. LARS ignores it.
#[derive(Clone, Copy, Debug)]
pub enum Start<'a> {
    /// One slope per column, for the first λ that needs solving.
    Slopes(&'a [f64]),
    /// Solutions at these λ, each used where it is nearer than the λ just solved.
    Solutions(&'a [f64], &'a crate::Coefficients),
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
        const POSITIVE: &str = "it must be positive and finite";
        let positive =
            |name, value: f64| require(value > 0.0 && value.is_finite(), name, value, POSITIVE);
        positive("eps", self.eps)?;
        positive("maxit", self.solver.max_iterations() as f64)?;
        let Solver::Dal { eta_multiplier, eta_start, .. } = self.solver else { return Ok(()) };
        positive("eta_start", eta_start.unwrap_or(1.0))?;
        require(eta_multiplier >= 1.0, "eta_mult", eta_multiplier, "it must be at least 1")
    }
}
