//! What a Cox model takes from its training rows besides its slopes.

use ndarray::{Array2, ShapeBuilder};

use super::Problem;
use crate::error::{Error, Result};
use crate::loss::{Cox, Family, Loss};
use crate::model::{Baseline, Coefficients};
use crate::runtime::Context;
use crate::runtime::memory::{grow, zeros};

impl Problem<'_> {
    /// The baseline hazard of each of `models`; `None` unless the family is Cox's.
    #[doc(hidden)]
    pub fn baseline(&self, models: &Coefficients) -> Result<Option<Baseline>> {
        self.baseline_in(models, &self.runtime().start())
    }

    pub(crate) fn baseline_in(
        &self,
        models: &Coefficients,
        context: &Context,
    ) -> Result<Option<Baseline>> {
        let (Family::Cox { ties }, Some(data)) = (self.family(), &self.observed) else {
            return Ok(None);
        };
        let (cox, mut log_hazards) = (Cox::new(&data.rows, data.rows.counted(), ties), Vec::new());
        grow(
            &mut log_hazards,
            cox.event_times().len().saturating_mul(models.len()),
            "the baseline hazards",
        )?;
        models.for_each_link(data, None, context, |links| {
            cox.add_log_hazards(links, &mut log_hazards)
        })?;
        let mut strata = data.rows.strata.as_deref().unwrap_or_default().to_vec();
        strata.sort_unstable();
        strata.dedup();
        let (step_strata, times) =
            cox.event_times().iter().map(|step| (step.stratum, step.time)).unzip();
        Ok(Some(Baseline { strata, step_strata, times, log_hazards }))
    }

    /// For each row and each of these Cox `models`: its events less those that the model expects.
    ///
    /// # Errors
    /// For any other family.
    pub fn martingale_residuals(&self, models: &Coefficients) -> Result<Array2<f64>> {
        let (Family::Cox { ties }, Some(data)) = (self.family(), &self.observed) else {
            return Err(Error::Invalid("only a Cox model has martingale residuals".into()));
        };
        let (n, mut residuals) = (data.rows.len, Vec::new());
        grow(&mut residuals, n.saturating_mul(models.len()), "the residuals")?;
        let (cox, mut expected) = (Cox::new(&data.rows, 0..n, ties), zeros(n, "the residuals")?);
        models.for_each_link(data, None, &self.runtime().start(), |links| {
            cox.evaluate(0..n, links, &mut expected);
            residuals.extend_from_slice(links);
        })?;
        Array2::from_shape_vec((n, models.len()).f(), residuals)
            .map_err(|error| Error::Invalid(error.to_string()))
    }
}
