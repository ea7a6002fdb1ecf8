//! A model as JSON. This is the one definition of that format.

use serde::{Deserialize, Serialize};

use super::{Baseline, Coefficients, Model, Schema};
use crate::error::{Error, Result};
use crate::loss::Family;

/// Raise this with any change of `Stored`, and convert the older forms in `from_json`.
const FORMAT_VERSION: u64 = 1;
/// Sparse x has at most as many rows, and no model more columns.
const MOST_COLUMNS: usize = u32::MAX as usize;

#[derive(Serialize, Deserialize)]
#[serde(deny_unknown_fields)]
struct Stored {
    format_version: u64,
    family: Family,
    alpha: f64,
    lambda: f64,
    needs_offset: bool,
    n_columns: usize,
    outputs: Vec<Output>,
    baseline: Option<Baseline>,
    schema: Schema,
}

#[derive(Serialize, Deserialize)]
#[serde(deny_unknown_fields)]
struct Output {
    intercept: f64,
    columns: Vec<usize>,
    slopes: Vec<f64>,
}

/// What every version has.
#[derive(Deserialize)]
struct Version {
    format_version: u64,
}

fn malformed(why: impl std::fmt::Display) -> Error {
    Error::MalformedModel(why.to_string())
}

impl TryFrom<Stored> for Model {
    type Error = Error;

    fn try_from(stored: Stored) -> Result<Self> {
        if !(1..=MOST_COLUMNS).contains(&stored.n_columns) {
            return Err(Error::Invalid(format!("it has {} columns", stored.n_columns)));
        }
        let mut coefficients = Coefficients::with_outputs(stored.n_columns, stored.outputs.len());
        for Output { intercept, columns, slopes } in stored.outputs {
            if columns.len() != slopes.len() {
                return Err(Error::Invalid(format!(
                    "it has {} slopes for {} columns",
                    slopes.len(),
                    columns.len()
                )));
            }
            coefficients.push(intercept, columns.into_iter().zip(slopes))?;
        }
        Self::new(
            stored.family,
            [stored.alpha, stored.lambda],
            coefficients,
            stored.needs_offset,
            stored.baseline,
        )?
        .with_schema(stored.schema)
    }
}

impl Model {
    /// The whole model as JSON, with a format version. Every later release reads it, and predicts
    /// the same to the last bit. Python's `Model.to_json` writes the same text.
    pub fn to_json(&self) -> String {
        let output = |(k, &intercept): (usize, &f64)| {
            let (columns, slopes) = self.coefficients.nonzero(k).unzip();
            Output { intercept, columns, slopes }
        };
        let stored = Stored {
            format_version: FORMAT_VERSION,
            family: self.family,
            alpha: self.alpha,
            lambda: self.lambda,
            needs_offset: self.needs_offset,
            n_columns: self.coefficients.n_columns(),
            outputs: self.coefficients.intercepts().iter().enumerate().map(output).collect(),
            baseline: self.baseline.clone(),
            schema: self.schema.clone(),
        };
        serde_json::to_string(&stored).expect("it has no maps, and writing to a string cannot fail")
    }

    /// Reads what [`to_json`](Self::to_json) wrote.
    ///
    /// # Errors
    /// [`Error::MalformedModel`] if the text is cut short, inconsistent, or from a newer release.
    pub fn from_json(text: &str) -> Result<Self> {
        match serde_json::from_str::<Version>(text).map_err(malformed)?.format_version {
            FORMAT_VERSION => serde_json::from_str::<Stored>(text)
                .map_err(malformed)?
                .try_into()
                .map_err(malformed),
            version => Err(malformed(format!(
                "it is in format {version}, but this release reads format {FORMAT_VERSION}: upgrade elnet-rs"
            ))),
        }
    }
}
