//! Unpenalised columns that depend on each other, such as a full set of dummies.
//!
//! The solvers get an independent choice of them, with the others pinned to 0. Each solution then
//! moves along the null space to its least norm, which no choice or order of columns can change.

use super::{Restricted, WorkingSet};
use crate::error::Result;
use crate::hessian::policy::affords_factor;
use crate::linalg::kernels::{axpy, dot, max_abs};
use crate::penalty::{Level, Term, clamp};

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
    /// Among the columns that `is_free` picks, which `restricted` must have.
    pub fn of(restricted: &Restricted, is_free: impl Fn(&Term) -> bool) -> Result<Self> {
        let objective = restricted.objective;
        let columns = objective.columns_where(|term| is_free(term) && term.is_unbounded());
        if columns.len() < 2 || !affords_factor(columns.len(), columns.len(), &restricted.context) {
            return Ok(Self::default());
        }
        let dependence = restricted.dependence(&columns, false)?;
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
        for &j in &self.pinned {
            let slopes = set.slopes_of(j);
            set.terms[slopes].fill(Term::pinned(0.0));
        }
    }

    /// Gives `beta` the least norm that its fit allows.
    pub fn shorten(&self, set: &WorkingSet, beta: &mut [f64]) {
        if self.basis.is_empty() {
            return;
        }
        for output in 0..set.outputs {
            let places =
                self.columns.iter().map(|&j| set.slopes_of(j).start + output).zip(&self.units);
            let mut slopes: Vec<f64> = places.clone().map(|(k, unit)| beta[k] / unit).collect();
            self.remove_null_part(&mut slopes);
            places.zip(slopes).for_each(|((k, unit), slope)| beta[k] = slope * unit);
        }
    }

    fn remove_null_part(&self, vector: &mut [f64]) {
        self.basis.iter().for_each(|direction| axpy(-dot(direction, vector), direction, vector));
    }
}

/// For a loss that sees only the differences between a column's slopes: shifts those of each column to
/// mean 0, wherever that is best for the penalty, or there is none. A lasso's are best at any median,
/// and go to the middle one only at the end, since that takes more of them off 0.
pub fn centre_outputs(set: &WorkingSet, level: Level, beta: &mut [f64], is_final: bool) {
    let columns = (0..).step_by(set.outputs).zip(beta.chunks_mut(set.outputs));
    for (first, slopes) in columns.filter(|(_, slopes)| slopes.iter().any(|&slope| slope != 0.0)) {
        let term = set.terms[first].at(level);
        let shift = match term.l1 == 0.0 || set.blocks.of(first).is_some() {
            true => slopes.iter().sum::<f64>() / slopes.len() as f64,
            false if is_final && term.l2 == 0.0 => median(slopes),
            false => continue,
        };
        let shift = slopes
            .iter()
            .fold(shift, |shift, slope| clamp(shift, slope - term.upper, slope - term.lower));
        slopes.iter_mut().for_each(|slope| *slope = clamp(*slope - shift, term.lower, term.upper));
    }
}

pub(super) fn median(values: &[f64]) -> f64 {
    let mut sorted = values.to_vec();
    sorted.sort_by(f64::total_cmp);
    sorted[(sorted.len() - 1) / 2].midpoint(sorted[sorted.len() / 2])
}
