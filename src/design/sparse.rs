//! Sparse x in compressed sparse column form. Centring never fills in its zeros.

use std::borrow::Cow;
use std::ops::Range;
use std::sync::Arc;

use faer::MatMut;
use faer::reborrow::ReborrowMut;

use super::sparse_columns::SparseColumns;
use super::{Columns, Design, Pick, Predictors, RowWeights, Scaling, Storage, Summary};
use crate::coefficients::Coefficients;
use crate::error::{Error, Result};
use crate::linalg::kernels::vectorized;
use crate::linalg::{LINE, Matrix, reserve, row_bands, zeros};
use crate::runtime::{Context, READ_COST};

/// A column whose mean exceeds this many spreads is centred entry by entry, which costs little:
/// by weight, it has almost no zeros.
const MAX_ECCENTRICITY: f64 = 4.0;

/// An integer type for CSC indices.
pub trait SparseIndex: bytemuck::Pod + TryInto<usize> + std::fmt::Display {}
impl SparseIndex for i32 {}
impl SparseIndex for u32 {}
impl SparseIndex for i64 {}
impl SparseIndex for u64 {}
impl SparseIndex for usize {}

/// A checked view of a matrix in compressed sparse column form.
///
/// ```
/// // [[1, 0], [0, 2], [3, 0]]
/// let x = elnet_rs::Csc::new(3, &[0, 2, 3], &[0, 2, 1], &[1.0, 3.0, 2.0])?;
/// let problem = elnet_rs::Problem::new(x, &[1.0, 2.0, 3.0])?;
/// # Ok::<(), elnet_rs::Error>(())
/// ```
#[derive(Clone, Debug)]
pub struct Csc<'a> {
    n_rows: usize,
    starts: Vec<usize>,
    rows: Cow<'a, [u32]>,
    values: Cow<'a, [f64]>,
}

impl<'a> Csc<'a> {
    /// Column j has `values[k]` in row `indices[k]` for k in `indptr[j]..indptr[j + 1]`. Rows may
    /// come in any order, and repeated entries add up; either costs a copy.
    ///
    /// # Errors
    /// [`Error::MalformedSparse`] if the parts do not describe a matrix.
    pub fn new<I: SparseIndex>(
        n_rows: usize,
        indptr: &[I],
        indices: &'a [I],
        values: &'a [f64],
    ) -> Result<Self> {
        let malformed = |why: String| Err(Error::MalformedSparse(why));
        let widen = |index: I| index.try_into().unwrap_or(usize::MAX);
        if u32::try_from(n_rows).is_err() {
            return Err(Error::Invalid(format!(
                "sparse x has {n_rows} rows; the limit is 2³² − 1"
            )));
        }
        if indices.len() != values.len() {
            return malformed(format!(
                "it has {} indices for {} values",
                indices.len(),
                values.len()
            ));
        }
        reserve(indptr.len() + indices.len() / 2, "the indices of sparse x")?;
        let starts: Vec<usize> = indptr.iter().map(|&start| widen(start)).collect();
        if starts.first() != Some(&0) {
            return malformed("indptr must start at 0".into());
        }
        if let Some(j) =
            starts.windows(2).position(|pair| pair[1] < pair[0] || pair[1] > values.len())
        {
            let (from, to, len) = (indptr[j], indptr[j + 1], values.len());
            return malformed(format!(
                "indptr goes from {from} to {to} at column {j}, but must not decrease or exceed {len}"
            ));
        }
        let used = starts[starts.len() - 1];
        let (indices, values) = (&indices[..used], Cow::Borrowed(&values[..used]));
        if let Some(k) = indices.iter().position(|&i| widen(i) >= n_rows) {
            let j = starts.partition_point(|&start| start <= k) - 1;
            return malformed(format!(
                "column {j} has row index {}, outside its {n_rows} rows",
                indices[k]
            ));
        }
        let rows = match size_of::<I>() {
            4 => Cow::Borrowed(bytemuck::cast_slice(indices)),
            _ => indices.iter().map(|&i| widen(i) as u32).collect(),
        };
        let x = Self { n_rows, starts, rows, values };
        let canonical = (0..x.shape().1).all(|j| x.column(j).0.is_sorted_by(|a, b| a < b));
        if canonical { Ok(x) } else { x.canonical() }
    }

    /// A copy with each column's rows in order and its repeats summed.
    fn canonical(&self) -> Result<Self> {
        reserve(2 * self.values.len(), "a sorted copy of sparse x")?;
        let mut starts = vec![0];
        let (mut rows, mut values) =
            (Vec::with_capacity(self.entries()), Vec::with_capacity(self.entries()));
        for j in 0..self.shape().1 {
            let (column_rows, column_values) = self.column(j);
            let mut entries: Vec<_> = column_rows.iter().zip(column_values).collect();
            entries.sort_by_key(|entry| entry.0);
            for repeats in entries.chunk_by(|a, b| a.0 == b.0) {
                rows.push(*repeats[0].0);
                values.push(repeats.iter().map(|entry| entry.1).sum());
            }
            starts.push(rows.len());
        }
        Ok(Self { n_rows: self.n_rows, starts, rows: rows.into(), values: values.into() })
    }

    #[inline(always)]
    fn column(&self, j: usize) -> (&[u32], &[f64]) {
        let entries = self.starts[j]..self.starts[j + 1];
        (&self.rows[entries.clone()], &self.values[entries])
    }

    /// Column j less `shift`, with its zeros written out.
    fn filled_column(&self, j: usize, shift: impl Fn(f64) -> f64) -> (Vec<u32>, Vec<f64>) {
        let mut filled = vec![shift(0.0); self.n_rows];
        let (rows, values) = self.column(j);
        rows.iter().zip(values).for_each(|(&i, &value)| filled[i as usize] = shift(value));
        ((0..self.n_rows as u32).collect(), filled)
    }

    /// Calls `visit` with the rows and values of column j and the centre still to be taken off them.
    #[inline(always)]
    pub(super) fn with_column<R>(
        &self,
        j: usize,
        scaling: &Scaling,
        visit: impl FnOnce(&[u32], &[f64], f64) -> R,
    ) -> R {
        let filled;
        let (rows, values, centre) = if scaling.eccentricity() > MAX_ECCENTRICITY {
            filled = self.filled_column(j, |value| value - scaling.origin - scaling.offset);
            (&filled.0[..], &filled.1[..], 0.0)
        } else {
            let (rows, values) = self.column(j);
            (rows, values, scaling.centre())
        };
        visit(rows, values, centre)
    }
}

impl<'a> From<Csc<'a>> for Predictors<'a> {
    fn from(x: Csc<'a>) -> Self {
        Predictors(Arc::new(x))
    }
}

impl Storage for Csc<'_> {
    fn shape(&self) -> (usize, usize) {
        (self.n_rows, self.starts.len() - 1)
    }

    fn entries(&self) -> usize {
        self.values.len()
    }

    fn task_width(&self) -> usize {
        ((self.shape().1 << 18) / self.entries().max(1)).clamp(8, 1024)
    }

    fn first_non_finite(&self, _: &Context) -> Result<Option<(usize, usize, f64)>> {
        let bad = (0..self.values.len()).filter(|&k| !self.values[k].is_finite());
        Ok(bad.min_by_key(|&k| self.rows[k]).map(|k| {
            (
                self.rows[k] as usize,
                self.starts.partition_point(|&start| start <= k) - 1,
                self.values[k],
            )
        }))
    }

    fn summarise(
        &self,
        weights: &RowWeights,
        columns: Range<usize>,
        out: &mut [Summary],
    ) -> Result<()> {
        let sums = |rows: &[u32], values: &[f64]| {
            rows.iter().zip(values).fold([0.0; 3], |[linear, squares, cross], (&i, d)| {
                let weighted = weights.shares[i as usize] * d;
                [
                    linear + weighted,
                    squares + weighted * d,
                    cross + weights.response[i as usize] * d,
                ]
            })
        };
        for (j, summary) in columns.zip(out) {
            let (rows, values) = self.column(j);
            *summary = Summary::from_sums(0.0, sums(rows, values));
            // The variance has cancelled: measure from one of the column's own values instead.
            if summary.offset.powi(2) > MAX_ECCENTRICITY * summary.variance {
                let origin =
                    rows.binary_search(&(weights.heaviest as u32)).map_or(0.0, |k| values[k]);
                let (rows, values) = self.filled_column(j, |value| value - origin);
                *summary = Summary::from_sums(origin, sums(&rows, &values));
            }
        }
        Ok(())
    }

    fn products(
        &self,
        vectors: &Matrix,
        scaling: &[Scaling],
        columns: Range<usize>,
        mut out: MatMut<f64>,
    ) -> Result<()> {
        let (lines, spacing) = (vectors.data().as_chunks::<LINE>().0, vectors.stride() / LINE);
        vectorized(
            #[inline(always)]
            || {
                for (k, j) in columns.enumerate() {
                    for first in (0..vectors.rows()).step_by(LINE) {
                        let sums = self.with_column(
                            j,
                            &scaling[j],
                            #[inline(always)]
                            |rows, values, _| {
                                dot_lines(rows, values, &lines[first / LINE..], spacing)
                            },
                        );
                        out.rb_mut()
                            .get_mut(first.., k)
                            .iter_mut()
                            .zip(sums)
                            .for_each(|(out, sum)| *out += sum);
                    }
                }
            },
        );
        Ok(())
    }

    fn columns<'s>(&'s self, design: &'s Design<'s>) -> Result<Box<dyn Columns + 's>> {
        Ok(Box::new(SparseColumns::of(self, design)))
    }

    fn multiply(
        &self,
        rows: Pick,
        coefficients: &Coefficients,
        out: MatMut<f64>,
        context: &Context,
    ) -> Result<bool> {
        let work = coefficients.len() * (self.entries() + self.n_rows) * READ_COST / 4;
        context.map(work, row_bands(out.transpose_mut(), 1), |(model, out)| {
            let mut fitted = zeros(self.n_rows, "the predictions")?;
            for (j, slope) in coefficients.nonzero(model.start) {
                let (rows, values) = self.column(j);
                rows.iter().zip(values).for_each(|(&i, value)| fitted[i as usize] += slope * value);
            }
            out.row_mut(0).iter_mut().zip(rows.iter()).for_each(|(out, i)| *out += fitted[i]);
            Ok(())
        })?;
        Ok(false)
    }
}

/// The products of one sparse column with `LINE` vectors, whose rows lie `spacing` lines apart.
#[inline(always)]
fn dot_lines(rows: &[u32], values: &[f64], lines: &[[f64; LINE]], spacing: usize) -> [f64; LINE] {
    let mut sums = [0.0; LINE];
    for (&i, value) in rows.iter().zip(values) {
        let line = &lines[i as usize * spacing];
        for k in 0..LINE {
            sums[k] += value * line[k];
        }
    }
    sums
}
