//! Completing slopes that were changed after the fit, as by the Zou-Hastie correction.

use crate::coefficients::Coefficients;
use crate::driver::BATCH;
use crate::error::{Along, Result};
use crate::options::Solver;
use crate::penalty::Level;
use crate::problem::Problem;
use crate::runtime::pieces;
use crate::solver::{Point, Task, method};
use crate::working_set::WorkingSet;

impl Problem<'_> {
    /// Holds the penalised slopes of each model, clipped to their bounds, and fits the intercept and
    /// the unpenalised slopes again. Returns the new models and their R².
    ///
    /// # Errors
    /// If the models have another number of columns.
    pub fn refit(&self, models: &Coefficients) -> Result<(Coefficients, Vec<f64>)> {
        Along::Columns(self.n_columns()).check_length("each model", models.n_columns())?;
        self.reserve_vectors()?;
        let context = self.runtime().start();
        let unpenalised: Vec<usize> = self.unpenalised().collect();
        let design = self.design_unless_gram(&context);
        let use_gram = unpenalised.is_empty().then_some(false);
        let mut set = WorkingSet::new(self, design.as_ref(), use_gram, &context)?;
        set.admit(models.support().into_iter().chain(unpenalised.iter().copied()))?;

        let level = Level { l1: 0.0, l2: 0.0 };
        let mut solver = method(Solver::ACTIVE_SET);
        let (mut refitted, mut r_squared) = (Coefficients::new(self.n_columns()), Vec::new());
        for batch in pieces(0..models.len(), BATCH) {
            let mut betas = Vec::new();
            for model in batch {
                let mut beta = set.by_place(
                    models.nonzero(model).map(|(j, slope)| (j, self.standardised(j, slope))),
                );
                if !unpenalised.is_empty() {
                    let (terms, last) =
                        (&set.terms_with_penalised_held(&beta), &Point::new(&set, level, beta)?);
                    let task = Task::alone(&set, terms, last);
                    beta = solver.solve(&task)?.0.beta;
                }
                self.push_model(&mut refitted, set.by_column(&beta))?;
                betas.push(beta);
            }
            r_squared.extend(set.evaluate(&betas.iter().map(Vec::as_slice).collect::<Vec<_>>())?.0);
            context.check()?;
        }
        Ok((refitted, r_squared))
    }
}
