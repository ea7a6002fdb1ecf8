//! Products of a few dense columns with vectors in lanes. The columns' sums or weights stay in
//! registers, so that each entry costs one multiply-add.

use pulp::Simd;

use super::Lanes;

/// The most columns in one pass over the rows.
pub const WIDEST_PASS: usize = 12;

/// Either precision.
pub trait Real: Copy + Default {
    /// `sum + self · lanes`
    fn add_multiple<S: Simd>(self, simd: S, lanes: Lanes<Self>, sum: Lanes<Self>) -> Lanes<Self>;
}

macro_rules! real {
    ($($type:ty),*) => {$(
        impl Real for $type {
            #[inline(always)]
            fn add_multiple<S: Simd>(self, simd: S, lanes: Lanes<Self>, sum: Lanes<Self>) -> Lanes<Self> {
                sum.add_product(simd, Lanes::splat(self), lanes)
            }
        }
    )*};
}
real!(f32, f64);

/// One pass over the rows, for the `N` columns from `first` on.
trait Pass {
    fn run<S: Simd, const N: usize>(&mut self, simd: S, first: usize);
}

/// Cuts `count` columns into even passes, each of which may fill three quarters of the registers.
#[inline(never)]
fn run_passes<S: Simd, T>(simd: S, count: usize, mut pass: impl Pass) {
    simd.vectorize(
        #[inline(always)]
        move || {
            let room = S::REGISTER_COUNT * 3 / 4 * size_of::<S::f64s>();
            let most = (room / size_of::<Lanes<T>>()).clamp(1, WIDEST_PASS);
            let width = count.div_ceil(count.div_ceil(most).max(1)).max(1);
            for first in (0..count).step_by(width) {
                macro_rules! of_width {
                    ($($n:literal)*) => {
                        match width.min(count - first).min(most) {
                            $($n => pass.run::<S, $n>(simd, first),)*
                            _ => pass.run::<S, WIDEST_PASS>(simd, first),
                        }
                    };
                }
                of_width!(1 2 3 4 5 6 7 8 9 10 11);
            }
        },
    );
}

/// A vector in lanes, whose entries may be worked out as they are needed.
pub trait Vector<T>: Copy {
    fn len(self) -> usize;

    fn get<S: Simd>(self, simd: S, i: usize) -> Lanes<T>;
}

impl<T: Real> Vector<T> for &[Lanes<T>] {
    #[inline(always)]
    fn len(self) -> usize {
        <[_]>::len(self)
    }

    #[inline(always)]
    fn get<S: Simd>(self, _: S, i: usize) -> Lanes<T> {
        self[i]
    }
}

/// The product of two vectors, entry by entry.
impl<V: Vector<f32>> Vector<f32> for (&[Lanes<f32>], V) {
    #[inline(always)]
    fn len(self) -> usize {
        self.0.len().min(self.1.len())
    }

    #[inline(always)]
    fn get<S: Simd>(self, simd: S, i: usize) -> Lanes<f32> {
        self.0[i].times(simd, self.1.get(simd, i))
    }
}

/// The same in every lane.
impl Vector<f32> for &[f32] {
    #[inline(always)]
    fn len(self) -> usize {
        <[_]>::len(self)
    }

    #[inline(always)]
    fn get<S: Simd>(self, _: S, i: usize) -> Lanes<f32> {
        Lanes::splat(self[i])
    }
}

/// `out[c] = columns[c] · vector`
pub fn panel_dots<S: Simd, T: Real>(
    simd: S,
    columns: &[&[T]],
    vector: impl Vector<T>,
    out: &mut [Lanes<T>],
) {
    run_passes::<S, T>(simd, columns.len(), Dots { columns, vector, out });
}

/// `out += Σ columns[c] · weights[c]`
pub fn add_panel<S: Simd, T: Real>(
    simd: S,
    columns: &[&[T]],
    weights: &[Lanes<T>],
    out: &mut [Lanes<T>],
) {
    run_passes::<S, T>(simd, columns.len(), Add { columns, weights, out });
}

struct Dots<'p, T, V> {
    columns: &'p [&'p [T]],
    vector: V,
    out: &'p mut [Lanes<T>],
}

impl<T: Real, V: Vector<T>> Pass for Dots<'_, T, V> {
    #[inline(always)]
    #[allow(clippy::needless_range_loop, reason = "one index walks the vector and every column")]
    fn run<S: Simd, const N: usize>(&mut self, simd: S, first: usize) {
        let (vector, len) = (self.vector, self.vector.len());
        let (columns, mut sums) = (run_of::<T, N>(self.columns, first, len), [Lanes::default(); N]);
        for i in 0..len {
            let entry = vector.get(simd, i);
            for c in 0..N {
                sums[c] = columns[c][i].add_multiple(simd, entry, sums[c]);
            }
        }
        self.out[first..][..N].copy_from_slice(&sums);
    }
}

struct Add<'p, T> {
    columns: &'p [&'p [T]],
    weights: &'p [Lanes<T>],
    out: &'p mut [Lanes<T>],
}

impl<T: Real> Pass for Add<'_, T> {
    #[inline(always)]
    fn run<S: Simd, const N: usize>(&mut self, simd: S, first: usize) {
        let (out, mut weights) = (&mut *self.out, [Lanes::default(); N]);
        let columns = run_of::<T, N>(self.columns, first, out.len());
        weights.copy_from_slice(&self.weights[first..][..N]);
        for i in 0..out.len() {
            let mut sum = out[i];
            for c in 0..N {
                sum = columns[c][i].add_multiple(simd, weights[c], sum);
            }
            out[i] = sum;
        }
    }
}

/// Cut to one length, which spares the loops their bounds checks.
#[inline(always)]
fn run_of<'c, T, const N: usize>(columns: &[&'c [T]], first: usize, len: usize) -> [&'c [T]; N] {
    let mut run = [&[][..]; N];
    for c in 0..N {
        run[c] = &columns[first + c][..len];
    }
    run
}
