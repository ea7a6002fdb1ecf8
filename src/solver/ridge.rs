//! Ridge without bounds or unpenalised columns: a linear problem, in which λ is a shift.

use super::newton::add_outer_products;
use super::{Attempt, Batch, Method, Point, Route, Steps};
use crate::error::Result;
use crate::hessian::policy::pays_to_densify;
use crate::hessian::{Hessian, Quadratic};
use crate::linalg::kernels::dot_columns;
use crate::linalg::{Lanczos, Matrix, mirror_lower, multiply_in_parallel};
use crate::penalty::Term;
use crate::storage::Pick;

/// The longest Lanczos basis; what it leaves unsolved, the named solver refines.
const MAX_ITERATIONS: usize = 5000;
/// Dense multiply-adds that take as long as a sparse entry does in a typical basis, of 100 steps.
const KERNEL_WORK_PER_ENTRY: usize = 6400;

/// Ridge at every λ from one tridiagonalisation.
///
/// With `D = diag(m/λ)^(−1/2)`, the slopes are `D (D ZᵀZ D + λI)⁻¹ D Zᵀu`, or in the n × n form for
/// wide data `D² Zᵀ (Z D² Zᵀ + λI)⁻¹ u`. Either way, λ only shifts a fixed matrix.
pub struct Ridge {
    lanczos: Lanczos,
    /// D, over its largest entry, and that entry squared.
    scales: Vec<f64>,
    unit: f64,
    on_rows: bool,
}

impl Ridge {
    pub fn applies(terms: &[Term]) -> bool {
        terms.iter().all(|term| term.is_pinned() || term.is_unbounded() && term.l2 > 0.0)
    }

    /// `quadratic` must hold every usable column; `response` is u, if it has rows.
    pub fn new(
        quadratic: Quadratic,
        response: Option<&[f64]>,
        unit_terms: &[Term],
        smallest_lambda: f64,
    ) -> Result<Self> {
        let hessian = quadratic.hessian;
        let weight = |term: &Term| if term.is_pinned() { 0.0 } else { term.l2.recip() };
        let mut weights: Vec<f64> = unit_terms.iter().map(weight).collect();
        let unit = weights.iter().copied().fold(f64::MIN_POSITIVE, f64::max);
        weights.iter_mut().for_each(|weight| *weight /= unit);
        let scales: Vec<f64> = weights.iter().map(|weight| weight.sqrt()).collect();
        let scaled =
            |v: &[f64]| v.iter().zip(&scales).map(|(v, scale)| v * scale).collect::<Vec<f64>>();
        let (shift, every) = (smallest_lambda / unit, hessian.every());

        let response = response.filter(|response| response.len() < hessian.len());
        let lanczos = match response {
            Some(response)
                if kernel_pays(hessian, response.len()) && is_small(hessian, response.len())? =>
            {
                let n = response.len();
                let mut kernel = Matrix::zeros(n, n, "the ridge kernel")?;
                add_outer_products(hessian, every, &weights, 1.0, &mut kernel)?;
                mirror_lower(kernel.view_mut());
                Lanczos::new(response, shift, n, true, |v, out| {
                    dot_columns(&kernel, &every[..n], v, out);
                    hessian.context.check()
                })?
            }
            Some(response) => {
                let (n, direct) = (response.len(), is_small(hessian, response.len())?);
                let steps = if direct { n } else { max_steps(hessian, n) };
                Lanczos::new(response, shift, steps, direct, |v, out| {
                    let mut products = vec![0.0; hessian.len()];
                    hessian.columns()?.dots(every, v, &mut products)?;
                    out.fill(0.0);
                    hessian.columns()?.combine(every, &scaled(&scaled(&products)), out)
                })?
            }
            None => {
                let direct = hessian.gram().is_some();
                let steps = if direct { hessian.len() } else { max_steps(hessian, hessian.len()) };
                Lanczos::new(&scaled(&quadratic.linear()?), shift, steps, direct, |v, out| {
                    out.fill(0.0);
                    hessian.add_times(every, &scaled(v), out)?;
                    out.iter_mut().zip(&scales).for_each(|(out, scale)| *out *= scale);
                    hessian.context.check()
                })?
            }
        };
        Ok(Self { lanczos, scales, unit, on_rows: response.is_some() })
    }
}

impl Method for Ridge {
    fn solve(&mut self, batch: &mut Batch) -> Result<Vec<Attempt>> {
        let (hessian, goals) = (batch.quadratic.hessian, batch.untried());
        let basis = self.lanczos.basis();
        let mut coordinates = Matrix::zeros(basis.columns(), goals.len(), "the ridge solve")?;
        for (k, goal) in goals.iter().enumerate() {
            self.lanczos.coordinates(goal.level.l2 / self.unit, coordinates.col_mut(k));
        }
        let mut solutions = Matrix::zeros(basis.rows(), goals.len(), "the ridge solve")?;
        multiply_in_parallel(
            solutions.view_mut(),
            1.0,
            basis.view(),
            coordinates.view(),
            &hessian.context,
        )?;
        if self.on_rows {
            let mut products = Matrix::zeros(hessian.len(), goals.len(), "the slopes")?;
            hessian.columns()?.dots_with_many(
                Pick::Run(0, products.rows()),
                solutions.view(),
                products.view_mut(),
            )?;
            solutions = products;
        }
        let slopes = |k| {
            let unscaled = solutions.col(k).iter().zip(&self.scales);
            unscaled
                .map(|(v, scale)| if self.on_rows { v * scale * scale } else { v * scale })
                .collect()
        };
        let points = goals
            .iter()
            .enumerate()
            .map(|(k, goal)| Point::without_gradient(goal.level, slopes(k)));
        Ok(points.map(|point| Attempt::new(point, Steps::default(), Route::Ridge)).collect())
    }
}

/// Whether to form the n × n kernel, or else to go through the columns at each step.
fn kernel_pays(hessian: &Hessian, n: usize) -> bool {
    let work = n.saturating_pow(2).saturating_mul(hessian.len());
    hessian.sparse_columns().is_none_or(|z| work <= KERNEL_WORK_PER_ENTRY * z.values.len())
}

/// Whether a whole basis of `n` rows, kept orthogonal, is within reach.
fn is_small(hessian: &Hessian, n: usize) -> Result<bool> {
    Ok(pays_to_densify(hessian.columns()?, hessian.len(), false) && hessian.context.affords(n, n))
}

/// The longest Lanczos basis that the memory budget holds.
fn max_steps(hessian: &Hessian, len: usize) -> usize {
    (1..=MAX_ITERATIONS)
        .take_while(|&steps| hessian.context.affords(len, 2 * steps))
        .last()
        .unwrap_or(1)
}
