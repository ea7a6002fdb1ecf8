//! The number types of dense x, and reading them as `f64`.

use faer::MatRef;
use ndarray::{ArrayView2, s};

use super::Pick;
use crate::linalg::Matrix;
use crate::linalg::kernels::vectorized;

/// A number type that dense x may have. Arithmetic is always in `f64`.
pub trait Element: Copy + Send + Sync + 'static {
    /// The value as an `f64`.
    fn widen(self) -> f64;

    /// The same slice, if it needs no widening.
    #[doc(hidden)]
    fn as_f64(_values: &[Self]) -> Option<&[f64]> {
        None
    }
}

impl Element for f64 {
    #[inline(always)]
    fn widen(self) -> f64 {
        self
    }

    fn as_f64(values: &[f64]) -> Option<&[f64]> {
        Some(values)
    }
}

macro_rules! widening {
    ($($type:ty),*) => {$(
        impl Element for $type {
            #[inline(always)]
            fn widen(self) -> f64 {
                self as f64
            }
        }
    )*};
}
widening!(f32, i8, u8, i16, i32, i64);

/// The only code that depends on the element type. Strips run along the axis that is nearer in
/// memory: they are the rows or the columns of x.
pub(super) trait Strips: Send + Sync {
    /// Column k of `out` gets the entries `within` the k-th of `strips`, less the `shifts`, which run
    /// `along` or across strips.
    fn read(&self, strips: Pick, within: Pick, shifts: &[f64], along: bool, out: &mut Matrix);

    /// The strips as columns, if faer can multiply them as they are.
    fn direct(&self) -> Option<MatRef<'_, f64>>;
}

impl Strips for Matrix {
    fn direct(&self) -> Option<MatRef<'_, f64>> {
        Some(self.view())
    }

    fn read(&self, strips: Pick, within: Pick, shifts: &[f64], along: bool, out: &mut Matrix) {
        let padded = ArrayView2::from_shape((self.columns(), self.stride()), self.data());
        let padded = padded.expect("the data are whole columns");
        padded.slice(s![.., ..self.rows()]).read(strips, within, shifts, along, out);
    }
}

impl<T: Element> Strips for ArrayView2<'_, T> {
    fn direct(&self) -> Option<MatRef<'_, f64>> {
        let values = T::as_f64(self.as_slice()?)?;
        Some(MatRef::from_column_major_slice(values, self.ncols(), self.nrows()))
    }

    fn read(&self, strips: Pick, within: Pick, shifts: &[f64], along: bool, out: &mut Matrix) {
        #[inline(always)]
        fn store<T: Element>(
            values: impl Iterator<Item = T>,
            shifts: &[f64],
            strip: Option<usize>,
            out: &mut [f64],
        ) {
            match strip.map(|k| shifts[k]) {
                Some(shift) => {
                    out.iter_mut().zip(values).for_each(|(out, v)| *out = v.widen() - shift)
                }
                None => out
                    .iter_mut()
                    .zip(values)
                    .zip(shifts)
                    .for_each(|((out, v), s)| *out = v.widen() - s),
            }
        }
        vectorized(
            #[inline(always)]
            || {
                for k in 0..strips.len() {
                    let (strip, out, shift) =
                        (self.row(strips.get(k)), out.col_mut(k), (!along).then_some(k));
                    match (strip.to_slice(), within) {
                        (Some(strip), Pick::Run(start, end)) => {
                            store(strip[start..end].iter().copied(), shifts, shift, out)
                        }
                        (_, Pick::Run(start, end)) => {
                            store((start..end).map(|i| strip[i]), shifts, shift, out)
                        }
                        (_, Pick::List(list)) => {
                            store(list.iter().map(|&i| strip[i]), shifts, shift, out)
                        }
                    }
                }
            },
        );
    }
}
