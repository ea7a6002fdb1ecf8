//! The KKT conditions, to within what rounding explains.

use crate::linalg::kernels::sum_abs;
use crate::penalty::{Block, Level, Term};

/// Storing a number errs by 2⁻⁵³; the rest is room for arithmetic.
const ROUNDING: f64 = 64.0 * f64::EPSILON;
/// Wild slopes cannot buy themselves a higher floor than this allows.
const MAX_CANCELLATION: f64 = 1e8;
/// A solver's own floor is this share of the certificate's.
const STRICTNESS: f64 = 0.25;
/// A slope whose whole effect on its gradient is this small is on its threshold.
const NEGLIGIBLE: f64 = ROUNDING / 8.0;

/// Judges the slopes of one solution, in the units of Z and u.
#[derive(Clone, Copy)]
pub(crate) struct Judge {
    rounding: f64,
    /// What rounding the slopes alone can do to a gradient.
    floor: f64,
}

impl Judge {
    /// The judge of the certificate.
    pub fn of(beta: &[f64]) -> Self {
        Self::with_noise(1.0 + Self::cancellation(beta))
    }

    /// The judge that a solver uses on itself: stricter, so that another order of summation does
    /// not turn its verdict.
    pub fn strict(beta: &[f64]) -> Self {
        Self::of(beta).stricter()
    }

    /// The judge of a gradient whose rounding grows with `noise`, as that of squared error does
    /// with `1 + Σ|β|`.
    pub fn with_noise(noise: f64) -> Self {
        Self { rounding: ROUNDING, floor: ROUNDING * noise }
    }

    /// What `Σ|β|` counts as in that noise.
    pub fn cancellation(beta: &[f64]) -> f64 {
        sum_abs(beta).min(MAX_CANCELLATION)
    }

    /// This judge, as a solver uses it on itself.
    pub fn stricter(self) -> Self {
        Self { rounding: STRICTNESS * self.rounding, floor: STRICTNESS * self.floor }
    }

    /// The judge of slopes that QR has found, on columns that rounding has moved by up to `noise`.
    /// They are as large as they have to be, so their floor has no cap.
    pub fn of_direct(beta: &[f64], noise: f64) -> Self {
        Self { rounding: ROUNDING, floor: (ROUNDING + noise) * (1.0 + sum_abs(beta)) }
    }

    /// What rounding can do to any gradient.
    #[inline]
    pub fn least_floor(&self) -> f64 {
        self.floor
    }

    #[inline]
    pub(super) fn floor(&self, term: &Term, beta: f64) -> f64 {
        self.floor + self.rounding * (term.l1 + (term.l2 * beta).abs())
    }

    /// The largest violation that counts as solved at tolerance `eps`.
    #[inline]
    pub fn allowance(&self, term: &Term, beta: f64, eps: f64) -> f64 {
        eps * error_unit(term) + self.floor(term, beta)
    }

    /// A slope's violation, less the rounding floor, as a share of its `error_unit`.
    #[inline]
    pub fn error(&self, term: &Term, beta: f64, gradient: f64) -> f64 {
        let excess = term.violation(beta, gradient).abs() - self.floor(term, beta);
        if excess.is_nan() { f64::INFINITY } else { excess.max(0.0) / error_unit(term) }
    }

    /// The error of a slope that the solver never saw. Here rounding is no excuse: a column that
    /// might be at its threshold could, if it is nearly collinear, change the whole solution.
    pub fn error_outside(&self, term: &Term, gradient: f64) -> f64 {
        let [below, above] =
            [-self.floor, self.floor].map(|shift| term.violation(0.0, gradient + shift).abs());
        let violation = below.max(above);
        let unit = if term.l1 > 0.0 { term.l1.min(1.0) } else { f64::MIN_POSITIVE };
        if violation.is_nan() { f64::INFINITY } else { violation / unit }
    }

    /// The error of a block: the length of its slopes' errors.
    pub fn block_error(&self, block: Block, beta: &[f64], gradient: &[f64]) -> f64 {
        let errors = block.violations(beta, gradient, -self.floor).map(|(k, violation)| {
            let term = block.term(k);
            let excess = violation.abs() - (self.floor(&term, beta[k]) - self.floor);
            if excess.is_nan() { f64::INFINITY } else { excess.max(0.0) / error_unit(&term) }
        });
        errors.map(|error| error * error).sum::<f64>().sqrt()
    }

    /// The error of an intercept, in units of the smallest positive L1 `threshold`.
    pub fn intercept_error(&self, gradient: f64, threshold: f64) -> f64 {
        let excess = gradient.abs() - self.floor;
        if excess.is_nan() {
            f64::INFINITY
        } else {
            excess.max(0.0) / error_unit(&Term { l1: threshold, ..Term::FREE })
        }
    }

    /// The largest error among the slopes.
    pub fn worst(&self, terms: &[Term], beta: &[f64], gradient: &[f64]) -> f64 {
        let errors =
            terms.iter().zip(beta).zip(gradient).map(|((term, &b), &g)| self.error(term, b, g));
        errors.fold(0.0, f64::max)
    }
}

/// The L1 threshold, but at most 1, the largest that a gradient can be; 1 if there is no threshold.
#[inline]
fn error_unit(term: &Term) -> f64 {
    if term.l1 > 0.0 && term.l1 < 1.0 { term.l1 } else { 1.0 }
}

/// Sets to exactly 0 each slope that is within rounding of its threshold.
pub(crate) fn zero_negligible(unit_terms: &[Term], level: Level, beta: &mut [f64]) {
    let is_tiny = |beta: &f64| (*beta != 0.0) & (beta.abs() <= NEGLIGIBLE);
    for (term, beta) in unit_terms.iter().zip(beta).filter(|(_, beta)| is_tiny(beta)) {
        let term = term.at(level);
        if term.l1 > 0.0 && beta.abs() * (1.0 + term.l2) <= NEGLIGIBLE {
            *beta = 0.0;
        }
    }
}
