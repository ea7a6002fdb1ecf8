//! The blocks of a `LaneModel`, as the sweeps take them.

use std::ops::Range;

use pulp::Simd;

use super::WHAT;
use super::blocks::{LaneBlock, Member, curvature_bound};
use super::factors::idle_direction;
use super::operator::Operator;
use super::round::{Descent, Units};
use super::sweeps::{FAR, Sweeps};
use crate::error::Result;
use crate::linalg::Lanes;
use crate::linalg::kernels::arch;
use crate::penalty::length;

use crate::runtime::memory::zeros;

type Double = Lanes<f64>;

/// Weights that differ by less do so by rounding. A curvature is only a bound, and may be off by more.
const SAME_WEIGHT: f64 = 16.0 * f64::EPSILON;
const SAME_CURVATURE: f64 = 0.05;

/// Makes blocks of the spans of the coordinates, which `sweeps` has so far as single slopes.
#[pulp::with_simd(join_blocks = arch())]
#[inline(always)]
pub(super) fn join_blocks_with<'a, S: Simd, O: Operator>(
    simd: S,

    operator: &'a mut O,
    units: &'a Units,
    descent: &'a Descent<'a>,
    sweeps: &'a mut Sweeps,
) -> Result<()> {
    let Descent { model, start, twins, spans, context, .. } = descent;
    let [l1, l2] = model.level_parts();
    let (per_gradient, per_slope) = (Lanes(units.per_gradient), Lanes(units.per_slope));
    for span in spans.iter().map(Range::clone) {
        let places: Vec<usize> = twins[span.clone()].iter().map(|own| own[0]).collect();
        let (heaviest, mut members) = (model.heaviest(&places), zeros::<Member>(span.len(), WHAT)?);
        let idle = match descent.has_classes {
            true => vec![1.0; places.len()],
            false => idle_direction(model.columns, &places).unwrap_or_default(),
        };
        let weight = |place: usize| model.terms[place].l1 / heaviest;
        let idle_length =
            length(idle.iter().zip(&places).map(|(part, &place)| part * weight(place)));
        let bound = match O::COUPLES_BLOCKS {
            true => curvature_bound(simd, operator, span.clone()),
            false => Lanes::splat(1.0),
        };
        for ((k, place), member) in span.clone().zip(places).zip(&mut members) {
            let (unit, beta) = (model.terms[place], start.beta[place]);
            let ridge = l2.times(simd, Lanes::splat(-unit.l2));
            let curvature = sweeps.ridges[k].add_product(simd, bound, operator.diagonal(k));
            *member = Member {
                origin: beta.times(simd, per_slope),
                pull: start.gradient[place]
                    .add_product(simd, ridge, beta)
                    .times(simd, per_gradient),
                curvature: curvature.max(simd, Lanes::splat(1.0 / FAR)).widen(),
                weight: weight(place),
                idle: idle.get(k - span.start).map_or(0.0, |part| part / idle_length),
            };
            let coordinate = &mut sweeps.coordinates[k];
            coordinate.kink = Double::default().minus(simd, member.origin).narrow();
            (coordinate.above, coordinate.below) = Default::default();
            // The members' errors add up in squares, and their moves are damped by the bound.
            let stricter = Lanes::splat((span.len() as f32).sqrt()).times(simd, curvature);
            sweeps.strictness[k] =
                sweeps.strictness[k].times(simd, stricter.times(simd, coordinate.inverse));
        }
        let threshold = l1.times(simd, Lanes::splat(heaviest)).times(simd, per_gradient);
        let mut is_round = true;
        for member in &members {
            let ratio = member.curvature.over(simd, members[0].curvature);
            let unevenness = ratio.minus(simd, Lanes::splat(1.0)).abs(simd).largest();
            is_round &= 1.0 - member.weight <= SAME_WEIGHT && unevenness <= SAME_CURVATURE;
        }
        if is_round {
            let curvature = members[0].curvature;
            members.iter_mut().for_each(|member| member.curvature = curvature);
        }
        sweeps.blocks.push(LaneBlock { span, threshold, members, is_round });
        context.check()?;
    }
    operator.clear();
    Ok(())
}
