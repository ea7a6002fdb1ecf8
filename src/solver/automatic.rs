//! The default solver: active-set Newton or, where many columns make that cheaper, coordinate
//! descent in lanes.

use super::active_set::ActiveSet;
use super::costs::Extent;
use super::descent::{Limits, OVERRUN, Refinement};
use super::{Attempt, Batch, Form, Groups, Method, Stage};
use crate::error::Result;

use crate::linalg::{LANES, LaneColumns};

/// Conjugate-gradient iterations for one λ beyond which even a lone λ is solved faster in lanes.
const SLOW: usize = 100;
/// A factor serves about this many batches before the active set has outgrown it.
const FACTOR_LIFETIME: usize = 2;
/// The most that lanes may cost, in sweeps, where no factor would fit in memory.
const MOST_SWEEPS: usize = 5000;

/// On dense x a factor is faster until it no longer fits in cache, and there are more active columns
/// than rows. With blocks, whose factors go stale, only the smallest are.
const LEAST_DENSE: usize = 2000;
const LEAST_IN_BLOCKS: usize = 50;

pub struct Automatic {
    active_set: ActiveSet,
    groups: Groups,
    lanes: Refinement,
    wants_batches: bool,
    gradients_are_slow: bool,
}

impl Automatic {
    pub fn new(max_rounds: usize) -> Self {
        Self {
            active_set: ActiveSet::new(max_rounds),
            groups: Groups::new(max_rounds),
            lanes: Refinement::default(),
            wants_batches: false,
            gradients_are_slow: false,
        }
    }

    /// What `count` λ would cost without lanes, with their share of a new factor.
    fn newton_costs<'h>(
        &self,
        batch: &Batch<'h>,
        count: usize,
    ) -> impl Fn(Extent) -> usize + use<'h> {
        let has_factor = self.active_set.newton.form() != Form::MatrixFree && !self.wants_batches;
        let (context, has_blocks) = (&batch.quadratic.hessian.context, batch.has_blocks());
        let sweeps = self.lanes.forecast.steps.inner;
        move |active| match (context.affords(active.side(), active.side()), has_factor) {
            _ if has_blocks => active.lambdas_with_blocks(count, sweeps),
            (false, _) => active.sweeps(MOST_SWEEPS),
            (true, true) => active.lambdas_with_factor(count),
            (true, false) => {
                active.lambdas_with_factor(count) + active.new_factor() / FACTOR_LIFETIME
            }
        }
    }

    fn lanes_pay(&self, batch: &Batch, active: Extent, count: usize) -> bool {
        let is_large = match (batch.has_blocks(), active.is_dense) {
            (true, _) => active.columns >= LEAST_IN_BLOCKS,
            (false, true) => active.columns >= LEAST_DENSE.max(active.rows),
            (false, false) => true,
        };
        is_large && self.lanes.cost(active) < self.newton_costs(batch, count)(active)
    }

    /// The attempts in lanes; none if they do not apply or pay, or solve nothing.
    fn solve_in_lanes(&mut self, batch: &Batch) -> Result<Vec<Attempt>> {
        let first = &batch.goals[0];
        if !(first.leads_run || self.wants_batches || self.gradients_are_slow) {
            return Ok(Vec::new());
        }
        let start = first.guess.as_ref().unwrap_or(&batch.trail.last.beta);
        let (Some(columns), Some(active), Stage::First) =
            (lane_columns(batch), active_extent(batch, start), first.stage)
        else {
            return Ok(Vec::new());
        };
        let count = if first.leads_run { LANES } else { batch.untried().len() };
        let mut attempts = Vec::new();
        if self.lanes_pay(batch, active, count) {
            let newton = self.newton_costs(batch, count);
            let budget = |active| OVERRUN * newton(active);
            attempts = self.lanes.solve(
                batch,
                columns,
                Limits { budget: &budget, max_rounds: self.active_set.max_rounds },
            )?;
        }
        if attempts.is_empty() && first.leads_run && !active.is_dense {
            self.active_set.newton.allow_factor(active);
        }
        Ok(attempts)
    }
}

impl Method for Automatic {
    fn solve(&mut self, batch: &mut Batch) -> Result<Vec<Attempt>> {
        let mut attempts = self.solve_in_lanes(batch)?;
        if attempts.is_empty() && (batch.has_blocks() || batch.quadratic.outputs() > 1) {
            attempts = self.groups.solve(batch)?;
        } else if attempts.is_empty() {
            let attempt = self.active_set.solve(&batch.first()?)?;
            self.gradients_are_slow =
                self.active_set.newton.form() == Form::MatrixFree && attempt.steps.inner > SLOW;
            attempts.push(attempt);
        }
        let last = attempts.len() - 1;
        self.wants_batches = batch.goals[last].leads_run
            && active_extent(batch, &attempts[last].point.beta)
                .is_some_and(|active| self.lanes_pay(batch, active, LANES));
        Ok(attempts)
    }

    fn wants_batches(&self) -> bool {
        self.wants_batches
    }
}

/// The columns, if lanes can work on them.
fn lane_columns<'b>(batch: &Batch<'b>) -> Option<LaneColumns<'b>> {
    let (hessian, outputs) = (batch.quadratic.hessian, batch.quadratic.outputs().max(1));
    let columns = hessian.columns().ok()?.for_lanes()?.with_outputs(outputs);
    (outputs == 1 || columns.fits_in(batch.quadratic.len(), &hessian.context)).then_some(columns)
}

/// Those of them whose slope is not 0, unless even all of them would be too few for lanes.
fn active_extent(batch: &Batch, beta: &[f64]) -> Option<Extent> {
    let z = lane_columns(batch)?;
    let too_few =
        matches!(z, LaneColumns::Dense(..)) && !batch.has_blocks() && beta.len() < LEAST_DENSE;
    (!too_few).then(|| Extent::active(z, beta.iter().copied()))
}
