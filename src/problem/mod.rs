//! Data and settings, validated; and the way from the user's units to the solvers' and back.

mod builder;
mod cox;
mod penalty;

use std::fmt;
use std::sync::OnceLock;

use ndarray::AsArray;

pub use builder::{ProblemBuilder, Standardize};

use crate::design::Data;
use crate::error::{Along, Error, Result, require};
use crate::loss::Family;
use crate::model::{Coefficients, Path, Predictor};
use crate::penalty::clamp;
use crate::restricted::{NullModel, Objective};
use crate::runtime::{Context, Runtime};
use crate::storage::Predictors;

/// Data and settings, checked and ready to be solved at any α and λ.
pub struct Problem<'a> {
    pub(crate) objective: Objective<'a>,
    /// The rows as they were given, unless there are only their moments.
    observed: Option<Data<'a>>,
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
    /// The weight of `slope²/2` in the objective, per unit of λ(1 − α) and of the loss's mean
    /// curvature without slopes; 0 if the column is unusable.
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

    /// The loss.
    pub fn family(&self) -> Family {
        self.settings.family
    }

    /// The linear predictors per row: one for each class or response, if there are several.
    pub fn n_outputs(&self) -> usize {
        self.objective.outputs()
    }

    /// The number of columns of x.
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

    /// The same rows and loss on other columns, with the plain penalty; `None` without rows.
    pub(crate) fn plain_on(&self, x: Predictors<'a>, context: &Context) -> Result<Option<Self>> {
        let builder = Self::builder().family(self.family()).intercept(self.settings.intercept);
        let data = self.observed.clone().map(|data| Data { x, ..data });
        data.map(|data| builder.build_in(&data, context)).transpose()
    }

    pub(crate) fn runtime(&self) -> &Runtime {
        &self.settings.runtime
    }

    pub(crate) fn no_models(&self) -> Coefficients {
        Coefficients::with_outputs(self.n_columns(), self.n_outputs())
    }

    pub(crate) fn empty_path(&self, alpha: f64) -> Path {
        let needs_offset = self.observed.as_ref().is_some_and(|data| data.rows.offset.is_some());
        Path::new(self.family(), alpha, self.no_models(), needs_offset)
    }

    pub(crate) fn check_models(&self, argument: &'static str, models: &Coefficients) -> Result<()> {
        Along::Columns(self.n_columns()).check_length(argument, models.n_columns())?;
        match (models.n_outputs(), self.n_outputs()) {
            (found, expected) if found == expected => Ok(()),
            (found, expected) => Err(Error::Invalid(format!(
                "{argument} has {found} outputs, but the problem has {expected}"
            ))),
        }
    }

    /// One of `models` in the solvers' units, within its bounds.
    pub(crate) fn standardised_model(
        &self,
        models: &Coefficients,
        model: usize,
    ) -> Vec<(usize, f64)> {
        let (data, outputs, mut entries) = (&self.objective.data, self.n_outputs(), Vec::new());
        for (k, (intercept, slopes)) in models.outputs_of(model).into_iter().enumerate() {
            if !self.objective.null_intercepts().is_empty() {
                let at_centre: f64 =
                    slopes.iter().map(|&(j, slope)| data.scaling[j].centre() * slope).sum();
                entries.push((
                    self.n_columns() * outputs + k,
                    (intercept + at_centre) * data.response_multiplier(),
                ));
            }
            entries.extend(
                self.standardised(slopes.into_iter().map(|(j, slope)| (j * outputs + k, slope))),
            );
        }
        entries
    }

    /// Slopes in the original units, numbered by column and output, as standardised ones within
    /// their bounds.
    pub(crate) fn standardised(
        &self,
        slopes: impl Iterator<Item = (usize, f64)>,
    ) -> Vec<(usize, f64)> {
        let (Objective { data, terms, .. }, outputs) = (&self.objective, self.n_outputs());
        let beta = |(k, slope): (usize, f64)| {
            let j = k / outputs;
            let beta = slope * (data.response_multiplier() / data.scaling[j].multiplier);
            (k, clamp(beta, terms[j].lower, terms[j].upper))
        };
        slopes
            .filter(|&(k, _)| !terms[k / outputs].is_pinned())
            .map(beta)
            .filter(|entry| entry.1 != 0.0)
            .collect()
    }

    /// Each output of a standardised solution in the original units. A slope that is on a bound
    /// stays exactly on it.
    pub(crate) fn original(&self, entries: Vec<(usize, f64)>) -> Vec<Predictor> {
        let (Objective { data, terms, .. }, outputs) = (&self.objective, self.n_outputs());
        let mut predictors: Vec<Predictor> = data
            .responses
            .iter()
            .map(|y| (y.centre(), Vec::with_capacity(entries.len() / outputs)))
            .collect();
        for (k, beta) in entries {
            let (j, (intercept, slopes)) = (k / outputs, &mut predictors[k % outputs]);
            let Some(term) = terms.get(j) else {
                *intercept = beta / data.response_multiplier();
                continue;
            };
            let (lower, upper) = self.settings.bounds(j);
            let slope = match beta {
                _ if beta <= term.lower => lower,
                _ if beta >= term.upper => upper,
                _ => clamp(
                    beta * (data.scaling[j].multiplier / data.response_multiplier()),
                    lower,
                    upper,
                ),
            };
            slopes.push((j, slope));
        }
        for (intercept, slopes) in predictors.iter_mut().filter(|_| !self.family().is_cox()) {
            *intercept -=
                slopes.iter().map(|&(j, slope)| data.scaling[j].centre() * slope).sum::<f64>();
        }
        if self.objective.is_shift_invariant {
            let mean = predictors.iter().map(|predictor| predictor.0).sum::<f64>() / outputs as f64;
            predictors.iter_mut().for_each(|predictor| predictor.0 -= mean);
        }
        predictors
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
            .field("data", &self.observed)
            .field("settings", &self.settings)
            .finish_non_exhaustive()
    }
}
