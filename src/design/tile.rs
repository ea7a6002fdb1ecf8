//! A cache-sized piece of dense x, widened to f64 and kept in the layout that x has.

use faer::{MatMut, MatRef};
use pulp::Simd;

use crate::error::Result;
use crate::linalg::Matrix;
use crate::linalg::kernels::{arch, vectorized, vectors};

pub(crate) struct Tile {
    /// One contiguous lane per column of x, or per row if `row_major`.
    pub(super) lanes: Matrix,
    row_major: bool,
}

impl Tile {
    pub(super) fn new(row_major: bool) -> Result<Self> {
        Ok(Self { lanes: Matrix::zeros(0, 0, "a block of x")?, row_major })
    }

    pub fn reshape(&mut self, rows: usize, columns: usize) -> Result<()> {
        self.lanes.resize(0, 0)?;
        if self.row_major {
            self.lanes.resize(columns, rows)
        } else {
            self.lanes.resize(rows, columns)
        }
    }

    pub fn view(&self) -> MatRef<'_, f64> {
        if self.row_major { self.lanes.view().transpose() } else { self.lanes.view() }
    }

    pub fn view_mut(&mut self) -> MatMut<'_, f64> {
        let lanes = self.lanes.view_mut();
        if self.row_major { lanes.transpose_mut() } else { lanes }
    }

    /// Replaces each entry d by `(d − offsets[j]) · factors[j] · row_factors[i]`.
    pub fn rescale(&mut self, offsets: &[f64], factors: &[f64], row_factors: &[f64]) {
        vectorized(
            #[inline(always)]
            || {
                if self.row_major {
                    for (i, row_factor) in row_factors.iter().enumerate() {
                        for ((d, offset), factor) in
                            self.lanes.col_mut(i).iter_mut().zip(offsets).zip(factors)
                        {
                            *d = (*d - offset) * factor * row_factor;
                        }
                    }
                } else {
                    for (j, (offset, factor)) in offsets.iter().zip(factors).enumerate() {
                        for (d, row_factor) in self.lanes.col_mut(j).iter_mut().zip(row_factors) {
                            *d = (*d - offset) * factor * row_factor;
                        }
                    }
                }
            },
        );
    }

    /// For each column d, adds `Σ weights·d`, `Σ weights·d²` and `Σ response·d` to `sums`.
    pub fn add_sums(&self, weights: &[f64], response: &[f64], sums: &mut [Vec<f64>; 3]) {
        if self.row_major {
            add_row_sums(&self.lanes, weights, response, sums);
        } else {
            add_column_sums(&self.lanes, weights, response, sums);
        }
    }
}

#[pulp::with_simd(add_column_sums = arch())]
#[inline(always)]
fn add_column_sums_with<'a, S: Simd>(
    simd: S,
    columns: &'a Matrix,
    weights: &'a [f64],
    response: &'a [f64],
    sums: &'a mut [Vec<f64>; 3],
) {
    let ((weights, last_weight), (response, last_response)) =
        (vectors(simd, weights), vectors(simd, response));
    let [linear_sums, square_sums, cross_sums] = sums;
    for j in 0..columns.columns() {
        let (column, last) = vectors(simd, columns.col(j));
        let mut linear = simd.mul_f64s(last_weight, last);
        let mut squares = simd.mul_f64s(linear, last);
        let mut cross = simd.mul_f64s(last_response, last);
        for ((&d, &weight), &response) in column.iter().zip(weights).zip(response) {
            let weighted = simd.mul_f64s(weight, d);
            linear = simd.add_f64s(linear, weighted);
            squares = simd.mul_add_e_f64s(weighted, d, squares);
            cross = simd.mul_add_e_f64s(response, d, cross);
        }
        linear_sums[j] += simd.reduce_sum_f64s(linear);
        square_sums[j] += simd.reduce_sum_f64s(squares);
        cross_sums[j] += simd.reduce_sum_f64s(cross);
    }
}

fn add_row_sums(rows: &Matrix, weights: &[f64], response: &[f64], sums: &mut [Vec<f64>; 3]) {
    let [linear, squares, cross] = sums;
    vectorized(
        #[inline(always)]
        || {
            for (i, (weight, response)) in weights.iter().zip(response).enumerate() {
                let sums = linear.iter_mut().zip(squares.iter_mut()).zip(cross.iter_mut());
                for (d, ((linear, squares), cross)) in rows.col(i).iter().zip(sums) {
                    *linear += weight * d;
                    *squares += weight * d * d;
                    *cross += response * d;
                }
            }
        },
    );
}
