//! Coordinate descent on 16 λ at once, one per SIMD lane, for x with many active columns.
//!
//! The soft threshold finds the active set as it goes, and Anderson acceleration gives the sweeps
//! the pace of a Krylov method. They run in single precision. As in iterative refinement, gradients
//! in double precision then say what is left to do.
//!
//! `LaneModel` improves the slopes from one such gradient, and `refine` is the loop around it, for
//! any loss.

mod blocks;
mod by_classes;
mod by_gram;
mod by_outputs;
mod common_factor;
mod factors;
mod forecast;
mod grouped;
mod model;
mod operator;
mod order;
mod panels;
mod refine;
mod round;
mod set_up;
mod shifts;
mod squared;
mod starts;
mod survey;
mod sweeps;
#[cfg(test)]
mod tests;

pub(crate) use forecast::{Forecast, OVERRUN};
pub(crate) use model::{Curvature, LaneModel, Scratch};
pub(crate) use refine::{LaneLoss, Limits, refine};
pub(super) use squared::Refinement;
pub(crate) use starts::starts;

/// For out-of-memory errors.
const WHAT: &str = "solving several lambdas at once";
