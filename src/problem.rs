//! A validated problem, reduced to the one form that every solver sees:
//!
//! minimise `½‖u − Zβ‖² + Σ (kⱼ|βⱼ| + ½ mⱼβⱼ²)` within bounds, where u and the columns of Z have
//! unit length.

use std::fmt;
use std::sync::OnceLock;

use ndarray::AsArray;

use crate::builder::ProblemBuilder;
use crate::coefficients::Coefficients;
use crate::data::{Data, reserve_vectors};
use crate::design::{Design, Predictors, Scaling};
use crate::error::Result;
use crate::linalg::Matrix;
use crate::null_model::NullModel;
use crate::options::Solver;
use crate::penalty::{Term, clamp};
use crate::runtime::{Context, Runtime};

/// Data and settings, checked and ready to be solved at any α and λ.
pub struct Problem<'a> {
    pub(crate) data: Option<Data<'a>>,
    /// ZᵀZ. A problem has this, or its data, or both.
    pub(crate) gram: Option<Matrix>,
    pub(crate) scaling: Vec<Scaling>,
    /// Zᵀu
    pub(crate) correlations: Vec<f64>,
    /// The penalty at level (1, 1).
    pub(crate) terms: Vec<Term>,
    pub(crate) null_model: OnceLock<NullModel>,
    pub(crate) count: usize,
    pub(crate) scales: Vec<f64>,
    pub(crate) response: Scaling,
    pub(crate) mean_weight: f64,
    pub(crate) settings: ProblemBuilder,
}

/// What the objective knows of one column, in the original units.
#[derive(Clone, Copy, Debug, PartialEq)]
#[non_exhaustive]
pub struct ColumnStats {
    /// The weighted mean; 0 without an intercept.
    pub centre: f64,
    /// `(1/n) Σ w (x − centre)²`
    pub variance: f64,
    /// The factor on the slope in the penalty: the standard deviation if standardising, else 1.
    pub scale: f64,
    /// The weight of `slope²/2` in the objective, per unit of λ(1 − α); 0 if the column is unusable.
    pub ridge_weight: f64,
}

impl<'a> Problem<'a> {
    /// The problem with an intercept and no other setting.
    pub fn new<'y>(x: impl Into<Predictors<'a>>, y: impl AsArray<'y, f64>) -> Result<Self> {
        Self::builder().build(&Data::new(x, y)?)
    }

    /// The default settings, to change and build from.
    pub fn builder() -> ProblemBuilder {
        ProblemBuilder::default()
    }

    /// The n of the objective.
    pub fn n_rows(&self) -> usize {
        self.count
    }

    /// The number of slopes.
    pub fn n_columns(&self) -> usize {
        self.terms.len()
    }

    /// The sum of the weights over n.
    pub fn mean_weight(&self) -> f64 {
        self.mean_weight
    }

    /// The statistics of each column.
    pub fn columns(&self) -> impl ExactSizeIterator<Item = ColumnStats> + '_ {
        self.scaling.iter().zip(&self.terms).zip(&self.scales).map(|((scaling, term), &scale)| {
            let variance = if scaling.factor > 0.0 {
                self.mean_weight / scaling.factor / scaling.factor
            } else {
                0.0
            };
            ColumnStats {
                centre: scaling.centre(),
                variance,
                scale,
                ridge_weight: term.l2 * variance,
            }
        })
    }

    /// Checks that there is room for the vectors of one more solve.
    pub(crate) fn reserve_vectors(&self) -> Result<()> {
        reserve_vectors(self.data.as_ref().map_or((0, self.n_columns()), |data| data.x.shape()))
    }

    pub(crate) fn runtime(&self) -> &Runtime {
        &self.settings.runtime
    }

    pub(crate) fn design(&self, context: &Context) -> Option<Design<'_>> {
        Some(self.data.as_ref()?.design(
            &self.scaling,
            self.response,
            self.settings.intercept,
            context,
        ))
    }

    /// The design to screen, or `None` to work on the whole Gram matrix.
    pub(crate) fn design_unless_gram(&self, context: &Context) -> Option<Design<'_>> {
        self.design_for(Solver::ACTIVE_SET, context)
    }

    /// The same, for a solver that may decline the Gram matrix.
    pub(crate) fn design_for(&self, solver: Solver, context: &Context) -> Option<Design<'_>> {
        let by_rows = self.gram.is_none() || solver.use_gram() == Some(false);
        by_rows.then(|| self.design(context))?
    }

    pub(crate) fn unpenalised(&self) -> impl Iterator<Item = usize> {
        (0..self.n_columns()).filter(|&j| self.terms[j].is_unpenalised())
    }

    /// The standardised slope that counts as 1 in the norm of a minimum-norm solution.
    pub(crate) fn norm_unit(&self, j: usize) -> f64 {
        let relative = self.scales[j] * self.scaling[j].factor;
        if relative > 0.0 { relative.recip() } else { 1.0 }
    }

    /// A slope in the original units, as a standardised one within its bounds.
    pub(crate) fn standardised(&self, j: usize, slope: f64) -> f64 {
        let term = &self.terms[j];
        if term.is_pinned() {
            return 0.0;
        }
        clamp(slope * (self.response.factor / self.scaling[j].factor), term.lower, term.upper)
    }

    /// A non-zero standardised slope in the original units. One on a bound stays exactly on it.
    fn original(&self, j: usize, beta: f64) -> f64 {
        let (term, (lower, upper)) = (&self.terms[j], self.settings.bounds(j));
        match beta {
            _ if beta <= term.lower => lower,
            _ if beta >= term.upper => upper,
            _ => clamp(beta * (self.scaling[j].factor / self.response.factor), lower, upper),
        }
    }

    /// Appends standardised `(column, slope)` pairs to `models`, with their best intercept.
    pub(crate) fn push_model(
        &self,
        models: &mut Coefficients,
        betas: impl Iterator<Item = (usize, f64)>,
    ) -> Result<()> {
        let slopes: Vec<(usize, f64)> =
            betas.map(|(j, beta)| (j, self.original(j, beta))).collect();
        let at_centre: f64 =
            slopes.iter().map(|&(j, slope)| self.scaling[j].centre() * slope).sum();
        models.push(self.response.centre() - at_centre, slopes)
    }
}

impl fmt::Debug for Problem<'_> {
    fn fmt(&self, f: &mut fmt::Formatter) -> fmt::Result {
        f.debug_struct("Problem")
            .field("data", &self.data)
            .field("settings", &self.settings)
            .finish_non_exhaustive()
    }
}
