//! Rough times, in nanoseconds, of the ways to solve on many columns. They were fitted to
//! measurements, and only their ratios matter. No clock is ever read, so results can be repeated.

use crate::linalg::LaneColumns;

/// What one λ costs per entry of a factor's square: several rounds, each with solves and updates.
const FACTOR_READS: usize = 8;

/// In lanes, so many dense entries take as long as one sparse one.
const DENSE_ADVANTAGE: usize = 3;
/// Products with the Hessian that Newton's method on blocks takes for one λ, or their worth in
/// factors.
const BLOCK_PRODUCTS: usize = 60;

/// The size of some columns.
#[derive(Clone, Copy)]
pub struct Extent {
    pub rows: usize,
    pub columns: usize,
    pub entries: usize,
    pub is_dense: bool,
}

impl Extent {
    pub fn of(z: LaneColumns, places: &[usize]) -> Self {
        let is_dense = matches!(z, LaneColumns::Dense(_));
        Self { rows: z.n_rows(), columns: places.len(), entries: z.entries(places), is_dense }
    }

    /// The entries, as so many sparse ones that take as long in lanes.
    fn visits(self) -> usize {
        if self.is_dense { self.entries / DENSE_ADVANTAGE } else { self.entries }
    }

    /// The columns of `z` whose slope is not 0.
    pub fn active(z: LaneColumns, beta: impl Iterator<Item = f64>) -> Self {
        let active = beta.enumerate().filter(|entry| entry.1 != 0.0).map(|entry| entry.0);
        Self::of(z, &active.collect::<Vec<_>>())
    }

    /// Conjugate gradients, with the three products of the round that they serve.
    pub fn iterations(self, count: usize) -> usize {
        (count + 3) * (self.entries + 4 * self.columns + self.rows / 4) / 2
    }

    /// Sweeps of coordinate descent in lanes, with their share of the acceleration.
    pub fn sweeps(self, count: usize) -> usize {
        count * (2 * self.visits() + 24 * self.columns + self.rows)
    }

    /// Exact gradients in lanes, each with the setting up of the sweeps that follow.
    pub fn lane_gradients(self, count: usize) -> usize {
        count * (5 * self.visits() + 150 * self.columns + 16 * self.rows)
    }

    /// The side of the smaller of the two matrices that could be factored.
    pub fn side(self) -> usize {
        self.columns.min(self.rows)
    }

    /// Newton rounds for so many λ, given a factor.
    pub fn lambdas_with_factor(self, count: usize) -> usize {
        FACTOR_READS * count * self.side().pow(2)
    }

    /// Newton's method on blocks, whose factors soon go stale, for so many λ.
    pub fn lambdas_with_blocks(self, count: usize) -> usize {
        let by_gram = BLOCK_PRODUCTS * self.columns.saturating_pow(2) / 4;
        count * by_gram.min(self.iterations(BLOCK_PRODUCTS))
    }

    pub fn new_factor(self) -> usize {
        self.side().saturating_pow(3) / 200 + self.side() * self.entries / 8
    }
}
