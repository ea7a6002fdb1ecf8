//! One penalised quadratic per lane, on sparse columns, and a step towards its minimum.

use std::array::from_fn;

use pulp::Simd;

use super::WHAT;
use super::by_gram::{ByGram, SparseGram};
use super::operator::{ByRows, Operator, Uniform, Weighted};
use super::order::{are_twins, arrange};
use super::sweeps::{FAR, Sweeps};
use crate::certificate::Judge;
use crate::error::Result;
use crate::linalg::anderson::Anderson;
use crate::linalg::kernels::{arch, vectorized};
use crate::linalg::{CentredSparse, LANES, Lanes};
use crate::penalty::{Level, Term, clamp};
use crate::runtime::Context;
use crate::runtime::memory::zeros;
use crate::solver::costs::Extent;

/// The most that single precision can reduce the violations by, from one gradient.
const FINEST_REDUCTION: f64 = 1e-5;
/// Sweeps judge their violations by their moves, which understates them. So they aim at this share
/// of what is allowed, and at least at this share of what they found.
const AIM: f64 = 0.7;
const LEAST_REDUCTION: f64 = 0.03;
/// A slope at rest takes part if its gradient is within the lane's largest violation of its
/// threshold, and within this share of the threshold.
const WIDEST_MARGIN: f64 = 0.2;
/// If this share of a whole sweep takes part anyway, so does the rest: a miss wastes a whole call.
const NEARLY_ALL: f64 = 0.85;

/// In each lane: minimise `−gradient·d + ½ dᵀHd + penalty(β + d)` over the step d from the slopes β.
///
/// H is `Zᵀ diag(curvature) Z`. If the columns are centred, the intercept is eliminated: H is centred
/// by the lane's own curvature, and the gradient must be the one at the model's best intercept.
#[derive(Clone, Copy)]
pub(crate) struct LaneModel<'m> {
    pub columns: CentredSparse<'m>,
    /// The penalty at level (1, 1), and each lane's level.
    pub terms: &'m [Term],
    pub levels: [Level; LANES],
    /// Per row, and not negative; `None` is 1, for squared error.
    pub curvature: Option<&'m [Lanes<f64>]>,
}

/// When to stop.
#[derive(Clone, Copy)]
pub(crate) struct Target {
    /// The KKT error that counts as solved in each lane, by `Judge::strict`.
    pub eps: [f64; LANES],
    /// It is also enough to reduce a lane's KKT error to this share.
    pub reduction: f64,
    /// With 0, the slopes are only judged.
    pub max_sweeps: usize,
}

/// Memory that one call of `improve` leaves to the next.
#[derive(Default)]
pub(crate) struct Scratch {
    anderson: Anderson,
    /// That of the model's columns, if it should serve for squared error.
    pub(super) gram: Option<SparseGram>,
}

/// What a call of `improve` found, and did.
pub(crate) struct Progress {
    /// Each lane's worst violation over what `eps` allows, before the call: at most 1 if solved.
    pub excess: Lanes<f64>,
    /// 0 if the slopes were left alone: every lane was solved, or one was not finite.
    pub sweeps: usize,
    /// In the units of `costs.rs`, with the gradient.
    pub cost: usize,
}

/// The KKT conditions in each lane.
struct Survey {
    judges: [Judge; LANES],
    excess: Lanes<f64>,
    largest: Lanes<f64>,
}

/// The slopes, their gradient, and the columns that may move, in groups of twins.
struct Start<'s> {
    beta: &'s mut [Lanes<f64>],
    gradient: &'s [Lanes<f64>],
    groups: Vec<&'s [usize]>,
    survey: Survey,
}

impl LaneModel<'_> {
    /// Moves `beta` towards the minimum, given `gradient`: minus that of the loss, at `beta`.
    ///
    /// Progress is estimated, and columns far from their threshold are left at rest, so only the
    /// next call, with a new gradient, can tell that a lane is solved.
    pub fn improve(
        &self,
        beta: &mut [Lanes<f64>],
        gradient: &[Lanes<f64>],
        target: Target,
        scratch: &mut Scratch,
        context: &Context,
    ) -> Result<Progress> {
        let survey = vectorized(
            #[inline(always)]
            || self.survey(beta, gradient, target.eps),
        );
        let excess = survey.excess;
        let (solved, lost) =
            (!any(|lane| excess.0[lane] > 1.0), any(|lane| excess.0[lane].is_infinite()));
        if solved || lost || target.max_sweeps == 0 {
            return Ok(Progress { excess, sweeps: 0, cost: 0 });
        }
        let mut moving = vectorized(
            #[inline(always)]
            || self.moving(beta, gradient, &survey),
        );
        let z = self.columns;
        if Extent::of(z, &moving).sweeps(1) as f64 > NEARLY_ALL * Extent::whole(z).sweeps(1) as f64
        {
            moving = (0..self.terms.len()).filter(|&k| !self.terms[k].is_pinned()).collect();
        }
        arrange(z, &mut moving);
        let ridged = self.levels.iter().all(|level| level.l2 > 0.0);
        let groups: Vec<&[usize]> =
            moving.chunk_by(|&a, &b| ridged && are_twins(z, self.terms, a, b)).collect();
        let places: Vec<usize> = groups.iter().map(|group| group[0]).collect();
        let extent = Extent::of(z, &places);
        context.check()?;

        let start = Start { beta, gradient, groups, survey };
        let sweeps = if let Some(weights) = self.curvature {
            let curvature = weighted(z, &places, weights)?;
            let mean = curvature.mean;
            self.descend(
                ByRows::new(z, &places, curvature)?,
                mean,
                start,
                target,
                scratch,
                context,
            )?
        } else if let Some(gram) = &scratch.gram {
            let operator = ByGram::new(z, gram, &places)?;
            self.descend(operator, Lanes::splat(1.0), start, target, scratch, context)?
        } else {
            let operator = ByRows::new(z, &places, Uniform::new(z, &places))?;
            self.descend(operator, Lanes::splat(1.0), start, target, scratch, context)?
        };
        Ok(Progress { excess, sweeps, cost: extent.sweeps(sweeps) + extent.lane_gradients(1) })
    }

    #[inline(always)]
    fn split_levels(&self) -> impl Fn(usize) -> Level + use<> {
        let (l1, l2) = (self.levels.map(|level| level.l1), self.levels.map(|level| level.l2));
        #[inline(always)]
        move |lane| Level { l1: l1[lane], l2: l2[lane] }
    }

    #[inline(always)]
    fn survey(&self, beta: &[Lanes<f64>], gradient: &[Lanes<f64>], eps: [f64; LANES]) -> Survey {
        let mut sizes = [0.0; LANES];
        for beta in beta {
            sizes = from_fn(|lane| sizes[lane] + beta.0[lane].abs());
        }
        let (judges, level) = (sizes.map(|size| Judge::strict(&[size])), self.split_levels());
        let [mut excess, mut largest] = [Lanes::<f64>::default(); 2];
        for ((unit, beta), gradient) in self.terms.iter().zip(beta).zip(gradient) {
            let rests = |lane: usize| {
                (beta.0[lane] == 0.0) & (gradient.0[lane].abs() <= unit.l1 * level(lane).l1)
            };
            if !any(|lane| !rests(lane)) {
                continue;
            }
            for lane in 0..LANES {
                let (term, beta) = (unit.at(level(lane)), beta.0[lane]);
                let violation = term.violation(beta, gradient.0[lane]).abs();
                let violation = if violation.is_nan() { f64::INFINITY } else { violation };
                let share = violation / judges[lane].allowance(&term, beta, eps[lane]);
                largest.0[lane] = larger(largest.0[lane], violation);
                excess.0[lane] = larger(excess.0[lane], share);
            }
        }
        Survey { judges, excess, largest }
    }

    /// The columns whose slope is off 0 in some lane, or may soon be.
    #[inline(always)]
    fn moving(&self, beta: &[Lanes<f64>], gradient: &[Lanes<f64>], survey: &Survey) -> Vec<usize> {
        let (level, mut moving) = (self.split_levels(), Vec::new());
        for (k, ((unit, beta), gradient)) in self.terms.iter().zip(beta).zip(gradient).enumerate() {
            let may_move = |lane: usize| {
                let threshold = unit.l1 * level(lane).l1;
                let near =
                    larger(threshold - survey.largest.0[lane], threshold * (1.0 - WIDEST_MARGIN));
                (beta.0[lane] != 0.0) | (gradient.0[lane].abs() >= near)
            };
            if any(may_move) && !unit.is_pinned() {
                moving.push(k);
            }
        }
        moving
    }

    /// Sweeps with `operator`, which is H over `mean_curvature`. Returns the number of sweeps.
    fn descend(
        &self,
        operator: impl Operator,
        mean_curvature: Lanes<f64>,
        mut start: Start,
        target: Target,
        scratch: &mut Scratch,
        context: &Context,
    ) -> Result<usize> {
        // In these units the largest violation is 1, and so is a typical curvature. A lane with no
        // violation has nothing to scale.
        let gradient_unit = start.survey.largest.0.map(|v| if v > 0.0 { v } else { f64::EPSILON });
        let units = Units {
            per_gradient: gradient_unit.map(f64::recip),
            per_slope: from_fn(|lane| mean_curvature.0[lane] / gradient_unit[lane]),
            per_curvature: mean_curvature.0.map(f64::recip),
        };
        let sweeps = vectorized(
            #[inline(always)]
            || self.sweeps(&operator, &units, &mut start, target),
        )?;
        let (steps, count) =
            sweeps.run(operator, target.max_sweeps, &mut scratch.anderson, context)?;
        vectorized(
            #[inline(always)]
            || self.take_steps(&sweeps, &steps, &units, start),
        );
        Ok(count)
    }

    /// The problem in single precision. Twins are one coordinate: the sum of their slopes.
    #[inline(always)]
    fn sweeps(
        &self,
        operator: &impl Operator,
        units: &Units,
        start: &mut Start,
        target: Target,
    ) -> Result<Sweeps> {
        let (len, level, survey) = (start.groups.len(), self.split_levels(), &start.survey);
        let bounded = start.groups.iter().any(|group| !self.terms[group[0]].is_unbounded());
        let mut sweeps = Sweeps {
            coordinates: zeros(len, WHAT)?,
            ridges: zeros(len, WHAT)?,
            bounds: zeros(if bounded { len } else { 0 }, WHAT)?,
            strictness: zeros(len, WHAT)?,
        };
        let aim =
            |excess: f64| larger(target.reduction * excess, (LEAST_REDUCTION * excess).min(AIM));
        let slack = survey.excess.0.map(|excess| if excess > 1.0 { aim(excess) } else { 1.0 });
        for (k, group) in start.groups.iter().enumerate() {
            let (unit, copies) = (self.terms[group[0]], group.len() as f64);
            if group.len() > 1 {
                let sum = |lane| group.iter().map(|&k| start.beta[k].0[lane]).sum::<f64>();
                start.beta[group[0]] =
                    Lanes::from_fn(|lane| clamp(sum(lane) / copies, unit.lower, unit.upper));
            }
            let (beta, gradient) = (start.beta[group[0]].0, start.gradient[group[0]].0);
            let (diagonal, per_copy) = (operator.diagonal(k).0, copies.recip());
            let step_to = |slope: f64, lane: usize| {
                narrow((slope - beta[lane]) * copies * units.per_slope[lane])
            };
            let (coordinate, ridge) = (&mut sweeps.coordinates[k], &mut sweeps.ridges[k]);
            let strictness = &mut sweeps.strictness[k];
            for lane in 0..LANES {
                let term = unit.at(level(lane));
                let smooth = gradient[lane] - term.l2 * beta[lane];
                ridge.0[lane] = narrow(term.l2 * per_copy * units.per_curvature[lane]);
                let curvature = diagonal[lane] + ridge.0[lane];
                coordinate.kink.0[lane] = if term.l1 > 0.0 { step_to(0.0, lane) } else { -FAR };
                coordinate.above.0[lane] = narrow((smooth - term.l1) * units.per_gradient[lane]);
                coordinate.below.0[lane] = narrow((smooth + term.l1) * units.per_gradient[lane]);
                coordinate.inverse.0[lane] =
                    if curvature > 1.0 / FAR { 1.0 / curvature } else { 0.0 };
                let allowed = slack[lane]
                    * survey.judges[lane].allowance(&term, beta[lane], target.eps[lane]);
                let allowed = larger(allowed * units.per_gradient[lane], FINEST_REDUCTION);
                strictness.0[lane] = curvature / allowed as f32;
            }
            if bounded {
                let bounds = [unit.lower, unit.upper];
                sweeps.bounds[k] = bounds.map(|bound| Lanes::from_fn(|lane| step_to(bound, lane)));
            }
        }
        Ok(sweeps)
    }

    /// Adds the steps to the slopes. One that reached 0 or a bound lands on it exactly.
    #[inline(always)]
    fn take_steps(&self, sweeps: &Sweeps, steps: &[Lanes<f32>], units: &Units, start: Start) {
        let slope_unit = units.per_slope.map(f64::recip);
        for (k, (group, step)) in start.groups.iter().zip(steps).enumerate() {
            let (term, per_copy) = (self.terms[group[0]], (group.len() as f64).recip());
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
struct Units {
    per_gradient: [f64; LANES],
    per_slope: [f64; LANES],
    per_curvature: [f64; LANES],
}

#[pulp::with_simd(weighted = arch())]
#[inline(always)]
fn weighted_with<'a, S: Simd>(
    simd: S,
    z: CentredSparse<'a>,
    places: &'a [usize],
    weights: &'a [Lanes<f64>],
) -> Result<Weighted> {
    Weighted::new(simd, z, places, weights)
}

#[inline(always)]
fn narrow(value: f64) -> f32 {
    clamp(value, -f64::from(FAR), f64::from(FAR)) as f32
}

/// Unlike `f64::max`, this is one instruction.
#[inline(always)]
fn larger(a: f64, b: f64) -> f64 {
    if b > a { b } else { a }
}

/// Whether `test` holds in some lane, without a branch for each.
#[inline(always)]
fn any(test: impl Fn(usize) -> bool) -> bool {
    let mut found = false;
    for lane in 0..LANES {
        found |= test(lane);
    }
    found
}
