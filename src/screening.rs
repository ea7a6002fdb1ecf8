//! Which columns the solver may skip, and the pass over x that checks it was right to.

use crate::design::Design;
use crate::error::Result;
use crate::linalg::kernels::vectorized;
use crate::linalg::{LINE, Matrix};
use crate::optimality::Judge;
use crate::penalty::{Level, Term};
use crate::problem::Problem;
use crate::solver::Point;
use crate::working_set::WorkingSet;

/// A column is admitted if its gradient is predicted to come this close to its threshold.
const MARGIN: f64 = 0.93;

/// The certificate of one solution.
#[derive(Clone, Copy, Default)]
pub(crate) struct Verdict {
    /// The largest KKT error in the working set, and outside it.
    pub inside: f64,
    pub outside: f64,
    pub r_squared: f64,
}

impl Verdict {
    pub fn optimality(&self) -> f64 {
        self.inside.max(self.outside)
    }
}

/// A column that should have been in the working set.
struct Violator {
    column: usize,
    /// The first solution of the batch that it faults, and by how much.
    first: usize,
    error: f64,
}

pub(crate) struct Screen<'a> {
    problem: &'a Problem<'a>,
    /// `None` if the working set is the whole Gram matrix, and nothing is ever skipped.
    design: Option<&'a Design<'a>>,
    /// Each column's gradient at the last two λ that were checked.
    gradients: Vec<[f64; 2]>,
    lambdas: [f64; 2],
    violators: Vec<Violator>,
}

impl<'a> Screen<'a> {
    /// Starts from the `gradient` of the solution at `lambda`.
    pub fn new(
        problem: &'a Problem<'a>,
        design: Option<&'a Design<'a>>,
        gradient: &[f64],
        lambda: f64,
    ) -> Self {
        let gradients = gradient.iter().map(|&g| [g, g]).collect();
        Self { problem, design, gradients, lambdas: [lambda; 2], violators: Vec::new() }
    }

    /// Up to `most` columns to add before solving down to `level`: those that the last check
    /// faulted, then those whose gradient is heading for its threshold.
    pub fn candidates(&mut self, set: &WorkingSet, level: Level, most: usize) -> Vec<usize> {
        if set.len() == self.problem.n_columns() {
            return Vec::new();
        }
        self.violators.sort_by(|a, b| a.first.cmp(&b.first).then(b.error.total_cmp(&a.error)));
        let mut columns: Vec<usize> =
            self.violators.drain(..).take(most).map(|violator| violator.column).collect();

        let [earlier, last] = self.lambdas;
        let ahead = if earlier > last { (last - level.lambda()) / (earlier - last) } else { 0.0 };

        let mut likely = Vec::new();
        for (j, ([earlier, last], term)) in
            self.gradients.iter().zip(&self.problem.terms).enumerate()
        {
            let predicted = last + ahead * (last - earlier);
            if predicted.abs() > MARGIN * level.l1 * term.l1 && set.place(j).is_none() {
                likely.push((unresisted(term, predicted) / term.l1, j));
            }
        }
        likely.retain(|&(score, _)| score > MARGIN * level.l1);
        if likely.len() > most {
            likely.select_nth_unstable_by(most, |a, b| b.0.total_cmp(&a.0));
        }
        columns.extend(likely.iter().take(most).map(|&(_, j)| j));
        columns
    }

    /// Judges `points` on every column of x, in one pass.
    pub fn certify(
        &mut self,
        set: &WorkingSet,
        points: &[Point],
        eps: f64,
    ) -> Result<Vec<Verdict>> {
        let betas: Vec<&[f64]> = points.iter().map(|point| &point.beta[..]).collect();
        let judges: Vec<Judge> = betas.iter().map(|beta| Judge::of(beta)).collect();
        let (r_squared, evaluated) = set.evaluate(&betas)?;
        let mut verdicts: Vec<Verdict> = r_squared
            .iter()
            .map(|&r_squared| Verdict { r_squared, ..Verdict::default() })
            .collect();

        let Some(design) = self.design.filter(|_| set.whole_gram().is_none()) else {
            for (k, point) in points.iter().enumerate() {
                verdicts[k].inside =
                    judges[k].worst(&set.terms(point.level), &point.beta, evaluated.col(k));
            }
            return Ok(verdicts);
        };
        let check = Check::new(self.problem, set, points, &judges, eps);
        let states = self.gradients.chunks_mut(design.x.task_width());
        let findings = design.pass(evaluated, states, |columns, gradients, products| {
            vectorized(
                #[inline(always)]
                || check.run(columns.start, gradients, products),
            )
        })?;
        self.violators.clear();
        for (partial, violators) in findings {
            for (verdict, partial) in verdicts.iter_mut().zip(partial) {
                verdict.inside = verdict.inside.max(partial.inside);
                verdict.outside = verdict.outside.max(partial.outside);
            }
            self.violators.extend(violators);
        }
        points.iter().for_each(|point| self.lambdas = [self.lambdas[1], point.level.lambda()]);
        Ok(verdicts)
    }
}

/// The part of the gradient on a slope at 0 that its bounds do not hold back.
pub(crate) fn unresisted(term: &Term, gradient: f64) -> f64 {
    Term { l1: 0.0, ..*term }.violation(0.0, gradient).abs()
}

/// The check of a batch of solutions against a run of columns.
struct Check<'c> {
    problem: &'c Problem<'c>,
    set: &'c WorkingSet<'c>,
    points: &'c [Point],
    judges: &'c [Judge],
    eps: f64,
    /// One over each point's L1 level, padded with zeros to whole lines.
    inverse_levels: Vec<f64>,
}

impl<'c> Check<'c> {
    fn new(
        problem: &'c Problem<'c>,
        set: &'c WorkingSet<'c>,
        points: &'c [Point],
        judges: &'c [Judge],
        eps: f64,
    ) -> Self {
        let mut inverse_levels: Vec<f64> =
            points.iter().map(|point| point.level.l1.recip().min(f64::MAX)).collect();
        inverse_levels.resize(points.len().next_multiple_of(LINE), 0.0);
        Self { problem, set, points, judges, eps, inverse_levels }
    }

    #[inline(always)]
    fn run(
        &self,
        first: usize,
        gradients: &mut [[f64; 2]],
        products: &Matrix,
    ) -> (Vec<Verdict>, Vec<Violator>) {
        let count = self.points.len();
        let (mut verdicts, mut violators) = (vec![Verdict::default(); count], Vec::new());
        let inverse_levels = self.inverse_levels.as_chunks::<LINE>().0;
        for ((j, recent), products) in
            (first..).zip(gradients).zip(products.data().chunks_exact(products.stride()))
        {
            let (term, factor, place) =
                (&self.problem.terms[j], self.problem.scaling[j].factor, self.set.place(j));
            *recent = [
                if count > 1 { products[count - 2] * factor } else { recent[1] },
                products[count - 1] * factor,
            ];

            // Nearly every column is at 0 and under its threshold throughout: see that in one sweep.
            let mut under = true;
            for (products, inverse_levels) in
                products.as_chunks::<LINE>().0.iter().zip(inverse_levels)
            {
                for k in 0..LINE {
                    under &= (products[k] * factor).abs() * inverse_levels[k] <= term.l1;
                }
            }
            if under && place.is_none() {
                continue;
            }
            let mut faulted = false;
            for (k, (point, verdict)) in self.points.iter().zip(&mut verdicts).enumerate() {
                let beta = place.map_or(0.0, |place| point.beta[place]);
                let error = self.judges[k].error(&term.at(point.level), beta, products[k] * factor);
                let worst =
                    if place.is_some() { &mut verdict.inside } else { &mut verdict.outside };
                *worst = worst.max(error);
                if place.is_none() && error > self.eps && !std::mem::replace(&mut faulted, true) {
                    violators.push(Violator { column: j, first: k, error });
                }
            }
        }
        (verdicts, violators)
    }
}
