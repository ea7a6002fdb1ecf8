//! A cache-sized piece of dense x, widened to f64 and kept in the layout that x has.

use faer::{MatMut, MatRef};

use crate::error::Result;
use crate::linalg::Matrix;
use crate::linalg::kernels::{sum_abs, vectorized};

pub(crate) struct Tile {
    /// One contiguous strip per column of x, or per row if `row_major`.
    pub strips: Matrix,
    pub row_major: bool,
}

impl Tile {
    pub(super) fn new(row_major: bool) -> Result<Self> {
        Ok(Self { strips: Matrix::zeros(0, 0, "a block of x")?, row_major })
    }

    pub fn reshape(&mut self, rows: usize, columns: usize) -> Result<()> {
        self.strips.resize(0, 0)?;
        if self.row_major {
            self.strips.resize(columns, rows)
        } else {
            self.strips.resize(rows, columns)
        }
    }

    pub fn view(&self) -> MatRef<'_, f64> {
        if self.row_major { self.strips.view().transpose() } else { self.strips.view() }
    }

    pub fn view_mut(&mut self) -> MatMut<'_, f64> {
        let strips = self.strips.view_mut();
        if self.row_major { strips.transpose_mut() } else { strips }
    }

    /// False if an entry is not finite, and perhaps if they are huge.
    pub fn is_finite(&self) -> bool {
        (0..self.strips.columns()).all(|k| sum_abs(self.strips.col(k)).is_finite())
    }

    /// `out += weight · column j`, rounding both the product and the sum.
    pub fn add_column(&self, j: usize, weight: f64, out: &mut [f64]) {
        let add = |(out, value): (&mut f64, &f64)| *out += weight * value;
        match self.row_major {
            true => out
                .iter_mut()
                .zip(self.strips.data()[j..].iter().step_by(self.strips.stride()))
                .for_each(add),
            false => vectorized(
                #[inline(always)]
                || out.iter_mut().zip(self.strips.col(j)).for_each(add),
            ),
        }
    }

    /// Replaces each entry d by `(d − offsets[j]) · multipliers[j] · row_multipliers[i]`.
    pub fn rescale(&mut self, offsets: &[f64], multipliers: &[f64], row_multipliers: &[f64]) {
        vectorized(
            #[inline(always)]
            || {
                if self.row_major {
                    for (i, row_multiplier) in row_multipliers.iter().enumerate() {
                        for ((d, offset), multiplier) in
                            self.strips.col_mut(i).iter_mut().zip(offsets).zip(multipliers)
                        {
                            *d = (*d - offset) * multiplier * row_multiplier;
                        }
                    }
                } else {
                    for (j, (offset, multiplier)) in offsets.iter().zip(multipliers).enumerate() {
                        for (d, row_multiplier) in
                            self.strips.col_mut(j).iter_mut().zip(row_multipliers)
                        {
                            *d = (*d - offset) * multiplier * row_multiplier;
                        }
                    }
                }
            },
        );
    }
}
