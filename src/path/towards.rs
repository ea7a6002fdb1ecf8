//! Moving solutions towards other slopes, as the Zou-Hastie correction does.

use crate::certificate::Status;
use crate::error::{Along, Error, Result};
use crate::model::Coefficients;
use crate::penalty::{Level, clamp};
use crate::problem::Problem;
use crate::restricted::{BATCH, Restricted};
use crate::runtime::pieces;
use crate::solver::Solver;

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
    /// If the models have another number of columns, or do not come in pairs.
    pub fn move_towards(
        &self,
        from: &Coefficients,
        to: &Coefficients,
        whole_way: bool,
        eps: f64,
    ) -> Result<Moved> {
        Along::Columns(self.n_columns()).check_length("from", from.n_columns())?;
        Along::Columns(self.n_columns()).check_length("to", to.n_columns())?;
        if from.len() != to.len() {
            return Err(Error::Invalid(format!(
                "from has {} models, but to has {}",
                from.len(),
                to.len()
            )));
        }
        let context = self.runtime().start();
        let null = self.null_model(&context)?;
        let mut restricted = Restricted::new(&self.objective, Solver::ACTIVE_SET, &context)?;
        if null.slopes.is_empty() {
            restricted.loss.forgo_cache();
        }
        null.start(&mut restricted, Level::ZERO)?;
        restricted.admit(from.slopes.support().into_iter().chain(to.slopes.support()))?;

        let coefficients = Coefficients::new(self.n_columns());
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
                if !null.slopes.is_empty() {
                    let (attempt, verdict) = restricted.fit_unpenalised(target, eps)?;
                    (target, status) = (attempt.point.beta, verdict.status(eps, false));
                    null.redundancy.shorten(&restricted.set, &mut target);
                }
                moved.statuses.push(status);
                steps.push((beta, target));
            }
            for ((beta, target), line) in
                steps.iter().zip(restricted.loss.lines(&restricted.set, &steps)?)
            {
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
                let (intercept, slopes) = self.original(restricted.set.by_column(&slopes));
                moved.coefficients.push(intercept, slopes)?;
                moved.r_squared.push(
                    (line.explained + share * (2.0 * line.slope - share * line.curvature)).min(1.0),
                );
                moved.shares.push(share);
            }
        }
        Ok(moved)
    }
}
