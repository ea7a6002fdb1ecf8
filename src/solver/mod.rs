//! The solvers. Each minimises the reduced problem on a working set, at one λ after another.

mod active_set;
mod dal;
pub mod direct;
mod lars;
mod newton;

pub use lars::{Lars, Turn};

use crate::error::Result;
use crate::options::Solver;
use crate::penalty::{Level, Term};
use crate::solution::Steps;
use crate::working_set::WorkingSet;

/// Slopes on the working set, and the level that they were solved for.
#[derive(Clone)]
pub(crate) struct Point {
    pub level: Level,
    pub beta: Vec<f64>,
    /// `Zᵀ(u − Zβ)`
    pub gradient: Vec<f64>,
}

impl Point {
    pub fn new(set: &WorkingSet, level: Level, mut beta: Vec<f64>) -> Result<Self> {
        beta.resize(set.len(), 0.0);
        Ok(Self { level, gradient: set.gradient_from(0, &beta)?, beta })
    }

    /// Brings the point up to date with a set that has grown.
    pub fn refresh(&mut self, set: &WorkingSet) -> Result<()> {
        let known = self.gradient.len();
        self.beta.resize(set.len(), 0.0);
        self.gradient.extend(set.gradient_from(known, &self.beta)?);
        Ok(())
    }

    pub fn n_nonzero(&self) -> usize {
        self.beta.iter().filter(|&&beta| beta != 0.0).count()
    }
}

/// One λ to solve.
pub(crate) struct Task<'t> {
    pub set: &'t WorkingSet<'t>,
    pub level: Level,
    pub terms: &'t [Term],
    /// The error to aim for, by `Judge::strict`.
    pub eps: f64,
    /// The solution at the λ before, and the one before that.
    pub last: &'t Point,
    pub earlier: Option<&'t Point>,
    /// Slopes that are likely to be nearer than those of `last`.
    pub guess: Option<&'t [f64]>,
    /// The L1 level at which the first penalised slope enters.
    pub l1_max: f64,
}

/// A solver, with what it carries from one λ to the next. It returns its best point, solved or
/// not: only the driver certifies.
pub(crate) trait Method {
    fn solve(&mut self, task: &Task) -> Result<(Point, Steps)>;
}

pub(crate) fn method(solver: Solver) -> Box<dyn Method> {
    match solver {
        Solver::ActiveSet { max_iterations } => {
            Box::new(active_set::ActiveSet::new(max_iterations))
        }
        Solver::Lars { .. } => Box::new(Lars::new()),
        Solver::Dal { max_iterations, eta_multiplier, eta_start } => {
            Box::new(dal::Dal::new(max_iterations, eta_multiplier, eta_start))
        }
    }
}

impl Task<'_> {
    /// Where an iterative solver starts: the guess, or else the line through the last two solutions,
    /// with each slope held to the piece that it was on.
    fn starting_point(&self) -> Result<Point> {
        if let Some(guess) = self.guess {
            return Point::new(self.set, self.level, guess.to_vec());
        }
        let mut point = Point { level: self.level, ..self.last.clone() };
        let Some(earlier) = self.earlier else { return Ok(point) };
        let [from, via, to] = [earlier.level, self.last.level, self.level].map(Level::lambda);
        let ahead = (via - to) / (from - via);
        if !(ahead > 0.0 && ahead < 2.0) {
            return Ok(point);
        }
        point
            .gradient
            .iter_mut()
            .zip(&earlier.gradient)
            .for_each(|(g, old)| *g += ahead * (*g - old));
        let (mut held, mut overshoots) = (Vec::new(), Vec::new());
        for (k, ((beta, old), term)) in
            point.beta.iter_mut().zip(&earlier.beta).zip(self.terms).enumerate()
        {
            let on_line = *beta + ahead * (*beta - old);
            let within = term.piece(*beta, 0.0).clamp(on_line);
            *beta = if term.is_free(*beta) { within } else { *beta };
            if *beta != on_line {
                held.push(k);
                overshoots.push(on_line - *beta);
            }
        }
        self.set.add_gram_times(&held, &overshoots, &mut point.gradient)?;
        Ok(point)
    }
}
