//! Checking the settings, and reducing data to a [`Problem`].

use std::sync::OnceLock;

use ndarray::AsArray;

use crate::data::{Data, reserve_vectors};
use crate::design::{Pick, Scaling, Summary};
use crate::error::{Along, Error, Result};
use crate::linalg::Matrix;
use crate::moments::Moments;
use crate::penalty::Term;
use crate::problem::Problem;
use crate::runtime::{Context, Runtime};

/// Up to this many columns, one Gram product costs less than the passes over x that it replaces.
const CHEAP_GRAM: usize = 1000;

/// Which scales the penalty ignores. Slopes and bounds are always on the original scale.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub enum Standardize {
    /// Penalise the slopes as they are.
    #[default]
    None,
    /// Penalise each slope times its column's weighted standard deviation.
    X,
    /// As `X`, and divide the ridge term by the standard deviation of y, as glmnet does.
    XAndY,
}

/// The settings of a [`Problem`], apart from its data.
#[derive(Clone, Debug)]
pub struct ProblemBuilder {
    pub(crate) intercept: bool,
    standardize: Standardize,
    penalty_factor: Option<Vec<f64>>,
    lower: Option<Vec<f64>>,
    upper: Option<Vec<f64>>,
    pub(crate) runtime: Runtime,
}

impl Default for ProblemBuilder {
    fn default() -> Self {
        Self {
            intercept: true,
            standardize: Standardize::None,
            penalty_factor: None,
            lower: None,
            upper: None,
            runtime: Runtime::default(),
        }
    }
}

impl ProblemBuilder {
    /// Whether to fit an unpenalised intercept (default: yes).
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

    /// Checks everything and reads x once.
    ///
    /// # Errors
    /// On a bad value or length, naming the argument and the place.
    pub fn build<'a>(&self, data: &Data<'a>) -> Result<Problem<'a>> {
        self.build_in(data, &self.runtime.start())
    }

    /// The problem of the rows that `moments` stand for.
    pub fn build_from_moments(&self, moments: &Moments) -> Result<Problem<'static>> {
        self.with_moments(None, moments)
    }

    pub(crate) fn build_in<'a>(&self, data: &Data<'a>, context: &Context) -> Result<Problem<'a>> {
        self.check(data.x.shape().1, data.count, data.total_weight())?;
        reserve_vectors(data.x.shape())?;
        if wants_gram(data, context) {
            let moments = Moments::of_groups(data, &[Pick::Run(0, data.y.len())], context)?;
            return self.with_moments(Some(data.clone()), &moments[0]);
        }
        let summaries = data.summarise(context)?;
        if summaries.iter().any(|summary| !summary.variance.is_finite()) {
            data.x.require_finite(context)?;
        }
        let mut problem =
            self.reduce(Some(data.clone()), &summaries, data.count, data.total_weight())?;
        let (n, p) = data.x.shape();
        // Tall sparse x whose Gram matrix is not much larger than itself.
        if n > p
            && data.x.0.as_dense().is_none()
            && p * p <= 8 * data.x.0.entries()
            && context.affords(p, p)
        {
            problem.gram = problem.design(context).map(|design| design.gram()).transpose()?;
        }
        Ok(problem)
    }

    pub(crate) fn with_moments<'a>(
        &self,
        data: Option<Data<'a>>,
        moments: &Moments,
    ) -> Result<Problem<'a>> {
        let p = moments.n_columns();
        // The moments of a training subset count its other rows too, at weight 0.
        let count = data.as_ref().map_or(moments.count(), |data| data.count);
        self.check(p, count, moments.weight())?;
        let summaries = moments.summaries();
        let mut problem = self.reduce(data, &summaries, count, moments.weight())?;

        let factors: Vec<f64> =
            problem.scaling.iter().map(|s| s.factor / moments.weight().sqrt()).collect();
        let uncentred = |j: usize| {
            if self.intercept { 0.0 } else { summaries[j].mean() * problem.scaling[j].factor }
        };
        let means: Vec<f64> = (0..p).map(uncentred).collect();
        let mut gram = Matrix::zeros(p, p, "a Gram matrix")?;
        for j in 0..p {
            let entries = moments.scatter().col(j).iter().zip(&factors).zip(&means);
            for (out, ((scatter, factor), mean)) in gram.col_mut(j).iter_mut().zip(entries) {
                *out = scatter * factor * factors[j] + mean * means[j];
            }
        }
        problem.gram = Some(gram);
        Ok(problem)
    }

    fn check(&self, p: usize, count: usize, weight: f64) -> Result<()> {
        if count == 0 {
            return Err(Error::Invalid("x has no rows".into()));
        }
        if !(weight > 0.0 && weight.is_finite()) {
            return Err(Error::Invalid(format!(
                "weights sum to {weight}: they must not all be zero, nor overflow"
            )));
        }
        let check = |argument, values: &Option<Vec<f64>>, allowed: fn(f64) -> bool, requirement| {
            values
                .as_ref()
                .map_or(Ok(()), |v| Along::Columns(p).check(argument, v, allowed, requirement))
        };
        check("penalty_factor", &self.penalty_factor, |f| f >= 0.0, "factors must be 0 or more")?;
        check("lower", &self.lower, |b| b <= 0.0, "bounds must include 0")?;
        check("upper", &self.upper, |b| b >= 0.0, "bounds must include 0")
    }

    /// `summaries` are those of the columns of x and, last, of y.
    fn reduce<'a>(
        &self,
        data: Option<Data<'a>>,
        summaries: &[Summary],
        count: usize,
        weight: f64,
    ) -> Result<Problem<'a>> {
        let p = summaries.len() - 1;
        let y = &summaries[p];
        let response = self.scaling(y, "y", None)?;
        let mean_weight = weight / count as f64;
        let inverse_y_scale =
            if self.standardize == Standardize::XAndY { response.factor } else { 1.0 };
        let mut problem = Problem {
            data,
            gram: None,
            null_model: OnceLock::new(),
            scaling: Vec::with_capacity(p),
            correlations: Vec::with_capacity(p),
            terms: Vec::with_capacity(p),
            scales: Vec::with_capacity(p),
            response,
            mean_weight,
            count,
            settings: self.clone(),
        };
        for (j, x) in summaries[..p].iter().enumerate() {
            let scaling = self.scaling(x, "x", Some(j))?;
            let product = x.covariance + if self.intercept { 0.0 } else { x.mean() * y.mean() };
            let scale = if self.standardize == Standardize::None {
                1.0
            } else {
                x.variance.max(0.0).sqrt()
            };
            let (factor, (lower, upper)) =
                (self.penalty_factor.as_ref().map_or(1.0, |f| f[j]), self.bounds(j));
            let usable = scaling.factor > 0.0 && response.factor > 0.0 && factor.is_finite();
            let (relative, unit) = (scale * scaling.factor, response.factor / scaling.factor);
            problem.terms.push(match usable {
                true => Term {
                    l1: (factor * relative * (response.factor / mean_weight)).min(f64::MAX),
                    l2: (factor * relative * relative * (inverse_y_scale / mean_weight))
                        .min(f64::MAX),
                    lower: lower * unit,
                    upper: upper * unit,
                },
                false => Term::pinned(0.0),
            });
            problem.correlations.push(product * scaling.factor * response.factor);
            problem.scaling.push(scaling);
            problem.scales.push(scale);
        }
        Ok(problem)
    }

    fn scaling(
        &self,
        summary: &Summary,
        argument: &'static str,
        column: Option<usize>,
    ) -> Result<Scaling> {
        let (origin, offset, uncentred) = match self.intercept {
            true => (summary.origin, summary.offset, 0.0),
            false => (0.0, 0.0, summary.mean()),
        };
        let mean_square = summary.variance + uncentred * uncentred;
        if mean_square == 0.0 && summary.offset == 0.0 && uncentred == 0.0 {
            return Ok(Scaling { origin, offset, factor: 0.0 });
        }
        if !(1e-290..1e290).contains(&mean_square) {
            let place = column.map_or(String::new(), |j| format!("column {j} of "));
            let size = if mean_square < 1.0 { "small" } else { "large" };
            return Err(Error::Invalid(format!(
                "{place}{argument} is too {size} to square in float64: rescale it"
            )));
        }
        Ok(Scaling { origin, offset, factor: mean_square.sqrt().recip() })
    }

    pub(crate) fn bounds(&self, j: usize) -> (f64, f64) {
        let get = |bounds: &Option<Vec<f64>>, default| bounds.as_ref().map_or(default, |b| b[j]);
        (get(&self.lower, f64::NEG_INFINITY), get(&self.upper, f64::INFINITY))
    }
}

/// Whether to reduce x to its Gram matrix at once, instead of screening its columns.
pub(crate) fn wants_gram(data: &Data, context: &Context) -> bool {
    let (n, p) = data.x.shape();
    let pays = p <= CHEAP_GRAM || !context.affords(n, p);
    data.x.0.as_dense().is_some() && n > p && pays && context.affords(p, p)
}
