//! A cache-sized piece of dense x, widened to f64 and kept in the layout that x has.

use faer::{MatMut, MatRef};

use crate::error::Result;
use crate::linalg::Matrix;
use crate::linalg::kernels::vectorized;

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
