//! A bound on how far the objective is above its minimum.
//!
//! Let vⱼ bound the true KKT violation of slope j. One of three things keeps it from hiding a fall
//! of the objective:
//!
//! - Its L1 threshold kⱼ. With e the largest vⱼ/kⱼ, the residual over 1 + e is dual feasible, which
//!   leaves a duality gap of at most `e²‖r‖²/2 + 2e Σ(k|β| + mβ²)`.
//! - Its ridge weight mⱼ, which adds at most `vⱼ²/mⱼ`.
//! - The curvature of the loss on the slopes that neither holds, which is costly to measure.

use super::{GAP_TOLERANCE, Judge, gap_tolerance};
use crate::error::Result;
use crate::linalg::kernels::sum_abs;
use crate::penalty::{Block, Term};

/// The shares of the tolerance that the thresholds and the ridge weights may use up.
const THRESHOLD_SHARE: f64 = 0.7;
const RIDGE_SHARE: f64 = 0.1;
/// A ridge slope's gap that could be summed over a million columns within that share.
const NEGLIGIBLE_GAP: f64 = 1e-6 * RIDGE_SHARE * GAP_TOLERANCE;
/// Where the curvature cannot be measured, that of a condition number of 1e10 is assumed. That is
/// believed only of slopes this small: larger ones are themselves the sign of collinearity.
const ASSUMED_CURVATURE: f64 = 1e-20;
const MODEST_SLOPES: f64 = 1e4;

/// What the columns of one solution have shown so far.
#[derive(Clone, Default)]
pub(crate) struct Findings {
    /// The largest KKT error in the working set, and outside it.
    pub inside: f64,
    pub outside: f64,
    /// e and `Σ vⱼ²/mⱼ`, over the slopes that are held beyond doubt.
    relative_violation: f64,
    ridge_gap: f64,
    /// `Σ(k|β| + mβ²)` and `Σ|β|`
    penalty: f64,
    size: f64,
    doubts: Vec<Doubt>,
}

#[derive(Clone)]
struct Doubt {
    place: usize,
    term: Term,
    /// vⱼ, and the part of it that rounding does not explain.
    violation: f64,
    excess: f64,
}

impl Findings {
    /// Takes in one slope of the working set.
    #[inline]
    pub fn examine(&mut self, judge: &Judge, place: usize, term: &Term, beta: f64, gradient: f64) {
        let floor = judge.floor(term, beta);
        if beta == 0.0 && gradient.abs() + floor < term.l1 || term.is_pinned() {
            return;
        }
        self.inside = self.inside.max(judge.error(term, beta, gradient));
        self.penalty += (term.l1 + term.l2 * beta.abs()) * beta.abs();
        self.size += beta.abs();

        let [below, above] =
            [-floor, floor].map(|shift| term.violation(beta, gradient + shift).abs());
        self.account_for(place, term, below.max(above), floor);
    }

    /// Takes in one block of the working set.
    pub fn examine_block(&mut self, judge: &Judge, block: Block, beta: &[f64], gradient: &[f64]) {
        let rests = block.members.iter().all(|&k| beta[k] == 0.0);
        if rests && block.pull(|k| gradient[k].abs() + judge.least_floor()) < 1.0 {
            return;
        }
        self.inside = self.inside.max(judge.block_error(block, beta, gradient));
        self.penalty += block.length(beta);
        for (k, violation) in block.violations(beta, gradient, judge.least_floor()) {
            let term = block.term(k);
            self.penalty += term.l2 * beta[k] * beta[k];
            self.size += beta[k].abs();
            self.account_for(k, &term, violation.abs(), judge.least_floor());
        }
    }

    #[inline]
    fn account_for(&mut self, place: usize, term: &Term, violation: f64, floor: f64) {
        if violation < GAP_TOLERANCE * term.l1 {
            self.relative_violation = self.relative_violation.max(violation / term.l1);
        } else if violation * violation < NEGLIGIBLE_GAP * term.l2 {
            self.ridge_gap += violation * violation / term.l2;
        } else if violation > 0.0 {
            let excess = (violation - 2.0 * floor).max(0.0);
            self.doubts.push(Doubt { place, term: *term, violation, excess });
        }
    }

    pub fn merge(&mut self, other: Self) {
        self.inside = self.inside.max(other.inside);
        self.outside = self.outside.max(other.outside);
        self.relative_violation = self.relative_violation.max(other.relative_violation);
        self.ridge_gap += other.ridge_gap;
        self.penalty += other.penalty;
        self.size += other.size;
        self.doubts.extend(other.doubts);
    }

    /// The bound, where `unexplained` is the deviance, ‖r‖², and `terms` are those of the working set. `curvature`
    /// gives the least eigenvalue of the Hessian on some places, exact dependences aside, or `None`
    /// if it cannot be measured.
    pub fn gap(
        &self,
        terms: impl Iterator<Item = Term>,
        unexplained: f64,
        eps: f64,
        null_deviance: f64,
        curvature: impl FnOnce(&[usize]) -> Result<Option<f64>>,
    ) -> Result<f64> {
        let tolerance = gap_tolerance(eps) * null_deviance;
        let duality_gap = |e: f64| e * e * unexplained / 2.0 + 2.0 * e * self.penalty;
        let (mut relative, mut gap, mut unheld) =
            (self.relative_violation, self.ridge_gap, Vec::new());
        for doubt @ Doubt { term, violation, .. } in &self.doubts {
            let by_ridge = violation * violation / term.l2;
            if duality_gap(violation / term.l1) <= THRESHOLD_SHARE * tolerance {
                relative = relative.max(violation / term.l1);
            } else if by_ridge * self.doubts.len() as f64 <= RIDGE_SHARE * tolerance {
                gap += by_ridge;
            } else {
                unheld.push(doubt);
            }
        }
        gap += duality_gap(relative);
        // No objective is negative.
        let objective = unexplained / 2.0 + self.penalty;
        if unheld.is_empty() {
            return Ok(gap.min(objective));
        } else if objective <= tolerance {
            return Ok(objective);
        }
        let squares =
            |of: fn(&Doubt) -> f64| unheld.iter().map(|doubt| of(doubt).powi(2)).sum::<f64>();
        // A nearly null direction may also run through slopes that would not hold those violations.
        let worst = unheld.iter().map(|doubt| doubt.violation).fold(0.0, f64::max);
        let would_give = |term: &Term| {
            !term.is_pinned()
                && worst * worst > tolerance * (term.l1 * term.l1).max(RIDGE_SHARE * term.l2)
        };
        let weak = terms.enumerate().filter(|(_, term)| would_give(term));
        let weak = weak.chain(unheld.iter().map(|doubt| (doubt.place, doubt.term)));
        let (places, ridges): (Vec<usize>, Vec<f64>) =
            weak.map(|(place, term)| (place, term.l2)).unzip();
        let ridge = ridges.into_iter().fold(f64::INFINITY, f64::min);
        gap += match curvature(&places)? {
            Some(curvature) => squares(|doubt| doubt.violation) / (2.0 * (curvature + ridge)),
            None if self.size <= MODEST_SLOPES => {
                squares(|doubt| doubt.excess) / (2.0 * (ASSUMED_CURVATURE + ridge))
            }
            None => f64::INFINITY,
        };
        Ok(gap.min(objective))
    }
}

/// The gap of slopes that QR has found: what a few roundings of each can do to the fit.
pub(crate) fn rounding_gap(beta: &[f64]) -> f64 {
    (4.0 * f64::EPSILON * sum_abs(beta)).powi(2) / 2.0
}
