//! Dense x of any layout and element type, read where it lies.

use std::ops::Range;
use std::sync::Arc;

use faer::reborrow::ReborrowMut;
use faer::{MatMut, MatRef};
use ndarray::ArrayView2;

use super::{
    Columns, DenseColumns, Design, Pick, Predictors, RowWeights, Scaling, Storage, Summary, Tile,
};
use crate::coefficients::Coefficients;
use crate::error::Result;
use crate::linalg::kernels::{add_combinations, sum_abs, vectorized};
use crate::linalg::{Matrix, multiply, multiply_in_parallel, row_bands};
use crate::runtime::{Context, READ_COST, pieces};

/// Entries in a tile.
const TILE: usize = 1 << 14;
/// Multiplying a column without centring it first loses about this factor of accuracy at most.
const MAX_ECCENTRICITY: f64 = 64.0;

/// A number type that dense x may have. Arithmetic is always in `f64`.
pub trait Element: Copy + Send + Sync + 'static {
    /// The value as an `f64`.
    fn widen(self) -> f64;

    /// The same slice, if it needs no widening.
    #[doc(hidden)]
    fn as_f64(_values: &[Self]) -> Option<&[f64]> {
        None
    }
}

impl Element for f64 {
    #[inline(always)]
    fn widen(self) -> f64 {
        self
    }

    fn as_f64(values: &[f64]) -> Option<&[f64]> {
        Some(values)
    }
}

macro_rules! widening {
    ($($type:ty),*) => {$(
        impl Element for $type {
            #[inline(always)]
            fn widen(self) -> f64 {
                self as f64
            }
        }
    )*};
}
widening!(f32, i8, u8, i16, i32, i64);

/// The only code that depends on the element type. Lanes are the axis that is nearer in memory.
trait Lanes: Send + Sync {
    /// `out[.., k] = lane lanes[k] at `within`, less the shifts`, which run along or across lanes.
    fn read(&self, lanes: Pick, within: Pick, shifts: &[f64], along: bool, out: &mut Matrix);
}

impl<T: Element> Lanes for ArrayView2<'_, T> {
    fn read(&self, lanes: Pick, within: Pick, shifts: &[f64], along: bool, out: &mut Matrix) {
        #[inline(always)]
        fn store<T: Element>(
            values: impl Iterator<Item = T>,
            shifts: &[f64],
            lane: Option<usize>,
            out: &mut [f64],
        ) {
            match lane.map(|k| shifts[k]) {
                Some(shift) => {
                    out.iter_mut().zip(values).for_each(|(out, v)| *out = v.widen() - shift)
                }
                None => out
                    .iter_mut()
                    .zip(values)
                    .zip(shifts)
                    .for_each(|((out, v), s)| *out = v.widen() - s),
            }
        }
        vectorized(
            #[inline(always)]
            || {
                for k in 0..lanes.len() {
                    let (lane, out, shift) =
                        (self.row(lanes.get(k)), out.col_mut(k), (!along).then_some(k));
                    match (lane.to_slice(), within) {
                        (Some(lane), Pick::Run(start, end)) => {
                            store(lane[start..end].iter().copied(), shifts, shift, out)
                        }
                        (_, Pick::Run(start, end)) => {
                            store((start..end).map(|i| lane[i]), shifts, shift, out)
                        }
                        (_, Pick::List(list)) => {
                            store(list.iter().map(|&i| lane[i]), shifts, shift, out)
                        }
                    }
                }
            },
        );
    }
}

pub(crate) struct Dense<'a> {
    lanes: Box<dyn Lanes + 'a>,
    /// x itself, if faer can multiply it as it is.
    direct: Option<MatRef<'a, f64>>,
    shape: (usize, usize),
    row_major: bool,
}

impl<'a, T: Element> From<ArrayView2<'a, T>> for Predictors<'a> {
    fn from(x: ArrayView2<'a, T>) -> Self {
        let shape @ (n, p) = x.dim();
        let row_major = p > 1 && (n == 1 || x.strides()[1].abs() < x.strides()[0].abs());
        let lanes = if row_major { x } else { x.reversed_axes() };
        let direct = lanes.to_slice().and_then(T::as_f64).map(|values| match row_major {
            true => MatRef::from_row_major_slice(values, n, p),
            false => MatRef::from_column_major_slice(values, n, p),
        });
        Predictors(Arc::new(Dense { lanes: Box::new(lanes), direct, shape, row_major }))
    }
}

impl Dense<'_> {
    pub fn tile(&self) -> Result<Tile> {
        Tile::new(self.row_major)
    }

    /// Writes `x[rows, columns] − shifts`, one shift per column, to the top left of `tile`.
    pub fn read(&self, rows: Pick, columns: Pick, shifts: &[f64], tile: &mut Tile) {
        let (lanes, within) = if self.row_major { (rows, columns) } else { (columns, rows) };
        self.lanes.read(lanes, within, shifts, self.row_major, &mut tile.lanes);
    }

    pub fn row(&self, i: usize, columns: Range<usize>) -> Result<Vec<f64>> {
        let mut tile = self.tile()?;
        tile.reshape(1, columns.len())?;
        self.read((i..i + 1).into(), columns.clone().into(), &vec![0.0; columns.len()], &mut tile);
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
        let lane = |len: usize| len.div_ceil(len.div_ceil(1024).max(1)).max(1);
        let (height, width) = match self.row_major {
            true => (TILE / lane(columns.len()), lane(columns.len())),
            false => (lane(rows.len()), TILE / lane(rows.len())),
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
    fn shape(&self) -> (usize, usize) {
        self.shape
    }

    fn entries(&self) -> usize {
        self.shape.0 * self.shape.1
    }

    fn task_width(&self) -> usize {
        // Rows must be read in long runs, but a task should also end soon.
        let least = if self.row_major { ((1 << 27) / self.shape.0).clamp(64, 512) } else { 64 };
        ((1 << 18) / self.shape.0).clamp(least, 1024).next_multiple_of(8)
    }

    fn as_dense(&self) -> Option<&Dense<'_>> {
        Some(self)
    }

    fn first_non_finite(&self, context: &Context) -> Result<Option<(usize, usize, f64)>> {
        let (n, p) = self.shape;
        let mut first: Option<(usize, usize, f64)> = None;
        self.for_each_tile((0..n).into(), (0..p).into(), &vec![0.0; p], |rows, columns, tile| {
            if (0..tile.lanes.columns()).any(|k| !sum_abs(tile.lanes.col(k)).is_finite()) {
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

    fn summarise(
        &self,
        rows: &RowWeights,
        columns: Range<usize>,
        out: &mut [Summary],
    ) -> Result<()> {
        let origins = self.row(rows.heaviest, columns.clone())?;
        let mut sums = [(); 3].map(|()| Vec::new());
        self.for_each_tile(
            (0..self.shape.0).into(),
            columns.into(),
            &origins,
            |down, across, tile| {
                if down.start == 0 {
                    sums = [(); 3].map(|()| vec![0.0; across.len()]);
                }
                tile.add_sums(&rows.shares[down.clone()], &rows.response[down.clone()], &mut sums);
                if down.end == self.shape.0 {
                    for (k, j) in across.enumerate() {
                        out[j] =
                            Summary::from_sums(origins[j], [sums[0][k], sums[1][k], sums[2][k]]);
                    }
                }
                Ok(())
            },
        )
    }

    fn products(
        &self,
        vectors: &Matrix,
        scaling: &[Scaling],
        columns: Range<usize>,
        mut out: MatMut<f64>,
    ) -> Result<()> {
        let scaling = &scaling[columns.clone()];
        if let Some(x) = self.direct
            && scaling.iter().all(|column| column.eccentricity() <= MAX_ECCENTRICITY)
        {
            match x.try_as_row_major().filter(|_| self.row_major) {
                Some(x) => {
                    let rows: Vec<&[f64]> =
                        x.row_iter().map(|row| &row.as_slice()[columns.clone()]).collect();
                    let mut transposed =
                        Matrix::zeros(columns.len(), vectors.rows(), "the gradients")?;
                    add_combinations(&rows, vectors, &mut transposed);
                    out.copy_from(transposed.view().transpose());
                }
                None => multiply(out, 1.0, vectors.view(), x.get(.., columns)),
            }
            return Ok(());
        }
        let centres: Vec<f64> = scaling.iter().map(Scaling::centre).collect();
        self.for_each_tile(
            (0..self.shape.0).into(),
            columns.into(),
            &centres,
            |down, across, tile| {
                multiply(
                    out.rb_mut().get_mut(.., across),
                    1.0,
                    vectors.view().get(.., down),
                    tile.view(),
                );
                Ok(())
            },
        )
    }

    fn columns<'s>(&'s self, design: &'s Design<'s>) -> Result<Box<dyn Columns + 's>> {
        Ok(Box::new(DenseColumns::of(self, design)?))
    }

    fn multiply(
        &self,
        rows: Pick,
        coefficients: &Coefficients,
        out: MatMut<f64>,
        context: &Context,
    ) -> Result<bool> {
        let (p, models) = (self.shape.1, coefficients.len());
        let mut used = coefficients.support();
        if let (Some(x), Pick::Run(start, end)) = (self.direct, rows)
            && (2 * used.len() > p || models <= 4 && 16 * used.len() > p)
        {
            let slopes = coefficients.slopes_on(&(0..p).collect::<Vec<_>>())?;
            multiply_in_parallel(out, 1.0, x.get(start..end, ..), slopes.view(), context)?;
            return Ok(true);
        }
        if 4 * used.len() > 3 * p {
            used = (0..p).collect();
        }
        let columns = if used.len() == p { Pick::Run(0, p) } else { Pick::List(&used) };
        let (slopes, shifts) = (coefficients.slopes_on(&used)?, vec![0.0; used.len()]);
        let work = rows.len() * used.len() * (models + READ_COST);
        context.map(work, row_bands(out, 512), |(band, mut out)| {
            self.for_each_tile(rows.slice(band), columns, &shifts, |down, across, tile| {
                multiply(
                    out.rb_mut().get_mut(down, ..),
                    1.0,
                    tile.view(),
                    slopes.view().get(across, ..),
                );
                context.check()
            })
        })?;
        Ok(used.len() == p)
    }
}
