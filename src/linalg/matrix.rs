//! A growable column-major matrix, and allocation that fails with an error instead of aborting.

use faer::{MatMut, MatRef};
use memmap2::MmapMut;

use crate::error::{Error, Result};

/// Numbers per cache line. Columns start on a line and are padded to whole lines.
pub const LINE: usize = 8;
const HUGE_PAGE: usize = 2 << 20;

fn too_large(what: &'static str, numbers: usize) -> Error {
    Error::OutOfMemory { what, bytes: numbers.saturating_mul(size_of::<f64>()) }
}

/// `len` zeros.
pub fn zeros(len: usize, what: &'static str) -> Result<Vec<f64>> {
    bytemuck::try_zeroed_vec(len).map_err(|()| too_large(what, len))
}

/// Checks that there is room for `numbers`, ahead of allocations that cannot report failure.
pub fn reserve(numbers: usize, what: &'static str) -> Result<()> {
    let mut probe = Vec::<f64>::new();
    probe.try_reserve_exact(numbers).map_err(|_| too_large(what, numbers))?;
    std::hint::black_box(probe);
    Ok(())
}

enum Store {
    Heap(Vec<f64>),
    /// Huge pages, where Linux has them: first touching small ones costs more than a Gram product.
    Mapped(MmapMut),
}

/// A column-major matrix with room to grow. The padding below each column is always finite.
pub struct Matrix {
    store: Store,
    /// Where the first column starts in the store, so that it is aligned.
    origin: usize,
    stride: usize,
    capacity: usize,
    rows: usize,
    columns: usize,
    what: &'static str,
}

impl Matrix {
    /// `what` names the matrix in an out-of-memory error.
    pub fn zeros(rows: usize, columns: usize, what: &'static str) -> Result<Self> {
        // An odd number of lines keeps neighbouring columns out of each other's cache sets.
        let stride = (rows.div_ceil(LINE) | 1) * LINE;
        let len = stride.saturating_mul(columns);
        let bytes = len.saturating_mul(size_of::<f64>());
        let (store, origin) = if bytes < 2 * HUGE_PAGE {
            let heap = zeros(len + LINE, what)?;
            let origin = heap.as_ptr().align_offset(LINE * size_of::<f64>());
            (Store::Heap(heap), origin)
        } else {
            let map = MmapMut::map_anon(bytes.saturating_add(HUGE_PAGE));
            let map = map.map_err(|_| too_large(what, len))?;
            #[cfg(target_os = "linux")]
            map.advise(memmap2::Advice::HugePage).ok();
            let origin = map.as_ptr().align_offset(HUGE_PAGE) / size_of::<f64>();
            (Store::Mapped(map), origin)
        };
        Ok(Self { store, origin, stride, capacity: columns, rows, columns, what })
    }

    pub fn copy_of(source: MatRef<f64>, what: &'static str) -> Result<Self> {
        let mut copy = Self::zeros(source.nrows(), source.ncols(), what)?;
        copy.view_mut().copy_from(source);
        Ok(copy)
    }

    /// Changes the shape and keeps the entries that remain. New entries hold leftovers.
    pub fn resize(&mut self, rows: usize, columns: usize) -> Result<()> {
        if rows > self.stride || columns > self.capacity {
            let roomy = |needed: usize, had: usize| if needed > had { needed + had } else { had };
            let tall = if rows > self.rows { roomy(rows, self.stride) } else { self.rows };
            let mut larger = Self::zeros(tall, roomy(columns, self.capacity), self.what)?;
            for j in 0..self.columns {
                larger.col_mut(j)[..self.rows].copy_from_slice(self.col(j));
            }
            *self = larger;
        }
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
        let all: &[f64] = match &self.store {
            Store::Heap(heap) => heap,
            Store::Mapped(map) => bytemuck::cast_slice(map),
        };
        &all[self.origin..][..self.stride * self.columns]
    }

    #[inline]
    pub fn data_mut(&mut self) -> &mut [f64] {
        let all: &mut [f64] = match &mut self.store {
            Store::Heap(heap) => heap,
            Store::Mapped(map) => bytemuck::cast_slice_mut(map),
        };
        &mut all[self.origin..][..self.stride * self.columns]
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
