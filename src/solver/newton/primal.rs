//! The system in its own form, by a Cholesky factor that follows the active set.
//!
//! The factor keeps the ridge weights that it was made with. When they have moved on, it serves as
//! a preconditioner: the true matrix is the factored one plus a diagonal, so an iteration costs one
//! solve and no product.

use std::ops::Range;

use faer::MatMut;

use super::{ALWAYS_FACTOR, DEPENDENT, Solved, System, factoring_cost};
use crate::error::{Error, Result};
use crate::linalg::{Cholesky, conjugate_gradients};

const NOT_ACTIVE: usize = usize::MAX;
/// Ridge weights fall along a path, so a factor made for smaller ones lasts twice as long.
const FORESIGHT: f64 = 0.8;
/// Iterations that even a fresh factor with foresight takes, and that a stale one may take beyond
/// the cost of a new one.
const FRESH_ITERATIONS: usize = 2;
const SPARE_ITERATIONS: usize = 8;
/// Removing more than one row in this many costs more than factoring again.
const ROWS_PER_REMOVAL: usize = 8;
/// What the damping grows by, each time that rounding makes the matrix indefinite.
const DAMPING_GROWTH: f64 = 10.0;

pub struct Primal {
    factor: Cholesky,
    /// The working set's place, and the ridge weight, of each row of the factor.
    members: Vec<usize>,
    factored_ridges: Vec<f64>,
    /// Where each of the working set's places stands in the system being solved.
    positions: Vec<usize>,
    /// The least ridge weight, which makes a singular system solvable.
    damping: f64,
    /// Iterations that a fresh factor would have saved.
    wasted: usize,
}

impl Primal {
    pub fn new(damping: f64) -> Result<Self> {
        let (members, factored_ridges, positions) = (Vec::new(), Vec::new(), Vec::new());
        Ok(Self {
            factor: Cholesky::new()?,
            members,
            factored_ridges,
            positions,
            damping,
            wasted: 0,
        })
    }

    pub fn solve(&mut self, system: System, rhs: &[f64], tolerance: f64) -> Result<Solved> {
        let (size, cost) = (rhs.len(), factoring_cost(rhs.len()));
        let exact = tolerance == 0.0 || size <= ALWAYS_FACTOR;
        let renew = exact || 2 * self.wasted >= cost;
        self.follow(system, renew, if renew && !exact { FORESIGHT } else { 1.0 })?;

        let mut solution: Vec<f64> = self.members.iter().map(|&k| rhs[self.positions[k]]).collect();
        let (mut residual, mut iterations) = (vec![0.0; size], 1);
        if self.is_stale(system) {
            let excess: Vec<f64> = self
                .ridges(system)
                .zip(&self.factored_ridges)
                .map(|(now, then)| now - then)
                .collect();
            let apply = |v: &[f64], factored: &[f64], out: &mut [f64]| {
                out.iter_mut()
                    .zip(factored)
                    .zip(excess.iter().zip(v))
                    .for_each(|((out, f), (e, v))| *out = f + e * v);
                system.hessian.context.check()
            };
            let outcome = conjugate_gradients(
                &solution,
                tolerance,
                cost + SPARE_ITERATIONS,
                |v| self.factor.solve(v),
                apply,
            )?;
            if !outcome.converged {
                let exact = self.solve(system, rhs, 0.0)?;
                return Ok(Solved { iterations: outcome.iterations + 1, ..exact });
            }
            (solution, residual, iterations) =
                (outcome.solution, outcome.residual, outcome.iterations);
            self.wasted += iterations.saturating_sub(FRESH_ITERATIONS);
        } else {
            self.factor.solve(&mut solution);
        }
        let (mut direction, mut curvature) = (vec![0.0; size], rhs.to_vec());
        for (row, (&k, ridge)) in self.members.iter().zip(self.ridges(system)).enumerate() {
            direction[self.positions[k]] = solution[row];
            curvature[self.positions[k]] -= residual[row] + ridge * solution[row];
        }
        Ok(Solved { direction, curvature: Some(curvature), iterations })
    }

    /// The squared pivot of the system's last column, or 0 if it has none.
    pub fn last_pivot(&mut self, system: System) -> Result<f64> {
        let others = system.active.len() - 1;
        self.follow(
            System { active: &system.active[..others], ridges: &system.ridges[..others], ..system },
            true,
            1.0,
        )?;
        let appended = self.append(system, &[others], 1.0)?;
        Ok(if appended { self.factor.last_pivot() - self.damping } else { 0.0 })
    }

    /// The system's ridge weights, in the factor's order.
    fn ridges(&self, system: System) -> impl Iterator<Item = f64> {
        self.members.iter().map(move |&k| system.ridges[self.positions[k]].max(self.damping))
    }

    fn is_stale(&self, system: System) -> bool {
        !self.ridges(system).eq(self.factored_ridges.iter().copied())
    }

    /// Makes the factor's rows those of `system`. With `renew`, a stale factor is made again, for
    /// `foresight` times the ridge weights.
    fn follow(&mut self, system: System, renew: bool, foresight: f64) -> Result<()> {
        self.positions.clear();
        self.positions.resize(system.hessian.len(), NOT_ACTIVE);
        system.active.iter().enumerate().for_each(|(position, &k)| self.positions[k] = position);

        let gone: Vec<usize> = (0..self.members.len())
            .filter(|&row| self.positions[self.members[row]] == NOT_ACTIVE)
            .collect();
        for &row in gone.iter().rev() {
            self.members.remove(row);
            self.factored_ridges.remove(row);
        }
        let stale = renew && self.is_stale(system);
        // The factor's order puts old members first, which are the least likely to leave.
        let mut known = vec![false; system.active.len()];
        let mut order: Vec<usize> = self.members.iter().map(|&k| self.positions[k]).collect();
        order.iter().for_each(|&position| known[position] = true);
        order.extend((0..known.len()).filter(|&position| !known[position]));

        if stale || gone.len() > 2 + self.members.len() / ROWS_PER_REMOVAL {
            self.clear()?;
        } else {
            for group in gone.rchunks(Cholesky::MOST_REMOVED) {
                self.factor.remove(group)?;
                system.hessian.context.check()?;
            }
        }
        while !self.append(
            system,
            &order[self.members.len()..],
            if stale { foresight } else { 1.0 },
        )? {
            self.damping = (DAMPING_GROWTH * self.damping).max(DEPENDENT / DAMPING_GROWTH);
            if self.damping > 1.0 {
                return Err(Error::Invalid(
                    "the Gram matrix of x is not positive semi-definite".into(),
                ));
            }
            self.clear()?;
        }
        Ok(())
    }

    /// Appends the columns at these `positions` of the system, unless they make it singular.
    fn append(&mut self, system: System, positions: &[usize], foresight: f64) -> Result<bool> {
        let old = self.members.len();
        self.members.extend(positions.iter().map(|&i| system.active[i]));
        self.factored_ridges
            .extend(positions.iter().map(|&i| (foresight * system.ridges[i]).max(self.damping)));
        let (members, ridges) = (&self.members, &self.factored_ridges);
        let appended = self.factor.append(
            positions.len(),
            |rows: Range<usize>, columns: Range<usize>, mut out: MatMut<f64>| {
                system.hessian.block(
                    &members[rows.clone()],
                    &members[columns.clone()],
                    out.as_mut(),
                )?;
                if rows == columns {
                    ridges[rows].iter().enumerate().for_each(|(i, ridge)| out[(i, i)] += ridge);
                }
                Ok(())
            },
            &system.hessian.context,
        )?;
        if !appended {
            self.members.truncate(old);
            self.factored_ridges.truncate(old);
        }
        Ok(appended)
    }

    fn clear(&mut self) -> Result<()> {
        self.members.clear();
        self.factored_ridges.clear();
        self.wasted = 0;
        self.factor.truncate(0)
    }
}
