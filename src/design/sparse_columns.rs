//! Sparse columns of Z, each held as a sparse vector less a multiple of √ω.

use std::ops::Range;
use std::sync::Arc;

use faer::reborrow::ReborrowMut;
use faer::{MatMut, MatRef};

use super::{Columns, Design};
use crate::error::Result;
use crate::linalg::kernels::{axpy, dot};
use crate::linalg::summation::sum_entries;
use crate::linalg::{CentredSparse, LANES, Lanes, column, column_mut, copy_lane, side_by_side};
use crate::runtime::memory::{grow, zeros};
use crate::runtime::pieces;
use crate::storage::{Csc, Pick};

const WHAT: &str = "a copy of the columns in use";
/// So many fits take longer one by one than in lanes.
const LANES_FROM: usize = 4;

pub(super) struct SparseColumns<'a> {
    x: &'a Csc<'a>,
    design: Arc<Design<'a>>,
    starts: Vec<usize>,
    rows: Vec<u32>,
    values: Vec<f64>,
    shifts: Vec<f64>,
}

impl<'a> SparseColumns<'a> {
    pub fn of(x: &'a Csc<'a>, design: Arc<Design<'a>>) -> Self {
        Self {
            x,
            design,
            starts: vec![0],
            rows: Vec::new(),
            values: Vec::new(),
            shifts: Vec::new(),
        }
    }

    #[inline(always)]
    fn column(&self, k: usize) -> (&[u32], &[f64]) {
        let entries = self.starts[k]..self.starts[k + 1];
        (&self.rows[entries.clone()], &self.values[entries])
    }

    fn view(&self) -> CentredSparse<'_> {
        CentredSparse {
            starts: &self.starts,
            rows: &self.rows,
            values: &self.values,
            unit: &self.design.root_weights,
            shifts: &self.shifts,
            centred: self.design.centred,
        }
    }

    fn add(&self, terms: impl Iterator<Item = (usize, f64)>, out: &mut [f64]) {
        let mut shift = 0.0;
        for (k, weight) in terms.filter(|term| term.1 != 0.0) {
            let (rows, values) = self.column(k);
            rows.iter().zip(values).for_each(|(&i, value)| out[i as usize] += weight * value);
            shift += weight * self.shifts[k];
        }
        axpy(-shift, &self.design.root_weights, out);
    }
}

/// Two sums hide the latency of addition.
#[inline(always)]
fn gathered_dot(rows: &[u32], values: &[f64], vector: &[f64]) -> f64 {
    let term = |(&i, value): (&u32, &f64)| value * vector[i as usize];
    let ((rows, odd_row), (values, odd_value)) = (rows.as_chunks::<2>(), values.as_chunks::<2>());
    let mut sums = [odd_row.iter().zip(odd_value).map(term).sum(), 0.0];
    for (rows, values) in rows.iter().zip(values) {
        sums.iter_mut().zip(rows.iter().zip(values)).for_each(|(sum, entry)| *sum += term(entry));
    }
    sums[0] + sums[1]
}

impl Columns for SparseColumns<'_> {
    fn n_rows(&self) -> usize {
        self.design.root_weights.len()
    }

    fn push(&mut self, columns: &[usize]) -> Result<()> {
        for &j in columns {
            let (scaling, root_weights) = (&self.design.scaling[j], &self.design.root_weights);
            self.x.with_column(j, scaling, |rows, values, centre| {
                grow(&mut self.rows, rows.len(), WHAT)?;
                grow(&mut self.values, values.len(), WHAT)?;
                self.rows.extend(rows);
                let scaled = rows
                    .iter()
                    .zip(values)
                    .map(|(&i, v)| v * scaling.multiplier * root_weights[i as usize]);
                self.values.extend(scaled);
                self.shifts.push(centre * scaling.multiplier);
                self.starts.push(self.rows.len());
                Ok(())
            })?;
        }
        Ok(())
    }

    fn sparse_entries(&self, at: &[usize]) -> Option<usize> {
        Some(at.iter().map(|&k| self.starts[k + 1] - self.starts[k]).sum())
    }

    fn combine(&self, at: &[usize], weights: &[f64], out: &mut [f64]) -> Result<()> {
        self.add(at.iter().copied().zip(weights.iter().copied()), out);
        self.design.context.check()
    }

    fn dots(&self, at: &[usize], vector: &[f64], out: &mut [f64]) -> Result<()> {
        let mean = dot(&self.design.root_weights, vector);
        for (&k, out) in at.iter().zip(out) {
            let (rows, values) = self.column(k);
            let [sum] =
                sum_entries(rows, values, |rows, values| [gathered_dot(rows, values, vector)]);
            *out = sum - self.shifts[k] * mean;
        }
        Ok(())
    }

    fn dots_with_many(&self, at: Pick, vectors: MatRef<f64>, mut out: MatMut<f64>) -> Result<()> {
        let (at, count): (Vec<usize>, _) = (at.iter().collect(), vectors.ncols());
        if count < LANES_FROM {
            return (0..count)
                .try_for_each(|k| self.dots(&at, column(vectors, k), column_mut(out.rb_mut(), k)));
        }
        let mut all = vec![0.0; self.shifts.len()];
        for batch in pieces(0..count, LANES) {
            let lanes = side_by_side(batch.clone().map(|k| column(vectors, k)), self.n_rows())?;
            let mut dots: Vec<Lanes<f64>> = zeros(all.len(), WHAT)?;
            self.view().add_dots(&lanes, &mut dots, &self.design.context)?;
            for (lane, k) in batch.enumerate() {
                copy_lane(&dots, lane, &mut all);
                column_mut(out.rb_mut(), k).iter_mut().zip(&at).for_each(|(out, &j)| *out = all[j]);
            }
        }
        Ok(())
    }

    fn subtract_fits(&self, betas: MatRef<f64>, mut out: MatMut<f64>) -> Result<()> {
        if betas.ncols() >= LANES_FROM {
            return self.view().subtract_matrix_fits(betas, out, &self.design.context);
        }
        (0..betas.ncols()).try_for_each(|k| {
            self.add(
                betas.col(k).iter().map(|beta| -beta).enumerate(),
                column_mut(out.rb_mut(), k),
            );
            self.design.context.check()
        })
    }

    fn gram(&self, left: Pick, right: Pick, out: MatMut<f64>) -> Result<()> {
        let [left, right]: [Vec<usize>; 2] = [left, right].map(|at| at.iter().collect());
        self.view().gram(&left, &right, out, &self.design.context)
    }

    fn sparse(&self) -> Option<CentredSparse<'_>> {
        Some(self.view())
    }

    fn read(&self, range: Range<usize>, at: Pick, mut out: MatMut<f64>) -> Result<()> {
        for (place, k) in at.iter().enumerate() {
            let mut out = out.rb_mut().col_mut(place);
            let root_weights = &self.design.root_weights[range.clone()];
            out.rb_mut()
                .iter_mut()
                .zip(root_weights)
                .for_each(|(out, root)| *out = -self.shifts[k] * root);
            let (rows, values) = self.column(k);
            let first = rows.partition_point(|&i| (i as usize) < range.start);
            for (&i, value) in rows
                .iter()
                .zip(values)
                .skip(first)
                .take_while(|entry| (*entry.0 as usize) < range.end)
            {
                out[i as usize - range.start] += value;
            }
        }
        Ok(())
    }
}
