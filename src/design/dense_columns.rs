//! Dense columns of Z: a packed copy while that fits the memory budget, else read again each time.

use std::ops::Range;
use std::sync::Arc;

use faer::reborrow::ReborrowMut;
use faer::{MatMut, MatRef};

use super::{Columns, Design};
use crate::error::Result;
use crate::linalg::kernels::{add_columns, dot_columns};
use crate::linalg::{LINE, Matrix, add_gram, multiply_in_parallel, row_bands};
use crate::runtime::{Context, READ_COST, pieces};
use crate::storage::{Dense, Pick};

const WHAT: &str = "a copy of the columns in use";
/// Entries in a panel: the columns that are copied or read at one time.
const PANEL: usize = 1 << 20;
/// The fewest and the most columns that one task standardises.
const BAND: (usize, usize) = (32, 1024);

pub(crate) struct DenseColumns<'a> {
    source: Option<(&'a Dense<'a>, Arc<Design<'a>>)>,
    ids: Vec<usize>,
    packed: Option<Matrix>,
    rows: usize,
    context: Context,
}

impl<'a> DenseColumns<'a> {
    pub fn of(x: &'a Dense<'a>, design: Arc<Design<'a>>) -> Result<Self> {
        let (rows, context) = (design.response.len(), design.context.clone());
        let packed = Some(Matrix::zeros(rows, 0, WHAT)?);
        Ok(Self { source: Some((x, design)), ids: Vec::new(), packed, rows, context })
    }

    /// The columns of `matrix`, as they are.
    pub fn fixed(matrix: Matrix, context: Context) -> Self {
        let (rows, ids) = (matrix.rows(), (0..matrix.columns()).collect());
        Self { source: None, ids, packed: Some(matrix), rows, context }
    }

    /// `out = Z[rows, ids]`, from x.
    fn standardise(&self, rows: Range<usize>, ids: &[usize], out: MatMut<f64>) -> Result<()> {
        let Some((x, design)) = &self.source else { return Ok(()) };
        let bands = row_bands(out.transpose_mut(), ids.len().div_ceil(2).clamp(BAND.0, BAND.1));
        self.context.map(rows.len() * ids.len() * 2 * READ_COST, bands, |(band, out)| {
            let (ids, mut out) = (&ids[band], out.transpose_mut());
            let field = |get: fn(&super::Scaling) -> f64| {
                ids.iter().map(|&j| get(&design.scaling[j])).collect::<Vec<_>>()
            };
            let (origins, offsets, multipliers) =
                (field(|s| s.origin), field(|s| s.offset), field(|s| s.multiplier));
            let root_weights = &design.root_weights[rows.clone()];
            x.for_each_tile(rows.clone().into(), Pick::List(ids), &origins, |down, across, tile| {
                tile.rescale(
                    &offsets[across.clone()],
                    &multipliers[across.clone()],
                    &root_weights[down.clone()],
                );
                out.rb_mut().get_mut(down, across).copy_from(tile.view());
                Ok(())
            })
        })?;
        Ok(())
    }

    /// Calls `visit` with the columns `at`, a contiguous panel at a time, and their place in `at`.
    fn for_each_panel(
        &self,
        at: Pick,
        mut visit: impl FnMut(Range<usize>, MatRef<f64>) -> Result<()>,
    ) -> Result<()> {
        if let (Some(packed), Pick::Run(start, end)) = (&self.packed, at) {
            return visit(0..at.len(), packed.view().get(.., start..end));
        }
        self.for_each_copy(at, |part, panel| visit(part, panel.view()))
    }

    fn for_each_copy(
        &self,
        at: Pick,
        mut visit: impl FnMut(Range<usize>, &Matrix) -> Result<()>,
    ) -> Result<()> {
        let width = (PANEL / self.rows.max(1)).max(LINE).min(at.len());
        let mut panel = Matrix::zeros(self.rows, width, WHAT)?;
        pieces(0..at.len(), width).try_for_each(|part| {
            panel.resize(self.rows, part.len())?;
            self.read(0..self.rows, at.slice(part.clone()), panel.view_mut())?;
            visit(part, &panel)?;
            self.context.check()
        })
    }

    /// Calls `visit` with a matrix, the columns of it that stand for part of `at`, and that part.
    fn for_each_list(
        &self,
        at: &[usize],
        mut visit: impl FnMut(&Matrix, &[usize], Range<usize>),
    ) -> Result<()> {
        if let Some(packed) = &self.packed {
            visit(packed, at, 0..at.len());
            return Ok(());
        }
        self.for_each_copy(Pick::List(at), |part, panel| {
            visit(panel, &(0..part.len()).collect::<Vec<_>>(), part);
            Ok(())
        })
    }
}

impl Columns for DenseColumns<'_> {
    fn n_rows(&self) -> usize {
        self.rows
    }

    fn push(&mut self, columns: &[usize]) -> Result<()> {
        let old = self.ids.len();
        self.ids.extend(columns);
        if let Some(mut packed) = self.packed.take()
            && self.context.affords(self.rows, self.ids.len())
        {
            packed.resize(self.rows, self.ids.len())?;
            self.standardise(0..self.rows, columns, packed.view_mut().get_mut(.., old..))?;
            self.packed = Some(packed);
        }
        Ok(())
    }

    fn sparse_entries(&self, _: &[usize]) -> Option<usize> {
        None
    }

    fn combine(&self, at: &[usize], weights: &[f64], out: &mut [f64]) -> Result<()> {
        self.for_each_list(at, |matrix, at, part| add_columns(matrix, 0, at, &weights[part], out))
    }

    fn dots(&self, at: &[usize], vector: &[f64], out: &mut [f64]) -> Result<()> {
        self.for_each_list(at, |matrix, at, part| dot_columns(matrix, at, vector, &mut out[part]))
    }

    fn dots_with_many(&self, vectors: &Matrix, out: &mut Matrix) -> Result<()> {
        self.for_each_panel(Pick::Run(0, self.ids.len()), |part, panel| {
            let out = out.view_mut().get_mut(part, ..);
            multiply_in_parallel(out, 1.0, panel.transpose(), vectors.view(), &self.context)
        })
    }

    fn subtract_fits(&self, betas: MatRef<f64>, out: &mut Matrix) -> Result<()> {
        self.for_each_panel(Pick::Run(0, self.ids.len()), |part, panel| {
            multiply_in_parallel(out.view_mut(), -1.0, panel, betas.get(part, ..), &self.context)
        })
    }

    fn gram(&self, left: Pick, right: Pick, mut out: MatMut<f64>) -> Result<()> {
        out.fill(0.0);
        let symmetric = left == right;
        self.for_each_panel(right, |across, right| {
            if symmetric && across.len() == left.len() {
                return add_gram(out.rb_mut(), 1.0, right, &self.context);
            }
            self.for_each_panel(left, |down, left| {
                let out = out.rb_mut().get_mut(down, across.clone());
                multiply_in_parallel(out, 1.0, left.transpose(), right, &self.context)
            })
        })
    }

    fn read(&self, rows: Range<usize>, at: Pick, mut out: MatMut<f64>) -> Result<()> {
        let Some(packed) = &self.packed else {
            return self.standardise(
                rows,
                &at.iter().map(|k| self.ids[k]).collect::<Vec<_>>(),
                out,
            );
        };
        for (k, j) in at.iter().enumerate() {
            out.rb_mut().col_mut(k).copy_from(packed.view().get(rows.clone(), j));
        }
        Ok(())
    }
}
