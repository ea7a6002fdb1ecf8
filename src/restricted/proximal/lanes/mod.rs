//! Proximal Newton by coordinate descent, with one λ and its own Hessian in each SIMD lane.

mod rows;
mod uncentred;

use rows::Rows;
use uncentred::Uncentred;

use super::iterate::{Iterate, Surface};
use crate::error::Result;
use crate::linalg::{CentredDense, LANES, LaneColumns, apart, side_by_side};
use crate::penalty::{Blocks, Term};
use crate::restricted::WorkingSet;
use crate::solver::descent::{Forecast, LaneModel, Limits, OVERRUN, Scratch, refine, starts};
use crate::solver::{Attempt, Extent, Goal, Point, Route, Solver, Trail};

/// With fewer slopes off 0, on sparse x and on dense, a factor costs next to nothing.
const LEAST_ACTIVE: usize = 24;
const LEAST_DENSE: usize = 100;
/// A ridge weight that outweighs what correlation can take from a column's curvature.
const FIRM_RIDGE: f64 = 1.0;
/// With blocks, the steps of one λ cost as much as so many solves of squared error.
const BLOCK_SOLVES: usize = 3;
/// With so many rows for each of them, a factor is small beside a pass over the dense columns.
const TALL: usize = 5;
/// Dense x with more rows for each of them is not worth a copy.
pub const MOST_DENSE_ROWS: usize = 10;

pub struct InLanes {
    is_default: bool,
    is_wanted: bool,
    scratch: Scratch,
    forecast: Forecast,
}

/// Whether no sweeps would match a factor of these dense columns. Blocks and classes make a factor
/// dearer, and a ridge makes sweeps fewer.
fn suits_factor(active: Extent, set: &WorkingSet, last: &Point) -> bool {
    let is_soft =
        |&(term, &slope): &(&Term, &f64)| slope != 0.0 && term.l2 * last.level.l2 < FIRM_RIDGE;
    let soft = set.terms.iter().zip(&last.beta).filter(is_soft).count();
    (active.stays_in_cache() || active.rows > TALL * active.columns)
        && set.outputs == 1
        && set.blocks.is_empty()
        && 2 * soft > active.columns
}

impl InLanes {
    pub fn new(solver: Solver) -> Self {
        Self {
            is_default: solver.is_default(),
            is_wanted: false,
            scratch: Scratch::default(),
            forecast: Forecast::default(),
        }
    }

    pub fn is_wanted(&self) -> bool {
        self.is_wanted
    }

    /// Decides on the λ that follow the `last` solution.
    pub fn consider(&mut self, surface: &Surface, set: &WorkingSet, last: &Point) {
        let columns = surface.columns.for_lanes().filter(|_| self.is_default);
        self.is_wanted = columns
            .is_some_and(|columns| self.pay(columns.with_outputs(set.outputs), surface, set, last));
    }

    fn pay(&self, columns: LaneColumns, surface: &Surface, set: &WorkingSet, last: &Point) -> bool {
        let active = Extent::active(columns, last.beta[set.intercepts..].iter().copied());
        let is_large = match columns {
            LaneColumns::Sparse(..) => active.columns >= LEAST_ACTIVE,
            // Cox's lanes have only a diagonal for a Hessian, and take ten times the rounds.
            LaneColumns::Dense(..) if surface.loss.couples_rows() => false,
            LaneColumns::Dense(..) => {
                active.columns >= LEAST_DENSE.max(active.rows / MOST_DENSE_ROWS)
                    && (self.is_wanted || !suits_factor(active, set, last))
            }
        };
        is_large
            && columns.fits_in(last.beta.len(), &surface.design.context)
            && active.lane_newton(self.forecast.steps) < self.newton_costs(surface, set)(active)
    }

    /// What a batch would cost without lanes.
    fn newton_costs(
        &self,
        surface: &Surface,
        set: &WorkingSet,
    ) -> impl Fn(Extent) -> usize + use<> {
        let (entries, sweeps) = (surface.entries(set), self.forecast.steps.inner);
        let solves = if set.blocks.is_empty() { 0 } else { BLOCK_SOLVES };
        move |active| {
            active.lambdas_with_hessian(LANES, entries)
                + solves * active.lambdas_with_blocks(LANES, sweeps)
        }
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
        let (columns, first) = match (own, &uncentred) {
            (_, Some(z)) => (z.columns(), 0),
            (LaneColumns::Dense(z, _), _) if set.outputs > 1 => {
                let z = CentredDense { centred: false, leads_with_unit: set.intercepts > 0, ..z };
                (LaneColumns::Dense(z, set.outputs), 0)
            }
            _ => (own, set.intercepts),
        };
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
        let newton = self.newton_costs(surface, set);
        let budget = |active| OVERRUN * newton(active);
        let limits = Limits { budget: &budget, max_rounds: max_steps };
        let refined = refine(&model, &mut rows, &mut beta, limits, &mut self.scratch, context)?;

        let solved = refined.solved.min(goals.len());
        self.forecast.learn(&refined, goals.len());
        self.is_wanted &= solved == goals.len();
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
