//! Blocks that hold a dummy for every level of a factor.
//!
//! Their sum is the intercept's column, so one direction changes no fit. Only the penalty decides how
//! far to go along it, and descent would take 1 / λ sweeps to find that out.

use crate::linalg::LaneColumns;
use crate::linalg::kernels::{add_columns, axpy, dot};

/// Numbers that differ by less than this share are the same but for rounding.
const ALIKE: f64 = 1e-9;

/// The slopes on the columns `places` that change no fit, if they are such a block.
pub fn idle_direction(columns: LaneColumns, places: &[usize]) -> Option<Vec<f64>> {
    let (unit, n) = (columns.unit(), columns.n_rows());
    let inverse_jump = |&k: &usize| match columns {
        LaneColumns::Sparse(z, 1) if z.centred => {
            let (rows, values) = z.column(k);
            inverse_jump(values.iter().zip(rows).map(|(&value, &i)| (value, unit[i as usize])))
        }
        LaneColumns::Dense(z, 1) if z.centred => {
            inverse_jump(z.matrix.col(k).iter().copied().zip(unit.iter().copied()))
        }
        _ => None,
    };
    // A factor has an entry in every row, unless the row has no weight.
    if 2 * columns.entries(places) < n {
        return None;
    }
    let direction: Vec<f64> = places.iter().map(inverse_jump).collect::<Option<_>>()?;
    let mut fit = vec![0.0; n];
    match columns {
        LaneColumns::Sparse(z, _) => {
            for (&k, slope) in places.iter().zip(&direction) {
                let (rows, values) = z.column(k);
                rows.iter().zip(values).for_each(|(&i, value)| fit[i as usize] += slope * value);
            }
            axpy(-dot(&fit, unit), unit, &mut fit);
        }
        LaneColumns::Dense(z, _) => add_columns(z.matrix, 0, places, &direction, &mut fit),
    }
    (dot(&fit, &fit) <= ALIKE * ALIKE * dot(&direction, &direction)).then_some(direction)
}

/// One over the difference between a dummy's two values, of which a 0 need not be stored. Each of its
/// `entries` comes with that of the intercept's column.
fn inverse_jump(entries: impl Iterator<Item = (f64, f64)>) -> Option<f64> {
    let mut values = entries.filter(|entry| entry.1 > 0.0).map(|(value, unit)| value / unit);
    let is_like = |a: f64, b: f64| (a - b).abs() <= ALIKE * a.abs().max(b.abs());
    let first = values.next()?;
    let second = values.find(|&value| !is_like(value, first)).unwrap_or(0.0);
    let is_dummy = values.all(|value| is_like(value, first) || is_like(value, second));
    Some((first - second).abs().recip()).filter(|inverse| is_dummy && inverse.is_finite())
}
