//! Proximal Newton by coordinate descent, with one λ and its own true Hessian in each SIMD lane.

mod rows;
mod uncentred;

use rows::Rows;
use uncentred::Uncentred;

use super::iterate::{Iterate, Surface};
use crate::error::Result;
use crate::linalg::{LANES, LaneColumns, apart, side_by_side};
use crate::penalty::Blocks;
use crate::restricted::{Objective, WorkingSet};
use crate::solver::descent::{LaneModel, Limits, Scratch, has_common_factor, refine, starts};
use crate::solver::{Attempt, Extent, Goal, Point, Route, Solver, Trail};

/// On sparse x, lanes beat a factor from so many slopes off 0, unless each has so many rows that
/// passes over x are all that counts; and from the last number on in any case.
const LEAST_ACTIVE: usize = 24;
const MOST_ROWS_PER_ACTIVE: usize = 100;
const MANY_ACTIVE: usize = 300;
/// On dense x, the first two numbers are these.
const LEAST_DENSE: usize = 100;
pub const MOST_DENSE_ROWS: usize = 10;
/// A batch that takes more rounds, or the time of more sweeps, is too ill-conditioned for this
/// method. On dense x, that of a factor is soon spent.
const MOST_ROUNDS: usize = 30;
const MOST_SWEEPS: usize = 4000;
const MOST_DENSE_SWEEPS: usize = 600;
/// The numbers that a lane holds for each fit and each slope.
const FOOTPRINT: usize = 7;

pub struct InLanes {
    is_possible: bool,
    is_wanted: bool,
    scratch: Scratch,
}

impl InLanes {
    pub fn new(objective: &Objective, solver: Solver) -> Self {
        let is_row_wise = objective.loss.as_ref().is_some_and(|loss| !loss.couples_rows());

        Self {
            is_possible: is_row_wise
                && solver.is_default()
                && crate::runtime::tune("LANES", 1.0) > 0.0,
            is_wanted: false,
            scratch: Scratch::default(),
        }
    }

    pub fn is_wanted(&self) -> bool {
        self.is_wanted
    }

    /// Decides on the λ that follow the solution `beta`.
    pub fn consider(&mut self, surface: &Surface, set: &WorkingSet, beta: &[f64]) {
        let (slopes, n) = (&beta[set.intercepts..], surface.columns.n_rows());
        let active = slopes.iter().filter(|&&slope| slope != 0.0).count();
        let pays = |least, most_rows: usize| active >= least && n <= most_rows * active;
        let has_room =
            surface.design.context.affords(n * set.outputs + beta.len(), FOOTPRINT * LANES);
        self.is_wanted = match surface.columns.for_lanes().filter(|_| self.is_possible && has_room)
        {
            Some(LaneColumns::Sparse(..)) => {
                active >= MANY_ACTIVE || pays(LEAST_ACTIVE, MOST_ROWS_PER_ACTIVE)
            }
            Some(LaneColumns::Dense(z))
                if set.outputs == 1 && pays(LEAST_DENSE, MOST_DENSE_ROWS) =>
            {
                self.is_possible = !set.blocks.is_empty() || !has_common_factor(z, slopes);
                self.is_possible
            }
            _ => false,
        };
    }

    /// The solutions of the first `goals`, as far as they were found, and how they were evaluated.
    pub fn solve(
        &mut self,
        surface: &Surface,
        set: &WorkingSet,
        goals: &[Goal],
        trail: &Trail,
        max_steps: usize,
    ) -> Result<(Vec<Attempt>, Vec<Iterate>)> {
        let Some(own) = surface.columns.for_lanes() else { return Ok(Default::default()) };
        let (goals, context) = (&goals[..goals.len().min(LANES)], &surface.design.context);
        // One intercept is eliminated. Several stay among the slopes.
        let uncentred = match own {
            LaneColumns::Sparse(z, _) if set.outputs > 1 => Some(Uncentred::new(z, set)?),
            _ => None,
        };
        let (columns, first) =
            uncentred.as_ref().map_or((own, set.intercepts), |z| (z.columns(), 0));
        let mut blocks = Blocks::default();
        blocks.adopt(&set.blocks, first..set.terms.len(), |k| k - first);
        let mut model = LaneModel::new(columns, &set.terms[first..], &blocks, goals);
        (model.intercepts, model.least_threshold) = (set.intercepts - first, set.least_threshold);

        let mut starts = starts(trail, &set.terms, &set.blocks, goals);
        let mut last = trail.last.beta.clone();
        last.resize(set.terms.len(), 0.0);
        if let Some(z) = &uncentred {
            starts.iter_mut().chain([&mut last]).for_each(|beta| z.uncentre(beta));
        }
        let mut beta = side_by_side(starts.iter().map(|beta| &beta[first..]), model.terms.len())?;
        let intercepts = std::array::from_fn(|lane| starts[lane][..first].to_vec());
        drop(starts);
        let mut rows = Rows::new(surface.loss, &model, &last, intercepts, context)?;
        let is_dense = matches!(columns, LaneColumns::Dense(_)) && set.blocks.is_empty();
        let budget =
            |active: Extent| active.sweeps(if is_dense { MOST_DENSE_SWEEPS } else { MOST_SWEEPS });
        let limits = Limits { budget: &budget, max_rounds: max_steps.min(MOST_ROUNDS) };
        let refined = refine(&model, &mut rows, &mut beta, limits, &mut self.scratch, context)?;

        let solved = refined.solved.min(goals.len());
        if solved < goals.len() {
            (self.is_possible, self.is_wanted) = (false, false);
        }
        let points =
            apart(&beta, solved, first)?.into_iter().zip(apart(&refined.gradient, solved, first)?);
        let (mut attempts, mut iterates) = (Vec::new(), Vec::new());
        for (((mut beta, mut gradient), goal), fit) in points.zip(goals).zip(rows.fits()) {
            beta[..first].copy_from_slice(&fit.intercept);
            gradient[..first].copy_from_slice(&fit.sums.residuals[..first]);
            uncentred.iter().for_each(|z| z.centre(&mut beta, &mut gradient));
            let iterate = surface.iterate(beta, gradient, &fit.sums);
            if iterate.error(set, goal.level) > goal.eps {
                break;
            }
            let point = Point::without_gradient(goal.level, iterate.beta.clone());
            attempts.push(Attempt::new(point, refined.steps, Route::Lanes));
            iterates.push(iterate);
        }

        Ok((attempts, iterates))
    }
}
