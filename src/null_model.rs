//! Where every path starts: the fit of the unpenalised columns alone, and λ_max.

use crate::error::{Result, require};
use crate::optimality::Judge;
use crate::penalty::{Level, Term};
use crate::problem::Problem;
use crate::runtime::Context;
use crate::screening::{Verdict, unresisted};
use crate::solver::{Lars, Method, Point, Task};
use crate::working_set::WorkingSet;

pub(crate) struct NullModel {
    /// Each unpenalised column, with its standardised slope.
    pub slopes: Vec<(usize, f64)>,
    /// The gradient on every column.
    pub gradient: Vec<f64>,
    pub verdict: Verdict,
    /// The smallest L1 level at which every penalised slope is 0.
    pub l1_max: f64,
}

impl NullModel {
    fn new(problem: &Problem, context: &Context) -> Result<Self> {
        let mut model = Self {
            slopes: Vec::new(),
            gradient: problem.correlations.clone(),
            verdict: Verdict::default(),
            l1_max: 0.0,
        };
        if problem.terms.iter().any(Term::is_unpenalised) {
            model.fit_unpenalised(problem, context)?;
        }
        // A gradient that rounding explains is no reason for a slope to enter.
        let judge = Judge::of(&model.slopes.iter().map(|entry| entry.1).collect::<Vec<_>>());
        let floor = judge.allowance(&Term::pinned(0.0), 0.0, 0.0);
        for (term, &gradient) in problem.terms.iter().zip(&model.gradient) {
            let force = unresisted(term, gradient);
            if force > floor && force > model.l1_max * term.l1 && term.l1 > 0.0 {
                model.l1_max = force / term.l1;
            }
        }
        Ok(model)
    }

    /// One LARS leg does this exactly, bounds included, and leaves dependent columns at 0.
    fn fit_unpenalised(&mut self, problem: &Problem, context: &Context) -> Result<()> {
        let design = problem.design_unless_gram(context);
        let mut set = WorkingSet::new(problem, design.as_ref(), None, context)?;
        let unpenalised: Vec<usize> = problem.unpenalised().collect();
        set.admit(unpenalised.iter().copied())?;

        let level = Level { l1: 0.0, l2: 0.0 };
        let last = &Point::new(&set, level, Vec::new())?;
        let terms = &set.terms_with_penalised_held(&last.beta);
        let task = Task::alone(&set, terms, last);
        let (point, _) = Lars::new().solve(&task)?;

        let (r_squared, evaluated) = set.evaluate(&[&point.beta])?;
        match design.as_ref().filter(|_| set.whole_gram().is_none()) {
            None => {
                set.ids().iter().zip(evaluated.col(0)).for_each(|(&j, &g)| self.gradient[j] = g)
            }
            Some(design) => {
                design.pass(
                    evaluated,
                    self.gradient.chunks_mut(design.x.task_width()),
                    |columns, out, products| {
                        columns.enumerate().for_each(|(k, j)| {
                            out[k] = products.col(k)[0] * problem.scaling[j].factor
                        });
                    },
                )?;
            }
        }
        let gradient: Vec<f64> = set.ids().iter().map(|&j| self.gradient[j]).collect();
        let inside = Judge::of(&point.beta).worst(terms, &point.beta, &gradient);
        self.verdict = Verdict { inside, outside: 0.0, r_squared: r_squared[0] };
        self.slopes =
            unpenalised.iter().filter_map(|&j| Some((j, point.beta[set.place(j)?]))).collect();
        Ok(())
    }

    pub fn lambda_max(&self, alpha: f64) -> f64 {
        if self.l1_max == 0.0 { 0.0 } else { self.l1_max / alpha }
    }

    /// The model as a point of `set`, which gains its columns.
    pub fn point(&self, set: &mut WorkingSet, level: Level) -> Result<Point> {
        set.admit(self.slopes.iter().map(|entry| entry.0))?;
        Point::new(set, level, set.by_place(self.slopes.iter().copied()))
    }
}

pub(crate) fn check_alpha(alpha: f64) -> Result<()> {
    require(
        (0.0..=1.0).contains(&alpha),
        "alpha",
        alpha,
        "it must be between 0 (ridge) and 1 (lasso)",
    )
}

impl Problem<'_> {
    /// The smallest λ at which every penalised slope is 0, given the weights, scaling, factors,
    /// bounds and the fit of the unpenalised columns. For ridge (α = 0) that is infinite.
    ///
    /// # Errors
    /// If α is outside [0, 1].
    pub fn lambda_max(&self, alpha: f64) -> Result<f64> {
        check_alpha(alpha)?;
        Ok(self.null_model(&self.runtime().start())?.lambda_max(alpha))
    }

    pub(crate) fn null_model(&self, context: &Context) -> Result<&NullModel> {
        if let Some(model) = self.null_model.get() {
            return Ok(model);
        }
        let model = NullModel::new(self, context)?;
        Ok(self.null_model.get_or_init(|| model))
    }
}
