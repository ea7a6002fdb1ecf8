//! Blocks in the sweeps: block coordinate descent, each step being a proximal one under a diagonal
//! bound on the block's Hessian (Yang and Zou, Stat. Comput. 25, 2015).
//!
//! A block's length is not linear in the step, so this part works in double precision.

use std::ops::Range;

use bytemuck::Zeroable;
use pulp::Simd;

use super::operator::Operator;
use super::order::scramble;
use super::sweeps::{Coordinate, FAR};
use crate::linalg::Lanes;

type Single = Lanes<f32>;
type Double = Lanes<f64>;

/// Steps of the power method for a block's largest curvature. A proximal step descends as long as
/// its bound is over half of that.
const POWER_STEPS: usize = 4;
/// Where steps cost no pass over the rows. Dense columns need them: their signs are anyone's guess.
const LOCAL_POWER_STEPS: usize = 12;
/// The bound is this share of the way from the mean curvature to the largest. Such longer steps still
/// descend, and serve the flatter directions better.
const TOWARDS_LARGEST: f32 = 0.7;
/// Proximal steps in one visit, where more of them cost no pass over the rows.
const LOCAL_STEPS: usize = 2;
/// Newton's method on a block's length ends with a step under this share of it: the error is then
/// small beside the block's move.
const SETTLED_LENGTH: f64 = 0.05;
const MOST_LENGTH_STEPS: usize = 8;

/// One slope of a block, in the units of the sweeps.
#[derive(Clone, Copy, Zeroable)]
pub struct Member {
    /// The slope at step 0, and minus the derivative there of the loss and the ridge.
    pub origin: Double,
    pub pull: Double,
    /// The bound on its curvature, ridge included.
    pub curvature: Double,
    /// Its L1 weight, as a share of the block's largest.
    pub weight: f64,
    /// Its part of a direction that changes no fit, if there is one, and has weighted length 1.
    pub idle: f64,
}

/// The penalty `threshold · ‖weights ∘ slopes‖` on a `span` of coordinates.
pub struct LaneBlock {
    pub span: Range<usize>,
    pub threshold: Double,
    pub members: Vec<Member>,
    /// Whether they all have the same weight and curvature.
    pub is_round: bool,
}

/// The multiple of its diagonal that stands for the Hessian on `span`. The operator's step
/// must be 0, and is left so but for rounding.
#[inline(always)]
pub fn curvature_bound<S: Simd>(
    simd: S,
    operator: &mut impl Operator,
    span: Range<usize>,
) -> Single {
    let (one, tiny) = (Single::splat(1.0), Single::splat(1.0 / FAR));
    let scale = |k: usize| Lanes(operator.diagonal(k).0.map(|h| h.max(1.0 / FAR).sqrt().recip()));
    let scales: Vec<Single> = span.clone().map(scale).collect();
    // Mostly positive, like the leading direction of most groups, but with a part in every other.
    let start = |k: usize| Lanes::splat(f32::from(scramble(k as u64) as u8) / 256.0 - 0.25);
    let mut vector: Vec<Single> = (0..span.len()).map(start).collect();
    let (mut image, mut length) = (vector.clone(), one);
    for _ in 0..if operator.is_local(&span) { LOCAL_POWER_STEPS } else { POWER_STEPS } {
        let mut squares = tiny;
        for &entry in &image {
            squares = squares.add_product(simd, entry, entry);
        }
        let inverse = one.over(simd, squares.sqrt(simd));
        for (i, k) in span.clone().enumerate() {
            vector[i] = image[i].times(simd, inverse).times(simd, scales[i]);
            operator.add(simd, k, vector[i]);
        }
        squares = tiny;
        for (i, k) in span.clone().enumerate() {
            image[i] = operator.product(simd, k).times(simd, scales[i]);
            squares = squares.add_product(simd, image[i], image[i]);
        }
        for (i, k) in span.clone().enumerate() {
            operator.add(simd, k, Single::default().minus(simd, vector[i]));
        }
        length = squares.sqrt(simd);
    }
    one.add_product(simd, Lanes::splat(TOWARDS_LARGEST), length.max(simd, one).minus(simd, one))
}

impl LaneBlock {
    /// Member i's step, exactly so if it takes the slope to 0.
    #[inline(always)]
    fn step<S: Simd>(&self, simd: S, i: usize, kink: Single, step: Single) -> Double {
        let (zero, off_kink) = (Double::default(), step.minus(simd, kink).abs(simd).widen());
        step.widen().where_above(simd, off_kink, zero, zero.minus(simd, self.members[i].origin))
    }

    /// Descends on the block. `targets` is room for a number for each member.
    #[inline(always)]
    pub fn visit<S: Simd>(
        &self,
        simd: S,
        operator: &mut impl Operator,
        ridges: &[Single],
        steps: &mut [Single],
        targets: &mut [Double],
    ) {
        let targets = &mut targets[..self.members.len()];
        for _ in 0..if operator.is_local(&self.span) { LOCAL_STEPS } else { 1 } {
            let mut squares = Double::default();
            for ((k, member), target) in self.span.clone().zip(&self.members).zip(&mut *targets) {
                let pushed = operator.product(simd, k).add_product(simd, ridges[k], steps[k]);
                let slope = member.origin.plus(simd, steps[k].widen());
                *target = member.pull.minus(simd, pushed.widen()).add_product(
                    simd,
                    member.curvature,
                    slope,
                );
                let part = if self.is_round {
                    *target
                } else {
                    slope.times(simd, Lanes::splat(member.weight))
                };
                squares = squares.add_product(simd, part, part);
            }
            let rests = match self.is_round {
                true => self.shrink_evenly(simd, targets, squares.sqrt(simd)),
                false => self.shrink(simd, targets, squares.sqrt(simd)),
            };
            let mut along_idle = Double::default();
            for (member, &slope) in self.members.iter().zip(&*targets) {
                let share = Lanes::splat(member.idle * member.weight * member.weight);
                along_idle = along_idle.add_product(simd, share, slope);
            }
            for ((k, member), slope) in self.span.clone().zip(&self.members).zip(&*targets) {
                let slope = slope.add_product(simd, along_idle, Lanes::splat(-member.idle));
                let new = slope.minus(simd, member.origin).narrow();
                operator.add(simd, k, new.minus(simd, steps[k]));
                steps[k] = new;
            }
            if rests {
                break;
            }
        }
    }

    /// Takes the `targets` to the slopes at the minimum, whose length is about `length`. Returns
    /// whether they are all 0.
    #[inline(always)]
    fn shrink<S: Simd>(&self, simd: S, targets: &mut [Double], length: Double) -> bool {
        let length = self.length_at_minimum(simd, targets, length);
        for (member, target) in self.members.iter().zip(targets) {
            *target = target.times(simd, length).over(simd, self.divisor(simd, member, length));
        }
        length.is_zero()
    }

    /// The same in closed form, for a round block whose targets have this length.
    #[inline(always)]
    fn shrink_evenly<S: Simd>(&self, simd: S, targets: &mut [Double], length: Double) -> bool {
        let (zero, excess) = (Double::default(), length.minus(simd, self.threshold));
        let share = excess.over(simd, length.times(simd, self.members[0].curvature));
        let share = share.where_above(simd, excess, zero, zero);
        for target in targets {
            *target = target.times(simd, share);
        }
        share.is_zero()
    }

    /// At the minimum, a member's slope is `length · target / divisor`.
    #[inline(always)]
    fn divisor<S: Simd>(&self, simd: S, member: &Member, length: Double) -> Double {
        let stiffness = self.threshold.times(simd, Lanes::splat(member.weight * member.weight));
        stiffness.add_product(simd, member.curvature, length)
    }

    /// Solves the secular equation of `Block::minimise`, from a `length` near its root.
    #[inline(always)]
    fn length_at_minimum<S: Simd>(
        &self,
        simd: S,
        targets: &[Double],
        mut length: Double,
    ) -> Double {
        let (zero, one) = (Double::default(), Double::splat(1.0));
        for _ in 0..MOST_LENGTH_STEPS {
            let [mut squares, mut rate] = [Double::splat(f64::MIN_POSITIVE); 2];
            for (member, target) in self.members.iter().zip(targets) {
                let inverse = one.over(simd, self.divisor(simd, member, length));
                let share = target.times(simd, Lanes::splat(member.weight)).times(simd, inverse);
                let square = share.times(simd, share);
                squares = squares.plus(simd, square);
                rate = rate.add_product(simd, square, inverse.times(simd, member.curvature));
            }
            let step = squares.sqrt(simd).minus(simd, one).times(simd, squares.over(simd, rate));
            let old = length;
            length = length.plus(simd, step).max(simd, zero);
            let moved = length.minus(simd, old).abs(simd);
            if moved
                .add_product(simd, Lanes::splat(-SETTLED_LENGTH), length)
                .max(simd, zero)
                .is_zero()
            {
                break;
            }
        }
        length
    }

    /// The fall from step 0 of the linear part and of the penalty, without cancellation.
    #[inline(always)]
    pub fn fall<S: Simd>(&self, simd: S, coordinates: &[Coordinate], steps: &[Single]) -> Single {
        let [mut linear, mut growth, mut before] = [Double::default(); 3];
        let mut after = Double::splat(f64::MIN_POSITIVE);
        for (i, (k, member)) in self.span.clone().zip(&self.members).enumerate() {
            let step = self.step(simd, i, coordinates[k].kink, steps[k]);
            let weight = Lanes::splat(member.weight);
            let (old, change) = (member.origin.times(simd, weight), step.times(simd, weight));
            let new = old.plus(simd, change);
            linear = linear.add_product(simd, member.pull, step);
            growth = growth.add_product(simd, change, old.plus(simd, new));
            (before, after) =
                (before.add_product(simd, old, old), after.add_product(simd, new, new));
        }
        let growth = growth.over(simd, before.sqrt(simd).plus(simd, after.sqrt(simd)));
        linear.minus(simd, growth.times(simd, self.threshold)).narrow()
    }

    /// Sets the block to 0 in the lanes where it is so at `from`, or has turned round since.
    #[inline(always)]
    pub fn hold<S: Simd>(
        &self,
        simd: S,
        coordinates: &[Coordinate],
        from: &[Single],
        to: &mut [Single],
    ) {
        let mut agreement = Single::default();
        for k in self.span.clone() {
            let kink = coordinates[k].kink;
            agreement =
                agreement.add_product(simd, from[k].minus(simd, kink), to[k].minus(simd, kink));
        }
        for k in self.span.clone() {
            to[k] = to[k].where_above(simd, agreement, Single::default(), coordinates[k].kink);
        }
    }
}
