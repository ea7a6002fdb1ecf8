//! One model to deploy.

use ndarray::{Array1, Array2, ArrayView2, Axis, ShapeBuilder};

use super::{Baseline, Coefficients, Schema, Value};
use crate::error::{Along, Error, FINITE, Result, require};
use crate::loss::Family;
use crate::runtime::memory::zeros;
use crate::runtime::{Context, Runtime};
use crate::storage::{Layout, Pick, Predictors};

/// The model at one λ. It holds nothing of the training rows but, for Cox, the times of their events.
///
/// Its sums run in the order of the columns, without fused operations, so a row's prediction has
/// the same bits in any layout, as a record, and on any processor.
#[derive(Clone, Debug, PartialEq)]
pub struct Model {
    pub(super) family: Family,
    pub(super) alpha: f64,
    pub(super) lambda: f64,
    /// A sequence of one.
    pub(super) coefficients: Coefficients,
    pub(super) needs_offset: bool,
    pub(super) baseline: Option<Baseline>,
    pub(super) schema: Schema,
}

impl Model {
    /// A model from its parts, if they fit together. `coefficients` must hold one model.
    #[doc(hidden)]
    pub fn new(
        family: Family,
        [alpha, lambda]: [f64; 2],
        coefficients: Coefficients,
        needs_offset: bool,
        baseline: Option<Baseline>,
    ) -> Result<Self> {
        family.check()?;
        require((0.0..=1.0).contains(&alpha), "alpha", alpha, "it must be between 0 and 1")?;
        require(
            lambda >= 0.0 && lambda.is_finite(),
            "lambda",
            lambda,
            "it must be finite and not negative",
        )?;
        let outputs = coefficients.n_outputs();
        let suits = if family.is_multinomial() {
            outputs > 1
        } else {
            outputs == 1 || family == Family::Gaussian
        };
        if coefficients.intercepts().len() != outputs || !suits {
            return Err(Error::Invalid(format!(
                "{} linear predictors do not suit the family {family:?}",
                coefficients.intercepts().len()
            )));
        }
        coefficients
            .intercepts()
            .iter()
            .try_for_each(|&b| require(b.is_finite(), "an intercept", b, FINITE))?;
        if family.is_cox() != baseline.is_some()
            || baseline.as_ref().is_some_and(|baseline| !baseline.is_consistent())
        {
            return Err(Error::Invalid("a Cox model, and no other, needs a baseline with one hazard for each of its steps, in order".into()));
        }
        Ok(Self {
            family,
            alpha,
            lambda,
            coefficients,
            needs_offset,
            baseline,
            schema: Schema::default(),
        })
    }

    /// The model with names for its columns, classes and strata.
    ///
    /// # Errors
    /// If their numbers do not match the model, or one is repeated.
    pub fn with_schema(self, schema: Schema) -> Result<Self> {
        let outcomes = if self.family.is_binary() { 2 } else { self.n_outputs() };
        schema.check(
            self.coefficients.n_columns(),
            outcomes,
            self.baseline.as_ref().map_or(&[], |baseline| &baseline.strata),
        )?;
        Ok(Self { schema, ..self })
    }

    /// Its loss.
    pub fn family(&self) -> Family {
        self.family
    }

    /// The mix that it was fitted at.
    pub fn alpha(&self) -> f64 {
        self.alpha
    }

    /// The penalty that it was fitted at.
    pub fn lambda(&self) -> f64 {
        self.lambda
    }

    /// The names of its columns, classes and strata, as far as it has any.
    pub fn schema(&self) -> &Schema {
        &self.schema
    }

    /// Whether it was fitted with an offset, and so does not predict without one.
    pub fn needs_offset(&self) -> bool {
        self.needs_offset
    }

    /// The baseline hazard of a Cox model.
    pub fn baseline(&self) -> Option<&Baseline> {
        self.baseline.as_ref()
    }

    /// Its linear predictors per row: one for each class or response, if there are several.
    pub fn n_outputs(&self) -> usize {
        self.coefficients.n_outputs()
    }

    /// The intercept and the slopes of each output.
    pub fn coefficients(&self) -> &Coefficients {
        &self.coefficients
    }

    /// The intercept of the first output.
    pub fn intercept(&self) -> f64 {
        self.coefficients.intercepts()[0]
    }

    /// One slope per column, of the first output.
    pub fn slopes(&self) -> Array1<f64> {
        self.coefficients.slopes(0)
    }

    /// The `(column, slope)` pairs of the first output's non-zero slopes, by column.
    pub fn nonzero(&self) -> impl ExactSizeIterator<Item = (usize, f64)> + Clone + '_ {
        self.coefficients.nonzero(0)
    }

    /// The mean, probability or relative risk of each row of `x`.
    ///
    /// # Errors
    /// As for [`link`](Self::link), and if the model has several outputs or needs an offset: then
    /// use [`response`](Self::response).
    pub fn predict<'a>(&self, x: impl Into<Predictors<'a>>) -> Result<Array1<f64>> {
        if self.n_outputs() > 1 {
            return Err(Error::Invalid("the model has several outputs: use response".into()));
        }
        Ok(self.response(x, None)?.remove_axis(Axis(1)))
    }

    /// The means, probabilities or relative risks of the rows of `x`, with a column per output.
    ///
    /// # Errors
    /// As for [`link`](Self::link).
    pub fn response<'a>(
        &self,
        x: impl Into<Predictors<'a>>,
        offset: Option<ArrayView2<f64>>,
    ) -> Result<Array2<f64>> {
        let mut links = self.link(x, offset)?;
        let n = links.nrows();
        self.family.inverse_link(
            links.as_slice_memory_order_mut().unwrap_or_default(),
            n,
            self.n_outputs(),
        );
        Ok(links)
    }

    /// The linear predictors of the rows of `x`, with a column per output, as `offset` has too.
    ///
    /// # Errors
    /// On a wrong shape, a value that is not finite, or no offset where the model needs one.
    pub fn link<'a>(
        &self,
        x: impl Into<Predictors<'a>>,
        offset: Option<ArrayView2<f64>>,
    ) -> Result<Array2<f64>> {
        let x = x.into();
        let shape = (x.shape().0, self.n_outputs());
        let mut links = zeros(shape.0.saturating_mul(shape.1), "the predictions")?;
        self.coefficients.predict_in_order(&x, &Runtime::default(), &mut links)?;
        let mut links = Array2::from_shape_vec(shape.f(), links)
            .map_err(|error| Error::Invalid(error.to_string()))?;
        self.add_offset(&mut links, offset)?;
        Ok(links)
    }

    /// The [`response`](Self::response) for one raw record, which gives a feature's value by its name.
    /// Only the features that the model uses are asked for. `offset` has a value per output, or none.
    ///
    /// # Errors
    /// If such a feature is absent or has an unseen level, or the model has no names.
    pub fn predict_record(
        &self,
        record: impl Fn(&str) -> Option<Value>,
        offset: &[f64],
    ) -> Result<Vec<f64>> {
        let entries = self.schema.encode(&self.coefficients.slopes.support(), record)?;
        let mut links = Array2::from_shape_fn((1, self.n_outputs()), |(_, output)| {
            let value = |j: usize| {
                entries.binary_search_by_key(&j, |entry| entry.0).map_or(0.0, |k| entries[k].1)
            };
            let sum = self
                .coefficients
                .nonzero(output)
                .fold(0.0, |sum, (j, slope)| sum + slope * value(j));
            self.coefficients.intercepts()[output] + sum
        });
        self.add_offset(
            &mut links,
            (!offset.is_empty()).then(|| ndarray::aview1(offset).insert_axis(Axis(0))),
        )?;
        let mut links = links.into_raw_vec_and_offset().0;
        self.family.inverse_link(&mut links, 1, self.n_outputs());
        Ok(links)
    }

    /// For a Cox model: the probability that each row outlives each of `times`, given the rows'
    /// [`link`](Self::link) and, if the model has strata, theirs.
    ///
    /// # Errors
    /// For any other family, and for strata that are missing or unknown.
    pub fn survival(
        &self,
        links: &[f64],
        strata: Option<&[usize]>,
        times: &[f64],
    ) -> Result<Array2<f64>> {
        let baseline = self
            .baseline
            .as_ref()
            .ok_or_else(|| Error::Invalid("only a Cox model has survival curves".into()))?;
        baseline.survival(links, strata, times)
    }

    fn add_offset(&self, links: &mut Array2<f64>, offset: Option<ArrayView2<f64>>) -> Result<()> {
        match offset {
            None if self.needs_offset => Err(Error::Invalid("the model was fitted with an offset, so it needs one to predict: pass zeros if none is meant".into())),
            None => Ok(()),
            Some(offset) if offset.dim() != links.dim() => Err(Error::Invalid(format!("offset has the shape {:?}, but needs {:?}", offset.dim(), links.dim()))),
            Some(offset) => {
                offset.columns().into_iter().try_for_each(|column| Along::Rows(column.len()).check("offset", &column.to_vec(), f64::is_finite, FINITE))?;
                *links += &offset;
                Ok(())
            }
        }
    }
}

impl Coefficients {
    /// Like [`predict_into`](Self::predict_into) on all rows, with the sums of a [`Model`].
    #[doc(hidden)]
    pub fn predict_in_order(
        &self,
        x: &Predictors,
        runtime: &Runtime,
        out: &mut [f64],
    ) -> Result<()> {
        let Layout::Dense(dense) = x.0.layout() else {
            return self.predict_into(x, None, runtime, out);
        };
        let (n, context): (usize, Context) = (x.shape().0, runtime.start());
        self.check_shapes(x, n, out)?;
        out.fill(0.0);
        let (p, mut is_finite) = (self.n_columns(), true);
        dense.for_each_tile(
            Pick::Run(0, n),
            Pick::Run(0, p),
            &vec![0.0; p],
            |rows, columns, tile| {
                is_finite &= tile.is_finite();
                for (k, out) in out.chunks_mut(n).enumerate() {
                    for (j, slope) in self.slopes.entries_within(k, columns.clone()) {
                        tile.add_column(j - columns.start, slope, &mut out[rows.clone()]);
                    }
                }
                context.check()
            },
        )?;
        for (out, intercept) in out.chunks_mut(n.max(1)).zip(self.intercepts()) {
            out.iter_mut().for_each(|sum| *sum += intercept);
        }
        if is_finite { Ok(()) } else { x.require_finite(&context) }
    }
}
