//! The Hessian of a loss that couples rows or outputs, `ZᵀCZ`, known through products with C.

use std::ops::Range;
use std::sync::Arc;

use faer::MatMut;

use crate::design::Columns;
use crate::error::Result;
use crate::linalg::Matrix;
use crate::linalg::kernels::weigh;
use crate::loss::Curvature;
use crate::runtime::Context;
use crate::runtime::memory::zeros;
use crate::storage::Pick;

const WHAT: &str = "the Hessian";
/// Entries in the products with C that are multiplied by Zᵀ at one time, and their least and
/// greatest number.
const PANEL: usize = 1 << 19;
const PANEL_WIDTHS: (usize, usize) = (8, 96);

/// Slope number s belongs to column `s / K` and output `s % K`. The intercepts are eliminated, and
/// each slope is scaled, so that the diagonal is about 1.
pub struct Coupled<'a> {
    pub columns: Arc<dyn Columns + 'a>,
    pub curvature: Curvature<'a>,
    pub outputs: usize,
    /// For every slope: its scale and, a column each, its second derivatives with the intercepts
    /// and the intercepts' regression on it.
    pub scales: Vec<f64>,
    pub cross: Matrix,
    pub means: Matrix,
    /// The slopes in use.
    pub slopes: Vec<usize>,
}

impl Coupled<'_> {
    /// For each output, which of `at` belong to it, and their columns.
    fn by_output(&self, at: impl Iterator<Item = usize>) -> Vec<(Vec<usize>, Vec<usize>)> {
        let mut parts = vec![(Vec::new(), Vec::new()); self.outputs];
        for (i, slope) in at.map(|k| self.slopes[k]).enumerate() {
            parts[slope % self.outputs].0.push(i);
            parts[slope % self.outputs].1.push(slope / self.outputs);
        }
        parts
    }

    /// What the intercepts explain of the product of a `slope` with a step that `shift`s them.
    #[inline]
    fn explained(&self, slope: usize, shift: &[f64]) -> f64 {
        self.cross.col(slope).iter().zip(shift).map(|(cross, shift)| cross * shift).sum()
    }

    /// `out = H[left, right] · weights`
    pub fn times(
        &self,
        left: &[usize],
        right: &[usize],
        weights: &[f64],
        out: &mut [f64],
    ) -> Result<()> {
        let n = self.columns.n_rows();
        let (mut fits, mut shift) = (zeros(n * self.outputs, WHAT)?, vec![0.0; self.means.rows()]);
        let rights = self.by_output(right.iter().copied());
        for ((picked, columns), fits) in rights.iter().zip(fits.chunks_mut(n)) {
            let unscaled = |&i: &usize| {
                let slope = self.slopes[right[i]];
                let weight = weights[i] / self.scales[slope];
                shift
                    .iter_mut()
                    .zip(self.means.col(slope))
                    .for_each(|(s, mean)| *s += weight * mean);
                weight
            };
            self.columns.combine(
                columns,
                &picked.iter().map(unscaled).collect::<Vec<_>>(),
                fits,
            )?;
        }
        self.curvature.apply(&mut fits);
        let lefts = if left == right { rights } else { self.by_output(left.iter().copied()) };
        for ((picked, columns), fits) in lefts.iter().zip(fits.chunks(n)) {
            let mut dots = vec![0.0; columns.len()];
            self.columns.dots(columns, fits, &mut dots)?;
            for (&i, product) in picked.iter().zip(dots) {
                let slope = self.slopes[left[i]];
                out[i] = (product - self.explained(slope, &shift)) / self.scales[slope];
            }
        }
        Ok(())
    }

    /// Where only outputs are coupled, C weighs the rows of every column alike: from this `output` to
    /// each in turn, by these weights.
    fn row_weights(&self, output: usize) -> Result<Option<Vec<f64>>> {
        if self.outputs == 1 {
            return Ok(None);
        }
        let n = self.columns.n_rows();
        let mut weights = zeros(n * self.outputs, WHAT)?;
        weights[output * n..][..n].fill(1.0);
        self.curvature.apply(&mut weights);
        Ok(Some(weights))
    }

    /// These `columns` times the rows' `weights`, or else times C.
    fn write_images(
        &self,
        columns: &[usize],
        weights: Option<&[f64]>,
        images: &mut Matrix,
        context: &Context,
    ) -> Result<()> {
        images.resize(images.rows(), columns.len())?;
        self.columns.read(0..images.rows(), Pick::of(columns), images.view_mut())?;
        (0..columns.len()).try_for_each(|j| {
            match weights {
                Some(weights) => weigh(images.col_mut(j), weights),
                None => self.curvature.apply(images.col_mut(j)),
            }
            context.check()
        })
    }

    /// Writes the columns `new` of H to `gram`, from the top down to the diagonal at least.
    pub fn fill(&self, new: Range<usize>, mut gram: MatMut<f64>, context: &Context) -> Result<()> {
        let n = self.columns.n_rows();
        let sparse = self.columns.sparse().filter(|_| self.outputs > 1);
        let dense_width = (PANEL / n).clamp(PANEL_WIDTHS.0, PANEL_WIDTHS.1).min(new.len());
        let width = if sparse.is_some() { new.len() } else { dense_width };
        let mut images = Matrix::zeros(n, 0, WHAT)?;
        let parts = self.by_output(new.clone()).into_iter().enumerate();
        for (output, (picked, columns)) in parts.filter(|(_, part)| !part.0.is_empty()) {
            let weights = self.row_weights(output)?;
            for (panel, columns) in picked.chunks(width).zip(columns.chunks(width)) {
                let above = self.by_output(0..=new.start + panel[panel.len() - 1]);
                for (other, (rows, left)) in above.iter().enumerate() {
                    let weights = weights.as_ref().map(|weights| &weights[other * n..][..n]);
                    let mut dots = Matrix::zeros(left.len(), panel.len(), WHAT)?;
                    if let Some((z, weights)) = sparse.zip(weights) {
                        z.weighted_gram(left, columns, weights, dots.view_mut(), context)?;
                    } else {
                        self.write_images(columns, weights, &mut images, context)?;
                        self.columns.dots_with_many(
                            Pick::of(left),
                            images.view(),
                            dots.view_mut(),
                        )?;
                    }
                    for (j, k) in panel.iter().map(|i| new.start + i).enumerate() {
                        let (means, scale) =
                            (self.means.col(self.slopes[k]), self.scales[self.slopes[k]]);
                        for (&i, product) in rows.iter().zip(dots.col(j)) {
                            let slope = self.slopes[i];
                            gram[(i, k)] = (product - self.explained(slope, means))
                                / (self.scales[slope] * scale);
                        }
                    }
                }
            }
        }
        Ok(())
    }
}
