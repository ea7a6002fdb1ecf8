//! The iteration for one λ: which trial points it takes, and when it has ended.

use super::iterate::{Iterate, penalty_change};
use crate::certificate::Judge;
use crate::linalg::kernels::{axpy, dot, sum_abs};
use crate::penalty::{Level, Term};
use crate::restricted::WorkingSet;
use crate::solver::{Goal, Route, Steps};

/// The share of the predicted fall that a step must achieve (Armijo).
const SUFFICIENT_FALL: f64 = 1e-4;
/// A difference of two losses is believed if the predicted fall is this many times its rounding.
pub const BELIEVED: f64 = 100.0;
/// A step that fails is cut to a share within these limits.
const BACKTRACKING: (f64, f64) = (0.1, 0.5);
/// Trials without a fall beyond rounding or a new lowest error, after which rounding has won; and
/// failures in a row, enough to cross the range of float64.
const PATIENCE: usize = 6;
const MOST_FAILURES: usize = 40;
/// The earlier points that Anderson's method combines, and how independent each must be.
const MEMORY: usize = 4;
const INDEPENDENT: f64 = 1e-10;

pub struct Search {
    pub level: Level,
    pub eps: f64,
    /// The best point so far, and its KKT error. At first it belongs to another λ.
    pub base: Iterate,
    pub error: f64,
    pub is_own: bool,
    /// The point to evaluate next, and whether it is a step of a plain model from the base.
    pub trial: Option<Vec<f64>>,
    pub is_plain: bool,
    /// Whether the last step did little, and whether the next should have a Hessian of its own.
    pub was_slow: bool,
    pub wants_hessian: bool,
    pub steps: Steps,
    pub route: Route,
    pub exact_to: Option<f64>,
    /// The last step that was taken from a model, and the fall that was predicted for it.
    pub last_step: Option<(Vec<f64>, f64)>,
    /// Earlier points with the base's signs, oldest first.
    history: Vec<Iterate>,
    lowest: f64,
    idle: usize,
    failures: usize,
}

/// What became of a trial.
#[derive(Clone, Copy, PartialEq)]
pub enum Outcome {
    /// It is the new base, with this share of the old one's error.
    Taken(f64),
    Refused,
}

impl Search {
    pub fn new(set: &WorkingSet, goal: &Goal, base: Iterate) -> Self {
        let Goal { level, eps, .. } = *goal;
        Self {
            level,
            eps,
            error: base.error(set, level),
            base,
            is_own: false,
            trial: None,
            is_plain: false,
            was_slow: false,
            wants_hessian: false,
            steps: Steps::default(),
            route: Route::NullModel,
            exact_to: None,
            last_step: None,
            history: Vec::new(),
            lowest: f64::INFINITY,
            idle: 0,
            failures: 0,
        }
    }

    pub fn is_solved(&self) -> bool {
        self.error <= self.eps
    }

    pub fn is_stuck(&self) -> bool {
        self.idle >= PATIENCE || self.failures >= MOST_FAILURES
    }

    pub fn is_idle(&self) -> bool {
        self.idle > 0
    }

    /// Goes on with true Newton steps, however little they gain.
    pub fn insist(&mut self) {
        (self.wants_hessian, self.idle) = (true, 0);
    }

    pub fn try_guess(&mut self, guess: Vec<f64>) {
        (self.trial, self.is_plain) = (Some(guess), false);
        self.steps.outer += 1;
    }

    pub fn forget(&mut self) {
        self.history.clear();
    }

    /// The line search's verdict on an evaluated `trial`. A refused one is cut short, to try again.
    pub fn judge(&mut self, set: &WorkingSet, trial: Iterate) -> Outcome {
        let base = &self.base;
        let step: Vec<f64> =
            trial.beta.iter().zip(&base.beta).map(|(to, from)| to - from).collect();
        let penalty = penalty_change(set, self.level, &base.beta, &trial.beta);
        let predicted = dot(&base.gradient, &step) - penalty;
        let rounding = Judge::with_noise(base.loss_noise).least_floor();
        let mut fall = base.loss - trial.loss - penalty;
        let mut slack = 0.0;
        // A short step falls by the mean of the slopes at its ends, which does not cancel.
        if predicted.abs().max(fall.abs()) <= BELIEVED * rounding {
            fall = predicted + (dot(&trial.gradient, &step) - dot(&base.gradient, &step)) / 2.0;
            slack = Judge::with_noise(base.noise).least_floor() * sum_abs(&step);
        }
        if !(trial.is_finite() && fall + slack >= SUFFICIENT_FALL * predicted.max(0.0)) {
            let share = predicted / (2.0 * (predicted - fall));
            let share =
                if share > BACKTRACKING.0 { share.min(BACKTRACKING.1) } else { BACKTRACKING.0 };
            let mut shorter = base.beta.clone();
            axpy(share, &step, &mut shorter);
            self.trial =
                (self.is_plain && predicted > 0.0 && shorter.iter().all(|b| b.is_finite()))
                    .then_some(shorter);
            self.idle += usize::from(self.is_plain && self.trial.is_none());
            self.failures += 1;
            self.exact_to = None;
            self.forget();
            return Outcome::Refused;
        }

        let error = trial.error(set, self.level);
        let is_progress = error < self.lowest || fall > rounding;
        (self.lowest, self.failures) = (self.lowest.min(error), 0);
        self.idle = if is_progress { 0 } else { self.idle + 1 };
        let is_alike = |((term, &old), &new): ((&Term, &f64), &f64)| {
            term.is_free(old) == term.is_free(new)
                && (old * new >= 0.0 || term.l1 == 0.0 || !set.blocks.is_empty())
        };
        let keeps_signs =
            self.is_own && set.terms.iter().zip(&base.beta).zip(&trial.beta).all(is_alike);
        let old = std::mem::replace(&mut self.base, trial);
        if keeps_signs {
            self.history.push(old);
            self.history.drain(..self.history.len().saturating_sub(MEMORY));
        } else {
            self.forget();
        }
        (self.is_own, self.last_step) =
            (true, (self.route != Route::NullModel).then_some((step, predicted)));
        Outcome::Taken(error / std::mem::replace(&mut self.error, error))
    }

    /// Anderson acceleration (J. ACM 12, 1965): the slopes and the gradient of the affine combination
    /// of the recent points that has the least violations. `None` if there is only the base.
    pub fn accelerated(&self, set: &WorkingSet) -> Option<(Vec<f64>, Vec<f64>)> {
        if self.history.is_empty() {
            return None;
        }
        let mut left = self.base.violations(set, self.level);
        let (mut basis, mut weights) =
            (Vec::<(Vec<f64>, Vec<f64>)>::new(), vec![0.0; self.history.len()]);
        let own = left.clone();
        // Gram-Schmidt on the differences from the base, each with the weights that make it up.
        for (k, earlier) in self.history.iter().enumerate().rev() {
            let (mut change, mut parts) =
                (earlier.violations(set, self.level), vec![0.0; weights.len()]);
            axpy(-1.0, &own, &mut change);
            parts[k] = 1.0;
            let squares = dot(&change, &change);
            for (other, other_parts) in &basis {
                let share = -dot(other, &change) / dot(other, other);
                axpy(share, other, &mut change);
                axpy(share, other_parts, &mut parts);
            }
            if dot(&change, &change) > INDEPENDENT * squares {
                let share = -dot(&change, &left) / dot(&change, &change);
                axpy(share, &change, &mut left);
                axpy(share, &parts, &mut weights);
                basis.push((change, parts));
            }
        }
        Some(combine(&self.base, self.history.iter().zip(weights)))
    }
}

/// The slopes and the gradient of `base`, moved towards each other point by its weight.
pub fn combine<'i>(
    base: &Iterate,
    others: impl Iterator<Item = (&'i Iterate, f64)>,
) -> (Vec<f64>, Vec<f64>) {
    let (mut beta, mut gradient) = (base.beta.clone(), base.gradient.clone());
    for (other, weight) in others {
        for (out, from, to) in
            [(&mut beta, &base.beta, &other.beta), (&mut gradient, &base.gradient, &other.gradient)]
        {
            out.iter_mut()
                .zip(from)
                .zip(to)
                .for_each(|((out, from), to)| *out += weight * (to - from));
        }
    }
    (beta, gradient)
}
