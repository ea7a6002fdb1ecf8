//! The true problem on a working set of columns: one handle that solves it at any penalty, and
//! certifies the result.

mod certify;
mod null_model;
mod redundancy;
mod screening;
mod squared_error;
mod working_set;

pub use null_model::NullModel;
pub use screening::Screen;
pub use squared_error::SquaredError;
pub use working_set::WorkingSet;

use crate::certificate::{Status, Verdict, zero_negligible};
use crate::design::Standardised;
use crate::error::Result;
use crate::linalg::LANES;
use crate::penalty::{Level, Term};
use crate::runtime::Context;
use crate::runtime::memory::require_room_to_work;
use crate::solver::{Attempt, Batch, Goal, Method, Point, Solver, Stage, Trail};
use certify::Curvature;

/// The most λ that share one pass over x, which is bound by memory up to about this many.
pub const BATCH: usize = LANES;
/// The slopes and gradients of a batch take the room of so many solves' vectors.
const BATCH_FOOTPRINT: usize = 3;

/// What is minimised, in standardised units: `½‖u − Zβ‖² + Σ (kⱼ|βⱼ| + ½ mⱼβⱼ²)`, within bounds.
pub struct Objective<'a> {
    pub data: Standardised<'a>,
    /// The penalty at level (1, 1).
    pub terms: Vec<Term>,
    /// For each column, the slope that counts as 1 in the norm of a minimum-norm solution.
    pub norm_units: Vec<f64>,
}

impl Objective<'_> {
    pub fn n_columns(&self) -> usize {
        self.terms.len()
    }

    pub fn columns_where(&self, wanted: impl Fn(&Term) -> bool) -> Vec<usize> {
        (0..self.n_columns()).filter(|&j| wanted(&self.terms[j])).collect()
    }
}

pub struct Restricted<'a> {
    objective: &'a Objective<'a>,
    pub context: Context,
    pub set: WorkingSet,
    pub loss: SquaredError<'a>,
    method: Box<dyn Method>,
    /// The L1 level at which the first penalised slope enters.
    l1_max: f64,
    curvature: Curvature,
}

impl<'a> Restricted<'a> {
    /// On no columns yet or, where the solver works on the problem's Gram matrix, on all.
    pub fn new(objective: &'a Objective<'a>, solver: Solver, context: &Context) -> Result<Self> {
        let p = objective.n_columns();
        require_room_to_work(objective.data.data.as_ref().map_or(0, |data| data.y.len()), p)?;
        let (loss, mut set) = (SquaredError::new(objective, solver, context)?, WorkingSet::new(p));
        set.extend(loss.quadratic().hessian.every(), &objective.terms);
        let (context, method, curvature) = (context.clone(), solver.method(), Curvature::default());
        Ok(Self { objective, context, set, loss, method, l1_max: 0.0, curvature })
    }

    /// Adds those of `columns` that are not here yet.
    pub fn admit(&mut self, columns: impl IntoIterator<Item = usize>) -> Result<()> {
        let (p, mut new) = (self.objective.n_columns(), self.set.missing(columns));
        if new.is_empty() {
            return Ok(());
        }
        if self.loss.quadratic().hessian.pays_to_complete(self.set.len() + new.len(), p) {
            new = self.set.missing(0..p);
        }
        require_room_to_work(0, BATCH_FOOTPRINT * (self.set.len() + new.len()))?;
        self.set.extend(&new, &self.objective.terms);
        self.loss.push(&new)
    }

    /// Adds every column that is not pinned to 0.
    pub fn admit_all(&mut self) -> Result<()> {
        self.admit(self.objective.columns_where(|term| !term.is_pinned()))
    }

    /// Whether the solver would rather be given many λ at once than have few columns.
    pub fn wants_batches(&self) -> bool {
        self.method.wants_batches()
    }

    /// Attempts the `goals` in turn, from `trail` on, until an attempt is the `last` that is wanted.
    pub fn solve(
        &mut self,
        goals: &[Goal],
        mut trail: Trail,
        is_last: impl Fn(usize, &Attempt) -> bool,
    ) -> Result<Vec<Attempt>> {
        let mut attempts = Vec::new();
        while attempts.len() < goals.len() {
            let (terms, left) = (&self.set.terms, &goals[attempts.len()..]);
            let (quadratic, method) =
                self.loss.method_for(&left[0], &self.set, &mut *self.method)?;
            let mut batch = Batch {
                quadratic,
                unit_terms: terms,
                goals: left,
                trail: &mut trail,
                l1_max: self.l1_max,
            };
            for mut attempt in method.solve(&mut batch)? {
                zero_negligible(terms, attempt.point.level, &mut attempt.point.beta);
                trail.push(attempt.point.clone());
                let is_last = is_last(attempts.len(), &attempt);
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

    /// Holds the penalised slopes of `beta` where they are, and solves for the others, down to
    /// rounding. The verdict, at tolerance `eps`, is on those alone.
    pub fn fit_unpenalised(&mut self, beta: Vec<f64>, eps: f64) -> Result<(Attempt, Verdict)> {
        let held = |(term, &beta): (&Term, &f64)| {
            if term.is_unpenalised() { *term } else { Term::pinned(beta) }
        };
        let held = self.set.terms.iter().zip(&beta).map(held).collect();
        let terms = std::mem::replace(&mut self.set.terms, held);
        let trail = Trail::new(Point::without_gradient(Level::ZERO, beta));
        let mut outcome = self.solve_alone(&trail, Stage::Refine, eps);
        if outcome.as_ref().is_ok_and(|(_, verdict)| verdict.status(eps, false) != Status::Solved) {
            outcome = self.solve_alone(&trail, Stage::Precise, eps);
        }
        self.set.terms = terms;
        outcome
    }

    fn solve_alone(&mut self, trail: &Trail, stage: Stage, eps: f64) -> Result<(Attempt, Verdict)> {
        let goal = Goal { level: trail.last.level, eps: 0.0, guess: None, stage, leads_run: false };
        let mut attempt = self.solve(&[goal], trail.clone(), |_, _| true)?.swap_remove(0);
        let verdict = self.certify_inside(&mut attempt, eps)?;
        Ok((attempt, verdict))
    }
}
