//! Squared error in lanes: an exact gradient, sweeps, and so on until every lane is solved.

use std::array::from_fn;

use super::by_gram::SparseGram;
use super::{LaneModel, Scratch, Target, WHAT};
use crate::error::Result;
use crate::linalg::{CentredSparse, LANES, Lanes};
use crate::runtime::Context;
use crate::runtime::memory::zeros;
use crate::solver::costs::Extent;
use crate::solver::{Attempt, Batch, Goal, Point, Route, Steps};

/// What a round reduces the error to. The first only has to show which columns matter, and the
/// others stop well before single precision slows them down.
const FIRST_REDUCTION: f64 = 0.1;
const REDUCTION: f64 = 3e-4;
/// Sweeps after which a new gradient is worth having anyway.
const SWEEPS_PER_ROUND: usize = 300;
/// Rounds without a new lowest error, after which the problem is taken to be too ill-conditioned.
const PATIENCE: usize = 4;
/// What to expect of the first batch, and the rounds of any.
const FIRST_SWEEPS: usize = 30;
const USUAL_ROUNDS: usize = 4;
/// After a batch that was not solved, the next is expected to take this many times its sweeps.
const SETBACK: usize = 4;

pub struct Refinement {
    scratch: Scratch,
    /// What the next batch should take: further down a path, problems only get harder.
    expected_sweeps: usize,
    /// Whether a Gram matrix has proved too full. With more columns it would only be fuller.
    gram_is_full: bool,
}

impl Refinement {
    pub fn new() -> Self {
        Self { scratch: Scratch::default(), expected_sweeps: FIRST_SWEEPS, gram_is_full: false }
    }

    /// The likely cost of a batch with these `active` columns.
    pub fn cost(&self, active: Extent) -> usize {
        active.sweeps(self.expected_sweeps) + active.lane_gradients(USUAL_ROUNDS)
    }

    /// Solves the batch's untried goals, each with the steps that they shared. If that takes more
    /// than the `budget` for the columns that prove active, or more than `max_rounds`, it returns
    /// those up to the first unsolved.
    pub fn solve(
        &mut self,
        batch: &Batch,
        columns: CentredSparse,
        budget: impl Fn(Extent) -> usize,
        max_rounds: usize,
    ) -> Result<Vec<Attempt>> {
        let (context, goals) = (&batch.quadratic.hessian.context, batch.untried());
        self.update_gram(columns, context)?;
        let goal = |lane: usize| &goals[lane.min(goals.len() - 1)];
        let levels = from_fn(|lane| goal(lane).level);
        let model = LaneModel { columns, terms: batch.unit_terms, levels, curvature: None };
        let mut target = Target {
            eps: from_fn(|lane| goal(lane).eps),
            reduction: FIRST_REDUCTION,
            max_sweeps: SWEEPS_PER_ROUND,
        };
        let mut beta = starts(batch, goals)?;
        let (mut gradient, mut fits) = (zeros(beta.len(), WHAT)?, zeros(columns.n_rows(), WHAT)?);
        let (mut steps, mut spent) = (Steps::default(), 0);
        let (mut lowest, mut stalled) = (f64::INFINITY, 0);

        let excess = loop {
            fits.fill(Lanes::default());
            columns.subtract_fits(&beta, &mut fits, context)?;
            for (gradient, &linear) in gradient.iter_mut().zip(batch.quadratic.linear) {
                *gradient = Lanes::splat(linear);
            }
            columns.add_dots(&fits, &mut gradient, context)?;
            let active = Extent::active(columns, beta.iter().map(|beta| beta.0[LANES - 1]));
            if spent > budget(active) || steps.outer == max_rounds || stalled == PATIENCE {
                target.max_sweeps = 0;
            }
            let progress =
                model.improve(&mut beta, &gradient, target, &mut self.scratch, context)?;
            if progress.sweeps == 0 {
                break progress.excess;
            }
            steps += Steps { outer: 1, inner: progress.sweeps };
            spent += progress.cost;
            let worst = progress.excess.0.into_iter().fold(0.0, f64::max);
            (lowest, stalled) = if worst < lowest { (worst, 0) } else { (lowest, stalled + 1) };
            target.reduction = REDUCTION;
        };
        let solved = excess.0.iter().take(goals.len()).take_while(|&&excess| excess <= 1.0).count();
        self.expected_sweeps = match solved == goals.len() {
            true => steps.inner,
            false => SETBACK * steps.inner.max(self.expected_sweeps),
        };
        let mut points: Vec<Point> = goals[..solved]
            .iter()
            .map(|goal| Point::without_gradient(goal.level, vec![0.0; beta.len()]))
            .collect();
        for (k, lanes) in beta.iter().enumerate() {
            points.iter_mut().zip(lanes.0).for_each(|(point, beta)| point.beta[k] = beta);
        }
        Ok(points.into_iter().map(|point| Attempt::new(point, steps, Route::Lanes)).collect())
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

/// Each lane's guess, or else the line through the last two solutions or guesses before it. Spare
/// lanes repeat the last goal.
fn starts(batch: &Batch, goals: &[Goal]) -> Result<Vec<Lanes<f64>>> {
    let (mut trail, mut starts) = (batch.trail.clone(), Vec::new());
    for goal in goals {
        if let Some(guess) = &goal.guess {
            trail.push(Point::without_gradient(goal.level, guess.clone()));
        }
        starts.push(trail.extrapolate(batch.unit_terms, goal.level));
    }
    let mut beta: Vec<Lanes<f64>> = zeros(batch.unit_terms.len(), WHAT)?;
    for (k, beta) in beta.iter_mut().enumerate() {
        *beta = Lanes::from_fn(|lane| starts[lane.min(goals.len() - 1)][k]);
    }
    Ok(beta)
}
