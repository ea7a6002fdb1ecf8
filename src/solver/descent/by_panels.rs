//! The Hessian by way of dense rows, a panel of columns at a time.
//!
//! One column at a time, every multiply-add would load and store a fit. So the fits are read once
//! for a whole panel, and written once when it is left. In between, its own Gram matrix says what
//! its pending changes do.

use std::ops::Range;

use pulp::Simd;

use super::WHAT;
use super::operator::{LEAST_DIAGONAL, Operator, RowWeights};
use crate::error::Result;
use crate::linalg::kernels::{arch, dot};
use crate::linalg::panels::{add_panel, panel_dots};
use crate::linalg::{CentredDense, LANES, Lanes};
use crate::runtime::memory::{grow, zeros};
use crate::runtime::{Context, pieces};

type Single = Lanes<f32>;

/// The usual width of a panel, at which the multiply-adds hide the fits' traffic. The cost of its
/// Gram matrix grows with the width.
const WIDTH: usize = 8;
/// A block up to this size lies within one panel.
const WIDEST: usize = 24;

#[derive(Clone)]
pub struct ByPanels<'c> {
    columns: Vec<&'c [f32]>,
    weights: Option<&'c [Single]>,
    shifts: Vec<Single>,
    /// Each coordinate's panel, and where its row of that panel's Hessian starts.
    panels: Vec<(Range<usize>, usize)>,
    couplings: Vec<Single>,
    /// `Z d` and `−shifts · d`, without the pending changes, and whether they are 0.
    fits: Vec<Single>,
    offset: Single,
    is_clear: bool,
    /// The panel in use, its products with the fits if they are known, and its pending changes.
    open: Range<usize>,
    has_products: bool,
    products: [Single; WIDEST],
    pending: [Single; WIDEST],
}

/// Cuts `len` coordinates into panels, between the `blocks` that they end with.
fn cut(len: usize, blocks: &[Range<usize>]) -> Vec<Range<usize>> {
    let mut panels: Vec<_> = pieces(0..blocks.first().map_or(len, |b| b.start), WIDTH).collect();
    for block in blocks.iter().cloned() {
        match panels.last_mut() {
            _ if block.len() > WIDEST => panels.extend(pieces(block, WIDTH)),
            Some(last) if last.len() + block.len() <= WIDTH => last.end = block.end,
            _ => panels.push(block),
        }
    }
    panels
}

impl<'c> ByPanels<'c> {
    /// On the columns `places` of `z`, which it copies to `copy`.
    pub fn new(
        z: CentredDense,
        places: &[usize],
        blocks: &[Range<usize>],
        weights: Option<&'c RowWeights>,
        copy: &'c mut Vec<f32>,
        context: &Context,
    ) -> Result<Self> {
        // An odd number of cache lines keeps a panel's columns out of each other's cache sets.
        let (n, len) = (z.unit.len(), places.len());
        let stride = (n.div_ceil(LANES) | 1) * LANES;
        copy.clear();
        grow(copy, stride * len, WHAT)?;
        for &k in places {
            copy.extend(z.matrix.col(k).iter().map(|&value| value as f32));
            copy.resize(copy.len() + stride - n, 0.0);
            context.check()?;
        }
        let mut this = Self {
            columns: copy.chunks(stride).map(|column| &column[..n]).collect(),
            weights: weights.map(|weights| &weights.rows[..]),
            shifts: zeros(len, WHAT)?,
            panels: Vec::new(),
            couplings: Vec::new(),
            fits: zeros(n, WHAT)?,
            offset: Lanes::default(),
            is_clear: true,
            open: 0..0,
            has_products: false,
            products: Default::default(),
            pending: Default::default(),
        };
        let unit: Vec<f32> = z.unit.iter().map(|&unit| unit as f32).collect();
        for panel in cut(len, blocks) {
            let (first, width) = (this.couplings.len(), panel.len());
            grow(&mut this.couplings, width * width, WHAT)?;
            this.couplings.resize(first + width * width, Lanes::default());
            this.panels.extend((0..width).map(|row| (panel.clone(), first + row * width)));
            let (gram, places) = (&mut this.couplings[first..], &places[panel.clone()]);
            if let Some(weights) = this.weights {
                let (columns, shifts) = (&this.columns[panel.clone()], &mut this.shifts[panel]);
                weighted_gram(columns, weights, z.centred.then_some(&unit), shifts, gram);
            } else {
                for (a, b) in (0..width).flat_map(|a| (0..=a).map(move |b| (a, b))) {
                    let product = dot(z.matrix.col(places[a]), z.matrix.col(places[b]));
                    gram[a * width + b] = Lanes::splat(product as f32);
                    gram[b * width + a] = gram[a * width + b];
                }
            }
            context.check()?;
        }
        Ok(this)
    }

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
        let (mut columns, mut count) = ([&[][..]; WIDEST], 0);
        for (place, k) in self.open.clone().enumerate() {
            let change = self.pending[place];
            if !change.equals(Lanes::default()) {
                self.offset = self.offset.minus(simd, change.times(simd, self.shifts[k]));
                (columns[count], self.pending[count]) = (self.columns[k], change);
                count += 1;
            }
        }
        add_panel(simd, &columns[..count], &self.pending, &mut self.fits);
        self.pending[..self.open.len()].fill(Lanes::default());
        self.is_clear &= count == 0;
        self.has_products = false;
    }
}

/// The Hessian of one panel, and the `shifts` that centre its columns against `unit`.
#[pulp::with_simd(weighted_gram = arch())]
#[inline(always)]
fn weighted_gram_with<'a, S: Simd>(
    simd: S,
    columns: &'a [&'a [f32]],
    weights: &'a [Single],
    unit: Option<&'a [f32]>,
    shifts: &'a mut [Single],
    gram: &'a mut [Single],
) {
    let (width, mut row) = (columns.len(), [Single::default(); WIDEST]);
    if let Some(unit) = unit {
        panel_dots(simd, columns, (weights, unit), shifts);
    }
    for a in 0..width {
        panel_dots(simd, &columns[..=a], (weights, columns[a]), &mut row);
        for b in 0..=a {
            gram[a * width + b] = row[b].minus(simd, shifts[a].times(simd, shifts[b]));
            gram[b * width + a] = gram[a * width + b];
        }
        let least = row[a].times(simd, Lanes::splat(LEAST_DIAGONAL as f32));
        gram[a * width + a] = gram[a * width + a].max(simd, least);
    }
}

impl Operator for ByPanels<'_> {
    /// In one fixed order, columns with a common factor take far more sweeps (Lee and Wright, IMA J.
    /// Numer. Anal. 39, 2019). What is slow in one order is not so in another.
    fn sweeps_per_map(&self) -> usize {
        2
    }

    fn run_of(&self, k: usize) -> usize {
        self.panels[k].0.start
    }

    #[inline(always)]
    fn diagonal(&self, k: usize) -> Single {
        let (panel, row) = &self.panels[k];
        self.couplings[row + k - panel.start]
    }

    fn cost(&self, _: usize) -> usize {
        self.fits.len()
    }

    fn is_local(&self, block: &Range<usize>) -> bool {
        block.len() <= WIDEST
    }

    #[inline(always)]
    fn product<S: Simd>(&mut self, simd: S, k: usize) -> Single {
        self.enter(simd, k);
        if !std::mem::replace(&mut self.has_products, true) {
            let (columns, fits) = (&self.columns[self.open.clone()], &self.fits[..]);
            match self.weights {
                _ if self.is_clear => self.products.fill(Lanes::default()),
                Some(weights) => panel_dots(simd, columns, (weights, fits), &mut self.products),
                None => panel_dots(simd, columns, fits, &mut self.products),
            }
        }
        let mut sum =
            self.products[k - self.open.start].add_product(simd, self.shifts[k], self.offset);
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
        self.fits.fill(Lanes::default());
        self.pending.fill(Lanes::default());
        (self.offset, self.is_clear, self.has_products) = (Lanes::default(), true, false);
    }

    #[inline(always)]
    fn energy<S: Simd>(&mut self, simd: S) -> Single {
        self.apply_pending(simd);
        let mut sum = Single::default();
        for (i, &fit) in self.fits.iter().enumerate() {
            let weight = self.weights.map_or(Lanes::splat(1.0), |weights| weights[i]);
            sum = sum.add_product(simd, fit, fit.times(simd, weight));
        }
        sum.minus(simd, self.offset.times(simd, self.offset))
    }
}
