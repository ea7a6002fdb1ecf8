//! Sparse columns of Z, each held as a sparse vector less a multiple of √ω.

use std::ops::Range;

use faer::reborrow::ReborrowMut;
use faer::{MatMut, MatRef};

use super::{Columns, Csc, Design, Pick};
use crate::error::Result;
use crate::linalg::kernels::{axpy, dot};
use crate::linalg::{LaneGram, Matrix, reserve};
use crate::runtime::pieces;

pub(super) struct SparseColumns<'a> {
    x: &'a Csc<'a>,
    design: &'a Design<'a>,
    starts: Vec<usize>,
    rows: Vec<u32>,
    values: Vec<f64>,
    shifts: Vec<f64>,
}

/// Some of the columns in compressed sparse row form, with entries `(index among them, value)`.
struct ByRows {
    starts: Vec<usize>,
    entries: Vec<(usize, f64)>,
}

impl ByRows {
    fn row(&self, i: usize) -> &[(usize, f64)] {
        &self.entries[self.starts[i]..self.starts[i + 1]]
    }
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

    fn by_rows(&self, at: Pick) -> Result<ByRows> {
        let mut starts = vec![0; self.design.response.len() + 2];
        at.iter().flat_map(|k| self.column(k).0).for_each(|&i| starts[i as usize + 2] += 1);
        (2..starts.len()).for_each(|i| starts[i] += starts[i - 1]);
        let count = starts[starts.len() - 1];
        reserve(2 * count, "a copy of the columns in use")?;
        let mut entries = vec![(0, 0.0); count];
        for (place, k) in at.iter().enumerate() {
            let (rows, values) = self.column(k);
            for (&i, &value) in rows.iter().zip(values) {
                entries[starts[i as usize + 1]] = (place, value);
                starts[i as usize + 1] += 1;
            }
        }
        Ok(ByRows { starts, entries })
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

    /// Row by row, only entries that share a row are ever multiplied.
    fn gram(&self, left: Pick, right: Pick, mut out: MatMut<f64>) -> Result<()> {
        // Each sparse part has the product `shift` with √ω, which has length 1.
        for (column, k) in out.rb_mut().col_iter_mut().zip(right.iter()) {
            column
                .iter_mut()
                .zip(left.iter())
                .for_each(|(out, other)| *out = -self.shifts[k] * self.shifts[other]);
        }
        let (rights, lefts) =
            (self.by_rows(right)?, (left != right).then(|| self.by_rows(left)).transpose()?);
        for rows in pieces(0..self.design.response.len(), 64) {
            for i in rows {
                for (at, &(place, value)) in rights.row(i).iter().enumerate() {
                    let partners =
                        lefts.as_ref().map_or(&rights.row(i)[at..], |lefts| lefts.row(i));
                    partners
                        .iter()
                        .for_each(|&(other, partner)| out[(other, place)] += value * partner);
                }
            }
            self.design.context.check()?;
        }
        Ok(())
    }

    fn lane_gram(&self) -> Result<Option<LaneGram<f64>>> {
        let by_rows = self.by_rows(Pick::Run(0, self.shifts.len()))?;
        self.design.context.check()?;
        let column = |k| {
            let (rows, values) = self.column(k);
            rows.iter().zip(values).map(|(&i, &value)| (i as usize, value))
        };
        LaneGram::new(
            self.design.response.len(),
            |i| by_rows.row(i).iter().copied(),
            column,
            &self.shifts,
        )
        .map(Some)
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
