//! One penalised quadratic per lane, and a step towards its minimum.

use std::array::from_fn;
use std::cell::OnceCell;

use super::by_gram::SparseGram;
use super::common_factor::has_common_factor;
use super::order::{are_twins, arrange, scramble};
use super::round::Descent;
use super::survey::{Scope, Survey};
use crate::error::Result;
use crate::linalg::anderson::Anderson;
use crate::linalg::{LANES, LaneColumns, Lanes};
use crate::penalty::{Blocks, Level, Term};
use crate::runtime::Context;
use crate::solver::Goal;
use crate::solver::costs::Extent;

/// In each lane: minimise `−gradient·d + ½ dᵀHd + penalty(β + d)` over the step d from the slopes β.
///
/// H is `Zᵀ · curvature · Z`. If the columns are centred, the intercept is eliminated: H is centred by
/// the lane's own curvature, and the gradient must be the one at the best intercept.
pub(crate) struct LaneModel<'m> {
    pub columns: LaneColumns<'m>,
    /// The penalty at level (1, 1), and each lane's level.
    pub terms: &'m [Term],
    pub blocks: &'m Blocks,
    pub levels: [Level; LANES],
    /// The KKT error that counts as solved in each lane.
    pub eps: [f64; LANES],
    /// How many of the first slopes are intercepts, and the L1 weight that these are judged by.
    pub intercepts: usize,
    pub least_threshold: f64,
    /// That of the dense columns that move in the first round.
    pub(super) has_common_factor: OnceCell<bool>,
}

/// The loss's Hessian in the fits.
#[derive(Clone, Copy)]
pub(crate) enum Curvature<'c> {
    /// 1, for squared error.
    Uniform,
    /// A weight for each row, which is not negative.
    Rows(&'c [Lanes<f64>]),
    /// A multiple of `diag(p) − ppᵀ` in each row, with the probabilities of class after class.
    Classes(&'c [Lanes<f64>], f64),
}

/// Memory that one call of `improve` leaves to the next.
#[derive(Default)]
pub(crate) struct Scratch {
    anderson: Anderson,
    /// Dense columns in single precision.
    copy: Vec<f32>,
    /// That of the model's columns, if it should serve for squared error.
    pub(super) gram: Option<SparseGram>,
}

/// What a call of `improve` did.
pub(super) struct Progress {
    pub sweeps: usize,
    /// In the units of `costs.rs`, with the gradient.
    pub cost: usize,
}

/// The slopes, minus the loss's gradient there, what they have been found to be, and those to move.
pub(super) struct Start<'s> {
    pub beta: &'s mut [Lanes<f64>],
    pub gradient: &'s [Lanes<f64>],
    pub survey: Survey,
    pub moving: &'s Scope<'s>,
}

impl<'m> LaneModel<'m> {
    /// With a lane for each of `goals`. Spare lanes repeat the last.
    pub fn new(
        columns: LaneColumns<'m>,
        terms: &'m [Term],
        blocks: &'m Blocks,
        goals: &[Goal],
    ) -> Self {
        let goals: [_; LANES] = from_fn(|lane| &goals[lane.min(goals.len() - 1)]);
        let (levels, eps) = (goals.map(|goal| goal.level), goals.map(|goal| goal.eps));
        let (least_threshold, has_common_factor) = (f64::INFINITY, OnceCell::new());
        Self {
            columns,
            terms,
            blocks,
            levels,
            eps,
            intercepts: 0,
            least_threshold,
            has_common_factor,
        }
    }

    /// Moves the slopes until each lane is solved, or has this `reduction` of its KKT error. Progress
    /// is estimated, so only a new gradient can tell.
    pub(super) fn improve(
        &self,
        curvature: Curvature,
        start: Start,
        reduction: f64,
        scratch: &mut Scratch,
        context: &Context,
    ) -> Result<Progress> {
        let (mut singles, outputs) = (start.moving.singles.clone(), self.columns.outputs());
        let has_classes = matches!(curvature, Curvature::Classes(..));
        let mut twins: Vec<&[usize]> = match self.columns {
            // A column's slopes for several responses stay side by side.
            _ if outputs > 1 && !has_classes => {
                singles.dedup_by_key(|k| *k / outputs);
                singles.sort_by_key(|k| scramble((k / outputs) as u64));
                singles =
                    singles.iter().flat_map(|k| (k / outputs * outputs..).take(outputs)).collect();
                singles.chunks(1).collect()
            }
            LaneColumns::Sparse(z, _) => {
                arrange(z, outputs, &mut singles);
                let ridged = self.levels.iter().all(|level| level.l2 > 0.0);
                singles
                    .chunk_by(|&a, &b| ridged && are_twins(z, outputs, self.terms, a, b))
                    .collect()
            }
            LaneColumns::Dense(..) => {
                // Those at rest are seldom visited, and so get panels of their own.
                singles.sort_by_cached_key(|&k| {
                    (start.beta[k].is_zero(), k % outputs, scramble(k as u64))
                });
                singles.chunks(1).collect()
            }
        };
        let mut spans = Vec::new();
        for members in &start.moving.blocks {
            spans.push(twins.len()..twins.len() + members.len());
            twins.extend(members.chunks(1));
        }
        let places: Vec<usize> = twins.iter().map(|twins| twins[0]).collect();
        let extent = Extent::of(self.columns, &places);
        context.check()?;

        let Scratch { anderson, copy, gram } = scratch;
        let needs_two_orders = match self.columns {
            LaneColumns::Dense(z, _) => *self.has_common_factor.get_or_init(|| {
                has_common_factor(z, &places.iter().map(|k| k / outputs).collect::<Vec<_>>())
            }),
            // The second sweep takes the short columns.
            LaneColumns::Sparse(..) => gram.is_none(),
        };
        let orders = 1 + usize::from(needs_two_orders);
        let descent = Descent {
            model: self,
            start,
            twins,
            spans: &spans,
            has_classes,
            reduction,
            orders,
            anderson,
            context,
        };
        let sweeps = match self.columns {
            LaneColumns::Dense(z, _) => descent.on_dense(z, &places, curvature, copy),
            LaneColumns::Sparse(z, _) => descent.on_sparse(z, &places, curvature, gram.as_ref()),
        }?;
        Ok(Progress { sweeps, cost: extent.sweeps(sweeps) + extent.lane_gradients(1) })
    }

    /// The term by which slope k's violations are measured.
    #[inline(always)]
    pub(super) fn yardstick(&self, k: usize) -> Term {
        if k < self.intercepts {
            Term { l1: self.least_threshold.min(f64::MAX), ..Term::FREE }
        } else {
            self.terms[k]
        }
    }

    /// The largest L1 weight in a block. As shares of it, the others can safely be squared.
    pub(super) fn heaviest(&self, members: &[usize]) -> f64 {
        members.iter().map(|&k| self.terms[k].l1).fold(0.0, f64::max)
    }

    #[inline(always)]
    pub(super) fn level_parts(&self) -> [Lanes<f64>; 2] {
        [Lanes(self.levels.map(|level| level.l1)), Lanes(self.levels.map(|level| level.l2))]
    }

    #[inline(always)]
    pub(super) fn split_levels(&self) -> impl Fn(usize) -> Level + use<> {
        let [l1, l2] = self.level_parts();
        #[inline(always)]
        move |lane| Level { l1: l1.0[lane], l2: l2.0[lane] }
    }
}

/// Unlike `f64::max`, this is one instruction.
#[inline(always)]
pub(super) fn larger(a: f64, b: f64) -> f64 {
    if b > a { b } else { a }
}
