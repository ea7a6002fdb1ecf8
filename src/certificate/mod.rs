//! The certificate: the only judge of "solved", for every solver.
//!
//! A solution must meet the KKT conditions on every column (`judge.rs`), and its objective must be
//! near the minimum (`gap.rs`), which a small gradient does not show on nearly collinear columns.

mod gap;
mod judge;

pub(crate) use gap::{Findings, rounding_gap};
pub(crate) use judge::{Judge, zero_negligible};

/// How far above its minimum a solved objective may be, as a share of the variance of y.
const GAP_TOLERANCE: f64 = 1e-7;

/// Whether a λ was solved and, if not, why. The worse ones compare as greater.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
#[non_exhaustive]
pub enum Status {
    /// It meets the KKT conditions to the tolerance, and its objective is within 1e-7 of the
    /// null deviance per row (the variance of y) from the minimum.
    Solved,
    /// The solver used all the iterations that it was allowed.
    IterationLimit,
    /// The solver stopped making progress, short of the tolerance.
    Stalled,
    /// The gradient is small, but the columns are so nearly collinear that the minimum may still be
    /// far off. They are beyond float64, or the QR factorisation that would tell could not be had.
    IllConditioned,
    /// There is no minimum: the loss goes on falling as some slopes grow without bound, as when
    /// unpenalised columns separate the classes. [`Path::diverging`](crate::Path::diverging) has them.
    Diverges,
}

/// The certificate of one solution.
#[derive(Clone, Copy, Default)]
pub(crate) struct Verdict {
    /// The largest KKT error in the working set, and outside it.
    pub inside: f64,
    pub outside: f64,
    /// A bound on the objective less its minimum; infinite unless the KKT conditions hold.
    pub gap: f64,
    /// The share of the null deviance that is explained: R², for squared error.
    pub explained: f64,
    pub diverges: bool,
}

impl Verdict {
    pub fn optimality(&self) -> f64 {
        self.inside.max(self.outside)
    }

    pub fn status(&self, eps: f64, out_of_iterations: bool) -> Status {
        match self.optimality() <= eps {
            _ if self.diverges => Status::Diverges,
            true if self.gap <= gap_tolerance(eps) => Status::Solved,
            true => Status::IllConditioned,
            false if out_of_iterations => Status::IterationLimit,
            false => Status::Stalled,
        }
    }
}

/// A looser `eps` loosens the bound on the objective with it.
fn gap_tolerance(eps: f64) -> f64 {
    GAP_TOLERANCE.max(eps)
}
