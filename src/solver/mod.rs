//! The solvers. Each minimises the reduced problem on a working set, at one λ after another.

mod abreast;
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

/// Two solutions say little about a λ that is more than this many of their steps away.
const MAX_AHEAD: f64 = 16.0;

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
        if known < set.len() {
            self.beta.resize(set.len(), 0.0);
            self.gradient.extend(set.gradient_from(known, &self.beta)?);
        }
        Ok(())
    }

    /// The slopes alone, for a point whose gradient may never be needed.
    pub fn without_gradient(level: Level, beta: Vec<f64>) -> Self {
        Self { level, beta, gradient: Vec::new() }
    }

    /// How far `level` lies beyond this point, in steps as long as that from `earlier` to it.
    fn steps_to(&self, level: Level, earlier: &Point) -> f64 {
        let [from, via, to] = [earlier.level, self.level, level].map(Level::lambda);
        Some((via - to) / (from - via))
            .filter(|ahead| (0.0..=MAX_AHEAD).contains(ahead))
            .unwrap_or(0.0)
    }

    /// The slopes at `level` on the line from `earlier` through this point, each held to the piece
    /// that it is on.
    pub fn extrapolate(&self, set: &WorkingSet, level: Level, earlier: &Point) -> Vec<f64> {
        let ahead = self.steps_to(level, earlier);
        let slopes = self.beta.iter().zip(&earlier.beta).zip(set.unit_terms()).map(
            |((&beta, old), term)| {
                let term = term.at(level);
                if term.is_free(beta) {
                    term.piece(beta, 0.0).clamp(beta + ahead * (beta - old))
                } else {
                    beta
                }
            },
        );
        slopes.collect()
    }
}

/// One λ to solve.
pub(crate) struct Task<'t> {
    pub set: &'t WorkingSet<'t>,
    pub level: Level,
    pub terms: &'t [Term],
    /// The error to aim for, by `Judge::strict`.
    pub eps: f64,
    /// The solution at the λ before, and the one before that (or the same again).
    pub last: &'t Point,
    pub earlier: &'t Point,
    /// Slopes that are likely to be nearer than those of `last`.
    pub guess: Option<&'t [f64]>,
    /// The L1 level at which the first penalised slope enters.
    pub l1_max: f64,
}

/// A solver, with what it carries from one λ to the next. It returns its best point, solved or
/// not: only the driver certifies.
pub(crate) trait Method {
    fn solve(&mut self, task: &Task) -> Result<(Point, Steps)>;

    /// Whether it would now rather be given whole batches, through `solve_together`.
    fn wants_batches(&self) -> bool {
        false
    }

    /// Solves up to `LANES` points, and returns the steps that they shared; `None` if it gave up.
    /// Their gradients are neither read nor written.
    fn solve_together(
        &mut self,
        _set: &WorkingSet,
        _points: &mut [Point],
        _eps: f64,
    ) -> Result<Option<Steps>> {
        Ok(None)
    }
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

impl<'t> Task<'t> {
    /// A task outside a path: from `start` to the optimum of `terms`, down to rounding.
    pub fn alone(set: &'t WorkingSet<'t>, terms: &'t [Term], start: &'t Point) -> Self {
        Self {
            set,
            level: start.level,
            terms,
            eps: 0.0,
            last: start,
            earlier: start,
            guess: None,
            l1_max: 0.0,
        }
    }

    /// Where an iterative solver starts: at the guess, or else in line with the last two solutions.
    fn starting_point(&self) -> Result<Point> {
        if let Some(guess) = self.guess {
            return Point::new(self.set, self.level, guess.to_vec());
        }
        let (last, earlier) = (self.last, self.earlier);
        let (beta, ahead) =
            (last.extrapolate(self.set, self.level, earlier), last.steps_to(self.level, earlier));
        // The gradient follows the same line, but for the few slopes that were held back.
        let on_line = |new: f64, old: f64| new + ahead * (new - old);
        let mut gradient: Vec<f64> =
            last.gradient.iter().zip(&earlier.gradient).map(|(&g, &old)| on_line(g, old)).collect();
        let overshoots =
            (0..beta.len()).map(|k| (k, on_line(last.beta[k], earlier.beta[k]) - beta[k]));
        let (held, overshoots): (Vec<usize>, Vec<f64>) =
            overshoots.filter(|entry| entry.1 != 0.0).unzip();
        self.set.add_gram_times(&held, &overshoots, &mut gradient)?;
        Ok(Point { level: self.level, beta, gradient })
    }
}
