//! Centred moments of `[x y]` that merge (Chan, Golub and LeVeque, 1979): for tall data, for
//! cross-validation folds, and for data that arrives in blocks.

mod pass;
mod root;

use faer::{MatMut, MatRef};

use super::{Data, Summary, check_rows};
use crate::error::{Along, Error, Result};
use crate::linalg::kernels::{axpy, dot};
use crate::linalg::{Matrix, multiply_in_parallel};
use crate::runtime::memory::collect;
use crate::runtime::{Context, Runtime};
use crate::storage::Pick;
use root::joint_root;

const WHAT: &str = "a Gram matrix";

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
    /// The columns of y.
    responses: usize,
    /// The means are `origins + offsets`, as in `Summary`.
    origins: Vec<f64>,
    offsets: Vec<f64>,
    /// `Σ w (v − mean)(v − mean)ᵀ` over the rows v of `[x y]`.
    scatter: Vec<f64>,
    /// In precise moments, some rows R with `RᵀR = scatter`, column by column.
    root: Option<Vec<f64>>,
}

impl Moments {
    /// The moments of dense data, in one pass.
    ///
    /// # Errors
    /// If x is sparse, has a value that is not finite, or has more columns than the memory budget
    /// has room for.
    pub fn of(data: &Data, runtime: &Runtime) -> Result<Self> {
        let all = [Pick::Run(0, data.rows.len)];
        Ok(Self::of_groups(&data.less_offset()?, &all, &runtime.start())?.swap_remove(0))
    }

    /// The moments of the rows with each label from 0 to the largest, in one pass.
    ///
    /// # Errors
    /// As for [`of`](Self::of), and unless there is one label per row, each below the number of rows.
    pub fn by_label(data: &Data, labels: &[usize], runtime: &Runtime) -> Result<Vec<Self>> {
        Self::by_label_in(&data.less_offset()?, labels, &runtime.start())
    }

    /// Like [`by_label`](Self::by_label), with a QR factor of each group's rows too. That takes a few
    /// times as long, and keeps the digits that nearly collinear columns need: from plain moments,
    /// their fit is [`Status::IllConditioned`](crate::Status::IllConditioned).
    pub fn precise_by_label(data: &Data, labels: &[usize], runtime: &Runtime) -> Result<Vec<Self>> {
        let (data, context) = (&data.less_offset()?, runtime.start());
        let mut groups = Self::by_label_in(data, labels, &context)?;
        for (moments, rows) in groups.iter_mut().zip(rows_by_label(data, labels)?) {
            moments.root = Some(moments.root_of(data, &rows, &context)?);
        }
        Ok(groups)
    }

    pub(crate) fn by_label_in(
        data: &Data,
        labels: &[usize],
        context: &Context,
    ) -> Result<Vec<Self>> {
        let groups = rows_by_label(data, labels)?;
        Self::of_groups(
            data,
            &groups.iter().map(|rows| Pick::List(rows)).collect::<Vec<_>>(),
            context,
        )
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

    /// Adds the rows that `other` stands for. The result is precise if both are.
    ///
    /// # Errors
    /// If the two have different numbers of columns.
    pub fn merge(&mut self, other: &Self) -> Result<()> {
        self.merge_in(other, &Runtime::default().start())
    }

    pub(crate) fn merge_in(&mut self, other: &Self, context: &Context) -> Result<()> {
        self.require_shape(other.n_columns(), other.responses)?;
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
        self.root = match self.root().zip(other.root()) {
            Some((ours, theirs)) => {
                Some(joint_root([ours, theirs, faer::RowRef::from_slice(&gap).as_mat()], context)?)
            }
            None => None,
        };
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
        self.origins.len() - self.responses
    }

    /// The number of columns of y.
    pub fn n_responses(&self) -> usize {
        self.responses
    }

    /// `Σ w ([x y]·c + constant)²` over these rows for each column c of `combinations`, each with
    /// a bound on its rounding error.
    pub(crate) fn sums_of_squares(
        &self,
        combinations: &Matrix,
        constants: &[f64],
        context: &Context,
    ) -> Result<Vec<(f64, f64)>> {
        let (scatter, root) = (self.scatter(), self.root());
        let operator = root.unwrap_or(scatter);
        let mut images = Matrix::zeros(operator.nrows(), constants.len(), "the errors")?;
        multiply_in_parallel(images.view_mut(), 1.0, operator, combinations.view(), context)?;
        let sums = constants.iter().enumerate().map(|(k, constant)| {
            let (combination, image) = (combinations.col(k), images.col(k));
            let mean =
                (constant + dot(&self.origins, combination)) + dot(&self.offsets, combination);
            let squares = dot(if root.is_some() { image } else { combination }, image).max(0.0);
            let terms =
                combination.iter().enumerate().map(|(j, c)| c.abs() * scatter[(j, j)].sqrt());
            let rounding =
                if root.is_some() { 0.0 } else { f64::EPSILON * terms.sum::<f64>().powi(2) };
            (squares + self.weight * mean * mean, rounding)
        });
        Ok(sums.collect())
    }

    /// The moments as plain numbers, to send to another process.
    pub fn to_vec(&self) -> Vec<f64> {
        let sizes =
            [self.origins.len() as f64, self.responses as f64, self.count as f64, self.weight];
        let root = self.root.as_deref().unwrap_or_default();
        [&sizes[..], &self.origins, &self.offsets, root, &self.scatter].concat()
    }

    /// The inverse of [`to_vec`](Self::to_vec).
    ///
    /// # Errors
    /// If no moments have those numbers.
    pub fn from_slice(numbers: &[f64]) -> Result<Self> {
        let parsed =
            numbers.split_first_chunk().and_then(|(&[size, responses, count, weight], rest)| {
                let size = Some(size as usize).filter(|&size| size >= 2)?;
                let responses =
                    Some(responses as usize).filter(|responses| (1..size).contains(responses))?;
                let (origins, rest) = rest.split_at_checked(size)?;
                let (offsets, rest) = rest.split_at_checked(size)?;
                let (root, scatter) = rest.split_at(rest.len().checked_sub(size * size)?);
                (root.len() % size == 0).then(|| Self {
                    count: count as usize,
                    weight,
                    responses,
                    origins: origins.into(),
                    offsets: offsets.into(),
                    scatter: scatter.into(),
                    root: (!root.is_empty()).then(|| root.into()),
                })
            });
        parsed
            .ok_or_else(|| Error::Invalid(format!("{} numbers do not make moments", numbers.len())))
    }

    /// The summaries of the columns of x and then of y.
    pub(crate) fn summaries(&self) -> Vec<Summary> {
        let (scatter, p) = (self.scatter(), self.n_columns());
        let summary = |j| Summary {
            origin: self.origins[j],
            offset: self.offsets[j],
            variance: scatter[(j, j)] / self.weight,
            covariance: scatter[(j, p)] / self.weight,
        };
        (0..self.origins.len()).map(summary).collect()
    }

    pub(crate) fn scatter(&self) -> MatRef<'_, f64> {
        MatRef::from_column_major_slice(&self.scatter, self.origins.len(), self.origins.len())
    }

    pub(super) fn root(&self) -> Option<MatRef<'_, f64>> {
        let (root, size) = (self.root.as_ref()?, self.origins.len());
        Some(MatRef::from_column_major_slice(root, root.len() / size, size))
    }

    /// A clone that reports a lack of memory.
    pub(crate) fn try_clone(&self) -> Result<Self> {
        let copy = |numbers: &Vec<f64>| collect(numbers.iter().copied(), WHAT);
        Ok(Self {
            origins: self.origins.clone(),
            offsets: self.offsets.clone(),
            scatter: copy(&self.scatter)?,
            root: self.root.as_ref().map(copy).transpose()?,
            ..*self
        })
    }

    fn scatter_mut(&mut self) -> MatMut<'_, f64> {
        MatMut::from_column_major_slice_mut(
            &mut self.scatter,
            self.origins.len(),
            self.origins.len(),
        )
    }

    pub(crate) fn require_shape(&self, columns: usize, responses: usize) -> Result<()> {
        for (what, ours, found) in
            [("columns", self.n_columns(), columns), ("responses", self.responses, responses)]
        {
            if ours != found {
                return Err(Error::Invalid(format!("moments of {ours} {what} met {found} {what}")));
            }
        }
        Ok(())
    }
}

fn rows_by_label(data: &Data, labels: &[usize]) -> Result<Vec<Vec<usize>>> {
    Along::Rows(data.rows.len).check_length("labels", labels.len())?;
    check_rows("a label", labels, labels.len())?;
    let mut groups = vec![Vec::new(); labels.iter().max().map_or(1, |largest| largest + 1)];
    labels.iter().enumerate().for_each(|(i, &label)| groups[label].push(i));
    Ok(groups)
}
