//! One tridiagonalisation `A Q = Q T` (Lanczos, 1950) that solves `(A + shift·I) x = b` for every shift.

use super::Matrix;
use super::kernels::{add_columns, axpy, dot, dot_columns};
use crate::error::Result;

pub struct Lanczos {
    basis: Matrix,
    diagonal: Vec<f64>,
    /// `couplings[0]` is ‖b‖; the rest is the off-diagonal of T.
    couplings: Vec<f64>,
}

impl Lanczos {
    /// Extends the basis until the system with `smallest_shift`, the hardest, is solved to
    /// rounding, or for `max_steps`. `apply(v, out)` writes `A v`.
    ///
    /// With `reorthogonalise` this is a direct method, complete after `b.len()` steps.
    pub fn new(
        b: &[f64],
        smallest_shift: f64,
        max_steps: usize,
        reorthogonalise: bool,
        mut apply: impl FnMut(&[f64], &mut [f64]) -> Result<()>,
    ) -> Result<Self> {
        let mut basis = Matrix::zeros(b.len(), 0, "the basis of the ridge solve")?;
        let (mut diagonal, mut couplings) = (Vec::new(), Vec::new());
        let mut next = b.to_vec();
        // The last pivot of T + shift·I, and the residual relative to ‖b‖.
        let (mut pivot, mut residual) = (f64::INFINITY, 1.0);

        for step in 0..max_steps {
            let coupling = dot(&next, &next).sqrt();
            if step > 0 {
                residual *= coupling / pivot;
            }
            if !(coupling > 0.0 && residual > f64::EPSILON) {
                break;
            }
            basis.resize(b.len(), step + 1)?;
            basis.col_mut(step).iter_mut().zip(&next).for_each(|(q, v)| *q = v / coupling);
            apply(basis.col(step), &mut next)?;
            if step > 0 {
                axpy(-coupling, basis.col(step - 1), &mut next);
            }
            let entry = dot(basis.col(step), &next);
            axpy(-entry, basis.col(step), &mut next);
            if reorthogonalise {
                let all: Vec<usize> = (0..=step).collect();
                let mut overlaps = vec![0.0; step + 1];
                dot_columns(&basis, &all, &next, &mut overlaps);
                overlaps.iter_mut().for_each(|overlap| *overlap = -*overlap);
                add_columns(&basis, 0, &all, &overlaps, &mut next);
            }
            pivot = entry + smallest_shift - coupling * (coupling / pivot);
            diagonal.push(entry);
            couplings.push(coupling);
        }
        Ok(Self { basis, diagonal, couplings })
    }

    pub fn basis(&self) -> &Matrix {
        &self.basis
    }

    /// Writes the solution for `shift` as a combination of the basis: `(T + shift·I)⁻¹ ‖b‖e₁`.
    pub fn coordinates(&self, shift: f64, out: &mut [f64]) {
        let mut pivots = Vec::with_capacity(out.len());
        let (mut pivot, mut eliminated) = (f64::INFINITY, -1.0);
        for ((entry, coupling), y) in self.diagonal.iter().zip(&self.couplings).zip(&mut *out) {
            pivot = entry + shift - coupling * (coupling / pivot);
            eliminated *= -coupling / pivot;
            *y = eliminated;
            pivots.push(pivot);
        }
        for k in (1..out.len()).rev() {
            out[k - 1] -= self.couplings[k] / pivots[k - 1] * out[k];
        }
    }
}
