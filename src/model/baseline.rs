//! The baseline hazards of Cox models, and the survival curves that follow from them.

use ndarray::Array2;

use crate::error::{Along, Error, Result};
use crate::runtime::memory::zeros;

/// The hazard at η = 0 of some Cox models, which is 0 but at the times of the training events.
#[derive(Clone, Debug, Default, PartialEq)]
#[cfg_attr(feature = "serde", derive(serde::Serialize, serde::Deserialize))]
#[cfg_attr(feature = "serde", serde(deny_unknown_fields))]
#[non_exhaustive]
pub struct Baseline {
    /// Every stratum of the training rows, in order; none if they had no strata.
    pub strata: Vec<usize>,
    /// The stratum and the time of each step, in order of both.
    pub step_strata: Vec<usize>,
    /// See `step_strata`.
    pub times: Vec<f64>,
    /// The logarithm of each step's height, model after model.
    pub log_hazards: Vec<f64>,
}

impl Baseline {
    /// That of one of the models.
    pub(crate) fn only(&self, model: usize) -> Self {
        let Self { strata, step_strata, times, .. } = self;
        let log_hazards = self.log_hazards[model * times.len()..][..times.len()].to_vec();
        Self {
            strata: strata.clone(),
            step_strata: step_strata.clone(),
            times: times.clone(),
            log_hazards,
        }
    }

    /// Whether this could be the baseline of one model.
    pub(super) fn is_consistent(&self) -> bool {
        let steps = self.step_strata.iter().zip(&self.times);
        let is_known = |stratum: &usize| {
            self.strata.binary_search(stratum).is_ok() || self.strata.is_empty() && *stratum == 0
        };
        self.strata.is_sorted_by(|a, b| a < b)
            && [self.step_strata.len(), self.log_hazards.len()] == [self.times.len(); 2]
            && steps.is_sorted_by(|a, b| a < b)
            && self.step_strata.iter().all(is_known)
            && self.times.iter().chain(&self.log_hazards).all(|value| value.is_finite())
    }

    /// The probability that each row, with these linear predictors, outlives each of `times`.
    pub(super) fn survival(
        &self,
        links: &[f64],
        strata: Option<&[usize]>,
        times: &[f64],
    ) -> Result<Array2<f64>> {
        if strata.is_some() == self.strata.is_empty() {
            let has = if self.strata.is_empty() {
                "no strata, so it takes none"
            } else {
                "strata, so it needs those of the new rows"
            };
            return Err(Error::Invalid(format!("the model was fitted with {has}")));
        }
        if times.iter().any(|time| time.is_nan()) {
            return Err(Error::Invalid("times has the value NaN".into()));
        }
        Along::Rows(links.len())
            .check_length("strata", strata.map_or(links.len(), <[usize]>::len))?;
        let mut cumulative = self.log_hazards.clone();
        for k in (1..cumulative.len()).filter(|&k| self.step_strata[k] == self.step_strata[k - 1]) {
            let (before, step) = (cumulative[k - 1], cumulative[k]);
            cumulative[k] = before.max(step) + (-(before - step).abs()).exp().ln_1p();
        }
        let mut curves = zeros(links.len().saturating_mul(times.len()), "the survival curves")?;
        for (row, (curve, link)) in curves.chunks_mut(times.len().max(1)).zip(links).enumerate() {
            let stratum = strata.map_or(0, |strata| strata[row]);
            if strata.is_some() && self.strata.binary_search(&stratum).is_err() {
                let requirement = "the model knows no such stratum";
                return Err(Error::Value {
                    argument: "strata",
                    row: Some(row),
                    column: None,
                    value: stratum as f64,
                    requirement,
                });
            }
            let steps = self.step_strata.partition_point(|&s| s < stratum)
                ..self.step_strata.partition_point(|&s| s <= stratum);
            for (out, &time) in curve.iter_mut().zip(times) {
                let passed = self.times[steps.clone()].partition_point(|&step| step <= time);
                *out = if passed == 0 {
                    1.0
                } else {
                    (-(cumulative[steps.start + passed - 1] + link).exp()).exp()
                };
            }
        }
        Array2::from_shape_vec((links.len(), times.len()), curves)
            .map_err(|error| Error::Invalid(error.to_string()))
    }
}
