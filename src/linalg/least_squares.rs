//! Rank-revealing least squares, from the rows of a matrix or from its Gram matrix.

use std::ops::Range;

use faer::linalg::triangular_solve::{
    solve_lower_triangular_in_place, solve_upper_triangular_in_place,
};
use faer::{ColRef, Mat, MatMut, MatRef, Par};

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
) -> Result<Matrix> {
    let height = (4 * columns).max(1024).min(rows);
    reserve(3 * (height + columns.min(rows)) * columns, WHAT)?;
    let mut root = Matrix::zeros(0, columns, WHAT)?;
    for block in pieces(0..rows, height) {
        let above = root.rows();
        let mut stacked = Matrix::zeros(above + block.len(), columns, WHAT)?;
        stacked.view_mut().get_mut(..above, ..).copy_from(root.view());
        fill(block, stacked.view_mut().get_mut(above.., ..))?;
        root = stacked;
        if root.rows() > columns {
            let work = root.rows() * columns * columns;
            root = context
                .detach(work, move || Matrix::copy_of(root.view().qr().thin_R(), WHAT))??;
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
    let (least, most) =
        scales.iter().fold((f64::MAX, 0.0f64), |(least, most), &s| (least.min(s), most.max(s)));
    if size > 2 * augmented.nrows() && most < 1e3 * least {
        return through_row_space(
            augmented,
            &scales.iter().map(|s| s / least).collect::<Vec<_>>(),
            negligible * most / least,
        );
    }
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

/// `minimum_norm` for wide A. QR without pivoting, which is several times faster, first takes it to a
/// square matrix; that blurs the rank only if the scales differ widely.
fn through_row_space(augmented: MatRef<f64>, scales: &[f64], negligible: f64) -> Vec<f64> {
    let (rows, size) = (augmented.nrows(), scales.len());
    let qr = Mat::from_fn(size, rows, |j, i| augmented[(i, j)] * scales[j]).qr();
    let square = faer::concat![[qr.thin_R().transpose(), augmented.get(.., size..)]];
    let coordinates = minimum_norm(square.as_ref(), &vec![1.0; rows], negligible);
    let z = qr.compute_thin_Q() * ColRef::from_slice(&coordinates);
    z.iter().zip(scales).map(|(z, scale)| z * scale).collect()
}
