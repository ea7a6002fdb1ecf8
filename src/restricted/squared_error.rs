//! Squared error on the working set: a quadratic that never changes, so each solve is exact.

use std::sync::Arc;

use super::{Objective, WorkingSet};
use crate::certificate::Judge;
use crate::design::{Design, Rows};
use crate::error::Result;
use crate::hessian::policy::{affords_factor, pays_to_densify, uses_given_gram};
use crate::hessian::{Hessian, Quadratic};
use crate::linalg::kernels::{axpy, dot, sum_abs};
use crate::linalg::{Matrix, multiply_in_parallel};
use crate::runtime::Context;
use crate::solver::{Goal, LeastSquares, Method, Orthogonal, Ridge, Solver, Stage};
use crate::storage::Pick;

/// The error of R² that a Gram matrix may leave, which it does at slopes that sum to about 1e4.
const GRAM_IMPRECISION: f64 = 2e-8;

pub struct SquaredError<'a> {
    objective: &'a Objective<'a>,
    /// `None` if the working set is the problem's Gram matrix.
    design: Option<Arc<Design<'a>>>,
    hessian: Hessian<'a>,
    /// Zᵀu
    correlations: Vec<f64>,
    /// The methods that take over from the named one where they apply.
    ridge: Option<Ridge>,
    least_squares: Option<LeastSquares<'a>>,
    orthogonal: Option<Orthogonal>,
}

/// Many β at once: their R², a bound on its error, and their derivatives.
pub struct Evaluation<'a> {
    pub explained: Vec<f64>,
    pub imprecision: Vec<f64>,
    pub derivatives: Derivatives<'a>,
}

/// One column for each β.
pub enum Derivatives<'a> {
    /// On the working set, which has every column of x.
    Gradients(Matrix),
    /// For a pass over x.
    Residuals(Arc<Design<'a>>, Matrix),
}

/// The fit along a step from β: its R² is `explained + 2t·slope − t²·curvature`.
pub struct Line {
    pub explained: f64,
    pub slope: f64,
    pub curvature: f64,
    /// What rounding can have done to the slope.
    pub rounding: f64,
}

/// `u − Zβ` for some β, and their R².
struct Residuals {
    basis: Basis,
    matrix: Matrix,
    explained: Vec<f64>,
}

#[derive(Clone, Copy, PartialEq)]
enum Basis {
    Rows,
    /// The rows of the QR root.
    Root,
    /// The residuals have been multiplied by Zᵀ.
    Columns,
}

impl<'a> SquaredError<'a> {
    pub fn new(objective: &'a Objective<'a>, solver: Solver, context: &Context) -> Result<Self> {
        let (data, use_gram) = (&objective.data, solver.use_gram());
        let design = (!uses_given_gram(data, use_gram)).then(|| data.design(context)).flatten();
        let (hessian, correlations) = match (&design, &data.gram) {
            (Some(design), _) => (
                Hessian::from_columns(design.rows()?.columns, data.count, use_gram, context)?,
                Vec::new(),
            ),
            (None, gram) => {
                let gram = gram.as_ref().expect("a problem without rows has a Gram matrix");
                let mut hessian = Hessian::from_gram(gram, data.count, use_gram, context);
                if solver.needs_columns() {
                    hessian.set_columns(data.rows_from_gram(gram, context)?.columns);
                }
                (hessian, data.correlations.clone())
            }
        };
        Ok(Self {
            objective,
            design,
            hessian,
            correlations,
            ridge: None,
            least_squares: None,
            orthogonal: None,
        })
    }

    pub fn quadratic(&self) -> Quadratic<'_> {
        Quadratic { hessian: &self.hessian, linear: &self.correlations }
    }

    /// For work that solves nothing, and so has no use for a Gram matrix.
    pub fn forgo_cache(&mut self) {
        self.hessian.forgo_cache();
    }

    pub fn push(&mut self, new: &[usize]) -> Result<()> {
        let (old, Some(design)) = (self.hessian.len(), &self.design) else { return Ok(()) };
        self.hessian.push(new)?;
        self.orthogonal = None;
        self.correlations.resize(self.hessian.len(), 0.0);
        let (at, out) = (&self.hessian.every()[old..], &mut self.correlations[old..]);
        self.hessian.columns()?.dots(at, &design.response, out)
    }

    /// Prepares to solve ridge down to `smallest_lambda` at once. `set` must have every usable column.
    pub fn expect_ridge(&mut self, set: &WorkingSet, smallest_lambda: f64) -> Result<()> {
        let response = self.design.as_ref().map(|design| &design.response[..]);
        self.ridge = Some(Ridge::new(self.quadratic(), response, &set.terms, smallest_lambda)?);
        Ok(())
    }

    /// Prepares to solve λ = 0 directly. `set` must have every usable column.
    pub fn expect_least_squares(&mut self, set: &WorkingSet) -> Result<()> {
        let (data, context) = (&self.objective.data, &self.hessian.context);
        let usable = self.objective.columns_where(|term| !term.is_pinned());
        // A Gram matrix has lost half the digits that decide the rank, so rows come first.
        let true_rows = if data.has_rows() { data.rows_of(&usable, context)? } else { None };
        let rounding = true_rows.is_some().then(|| data.rounding(&usable));
        let rows: Rows = match (true_rows, &data.gram) {
            (Some(rows), _) => rows,
            (None, Some(gram)) => data.rows_from_gram(gram, context)?,
            (None, None) => return Ok(()),
        };
        let norm_units = usable.iter().map(|&j| self.objective.norm_units[j]).collect();
        self.least_squares =
            Some(LeastSquares { rows, places: set.places(&usable), norm_units, rounding });
        Ok(())
    }

    /// The quadratic, and the method that should attempt `goal`.
    pub fn method_for<'m>(
        &'m mut self,
        goal: &Goal,
        set: &WorkingSet,
        named: &'m mut dyn Method,
    ) -> Result<(Quadratic<'m>, &'m mut dyn Method)> {
        if goal.stage == Stage::Precise {
            self.factor_rows(set)?;
        }
        let special: Option<&mut dyn Method> = match goal.stage {
            Stage::First if goal.level.lambda() == 0.0 => {
                self.least_squares.as_mut().map(|method| method as _)
            }
            Stage::First => self.ridge.as_mut().map(|method| method as _),
            Stage::Refine => None,
            Stage::Precise => self.orthogonal.as_mut().map(|method| method as _),
        };
        Ok((
            Quadratic { hessian: &self.hessian, linear: &self.correlations },
            special.unwrap_or(named),
        ))
    }

    /// Makes the QR root of the working set, if that can be done.
    fn factor_rows(&mut self, set: &WorkingSet) -> Result<()> {
        let (data, context, width) = (&self.objective.data, &self.hessian.context, set.len());
        if self.orthogonal.is_none()
            && affords_factor(data.count.min(width) + width, width, context)
            && let Some(rows) = data.rows_of(set.ids(), context)?
            && pays_to_densify(&*rows.columns, width, true)
        {
            let root = rows.root(Pick::Run(0, width), context)?;
            self.orthogonal = Some(Orthogonal { root, rounding: data.rounding(set.ids()) });
        }
        Ok(())
    }

    /// `share · u − Zβ` for each `(share, β)`.
    fn residuals(&mut self, set: &WorkingSet, points: &[(f64, &[f64])]) -> Result<Residuals> {
        let by_gram = self.hessian.replaces_pass(self.objective.n_columns());
        if by_gram && points.iter().any(|(_, beta)| gram_imprecision(beta) > GRAM_IMPRECISION) {
            self.factor_rows(set)?;
        }
        let width = set.len();
        let (basis, response, matrix) = match (&self.design, &self.orthogonal) {
            (Some(design), _) if !by_gram => (Basis::Rows, &design.response[..], None),
            (_, Some(Orthogonal { root, .. })) => (Basis::Root, root.col(width), Some(root)),
            _ => (Basis::Columns, &self.correlations[..], self.hessian.gram()),
        };
        let mut betas = Matrix::zeros(width, points.len(), "the slopes")?;
        let mut residuals = Matrix::zeros(response.len(), points.len(), "the residuals")?;
        for (k, &(share, beta)) in points.iter().enumerate() {
            betas.col_mut(k).copy_from_slice(beta);
            axpy(share, response, residuals.col_mut(k));
        }
        match matrix.map(|matrix| matrix.view().get(.., ..width)) {
            Some(matrix) => multiply_in_parallel(
                residuals.view_mut(),
                -1.0,
                matrix,
                betas.view(),
                &self.hessian.context,
            )?,
            None => self.hessian.columns()?.subtract_fits(betas.view(), &mut residuals)?,
        }
        let total = dot(response, response);
        let explained = (0..points.len()).map(|k| match basis {
            Basis::Columns => dot(betas.col(k), response) + dot(betas.col(k), residuals.col(k)),
            _ => total - dot(residuals.col(k), residuals.col(k)),
        });
        Ok(Residuals {
            basis,
            explained: explained.map(|share| share.min(1.0)).collect(),
            matrix: residuals,
        })
    }

    pub fn evaluate(&mut self, set: &WorkingSet, betas: &[&[f64]]) -> Result<Evaluation<'a>> {
        let points: Vec<(f64, &[f64])> = betas.iter().map(|&beta| (1.0, beta)).collect();
        let Residuals { basis, matrix, explained } = self.residuals(set, &points)?;
        let imprecision =
            |beta: &&[f64]| if basis == Basis::Columns { gram_imprecision(beta) } else { 0.0 };
        let imprecision = betas.iter().map(imprecision).collect();
        let derivatives = match (basis, &self.design, &self.orthogonal) {
            (Basis::Rows, Some(design), _) => Derivatives::Residuals(design.clone(), matrix),
            (Basis::Root, _, Some(Orthogonal { root, .. })) => {
                let mut gradients = Matrix::zeros(set.len(), betas.len(), "the gradients")?;
                let transposed = root.view().get(.., ..set.len()).transpose();
                multiply_in_parallel(
                    gradients.view_mut(),
                    1.0,
                    transposed,
                    matrix.view(),
                    &self.hessian.context,
                )?;
                Derivatives::Gradients(gradients)
            }
            _ => Derivatives::Gradients(matrix),
        };
        Ok(Evaluation { explained, imprecision, derivatives })
    }

    /// The fit along the line from each β to its target.
    pub fn lines(&mut self, set: &WorkingSet, ends: &[(Vec<f64>, Vec<f64>)]) -> Result<Vec<Line>> {
        let step = |(from, to): &(Vec<f64>, Vec<f64>)| {
            to.iter().zip(from).map(|(to, from)| to - from).collect()
        };
        let steps: Vec<Vec<f64>> = ends.iter().map(step).collect();
        let points: Vec<(f64, &[f64])> = ends
            .iter()
            .zip(&steps)
            .flat_map(|((beta, _), step)| [(1.0, &beta[..]), (0.0, step)])
            .collect();
        let Residuals { basis, matrix, explained } = self.residuals(set, &points)?;
        let line = |k: usize| {
            let (beta, step, residual, change) =
                (&ends[k].0, &steps[k], matrix.col(2 * k), matrix.col(2 * k + 1));
            let (slope, curvature, size) = match basis {
                Basis::Columns => (dot(step, residual), -dot(step, change), sum_abs(step)),
                _ => (-dot(residual, change), dot(change, change), dot(change, change).sqrt()),
            };
            Line {
                explained: explained[2 * k],
                slope,
                curvature,
                rounding: Judge::of(beta).least_floor() * size,
            }
        };
        Ok((0..ends.len()).map(line).collect())
    }
}

/// What the rounding of a Gram matrix can do to `βᵀGβ`.
fn gram_imprecision(beta: &[f64]) -> f64 {
    f64::EPSILON * sum_abs(beta).powi(2)
}
