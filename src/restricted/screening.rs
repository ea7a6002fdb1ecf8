//! Which columns the solver may skip, and the pass over x that checks it was right to.

use super::certify::examine;
use super::{Objective, WorkingSet};
use crate::certificate::{Findings, Judge};
use crate::design::{Design, Scaling};
use crate::error::Result;
use crate::linalg::kernels::vectorized;
use crate::linalg::{LINE, Matrix, row_bands};
use crate::penalty::{Level, Term, clamp};
use crate::solver::Attempt;

/// A column is admitted if its gradient is predicted to come this close to its threshold.
const MARGIN: f64 = 0.93;
/// Under this share of its threshold, no rounding can take a gradient over it.
const SUSPECT: f64 = 0.999;

/// A column that should have been in the working set.
struct Violator {
    column: usize,
    /// The first solution of the batch that it faults, and by how much.
    first: usize,
    error: f64,
}

pub struct Screen<'a> {
    objective: &'a Objective<'a>,
    /// Each slope's gradient at the last two λ that were checked.
    gradients: Vec<[f64; 2]>,
    lambdas: [f64; 2],
    violators: Vec<Violator>,
}

impl<'a> Screen<'a> {
    /// Starts from the `gradient` of the solution at `lambda`.
    pub fn new(objective: &'a Objective<'a>, gradient: &[f64], lambda: f64) -> Self {
        let gradients = gradient.iter().map(|&g| [g, g]).collect();
        Self { objective, gradients, lambdas: [lambda; 2], violators: Vec::new() }
    }

    /// Up to `most` columns to add before solving down to `level`: those that the last check
    /// faulted, then those whose gradient is heading for its threshold.
    pub fn candidates(&mut self, set: &WorkingSet, level: Level, most: usize) -> Vec<usize> {
        if set.is_whole() {
            return Vec::new();
        }
        self.violators.sort_by(|a, b| a.first.cmp(&b.first).then(b.error.total_cmp(&a.error)));
        let mut columns: Vec<usize> =
            self.violators.drain(..).take(most).map(|violator| violator.column).collect();

        let [earlier, last] = self.lambdas;
        let ahead = if earlier > last { (last - level.lambda()) / (earlier - last) } else { 0.0 };

        let predicted = |k: usize| {
            let [earlier, last] = self.gradients[k];
            last + ahead * (last - earlier)
        };
        let mut likely = self.objective.pulls(predicted, MARGIN * level.l1, set.outside());
        if likely.len() > most {
            likely.select_nth_unstable_by(most, |a, b| b.0.total_cmp(&a.0));
        }
        columns.extend(likely.iter().take(most).map(|&(_, j)| j));
        columns
    }

    /// Examines `attempts` on every column of x, in one pass with their `residuals`.
    pub(super) fn check(
        &mut self,
        design: &Design,
        residuals: Matrix,
        set: &WorkingSet,
        attempts: &[Attempt],
        judges: &[Judge],
        eps: f64,
    ) -> Result<Vec<Findings>> {
        self.violators.clear();
        attempts.iter().for_each(|a| self.lambdas = [self.lambdas[1], a.point.level.lambda()]);
        if set.outputs > 1 || !self.objective.blocks.is_empty() {
            return Ok(self.check_blocks(
                &gradients(design, residuals, set.outputs)?,
                set,
                attempts,
                judges,
                eps,
            ));
        }
        let padded = |values: &mut dyn Iterator<Item = f64>| {
            values
                .chain(std::iter::repeat(0.0))
                .take(attempts.len().next_multiple_of(LINE))
                .collect()
        };
        let check = Check {
            terms: &self.objective.terms,
            scaling: &design.scaling,
            set,
            attempts,
            judges,
            eps,
            inverse_levels: padded(
                &mut attempts.iter().map(|a| a.point.level.l1.recip().min(f64::MAX)),
            ),
            floors: padded(&mut judges.iter().map(Judge::least_floor)),
        };
        let states = self.gradients.chunks_mut(design.x.task_width());
        let parts = design.pass(residuals, states, |columns, gradients, products| {
            vectorized(
                #[inline(always)]
                || check.run(columns.start, gradients, products),
            )
        })?;
        let mut findings = vec![Findings::default(); attempts.len()];
        for (partial, violators) in parts {
            findings
                .iter_mut()
                .zip(partial)
                .for_each(|(findings, partial)| findings.merge(partial));
            self.violators.extend(violators);
        }
        Ok(findings)
    }

    /// `check`, where a slope cannot be judged as it streams by: its block may lie all over x.
    fn check_blocks(
        &mut self,
        gradients: &Matrix,
        set: &WorkingSet,
        attempts: &[Attempt],
        judges: &[Judge],
        eps: f64,
    ) -> Vec<Findings> {
        let (objective, outputs, mut findings) = (self.objective, set.outputs, Vec::new());
        let mut is_faulted = vec![false; objective.n_columns()];
        let suspects = self.suspects(gradients, set, attempts, judges);
        for (k, (Attempt { point, .. }, judge)) in attempts.iter().zip(judges).enumerate() {
            let gradient = gradients.col(k);
            if k + 2 >= attempts.len() {
                self.gradients
                    .iter_mut()
                    .zip(gradient)
                    .for_each(|(recent, &new)| *recent = [recent[1], new]);
            }
            let mut inside = vec![0.0; set.intercepts];
            inside.extend(
                set.columns_of_x().iter().flat_map(|&j| &gradient[j * outputs..][..outputs]),
            );
            let mut found = examine(set, judge, point, &inside);

            let widened = |k: usize| gradient[k] + judge.least_floor().copysign(gradient[k]);
            for (pull, j) in objective.pulls(widened, point.level.l1, suspects.iter().copied()) {
                let error =
                    (pull / point.level.l1 - 1.0) * objective.terms[j].at(point.level).l1.max(1.0);
                found.outside = found.outside.max(error);
                if error > eps && !std::mem::replace(&mut is_faulted[j], true) {
                    self.violators.push(Violator { column: j, first: k, error });
                }
            }
            findings.push(found);
        }
        findings
    }

    /// The columns outside `set` that would be faulted if each gradient were at its worst at once.
    fn suspects(
        &self,
        gradients: &Matrix,
        set: &WorkingSet,
        attempts: &[Attempt],
        judges: &[Judge],
    ) -> Vec<usize> {
        let mut worst = vec![0.0; gradients.rows()];
        for (k, (attempt, judge)) in attempts.iter().zip(judges).enumerate() {
            let (floor, per_level) =
                (judge.least_floor(), attempt.point.level.l1.recip().min(f64::MAX));
            for (worst, gradient) in worst.iter_mut().zip(gradients.col(k)) {
                *worst = clamp((gradient.abs() + floor) * per_level, *worst, f64::MAX);
            }
        }
        // A bound may hold a slope back on one side.
        let pulls = |sign: f64| self.objective.pulls(|k| sign * worst[k], SUSPECT, set.outside());
        set.missing([1.0, -1.0].into_iter().flat_map(pulls).map(|(_, j)| j))
    }
}

/// One pass over x: for each solution whose `outputs` have these `residuals`, the gradient on every
/// slope.
pub(super) fn gradients(design: &Design, residuals: Matrix, outputs: usize) -> Result<Matrix> {
    let (p, count) = (design.x.shape().1, residuals.columns() / outputs);
    let mut gradients = Matrix::zeros(p * outputs, count, "the gradients")?;
    let bands = row_bands(gradients.view_mut(), design.x.task_width() * outputs);
    design.pass(residuals, bands.into_iter(), |columns, (_, mut out), products| {
        for (j, scaling) in design.scaling[columns].iter().enumerate() {
            for (k, products) in products.col(j).chunks(outputs).enumerate() {
                products.iter().enumerate().for_each(|(output, product)| {
                    out[(j * outputs + output, k)] = product * scaling.multiplier
                });
            }
        }
    })?;
    Ok(gradients)
}

/// The check of a batch of solutions against a run of columns.
struct Check<'c> {
    terms: &'c [Term],
    scaling: &'c [Scaling],
    set: &'c WorkingSet,
    attempts: &'c [Attempt],
    judges: &'c [Judge],
    eps: f64,
    /// For each solution, one over its L1 level and its rounding floor, padded to whole lines.
    inverse_levels: Vec<f64>,
    floors: Vec<f64>,
}

impl Check<'_> {
    #[inline(always)]
    fn run(
        &self,
        first: usize,
        gradients: &mut [[f64; 2]],
        products: &Matrix,
    ) -> (Vec<Findings>, Vec<Violator>) {
        let count = self.attempts.len();
        let (mut findings, mut violators) = (vec![Findings::default(); count], Vec::new());
        for ((j, recent), products) in
            (first..).zip(gradients).zip(products.data().chunks_exact(products.stride()))
        {
            let multiplier = self.scaling[j].multiplier;
            *recent = [
                if count > 1 { products[count - 2] * multiplier } else { recent[1] },
                products[count - 1] * multiplier,
            ];
            let each = self.attempts.iter().zip(self.judges).zip(products).zip(&mut findings);
            let stays_under = self.stays_under(self.terms[j].l1, multiplier, products);
            if let Some(place) = self.set.place(j) {
                if stays_under
                    && self.attempts.iter().all(|attempt| attempt.point.beta[place] == 0.0)
                {
                    continue;
                }
                for (((Attempt { point, .. }, judge), product), findings) in each {
                    let term = self.set.terms[place].at(point.level);
                    findings.examine(judge, place, &term, point.beta[place], product * multiplier);
                }
            } else if !stays_under {
                let mut faulted = false;
                for (k, (((Attempt { point, .. }, judge), product), findings)) in each.enumerate() {
                    let error =
                        judge.error_outside(&self.terms[j].at(point.level), product * multiplier);
                    findings.outside = findings.outside.max(error);
                    if error > self.eps && !std::mem::replace(&mut faulted, true) {
                        violators.push(Violator { column: j, first: k, error });
                    }
                }
            }
        }
        (findings, violators)
    }

    /// Nearly every column is under its threshold throughout: this sees that in one sweep.
    #[inline(always)]
    fn stays_under(&self, threshold: f64, multiplier: f64, products: &[f64]) -> bool {
        let lines = |values| <[f64]>::as_chunks::<LINE>(values).0.iter();
        let mut under = true;
        for ((products, inverse_levels), floors) in
            lines(products).zip(lines(&self.inverse_levels)).zip(lines(&self.floors))
        {
            for k in 0..LINE {
                under &=
                    ((products[k] * multiplier).abs() + floors[k]) * inverse_levels[k] <= threshold;
            }
        }
        under
    }
}
