//! Columns in either storage, as the methods that work in lanes see them.
//!
//! With K outputs, slope k belongs to column `k / K` and output `k % K`, and vectors on the rows are
//! stored output after output.

use pulp::Simd;

use super::centred::{add_multiples, minus_dot};
use super::kernels::arch;
use super::panels::{WIDEST_PASS, add_panel, panel_dots};
use super::{CentredSparse, LANES, Lanes, Matrix};
use crate::error::Result;
use crate::runtime::Context;

type Double = Lanes<f64>;

/// Slopes in one task, and between two looks at Ctrl-C.
const TASK: usize = 8 * WIDEST_PASS;

#[derive(Clone, Copy)]
pub enum LaneColumns<'a> {
    /// With the number of outputs. Columns that serve several must not be centred.
    Sparse(CentredSparse<'a>, usize),
    Dense(CentredDense<'a>),
}

#[derive(Clone, Copy)]
pub struct CentredDense<'a> {
    pub matrix: &'a Matrix,
    /// The intercept's column, of length 1, to which the others are orthogonal if `centred`.
    pub unit: &'a [f64],
    pub centred: bool,
}

impl<'a> LaneColumns<'a> {
    pub fn unit(self) -> &'a [f64] {
        match self {
            Self::Sparse(z, _) => z.unit,
            Self::Dense(z) => z.unit,
        }
    }

    pub fn n_rows(self) -> usize {
        self.unit().len()
    }

    /// The stored entries in the columns of these slopes.
    pub fn entries(self, slopes: &[usize]) -> usize {
        match self {
            Self::Sparse(z, 1) => slopes.iter().map(|&k| z.column(k).0.len()).sum(),
            Self::Sparse(z, outputs) => slopes.iter().map(|&k| z.column(k / outputs).0.len()).sum(),
            Self::Dense(z) => z.unit.len() * slopes.len(),
        }
    }

    /// `out = Z · beta`, where only these `slopes` can be off 0.
    pub fn fits(
        self,
        slopes: &[usize],
        beta: &[Double],
        out: &mut [Double],
        context: &Context,
    ) -> Result<()> {
        let used: Vec<usize> = slopes.iter().copied().filter(|&k| !beta[k].is_zero()).collect();
        let mut shift = Lanes::default();
        out.fill(Lanes::default());
        for run in used.chunks(TASK) {
            add_columns(self, run, beta, out, &mut shift);
            context.check()?;
        }
        add_multiples(self.unit(), shift, out);
        Ok(())
    }

    /// `out = Zᵀ · vectors`, for these `slopes`, which must be in rising order.
    pub fn dots(
        self,
        slopes: &[usize],
        vectors: &[Double],
        mut out: &mut [Double],
        context: &Context,
    ) -> Result<()> {
        let (minus_mean, mut done) = (minus_dot(self.unit(), vectors), 0);
        let tasks = slopes.chunks(TASK).map(|run| {
            let first = std::mem::replace(&mut done, run[run.len() - 1] + 1);
            (run, first, out.split_off_mut(..done - first).expect("each slope has a place"))
        });
        context.map(2 * LANES * self.entries(slopes), tasks, |(run, first, out)| {
            column_dots(self, run, vectors, minus_mean, first, out);
            Ok(())
        })?;
        Ok(())
    }
}

/// Leaves in `shift` the multiple of the intercept's column that is still to be added.
#[pulp::with_simd(add_columns = arch())]
#[inline(always)]
fn add_columns_with<'a, S: Simd>(
    simd: S,
    columns: LaneColumns<'a>,
    run: &'a [usize],
    beta: &'a [Double],
    out: &'a mut [Double],
    shift: &'a mut Double,
) {
    match columns {
        LaneColumns::Sparse(z, outputs) => {
            for &k in run {
                let (j, out) = (k / outputs, &mut out[k % outputs * z.n_rows()..]);
                z.add_column(simd, j, beta[k], out);
                *shift = shift.add_product(simd, Lanes::splat(-z.shifts[j]), beta[k]);
            }
        }
        LaneColumns::Dense(z) => {
            let (columns, weights): (Vec<_>, Vec<_>) =
                run.iter().map(|&k| (z.matrix.col(k), beta[k])).unzip();
            add_panel(simd, &columns, &weights, out);
        }
    }
}

/// `out` starts at slope `first`.
#[pulp::with_simd(column_dots = arch())]
#[inline(always)]
fn column_dots_with<'a, S: Simd>(
    simd: S,
    columns: LaneColumns<'a>,
    run: &'a [usize],
    vectors: &'a [Double],
    minus_mean: Double,
    first: usize,
    out: &'a mut [Double],
) {
    match columns {
        LaneColumns::Sparse(z, outputs) => {
            for &k in run {
                let (j, vectors) = (k / outputs, &vectors[k % outputs * z.n_rows()..]);
                let dot = z.column_dot(simd, j, vectors);
                out[k - first] = dot.add_product(simd, Lanes::splat(z.shifts[j]), minus_mean);
            }
        }
        LaneColumns::Dense(z) => {
            let columns: Vec<_> = run.iter().map(|&k| z.matrix.col(k)).collect();
            let mut dots = [Lanes::default(); TASK];
            panel_dots(simd, &columns, vectors, &mut dots);
            run.iter().zip(&dots).for_each(|(&k, &dot)| out[k - first] = dot);
        }
    }
}
