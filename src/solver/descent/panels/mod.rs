//! The Hessian by way of dense rows, a panel of columns at a time.
//!
//! One column at a time, every multiply-add would load and store a fit. So the fits are read once
//! for a whole panel, and written once when it is left. In between, its own Gram matrix says what
//! its pending changes do.

mod classes;
mod one_output;

use std::ops::Range;

pub use classes::Classes;
pub use one_output::OneOutput;
use pulp::Simd;

use super::WHAT;
use super::operator::Operator;
use crate::error::Result;
use crate::linalg::kernels::arch;
use crate::linalg::{CentredDense, LANES, Lanes};
use crate::runtime::memory::grow;
use crate::runtime::{Context, pieces};

type Single = Lanes<f32>;

/// The usual width of a panel, at which the multiply-adds hide the fits' traffic. The cost of its
/// Gram matrix grows with the width.
const WIDTH: usize = 8;
/// A block up to this size lies within one panel.
const WIDEST: usize = 24;

/// `Z d` on the rows, under some curvature. Each call is on one `panel` of coordinates, and gets just
/// their `columns`.
pub trait Fits {
    /// How many coordinates of blocks to put in one panel.
    fn width(&self) -> usize {
        WIDTH
    }

    /// Writes the panel's part of H, row after row. It is called once for each, before all else.
    fn gram<S: Simd>(
        &mut self,
        simd: S,
        panel: Range<usize>,
        columns: &[&[f32]],
        out: &mut [Single],
    );

    /// Writes the panel's part of `H d`.
    fn products<S: Simd>(
        &self,
        simd: S,
        panel: Range<usize>,
        columns: &[&[f32]],
        out: &mut [Single],
    );

    /// Adds `changes` to the panel's part of d.
    fn add<S: Simd>(
        &mut self,
        simd: S,
        panel: Range<usize>,
        columns: &[&[f32]],
        changes: &[Single],
    );

    /// `d = 0`
    fn clear(&mut self);

    /// `dᵀ H d`
    fn energy<S: Simd>(&self, simd: S) -> Single;
}

/// Some coordinates' columns, each with a number, side by side.
struct Picked<'c> {
    columns: [&'c [f32]; WIDEST],
    numbers: [Single; WIDEST],
    len: usize,
}

impl<'c> Picked<'c> {
    /// Those whose change is not 0, of those that are `wanted`.
    #[inline(always)]
    fn changed(columns: &[&'c [f32]], changes: &[Single], wanted: impl Fn(usize) -> bool) -> Self {
        let mut picked = Self { columns: [&[]; WIDEST], numbers: Default::default(), len: 0 };
        for (a, (column, &change)) in columns.iter().zip(changes).enumerate() {
            if wanted(a) && !change.is_zero() {
                (picked.columns[picked.len], picked.numbers[picked.len]) = (column, change);
                picked.len += 1;
            }
        }
        picked
    }
}

#[derive(Clone)]
pub struct ByPanels<'c, F> {
    columns: Vec<&'c [f32]>,
    /// Each coordinate's panel, and where its row of that panel's Hessian starts.
    panels: Vec<(Range<usize>, usize)>,
    couplings: Vec<Single>,
    /// Without the pending changes, and whether they are 0.
    fits: F,
    is_clear: bool,
    /// The panel in use, its products with the fits if they are known, and its pending changes.
    open: Range<usize>,
    has_products: bool,
    products: [Single; WIDEST],
    pending: [Single; WIDEST],
}

/// Cuts `len` coordinates into panels, between the `blocks` that they end with.
fn cut(len: usize, blocks: &[Range<usize>], width: usize) -> Vec<Range<usize>> {
    let mut panels: Vec<_> = pieces(0..blocks.first().map_or(len, |b| b.start), WIDTH).collect();
    for block in blocks.iter().cloned() {
        match panels.last_mut() {
            _ if block.len() > WIDEST => panels.extend(pieces(block, WIDTH)),
            Some(last) if last.len() + block.len() <= width => last.end = block.end,
            _ => panels.push(block),
        }
    }
    panels
}

/// These `columns` of `z` in single precision. One that is named several times is copied once.
pub fn narrowed<'c>(
    z: CentredDense,
    columns: &[usize],
    copy: &'c mut Vec<f32>,
    context: &Context,
) -> Result<Vec<&'c [f32]>> {
    // An odd number of cache lines keeps a panel's columns out of each other's cache sets.
    let n = z.unit.len();
    let stride = (n.div_ceil(LANES) | 1) * LANES;
    let mut starts = vec![None; columns.iter().max().map_or(0, |last| last + 1)];
    copy.clear();
    for &j in columns {
        if starts[j].is_none() {
            starts[j] = Some(copy.len());
            grow(copy, stride, WHAT)?;
            copy.extend(z.column(j).iter().map(|&value| value as f32));
            copy.resize(copy.len() + stride - n, 0.0);
            context.check()?;
        }
    }
    Ok(columns.iter().filter_map(|&j| starts[j]).map(|start| &copy[start..][..n]).collect())
}

/// With a coordinate for each of `columns`.
#[pulp::with_simd(by_panels = arch())]
#[inline(always)]
pub fn by_panels_with<'a, 'c, S: Simd, F: Fits>(
    simd: S,
    columns: Vec<&'c [f32]>,
    blocks: &'a [Range<usize>],
    fits: F,
    context: &'a Context,
) -> Result<ByPanels<'c, F>> {
    let (mut fits, mut panels, mut couplings) = (fits, Vec::new(), Vec::new());
    for panel in cut(columns.len(), blocks, fits.width()) {
        let (first, width) = (couplings.len(), panel.len());
        grow(&mut couplings, width * width, WHAT)?;
        couplings.resize(first + width * width, Lanes::default());
        panels.extend((0..width).map(|row| (panel.clone(), first + row * width)));
        fits.gram(simd, panel.clone(), &columns[panel], &mut couplings[first..]);
        context.check()?;
    }
    let (products, pending) = Default::default();
    Ok(ByPanels {
        columns,
        panels,
        couplings,
        fits,
        is_clear: true,
        open: 0..0,
        has_products: false,
        products,
        pending,
    })
}

impl<F: Fits> ByPanels<'_, F> {
    /// Makes the panel of coordinate k the one in use.
    #[inline(always)]
    fn enter<S: Simd>(&mut self, simd: S, k: usize) {
        if !self.open.contains(&k) {
            self.apply_pending(simd);
            self.open = self.panels[k].0.clone();
        }
    }

    #[inline(always)]
    fn apply_pending<S: Simd>(&mut self, simd: S) {
        let (columns, pending) =
            (&self.columns[self.open.clone()], &mut self.pending[..self.open.len()]);
        self.fits.add(simd, self.open.clone(), columns, pending);
        for change in pending {
            self.is_clear &= std::mem::take(change).is_zero();
        }
        self.has_products = false;
    }
}

impl<F: Fits> Operator for ByPanels<'_, F> {
    fn run_of(&self, k: usize) -> usize {
        self.panels[k].0.start
    }

    #[inline(always)]
    fn diagonal(&self, k: usize) -> Single {
        let (panel, row) = &self.panels[k];
        self.couplings[row + k - panel.start]
    }

    fn cost(&self, k: usize) -> usize {
        self.columns[k].len()
    }

    fn is_local(&self, block: &Range<usize>) -> bool {
        block.len() <= WIDEST
    }

    #[inline(always)]
    fn product<S: Simd>(&mut self, simd: S, k: usize) -> Single {
        self.enter(simd, k);
        if !std::mem::replace(&mut self.has_products, true) {
            let (columns, out) =
                (&self.columns[self.open.clone()], &mut self.products[..self.open.len()]);
            match self.is_clear {
                true => out.fill(Lanes::default()),
                false => self.fits.products(simd, self.open.clone(), columns, out),
            }
        }
        let mut sum = self.products[k - self.open.start];
        let row = &self.couplings[self.panels[k].1..][..self.open.len()];
        for (&coupling, &change) in row.iter().zip(&self.pending) {
            sum = sum.add_product(simd, coupling, change);
        }
        sum
    }

    #[inline(always)]
    fn add<S: Simd>(&mut self, simd: S, k: usize, change: Single) {
        self.enter(simd, k);
        let pending = &mut self.pending[k - self.open.start];
        *pending = pending.plus(simd, change);
    }

    #[inline(always)]
    fn clear(&mut self) {
        self.fits.clear();
        self.pending.fill(Lanes::default());
        (self.is_clear, self.has_products) = (true, false);
    }

    #[inline(always)]
    fn energy<S: Simd>(&mut self, simd: S) -> Single {
        self.apply_pending(simd);
        self.fits.energy(simd)
    }
}
