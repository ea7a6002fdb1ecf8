//! Unpenalised fits on one support after another, as the relaxed lasso needs them.

use std::ops::Range;

use faer::MatMut;

use super::certify::Curvature;
use super::{Restricted, centre_outputs};
use crate::certificate::Status;
use crate::error::Result;
use crate::hessian::Hessian;
use crate::linalg::Cholesky;
use crate::penalty::{Level, Term};

/// A squared pivot above this shows a column to be independent of those before it.
const TRUSTED_PIVOT: f64 = 1e-9;
/// The error that a refit aims at. Without a threshold to measure it by, it must be small outright.
const AIM: f64 = 1e-8;

pub struct Supports<'r, 'a> {
    restricted: &'r mut Restricted<'a>,
    /// The Hessian of squared error, if the loss has another.
    plain: Option<Hessian<'a>>,
    /// A factor that follows the supports, with the column and the squared pivot of each row.
    factor: Cholesky,
    members: Vec<(usize, f64)>,
    /// Sets of columns with no unique finite fit, which no more columns can mend.
    hopeless: Vec<Vec<usize>>,
    /// The last support, and its fit.
    last: (Vec<usize>, Option<Vec<f64>>),
}

impl<'r, 'a> Supports<'r, 'a> {
    /// `restricted` must have every column of the supports to come.
    pub fn new(restricted: &'r mut Restricted<'a>) -> Result<Self> {
        let plain = restricted.plain_hessian(restricted.set.columns_of_x(), None)?;
        let last = (vec![usize::MAX], None);
        Ok(Self {
            restricted,
            plain,
            factor: Cholesky::new()?,
            members: Vec::new(),
            hopeless: Vec::new(),
            last,
        })
    }

    /// The fit on the unpenalised columns and those that `beta` uses, if it is unique and finite.
    pub fn refit(&mut self, beta: &[f64], eps: f64) -> Result<Option<Vec<f64>>> {
        let set = &self.restricted.set;
        let is_used = |&j: &usize| {
            let (slopes, term) = (set.slopes_of(j), set.terms[set.slopes_of(j).start]);
            !term.is_pinned()
                && (term.is_unpenalised() || beta[slopes].iter().any(|&slope| slope != 0.0))
        };
        let mut support: Vec<usize> = set.columns_of_x().iter().copied().filter(is_used).collect();
        support.sort_unstable();
        if support != self.last.0 {
            let start = self.last.1.take().unwrap_or_else(|| beta.to_vec());
            self.last.1 = self.fit(&support, start, eps)?;
            self.last.0 = support;
        }
        Ok(self.last.1.clone())
    }

    fn fit(&mut self, support: &[usize], mut beta: Vec<f64>, eps: f64) -> Result<Option<Vec<f64>>> {
        let is_in = |j: &usize| support.binary_search(j).is_ok();
        let data = &self.restricted.objective.data;
        let rows = data.data.as_ref().map_or(data.count, |data| data.rows.counted().count());
        if support.len() + usize::from(data.centred) > rows
            || self.hopeless.iter().any(|set| set.iter().all(is_in))
        {
            return Ok(None);
        }
        let Some(least) = self.least_pivot(support)? else { return Ok(None) };
        let restricted = &mut *self.restricted;
        let set = &restricted.set;
        let mut terms = vec![Term::pinned(0.0); set.terms.len()];
        for k in support.iter().flat_map(|&j| set.slopes_of(j)).chain(0..set.intercepts) {
            terms[k] = Term { l1: 0.0, l2: 0.0, ..set.terms[k] };
        }
        beta.iter_mut()
            .zip(&terms)
            .filter(|(_, term)| term.is_pinned())
            .for_each(|(slope, _)| *slope = 0.0);
        restricted.curvature = Curvature { columns: support.to_vec(), least: Some(least) };
        let (mut attempt, verdict) = restricted.fit_freely(terms, beta, AIM.min(eps), eps)?;
        if verdict.diverges {
            self.hopeless.push(support.to_vec());
        }
        if restricted.objective.is_shift_invariant {
            centre_outputs(&restricted.set, Level::ZERO, &mut attempt.point.beta, true);
        }
        Ok((verdict.status(eps, false) == Status::Solved).then_some(attempt.point.beta))
    }

    /// About the least eigenvalue of the Gram matrix of `support`; `None` if it is singular.
    fn least_pivot(&mut self, support: &[usize]) -> Result<Option<f64>> {
        let gone: Vec<usize> = (0..self.members.len())
            .filter(|&row| support.binary_search(&self.members[row].0).is_err())
            .collect();
        gone.rchunks(Cholesky::MOST_REMOVED).try_for_each(|rows| self.factor.remove(rows))?;
        self.members.retain(|member| support.binary_search(&member.0).is_ok());

        let set = &self.restricted.set;
        let hessian =
            self.plain.as_ref().or(self.restricted.own_hessian()).expect("it has one or the other");
        let place = |j: usize| set.slopes_of(j).start / set.outputs - set.intercepts / set.outputs;
        let mut places: Vec<usize> = self.members.iter().map(|member| place(member.0)).collect();
        let mut is_member = vec![false; hessian.len()];
        places.iter().for_each(|&k| is_member[k] = true);
        for &j in support.iter().filter(|&&j| !is_member[place(j)]) {
            places.push(place(j));
            let fill = |rows: Range<usize>, columns: Range<usize>, out: MatMut<f64>| {
                hessian.block(&places[rows], &places[columns], out)
            };
            if self.factor.append(1, fill, &hessian.context)?
                && self.factor.last_pivot() > TRUSTED_PIVOT
            {
                self.members.push((j, self.factor.last_pivot()));
                continue;
            }
            // Only the rows can tell a column that is nearly dependent from one that is.
            self.factor.truncate(self.members.len())?;
            let Some(dependence) = self.restricted.dependence(support, false)? else {
                return Ok(None);
            };
            let involved = |(_, weights): &(usize, Vec<f64>)| {
                support.iter().zip(weights).filter(|(_, w)| **w != 0.0).map(|(&j, _)| j).collect()
            };
            self.hopeless.extend(dependence.exact.iter().map(involved));
            return Ok(dependence.exact.is_empty().then_some(dependence.curvature));
        }
        Ok(Some(self.members.iter().map(|member| member.1).fold(1.0, f64::min)))
    }
}
