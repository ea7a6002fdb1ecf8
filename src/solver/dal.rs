//! The Dual Augmented Lagrangian method: Tomioka, Suzuki and Sugiyama (JMLR 12, 2011).
//!
//! DAL is the proximal-point method: β is replaced by the minimiser b of the objective plus
//! `‖b − β‖²/2η`, and η grows, which makes convergence superlinear. Each such step is found through
//! its dual, a smooth function φ of an n-vector a that ends up as minus the fit. With c the linear
//! term, which is `Zᵀu`:
//!
//! ```text
//! q = β + η (c + Zᵀa)    b(a) = clip( S(q, ηk) / (1 + ηm) )
//! ∇φ = a + Z b           ∇²φ = I + Z_J diag(η / (1 + ηm)) Z_Jᵀ,   J the free slopes of b
//! ```
//!
//! The columns of Z have unit length, so η has no units.

use super::newton::{Newton, Purpose, System};
use super::{Attempt, Batch, Method, Point, Route, Steps, Task};
use crate::certificate::Judge;
use crate::design::Columns;
use crate::error::Result;
use crate::linalg::kernels::{axpy, dot, sum_abs};
use crate::penalty::{Term, clamp};

/// The Newton system has a condition number of about η, and must keep some digits.
const MAX_ETA: f64 = 1e11;
/// A larger first step makes φ so nearly non-smooth that Newton's method crawls.
const MAX_FIRST_ETA: f64 = 1e7;
/// A proximal step that takes more is left inexact, for the next to finish.
const MAX_NEWTON_STEPS: usize = 50;
/// An iterative solve of the Newton system cuts its residual to this share.
const NEWTON_ACCURACY: f64 = 1e-3;
/// A step may overshoot, or stop short, where the derivative is within these shares of its first.
const OVERSHOOT: f64 = 1e-3;
const SHORTFALL: f64 = 0.1;

pub struct Dal {
    newton: Newton,
    max_iterations: usize,
    eta_multiplier: f64,
    eta_start: Option<f64>,
}

/// The map from a to b(a) in one proximal step.
///
/// It keeps `q − ηk` and `q + ηk`, not q: b is the small difference of q and a large threshold, and
/// taking that anew at each step would put a floor of η·ε under the KKT error.
struct Proximal<'p> {
    terms: &'p [Term],
    eta: f64,
    above: Vec<f64>,
    below: Vec<f64>,
}

impl Dal {
    pub fn new(max_iterations: usize, eta_multiplier: f64, eta_start: Option<f64>) -> Self {
        Self { newton: Newton::new(Purpose::OnRows), max_iterations, eta_multiplier, eta_start }
    }

    /// Minimises φ by Newton's method, updating `a`. Returns b and the number of steps.
    fn proximal_step(
        &mut self,
        task: &Task,
        beta: &[f64],
        eta: f64,
        a: &mut [f64],
    ) -> Result<(Vec<f64>, usize)> {
        let (hessian, columns) = (task.quadratic.hessian, task.quadratic.hessian.columns()?);
        let mut z_a = vec![0.0; hessian.len()];
        columns.dots(hessian.every(), a, &mut z_a)?;
        axpy(1.0, &task.quadratic.linear()?, &mut z_a);
        let mut proximal = Proximal::new(&task.terms, eta, beta, &z_a);
        let mut z_h = z_a;

        for steps in 0..MAX_NEWTON_STEPS {
            hessian.context.check()?;
            let b: Vec<f64> = (0..hessian.len()).map(|k| proximal.slope(k, 0.0)).collect();
            let mut descent = minus_fit(columns, &b)?;
            axpy(-1.0, a, &mut descent);
            let squared = dot(&descent, &descent);
            // The paper's rule ‖∇φ‖ ≤ √(γ/η)·‖b − β‖, with γ = 1 for squared loss.
            let moved: f64 = b.iter().zip(beta).map(|(b, beta)| (b - beta).powi(2)).sum();
            if steps > 0
                && (squared <= moved / eta || squared.sqrt() <= f64::EPSILON * (1.0 + sum_abs(&b)))
            {
                return Ok((b, steps));
            }

            let free: Vec<usize> =
                (0..hessian.len()).filter(|&k| task.terms[k].is_free(b[k])).collect();
            let ridges: Vec<f64> = free.iter().map(|&k| task.terms[k].l2 + eta.recip()).collect();
            let system = System { hessian, active: &free, ridges: &ridges };
            let h = self.newton.solve_on_rows(
                system,
                &descent,
                NEWTON_ACCURACY * (squared / descent.len() as f64).sqrt(),
            )?;

            columns.dots(hessian.every(), &h, &mut z_h)?;
            let length = proximal.line_search(-dot(&h, &descent), dot(&h, &h), &z_h, &b);
            axpy(length, &h, a);
            proximal.shift(length, &z_h);
        }
        Ok(((0..hessian.len()).map(|k| proximal.slope(k, 0.0)).collect(), MAX_NEWTON_STEPS))
    }
}

impl Method for Dal {
    fn solve(&mut self, batch: &mut Batch) -> Result<Vec<Attempt>> {
        let task = &batch.first()?;
        let error = |point: &Point| {
            Judge::strict(&point.beta).worst(&task.terms, &point.beta, &point.gradient)
        };
        let mut best = task.starting_point()?;
        let mut least_error = error(&best);
        let mut beta = best.beta.clone();
        let mut a = minus_fit(task.quadratic.hessian.columns()?, &beta)?;
        let depth = if task.goal.level.l1 > 0.0 { task.goal.level.l1 } else { task.goal.level.l2 };
        let natural = if depth > 0.0 { task.l1_max / depth } else { f64::INFINITY };
        let mut eta = self.eta_start.unwrap_or(natural.clamp(1.0, MAX_FIRST_ETA));
        let mut steps = Steps::default();

        while least_error > task.goal.eps && steps.outer < self.max_iterations {
            let newton_steps;
            (beta, newton_steps) = self.proximal_step(task, &beta, eta.min(MAX_ETA), &mut a)?;
            steps += Steps { outer: 1, inner: newton_steps };
            // Judged by the true gradient, not by a.
            let point = task.point(beta.clone())?;
            let point_error = error(&point);
            if point_error < least_error {
                (best, least_error) = (point, point_error);
            }
            eta *= self.eta_multiplier;
        }
        self.newton.finish_lambda();
        Ok(vec![Attempt::new(best, steps, Route::Dal(self.newton.form()))])
    }
}

/// `−Zβ`
fn minus_fit(columns: &dyn Columns, beta: &[f64]) -> Result<Vec<f64>> {
    let (at, weights): (Vec<usize>, Vec<f64>) =
        beta.iter().map(|b| -b).enumerate().filter(|entry| entry.1 != 0.0).unzip();
    let mut fit = vec![0.0; columns.n_rows()];
    columns.combine(&at, &weights, &mut fit)?;
    Ok(fit)
}

impl<'p> Proximal<'p> {
    fn new(terms: &'p [Term], eta: f64, beta: &[f64], z_a: &[f64]) -> Self {
        let past = |sign: f64| {
            (0..beta.len()).map(|k| beta[k] + eta * (z_a[k] - sign * terms[k].l1)).collect()
        };
        Self { terms, eta, above: past(1.0), below: past(-1.0) }
    }

    /// `bₖ`, if `Zₖ·a` grew by `change`.
    #[inline]
    fn slope(&self, k: usize, change: f64) -> f64 {
        let (term, shift) = (&self.terms[k], self.eta * change);
        let soft_thresholded = (self.above[k] + shift).max(0.0) + (self.below[k] + shift).min(0.0);
        clamp(soft_thresholded / (1.0 + self.eta * term.l2), term.lower, term.upper)
    }

    /// Follows a step of `length` along h, given `Zᵀh`.
    fn shift(&mut self, length: f64, z_h: &[f64]) {
        axpy(self.eta * length, z_h, &mut self.above);
        axpy(self.eta * length, z_h, &mut self.below);
    }

    /// A step length along h, found from the derivative ψ of φ, since differences of φ itself drown
    /// in rounding. `initial` is ψ(0), and `b` the slopes there.
    fn line_search(&self, initial: f64, h_squared: f64, z_h: &[f64], b: &[f64]) -> f64 {
        let derivative = |length: f64| {
            let change: f64 =
                (0..b.len()).map(|k| z_h[k] * (self.slope(k, length * z_h[k]) - b[k])).sum();
            initial + length * h_squared + change
        };
        if derivative(1.0) <= OVERSHOOT * initial.abs() {
            return 1.0;
        }
        let (mut short, mut long) = (0.0, 1.0);
        for _ in 0..f64::MANTISSA_DIGITS {
            let length = (short + long) / 2.0;
            match derivative(length) {
                slope if slope > 0.0 => long = length,
                slope if slope < SHORTFALL * initial => short = length,
                _ => return length,
            }
        }
        long
    }
}
