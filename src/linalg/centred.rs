//! Sparse columns that are centred without being filled in, and their products in lanes.

use faer::{MatMut, MatRef};
use pulp::Simd;

use super::kernels::arch;
use super::summation::RUN;
use super::{LANES, Lanes};
use crate::error::Result;
use crate::runtime::memory::zeros;
use crate::runtime::{Context, pieces};

/// Entries in one task, and between two looks at Ctrl-C.
const TASK_ENTRIES: usize = 1 << 16;

/// `Z = S − unit · shiftsᵀ`, with S in compressed sparse column form.
#[derive(Clone, Copy)]
pub struct CentredSparse<'a> {
    pub starts: &'a [usize],
    pub rows: &'a [u32],
    pub values: &'a [f64],
    /// The intercept's column, of length 1.
    pub unit: &'a [f64],
    /// `Sᵀ · unit` if `centred`, else zeros.
    pub shifts: &'a [f64],
    pub centred: bool,
}

impl<'a> CentredSparse<'a> {
    pub fn n_rows(&self) -> usize {
        self.unit.len()
    }

    /// The rows and values of column k of S.
    #[inline(always)]
    pub fn column(&self, k: usize) -> (&'a [u32], &'a [f64]) {
        let entries = self.starts[k]..self.starts[k + 1];
        (&self.rows[entries.clone()], &self.values[entries])
    }

    /// `out += S[:, k] · weight`
    #[inline(always)]
    pub(super) fn add_column<S: Simd>(
        &self,
        simd: S,
        k: usize,
        weight: Lanes<f64>,
        out: &mut [Lanes<f64>],
    ) {
        let (rows, values) = self.column(k);
        for (&i, &value) in rows.iter().zip(values) {
            let out = &mut out[i as usize];
            *out = out.add_product(simd, Lanes::splat(value), weight);
        }
    }

    /// `S[:, k] · vectors`
    #[inline(always)]
    pub(super) fn column_dot<S: Simd>(
        &self,
        simd: S,
        k: usize,
        vectors: &[Lanes<f64>],
    ) -> Lanes<f64> {
        let ((rows, values), mut total) = (self.column(k), Lanes::<f64>::default());
        for (rows, values) in rows.chunks(RUN).zip(values.chunks(RUN)) {
            let mut sum = Lanes::<f64>::default();
            for (&i, &value) in rows.iter().zip(values) {
                sum = sum.add_product(simd, Lanes::splat(value), vectors[i as usize]);
            }
            total = total.plus(simd, sum);
        }
        total
    }

    /// `out −= Z · betas`
    pub fn subtract_fits(
        &self,
        betas: &[Lanes<f64>],
        out: &mut [Lanes<f64>],
        context: &Context,
    ) -> Result<()> {
        let mut shift = Lanes::default();
        for run in pieces(0..betas.len(), self.run_len()) {
            subtract_columns(self, run.start, &betas[run], out, &mut shift);
            context.check()?;
        }
        add_multiples(self.unit, shift, out);
        Ok(())
    }

    /// `subtract_fits` for any number of columns of `betas` and `out`.
    pub fn subtract_matrix_fits(
        &self,
        betas: MatRef<f64>,
        mut out: MatMut<f64>,
        context: &Context,
    ) -> Result<()> {
        const WHAT: &str = "the fitted values";
        for batch in pieces(0..betas.ncols(), LANES) {
            let mut lanes: Vec<Lanes<f64>> = zeros(betas.nrows(), WHAT)?;
            let mut fits: Vec<Lanes<f64>> = zeros(out.nrows(), WHAT)?;
            for (lanes, betas) in lanes.iter_mut().zip(betas.get(.., batch.clone()).row_iter()) {
                lanes.0.iter_mut().zip(betas.iter()).for_each(|(lane, &beta)| *lane = beta);
            }
            self.subtract_fits(&lanes, &mut fits, context)?;
            for (fits, out) in fits.iter().zip(out.as_mut().get_mut(.., batch).row_iter_mut()) {
                out.iter_mut().zip(fits.0).for_each(|(out, fit)| *out += fit);
            }
        }
        Ok(())
    }

    /// `out += Zᵀ · vectors`
    pub fn add_dots(
        &self,
        vectors: &[Lanes<f64>],
        out: &mut [Lanes<f64>],
        context: &Context,
    ) -> Result<()> {
        let runs = (0..).step_by(self.run_len()).zip(out.chunks_mut(self.run_len()));
        context.map(self.values.len() * 2 * LANES, runs, |(first, out)| {
            add_column_dots(self, first, vectors, out);
            Ok(())
        })?;
        add_multiples(self.shifts, minus_dot(self.unit, vectors), out);
        Ok(())
    }

    /// How many columns have about `TASK_ENTRIES` entries.
    fn run_len(&self) -> usize {
        (self.shifts.len() * TASK_ENTRIES / self.values.len().max(1)).max(1)
    }
}

/// `out −= S[:, first..] · betas` and `shift += shifts[first..] · betas`
#[pulp::with_simd(subtract_columns = arch())]
#[inline(always)]
fn subtract_columns_with<'a, S: Simd>(
    simd: S,
    z: &'a CentredSparse<'a>,
    first: usize,
    betas: &'a [Lanes<f64>],
    out: &'a mut [Lanes<f64>],
    shift: &'a mut Lanes<f64>,
) {
    for (k, &beta) in (first..).zip(betas) {
        if beta.is_zero() {
            continue;
        }
        z.add_column(simd, k, Lanes::<f64>::default().minus(simd, beta), out);
        *shift = shift.add_product(simd, Lanes::splat(z.shifts[k]), beta);
    }
}

/// `out += S[:, first..]ᵀ · vectors`
#[pulp::with_simd(add_column_dots = arch())]
#[inline(always)]
fn add_column_dots_with<'a, S: Simd>(
    simd: S,
    z: &'a CentredSparse<'a>,
    first: usize,
    vectors: &'a [Lanes<f64>],
    out: &'a mut [Lanes<f64>],
) {
    for (k, out) in (first..).zip(out) {
        *out = out.plus(simd, z.column_dot(simd, k, vectors));
    }
}

/// `out += vector · weights`
#[pulp::with_simd(add_multiples = arch())]
#[inline(always)]
pub(super) fn add_multiples_with<'a, S: Simd>(
    simd: S,
    vector: &'a [f64],
    weights: Lanes<f64>,
    out: &'a mut [Lanes<f64>],
) {
    for (out, &value) in out.iter_mut().zip(vector) {
        *out = out.add_product(simd, Lanes::splat(value), weights);
    }
}

/// `−vector · others`
#[pulp::with_simd(minus_dot = arch())]
#[inline(always)]
pub(super) fn minus_dot_with<'a, S: Simd>(
    simd: S,
    vector: &'a [f64],
    others: &'a [Lanes<f64>],
) -> Lanes<f64> {
    let mut sum = Lanes::<f64>::default();
    for (&other, &value) in others.iter().zip(vector) {
        sum = sum.add_product(simd, Lanes::splat(-value), other);
    }
    sum
}
