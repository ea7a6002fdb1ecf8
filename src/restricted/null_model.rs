//! Where every path starts: the fit of the unpenalised columns alone, and λ_max.

use super::evaluation::Derivatives;
use super::redundancy::Redundancy;
use super::screening::gradients;
use super::{Objective, Restricted};
use crate::certificate::{Judge, Verdict};
use crate::error::Result;
use crate::penalty::{Level, Term};
use crate::runtime::Context;
use crate::solver::{Point, Solver};

/// The null model is solved to rounding once, for every later tolerance; this one decides on QR.
const EPS: f64 = 1e-9;

pub struct NullModel {
    /// The unpenalised columns, and the standardised slopes and intercepts that are off 0.
    pub columns: Vec<usize>,
    pub slopes: Vec<(usize, f64)>,
    pub redundancy: Redundancy,
    /// The gradient on every slope.
    pub gradient: Vec<f64>,
    pub verdict: Verdict,
    /// The columns whose slopes grow without bound. They then do so at every λ.
    pub diverging: Vec<usize>,
    /// The smallest L1 level at which every penalised slope is 0.
    pub l1_max: f64,
}

impl NullModel {
    pub fn new(objective: &Objective, context: &Context) -> Result<Self> {
        let mut model = Self {
            columns: objective.columns_where(Term::is_unpenalised),
            slopes: objective.intercept_entries().collect(),
            redundancy: Redundancy::default(),
            gradient: objective.data.correlations.clone(),
            verdict: Verdict::default(),
            diverging: Vec::new(),
            l1_max: 0.0,
        };
        let is_known = model.columns.is_empty() && !model.gradient.is_empty();
        let judge = if is_known { Judge::of(&[]) } else { model.fit(objective, context)? };

        // A gradient that rounding explains is no reason for a slope to enter.
        let (gradient, floor) = (&model.gradient, judge.least_floor());
        let pulls = objective.pulls(
            |k| if gradient[k].abs() > floor { gradient[k] } else { 0.0 },
            0.0,
            0..objective.n_columns(),
        );
        let pulls = pulls.into_iter().filter(|&(_, j)| objective.terms[j].l1 > 0.0);
        model.l1_max = pulls.map(|entry| entry.0).fold(0.0, f64::max);
        Ok(model)
    }

    fn fit(&mut self, objective: &Objective, context: &Context) -> Result<Judge> {
        // For least squares, one LARS leg does this exactly, bounds included.
        let is_plain = objective.is_least_squares() && objective.blocks.is_empty();
        let mut restricted = Restricted::new(
            objective,
            if is_plain { Solver::LARS } else { Solver::ACTIVE_SET },
            context,
        )?;
        restricted.admit(self.columns.iter().copied())?;
        self.redundancy = Redundancy::of(&restricted, Term::is_unpenalised)?;
        self.redundancy.pin(&mut restricted.set);
        let mut beta = restricted.set.by_place(self.slopes.iter().copied());
        if !(self.columns.is_empty() && self.slopes.is_empty()) {
            let (attempt, verdict) = restricted.fit_unpenalised(beta, EPS)?;
            (beta, self.verdict) = (attempt.point.beta, verdict);
        }

        let evaluation = restricted.evaluate(&[&beta], true)?;
        let (set, len) = (&restricted.set, objective.n_columns() * objective.outputs());
        self.gradient = match evaluation.derivatives {
            Derivatives::Gradients(gradients) => {
                let mut gradient = vec![0.0; len + set.intercepts];
                set.by_column(gradients.col(0))
                    .into_iter()
                    .for_each(|(k, value)| gradient[k] = value);
                gradient
            }
            Derivatives::Residuals(design, residuals) => {
                gradients(&design, residuals, set.outputs)?.col(0).to_vec()
            }
        };
        self.gradient.truncate(len);
        self.verdict.explained = evaluation.assessments[0].explained;
        if self.columns.is_empty() {
            self.verdict.explained = 0.0;
        }
        (self.slopes, self.diverging) = (set.by_column(&beta), restricted.diverging);
        Ok(evaluation.assessments[0].judge)
    }

    pub fn lambda_max(&self, alpha: f64) -> f64 {
        if self.l1_max == 0.0 { 0.0 } else { self.l1_max / alpha }
    }

    /// Sets `restricted` up to go on from this model, and returns the model as its point at `level`.
    pub fn start(&self, restricted: &mut Restricted, level: Level) -> Result<Point> {
        restricted.admit(self.columns.iter().copied())?;
        self.redundancy.pin(&mut restricted.set);
        restricted.l1_max = self.l1_max;
        Ok(Point::without_gradient(level, restricted.set.by_place(self.slopes.iter().copied())))
    }
}
