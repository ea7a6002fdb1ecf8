//! Dense fits of the multinomial, whose Hessian in each row is `diag(p) − ppᵀ`.

use std::ops::Range;

use pulp::Simd;

use super::super::WHAT;
use super::super::operator::LEAST_DIAGONAL;
use super::{Fits, Picked, Single, WIDEST};
use crate::error::Result;
use crate::linalg::Lanes;
use crate::linalg::panels::{Vector, add_panel, panel_dots};
use crate::runtime::memory::{collect, zeros};

pub struct Classes {
    /// Each coordinate's.
    classes: Vec<usize>,
    /// Class after class.
    probabilities: Vec<Single>,
    fits: Vec<Single>,
    /// Each row's mean fit, weighted by its probabilities.
    means: Vec<Single>,
    /// Room for a number for each row, which is 0 between uses.
    room: Vec<Single>,
}

/// One class's fits less the rows' means.
#[derive(Clone, Copy)]
struct Deviations<'d>(&'d [Single], &'d [Single]);

impl Vector<f32> for Deviations<'_> {
    #[inline(always)]
    fn len(self) -> usize {
        self.0.len().min(self.1.len())
    }

    #[inline(always)]
    fn get<S: Simd>(self, simd: S, i: usize) -> Single {
        self.0[i].minus(simd, self.1[i])
    }
}

/// The classes that occur in `classes`, each once.
#[inline(always)]
fn distinct(classes: &[usize]) -> impl Iterator<Item = usize> {
    (0..classes.len()).filter(|&a| !classes[..a].contains(&classes[a])).map(|a| classes[a])
}

/// Writes the products of `vector` with those of `columns` whose class is `class`.
#[inline(always)]
fn class_dots<S: Simd>(
    simd: S,
    columns: &[&[f32]],
    classes: &[usize],
    class: usize,
    vector: impl Vector<f32>,
    out: &mut [Single],
) {
    let members = || (0..columns.len()).filter(|&a| classes[a] == class);
    let (mut picked, mut dots) = ([&[][..]; WIDEST], [Single::default(); WIDEST]);
    let count = picked.iter_mut().zip(members()).map(|(picked, a)| *picked = columns[a]).count();
    panel_dots(simd, &picked[..count], vector, &mut dots);
    members().zip(&dots).for_each(|(a, &dot)| out[a] = dot);
}

impl Classes {
    /// On the slopes `places`, of `n` rows.
    pub fn new(places: &[usize], n: usize, probabilities: &[Lanes<f64>]) -> Result<Self> {
        Ok(Self {
            classes: places.iter().map(|k| k % (probabilities.len() / n)).collect(),
            probabilities: collect(probabilities.iter().map(|p| p.narrow()), WHAT)?,
            fits: zeros(probabilities.len(), WHAT)?,
            means: zeros(n, WHAT)?,
            room: zeros(n, WHAT)?,
        })
    }

    #[inline(always)]
    fn rows(&self, class: usize) -> Range<usize> {
        class * self.means.len()..(class + 1) * self.means.len()
    }
}

impl Fits for Classes {
    fn width(&self) -> usize {
        WIDEST
    }

    #[inline(always)]
    fn gram<S: Simd>(
        &mut self,
        simd: S,
        panel: Range<usize>,
        columns: &[&[f32]],
        out: &mut [Single],
    ) {
        let (classes, width) = (&self.classes[panel], columns.len());
        for class in distinct(classes) {
            // Only the lower triangle is computed.
            let last = classes.iter().rposition(|&own| own == class).unwrap_or(0);
            for other in distinct(&classes[..=last]) {
                let own =
                    Single::splat(if other == class { 1.0 + LEAST_DIAGONAL as f32 } else { 0.0 });
                let [ps, qs] =
                    [self.rows(class), self.rows(other)].map(|rows| &self.probabilities[rows]);
                for ((weight, p), &q) in self.room.iter_mut().zip(ps).zip(qs) {
                    *weight = p.times(simd, own.minus(simd, q));
                }
                for a in (0..width).filter(|&a| classes[a] == class) {
                    let vector = (&self.room[..], columns[a]);
                    class_dots(simd, &columns[..=a], classes, other, vector, &mut out[a * width..]);
                }
            }
        }
        for a in 0..width {
            (0..a).for_each(|b| out[b * width + a] = out[a * width + b]);
        }
        self.room.fill(Lanes::default());
    }

    #[inline(always)]
    fn products<S: Simd>(
        &self,
        simd: S,
        panel: Range<usize>,
        columns: &[&[f32]],
        out: &mut [Single],
    ) {
        let classes = &self.classes[panel];
        for class in distinct(classes) {
            let deviations = Deviations(&self.fits[self.rows(class)], &self.means);
            let vector = (&self.probabilities[self.rows(class)], deviations);
            class_dots(simd, columns, classes, class, vector, out);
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
        let classes = &self.classes[panel];
        for class in distinct(classes) {
            let (changed, rows) =
                (Picked::changed(columns, changes, |a| classes[a] == class), self.rows(class));
            if changed.len == 0 {
                continue;
            }
            add_panel(simd, &changed.columns[..changed.len], &changed.numbers, &mut self.room);
            let cells = self.fits[rows.clone()].iter_mut().zip(&self.probabilities[rows]);
            for (((fit, &p), mean), change) in cells.zip(&mut self.means).zip(&mut self.room) {
                let change = std::mem::take(change);
                (*fit, *mean) = (fit.plus(simd, change), mean.add_product(simd, p, change));
            }
        }
    }

    #[inline(always)]
    fn clear(&mut self) {
        self.fits.fill(Lanes::default());
        self.means.fill(Lanes::default());
    }

    #[inline(always)]
    fn energy<S: Simd>(&self, simd: S) -> Single {
        let mut sum = Single::default();
        for ((fit, &p), &mean) in
            self.fits.iter().zip(&self.probabilities).zip(self.means.iter().cycle())
        {
            let deviation = fit.minus(simd, mean);
            sum = sum.add_product(simd, deviation, deviation.times(simd, p));
        }
        sum
    }
}
