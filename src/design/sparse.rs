//! The passes over sparse x. Centring never fills in its zeros.

use std::ops::Range;
use std::sync::Arc;

use faer::MatMut;
use faer::reborrow::ReborrowMut;

use super::scaling::RowWeights;
use super::sparse_columns::SparseColumns;
use super::{Columns, Design, Passes, Scaling, Summary};
use crate::error::Result;
use crate::linalg::kernels::vectorized;
use crate::linalg::summation::sum_entries;
use crate::linalg::{LINE, Matrix};
use crate::runtime::pieces;
use crate::storage::{Csc, Pick, Storage};

/// A column whose mean exceeds this many spreads is centred entry by entry, which costs little:
/// by weight, it has almost no zeros.
const MAX_ECCENTRICITY: f64 = 4.0;

impl Csc<'_> {
    /// Column j less `shift`, with its zeros written out.
    fn filled_column(&self, j: usize, shift: impl Fn(f64) -> f64) -> (Vec<u32>, Vec<f64>) {
        let mut filled = vec![shift(0.0); self.shape().0];
        let (rows, values) = self.column(j);
        rows.iter().zip(values).for_each(|(&i, &value)| filled[i as usize] = shift(value));
        ((0..self.shape().0 as u32).collect(), filled)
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

    /// `products`, for up to `N` of the `vectors`, from the `first` on.
    fn add_products<const N: usize>(
        &self,
        vectors: &Matrix,
        first: usize,
        scaling: &[Scaling],
        columns: Range<usize>,
        out: MatMut<f64>,
    ) {
        let (vectors, stride) = (&vectors.data()[first..], vectors.stride());
        vectorized(
            #[inline(always)]
            || {
                for (j, out) in columns.zip(out.col_iter_mut()) {
                    let sums = self.with_column(
                        j,
                        &scaling[j],
                        #[inline(always)]
                        |rows, values, _| {
                            sum_entries(
                                rows,
                                values,
                                #[inline(always)]
                                |rows, values| dots::<N>(rows, values, vectors, stride),
                            )
                        },
                    );
                    out.iter_mut().zip(sums).for_each(|(out, sum)| *out += sum);
                }
            },
        );
    }
}

impl Passes for Csc<'_> {
    fn summarise(&self, weights: &RowWeights, columns: Pick, out: &mut [Summary]) -> Result<()> {
        let run = |rows: &[u32], values: &[f64]| {
            rows.iter().zip(values).fold([0.0; 3], |[linear, squares, cross], (&i, d)| {
                let weighted = weights.shares[i as usize] * d;
                [
                    linear + weighted,
                    squares + weighted * d,
                    cross + weights.response[i as usize] * d,
                ]
            })
        };
        for (j, summary) in columns.iter().zip(out) {
            let (rows, values) = self.column(j);
            *summary = Summary::from_sums(0.0, sum_entries(rows, values, run));
            // The variance has cancelled: measure from one of the column's own values instead.
            if summary.offset.powi(2) > MAX_ECCENTRICITY * summary.variance {
                let origin =
                    rows.binary_search(&(weights.heaviest as u32)).map_or(0.0, |k| values[k]);
                let (rows, values) = self.filled_column(j, |value| value - origin);
                *summary = Summary::from_sums(origin, sum_entries(&rows, &values, run));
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
        for batch in pieces(0..vectors.rows(), 2 * LINE) {
            let (columns, out) = (columns.clone(), out.rb_mut().get_mut(batch.clone(), ..));
            match batch.len() > LINE {
                true => {
                    self.add_products::<{ 2 * LINE }>(vectors, batch.start, scaling, columns, out)
                }
                false => self.add_products::<LINE>(vectors, batch.start, scaling, columns, out),
            }
        }
        Ok(())
    }

    fn columns<'s>(&'s self, design: Arc<Design<'s>>) -> Result<Box<dyn Columns + 's>> {
        Ok(Box::new(SparseColumns::of(self, design)))
    }
}

/// The products of one sparse column with `N` vectors, whose rows lie `stride` apart.
#[inline(always)]
fn dots<const N: usize>(rows: &[u32], values: &[f64], vectors: &[f64], stride: usize) -> [f64; N] {
    let mut sums = [0.0; N];
    for (&i, value) in rows.iter().zip(values) {
        let row = &vectors[i as usize * stride..][..N];
        for k in 0..N {
            sums[k] += value * row[k];
        }
    }
    sums
}
