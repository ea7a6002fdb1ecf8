//! When a small gradient is not enough to end a search.
//!
//! Without a penalty there may be no minimum. The gradient then still falls to 0, but Newton's steps
//! keep their length in η while they gain less and less. On nearly collinear columns it is the other
//! way round: steps gain much although the gradient is small.

use super::Scene;
use super::search::Search;
use crate::certificate::rounding_gap;
use crate::error::Result;
use crate::linalg::kernels::{max_abs, sum_abs};
use crate::restricted::redundancy::median;
use crate::solver::{Goal, Stage};

/// A step that gains less than this is flat. One that gains less than the second has found the minimum.
const FLAT: f64 = 1e-9;
const SETTLED: f64 = 1e-11;
/// A step that moves no η by more than this share of the loss's reach is short.
const SHORT: f64 = 0.01;
/// Flat steps that are not short, after which the slopes diverge. Newton's method would have
/// converged in fewer.
const LONG_STEPS: usize = 5;
/// A column diverges if its step is this share of the largest.
const NAMED: f64 = 0.01;

pub struct Watch {
    is_unpenalised: bool,
    is_precise: bool,
    short_steps: usize,
    long_steps: usize,
    pub diverging: Vec<usize>,
}

impl Watch {
    pub fn new(goal: &Goal) -> Self {
        let (is_unpenalised, is_precise) =
            (goal.level.lambda() == 0.0, goal.stage == Stage::Precise);
        Self { is_unpenalised, is_precise, short_steps: 0, long_steps: 0, diverging: Vec::new() }
    }

    pub fn has_ended(&mut self, scene: &Scene, search: &mut Search) -> Result<bool> {
        if !(self.is_unpenalised || self.is_precise) {
            return Ok(search.is_solved());
        }
        let Some((step, fall)) = search.last_step.take() else { return Ok(false) };
        let fall = fall - rounding_gap(&search.base.beta);
        if fall > SETTLED {
            (self.short_steps, search.exact_to) = (0, None);
        }
        if fall > FLAT {
            self.long_steps = 0;
            return Ok(false);
        }
        let unbounded = if self.is_unpenalised { diverging(scene, &step)? } else { Vec::new() };
        if unbounded.is_empty() {
            (self.short_steps, self.long_steps) =
                (self.short_steps + usize::from(fall <= SETTLED), 0);
            let is_exact = self.short_steps > 1 && search.exact_to.is_some();
            return Ok(search.is_solved() && (self.short_steps > 0 || !self.is_precise) || is_exact);
        }
        self.long_steps += 1;
        search.insist();
        if self.long_steps == LONG_STEPS {
            self.diverging = unbounded;
        }
        Ok(self.long_steps == LONG_STEPS)
    }
}

/// The columns that make `step` long, and that no bound would stop; none if it is short.
fn diverging(scene: &Scene, step: &[f64]) -> Result<Vec<usize>> {
    let Scene { set, surface, .. } = *scene;
    let (short, inverse_roots) = (SHORT * surface.loss.reach(), surface.loss.inverse_roots());
    let mut step = step.to_vec();
    if scene.objective.is_shift_invariant {
        for slopes in step.chunks_mut(set.outputs) {
            let middle = median(slopes);
            slopes.iter_mut().for_each(|slope| *slope -= middle);
        }
    }
    // No entry of Z/√ω exceeds the largest of 1/√ω.
    let (intercepts, slopes) = step.split_at(set.intercepts);
    if !surface.loss.can_diverge() || sum_abs(&step) * max_abs(inverse_roots) <= short {
        return Ok(Vec::new());
    }
    let fits = surface.fits(set, &[&step])?;
    let is_long = fits.chunks(inverse_roots.len()).enumerate().any(|(k, fits)| {
        let intercept = intercepts.get(k).copied().unwrap_or(0.0);
        fits.iter()
            .zip(inverse_roots)
            .any(|(fit, &inverse)| inverse > 0.0 && (fit * inverse + intercept).abs() > short)
    });
    let least = if is_long { NAMED * max_abs(slopes) } else { f64::INFINITY };
    let runs_off = |&k: &usize| {
        let bound = if step[k] > 0.0 { set.terms[k].upper } else { set.terms[k].lower };
        step[k].abs() > least && bound.is_infinite()
    };
    let mut columns: Vec<usize> =
        (set.intercepts..step.len()).filter(runs_off).map(|k| set.ids()[k / set.outputs]).collect();
    columns.dedup();
    Ok(columns)
}
