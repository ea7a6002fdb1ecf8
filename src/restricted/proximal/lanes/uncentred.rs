//! Sparse columns for several outputs, with the intercepts' column first.
//!
//! Eliminating K intercepts would tie every slope to every class. So they are slopes like any other,
//! and take up the centring: `b₀ − shifts · β` stands for `b₀`.

use crate::error::Result;
use crate::linalg::{CentredSparse, LaneColumns};
use crate::restricted::WorkingSet;
use crate::runtime::memory::{grow, zeros};

const WHAT: &str = "a copy of the columns in use";

pub struct Uncentred<'z> {
    centred: CentredSparse<'z>,
    starts: Vec<usize>,
    rows: Vec<u32>,
    values: Vec<f64>,
    no_shifts: Vec<f64>,
    outputs: usize,
    intercepts: usize,
}

impl<'z> Uncentred<'z> {
    pub fn new(z: CentredSparse<'z>, set: &WorkingSet) -> Result<Self> {
        let unit = if set.intercepts > 0 { z.unit } else { &[] };
        let (mut rows, mut values) = (Vec::new(), Vec::new());
        grow(&mut rows, unit.len() + z.rows.len(), WHAT)?;
        grow(&mut values, unit.len() + z.rows.len(), WHAT)?;
        rows.extend((0..unit.len() as u32).chain(z.rows.iter().copied()));
        values.extend(unit.iter().chain(z.values));
        let mut starts = vec![0; usize::from(set.intercepts > 0)];
        starts.extend(z.starts.iter().map(|start| unit.len() + start));
        let (no_shifts, outputs, intercepts) =
            (zeros(set.len(), WHAT)?, set.outputs, set.intercepts);
        Ok(Self { centred: z, starts, rows, values, no_shifts, outputs, intercepts })
    }

    pub fn columns(&self) -> LaneColumns<'_> {
        let Self { starts, rows, values, no_shifts: shifts, .. } = self;
        let z =
            CentredSparse { starts, rows, values, shifts, unit: self.centred.unit, centred: false };
        LaneColumns::Sparse(z, self.outputs)
    }

    /// From the working set's slopes to those of these columns.
    pub fn uncentre(&self, beta: &mut [f64]) {
        self.shift_intercepts(-1.0, beta);
    }

    /// And back, with their gradient.
    pub fn centre(&self, beta: &mut [f64], gradient: &mut [f64]) {
        self.shift_intercepts(1.0, beta);
        let (intercepts, slopes) = gradient.split_at_mut(self.intercepts);
        for (slopes, shift) in slopes.chunks_mut(self.outputs).zip(self.centred.shifts) {
            slopes.iter_mut().zip(&*intercepts).for_each(|(slope, own)| *slope -= shift * own);
        }
    }

    fn shift_intercepts(&self, sign: f64, beta: &mut [f64]) {
        let (intercepts, slopes) = beta.split_at_mut(self.intercepts);
        for (slopes, shift) in slopes.chunks(self.outputs).zip(self.centred.shifts) {
            intercepts.iter_mut().zip(slopes).for_each(|(own, slope)| *own += sign * shift * slope);
        }
    }
}
