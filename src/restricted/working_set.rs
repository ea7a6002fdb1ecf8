//! The columns that the solvers work on, with their penalty.

use crate::penalty::Term;

const ABSENT: usize = usize::MAX;

/// Some columns of x. The solvers number them by their place here; columns never leave.
pub struct WorkingSet {
    /// The column of x at each place, and the place of each column of x.
    ids: Vec<usize>,
    places: Vec<usize>,
    /// The places in order of column.
    by_column: Vec<usize>,
    /// The penalty at level (1, 1).
    pub terms: Vec<Term>,
}

impl WorkingSet {
    /// None of `p` columns.
    pub fn new(p: usize) -> Self {
        Self { ids: Vec::new(), places: vec![ABSENT; p], by_column: Vec::new(), terms: Vec::new() }
    }

    /// Those of `columns` that are not here yet, in order.
    pub fn missing(&self, columns: impl IntoIterator<Item = usize>) -> Vec<usize> {
        let mut missing: Vec<usize> =
            columns.into_iter().filter(|&j| self.place(j).is_none()).collect();
        missing.sort_unstable();
        missing.dedup();
        missing
    }

    /// Adds `new` columns, given the `terms` of all.
    pub fn extend(&mut self, new: &[usize], terms: &[Term]) {
        let old = self.len();
        new.iter().enumerate().for_each(|(k, &j)| self.places[j] = old + k);
        self.ids.extend(new);
        self.terms.extend(new.iter().map(|&j| terms[j]));
        self.by_column.extend(old..old + new.len());
        self.by_column.sort_by_key(|&k| self.ids[k]);
    }

    pub fn len(&self) -> usize {
        self.ids.len()
    }

    pub fn is_whole(&self) -> bool {
        self.ids.len() == self.places.len()
    }

    pub fn ids(&self) -> &[usize] {
        &self.ids
    }

    #[inline]
    pub fn place(&self, column: usize) -> Option<usize> {
        Some(self.places[column]).filter(|&place| place != ABSENT)
    }

    /// The places of `columns`, which are here.
    pub fn places(&self, columns: &[usize]) -> Vec<usize> {
        columns.iter().map(|&j| self.places[j]).collect()
    }

    /// The non-zero entries of `beta` as `(column of x, value)`, by column.
    pub fn by_column(&self, beta: &[f64]) -> Vec<(usize, f64)> {
        let entries = self.by_column.iter().map(|&k| (self.ids[k], beta[k]));
        entries.filter(|entry| entry.1 != 0.0).collect()
    }

    /// The inverse of `by_column`, for columns that are here.
    pub fn by_place(&self, entries: impl IntoIterator<Item = (usize, f64)>) -> Vec<f64> {
        let mut beta = vec![0.0; self.len()];
        entries.into_iter().for_each(|(j, value)| beta[self.places[j]] = value);
        beta
    }
}
