//! λ = 0 without bounds: the least squares slopes of minimum norm, which no other method gives.

use super::{Attempt, Batch, Method, Point, Route, Steps};
use crate::design::Rows;
use crate::error::Result;
use crate::hessian::policy::{affords_factor, pays_to_densify};
use crate::linalg::{conjugate_gradients, minimum_norm};
use crate::penalty::Term;
use crate::runtime::Context;
use crate::storage::Pick;

/// What rounding does to the columns of a root that was taken from a Gram matrix.
const GRAM_ROUNDING: f64 = 1e-6;
/// Where conjugate gradients stop: near the rounding floor, or else after so many iterations.
const TOLERANCE: f64 = 1e-14;
const MAX_ITERATIONS: usize = 5000;

pub struct LeastSquares<'a> {
    /// The usable columns.
    pub rows: Rows<'a>,
    /// For each of them: its place, and the slope that counts as 1 in the norm.
    pub places: Vec<usize>,
    pub norm_units: Vec<f64>,
    /// How far rounding can have moved each; `None` if the rows stand in for a Gram matrix.
    pub rounding: Option<Vec<f64>>,
}

impl LeastSquares<'_> {
    pub fn applies(terms: &[Term]) -> bool {
        terms.iter().all(|term| term.is_pinned() || term.is_unbounded())
    }

    /// By QR with pivoting. The columns are scaled to equal rounding, so that one threshold on the
    /// pivots finds the rank.
    fn by_qr(&self, at: &[usize], context: &Context) -> Result<Vec<f64>> {
        let (p, mut root) = (at.len(), self.rows.root(Pick::List(at), context)?);
        let Some(rounding) = &self.rounding else {
            return minimum_norm(root, self.norm_units.clone(), GRAM_ROUNDING, context);
        };
        let least = rounding.iter().copied().fold(f64::INFINITY, f64::min);
        let trust: Vec<f64> = rounding.iter().map(|rounding| least / rounding).collect();
        (0..p).for_each(|j| root.col_mut(j).iter_mut().for_each(|entry| *entry *= trust[j]));
        let units = self.norm_units.iter().zip(&trust).map(|(unit, trust)| unit / trust).collect();
        let scaled = minimum_norm(root, units, 2.0 * least * (p as f64).sqrt(), context)?;
        Ok(scaled.iter().zip(trust).map(|(slope, trust)| slope * trust).collect())
    }

    /// From 0, conjugate gradients stay in the range of the preconditioned ZᵀZ: minimum norm.
    fn by_iteration(&self, at: &[usize], rhs: &[f64]) -> Result<Vec<f64>> {
        let largest = self.norm_units.iter().copied().fold(0.0, f64::max);
        let precondition = |v: &mut [f64]| {
            v.iter_mut().zip(&self.norm_units).for_each(|(v, unit)| *v *= (unit / largest).powi(2))
        };
        let apply = |v: &[f64], _: &[f64], out: &mut [f64]| {
            let mut fit = vec![0.0; self.rows.len()];
            self.rows.columns.combine(at, v, &mut fit)?;
            self.rows.columns.dots(at, &fit, out)
        };
        Ok(conjugate_gradients(rhs, TOLERANCE, MAX_ITERATIONS, precondition, apply)?.solution)
    }
}

impl Method for LeastSquares<'_> {
    fn solve(&mut self, batch: &mut Batch) -> Result<Vec<Attempt>> {
        let (hessian, n, p) = (batch.quadratic.hessian, self.rows.len(), self.places.len());
        // Stand-in rows have every column, and true ones only those that are usable.
        let at: Vec<usize> =
            if self.rounding.is_some() { (0..p).collect() } else { self.places.clone() };
        let direct = p > 0
            && pays_to_densify(&*self.rows.columns, p, false)
            && affords_factor(n.min(p), p, &hessian.context);
        let slopes = if direct {
            self.by_qr(&at, &hessian.context)?
        } else {
            let linear = batch.quadratic.linear()?;
            self.by_iteration(&at, &self.places.iter().map(|&k| linear[k]).collect::<Vec<_>>())?
        };
        let mut beta = vec![0.0; hessian.len()];
        self.places.iter().zip(slopes).for_each(|(&k, slope)| beta[k] = slope);
        let rounding = self.rounding.as_ref().filter(|_| direct);
        let exact_to = rounding.map(|rounding| rounding.iter().copied().fold(0.0, f64::max));
        let attempt = |goal: &super::Goal| Attempt {
            point: Point::without_gradient(goal.level, beta.clone()),
            steps: Steps::default(),
            route: Route::LeastSquares,
            exact_to,
        };
        Ok(batch.untried().iter().map(attempt).collect())
    }
}
