//! Ridge on wide x, for any loss (Hastie and Tibshirani, Biostatistics 5, 2004).
//!
//! With D the inverse roots of the ridge weights, the penalty on `b = D⁻¹β` is the same in every
//! direction, so b lies in the span of the rows of ZD. If `Z D² Zᵀ = U S² Uᵀ`, the ridge on the n
//! columns US has the same fits, and its slopes θ give `β = D² Zᵀ U S⁻¹ θ`.

use std::collections::VecDeque;
use std::sync::Arc;

use faer::{Mat, Side};

use super::Options;
use super::schedule::Stop;
use crate::design::Design;
use crate::error::Result;
use crate::hessian::Hessian;
use crate::linalg::Matrix;
use crate::linalg::kernels::max_abs;
use crate::model::Coefficients;
use crate::problem::Problem;
use crate::runtime::Context;
use crate::runtime::memory::{grow, require_room};
use crate::solver::{Ridge, add_outer_products};
use crate::storage::{Layout, Pick, Predictors};

const WHAT: &str = "the ridge kernel";
/// The rotation pays with this many columns per row, until the decomposition outweighs the path.
const WIDE: usize = 4;
const MOST_ROWS: usize = 1000;
/// An eigenvalue, or a row's weight, under this share of the largest is lost in rounding.
const NEGLIGIBLE: f64 = 1e-13;
/// The errors of n slopes add up in each column of x.
const AIM: f64 = 0.1;

struct Rotation<'a> {
    /// The columns that can have a slope: their numbers, themselves, and D² over its largest entry.
    usable: Vec<usize>,
    z: Hessian<'a>,
    weights: Vec<f64>,
    least_ridge: f64,
    /// U, and the diagonal of S in rising order.
    basis: Mat<f64>,
    lengths: Vec<f64>,
}

/// If x is wide enough, gives each wanted stop of a ridge path its solution as a guess, and drops the
/// others.
pub(super) fn guess_by_rotation(
    problem: &Problem,
    stops: &mut VecDeque<Stop>,
    options: &Options,
    context: &Context,
) -> Result<()> {
    let objective = &problem.objective;
    let Some(design) = objective.data.design(context) else { return Ok(()) };
    let usable = objective.columns_where(|term| !term.is_pinned());
    let (n, p) = (design.root_weights.len(), usable.len());
    let applies = Ridge::applies(&objective.terms) && stops.iter().all(|stop| stop.lambda > 0.0);
    let pays = matches!(design.x.layout(), Layout::Dense(_)) && n <= MOST_ROWS && p >= WIDE * n;
    if !(applies && pays && context.affords(p, n + 3 * problem.n_outputs() * stops.len())) {
        return Ok(());
    }
    let Some(rotation) = Rotation::new(problem, &design, usable)? else { return Ok(()) };
    let x = rotation.columns(&design.root_weights)?;
    let Some(rotated) = problem.plain_on(x, context)? else { return Ok(()) };

    // Its plain penalty gives every θ one weight, which is to be the least of the ridge weights.
    let (last, plain) = (rotated.n_columns() - 1, &rotated.objective);
    let weight = plain.terms[last].l2 / plain.data.scaling[last].multiplier.powi(2);
    let wanted = stops.iter().filter(|stop| stop.wanted.is_some());
    let lambdas: Vec<f64> =
        wanted.map(|stop| stop.lambda * (rotation.least_ridge / weight)).collect();
    if !lambdas.iter().all(|lambda| lambda.is_normal()) {
        return Ok(());
    }
    let finer = Options { solver: options.solver, eps: AIM * options.eps, ..Options::default() };
    let path = rotated.path_in(0.0, &lambdas, &finer, &context.without_progress())?;
    let guesses = rotation.undo(problem, &rotated, &path.coefficients)?;
    stops.retain(|stop| stop.wanted.is_some());
    stops.iter_mut().zip(guesses).for_each(|(stop, guess)| stop.guess = Some(guess));
    Ok(())
}

impl<'a> Rotation<'a> {
    /// `None` if the decomposition does not converge.
    fn new(
        problem: &Problem,
        design: &Arc<Design<'a>>,
        usable: Vec<usize>,
    ) -> Result<Option<Self>> {
        let (n, context) = (design.root_weights.len(), &design.context);
        let ridges = || usable.iter().map(|&j| problem.objective.terms[j].l2);
        let least_ridge = ridges().fold(f64::MAX, f64::min);
        let weights: Vec<f64> = ridges().map(|ridge| least_ridge / ridge).collect();
        let mut z = Hessian::from_columns(design.rows()?.columns, n, Some(false), context)?;
        z.push(&usable)?;
        let mut kernel = Matrix::zeros(n, n, WHAT)?;
        add_outer_products(&z, z.every(), &weights, 1.0, &mut kernel)?;

        require_room(4 * n * n, WHAT)?;
        let decompose = move || kernel.view().self_adjoint_eigen(Side::Lower);
        let Ok(eigen) = context.detach(4 * n.pow(3), decompose)? else { return Ok(None) };
        let squares = eigen.S().column_vector();
        let kept = squares.iter().filter(|&&square| square > NEGLIGIBLE * squares[n - 1]);
        let lengths: Vec<f64> = kept.map(|square| square.sqrt()).collect();
        let basis = eigen.U().get(.., n - lengths.len()..).to_owned();
        Ok(Some(Self { usable, z, weights, least_ridge, basis, lengths }))
    }

    /// US as raw columns: without the `roots` of the rows' weights.
    fn columns(&self, roots: &[f64]) -> Result<Predictors<'static>> {
        let least = NEGLIGIBLE.sqrt() * max_abs(roots);
        let entry = |i: usize, j: usize| match roots[i] > least {
            true => self.basis[(i, j)] * self.lengths[j] / roots[i],
            false => 0.0,
        };
        let x = Mat::from_fn(roots.len(), self.lengths.len(), entry);
        Ok(Predictors::owning(Matrix::copy_of(x.as_ref(), WHAT)?))
    }

    /// The `models` of the `rotated` problem, as standardised slopes and intercepts of `problem`.
    fn undo(
        &self,
        problem: &Problem,
        rotated: &Problem,
        models: &Coefficients,
    ) -> Result<Vec<Vec<(usize, f64)>>> {
        let (outputs, scaling) = (problem.n_outputs(), &rotated.objective.data.scaling);
        // S⁻¹θ, with a column for each output of each model.
        let mut thetas = Mat::zeros(self.lengths.len(), models.len() * outputs);
        let mut intercepts = vec![Vec::new(); models.len()];
        for (model, intercepts) in intercepts.iter_mut().enumerate() {
            for (k, theta) in rotated.standardised_model(models, model) {
                let (j, output) = (k / outputs, k % outputs);
                match self.lengths.get(j) {
                    Some(length) => {
                        thetas[(j, model * outputs + output)] =
                            theta * scaling[j].multiplier / length
                    }
                    None => intercepts.push((problem.n_columns() * outputs + output, theta)),
                }
            }
        }
        let (p, duals) = (self.usable.len(), &self.basis * thetas);
        let mut dots = Matrix::zeros(p, duals.ncols(), "the slopes")?;
        self.z.columns()?.dots_with_many(Pick::Run(0, p), duals.as_ref(), dots.view_mut())?;
        let guess = |(model, intercepts): (usize, Vec<(usize, f64)>)| {
            let mut guess = Vec::new();
            grow(&mut guess, p * outputs + intercepts.len(), "the slopes")?;
            for (place, (&j, weight)) in self.usable.iter().zip(&self.weights).enumerate() {
                let slope = |output: usize| weight * dots.col(model * outputs + output)[place];
                guess.extend((0..outputs).map(|output| (j * outputs + output, slope(output))));
            }
            guess.extend(intercepts);
            Ok(guess)
        };
        intercepts.into_iter().enumerate().map(guess).collect()
    }
}
