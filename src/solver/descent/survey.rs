//! The KKT conditions in each lane, and the slopes that they call on to move.

use std::array::from_fn;

use pulp::Simd;

use super::LaneLoss;
use super::model::{LaneModel, larger};
use crate::certificate::Judge;
use crate::linalg::kernels::arch;
use crate::linalg::{LANES, LaneColumns, Lanes, any_lane};
use crate::penalty::{Level, Term};

type Double = Lanes<f64>;

/// A slope at rest takes part if its gradient is within the largest violation of its threshold, and
/// within this share of the threshold.
const WIDEST_MARGIN: f64 = 0.2;
/// Under this share of its threshold, a gradient is not worth telling from 0.
const FAR_FROM_THRESHOLD: f64 = 0.6;
/// From a poor start, far more slopes are faulted than will enter, and dense ones are dear to set up.
/// So a round admits no more of them than are off 0, or than this.
const LEAST_ENTRANTS: usize = 200;

/// Some slopes that can move, among them all that are off 0.
#[derive(Default)]
pub(super) struct Scope<'m> {
    pub singles: Vec<usize>,
    pub blocks: Vec<&'m [usize]>,
}

pub(super) struct Survey {
    pub judges: [Judge; LANES],
    /// Each lane's worst violation over what is allowed, which is at most 1 if it is solved.
    pub excess: Double,
    pub largest: Double,
    /// About the worst KKT error.
    pub error: f64,
    /// For each single slope and then each block: the most that its gradient is of its threshold, or
    /// infinity if it is off 0.
    pulls: Vec<f64>,
}

impl<'m> Scope<'m> {
    pub fn whole(model: &LaneModel<'m>) -> Self {
        let (terms, has_l1) = (model.terms, model.levels.iter().all(|level| level.l1 > 0.0));
        let is_kinked = |members: &&[usize]| has_l1 && terms[members[0]].l1 > 0.0;
        let is_single =
            |&k: &usize| !terms[k].is_pinned() && model.blocks.of(k).filter(is_kinked).is_none();
        let singles = (0..terms.len()).filter(is_single).collect();
        Self { singles, blocks: model.blocks.iter().filter(is_kinked).collect() }
    }

    /// In rising order.
    pub fn slopes(&self) -> Vec<usize> {
        let mut slopes = [self.singles.clone(), self.blocks.concat()].concat();
        slopes.sort_unstable();
        slopes
    }

    /// The part whose pull is at least `least`.
    pub fn pulled(&self, survey: &Survey, least: f64) -> Self {
        fn kept<T: Copy>(items: &[T], pulls: &[f64], least: f64) -> Vec<T> {
            items
                .iter()
                .zip(pulls)
                .filter(|entry| *entry.1 >= least)
                .map(|entry| *entry.0)
                .collect()
        }
        let (singles, blocks) = survey.pulls.split_at(self.singles.len());
        Self {
            singles: kept(&self.singles, singles, least),
            blocks: kept(&self.blocks, blocks, least),
        }
    }

    /// The part that is off 0 in some lane, or may soon be.
    pub fn moving(&self, survey: &Survey, columns: LaneColumns) -> Self {
        let least = 1.0 - survey.error.min(WIDEST_MARGIN);
        let mut resting: Vec<f64> = survey
            .pulls
            .iter()
            .copied()
            .filter(|pull| (least..f64::INFINITY).contains(pull))
            .collect();
        let active = survey.pulls.iter().filter(|pull| pull.is_infinite()).count();
        let most = active.max(LEAST_ENTRANTS * survey.pulls.len() / self.len().max(1));
        match resting.len() > most && matches!(columns, LaneColumns::Dense(..)) {
            true => {
                self.pulled(survey, *resting.select_nth_unstable_by(most, |a, b| b.total_cmp(a)).1)
            }
            false => self.pulled(survey, least),
        }
    }

    fn len(&self) -> usize {
        self.singles.len() + self.blocks.iter().map(|members| members.len()).sum::<usize>()
    }
}

impl Survey {
    pub fn worst(&self) -> f64 {
        self.excess.0.into_iter().fold(0.0, f64::max)
    }

    /// The largest violation of slope k that counts as solved.
    #[inline(always)]
    pub fn allowance(&self, model: &LaneModel, k: usize, beta: &Double) -> Double {
        let (unit, level, mut allowance) = (model.yardstick(k), model.split_levels(), *beta);
        for lane in 0..LANES {
            let term = unit.at(level(lane));
            allowance.0[lane] = self.judges[lane].allowance(&term, beta.0[lane], model.eps[lane]);
        }
        allowance
    }

    #[inline(always)]
    fn note(&mut self, share: Double) {
        for (excess, share) in self.excess.0.iter_mut().zip(share.0) {
            *excess = larger(*excess, if share.is_nan() { f64::INFINITY } else { share });
        }
    }

    #[inline(always)]
    fn add_single<S: Simd>(
        &mut self,
        simd: S,
        model: &LaneModel,
        k: usize,
        beta: &Double,
        gradient: &Double,
        per_level: Double,
    ) {
        let unit: Term = model.terms[k];
        let mut pull = f64::INFINITY;
        if beta.is_zero() && unit.l1 > 0.0 {
            let [up, down] = [unit.upper > 0.0, unit.lower < 0.0].map(f64::from);
            let force = gradient
                .times(simd, Lanes::splat(up))
                .max(simd, gradient.times(simd, Lanes::splat(-down)));
            let force = force.times(simd, per_level);
            // Nearly every slope is far from its threshold.
            if !any_lane(|lane| !(0.0..FAR_FROM_THRESHOLD * unit.l1).contains(&force.0[lane])) {
                return self.pulls.push(0.0);
            }
            pull = force.largest() / unit.l1;
        }
        self.pulls.push(pull);
        if pull < 1.0 {
            return;
        }
        let (level, mut violation) = (model.split_levels(), Double::default());
        for lane in 0..LANES {
            violation.0[lane] =
                unit.at(level(lane)).violation(beta.0[lane], gradient.0[lane]).abs();
        }
        self.largest = self.largest.max(simd, violation);
        self.note(violation.over(simd, self.allowance(model, k, beta)));
    }

    /// As in `Block::violations`.
    #[inline(always)]
    fn add_block<S: Simd>(
        &mut self,
        simd: S,
        model: &LaneModel,
        members: &[usize],
        beta: &[Double],
        gradient: &[Double],
    ) {
        let ([l1, l2], zero, one) = (model.level_parts(), Double::default(), Double::splat(1.0));
        let heaviest = model.heaviest(members);
        let (threshold, [mut length, mut pull]) =
            (l1.times(simd, Lanes::splat(heaviest)), [zero; 2]);
        for &k in members {
            let part = beta[k].times(simd, Lanes::splat(model.terms[k].l1 / heaviest));
            let force = gradient[k].times(simd, Lanes::splat(heaviest / model.terms[k].l1));
            length = length.add_product(simd, part, part);
            pull = pull.add_product(simd, force, force);
        }
        let (length, pull) = (length.sqrt(simd), pull.sqrt(simd).over(simd, threshold));
        let pull = Lanes::splat(f64::INFINITY).where_above(simd, length, zero, pull);
        self.pulls.push(pull.largest());
        if !any_lane(|lane| !(0.0..=1.0).contains(&pull.0[lane])) {
            return;
        }
        let stiffness = threshold.over(simd, length).where_above(simd, length, zero, zero);
        let unbalanced = one.minus(simd, one.over(simd, pull.max(simd, one)));
        let mut squares = zero;
        for &k in members {
            let unit = model.terms[k];
            let resistance = l2.times(simd, Lanes::splat(unit.l2)).add_product(
                simd,
                stiffness,
                Lanes::splat((unit.l1 / heaviest).powi(2)),
            );
            let violation = gradient[k].minus(simd, resistance.times(simd, beta[k]));
            let violation = violation.times(simd, unbalanced).abs(simd);
            let share = violation.over(simd, self.allowance(model, k, &beta[k]));
            squares = squares.add_product(simd, share, share);
            self.largest = self.largest.max(simd, violation);
        }
        self.note(squares.sqrt(simd));
    }
}

#[pulp::with_simd(survey = arch())]
#[inline(always)]
pub(super) fn survey_with<'a, S: Simd>(
    simd: S,
    model: &'a LaneModel<'a>,
    loss: &'a dyn LaneLoss,
    scope: &'a Scope<'a>,
    beta: &'a [Double],
    gradient: &'a [Double],
) -> Survey {
    let (zero, mut sizes) = (Double::default(), Double::default());
    for &k in scope.singles.iter().chain(scope.blocks.iter().copied().flatten()) {
        sizes = sizes.plus(simd, beta[k].abs(simd));
    }
    let (judges, pulls) = (from_fn(|lane| loss.judge(lane, sizes.0[lane])), Vec::new());
    let mut survey = Survey { judges, excess: zero, largest: zero, pulls, error: 0.0 };
    let per_level = Lanes(model.levels.map(|Level { l1, .. }| l1.recip().min(f64::MAX)));
    for &k in &scope.singles {
        survey.add_single(simd, model, k, &beta[k], &gradient[k], per_level);
    }
    for members in &scope.blocks {
        survey.add_block(simd, model, members, beta, gradient);
    }
    survey.error = survey.excess.times(simd, Lanes(model.eps)).largest();
    survey
}
