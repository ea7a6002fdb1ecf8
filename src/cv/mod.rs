//! Problems on subsets of the rows, for cross-validation. They share x, and one pass over tall x.

mod measures;
mod ranking;

pub use measures::Measure;

use crate::design::{Data, Moments, check_rows};
use crate::error::{Error, Result};
use crate::hessian::policy::{in_fastest_form, wants_moments};
use crate::loss::Family;
use crate::model::Coefficients;
use crate::problem::{Problem, ProblemBuilder};
use crate::runtime::{Context, READ_COST, Runtime};

/// The share of a held-out error that may be rounding.
const ERROR_PRECISION: f64 = 1e-7;

/// The rows of one fold.
#[derive(Clone, Debug)]
pub struct Split {
    /// The rows to fit, of which a repeated one counts again; `None` for all that are not in `test`.
    pub train: Option<Vec<usize>>,
    /// The rows held out.
    pub test: Vec<usize>,
}

impl Split {
    fn check(&self, n: usize) -> Result<()> {
        check_rows("a fold", &self.test, n)?;
        check_rows("a fold", self.train.as_deref().unwrap_or_default(), n)
    }

    fn times_trained(&self, n: usize) -> Vec<u32> {
        let mut times = vec![u32::from(self.train.is_none()); n];
        match &self.train {
            Some(train) => train.iter().for_each(|&i| times[i] += 1),
            None => self.test.iter().for_each(|&i| times[i] = 0),
        }
        times
    }
}

/// The training problem of one fold. Its centring, scaling and n come from its own rows alone.
#[derive(Debug)]
#[non_exhaustive]
pub struct Fold<'a> {
    /// The problem on the training rows.
    pub problem: Problem<'a>,
    /// The moments of the held-out rows, where they were computed anyway.
    pub held_out: Option<Moments>,
}

impl ProblemBuilder {
    /// The problem on all rows, and one per split.
    pub fn build_folds<'a>(
        &self,
        data: &Data<'a>,
        splits: &[Split],
    ) -> Result<(Problem<'a>, Vec<Fold<'a>>)> {
        let (n, p) = data.x.shape();
        let context = self.runtime.start();
        let data = &in_fastest_form(data, self.family != Family::Gaussian, &context)?;
        splits.iter().try_for_each(|split| split.check(n))?;
        let training = |k: usize| data.resample(&splits[k].times_trained(n));
        if self.family == Family::Gaussian
            && wants_moments(data, &context)
            && context.affords(p * splits.len(), p)
            && let Some(labels) = partition(splits, n)
        {
            self.family.outputs(data)?;
            let groups = Moments::by_label_in(&data.less_offset()?, &labels, &context)?;
            let whole = self.with_moments(Some(data), &merged(groups.iter(), &context)?)?;
            return Ok((
                whole,
                self.leave_out_each(groups, splits.len(), |k| Some(training(k)), &context)?,
            ));
        }
        let whole = self.build_in(data, &context)?;
        let work = splits.len() * data.x.0.entries() * READ_COST;
        let folds = context.map(work, 0..splits.len(), |k| {
            let problem = self.build_in(&training(k), &context.single_threaded());
            Ok(Fold { problem: problem.map_err(|error| in_fold(k, error))?, held_out: None })
        })?;
        Ok((whole, folds))
    }

    /// The problem on all `groups` of rows, and one fold that leaves out each.
    pub fn build_folds_from_moments(
        &self,
        groups: Vec<Moments>,
    ) -> Result<(Problem<'static>, Vec<Fold<'static>>)> {
        let (context, folds) = (self.runtime.start(), groups.len());
        let whole = self.build_from_moments(&merged(groups.iter(), &context)?)?;
        Ok((whole, self.leave_out_each(groups, folds, |_| None, &context)?))
    }

    /// A fold for each of the first `count` groups. Moments are merged, never subtracted, so that
    /// no trace of the held-out rows remains, not even in the rounding.
    fn leave_out_each<'a>(
        &self,
        groups: Vec<Moments>,
        count: usize,
        training: impl Fn(usize) -> Option<Data<'a>> + Sync,
        context: &Context,
    ) -> Result<Vec<Fold<'a>>> {
        let work = groups.iter().map(|group| count * group.n_columns().pow(2) * READ_COST).sum();
        let problems = context.map(work, 0..count, |k| {
            let others =
                merged(groups[..k].iter().chain(&groups[k + 1..]), &context.single_threaded());
            others
                .and_then(|others| self.with_moments(training(k).as_ref(), &others))
                .map_err(|error| in_fold(k, error))
        })?;
        Ok(problems
            .into_iter()
            .zip(groups)
            .map(|(problem, group)| Fold { problem, held_out: Some(group) })
            .collect())
    }
}

impl Moments {
    /// `Σ w (y − prediction)²` over these rows, for each model; the mean of that, if there are several
    /// responses.
    ///
    /// From plain moments it is a difference, good to about 1e-15 of the squares of y and of the
    /// model's terms; from precise ones it is as good as from the rows.
    pub fn squared_errors(&self, models: &Coefficients, runtime: &Runtime) -> Result<Vec<f64>> {
        Ok(self.errors_with_rounding(models, runtime)?.into_iter().map(|entry| entry.0).collect())
    }

    /// The same, or `None` if rounding could matter to any of them.
    #[doc(hidden)]
    pub fn reliable_squared_errors(
        &self,
        models: &Coefficients,
        runtime: &Runtime,
    ) -> Result<Option<Vec<f64>>> {
        let reliable =
            |(error, rounding): (f64, f64)| (rounding <= ERROR_PRECISION * error).then_some(error);
        Ok(self.errors_with_rounding(models, runtime)?.into_iter().map(reliable).collect())
    }

    fn errors_with_rounding(
        &self,
        models: &Coefficients,
        runtime: &Runtime,
    ) -> Result<Vec<(f64, f64)>> {
        let (p, outputs) = (self.n_columns(), models.n_outputs());
        self.require_shape(models.n_columns(), outputs)?;
        let mut combinations = models.slopes.dense_on(&(0..p + outputs).collect::<Vec<_>>())?;
        (0..combinations.columns()).for_each(|k| combinations.col_mut(k)[p + k % outputs] = -1.0);
        let sums = self.sums_of_squares(&combinations, models.intercepts(), &runtime.start())?;
        let mean = |sums: &[(f64, f64)]| {
            sums.iter().fold((0.0, 0.0), |total, sum| {
                (total.0 + sum.0 / outputs as f64, total.1 + sum.1 / outputs as f64)
            })
        };
        Ok(sums.chunks(outputs).map(mean).collect())
    }
}

fn merged<'m>(mut groups: impl Iterator<Item = &'m Moments>, context: &Context) -> Result<Moments> {
    let first = groups.next().ok_or_else(|| Error::Invalid("x has no rows".into()))?;
    let mut total = first.try_clone()?;
    groups.try_for_each(|group| total.merge_in(group, context))?;
    Ok(total)
}

/// For each row, the split that holds it out, or one more if none does. `None` unless the splits
/// hold out different rows and train on all the others.
fn partition(splits: &[Split], n: usize) -> Option<Vec<usize>> {
    let rest = splits.len();
    let mut labels = vec![rest; n];
    for (k, split) in splits.iter().enumerate() {
        if split.train.is_some()
            || split.test.is_empty()
            || split.test.iter().any(|&i| std::mem::replace(&mut labels[i], k) != rest)
        {
            return None;
        }
    }
    Some(labels)
}

fn in_fold(fold: usize, error: Error) -> Error {
    match error {
        Error::Invalid(why) => {
            Error::Invalid(format!("in the training rows of fold {fold}, {why}"))
        }
        other => other,
    }
}
