//! Squared error in lanes.

use super::by_gram::SparseGram;
use super::{Curvature, Forecast, LaneLoss, LaneModel, Limits, Scratch, WHAT, refine, starts};
use crate::error::Result;
use crate::linalg::{CentredSparse, LANES, LaneColumns, Lanes, apart, side_by_side};
use crate::runtime::Context;
use crate::runtime::memory::zeros;
use crate::solver::costs::Extent;
use crate::solver::{Attempt, Batch, Goal, Point, Route};

/// What a round reduces the error to. The first only has to show which columns matter, and the
/// others stop well before single precision slows them down.
const FIRST_REDUCTION: f64 = 0.1;
const REDUCTION: f64 = 3e-4;

#[derive(Default)]
pub struct Refinement {
    scratch: Scratch,
    pub forecast: Forecast,
    /// Whether a Gram matrix has proved too full. With more columns it would only be fuller.
    gram_is_full: bool,
}

struct Quadratic<'q> {
    columns: LaneColumns<'q>,
    linear: &'q [f64],
    fits: Vec<Lanes<f64>>,
    context: &'q Context,
}

impl LaneLoss for Quadratic<'_> {
    fn move_to(&mut self, slopes: &[usize], beta: &mut [Lanes<f64>]) -> Result<()> {
        self.columns.fits(slopes, beta, &mut self.fits, self.context)
    }

    fn gradient(&self, slopes: &[usize], out: &mut [Lanes<f64>]) -> Result<()> {
        self.columns.dots(slopes, &self.fits, out, self.context)?;
        slopes.iter().for_each(|&k| out[k].0.iter_mut().for_each(|g| *g = self.linear[k] - *g));
        Ok(())
    }

    fn curvature(&self) -> Curvature<'_> {
        Curvature::Uniform
    }

    fn reduction(&self, round: usize, _: f64) -> f64 {
        if round == 0 { FIRST_REDUCTION } else { REDUCTION }
    }
}

impl Refinement {
    /// The likely cost of a batch with these `active` columns.
    pub fn cost(&self, active: Extent) -> usize {
        let steps = self.forecast.steps;
        active.sweeps(steps.inner) + active.lane_gradients(steps.outer)
    }

    /// Solves the batch's untried goals, each with the steps that they shared. If it gives up, it
    /// returns those up to the first unsolved.
    pub fn solve(
        &mut self,
        batch: &Batch,
        columns: LaneColumns,
        limits: Limits,
    ) -> Result<Vec<Attempt>> {
        let (context, goals) = (&batch.quadratic.hessian.context, batch.untried());
        let (goals, terms, blocks) =
            (&goals[..goals.len().min(LANES)], batch.unit_terms, batch.blocks);
        if let LaneColumns::Sparse(z, 1) = columns {
            self.update_gram(z, context)?;
        }
        let starts = starts(batch.trail, terms, blocks, goals);
        let mut beta = side_by_side(starts.iter().map(Vec::as_slice), terms.len())?;
        let (linear, fits) =
            (&batch.quadratic.linear()?, zeros(columns.n_rows() * columns.outputs(), WHAT)?);
        let model = LaneModel::new(columns, terms, blocks, goals);
        let mut loss = Quadratic { columns, linear, fits, context };
        let refined = refine(&model, &mut loss, &mut beta, limits, &mut self.scratch, context)?;

        self.forecast.learn(&refined, goals.len());
        let solutions = goals.iter().zip(apart(&beta, refined.solved.min(goals.len()), 0)?);
        let attempt = |(goal, beta): (&Goal, _)| {
            Attempt::new(Point::without_gradient(goal.level, beta), refined.steps, Route::Lanes)
        };
        Ok(solutions.map(attempt).collect())
    }

    /// Follows the working set. With fewer rows than columns, the rows are always the faster way.
    fn update_gram(&mut self, columns: CentredSparse, context: &Context) -> Result<()> {
        let len = columns.shifts.len();
        self.scratch.gram.take_if(|gram| gram.len() != len);
        if self.scratch.gram.is_none() && !self.gram_is_full && columns.n_rows() > len {
            self.scratch.gram = SparseGram::new(columns, context)?;
            self.gram_is_full = self.scratch.gram.is_none();
        }
        Ok(())
    }
}
