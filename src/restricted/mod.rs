//! The true problem on a working set of columns: one handle that solves it at any penalty, and
//! certifies the result.

mod certify;
mod evaluation;
mod null_model;
mod objective;
mod proximal;
mod redundancy;
mod screening;
mod squared_error;
mod supports;
mod working_set;

pub use null_model::NullModel;
pub use objective::Objective;
pub use redundancy::{Redundancy, centre_outputs};
pub use screening::Screen;
pub use squared_error::SquaredError;
pub use supports::Supports;
pub use working_set::WorkingSet;

use crate::certificate::{Status, Verdict, zero_negligible};
use crate::error::{Error, Result};
use crate::linalg::LANES;
use crate::penalty::{Level, Term};
use crate::runtime::Context;
use crate::runtime::memory::require_room_to_work;
use crate::solver::{Attempt, Batch, Goal, Method, Point, Solver, Stage, Trail};
use crate::storage::Layout;
use certify::Curvature;
use evaluation::Evaluation;
use proximal::ProximalNewton;

/// The most λ that share one pass over x, which is bound by memory up to about this many.
pub const BATCH: usize = LANES;
/// Where proximal Newton has every column, a batch needs no such pass. A longer one keeps more λ
/// under way, and still lets the progress bar move.
const UNSCREENED_BATCH: usize = 50;
/// A path on sparse x that resumes with so many slopes starts with a whole batch.
const RESUMED_RUN: usize = 256;
/// The slopes and gradients of a batch take the room of so many solves' vectors.
const BATCH_FOOTPRINT: usize = 3;

pub struct Restricted<'a> {
    objective: &'a Objective<'a>,
    pub context: Context,
    pub set: WorkingSet,
    loss: Loss<'a>,
    is_default: bool,
    /// The L1 level at which the first penalised slope enters.
    l1_max: f64,
    curvature: Curvature,
    /// The columns whose slopes have been found to grow without bound.
    pub diverging: Vec<usize>,
}

enum Loss<'a> {
    Squared(Box<SquaredError<'a>>, Box<dyn Method>),
    Other(Box<ProximalNewton<'a>>),
}

impl<'a> Restricted<'a> {
    /// On no columns yet or, where the solver works on the problem's Gram matrix, on all.
    pub fn new(objective: &'a Objective<'a>, solver: Solver, context: &Context) -> Result<Self> {
        let (rows, outputs) =
            (objective.data.data.as_ref().map_or(0, |data| data.rows.len), objective.outputs());
        require_room_to_work(rows * outputs, objective.n_columns() * outputs)?;
        if !solver.is_default()
            && !(objective.blocks.is_empty() && (outputs == 1 || objective.loss.is_some()))
        {
            return Err(Error::Invalid(
                "LARS and DAL do not take groups, several responses or a grouped multinomial: use the default solver".into(),
            ));
        }
        let mut set = WorkingSet::new(objective);
        let loss = match &objective.loss {
            Some(loss) => {
                Loss::Other(Box::new(ProximalNewton::new(objective, loss, solver, context)?))
            }
            None => {
                let loss = SquaredError::new(objective, solver, context)?;
                set.extend(loss.quadratic().hessian.every(), objective);
                Loss::Squared(Box::new(loss), solver.method())
            }
        };
        let (context, curvature) = (context.clone(), Curvature::default());
        Ok(Self {
            objective,
            context,
            set,
            loss,
            is_default: solver.is_default(),
            l1_max: 0.0,
            curvature,
            diverging: Vec::new(),
        })
    }

    /// For the work that only squared error with one response allows.
    pub fn least_squares(&mut self) -> Result<(&mut SquaredError<'a>, &WorkingSet)> {
        match &mut self.loss {
            Loss::Squared(loss, ..) if self.set.outputs == 1 => Ok((loss, &self.set)),
            _ => Err(Error::Invalid("this is for one Gaussian response only".into())),
        }
    }

    /// Adds those of `columns` that are not here yet, and the rest of their groups.
    pub fn admit(&mut self, columns: impl IntoIterator<Item = usize>) -> Result<()> {
        let (p, mut new) = (self.objective.n_columns(), self.set.missing(columns));
        if new.is_empty() {
            return Ok(());
        }
        new = self.set.missing(self.objective.with_groups(new));
        let len = self.set.len() + new.len();
        new = match &self.loss {
            Loss::Squared(loss, ..) if loss.quadratic().hessian.pays_to_complete(len, p) => {
                self.set.missing(0..p)
            }
            Loss::Other(loss) if loss.pays_to_complete(len) => {
                self.set.missing(self.objective.columns_where(|term| !term.is_pinned()))
            }
            _ => new,
        };
        require_room_to_work(0, BATCH_FOOTPRINT * (self.set.len() + new.len()) * self.set.outputs)?;
        self.set.extend(&new, self.objective);
        match &mut self.loss {
            Loss::Squared(loss, ..) => loss.push(&new),
            Loss::Other(loss) => loss.push(&new),
        }
    }

    /// Adds every column that is not pinned to 0.
    pub fn admit_all(&mut self) -> Result<()> {
        self.admit(self.objective.columns_where(|term| !term.is_pinned()))
    }

    /// Whether the solver would rather be given many λ at once than have few columns.
    pub fn wants_batches(&self) -> bool {
        match &self.loss {
            Loss::Squared(_, method) => method.wants_batches(),
            Loss::Other(loss) => loss.wants_batches(),
        }
    }

    /// Whether it is likely to, if a path resumes with so many `slopes` off 0.
    pub fn expects_batches(&self, slopes: usize) -> bool {
        let is_sparse = self
            .objective
            .data
            .data
            .as_ref()
            .is_some_and(|data| matches!(data.x.0.layout(), Layout::Sparse(_)));
        self.is_default && is_sparse && slopes >= RESUMED_RUN
    }

    /// The most λ to solve before they are certified.
    pub fn longest_batch(&self) -> usize {
        if matches!(self.loss, Loss::Other(_)) && self.set.is_whole() {
            UNSCREENED_BATCH
        } else {
            BATCH
        }
    }

    /// Attempts the `goals` in turn, from `trail` on, until one `is_last`, by its number and slopes.
    pub fn solve(
        &mut self,
        goals: &[Goal],
        mut trail: Trail,
        is_last: impl Fn(usize, &WorkingSet, &[f64]) -> bool,
    ) -> Result<Vec<Attempt>> {
        let mut attempts = Vec::new();
        while attempts.len() < goals.len() {
            for mut attempt in self.attempt(&goals[attempts.len()..], &mut trail)? {
                if self.set.blocks.is_empty() {
                    zero_negligible(&self.set.terms, attempt.point.level, &mut attempt.point.beta);
                }
                trail.push(attempt.point.clone());
                let is_last = is_last(attempts.len(), &self.set, &attempt.point.beta);
                attempts.push(attempt);
                if is_last {
                    return Ok(attempts);
                }
            }
            // If the solver has just come to want batches, it gets a whole one next.
            let next = goals.get(attempts.len());
            if self.wants_batches() && next.is_some_and(|goal| goal.leads_run) {
                break;
            }
        }
        Ok(attempts)
    }

    /// Attempts the first of `goals`, and as many after it as suits the method.
    fn attempt(&mut self, goals: &[Goal], trail: &mut Trail) -> Result<Vec<Attempt>> {
        let (set, l1_max) = (&self.set, self.l1_max);
        let (loss, named) = match &mut self.loss {
            Loss::Squared(loss, named) => (loss, named),
            Loss::Other(loss) => return loss.solve(set, goals, trail, l1_max),
        };
        let (quadratic, method) = loss.method_for(&goals[0], set, &mut **named)?;
        method.solve(&mut Batch {
            quadratic,
            unit_terms: &set.terms,
            blocks: &set.blocks,
            goals,
            trail,
            l1_max,
        })
    }

    /// With gradients on the working set alone, unless they are wanted on `all` columns of x.
    fn evaluate(&mut self, betas: &[&[f64]], all: bool) -> Result<Evaluation<'a>> {
        match &mut self.loss {
            Loss::Squared(loss, ..) => loss.evaluate(&self.set, betas, all),
            Loss::Other(loss) => loss.evaluate(&self.set, betas, all),
        }
    }

    /// The share of the null deviance that each of `betas` explains.
    pub fn explained(&mut self, betas: &[&[f64]]) -> Result<Vec<f64>> {
        // Squared error takes it from the residuals, which have more digits than a Gram matrix.
        let evaluation = self.evaluate(betas, self.objective.loss.is_none())?;
        Ok(evaluation.assessments.iter().map(|found| found.explained).collect())
    }

    /// Holds the penalised slopes of `beta` where they are, and solves for the others, down to
    /// rounding. The verdict, at tolerance `eps`, is on those alone.
    pub fn fit_unpenalised(&mut self, beta: Vec<f64>, eps: f64) -> Result<(Attempt, Verdict)> {
        let held = |(term, &beta): (&Term, &f64)| {
            if term.is_unpenalised() { *term } else { Term::pinned(beta) }
        };
        self.fit_freely(self.set.terms.iter().zip(&beta).map(held).collect(), beta, 0.0, eps)
    }

    /// Solves from `beta` with no penalty, within the bounds of `terms`, aiming at an error of `aim`.
    pub fn fit_freely(
        &mut self,
        terms: Vec<Term>,
        beta: Vec<f64>,
        aim: f64,
        eps: f64,
    ) -> Result<(Attempt, Verdict)> {
        let terms = std::mem::replace(&mut self.set.terms, terms);
        if let Loss::Other(loss) = &mut self.loss {
            loss.adopt_terms(&self.set);
        }
        let trail = Trail::new(Point::without_gradient(Level::ZERO, beta));
        let mut outcome = self.solve_alone(&trail, Stage::Refine, aim, eps);
        let falls_short = |status| status != Status::Solved && status != Status::Diverges;
        if outcome.as_ref().is_ok_and(|(_, verdict)| falls_short(verdict.status(eps, false))) {
            outcome = self.solve_alone(&trail, Stage::Precise, 0.0, eps);
        }
        self.set.terms = terms;
        outcome
    }

    fn solve_alone(
        &mut self,
        trail: &Trail,
        stage: Stage,
        aim: f64,
        eps: f64,
    ) -> Result<(Attempt, Verdict)> {
        let goal = Goal::alone(trail.last.level, aim, stage);
        let attempt = self.solve(&[goal], trail.clone(), |_, _, _| true)?.swap_remove(0);
        let verdict = self.certify_inside(&attempt, eps)?;
        Ok((attempt, verdict))
    }
}
