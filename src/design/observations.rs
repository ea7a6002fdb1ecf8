//! What each row has besides x.

use std::sync::Arc;

use crate::linalg::summation::sum;

/// Matrices here are stored column after column.
#[derive(Clone, Debug)]
pub(crate) struct Observations {
    pub len: usize,
    pub y: Arc<[f64]>,
    /// The columns of y.
    pub width: usize,
    pub weights: Option<Arc<[f64]>>,
    pub offset: Option<Arc<[f64]>>,
    pub strata: Option<Arc<[usize]>>,
}

impl Observations {
    pub fn column(&self, k: usize) -> &[f64] {
        &self.y[k * self.len..][..self.len]
    }

    #[inline]
    pub fn weight(&self, row: usize) -> f64 {
        self.weights.as_ref().map_or(1.0, |weights| weights[row])
    }

    pub fn stratum(&self, row: usize) -> usize {
        self.strata.as_ref().map_or(0, |strata| strata[row])
    }

    pub fn total_weight(&self) -> f64 {
        self.weights.as_ref().map_or(self.len as f64, |weights| sum(weights))
    }

    /// ω: the weights, scaled to sum to 1.
    pub fn shares(&self) -> Vec<f64> {
        let total = self.total_weight();
        (0..self.len).map(|i| self.weight(i) / total).collect()
    }

    /// The rows of positive weight.
    pub fn counted(&self) -> impl Iterator<Item = usize> + Clone {
        (0..self.len).filter(|&i| self.weight(i) > 0.0)
    }

    /// The first of the heaviest among `rows`.
    pub fn heaviest(&self, rows: impl Iterator<Item = usize>) -> Option<usize> {
        rows.reduce(|best, i| if self.weight(i) > self.weight(best) { i } else { best })
    }

    /// A copy of these `rows`.
    pub fn subset(&self, rows: &[usize]) -> Self {
        fn take<T: Copy>(values: &[T], len: usize, rows: &[usize]) -> Arc<[T]> {
            let columns = values.chunks(len.max(1));
            columns.flat_map(|column| rows.iter().map(|&i| column[i])).collect()
        }
        Self {
            len: rows.len(),
            y: take(&self.y, self.len, rows),
            width: self.width,
            weights: self.weights.as_ref().map(|weights| take(weights, self.len, rows)),
            offset: self.offset.as_ref().map(|offset| take(offset, self.len, rows)),
            strata: self.strata.as_ref().map(|strata| take(strata, self.len, rows)),
        }
    }
}
