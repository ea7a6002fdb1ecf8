//! The model's square root from a QR factorisation, for nearly collinear columns.
//!
//! With `Z = QR`, the Hessian is `RᵀMR`, where M is the Hessian on Q. All the collinearity is in R,
//! which is never squared; M is as well conditioned as the loss itself.

use std::sync::Arc;

use faer::{Mat, MatRef};

use super::iterate::{Iterate, Surface};
use super::model::eliminate_intercepts;
use crate::design::{Columns, DenseColumns};
use crate::error::{Error, Result};
use crate::hessian::Coupled;
use crate::hessian::policy::affords_factor;
use crate::linalg::kernels::axpy;
use crate::linalg::{Matrix, PivotedCholesky, mirror_lower, multiply};
use crate::restricted::WorkingSet;
use crate::runtime::memory::require_room;
use crate::storage::Pick;

const WHAT: &str = "a QR factorisation";
/// A squared pivot of M under this share of the mean curvature is rounding, and so is a dependence
/// that holds this closely.
pub const NEGLIGIBLE_PIVOT: f64 = 1e-13;

/// `[T t]`, where `TᵀT` is the Hessian `at` a point and `Tᵀt` the gradient, on all slopes of the
/// working set, with the intercepts eliminated. `None` if it would not fit the memory budget.
pub fn root(
    surface: &Surface,
    set: &WorkingSet,
    at: &Iterate,
    damping: f64,
) -> Result<Option<Matrix>> {
    let (n, width, outputs) = (surface.columns.n_rows(), set.columns_of_x().len(), set.outputs);
    let (context, side) = (&surface.design.context, n.min(width) * outputs);
    if !(context.affords(n, width)
        && affords_factor(side + width * outputs, width * outputs, context))
    {
        return Ok(None);
    }
    require_room(3 * n * width, WHAT)?;
    let mut z = Mat::zeros(n, width);
    surface.columns.read(0..n, Pick::Run(0, width), z.as_mut())?;
    let (q, r) = context.detach(4 * n * width * width, move || {
        let factors = z.qr();
        (factors.compute_thin_Q(), factors.thin_R().to_owned())
    })?;
    let q = DenseColumns::fixed(Matrix::copy_of(q.as_ref(), WHAT)?, context.clone());

    let mut residuals = surface.fits(set, &[&at.beta])?;
    let curvature = surface.loss.curvature(&at.beta[..set.intercepts], &mut residuals, damping);
    let mut dots = Mat::zeros(r.nrows(), outputs);
    q.dots_with_many(
        Pick::Run(0, r.nrows()),
        MatRef::from_column_major_slice(&residuals, n, outputs),
        dots.as_mut(),
    )?;
    let (cross, means, _) = eliminate_intercepts(&q, r.nrows(), surface, set, &curvature)?;
    let mut step = Mat::from_fn(side, 1, |k, _| dots[(k / outputs, k % outputs)]);
    multiply(
        step.as_mut(),
        -1.0,
        means.view().transpose(),
        MatRef::from_column_major_slice(&at.gradient[..set.intercepts], set.intercepts, 1),
    );

    let (scales, slopes) = (vec![1.0; side], (0..side).collect());
    let mut hessian = Matrix::zeros(side, side, WHAT)?;
    Coupled { columns: Arc::new(q), curvature, outputs, scales, cross, means, slopes }.fill(
        0..side,
        hessian.view_mut(),
        context,
    )?;
    mirror_lower(hessian.view_mut().transpose_mut());
    let factor = match PivotedCholesky::new(hessian, NEGLIGIBLE_PIVOT * at.curvature, context) {
        // The loss is flat to within rounding, which no factor can mend.
        Err(Error::Invalid(_)) => return Ok(None),
        factor => factor?,
    };
    factor.solve(step.as_mut());

    let on_q = factor.root()?;
    let mut root = Matrix::zeros(on_q.rows(), width * outputs + 1, WHAT)?;
    for slope in 0..width * outputs {
        for (i, &entry) in r.col(slope / outputs).iter().enumerate().take(slope / outputs + 1) {
            axpy(entry, on_q.col(i * outputs + slope % outputs), root.col_mut(slope));
        }
    }
    multiply(root.view_mut().subcols_mut(width * outputs, 1), 1.0, on_q.view(), step.as_ref());
    Ok(Some(root))
}
