//! Steps by coordinate descent, with one λ and its own true Hessian in each SIMD lane.

use std::array::from_fn;

use super::iterate::Surface;
use super::search::Search;
use super::{Scene, Stepper};
use crate::error::Result;
use crate::linalg::kernels::dot;
use crate::linalg::{LANES, Lanes, copy_lane, side_by_side};
use crate::restricted::{Objective, WorkingSet};
use crate::runtime::memory::zeros;
use crate::solver::descent::{LaneModel, Scratch, Target};
use crate::solver::{Route, Solver, Steps};

/// Lanes beat a factor from so many slopes off 0, unless each has so many rows that passes over x
/// are all that counts; and from the last number on in any case.
const LEAST_ACTIVE: usize = 24;
const MOST_ROWS_PER_ACTIVE: usize = 100;
const MANY_ACTIVE: usize = 300;
/// A step reduces the model's error to the root of the true one, within these limits: far from the
/// solution the model is poor, and near it single precision is.
const REDUCTIONS: (f64, f64) = (1e-3, 0.1);
const SWEEPS_PER_STEP: usize = 300;
/// A λ that takes more steps, or more sweeps, is too ill-conditioned for this method.
const MOST_STEPS: usize = 30;
const MOST_SWEEPS: usize = 3000;

pub struct InLanes {
    is_possible: bool,
    is_wanted: bool,
    scratch: Scratch,
}

impl InLanes {
    pub fn new(objective: &Objective, solver: Solver) -> Self {
        let is_plain = objective.outputs() == 1
            && objective.blocks.is_empty()
            && objective.loss.as_ref().is_some_and(|loss| !loss.couples_rows());
        Self {
            is_possible: is_plain && solver.is_default(),
            is_wanted: false,
            scratch: Scratch::default(),
        }
    }

    pub fn is_wanted(&self) -> bool {
        self.is_wanted
    }

    /// Decides on the λ that follow the solution `beta`.
    pub fn consider(&mut self, surface: &Surface, set: &WorkingSet, beta: &[f64]) {
        let (active, n) = (set.n_nonzero(beta), surface.columns.n_rows());
        let pays =
            active >= MANY_ACTIVE || active >= LEAST_ACTIVE && n <= MOST_ROWS_PER_ACTIVE * active;
        self.is_wanted = self.is_possible && surface.columns.sparse().is_some() && pays;
    }
}

impl<'a> Stepper<'a> for InLanes {
    fn window(&self, _: &Scene) -> (usize, usize) {
        (LANES, LANES)
    }

    fn needs_curvature(&self) -> bool {
        true
    }

    fn propose(
        &mut self,
        scene: &Scene<'_, 'a>,
        searches: &mut [Search],
        open: &[usize],
    ) -> Result<bool> {
        let (set, z) = (scene.set, scene.surface.columns.sparse().expect("lanes are for sparse x"));
        let is_hard = |search: &Search| {
            search.steps.outer >= MOST_STEPS
                || search.steps.inner >= MOST_SWEEPS
                || search.is_idle()
        };
        if open.iter().any(|&k| is_hard(&searches[k])) {
            (self.is_possible, self.is_wanted) = (false, false);
            return Ok(false);
        }
        for &k in open.iter().filter(|&&k| searches[k].steps.outer == 0).collect::<Vec<_>>() {
            let goal = &scene.goals[k];
            searches[k].try_guess(
                goal.guess
                    .clone()
                    .unwrap_or_else(|| scene.trail.extrapolate(&set.terms, goal.level)),
            );
        }
        let waiting: Vec<usize> =
            open.iter().copied().filter(|&k| searches[k].trial.is_none()).collect();
        if waiting.is_empty() {
            return Ok(true);
        }

        // Spare lanes repeat the last search.
        let lanes: [&Search; LANES] =
            from_fn(|lane| &searches[waiting[lane.min(waiting.len() - 1)]]);
        let (first, width, context) =
            (set.intercepts, set.columns_of_x().len(), &scene.surface.design.context);
        let curvature = lanes
            .iter()
            .map(|search| search.base.row_curvature.as_deref().expect("it was asked for"));
        let curvature = side_by_side(curvature, z.n_rows())?;
        let mut beta = side_by_side(lanes.iter().map(|search| &search.base.beta[first..]), width)?;
        let mut gradient =
            side_by_side(lanes.iter().map(|search| &search.base.gradient[first..]), width)?;
        // The intercept is eliminated: `cross` has its second derivative with each slope.
        let (mut cross, mut shifts) = (zeros::<Lanes<f64>>(width, "the Hessian")?, [0.0; LANES]);
        if first > 0 {
            let weighted: Vec<_> = curvature
                .iter()
                .zip(z.unit)
                .map(|(h, root)| Lanes(h.0.map(|h| h * root)))
                .collect();
            z.add_dots(&weighted, &mut cross, context)?;
            shifts = lanes.map(|search| search.base.gradient[0] / search.base.curvature);
            for (gradient, cross) in gradient.iter_mut().zip(&cross) {
                *gradient = Lanes::from_fn(|lane| gradient.0[lane] - cross.0[lane] * shifts[lane]);
            }
        }
        let worst = lanes.iter().map(|search| search.error).fold(0.0, f64::max);
        let model = LaneModel {
            columns: z,
            terms: &set.terms[first..],
            levels: lanes.map(|search| search.level),
            curvature: Some(&curvature),
        };
        let target = Target {
            eps: lanes.map(|search| search.eps / 2.0),
            reduction: worst.sqrt().clamp(REDUCTIONS.0, REDUCTIONS.1),
            max_sweeps: SWEEPS_PER_STEP,
        };
        let progress = model.improve(&mut beta, &gradient, target, &mut self.scratch, context)?;

        let mut own_cross = vec![0.0; width];
        for (lane, &k) in waiting.iter().enumerate() {
            let (search, mut trial) = (&mut searches[k], vec![0.0; first + width]);
            copy_lane(&beta, lane, &mut trial[first..]);
            if first > 0 {
                copy_lane(&cross, lane, &mut own_cross);
                let step: Vec<f64> = trial[first..]
                    .iter()
                    .zip(&search.base.beta[first..])
                    .map(|(to, from)| to - from)
                    .collect();
                trial[0] = search.base.beta[0]
                    + (shifts[lane] - dot(&own_cross, &step) / search.base.curvature);
            }
            search.steps += Steps { outer: 1, inner: progress.sweeps };
            (search.trial, search.is_plain, search.route) = (Some(trial), true, Route::Lanes);
        }
        Ok(true)
    }
}
