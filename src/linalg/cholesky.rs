//! A Cholesky factor `L Lᵀ` that gains and loses rows without being factored again.

use std::array::from_fn;
use std::ops::Range;

use faer::dyn_stack::{MemBuffer, MemStack};
use faer::linalg::cholesky::llt::factor::{cholesky_in_place, cholesky_in_place_scratch};
use faer::linalg::triangular_solve::solve_lower_triangular_in_place;
use faer::reborrow::Reborrow;
use faer::{MatMut, Par};
use pulp::Simd;

use super::kernels::{arch, dot_group};
use super::matrix::LINE;
use super::small_factor::{SMALL, factor_small};
use super::{Matrix, add_gram, row_bands};
use crate::error::Result;
use crate::runtime::{Context, READ_COST, pieces};

const WHAT: &str = "a Cholesky factor";
/// Rows that are appended at one time, which bounds the time between two looks at Ctrl-C.
const BLOCK: usize = 384;
/// New rows from which faer's blocked solve overtakes plain substitution.
const BLOCKED_FROM: usize = 32;
/// Vectors that share one reading of the factor's entries.
const ABREAST: usize = 3;

/// `fill(rows, columns, out)` writes that block of a symmetric matrix; of a block on the diagonal,
/// the lower triangle is enough.
pub trait Fill: FnMut(Range<usize>, Range<usize>, MatMut<f64>) -> Result<()> {}
impl<F: FnMut(Range<usize>, Range<usize>, MatMut<f64>) -> Result<()>> Fill for F {}

pub struct Cholesky {
    /// Holds L. What lies above its diagonal is finite and means nothing.
    lower: Matrix,
    inverse_diagonal: Vec<f64>,
}

impl Cholesky {
    /// The most rows that one call of `remove` takes.
    pub const MOST_REMOVED: usize = 16;

    pub fn new() -> Result<Self> {
        Ok(Self { lower: Matrix::zeros(0, 0, WHAT)?, inverse_diagonal: Vec::new() })
    }

    pub fn len(&self) -> usize {
        self.inverse_diagonal.len()
    }

    /// The square of the last diagonal entry: what the last row adds to the span of the others.
    pub fn last_pivot(&self) -> f64 {
        self.inverse_diagonal.last().map_or(0.0, |inverse| inverse.powi(-2))
    }

    /// Keeps the first `len` rows.
    pub fn truncate(&mut self, len: usize) -> Result<()> {
        self.inverse_diagonal.truncate(len);
        self.lower.resize(len, len)
    }

    /// Grows the matrix by `count` rows and columns.
    ///
    /// Returns false, and changes nothing, if the result would not be positive definite.
    pub fn append(&mut self, count: usize, mut fill: impl Fill, context: &Context) -> Result<bool> {
        let start = self.len();
        self.lower.resize(start + count, start + count)?;
        for new in pieces(start..start + count, BLOCK) {
            let old = new.start;
            let all = self.lower.view_mut().get_mut(..new.end, ..new.end);
            fill(new.clone(), new.clone(), all.get_mut(old.., old..))?;
            if old > 0 {
                self.extend_rows(new.clone(), &mut fill, context)?;
            }
            let is_definite = match old == 0 && count <= SMALL {
                true => factor_small(&mut self.lower, count),
                false => factor_in_place(self.lower.view_mut().get_mut(new.clone(), new.clone())),
            };
            let mut corner = self.lower.view_mut().get_mut(new.clone(), new.clone());
            if !is_definite {
                corner.fill(0.0);
                self.truncate(start)?;
                return Ok(false);
            }
            self.inverse_diagonal
                .extend(corner.rb().diagonal().column_vector().iter().map(|d| d.recip()));
            context.check()?;
        }
        Ok(true)
    }

    /// Deletes the rows and columns `gone`, given in increasing order.
    ///
    /// Without them the matrix is `L'L'ᵀ + VVᵀ`, where V holds the deleted columns of L. One sweep
    /// of Householder reflections folds V into L'.
    pub fn remove(&mut self, gone: &[usize]) -> Result<()> {
        let (len, kept) = (self.len(), self.len() - gone.len());
        let stride = self.lower.stride();
        let mut spill = Matrix::zeros(kept, gone.len(), WHAT)?;
        let mut spilled = 0;
        for j in 0..len {
            let deleted = gone.get(spilled) == Some(&j);
            let target = j - spilled;
            let data = self.lower.data_mut();
            // Close the gaps below the diagonal, while moving the column to its new place.
            let mut from = j;
            for (passed, &gap) in gone.iter().chain([&len]).enumerate().skip(spilled) {
                if passed > 0 {
                    let run = j * stride + from..j * stride + gap;
                    data.copy_within(run, target * stride + from - passed);
                }
                from = gap + 1;
            }
            let column = &mut data[target * stride..][..kept.next_multiple_of(LINE)];
            if deleted {
                spill.col_mut(spilled)[target..].copy_from_slice(&column[target..kept]);
                spilled += 1;
            } else if spilled > 0 {
                reflect(column, target, &mut spill, spilled);
                self.inverse_diagonal[target] = column[target].recip();
            }
        }
        self.truncate(kept)
    }

    /// Overwrites `x` with `(L Lᵀ)⁻¹ x`.
    pub fn solve(&self, x: &mut [f64]) {
        let len = self.len();
        // Whole, aligned cache lines spare the substitutions all their remainder loops.
        let mut buffer = vec![0.0; len + 2 * LINE];
        let origin = buffer.as_ptr().align_offset(LINE * size_of::<f64>());
        let padded = &mut buffer[origin..][..len.next_multiple_of(LINE)];
        padded[..len].copy_from_slice(x);
        substitute_forwards(self, padded, padded.len());
        substitute_backwards(self, padded);
        x.copy_from_slice(&padded[..len]);
    }

    /// Computes rows `new` of L left of the diagonal block, and takes their part out of that block.
    fn extend_rows(
        &mut self,
        new: Range<usize>,
        fill: &mut impl Fill,
        context: &Context,
    ) -> Result<()> {
        let (old, count) = (new.start, new.len());
        let blocked = count >= BLOCKED_FROM;
        let mut cross = if blocked {
            Matrix::zeros(count, old, WHAT)?
        } else {
            Matrix::zeros(old, count, WHAT)?
        };
        let cross = if blocked {
            fill(new.clone(), 0..old, cross.view_mut())?;
            let lower = self.lower.view().get(..old, ..old);
            context.map(
                old * old * count / 2,
                row_bands(cross.view_mut(), count.div_ceil(2).next_multiple_of(2 * LINE)),
                |(_, band)| {
                    solve_lower_triangular_in_place(lower, band.transpose_mut(), Par::Seq);
                    Ok(())
                },
            )?;
            cross.view()
        } else {
            fill(0..old, new.clone(), cross.view_mut())?;
            let (stride, half) = (cross.stride(), count.div_ceil(2).next_multiple_of(ABREAST));
            let halves = cross.data_mut().chunks_mut(half * stride);
            context.map(old * old * (count + READ_COST) / 2, halves, |half| {
                substitute_forwards(self, half, stride);
                Ok(())
            })?;
            cross.view().transpose()
        };
        let (mut left, corner) =
            self.lower.view_mut().get_mut(new.clone(), ..new.end).split_at_col_mut(old);
        left.copy_from(cross);
        add_gram(corner, -1.0, cross.transpose(), context)
    }
}

fn factor_in_place(matrix: MatMut<f64>) -> bool {
    let scratch = cholesky_in_place_scratch::<f64>(matrix.nrows(), Par::Seq, Default::default());
    let mut buffer = MemBuffer::new(scratch);
    let stack = MemStack::new(&mut buffer);
    cholesky_in_place(matrix, Default::default(), Par::Seq, stack, Default::default()).is_ok()
}

/// Solves `L z = x` for each vector in `many`, which lie `spacing` apart.
#[pulp::with_simd(substitute_forwards = arch())]
#[inline(always)]
fn substitute_forwards_with<'a, S: Simd>(
    simd: S,
    factor: &'a Cholesky,
    many: &'a mut [f64],
    spacing: usize,
) {
    let (data, stride, len) = (factor.lower.data(), factor.lower.stride(), factor.len());
    let (whole, end) = (len - len % LINE, len.next_multiple_of(LINE));
    for start in (0..whole).step_by(LINE) {
        let panel: [_; LINE] = from_fn(|k| &data[(start + k) * stride..][start..end]);
        let inverses = from_fn(|k| factor.inverse_diagonal[start + k]);
        let mut triples = many.chunks_exact_mut(ABREAST * spacing);
        for triple in &mut triples {
            let (first, rest) = triple.split_at_mut(spacing);
            let (second, third) = rest.split_at_mut(spacing);
            eliminate(
                simd,
                panel,
                inverses,
                [&mut first[start..end], &mut second[start..end], &mut third[start..end]],
            );
        }
        for x in triples.into_remainder().chunks_exact_mut(spacing) {
            eliminate(simd, panel, inverses, [&mut x[start..end]]);
        }
    }
    for x in many.chunks_exact_mut(spacing.max(1)) {
        for k in whole..len {
            x[k] *= factor.inverse_diagonal[k];
            for i in k + 1..len {
                x[i] -= data[k * stride + i] * x[k];
            }
        }
        x[len..end].fill(0.0);
    }
}

/// Forward substitution with one panel of columns, from its diagonal down, on `N` vectors at once.
#[inline(always)]
fn eliminate<S: Simd, const N: usize>(
    simd: S,
    panel: [&[f64]; LINE],
    inverses: [f64; LINE],
    xs: [&mut [f64]; N],
) {
    let mut solved = [[simd.splat_f64s(0.0); LINE]; N];
    for r in 0..N {
        let mut z: [f64; LINE] = from_fn(|k| xs[r][k]);
        for k in 0..LINE {
            z[k] *= inverses[k];
            for i in k + 1..LINE {
                z[i] -= panel[k][i] * z[k];
            }
            solved[r][k] = simd.splat_f64s(-z[k]);
        }
        xs[r][..LINE].copy_from_slice(&z);
    }
    let len = (panel[0].len() - LINE) / S::F64_LANES;
    let below: [_; LINE] = from_fn(|k| &S::as_simd_f64s(&panel[k][LINE..]).0[..len]);
    let tails = xs.map(|x| &mut S::as_mut_simd_f64s(&mut x[LINE..]).0[..len]);
    for i in 0..len {
        let mut sums: [_; N] = from_fn(|r| tails[r][i]);
        for k in 0..LINE {
            for r in 0..N {
                sums[r] = simd.mul_add_e_f64s(below[k][i], solved[r][k], sums[r]);
            }
        }
        for r in 0..N {
            tails[r][i] = sums[r];
        }
    }
}

/// Solves `Lᵀ z = x`, where `x` is padded with zeros to whole lines.
#[pulp::with_simd(substitute_backwards = arch())]
#[inline(always)]
fn substitute_backwards_with<'a, S: Simd>(simd: S, factor: &'a Cholesky, x: &'a mut [f64]) {
    let (data, stride, len) = (factor.lower.data(), factor.lower.stride(), factor.len());
    let (whole, end) = (len - len % LINE, x.len());
    for k in (whole..len).rev() {
        let known: f64 = (k + 1..len).map(|i| data[k * stride + i] * x[i]).sum();
        x[k] = (x[k] - known) * factor.inverse_diagonal[k];
    }
    for start in (0..whole).step_by(LINE).rev() {
        let columns: [_; LINE] = from_fn(|k| &data[(start + k) * stride..][start..end]);
        let (head, tail) = x[start..].split_at_mut(LINE);
        let known = dot_group::<S, LINE>(simd, from_fn(|k| &columns[k][LINE..]), tail);
        let mut z: [f64; LINE] = from_fn(|k| head[k] - known[k]);
        for i in (0..LINE).rev() {
            z[i] *= factor.inverse_diagonal[start + i];
            for k in 0..i {
                z[k] -= columns[k][i] * z[i];
            }
        }
        head.copy_from_slice(&z);
    }
}

/// Reflects `[column, first `count` columns of spill]` so that row `pivot` of the spill becomes 0.
#[pulp::with_simd(reflect = arch())]
#[inline(always)]
fn reflect_with<'a, S: Simd>(
    simd: S,
    column: &'a mut [f64],
    pivot: usize,
    spill: &'a mut Matrix,
    count: usize,
) {
    let stride = spill.stride();
    let spill = spill.data_mut();
    let mut row = [0.0; Cholesky::MOST_REMOVED];
    for k in 0..count {
        row[k] = spill[k * stride + pivot];
    }
    let row = &row[..count];
    let diagonal = column[pivot];
    let length = row.iter().fold(diagonal * diagonal, |sum, v| sum + v * v).sqrt();
    let shrink = simd.splat_f64s(length.recip());
    let spread = simd.splat_f64s(-(diagonal + length).recip());

    let first = pivot / LINE * LINE / S::F64_LANES;
    let (spill, stride) = (S::as_mut_simd_f64s(spill).0, stride / S::F64_LANES);
    for (i, entry) in S::as_mut_simd_f64s(column).0.iter_mut().enumerate().skip(first) {
        let mut sum = simd.mul_f64s(*entry, simd.splat_f64s(diagonal));
        for (k, &v) in row.iter().enumerate() {
            sum = simd.mul_add_e_f64s(spill[k * stride + i], simd.splat_f64s(v), sum);
        }
        let reflected = simd.mul_f64s(sum, shrink);
        let change = simd.mul_f64s(simd.add_f64s(*entry, reflected), spread);
        for (k, &v) in row.iter().enumerate() {
            let at = k * stride + i;
            spill[at] = simd.mul_add_e_f64s(change, simd.splat_f64s(v), spill[at]);
        }
        *entry = reflected;
    }
}

#[cfg(test)]
mod tests {
    use faer::{Mat, Side};
    use proptest::prelude::*;
    use rand::{RngExt, SeedableRng, rngs::StdRng};

    use super::*;
    use crate::runtime::Runtime;

    fn append(factor: &mut Cholesky, matrix: &Mat<f64>, members: &[usize]) -> bool {
        let fill = |rows: Range<usize>, columns: Range<usize>, mut out: MatMut<f64>| {
            let entry = |i, j| matrix[(members[rows.start + i], members[columns.start + j])];
            out.copy_from(Mat::from_fn(rows.len(), columns.len(), entry));
            Ok(())
        };
        factor.append(members.len() - factor.len(), fill, &Runtime::default().start()).unwrap()
    }

    proptest! {
        #![proptest_config(ProptestConfig {
            cases: 40,
            rng_seed: proptest::test_runner::RngSeed::Fixed(1),
            failure_persistence: None,
            ..ProptestConfig::default()
        })]

        #[test]
        fn appends_and_removals_equal_a_fresh_factor(batches in prop::collection::vec(1..45usize, 1..6), seed: u64) {
            let (mut rng, size) = (StdRng::seed_from_u64(seed), batches.iter().sum::<usize>());
            let root = Mat::from_fn(2 * size, size, |_, _| rng.random_range(-1.0..1.0));
            let matrix = root.transpose() * &root;
            let (mut factor, mut members, mut unused) = (Cholesky::new()?, Vec::new(), 0..size);
            for count in batches {
                members.extend(unused.by_ref().take(count));
                prop_assert!(append(&mut factor, &matrix, &members));
                let gone: Vec<usize> = (0..members.len()).filter(|_| rng.random_bool(0.2)).take(Cholesky::MOST_REMOVED).collect();
                factor.remove(&gone)?;
                gone.iter().rev().for_each(|&row| _ = members.remove(row));

                let len = members.len();
                let kept = Mat::from_fn(len, len, |i, j| matrix[(members[i], members[j])]);
                let fresh = kept.llt(Side::Lower).unwrap();
                for (i, j) in (0..len).flat_map(|i| (0..=i).map(move |j| (i, j))) {
                    prop_assert!((factor.lower.col(j)[i] - fresh.L()[(i, j)]).abs() < 1e-11);
                }
                let mut row_sums: Vec<f64> = kept.col_iter().map(|column| column.sum()).collect();
                factor.solve(&mut row_sums);
                prop_assert!(row_sums.iter().all(|one| (one - 1.0).abs() < 1e-10));
            }
        }
    }

    #[test]
    fn an_indefinite_append_changes_nothing() {
        let (matrix, mut factor) = (faer::mat![[4.0, 2.0], [2.0, 0.5]], Cholesky::new().unwrap());
        assert!(append(&mut factor, &matrix, &[0]));
        assert!(!append(&mut factor, &matrix, &[0, 1]));
        assert_eq!((factor.len(), factor.last_pivot()), (1, 4.0));
    }
}
