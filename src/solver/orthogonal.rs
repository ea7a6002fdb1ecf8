//! The active-set method on a QR factorisation, for nearly collinear columns.
//!
//! A Gram matrix squares the condition number; this never forms one. As in Lawson and Hanson's
//! non-negative least squares (1974), it keeps `T = Qᵀ[Z u]`, with the ridge as extra rows and the
//! active columns reflected into a triangle U. With t the last column of T, cut where U ends, and σ
//! the signs of the active slopes, their minimiser and its residual are
//!
//! ```text
//! q = U⁻ᵀ(k∘σ)        β = U⁻¹(t_above − q)        Qᵀr = (q, t_below)
//! ```
//!
//! so the residual, and with it every gradient, comes without cancellation however large β is.

use std::ops::Range;

use super::{Attempt, Batch, Method, Point, Route, Steps};
use crate::error::Result;
use crate::linalg::Matrix;
use crate::linalg::kernels::{axpy, dot};
use crate::penalty::{Piece, Term, at_level};

/// An entrant would lower the objective by `(violation / pivot)²/2`, so under this ratio it is left.
const NEGLIGIBLE_GAIN: f64 = 1e-13;
/// The relative error of a gradient's part from q.
const ROUNDING: f64 = 16.0 * f64::EPSILON;
/// The method is finite, but rounding could make it cycle: it gives up after this many changes.
const CHANGES_PER_COLUMN: usize = 20;
const SPARE_CHANGES: usize = 100;

pub struct Orthogonal {
    /// A QR root of `[Z u]` on the working set.
    pub root: Matrix,
    /// How far rounding can have moved each column.
    pub rounding: Vec<f64>,
}

#[derive(Clone, Copy, PartialEq)]
enum Role {
    Active,
    Resting,
    /// Of no use as things stand, and ignored until an active column leaves.
    LeftOut,
}

struct Tableau<'t> {
    terms: &'t [Term],
    rounding: &'t [f64],
    /// T, of which the first `used` rows count. t is the response less the fit of the resting slopes.
    matrix: Matrix,
    used: usize,
    beta: Vec<f64>,
    roles: Vec<Role>,
    /// A column gets its ridge row when it first enters.
    has_ridge_row: Vec<bool>,
    active: Vec<usize>,
    pieces: Vec<Piece>,
    /// The largest rounding that a dependence was put down to.
    noise: f64,
}

impl Method for Orthogonal {
    fn solve(&mut self, batch: &mut Batch) -> Result<Vec<Attempt>> {
        let (goal, context) = (&batch.goals[0], &batch.quadratic.hessian.context);
        let terms = at_level(batch.unit_terms, goal.level);
        let mut start = goal.guess.clone().unwrap_or_else(|| batch.trail.last.beta.clone());
        start.resize(terms.len(), 0.0);
        let mut tableau = Tableau::new(self, &terms, &start)?;
        for (k, term) in terms.iter().enumerate().filter(|&(k, term)| term.is_free(start[k])) {
            context.check()?;
            if tableau.dependence(k).is_none() {
                tableau.enter(k, term.piece(start[k], 0.0), start[k]);
            }
        }
        let (mut steps, mut exact_to, mut entrant) = (Steps::default(), None, None);
        while steps.outer < SPARE_CHANGES + CHANGES_PER_COLUMN * terms.len() {
            context.check()?;
            steps += Steps { outer: 1, inner: 1 };
            let (direction, residual) = tableau.newton_step();
            if let Some((length, member)) = tableau.advance(&direction, 1.0) {
                // An entrant that turns straight back was let in by rounding.
                let bounced = length == 0.0 && entrant.take() == Some(tableau.active[member]);
                tableau.drop(member, bounced);
            } else if let Some((k, violation)) = tableau.worst_violator(&residual) {
                tableau.admit(k, violation, &residual);
                entrant = Some(k);
            } else {
                exact_to = Some(tableau.noise);
                break;
            }
        }
        let point = Point::without_gradient(goal.level, tableau.beta);
        Ok(vec![Attempt { point, steps, route: Route::Orthogonal, exact_to }])
    }
}

impl<'t> Tableau<'t> {
    /// With no active columns: the slopes that are free in `start` are 0, and the others as there.
    fn new(method: &'t Orthogonal, terms: &'t [Term], start: &[f64]) -> Result<Self> {
        let (used, width) = (method.root.rows(), terms.len());
        let ridge_rows = terms.iter().filter(|term| term.l2 > 0.0).count();
        let mut matrix = Matrix::zeros(used + ridge_rows, width + 1, "a QR factorisation")?;
        matrix.view_mut().get_mut(..used, ..).copy_from(method.root.view());
        let mut tableau = Self {
            terms,
            rounding: &method.rounding,
            matrix,
            used,
            beta: vec![0.0; width],
            roles: vec![Role::Resting; width],
            has_ridge_row: vec![false; width],
            active: Vec::new(),
            pieces: Vec::new(),
            noise: 0.0,
        };
        for k in (0..width).filter(|&k| !terms[k].is_free(start[k])) {
            tableau.beta[k] = start[k];
            tableau.add_to_response(k, -start[k]);
        }
        Ok(tableau)
    }

    fn column(&self, k: usize) -> &[f64] {
        &self.matrix.col(k)[..self.used]
    }

    fn add_to_response(&mut self, k: usize, weight: f64) {
        let (column, last) = (self.column(k).to_vec(), self.terms.len());
        axpy(weight, &column, &mut self.matrix.col_mut(last)[..self.used]);
    }

    /// The ridge weight of column k that T does not hold yet.
    fn outside_ridge(&self, k: usize) -> f64 {
        if self.has_ridge_row[k] { 0.0 } else { self.terms[k].l2 }
    }

    /// The length of the part of column k outside the span of the active ones.
    fn pivot(&self, k: usize) -> f64 {
        let below = &self.column(k)[self.active.len()..];
        (dot(below, below) + self.outside_ridge(k)).sqrt()
    }

    /// Overwrites `x` with `U⁻¹x`.
    fn back_substitute(&self, x: &mut [f64]) {
        for (i, &k) in self.active.iter().enumerate().rev() {
            x[i] /= self.column(k)[i];
            axpy(-x[i], &self.column(k)[..i], &mut x[..i]);
        }
    }

    /// The step to the minimiser on the active pieces, and the residual there.
    fn newton_step(&self) -> (Vec<f64>, Vec<f64>) {
        let response = self.column(self.terms.len());
        let mut residual = response.to_vec();
        for (i, (&k, piece)) in self.active.iter().zip(&self.pieces).enumerate() {
            let column = self.column(k);
            residual[i] =
                (piece.sign * self.terms[k].l1 - dot(&column[..i], &residual[..i])) / column[i];
        }
        let mut step: Vec<f64> =
            (0..self.active.len()).map(|i| response[i] - residual[i]).collect();
        self.back_substitute(&mut step);
        step.iter_mut().zip(&self.active).for_each(|(step, &k)| *step -= self.beta[k]);
        (step, residual)
    }

    /// The first active slope to meet the end of its piece within `length` along `direction`.
    fn first_crossing(&self, direction: &[f64], length: f64) -> Option<(f64, f64, usize)> {
        let reach = |i: usize| self.pieces[i].reach(self.beta[self.active[i]], direction[i]);
        let crossings = (0..direction.len()).map(|i| (reach(i).0.max(0.0), reach(i).1, i));
        crossings.filter(|crossing| crossing.0 < length).min_by(|a, b| a.0.total_cmp(&b.0))
    }

    /// Moves by `length` along `direction`, or returns how far it got and which member stopped it.
    fn advance(&mut self, direction: &[f64], length: f64) -> Option<(f64, usize)> {
        let crossing = self.first_crossing(direction, length);
        let length = crossing.map_or(length, |crossing| crossing.0);
        for ((&k, piece), d) in self.active.iter().zip(&self.pieces).zip(direction) {
            self.beta[k] = piece.clamp(self.beta[k] + length * d);
        }
        let (_, end, member) = crossing?;
        self.beta[self.active[member]] = end;
        Some((length, member))
    }

    /// The KKT violation of resting slope k, where the rows of `residual` are all that count.
    fn violation(&self, k: usize, residual: &[f64]) -> f64 {
        let term = Term { l2: self.outside_ridge(k), ..self.terms[k] };
        term.violation(self.beta[k], dot(&self.column(k)[..residual.len()], residual))
    }

    fn worst_violator(&self, residual: &[f64]) -> Option<(usize, f64)> {
        let q = &residual[..self.active.len()];
        let rounding = ROUNDING * dot(q, q).sqrt();
        (0..self.terms.len())
            .filter(|&k| self.roles[k] == Role::Resting)
            .map(|k| (k, self.violation(k, residual)))
            .filter(|&(k, violation)| {
                let excess = violation.abs() - rounding - ROUNDING * self.terms[k].l1;
                excess > 0.0 && excess > NEGLIGIBLE_GAIN * self.pivot(k)
            })
            .max_by(|a, b| a.1.abs().total_cmp(&b.1.abs()))
    }

    /// Column k as a combination of the active ones, if it is one to within their rounding.
    fn dependence(&mut self, k: usize) -> Option<Vec<f64>> {
        let mut combination = self.column(k)[..self.active.len()].to_vec();
        self.back_substitute(&mut combination);
        let others =
            combination.iter().zip(&self.active).map(|(a, &j)| (a * self.rounding[j]).powi(2));
        let noise = (others.sum::<f64>() + self.rounding[k].powi(2)).sqrt();
        (self.pivot(k) <= noise).then(|| {
            self.noise = self.noise.max(self.pivot(k));
            combination
        })
    }

    /// Lets a violator in. One that depends on the active columns cannot change the fit: it can only
    /// take over from one of them, if that lowers the penalty.
    fn admit(&mut self, k: usize, violation: f64, residual: &[f64]) {
        let (term, beta) = (self.terms[k], self.beta[k]);
        let Some(combination) = self.dependence(k) else {
            return self.enter(k, term.piece(beta, violation), beta);
        };
        let violation = self.violation(k, &residual[..self.active.len()]);
        let (piece, way) = (term.piece(beta, violation), violation.signum());
        let direction: Vec<f64> = combination.iter().map(|a| -way * a).collect();
        let (reach, end) = piece.reach(beta, way);
        let thresholds = self.active.iter().map(|&j| self.terms[j].l1 * self.rounding[j]);
        let doubt: f64 = thresholds.zip(&combination).map(|(k, a)| k * (1.0 + a.abs())).sum();
        let is_endless = reach.is_infinite() && self.first_crossing(&direction, reach).is_none();
        if violation.abs() <= doubt || is_endless {
            self.roles[k] = Role::LeftOut;
            return;
        }
        let crossing = self.advance(&direction, reach);
        let moved = crossing.map_or(end, |(length, _)| beta + way * length);
        if let Some((_, member)) = crossing {
            self.drop(member, false);
        }
        if crossing.is_some() && self.dependence(k).is_none() {
            self.enter(k, piece, moved);
        } else {
            self.add_to_response(k, beta - moved);
            self.beta[k] = moved;
        }
    }

    /// Makes resting slope k active, at `value`.
    fn enter(&mut self, k: usize, piece: Piece, value: f64) {
        self.add_to_response(k, self.beta[k]);
        if self.outside_ridge(k) > 0.0 {
            self.matrix.col_mut(k)[self.used] = self.terms[k].l2.sqrt();
            self.has_ridge_row[k] = true;
            self.used += 1;
        }
        self.reflect(k, self.active.len()..self.used);
        (self.beta[k], self.roles[k]) = (value, Role::Active);
        self.active.push(k);
        self.pieces.push(piece);
    }

    /// Brings an active slope to rest where it is. One that `bounced` off its own entry stays out.
    fn drop(&mut self, member: usize, bounced: bool) {
        let k = self.active.remove(member);
        self.pieces.remove(member);
        if !bounced {
            self.roles
                .iter_mut()
                .filter(|role| **role == Role::LeftOut)
                .for_each(|role| *role = Role::Resting);
        }
        self.roles[k] = if bounced { Role::LeftOut } else { Role::Resting };
        self.add_to_response(k, -self.beta[k]);
        (member..self.active.len()).for_each(|i| self.reflect(self.active[i], i..i + 2));
    }

    /// The Householder reflection of `rows` that leaves column k only the first of them.
    fn reflect(&mut self, k: usize, rows: Range<usize>) {
        let mut normal = self.column(k)[rows.clone()].to_vec();
        let diagonal = -dot(&normal, &normal).sqrt().copysign(normal[0]);
        normal[0] -= diagonal;
        let scale = (diagonal * normal[0]).recip();
        for j in 0..self.matrix.columns() {
            let column = &mut self.matrix.col_mut(j)[rows.clone()];
            axpy(scale * dot(&normal, column), &normal, column);
        }
        let column = &mut self.matrix.col_mut(k)[rows];
        column.fill(0.0);
        column[0] = diagonal;
    }
}
