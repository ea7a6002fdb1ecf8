//! Points at which the true loss has been evaluated.

use std::ops::Range;
use std::sync::Arc;

use faer::Mat;

use crate::certificate::Judge;
use crate::design::round_trip::{fits, round_trip};
use crate::design::{Columns, Design};
use crate::error::Result;
use crate::linalg::kernels::sum_abs;
use crate::loss::{ScaledLoss, Sums};
use crate::penalty::Level;
use crate::restricted::WorkingSet;

/// The loss on the working set.
pub struct Surface<'a> {
    pub loss: &'a ScaledLoss,
    pub design: Arc<Design<'a>>,
    pub columns: Arc<dyn Columns + 'a>,
}

#[derive(Clone)]
pub struct Iterate {
    pub beta: Vec<f64>,
    /// Minus the gradient of the loss.
    pub gradient: Vec<f64>,
    pub loss: f64,
    /// The length of the residuals, and the mean curvature.
    pub residual: f64,
    pub curvature: f64,
    /// What the rounding of the gradient grows with, and that of the loss.
    pub noise: f64,
    pub loss_noise: f64,
}

impl Surface<'_> {
    /// The entries of x in the working set.
    pub fn entries(&self, set: &WorkingSet) -> usize {
        let dense = self.columns.n_rows() * set.columns_of_x().len();
        self.columns.sparse().map_or(dense, |z| z.values.len())
    }

    /// The slopes of all `betas`, a column for each of their outputs.
    fn slopes(set: &WorkingSet, betas: &[&[f64]]) -> Mat<f64> {
        let outputs = set.outputs;
        Mat::from_fn(set.columns_of_x().len(), betas.len() * outputs, |j, column| {
            betas[column / outputs][set.intercepts + j * outputs + column % outputs]
        })
    }

    /// `Zβ` for each of `betas`, output after output.
    pub fn fits(&self, set: &WorkingSet, betas: &[&[f64]]) -> Result<Vec<f64>> {
        fits(&*self.columns, Self::slopes(set, betas).as_ref())
    }

    /// Evaluates all `betas` in one pass.
    pub fn evaluate(&self, set: &WorkingSet, betas: Vec<Vec<f64>>) -> Result<Vec<Iterate>> {
        let (outputs, views) = (set.outputs, betas.iter().map(Vec::as_slice).collect::<Vec<_>>());
        let respond = |rows: Range<usize>, fits: &mut [f64]| {
            let mut curvature = vec![0.0; rows.len() * outputs];
            let each = fits.chunks_mut(rows.len() * outputs).zip(&betas).map(|(fits, beta)| {
                self.design.context.check()?;
                Ok(self.loss.respond(rows.clone(), &beta[..set.intercepts], fits, &mut curvature))
            });
            each.collect::<Result<Vec<_>>>()
        };
        let (slopes, whole) = (Self::slopes(set, &views), self.loss.couples_rows());
        let (gradients, bands) =
            round_trip(&*self.columns, slopes.as_ref(), whole, respond, &self.design.context)?;
        let bands = bands.into_iter().collect::<Result<Vec<_>>>()?;
        let iterate = |(k, beta): (usize, Vec<f64>)| {
            let mut sums = Sums::default();
            bands.iter().for_each(|band| sums += &band[k]);
            let mut gradient = vec![0.0; beta.len()];
            gradient[..set.intercepts].copy_from_slice(&sums.residuals[..set.intercepts]);
            for output in 0..outputs {
                let slots = gradient.iter_mut().skip(set.intercepts + output).step_by(outputs);
                slots
                    .zip(gradients.col(k * outputs + output))
                    .for_each(|(slot, &value)| *slot = value);
            }
            self.iterate(beta, gradient, &sums)
        };
        Ok(betas.into_iter().enumerate().map(iterate).collect())
    }

    /// The point `beta`, at which the loss has this `gradient` and these `sums`.
    pub fn iterate(&self, beta: Vec<f64>, gradient: Vec<f64>, sums: &Sums) -> Iterate {
        let (outputs, whole) = (self.loss.outputs, self.loss.couples_rows());
        let (residual, size) =
            (sums.residual_squares.sqrt(), Judge::cancellation(&beta) + self.loss.offset_size);
        let (curvature, spread) =
            (sums.curvature / outputs as f64, self.loss.reach().min(1.0 + size));
        let noise = gradient_noise(self.loss, sums, &beta);
        let cancellation = sum_abs(&beta) + self.loss.offset_size;
        Iterate {
            beta,
            gradient,
            loss: sums.loss,
            residual,
            curvature,
            noise,
            loss_noise: sums.loss.abs()
                + residual * cancellation
                + if whole { curvature * spread * (cancellation + spread) } else { 0.0 },
        }
    }
}

/// What the rounding of the gradient grows with, at the point `beta` that has these `sums`.
pub fn gradient_noise(loss: &ScaledLoss, sums: &Sums, beta: &[f64]) -> f64 {
    let size = Judge::cancellation(beta) + loss.offset_size;
    let spread = loss.reach().min(1.0 + size);
    sums.residual_squares.sqrt() + sums.curvature_squares.sqrt() * (size + spread)
}

impl Iterate {
    pub fn is_finite(&self) -> bool {
        (self.loss + self.noise).is_finite()
    }

    /// The KKT error at `level`, as a solver judges itself.
    pub fn error(&self, set: &WorkingSet, level: Level) -> f64 {
        let (judge, Self { beta, gradient, .. }) = (Judge::with_noise(self.noise).stricter(), self);
        let threshold = set.least_threshold * level.l1;
        let intercepts =
            gradient[..set.intercepts].iter().map(|&g| judge.intercept_error(g, threshold));
        let singles = set
            .restless_at(level, beta, gradient)
            .map(|(k, term)| judge.error(&term, beta[k], gradient[k]));
        let blocks = set.blocks_at(level).map(|block| judge.block_error(block, beta, gradient));
        intercepts.chain(singles).chain(blocks).fold(0.0, f64::max)
    }

    /// Each slope's KKT violation at `level`.
    pub fn violations(&self, set: &WorkingSet, level: Level) -> Vec<f64> {
        let (beta, mut violations) = (&self.beta, vec![0.0; self.beta.len()]);
        violations[..set.intercepts].copy_from_slice(&self.gradient[..set.intercepts]);
        set.restless_at(level, beta, &self.gradient)
            .for_each(|(k, term)| violations[k] = term.violation(beta[k], self.gradient[k]));
        for block in set.blocks_at(level) {
            block
                .violations(beta, &self.gradient, 0.0)
                .for_each(|(k, violation)| violations[k] = violation);
        }
        violations
    }
}

/// The penalty at `to` less that at `from`.
pub fn penalty_change(set: &WorkingSet, level: Level, from: &[f64], to: &[f64]) -> f64 {
    let singles = set
        .singles_at(level)
        .filter(|&(k, _)| from[k] != to[k])
        .map(|(k, term)| term.change(from[k], to[k]));
    singles.chain(set.blocks_at(level).map(|block| block.change(from, to))).sum()
}
