//! The solutions of a path.

use std::ops::Range;

use super::{Baseline, Coefficients, Model, Predictor, Schema};
use crate::certificate::{Status, Verdict};
use crate::error::Result;
use crate::loss::Family;
use crate::solver::{Route, Steps};

/// Solutions, one per λ, in the order that the λ were given.
#[derive(Clone, Debug)]
#[non_exhaustive]
pub struct Path {
    /// The loss.
    pub family: Family,
    /// The mix.
    pub alpha: f64,
    /// The penalties.
    pub lambdas: Vec<f64>,
    /// The intercepts and slopes, on the original scale.
    pub coefficients: Coefficients,
    /// The certificate: the largest KKT violation over all columns, less what rounding explains,
    /// as a share of the column's L1 threshold.
    pub optimality: Vec<f64>,
    /// A bound on how far the objective is above its minimum, as a share of the null deviance
    /// per row: for squared error, of the variance of y.
    pub gaps: Vec<f64>,
    /// Whether each λ was solved and, if not, why. The best iterate then stands in.
    pub statuses: Vec<Status>,
    /// Whether each status is [`Status::Solved`].
    pub converged: Vec<bool>,
    /// The share of the null deviance that is explained: R², for squared error.
    pub r_squared: Vec<f64>,
    /// The solver's work.
    pub steps: Vec<Steps>,
    /// The columns whose slopes grow without bound, where a status is [`Status::Diverges`].
    pub diverging: Vec<usize>,
    /// For Cox's model, the baseline hazard at each λ.
    pub baseline: Option<Baseline>,
    #[doc(hidden)]
    pub routes: Vec<Route>,
    needs_offset: bool,
}

/// One λ of a path.
pub(crate) struct Solution {
    pub lambda: f64,
    pub predictors: Vec<Predictor>,
    pub verdict: Verdict,
    pub status: Status,
    pub steps: Steps,
    pub route: Route,
}

impl Path {
    /// The number of λ.
    pub fn len(&self) -> usize {
        self.lambdas.len()
    }

    /// Whether there are none, as when `max_nonzero` rules out even the first.
    pub fn is_empty(&self) -> bool {
        self.lambdas.is_empty()
    }

    /// The worst of the statuses: [`Status::Solved`] if every λ was.
    pub fn status(&self) -> Status {
        self.statuses.iter().copied().max().unwrap_or(Status::Solved)
    }

    /// The model at the k-th λ, if there is one.
    pub fn model(&self, k: usize) -> Option<Model> {
        Some(Model {
            family: self.family,
            alpha: self.alpha,
            lambda: *self.lambdas.get(k)?,
            coefficients: self.coefficients.only(k..k + 1),
            needs_offset: self.needs_offset,
            baseline: self.baseline.as_ref().map(|baseline| baseline.only(k)),
            schema: Schema::default(),
        })
    }

    /// The model at each λ in turn.
    pub fn iter(&self) -> Models<'_> {
        Models { path: self, left: 0..self.len() }
    }

    pub(crate) fn new(
        family: Family,
        alpha: f64,
        coefficients: Coefficients,
        needs_offset: bool,
    ) -> Self {
        Self {
            family,
            alpha,
            needs_offset,
            diverging: Vec::new(),
            baseline: None,
            lambdas: Vec::new(),
            coefficients,
            optimality: Vec::new(),
            gaps: Vec::new(),
            statuses: Vec::new(),
            converged: Vec::new(),
            r_squared: Vec::new(),
            steps: Vec::new(),
            routes: Vec::new(),
        }
    }

    pub(crate) fn push(&mut self, solution: Solution) -> Result<()> {
        self.coefficients.extend(solution.predictors)?;
        self.lambdas.push(solution.lambda);
        self.optimality.push(solution.verdict.optimality());
        self.gaps.push(solution.verdict.gap);
        self.statuses.push(solution.status);
        self.converged.push(solution.status == Status::Solved);
        self.r_squared.push(solution.verdict.explained);
        self.steps.push(solution.steps);
        self.routes.push(solution.route);
        Ok(())
    }

    /// The solutions sorted by their `ranks`.
    pub(crate) fn in_order(self, ranks: &[usize]) -> Result<Self> {
        fn take<T: Copy>(values: &[T], order: &[usize]) -> Vec<T> {
            order.iter().map(|&k| values[k]).collect()
        }
        if ranks.is_sorted() {
            return Ok(self);
        }
        let mut order: Vec<usize> = (0..ranks.len()).collect();
        order.sort_by_key(|&k| ranks[k]);
        let mut coefficients = self.coefficients.only(0..0);
        order.iter().try_for_each(|&k| coefficients.extend(self.coefficients.outputs_of(k)))?;
        Ok(Self {
            lambdas: take(&self.lambdas, &order),
            coefficients,
            optimality: take(&self.optimality, &order),
            gaps: take(&self.gaps, &order),
            statuses: take(&self.statuses, &order),
            converged: take(&self.converged, &order),
            r_squared: take(&self.r_squared, &order),
            steps: take(&self.steps, &order),
            routes: take(&self.routes, &order),
            ..self
        })
    }
}

/// The iterator of [`Path::iter`].
#[derive(Clone, Debug)]
pub struct Models<'p> {
    path: &'p Path,
    left: Range<usize>,
}

impl Iterator for Models<'_> {
    type Item = Model;

    fn next(&mut self) -> Option<Model> {
        self.path.model(self.left.next()?)
    }

    fn size_hint(&self) -> (usize, Option<usize>) {
        self.left.size_hint()
    }
}

impl ExactSizeIterator for Models<'_> {}

impl<'p> IntoIterator for &'p Path {
    type Item = Model;
    type IntoIter = Models<'p>;

    fn into_iter(self) -> Models<'p> {
        self.iter()
    }
}

/// A variable entering or leaving the active set, at a knot of a LARS path.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Event {
    /// The knot: an index into the path.
    pub knot: usize,
    /// The column of x.
    pub column: usize,
    /// True if its slope starts to move; false if it comes to rest, at 0 or on a bound.
    pub enters: bool,
}
