//! The Hessian of a loss that couples rows or outputs, `ZᵀCZ`, known through products with C.

use std::ops::Range;
use std::sync::Arc;

use faer::{MatMut, MatRef};

use crate::design::Columns;
use crate::error::Result;
use crate::linalg::Matrix;
use crate::linalg::kernels::{axpy, dot, weigh};
use crate::loss::Curvature;
use crate::runtime::memory::zeros;
use crate::runtime::{Context, pieces};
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
        let weights: Vec<f64> = right
            .iter()
            .zip(weights)
            .map(|(&k, weight)| weight / self.scales[self.slopes[k]])
            .collect();
        right
            .iter()
            .zip(&weights)
            .for_each(|(&k, &weight)| axpy(weight, self.means.col(self.slopes[k]), &mut shift));
        for ((picked, columns), fits) in
            self.by_output(right.iter().copied()).iter().zip(fits.chunks_mut(n))
        {
            self.columns.combine(
                columns,
                &picked.iter().map(|&i| weights[i]).collect::<Vec<_>>(),
                fits,
            )?;
        }
        self.curvature.apply(&mut fits);
        for ((picked, columns), fits) in
            self.by_output(left.iter().copied()).iter().zip(fits.chunks(n))
        {
            let mut dots = vec![0.0; columns.len()];
            self.columns.dots(columns, fits, &mut dots)?;
            for (&i, product) in picked.iter().zip(dots) {
                let slope = self.slopes[left[i]];
                out[i] = (product - dot(self.cross.col(slope), &shift)) / self.scales[slope];
            }
        }
        Ok(())
    }

    /// Writes C times the column of each slope in `panel` to `images`, one after another.
    fn apply_curvature(
        &self,
        panel: Range<usize>,
        images: &mut [f64],
        context: &Context,
    ) -> Result<()> {
        let (n, len) = (self.columns.n_rows(), self.columns.n_rows() * self.outputs);
        let (mut column, mut weights) = (zeros(n, WHAT)?, zeros(len, WHAT)?);
        for (output, (picked, columns)) in self.by_output(panel).into_iter().enumerate() {
            // Where only outputs are coupled, C weighs the rows of every column alike.
            if self.outputs > 1 && !picked.is_empty() {
                weights.fill(0.0);
                weights[output * n..][..n].fill(1.0);
                self.curvature.apply(&mut weights);
            }
            for (i, j) in picked.into_iter().zip(columns) {
                let image = &mut images[i * len..][..len];
                column.fill(0.0);
                self.columns.combine(&[j], &[1.0], &mut column)?;
                if self.outputs > 1 {
                    image.copy_from_slice(&weights);
                    weigh(image, &column);
                } else {
                    image.copy_from_slice(&column);
                    self.curvature.apply(image);
                }
                context.check()?;
            }
        }
        Ok(())
    }

    /// Writes the columns `new` of H to `gram`, from the top down to the diagonal at least.
    pub fn fill(&self, new: Range<usize>, mut gram: MatMut<f64>, context: &Context) -> Result<()> {
        let (n, len) = (self.columns.n_rows(), self.columns.n_rows() * self.outputs);
        let width = (PANEL / len).clamp(PANEL_WIDTHS.0, PANEL_WIDTHS.1).min(new.len());
        let mut images = zeros(len * width, WHAT)?;
        for panel in pieces(new, width) {
            let images = &mut images[..len * panel.len()];
            self.apply_curvature(panel.clone(), images, context)?;
            let images = MatRef::from_column_major_slice(images, len, panel.len());
            for (output, (picked, columns)) in self.by_output(0..panel.end).iter().enumerate() {
                let mut dots = Matrix::zeros(columns.len(), panel.len(), WHAT)?;
                self.columns.dots_with_many(
                    Pick::of(columns),
                    images.subrows(output * n, n),
                    dots.view_mut(),
                )?;
                for (j, k) in panel.clone().enumerate() {
                    let (means, scale) =
                        (self.means.col(self.slopes[k]), self.scales[self.slopes[k]]);
                    for (&i, product) in picked.iter().zip(dots.col(j)) {
                        let explained: f64 = self
                            .cross
                            .col(self.slopes[i])
                            .iter()
                            .zip(means)
                            .map(|(a, b)| a * b)
                            .sum();
                        gram[(i, k)] =
                            (product - explained) / (self.scales[self.slopes[i]] * scale);
                    }
                }
            }
        }
        Ok(())
    }
}
