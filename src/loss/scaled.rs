//! A loss in the solvers' units, in which it looks like squared error at the null model: there the
//! residuals have length 1 and the mean curvature is 1.
//!
//! With s and h their true values, `η = offset + (s/h)(b₀ + Zβ/√ω)`, and the loss is over `s²/h`.

use std::ops::{AddAssign, Range};

use super::{Coupling, Family, Loss};
use crate::design::{Data, Observations};
use crate::error::{Error, Result};
use crate::linalg::kernels::{dot, vectorized};
use crate::runtime::Context;

/// A null model's curvature counts as at least this much per residual, in the loss's own unit.
const LEAST_CURVATURE: f64 = 0.01;
/// Sweeps over the intercepts of several classes. Only offsets call for a second.
const MOST_SWEEPS: usize = 50;
/// A step of an intercept, in the loss's own unit, after which a Newton step leaves only rounding.
const SETTLED: f64 = 1e-9;
/// Enough doublings and halvings to cross the range of float64.
const MOST_BRACKETS: usize = 2200;

pub struct ScaledLoss {
    loss: Box<dyn Loss>,
    pub outputs: usize,
    offset: Option<Vec<f64>>,
    /// √ω, and its inverse or 0.
    roots: Vec<f64>,
    inverse_roots: Vec<f64>,
    /// s and h
    pub residual_unit: f64,
    pub curvature_unit: f64,
    /// The best intercepts without slopes, if there are intercepts, and the loss that they leave.
    pub null_intercepts: Vec<f64>,
    pub null_loss: f64,
    /// The root mean square of the offset.
    pub offset_size: f64,
    /// Whether the null model fits to within rounding.
    pub is_fitted_already: bool,
}

/// Weighted sums over rows and outputs.
#[derive(Clone, Default)]
pub struct Sums {
    pub loss: f64,
    pub residual_squares: f64,
    pub curvature: f64,
    pub curvature_squares: f64,
    /// For each output: minus the derivative in its intercept.
    pub residuals: Vec<f64>,
}

impl AddAssign<&Sums> for Sums {
    fn add_assign(&mut self, other: &Self) {
        self.loss += other.loss;
        self.residual_squares += other.residual_squares;
        self.curvature += other.curvature;
        self.curvature_squares += other.curvature_squares;
        self.residuals.resize(other.residuals.len(), 0.0);
        self.residuals.iter_mut().zip(&other.residuals).for_each(|(sum, term)| *sum += term);
    }
}

impl ScaledLoss {
    pub fn new(family: Family, data: &Data, intercept: bool, context: &Context) -> Result<Self> {
        let (outputs, form, rows) = (family.outputs(data)?, family.form(), &data.rows);
        let start = form.start(rows)?;
        let roots: Vec<f64> = rows.shares().into_iter().map(f64::sqrt).collect();
        let mut this = Self {
            loss: form.loss(rows),
            outputs,
            offset: counted_offset(rows),
            inverse_roots: roots
                .iter()
                .map(|&root| if root > 0.0 { root.recip() } else { 0.0 })
                .collect(),
            roots,
            residual_unit: 1.0,
            curvature_unit: 1.0,
            null_intercepts: if intercept { start } else { Vec::new() },
            null_loss: 0.0,
            offset_size: 0.0,
            is_fitted_already: false,
        };
        if let Some(offset) = &this.offset {
            let weighted =
                offset.iter().zip(this.roots.iter().cycle()).map(|(o, root)| (o * root).powi(2));
            this.offset_size = weighted.sum::<f64>().sqrt();
        }
        this.fit_intercepts(context)?;
        this.choose_units()?;
        Ok(this)
    }

    /// The change of η that counts as 1.
    pub fn eta_unit(&self) -> f64 {
        self.residual_unit / self.curvature_unit
    }

    /// The change of `b₀ + Zβ/√ω` over which the curvature changes much.
    pub fn reach(&self) -> f64 {
        self.loss.unit() / self.eta_unit()
    }

    pub fn couples_rows(&self) -> bool {
        self.loss.couples_rows()
    }

    pub fn can_diverge(&self) -> bool {
        self.loss.can_diverge()
    }

    pub fn inverse_roots(&self) -> &[f64] {
        &self.inverse_roots
    }

    /// Overwrites `Zβ` on `rows` with `√ω ∘ residuals`, and `curvature` with theirs.
    pub fn respond(
        &self,
        rows: Range<usize>,
        intercepts: &[f64],
        fits: &mut [f64],
        curvature: &mut [f64],
    ) -> Sums {
        self.to_eta(rows.clone(), intercepts, fits);
        let (len, roots) = (rows.len(), &self.roots[rows.clone()]);
        let loss = self.loss.evaluate(rows, fits, curvature) / self.residual_unit / self.eta_unit();
        let mut sums = Sums { loss, ..Sums::default() };
        let (per_residual, per_curvature) =
            (self.residual_unit.recip(), self.curvature_unit.recip());
        let mut weighted = vec![0.0; len];
        for (residuals, curvature) in fits.chunks_mut(len).zip(curvature.chunks_mut(len)) {
            vectorized(
                #[inline(always)]
                || {
                    for (((r, h), out), root) in
                        residuals.iter_mut().zip(curvature).zip(&mut weighted).zip(roots)
                    {
                        (*r, *h) = (*r * per_residual * root, *h * per_curvature);
                        *out = *h * root;
                    }
                },
            );
            sums.residuals.push(dot(residuals, roots));
            sums.residual_squares += dot(residuals, residuals);
            sums.curvature += dot(&weighted, roots);
            sums.curvature_squares += dot(&weighted, &weighted);
        }
        sums
    }

    /// Like `respond` on all rows, for the Hessian there, plus `damping` over its leeway in every row.
    pub fn curvature(&self, intercepts: &[f64], fits: &mut [f64], damping: f64) -> Curvature<'_> {
        let (n, mut eta) = (self.roots.len(), fits.to_vec());
        self.to_eta(0..n, intercepts, &mut eta);
        let (coupling, mut diagonal) = (self.loss.coupling(&eta), eta.clone());
        self.respond(0..n, intercepts, fits, &mut diagonal);
        let rows = diagonal.iter_mut().zip(eta).zip((0..n).cycle());
        rows.for_each(|((h, eta), row)| *h += damping / self.loss.leeway(row, eta));
        Curvature { loss: self, diagonal, coupling, damping }
    }

    fn to_eta(&self, rows: Range<usize>, intercepts: &[f64], fits: &mut [f64]) {
        let (n, unit) = (self.roots.len(), self.eta_unit());
        for (k, fits) in fits.chunks_mut(rows.len()).enumerate() {
            let intercept = intercepts.get(k).copied().unwrap_or(0.0);
            let offset = self.offset.as_ref().map(|offset| &offset[k * n..][rows.clone()]);
            vectorized(
                #[inline(always)]
                || {
                    for (fit, &inverse) in fits.iter_mut().zip(&self.inverse_roots[rows.clone()]) {
                        let eta = unit * (*fit * inverse + intercept);
                        *fit = if inverse > 0.0 { eta } else { 0.0 };
                    }
                    fits.iter_mut()
                        .zip(offset.unwrap_or_default())
                        .for_each(|(fit, offset)| *fit += offset);
                },
            );
        }
    }

    /// The sums at the null intercepts, and the curvature in each of them.
    fn at_null(&self) -> (Sums, Vec<f64>) {
        let n = self.roots.len();
        let [mut fits, mut curvature] = [(); 2].map(|()| vec![0.0; n * self.outputs]);
        let sums = self.respond(0..n, &self.null_intercepts, &mut fits, &mut curvature);
        let mean = |h: &[f64]| h.iter().zip(&self.roots).map(|(h, root)| h * root * root).sum();
        (sums, curvature.chunks(n).map(mean).collect())
    }

    fn fit_intercepts(&mut self, context: &Context) -> Result<()> {
        for _ in 0..MOST_SWEEPS {
            let before = self.null_intercepts.clone();
            (0..before.len()).try_for_each(|k| self.fit_intercept(k, context))?;
            let settled =
                |(new, old): (&f64, &f64)| (new - old).abs() <= SETTLED * self.loss.unit();
            if before.len() < 2 || self.null_intercepts.iter().zip(&before).all(settled) {
                break;
            }
        }
        Ok(())
    }

    /// Newton's method on a falling function, with steps that double until they bracket its root,
    /// and bisection wherever Newton's are slow.
    fn fit_intercept(&mut self, k: usize, context: &Context) -> Result<()> {
        let (mut low, mut high) = (f64::NEG_INFINITY, f64::INFINITY);
        let (mut stride, mut last) = (self.loss.unit(), f64::INFINITY);
        for _ in 0..MOST_BRACKETS {
            context.check()?;
            let ((sums, curvatures), at) = (self.at_null(), self.null_intercepts[k]);
            let residual = sums.residuals[k];
            *(if residual > 0.0 { &mut low } else { &mut high }) = at;
            let newton = if residual == 0.0 { 0.0 } else { residual / curvatures[k] };
            let is_quick = newton.abs() <= last.min(2.0 * stride) / 2.0;
            let step = if is_quick && (low..=high).contains(&(at + newton)) {
                newton
            } else if (high - low).is_finite() {
                low.midpoint(high) - at
            } else {
                stride *= 2.0;
                if residual > 0.0 { stride } else { -stride }
            };
            self.null_intercepts[k] += step;
            last = step.abs();
            if last
                <= (SETTLED * self.loss.unit().min(sums.residual_squares.sqrt() / curvatures[k]))
                    .max(f64::EPSILON * at.abs())
            {
                break;
            }
        }
        Ok(())
    }

    fn choose_units(&mut self) -> Result<()> {
        let (sums, _) = self.at_null();
        let (residual, curvature) =
            (sums.residual_squares.sqrt(), sums.curvature / self.outputs as f64);
        if !(sums.loss + residual + curvature).is_finite() {
            let argument = if self.offset.is_some() { "y, with its offset," } else { "y" };
            return Err(Error::Scale { argument, column: None, too_large: true });
        }
        let size = self.null_intercepts.iter().map(|b| b.abs()).sum::<f64>() + self.offset_size;
        let rounding = 16.0
            * f64::EPSILON
            * curvature
            * (size + self.loss.unit().min(size.max(residual / curvature)));
        self.is_fitted_already = residual == 0.0 || residual <= rounding;
        if !self.is_fitted_already {
            self.residual_unit = residual;
            self.curvature_unit = curvature.max(LEAST_CURVATURE * residual / self.loss.unit());
        }
        let unit = self.eta_unit();
        self.null_loss = if self.is_fitted_already { 0.0 } else { sums.loss / residual / unit };
        self.null_intercepts.iter_mut().for_each(|intercept| *intercept /= unit);
        self.offset_size /= unit;
        Ok(())
    }
}

/// The offset, with 0 in the rows of weight 0.
fn counted_offset(rows: &Observations) -> Option<Vec<f64>> {
    let offset = rows.offset.as_ref()?.iter().zip((0..rows.len).cycle());
    Some(offset.map(|(&offset, i)| if rows.weight(i) > 0.0 { offset } else { 0.0 }).collect())
}

/// The Hessian of a scaled loss in `Zβ`, at one point.
pub struct Curvature<'l> {
    loss: &'l ScaledLoss,
    /// All of it, unless it is coupled; then a bound on its diagonal.
    pub diagonal: Vec<f64>,
    coupling: Option<Box<dyn Coupling + 'l>>,
    damping: f64,
}

impl Curvature<'_> {
    pub fn is_coupled(&self) -> bool {
        self.coupling.is_some()
    }

    /// Multiplies `fits` by the Hessian.
    pub fn apply(&self, fits: &mut [f64]) {
        let ScaledLoss { roots, inverse_roots, curvature_unit, .. } = self.loss;
        let Some(coupling) = &self.coupling else {
            return fits.iter_mut().zip(&self.diagonal).for_each(|(fit, h)| *fit *= h);
        };
        let (n, mut change, unit) = (roots.len(), fits.to_vec(), curvature_unit.recip());
        vectorized(
            #[inline(always)]
            || {
                for change in change.chunks_mut(n) {
                    change
                        .iter_mut()
                        .zip(inverse_roots)
                        .for_each(|(change, inverse)| *change *= inverse);
                }
                coupling.apply(&mut change);
                for (fits, change) in fits.chunks_mut(n).zip(change.chunks(n)) {
                    for ((fit, change), root) in fits.iter_mut().zip(change).zip(roots) {
                        *fit = *fit * self.damping + change * root * unit;
                    }
                }
            },
        );
    }
}
