//! Gathering what the certificate needs: gradients on every column and, if in doubt, the curvature.

use super::squared_error::Derivatives;
use super::{Restricted, Screen};
use crate::certificate::{Findings, Judge, Verdict, rounding_gap};
use crate::error::Result;
use crate::hessian::Dependence;
use crate::solver::Attempt;

/// The least curvature on some places, which is also a bound for any part of them.
#[derive(Default)]
pub struct Curvature {
    places: Vec<usize>,
    least: Option<f64>,
}

impl Restricted<'_> {
    /// Judges `attempts` on every column of x, in one pass. `screen` learns of the columns outside
    /// the working set that are faulted at `strictest`; `eps` is the tolerance of the verdicts.
    pub fn certify(
        &mut self,
        attempts: &[Attempt],
        screen: &mut Screen,
        strictest: f64,
        eps: f64,
    ) -> Result<Vec<Verdict>> {
        let judges: Vec<Judge> = attempts.iter().map(judge).collect();
        let betas: Vec<&[f64]> = attempts.iter().map(|attempt| &attempt.point.beta[..]).collect();
        let evaluation = self.loss.evaluate(&self.set, &betas)?;
        let findings = match evaluation.derivatives {
            Derivatives::Gradients(gradients) => {
                let examine = |(k, attempt)| self.examine(attempt, gradients.col(k));
                attempts.iter().enumerate().map(examine).collect()
            }
            Derivatives::Residuals(design, residuals) => {
                screen.check(&design, residuals, &self.set, attempts, &judges, strictest)?
            }
        };
        // The last λ has the most doubts, so that one measurement often serves all.
        let mut verdicts = Vec::with_capacity(attempts.len());
        for (k, findings) in findings.iter().enumerate().rev() {
            let mut verdict = self.verdict(&attempts[k], findings, evaluation.explained[k], eps)?;
            verdict.gap += evaluation.imprecision[k];
            verdicts.push(verdict);
        }
        verdicts.reverse();
        Ok(verdicts)
    }

    /// Judges an attempt on the working set alone, and leaves its R² out.
    pub(super) fn certify_inside(&mut self, attempt: &mut Attempt, eps: f64) -> Result<Verdict> {
        attempt.point.refresh(self.loss.quadratic())?;
        let findings = self.examine(attempt, &attempt.point.gradient);
        self.verdict(attempt, &findings, 0.0, eps)
    }

    fn examine(&self, attempt: &Attempt, gradient: &[f64]) -> Findings {
        let (mut findings, judge, point) = (Findings::default(), judge(attempt), &attempt.point);
        for (k, term) in self.set.terms.iter().enumerate() {
            findings.examine(&judge, k, &term.at(point.level), point.beta[k], gradient[k]);
        }
        findings
    }

    fn verdict(
        &mut self,
        attempt: &Attempt,
        findings: &Findings,
        explained: f64,
        eps: f64,
    ) -> Result<Verdict> {
        let Findings { inside, outside, .. } = *findings;
        let gap = match attempt.exact_to {
            _ if inside.max(outside) > eps => f64::INFINITY,
            Some(_) => rounding_gap(&attempt.point.beta),
            None => {
                let terms = self.set.terms.iter().map(|term| term.at(attempt.point.level));
                let mut known = std::mem::take(&mut self.curvature);
                let gap = findings.gap(terms, 1.0 - explained, eps, |places| {
                    self.least_curvature(&mut known, places)
                });
                self.curvature = known;
                gap?
            }
        };
        Ok(Verdict { inside, outside, gap, explained })
    }

    fn least_curvature(&self, known: &mut Curvature, places: &[usize]) -> Result<Option<f64>> {
        if places.iter().any(|place| known.places.binary_search(place).is_err()) {
            known.places.extend(places);
            known.places.sort_unstable();
            known.places.dedup();
            let affordable = self.loss.quadratic().hessian.affords_measuring(known.places.len());
            let dependence = if affordable { self.dependence(&known.places)? } else { None };
            known.least = dependence.map(|dependence| dependence.curvature);
        }
        Ok(known.least)
    }

    pub(super) fn dependence(&self, places: &[usize]) -> Result<Option<Dependence>> {
        let (data, hessian) = (&self.objective.data, self.loss.quadratic().hessian);
        let columns: Vec<usize> = places.iter().map(|&k| self.set.ids()[k]).collect();
        Dependence::of(hessian, places, &data.rounding(&columns), || {
            data.rows_of(&columns, &self.context)
        })
    }
}

fn judge(attempt: &Attempt) -> Judge {
    let beta = &attempt.point.beta;
    attempt.exact_to.map_or_else(|| Judge::of(beta), |noise| Judge::of_direct(beta, noise))
}
