//! The system in its n × n form, `I + Z_A diag(m)⁻¹ Z_Aᵀ`, for more active columns than rows.
//!
//! Along a path m only rescales, so the sum over A is kept and changed by the columns that come
//! and go. Its factor is not updated: it preconditions until a new one has paid for itself.

use super::{ALWAYS_FACTOR, DEPENDENT, Solved, System, factoring_cost};
use crate::error::{Error, Result};
use crate::hessian::Hessian;
use crate::linalg::kernels::symmetric_product;
use crate::linalg::{Cholesky, Matrix, add_gram, conjugate_gradients};
use crate::runtime::pieces;
use crate::storage::Pick;

/// Columns that are made dense at one time.
const PANEL: usize = 256;
/// The form divides by m. A floor this far below the other weights damps the step only a little,
/// and the caller's next round takes the rest. The sum's rounding sets another, per column in it.
const RELATIVE_FLOOR: f64 = 1e-6;
const FLOOR_PER_COLUMN: f64 = DEPENDENT / 16.0;
/// The error on the rows reaches the slopes amplified, so it gets this share of the tolerance.
const TOLERANCE_SHARE: f64 = 0.25;
/// Iterations that are as cheap as a direct solve with a fresh factor.
const FRESH_ITERATIONS: usize = 3;
/// Weights that agree this closely differ by rounding.
const SAME_WEIGHT: f64 = 1e-14;

pub struct RowSpace {
    /// The lower triangle of `Σ weights[k] · Zₖ Zₖᵀ`; the system's matrix is `I + scale · sum`.
    sum: Matrix,
    weights: Vec<f64>,
    scale: f64,
    /// The weight taken out of the sum since it was built, which rounding errors grow with.
    removed: f64,
    factor: Cholesky,
    fresh: bool,
    /// Iterations that a fresh factor would have saved.
    wasted: usize,
}

/// Adds `sign · Σ weights[i] · Zₖ Zₖᵀ`, over `k = at[i]`, to the lower triangle of `sum`.
pub fn add_outer_products(
    hessian: &Hessian,
    at: &[usize],
    weights: &[f64],
    sign: f64,
    sum: &mut Matrix,
) -> Result<()> {
    let (n, width) = (sum.rows(), at.len().min(PANEL));
    let mut panel = Matrix::zeros(n, width, "a block of x")?;
    pieces(0..at.len(), width).try_for_each(|part| {
        panel.resize(n, part.len())?;
        hessian.columns()?.read(0..n, Pick::List(&at[part.clone()]), panel.view_mut())?;
        for (k, weight) in weights[part].iter().enumerate() {
            let root = weight.sqrt();
            panel.col_mut(k).iter_mut().for_each(|z| *z *= root);
        }
        add_gram(sum.view_mut(), sign, panel.view().transpose(), &hessian.context)
    })
}

impl RowSpace {
    pub fn new(n: usize) -> Result<Self> {
        let (sum, factor) = (Matrix::zeros(n, n, "the n x n Newton matrix")?, Cholesky::new()?);
        Ok(Self {
            sum,
            weights: Vec::new(),
            scale: 1.0,
            removed: 0.0,
            factor,
            fresh: false,
            wasted: 0,
        })
    }

    /// Solves the system on the slopes by Woodbury's identity.
    pub fn solve(&mut self, system: System, rhs: &[f64], tolerance: f64) -> Result<Solved> {
        let least = system
            .ridges
            .iter()
            .copied()
            .filter(|&ridge| ridge > 0.0)
            .reduce(f64::min)
            .unwrap_or(0.0);
        let floor =
            (RELATIVE_FLOOR * least).max(FLOOR_PER_COLUMN * rhs.len().next_power_of_two() as f64);
        let ridges: Vec<f64> = system.ridges.iter().map(|ridge| ridge.max(floor)).collect();

        let (columns, n) = (system.hessian.columns()?, self.sum.rows());
        let mut solution: Vec<f64> = rhs.iter().zip(&ridges).map(|(r, ridge)| r / ridge).collect();
        let mut combined = vec![0.0; n];
        columns.combine(system.active, &solution, &mut combined)?;
        let (fit, iterations) = self.solve_on_rows(
            System { ridges: &ridges, ..system },
            &combined,
            TOLERANCE_SHARE * tolerance,
        )?;
        columns.dots(system.active, &fit, &mut solution)?;
        solution.iter_mut().zip(rhs).zip(&ridges).for_each(|((d, r), ridge)| *d = (r - *d) / ridge);
        Ok(Solved { direction: solution, curvature: None, iterations })
    }

    pub fn solve_on_rows(
        &mut self,
        system: System,
        rhs: &[f64],
        tolerance: f64,
    ) -> Result<(Vec<f64>, usize)> {
        self.follow(system)?;
        let (n, cost) = (rhs.len(), factoring_cost(rhs.len()) / 2);
        let mut iterations = 1;
        if !self.fresh
            && tolerance > 0.0
            && n > 2 * ALWAYS_FACTOR
            && self.factor.len() == n
            && self.wasted < cost
        {
            let apply = |v: &[f64], _: &[f64], out: &mut [f64]| {
                symmetric_product(&self.sum, v, out);
                out.iter_mut().zip(v).for_each(|(out, v)| *out = v + self.scale * *out);
                system.hessian.context.check()
            };
            let outcome =
                conjugate_gradients(rhs, tolerance, cost, |v| self.factor.solve(v), apply)?;
            self.wasted += outcome.iterations.saturating_sub(FRESH_ITERATIONS);
            if outcome.converged {
                return Ok((outcome.solution, outcome.iterations));
            }
            iterations += outcome.iterations;
        }
        if !self.fresh {
            self.refactor(system)?;
        }
        let mut solution = rhs.to_vec();
        self.factor.solve(&mut solution);
        Ok((solution, iterations))
    }

    /// Brings `sum` and `scale` to the system's columns and ridge weights.
    fn follow(&mut self, system: System) -> Result<()> {
        let System { hessian, active, ridges } = system;
        self.weights.resize(hessian.len(), 0.0);
        let kept = || active.iter().zip(ridges).filter(|&(&k, _)| self.weights[k] > 0.0);
        let scale = kept().next().map(|(&k, ridge)| (ridge * self.weights[k]).recip());
        let scale = scale.filter(|scale| {
            kept().all(|(&k, ridge)| (scale * ridge * self.weights[k] - 1.0).abs() < SAME_WEIGHT)
        });

        let mut leaving = self.weights.clone();
        active.iter().for_each(|&k| leaving[k] = 0.0);
        let (mut gone, gone_weights): (Vec<usize>, Vec<f64>) =
            leaving.into_iter().enumerate().filter(|entry| entry.1 > 0.0).unzip();
        self.removed += gone_weights.iter().sum::<f64>();

        let scale = match scale {
            Some(scale) if self.removed <= kept().map(|(&k, _)| self.weights[k]).sum() => scale,
            _ => {
                self.sum.data_mut().fill(0.0);
                self.weights.fill(0.0);
                self.removed = 0.0;
                gone.clear();
                1.0
            }
        };
        add_outer_products(hessian, &gone, &gone_weights, -1.0, &mut self.sum)?;
        gone.iter().for_each(|&k| self.weights[k] = 0.0);

        let new = active.iter().zip(ridges).filter(|&(&k, _)| self.weights[k] == 0.0);
        let (new, new_weights): (Vec<usize>, Vec<f64>) =
            new.map(|(&k, ridge)| (k, (scale * ridge).recip())).unzip();
        add_outer_products(hessian, &new, &new_weights, 1.0, &mut self.sum)?;
        new.iter().zip(new_weights).for_each(|(&k, weight)| self.weights[k] = weight);

        self.fresh &=
            new.is_empty() && gone.is_empty() && (scale / self.scale - 1.0).abs() < SAME_WEIGHT;
        self.scale = scale;
        Ok(())
    }

    fn refactor(&mut self, system: System) -> Result<()> {
        // Rounding in a huge sum can outweigh the identity; then a larger multiple stands in for it.
        for identity in (0..=f64::DIGITS as i32).map(|power| 10f64.powi(power)) {
            self.factor.truncate(0)?;
            let fill = |rows: std::ops::Range<usize>,
                        columns: std::ops::Range<usize>,
                        mut out: faer::MatMut<f64>| {
                let diagonal = rows == columns;
                let (sum, lower) = (self.sum.view(), rows.start >= columns.start);
                let block =
                    if lower { sum.get(rows, columns) } else { sum.get(columns, rows).transpose() };
                faer::zip!(out.as_mut(), block)
                    .for_each(|faer::unzip!(out, sum)| *out = self.scale * sum);
                if diagonal {
                    out.diagonal_mut()
                        .column_vector_mut()
                        .iter_mut()
                        .for_each(|entry| *entry += identity);
                }
                Ok(())
            };
            if self.factor.append(self.sum.rows(), fill, &system.hessian.context)? {
                (self.fresh, self.wasted) = (true, 0);
                return Ok(());
            }
        }
        Err(Error::Invalid("the scales of x and the penalty are too far apart for float64".into()))
    }
}
