//! The active-set method on 16 λ abreast, one per SIMD lane, for sparse x on which conjugate
//! gradients are slow. The lanes start further from their solutions and need twice the iterations,
//! but share each of them.
//!
//! Directions are found in single precision. Gradients are in double, so every round also refines
//! the one before.

use std::array::from_fn;

use super::{Attempt, Batch, Goal, Point, Route, Steps};
use crate::certificate::Judge;
use crate::error::Result;
use crate::hessian::Hessian;
use crate::linalg::kernels::vectorized;
use crate::linalg::{LANES, LaneGram, LaneSystems, Lanes, solve_lanes};
use crate::penalty::{Level, Term};

/// What a solve reduces the violation to, while the active sets still change and after that.
const ROUGH: f64 = 0.35;
const FINE: f64 = 0.01;
/// Beyond these, the systems are too near singular for single precision and rough steps.
const MAX_ROUNDS: usize = 40;
const MAX_ITERATIONS: usize = 1000;

type Wide = [f64; LANES];

pub struct Abreast {
    exact: LaneGram<f64>,
    rough: LaneGram<f32>,
}

/// The problem of each lane.
struct LaneProblems<'b> {
    terms: &'b [Term],
    correlations: &'b [f64],
    l1: Wide,
    l2: Wide,
    eps: f64,
}

/// The slopes of each lane, and `ZᵀZ` times them.
struct State {
    beta: Vec<Lanes<f64>>,
    fitted: Vec<Lanes<f64>>,
}

impl Abreast {
    /// `None` unless the columns are sparse.
    pub fn new(hessian: &Hessian) -> Result<Option<Self>> {
        let exact = hessian.columns()?.lane_gram()?;
        hessian.context.check()?;
        Ok(exact.map(|exact| Self { rough: exact.narrow(), exact }))
    }

    pub fn serves(&self, hessian: &Hessian) -> bool {
        self.exact.len() == hessian.len()
    }

    /// Solves the batch's untried goals, each with the steps that they shared; `None` if it gave up.
    pub fn solve(&mut self, batch: &Batch, max_rounds: usize) -> Result<Option<Vec<Attempt>>> {
        let (hessian, goals) = (batch.quadratic.hessian, batch.untried());
        let start = |goal: &Goal| {
            let extrapolated = || batch.trail.extrapolate(batch.unit_terms, goal.level);
            Point::without_gradient(goal.level, goal.guess.clone().unwrap_or_else(extrapolated))
        };
        let mut points: Vec<Point> = goals.iter().map(start).collect();
        let eps = goals.iter().map(|goal| goal.eps).fold(f64::INFINITY, f64::min);
        let point = |lane: usize| &points[lane.min(points.len() - 1)];
        let batch = LaneProblems {
            terms: batch.unit_terms,
            correlations: batch.quadratic.linear,
            l1: from_fn(|lane| point(lane).level.l1),
            l2: from_fn(|lane| point(lane).level.l2),
            eps,
        };
        let blank = || vec![Lanes::default(); hessian.len()];
        let beta = (0..hessian.len()).map(|k| Lanes(from_fn(|lane| point(lane).beta[k]))).collect();
        let (mut state, mut trial) =
            (State { beta, fitted: blank() }, State { beta: blank(), fitted: blank() });
        self.exact.apply(&state.beta, &mut state.fitted);
        let judges: [Judge; LANES] = from_fn(|lane| Judge::strict(&point(lane).beta));

        let mut steps = Steps::default();
        while let Some((systems, mut lengths)) = vectorized(
            #[inline(always)]
            || batch.systems(&state, &judges),
        ) {
            if steps.outer == max_rounds.min(MAX_ROUNDS) || steps.inner > MAX_ITERATIONS {
                return Ok(None);
            }
            let (direction, iterations) = solve_lanes(&mut self.rough, systems, &hessian.context)?;
            steps += Steps { outer: 1, inner: iterations };

            for _ in 0..4 {
                hessian.context.check()?;
                vectorized(
                    #[inline(always)]
                    || batch.step(&state, &direction, lengths, &mut trial.beta),
                );
                self.exact.apply(&trial.beta, &mut trial.fitted);
                let falls = vectorized(
                    #[inline(always)]
                    || batch.falls(&state, &trial),
                );
                if falls.iter().all(|&fall| fall >= 0.0) {
                    break;
                }
                lengths =
                    from_fn(|lane| lengths[lane] * if falls[lane] >= 0.0 { 1.0 } else { 0.25 });
            }
            std::mem::swap(&mut state, &mut trial);
        }
        for (lane, point) in points.iter_mut().enumerate() {
            point.beta.iter_mut().zip(&state.beta).for_each(|(beta, lanes)| *beta = lanes.0[lane]);
        }
        Ok(Some(points.into_iter().map(|point| Attempt::new(point, steps, Route::Lanes)).collect()))
    }
}

#[inline(always)]
fn larger(a: f64, b: f64) -> f64 {
    if b > a { b } else { a }
}

impl LaneProblems<'_> {
    #[inline(always)]
    fn term(&self, unit: &Term, lane: usize) -> Term {
        unit.at(Level { l1: self.l1[lane], l2: self.l2[lane] })
    }

    /// Each column's term, its slopes, and the two parts of the gradients on it.
    #[inline(always)]
    fn columns<'s>(
        &'s self,
        state: &'s State,
    ) -> impl Iterator<Item = (Term, Wide, f64, Wide)> + 's {
        let columns =
            self.terms.iter().zip(self.correlations).zip(state.beta.iter().zip(&state.fitted));
        columns.map(|((&unit, &correlation), (beta, fitted))| (unit, beta.0, correlation, fitted.0))
    }

    /// The next Newton systems, and the largest violation in each lane, by which its system is divided.
    /// `None` if every lane is solved.
    #[inline(always)]
    fn systems(&self, state: &State, judges: &[Judge; LANES]) -> Option<(LaneSystems, Wide)> {
        let [mut largest, mut largest_free, mut excess] = [[0.0; LANES]; 3];
        for (unit, beta, correlation, fitted) in self.columns(state) {
            for lane in 0..LANES {
                let term = self.term(&unit, lane);
                let violation = term.violation(beta[lane], correlation - fitted[lane]).abs();
                largest[lane] = larger(largest[lane], violation);
                largest_free[lane] = larger(
                    largest_free[lane],
                    if term.is_free(beta[lane]) { violation } else { 0.0 },
                );
                excess[lane] = larger(
                    excess[lane],
                    violation / judges[lane].allowance(&term, beta[lane], self.eps),
                );
            }
        }
        if excess.iter().all(|&excess| excess <= 1.0) {
            return None;
        }
        let scale: Wide = from_fn(|lane| if excess[lane] > 1.0 { largest[lane] } else { 0.0 });
        let inverse_scale: Wide =
            from_fn(|lane| if scale[lane] > 0.0 { scale[lane].recip() } else { 0.0 });
        let [mut violations, mut inverse_diagonal] =
            [(); 2].map(|()| vec![Lanes::<f32>::default(); self.terms.len()]);
        let mut entrants = [0.0; LANES];
        for ((unit, beta, correlation, fitted), (violations, inverses)) in
            self.columns(state).zip(violations.iter_mut().zip(&mut inverse_diagonal))
        {
            for lane in 0..LANES {
                let term = self.term(&unit, lane);
                let violation = term.violation(beta[lane], correlation - fitted[lane]);
                let (free, urgent) =
                    (term.is_free(beta[lane]), violation.abs() > 0.25 * largest_free[lane]);
                entrants[lane] += if urgent & !free { inverse_scale[lane] } else { 0.0 };
                violations.0[lane] = (violation * inverse_scale[lane]) as f32;
                inverses.0[lane] = if free | urgent { 1.0 / (1.0 + term.l2 as f32) } else { 0.0 };
            }
        }
        let usual = if entrants.iter().any(|&entrants| entrants > 0.0) { ROUGH } else { FINE };
        let strongest = self.l2.into_iter().fold(f64::MIN_POSITIVE, f64::max);
        let systems = LaneSystems {
            rhs: violations,
            inverse_diagonal,
            ridges: self.terms.iter().map(|term| (term.l2 * strongest).min(1e30) as f32).collect(),
            ridge_scales: Lanes(self.l2.map(|l2| (l2 / strongest) as f32)),
            reduction: Lanes(excess.map(|excess| larger(usual, 0.3 / excess).min(0.5) as f32)),
        };
        Some((systems, scale))
    }

    /// Steps along `direction`, holding each slope to its piece.
    #[inline(always)]
    fn step(&self, state: &State, direction: &[Lanes<f32>], lengths: Wide, out: &mut [Lanes<f64>]) {
        for ((unit, beta, correlation, fitted), (direction, out)) in
            self.columns(state).zip(direction.iter().zip(out))
        {
            for lane in 0..LANES {
                let piece = self.term(&unit, lane).piece(beta[lane], correlation - fitted[lane]);
                out.0[lane] =
                    piece.clamp(beta[lane] + lengths[lane] * f64::from(direction.0[lane]));
            }
        }
    }

    /// Twice the fall of each lane's objective, as in `active_set.rs`.
    #[inline(always)]
    fn falls(&self, from: &State, to: &State) -> Wide {
        let mut falls = [0.0; LANES];
        for ((unit, beta, correlation, fitted), (_, next, _, next_fitted)) in
            self.columns(from).zip(self.columns(to))
        {
            for lane in 0..LANES {
                let (term, change) = (self.term(&unit, lane), next[lane] - beta[lane]);
                let violation = term.violation(beta[lane], correlation - fitted[lane]);
                falls[lane] += change
                    * (2.0 * violation - (next_fitted[lane] - fitted[lane]) - term.l2 * change);
            }
        }
        falls
    }
}
