//! What the next batch in lanes will take, going by the last two.

use super::refine::Refined;
use crate::solver::{Extent, Steps};

/// Lanes that give up have wasted their work, so they may cost this many times the alternative.
pub const OVERRUN: usize = 3;
/// What to expect of the first batch. Dense columns come to lanes when more of them are active.
const USUAL_ROUNDS: usize = 4;
const FIRST_SWEEPS: usize = 30;
const FIRST_DENSE_SWEEPS: usize = 80;
/// Further down a path, problems only get harder: the sweeps grow as they last did, up to this factor.
const FASTEST_GROWTH: usize = 2;
/// After a batch that was not solved, the next is expected to take this many times its sweeps.
const SETBACK: usize = 4;

#[derive(Clone, Copy, Default)]
pub(crate) struct Forecast {
    /// The rounds and the sweeps to expect, and the sweeps that the last batch took.
    learnt: Option<(Steps, usize)>,
}

impl Forecast {
    /// The rounds and the sweeps to expect on these columns.
    pub fn steps(&self, active: Extent) -> Steps {
        let inner = if active.is_dense { FIRST_DENSE_SWEEPS } else { FIRST_SWEEPS };
        self.learnt.map_or(Steps { outer: USUAL_ROUNDS, inner }, |learnt| learnt.0)
    }
    /// Takes in a batch of `count` λ.
    pub fn learn(&mut self, refined: &Refined, count: usize) {
        let Steps { outer, inner: sweeps } = refined.steps;
        let (expected, earlier) = self
            .learnt
            .map_or((FIRST_SWEEPS, usize::MAX), |(steps, last)| (steps.inner, last.max(1)));
        let inner = match refined.solved >= count {
            true => (sweeps * sweeps / earlier).clamp(sweeps, FASTEST_GROWTH * sweeps),
            false => SETBACK * sweeps.max(expected),
        };
        self.learnt = Some((Steps { outer: outer.max(USUAL_ROUNDS), inner }, sweeps));
    }
}
