//! A sparse matrix that grows by columns.

use std::ops::Range;

use super::Matrix;
use crate::error::Result;
use crate::runtime::memory::grow;

const WHAT: &str = "the slopes";
/// Sorting an entry takes about as long as looking at this many rows.
const SORTING_COST: usize = 16;

/// Compressed sparse columns, each with increasing indices.
#[derive(Clone, Debug, PartialEq)]
pub struct Compressed {
    pub rows: usize,
    pub starts: Vec<usize>,
    pub indices: Vec<usize>,
    pub values: Vec<f64>,
}

impl Compressed {
    pub fn new(rows: usize) -> Self {
        Self { rows, starts: vec![0], indices: Vec::new(), values: Vec::new() }
    }

    pub fn columns(&self) -> usize {
        self.starts.len() - 1
    }

    pub fn push(&mut self, entries: &[(usize, f64)]) -> Result<()> {
        grow(&mut self.indices, entries.len(), WHAT)?;
        grow(&mut self.values, entries.len(), WHAT)?;
        self.indices.extend(entries.iter().map(|entry| entry.0));
        self.values.extend(entries.iter().map(|entry| entry.1));
        self.starts.push(self.indices.len());
        Ok(())
    }

    pub fn column(&self, k: usize) -> impl ExactSizeIterator<Item = (usize, f64)> + Clone + '_ {
        let entries = self.starts[k]..self.starts[k + 1];
        self.indices[entries.clone()].iter().copied().zip(self.values[entries].iter().copied())
    }

    /// The entries of column k in these `rows`.
    pub fn entries_within(
        &self,
        k: usize,
        rows: Range<usize>,
    ) -> impl Iterator<Item = (usize, f64)> {
        let above =
            self.indices[self.starts[k]..self.starts[k + 1]].partition_point(|&i| i < rows.start);
        let entries = (self.starts[k] + above..self.starts[k + 1])
            .map(|at| (self.indices[at], self.values[at]));
        entries.take_while(move |entry| entry.0 < rows.end)
    }

    /// The rows that have an entry, in order.
    pub fn support(&self) -> Vec<usize> {
        if self.indices.len() < self.rows / SORTING_COST {
            let mut used = self.indices.clone();
            used.sort_unstable();
            used.dedup();
            return used;
        }
        let mut used = vec![false; self.rows];
        self.indices.iter().for_each(|&i| used[i] = true);
        (0..self.rows).filter(|&i| used[i]).collect()
    }

    /// A dense copy with a row for each of `rows`, which increase and cover the support.
    pub fn dense_on(&self, rows: &[usize]) -> Result<Matrix> {
        let mut place = vec![0; rows.last().map_or(0, |last| last + 1)];
        rows.iter().enumerate().for_each(|(k, &i)| place[i] = k);
        let mut dense = Matrix::zeros(rows.len(), self.columns(), WHAT)?;
        for k in 0..self.columns() {
            let column = dense.col_mut(k);
            self.column(k).for_each(|(i, value)| column[place[i]] = value);
        }
        Ok(dense)
    }
}
