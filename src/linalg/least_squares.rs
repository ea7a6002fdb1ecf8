//! Rank-revealing least squares.

use std::ops::Range;

use faer::linalg::triangular_solve::{
    solve_lower_triangular_in_place, solve_upper_triangular_in_place,
};
use faer::{ColRef, Mat, MatMut, MatRef, Par};

use super::Matrix;
use crate::error::Result;
use crate::runtime::memory::require_room;
use crate::runtime::{Context, READ_COST, pieces};

const WHAT: &str = "the least squares factorisation";
/// A block has this many rows per column, so that factoring the triangle again with each block adds
/// little; and at least so many rows, for faer to reach its speed.
const BLOCK_ASPECT: usize = 4;
const LEAST_BLOCK: usize = 1024;
/// Up to this ratio of scales, QR without pivoting does not blur the rank.
const SIMILAR_SCALES: f64 = 1e3;
/// How many copies of a matrix faer holds while it factors it, and while it finds the least norm.
const QR_COPIES: usize = 3;
const LEAST_NORM_COPIES: usize = 6;

/// A matrix R with at most `columns` rows and `RᵀR = AᵀA`, by QR on a few rows of A at a time.
/// `fill(rows, out)` writes those rows.
pub fn triangular_root(
    (rows, columns): (usize, usize),
    mut fill: impl FnMut(Range<usize>, MatMut<f64>) -> Result<()>,
    context: &Context,
) -> Result<Matrix> {
    let height = (BLOCK_ASPECT * columns).max(LEAST_BLOCK).min(rows);
    let mut root = Matrix::zeros(0, columns, WHAT)?;
    for block in pieces(0..rows, height) {
        let above = root.rows();
        let mut stacked = Matrix::zeros(above + block.len(), columns, WHAT)?;
        stacked.view_mut().get_mut(..above, ..).copy_from(root.view());
        fill(block, stacked.view_mut().get_mut(above.., ..))?;
        root = stacked;
        if root.rows() > columns {
            let work = root.rows() * columns * columns;
            root = context.detach(work, move || {
                require_room(QR_COPIES * root.rows() * columns, WHAT)?;
                Matrix::copy_of(root.view().qr().thin_R(), WHAT)
            })??;
        }
        context.check()?;
    }
    Ok(root)
}

/// Of all x that minimise `‖A x − b‖`, the one with the least `Σ (xⱼ / scalesⱼ)²`, where `augmented`
/// is `[A b]`. A pivot at or below `negligible` ends the rank.
pub fn minimum_norm(
    augmented: Matrix,
    scales: Vec<f64>,
    negligible: f64,
    context: &Context,
) -> Result<Vec<f64>> {
    let entries = augmented.rows() * augmented.columns();
    // Pivoting keeps QR from the speed of a matrix product.
    let work = entries * augmented.rows() * READ_COST / 2;
    context.detach(work, move || {
        require_room(LEAST_NORM_COPIES * entries, WHAT)?;
        Ok(by_pivoted_qr(augmented.view(), &scales, negligible))
    })?
}

fn by_pivoted_qr(augmented: MatRef<f64>, scales: &[f64], negligible: f64) -> Vec<f64> {
    let size = scales.len();
    let (least, most) =
        scales.iter().fold((f64::MAX, 0.0f64), |(least, most), &s| (least.min(s), most.max(s)));
    if size > 2 * augmented.nrows() && most < SIMILAR_SCALES * least {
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
    let coordinates = by_pivoted_qr(square.as_ref(), &vec![1.0; rows], negligible);
    let z = qr.compute_thin_Q() * ColRef::from_slice(&coordinates);
    z.iter().zip(scales).map(|(z, scale)| z * scale).collect()
}
