//! The linear system that all three solvers meet: `(Z_AᵀZ_A + diag(m)) d = ρ`, for an active set A
//! and ridge weights m that change a little from one solve to the next.
//!
//! It is solved in whichever form is cheapest: by a factor of that matrix, by a factor of its n × n
//! counterpart, or by conjugate gradients on Z alone.

mod primal;
mod row_space;

use primal::Primal;
use row_space::RowSpace;
pub(crate) use row_space::add_outer_products;

use super::Form;
use super::costs::Extent;
use crate::error::Result;
use crate::hessian::Hessian;
use crate::linalg::LaneColumns;
use crate::linalg::conjugate_gradients;
use crate::linalg::kernels::{axpy, max_abs};

/// A squared pivot this small is rounding: the column is in the span of the others.
const DEPENDENT: f64 = 1e-13;
/// Up to this size, factoring again is cheaper than iterating with a stale factor.
const ALWAYS_FACTOR: usize = 96;
/// Active columns per row at which the n × n form takes over, and at which it hands back. It costs
/// more per change of A, and two thresholds keep it from flickering.
const ENTER_ROW_SPACE: f64 = 1.5;
const LEAVE_ROW_SPACE: f64 = 1.25;
/// Conjugate gradients get two iterations per unknown up to the first number, and the second more.
const MOST_ITERATIONS: usize = 2000;
const SPARE_ITERATIONS: usize = 100;

/// The matrix of one system.
#[derive(Clone, Copy)]
pub struct System<'s> {
    pub hessian: &'s Hessian<'s>,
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
    OnRows,
}

enum State {
    Primal(Primal),
    RowSpace(RowSpace),
    MatrixFree,
}

pub struct Newton {
    purpose: Purpose,
    state: State,
    /// Sparse columns get a factor only up to this many: beyond, conjugate gradients are tried.
    sparse_factor_limit: usize,
    /// Nanoseconds, roughly, that a factor would have saved since then.
    overspent: usize,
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
            state: State::MatrixFree,
            sparse_factor_limit,
            overspent: 0,
            cost_with_factor: 0,
            iterations: 0,
        }
    }

    /// Closes the books on one λ, and returns its solves and iterations.
    pub fn finish_lambda(&mut self) -> usize {
        self.overspent = self.overspent.saturating_sub(std::mem::take(&mut self.cost_with_factor));
        std::mem::take(&mut self.iterations)
    }

    /// Lets these sparse columns have a factor, until they have doubled.
    pub fn allow_factor(&mut self, active: Extent) {
        self.sparse_factor_limit = self.sparse_factor_limit.max(2 * active.side());
        self.overspent = 0;
    }

    pub fn form(&self) -> Form {
        match self.state {
            State::Primal(_) => Form::Primal,
            State::RowSpace(_) => Form::RowSpace,
            State::MatrixFree => Form::MatrixFree,
        }
    }

    /// Solves for `rhs` until no entry of the residual exceeds `tolerance`; 0 asks for all digits.
    pub fn solve(&mut self, system: System, rhs: &[f64], tolerance: f64) -> Result<Solved> {
        self.choose_form(system)?;
        let solved = match &mut self.state {
            State::Primal(primal) => primal.solve(system, rhs, tolerance)?,
            State::RowSpace(row_space) => row_space.solve(system, rhs, tolerance)?,
            State::MatrixFree => self.solve_matrix_free(system, rhs, tolerance)?,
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
        if let State::RowSpace(row_space) = &mut self.state {
            return Ok(row_space.solve_on_rows(system, rhs, tolerance)?.0);
        }
        // Woodbury: h = rhs − Z_A (Z_AᵀZ_A + diag(m))⁻¹ Z_Aᵀ rhs, which divides the error by m.
        let columns = system.hessian.columns()?;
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
        match &mut self.state {
            State::Primal(primal) => Ok(primal.last_pivot(system)? > DEPENDENT),
            // Without a factor, all that is known is that Z has no more independent columns than rows.
            _ => Ok(system.ridges.iter().filter(|&&ridge| ridge <= DEPENDENT).count()
                <= system.hessian.rank_bound()),
        }
    }

    fn choose_form(&mut self, system: System) -> Result<()> {
        let (hessian, size) = (system.hessian, system.active.len());
        // A Gram matrix has been paid for already, and is the greater part of a factor's price.
        let (n_rows, sparse) = (hessian.n_rows(), hessian.is_sparse() && hessian.gram().is_none());
        let affordable = |size: usize| {
            hessian.context.affords(size, size) && (!sparse || size <= self.sparse_factor_limit)
        };
        let aspect = match (self.purpose, &self.state) {
            (Purpose::OnRows, _) => 1.0,
            (_, State::RowSpace(_)) => LEAVE_ROW_SPACE,
            _ => ENTER_ROW_SPACE,
        };
        if let Some(n) = n_rows.filter(|&n| size as f64 > aspect * n as f64 && affordable(n)) {
            if !matches!(self.state, State::RowSpace(_)) {
                self.state = State::RowSpace(RowSpace::new(n)?);
            }
        } else if hessian.has_blocks() && (affordable(size) || n_rows.is_none()) {
            if !matches!(self.state, State::Primal(_)) {
                let damping = if self.purpose == Purpose::Rounds { DEPENDENT } else { 0.0 };
                self.state = State::Primal(Primal::new(damping)?);
            }
        } else {
            self.state = State::MatrixFree;
        }
        Ok(())
    }

    fn solve_matrix_free(&mut self, system: System, rhs: &[f64], tolerance: f64) -> Result<Solved> {
        let System { hessian, active, ridges } = system;
        let precondition =
            |v: &mut [f64]| v.iter_mut().zip(ridges).for_each(|(v, ridge)| *v /= 1.0 + ridge);
        let apply = |v: &[f64], _: &[f64], out: &mut [f64]| {
            hessian.times_by_rows(active, active, v, out)?;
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
            SPARE_ITERATIONS + (2 * active.len()).min(MOST_ITERATIONS),
            precondition,
            apply,
        )?;

        // Rent until the rent has come to the price: then a factor takes over, for a while.
        if let Some(columns) = hessian.sparse_columns() {
            let extent = Extent::of(LaneColumns::Sparse(columns, 1), active);
            self.overspent += extent.iterations(outcome.iterations);
            self.cost_with_factor = extent.lambdas_with_factor(1);
            if self.overspent > self.cost_with_factor + extent.new_factor() {
                self.allow_factor(extent);
            }
        }
        Ok(Solved { direction: outcome.solution, curvature: None, iterations: outcome.iterations })
    }
}
