//! Asking a problem for its path.

mod driver;
mod knots;
mod options;
mod schedule;
mod towards;

pub use options::{Options, Start};
pub use schedule::MAX_LAMBDAS;
pub use towards::Moved;

use crate::error::Result;
use crate::model::Path;
use crate::problem::{Problem, check_alpha};
use crate::runtime::Context;
use driver::Driver;
use schedule::{check_lambdas, check_start};

/// Roughly the multiply-adds of a path, per column and λ.
const WORK_PER_SLOPE: usize = 1000;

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
            .map(|(problem, _, lambdas, _)| WORK_PER_SLOPE * problem.n_columns() * lambdas.len())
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
        Driver::new(self, alpha, lambdas, options, context)?.run()
    }
}
