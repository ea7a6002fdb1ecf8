//! The quadratic that a solver sees, `½ βᵀHβ − cᵀβ`, where `H = ZᵀZ` on the working set.
//!
//! H is costly and is kept; c is cheap and is an argument. Solvers number the columns by their
//! place here.

mod coupled;
mod dependence;
pub mod policy;

use std::borrow::Cow;

use faer::MatMut;
use faer::reborrow::ReborrowMut;

pub use coupled::Coupled;
pub use dependence::Dependence;

use crate::design::Columns;
use crate::error::{Error, Result};
use crate::linalg::kernels::{add_columns, axpy};
use crate::linalg::{CentredSparse, Matrix, mirror_lower, times_interleaved};
use crate::runtime::{Context, READ_COST};
use crate::storage::Pick;

pub struct Hessian<'a> {
    pub context: Context,
    /// `0..len`
    every: Vec<usize>,
    /// Z itself, or any other square root of H.
    columns: Option<Box<dyn Columns + 'a>>,
    /// What stands in for columns where H has no square root at hand.
    coupled: Option<Coupled<'a>>,
    gram: Gram<'a>,
    /// The solver's wish for or against a Gram matrix.
    use_gram: Option<bool>,
    rank_bound: usize,
}

enum Gram<'a> {
    Given(&'a Matrix),
    /// Grown with the columns, for as long as that makes products cheaper.
    Cached(Matrix),
    None,
}

/// H with its linear term c. Several responses share H: then c and β have that many entries for
/// each place, side by side.
#[derive(Clone, Copy)]
pub struct Quadratic<'q> {
    pub hessian: &'q Hessian<'q>,
    /// `c − Hβ` at the `origin`, which is 0 if it is empty. Gradients near there cost little.
    pull: &'q [f64],
    origin: &'q [f64],
}

impl<'q> Quadratic<'q> {
    pub fn new(hessian: &'q Hessian<'q>, linear: &'q [f64]) -> Self {
        Self::through(hessian, &[], linear)
    }

    /// The one that has this `gradient` at `beta`.
    pub fn through(hessian: &'q Hessian<'q>, beta: &'q [f64], gradient: &'q [f64]) -> Self {
        Self { hessian, pull: gradient, origin: beta }
    }

    /// The number of slopes.
    pub fn len(&self) -> usize {
        self.pull.len()
    }

    pub fn outputs(&self) -> usize {
        self.len() / self.hessian.len().max(1)
    }

    /// c
    pub fn linear(&self) -> Result<Cow<'q, [f64]>> {
        Ok(match self.origin {
            [] => self.pull.into(),
            _ => self.gradient(&vec![0.0; self.len()])?.into(),
        })
    }

    fn step_to<'b>(&self, beta: &'b [f64]) -> Cow<'b, [f64]> {
        match self.origin {
            [] => beta.into(),
            origin => beta.iter().zip(origin).map(|(to, from)| to - from).collect(),
        }
    }

    /// `H · vector`, for any number of responses.
    pub fn times(&self, vector: &[f64]) -> Result<Vec<f64>> {
        let (hessian, outputs) = (self.hessian, self.outputs());
        if let Some(gram) = hessian.gram().filter(|_| outputs > 1) {
            hessian.context.check()?;
            return Ok(times_interleaved(gram.view(), vector, outputs));
        }
        let mut product = vec![0.0; vector.len()];
        if outputs == 1 {
            hessian.add_multiple_of_product(1.0, vector, &mut product)?;
            return Ok(product);
        }
        for output in 0..outputs {
            let part: Vec<f64> = vector.iter().skip(output).step_by(outputs).copied().collect();
            let mut image = vec![0.0; hessian.len()];
            hessian.add_multiple_of_product(1.0, &part, &mut image)?;
            product
                .iter_mut()
                .skip(output)
                .step_by(outputs)
                .zip(image)
                .for_each(|(out, value)| *out = value);
        }
        Ok(product)
    }

    /// `c − Hβ`, for any number of responses.
    pub fn gradient(&self, beta: &[f64]) -> Result<Vec<f64>> {
        let product = self.times(&self.step_to(beta))?;
        Ok(self.pull.iter().zip(product).map(|(pull, product)| pull - product).collect())
    }

    /// `c − Hβ` of one response, for the places from `first` on.
    pub fn gradient_from(&self, first: usize, beta: &[f64]) -> Result<Vec<f64>> {
        let mut gradient = self.pull[first..].to_vec();
        self.hessian.add_multiple_of_product(-1.0, &self.step_to(beta), &mut gradient)?;
        Ok(gradient)
    }
}

impl<'a> Hessian<'a> {
    /// H itself, made of no more than `rank_bound` rows.
    pub fn from_gram(
        gram: &'a Matrix,
        rank_bound: usize,
        use_gram: Option<bool>,
        context: &Context,
    ) -> Self {
        let (context, every) = (context.clone(), (0..gram.columns()).collect());
        Self {
            context,
            every,
            columns: None,
            coupled: None,
            gram: Gram::Given(gram),
            use_gram,
            rank_bound,
        }
    }

    /// H on no columns yet: `push` adds them to the empty `columns`.
    pub fn from_columns(
        columns: Box<dyn Columns + 'a>,
        rank_bound: usize,
        use_gram: Option<bool>,
        context: &Context,
    ) -> Result<Self> {
        Ok(Self { columns: Some(columns), ..Self::empty(rank_bound, use_gram, context)? })
    }

    /// H on no slopes yet: `push` adds them to `coupled`.
    pub fn from_coupled(
        coupled: Coupled<'a>,
        rank_bound: usize,
        use_gram: Option<bool>,
        context: &Context,
    ) -> Result<Self> {
        Ok(Self { coupled: Some(coupled), ..Self::empty(rank_bound, use_gram, context)? })
    }

    fn empty(rank_bound: usize, use_gram: Option<bool>, context: &Context) -> Result<Self> {
        let gram = Gram::Cached(Matrix::zeros(0, 0, "the Gram matrix of the columns in use")?);
        let (context, every) = (context.clone(), Vec::new());
        Ok(Self { context, every, columns: None, coupled: None, gram, use_gram, rank_bound })
    }

    /// Adds these columns of x or, to a coupled Hessian, these slopes.
    pub fn push(&mut self, new: &[usize]) -> Result<()> {
        let (old, len) = (self.len(), self.len() + new.len());
        if let Some(coupled) = &mut self.coupled {
            coupled.slopes.extend(new);
            self.every.extend(old..len);
            if !self.pays_to_cache(len) {
                self.gram = Gram::None;
            } else if let (Gram::Cached(gram), Some(coupled)) = (&mut self.gram, &self.coupled) {
                gram.resize(len, len)?;
                coupled.fill(old..len, gram.view_mut(), &self.context)?;
                let (_, cross, mut mirrored, corner) = gram.view_mut().split_at_mut(old, old);
                mirrored.copy_from(cross.transpose());
                mirror_lower(corner.transpose_mut());
            }
            return Ok(());
        }
        let Some(columns) = &mut self.columns else { return Ok(()) };
        columns.push(new)?;
        self.every.extend(old..len);
        if !self.pays_to_cache(len) {
            self.gram = Gram::None;
        } else if let (Gram::Cached(gram), Some(columns)) = (&mut self.gram, &self.columns) {
            gram.resize(len, len)?;
            let (_, mut cross, mut mirrored, mut corner) = gram.view_mut().split_at_mut(old, old);
            columns.gram((0..old).into(), (old..len).into(), cross.rb_mut())?;
            mirrored.copy_from(cross.transpose());
            columns.gram((old..len).into(), (old..len).into(), corner.rb_mut())?;
            mirror_lower(corner);
        }
        Ok(())
    }

    /// Gives a Hessian that is only a Gram matrix a square root of it.
    pub fn set_columns(&mut self, columns: Box<dyn Columns + 'a>) {
        self.columns = Some(columns);
    }

    pub fn forgo_cache(&mut self) {
        self.use_gram = Some(false);
    }

    pub fn len(&self) -> usize {
        self.every.len()
    }

    pub fn every(&self) -> &[usize] {
        &self.every
    }

    /// An upper bound on the rank.
    pub fn rank_bound(&self) -> usize {
        self.rank_bound
    }

    pub fn columns(&self) -> Result<&dyn Columns> {
        match &self.columns {
            Some(columns) => Ok(&**columns),
            None => Err(Error::Invalid("this solve needs the rows of x".into())),
        }
    }

    /// The length of the columns, if there are any.
    pub fn n_rows(&self) -> Option<usize> {
        self.columns.as_ref().map(|columns| columns.n_rows())
    }

    /// Whether blocks of H can be had, to factor.
    pub fn has_blocks(&self) -> bool {
        self.gram().is_some() || self.columns.is_some()
    }

    /// About the multiply-adds of a product with `count` places.
    pub fn product_cost(&self, count: usize) -> usize {
        let columns =
            self.columns.as_deref().or(self.coupled.as_ref().map(|coupled| &*coupled.columns));
        match (self.gram(), columns) {
            (None, Some(columns)) => match columns.sparse() {
                Some(z) => READ_COST * (z.values.len() + z.n_rows()),
                None => columns.n_rows() * (self.len() + count),
            },
            _ => self.len() * count,
        }
    }

    pub fn sparse_columns(&self) -> Option<CentredSparse<'_>> {
        self.columns.as_ref()?.sparse()
    }

    pub fn is_sparse(&self) -> bool {
        self.sparse_columns().is_some()
    }

    pub fn gram(&self) -> Option<&Matrix> {
        match &self.gram {
            Gram::Given(gram) => Some(gram),
            Gram::Cached(gram) => Some(gram),
            Gram::None => None,
        }
    }

    /// `out += H[:, at] · weights`, for as many of the last places as `out` is long.
    pub fn add_times(&self, at: &[usize], weights: &[f64], out: &mut [f64]) -> Result<()> {
        let first = self.len() - out.len();
        if at.is_empty() || out.is_empty() {
            return Ok(());
        }
        let Some(gram) = self.gram().filter(|_| !self.rows_are_cheaper(out.len(), at.len())) else {
            let mut product = vec![0.0; out.len()];
            self.times_by_rows(&self.every[first..], at, weights, &mut product)?;
            axpy(1.0, &product, out);
            return Ok(());
        };
        let work = out.len() * at.len() * READ_COST / 2;
        let height = self.context.task_size(work, out.len());
        if height >= out.len() {
            add_columns(gram, first, at, weights, out);
            return Ok(());
        }
        self.context.map(work, out.chunks_mut(height).enumerate(), |(band, out)| {
            add_columns(gram, first + band * height, at, weights, out);
            Ok(())
        })?;
        Ok(())
    }

    /// `out += scale · H · vector`, likewise. The vector's zeros cost nothing.
    fn add_multiple_of_product(&self, scale: f64, vector: &[f64], out: &mut [f64]) -> Result<()> {
        let (mut at, mut weights, mut count) = (vec![0; vector.len()], vector.to_vec(), 0);
        for (k, &value) in vector.iter().enumerate() {
            (at[count], weights[count]) = (k, scale * value);
            count += usize::from(value != 0.0);
        }
        self.add_times(&at[..count], &weights[..count], out)
    }

    /// `out = H[left, right] · weights`, without a Gram matrix.
    pub fn times_by_rows(
        &self,
        left: &[usize],
        right: &[usize],
        weights: &[f64],
        out: &mut [f64],
    ) -> Result<()> {
        if let Some(coupled) = &self.coupled {
            return coupled.times(left, right, weights, out);
        }
        let columns = self.columns()?;
        let mut fit = vec![0.0; columns.n_rows()];
        columns.combine(right, weights, &mut fit)?;
        columns.dots(left, &fit, out)
    }

    /// `out = H[left, right]`; if the two lists are one, perhaps only its lower triangle.
    pub fn block(&self, left: &[usize], right: &[usize], mut out: MatMut<f64>) -> Result<()> {
        let Some(gram) = self.gram() else {
            return self.columns()?.gram(Pick::List(left), Pick::List(right), out);
        };
        let triangle = std::ptr::eq(left, right);
        for (k, &j) in right.iter().enumerate() {
            let (column, first) = (gram.col(j), if triangle { k } else { 0 });
            out.rb_mut()
                .get_mut(first.., k)
                .iter_mut()
                .zip(&left[first..])
                .for_each(|(out, &i)| *out = column[i]);
        }
        Ok(())
    }
}
