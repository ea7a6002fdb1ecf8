//! Sparse columns of Z, each held as a sparse vector less a multiple of √ω.

use std::ops::Range;

use faer::reborrow::ReborrowMut;
use faer::{MatMut, MatRef};

use super::{Columns, Csc, Design, Pick};
use crate::error::Result;
use crate::linalg::kernels::{axpy, dot, vectorized};
use crate::linalg::{LINE, Matrix, reserve, row_bands};
use crate::runtime::READ_COST;

pub(super) struct SparseColumns<'a> {
    x: &'a Csc<'a>,
    design: &'a Design<'a>,
    starts: Vec<usize>,
    rows: Vec<u32>,
    values: Vec<f64>,
    shifts: Vec<f64>,
}

/// The products of one sparse column with `LINE` vectors, whose rows lie `spacing` lines apart.
#[inline(always)]
pub(super) fn dot_lines(
    rows: &[u32],
    values: &[f64],
    lines: &[[f64; LINE]],
    spacing: usize,
) -> [f64; LINE] {
    let mut sums = [0.0; LINE];
    for (&i, value) in rows.iter().zip(values) {
        let line = &lines[i as usize * spacing];
        for k in 0..LINE {
            sums[k] += value * line[k];
        }
    }
    sums
}

impl<'a> SparseColumns<'a> {
    pub fn of(x: &'a Csc<'a>, design: &'a Design<'a>) -> Self {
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

impl Columns for SparseColumns<'_> {
    fn push(&mut self, columns: &[usize]) -> Result<()> {
        for &j in columns {
            let (scaling, root_weights) = (&self.design.scaling[j], &self.design.root_weights);
            self.x.with_column(j, scaling, |rows, values, centre| {
                if self.values.len() + values.len() > self.values.capacity() {
                    reserve(
                        3 * (self.values.len() + values.len()),
                        "a copy of the columns in use",
                    )?;
                }
                self.rows.extend(rows);
                let scaled = rows
                    .iter()
                    .zip(values)
                    .map(|(&i, v)| v * scaling.factor * root_weights[i as usize]);
                self.values.extend(scaled);
                self.shifts.push(centre * scaling.factor);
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
            let sum: f64 =
                rows.iter().zip(values).map(|(&i, value)| value * vector[i as usize]).sum();
            *out = sum - self.shifts[k] * mean;
        }
        Ok(())
    }

    fn subtract_fits(&self, betas: MatRef<f64>, out: &mut Matrix) -> Result<()> {
        (0..betas.ncols()).try_for_each(|k| {
            self.add(betas.col(k).iter().map(|beta| -beta).enumerate(), out.col_mut(k));
            self.design.context.check()
        })
    }

    fn gram(&self, left: Pick, right: Pick, out: MatMut<f64>) -> Result<()> {
        let work = self.values.len() * right.len() * READ_COST / LINE;
        self.design.context.map(
            work,
            row_bands(out.transpose_mut(), 8 * LINE),
            |(band, out)| {
                let mut scattered =
                    Matrix::zeros(LINE, self.design.response.len(), "a Gram block")?;
                let lines = scattered.data_mut().as_chunks_mut::<LINE>().0;
                for (part, mut out) in row_bands(out, LINE) {
                    let group = right.slice(band.clone()).slice(part);
                    let scatter = |lines: &mut [[f64; LINE]], scale: f64| {
                        for (lane, k) in group.iter().enumerate() {
                            let (rows, values) = self.column(k);
                            rows.iter()
                                .zip(values)
                                .for_each(|(&i, value)| lines[i as usize][lane] = scale * value);
                        }
                    };
                    scatter(lines, 1.0);
                    vectorized(
                        #[inline(always)]
                        || {
                            for (at, k) in left.iter().enumerate() {
                                let (rows, values) = self.column(k);
                                let sums = dot_lines(rows, values, lines, 1);
                                // Each sparse part has the product `shift` with √ω, which has length 1.
                                for (lane, other) in group.iter().enumerate() {
                                    out[(lane, at)] =
                                        sums[lane] - self.shifts[k] * self.shifts[other];
                                }
                            }
                        },
                    );
                    scatter(lines, 0.0);
                    self.design.context.check()?;
                }
                Ok(())
            },
        )?;
        Ok(())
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
