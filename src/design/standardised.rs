//! Z and u, as far as they are known: from rows, from moments, or both.

use std::borrow::Cow;
use std::sync::Arc;

use faer::ColRef;

use super::{Data, Design, Moments, Rows, Scaling, Summary};
use crate::error::{Error, Result};
use crate::linalg::{Matrix, PivotedCholesky, mirror_lower};
use crate::runtime::Context;
use crate::storage::Pick;

const GRAM: &str = "a Gram matrix";
/// A squared pivot of a Gram matrix this small is rounding.
const NEGLIGIBLE_PIVOT: f64 = 16.0 * f64::EPSILON;

pub(crate) struct Standardised<'a> {
    pub data: Option<Data<'a>>,
    /// ZᵀZ. There is this, or the data, or both.
    pub gram: Option<Matrix>,
    /// A square root of the Gram matrix of `[Z u]` that is as accurate as the rows were.
    root: Option<Matrix>,
    /// Whether the caller can make precise moments if it is asked to.
    pub can_read_again: bool,
    pub scaling: Vec<Scaling>,
    /// One for each output. They share a multiplier, which gives all u together the length 1.
    pub responses: Vec<Scaling>,
    /// Zᵀu, by column and then by output. With several outputs, it comes with the Gram matrix only.
    pub correlations: Vec<f64>,
    pub centred: bool,
    /// The n of the objective.
    pub count: usize,
}

impl<'a> Standardised<'a> {
    /// `summaries` are those of the columns of x and then of the `responses` of y.
    pub fn new(
        data: Option<Data<'a>>,
        summaries: &[Summary],
        responses: usize,
        count: usize,
        centred: bool,
    ) -> Result<Self> {
        let scaling = |summary, argument, column| {
            Scaling::of(summary, centred)
                .map_err(|mean_square| out_of_range(argument, column, mean_square))
        };
        let (columns, ys) = summaries.split_at(summaries.len() - responses);
        let mut responses = ys.iter().map(|y| scaling(y, "y", None)).collect::<Result<Vec<_>>>()?;
        let varying = responses.iter().map(|y| y.multiplier).filter(|&multiplier| multiplier > 0.0);
        let multiplier = varying.reduce(|a, b| a.recip().hypot(b.recip()).recip()).unwrap_or(0.0);
        responses.iter_mut().for_each(|y| y.multiplier = multiplier);
        let scaling = columns.iter().enumerate().map(|(j, x)| scaling(x, "x", Some(j)));
        let scaling = scaling.collect::<Result<Vec<_>>>()?;
        let correlation = |(x, scaling): (&Summary, &Scaling)| {
            let product = x.covariance + if centred { 0.0 } else { x.mean() * ys[0].mean() };
            product * scaling.multiplier * multiplier
        };
        let correlations = match ys {
            [_] => columns.iter().zip(&scaling).map(correlation).collect(),
            _ => Vec::new(),
        };
        let (gram, root, can_read_again) = (None, None, false);
        Ok(Self {
            data,
            gram,
            root,
            can_read_again,
            scaling,
            responses,
            correlations,
            centred,
            count,
        })
    }

    /// With the Gram matrix of `moments`, which are those of `data` if that is given.
    pub fn from_moments(data: Option<Data<'a>>, moments: &Moments, centred: bool) -> Result<Self> {
        let (p, summaries) = (moments.n_columns(), moments.summaries());
        // The moments of a training subset count its other rows too, at weight 0.
        let count = data.as_ref().map_or(moments.count(), |data| data.count);
        let mut this = Self::new(data, &summaries, moments.n_responses(), count, centred)?;

        let scaling = || this.scaling.iter().chain(&this.responses);
        let multipliers: Vec<f64> =
            scaling().map(|s| s.multiplier / moments.weight().sqrt()).collect();
        let uncentred = |(summary, scaling): (&Summary, &Scaling)| {
            if centred { 0.0 } else { summary.mean() * scaling.multiplier }
        };
        let means: Vec<f64> = summaries.iter().zip(scaling()).map(uncentred).collect();
        let mut gram = Matrix::zeros(p, p, GRAM)?;
        for j in 0..p {
            let entries = moments.scatter().col(j).iter().zip(&multipliers).zip(&means);
            for (out, ((scatter, multiplier), mean)) in gram.col_mut(j).iter_mut().zip(entries) {
                *out = scatter * multiplier * multipliers[j] + mean * means[j];
            }
        }
        this.gram = Some(gram);
        if moments.n_responses() > 1 {
            let cells = (0..p).flat_map(|j| (p..summaries.len()).map(move |k| (j, k)));
            let correlation = |(j, k)| {
                moments.scatter()[(j, k)] * multipliers[j] * multipliers[k] + means[j] * means[k]
            };
            this.correlations = cells.map(correlation).collect();
        } else if let Some(unscaled) = moments.root() {
            let mut root = Matrix::zeros(unscaled.nrows() + 1, p + 1, GRAM)?;
            for j in 0..=p {
                let entries = unscaled.col(j).iter().map(|entry| entry * multipliers[j]);
                root.col_mut(j)
                    .iter_mut()
                    .zip(entries.chain([means[j]]))
                    .for_each(|(out, entry)| *out = entry);
            }
            this.root = Some(root);
        }
        Ok(this)
    }

    pub fn n_columns(&self) -> usize {
        self.scaling.len()
    }

    pub fn outputs(&self) -> usize {
        self.responses.len()
    }

    /// What takes y, or a linear predictor, to the solvers' units; 0 if there is nothing to fit.
    pub fn response_multiplier(&self) -> f64 {
        self.responses[0].multiplier
    }

    /// Computes the Gram matrix from the columns.
    pub fn form_gram(&mut self, context: &Context) -> Result<()> {
        let (p, mut gram) = (self.n_columns(), None);
        let mut correlations = None;
        if let Some(rows) = self.rows_of(&(0..p).collect::<Vec<_>>(), context)? {
            correlations = (self.outputs() > 1)
                .then(|| super::correlations(&*rows.columns, 0..p, &rows.response))
                .transpose()?;
            let gram = gram.insert(Matrix::zeros(p, p, GRAM)?);
            rows.columns.gram(Pick::Run(0, p), Pick::Run(0, p), gram.view_mut())?;
            mirror_lower(gram.view_mut());
        }
        self.gram = gram;
        self.correlations = correlations.unwrap_or(std::mem::take(&mut self.correlations));
        Ok(())
    }

    pub fn design(&self, context: &Context) -> Option<Arc<Design<'_>>> {
        let data = self.data.as_ref()?;
        let root_weights: Vec<f64> = data.rows.shares().into_iter().map(f64::sqrt).collect();
        let columns = data.rows.y.chunks(data.rows.len).zip(&self.responses);
        let response = columns.flat_map(|(y, scaling)| {
            y.iter().zip(&root_weights).map(|(&y, root)| scaling.apply(y) * root)
        });
        Some(Arc::new(Design {
            x: &*data.x.0,
            scaling: Cow::Borrowed(&self.scaling),
            centred: self.centred,
            response: response.collect(),
            root_weights,
            context: context.clone(),
        }))
    }

    /// Whether more is known than the Gram matrix.
    pub fn has_rows(&self) -> bool {
        self.data.is_some() || self.root.is_some()
    }

    /// These `columns` at full accuracy, if more is known than their Gram matrix.
    pub fn rows_of(&self, columns: &[usize], context: &Context) -> Result<Option<Rows<'_>>> {
        if let Some(design) = self.design(&context.without_copies()) {
            let mut rows = design.rows()?;
            rows.columns.push(columns)?;
            return Ok(Some(rows));
        }
        let Some(root) = &self.root else {
            return if self.can_read_again && self.outputs() == 1 {
                Err(Error::NeedsPreciseMoments)
            } else {
                Ok(None)
            };
        };
        let mut picked = Matrix::zeros(root.rows(), columns.len() + 1, GRAM)?;
        for (k, &j) in columns.iter().chain([&self.n_columns()]).enumerate() {
            picked.col_mut(k).copy_from_slice(root.col(j));
        }
        Rows::fixed(picked, context).map(Some)
    }

    /// Stand-ins for the rows of all columns: a square root of `gram`, to half the digits.
    pub fn rows_from_gram(&self, gram: &Matrix, context: &Context) -> Result<Rows<'static>> {
        let p = self.n_columns();
        let mut augmented = Matrix::zeros(p + 1, p + 1, GRAM)?;
        augmented.view_mut().get_mut(..p, ..p).copy_from(gram.view());
        let correlations = ColRef::from_slice(&self.correlations).transpose();
        augmented.view_mut().get_mut(p, ..p).copy_from(correlations);
        augmented.col_mut(p)[p] = 1.0;
        Rows::fixed(PivotedCholesky::new(augmented, NEGLIGIBLE_PIVOT, context)?.root()?, context)
    }

    /// For each of `columns`, how far rounding can have moved it.
    pub fn rounding(&self, columns: &[usize]) -> Vec<f64> {
        columns.iter().map(|&j| self.scaling[j].rounding()).collect()
    }
}

fn out_of_range(argument: &'static str, column: Option<usize>, mean_square: f64) -> Error {
    Error::Scale { argument, column, too_large: mean_square.is_nan() || mean_square >= 1.0 }
}
