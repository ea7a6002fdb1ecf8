//! The QR factors that precise moments carry, and that merge by another QR.

use faer::reborrow::ReborrowMut;
use faer::{MatMut, MatRef};

use super::pass::dense;
use super::{Moments, WHAT};
use crate::design::Data;
use crate::error::Result;
use crate::linalg::{Matrix, triangular_root};
use crate::runtime::Context;
use crate::runtime::memory::zeros;
use crate::storage::Pick;

impl Moments {
    /// The root of the `rows` that these moments were made of.
    pub(super) fn root_of(
        &self,
        data: &Data,
        rows: &[usize],
        context: &Context,
    ) -> Result<Vec<f64>> {
        let (x, size) = (dense(data)?, self.origins.len());
        let mut tile = x.tile()?;
        let fill = |block: std::ops::Range<usize>, mut out: MatMut<f64>| {
            let rows = &rows[block];
            tile.reshape(rows.len(), size)?;
            self.read(x, data, Pick::List(rows), &mut tile);
            let root_weights: Vec<f64> = rows.iter().map(|&i| data.rows.weight(i).sqrt()).collect();
            tile.rescale(&self.offsets, &vec![1.0; size], &root_weights);
            out.copy_from(tile.view());
            Ok(())
        };
        flattened(&triangular_root((rows.len(), size), fill, context)?)
    }
}

/// The root of all the rows of `parts`.
pub(super) fn joint_root(parts: [MatRef<f64>; 3], context: &Context) -> Result<Vec<f64>> {
    let rows: Vec<_> = parts.iter().flat_map(|part| part.row_iter()).collect();
    let fill = |block: std::ops::Range<usize>, mut out: MatMut<f64>| {
        rows[block].iter().enumerate().for_each(|(i, row)| out.rb_mut().row_mut(i).copy_from(row));
        Ok(())
    };
    flattened(&triangular_root((rows.len(), parts[0].ncols()), fill, context)?)
}

/// The columns of `root` end to end, with a row of zeros if it has no other.
fn flattened(root: &Matrix) -> Result<Vec<f64>> {
    let height = root.rows().max(1);
    let mut numbers = zeros(height * root.columns(), WHAT)?;
    for (j, column) in numbers.chunks_mut(height).enumerate() {
        column[..root.rows()].copy_from_slice(root.col(j));
    }
    Ok(numbers)
}
