//! Squared error on the working set: a quadratic that never changes, so each solve is exact.

use std::sync::Arc;

use faer::{MatMut, MatRef};

use super::evaluation::{Assessment, Derivatives, Evaluation};
use super::{Objective, WorkingSet};
use crate::certificate::Judge;
use crate::design::{Design, Rows, correlations};
use crate::error::Result;
use crate::hessian::policy::{affords_factor, pays_to_densify, uses_given_gram};
use crate::hessian::{Hessian, Quadratic};
use crate::linalg::kernels::{dot, sum_abs};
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
        Quadratic::new(&self.hessian, &self.correlations)
    }

    /// For work that solves nothing, and so has no use for a Gram matrix.
    pub fn forgo_cache(&mut self) {
        self.hessian.forgo_cache();
    }

    pub fn push(&mut self, new: &[usize]) -> Result<()> {
        let (old, Some(design)) = (self.hessian.len(), &self.design) else { return Ok(()) };
        self.hessian.push(new)?;
        self.orthogonal = None;
        let new = correlations(self.hessian.columns()?, old..self.hessian.len(), &design.response)?;
        self.correlations.extend(new);
        Ok(())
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
        if goal.stage == Stage::Precise && set.blocks_at(goal.level).next().is_none() {
            self.factor_rows(set)?;
        }
        let special: Option<&mut dyn Method> = match goal.stage {
            Stage::First if goal.level.lambda() == 0.0 => {
                self.least_squares.as_mut().map(|method| method as _)
            }
            Stage::First => self.ridge.as_mut().map(|method| method as _),
            Stage::Refine => None,
            Stage::Precise if set.blocks_at(goal.level).next().is_some() => None,
            Stage::Precise => self.orthogonal.as_mut().map(|method| method as _),
        };
        Ok((Quadratic::new(&self.hessian, &self.correlations), special.unwrap_or(named)))
    }

    /// Makes the QR root of the working set, if that can be done.
    fn factor_rows(&mut self, set: &WorkingSet) -> Result<()> {
        let (data, context, width) = (&self.objective.data, &self.hessian.context, set.len());
        if self.orthogonal.is_none()
            && self.objective.is_least_squares()
            && affords_factor(data.count.min(width) + width, width, context)
            && let Some(rows) = data.rows_of(set.ids(), context)?
            && pays_to_densify(&*rows.columns, width, true)
        {
            let root = rows.root(Pick::Run(0, width), context)?;
            self.orthogonal = Some(Orthogonal { root, rounding: data.rounding(set.ids()) });
        }
        Ok(())
    }

    /// `share · u − Zβ` for each `(share, β)`, a column for each output.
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
        let (outputs, count) = (set.outputs, points.len() * set.outputs);
        let responses = match basis {
            Basis::Columns => MatRef::from_row_major_slice(response, width, outputs),
            _ => MatRef::from_column_major_slice(response, response.len() / outputs, outputs),
        };
        let mut betas = Matrix::zeros(width, count, "the slopes")?;
        let mut residuals = Matrix::zeros(responses.nrows(), count, "the residuals")?;
        for (k, &(share, beta)) in points.iter().enumerate() {
            betas
                .view_mut()
                .subcols_mut(k * outputs, outputs)
                .copy_from(MatRef::from_row_major_slice(beta, width, outputs));
            let residuals = residuals.view_mut().subcols_mut(k * outputs, outputs);
            faer::zip!(residuals, responses).for_each(|faer::unzip!(out, u)| *out = share * u);
        }
        match matrix.map(|matrix| matrix.view().get(.., ..width)) {
            Some(matrix) => multiply_in_parallel(
                residuals.view_mut(),
                -1.0,
                matrix,
                betas.view(),
                &self.hessian.context,
            )?,
            None => self.hessian.columns()?.subtract_fits(betas.view(), residuals.view_mut())?,
        }
        let total = dot(response, response);
        let explained = points.iter().enumerate().map(|(k, (_, beta))| {
            let sum = |left: &Matrix| {
                (k * outputs..(k + 1) * outputs)
                    .map(|c| dot(left.col(c), residuals.col(c)))
                    .sum::<f64>()
            };
            if basis == Basis::Columns {
                dot(beta, response) + sum(&betas)
            } else {
                total - sum(&residuals)
            }
        });
        Ok(Residuals {
            basis,
            explained: explained.map(|share| share.min(1.0)).collect(),
            matrix: residuals,
        })
    }

    /// With gradients on the working set alone, unless they are wanted on `all` columns of x.
    pub fn evaluate(
        &mut self,
        set: &WorkingSet,
        betas: &[&[f64]],
        all: bool,
    ) -> Result<Evaluation<'a>> {
        let assessment = |beta: &[f64], explained, imprecision| Assessment {
            explained,
            imprecision,
            null_deviance: 1.0,
            curvature: 1.0,
            judge: Judge::of(beta),
            intercept_gradient: 0.0,
            diverging: Vec::new(),
        };
        if !all {
            let (mut gradients, mut assessments) =
                (Matrix::zeros(set.terms.len(), betas.len(), "the gradients")?, Vec::new());
            for (k, beta) in betas.iter().enumerate() {
                gradients.col_mut(k).copy_from_slice(&self.quadratic().gradient(beta)?);
                let explained = dot(beta, &self.correlations) + dot(beta, gradients.col(k));
                let is_believed = gram_imprecision(beta) <= GRAM_IMPRECISION;
                assessments.push(assessment(
                    beta,
                    if is_believed { explained.min(1.0) } else { 0.0 },
                    0.0,
                ));
            }
            return Ok(Evaluation { assessments, derivatives: Derivatives::Gradients(gradients) });
        }
        let points: Vec<(f64, &[f64])> = betas.iter().map(|&beta| (1.0, beta)).collect();
        let Residuals { basis, matrix, explained } = self.residuals(set, &points)?;
        let imprecision = |beta| if basis == Basis::Columns { gram_imprecision(beta) } else { 0.0 };
        let assessments = betas
            .iter()
            .zip(explained)
            .map(|(beta, explained)| assessment(beta, explained, imprecision(beta)))
            .collect();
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
            _ if set.outputs == 1 => Derivatives::Gradients(matrix),
            _ => {
                let mut gradients = Matrix::zeros(set.terms.len(), betas.len(), "the gradients")?;
                for k in 0..betas.len() {
                    let mut out = MatMut::from_row_major_slice_mut(
                        gradients.col_mut(k),
                        set.len(),
                        set.outputs,
                    );
                    out.copy_from(matrix.view().subcols(k * set.outputs, set.outputs));
                }
                Derivatives::Gradients(gradients)
            }
        };
        Ok(Evaluation { assessments, derivatives })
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
