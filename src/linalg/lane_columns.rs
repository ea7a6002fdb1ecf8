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

/// The numbers that a lane holds for each fit and each slope.
const FOOTPRINT: usize = 7;

/// Each comes with its number of outputs.
#[derive(Clone, Copy)]
pub enum LaneColumns<'a> {
    Sparse(CentredSparse<'a>, usize),
    Dense(CentredDense<'a>, usize),
}

#[derive(Clone, Copy)]
pub struct CentredDense<'a> {
    pub matrix: &'a Matrix,
    /// The intercept's column, of length 1, to which the others are orthogonal if `centred`.
    pub unit: &'a [f64],
    pub centred: bool,
    /// Whether that column comes first, before those of `matrix`.
    pub leads_with_unit: bool,
}

impl<'a> CentredDense<'a> {
    #[inline]
    pub fn column(&self, j: usize) -> &'a [f64] {
        j.checked_sub(usize::from(self.leads_with_unit)).map_or(self.unit, |j| self.matrix.col(j))
    }
}

impl<'a> LaneColumns<'a> {
    pub fn unit(self) -> &'a [f64] {
        match self {
            Self::Sparse(z, _) => z.unit,
            Self::Dense(z, _) => z.unit,
        }
    }

    pub fn outputs(self) -> usize {
        let (Self::Sparse(_, outputs) | Self::Dense(_, outputs)) = self;
        outputs
    }

    pub fn with_outputs(mut self, count: usize) -> Self {
        let (Self::Sparse(_, outputs) | Self::Dense(_, outputs)) = &mut self;
        *outputs = count;
        self
    }

    /// Whether the memory budget has room for lanes with so many `slopes`.
    pub fn fits_in(self, slopes: usize, context: &Context) -> bool {
        context.affords(self.n_rows() * self.outputs() + slopes, FOOTPRINT * LANES)
    }

    pub fn n_rows(self) -> usize {
        self.unit().len()
    }

    /// The stored entries in the columns of these slopes.
    pub fn entries(self, slopes: &[usize]) -> usize {
        match self {
            Self::Sparse(z, 1) => slopes.iter().map(|&k| z.column(k).0.len()).sum(),
            Self::Sparse(z, outputs) => slopes.iter().map(|&k| z.column(k / outputs).0.len()).sum(),
            Self::Dense(z, _) => z.unit.len() * slopes.len(),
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
        out.fill(Lanes::default());
        for (output, out) in out.chunks_mut(self.n_rows()).enumerate() {
            let is_used = |&k: &usize| self.belongs(k, output) && !beta[k].is_zero();
            let used: Vec<usize> = slopes.iter().copied().filter(is_used).collect();
            let mut shift = Lanes::default();
            for run in used.chunks(TASK) {
                add_columns(self, run, beta, out, &mut shift);
                context.check()?;
            }
            add_multiples(self.unit(), shift, out);
        }
        Ok(())
    }

    fn belongs(self, k: usize, output: usize) -> bool {
        self.outputs() == 1 || k % self.outputs() == output
    }

    /// `out = Zᵀ · vectors`, for these `slopes`, which must be in rising order.
    pub fn dots(
        self,
        slopes: &[usize],
        vectors: &[Double],
        mut out: &mut [Double],
        context: &Context,
    ) -> Result<()> {
        let vectors: Vec<(&[Double], Double)> = vectors
            .chunks(self.n_rows())
            .map(|vector| (vector, minus_dot(self.unit(), vector)))
            .collect();
        let mut done = 0;
        let tasks = slopes.chunks(TASK).map(|run| {
            let first = std::mem::replace(&mut done, run[run.len() - 1] + 1);
            (run, first, out.split_off_mut(..done - first).expect("each slope has a place"))
        });
        context.map(2 * LANES * self.entries(slopes), tasks, |(run, first, out)| {
            for (output, &(vector, minus_mean)) in vectors.iter().enumerate() {
                let run: Vec<usize> =
                    run.iter().copied().filter(|&k| self.belongs(k, output)).collect();
                column_dots(self, &run, vector, minus_mean, first, out);
            }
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
                let j = k / outputs;
                z.add_column(simd, j, beta[k], out);
                *shift = shift.add_product(simd, Lanes::splat(-z.shifts[j]), beta[k]);
            }
        }
        LaneColumns::Dense(z, outputs) => {
            let (columns, weights): (Vec<_>, Vec<_>) =
                run.iter().map(|&k| (z.column(k / outputs), beta[k])).unzip();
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
                let j = k / outputs;
                let dot = z.column_dot(simd, j, vectors);
                out[k - first] = dot.add_product(simd, Lanes::splat(z.shifts[j]), minus_mean);
            }
        }
        LaneColumns::Dense(z, outputs) => {
            let columns: Vec<_> = run.iter().map(|&k| z.column(k / outputs)).collect();
            let mut dots = [Lanes::default(); TASK];
            panel_dots(simd, &columns, vectors, &mut dots);
            run.iter().zip(&dots).for_each(|(&k, &dot)| out[k - first] = dot);
        }
    }
}
