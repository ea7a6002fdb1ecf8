//! The multinomial sees only the differences between a column's slopes. Moving them all alike changes
//! just the penalty, and descent would take 1 / λ sweeps to find how far to go.

use pulp::Simd;

use super::sweeps::{Coordinate, FAR, Sweeps};
use crate::linalg::Lanes;

type Single = Lanes<f32>;

/// A derivative under this share of the violations that are allowed may be rounding, and a lasso has
/// no curvature to hold that back.
const IGNORED: f32 = 0.1;

/// The coordinates of each column that has one for every class, column after column. `places` are
/// their slopes.
pub fn whole_columns(places: &[usize], classes: usize) -> Vec<Vec<usize>> {
    let mut order: Vec<usize> = (0..places.len()).collect();
    order.sort_unstable_by_key(|&k| places[k]);
    let columns = order.chunk_by(|&a, &b| places[a] / classes == places[b] / classes);
    columns.filter(|column| column.len() == classes).map(<[usize]>::to_vec).collect()
}

/// Moves these coordinates alike, to the minimum or else to the first kink. No fit changes.
#[inline(always)]
pub fn shift<S: Simd>(simd: S, sweeps: &Sweeps, column: &[usize], steps: &mut [Single]) {
    let (zero, far) = (Single::default(), Single::splat(FAR));
    let [mut up, mut down, mut ignored] = [zero; 3];
    let (mut highest, mut lowest, mut curvature) =
        (far, zero.minus(simd, far), Single::splat(1.0 / FAR));
    for &k in column {
        let Coordinate { kink, above, below, inverse } = sweeps.coordinates[k];
        let (gap, held) = (kink.minus(simd, steps[k]), sweeps.ridges[k].times(simd, steps[k]));
        up = up.plus(simd, below.where_above(simd, gap, zero, above).minus(simd, held));
        down = down.plus(simd, above.where_above(simd, zero, gap, below).minus(simd, held));
        highest = highest.min(simd, gap).where_above(simd, gap, zero, highest);
        lowest = lowest.max(simd, gap).where_above(simd, zero, gap, lowest);
        curvature = curvature.plus(simd, sweeps.ridges[k]);
        let share = Single::splat(IGNORED).over(simd, inverse.times(simd, sweeps.strictness[k]));
        ignored = ignored.plus(simd, share);
    }
    let rise = up.minus(simd, ignored).max(simd, zero);
    let fall = down.plus(simd, ignored).min(simd, zero);
    let change = rise.plus(simd, fall).over(simd, curvature).min(simd, highest).max(simd, lowest);
    for &k in column {
        steps[k] = steps[k].plus(simd, change);
    }
}
