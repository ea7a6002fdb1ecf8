//! Asking a problem for its path.

mod driver;
mod knots;
mod options;
mod relax;
mod rotation;
mod schedule;
mod towards;

pub use options::{Options, Start};
pub use relax::Refits;
pub use schedule::MAX_LAMBDAS;
pub use towards::Moved;

use crate::error::Result;
use crate::model::Path;
use crate::problem::{Problem, check_alpha};
use crate::runtime::Context;
use driver::Driver;
use schedule::{check_lambdas, check_start};

/// Roughly the multiply-adds of a path per λ: for each column and, unless the loss is squared error,
/// for each row.
const WORK_PER_SLOPE: usize = 1000;

/// Does job after job, each of so many λ on a problem, on the first problem's threads.
fn side_by_side<'p, R: Send>(
    jobs: impl Iterator<Item = (&'p Problem<'p>, usize)>,
    work_on: impl Fn(usize, &Context) -> Result<R> + Sync,
) -> Result<Vec<R>> {
    let jobs: Vec<_> = jobs.collect();
    let Some((first, _)) = jobs.first() else { return Ok(Vec::new()) };
    let context = first.runtime().start();
    let inner = if jobs.len() == 1 { context.clone() } else { context.single_threaded() };
    let size = |problem: &Problem| {
        problem.n_columns() + problem.objective.loss.as_ref().map_or(0, |_| problem.n_rows())
    };
    let work = jobs.iter().map(|(problem, count)| WORK_PER_SLOPE * size(problem) * count).sum();
    context.map(work, 0..jobs.len(), |k| work_on(k, &inner))
}

impl Problem<'_> {
    /// Solves the problem at mix `alpha` (0 is ridge, 1 the lasso) for each of `lambdas`, which may
    /// come in any order.
    ///
    /// # Errors
    /// On a bad argument, a lack of memory, or an interruption.
    pub fn path(&self, alpha: f64, lambdas: &[f64], options: &Options) -> Result<Path> {
        let context = self.runtime().start();
        self.with_baseline(self.path_in(alpha, lambdas, options, &context)?, &context)
    }

    /// Solves several `(problem, alpha, lambdas)` side by side, with the first problem's runtime.
    pub fn paths(jobs: &[(&Problem, f64, &[f64])], options: &Options) -> Result<Vec<Path>> {
        side_by_side(jobs.iter().map(|job| (job.0, job.2.len())), |k, context| {
            let (problem, alpha, lambdas) = jobs[k];
            problem.with_baseline(problem.path_in(alpha, lambdas, options, context)?, context)
        })
    }

    /// Like [`paths`](Self::paths), with options for each job, such as its own warm start, and
    /// without baseline hazards.
    #[doc(hidden)]
    pub fn paths_with_options(jobs: &[(&Problem, f64, &[f64], Options)]) -> Result<Vec<Path>> {
        side_by_side(jobs.iter().map(|job| (job.0, job.2.len())), |k, context| {
            let (problem, alpha, lambdas, options) = &jobs[k];
            problem.path_in(*alpha, lambdas, options, context)
        })
    }

    fn with_baseline(&self, mut path: Path, context: &Context) -> Result<Path> {
        path.baseline = self.baseline_in(&path.coefficients, context)?;
        Ok(path)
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
        options.start.map_or(Ok(()), |start| check_start(start, self))?;
        Driver::new(self, alpha, lambdas, options, context)?.run()
    }
}
