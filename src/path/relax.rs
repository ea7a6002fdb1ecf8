//! The relaxed lasso (Meinshausen, Comput. Stat. Data Anal. 52, 2007).

use crate::error::{Result, require_positive};
use crate::model::Coefficients;
use crate::penalty::Level;
use crate::problem::Problem;
use crate::restricted::{BATCH, Restricted, Supports};
use crate::runtime::{Context, pieces};
use crate::solver::Solver;

/// The result of [`Problem::refit_supports`].
#[derive(Clone, Debug)]
#[non_exhaustive]
pub struct Refits {
    /// The unpenalised fits, or the models that were given where there is none.
    pub coefficients: Coefficients,
    /// Whether each model has one that is unique and finite.
    pub relaxed: Vec<bool>,
}

impl Problem<'_> {
    /// For each of `models`, the fit without a penalty on the columns that it uses, within their
    /// bounds and to the tolerance `eps`. [`Coefficients::towards`] then relaxes them by any share.
    ///
    /// # Errors
    /// If the models are of another shape.
    pub fn refit_supports(&self, models: &Coefficients, eps: f64) -> Result<Refits> {
        self.refit_supports_in(models, eps, &self.runtime().start())
    }

    /// [`refit_supports`](Self::refit_supports) of several problems side by side.
    #[doc(hidden)]
    pub fn refit_all_supports(jobs: &[(&Problem, &Coefficients)], eps: f64) -> Result<Vec<Refits>> {
        let sizes = jobs.iter().map(|(problem, models)| (*problem, models.len()));
        super::side_by_side(sizes, |k, context| {
            jobs[k].0.refit_supports_in(jobs[k].1, eps, context)
        })
    }

    fn refit_supports_in(
        &self,
        models: &Coefficients,
        eps: f64,
        context: &Context,
    ) -> Result<Refits> {
        require_positive("eps", eps)?;
        let (mut restricted, null) =
            (self.restricted_to(&[models], context)?, self.null_model(context)?);
        let set = restricted.set.clone();
        let mut supports = Supports::new(&mut restricted)?;
        let mut refits = Refits { coefficients: self.no_models(), relaxed: Vec::new() };
        for model in 0..models.len() {
            context.check()?;
            let refit =
                supports.refit(&set.by_place(self.standardised_model(models, model)), eps)?;
            refits.relaxed.push(refit.is_some());
            match refit {
                Some(mut beta) => {
                    null.redundancy.shorten(&set, &mut beta);
                    refits.coefficients.extend(self.original(set.by_column(&beta)))?;
                }
                None => refits.coefficients.extend(models.outputs_of(model))?,
            }
        }
        Ok(refits)
    }

    /// The share of the null deviance that each of `models` explains. For squared error that is R²,
    /// and it takes the intercepts to be the best for the slopes.
    ///
    /// # Errors
    /// If the models are of another shape.
    pub fn deviance_ratios(&self, models: &Coefficients) -> Result<Vec<f64>> {
        let mut restricted = self.restricted_to(&[models], &self.runtime().start())?;
        let mut ratios = Vec::new();
        for batch in pieces(0..models.len(), BATCH) {
            let betas: Vec<Vec<f64>> = batch
                .map(|model| restricted.set.by_place(self.standardised_model(models, model)))
                .collect();
            ratios.extend(
                restricted.explained(&betas.iter().map(Vec::as_slice).collect::<Vec<_>>())?,
            );
        }
        Ok(ratios)
    }

    /// The handle on the unpenalised columns and on those that any of `models` use.
    pub(super) fn restricted_to(
        &self,
        models: &[&Coefficients],
        context: &Context,
    ) -> Result<Restricted<'_>> {
        models.iter().try_for_each(|models| self.check_models("models", models))?;
        let mut restricted = Restricted::new(&self.objective, Solver::ACTIVE_SET, context)?;
        self.null_model(context)?.start(&mut restricted, Level::ZERO)?;
        restricted.admit(models.iter().flat_map(|models| models.slopes.support()))?;
        Ok(restricted)
    }
}
