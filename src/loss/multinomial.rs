//! Multinomial regression, with a linear predictor for every class: `log Σₖ e^ηₖ − η_y`.

use std::ops::Range;

use super::elementary::{exp, ln_1p};
use super::{Coupling, Form, Loss};
use crate::design::Observations;
use crate::error::{Along, Error, Result};
use crate::linalg::kernels::{dot, vectorized};

pub struct Multinomial;

impl Form for Multinomial {
    fn check(&self, rows: &Observations) -> Result<usize> {
        super::require_one_column(rows)?;
        let is_class = |y: f64| y >= 0.0 && y < rows.len as f64 && y.fract() == 0.0;
        Along::Rows(rows.len).check(
            "y",
            &rows.y,
            is_class,
            "classes must be numbered 0, 1, 2, ...",
        )?;
        Ok(n_classes(rows))
    }

    fn start(&self, rows: &Observations) -> Result<Vec<f64>> {
        let mut totals = vec![0.0; n_classes(rows)];
        rows.y.iter().zip(rows.shares()).for_each(|(&y, share)| totals[y as usize] += share);
        if totals.len() < 2 {
            return Err(Error::Invalid("y has one class only, but a classifier needs two".into()));
        }
        match totals.iter().position(|&total| total == 0.0) {
            Some(k) => Err(Error::Invalid(format!("class {k} of y has no row of positive weight"))),
            None => Ok(totals.iter().map(|total| total.ln()).collect()),
        }
    }

    fn loss(&self, rows: &Observations) -> Box<dyn Loss> {
        Box::new(Classes { y: rows.y.to_vec(), shares: rows.shares() })
    }

    fn apply_inverse_link(&self, eta: &mut [f64], len: usize) {
        vectorized(
            #[inline(always)]
            || {
                subtract_largest(eta, len);
                eta.iter_mut().for_each(|eta| *eta = exp(*eta));
                let mut totals = vec![0.0; len];
                eta.chunks(len)
                    .for_each(|odds| totals.iter_mut().zip(odds).for_each(|(t, o)| *t += o));
                for odds in eta.chunks_mut(len) {
                    odds.iter_mut().zip(&totals).for_each(|(odds, total)| *odds /= total);
                }
            },
        );
    }
}

fn n_classes(rows: &Observations) -> usize {
    rows.y.iter().copied().fold(0.0, f64::max) as usize + 1
}

#[inline(always)]
fn subtract_largest(eta: &mut [f64], len: usize) {
    let mut tops = eta[..len].to_vec();
    for column in eta.chunks(len) {
        tops.iter_mut()
            .zip(column)
            .for_each(|(top, &eta)| *top = if eta > *top { eta } else { *top });
    }
    for column in eta.chunks_mut(len) {
        column.iter_mut().zip(&tops).for_each(|(eta, top)| *eta -= top);
    }
}

struct Classes {
    y: Vec<f64>,
    shares: Vec<f64>,
}

impl Loss for Classes {
    /// The other classes' odds are summed apart from the row's own, so that 1 − p does not cancel.
    fn evaluate(&self, rows: Range<usize>, eta: &mut [f64], curvature: &mut [f64]) -> f64 {
        let (len, y) = (rows.len(), &self.y[rows.clone()]);
        let [mut losses, mut others, mut inverses] = [(); 3].map(|()| vec![0.0; len]);
        vectorized(
            #[inline(always)]
            || {
                let (losses, others, inverses) =
                    (&mut losses[..len], &mut others[..len], &mut inverses[..len]);
                subtract_largest(eta, len);
                for (class, eta) in eta.chunks_exact_mut(len).enumerate() {
                    for i in 0..len {
                        let (is_own, odds) = (y[i] == class as f64, exp(eta[i]));
                        losses[i] -= if is_own { eta[i] } else { 0.0 };
                        others[i] += if is_own { 0.0 } else { odds };
                        inverses[i] += odds;
                        eta[i] = odds;
                    }
                }
                for i in 0..len {
                    losses[i] +=
                        ln_1p(if losses[i] == 0.0 { others[i] } else { inverses[i] - 1.0 });
                    inverses[i] = inverses[i].recip();
                }
                let columns = eta.chunks_exact_mut(len).zip(curvature.chunks_exact_mut(len));
                for (class, (eta, curvature)) in columns.enumerate() {
                    for i in 0..len {
                        eta[i] =
                            inverses[i] * if y[i] == class as f64 { others[i] } else { -eta[i] };
                        curvature[i] = eta[i].abs() * (1.0 - eta[i].abs()).abs();
                    }
                }
            },
        );
        dot(&losses, &self.shares[rows])
    }

    fn coupling(&self, eta: &[f64]) -> Option<Box<dyn Coupling + '_>> {
        let (len, mut probabilities) = (self.y.len(), eta.to_vec());
        Multinomial.apply_inverse_link(&mut probabilities, len);
        Some(Box::new(Covariance { len, probabilities }))
    }
}

/// `diag(p) − ppᵀ`, in each row.
struct Covariance {
    len: usize,
    probabilities: Vec<f64>,
}

impl Coupling for Covariance {
    fn apply(&self, change: &mut [f64]) {
        let (mut means, probabilities) = (vec![0.0; self.len], self.probabilities.chunks(self.len));
        vectorized(
            #[inline(always)]
            || {
                for (change, p) in change.chunks(self.len).zip(probabilities.clone()) {
                    means.iter_mut().zip(change).zip(p).for_each(|((mean, v), p)| *mean += p * v);
                }
                for (change, p) in change.chunks_mut(self.len).zip(probabilities) {
                    change
                        .iter_mut()
                        .zip(&means)
                        .zip(p)
                        .for_each(|((v, mean), p)| *v = p * (*v - mean));
                }
            },
        );
    }
}
