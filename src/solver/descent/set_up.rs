//! From the exact slopes and gradient to the problem that the sweeps solve, in single precision.

use pulp::Simd;

use super::WHAT;
use super::model::larger;
use super::operator::Operator;
use super::round::{Descent, Units};
use super::sweeps::{Coordinate, FAR, Sweeps};
use crate::error::Result;
use crate::linalg::kernels::arch;
use crate::linalg::{LANES, Lanes};
use crate::penalty::clamp;
use crate::runtime::memory::grow;

type Single = Lanes<f32>;
type Double = Lanes<f64>;

/// The most that single precision can reduce the violations by, from one gradient.
const FINEST_REDUCTION: f64 = 1e-5;
/// Sweeps judge their violations by their moves, which understates them. So they aim at this share
/// of what is allowed, and at least at this share of what they found.
const AIM: f64 = 0.7;
const LEAST_REDUCTION: f64 = 0.03;

/// `value · unit`, within ±`FAR`.
#[inline(always)]
fn narrow<S: Simd>(simd: S, value: Double, unit: Double) -> Single {
    let [lowest, highest] = [Lanes::splat(-f64::from(FAR)), Lanes::splat(f64::from(FAR))];
    value.times(simd, unit).max(simd, lowest).min(simd, highest).narrow()
}

/// Twins are one coordinate: the sum of their slopes.
#[pulp::with_simd(set_up = arch())]
#[inline(always)]
pub(super) fn set_up_with<'a, 'd, S: Simd, O: Operator>(
    simd: S,
    descent: &'a mut Descent<'d>,
    operator: &'a O,
    units: &'a Units,
) -> Result<Sweeps> {
    let Descent { model, start, twins, reduction, .. } = descent;
    let (level, survey, mut sweeps) = (model.split_levels(), &start.survey, Sweeps::default());
    let bounded = twins.iter().any(|group| !model.terms[group[0]].is_unbounded());
    grow(&mut sweeps.coordinates, twins.len(), WHAT)?;
    grow(&mut sweeps.ridges, twins.len(), WHAT)?;
    grow(&mut sweeps.strictness, twins.len(), WHAT)?;
    grow(&mut sweeps.bounds, if bounded { twins.len() } else { 0 }, WHAT)?;
    let aim = |excess: f64| larger(*reduction * excess, (LEAST_REDUCTION * excess).min(AIM));
    let slack = Lanes(survey.excess.0.map(|excess| if excess > 1.0 { aim(excess) } else { 1.0 }));
    let (zero, per_gradient) = (Double::default(), Lanes(units.per_gradient));

    for (k, group) in twins.iter().enumerate() {
        let (unit, copies) = (model.terms[group[0]], group.len() as f64);
        if group.len() > 1 {
            let sum = |lane| group.iter().map(|&k| start.beta[k].0[lane]).sum::<f64>();
            start.beta[group[0]] =
                Lanes::from_fn(|lane| clamp(sum(lane) / copies, unit.lower, unit.upper));
        }
        let (beta, [mut l1, mut l2]) = (start.beta[group[0]], [zero; 2]);
        for lane in 0..LANES {
            let term = unit.at(level(lane));
            (l1.0[lane], l2.0[lane]) = (term.l1, term.l2);
        }
        let per_slope = Lanes(units.per_slope).times(simd, Lanes::splat(copies));
        let kink = zero.where_above(simd, l1, zero, Lanes::splat(f64::NEG_INFINITY));
        let smooth = start.gradient[group[0]].minus(simd, l2.times(simd, beta));
        let ridge = l2.times(simd, Lanes::splat(copies.recip()));
        let ridge = narrow(simd, ridge, Lanes(units.per_curvature));
        let curvature = operator.diagonal(k).plus(simd, ridge);
        let inverse = Single::splat(1.0).over(simd, curvature);
        sweeps.ridges.push(ridge);
        sweeps.coordinates.push(Coordinate {
            kink: narrow(simd, kink.minus(simd, beta), per_slope),
            above: narrow(simd, smooth.minus(simd, l1), per_gradient),
            below: narrow(simd, smooth.plus(simd, l1), per_gradient),
            inverse: inverse.where_above(
                simd,
                curvature,
                Lanes::splat(1.0 / FAR),
                Lanes::default(),
            ),
        });

        let allowed = survey.allowance(model, group[0], &beta).times(simd, slack);
        let allowed = allowed.times(simd, per_gradient).max(simd, Lanes::splat(FINEST_REDUCTION));
        sweeps.strictness.push(curvature.over(simd, allowed.narrow()));
        if bounded {
            sweeps.bounds.push([
                narrow(simd, Double::splat(unit.lower).minus(simd, beta), per_slope),
                narrow(simd, Double::splat(unit.upper).minus(simd, beta), per_slope),
            ]);
        }
    }
    Ok(sweeps)
}
