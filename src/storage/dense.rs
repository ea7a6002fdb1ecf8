//! Dense x of any layout and element type, read where it lies.

use std::ops::Range;
use std::sync::Arc;

use faer::reborrow::ReborrowMut;
use faer::{MatMut, MatRef};
use ndarray::ArrayView2;

use super::element::Strips;
use super::{Element, Layout, Pick, Predictors, Storage, TASK_ENTRIES, Tile, WIDEST_TASK};
use crate::error::Result;
use crate::linalg::{Compressed, LINE, Matrix, multiply, multiply_in_parallel, row_bands};
use crate::runtime::{Context, READ_COST, pieces};

/// Entries in a tile.
const TILE: usize = 1 << 14;
/// The longest strip of a tile.
const LONGEST_STRIP: usize = 1024;
/// A task of a pass takes at least this many columns. Row-major x must be read in longer runs, up
/// to the second number, as far as the task then still ends soon.
const NARROWEST_TASK: usize = 64;
const ROW_RUN: usize = 512;
const LONGEST_TASK: usize = 1 << 27;
/// Rows in one task of a prediction.
const BAND: usize = 512;
/// A product with up to this many vectors is bound by memory.
const FEW_VECTORS: usize = 4;

pub(crate) struct Dense<'a> {
    strips: Box<dyn Strips + 'a>,
    shape: (usize, usize),
    pub row_major: bool,
}

impl<'a, T: Element> From<ArrayView2<'a, T>> for Predictors<'a> {
    fn from(x: ArrayView2<'a, T>) -> Self {
        let shape @ (n, p) = x.dim();
        let row_major = p > 1 && (n == 1 || x.strides()[1].abs() < x.strides()[0].abs());
        let strips = if row_major { x } else { x.reversed_axes() };
        Predictors(Arc::new(Dense { strips: Box::new(strips), shape, row_major }))
    }
}

impl Dense<'_> {
    pub(super) fn owning(x: Matrix) -> Self {
        Self { shape: (x.rows(), x.columns()), strips: Box::new(x), row_major: false }
    }

    /// A copy that is stored by columns.
    pub fn by_columns(&self) -> Result<Predictors<'static>> {
        let (n, p) = self.shape;
        let mut x = Matrix::zeros(n, p, "a copy of x")?;
        self.for_each_tile((0..n).into(), (0..p).into(), &vec![0.0; p], |down, across, tile| {
            x.view_mut().get_mut(down, across).copy_from(tile.view());
            Ok(())
        })?;
        Ok(Predictors::owning(x))
    }

    /// x itself, if faer can multiply it as it is.
    pub fn direct(&self) -> Option<MatRef<'_, f64>> {
        self.strips.direct().map(|strips| if self.row_major { strips.transpose() } else { strips })
    }

    pub fn tile(&self) -> Result<Tile> {
        Tile::new(self.row_major)
    }

    /// Writes `x[rows, columns] − shifts`, one shift per column, to the top left of `tile`.
    pub fn read(&self, rows: Pick, columns: Pick, shifts: &[f64], tile: &mut Tile) {
        let (strips, within) = if self.row_major { (rows, columns) } else { (columns, rows) };
        self.strips.read(strips, within, shifts, self.row_major, &mut tile.strips);
    }

    pub fn row(&self, i: usize, columns: Pick) -> Result<Vec<f64>> {
        let mut tile = self.tile()?;
        tile.reshape(1, columns.len())?;
        self.read((i..i + 1).into(), columns, &vec![0.0; columns.len()], &mut tile);
        Ok(tile.view().row(0).iter().copied().collect())
    }

    /// Calls `visit` on each tile of `x[rows, columns] − shifts`, with its place among them.
    pub fn for_each_tile(
        &self,
        rows: Pick,
        columns: Pick,
        shifts: &[f64],
        mut visit: impl FnMut(Range<usize>, Range<usize>, &mut Tile) -> Result<()>,
    ) -> Result<()> {
        let strip = |len: usize| len.div_ceil(len.div_ceil(LONGEST_STRIP).max(1)).max(1);
        let (height, width) = match self.row_major {
            true => (TILE / strip(columns.len()), strip(columns.len())),
            false => (strip(rows.len()), TILE / strip(rows.len())),
        };
        let mut tile = self.tile()?;
        for across in pieces(0..columns.len(), width) {
            for down in pieces(0..rows.len(), height) {
                tile.reshape(down.len(), across.len())?;
                let shifts = &shifts[across.clone()];
                self.read(
                    rows.slice(down.clone()),
                    columns.slice(across.clone()),
                    shifts,
                    &mut tile,
                );
                visit(down, across.clone(), &mut tile)?;
            }
        }
        Ok(())
    }
}

impl Storage for Dense<'_> {
    fn layout(&self) -> Layout<'_> {
        Layout::Dense(self)
    }

    fn shape(&self) -> (usize, usize) {
        self.shape
    }

    fn entries(&self) -> usize {
        self.shape.0 * self.shape.1
    }

    fn task_width(&self) -> usize {
        let longest_run = if self.row_major { ROW_RUN } else { NARROWEST_TASK };
        let least = (LONGEST_TASK / self.shape.0).clamp(NARROWEST_TASK, longest_run);
        (TASK_ENTRIES / self.shape.0).clamp(least, WIDEST_TASK).next_multiple_of(LINE)
    }

    fn first_non_finite(&self, context: &Context) -> Result<Option<(usize, usize, f64)>> {
        let (n, p) = self.shape;
        let mut first: Option<(usize, usize, f64)> = None;
        self.for_each_tile((0..n).into(), (0..p).into(), &vec![0.0; p], |rows, columns, tile| {
            if !tile.is_finite() {
                let view = tile.view();
                let cells = rows.clone().flat_map(|i| columns.clone().map(move |j| (i, j)));
                let mut cells =
                    cells.map(|(i, j)| (i, j, view[(i - rows.start, j - columns.start)]));
                let found = cells.find(|cell| !cell.2.is_finite());
                first = first.into_iter().chain(found).min_by_key(|cell| (cell.0, cell.1));
            }
            context.check()
        })?;
        Ok(first)
    }

    fn multiply(
        &self,
        rows: Pick,
        right: &Compressed,
        out: MatMut<f64>,
        context: &Context,
    ) -> Result<bool> {
        let (p, vectors) = (self.shape.1, right.columns());
        let mut used = right.support();
        // Gathering the columns in use pays only if it skips most of the cost.
        if let (Some(x), Pick::Run(start, end)) = (self.direct(), rows)
            && (2 * used.len() > p || vectors <= FEW_VECTORS && READ_COST * used.len() > p)
        {
            let right = right.dense_on(&(0..p).collect::<Vec<_>>())?;
            multiply_in_parallel(out, 1.0, x.get(start..end, ..), right.view(), context)?;
            return Ok(true);
        }
        if 4 * used.len() > 3 * p {
            used = (0..p).collect();
        }
        let columns = if used.len() == p { Pick::Run(0, p) } else { Pick::List(&used) };
        let (right, shifts) = (right.dense_on(&used)?, vec![0.0; used.len()]);
        let work = rows.len() * used.len() * (vectors + READ_COST);
        context.map(work, row_bands(out, BAND), |(band, mut out)| {
            self.for_each_tile(rows.slice(band), columns, &shifts, |down, across, tile| {
                multiply(
                    out.rb_mut().get_mut(down, ..),
                    1.0,
                    tile.view(),
                    right.view().get(across, ..),
                );
                context.check()
            })
        })?;
        Ok(used.len() == p)
    }
}
