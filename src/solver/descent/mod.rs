//! Coordinate descent on 16 λ at once, one per SIMD lane, for sparse x with many active columns.
//!
//! The soft threshold finds the active set as it goes, and Anderson acceleration gives the sweeps
//! the pace of a Krylov method. They run in single precision. As in iterative refinement, gradients
//! in double precision then say what is left to do.
//!
//! `LaneModel` improves the slopes from one such gradient, for any loss. `refine` is the loop around
//! it for squared error.

mod by_gram;
mod model;
mod operator;
mod order;
mod refine;
mod sweeps;
#[cfg(test)]
mod tests;

pub(crate) use model::{LaneModel, Scratch, Target};
pub(super) use refine::Refinement;

/// For out-of-memory errors.
const WHAT: &str = "solving several lambdas at once";
