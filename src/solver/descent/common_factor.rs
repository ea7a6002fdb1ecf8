//! The columns on which coordinate descent is slow: its sweeps grow in number with the largest
//! eigenvalue of their Gram matrix (Lee and Wright, IMA J. Numer. Anal. 39, 2019).

use super::order::scramble;
use crate::linalg::CentredDense;
use crate::linalg::kernels::{add_columns, dot, dot_columns};

/// Beyond this eigenvalue a factor is the faster way, at any size that was tried.
const LARGEST_EIGENVALUE: f64 = 15.0;
/// Steps of the power method. An eigenvalue that stands out so far shows at once.
const POWER_STEPS: usize = 3;

/// Whether the columns whose slope is off 0 have much in common.
pub(crate) fn has_common_factor(z: CentredDense, beta: &[f64]) -> bool {
    let active: Vec<usize> = (0..beta.len()).filter(|&k| beta[k] != 0.0).collect();
    let mut vector: Vec<f64> =
        active.iter().map(|&k| f64::from(scramble(k as u64) as i8)).collect();
    let mut growth = 0.0;
    for _ in 0..POWER_STEPS {
        let (before, mut fit) = (dot(&vector, &vector), vec![0.0; z.unit.len()]);
        add_columns(z.matrix, 0, &active, &vector, &mut fit);
        dot_columns(z.matrix, &active, &fit, &mut vector);
        growth = (dot(&vector, &vector) / before).sqrt();
    }
    growth > LARGEST_EIGENVALUE
}
