//! The pass over dense x that makes moments.

use faer::{ColRef, MatMut};

use super::{Moments, WHAT};
use crate::design::Data;
use crate::error::{Error, Result};
use crate::linalg::{add_gram, mirror_lower, multiply};
use crate::runtime::memory::zeros;
use crate::runtime::{Context, READ_COST, pieces};
use crate::storage::{Dense, Layout, Pick, Tile};

/// Threads share the rows in up to this many segments. Each has moments of its own, which stay
/// small beside x if it has so many rows per column, and so many in all.
const MOST_SEGMENTS: usize = 16;
const SEGMENT_ASPECT: usize = 8;
const LEAST_SEGMENT: usize = 1024;
/// Entries in a block of rows that stays in cache; wider blocks keep the height of this width.
const BLOCK: usize = 1 << 15;
const WIDEST_BLOCK: usize = 128;

impl Moments {
    /// The moments of each group of increasing rows, in one pass over x.
    pub(crate) fn of_groups(data: &Data, groups: &[Pick], context: &Context) -> Result<Vec<Self>> {
        let (n, p) = data.x.shape();
        let x = dense(data)?;
        if !context.affords(p, p) {
            return Err(Error::OutOfMemory {
                what: "a Gram matrix within the memory budget",
                bytes: 8 * p * p,
            });
        }
        let segments =
            (n / (groups.len() * (SEGMENT_ASPECT * p).max(LEAST_SEGMENT))).clamp(1, MOST_SEGMENTS);
        let inner = if segments == 1 { context.clone() } else { context.single_threaded() };
        let tasks = pieces(0..n.max(1), n.div_ceil(segments));
        let parts = context.map(n * p * (p + 2 * READ_COST) / 2, tasks, |rows| {
            let groups: Vec<Pick> =
                groups.iter().map(|&group| group.within(rows.clone())).collect();
            let mut moments = groups
                .iter()
                .map(|&group| Self::empty(x, data, group))
                .collect::<Result<Vec<_>>>()?;
            let mut tile = x.tile()?;
            // The groups take turns, so that x is fetched from memory once.
            let height = BLOCK / (p + 1).min(WIDEST_BLOCK);
            for stretch in pieces(rows, height * groups.len()) {
                for (moments, &group) in moments.iter_mut().zip(&groups) {
                    let group = group.within(stretch.clone());
                    for block in pieces(0..group.len(), 2 * height) {
                        moments.absorb(x, data, group.slice(block), &mut tile, &inner)?;
                    }
                }
            }
            Ok(moments)
        })?;

        let mut parts = parts.into_iter();
        let mut totals = parts.next().unwrap_or_default();
        for part in parts {
            totals
                .iter_mut()
                .zip(&part)
                .try_for_each(|(total, moments)| total.merge_in(moments, context))?;
        }
        totals.iter_mut().for_each(|total| mirror_lower(total.scatter_mut()));
        if totals.iter().any(|total| (0..p).any(|j| !total.scatter()[(j, j)].is_finite())) {
            data.x.require_finite(context)?;
        }
        Ok(totals)
    }

    /// No rows yet, with the origins set for `rows`.
    fn empty(x: &Dense, data: &Data, rows: Pick) -> Result<Self> {
        let (p, responses) = (data.x.shape().1, data.rows.width);
        let size = p + responses;
        let origins = match data.rows.heaviest(rows.iter()) {
            Some(i) => {
                let y = (0..responses).map(|k| data.rows.column(k)[i]);
                x.row(i, Pick::Run(0, p))?.into_iter().chain(y).collect()
            }
            None => vec![0.0; size],
        };
        let scatter = zeros(size * size, WHAT)?;
        Ok(Self {
            count: 0,
            weight: 0.0,
            responses,
            origins,
            offsets: vec![0.0; size],
            scatter,
            root: None,
        })
    }

    /// Writes these rows of `[x y]`, less the origins, to the top of `tile`.
    pub(super) fn read(&self, x: &Dense, data: &Data, rows: Pick, tile: &mut Tile) {
        let p = self.n_columns();
        x.read(rows, Pick::Run(0, p), &self.origins, tile);
        for k in 0..self.responses {
            let (y, response) = (data.rows.column(k), tile.view_mut().col_mut(p + k).iter_mut());
            response.zip(rows.iter()).for_each(|(d, i)| *d = y[i] - self.origins[p + k]);
        }
    }

    /// Adds a block of rows to the lower triangle.
    fn absorb(
        &mut self,
        x: &Dense,
        data: &Data,
        rows: Pick,
        tile: &mut Tile,
        context: &Context,
    ) -> Result<()> {
        let (height, size) = (rows.len(), self.origins.len());
        tile.reshape(height + 1, size)?;
        self.read(x, data, rows, tile);

        let weights: Vec<f64> = rows.iter().map(|i| data.rows.weight(i)).collect();
        let weight: f64 = weights.iter().sum();
        let mut offsets = vec![0.0; size];
        let inverse = if weight > 0.0 { weight.recip() } else { 0.0 };
        multiply(
            column(&mut offsets),
            inverse,
            tile.view().get(..height, ..).transpose(),
            ColRef::from_slice(&weights).as_mat(),
        );

        // The old mean, as one more row, makes the product below perform the merge too.
        tile.view_mut().row_mut(height).copy_from(ColRef::from_slice(&self.offsets).transpose());
        let gap: Vec<f64> = offsets.iter().zip(&self.offsets).map(|(new, old)| new - old).collect();
        let gap_weight = self.take_on(height, weight, &gap);
        let root_weights: Vec<f64> =
            weights.iter().chain([&gap_weight]).map(|w| w.sqrt()).collect();
        tile.rescale(&offsets, &vec![1.0; size], &root_weights);
        add_gram(self.scatter_mut(), 1.0, tile.view(), context)
    }
}

pub(super) fn dense<'d>(data: &'d Data) -> Result<&'d Dense<'d>> {
    match data.x.0.layout() {
        Layout::Dense(x) => Ok(x),
        Layout::Sparse(_) => Err(Error::Invalid("moments need dense x".into())),
    }
}

fn column(values: &mut [f64]) -> MatMut<'_, f64> {
    faer::ColMut::from_slice_mut(values).as_mat_mut()
}
