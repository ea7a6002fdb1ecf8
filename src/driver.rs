//! The loop over λ: screen, solve a batch, certify it on every column, and go back if need be.

use std::collections::VecDeque;

use crate::design::Design;
use crate::error::Result;
use crate::linalg::{LANES, reserve};
use crate::null_model::NullModel;
use crate::optimality::zero_negligible;
use crate::options::{Options, Solver};
use crate::penalty::Level;
use crate::problem::Problem;
use crate::runtime::Context;
use crate::schedule::{Stop, schedule};
use crate::screening::{Screen, Verdict};
use crate::solution::{Path, Steps};
use crate::solver::direct::{Ridge, least_squares, least_squares_applies};
use crate::solver::{Method, Point, Task, method};
use crate::working_set::WorkingSet;

/// The most λ that share one pass over x, which is bound by memory up to about this many.
pub(crate) const BATCH: usize = LANES;
/// The tolerance where the problem is linear, and more digits cost next to nothing.
const LINEAR_EPS: f64 = 1e-12;
/// A waypoint only has to be a good start, except for LARS, which can go on from exact points alone.
const WAYPOINT_EPS: f64 = 0.1;

pub(crate) struct Driver<'a> {
    problem: &'a Problem<'a>,
    null: &'a NullModel,
    alpha: f64,
    options: &'a Options<'a>,
    set: WorkingSet<'a>,
    screen: Screen<'a>,
    method: Box<dyn Method>,
    ridge: Option<Ridge>,
    stops: VecDeque<Stop>,
    /// The last two certified solutions, then those of the batch in hand.
    trail: Vec<Point>,
    /// How far λ may fall within one batch, in logarithms: further while screening holds.
    reach: f64,
    /// Steps spent on waypoints, which count towards the next wanted λ.
    carried: Steps,
    path: Path,
    /// The user's index of each solution in `path`.
    solved: Vec<usize>,
}

impl<'a> Driver<'a> {
    pub fn new(
        problem: &'a Problem<'a>,
        design: Option<&'a Design<'a>>,
        alpha: f64,
        lambdas: &[f64],
        options: &'a Options<'a>,
        context: &Context,
    ) -> Result<Self> {
        let null = problem.null_model(context)?;
        let lambda_max = null.lambda_max(alpha);
        let is_lars = matches!(options.solver, Solver::Lars { .. });
        let mut set = WorkingSet::new(problem, design, options.solver.use_gram(), context)?;

        let mut ridge = None;
        if matches!(options.solver, Solver::Dal { .. }) {
            set.provide_rows()?;
        } else if alpha == 0.0
            && Ridge::applies(problem)
            && let Some(smallest) =
                lambdas.iter().copied().filter(|&lambda| lambda > 0.0).reduce(f64::min)
        {
            set.admit_all()?;
            ridge = Some(Ridge::new(&set, smallest)?);
        }
        let top = if lambda_max.is_finite() {
            Level::new(alpha, lambda_max)
        } else {
            Level { l1: null.l1_max, l2: f64::MAX }
        };
        Ok(Self {
            problem,
            null,
            alpha,
            options,
            trail: vec![null.point(&mut set, top)?],
            set,
            screen: Screen::new(problem, design, &null.gradient, top.lambda()),
            method: method(options.solver),
            ridge,
            stops: schedule(problem, lambdas, lambda_max, options.start.filter(|_| !is_lars)),
            reach: 0.4,
            carried: Steps::default(),
            path: Path::new(problem.n_columns()),
            solved: Vec::new(),
        })
    }

    pub fn run(mut self) -> Result<Path> {
        while !self.stops.is_empty() {
            self.advance()?;
        }
        self.path.in_order(&self.solved)
    }

    /// Solves and certifies the next batch of stops, and keeps those that need no second attempt.
    fn advance(&mut self) -> Result<()> {
        self.set.context.check()?;
        if self.stops[0].lambda >= self.null.lambda_max(self.alpha)
            && self.null.verdict.inside <= self.options.eps
            && !self.is_least_squares(&self.stops[0])
        {
            let beta = self.set.by_place(self.null.slopes.iter().copied());
            return self.accept(&beta, self.null.verdict);
        }
        let (count, known) = (self.batch_len(), self.trail.len());
        self.prepare(count)?;
        reserve((4 * count + 32) * self.set.len(), "the slopes")?;
        self.solve(count)?;
        let points = self.trail.split_off(known);
        let eps = self.strictest_eps(count);
        let verdicts = self.screen.certify(&self.set, &points, eps)?;

        let mut outcomes = points.into_iter().zip(verdicts).peekable();
        while let Some((point, verdict)) = outcomes.next_if(|(_, verdict)| self.is_final(verdict)) {
            self.accept(&point.beta, verdict)?;
            self.trail.push(point);
        }
        self.trail.drain(..self.trail.len().saturating_sub(2));
        let growth = if outcomes.peek().is_none() { 1.3 } else { 0.6 };
        self.reach = (self.reach * growth).clamp(0.2, 5.0);
        for (k, (point, verdict)) in outcomes.enumerate() {
            let own_fault = verdict.inside > verdict.outside.max(self.eps(&self.stops[k]));
            let stop = &mut self.stops[k];
            stop.guess = point
                .beta
                .iter()
                .all(|b| b.is_finite())
                .then(|| self.set.by_column(&point.beta).collect());
            stop.refining |= own_fault;
        }
        Ok(())
    }

    fn batch_len(&self) -> usize {
        let screened =
            self.set.len() < self.problem.n_columns() && self.alpha > 0.0 && !self.takes_batch(0);
        let lowest = if screened { self.stops[0].lambda * (-self.reach).exp() } else { 0.0 };
        let alike = |stop: &&Stop| {
            stop.lambda >= lowest && (stop.lambda > 0.0 || self.stops[0].lambda == 0.0)
        };
        self.stops.iter().take(BATCH).take_while(alike).count()
    }

    /// Grows the working set for the next `count` stops.
    fn prepare(&mut self, count: usize) -> Result<()> {
        if self.is_least_squares(&self.stops[0]) && !self.stops[0].refining {
            let slopes = least_squares(self.problem, &self.set.context)?;
            self.stops.iter_mut().take(count).for_each(|stop| stop.guess = Some(slopes.clone()));
        }
        // Solving a whole batch again costs more than carrying a few times the columns.
        if self.takes_batch(0) && 3 * self.set.len() > self.problem.n_columns() {
            self.set.admit_all()?;
        }
        let guesses = self.stops.iter().take(count).filter_map(|stop| stop.guess.as_ref());
        let mut columns: Vec<usize> = guesses.flatten().map(|entry| entry.0).collect();
        let level = Level::new(self.alpha, self.stops[count - 1].lambda);
        // Predictions from far off are poor: more than this many would mostly be dead weight.
        let in_use =
            self.trail.last().map_or(0, |point| n_nonzero(&point.beta)).max(columns.len() / count);
        let most = if self.alpha == 0.0 { usize::MAX } else { in_use.max(64) };
        columns.extend(self.screen.candidates(&self.set, level, most));
        self.set.admit(columns)
    }

    /// Appends a point to the trail for each of the next `count` stops, or until one is too full.
    fn solve(&mut self, count: usize) -> Result<()> {
        let mut ready = self.solve_at_once(count)?.into_iter();
        for k in 0..count {
            let mut point = match ready.next().filter(|_| !self.stops[k].refining) {
                Some(point) => point,
                None => self.solve_one(k)?,
            };
            zero_negligible(self.set.unit_terms(), point.level, &mut point.beta);
            let too_full = self.is_too_full(&self.stops[k], &point.beta);
            self.trail.push(point);
            // If the solver has just come to want batches, the rest of this one goes to it whole.
            if too_full || ready.len() == 0 && self.takes_batch(k + 1) {
                break;
            }
        }
        Ok(())
    }

    /// The first attempts at the next `count` stops, if there is a way to make them all together.
    fn solve_at_once(&mut self, count: usize) -> Result<Vec<Point>> {
        let levels: Vec<Level> =
            self.stops.iter().take(count).map(|stop| Level::new(self.alpha, stop.lambda)).collect();
        let points = |betas: Vec<Vec<f64>>| {
            levels
                .iter()
                .zip(betas)
                .map(|(&level, beta)| Point::without_gradient(level, beta))
                .collect()
        };
        if self.is_least_squares(&self.stops[0]) {
            return Ok(points((0..count).map_while(|k| self.guess(k)).collect()));
        }
        if let Some(ridge) = self.ridge.as_ref().filter(|_| self.stops[0].lambda > 0.0) {
            return Ok(points(ridge.solve(&self.set, &levels)?));
        }
        if !self.takes_batch(0) {
            return Ok(Vec::new());
        }
        self.trail.iter_mut().for_each(|point| point.beta.resize(self.set.len(), 0.0));
        let (earlier, last) = (&self.trail[0], &self.trail[self.trail.len() - 1]);
        let start =
            |k| self.guess(k).unwrap_or_else(|| last.extrapolate(&self.set, levels[k], earlier));
        let mut points: Vec<Point> = points((0..count).map(start).collect());
        let eps = self.strictest_eps(count) / 2.0;
        let Some(steps) = self.method.solve_together(&self.set, &mut points, eps)? else {
            return Ok(Vec::new());
        };
        self.stops.iter_mut().take(count).for_each(|stop| stop.steps += steps);
        Ok(points)
    }

    fn solve_one(&mut self, k: usize) -> Result<Point> {
        let recent = self.trail.len().saturating_sub(2);
        self.trail[recent..].iter_mut().try_for_each(|point| point.refresh(&self.set))?;
        let (earlier, last) = (&self.trail[recent], &self.trail[self.trail.len() - 1]);
        let (level, guess) = (Level::new(self.alpha, self.stops[k].lambda), self.guess(k));
        let (terms, eps) = (&self.set.terms(level), self.eps(&self.stops[k]) / 2.0);
        let task = Task {
            set: &self.set,
            level,
            terms,
            eps,
            last,
            earlier,
            guess: guess.as_deref(),
            l1_max: self.null.l1_max,
        };
        let (point, steps) = self.method.solve(&task)?;
        self.stops[k].steps += steps;
        Ok(point)
    }

    /// Whether the stops from the k-th on go to the solver as a batch: a few must be left, and be
    /// near enough to start from here.
    fn takes_batch(&self, k: usize) -> bool {
        let near =
            |(first, later): (&Stop, &Stop)| !first.refining && later.lambda > 0.2 * first.lambda;
        self.method.wants_batches()
            && self.stops.get(k).zip(self.stops.get(k + BATCH / 4)).is_some_and(near)
    }

    fn guess(&self, k: usize) -> Option<Vec<f64>> {
        self.stops[k].guess.as_ref().map(|guess| self.set.by_place(guess.iter().copied()))
    }

    /// Whether the next stop is done with, solved or not. It is not if screening missed a column,
    /// nor if one more attempt could remove rounding error.
    fn is_final(&self, verdict: &Verdict) -> bool {
        let Some(stop) = self.stops.front() else { return false };
        let eps = self.eps(stop);
        let missed_column = verdict.outside > eps && verdict.outside >= verdict.inside;
        !missed_column
            && (verdict.optimality() <= eps
                || stop.refining
                || stop.steps.outer >= self.options.solver.max_iterations())
    }

    /// Takes `beta` as the solution of the next stop.
    fn accept(&mut self, beta: &[f64], verdict: Verdict) -> Result<()> {
        let Some(stop) = self.stops.pop_front() else { return Ok(()) };
        self.carried += stop.steps;
        if self.is_too_full(&stop, beta) {
            self.stops.clear();
        } else if let Some(index) = stop.wanted {
            let (slopes, steps) = (self.set.by_column(beta), std::mem::take(&mut self.carried));
            self.path.push(self.problem, stop.lambda, slopes, verdict, self.options.eps, steps)?;
            self.solved.push(index);
            self.set.context.count_solved();
        }
        Ok(())
    }

    fn is_too_full(&self, stop: &Stop, beta: &[f64]) -> bool {
        stop.wanted.is_some() && self.options.max_nonzero.is_some_and(|most| n_nonzero(beta) > most)
    }

    fn is_least_squares(&self, stop: &Stop) -> bool {
        stop.lambda == 0.0 && least_squares_applies(self.problem)
    }

    fn strictest_eps(&self, count: usize) -> f64 {
        self.stops.iter().take(count).map(|stop| self.eps(stop)).fold(f64::INFINITY, f64::min)
    }

    fn eps(&self, stop: &Stop) -> f64 {
        match self.options.solver {
            Solver::ActiveSet { .. } | Solver::Dal { .. } if stop.wanted.is_none() => {
                WAYPOINT_EPS.max(self.options.eps)
            }
            _ if self.alpha * stop.lambda == 0.0 => LINEAR_EPS.min(self.options.eps),
            _ => self.options.eps,
        }
    }
}

fn n_nonzero(beta: &[f64]) -> usize {
    beta.iter().filter(|&&beta| beta != 0.0).count()
}
