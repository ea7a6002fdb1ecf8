//! The Hessian of the multinomial by way of sparse rows. In each row it is `diag(p) − ppᵀ`, so the
//! row keeps the mean of its fits, weighted by p, beside them.

use bytemuck::Zeroable;
use pulp::Simd;

use super::WHAT;
use super::operator::{LEAST_DIAGONAL, Operator};
use crate::error::Result;
use crate::linalg::kernels::arch;
use crate::linalg::{CentredSparse, Lanes};
use crate::runtime::memory::{collect, zeros};

type Single = Lanes<f32>;

#[derive(Clone, Copy, Zeroable)]
struct Cell {
    probability: Single,
    fit: Single,
}

/// A coordinate's column, and where its class starts among the cells.
type Coordinate<'c> = (&'c [u32], &'c [f64], usize);

pub struct ByClasses<'c> {
    coordinates: Vec<Coordinate<'c>>,
    diagonals: Vec<Single>,
    /// Class after class.
    cells: Vec<Cell>,
    means: Vec<Single>,
}

/// On the slopes `places`. The columns of `z` are not centred.
#[pulp::with_simd(by_classes = arch())]
#[inline(always)]
pub fn by_classes_with<'a, S: Simd>(
    simd: S,
    z: CentredSparse<'a>,
    places: &'a [usize],
    probabilities: &'a [Lanes<f64>],
) -> Result<ByClasses<'a>> {
    let (n, classes) = (z.n_rows(), probabilities.len() / z.n_rows());
    let coordinate = |&k: &usize| {
        let (rows, values) = z.column(k / classes);
        (rows, values, k % classes * n)
    };
    let coordinates = collect(places.iter().map(coordinate), WHAT)?;
    let mut cells: Vec<Cell> = zeros(probabilities.len(), WHAT)?;
    for (cell, probability) in cells.iter_mut().zip(probabilities) {
        cell.probability = probability.narrow();
    }
    let mut diagonals: Vec<Single> = zeros(places.len(), WHAT)?;
    for (diagonal, &(rows, values, first)) in diagonals.iter_mut().zip(&coordinates) {
        for (&i, &value) in rows.iter().zip(values) {
            let p = cells[first + i as usize].probability;
            let variance = p.times(simd, Lanes::splat(1.0 + LEAST_DIAGONAL as f32).minus(simd, p));
            *diagonal = diagonal.add_product(simd, Lanes::splat((value * value) as f32), variance);
        }
    }
    Ok(ByClasses { coordinates, diagonals, cells, means: zeros(n, WHAT)? })
}

impl Operator for ByClasses<'_> {
    #[inline(always)]
    fn diagonal(&self, k: usize) -> Single {
        self.diagonals[k]
    }

    fn cost(&self, k: usize) -> usize {
        self.coordinates[k].0.len()
    }

    #[inline(always)]
    fn product<S: Simd>(&mut self, simd: S, k: usize) -> Single {
        let (rows, values, first) = self.coordinates[k];
        let (means, mut sum) = (&self.means[..], Single::default());
        let cells = &self.cells[first..][..means.len()];
        for (&i, &value) in rows.iter().zip(values) {
            let Cell { probability, fit } = cells[i as usize];
            let deviation = fit.minus(simd, means[i as usize]).times(simd, probability);
            sum = sum.add_product(simd, Lanes::splat(value as f32), deviation);
        }
        sum
    }

    #[inline(always)]
    fn add<S: Simd>(&mut self, simd: S, k: usize, change: Single) {
        let ((rows, values, first), means) = (self.coordinates[k], &mut self.means[..]);
        let cells = &mut self.cells[first..][..means.len()];
        for (&i, &value) in rows.iter().zip(values) {
            let (cell, mean) = (&mut cells[i as usize], &mut means[i as usize]);
            let change = change.times(simd, Lanes::splat(value as f32));
            cell.fit = cell.fit.plus(simd, change);
            *mean = mean.add_product(simd, cell.probability, change);
        }
    }

    #[inline(always)]
    fn clear(&mut self) {
        self.cells.iter_mut().for_each(|cell| cell.fit = Lanes::default());
        self.means.fill(Lanes::default());
    }

    #[inline(always)]
    fn energy<S: Simd>(&mut self, simd: S) -> Single {
        let mut sum = Single::default();
        for cells in self.cells.chunks(self.means.len()) {
            for (cell, &mean) in cells.iter().zip(&self.means) {
                let deviation = cell.fit.minus(simd, mean);
                sum = sum.add_product(simd, deviation, deviation.times(simd, cell.probability));
            }
        }
        sum
    }
}
