//! Telling columns that depend on others exactly, such as a full set of dummies, from those that
//! nearly do. A Gram matrix finds the suspects, but has too few digits to tell: the rows decide.

use super::Hessian;
use crate::design::Rows;
use crate::error::Result;
use crate::linalg::kernels::{axpy, dot};
use crate::linalg::{LANES, Matrix, PivotedCholesky, mirror_lower};
use crate::storage::Pick;

const WHAT: &str = "the check for collinear columns";
/// A squared pivot above this has several right digits; one below it makes a suspect.
const TRUSTED_PIVOT: f64 = 1e-10;
/// Each refinement of a suspect's regression on the others gains at least those digits.
const REFINEMENTS: usize = 3;

/// How some columns depend on each other. They are numbered by their position among themselves.
pub struct Dependence {
    /// Each redundant column, with a combination w that has 1 there and `Zw = 0`.
    pub exact: Vec<(usize, Vec<f64>)>,
    /// About the least eigenvalue of the Hessian without those; 0 if it is too small to tell.
    pub curvature: f64,
}

impl Dependence {
    /// `rounding` is how far rounding can have moved each column at `places`, and `rows` gives just
    /// those columns. `None` if rows were needed, and there are none.
    pub fn of<'r>(
        hessian: &Hessian,
        places: &[usize],
        rounding: &[f64],
        rows: impl FnOnce() -> Result<Option<Rows<'r>>>,
    ) -> Result<Option<Self>> {
        let size = places.len();
        let mut gram = Matrix::zeros(size, size, WHAT)?;
        hessian.block(places, places, gram.view_mut())?;
        mirror_lower(gram.view_mut());
        let copy = Matrix::copy_of(gram.view(), WHAT)?;
        let factor = PivotedCholesky::new(copy, TRUSTED_PIVOT, &hessian.context)?;
        let mut found = Self { exact: Vec::new(), curvature: factor.least_pivot() };
        let suspects = factor.split().1;
        if suspects.is_empty() {
            return Ok(Some(found));
        }
        let Some(rows) = rows()? else { return Ok(None) };
        let noise =
            |w: &[f64]| w.iter().zip(rounding).map(|(w, r)| (w * r).powi(2)).sum::<f64>().sqrt();

        for suspects in suspects.chunks(LANES) {
            let [mut combinations, mut corrections] = [
                Matrix::zeros(size, suspects.len(), WHAT)?,
                Matrix::zeros(size, suspects.len(), WHAT)?,
            ];
            for (k, &j) in suspects.iter().enumerate() {
                combinations.col_mut(k)[j] = 1.0;
                axpy(-1.0, gram.col(j), corrections.col_mut(k));
            }
            let mut is_exact = vec![false; suspects.len()];
            for _ in 0..REFINEMENTS {
                factor.solve(corrections.view_mut());
                axpy(1.0, corrections.data(), combinations.data_mut());
                let mut left = Matrix::zeros(rows.len(), suspects.len(), WHAT)?;
                rows.columns.subtract_fits(combinations.view(), left.view_mut())?;
                for (k, is_exact) in is_exact.iter_mut().enumerate() {
                    *is_exact = dot(left.col(k), left.col(k)).sqrt() <= noise(combinations.col(k));
                }
                if !is_exact.contains(&false) {
                    break;
                }
                corrections.data_mut().fill(0.0);
                rows.columns.dots_with_many(
                    Pick::Run(0, size),
                    left.view(),
                    corrections.view_mut(),
                )?;
            }
            for (k, &j) in suspects.iter().enumerate().filter(|&(k, _)| is_exact[k]) {
                let uncertainty = noise(combinations.col(k)) / factor.least_pivot().sqrt();
                let significant = |&w: &f64| if w.abs() > uncertainty.min(0.5) { w } else { 0.0 };
                found.exact.push((j, combinations.col(k).iter().map(significant).collect()));
            }
        }
        if found.exact.len() < suspects.len() {
            found.curvature = 0.0;
        }
        Ok(Some(found))
    }
}
