//! The solvers that can be asked for by name. All that the other layers know of one is here.

use super::automatic::Automatic;
use super::dal::Dal;
use super::{Lars, Method};
use crate::error::{Result, require, require_positive};

/// Which method solves each λ. All reach the same certified answer.
#[derive(Clone, Copy, Debug, PartialEq)]
#[non_exhaustive]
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

    pub(crate) fn is_default(self) -> bool {
        matches!(self, Self::ActiveSet { .. })
    }

    pub(crate) fn use_gram(self) -> Option<bool> {
        if let Self::Lars { use_gram } = self { use_gram } else { None }
    }

    pub(crate) fn max_iterations(self) -> usize {
        match self {
            Self::ActiveSet { max_iterations } | Self::Dal { max_iterations, .. } => max_iterations,
            Self::Lars { .. } => usize::MAX,
        }
    }

    /// Whether the solver goes on from exact solutions only, and so has no use for a guess.
    pub(crate) fn is_homotopy(self) -> bool {
        matches!(self, Self::Lars { .. })
    }

    /// Whether the solver needs columns, even where there is a Gram matrix. It then solves ridge
    /// problems itself too.
    pub(crate) fn needs_columns(self) -> bool {
        matches!(self, Self::Dal { .. })
    }

    pub(crate) fn method(self) -> Box<dyn Method> {
        match self {
            Self::ActiveSet { max_iterations } => Box::new(Automatic::new(max_iterations)),
            Self::Lars { .. } => Box::new(Lars::new()),
            Self::Dal { max_iterations, eta_multiplier, eta_start } => {
                Box::new(Dal::new(max_iterations, eta_multiplier, eta_start))
            }
        }
    }

    pub(crate) fn check(self) -> Result<()> {
        require_positive("max_iterations", self.max_iterations() as f64)?;
        let Self::Dal { eta_multiplier, eta_start, .. } = self else { return Ok(()) };
        require_positive("eta_start", eta_start.unwrap_or(1.0))?;
        require(eta_multiplier >= 1.0, "eta_multiplier", eta_multiplier, "it must be at least 1")
    }
}
