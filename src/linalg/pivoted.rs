//! Cholesky with diagonal pivoting, which picks independent columns from their Gram matrix.

use faer::dyn_stack::{MemBuffer, MemStack};
use faer::linalg::cholesky::llt_pivoting::factor::{cholesky_in_place, cholesky_in_place_scratch};
use faer::linalg::triangular_solve::{
    solve_lower_triangular_in_place, solve_upper_triangular_in_place,
};
use faer::reborrow::ReborrowMut;
use faer::{Mat, MatMut, Par};

use super::Matrix;
use crate::error::{Error, Result};
use crate::runtime::Context;

pub struct PivotedCholesky {
    /// The first `rank` columns of L, with rows in pivot order; the upper triangle means nothing.
    lower: Matrix,
    order: Vec<usize>,
    rank: usize,
}

impl PivotedCholesky {
    /// Factors the lower triangle of `gram`, up to the first squared pivot under `negligible`.
    pub fn new(mut gram: Matrix, negligible: f64, context: &Context) -> Result<Self> {
        let size = gram.columns();
        context.detach(size.saturating_pow(3) / 3, move || {
            let (mut order, mut inverse) = (vec![0usize; size], vec![0; size]);
            let scratch =
                cholesky_in_place_scratch::<usize, f64>(size, Par::Seq, Default::default());
            let mut buffer = MemBuffer::new(scratch);
            let (info, _) = cholesky_in_place(
                gram.view_mut(),
                &mut order,
                &mut inverse,
                Par::Seq,
                MemStack::new(&mut buffer),
                Default::default(),
            )
            .map_err(|_| {
                Error::Invalid("the Gram matrix of x is not positive semi-definite".into())
            })?;
            let rank = (0..info.rank).take_while(|&k| gram.col(k)[k].powi(2) > negligible).count();
            Ok(Self { lower: gram, order, rank })
        })?
    }

    /// The independent columns, and the others.
    pub fn split(&self) -> (&[usize], &[usize]) {
        self.order.split_at(self.rank)
    }

    /// The last squared pivot: about the least eigenvalue of the independent columns' Gram matrix.
    pub fn least_pivot(&self) -> f64 {
        self.rank.checked_sub(1).map_or(f64::INFINITY, |k| self.lower.col(k)[k].powi(2))
    }

    /// Overwrites `x` with the solution on the independent columns, which is 0 on the others.
    pub fn solve(&self, mut x: MatMut<f64>) {
        let (independent, lower) =
            (self.split().0, self.lower.view().get(..self.rank, ..self.rank));
        let mut picked = Mat::from_fn(self.rank, x.ncols(), |i, k| x[(independent[i], k)]);
        solve_lower_triangular_in_place(lower, picked.as_mut(), Par::Seq);
        solve_upper_triangular_in_place(lower.transpose(), picked.as_mut(), Par::Seq);
        x.fill(0.0);
        independent
            .iter()
            .zip(picked.row_iter())
            .for_each(|(&j, row)| x.rb_mut().row_mut(j).copy_from(row));
    }

    /// A matrix R with as many rows as the rank, and `RᵀR` the Gram matrix.
    pub fn root(&self) -> Result<Matrix> {
        let mut root = Matrix::zeros(self.rank, self.order.len(), "the root of a Gram matrix")?;
        for (i, &j) in self.order.iter().enumerate() {
            let len = self.rank.min(i + 1);
            root.view_mut()
                .get_mut(..len, j)
                .copy_from(self.lower.view().get(i, ..len).transpose());
        }
        Ok(root)
    }
}
