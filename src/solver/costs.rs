//! Rough times, in nanoseconds, of the ways to solve on many columns. They were fitted to
//! measurements, and only their ratios matter. No clock is ever read, so results can be repeated.

use super::Steps;
use crate::linalg::{LANES, LaneColumns};

/// What one λ costs per entry of a factor's square: several rounds, each with solves and updates.
const FACTOR_READS: usize = 8;
/// A factor with more rows comes from main memory, and follows an active set that changes more.
const CACHED_FACTOR: usize = 3000;
const UNCACHED_SLOWDOWN: usize = 3;

/// In lanes, so many dense entries take as long as one sparse one.
const DENSE_ADVANTAGE: usize = 3;
/// Products with the Hessian that Newton's method on blocks takes for one λ, or their worth in
/// factors.
const BLOCK_PRODUCTS: usize = 60;

/// Proximal Newton with a kept Hessian takes about so many steps for one λ, and a new Hessian for so
/// many λ.
const NEWTON_STEPS: usize = 5;
const HESSIAN_LIFETIME: usize = 4;
/// So many dense entries stay in cache, with their Gram matrix and its factor.
const CACHED: usize = 1 << 19;
/// A sweep for the multinomial also follows each row's mean.
const CLASSES_SLOWDOWN: usize = 2;
/// Evaluating a loss other than squared error in one row.
const ROW: usize = 12;

/// The size of some columns. With several outputs, each column and each row counts once for each.
#[derive(Clone, Copy)]
pub struct Extent {
    pub rows: usize,
    pub columns: usize,
    pub entries: usize,
    pub outputs: usize,
    pub is_dense: bool,
}

impl Extent {
    pub fn of(z: LaneColumns, places: &[usize]) -> Self {
        let (is_dense, outputs) = (matches!(z, LaneColumns::Dense(..)), z.outputs());
        Self {
            rows: z.n_rows() * outputs,
            columns: places.len(),
            entries: z.entries(places),
            outputs,
            is_dense,
        }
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

    /// Proximal Newton in lanes, each with its own Hessian. A round evaluates the loss for its line
    /// search, and again for the intercept.
    pub fn lane_newton(self, Steps { outer, inner }: Steps) -> usize {
        let sweeps = self.sweeps(inner) * if self.outputs > 1 { CLASSES_SLOWDOWN } else { 1 };
        sweeps + 2 * (self.lane_gradients(outer) + outer * LANES * ROW * self.rows)
    }

    /// Proximal Newton with a kept Hessian and its factor, for so many λ. Its gradients read so many
    /// `entries`.
    pub fn lambdas_with_hessian(self, count: usize, entries: usize) -> usize {
        let reads = self.side().pow(2) + (self.entries + entries * self.outputs) / 4;
        let reads = if self.is_dense && entries < CACHED { reads / 2 } else { reads };
        let step = reads + self.row_space_products() + ROW * self.rows;
        count * (NEWTON_STEPS * step + self.new_factor() / HESSIAN_LIFETIME)
    }

    /// The side of the smaller of the two matrices that could be factored.
    pub fn side(self) -> usize {
        self.columns.min(self.rows)
    }

    /// Newton rounds for so many λ, given a factor.
    pub fn lambdas_with_factor(self, count: usize) -> usize {
        let reads = FACTOR_READS * if self.side() > CACHED_FACTOR { UNCACHED_SLOWDOWN } else { 1 };
        count * (reads * self.side().pow(2) + 2 * self.row_space_products())
    }

    /// Whether dense columns stay in cache with their Gram matrix.
    pub fn stays_in_cache(self) -> bool {
        self.entries < CACHED && self.row_space_products() == 0
    }

    /// What one solve reads of the columns, if there are too many for a Gram matrix to stand in.
    fn row_space_products(self) -> usize {
        if 2 * self.columns > 3 * self.rows { self.entries } else { 0 }
    }

    /// Newton's method on blocks, whose factors soon go stale, for so many λ. Without a factor, it
    /// takes at least as many products on sparse columns as descent takes `sweeps`.
    pub fn lambdas_with_blocks(self, count: usize, sweeps: usize) -> usize {
        let products = if self.is_dense { BLOCK_PRODUCTS } else { BLOCK_PRODUCTS.max(sweeps) };
        let by_gram = BLOCK_PRODUCTS * self.columns.saturating_pow(2) / (2 + 2 * self.outputs);
        count * by_gram.min(self.iterations(products))
    }

    pub fn new_factor(self) -> usize {
        let gram = match self.is_dense {
            true => self.side() * self.entries / 50,
            false => {
                self.entries * (self.side() / 8).min(3 * self.entries * self.outputs / self.rows)
            }
        };
        self.side().saturating_pow(3) / 200 + gram
    }
}
