//! Some columns of Z with u, row by row.

use std::ops::Range;
use std::sync::Arc;

use faer::reborrow::ReborrowMut;
use faer::{ColRef, MatMut};

use super::{Columns, DenseColumns};
use crate::error::Result;
use crate::linalg::{Matrix, triangular_root};
use crate::runtime::Context;
use crate::storage::Pick;

/// Z and u themselves, or any other square root of their Gram matrix.
pub(crate) struct Rows<'a> {
    pub columns: Box<dyn Columns + 'a>,
    pub response: Arc<[f64]>,
}

impl Rows<'_> {
    /// The rows of `[Z u]`, as they are.
    pub fn fixed(mut augmented: Matrix, context: &Context) -> Result<Self> {
        let width = augmented.columns() - 1;
        let response = augmented.col(width).into();
        augmented.resize(augmented.rows(), width)?;
        Ok(Self { columns: Box::new(DenseColumns::fixed(augmented, context.clone())), response })
    }

    pub fn len(&self) -> usize {
        self.columns.n_rows()
    }

    /// `[Z[:, at] u]`, reduced by QR to no more rows than columns. Unlike a Gram matrix, that keeps
    /// every digit of nearly dependent columns.
    pub fn root(&self, at: Pick, context: &Context) -> Result<Matrix> {
        let fill = |rows: Range<usize>, mut out: MatMut<f64>| {
            let response = ColRef::from_slice(&self.response[rows.clone()]);
            out.rb_mut().col_mut(at.len()).copy_from(response);
            self.columns.read(rows, at, out.get_mut(.., ..at.len()))
        };
        triangular_root((self.len(), at.len() + 1), fill, context)
    }
}

/// `Z[:, at]ᵀu` for each u among `responses`, by column and then by response.
pub(crate) fn correlations(
    columns: &dyn Columns,
    at: Range<usize>,
    responses: &[f64],
) -> Result<Vec<f64>> {
    let (outputs, at) = (responses.len() / columns.n_rows(), at.collect::<Vec<_>>());
    let (mut all, mut dots) = (vec![0.0; at.len() * outputs], vec![0.0; at.len()]);
    for (k, response) in responses.chunks(columns.n_rows()).enumerate() {
        columns.dots(&at, response, &mut dots)?;
        all.iter_mut().skip(k).step_by(outputs).zip(&dots).for_each(|(out, &dot)| *out = dot);
    }
    Ok(all)
}
