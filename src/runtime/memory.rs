//! Allocation that fails with an error instead of aborting the process.
//!
//! What can be large is allocated fallibly, here or as a `Matrix`. The rest, plain vectors and
//! faer's scratch space, cannot report failure, so each large allocation checks that it leaves room
//! for them.

use std::cell::Cell;

use bytemuck::Zeroable;
use faer::linalg::matmul::matmul;
use faer::{Accum, Mat, Par};

use crate::error::{Error, Result};

/// Bytes kept free for the small allocations between two checks.
const SCRATCH: usize = 24 << 20;
/// Smaller allocations come out of `SCRATCH`, unchecked.
const SMALL: usize = SCRATCH / 64;
/// How many plain vectors a solve holds at one time, with an entry per row and per column.
const VECTORS_PER_ROW: usize = 8;
const VECTORS_PER_COLUMN: usize = 40;
/// faer gives each thread a buffer of twice the last-level cache. This covers a common processor,
/// and is asked of a thread that has to work.
const USUAL_PRODUCT_BUFFER: usize = 128 << 20;
/// This covers any processor, with a stack and a malloc arena, and is asked of an optional thread.
const THREAD_FOOTPRINT: usize = 1 << 30;

fn has_room(bytes: usize) -> bool {
    let mut probe = Vec::<u8>::new();
    let granted = probe.try_reserve_exact(bytes.saturating_add(SCRATCH)).is_ok();
    std::hint::black_box(probe);
    granted
}

pub fn too_large<T>(len: usize, what: &'static str) -> Error {
    Error::OutOfMemory { what, bytes: len.saturating_mul(size_of::<T>()) }
}

/// Checks that there is room for `numbers` that are about to be allocated infallibly.
pub fn require_room(numbers: usize, what: &'static str) -> Result<()> {
    let bytes = numbers.saturating_mul(size_of::<f64>());
    if has_room(bytes) { Ok(()) } else { Err(Error::OutOfMemory { what, bytes }) }
}

/// Checks that this thread has room for all the vectors of a solve on so many rows and columns.
pub fn require_room_to_work(rows: usize, columns: usize) -> Result<()> {
    if !HAS_PRODUCT_BUFFER.get() {
        require_room(USUAL_PRODUCT_BUFFER / size_of::<f64>(), "a buffer for matrix products")?;
        claim_product_buffer();
    }
    let numbers = rows
        .saturating_mul(VECTORS_PER_ROW)
        .saturating_add(columns.saturating_mul(VECTORS_PER_COLUMN));
    require_room(numbers, "the vectors of a fit")
}

thread_local!(static HAS_PRODUCT_BUFFER: Cell<bool> = const { Cell::new(false) });

/// Makes faer allocate this thread's buffer now, and not at its first large product.
pub(super) fn claim_product_buffer() {
    // Smaller products do without the buffer.
    const SIDE: usize = 17;
    let (operand, mut product) = (Mat::<f64>::zeros(SIDE, SIDE), Mat::zeros(SIDE, SIDE));
    matmul(&mut product, Accum::Replace, &operand, &operand, 1.0, Par::Seq);
    HAS_PRODUCT_BUFFER.set(true);
}

pub(super) fn has_room_for_threads(threads: usize) -> bool {
    // One probe each: the system may refuse a single huge one that it would never have to honour.
    let mut probes = vec![Vec::<u8>::new(); threads];
    let granted = probes.iter_mut().all(|probe| probe.try_reserve_exact(THREAD_FOOTPRINT).is_ok());
    std::hint::black_box(probes);
    granted
}

/// `len` zeros.
pub fn zeros<T: Zeroable>(len: usize, what: &'static str) -> Result<Vec<T>> {
    let zeros = bytemuck::try_zeroed_vec(len).ok().filter(|_| leaves_scratch::<T>(len));
    zeros.ok_or_else(|| too_large::<T>(len, what))
}

/// Makes room in `vector` for `more` entries.
pub fn grow<T>(vector: &mut Vec<T>, more: usize, what: &'static str) -> Result<()> {
    let len = vector.len().saturating_add(more);
    let fits =
        len <= vector.capacity() || vector.try_reserve(more).is_ok() && leaves_scratch::<T>(len);
    if fits { Ok(()) } else { Err(too_large::<T>(len, what)) }
}

/// The `items`, as a vector.
pub fn collect<T>(items: impl ExactSizeIterator<Item = T>, what: &'static str) -> Result<Vec<T>> {
    let mut vector = Vec::new();
    grow(&mut vector, items.len(), what)?;
    vector.extend(items);
    Ok(vector)
}

/// Whether enough is left, now that `len` entries have been allocated.
fn leaves_scratch<T>(len: usize) -> bool {
    len * size_of::<T>() <= SMALL || has_room(0)
}
