//! Checking the settings, and reducing data to a [`Problem`].

use std::sync::OnceLock;

use ndarray::AsArray;

use super::Problem;
use crate::design::{Data, Moments, Scaling, Standardised, Summary};
use crate::error::{Error, Result};
use crate::hessian::policy::{in_fastest_form, wants_moments, wants_sparse_gram};
use crate::loss::{Family, ScaledLoss};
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
    /// As `X`, and divide the ridge term by the standard deviation of y, as glmnet does. For Huber's
    /// loss that is δ/1.345, and for the other families this is `X`.
    XAndY,
}

/// The settings of a [`Problem`], apart from its data.
#[derive(Clone, Debug)]
pub struct ProblemBuilder {
    pub(crate) family: Family,
    pub(super) intercept: bool,
    pub(super) standardize: Standardize,
    pub(super) penalty_factor: Option<Vec<f64>>,
    pub(super) lower: Option<Vec<f64>>,
    pub(super) upper: Option<Vec<f64>>,
    pub(super) feature_groups: Option<Vec<usize>>,
    pub(crate) runtime: Runtime,
    can_read_again: bool,
}

impl Default for ProblemBuilder {
    fn default() -> Self {
        Self {
            family: Family::Gaussian,
            intercept: true,
            standardize: Standardize::None,
            penalty_factor: None,
            lower: None,
            upper: None,
            feature_groups: None,
            runtime: Runtime::default(),
            can_read_again: false,
        }
    }
}

impl ProblemBuilder {
    /// The loss (default: squared error).
    pub fn family(mut self, family: Family) -> Self {
        self.family = family;
        self
    }

    /// A label per column. Columns with the same label enter and leave together: over a group g, with
    /// b its scaled slopes, the penalty is `λ f √|g| { α‖b‖ + (1 − α)/2 · ‖b‖² }`.
    pub fn feature_groups<'v>(mut self, labels: impl AsArray<'v, usize>) -> Self {
        self.feature_groups = Some(labels.into().to_vec());
        self
    }

    /// Whether to fit an unpenalised intercept (default: yes). Cox's model has none.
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
        let context = self.runtime.start();
        self.build_in(&in_fastest_form(data, self.family != Family::Gaussian, &context)?, &context)
    }

    /// The problem of the rows that `moments` stand for.
    pub fn build_from_moments(&self, moments: &Moments) -> Result<Problem<'static>> {
        self.with_moments(None, moments)
    }

    pub(crate) fn build_in<'a>(&self, data: &Data<'a>, context: &Context) -> Result<Problem<'a>> {
        let ((n, p), outputs, weight) =
            (data.x.shape(), self.family.outputs(data)?, data.rows.total_weight());
        self.check(p, outputs, data.count, weight)?;
        require_room_to_work(n.saturating_mul(outputs), p.saturating_mul(outputs))?;
        if self.family != Family::Gaussian {
            return self.with_loss(data, context);
        }
        let shifted = data.less_offset()?;
        if wants_moments(data, context) {
            let moments = Moments::of_groups(&shifted, &[Pick::Run(0, n)], context)?;
            return self.with_moments(Some(data), &moments[0]);
        }
        let summaries = shifted.summarise(outputs, context)?;
        let mut standardised =
            Standardised::new(Some(shifted), &summaries, outputs, data.count, self.intercept)?;
        if wants_sparse_gram(data, context) {
            standardised.form_gram(context)?;
        }
        Ok(self.problem(Some(data), standardised, None, &summaries, weight))
    }

    /// For any family but the Gaussian.
    fn with_loss<'a>(&self, data: &Data<'a>, context: &Context) -> Result<Problem<'a>> {
        let (loss, summaries) = (
            ScaledLoss::new(self.family, data, self.intercept, context)?,
            data.summarise(0, context)?,
        );
        // Cox's loss ignores a shift, so centring costs it no intercept.
        let (mut without_y, centred) = (data.clone(), self.intercept || self.family.is_cox());
        (without_y.rows.y, without_y.rows.width) = ([].into(), 0);
        let mut standardised =
            Standardised::new(Some(without_y), &summaries, 0, data.count, centred)?;
        standardised.responses =
            vec![
                Scaling { origin: 0.0, offset: 0.0, multiplier: loss.eta_unit().recip() };
                loss.outputs
            ];
        Ok(self.problem(Some(data), standardised, Some(loss), &summaries, data.rows.total_weight()))
    }

    /// `moments` must be those of `data` less its offset, if that is given.
    pub(crate) fn with_moments<'a>(
        &self,
        data: Option<&Data<'a>>,
        moments: &Moments,
    ) -> Result<Problem<'a>> {
        if self.family != Family::Gaussian {
            return Err(Error::Invalid("moments serve the Gaussian family only".into()));
        }
        let (p, outputs) = (moments.n_columns(), moments.n_responses());
        self.check(p, outputs, data.map_or(moments.count(), |data| data.count), moments.weight())?;
        require_room_to_work(0, p * outputs)?;
        let mut standardised = Standardised::from_moments(
            data.map(Data::less_offset).transpose()?,
            moments,
            self.intercept,
        )?;
        standardised.can_read_again = self.can_read_again;
        Ok(self.problem(data, standardised, None, &moments.summaries(), moments.weight()))
    }

    fn check(&self, p: usize, outputs: usize, count: usize, weight: f64) -> Result<()> {
        if count == 0 {
            return Err(Error::Invalid("x has no rows".into()));
        }
        if !(weight > 0.0 && weight.is_finite()) {
            return Err(Error::Invalid(format!(
                "weights sum to {weight}: they must not all be zero, nor overflow"
            )));
        }
        self.check_penalty(p, outputs)
    }

    fn problem<'a>(
        &self,
        observed: Option<&Data<'a>>,
        data: Standardised<'a>,
        loss: Option<ScaledLoss>,
        summaries: &[Summary],
        weight: f64,
    ) -> Problem<'a> {
        let mean_weight = weight / data.count as f64;
        let (objective, scales) = self.objective(data, loss, summaries, mean_weight);
        Problem {
            objective,
            observed: observed.cloned(),
            null_model: OnceLock::new(),
            scales,
            mean_weight,
            settings: self.clone(),
        }
    }
}
