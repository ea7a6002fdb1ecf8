//! The columns that a solver works on: all that it knows of the data.

use std::borrow::Cow;

use faer::reborrow::ReborrowMut;
use faer::{ColRef, MatMut};

use crate::design::{Columns, DenseColumns, Design, Pick};
use crate::error::{Error, Result};
use crate::linalg::kernels::{add_columns, axpy, dot};
use crate::linalg::{Matrix, gram_root, mirror_lower, multiply_in_parallel, reserve};
use crate::penalty::{Level, Term};
use crate::problem::Problem;
use crate::runtime::{Context, READ_COST};

const ABSENT: usize = usize::MAX;

/// Some columns of Z, with u. The solvers number them by their place here; columns never leave.
pub(crate) struct WorkingSet<'a> {
    problem: &'a Problem<'a>,
    pub context: Context,
    /// The column of x at each place, and the place of each column of x.
    ids: Vec<usize>,
    places: Vec<usize>,
    /// `0..len`, and the same in order of column.
    every: Vec<usize>,
    by_column: Vec<usize>,
    terms: Vec<Term>,
    correlations: Vec<f64>,
    rows: Option<Rows<'a>>,
    gram: Gram<'a>,
    use_gram: Option<bool>,
}

/// Z and u themselves, or any other square root of their Gram matrix.
pub(crate) struct Rows<'a> {
    pub columns: Box<dyn Columns + 'a>,
    pub response: Cow<'a, [f64]>,
}

enum Gram<'a> {
    Whole(&'a Matrix),
    /// Grown with the set, for as long as that makes products cheaper.
    Cached(Matrix),
    None,
}

impl<'a> WorkingSet<'a> {
    /// An empty set to which columns of `design` are added or, without one, all the columns of the
    /// problem's Gram matrix.
    pub fn new(
        problem: &'a Problem<'a>,
        design: Option<&'a Design<'a>>,
        use_gram: Option<bool>,
        context: &Context,
    ) -> Result<Self> {
        let mut set = Self {
            problem,
            context: context.clone(),
            ids: Vec::new(),
            places: vec![ABSENT; problem.n_columns()],
            every: Vec::new(),
            by_column: Vec::new(),
            terms: Vec::new(),
            correlations: Vec::new(),
            rows: None,
            gram: Gram::None,
            use_gram,
        };
        if let Some(design) = design {
            let response = Cow::Borrowed(&design.response[..]);
            set.rows = Some(Rows { columns: design.x.columns(design)?, response });
            set.gram = Gram::Cached(Matrix::zeros(0, 0, "the Gram matrix of the columns in use")?);
        } else if let Some(gram) = &problem.gram {
            set.gram = Gram::Whole(gram);
            set.admit(0..problem.n_columns())?;
            set.correlations.clone_from(&problem.correlations);
        }
        Ok(set)
    }

    /// Adds those of `columns` that are not here yet.
    pub fn admit(&mut self, columns: impl IntoIterator<Item = usize>) -> Result<()> {
        let mut new: Vec<usize> =
            columns.into_iter().filter(|&j| self.place(j).is_none()).collect();
        if new.is_empty() {
            return Ok(());
        }
        new.sort_unstable();
        new.dedup();
        let (n, p) = (self.problem.n_rows(), self.problem.n_columns());
        // With most of a tall x in the set, the rest of its Gram matrix costs less than screening.
        if n > p && 4 * (self.len() + new.len()) > 3 * p && self.pays_to_cache(p) {
            new = (0..p).filter(|&j| self.place(j).is_none()).collect();
        }
        let (old, len) = (self.len(), self.len() + new.len());
        reserve(24 * len, "the columns in use")?;
        new.iter().enumerate().for_each(|(k, &j)| self.places[j] = old + k);
        self.ids.extend(&new);
        self.terms.extend(new.iter().map(|&j| self.problem.terms[j]));
        self.every.extend(old..len);
        self.by_column.extend(old..len);
        self.by_column.sort_by_key(|&k| self.ids[k]);
        self.correlations.resize(len, 0.0);

        let Some(Rows { columns, response }) = &mut self.rows else { return Ok(()) };
        columns.push(&new)?;
        columns.dots(&self.every[old..], response, &mut self.correlations[old..])?;
        if !self.pays_to_cache(len) {
            self.gram = Gram::None;
        } else if let (Gram::Cached(gram), Some(Rows { columns, .. })) =
            (&mut self.gram, &self.rows)
        {
            gram.resize(len, len)?;
            let (_, mut cross, mut mirrored, mut corner) = gram.view_mut().split_at_mut(old, old);
            columns.gram((0..old).into(), (old..len).into(), cross.rb_mut())?;
            mirrored.copy_from(cross.transpose());
            columns.gram((old..len).into(), (old..len).into(), corner.rb_mut())?;
            mirror_lower(corner);
        }
        Ok(())
    }

    /// Whether to keep the Gram matrix of a set of `len` columns.
    fn pays_to_cache(&self, len: usize) -> bool {
        let (Gram::Cached(_), Some(Rows { columns, response })) = (&self.gram, &self.rows) else {
            return false;
        };
        let pays = match columns.sparse_entries(&self.every) {
            Some(entries) => len * len <= 16 * (entries + response.len()),
            None => len <= 3 * response.len(),
        };
        self.use_gram.unwrap_or(pays) && self.context.affords(len, len)
    }

    /// The Gram matrix of all the columns of x, if the set has it and x is tall.
    pub fn whole_gram(&self) -> Option<&Matrix> {
        let whole = self.len() == self.problem.n_columns() && self.len() < self.problem.n_rows();
        self.gram().filter(|_| whole || matches!(self.gram, Gram::Whole(_)))
    }

    /// Adds every column that is not pinned to 0.
    pub fn admit_all(&mut self) -> Result<()> {
        let terms = &self.problem.terms;
        self.admit((0..terms.len()).filter(|&j| !terms[j].is_pinned()))
    }

    /// Gives a set that has only a Gram matrix rows too: those of its square root.
    pub fn provide_rows(&mut self) -> Result<()> {
        let (Gram::Whole(gram), None) = (&self.gram, &self.rows) else { return Ok(()) };
        let p = self.len();
        let mut augmented = Matrix::zeros(p + 1, p + 1, "a Gram matrix")?;
        augmented.view_mut().get_mut(..p, ..p).copy_from(gram.view());
        augmented
            .view_mut()
            .get_mut(p, ..p)
            .copy_from(ColRef::from_slice(&self.correlations).transpose());
        augmented.col_mut(p)[..p].copy_from_slice(&self.correlations);
        augmented.col_mut(p)[p] = 1.0;
        let mut root = gram_root(&augmented, &self.context)?;
        let response = Cow::Owned(root.col(p).to_vec());
        root.resize(root.rows(), p)?;
        self.rows = Some(Rows {
            columns: Box::new(DenseColumns::fixed(root, self.context.clone())),
            response,
        });
        Ok(())
    }

    pub fn len(&self) -> usize {
        self.ids.len()
    }

    pub fn ids(&self) -> &[usize] {
        &self.ids
    }

    pub fn every(&self) -> &[usize] {
        &self.every
    }

    #[inline]
    pub fn place(&self, column: usize) -> Option<usize> {
        Some(self.places[column]).filter(|&place| place != ABSENT)
    }

    pub fn correlations(&self) -> &[f64] {
        &self.correlations
    }

    /// An upper bound on the rank of Z.
    pub fn rank_bound(&self) -> usize {
        self.problem.n_rows()
    }

    pub fn rows(&self) -> Result<&Rows<'a>> {
        self.rows.as_ref().ok_or_else(|| Error::Invalid("this solve needs the rows of x".into()))
    }

    /// The penalty at level (1, 1).
    pub fn unit_terms(&self) -> &[Term] {
        &self.terms
    }

    pub fn terms(&self, level: Level) -> Vec<Term> {
        self.terms.iter().map(|term| term.at(level)).collect()
    }

    /// Terms that pin each penalised slope to its value in `beta`, and leave the others free.
    pub fn terms_with_penalised_held(&self, beta: &[f64]) -> Vec<Term> {
        let held = |(term, &beta): (&Term, &f64)| {
            if term.is_unpenalised() { *term } else { Term::pinned(beta) }
        };
        self.terms.iter().zip(beta).map(held).collect()
    }

    /// The non-zero entries of `beta` as `(column of x, value)`, by column.
    pub fn by_column<'s>(
        &'s self,
        beta: &'s [f64],
    ) -> impl Iterator<Item = (usize, f64)> + Clone + 's {
        self.by_column.iter().map(|&k| (self.ids[k], beta[k])).filter(|entry| entry.1 != 0.0)
    }

    /// The inverse of `by_column`, for columns that are here.
    pub fn by_place(&self, entries: impl IntoIterator<Item = (usize, f64)>) -> Vec<f64> {
        let mut beta = vec![0.0; self.len()];
        entries.into_iter().for_each(|(j, value)| beta[self.places[j]] = value);
        beta
    }

    pub fn gram(&self) -> Option<&Matrix> {
        match &self.gram {
            Gram::Whole(gram) => Some(gram),
            Gram::Cached(gram) => Some(gram),
            Gram::None => None,
        }
    }

    /// `Zᵀ(u − Zβ)`, for the places from `first` on.
    pub fn gradient_from(&self, first: usize, beta: &[f64]) -> Result<Vec<f64>> {
        let (mut at, mut weights, mut count) = (vec![0; beta.len()], vec![0.0; beta.len()], 0);
        for (k, &value) in beta.iter().enumerate() {
            (at[count], weights[count]) = (k, -value);
            count += usize::from(value != 0.0);
        }
        let mut gradient = self.correlations[first..].to_vec();
        self.add_gram_times(&at[..count], &weights[..count], &mut gradient)?;
        Ok(gradient)
    }

    /// `out += Zᵀ Z[:, at] · weights`, for as many of the last places as `out` is long.
    pub fn add_gram_times(&self, at: &[usize], weights: &[f64], out: &mut [f64]) -> Result<()> {
        let first = self.len() - out.len();
        if at.is_empty() || out.is_empty() {
            return Ok(());
        }
        let Some(gram) = self.gram().filter(|_| !self.rows_are_cheaper(out.len(), at.len())) else {
            let mut product = vec![0.0; out.len()];
            self.gram_times_by_rows(&self.every[first..], at, weights, &mut product)?;
            axpy(1.0, &product, out);
            return Ok(());
        };
        let work = out.len() * at.len() * READ_COST / 2;
        let height = self.context.task_size(work, out.len());
        self.context.map(work, out.chunks_mut(height).enumerate(), |(band, out)| {
            add_columns(gram, first + band * height, at, weights, out);
            Ok(())
        })?;
        Ok(())
    }

    /// Whether a product with a `left` × `right` block of the Gram matrix reads more numbers than
    /// one through the rows would, and the solver has left the choice open.
    fn rows_are_cheaper(&self, left: usize, right: usize) -> bool {
        let cheaper = |rows: &Rows| rows.response.len() * (left + right) < left * right;
        self.use_gram.is_none() && self.rows.as_ref().is_some_and(cheaper)
    }

    /// `out = Z[:, left]ᵀ Z[:, right] · weights`, without a Gram matrix.
    pub fn gram_times_by_rows(
        &self,
        left: &[usize],
        right: &[usize],
        weights: &[f64],
        out: &mut [f64],
    ) -> Result<()> {
        let rows = self.rows()?;
        let mut fit = vec![0.0; rows.response.len()];
        rows.columns.combine(right, weights, &mut fit)?;
        rows.columns.dots(left, &fit, out)
    }

    /// `out = Z[:, left]ᵀ Z[:, right]`; if the two lists are one, perhaps only its lower triangle.
    pub fn gram_block(&self, left: &[usize], right: &[usize], mut out: MatMut<f64>) -> Result<()> {
        let Some(gram) = self.gram() else {
            return self.rows()?.columns.gram(Pick::List(left), Pick::List(right), out);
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

    /// Fits many β at once. Returns their R², and one column each: the gradient if the set has the
    /// `whole_gram`, else the residual.
    pub fn evaluate(&self, betas: &[&[f64]]) -> Result<(Vec<f64>, Matrix)> {
        let repeated = |column: &[f64]| {
            let mut matrix = Matrix::zeros(column.len(), betas.len(), "the residuals")?;
            (0..betas.len()).for_each(|k| matrix.col_mut(k).copy_from_slice(column));
            Ok::<_, Error>(matrix)
        };
        let mut stacked = Matrix::zeros(self.len(), betas.len(), "the slopes")?;
        betas.iter().enumerate().for_each(|(k, beta)| stacked.col_mut(k).copy_from_slice(beta));
        if let Some(gram) = self.whole_gram() {
            let mut gradients = repeated(&self.correlations)?;
            multiply_in_parallel(
                gradients.view_mut(),
                -1.0,
                gram.view(),
                stacked.view(),
                &self.context,
            )?;
            let explained = |(k, beta): (usize, &&[f64])| {
                (dot(beta, &self.correlations) + dot(beta, gradients.col(k))).min(1.0)
            };
            return Ok((betas.iter().enumerate().map(explained).collect(), gradients));
        }
        let Rows { columns, response } = self.rows()?;
        let mut residuals = repeated(response)?;
        columns.subtract_fits(stacked.view(), &mut residuals)?;
        let total = dot(response, response);
        let explained =
            (0..betas.len()).map(|k| (total - dot(residuals.col(k), residuals.col(k))).min(1.0));
        Ok((explained.collect(), residuals))
    }
}
