//! The methods. Each minimises a quadratic plus the penalty, at one λ after another.

mod active_set;
mod automatic;
mod choice;
mod costs;
mod dal;
pub(crate) mod descent;
mod groups;
mod lars;
mod least_squares;
mod newton;
mod orthogonal;
mod ridge;
mod trail;

use std::ops::AddAssign;

pub use choice::Solver;
pub(crate) use costs::Extent;
pub(crate) use groups::Groups;
pub(crate) use lars::{Lars, Turn};
pub(crate) use least_squares::LeastSquares;
pub(crate) use newton::add_outer_products;
pub(crate) use orthogonal::Orthogonal;
pub(crate) use ridge::Ridge;
pub(crate) use trail::{Point, Trail};

use crate::error::Result;
use crate::hessian::Quadratic;
use crate::penalty::{Blocks, Level, Term, at_level};

/// A solver, with what it carries from one λ to the next.
pub(crate) trait Method {
    /// Solves the first of the batch's goals, and as many after it as suits the method. It returns
    /// its best points, solved or not: only the certificate judges them.
    fn solve(&mut self, batch: &mut Batch) -> Result<Vec<Attempt>>;

    /// Whether it would now rather be given many goals than have few columns.
    fn wants_batches(&self) -> bool {
        false
    }
}

/// Some λ to solve, in falling order.
pub(crate) struct Batch<'b> {
    pub quadratic: Quadratic<'b>,
    /// The penalty at level (1, 1).
    pub unit_terms: &'b [Term],
    /// LARS and DAL take none.
    pub blocks: &'b Blocks,
    pub goals: &'b [Goal],
    /// The solutions just above the first goal.
    pub trail: &'b mut Trail,
    /// The L1 level at which the first penalised slope enters.
    pub l1_max: f64,
}

/// One λ to solve.
pub(crate) struct Goal {
    pub level: Level,
    /// The error to aim for, by `Judge::strict`.
    pub eps: f64,
    /// Slopes that are likely to be nearer than those of the trail.
    pub guess: Option<Vec<f64>>,
    pub stage: Stage,
    /// Whether enough λ follow it, closely enough, to be solved together with it.
    pub leads_run: bool,
    /// Whether it is one step of an outer iteration, whose next would mend a violation that it missed.
    pub is_step: bool,
}

impl Goal {
    /// A λ on its own, with no guess.
    pub fn alone(level: Level, eps: f64, stage: Stage) -> Self {
        Self { level, eps, guess: None, stage, leads_run: false, is_step: false }
    }
}

/// How hard a λ has proved.
#[derive(Clone, Copy, PartialEq, PartialOrd)]
pub(crate) enum Stage {
    /// Any fast path may try it.
    First,
    /// An attempt fell short on its own working set: the named solver goes on from there.
    Refine,
    /// A Gram matrix has too few digits for it.
    Precise,
}

/// The first goal of a batch, for a method that solves one at a time.
pub(crate) struct Task<'t> {
    pub quadratic: Quadratic<'t>,
    pub unit_terms: &'t [Term],
    /// The penalty at the goal's level.
    pub terms: Vec<Term>,
    pub goal: &'t Goal,
    pub trail: &'t Trail,
    pub l1_max: f64,
}

impl Batch<'_> {
    fn first(&mut self) -> Result<Task<'_>> {
        self.trail.refresh(self.quadratic)?;
        let Self { quadratic, unit_terms, goals, l1_max, .. } = *self;
        let terms = at_level(unit_terms, goals[0].level);
        Ok(Task { quadratic, unit_terms, terms, goal: &goals[0], trail: self.trail, l1_max })
    }

    /// Whether some block has a kink at the first goal.
    fn has_blocks(&self) -> bool {
        let l1 = |k: usize| self.unit_terms[k].at(self.goals[0].level).l1;
        self.blocks.iter().any(|members| l1(members[0]) > 0.0)
    }

    /// The goals up to the first that has been tried before.
    fn untried(&self) -> &[Goal] {
        &self.goals[..self.goals.iter().take_while(|goal| goal.stage == Stage::First).count()]
    }
}

impl Task<'_> {
    fn point(&self, beta: Vec<f64>) -> Result<Point> {
        Point::new(self.quadratic, self.goal.level, beta)
    }

    /// Where an iterative solver starts: at the guess, or else in line with the trail.
    fn starting_point(&self) -> Result<Point> {
        match &self.goal.guess {
            Some(guess) => self.point(guess.clone()),
            None => self.trail.predict(self.quadratic.hessian, self.unit_terms, self.goal.level),
        }
    }
}

/// A method's answer to one goal.
pub(crate) struct Attempt {
    pub point: Point,
    pub steps: Steps,
    pub route: Route,
    /// For the exact minimiser, from QR: the rounding of the columns that it took as dependent.
    pub exact_to: Option<f64>,
}

impl Attempt {
    pub fn new(point: Point, steps: Steps, route: Route) -> Self {
        Self { point, steps, route, exact_to: None }
    }
}

/// The way that a λ was solved.
#[doc(hidden)]
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub enum Route {
    NullModel,
    ActiveSet(Form),
    Lars(Form),
    Dal(Form),
    Lanes,
    Groups,
    Ridge,
    LeastSquares,
    Orthogonal,
}

/// The form in which a method last solved its linear system.
#[doc(hidden)]
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Form {
    /// A factor with a row per active column.
    Primal,
    /// A factor with a row per row of x.
    RowSpace,
    MatrixFree,
}

/// The work spent on one λ.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub struct Steps {
    /// Newton rounds (active set), path segments (LARS) or proximal steps (DAL).
    pub outer: usize,
    /// Iterations of the linear solves (active set, LARS) or Newton steps (DAL).
    pub inner: usize,
}

impl AddAssign for Steps {
    fn add_assign(&mut self, other: Self) {
        self.outer += other.outer;
        self.inner += other.inner;
    }
}
