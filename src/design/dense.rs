//! The passes over dense x.

use std::ops::Range;
use std::sync::Arc;

use faer::MatMut;
use faer::reborrow::ReborrowMut;
use pulp::Simd;

use super::scaling::RowWeights;
use super::{Columns, DenseColumns, Design, Passes, Scaling, Summary};
use crate::error::Result;
use crate::linalg::kernels::{add_combinations, arch, vectorized, vectors};
use crate::linalg::{Matrix, multiply};
use crate::storage::{Dense, Pick, Storage};

/// Multiplying a column without centring it first loses about this factor of accuracy at most.
const MAX_ECCENTRICITY: f64 = 64.0;

impl Passes for Dense<'_> {
    fn summarise(&self, rows: &RowWeights, columns: Pick, out: &mut [Summary]) -> Result<()> {
        let origins = self.row(rows.heaviest, columns)?;
        let mut sums = [(); 3].map(|()| Vec::new());
        self.for_each_tile((0..self.shape().0).into(), columns, &origins, |down, across, tile| {
            if down.start == 0 {
                sums = [(); 3].map(|()| vec![0.0; across.len()]);
            }
            let add = if tile.row_major { add_row_sums } else { add_column_sums };
            add(&tile.strips, &rows.shares[down.clone()], &rows.response[down.clone()], &mut sums);
            if down.end == self.shape().0 {
                for (k, j) in across.enumerate() {
                    out[j] = Summary::from_sums(origins[j], [sums[0][k], sums[1][k], sums[2][k]]);
                }
            }
            Ok(())
        })
    }

    fn products(
        &self,
        vectors: &Matrix,
        scaling: &[Scaling],
        columns: Range<usize>,
        mut out: MatMut<f64>,
    ) -> Result<()> {
        let scaling = &scaling[columns.clone()];
        if let Some(x) = self.direct()
            && scaling.iter().all(|column| column.eccentricity() <= MAX_ECCENTRICITY)
        {
            match x.try_as_row_major().filter(|_| self.row_major) {
                Some(x) => {
                    let rows: Vec<&[f64]> =
                        x.row_iter().map(|row| &row.as_slice()[columns.clone()]).collect();
                    let mut transposed =
                        Matrix::zeros(columns.len(), vectors.rows(), "the gradients")?;
                    add_combinations(&rows, vectors, &mut transposed);
                    out.copy_from(transposed.view().transpose());
                }
                None => multiply(out, 1.0, vectors.view(), x.get(.., columns)),
            }
            return Ok(());
        }
        let centres: Vec<f64> = scaling.iter().map(Scaling::centre).collect();
        self.for_each_tile(
            (0..self.shape().0).into(),
            columns.into(),
            &centres,
            |down, across, tile| {
                multiply(
                    out.rb_mut().get_mut(.., across),
                    1.0,
                    vectors.view().get(.., down),
                    tile.view(),
                );
                Ok(())
            },
        )
    }

    fn columns<'s>(&'s self, design: Arc<Design<'s>>) -> Result<Box<dyn Columns + 's>> {
        Ok(Box::new(DenseColumns::of(self, design)?))
    }
}

/// For each column d, adds `Σ weights·d`, `Σ weights·d²` and `Σ response·d` to `sums`.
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

/// `add_column_sums` for a tile that is stored by rows.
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
