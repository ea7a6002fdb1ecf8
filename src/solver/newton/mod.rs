//! The linear system that all three solvers meet: `(Z_AᵀZ_A + diag(m)) d = ρ`, for an active set A
//! and ridge weights m that change a little from one solve to the next.
//!
//! It is solved in whichever form is cheapest: by a factor of that matrix, by a factor of its n × n
//! counterpart, or by conjugate gradients on Z alone.

mod dual;
mod primal;

use dual::Dual;
pub(super) use dual::add_outer_products;
use primal::Primal;

use crate::error::Result;
use crate::linalg::conjugate_gradients;
use crate::linalg::kernels::{axpy, max_abs};
use crate::working_set::WorkingSet;

/// A squared pivot this small is rounding: the column is in the span of the others.
const DEPENDENT: f64 = 1e-13;
/// Up to this size, factoring again is cheaper than iterating with a stale factor.
const ALWAYS_FACTOR: usize = 96;

/// The matrix of one system.
#[derive(Clone, Copy)]
pub struct System<'s> {
    pub set: &'s WorkingSet<'s>,
    pub active: &'s [usize],
    pub ridges: &'s [f64],
}

/// A solution d.
pub struct Solved {
    pub direction: Vec<f64>,
    /// `Z_AᵀZ_A d`, where the solve gave it for free.
    pub curvature: Option<Vec<f64>>,
    iterations: usize,
}

/// What the solves are for, which settles the trade-offs.
#[derive(Clone, Copy, PartialEq)]
pub enum Purpose {
    /// Newton rounds: the active set may be singular, and a damped step does no harm.
    Rounds,
    /// A homotopy: the active set is kept independent, and directions must be exact.
    Homotopy,
    /// Systems on the rows, which the n × n form solves most directly.
    Dual,
}

enum Form {
    Primal(Primal),
    Dual(Dual),
    MatrixFree,
}

pub struct Newton {
    purpose: Purpose,
    form: Form,
    /// Sparse columns get a factor only up to this many: beyond, conjugate gradients are tried.
    sparse_factor_limit: usize,
    /// Nanoseconds, roughly, that a factor would have saved since then.
    regret: usize,
    /// What the current λ would take with a factor. That needs far fewer rounds, so whole λ are
    /// compared, not single solves.
    cost_with_factor: usize,
    iterations: usize,
}

/// What factoring a matrix of this size costs, counted in solves with its factor.
fn factoring_cost(size: usize) -> usize {
    2 + size / 20
}

impl Newton {
    pub fn new(purpose: Purpose) -> Self {
        let sparse_factor_limit =
            if purpose == Purpose::Homotopy { usize::MAX } else { ALWAYS_FACTOR };
        Self {
            purpose,
            form: Form::MatrixFree,
            sparse_factor_limit,
            regret: 0,
            cost_with_factor: 0,
            iterations: 0,
        }
    }

    /// Closes the books on one λ, and returns its solves and iterations.
    pub fn finish_lambda(&mut self) -> usize {
        self.regret = self.regret.saturating_sub(std::mem::take(&mut self.cost_with_factor));
        std::mem::take(&mut self.iterations)
    }

    /// Whether a change of the active set costs an update of a Cholesky factor.
    pub fn updates_factor(&self) -> bool {
        matches!(self.form, Form::Primal(_))
    }

    pub fn is_matrix_free(&self) -> bool {
        matches!(self.form, Form::MatrixFree)
    }

    /// Solves for `rhs` until no entry of the residual exceeds `tolerance`; 0 asks for all digits.
    pub fn solve(&mut self, system: System, rhs: &[f64], tolerance: f64) -> Result<Solved> {
        self.choose_form(system)?;
        let solved = match &mut self.form {
            Form::Primal(primal) => primal.solve(system, rhs, tolerance)?,
            Form::Dual(dual) => dual.solve(system, rhs, tolerance)?,
            Form::MatrixFree => self.solve_matrix_free(system, rhs, tolerance)?,
        };
        self.iterations += solved.iterations;
        Ok(solved)
    }

    /// Solves `(I + Z_A diag(m)⁻¹ Z_Aᵀ) h = rhs`, where m is positive.
    pub fn solve_on_rows(
        &mut self,
        system: System,
        rhs: &[f64],
        tolerance: f64,
    ) -> Result<Vec<f64>> {
        self.choose_form(system)?;
        if let Form::Dual(dual) = &mut self.form {
            return Ok(dual.solve_on_rows(system, rhs, tolerance)?.0);
        }
        // Woodbury: h = rhs − Z_A (Z_AᵀZ_A + diag(m))⁻¹ Z_Aᵀ rhs, which divides the error by m.
        let columns = &system.set.rows()?.columns;
        let mut products = vec![0.0; system.active.len()];
        columns.dots(system.active, rhs, &mut products)?;
        let least_ridge = system.ridges.iter().copied().fold(1.0, f64::min);
        let weights = self.solve(system, &products, tolerance * least_ridge)?.direction;
        let mut explained = vec![0.0; rhs.len()];
        columns.combine(system.active, &weights, &mut explained)?;
        let mut h = rhs.to_vec();
        axpy(-1.0, &explained, &mut h);
        Ok(h)
    }

    /// Whether the last active column lies outside the span of the others, ridge rows included.
    pub fn last_is_independent(&mut self, system: System) -> Result<bool> {
        if system.ridges.last().is_some_and(|&ridge| ridge > DEPENDENT) {
            return Ok(true);
        }
        self.choose_form(system)?;
        match &mut self.form {
            Form::Primal(primal) => Ok(primal.last_pivot(system)? > DEPENDENT),
            // Without a factor, all that is known is that Z has no more independent columns than rows.
            _ => Ok(system.ridges.iter().filter(|&&ridge| ridge <= DEPENDENT).count()
                <= system.set.rank_bound()),
        }
    }

    fn choose_form(&mut self, system: System) -> Result<()> {
        let (set, size) = (system.set, system.active.len());
        let rows = set.rows().ok();
        let n = rows.map_or(usize::MAX / 8, |rows| rows.response.len());
        let sparse = rows.is_some_and(|rows| rows.columns.sparse_entries(&[]).is_some());
        let affordable = |size: usize| {
            set.context.affords(size, size) && (!sparse || size <= self.sparse_factor_limit)
        };
        // The n × n form costs more per change of A. The two thresholds keep it from flickering.
        let quarters = match (self.purpose, &self.form) {
            (Purpose::Dual, _) => 4,
            (_, Form::Dual(_)) => 5,
            _ => 6,
        };
        if 4 * size > quarters * n && affordable(n) {
            if !matches!(self.form, Form::Dual(_)) {
                self.form = Form::Dual(Dual::new(n)?);
            }
        } else if affordable(size) || rows.is_none() {
            if !matches!(self.form, Form::Primal(_)) {
                let damping = if self.purpose == Purpose::Rounds { DEPENDENT } else { 0.0 };
                self.form = Form::Primal(Primal::new(damping)?);
            }
        } else {
            self.form = Form::MatrixFree;
        }
        Ok(())
    }

    fn solve_matrix_free(&mut self, system: System, rhs: &[f64], tolerance: f64) -> Result<Solved> {
        let System { set, active, ridges } = system;
        let precondition =
            |v: &mut [f64]| v.iter_mut().zip(ridges).for_each(|(v, ridge)| *v /= 1.0 + ridge);
        let apply = |v: &[f64], _: &[f64], out: &mut [f64]| {
            set.gram_times_by_rows(active, active, v, out)?;
            out.iter_mut()
                .zip(ridges)
                .zip(v)
                .for_each(|((out, ridge), v)| *out += ridge.max(DEPENDENT) * v);
            Ok(())
        };
        let tolerance = tolerance.max(f64::EPSILON * max_abs(rhs));
        let outcome = conjugate_gradients(
            rhs,
            tolerance,
            100 + 2 * active.len().min(1000),
            precondition,
            apply,
        )?;

        // Rent until the rent has come to the price: then a factor takes over, for a while.
        let rows = set.rows()?;
        if let Some(entries) = rows.columns.sparse_entries(active) {
            let (n, size) = (rows.response.len(), active.len().min(rows.response.len()));
            self.regret += (outcome.iterations + 3) * (entries + 4 * active.len() + n / 4) / 2;
            self.cost_with_factor = 3 * size * size;
            if self.regret > self.cost_with_factor + size * size * size / 200 + size * entries / 8 {
                (self.sparse_factor_limit, self.regret) = (2 * size, 0);
            }
        }
        Ok(Solved { direction: outcome.solution, curvature: None, iterations: outcome.iterations })
    }
}
