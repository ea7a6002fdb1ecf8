//! Where every path starts: the fit of the unpenalised columns alone, and λ_max.

use super::redundancy::Redundancy;
use super::squared_error::Derivatives;
use super::{Objective, Restricted};
use crate::certificate::{Judge, Verdict};
use crate::error::Result;
use crate::penalty::{Level, Term};
use crate::runtime::Context;
use crate::solver::{Point, Solver};

/// The null model is solved to rounding once, for every later tolerance; this one decides on QR.
const EPS: f64 = 1e-9;

pub struct NullModel {
    /// Each unpenalised column, with its standardised slope.
    pub slopes: Vec<(usize, f64)>,
    pub redundancy: Redundancy,
    /// The gradient on every column.
    pub gradient: Vec<f64>,
    pub verdict: Verdict,
    /// The smallest L1 level at which every penalised slope is 0.
    pub l1_max: f64,
}

impl NullModel {
    pub fn new(objective: &Objective, context: &Context) -> Result<Self> {
        let mut model = Self {
            slopes: Vec::new(),
            redundancy: Redundancy::default(),
            gradient: objective.data.correlations.clone(),
            verdict: Verdict::default(),
            l1_max: 0.0,
        };
        let unpenalised = objective.columns_where(Term::is_unpenalised);
        if !unpenalised.is_empty() {
            model.fit(objective, &unpenalised, context)?;
        }
        // A gradient that rounding explains is no reason for a slope to enter.
        let slopes: Vec<f64> = model.slopes.iter().map(|entry| entry.1).collect();
        let floor = Judge::of(&slopes).least_floor();
        for (term, &gradient) in objective.terms.iter().zip(&model.gradient) {
            let gradient = term.unresisted(gradient);
            if gradient > floor && gradient > model.l1_max * term.l1 && term.l1 > 0.0 {
                model.l1_max = gradient / term.l1;
            }
        }
        Ok(model)
    }

    /// One LARS leg does this exactly, bounds included.
    fn fit(
        &mut self,
        objective: &Objective,
        unpenalised: &[usize],
        context: &Context,
    ) -> Result<()> {
        let mut restricted = Restricted::new(objective, Solver::LARS, context)?;
        restricted.admit(unpenalised.iter().copied())?;
        self.redundancy = Redundancy::of(&restricted)?;
        self.redundancy.pin(&mut restricted.set);
        let (attempt, verdict) =
            restricted.fit_unpenalised(vec![0.0; restricted.set.len()], EPS)?;

        let (set, beta) = (&restricted.set, &attempt.point.beta);
        let evaluation = restricted.loss.evaluate(set, &[beta])?;
        match evaluation.derivatives {
            Derivatives::Gradients(gradients) => {
                set.ids().iter().zip(gradients.col(0)).for_each(|(&j, &g)| self.gradient[j] = g)
            }
            Derivatives::Residuals(design, residuals) => {
                let parts = self.gradient.chunks_mut(design.x.task_width());
                design.pass(residuals, parts, |columns, out, products| {
                    for (k, scaling) in design.scaling[columns].iter().enumerate() {
                        out[k] = products.col(k)[0] * scaling.multiplier;
                    }
                })?;
            }
        }
        self.verdict = Verdict { explained: evaluation.explained[0], ..verdict };
        self.slopes =
            unpenalised.iter().zip(set.places(unpenalised)).map(|(&j, k)| (j, beta[k])).collect();
        Ok(())
    }

    pub fn lambda_max(&self, alpha: f64) -> f64 {
        if self.l1_max == 0.0 { 0.0 } else { self.l1_max / alpha }
    }

    /// Sets `restricted` up to go on from this model, and returns the model as its point at `level`.
    pub fn start(&self, restricted: &mut Restricted, level: Level) -> Result<Point> {
        restricted.admit(self.slopes.iter().map(|entry| entry.0))?;
        self.redundancy.pin(&mut restricted.set);
        restricted.l1_max = self.l1_max;
        Ok(Point::without_gradient(level, restricted.set.by_place(self.slopes.iter().copied())))
    }
}
