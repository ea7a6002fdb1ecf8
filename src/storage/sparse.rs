//! Sparse x in compressed sparse column form.

use std::borrow::Cow;
use std::sync::Arc;

use faer::MatMut;

use super::{Layout, Pick, Predictors, Storage, TASK_ENTRIES, WIDEST_TASK};
use crate::error::{Error, Result};
use crate::linalg::{Compressed, LINE, Matrix, row_bands};
use crate::runtime::memory::{collect, grow, zeros};
use crate::runtime::{Context, READ_COST};

const WHAT: &str = "a copy of sparse x";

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
                "sparse x has {n_rows} rows; the limit is 2^32 - 1"
            )));
        }
        if indices.len() != values.len() {
            return malformed(format!(
                "it has {} indices for {} values",
                indices.len(),
                values.len()
            ));
        }
        let starts = collect(indptr.iter().map(|&start| widen(start)), WHAT)?;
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
            _ => collect(indices.iter().map(|&i| widen(i) as u32), WHAT)?.into(),
        };
        let x = Self { n_rows, starts, rows, values };
        let canonical = (0..x.shape().1).all(|j| x.column(j).0.is_sorted_by(|a, b| a < b));
        if canonical { Ok(x) } else { x.canonical() }
    }

    /// A copy with each column's rows in order and its repeats summed.
    fn canonical(&self) -> Result<Self> {
        let (mut starts, mut rows, mut values) = (vec![0], Vec::new(), Vec::new());
        grow(&mut rows, self.entries(), WHAT)?;
        grow(&mut values, self.entries(), WHAT)?;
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

    /// A copy with its zeros written out.
    pub(crate) fn to_dense(&self, context: &Context) -> Result<Predictors<'static>> {
        let mut x = Matrix::zeros(self.n_rows, self.shape().1, "a dense copy of x")?;
        for j in 0..x.columns() {
            let ((rows, values), column) = (self.column(j), x.col_mut(j));
            rows.iter().zip(values).for_each(|(&i, &value)| column[i as usize] = value);
            context.check()?;
        }
        Ok(Predictors::owning(x))
    }

    #[inline(always)]
    pub(crate) fn column(&self, j: usize) -> (&[u32], &[f64]) {
        let entries = self.starts[j]..self.starts[j + 1];
        (&self.rows[entries.clone()], &self.values[entries])
    }
}

impl<'a> From<Csc<'a>> for Predictors<'a> {
    fn from(x: Csc<'a>) -> Self {
        Predictors(Arc::new(x))
    }
}

impl Storage for Csc<'_> {
    fn layout(&self) -> Layout<'_> {
        Layout::Sparse(self)
    }

    fn shape(&self) -> (usize, usize) {
        (self.n_rows, self.starts.len() - 1)
    }

    fn entries(&self) -> usize {
        self.values.len()
    }

    fn task_width(&self) -> usize {
        (self.shape().1 * TASK_ENTRIES / self.entries().max(1)).clamp(LINE, WIDEST_TASK)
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

    fn multiply(
        &self,
        rows: Pick,
        right: &Compressed,
        out: MatMut<f64>,
        context: &Context,
    ) -> Result<bool> {
        let work = right.columns() * (self.entries() + self.n_rows) * READ_COST / 4;
        context.map(work, row_bands(out.transpose_mut(), 1), |(vector, out)| {
            let mut fitted = zeros::<f64>(self.n_rows, "the predictions")?;
            for (j, slope) in right.column(vector.start) {
                let (rows, values) = self.column(j);
                rows.iter().zip(values).for_each(|(&i, value)| fitted[i as usize] += slope * value);
            }
            out.row_mut(0).iter_mut().zip(rows.iter()).for_each(|(out, i)| *out += fitted[i]);
            Ok(())
        })?;
        Ok(false)
    }
}
