//! What the next batch in lanes will take, going by the last two.

use super::refine::Refined;
use crate::solver::Steps;

/// Lanes that give up have wasted their work, so they may cost this many times the alternative.
pub const OVERRUN: usize = 3;
/// What to expect of the first batch.
const FIRST: Steps = Steps { outer: 4, inner: 30 };
/// Further down a path, problems only get harder: the sweeps grow as they last did, up to this factor.
const FASTEST_GROWTH: f64 = 1.6;
/// After a batch that was not solved, the next is expected to take this many times its sweeps.
const SETBACK: usize = 4;

pub(crate) struct Forecast {
    /// Rounds, and sweeps.
    pub steps: Steps,
    last_sweeps: usize,
}

impl Default for Forecast {
    fn default() -> Self {
        Self { steps: FIRST, last_sweeps: usize::MAX }
    }
}

impl Forecast {
    /// Takes in a batch of `count` λ.
    pub fn learn(&mut self, refined: &Refined, count: usize) {
        let Steps { outer, inner: sweeps } = refined.steps;
        let earlier = std::mem::replace(&mut self.last_sweeps, sweeps).max(1);
        let growth = (sweeps as f64 / earlier as f64).clamp(1.0, FASTEST_GROWTH);
        let inner = match refined.solved >= count {
            true => (sweeps as f64 * growth) as usize,
            false => SETBACK * sweeps.max(self.steps.inner),
        };
        self.steps = Steps { outer: outer.max(FIRST.outer), inner };
    }
}
