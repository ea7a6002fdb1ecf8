//! Centred moments of `[x y]` that merge (Chan, Golub and LeVeque, 1979): for tall data, for
//! cross-validation folds, and for data that arrives in blocks.

use faer::{ColRef, MatMut, MatRef};

use crate::coefficients::Coefficients;
use crate::data::{Data, check_rows};
use crate::design::{Dense, Pick, Summary, Tile};
use crate::error::{Along, Error, Result};
use crate::linalg::kernels::{axpy, dot};
use crate::linalg::{Matrix, add_gram, mirror_lower, multiply, multiply_in_parallel, zeros};
use crate::runtime::{Context, Runtime, pieces};

/// All that a fit needs from any number of rows, in (p + 1)² numbers.
///
/// ```
/// use elnet_rs::{Data, Moments, Problem, Runtime};
/// use ndarray::array;
///
/// let (first, second) = (array![[1.0], [2.0]], array![[3.0], [4.0]]);
/// let mut moments = Moments::of(&Data::new(first.view(), &[2.0, 4.0])?, &Runtime::default())?;
/// moments.merge(&Moments::of(&Data::new(second.view(), &[6.0, 8.0])?, &Runtime::default())?)?;
///
/// let problem = Problem::builder().build_from_moments(&moments)?;
/// let path = problem.path(1.0, &[0.0], &Default::default())?;
/// assert!((path.coefficients.slopes(0)[0] - 2.0).abs() < 1e-12);
/// # Ok::<(), elnet_rs::Error>(())
/// ```
#[derive(Clone, Debug)]
pub struct Moments {
    count: usize,
    weight: f64,
    /// The means are `origins + offsets`, as in `Summary`.
    origins: Vec<f64>,
    offsets: Vec<f64>,
    /// `Σ w (v − mean)(v − mean)ᵀ` over the rows v of `[x y]`.
    scatter: Vec<f64>,
}

impl Moments {
    /// The moments of dense data, in one pass.
    ///
    /// # Errors
    /// If x is sparse, has a value that is not finite, or has more columns than the memory budget
    /// has room for.
    pub fn of(data: &Data, runtime: &Runtime) -> Result<Self> {
        let all = [Pick::Run(0, data.y.len())];
        Ok(Self::of_groups(data, &all, &runtime.start())?.swap_remove(0))
    }

    /// The moments of the rows with each label from 0 to the largest, in one pass.
    ///
    /// # Errors
    /// As for [`of`](Self::of), and unless there is one label per row, each below the number of rows.
    pub fn by_label(data: &Data, labels: &[usize], runtime: &Runtime) -> Result<Vec<Self>> {
        Along::Rows(data.y.len()).check_length("labels", labels.len())?;
        check_rows("a label", labels, labels.len())?;
        Self::by_label_in(data, labels, &runtime.start())
    }

    pub(crate) fn by_label_in(
        data: &Data,
        labels: &[usize],
        context: &Context,
    ) -> Result<Vec<Self>> {
        let mut groups = vec![Vec::new(); labels.iter().max().map_or(1, |largest| largest + 1)];
        labels.iter().enumerate().for_each(|(i, &label)| groups[label].push(i));
        Self::of_groups(
            data,
            &groups.iter().map(|rows| Pick::List(rows)).collect::<Vec<_>>(),
            context,
        )
    }

    /// The moments of each group of increasing rows, in one pass over x.
    pub(crate) fn of_groups(data: &Data, groups: &[Pick], context: &Context) -> Result<Vec<Self>> {
        let (n, p) = data.x.shape();
        let x = data.x.0.as_dense().ok_or_else(|| Error::Invalid("moments need dense x".into()))?;
        if !context.affords(p, p) {
            return Err(Error::OutOfMemory {
                what: "a Gram matrix within the memory budget",
                bytes: 8 * p * p,
            });
        }
        // Each segment of rows has moments of its own, which should stay small beside x.
        let segments = (n / (groups.len() * (8 * p).max(1024))).clamp(1, 16);
        let inner = if segments == 1 { context.clone() } else { context.single_threaded() };
        let tasks = pieces(0..n.max(1), n.div_ceil(segments));
        let parts = context.map(n * p * (p + 32) / 2, tasks, |rows| {
            let groups: Vec<Pick> =
                groups.iter().map(|&group| between(group, rows.start, rows.end)).collect();
            let mut moments = groups
                .iter()
                .map(|&group| Self::empty(x, data, group))
                .collect::<Result<Vec<_>>>()?;
            let mut tile = x.tile()?;
            // The groups take turns, so that x is fetched from memory once.
            let height = (1 << 15) / (p + 1).min(128);
            for stretch in pieces(rows, height * groups.len()) {
                for (moments, &group) in moments.iter_mut().zip(&groups) {
                    let group = between(group, stretch.start, stretch.end);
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
            totals.iter_mut().zip(&part).try_for_each(|(total, moments)| total.merge(moments))?;
        }
        totals.iter_mut().for_each(|total| mirror_lower(total.scatter_mut()));
        if totals.iter().any(|total| (0..p).any(|j| !total.scatter()[(j, j)].is_finite())) {
            data.x.require_finite(context)?;
        }
        Ok(totals)
    }

    /// No rows yet, with the origins set for `rows`.
    fn empty(x: &Dense, data: &Data, rows: Pick) -> Result<Self> {
        let size = data.x.shape().1 + 1;
        let origins = match data.heaviest(rows.iter()) {
            Some(i) => [x.row(i, 0..size - 1)?, vec![data.y[i]]].concat(),
            None => vec![0.0; size],
        };
        let scatter = zeros(size * size, "a Gram matrix")?;
        Ok(Self { count: 0, weight: 0.0, origins, offsets: vec![0.0; size], scatter })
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
        let (height, p) = (rows.len(), self.n_columns());
        tile.reshape(height + 1, p + 1)?;
        x.read(rows, Pick::Run(0, p), &self.origins, tile);
        tile.view_mut()
            .col_mut(p)
            .iter_mut()
            .zip(rows.iter())
            .for_each(|(d, i)| *d = data.y[i] - self.origins[p]);

        let weights: Vec<f64> = rows.iter().map(|i| data.weight(i)).collect();
        let weight: f64 = weights.iter().sum();
        let mut offsets = vec![0.0; p + 1];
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
        tile.rescale(&offsets, &vec![1.0; p + 1], &root_weights);
        add_gram(self.scatter_mut(), 1.0, tile.view(), context)
    }

    /// Counts in rows whose mean lies `gap` from ours, and returns the weight of `gap·gapᵀ` in the
    /// joint scatter.
    fn take_on(&mut self, count: usize, weight: f64, gap: &[f64]) -> f64 {
        let share = if weight > 0.0 { weight / (self.weight + weight) } else { 0.0 };
        let gap_weight = self.weight * share;
        axpy(share, gap, &mut self.offsets);
        self.count += count;
        self.weight += weight;
        gap_weight
    }

    /// Adds the rows that `other` stands for.
    ///
    /// # Errors
    /// If the two have different numbers of columns.
    pub fn merge(&mut self, other: &Self) -> Result<()> {
        self.require_columns(other.n_columns())?;
        if other.weight > self.weight {
            for ((origin, offset), new) in
                self.origins.iter_mut().zip(&mut self.offsets).zip(&other.origins)
            {
                *offset = if self.weight > 0.0 { (*origin - new) + *offset } else { 0.0 };
                *origin = *new;
            }
        }
        let gap: Vec<f64> = (0..self.origins.len())
            .map(|j| (other.origins[j] - self.origins[j]) + (other.offsets[j] - self.offsets[j]))
            .collect();
        let root = self.take_on(other.count, other.weight, &gap).sqrt();
        let gap: Vec<f64> = gap.iter().map(|gap| gap * root).collect();
        axpy(1.0, &other.scatter, &mut self.scatter);
        self.scatter
            .chunks_mut(gap.len())
            .zip(&gap)
            .for_each(|(column, &entry)| axpy(entry, &gap, column));
        Ok(())
    }

    /// The number of rows, those of weight 0 included.
    pub fn count(&self) -> usize {
        self.count
    }

    /// The sum of the rows' weights.
    pub fn weight(&self) -> f64 {
        self.weight
    }

    /// The number of columns of x.
    pub fn n_columns(&self) -> usize {
        self.origins.len() - 1
    }

    /// `Σ w (y − prediction)²` over these rows, for each model.
    ///
    /// It comes from a difference, so it is good to about 1e-15 of y's own sum of squares.
    pub fn squared_errors(&self, models: &Coefficients, runtime: &Runtime) -> Result<Vec<f64>> {
        self.require_columns(models.n_columns())?;
        let p = self.n_columns();
        let mut combinations = models.slopes_on(&(0..=p).collect::<Vec<_>>())?;
        combinations.view_mut().row_mut(p).fill(-1.0);
        let mut products = Matrix::zeros(p + 1, models.len(), "the errors")?;
        multiply_in_parallel(
            products.view_mut(),
            1.0,
            self.scatter(),
            combinations.view(),
            &runtime.start(),
        )?;
        let errors = models.intercepts().iter().enumerate().map(|(k, intercept)| {
            let combination = combinations.col(k);
            let bias =
                (intercept + dot(&self.origins, combination)) + dot(&self.offsets, combination);
            dot(combination, products.col(k)).max(0.0) + self.weight * bias * bias
        });
        Ok(errors.collect())
    }

    /// The moments as plain numbers, to send to another process.
    pub fn to_vec(&self) -> Vec<f64> {
        [&[self.count as f64, self.weight], &self.origins[..], &self.offsets, &self.scatter]
            .concat()
    }

    /// The inverse of [`to_vec`](Self::to_vec).
    ///
    /// # Errors
    /// If no moments have that many numbers.
    pub fn from_slice(numbers: &[f64]) -> Result<Self> {
        let size = numbers.len().saturating_sub(1).isqrt().saturating_sub(1);
        if size < 2 || numbers.len() != 2 + size * (size + 2) {
            return Err(Error::Invalid(format!("{} numbers do not make moments", numbers.len())));
        }
        let (origins, rest) = numbers[2..].split_at(size);
        let (offsets, scatter) = rest.split_at(size);
        let (count, weight) = (numbers[0] as usize, numbers[1]);
        Ok(Self {
            count,
            weight,
            origins: origins.into(),
            offsets: offsets.into(),
            scatter: scatter.into(),
        })
    }

    /// The summaries of the columns of x and, last, of y.
    pub(crate) fn summaries(&self) -> Vec<Summary> {
        let (scatter, p) = (self.scatter(), self.n_columns());
        let summary = |j| Summary {
            origin: self.origins[j],
            offset: self.offsets[j],
            variance: scatter[(j, j)] / self.weight,
            covariance: scatter[(j, p)] / self.weight,
        };
        (0..=p).map(summary).collect()
    }

    pub(crate) fn scatter(&self) -> MatRef<'_, f64> {
        MatRef::from_column_major_slice(&self.scatter, self.origins.len(), self.origins.len())
    }

    fn scatter_mut(&mut self) -> MatMut<'_, f64> {
        MatMut::from_column_major_slice_mut(
            &mut self.scatter,
            self.origins.len(),
            self.origins.len(),
        )
    }

    fn require_columns(&self, found: usize) -> Result<()> {
        if found == self.n_columns() {
            return Ok(());
        }
        Err(Error::Invalid(format!("moments of {} columns met {found} columns", self.n_columns())))
    }
}

fn column(values: &mut [f64]) -> MatMut<'_, f64> {
    faer::ColMut::from_slice_mut(values).as_mat_mut()
}

/// The part of increasing `rows` that lies in `start..end`.
fn between(rows: Pick, start: usize, end: usize) -> Pick {
    let place = |row: usize| match rows {
        Pick::Run(first, last) => row.clamp(first, last) - first,
        Pick::List(list) => list.partition_point(|&i| i < row),
    };
    rows.slice(place(start)..place(end))
}
