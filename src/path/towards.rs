//! Moving solutions towards other slopes, as the Zou-Hastie correction does.

use crate::certificate::Status;
use crate::error::{Error, Result};
use crate::model::Coefficients;
use crate::penalty::clamp;
use crate::problem::Problem;
use crate::restricted::BATCH;
use crate::runtime::pieces;

/// The result of [`Problem::move_towards`], with an entry for each model.
#[derive(Clone, Debug)]
#[non_exhaustive]
pub struct Moved {
    /// The new models.
    pub coefficients: Coefficients,
    /// Their R².
    pub r_squared: Vec<f64>,
    /// How much of the way each has gone, from 0 to 1.
    pub shares: Vec<f64>,
    /// Whether the unpenalised slopes of each target were solved for.
    pub statuses: Vec<Status>,
}

impl Problem<'_> {
    /// Moves each of the models `from` towards its target, as far as the training error falls, or
    /// else the `whole_way`. The target has the penalised slopes of `to`, clipped to their bounds,
    /// with the intercept and the unpenalised slopes fitted again to the tolerance `eps`.
    ///
    /// # Errors
    /// If the models have another number of columns, or do not come in pairs, and for any
    /// problem but that of one Gaussian response.
    pub fn move_towards(
        &self,
        from: &Coefficients,
        to: &Coefficients,
        whole_way: bool,
        eps: f64,
    ) -> Result<Moved> {
        if from.len() != to.len() {
            return Err(Error::Invalid(format!(
                "from has {} models, but to has {}",
                from.len(),
                to.len()
            )));
        }
        let context = self.runtime().start();
        let null = self.null_model(&context)?;
        let mut restricted = self.restricted_to(&[], &context)?;
        if null.columns.is_empty() {
            restricted.least_squares()?.0.forgo_cache();
        }
        self.check_models("from", from)?;
        self.check_models("to", to)?;
        restricted.admit(from.slopes.support().into_iter().chain(to.slopes.support()))?;

        let coefficients = self.no_models();
        let mut moved =
            Moved { coefficients, r_squared: Vec::new(), shares: Vec::new(), statuses: Vec::new() };
        for batch in pieces(0..from.len(), BATCH) {
            context.check()?;
            let mut steps = Vec::new();
            for model in batch {
                let [beta, mut target] = [from, to].map(|models| {
                    restricted.set.by_place(self.standardised(models.nonzero(model)))
                });
                let mut status = Status::Solved;
                if !null.columns.is_empty() {
                    let (attempt, verdict) = restricted.fit_unpenalised(target, eps)?;
                    (target, status) = (attempt.point.beta, verdict.status(eps, false));
                    null.redundancy.shorten(&restricted.set, &mut target);
                }
                moved.statuses.push(status);
                steps.push((beta, target));
            }
            let (loss, set) = restricted.least_squares()?;
            for ((beta, target), line) in steps.iter().zip(loss.lines(set, &steps)?) {
                let falls_all_the_way = line.slope + line.rounding >= line.curvature;
                let share = if whole_way || falls_all_the_way {
                    1.0
                } else {
                    clamp(line.slope / line.curvature, 0.0, 1.0)
                };
                let between = |(&from, &to): (&f64, &f64)| {
                    if share == 1.0 { to } else { from + share * (to - from) }
                };
                let slopes: Vec<f64> = beta.iter().zip(target).map(between).collect();
                moved.coefficients.extend(self.original(set.by_column(&slopes)))?;
                moved.r_squared.push(
                    (line.explained + share * (2.0 * line.slope - share * line.curvature)).min(1.0),
                );
                moved.shares.push(share);
            }
        }
        Ok(moved)
    }
}
