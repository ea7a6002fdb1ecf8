//! One penalised quadratic per lane, and a step towards its minimum.

use std::array::from_fn;
use std::ops::Range;

use pulp::Simd;

use super::by_classes::by_classes;
use super::by_gram::{ByGram, SparseGram};
use super::by_outputs::ByOutputs;
use super::common_factor::has_common_factor;
use super::grouped::join_blocks;
use super::operator::{ByRows, Operator, RowWeights, Uniform, Weighted, row_weights};
use super::order::{are_twins, arrange, scramble};
use super::panels::{Classes, OneOutput, by_panels, narrowed};
use super::set_up::set_up;
use super::shifts::whole_columns;
use super::survey::{Scope, Survey};
use super::sweeps::Sweeps;
use crate::solver::Goal;

use crate::error::Result;
use crate::linalg::anderson::Anderson;
use crate::linalg::kernels::{arch, vectorized};
use crate::linalg::{CentredDense, CentredSparse, LANES, LaneColumns, Lanes};
use crate::penalty::{Blocks, Level, Term, clamp};
use crate::runtime::Context;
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
        Self { columns, terms, blocks, levels, eps, intercepts: 0, least_threshold: f64::INFINITY }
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
            LaneColumns::Dense(z, _) => {
                has_common_factor(z, &places.iter().map(|k| k / outputs).collect::<Vec<_>>())
            }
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

/// All that the sweeps need, but for an operator.
pub(super) struct Descent<'d> {
    pub model: &'d LaneModel<'d>,
    pub start: Start<'d>,
    /// The slopes that each coordinate stands for, and the coordinates of each block.
    pub twins: Vec<&'d [usize]>,
    pub spans: &'d [Range<usize>],
    pub has_classes: bool,
    pub reduction: f64,
    orders: usize,
    anderson: &'d mut Anderson,
    pub context: &'d Context,
}

impl Descent<'_> {
    /// Sweeps over the slopes `places` of dense columns, which it copies to `copy`.
    fn on_dense(
        self,
        z: CentredDense,
        places: &[usize],
        curvature: Curvature,
        copy: &mut Vec<f32>,
    ) -> Result<usize> {
        let (spans, context, outputs) = (self.spans, self.context, self.model.columns.outputs());
        let at = self.columns_of(places);
        let columns = narrowed(z, &at, copy, context)?;
        match curvature {
            Curvature::Uniform if outputs > 1 => {
                let operator = by_panels(columns, &[], OneOutput::new(z, &at, None)?, context)?;
                self.run(ByOutputs(vec![operator; outputs]), Lanes::splat(1.0))
            }
            Curvature::Uniform => self.run(
                by_panels(columns, spans, OneOutput::new(z, &at, None)?, context)?,
                Lanes::splat(1.0),
            ),
            Curvature::Rows(exact) => {
                let weights = row_weights(exact, z.unit)?;
                let fits = OneOutput::new(z, &at, Some(&weights.rows))?;
                self.run(by_panels(columns, spans, fits, context)?, weights.mean)
            }
            Curvature::Classes(probabilities, scale) => {
                let fits = Classes::new(places, z.unit.len(), probabilities)?;
                self.run(by_panels(columns, spans, fits, context)?, Lanes::splat(scale))
            }
        }
    }

    /// The same on sparse columns, which may have a `gram` matrix for squared error.
    fn on_sparse(
        self,
        z: CentredSparse,
        places: &[usize],
        curvature: Curvature,
        gram: Option<&SparseGram>,
    ) -> Result<usize> {
        let (at, outputs, one) =
            (self.columns_of(places), self.model.columns.outputs(), Lanes::splat(1.0));
        let by_rows = || ByRows::new(z, &at, Uniform::new(z, &at));
        match (curvature, gram) {
            (Curvature::Uniform, _) if outputs > 1 => {
                self.run(ByOutputs((0..outputs).map(|_| by_rows()).collect::<Result<_>>()?), one)
            }
            (Curvature::Uniform, Some(gram)) => self.run(ByGram::new(z, gram, places)?, one),
            (Curvature::Uniform, None) => self.run(by_rows()?, one),
            (Curvature::Rows(exact), _) => {
                let weights = row_weights(exact, z.unit)?;
                let mean = weights.mean;
                self.run(ByRows::new(z, places, weighted(z, places, exact, weights)?)?, mean)
            }
            (Curvature::Classes(probabilities, scale), _) => {
                self.run(by_classes(z, places, probabilities)?, Lanes::splat(scale))
            }
        }
    }

    /// The column of each of these slopes; once for all responses, which share an operator's numbers.
    fn columns_of(&self, places: &[usize]) -> Vec<usize> {
        let outputs = self.model.columns.outputs();
        places
            .iter()
            .step_by(if self.has_classes { 1 } else { outputs })
            .map(|k| k / outputs)
            .collect()
    }

    /// Sweeps with `operator`, which is H over `mean_curvature`. Returns the number of sweeps.
    fn run(mut self, mut operator: impl Operator, mean_curvature: Lanes<f64>) -> Result<usize> {
        // In these units the largest violation is 1, and so is a typical curvature. A lane with no
        // violation has nothing to scale.
        let gradient_unit =
            self.start.survey.largest.0.map(|v| if v > 0.0 { v } else { f64::EPSILON });
        let units = Units {
            per_gradient: gradient_unit.map(f64::recip),
            per_slope: from_fn(|lane| mean_curvature.0[lane] / gradient_unit[lane]),
            per_curvature: mean_curvature.0.map(f64::recip),
        };
        let mut sweeps = set_up(&mut self, &operator, &units)?;
        if !self.spans.is_empty() {
            join_blocks(&mut operator, &units, &self, &mut sweeps)?;
        }
        if self.has_classes && sweeps.bounds.is_empty() {
            let singles =
                &self.twins[..self.spans.first().map_or(self.twins.len(), |span| span.start)];
            let places: Vec<usize> = singles.iter().map(|twins| twins[0]).collect();
            sweeps.shifts = whole_columns(&places, self.model.columns.outputs());
            sweeps.shifts.retain(|column| !self.model.terms[places[column[0]]].is_unpenalised());
        }
        let (steps, count) = sweeps.run(operator, self.orders, self.anderson, self.context)?;
        vectorized(
            #[inline(always)]
            || self.take_steps(&sweeps, &steps, &units),
        );
        Ok(count)
    }

    /// Adds the steps to the slopes. One that reached 0 or a bound lands on it exactly.
    #[inline(always)]
    fn take_steps(&mut self, sweeps: &Sweeps, steps: &[Lanes<f32>], units: &Units) {
        let Self { model, start, twins, .. } = self;
        let slope_unit = units.per_slope.map(f64::recip);
        for (k, (group, step)) in twins.iter().zip(steps).enumerate() {
            let (term, per_copy) = (model.terms[group[0]], (group.len() as f64).recip());
            let (mut beta, step) = (start.beta[group[0]], step.0.map(f64::from));
            let kink = sweeps.coordinates[k].kink.0.map(f64::from);
            for lane in 0..LANES {
                let moved = beta.0[lane] + step[lane] * slope_unit[lane] * per_copy;
                let moved = if step[lane] == kink[lane] { 0.0 } else { moved };
                beta.0[lane] = clamp(moved, term.lower, term.upper);
            }
            for (ends, bound) in
                sweeps.bounds.get(k).into_iter().flatten().zip([term.lower, term.upper])
            {
                let reached =
                    |lane: usize| step[lane] == f64::from(ends.0[lane]) && bound.is_finite();
                beta = Lanes::from_fn(|lane| if reached(lane) { bound } else { beta.0[lane] });
            }
            group.iter().for_each(|&k| start.beta[k] = beta);
        }
    }
}

/// What takes each lane's numbers into the range of single precision.
pub(super) struct Units {
    pub per_gradient: [f64; LANES],
    pub per_slope: [f64; LANES],
    pub per_curvature: [f64; LANES],
}

#[pulp::with_simd(weighted = arch())]
#[inline(always)]
fn weighted_with<'a, S: Simd>(
    simd: S,
    z: CentredSparse<'a>,
    places: &'a [usize],
    exact: &'a [Lanes<f64>],
    weights: RowWeights,
) -> Result<Weighted> {
    Weighted::new(simd, z, places, exact, weights)
}

/// Unlike `f64::max`, this is one instruction.
#[inline(always)]
pub(super) fn larger(a: f64, b: f64) -> f64 {
    if b > a { b } else { a }
}

/// Whether `test` holds in some lane, without a branch for each.
#[inline(always)]
pub(super) fn any(test: impl Fn(usize) -> bool) -> bool {
    let mut found = false;
    for lane in 0..LANES {
        found |= test(lane);
    }
    found
}
