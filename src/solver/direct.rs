//! Ridge and least squares without bounds: linear problems, solved by factorisation.

use faer::reborrow::ReborrowMut;

use super::newton::add_outer_products;
use crate::design::Pick;
use crate::error::Result;
use crate::linalg::kernels::dot_columns;
use crate::linalg::{
    Lanczos, Matrix, conjugate_gradients, minimum_norm, mirror_lower, multiply_in_parallel,
    reserve, triangular_root,
};
use crate::penalty::Level;
use crate::problem::Problem;
use crate::working_set::WorkingSet;

/// Multiply-adds beyond which sparse columns are not worth making dense for a factorisation.
const MAX_DENSIFIED_WORK: usize = 1 << 32;
const MAX_ITERATIONS: usize = 5000;

/// Ridge at every λ from one tridiagonalisation.
///
/// With `D = diag(m/λ)^(−1/2)`, the slopes are `D (D ZᵀZ D + λI)⁻¹ D Zᵀu`, or in the dual form for
/// wide data `D² Zᵀ (Z D² Zᵀ + λI)⁻¹ u`. Either way, λ only shifts a fixed matrix.
pub struct Ridge {
    lanczos: Lanczos,
    /// D, over its largest entry, and that entry squared.
    scales: Vec<f64>,
    unit: f64,
    dual: bool,
}

impl Ridge {
    pub fn applies(problem: &Problem) -> bool {
        problem.terms.iter().all(|term| term.is_pinned() || term.is_unbounded() && term.l2 > 0.0)
    }

    /// `set` must hold every usable column.
    pub fn new(set: &WorkingSet, smallest_lambda: f64) -> Result<Self> {
        let weights =
            set.terms(Level { l1: 0.0, l2: 1.0 }).into_iter().map(|term| match term.is_pinned() {
                true => 0.0,
                false => term.l2.recip(),
            });
        let mut weights: Vec<f64> = weights.collect();
        let unit = weights.iter().copied().fold(f64::MIN_POSITIVE, f64::max);
        weights.iter_mut().for_each(|weight| *weight /= unit);
        let scales: Vec<f64> = weights.iter().map(|weight| weight.sqrt()).collect();
        let scaled =
            |v: &[f64]| v.iter().zip(&scales).map(|(v, scale)| v * scale).collect::<Vec<f64>>();
        let (shift, every) = (smallest_lambda / unit, set.every());

        let rows = set.rows().ok().filter(|rows| rows.response.len() < set.len());
        let lanczos = match rows {
            Some(rows)
                if is_dense_enough(set)?
                    && set.context.affords(rows.response.len(), rows.response.len()) =>
            {
                let n = rows.response.len();
                let mut kernel = Matrix::zeros(n, n, "the ridge kernel")?;
                add_outer_products(set, every, &weights, 1.0, &mut kernel)?;
                mirror_lower(kernel.view_mut());
                Lanczos::new(&rows.response, shift, n, true, |v, out| {
                    dot_columns(&kernel, &every[..n], v, out);
                    set.context.check()
                })?
            }
            Some(rows) => Lanczos::new(
                &rows.response,
                shift,
                max_steps(set, rows.response.len()),
                false,
                |v, out| {
                    let mut products = vec![0.0; set.len()];
                    rows.columns.dots(every, v, &mut products)?;
                    out.fill(0.0);
                    rows.columns.combine(every, &scaled(&scaled(&products)), out)
                },
            )?,
            None => {
                let direct = set.gram().is_some();
                let steps = if direct { set.len() } else { max_steps(set, set.len()) };
                Lanczos::new(&scaled(set.correlations()), shift, steps, direct, |v, out| {
                    out.fill(0.0);
                    set.add_gram_times(every, &scaled(v), out)?;
                    out.iter_mut().zip(&scales).for_each(|(out, scale)| *out *= scale);
                    set.context.check()
                })?
            }
        };
        Ok(Self { lanczos, scales, unit, dual: rows.is_some() })
    }

    /// The slopes at each of `levels`.
    pub fn solve(&self, set: &WorkingSet, levels: &[Level]) -> Result<Vec<Vec<f64>>> {
        let basis = self.lanczos.basis();
        let mut coordinates = Matrix::zeros(basis.columns(), levels.len(), "the ridge solve")?;
        for (k, level) in levels.iter().enumerate() {
            self.lanczos.coordinates(level.l2 / self.unit, coordinates.col_mut(k));
        }
        let mut solutions = Matrix::zeros(basis.rows(), levels.len(), "the ridge solve")?;
        multiply_in_parallel(
            solutions.view_mut(),
            1.0,
            basis.view(),
            coordinates.view(),
            &set.context,
        )?;
        if self.dual {
            let mut products = Matrix::zeros(set.len(), levels.len(), "the slopes")?;
            set.rows()?.columns.dots_with_many(&solutions, &mut products)?;
            solutions = products;
        }
        let slopes = |k| {
            let unscaled = solutions.col(k).iter().zip(&self.scales);
            unscaled
                .map(|(v, scale)| if self.dual { v * scale * scale } else { v * scale })
                .collect()
        };
        Ok((0..levels.len()).map(slopes).collect())
    }
}

/// The longest Lanczos basis that the memory budget holds.
fn max_steps(set: &WorkingSet, len: usize) -> usize {
    (1..=MAX_ITERATIONS)
        .take_while(|&steps| set.context.affords(len, 2 * steps))
        .last()
        .unwrap_or(1)
}

fn is_dense_enough(set: &WorkingSet) -> Result<bool> {
    let rows = set.rows()?;
    let (n, p) = (rows.response.len(), set.len());
    let work = n.saturating_mul(p).saturating_mul(n.min(p));
    Ok(rows.columns.sparse_entries(set.every()).is_none() || work <= MAX_DENSIFIED_WORK)
}

pub fn least_squares_applies(problem: &Problem) -> bool {
    problem.terms.iter().all(|term| term.is_pinned() || term.is_unbounded())
}

/// The least squares slopes of minimum norm, as `(column, slope)`.
///
/// It goes back to the rows of x if there are any: a Gram matrix has lost half the digits that
/// decide the rank.
pub fn least_squares(
    problem: &Problem,
    context: &crate::runtime::Context,
) -> Result<Vec<(usize, f64)>> {
    let design = problem.design(&context.without_copies());
    let mut set = WorkingSet::new(problem, design.as_ref(), Some(false), context)?;
    set.admit_all()?;
    set.provide_rows()?;
    let (rows, terms) = (set.rows()?, &problem.terms);
    let usable: Vec<usize> =
        set.every().iter().copied().filter(|&k| !terms[set.ids()[k]].is_pinned()).collect();
    let scales: Vec<f64> = usable.iter().map(|&k| problem.norm_unit(set.ids()[k])).collect();
    let (n, p) = (rows.response.len(), usable.len());

    let slopes = if p > 0 && is_dense_enough(&set)? && context.affords(n.min(p), p) {
        let fill = |range: std::ops::Range<usize>, mut out: faer::MatMut<f64>| {
            out.rb_mut()
                .col_mut(p)
                .copy_from(faer::ColRef::from_slice(&rows.response[range.clone()]));
            rows.columns.read(range, Pick::List(&usable), out.get_mut(.., ..p))
        };
        let root = triangular_root((n, p + 1), fill, context)?;
        let negligible = if design.is_some() { 1e-13 * (p as f64).sqrt() } else { 1e-6 };
        reserve(6 * n.min(p) * p, "the least squares factorisation")?;
        context.detach(8 * n.min(p).pow(2) * p, move || {
            minimum_norm(root.view(), &scales, negligible)
        })?
    } else {
        // From 0, conjugate gradients stay in the range of the preconditioned ZᵀZ: minimum norm.
        let largest = scales.iter().copied().fold(0.0, f64::max);
        let precondition = |v: &mut [f64]| {
            v.iter_mut().zip(&scales).for_each(|(v, s)| *v *= (s / largest).powi(2))
        };
        let rhs: Vec<f64> = usable.iter().map(|&k| set.correlations()[k]).collect();
        let apply = |v: &[f64], _: &[f64], out: &mut [f64]| {
            set.gram_times_by_rows(&usable, &usable, v, out)
        };
        conjugate_gradients(&rhs, 1e-13, MAX_ITERATIONS, precondition, apply)?.solution
    };
    Ok(usable.iter().map(|&k| set.ids()[k]).zip(slopes).collect())
}
