//! The true loss in each lane. The line search and the intercept need only the rows' fits, so a
//! round takes one gradient however short its step.

use std::array::from_fn;

use super::super::iterate::gradient_noise;
use super::super::search::BELIEVED;
use crate::certificate::Judge;
use crate::error::Result;
use crate::linalg::kernels::{axpy, dot, sum_abs, vectorized};
use crate::linalg::{LANES, Lanes, gather, scatter};
use crate::loss::{ScaledLoss, Sums};
use crate::penalty::clamp;
use crate::runtime::Context;
use crate::runtime::memory::{collect, zeros};
use crate::solver::descent::{Curvature, LaneLoss, LaneModel};

const WHAT: &str = "the linear predictors";
/// A round reduces the model's error by the true one, within these limits: far from the
/// solution the model is poor, and near it single precision is.
const REDUCTIONS: (f64, f64) = (3e-4, 0.3);
/// To first order, a step d to the model's minimum lowers the objective by `dᵀHd` or more. The higher
/// orders may take back this share of that.
const TAKEN_BACK: f64 = 0.9;
/// Halvings of a step, after which it is left out.
const MOST_HALVINGS: usize = 30;
/// The intercept is corrected if its error is over this share of what is allowed.
const INTERCEPT_AIM: f64 = 0.25;

/// One lane's point.
#[derive(Default)]
pub struct Fit {
    /// The eliminated intercept, if there is one.
    pub intercept: Vec<f64>,
    pub sums: Sums,
    /// `Zβ`, `√ω ∘ residuals`, and the rows' curvatures or, for classes, their probabilities.
    values: Vec<f64>,
    residuals: Vec<f64>,
    curvature: Vec<f64>,
}

pub struct Rows<'r> {
    loss: &'r ScaledLoss,
    model: &'r LaneModel<'r>,
    context: &'r Context,
    fits: [Fit; LANES],
    /// The slopes of `fits`.
    beta: Vec<Lanes<f64>>,
    /// The intercepts that go with the first slopes, which are guesses and not steps.
    guessed: Option<[Vec<f64>; LANES]>,
    residuals: Vec<Lanes<f64>>,
    curvature: Vec<Lanes<f64>>,
    /// Room for each lane's step, and for one trial.
    steps: Vec<Vec<f64>>,
    trial: Fit,
}

impl Fit {
    fn zeros(len: usize) -> Result<Self> {
        let (values, residuals, curvature) =
            (zeros(len, WHAT)?, zeros(len, WHAT)?, zeros(len, WHAT)?);
        Ok(Self { values, residuals, curvature, ..Self::default() })
    }

    fn try_clone(&self) -> Result<Self> {
        let copy = |vector: &[f64]| collect(vector.iter().copied(), WHAT);
        let (values, residuals, curvature) =
            (copy(&self.values)?, copy(&self.residuals)?, copy(&self.curvature)?);
        Ok(Self {
            intercept: self.intercept.clone(),
            sums: self.sums.clone(),
            values,
            residuals,
            curvature,
        })
    }

    fn evaluate(&mut self, loss: &ScaledLoss) {
        let inverse_roots = loss.inverse_roots();
        self.residuals.copy_from_slice(&self.values);
        self.sums = loss.respond(
            0..inverse_roots.len(),
            &self.intercept,
            &mut self.residuals,
            &mut self.curvature,
        );
        if loss.outputs > 1 {
            // A residual is 1 − p for the row's own class, and −p for the others.
            let classes = self.curvature.chunks_mut(inverse_roots.len());
            for (out, residuals) in classes.zip(self.residuals.chunks(inverse_roots.len())) {
                for ((out, residual), inverse) in out.iter_mut().zip(residuals).zip(inverse_roots) {
                    *out = (f64::from(*residual > 0.0) - residual * inverse * loss.residual_unit)
                        .max(0.0);
                }
            }
        }
    }

    /// Completes the model's `step` of the fits with that of the intercept, which it returns with
    /// the whole step's `dᵀHd` and the fall of the loss to first order.
    fn complete(
        &self,
        loss: &ScaledLoss,
        unit: &[f64],
        step: &[f64],
        room: &mut [f64],
    ) -> [f64; 3] {
        vectorized(
            #[inline(always)]
            || {
                room.iter_mut()
                    .zip(step)
                    .zip(&self.curvature)
                    .for_each(|((out, d), h)| *out = d * h)
            },
        );
        let (energy, fall) = (dot(room, step), dot(&self.residuals, step));
        if loss.outputs > 1 {
            let (means, others) = room.split_at_mut(unit.len());
            others.chunks(unit.len()).for_each(|other| axpy(1.0, other, means));
            return [0.0, (energy - dot(means, means)) / loss.curvature_unit, fall];
        }
        // Cox's loss ignores a shift, as if it had an intercept.
        if self.intercept.is_empty() && !loss.couples_rows() {
            return [0.0, energy, fall];
        }
        let (cross, pull, own) = (dot(room, unit), self.sums.residuals[0], self.sums.curvature);
        let shift = (pull - cross) / own;
        [shift, energy + shift * (2.0 * cross + shift * own), fall + shift * pull]
    }
}

impl<'r> Rows<'r> {
    /// Every lane is at the solution `last`, whose eliminated intercept comes first. The first move
    /// will be to guesses with these `intercepts`.
    pub fn new(
        loss: &'r ScaledLoss,
        model: &'r LaneModel<'r>,
        last: &[f64],
        intercepts: [Vec<f64>; LANES],
        context: &'r Context,
    ) -> Result<Self> {
        let (intercept, slopes) = last.split_at(intercepts[0].len());
        let len = model.columns.n_rows() * loss.outputs;
        let beta = collect(slopes.iter().map(|&slope| Lanes::splat(slope)), WHAT)?;
        let (mut residuals, mut start) = (zeros(len, WHAT)?, Fit::zeros(len)?);
        model.columns.fits(&(0..beta.len()).collect::<Vec<_>>(), &beta, &mut residuals, context)?;
        scatter(&residuals, &mut [&mut start.values]);
        start.intercept = intercept.to_vec();
        start.evaluate(loss);
        let mut fits: [Fit; LANES] = Default::default();
        for fit in &mut fits {
            *fit = start.try_clone()?;
        }
        let steps = (0..LANES).map(|_| zeros(len, WHAT)).collect::<Result<_>>()?;
        let (guessed, curvature) = (Some(intercepts), zeros(len, WHAT)?);
        Ok(Self {
            loss,
            model,
            context,
            fits,
            beta,
            guessed,
            residuals,
            curvature,
            steps,
            trial: start,
        })
    }

    pub fn fits(&self) -> &[Fit] {
        &self.fits
    }

    /// Takes as much of a lane's step as is safe, and returns that share.
    fn search(&mut self, lane: usize) -> f64 {
        let Self { loss, model, fits, steps, trial, guessed, .. } = self;
        let (fit, step) = (&mut fits[lane], &mut steps[lane]);
        axpy(-1.0, &fit.values, step);
        let (shift, tolerated_rise) = match guessed {
            // The loss falls along a path, so a guess that raises it has gone too far.
            Some(intercepts) => {
                (intercepts[lane].first().map_or(0.0, |b| b - fit.intercept[0]), 0.0)
            }
            None => {
                let [shift, energy, fall] =
                    fit.complete(loss, model.columns.unit(), step, &mut trial.values);
                (shift, TAKEN_BACK * energy - fall)
            }
        };
        let size =
            dot(&fit.values, &fit.values).sqrt() + sum_abs(&fit.intercept) + loss.offset_size;
        let noise = fit.sums.loss.abs() + fit.sums.residual_squares.sqrt() * (1.0 + size);
        let (rounding, mut share) = (BELIEVED * Judge::with_noise(noise).least_floor(), 1.0);
        for _ in 0..MOST_HALVINGS {
            trial.values.copy_from_slice(&fit.values);
            axpy(share, step, &mut trial.values);
            trial.intercept =
                fit.intercept.iter().map(|intercept| intercept + share * shift).collect();
            trial.evaluate(loss);
            if trial.sums.loss - fit.sums.loss <= share * tolerated_rise + rounding {
                std::mem::swap(fit, trial);
                return share;
            }
            share /= 2.0;
        }
        0.0
    }

    /// A Newton step in the intercept alone, since the model takes its gradient to be 0.
    fn correct_intercept(&mut self, lane: usize) {
        let (fit, model, reach) = (&mut self.fits[lane], self.model, self.loss.reach());
        let threshold = (model.least_threshold * model.levels[lane].l1).min(1.0);
        let (pull, own) = (fit.sums.residuals[0], fit.sums.curvature.max(f64::MIN_POSITIVE));
        if let Some(intercept) = fit.intercept.first_mut()
            && pull.abs() > INTERCEPT_AIM * model.eps[lane] * threshold
        {
            *intercept += clamp(pull / own, -reach, reach);
            fit.evaluate(self.loss);
        }
    }
}

impl LaneLoss for Rows<'_> {
    fn move_to(&mut self, slopes: &[usize], beta: &mut [Lanes<f64>]) -> Result<()> {
        self.model.columns.fits(slopes, beta, &mut self.residuals, self.context)?;
        scatter(&self.residuals, &mut self.steps);
        for lane in 0..LANES {
            let share = self.search(lane);
            for &k in slopes.iter().take_while(|_| share < 1.0) {
                let (from, to) = (self.beta[k].0[lane], &mut beta[k].0[lane]);
                *to = if share > 0.0 { from + share * (*to - from) } else { from };
            }
            self.correct_intercept(lane);
            self.context.check()?;
        }
        slopes.iter().for_each(|&k| self.beta[k] = beta[k]);
        self.guessed = None;
        gather(from_fn(|lane| &self.fits[lane].residuals[..]), &mut self.residuals);
        gather(from_fn(|lane| &self.fits[lane].curvature[..]), &mut self.curvature);
        Ok(())
    }

    fn gradient(&self, slopes: &[usize], out: &mut [Lanes<f64>]) -> Result<()> {
        self.model.columns.dots(slopes, &self.residuals, out, self.context)
    }

    fn curvature(&self) -> Curvature<'_> {
        match self.loss.outputs {
            1 => Curvature::Rows(&self.curvature),
            _ => Curvature::Classes(&self.curvature, self.loss.curvature_unit.recip()),
        }
    }

    fn judge(&self, lane: usize, size: f64) -> Judge {
        Judge::with_noise(gradient_noise(self.loss, &self.fits[lane].sums, &[size])).stricter()
    }

    fn reduction(&self, _: usize, error: f64) -> f64 {
        // A diagonal stands in for a Hessian that couples rows, so its model is always poor.
        if self.loss.couples_rows() {
            REDUCTIONS.1
        } else {
            error.clamp(REDUCTIONS.0, REDUCTIONS.1)
        }
    }
}
