//! The loop over λ: screen, solve a batch, certify it on every column, and go back if need be.

use std::collections::VecDeque;

use super::Options;
use super::rotation::guess_by_rotation;
use super::schedule::{Stop, schedule};
use crate::certificate::{Status, Verdict};
use crate::error::Result;
use crate::model::{Path, Solution};
use crate::penalty::{Level, clamp};
use crate::problem::Problem;
use crate::restricted::{
    BATCH, NullModel, Redundancy, Restricted, Screen, WorkingSet, centre_outputs,
};
use crate::runtime::Context;
use crate::solver::{Attempt, Goal, LeastSquares, Ridge, Route, Stage, Steps, Trail};

/// The tolerance where the problem is linear, and more digits cost next to nothing.
const LINEAR_EPS: f64 = 1e-12;
/// A waypoint only has to be a good start.
const WAYPOINT_EPS: f64 = 0.1;
/// Solvers aim at this share of the tolerance, so that the certificate's rounding cannot fail them.
const AIM: f64 = 0.9;
/// How far λ may fall within one batch, in logarithms: at first, at least and at most. It grows
/// while screening holds, and shrinks when it fails.
const FIRST_REACH: f64 = 0.4;
const REACH_LIMITS: (f64, f64) = (0.2, 5.0);
const REACH_GROWTH: f64 = 1.3;
const REACH_SHRINKAGE: f64 = 0.6;
/// Predictions from far off are poor, so screening admits no more columns than are in use, or this.
const LEAST_CANDIDATES: usize = 64;
/// A run of λ is worth solving together if it has this many more, within this ratio of its first.
const SHORTEST_RUN: usize = 2;
const STEEPEST_RUN: f64 = 0.2;
/// Solving a whole run again costs more than carrying this many times the columns.
const RUN_COLUMNS: usize = 3;
/// For the same reason, a run is screened as if it went down to this share of its last λ.
const RUN_MARGIN: f64 = 0.75;

pub(super) struct Driver<'a> {
    problem: &'a Problem<'a>,
    null: &'a NullModel,
    alpha: f64,
    options: &'a Options<'a>,
    restricted: Restricted<'a>,
    screen: Screen<'a>,
    stops: VecDeque<Stop>,
    /// The last two certified solutions.
    trail: Trail,
    reach: f64,
    /// The least ridge weight of a penalised column, per unit of λ.
    least_ridge: f64,
    /// Steps spent on waypoints, which count towards the next wanted λ.
    carried: Steps,
    path: Path,
    /// The user's index of each solution in `path`.
    solved: Vec<usize>,
}

impl<'a> Driver<'a> {
    pub fn new(
        problem: &'a Problem<'a>,
        alpha: f64,
        lambdas: &[f64],
        options: &'a Options<'a>,
        context: &Context,
    ) -> Result<Self> {
        let (null, terms) = (problem.null_model(context)?, &problem.objective.terms);
        let mut restricted = Restricted::new(&problem.objective, options.solver, context)?;
        let smallest = lambdas.iter().copied().filter(|&lambda| lambda > 0.0).reduce(f64::min);
        if let Some(smallest) = smallest
            && alpha == 0.0
            && !options.solver.needs_columns()
            && problem.objective.is_least_squares()
            && Ridge::applies(terms)
        {
            restricted.admit_all()?;
            let (loss, set) = restricted.least_squares()?;
            loss.expect_ridge(set, smallest)?;
        }
        let lambda_max = null.lambda_max(alpha);
        let top = match lambda_max.is_finite() {
            true => Level::new(alpha, lambda_max),
            false => Level { l1: null.l1_max, l2: f64::MAX },
        };
        let start = options.start.filter(|_| !options.solver.is_homotopy());
        let mut stops = schedule(problem, lambdas, lambda_max, start);
        if alpha == 0.0 && options.solver.is_default() && !problem.objective.is_least_squares() {
            guess_by_rotation(problem, &mut stops, options, context)?;
        }
        Ok(Self {
            problem,
            null,
            alpha,
            options,
            trail: Trail::new(null.start(&mut restricted, top)?),
            restricted,
            screen: Screen::new(&problem.objective, &null.gradient, top.lambda()),
            stops,
            reach: FIRST_REACH,
            least_ridge: terms
                .iter()
                .map(|term| term.l2)
                .filter(|&l2| l2 > 0.0)
                .fold(f64::MAX, f64::min),
            carried: Steps::default(),
            path: problem.empty_path(alpha),
            solved: Vec::new(),
        })
    }

    pub fn run(mut self) -> Result<Path> {
        while self.stops.front().is_some_and(|stop| self.is_null(stop)) {
            let beta = self.restricted.set.by_place(self.null.slopes.iter().copied());
            self.accept(beta, self.null.verdict, Route::NullModel)?;
        }
        while !self.stops.is_empty() {
            self.restricted.context.check()?;
            let count = self.batch_len();
            self.screen(count)?;
            let attempts = self.solve(count)?;
            let strictest = self
                .stops
                .iter()
                .take(count)
                .map(|stop| self.eps(stop))
                .fold(f64::INFINITY, f64::min);
            let verdicts = self.restricted.certify(
                &attempts,
                &mut self.screen,
                strictest,
                self.options.eps,
            )?;
            self.settle(attempts, verdicts)?;
        }
        self.path.diverging = [&self.null.diverging[..], &self.restricted.diverging].concat();
        self.path.diverging.sort_unstable();
        self.path.diverging.dedup();
        self.path.in_order(&self.solved)
    }

    /// Whether the null model solves `stop`.
    fn is_null(&self, stop: &Stop) -> bool {
        stop.lambda >= self.null.lambda_max(self.alpha)
            && matches!(
                self.null.verdict.status(self.options.eps, false),
                Status::Solved | Status::Diverges
            )
            && !self.is_least_squares(stop)
    }

    fn is_least_squares(&self, stop: &Stop) -> bool {
        let objective = &self.problem.objective;
        stop.lambda == 0.0
            && objective.is_least_squares()
            && LeastSquares::applies(&objective.terms)
    }

    /// How many stops to attempt before the next pass over x.
    fn batch_len(&self) -> usize {
        let screened = !self.restricted.set.is_whole() && self.alpha > 0.0 && !self.takes_run();
        let lowest = if screened { self.stops[0].lambda * (-self.reach).exp() } else { 0.0 };
        let alike = |stop: &&Stop| {
            stop.lambda >= lowest && (stop.lambda > 0.0 || self.stops[0].lambda == 0.0)
        };
        // A run costs what its last λ does, so the short one goes first, where that is least.
        let most = if self.takes_run() {
            (self.stops.len() - 1) % BATCH + 1
        } else {
            self.restricted.longest_batch()
        };
        self.stops.iter().take(most).take_while(alike).count()
    }

    fn takes_run(&self) -> bool {
        let resumes = self.stops[0].guess.as_ref().filter(|_| self.solved.is_empty());
        let wanted = resumes.is_some_and(|guess| self.restricted.expects_batches(guess.len()));
        (wanted || self.restricted.wants_batches()) && self.leads_run(0)
    }

    fn leads_run(&self, k: usize) -> bool {
        let near = |(first, later): (&Stop, &Stop)| {
            first.stage == Stage::First && later.lambda > STEEPEST_RUN * first.lambda
        };
        self.stops.get(k).zip(self.stops.get(k + SHORTEST_RUN)).is_some_and(near)
    }

    /// Grows the working set for the next `count` stops.
    fn screen(&mut self, count: usize) -> Result<()> {
        if self.is_least_squares(&self.stops[0]) && self.stops[0].stage == Stage::First {
            self.restricted.admit_all()?;
            let (loss, set) = self.restricted.least_squares()?;
            return loss.expect_least_squares(set);
        }
        if self.stops[0].lambda == 0.0 && !self.problem.objective.is_least_squares() {
            return self.restricted.admit_all();
        }
        let guesses = self.stops.iter().take(count).filter_map(|stop| stop.guess.as_ref());
        let mut columns: Vec<usize> =
            guesses.flatten().map(|entry| entry.0 / self.problem.n_outputs()).collect();
        let level = Level::new(self.alpha, self.stops[count - 1].lambda);
        let in_use =
            self.restricted.set.n_nonzero(&self.trail.last.beta).max(columns.len() / count);
        let most = if self.alpha == 0.0 { usize::MAX } else { in_use.max(LEAST_CANDIDATES) };
        let run = self.takes_run();
        let (level, most) = match run {
            true => (Level::new(self.alpha, RUN_MARGIN * level.lambda()), usize::MAX),
            false => (level, most),
        };
        columns.extend(self.screen.candidates(&self.restricted.set, level, most));
        let columns = self
            .restricted
            .set
            .missing(columns.into_iter().filter(|&j| j < self.problem.n_columns()));
        if run
            && RUN_COLUMNS * (self.restricted.set.len() + columns.len()) > self.problem.n_columns()
        {
            return self.restricted.admit_all();
        }
        self.restricted.admit(columns)
    }

    /// Attempts the next `count` stops, or as far as one that is too full.
    fn solve(&mut self, count: usize) -> Result<Vec<Attempt>> {
        let goals: Vec<Goal> = (0..count).map(|k| self.goal(k)).collect();
        let (stops, options) = (&self.stops, self.options);
        let is_last =
            |k: usize, set: &WorkingSet, beta: &[f64]| is_too_full(options, &stops[k], set, beta);
        let attempts = self.restricted.solve(&goals, self.trail.clone(), is_last)?;
        self.stops
            .iter_mut()
            .zip(&attempts)
            .for_each(|(stop, attempt)| stop.steps += attempt.steps);
        Ok(attempts)
    }

    fn goal(&self, k: usize) -> Goal {
        let (stop, set) = (&self.stops[k], &self.restricted.set);
        let guess = stop.guess.as_ref().map(|guess| {
            let beta = set.by_place(guess.iter().copied());
            beta.iter()
                .zip(&set.terms)
                .map(|(&beta, term)| clamp(beta, term.lower, term.upper))
                .collect()
        });
        let eps = if stop.stage == Stage::Precise { 0.0 } else { AIM * self.eps(stop) };
        let alone = Goal::alone(Level::new(self.alpha, stop.lambda), eps, stop.stage);
        Goal { guess, leads_run: self.leads_run(k), ..alone }
    }

    /// Accepts the attempts up to the first that needs another. The rest become guesses.
    fn settle(&mut self, attempts: Vec<Attempt>, verdicts: Vec<Verdict>) -> Result<()> {
        let mut outcomes = attempts.into_iter().zip(verdicts).peekable();
        while let Some((attempt, verdict)) = outcomes.next_if(|(attempt, verdict)| {
            self.stops.front().is_some_and(|stop| self.retry(stop, attempt, verdict).is_none())
        }) {
            self.accept(attempt.point.beta.clone(), verdict, attempt.route)?;
            self.trail.push(attempt.point);
        }
        let growth = if outcomes.peek().is_none() { REACH_GROWTH } else { REACH_SHRINKAGE };
        self.reach = (self.reach * growth).clamp(REACH_LIMITS.0, REACH_LIMITS.1);
        for (k, (attempt, verdict)) in outcomes.enumerate().take(self.stops.len()) {
            let (stage, beta) =
                (self.retry(&self.stops[k], &attempt, &verdict), &attempt.point.beta);
            let stop = &mut self.stops[k];
            stop.guess =
                beta.iter().all(|b| b.is_finite()).then(|| self.restricted.set.by_column(beta));
            stop.stage = stage.unwrap_or(stop.stage);
        }
        Ok(())
    }

    /// The stage at which `stop` should be attempted again; `None` if it is done with, solved or not.
    fn retry(&self, stop: &Stop, attempt: &Attempt, verdict: &Verdict) -> Option<Stage> {
        let eps = self.eps(stop);
        let missed_column = verdict.outside > eps && verdict.outside >= verdict.inside;
        let is_default = self.options.solver.is_default();
        let status = self.status(stop, verdict);
        if missed_column {
            Some(stop.stage)
        } else if stop.stage == Stage::Precise
            || attempt.exact_to.is_some()
            || matches!(status, Status::IterationLimit | Status::Diverges)
        {
            None
        } else if verdict.optimality() > eps && stop.stage == Stage::First {
            Some(Stage::Refine)
        } else {
            let doubtful =
                status == Status::IllConditioned || status == Status::Stalled && is_default;
            (doubtful && stop.wanted.is_some()).then_some(Stage::Precise)
        }
    }

    fn status(&self, stop: &Stop, verdict: &Verdict) -> Status {
        let verdict =
            Verdict { diverges: verdict.diverges || self.null.verdict.diverges, ..*verdict };
        verdict.status(self.options.eps, stop.steps.outer >= self.options.solver.max_iterations())
    }

    /// Takes `beta` as the solution of the next stop.
    fn accept(&mut self, mut beta: Vec<f64>, verdict: Verdict, route: Route) -> Result<()> {
        let Some(stop) = self.stops.pop_front() else { return Ok(()) };
        self.carried += stop.steps;
        self.make_unique(stop.lambda, &verdict, &mut beta)?;
        if is_too_full(self.options, &stop, &self.restricted.set, &beta) {
            self.stops.clear();
        } else if let Some(index) = stop.wanted {
            let predictors = self.problem.original(self.restricted.set.by_column(&beta));
            let (status, steps) = (self.status(&stop, &verdict), std::mem::take(&mut self.carried));
            self.path.push(Solution {
                lambda: stop.lambda,
                predictors,
                verdict,
                status,
                steps,
                route,
            })?;
            self.solved.push(index);
            self.restricted.context.count_solved();
        }
        Ok(())
    }

    /// Where many solutions have the same objective, picks the one that the contract names.
    fn make_unique(&self, lambda: f64, verdict: &Verdict, beta: &mut [f64]) -> Result<()> {
        let (objective, set) = (&self.problem.objective, &self.restricted.set);
        self.null.redundancy.shorten(set, beta);
        if lambda == 0.0 && set.is_whole() && !objective.is_least_squares() && !verdict.diverges {
            Redundancy::of(&self.restricted, |_| true)?.shorten(set, beta);
        }
        if objective.is_shift_invariant {
            centre_outputs(set, Level::new(self.alpha, lambda), beta, true);
        }
        Ok(())
    }

    fn eps(&self, stop: &Stop) -> f64 {
        if stop.wanted.is_none() && !self.options.solver.is_homotopy() {
            WAYPOINT_EPS.max(self.options.eps)
        } else if self.alpha * stop.lambda == 0.0 {
            // Elsewhere digits cost steps, and a violation counts against the ridge weight it moves.
            let share = if self.problem.objective.is_least_squares() {
                0.0
            } else {
                (stop.lambda * self.least_ridge).min(1.0)
            };
            LINEAR_EPS.max(share * self.options.eps).min(self.options.eps)
        } else {
            self.options.eps
        }
    }
}

fn is_too_full(options: &Options, stop: &Stop, set: &WorkingSet, beta: &[f64]) -> bool {
    stop.wanted.is_some() && options.max_nonzero.is_some_and(|most| set.n_nonzero(beta) > most)
}
