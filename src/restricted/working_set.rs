//! The columns that the solvers work on, with their penalty.

use super::Objective;
use crate::penalty::{Block, Blocks, Level, Term};

const ABSENT: usize = usize::MAX;

/// Some columns of x, numbered by their place here; columns never leave. With K outputs, the slopes
/// of the column at place c are numbered from `c·K`, and those of column j of x from `j·K`.
///
/// Where the intercepts are unknowns, they are the slopes of a constant column that comes after all
/// others in x, and first here.
#[derive(Clone)]
pub struct WorkingSet {
    pub outputs: usize,
    /// How many of the first slopes are intercepts.
    pub intercepts: usize,
    /// The column of x at each place, and the place of each column of x.
    ids: Vec<usize>,
    places: Vec<usize>,
    /// The places in order of column.
    by_column: Vec<usize>,
    /// The columns of x that could move and are not here.
    absent: usize,
    /// The penalty on each slope at level (1, 1).
    pub terms: Vec<Term>,
    pub blocks: Blocks,
    /// As in the objective.
    pub least_threshold: f64,
}

impl WorkingSet {
    /// No columns but the constant one.
    pub fn new(objective: &Objective) -> Self {
        let (p, outputs, intercepts) =
            (objective.n_columns(), objective.outputs(), objective.null_intercepts().len());
        let mut this = Self {
            outputs,
            intercepts,
            ids: Vec::new(),
            places: vec![ABSENT; p + 1],
            by_column: Vec::new(),
            absent: objective.terms.iter().filter(|term| !term.is_pinned()).count(),
            terms: vec![Term::FREE; intercepts],
            blocks: Blocks::default(),
            least_threshold: objective.least_threshold,
        };
        if intercepts > 0 {
            (this.ids, this.places[p], this.by_column) = (vec![p], 0, vec![0]);
        }
        this
    }

    /// Those of `columns` that are not here yet, in order.
    pub fn missing(&self, columns: impl IntoIterator<Item = usize>) -> Vec<usize> {
        let mut missing: Vec<usize> =
            columns.into_iter().filter(|&j| self.place(j).is_none()).collect();
        missing.sort_unstable();
        missing.dedup();
        missing
    }

    /// The columns of x that are not here.
    pub fn outside(&self) -> impl Iterator<Item = usize> {
        (0..self.places.len() - 1).filter(|&j| self.places[j] == ABSENT)
    }

    /// Adds `new` columns, which must make up whole blocks.
    pub fn extend(&mut self, new: &[usize], objective: &Objective) {
        let (old, outputs) = (self.len(), self.outputs);
        new.iter().enumerate().for_each(|(k, &j)| self.places[j] = old + k);
        self.ids.extend(new);
        self.terms
            .extend(new.iter().flat_map(|&j| std::iter::repeat_n(objective.terms[j], outputs)));
        self.absent -= new.iter().filter(|&&j| !objective.terms[j].is_pinned()).count();
        self.by_column.extend(old..old + new.len());
        self.by_column.sort_by_key(|&k| self.ids[k]);
        let place = |slope: usize| self.places[slope / outputs] * outputs + slope % outputs;
        self.blocks.adopt(&objective.blocks, new.iter().map(|&j| j * outputs), place);
    }

    /// The number of columns.
    pub fn len(&self) -> usize {
        self.ids.len()
    }

    pub fn is_whole(&self) -> bool {
        self.absent == 0
    }

    pub fn ids(&self) -> &[usize] {
        &self.ids
    }

    /// `ids` without the constant column.
    pub fn columns_of_x(&self) -> &[usize] {
        &self.ids[self.intercepts / self.outputs..]
    }

    #[inline]
    pub fn place(&self, column: usize) -> Option<usize> {
        Some(self.places[column]).filter(|&place| place != ABSENT)
    }

    /// The places of `columns`, which are here.
    pub fn places(&self, columns: &[usize]) -> Vec<usize> {
        columns.iter().map(|&j| self.places[j]).collect()
    }

    /// The slopes of a column that is here.
    pub fn slopes_of(&self, column: usize) -> std::ops::Range<usize> {
        self.places[column] * self.outputs..(self.places[column] + 1) * self.outputs
    }

    /// The columns of x that have a slope off 0.
    pub fn n_nonzero(&self, beta: &[f64]) -> usize {
        beta[self.intercepts..]
            .chunks(self.outputs)
            .filter(|slopes| slopes.iter().any(|&b| b != 0.0))
            .count()
    }

    /// The blocks that have a kink at `level`.
    pub fn blocks_at(&self, level: Level) -> impl Iterator<Item = Block<'_>> {
        let blocks = self.blocks.iter().map(move |members| Block {
            members,
            unit_terms: &self.terms,
            level,
        });
        blocks.filter(Block::is_kinked)
    }

    /// The other slopes, with their terms at `level`. Intercepts are left out.
    pub fn singles_at(&self, level: Level) -> impl Iterator<Item = (usize, Term)> {
        let terms =
            self.terms.iter().map(move |term| term.at(level)).enumerate().skip(self.intercepts);
        terms.filter(|(k, term)| term.l1 == 0.0 || self.blocks.of(*k).is_none())
    }

    /// Those of them that are off 0, or whose gradient is not within their threshold.
    pub fn restless_at<'s>(
        &'s self,
        level: Level,
        beta: &'s [f64],
        gradient: &'s [f64],
    ) -> impl Iterator<Item = (usize, Term)> {
        let each = self.terms.iter().zip(beta).zip(gradient).enumerate().skip(self.intercepts);
        let restless = each.filter(move |(_, ((term, beta), gradient))| {
            !((**beta == 0.0) & (gradient.abs() < term.l1 * level.l1))
        });
        restless
            .map(move |(k, ((term, _), _))| (k, term.at(level)))
            .filter(|(k, term)| term.l1 == 0.0 || self.blocks.of(*k).is_none())
    }

    /// The non-zero entries of `beta`, numbered and ordered as in x.
    pub fn by_column(&self, beta: &[f64]) -> Vec<(usize, f64)> {
        let (outputs, mut entries, mut count) = (self.outputs, vec![(0, 0.0); beta.len()], 0);
        for &c in &self.by_column {
            for (k, &slope) in (self.ids[c] * outputs..).zip(&beta[c * outputs..][..outputs]) {
                entries[count] = (k, slope);
                count += usize::from(slope != 0.0);
            }
        }
        entries.truncate(count);
        entries
    }

    /// The inverse of `by_column`, for columns that are here.
    pub fn by_place(&self, entries: impl IntoIterator<Item = (usize, f64)>) -> Vec<f64> {
        let (mut beta, outputs) = (vec![0.0; self.terms.len()], self.outputs);
        entries.into_iter().for_each(|(slope, value)| {
            beta[self.places[slope / outputs] * outputs + slope % outputs] = value
        });
        beta
    }
}
