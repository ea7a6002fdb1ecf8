//! Gathering what the certificate needs: gradients on every column and, if in doubt, the curvature.

use super::evaluation::{Assessment, Derivatives, Evaluation};
use super::{Loss, Restricted, Screen, WorkingSet};
use crate::certificate::{Findings, Judge, Verdict, rounding_gap};
use crate::error::Result;
use crate::hessian::{Dependence, Hessian};
use crate::solver::{Attempt, Point};

/// The least curvature on some columns, which is also a bound for any part of them.
#[derive(Default)]
pub struct Curvature {
    pub columns: Vec<usize>,
    pub least: Option<f64>,
}

impl<'a> Restricted<'a> {
    /// Judges `attempts` on every column of x, in one pass. `screen` learns of the columns outside
    /// the working set that are faulted at `strictest`; `eps` is the tolerance of the verdicts.
    pub fn certify(
        &mut self,
        attempts: &[Attempt],
        screen: &mut Screen,
        strictest: f64,
        eps: f64,
    ) -> Result<Vec<Verdict>> {
        let betas: Vec<&[f64]> = attempts.iter().map(|attempt| &attempt.point.beta[..]).collect();
        let Evaluation { assessments, derivatives } = self.evaluate(&betas, true)?;
        let judges: Vec<Judge> = attempts
            .iter()
            .zip(&assessments)
            .map(|(attempt, found)| judge(attempt, found))
            .collect();
        let findings = match derivatives {
            Derivatives::Gradients(gradients) => {
                let examine = |(k, attempt): (usize, &Attempt)| {
                    examine(&self.set, &judges[k], &attempt.point, gradients.col(k))
                };
                attempts.iter().enumerate().map(examine).collect()
            }
            Derivatives::Residuals(design, residuals) => {
                screen.check(&design, residuals, &self.set, attempts, &judges, strictest)?
            }
        };
        // The last λ has the most doubts, so that one measurement often serves all.
        let mut verdicts = Vec::with_capacity(attempts.len());
        for (k, findings) in findings.iter().enumerate().rev() {
            verdicts.push(self.verdict(&attempts[k], findings, &assessments[k], eps)?);
        }
        verdicts.reverse();
        Ok(verdicts)
    }

    /// Judges an attempt on the working set alone.
    pub(super) fn certify_inside(&mut self, attempt: &Attempt, eps: f64) -> Result<Verdict> {
        let Evaluation { assessments, derivatives } =
            self.evaluate(&[&attempt.point.beta], false)?;
        let Derivatives::Gradients(gradients) = derivatives else {
            unreachable!("no pass was asked for")
        };
        let findings =
            examine(&self.set, &judge(attempt, &assessments[0]), &attempt.point, gradients.col(0));
        self.verdict(attempt, &findings, &assessments[0], eps)
    }

    fn verdict(
        &mut self,
        attempt: &Attempt,
        findings: &Findings,
        found: &Assessment,
        eps: f64,
    ) -> Result<Verdict> {
        let Findings { mut inside, outside, .. } = *findings;
        let Point { level, beta, .. } = &attempt.point;
        if self.set.intercepts > 0 {
            let threshold = self.objective.least_threshold * level.l1;
            inside = inside
                .max(judge(attempt, found).intercept_error(found.intercept_gradient, threshold));
        }
        let gap = match attempt.exact_to {
            _ if inside.max(outside) > eps => f64::INFINITY,
            Some(_) => rounding_gap(beta),
            None => {
                let (terms, mut known) = (
                    self.set.terms.iter().map(|term| term.at(*level)),
                    std::mem::take(&mut self.curvature),
                );
                let unexplained = (1.0 - found.explained) * found.null_deviance;
                let gap = findings.gap(terms, unexplained, eps, found.null_deviance, |slopes| {
                    Ok(self
                        .least_curvature(&mut known, slopes)?
                        .map(|least| least.min(1.0) * found.curvature))
                });
                self.curvature = known;
                gap?
            }
        };
        self.diverging.extend(&found.diverging);
        let (gap, diverges) =
            (gap / found.null_deviance + found.imprecision, !found.diverging.is_empty());
        Ok(Verdict { inside, outside, gap, explained: found.explained, diverges })
    }

    /// That of squared error, on the columns of these `slopes`.
    fn least_curvature(&self, known: &mut Curvature, slopes: &[usize]) -> Result<Option<f64>> {
        let set = &self.set;
        let columns =
            slopes.iter().filter(|&&k| k >= set.intercepts).map(|k| set.ids()[k / set.outputs]);
        if columns.clone().any(|column| known.columns.binary_search(&column).is_err()) {
            known.columns.extend(columns);
            known.columns.sort_unstable();
            known.columns.dedup();
            known.least =
                self.dependence(&known.columns, true)?.map(|dependence| dependence.curvature);
        }
        Ok(known.least)
    }

    /// The Hessian on the working set, if it is that of squared error.
    pub(super) fn own_hessian(&self) -> Option<&Hessian<'_>> {
        if let Loss::Squared(loss, ..) = &self.loss { Some(loss.quadratic().hessian) } else { None }
    }

    /// That of squared error on these `columns` of x, if the loss is another.
    pub(super) fn plain_hessian(
        &self,
        columns: &[usize],
        use_gram: Option<bool>,
    ) -> Result<Option<Hessian<'a>>> {
        let (data, context) = (&self.objective.data, &self.context);
        let Some(rows) =
            self.objective.loss.as_ref().map(|_| data.rows_of(&[], context)).transpose()?.flatten()
        else {
            return Ok(None);
        };
        let mut hessian = Hessian::from_columns(rows.columns, data.count, use_gram, context)?;
        hessian.push(columns)?;
        Ok(Some(hessian))
    }

    /// How these `columns` of x depend on each other. If that is `optional`, only where it is cheap.
    pub(super) fn dependence(
        &self,
        columns: &[usize],
        optional: bool,
    ) -> Result<Option<Dependence>> {
        let (data, context) = (&self.objective.data, &self.context);
        let plain = self.plain_hessian(columns, Some(false))?;
        let (hessian, places) = match &plain {
            Some(plain) => (plain, plain.every().to_vec()),
            None => (self.own_hessian().expect("squared error has one"), self.set.places(columns)),
        };
        if optional && !hessian.affords_measuring(columns.len()) {
            return Ok(None);
        }
        Dependence::of(hessian, &places, &data.rounding(columns), || data.rows_of(columns, context))
    }
}

/// Takes in every slope of the working set.
pub(super) fn examine(
    set: &WorkingSet,
    judge: &Judge,
    point: &Point,
    gradient: &[f64],
) -> Findings {
    let mut findings = Findings::default();
    set.singles_at(point.level)
        .for_each(|(k, term)| findings.examine(judge, k, &term, point.beta[k], gradient[k]));
    set.blocks_at(point.level)
        .for_each(|block| findings.examine_block(judge, block, &point.beta, gradient));
    findings
}

fn judge(attempt: &Attempt, found: &Assessment) -> Judge {
    attempt.exact_to.map_or(found.judge, |noise| Judge::of_direct(&attempt.point.beta, noise))
}
