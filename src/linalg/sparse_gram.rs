//! The Gram matrix of centred sparse columns. Only entries that share a row are ever multiplied.

use std::array::from_fn;
use std::ops::Range;

use faer::reborrow::ReborrowMut;
use faer::{ColRef, MatMut};

use super::CentredSparse;
use super::kernels::vectorized;
use super::summation::{RUN, add_compensated};
use crate::error::Result;
use crate::runtime::memory::{grow, zeros};
use crate::runtime::{Context, pieces};

const WHAT: &str = "a copy of the columns in use";
/// The entries of a row that are read whatever its length. Most rows have no more, and a loop that
/// ended with the row would stall on each.
const HEAD: usize = 8;
/// Rows are visited at random, so they are taken in bands of so many entries, which stay in cache.
const BAND_ENTRIES: usize = 1 << 15;
/// Each band also passes over the result: no more than so many of its numbers per entry.
const RESULTS_PER_ENTRY: usize = 32;

/// The rows and values of part of a column.
type Part<'a> = (&'a [u32], &'a [f64]);

/// A band of some columns in compressed sparse row form, with room for others still to come.
#[derive(Default)]
struct Band {
    first_row: usize,
    /// Where each row's entries start and, so far, end.
    spans: Vec<[usize; 2]>,
    places: Vec<u32>,
    values: Vec<f64>,
}

/// The terms from the heads of a run of rows, and what is left of the longer rows.
struct Heads {
    places: [u32; RUN * HEAD],
    terms: [f64; RUN * HEAD],
    tails: [(usize, usize, f64); RUN],
}

impl Band {
    /// Empties the band, and makes room for `parts`, which lie within `rows`.
    fn prepare(&mut self, rows: Range<usize>, parts: &[Part]) -> Result<()> {
        (self.first_row, self.spans) = (rows.start, zeros(rows.len(), WHAT)?);
        for part in parts {
            part.0.iter().for_each(|&i| self.spans[i as usize - rows.start][1] += 1);
        }
        let mut total = 0;
        for span in &mut self.spans {
            (*span, total) = ([total; 2], total + span[1]);
        }
        let more = (total + HEAD).saturating_sub(self.values.len());
        grow(&mut self.places, more, WHAT)?;
        grow(&mut self.values, more, WHAT)?;
        self.places.resize(self.places.len() + more, 0);
        self.values.resize(self.values.len() + more, 0.0);
        Ok(())
    }

    #[inline(always)]
    fn insert(&mut self, place: usize, (rows, values): Part) {
        let (spans, places, all) =
            (&mut self.spans[..], &mut self.places[..], &mut self.values[..]);
        for (&i, &value) in rows.iter().zip(values) {
            let end = &mut spans[i as usize - self.first_row][1];
            let at = std::mem::replace(end, *end + 1);
            (places[at], all[at]) = (place as u32, value);
        }
    }

    /// Adds the products of each column with a part of at most `RUN` entries to `sums`.
    #[inline(always)]
    fn add_dots(&self, (rows, values): Part, heads: &mut Heads, sums: &mut [f64]) {
        let (spans, places, all) = (&self.spans[..], &self.places[..], &self.values[..]);
        let (mut count, mut long) = (0, 0);
        for (&i, &value) in rows.iter().zip(values) {
            let [start, end] = spans[i as usize - self.first_row];
            let terms: [f64; HEAD] = from_fn(|k| value * all[start..][..HEAD][k]);
            heads.places[count..][..HEAD].copy_from_slice(&places[start..][..HEAD]);
            heads.terms[count..][..HEAD].copy_from_slice(&terms);
            count += HEAD.min(end - start);
            heads.tails[long] = (start + HEAD, end, value);
            long += usize::from(end - start > HEAD);
        }
        for (&place, term) in heads.places[..count].iter().zip(&heads.terms) {
            sums[place as usize] += term;
        }
        for &(start, end, value) in &heads.tails[..long] {
            for (&place, other) in places[start..end].iter().zip(&all[start..end]) {
                sums[place as usize] += value * other;
            }
        }
    }
}

impl CentredSparse<'_> {
    /// `out = Z[:, left]ᵀ · Z[:, right]`; if the two are the same, only its lower triangle.
    pub fn gram(
        self,
        left: &[usize],
        right: &[usize],
        mut out: MatMut<f64>,
        context: &Context,
    ) -> Result<()> {
        if left.len() > right.len() {
            return self.gram(right, left, out.transpose_mut(), context);
        }
        let symmetric = left == right;
        // Each sparse part has the product `shift` with `unit`, which has length 1.
        let shifts: Vec<f64> = left.iter().map(|&k| self.shifts[k]).collect();
        for (place, &k) in right.iter().enumerate() {
            let top = if symmetric { place } else { 0 };
            faer::zip!(out.rb_mut().get_mut(top.., place), ColRef::from_slice(&shifts[top..]))
                .for_each(|faer::unzip!(out, shift)| *out = -self.shifts[k] * shift);
            context.check()?;
        }
        let [mut lefts, mut rights]: [Vec<Part>; 2] =
            [left, right].map(|at| at.iter().map(|&k| self.column(k)).collect());
        let entries: usize = lefts.iter().map(|column| column.0.len()).sum();
        let most = RESULTS_PER_ENTRY * entries / (left.len() * right.len()).max(1);
        let bands = (entries / BAND_ENTRIES).min(most).clamp(1, RUN);
        let mut band = Band::default();
        for rows in pieces(0..self.n_rows(), self.n_rows().div_ceil(bands)) {
            let lefts = take_above(&mut lefts, rows.end);
            band.prepare(rows.clone(), &lefts)?;
            let rights = (!symmetric).then(|| take_above(&mut rights, rows.end));
            vectorized(
                #[inline(always)]
                || add_band(&mut band, &lefts, rights.as_deref(), out.rb_mut(), context),
            )?;
        }
        Ok(())
    }

    /// `out = Z[:, left]ᵀ · diag(weights) · Z[:, right]`
    pub fn weighted_gram(
        self,
        left: &[usize],
        right: &[usize],
        weights: &[f64],
        mut out: MatMut<f64>,
        context: &Context,
    ) -> Result<()> {
        // The sparse parts side by side, those on the right with the weights.
        let (mut starts, mut rows, mut values) = (vec![0], Vec::new(), Vec::new());
        let mut sums = Vec::new();
        for (place, &k) in left.iter().chain(right).enumerate() {
            let (indices, entries) = self.column(k);
            let weighed =
                indices.iter().zip(entries).map(|(&i, value)| value * weights[i as usize]);
            sums.push(
                weighed.clone().zip(indices).map(|(v, &i)| v * self.unit[i as usize]).sum::<f64>(),
            );
            grow(&mut rows, indices.len(), WHAT)?;
            grow(&mut values, indices.len(), WHAT)?;
            rows.extend(indices);
            if place < left.len() {
                values.extend(entries)
            } else {
                values.extend(weighed)
            }
            starts.push(rows.len());
        }
        let (places, shifts): (Vec<usize>, _) = ((0..sums.len()).collect(), vec![0.0; sums.len()]);
        let parts = CentredSparse {
            starts: &starts,
            rows: &rows,
            values: &values,
            shifts: &shifts,
            ..self
        };
        parts.gram(&places[..left.len()], &places[left.len()..], out.rb_mut(), context)?;

        let total: f64 =
            self.unit.iter().zip(weights).map(|(unit, weight)| unit * unit * weight).sum();
        for ((out, &j), own) in out.col_iter_mut().zip(right).zip(&sums[left.len()..]) {
            let centred = own - self.shifts[j] * total;
            for ((out, &i), sum) in out.iter_mut().zip(left).zip(&sums) {
                *out -= self.shifts[i] * centred + self.shifts[j] * sum;
            }
        }
        Ok(())
    }
}

/// Splits off the parts of `columns` that lie above row `end`.
fn take_above<'a>(columns: &mut [Part<'a>], end: usize) -> Vec<Part<'a>> {
    let take = |(rows, values): &mut Part<'a>| {
        let len = rows.iter().position(|&i| i as usize >= end).unwrap_or(rows.len());
        let part = (&rows[..len], &values[..len]);
        (*rows, *values) = (&rows[len..], &values[len..]);
        part
    };
    columns.iter_mut().map(take).collect()
}

/// Adds the products of `lefts` with `rights`, or else with themselves, to `out`.
#[inline(always)]
fn add_band(
    band: &mut Band,
    lefts: &[Part],
    rights: Option<&[Part]>,
    mut out: MatMut<f64>,
    context: &Context,
) -> Result<()> {
    if rights.is_some() {
        lefts.iter().enumerate().for_each(|(place, &part)| band.insert(place, part));
    }
    let [mut run, mut sums, mut lost] = [(); 3].map(|()| vec![0.0; lefts.len()]);
    let mut heads =
        Heads { places: [0; RUN * HEAD], terms: [0.0; RUN * HEAD], tails: [(0, 0, 0.0); RUN] };
    // Going backwards, a triangle's columns join the band just as they are needed.
    for (place, &(rows, values)) in rights.unwrap_or(lefts).iter().enumerate().rev() {
        let top = if rights.is_none() { place } else { 0 };
        if rights.is_none() {
            band.insert(place, (rows, values));
        }
        if rows.len() <= RUN {
            band.add_dots((rows, values), &mut heads, &mut sums);
        } else {
            for part in rows.chunks(RUN).zip(values.chunks(RUN)) {
                band.add_dots(part, &mut heads, &mut run);
                for ((sum, lost), term) in sums.iter_mut().zip(&mut lost).zip(&mut run).skip(top) {
                    add_compensated(sum, lost, std::mem::take(term));
                }
            }
            lost.fill(0.0);
        }
        let (out, sums) = (out.rb_mut().get_mut(top.., place), &mut sums[top..]);
        // The compiler vectorises only the loop over a slice.
        if out.row_stride() == 1 {
            let out = out.try_as_col_major_mut().expect("the stride is 1").as_slice_mut();
            out.iter_mut().zip(sums).for_each(|(out, sum)| *out += std::mem::take(sum));
        } else {
            out.iter_mut().zip(sums).for_each(|(out, sum)| *out += std::mem::take(sum));
        }
        if place % RUN == 0 || rows.len() > RUN {
            context.check()?;
        }
    }
    Ok(())
}

#[cfg(test)]
mod tests {
    use faer::Mat;

    use super::*;
    use crate::runtime::Runtime;

    #[test]
    fn a_weighted_gram_matrix_equals_the_dense_one() {
        let z = CentredSparse {
            starts: &[0, 2, 5, 6],
            rows: &[0, 2, 1, 2, 3, 0],
            values: &[1.0, -2.0, 3.0, 4.0, 1.0, 6.0],
            unit: &[0.5; 4],
            shifts: &[-0.5, 4.0, 3.0],
            centred: true,
        };
        let dense = faer::mat![
            [1.25, -2.0, 4.5],
            [0.25, 1.0, -1.5],
            [-1.75, 2.0, -1.5],
            [0.25, -1.0, -1.5]
        ];
        let (weights, context) = ([2.0, -1.0, 0.0, 0.5], Runtime::default().start());
        for (left, right) in [(&[0, 1, 2][..], &[2, 0][..]), (&[1, 2], &[1, 2]), (&[], &[1])] {
            let mut found = Mat::zeros(left.len(), right.len());
            z.weighted_gram(left, right, &weights, found.as_mut(), &context).unwrap();
            let expected = Mat::from_fn(left.len(), right.len(), |a, b| {
                (0..4).map(|i| dense[(i, left[a])] * weights[i] * dense[(i, right[b])]).sum::<f64>()
            });
            assert_eq!(found, expected);
        }
    }
}
