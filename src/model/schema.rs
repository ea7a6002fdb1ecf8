//! What a model's columns, classes and strata are called, and reading a raw record by those names.

use std::collections::HashSet;
use std::fmt;

use crate::error::{Error, Result};

/// A raw value: of a numeric feature, a level of a categorical one, a class or a stratum.
#[derive(Clone, Debug, PartialEq)]
#[cfg_attr(feature = "serde", derive(serde::Serialize, serde::Deserialize), serde(untagged))]
#[cfg_attr(feature = "python", derive(pyo3::FromPyObject, pyo3::IntoPyObject))]
#[allow(missing_docs, reason = "the variants are their types")]
pub enum Value {
    Bool(bool),
    Integer(i64),
    Number(f64),
    Text(String),
}

impl Value {
    fn number(&self) -> Option<f64> {
        match *self {
            Self::Bool(flag) => Some(f64::from(flag)),
            Self::Integer(integer) => Some(integer as f64),
            Self::Number(number) => Some(number),
            Self::Text(_) => None,
        }
    }

    /// Equal for equal values, as 2 and 2.0 are.
    fn key(&self) -> (bool, String) {
        match self {
            Self::Text(text) => (true, text.clone()),
            Self::Bool(flag) => (false, u8::from(*flag).to_string()),
            Self::Integer(integer) => (false, integer.to_string()),
            Self::Number(number) => (false, (number + 0.0).to_string()),
        }
    }
}

macro_rules! from {
    ($($type:ty => $variant:ident),*) => {$(
        impl From<$type> for Value {
            fn from(value: $type) -> Self {
                Self::$variant(value.into())
            }
        }
    )*};
}
from!(bool => Bool, i32 => Integer, i64 => Integer, f64 => Number, &str => Text, String => Text);

impl fmt::Display for Value {
    fn fmt(&self, f: &mut fmt::Formatter) -> fmt::Result {
        match self {
            Self::Bool(flag) => flag.fmt(f),
            Self::Integer(integer) => integer.fmt(f),
            Self::Number(number) => number.fmt(f),
            Self::Text(text) => text.fmt(f),
        }
    }
}

/// One column of a raw table: one column of x or, if it is categorical, one per level.
#[derive(Clone, Debug, PartialEq)]
#[cfg_attr(feature = "serde", derive(serde::Serialize, serde::Deserialize))]
#[cfg_attr(feature = "serde", serde(deny_unknown_fields))]
pub struct Feature {
    /// Its name in a record.
    pub name: String,
    /// `None` if it is numeric.
    #[cfg_attr(feature = "serde", serde(default, skip_serializing_if = "Option::is_none"))]
    pub levels: Option<Vec<Value>>,
}

/// The names that go with a model. Each list may be empty.
#[derive(Clone, Debug, Default, PartialEq)]
#[cfg_attr(feature = "serde", derive(serde::Serialize, serde::Deserialize))]
#[cfg_attr(feature = "serde", serde(deny_unknown_fields))]
pub struct Schema {
    /// In the order of the columns of x.
    pub features: Vec<Feature>,
    /// The classes or, in a multi-task model, the responses, in order.
    pub outcomes: Vec<Value>,
    /// What the strata numbered 0, 1, 2, ... are called.
    pub strata: Vec<Value>,
}

impl Feature {
    fn width(&self) -> usize {
        self.levels.as_ref().map_or(1, Vec::len)
    }

    /// Which of the feature's columns `value` fills, and with what.
    fn encode(&self, value: Option<Value>) -> Result<(usize, f64)> {
        let name = &self.name;
        let value = value.ok_or_else(|| Error::Invalid(format!("the record has no {name:?}")))?;
        let Some(levels) = &self.levels else {
            let number =
                value.number().filter(|number| number.is_finite()).map(|number| (0, number));
            return number.ok_or_else(|| {
                Error::Invalid(format!("{name:?} is {value}, but must be a finite number"))
            });
        };
        let same_kind = levels.iter().position(|level| *level == value);
        let level =
            same_kind.or_else(|| levels.iter().position(|level| level.key() == value.key()));
        level.map(|level| (level, 1.0)).ok_or_else(|| {
            Error::Invalid(format!(
                "{name:?} has the level {:?}, which the model has not seen",
                value.to_string()
            ))
        })
    }
}

impl Schema {
    pub(super) fn check(
        &self,
        n_columns: usize,
        n_outcomes: usize,
        strata: &[usize],
    ) -> Result<()> {
        let fail = |why: String| Err(Error::Invalid(why));
        let width: usize = self.features.iter().map(Feature::width).sum();
        if !self.features.is_empty() && width != n_columns {
            return fail(format!(
                "the features make {width} columns, but the model has {n_columns}"
            ));
        }
        if !self.outcomes.is_empty() && self.outcomes.len() != n_outcomes {
            return fail(format!(
                "{} outcomes are named, but the model has {n_outcomes}",
                self.outcomes.len()
            ));
        }
        if !self.strata.is_empty() && !strata.iter().copied().eq(0..self.strata.len()) {
            return fail(format!(
                "{} strata are named, but the baseline has others",
                self.strata.len()
            ));
        }
        let names: Vec<Value> =
            self.features.iter().map(|feature| feature.name.as_str().into()).collect();
        let levels = self.features.iter().filter_map(|feature| feature.levels.as_ref());
        for values in levels.chain([&names, &self.outcomes, &self.strata]) {
            let mut seen = HashSet::new();
            let is_bad = |value: &&Value| {
                !seen.insert(value.key())
                    || value.number().is_some_and(|number| !number.is_finite())
            };
            if let Some(value) = values.iter().find(is_bad) {
                return fail(format!(
                    "the label {:?} is repeated, or is not finite",
                    value.to_string()
                ));
            }
        }
        Ok(())
    }

    /// The `(column, value)` pairs of a record, from just the features that have a `used` column.
    pub(super) fn encode(
        &self,
        used: &[usize],
        record: impl Fn(&str) -> Option<Value>,
    ) -> Result<Vec<(usize, f64)>> {
        if self.features.is_empty() {
            return Err(Error::Invalid(
                "the model's columns have no names, so it cannot read a record".into(),
            ));
        }
        let (mut entries, mut first) = (Vec::new(), 0);
        for feature in &self.features {
            let next = used.get(used.partition_point(|&j| j < first));
            if next.is_some_and(|&j| j < first + feature.width()) {
                let (place, value) = feature.encode(record(&feature.name))?;
                entries.push((first + place, value));
            }
            first += feature.width();
        }
        Ok(entries)
    }
}
