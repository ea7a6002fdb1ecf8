//! Data and settings, validated; and the way from the user's units to the solvers' and back.

mod builder;

use std::fmt;
use std::sync::OnceLock;

use ndarray::AsArray;

pub use builder::{ProblemBuilder, Standardize};

use crate::design::Data;
use crate::error::{Result, require};
use crate::penalty::clamp;
use crate::restricted::{NullModel, Objective};
use crate::runtime::{Context, Runtime};
use crate::storage::Predictors;

/// Data and settings, checked and ready to be solved at any α and λ.
pub struct Problem<'a> {
    pub(crate) objective: Objective<'a>,
    null_model: OnceLock<NullModel>,
    scales: Vec<f64>,
    mean_weight: f64,
    settings: ProblemBuilder,
}

/// What the objective knows of one column, in the original units.
#[derive(Clone, Copy, Debug, PartialEq)]
#[non_exhaustive]
pub struct ColumnStats {
    /// The weighted mean; 0 without an intercept.
    pub centre: f64,
    /// `(1/n) Σ w (x − centre)²`
    pub variance: f64,
    /// The factor on the slope in the penalty: the standard deviation if standardising, else 1.
    pub scale: f64,
    /// The weight of `slope²/2` in the objective, per unit of λ(1 − α); 0 if the column is unusable.
    pub ridge_weight: f64,
}

impl<'a> Problem<'a> {
    /// The problem with an intercept and no other setting.
    pub fn new<'y>(x: impl Into<Predictors<'a>>, y: impl AsArray<'y, f64>) -> Result<Self> {
        Self::builder().build(&Data::new(x, y)?)
    }

    /// The default settings, to change and build from.
    pub fn builder() -> ProblemBuilder {
        ProblemBuilder::default()
    }

    /// The n of the objective.
    pub fn n_rows(&self) -> usize {
        self.objective.data.count
    }

    /// The number of slopes.
    pub fn n_columns(&self) -> usize {
        self.objective.n_columns()
    }

    /// The sum of the weights over n.
    pub fn mean_weight(&self) -> f64 {
        self.mean_weight
    }

    /// The statistics of each column.
    pub fn columns(&self) -> impl ExactSizeIterator<Item = ColumnStats> + '_ {
        let Objective { data, terms, .. } = &self.objective;
        data.scaling.iter().zip(terms).zip(&self.scales).map(|((scaling, term), &scale)| {
            let variance = if scaling.multiplier > 0.0 {
                self.mean_weight / scaling.multiplier / scaling.multiplier
            } else {
                0.0
            };
            ColumnStats {
                centre: scaling.centre(),
                variance,
                scale,
                ridge_weight: term.l2 * variance,
            }
        })
    }

    /// The smallest λ at which every penalised slope is 0, given the weights, scaling, factors,
    /// bounds and the fit of the unpenalised columns. For ridge (α = 0) that is infinite.
    ///
    /// # Errors
    /// If α is outside [0, 1].
    pub fn lambda_max(&self, alpha: f64) -> Result<f64> {
        check_alpha(alpha)?;
        Ok(self.null_model(&self.runtime().start())?.lambda_max(alpha))
    }

    pub(crate) fn null_model(&self, context: &Context) -> Result<&NullModel> {
        if let Some(model) = self.null_model.get() {
            return Ok(model);
        }
        let model = NullModel::new(&self.objective, context)?;
        Ok(self.null_model.get_or_init(|| model))
    }

    pub(crate) fn runtime(&self) -> &Runtime {
        &self.settings.runtime
    }

    /// Slopes in the original units, as standardised ones within their bounds.
    pub(crate) fn standardised(
        &self,
        slopes: impl Iterator<Item = (usize, f64)>,
    ) -> Vec<(usize, f64)> {
        let Objective { data, terms, .. } = &self.objective;
        let beta = |(j, slope): (usize, f64)| {
            let beta = slope * (data.response.multiplier / data.scaling[j].multiplier);
            (j, clamp(beta, terms[j].lower, terms[j].upper))
        };
        slopes
            .filter(|&(j, _)| !terms[j].is_pinned())
            .map(beta)
            .filter(|entry| entry.1 != 0.0)
            .collect()
    }

    /// The best intercept for non-zero standardised slopes, and those in the original units. One
    /// that is on a bound stays exactly on it.
    pub(crate) fn original(&self, mut slopes: Vec<(usize, f64)>) -> (f64, Vec<(usize, f64)>) {
        let Objective { data, terms, .. } = &self.objective;
        for (j, slope) in &mut slopes {
            let (term, (lower, upper)) = (&terms[*j], self.settings.bounds(*j));
            *slope = match *slope {
                beta if beta <= term.lower => lower,
                beta if beta >= term.upper => upper,
                beta => clamp(
                    beta * (data.scaling[*j].multiplier / data.response.multiplier),
                    lower,
                    upper,
                ),
            };
        }
        let at_centre: f64 =
            slopes.iter().map(|&(j, slope)| data.scaling[j].centre() * slope).sum();
        (data.response.centre() - at_centre, slopes)
    }
}

pub(crate) fn check_alpha(alpha: f64) -> Result<()> {
    require(
        (0.0..=1.0).contains(&alpha),
        "alpha",
        alpha,
        "it must be between 0 (ridge) and 1 (lasso)",
    )
}

impl fmt::Debug for Problem<'_> {
    fn fmt(&self, f: &mut fmt::Formatter) -> fmt::Result {
        f.debug_struct("Problem")
            .field("data", &self.objective.data.data)
            .field("settings", &self.settings)
            .finish_non_exhaustive()
    }
}
