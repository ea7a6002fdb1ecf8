//! The default solver: active-set Newton or, where sparse columns make that cheaper, coordinate
//! descent in lanes.

use super::active_set::ActiveSet;
use super::costs::Extent;
use super::descent::Refinement;
use super::{Attempt, Batch, Form, Method, Stage};
use crate::error::Result;
use crate::hessian::Hessian;
use crate::linalg::LANES;

/// Conjugate-gradient iterations for one λ beyond which even a lone λ is solved faster in lanes.
const SLOW: usize = 100;
/// A factor serves about this many batches before the active set has outgrown it.
const FACTOR_LIFETIME: usize = 2;
/// The most that lanes may cost, in sweeps, where no factor would fit in memory.
const MOST_SWEEPS: usize = 5000;
/// Lanes that give up have wasted their work, so they may cost this many times the alternative.
const OVERRUN: usize = 4;

pub struct Automatic {
    active_set: ActiveSet,
    lanes: Refinement,
    wants_batches: bool,
    gradients_are_slow: bool,
}

impl Automatic {
    pub fn new(max_rounds: usize) -> Self {
        Self {
            active_set: ActiveSet::new(max_rounds),
            lanes: Refinement::new(),
            wants_batches: false,
            gradients_are_slow: false,
        }
    }

    /// What `count` λ would cost without lanes, with their share of a new factor.
    fn newton_costs<'h>(
        &self,
        hessian: &'h Hessian,
        count: usize,
    ) -> impl Fn(Extent) -> usize + use<'h> {
        let has_factor = self.active_set.newton.form() != Form::MatrixFree && !self.wants_batches;
        let context = &hessian.context;
        move |active| match (context.affords(active.side(), active.side()), has_factor) {
            (false, _) => active.sweeps(MOST_SWEEPS),
            (true, true) => active.lambdas_with_factor(count),
            (true, false) => {
                active.lambdas_with_factor(count) + active.new_factor() / FACTOR_LIFETIME
            }
        }
    }

    fn lanes_pay(&self, hessian: &Hessian, active: Extent, count: usize) -> bool {
        self.lanes.cost(active) < self.newton_costs(hessian, count)(active)
    }

    /// The attempts in lanes; none if they do not apply or pay, or solve nothing.
    fn solve_in_lanes(&mut self, batch: &Batch) -> Result<Vec<Attempt>> {
        let (hessian, first) = (batch.quadratic.hessian, &batch.goals[0]);
        let start = first.guess.as_ref().unwrap_or(&batch.trail.last.beta);
        let (Some(columns), Some(active), Stage::First) =
            (hessian.sparse_columns(), active_extent(hessian, start), first.stage)
        else {
            return Ok(Vec::new());
        };
        let count = if first.leads_run { LANES } else { batch.untried().len() };
        if !(first.leads_run || self.wants_batches || self.gradients_are_slow) {
            return Ok(Vec::new());
        }
        let mut attempts = Vec::new();
        if self.lanes_pay(hessian, active, count) {
            let newton = self.newton_costs(hessian, count);
            let budget = |active| OVERRUN * newton(active);
            attempts = self.lanes.solve(batch, columns, budget, self.active_set.max_rounds)?;
        }
        if attempts.is_empty() && first.leads_run {
            self.active_set.newton.allow_factor(active);
        }
        Ok(attempts)
    }
}

impl Method for Automatic {
    fn solve(&mut self, batch: &mut Batch) -> Result<Vec<Attempt>> {
        let mut attempts = self.solve_in_lanes(batch)?;
        if attempts.is_empty() {
            let attempt = self.active_set.solve(&batch.first()?)?;
            self.gradients_are_slow =
                self.active_set.newton.form() == Form::MatrixFree && attempt.steps.inner > SLOW;
            attempts.push(attempt);
        }
        let (hessian, last) = (batch.quadratic.hessian, attempts.len() - 1);
        let active = active_extent(hessian, &attempts[last].point.beta);
        self.wants_batches = batch.goals[last].leads_run
            && active.is_some_and(|active| self.lanes_pay(hessian, active, LANES));
        Ok(attempts)
    }

    fn wants_batches(&self) -> bool {
        self.wants_batches
    }
}

/// The columns whose slope is not 0, if they are sparse.
fn active_extent(hessian: &Hessian, beta: &[f64]) -> Option<Extent> {
    Some(Extent::active(hessian.sparse_columns()?, beta.iter().copied()))
}
