//! Dense columns of Z: a packed copy while that fits the memory budget, else read again each time.

use std::ops::Range;
use std::sync::Arc;

use faer::reborrow::ReborrowMut;
use faer::{MatMut, MatRef};

use super::columns::BandVisitor;
use super::round_trip::{InPlace, bands, segments};
use super::{Columns, Design, Scaling};
use crate::error::Result;
use crate::linalg::kernels::{add_columns, dot_columns};
use crate::linalg::{
    CentredDense, LINE, LaneColumns, Matrix, add_gram, multiply, multiply_in_parallel, row_bands,
};
use crate::runtime::{Context, READ_COST, pieces};
use crate::storage::{Dense, Pick};

const WHAT: &str = "a copy of the columns in use";
/// Entries in a panel: the columns that are copied or read at one time.
const PANEL: usize = 1 << 20;
/// The fewest and the most columns that one task standardises.
const BAND: (usize, usize) = (32, 1024);
/// Multiplying a column without centring it first loses about this factor of accuracy at most, which
/// the certificate's floor still covers.
const MAX_ECCENTRICITY: f64 = 8.0;
/// Sums that threads share by rows must be small beside those rows.
const ROWS_PER_SUM: usize = 64;

pub(crate) struct DenseColumns<'a> {
    source: Option<(&'a Dense<'a>, Arc<Design<'a>>)>,
    ids: Vec<usize>,
    packed: Option<Matrix>,
    rows: usize,
    context: Context,
}

impl<'a> DenseColumns<'a> {
    pub fn of(x: &'a Dense<'a>, design: Arc<Design<'a>>) -> Result<Self> {
        let (rows, context) = (design.root_weights.len(), design.context.clone());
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
            let [origins, offsets, multipliers] = scaling_fields(design, ids);
            let root_weights = &design.root_weights[rows.clone()];
            x.for_each_tile(rows.clone().into(), Pick::of(ids), &origins, |down, across, tile| {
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

    /// Whether a product with `width` columns goes by bands of rows, and not by panels of columns.
    fn goes_by_bands(&self, width: usize) -> bool {
        self.packed.is_none() && width <= self.rows
    }

    /// Adds to `out` what `term` adds to its last argument for each band of the columns `at`.
    fn sum_over_bands(
        &self,
        at: Pick,
        mut out: MatMut<f64>,
        term: impl Fn(Range<usize>, MatRef<f64>, MatMut<f64>, &Context) -> Result<()> + Sync,
    ) -> Result<()> {
        let (height, width) = out.shape();
        if self.rows < ROWS_PER_SUM * width {
            return self.for_each_band(0..self.rows, at, &mut |rows, band| {
                term(rows, band, out.rb_mut(), &self.context)
            });
        }
        let (work, inner) =
            (self.rows * height * (width + READ_COST), self.context.single_threaded());
        let parts = self.context.map(work, segments(self.rows), |rows| {
            let mut sum = Matrix::zeros(height, width, WHAT)?;
            self.for_each_band(rows, at, &mut |rows, band| {
                term(rows, band, sum.view_mut(), &inner)
            })?;
            Ok(sum)
        })?;
        parts.iter().for_each(|sum| out += sum.view());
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

/// The origins, offsets and multipliers of these columns of x.
fn scaling_fields(design: &Design, ids: &[usize]) -> [Vec<f64>; 3] {
    let fields: [fn(&Scaling) -> f64; 3] = [|s| s.origin, |s| s.offset, |s| s.multiplier];
    fields.map(|get| ids.iter().map(|&j| get(&design.scaling[j])).collect())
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

    fn for_lanes(&self) -> Option<LaneColumns<'_>> {
        let (matrix, (_, design)) = self.packed.as_ref().zip(self.source.as_ref())?;
        let (unit, centred) = (&design.root_weights, design.centred);
        Some(LaneColumns::Dense(CentredDense { matrix, unit, centred, leads_with_unit: false }, 1))
    }

    fn combine(&self, at: &[usize], weights: &[f64], out: &mut [f64]) -> Result<()> {
        self.for_each_list(at, |matrix, at, part| add_columns(matrix, 0, at, &weights[part], out))
    }

    fn dots(&self, at: &[usize], vector: &[f64], out: &mut [f64]) -> Result<()> {
        self.for_each_list(at, |matrix, at, part| dot_columns(matrix, at, vector, &mut out[part]))
    }

    fn dots_with_many(&self, at: Pick, vectors: MatRef<f64>, mut out: MatMut<f64>) -> Result<()> {
        if self.goes_by_bands(at.len()) {
            return self.sum_over_bands(at, out, |rows, band, sum, context| {
                multiply_in_parallel(sum, 1.0, band.transpose(), vectors.get(rows, ..), context)
            });
        }
        self.for_each_panel(at, |part, panel| {
            let out = out.rb_mut().get_mut(part, ..);
            multiply_in_parallel(out, 1.0, panel.transpose(), vectors, &self.context)
        })
    }

    fn subtract_fits(&self, betas: MatRef<f64>, mut out: MatMut<f64>) -> Result<()> {
        let all = Pick::Run(0, self.ids.len());
        if self.goes_by_bands(all.len()) {
            let height = segments(self.rows).next().map_or(1, |rows| rows.len());
            let work = self.rows * all.len() * (betas.ncols() + READ_COST);
            let subtracted =
                self.context.map(work, row_bands(out, height), |(segment, mut out)| {
                    self.for_each_band(segment.clone(), all, &mut |rows, band| {
                        multiply(
                            out.rb_mut().subrows_mut(rows.start - segment.start, rows.len()),
                            -1.0,
                            band,
                            betas,
                        );
                        Ok(())
                    })
                });
            return subtracted.map(drop);
        }
        self.for_each_panel(all, |part, panel| {
            multiply_in_parallel(out.rb_mut(), -1.0, panel, betas.get(part, ..), &self.context)
        })
    }

    fn in_place(&self) -> Option<InPlace<'_>> {
        let (x, design) = self.source.as_ref().filter(|_| self.packed.is_none())?;
        // Row-major x is multiplied whole.
        let suits = (!x.row_major || 2 * self.ids.len() > design.scaling.len())
            && self.ids.iter().all(|&j| design.scaling[j].eccentricity() <= MAX_ECCENTRICITY);
        Some(InPlace { x: x.direct().filter(|_| suits)?, ids: &self.ids, design })
    }

    fn for_each_band(&self, rows: Range<usize>, at: Pick, visit: &mut BandVisitor) -> Result<()> {
        let mut bands = bands(rows, at.len());
        if let (Some(packed), Pick::Run(start, end)) = (&self.packed, at) {
            return bands.try_for_each(|rows| {
                visit(rows.clone(), packed.view().get(rows, start..end))?;
                self.context.check()
            });
        }
        let (x, design) = self.source.as_ref().expect("a list of fixed columns goes by panels");
        let ids: Vec<usize> = at.iter().map(|k| self.ids[k]).collect();
        let ([origins, offsets, multipliers], mut tile) = (scaling_fields(design, &ids), x.tile()?);
        let columns = Pick::of(&ids);
        bands.try_for_each(|rows| {
            tile.reshape(rows.len(), ids.len())?;
            x.read(rows.clone().into(), columns, &origins, &mut tile);
            tile.rescale(&offsets, &multipliers, &design.root_weights[rows.clone()]);
            visit(rows, tile.view())?;
            self.context.check()
        })
    }

    fn gram(&self, left: Pick, right: Pick, mut out: MatMut<f64>) -> Result<()> {
        out.fill(0.0);
        let symmetric = left == right;
        if self.goes_by_bands(left.len()) {
            let both: Vec<usize> = left.iter().chain(right.iter().filter(|_| !symmetric)).collect();
            return self.sum_over_bands(Pick::List(&both), out, |_, band, sum, context| {
                let (left, right) = band.split_at_col(left.len());
                match symmetric {
                    true => add_gram(sum, 1.0, left, context),
                    false => multiply_in_parallel(sum, 1.0, left.transpose(), right, context),
                }
            });
        }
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
