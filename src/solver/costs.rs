//! Rough times, in nanoseconds, of the ways to solve on sparse columns. They were fitted to
//! measurements, and only their ratios matter. No clock is ever read, so results can be repeated.

use crate::linalg::CentredSparse;

/// What one λ costs per entry of a factor's square: several rounds, each with solves and updates.
const FACTOR_READS: usize = 8;

/// The size of some sparse columns.
#[derive(Clone, Copy)]
pub struct Extent {
    pub rows: usize,
    pub columns: usize,
    pub entries: usize,
}

impl Extent {
    pub fn of(z: CentredSparse, places: &[usize]) -> Self {
        let entries = places.iter().map(|&k| z.column(k).0.len()).sum();
        Self { rows: z.n_rows(), columns: places.len(), entries }
    }

    pub fn whole(z: CentredSparse) -> Self {
        Self { rows: z.n_rows(), columns: z.shifts.len(), entries: z.values.len() }
    }

    /// The columns of `z` whose slope is not 0.
    pub fn active(z: CentredSparse, beta: impl Iterator<Item = f64>) -> Self {
        let active = beta.enumerate().filter(|entry| entry.1 != 0.0).map(|entry| entry.0);
        Self::of(z, &active.collect::<Vec<_>>())
    }

    /// Conjugate gradients, with the three products of the round that they serve.
    pub fn iterations(self, count: usize) -> usize {
        (count + 3) * (self.entries + 4 * self.columns + self.rows / 4) / 2
    }

    /// Sweeps of coordinate descent in lanes, with their share of the acceleration.
    pub fn sweeps(self, count: usize) -> usize {
        count * (2 * self.entries + 24 * self.columns + self.rows)
    }

    /// Exact gradients in lanes, each with the setting up of the sweeps that follow.
    pub fn lane_gradients(self, count: usize) -> usize {
        count * (5 * self.entries + 150 * self.columns + 16 * self.rows)
    }

    /// The side of the smaller of the two matrices that could be factored.
    pub fn side(self) -> usize {
        self.columns.min(self.rows)
    }

    /// Newton rounds for so many λ, given a factor.
    pub fn lambdas_with_factor(self, count: usize) -> usize {
        FACTOR_READS * count * self.side().pow(2)
    }

    pub fn new_factor(self) -> usize {
        self.side().saturating_pow(3) / 200 + self.side() * self.entries / 8
    }
}
