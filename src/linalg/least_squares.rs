//! Rank-revealing least squares, from the rows of a matrix or from its Gram matrix.

use std::ops::Range;

use faer::linalg::triangular_solve::{
    solve_lower_triangular_in_place, solve_upper_triangular_in_place,
};
use faer::{Mat, MatMut, MatRef, Par};

use super::kernels::add_columns;
use super::{Matrix, reserve};
use crate::error::Result;
use crate::runtime::{Context, pieces};

const WHAT: &str = "the least squares factorisation";

/// A matrix R with at most `columns` rows and `RᵀR = AᵀA`, by QR on a few rows of A at a time.
/// `fill(rows, out)` writes those rows.
pub fn triangular_root(
    (rows, columns): (usize, usize),
    mut fill: impl FnMut(Range<usize>, MatMut<f64>) -> Result<()>,
    context: &Context,
) -> Result<Mat<f64>> {
    let height = (4 * columns).max(1024).min(rows);
    reserve(3 * (height + columns.min(rows)) * columns, WHAT)?;
    let mut root = Mat::zeros(0, columns);
    for block in pieces(0..rows, height) {
        let above = root.nrows();
        root.resize_with(above + block.len(), columns, |_, _| 0.0);
        fill(block, root.get_mut(above.., ..))?;
        if root.nrows() > columns {
            let work = root.nrows() * columns * columns;
            root = context.detach(work, move || root.qr().thin_R().to_owned())?;
        }
        context.check()?;
    }
    Ok(root)
}

/// A matrix R with `RᵀR = gram` to rounding and as few rows as its rank, by Cholesky with diagonal
/// pivoting. The diagonal of `gram` must be at most about 1.
pub fn gram_root(gram: &Matrix, context: &Context) -> Result<Matrix> {
    let size = gram.columns();
    let mut transposed = Matrix::zeros(size, size, WHAT)?;
    let mut unexplained: Vec<f64> = (0..size).map(|j| gram.col(j)[j]).collect();
    let mut done: Vec<usize> = Vec::new();
    while let Some(j) = (0..size).max_by(|&a, &b| unexplained[a].total_cmp(&unexplained[b]))
        && unexplained[j] > 16.0 * f64::EPSILON
    {
        let weights: Vec<f64> = done.iter().map(|&k| -transposed.col(k)[j]).collect();
        let mut column = gram.col(j).to_vec();
        add_columns(&transposed, 0, &done, &weights, &mut column);
        let pivot = unexplained[j].sqrt();
        for (i, entry) in transposed.col_mut(done.len()).iter_mut().enumerate() {
            *entry = if unexplained[i].is_finite() { column[i] / pivot } else { 0.0 };
            unexplained[i] -= *entry * *entry;
        }
        unexplained[j] = f64::NEG_INFINITY;
        done.push(done.len());
        context.check()?;
    }
    Matrix::copy_of(transposed.view().get(.., ..done.len()).transpose(), WHAT)
}

/// Of all x that minimise `‖A x − b‖`, the one with the least `Σ (xⱼ / scalesⱼ)²`, where `augmented`
/// is `[A b]`. A pivot at or below `negligible` ends the rank.
pub fn minimum_norm(augmented: MatRef<f64>, scales: &[f64], negligible: f64) -> Vec<f64> {
    let size = scales.len();
    let qr = augmented.get(.., ..size).col_piv_qr();
    let (triangle, order) = (qr.thin_R(), qr.P().arrays().0);
    let rank = (0..triangle.nrows()).take_while(|&k| triangle[(k, k)].abs() > negligible).count();
    let mut target = qr.compute_thin_Q().get(.., ..rank).transpose() * augmented.get(.., size..);
    let mut x = vec![0.0; size];
    if rank == size {
        solve_upper_triangular_in_place(triangle, target.as_mut(), Par::Seq);
        order.iter().zip(target.col(0).iter()).for_each(|(&j, &value)| x[j] = value);
    } else if rank > 0 {
        // The shortest z with (R·diag(scales)) z = target, from a QR of the transpose. Largest rows
        // first keeps Householder QR accurate when the scales differ widely.
        let mut rows: Vec<usize> = (0..size).collect();
        rows.sort_by(|&a, &b| scales[order[b]].total_cmp(&scales[order[a]]));
        let scale = |i: usize| scales[order[rows[i]]] / scales[order[rows[0]]];
        let qr = Mat::from_fn(size, rank, |i, k| triangle[(k, rows[i])] * scale(i)).col_piv_qr();
        let mut permuted = Mat::from_fn(rank, 1, |k, _| target[(qr.P().arrays().0[k], 0)]);
        solve_lower_triangular_in_place(qr.thin_R().transpose(), permuted.as_mut(), Par::Seq);
        let z = qr.compute_thin_Q() * permuted;
        (0..size).for_each(|i| x[order[rows[i]]] = z[(i, 0)] * scale(i));
    }
    x
}
