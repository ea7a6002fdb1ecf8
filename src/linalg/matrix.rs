//! A growable column-major matrix whose allocation can fail.

use faer::{MatMut, MatRef};
use memmap2::MmapMut;

use crate::error::Result;
use crate::runtime::memory::{require_room_to_work, too_large, zeros};

/// Numbers per cache line. Columns start on a line and are padded to whole lines.
pub const LINE: usize = 8;
const HUGE_PAGE: usize = 2 << 20;
/// A growing matrix maps this many numbers ahead at most, and this many times what it needs.
const MOST_SPARE: usize = 1 << 24;
const SPARE_TIMES: usize = 31;

/// Zeroed, aligned memory.
struct Store {
    memory: Memory,
    origin: usize,
    len: usize,
}

enum Memory {
    Heap(Vec<f64>),
    /// Huge pages, where Linux has them: first touching small ones costs more than a Gram product.
    Mapped(MmapMut),
}

impl Store {
    /// A large store also leaves room for the vectors that work on a matrix of that shape.
    fn new(len: usize, shape: (usize, usize), what: &'static str) -> Result<Self> {
        let bytes = len.saturating_mul(size_of::<f64>());
        if bytes < 2 * HUGE_PAGE {
            let heap = zeros::<f64>(len + LINE, what)?;
            let origin = heap.as_ptr().align_offset(LINE * size_of::<f64>());
            return Ok(Self { memory: Memory::Heap(heap), origin, len });
        }
        let map = MmapMut::map_anon(bytes.saturating_add(HUGE_PAGE))
            .map_err(|_| too_large::<f64>(len, what))?;
        require_room_to_work(shape.0, shape.1).map_err(|_| too_large::<f64>(len, what))?;
        #[cfg(target_os = "linux")]
        map.advise(memmap2::Advice::HugePage).ok();
        let origin = map.as_ptr().align_offset(HUGE_PAGE) / size_of::<f64>();
        Ok(Self { memory: Memory::Mapped(map), origin, len })
    }

    #[inline]
    fn numbers(&self) -> &[f64] {
        match &self.memory {
            Memory::Heap(heap) => &heap[self.origin..],
            Memory::Mapped(map) => &bytemuck::cast_slice(map)[self.origin..],
        }
    }

    #[inline]
    fn numbers_mut(&mut self) -> &mut [f64] {
        match &mut self.memory {
            Memory::Heap(heap) => &mut heap[self.origin..],
            Memory::Mapped(map) => &mut bytemuck::cast_slice_mut(map)[self.origin..],
        }
    }
}

/// An odd number of lines keeps neighbouring columns out of each other's cache sets. Short
/// columns need no such help, and are kept tight.
fn stride_for(rows: usize) -> usize {
    (rows.div_ceil(LINE) | usize::from(rows > 4 * LINE)).max(1) * LINE
}

/// A column-major matrix with room to grow. The padding below each column is always finite.
pub struct Matrix {
    store: Store,
    stride: usize,
    rows: usize,
    columns: usize,
    what: &'static str,
}

impl Matrix {
    /// `what` names the matrix in an out-of-memory error.
    pub fn zeros(rows: usize, columns: usize, what: &'static str) -> Result<Self> {
        let stride = stride_for(rows);
        let store = Store::new(stride.saturating_mul(columns), (rows, columns), what)?;
        Ok(Self { store, stride, rows, columns, what })
    }

    pub fn copy_of(source: MatRef<f64>, what: &'static str) -> Result<Self> {
        let mut copy = Self::zeros(source.nrows(), source.ncols(), what)?;
        copy.view_mut().copy_from(source);
        Ok(copy)
    }

    /// Changes the shape and keeps the entries that remain. New entries hold leftovers.
    pub fn resize(&mut self, rows: usize, columns: usize) -> Result<()> {
        let (old, kept) = (self.stride, self.columns.min(columns));
        let stride =
            if rows > old { stride_for(rows + if kept > 0 { rows / 4 } else { 0 }) } else { old };
        let len = stride.saturating_mul(columns);
        if len > self.store.len {
            // Mapped memory costs nothing until it is touched, and growing into it touches no page twice.
            let mapped = len >= HUGE_PAGE / 8 && kept > 0;
            let spare = if mapped {
                (len * SPARE_TIMES).min(MOST_SPARE).max(len / 2)
            } else {
                len.min(self.store.len)
            };
            let mut larger = Store::new(len.saturating_add(spare), (rows, columns), self.what)?;
            for (j, column) in larger.numbers_mut().chunks_mut(stride).take(kept).enumerate() {
                column[..self.rows].copy_from_slice(self.col(j));
            }
            self.store = larger;
        } else if stride > old {
            let numbers = self.store.numbers_mut();
            (1..kept)
                .rev()
                .for_each(|j| numbers.copy_within(j * old..j * old + self.rows, j * stride));
        }
        self.stride = stride;
        (self.rows, self.columns) = (rows, columns);
        Ok(())
    }

    pub fn rows(&self) -> usize {
        self.rows
    }

    pub fn columns(&self) -> usize {
        self.columns
    }

    pub fn stride(&self) -> usize {
        self.stride
    }

    /// All columns with their padding, `stride` apart.
    #[inline]
    pub fn data(&self) -> &[f64] {
        &self.store.numbers()[..self.stride * self.columns]
    }

    #[inline]
    pub fn data_mut(&mut self) -> &mut [f64] {
        &mut self.store.numbers_mut()[..self.stride * self.columns]
    }

    #[inline]
    pub fn col(&self, j: usize) -> &[f64] {
        &self.data()[j * self.stride..][..self.rows]
    }

    #[inline]
    pub fn col_mut(&mut self, j: usize) -> &mut [f64] {
        let (start, rows) = (j * self.stride, self.rows);
        &mut self.data_mut()[start..][..rows]
    }

    pub fn view(&self) -> MatRef<'_, f64> {
        MatRef::from_column_major_slice(self.data(), self.stride, self.columns)
            .subrows(0, self.rows)
    }

    pub fn view_mut(&mut self) -> MatMut<'_, f64> {
        let (stride, rows, columns) = (self.stride, self.rows, self.columns);
        MatMut::from_column_major_slice_mut(self.data_mut(), stride, columns).subrows_mut(0, rows)
    }
}

/// Column j of a view that is stored by columns.
pub fn column(matrix: MatRef<'_, f64>, j: usize) -> &[f64] {
    matrix.col(j).try_as_col_major().expect("the view is stored by columns").as_slice()
}

pub fn column_mut(matrix: MatMut<'_, f64>, j: usize) -> &mut [f64] {
    matrix.col_mut(j).try_as_col_major_mut().expect("the view is stored by columns").as_slice_mut()
}
