//! The active-set method on 16 λ abreast, one per SIMD lane, for sparse x on which conjugate
//! gradients are slow. The lanes start further from their solutions and need twice the iterations,
//! but share each of them.
//!
//! Directions are found in single precision. Gradients are in double, so every round also refines
//! the one before.

use std::array::from_fn;

use super::Point;
use crate::error::Result;
use crate::linalg::kernels::vectorized;
use crate::linalg::{LANES, LaneGram, LaneSystems, Lanes, solve_lanes};
use crate::optimality::Judge;
use crate::penalty::{Level, Term};
use crate::solution::Steps;
use crate::working_set::WorkingSet;

/// What a solve reduces the force to, while the active sets still change and after that.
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
struct Batch<'b> {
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
    /// `None` unless the set's columns are sparse.
    pub fn new(set: &WorkingSet) -> Result<Option<Self>> {
        let exact = set.rows()?.columns.lane_gram()?;
        set.context.check()?;
        Ok(exact.map(|exact| Self { rough: exact.narrow(), exact }))
    }

    pub fn serves(&self, set: &WorkingSet) -> bool {
        self.exact.len() == set.len()
    }

    /// Solves up to 16 points to an error of `eps`, and returns the steps that they shared; `None`
    /// if it gave up.
    pub fn solve(
        &mut self,
        set: &WorkingSet,
        points: &mut [Point],
        eps: f64,
        max_rounds: usize,
    ) -> Result<Option<Steps>> {
        let point = |lane: usize| &points[lane.min(points.len() - 1)];
        let batch = Batch {
            terms: set.unit_terms(),
            correlations: set.correlations(),
            l1: from_fn(|lane| point(lane).level.l1),
            l2: from_fn(|lane| point(lane).level.l2),
            eps,
        };
        let blank = || vec![Lanes::default(); set.len()];
        let beta = (0..set.len()).map(|k| Lanes(from_fn(|lane| point(lane).beta[k]))).collect();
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
            let (direction, iterations) = solve_lanes(&mut self.rough, systems, &set.context)?;
            steps += Steps { outer: 1, inner: iterations };

            for _ in 0..4 {
                set.context.check()?;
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
        Ok(Some(steps))
    }
}

#[inline(always)]
fn larger(a: f64, b: f64) -> f64 {
    if b > a { b } else { a }
}

impl Batch<'_> {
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

    /// The next Newton systems, and the largest force in each lane, by which its system is divided.
    /// `None` if every lane is solved.
    #[inline(always)]
    fn systems(&self, state: &State, judges: &[Judge; LANES]) -> Option<(LaneSystems, Wide)> {
        let [mut largest, mut largest_free, mut excess] = [[0.0; LANES]; 3];
        for (unit, beta, correlation, fitted) in self.columns(state) {
            for lane in 0..LANES {
                let term = self.term(&unit, lane);
                let force = term.violation(beta[lane], correlation - fitted[lane]).abs();
                largest[lane] = larger(largest[lane], force);
                largest_free[lane] =
                    larger(largest_free[lane], if term.is_free(beta[lane]) { force } else { 0.0 });
                excess[lane] = larger(
                    excess[lane],
                    force / judges[lane].allowance(&term, beta[lane], self.eps),
                );
            }
        }
        if excess.iter().all(|&excess| excess <= 1.0) {
            return None;
        }
        let scale: Wide = from_fn(|lane| if excess[lane] > 1.0 { largest[lane] } else { 0.0 });
        let inverse_scale: Wide =
            from_fn(|lane| if scale[lane] > 0.0 { scale[lane].recip() } else { 0.0 });
        let [mut forces, mut inverse_diagonal] =
            [(); 2].map(|()| vec![Lanes::<f32>::default(); self.terms.len()]);
        let mut entrants = [0.0; LANES];
        for ((unit, beta, correlation, fitted), (forces, inverses)) in
            self.columns(state).zip(forces.iter_mut().zip(&mut inverse_diagonal))
        {
            for lane in 0..LANES {
                let term = self.term(&unit, lane);
                let force = term.violation(beta[lane], correlation - fitted[lane]);
                let (free, urgent) =
                    (term.is_free(beta[lane]), force.abs() > 0.25 * largest_free[lane]);
                entrants[lane] += if urgent & !free { inverse_scale[lane] } else { 0.0 };
                forces.0[lane] = (force * inverse_scale[lane]) as f32;
                inverses.0[lane] = if free | urgent { 1.0 / (1.0 + term.l2 as f32) } else { 0.0 };
            }
        }
        let usual = if entrants.iter().any(|&entrants| entrants > 0.0) { ROUGH } else { FINE };
        let strongest = self.l2.into_iter().fold(f64::MIN_POSITIVE, f64::max);
        let systems = LaneSystems {
            rhs: forces,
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
                let force = term.violation(beta[lane], correlation - fitted[lane]);
                falls[lane] +=
                    change * (2.0 * force - (next_fitted[lane] - fitted[lane]) - term.l2 * change);
            }
        }
        falls
    }
}
