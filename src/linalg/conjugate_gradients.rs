//! Preconditioned conjugate gradients (Hestenes and Stiefel, 1952).

use super::kernels::{axpy, dot, max_abs, vectorized};
use crate::error::Result;

pub struct Outcome {
    pub solution: Vec<f64>,
    pub residual: Vec<f64>,
    pub iterations: usize,
    pub converged: bool,
}

/// Solves `A x = rhs` until no entry of the residual exceeds `tolerance`.
///
/// `precondition` overwrites a vector v with `M⁻¹v`. `apply(p, mp, out)` writes `A p`; it is also
/// handed `M p`, known by recurrence, so an A that is M plus a diagonal needs no matrix product.
pub fn conjugate_gradients(
    rhs: &[f64],
    tolerance: f64,
    max_iterations: usize,
    mut precondition: impl FnMut(&mut [f64]),
    mut apply: impl FnMut(&[f64], &[f64], &mut [f64]) -> Result<()>,
) -> Result<Outcome> {
    let len = rhs.len();
    let mut solution = vec![0.0; len];
    // At unit size, no product of two residuals can underflow.
    let size = max_abs(rhs).max(f64::MIN_POSITIVE);
    let mut residual: Vec<f64> = rhs.iter().map(|r| r / size).collect();
    let [mut direction, mut m_direction, mut work] = [(); 3].map(|()| vec![0.0; len]);
    let mut previous_energy = f64::INFINITY;
    let (mut iterations, mut converged) = (0, false);

    while !converged && iterations < max_iterations {
        work.copy_from_slice(&residual);
        precondition(&mut work);
        let energy = dot(&residual, &work);
        extend_direction(&mut direction, &work, energy / previous_energy);
        extend_direction(&mut m_direction, &residual, energy / previous_energy);
        previous_energy = energy;

        apply(&direction, &m_direction, &mut work)?;
        let step = energy / dot(&direction, &work);
        if !(step > 0.0 && step.is_finite()) {
            converged = energy == 0.0;
            break;
        }
        axpy(step * size, &direction, &mut solution);
        axpy(-step, &work, &mut residual);
        iterations += 1;
        converged = max_abs(&residual) * size <= tolerance;
    }
    residual.iter_mut().for_each(|r| *r *= size);
    Ok(Outcome { solution, residual, iterations, converged })
}

fn extend_direction(direction: &mut [f64], new: &[f64], memory: f64) {
    vectorized(
        #[inline(always)]
        || direction.iter_mut().zip(new).for_each(|(d, new)| *d = new + memory * *d),
    );
}
