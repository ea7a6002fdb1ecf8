//! What is minimised, in standardised units.

use crate::design::Standardised;
use crate::loss::ScaledLoss;
use crate::penalty::{Blocks, Term, length};

/// A loss plus `Σ (kⱼ|βⱼ| + ½ mⱼβⱼ²)` within bounds, where a block has `‖k∘β‖` for its first part.
pub struct Objective<'a> {
    pub data: Standardised<'a>,
    /// `None` for squared error, `½‖u − Zβ‖²`.
    pub loss: Option<ScaledLoss>,
    /// Whether the loss sees only the differences between a column's slopes.
    pub is_shift_invariant: bool,
    /// The penalty on each column's slopes, at level (1, 1).
    pub terms: Vec<Term>,
    pub blocks: Blocks,
    /// What an intercept's violation is measured against, per unit of the L1 level.
    pub least_threshold: f64,
    /// For each column, the slope that counts as 1 in the norm of a minimum-norm solution.
    pub norm_units: Vec<f64>,
}

impl Objective<'_> {
    pub fn n_columns(&self) -> usize {
        self.terms.len()
    }

    pub fn outputs(&self) -> usize {
        self.data.outputs()
    }

    /// Whether it is squared error with one response, for which there are direct methods.
    pub fn is_least_squares(&self) -> bool {
        self.loss.is_none() && self.outputs() == 1
    }

    /// None if centring takes their place, or there are none.
    pub fn null_intercepts(&self) -> &[f64] {
        self.loss.as_ref().map_or(&[], |loss| &loss.null_intercepts)
    }

    /// Those intercepts, numbered as slopes of the constant column.
    pub fn intercept_entries(&self) -> impl Iterator<Item = (usize, f64)> {
        (self.n_columns() * self.outputs()..).zip(self.null_intercepts().iter().copied())
    }

    /// For slopes at 0 with this `gradient`: the L1 level at which each block or lone slope would
    /// enter, with its first column. Only levels above `least`, `among` some columns, are listed.
    pub fn pulls(
        &self,
        gradient: impl Fn(usize) -> f64,
        least: f64,
        among: impl IntoIterator<Item = usize>,
    ) -> Vec<(f64, usize)> {
        let (outputs, mut pulls) = (self.outputs(), Vec::new());
        for j in among {
            let (term, slopes) = (&self.terms[j], j * outputs..(j + 1) * outputs);
            match self.blocks.of(slopes.start) {
                // Nearly every slope is far from its threshold.
                None => {
                    for k in slopes.filter(|&k| gradient(k).abs() > least * term.l1) {
                        pulls.push((term.unresisted(gradient(k)) / term.l1, j));
                    }
                }
                Some(members) if members[0] == slopes.start => {
                    let l1 = |k: usize| self.terms[if outputs == 1 { k } else { j }].l1;
                    pulls.push((length(members.iter().map(|&k| gradient(k) / l1(k))), j));
                }
                Some(_) => {}
            }
        }
        pulls.retain(|&(pull, _)| pull > least);
        pulls
    }

    pub fn columns_where(&self, wanted: impl Fn(&Term) -> bool) -> Vec<usize> {
        (0..self.n_columns()).filter(|&j| wanted(&self.terms[j])).collect()
    }

    /// `columns`, each with the others of its group.
    pub fn with_groups(&self, mut columns: Vec<usize>) -> Vec<usize> {
        if self.outputs() == 1 && !self.blocks.is_empty() {
            let mut groups: Vec<&[usize]> =
                columns.iter().filter_map(|&j| self.blocks.of(j)).collect();
            groups.sort_unstable_by_key(|group| group[0]);
            groups.dedup_by_key(|group| group[0]);
            columns.extend(groups.concat());
        }
        columns
    }
}
