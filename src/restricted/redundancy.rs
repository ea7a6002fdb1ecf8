//! Unpenalised columns that depend on each other, such as a full set of dummies.
//!
//! The solvers get an independent choice of them, with the others pinned to 0. Each solution then
//! moves along the null space to its least norm, which no choice or order of columns can change.

use super::{Restricted, WorkingSet};
use crate::error::Result;
use crate::hessian::policy::affords_factor;
use crate::linalg::kernels::{axpy, dot, max_abs};
use crate::penalty::Term;

#[derive(Default)]
pub struct Redundancy {
    pub pinned: Vec<usize>,
    /// The unpenalised columns without bounds, and the slope that counts as 1 in the norm for each.
    columns: Vec<usize>,
    units: Vec<f64>,
    /// An orthonormal basis of their null space, in those units.
    basis: Vec<Vec<f64>>,
}

impl Redundancy {
    /// `restricted` must have the unpenalised columns.
    pub fn of(restricted: &Restricted) -> Result<Self> {
        let objective = restricted.objective;
        let columns = objective.columns_where(|term| term.is_unpenalised() && term.is_unbounded());
        if columns.len() < 2 || !affords_factor(columns.len(), columns.len(), &restricted.context) {
            return Ok(Self::default());
        }
        let dependence = restricted.dependence(&restricted.set.places(&columns))?;
        let units = columns.iter().map(|&j| objective.norm_units[j]).collect();
        let mut this = Self { columns, units, ..Self::default() };
        for (redundant, mut direction) in dependence.map_or(Vec::new(), |found| found.exact) {
            restricted.context.check()?;
            direction.iter_mut().zip(&this.units).for_each(|(w, unit)| *w /= unit);
            // Twice is enough for Gram-Schmidt; scaling first keeps the squares finite.
            for _ in 0..2 {
                let largest = max_abs(&direction);
                direction.iter_mut().for_each(|w| *w /= largest);
                this.remove_null_part(&mut direction);
            }
            let length = dot(&direction, &direction).sqrt();
            this.basis.push(direction.iter().map(|w| w / length).collect());
            this.pinned.push(this.columns[redundant]);
        }
        Ok(this)
    }

    pub fn pin(&self, set: &mut WorkingSet) {
        set.places(&self.pinned).into_iter().for_each(|k| set.terms[k] = Term::pinned(0.0));
    }

    /// Gives `beta` the least norm that its fit allows.
    pub fn shorten(&self, set: &WorkingSet, beta: &mut [f64]) {
        if self.basis.is_empty() {
            return;
        }
        let places = set.places(&self.columns);
        let mut slopes: Vec<f64> =
            places.iter().zip(&self.units).map(|(&k, unit)| beta[k] / unit).collect();
        self.remove_null_part(&mut slopes);
        places
            .iter()
            .zip(slopes)
            .zip(&self.units)
            .for_each(|((&k, slope), unit)| beta[k] = slope * unit);
    }

    fn remove_null_part(&self, vector: &mut [f64]) {
        self.basis.iter().for_each(|direction| axpy(-dot(direction, vector), direction, vector));
    }
}
