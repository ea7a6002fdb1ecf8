//! Checking the settings, and reducing data to a [`Problem`].

use std::sync::OnceLock;

use ndarray::AsArray;

use super::Problem;
use crate::design::{Data, Moments, Standardised, Summary};
use crate::error::{Along, Error, Result};
use crate::hessian::policy::{wants_moments, wants_sparse_gram};
use crate::penalty::Term;
use crate::restricted::Objective;
use crate::runtime::memory::require_room_to_work;
use crate::runtime::{Context, Runtime};
use crate::storage::Pick;

/// Which scales the penalty ignores. Slopes and bounds are always on the original scale.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
#[non_exhaustive]
pub enum Standardize {
    /// Penalise the slopes as they are.
    #[default]
    None,
    /// Penalise each slope times its column's weighted standard deviation.
    X,
    /// As `X`, and divide the ridge term by the standard deviation of y, as glmnet does.
    XAndY,
}

/// The settings of a [`Problem`], apart from its data.
#[derive(Clone, Debug)]
pub struct ProblemBuilder {
    intercept: bool,
    standardize: Standardize,
    penalty_factor: Option<Vec<f64>>,
    lower: Option<Vec<f64>>,
    upper: Option<Vec<f64>>,
    pub(crate) runtime: Runtime,
    can_read_again: bool,
}

impl Default for ProblemBuilder {
    fn default() -> Self {
        Self {
            intercept: true,
            standardize: Standardize::None,
            penalty_factor: None,
            lower: None,
            upper: None,
            runtime: Runtime::default(),
            can_read_again: false,
        }
    }
}

impl ProblemBuilder {
    /// Whether to fit an unpenalised intercept (default: yes).
    pub fn intercept(mut self, intercept: bool) -> Self {
        self.intercept = intercept;
        self
    }

    /// Which scales the penalty ignores (default: none).
    pub fn standardize(mut self, standardize: Standardize) -> Self {
        self.standardize = standardize;
        self
    }

    /// A factor on each column's penalty, used as given: 0 leaves it unpenalised, infinity leaves
    /// it out.
    pub fn penalty_factor<'v>(mut self, factors: impl AsArray<'v, f64>) -> Self {
        self.penalty_factor = Some(factors.into().to_vec());
        self
    }

    /// A lower bound on each slope, at most 0.
    pub fn lower<'v>(mut self, bounds: impl AsArray<'v, f64>) -> Self {
        self.lower = Some(bounds.into().to_vec());
        self
    }

    /// An upper bound on each slope, at least 0.
    pub fn upper<'v>(mut self, bounds: impl AsArray<'v, f64>) -> Self {
        self.upper = Some(bounds.into().to_vec());
        self
    }

    /// The threads, memory budget and observer for all work on the problem.
    pub fn runtime(mut self, runtime: Runtime) -> Self {
        self.runtime = runtime;
        self
    }

    /// Makes work on plain moments that needs precise ones fail with an error that says so.
    #[doc(hidden)]
    pub fn can_read_again(mut self) -> Self {
        self.can_read_again = true;
        self
    }

    /// Checks everything and reads x once.
    ///
    /// # Errors
    /// On a bad value or length, naming the argument and the place.
    pub fn build<'a>(&self, data: &Data<'a>) -> Result<Problem<'a>> {
        self.build_in(data, &self.runtime.start())
    }

    /// The problem of the rows that `moments` stand for.
    pub fn build_from_moments(&self, moments: &Moments) -> Result<Problem<'static>> {
        self.with_moments(None, moments)
    }

    pub(crate) fn build_in<'a>(&self, data: &Data<'a>, context: &Context) -> Result<Problem<'a>> {
        self.check(data.x.shape().1, data.count, data.total_weight())?;
        require_room_to_work(data.x.shape().0, data.x.shape().1)?;
        if wants_moments(data, context) {
            let moments = Moments::of_groups(data, &[Pick::Run(0, data.y.len())], context)?;
            return self.with_moments(Some(data.clone()), &moments[0]);
        }
        let summaries = data.summarise(context)?;
        let mut standardised =
            Standardised::new(Some(data.clone()), &summaries, data.count, self.intercept)?;
        if wants_sparse_gram(data, context) {
            standardised.form_gram(context)?;
        }
        Ok(self.with_penalty(standardised, &summaries, data.total_weight()))
    }

    pub(crate) fn with_moments<'a>(
        &self,
        data: Option<Data<'a>>,
        moments: &Moments,
    ) -> Result<Problem<'a>> {
        self.check(
            moments.n_columns(),
            data.as_ref().map_or(moments.count(), |data| data.count),
            moments.weight(),
        )?;
        require_room_to_work(0, moments.n_columns())?;
        let mut standardised = Standardised::from_moments(data, moments, self.intercept)?;
        standardised.can_read_again = self.can_read_again;
        Ok(self.with_penalty(standardised, &moments.summaries(), moments.weight()))
    }

    fn check(&self, p: usize, count: usize, weight: f64) -> Result<()> {
        if count == 0 {
            return Err(Error::Invalid("x has no rows".into()));
        }
        if !(weight > 0.0 && weight.is_finite()) {
            return Err(Error::Invalid(format!(
                "weights sum to {weight}: they must not all be zero, nor overflow"
            )));
        }
        let check = |argument, values: &Option<Vec<f64>>, allowed: fn(f64) -> bool, requirement| {
            values
                .as_ref()
                .map_or(Ok(()), |v| Along::Columns(p).check(argument, v, allowed, requirement))
        };
        check("penalty_factor", &self.penalty_factor, |f| f >= 0.0, "factors must be 0 or more")?;
        check("lower", &self.lower, |b| b <= 0.0, "bounds must include 0")?;
        check("upper", &self.upper, |b| b >= 0.0, "bounds must include 0")
    }

    /// Puts the penalty into the units of `data`, whose columns have these `summaries`.
    fn with_penalty<'a>(
        &self,
        data: Standardised<'a>,
        summaries: &[Summary],
        weight: f64,
    ) -> Problem<'a> {
        let (response, mean_weight) = (data.response.multiplier, weight / data.count as f64);
        let inverse_y_scale = if self.standardize == Standardize::XAndY { response } else { 1.0 };
        let (mut terms, mut scales, mut norm_units) = (Vec::new(), Vec::new(), Vec::new());
        for (j, (scaling, summary)) in data.scaling.iter().zip(summaries).enumerate() {
            let scale = match self.standardize {
                Standardize::None => 1.0,
                Standardize::X | Standardize::XAndY => summary.variance.max(0.0).sqrt(),
            };
            let (factor, (lower, upper)) =
                (self.penalty_factor.as_ref().map_or(1.0, |f| f[j]), self.bounds(j));
            let usable = scaling.multiplier > 0.0 && response > 0.0 && factor.is_finite();
            let (relative, unit) = (scale * scaling.multiplier, response / scaling.multiplier);
            terms.push(match usable {
                true => Term {
                    l1: (factor * relative * (response / mean_weight)).min(f64::MAX),
                    l2: (factor * relative * relative * (inverse_y_scale / mean_weight))
                        .min(f64::MAX),
                    lower: lower * unit,
                    upper: upper * unit,
                },
                false => Term::pinned(0.0),
            });
            scales.push(scale);
            norm_units.push(if relative > 0.0 { relative.recip() } else { 1.0 });
        }
        let objective = Objective { data, terms, norm_units };
        Problem {
            objective,
            null_model: OnceLock::new(),
            scales,
            mean_weight,
            settings: self.clone(),
        }
    }

    pub(super) fn bounds(&self, j: usize) -> (f64, f64) {
        let get = |bounds: &Option<Vec<f64>>, default| bounds.as_ref().map_or(default, |b| b[j]);
        (get(&self.lower, f64::NEG_INFINITY), get(&self.upper, f64::INFINITY))
    }
}
