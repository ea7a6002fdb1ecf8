//! What a fit returns.

use std::ops::AddAssign;

use crate::coefficients::Coefficients;
use crate::error::Result;
use crate::problem::Problem;
use crate::screening::Verdict;

/// Solutions, one per λ, in the order that the λ were given.
#[derive(Clone, Debug)]
#[non_exhaustive]
pub struct Path {
    /// The penalties.
    pub lambdas: Vec<f64>,
    /// The intercepts and slopes, on the original scale.
    pub coefficients: Coefficients,
    /// The certificate: the largest KKT violation over all columns, less what rounding explains,
    /// as a share of the column's L1 threshold.
    pub optimality: Vec<f64>,
    /// Whether `optimality` is within the tolerance. If not, the best iterate stands in.
    pub converged: Vec<bool>,
    /// The share of the response's weighted sum of squares that is explained.
    pub r_squared: Vec<f64>,
    /// The solver's work.
    pub steps: Vec<Steps>,
}

impl Path {
    pub(crate) fn new(n_columns: usize) -> Self {
        Self {
            lambdas: Vec::new(),
            coefficients: Coefficients::new(n_columns),
            optimality: Vec::new(),
            converged: Vec::new(),
            r_squared: Vec::new(),
            steps: Vec::new(),
        }
    }

    /// Appends a solution, given as standardised `(column, slope)` pairs.
    pub(crate) fn push(
        &mut self,
        problem: &Problem,
        lambda: f64,
        betas: impl Iterator<Item = (usize, f64)>,
        verdict: Verdict,
        eps: f64,
        steps: Steps,
    ) -> Result<()> {
        problem.push_model(&mut self.coefficients, betas)?;
        self.lambdas.push(lambda);
        self.optimality.push(verdict.optimality());
        self.converged.push(verdict.optimality() <= eps);
        self.r_squared.push(verdict.r_squared);
        self.steps.push(steps);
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
        let mut coefficients = Coefficients::new(self.coefficients.n_columns());
        for &k in &order {
            coefficients.push(self.coefficients.intercepts()[k], self.coefficients.nonzero(k))?;
        }
        Ok(Self {
            lambdas: take(&self.lambdas, &order),
            coefficients,
            optimality: take(&self.optimality, &order),
            converged: take(&self.converged, &order),
            r_squared: take(&self.r_squared, &order),
            steps: take(&self.steps, &order),
        })
    }
}

/// The work spent on one λ.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub struct Steps {
    /// Newton rounds (active set), path segments (LARS) or proximal steps (DAL).
    pub outer: usize,
    /// Iterations of the linear solves (active set, LARS) or Newton steps (DAL).
    pub inner: usize,
}

impl AddAssign for Steps {
    fn add_assign(&mut self, other: Self) {
        self.outer += other.outer;
        self.inner += other.inner;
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
