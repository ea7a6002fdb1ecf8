//! Active-set Newton for a penalty with blocks.
//!
//! On the blocks that are off 0 the objective is smooth, so Newton's method applies. A block that a
//! step would carry through 0 stops there. Blocks enter, and a Newton step that went wrong is
//! mended, by a proximal gradient step, which always descends.

mod factor;
mod system;

use factor::Preconditioner;
use system::System;

use super::{Attempt, Batch, Method, Point, Route, Steps};
use crate::certificate::Judge;
use crate::error::Result;
use crate::hessian::Quadratic;
use crate::linalg::kernels::{axpy, dot, max_abs};
use crate::penalty::Block;

/// Rounds that change no block's role and bring no new lowest error, after which rounding has won.
const PATIENCE: usize = 20;
/// A round admits one entrant per so many active blocks, and at least so many.
const ACTIVE_PER_ENTRANT: usize = 4;
const LEAST_ENTRANTS: usize = 4;
/// An entrant's error must be this share of the active blocks', or it may well vanish with theirs.
const ENTRY: f64 = 0.3;
/// A solve reduces the violations to this share, or to the error itself if that is less.
const ROUGH: f64 = 0.05;
/// The lengths that a Newton step is tried at, before it is given up.
const TRIES: usize = 12;
const SHORTENING: f64 = 0.4;

pub struct Groups {
    preconditioner: Preconditioner,
    max_rounds: usize,
}

struct State<'s> {
    quadratic: Quadratic<'s>,
    beta: Vec<f64>,
    gradient: Vec<f64>,
}

impl Groups {
    pub fn new(max_rounds: usize) -> Self {
        Self { preconditioner: Preconditioner::default(), max_rounds }
    }
}

impl Method for Groups {
    fn solve(&mut self, batch: &mut Batch) -> Result<Vec<Attempt>> {
        let Batch { quadratic, unit_terms, .. } = *batch;
        let (goal, every) = (&batch.goals[0], (0..unit_terms.len()).collect::<Vec<_>>());
        let members: Vec<&[usize]> = match goal.level.l1 > 0.0 {
            true => batch.blocks.with_singles(&every).collect(),
            false => every.chunks(1).collect(),
        };
        let blocks = members.into_iter().filter(|members| !unit_terms[members[0]].is_pinned());
        let blocks: Vec<Block> =
            blocks.map(|members| Block { members, unit_terms, level: goal.level }).collect();
        let beta = goal
            .guess
            .clone()
            .unwrap_or_else(|| batch.trail.extrapolate(unit_terms, batch.blocks, goal.level));
        let mut state = State { quadratic, gradient: quadratic.gradient(&beta)?, beta };
        let (mut steps, mut went_well, mut lowest, mut stalled) =
            (Steps::default(), true, f64::INFINITY, 0);

        while steps.outer < self.max_rounds && stalled < PATIENCE {
            quadratic.hessian.context.check()?;
            let judge = Judge::strict(&state.beta);
            let error = |block: &Block| judge.block_error(*block, &state.beta, &state.gradient);
            let (mut active, resting): (Vec<Block>, Vec<Block>) =
                blocks.iter().partition(|block| state.is_active(block));
            let active_error = active.iter().map(error).fold(0.0, f64::max);
            let mut entrants: Vec<(f64, Block)> =
                resting.iter().map(|block| (error(block), *block)).collect();
            entrants.retain(|entrant| entrant.0 > goal.eps.max(ENTRY * active_error));
            entrants.sort_by(|a, b| b.0.total_cmp(&a.0));
            entrants.truncate((active.len() / ACTIVE_PER_ENTRANT).max(LEAST_ENTRANTS));
            let worst =
                entrants.first().map_or(active_error, |entrant| entrant.0.max(active_error));
            if worst <= goal.eps {
                break;
            }
            steps.outer += 1;
            let mut fall = 0.0;
            if !entrants.is_empty() || !went_well {
                let entrants: Vec<Block> = entrants.iter().map(|entrant| entrant.1).collect();
                active.extend(&entrants);
                fall += state.proximal_step(if went_well { &entrants } else { &active })?;
                active.retain(|block| state.is_active(block));
            }

            let system = System::new(quadratic, &active, &state.beta, &state.gradient);
            let allowance = system
                .places
                .iter()
                .map(|&k| judge.allowance(&unit_terms[k].at(goal.level), state.beta[k], goal.eps));
            let finest = allowance.fold(f64::INFINITY, f64::min)
                / (2.0 * system.widest_block() as f64).sqrt();
            let tolerance = finest.max(ROUGH.min(worst) * max_abs(&system.violations));
            let (direction, iterations) = self.preconditioner.solve(&system, tolerance)?;
            steps.inner += iterations;
            let (length, newton_fall) = state.newton_step(&active, &system.spread(&direction))?;
            went_well = length == 1.0;

            let is_progress = worst < lowest || fall + newton_fall > judge.least_floor();
            (lowest, stalled) = (lowest.min(worst), if is_progress { 0 } else { stalled + 1 });
        }
        Ok(vec![Attempt::new(
            Point::without_gradient(goal.level, state.beta),
            steps,
            Route::Groups,
        )])
    }
}

impl State<'_> {
    fn is_active(&self, block: &Block) -> bool {
        !block.is_kinked() || block.members.iter().any(|&k| self.beta[k] != 0.0)
    }

    /// The step to `target`, and its product with the Hessian.
    fn step_to(&self, target: &[f64]) -> Result<(Vec<f64>, Vec<f64>)> {
        let step: Vec<f64> = target.iter().zip(&self.beta).map(|(to, from)| to - from).collect();
        let product = self.quadratic.times(&step)?;
        Ok((step, product))
    }

    /// How far the objective falls with such a step.
    fn fall(&self, blocks: &[Block], target: &[f64], step: &[f64], product: &[f64]) -> f64 {
        let penalty: f64 = blocks.iter().map(|block| block.change(&self.beta, target)).sum();
        dot(&self.gradient, step) - 0.5 * dot(step, product) - penalty
    }

    fn move_to(&mut self, target: Vec<f64>, product: &[f64]) {
        self.beta = target;
        axpy(-1.0, product, &mut self.gradient);
    }

    /// Minimises, over these `blocks`, a model whose curvature is one number that is large enough
    /// for the step. Returns the fall.
    fn proximal_step(&mut self, blocks: &[Block]) -> Result<f64> {
        let mut curvature = 1.0;
        loop {
            let mut target = self.beta.clone();
            for block in blocks {
                block.minimise(
                    curvature,
                    |k| self.gradient[k] + curvature * self.beta[k],
                    &mut target,
                );
            }
            let (step, product) = self.step_to(&target)?;
            let found = dot(&step, &product) / dot(&step, &step);
            // Up to twice the model's curvature, the step still descends.
            if found.is_nan() || found <= 1.5 * curvature {
                let fall = self.fall(blocks, &target, &step, &product);
                self.move_to(target, &product);
                return Ok(fall);
            }
            curvature = found;
        }
    }

    /// Goes along `direction` as far as descends, if at all. Returns that length, and the fall.
    fn newton_step(&mut self, blocks: &[Block], direction: &[f64]) -> Result<(f64, f64)> {
        // The length at which each block's part along its own direction comes to 0.
        let crossing = |block: &Block| {
            let length = block.length(&self.beta);
            let along = block.members.iter().map(|&k| {
                let l1 = block.term(k).l1;
                (l1 * self.beta[k] / length) * (l1 * direction[k])
            });
            Some(-length / along.sum::<f64>()).filter(|&at| at > 0.0).unwrap_or(f64::INFINITY)
        };
        let crossings: Vec<f64> = blocks.iter().map(crossing).collect();
        let first = crossings.iter().copied().fold(f64::INFINITY, f64::min);
        let (mut length, floor) = (1.0, Judge::strict(&self.beta).least_floor());
        for tried in 1..=TRIES {
            let mut target = self.beta.clone();
            axpy(length, direction, &mut target);
            for (block, _) in blocks.iter().zip(&crossings).filter(|(_, at)| **at <= length) {
                block.members.iter().for_each(|&k| target[k] = 0.0);
            }
            let (step, product) = self.step_to(&target)?;
            let fall = self.fall(blocks, &target, &step, &product);
            if fall >= -floor * max_abs(&step) {
                self.move_to(target, &product);
                return Ok((length, fall));
            }
            let shorter = if tried < TRIES / 3 { SHORTENING * length } else { 0.0 };
            length = if first < length { shorter.max(first) } else { SHORTENING * length };
        }
        Ok((0.0, 0.0))
    }
}
