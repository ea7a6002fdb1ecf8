//! The Hessian of squared error by way of a sparse `SᵀS`, as in glmnet's covariance updates.
//!
//! Where a column meets few others, as in a band or a factor, a visit then reads about as many
//! entries as by way of the rows. But it writes none, and the step is shorter than the fits.

use pulp::Simd;

use super::WHAT;
use super::operator::Operator;
use crate::error::Result;
use crate::linalg::{CentredSparse, Lanes};
use crate::runtime::Context;
use crate::runtime::memory::{grow, zeros};

type Single = Lanes<f32>;

/// `SᵀS` is the faster way up to this many times the entries of S.
const MOST_FILL: usize = 3;
/// With longer rows than this, on average over the entries, it takes too long to form.
const LONGEST_ROWS: usize = 32;
/// Entries whose sums are kept apart, which hides the latency of addition.
const GROUP: usize = 4;

/// A sparse matrix, as a list of `(index, value)` for each of its rows or columns.
struct Lists {
    starts: Vec<usize>,
    entries: Vec<(u32, f32)>,
}

impl Lists {
    fn with_room(entries: usize) -> Result<Self> {
        let mut lists = Self { starts: vec![0], entries: Vec::new() };
        grow(&mut lists.entries, entries, WHAT)?;
        Ok(lists)
    }

    /// The rows of S, unless they are too long.
    fn short_rows(z: CentredSparse) -> Result<Option<Self>> {
        let mut starts = zeros::<usize>(z.n_rows() + 2, WHAT)?;
        z.rows.iter().for_each(|&i| starts[i as usize + 2] += 1);
        if starts.iter().map(|len| len * len).sum::<usize>() > LONGEST_ROWS * z.rows.len() {
            return Ok(None);
        }
        (2..starts.len()).for_each(|i| starts[i] += starts[i - 1]);
        let mut entries = zeros(z.rows.len(), WHAT)?;
        for k in 0..z.shifts.len() {
            let (rows, values) = z.column(k);
            for (&i, &value) in rows.iter().zip(values) {
                entries[starts[i as usize + 1]] = (k as u32, value as f32);
                starts[i as usize + 1] += 1;
            }
        }
        Ok(Some(Self { starts, entries }))
    }

    #[inline(always)]
    fn get(&self, k: usize) -> &[(u32, f32)] {
        &self.entries[self.starts[k]..self.starts[k + 1]]
    }
}

/// `SᵀS` on all columns.
pub struct SparseGram(Lists);

impl SparseGram {
    /// By Gustavson's method (ACM TOMS 4, 1978); `None` if the rows are the faster way.
    pub fn new(z: CentredSparse, context: &Context) -> Result<Option<Self>> {
        let (len, most) = (z.shifts.len(), MOST_FILL * z.rows.len());
        let Some(rows) = Lists::short_rows(z)? else { return Ok(None) };
        let mut gram = Lists::with_room(most)?;
        // For each other column: its product with column k, and the last k that it met.
        let (mut sums, mut met) = (vec![(0.0, usize::MAX); len], vec![0; len + 1]);
        for k in 0..len {
            let ((indices, values), mut count) = (z.column(k), 0);
            for (&i, &value) in indices.iter().zip(values) {
                for &(other, partner) in rows.get(i as usize) {
                    let (sum, last) = &mut sums[other as usize];
                    *sum += f64::from(value as f32) * f64::from(partner);
                    met[count] = other;
                    count += usize::from(std::mem::replace(last, k) != k);
                }
            }
            if gram.entries.len() + count > most {
                return Ok(None);
            }
            let entry = |&other: &u32| (other, std::mem::take(&mut sums[other as usize].0) as f32);
            gram.entries.extend(met[..count].iter().map(entry));
            gram.starts.push(gram.entries.len());
            context.check()?;
        }
        Ok(Some(Self(gram)))
    }

    pub fn len(&self) -> usize {
        self.0.starts.len() - 1
    }
}

pub struct ByGram {
    /// `SᵀS` on the coordinates, with zeros that fill each list to whole groups.
    gram: Lists,
    shifts: Vec<f32>,
    /// d and `−shifts · d`
    step: Vec<Single>,
    offset: Single,
}

impl ByGram {
    /// On the columns `places` of `z`, whose Gram matrix is `whole`.
    pub fn new(z: CentredSparse, whole: &SparseGram, places: &[usize]) -> Result<Self> {
        const ABSENT: u32 = u32::MAX;
        let mut coordinates = vec![ABSENT; whole.len()];
        (0..).zip(places).for_each(|(k, &place)| coordinates[place] = k);
        let room = places.iter().map(|&place| whole.0.get(place).len() + GROUP).sum();
        let mut gram = Lists::with_room(room)?;
        for &place in places {
            let entries = whole.0.get(place).iter().map(|&(j, v)| (coordinates[j as usize], v));
            gram.entries.extend(entries.filter(|entry| entry.0 != ABSENT));
            gram.entries.resize(gram.entries.len().next_multiple_of(GROUP), (0, 0.0));
            gram.starts.push(gram.entries.len());
        }
        let shifts = places.iter().map(|&place| z.shifts[place] as f32).collect();
        Ok(Self { gram, shifts, step: zeros(places.len(), WHAT)?, offset: Lanes::default() })
    }
}

impl Operator for ByGram {
    #[inline(always)]
    fn diagonal(&self, _: usize) -> Single {
        Lanes::splat(1.0)
    }

    fn cost(&self, k: usize) -> usize {
        self.gram.get(k).len()
    }

    #[inline(always)]
    fn product<S: Simd>(&mut self, simd: S, k: usize) -> Single {
        let (mut sums, step) = ([Single::default(); GROUP], &self.step[..]);
        for group in self.gram.get(k).as_chunks::<GROUP>().0 {
            for (sum, &(other, value)) in sums.iter_mut().zip(group) {
                *sum = sum.add_product(simd, Lanes::splat(value), step[other as usize]);
            }
        }
        let [a, b, c, d] = sums;
        let sum = a.plus(simd, b).plus(simd, c.plus(simd, d));
        sum.add_product(simd, Lanes::splat(self.shifts[k]), self.offset)
    }

    #[inline(always)]
    fn add<S: Simd>(&mut self, simd: S, k: usize, change: Single) {
        self.offset = self.offset.add_product(simd, Lanes::splat(-self.shifts[k]), change);
        self.step[k] = self.step[k].plus(simd, change);
    }

    #[inline(always)]
    fn clear(&mut self) {
        self.step.fill(Lanes::default());
        self.offset = Lanes::default();
    }

    #[inline(always)]
    fn energy<S: Simd>(&mut self, simd: S) -> Single {
        let mut sum = Single::default();
        for k in 0..self.step.len() {
            sum = sum.add_product(simd, self.step[k], self.product(simd, k));
        }
        sum
    }
}
