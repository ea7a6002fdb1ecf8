//! Dense fits of one output: `H = Zᵀ diag(h) Z − shifts · shiftsᵀ`.

use std::ops::Range;

use pulp::Simd;

use super::super::WHAT;
use super::super::operator::LEAST_DIAGONAL;
use super::{Fits, Picked, Single, WIDEST};
use crate::error::Result;
use crate::linalg::kernels::dot;
use crate::linalg::panels::{add_panel, panel_dots};
use crate::linalg::{CentredDense, Lanes};
use crate::runtime::memory::{collect, zeros};

#[derive(Clone)]
pub struct OneOutput<'c> {
    z: CentredDense<'c>,
    places: &'c [usize],
    /// h, unless it is 1, and the intercept's column.
    weights: Option<&'c [Single]>,
    unit: Vec<f32>,
    shifts: Vec<Single>,
    /// `Z d` and `−shifts · d`
    fits: Vec<Single>,
    offset: Single,
}

impl<'c> OneOutput<'c> {
    /// On the columns `places` of `z`.
    pub fn new(
        z: CentredDense<'c>,
        places: &'c [usize],
        weights: Option<&'c [Single]>,
    ) -> Result<Self> {
        let unit = collect(z.unit.iter().map(|&unit| unit as f32), WHAT)?;
        let (shifts, fits) = (zeros(places.len(), WHAT)?, zeros(unit.len(), WHAT)?);
        Ok(Self { z, places, weights, unit, shifts, fits, offset: Lanes::default() })
    }
}

impl Fits for OneOutput<'_> {
    #[inline(always)]
    fn gram<S: Simd>(
        &mut self,
        simd: S,
        panel: Range<usize>,
        columns: &[&[f32]],
        out: &mut [Single],
    ) {
        let (width, mut row) = (columns.len(), [Single::default(); WIDEST]);
        let (places, shifts) = (&self.places[panel.clone()], &mut self.shifts[panel]);
        if let Some(weights) = self.weights.filter(|_| self.z.centred) {
            panel_dots(simd, columns, (weights, &self.unit[..]), shifts);
        }
        for a in 0..width {
            match self.weights {
                Some(weights) => panel_dots(simd, &columns[..=a], (weights, columns[a]), &mut row),
                None => {
                    for b in 0..=a {
                        row[b] = Lanes::splat(dot(
                            self.z.column(places[a]),
                            self.z.column(places[b]),
                        ) as f32);
                    }
                }
            }
            for b in 0..=a {
                out[a * width + b] = row[b].minus(simd, shifts[a].times(simd, shifts[b]));
                out[b * width + a] = out[a * width + b];
            }
            let least = row[a].times(simd, Lanes::splat(LEAST_DIAGONAL as f32));
            out[a * width + a] = out[a * width + a].max(simd, least);
        }
    }

    #[inline(always)]
    fn products<S: Simd>(
        &self,
        simd: S,
        panel: Range<usize>,
        columns: &[&[f32]],
        out: &mut [Single],
    ) {
        match self.weights {
            Some(weights) => panel_dots(simd, columns, (weights, &self.fits[..]), out),
            None => panel_dots(simd, columns, &self.fits[..], out),
        }
        for (out, &shift) in out.iter_mut().zip(&self.shifts[panel]) {
            *out = out.add_product(simd, shift, self.offset);
        }
    }

    #[inline(always)]
    fn add<S: Simd>(
        &mut self,
        simd: S,
        panel: Range<usize>,
        columns: &[&[f32]],
        changes: &[Single],
    ) {
        for (change, &shift) in changes.iter().zip(&self.shifts[panel]) {
            self.offset = self.offset.minus(simd, change.times(simd, shift));
        }
        let changed = Picked::changed(columns, changes, |_| true);
        add_panel(simd, &changed.columns[..changed.len], &changed.numbers, &mut self.fits);
    }

    #[inline(always)]
    fn clear(&mut self) {
        self.fits.fill(Lanes::default());
        self.offset = Lanes::default();
    }

    #[inline(always)]
    fn energy<S: Simd>(&self, simd: S) -> Single {
        let mut sum = Single::default();
        for (i, &fit) in self.fits.iter().enumerate() {
            let weight = self.weights.map_or(Lanes::splat(1.0), |weights| weights[i]);
            sum = sum.add_product(simd, fit, fit.times(simd, weight));
        }
        sum.minus(simd, self.offset.times(simd, self.offset))
    }
}
