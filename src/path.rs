//! Asking a problem for its path.

use crate::driver::Driver;
use crate::error::Result;
use crate::null_model::check_alpha;
use crate::options::Options;
use crate::problem::Problem;
use crate::runtime::Context;
use crate::schedule::{check_lambdas, check_start};
use crate::solution::Path;

impl Problem<'_> {
    /// Solves the problem at mix `alpha` (0 is ridge, 1 the lasso) for each of `lambdas`, which may
    /// come in any order.
    ///
    /// # Errors
    /// On a bad argument, a lack of memory, or an interruption.
    pub fn path(&self, alpha: f64, lambdas: &[f64], options: &Options) -> Result<Path> {
        self.path_in(alpha, lambdas, options, &self.runtime().start())
    }

    /// Solves several `(problem, alpha, lambdas)` side by side, with the first problem's runtime.
    pub fn paths(jobs: &[(&Problem, f64, &[f64])], options: &Options) -> Result<Vec<Path>> {
        let jobs =
            jobs.iter().map(|&(problem, alpha, lambdas)| (problem, alpha, lambdas, *options));
        Self::paths_with_options(&jobs.collect::<Vec<_>>())
    }

    /// Like [`paths`](Self::paths), with options for each job, such as its own warm start.
    #[doc(hidden)]
    pub fn paths_with_options(jobs: &[(&Problem, f64, &[f64], Options)]) -> Result<Vec<Path>> {
        let Some((first, ..)) = jobs.first() else { return Ok(Vec::new()) };
        let context = first.runtime().start();
        let inner = if jobs.len() == 1 { context.clone() } else { context.single_threaded() };
        let work = jobs
            .iter()
            .map(|(problem, _, lambdas, _)| 1000 * problem.n_columns() * lambdas.len())
            .sum();
        context.map(work, jobs, |(problem, alpha, lambdas, options)| {
            problem.path_in(*alpha, lambdas, options, &inner)
        })
    }

    fn path_in(
        &self,
        alpha: f64,
        lambdas: &[f64],
        options: &Options,
        context: &Context,
    ) -> Result<Path> {
        check_alpha(alpha)?;
        check_lambdas(lambdas)?;
        options.check()?;
        options.start.map_or(Ok(()), |start| check_start(start, self.n_columns()))?;

        self.reserve_vectors()?;
        let design = self.design_for(options.solver, context);
        Driver::new(self, design.as_ref(), alpha, lambdas, options, context)?.run()
    }
}
