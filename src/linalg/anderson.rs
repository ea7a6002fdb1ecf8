//! Anderson acceleration (J. ACM 12, 1965) of one fixed-point iteration per lane.
//!
//! Of the recent outputs of the map, it takes the affine combination whose displacement (output less
//! input) would be shortest if the map were affine.

use std::array::from_fn;

use pulp::Simd;

use super::Lanes;
use crate::error::Result;
use crate::runtime::memory::grow;

type Single = Lanes<f32>;

/// Applications of the map between two extrapolations, which so share one reading of the history.
pub const PERIOD: usize = 3;
/// The differences that are kept. More save about as many sweeps as they cost.
const DEPTH: usize = 3 * PERIOD;
/// A squared pivot under this share of its diagonal is single precision's rounding.
const DEPENDENT: f32 = 1e-5;

#[derive(Default)]
pub struct Anderson {
    output: Vec<Single>,
    displacement: Vec<Single>,
    /// Differences between consecutive outputs, and displacements, as rings.
    output_changes: [Vec<Single>; DEPTH],
    displacement_changes: [Vec<Single>; DEPTH],
    /// The Gram matrix of `displacement_changes`.
    gram: [[Single; DEPTH]; DEPTH],
    recorded: usize,
}

impl Anderson {
    /// Forgets the history, but keeps its memory, for an iteration on vectors of `len` entries.
    pub fn restart(&mut self, len: usize) -> Result<()> {
        self.recorded = 0;
        for vector in [&mut self.output, &mut self.displacement] {
            vector.clear();
            resize(vector, len)?;
        }
        Ok(())
    }

    /// The last output less its input.
    pub fn displacement(&self) -> &[Single] {
        &self.displacement
    }

    /// Notes that the map took `input` to `output`, and makes that the next input.
    #[inline(always)]
    pub fn record<S: Simd>(
        &mut self,
        simd: S,
        input: &mut [Single],
        output: &[Single],
    ) -> Result<()> {
        let (slot, len) = (self.recorded % DEPTH, output.len());
        resize(&mut self.output_changes[slot], len)?;
        resize(&mut self.displacement_changes[slot], len)?;
        let (output_change, displacement_change) =
            (&mut self.output_changes[slot][..len], &mut self.displacement_changes[slot][..len]);
        for k in 0..len {
            let displacement = output[k].minus(simd, input[k]);
            output_change[k] = output[k].minus(simd, self.output[k]);
            displacement_change[k] = displacement.minus(simd, self.displacement[k]);
            (self.output[k], self.displacement[k], input[k]) = (output[k], displacement, output[k]);
        }
        self.recorded += 1;
        Ok(())
    }

    /// Adds to `point` the step from the last output to the best combination. To be called after
    /// every `PERIOD` records.
    #[inline(always)]
    pub fn extrapolate<S: Simd>(&mut self, simd: S, point: &mut [Single]) {
        let products = self.update_gram(simd);
        let weights = self.least_squares(simd, products);
        let groups = self.output_changes[..self.recorded.min(DEPTH)].as_chunks::<PERIOD>().0;
        for (changes, weights) in groups.iter().zip(weights.as_chunks::<PERIOD>().0) {
            let changes: [_; PERIOD] = from_fn(|a| &changes[a][..point.len()]);
            for (k, point) in point.iter_mut().enumerate() {
                for a in 0..PERIOD {
                    *point = point.add_product(simd, weights[a], changes[a][k]);
                }
            }
        }
    }

    /// Returns the products of the changes with the last displacement.
    #[inline(always)]
    fn update_gram<S: Simd>(&mut self, simd: S) -> [Single; DEPTH] {
        /// Entries whose newest changes stay in the first-level cache.
        const BLOCK: usize = 64;
        let (first_new, len) = ((self.recorded - PERIOD) % DEPTH, self.output.len());
        let mut totals = [[Single::default(); PERIOD + 1]; DEPTH];
        for start in (0..len).step_by(BLOCK) {
            let block = start..len.min(start + BLOCK);
            let partners: [_; PERIOD + 1] = from_fn(|a| match a {
                PERIOD => &self.displacement[block.clone()],
                _ => &self.displacement_changes[first_new + a][block.clone()],
            });
            let changes = self.displacement_changes.iter().take(self.recorded);
            for (change, totals) in changes.zip(&mut totals) {
                let mut sums = [Single::default(); PERIOD + 1];
                for (k, &change) in change[block.clone()].iter().enumerate() {
                    for a in 0..=PERIOD {
                        sums[a] = sums[a].add_product(simd, change, partners[a][k]);
                    }
                }
                for a in 0..=PERIOD {
                    totals[a] = totals[a].plus(simd, sums[a]);
                }
            }
        }
        for (slot, totals) in totals.iter().enumerate() {
            for (new, &total) in (first_new..).zip(&totals[..PERIOD]) {
                (self.gram[slot][new], self.gram[new][slot]) = (total, total);
            }
        }
        totals.map(|totals| totals[PERIOD])
    }

    /// The weights of the changes that best cancel the last displacement, by Gaussian elimination
    /// from the newest back. A change that the newer ones explain gets weight 0.
    #[inline(always)]
    fn least_squares<S: Simd>(&self, simd: S, mut rhs: [Single; DEPTH]) -> [Single; DEPTH] {
        // The first record is a difference from nothing.
        let slots: Vec<usize> = (1..self.recorded).rev().take(DEPTH).map(|k| k % DEPTH).collect();
        let (mut matrix, mut minus_inverses) = (self.gram, [Single::default(); DEPTH]);
        for (done, &a) in slots.iter().enumerate() {
            minus_inverses[a] = Lanes::from_fn(|lane| {
                let (pivot, diagonal) = (matrix[a][a].0[lane], self.gram[a][a].0[lane]);
                if pivot > DEPENDENT * diagonal + f32::MIN_POSITIVE { -pivot.recip() } else { 0.0 }
            });
            for &b in &slots[done + 1..] {
                let multiple = matrix[a][b].times(simd, minus_inverses[a]);
                for &c in &slots[done + 1..] {
                    matrix[b][c] = matrix[b][c].add_product(simd, multiple, matrix[a][c]);
                }
                rhs[b] = rhs[b].add_product(simd, multiple, rhs[a]);
            }
        }
        let mut weights = [Single::default(); DEPTH];
        for (done, &a) in slots.iter().enumerate().rev() {
            let mut sum = rhs[a];
            for &b in &slots[done + 1..] {
                sum = sum.add_product(simd, matrix[a][b], weights[b]);
            }
            weights[a] = sum.times(simd, minus_inverses[a]);
        }
        weights
    }
}

fn resize(vector: &mut Vec<Single>, len: usize) -> Result<()> {
    grow(vector, len.saturating_sub(vector.len()), "the history of an iteration")?;
    vector.resize(len, Single::default());
    Ok(())
}
