//! In one fixed order, columns with a common factor take far more sweeps (Lee and Wright, IMA J.
//! Numer. Anal. 39, 2019). What is slow in one order is not so in another, so these get two.

use super::order::scramble;
use crate::linalg::CentredDense;
use crate::linalg::kernels::{axpy, dot};

/// A common factor's eigenvalue is this many times the largest of as many independent columns.
const STANDS_OUT: f64 = 2.0;
/// Steps of the power method. An eigenvalue that stands out shows at once.
const POWER_STEPS: usize = 3;
/// The most columns to look at.
const SAMPLE: usize = 256;

/// Whether these `columns` have much in common.
pub fn has_common_factor(z: CentredDense, columns: &[usize]) -> bool {
    let mut sample = columns.to_vec();
    sample.sort_unstable_by_key(|&j| scramble(j as u64));
    sample.dedup();
    sample.truncate(SAMPLE);
    let mut vector: Vec<f64> =
        sample.iter().map(|&j| f64::from(scramble(!j as u64) as i8)).collect();
    let mut growth = 0.0;
    for _ in 0..POWER_STEPS {
        let (before, mut fit) = (dot(&vector, &vector), vec![0.0; z.unit.len()]);
        sample.iter().zip(&vector).for_each(|(&j, &weight)| axpy(weight, z.column(j), &mut fit));
        vector = sample.iter().map(|&j| dot(z.column(j), &fit)).collect();
        growth = (dot(&vector, &vector) / before).sqrt();
    }
    // The edge of the Marchenko-Pastur law.
    growth > STANDS_OUT * (1.0 + (sample.len() as f64 / z.unit.len() as f64).sqrt()).powi(2)
}
