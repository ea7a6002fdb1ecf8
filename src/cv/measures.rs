//! How well models predict rows that they were not fitted to.

use super::Split;
use super::ranking::{Concordance, area_under_curve};
use crate::design::{Data, Observations};
use crate::error::{Error, Result};
use crate::linalg::kernels::dot;
use crate::loss::Family;
use crate::model::Coefficients;
use crate::runtime::Runtime;

/// A weighted mean over held-out rows, or over pairs of them.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
#[cfg_attr(feature = "serde", derive(serde::Serialize, serde::Deserialize))]
#[cfg_attr(feature = "serde", serde(rename_all = "snake_case"))]
#[non_exhaustive]
pub enum Measure {
    /// Of y from its fitted mean: averaged over several responses, and summed over classes.
    SquaredError,
    /// Likewise.
    AbsoluteError,
    /// Twice the loss, less the least that it could be. For Cox's model it is that of the training
    /// and held-out rows less that of the former, over the weight of the latter.
    Deviance,
    /// The share of rows whose likeliest class is not theirs.
    Misclassification,
    /// For the binomial family: the area under the ROC curve. More is better.
    Auc,
    /// For Cox's model: Harrell's concordance, within strata. More is better.
    CIndex,
}

/// One model's score, from its linear predictors, which it may overwrite.
type Scorer<'s> = Box<dyn FnMut(&mut [f64]) -> f64 + 's>;

impl Measure {
    /// Whether it has a meaning for `family`.
    pub fn suits(self, family: Family) -> bool {
        match self {
            Self::SquaredError | Self::AbsoluteError => !family.is_cox(),
            Self::Deviance => true,
            Self::Misclassification => family.is_binary() || family.is_multinomial(),
            Self::Auc => family.is_binary(),
            Self::CIndex => family.is_cox(),
        }
    }

    /// The score of each of `models` on the test rows of a `split` of `data`. It is NaN where
    /// there is nothing to average: no weight, one class only, or no pair to compare.
    ///
    /// # Errors
    /// If the measure, the data or the models do not suit `family`.
    pub fn score(
        self,
        family: Family,
        data: &Data,
        split: &Split,
        models: &Coefficients,
        runtime: &Runtime,
    ) -> Result<Vec<f64>> {
        if !self.suits(family) || family.outputs(data)? != models.n_outputs() {
            return Err(Error::Invalid(format!(
                "{self:?} cannot score these models for the family {family:?}"
            )));
        }
        split.check(data.rows.len)?;
        let test: Vec<usize> =
            split.test.iter().copied().filter(|&i| data.rows.weight(i) > 0.0).collect();
        if test.is_empty() {
            return Ok(vec![f64::NAN; models.len()]);
        }
        let held_out = data.rows.subset(&test);
        let (mut scorer, rows) = match self {
            Self::Deviance if family.is_cox() => {
                (deviance_of_difference(family, data, split), None)
            }
            _ => (self.scorer(family, &held_out), Some(&test[..])),
        };
        let mut scores = Vec::with_capacity(models.len());
        models.for_each_link(data, rows, &runtime.start(), |links| scores.push(scorer(links)))?;
        Ok(scores)
    }

    fn scorer(self, family: Family, rows: &Observations) -> Scorer<'_> {
        let (n, shares) = (rows.len, rows.shares());
        match self {
            Self::Deviance if family != Family::Gaussian => {
                let mut half = half_deviance(family, rows);
                Box::new(move |links| 2.0 * half(links))
            }
            Self::SquaredError | Self::AbsoluteError | Self::Deviance => Box::new(move |links| {
                let (outputs, mut total) = (links.len() / n, 0.0);
                family.inverse_link(links, n, outputs);
                for (k, errors) in links.chunks_mut(n).enumerate() {
                    match family.is_multinomial() {
                        true => errors
                            .iter_mut()
                            .zip(&*rows.y)
                            .for_each(|(p, &y)| *p -= f64::from(y == k as f64)),
                        false => {
                            errors.iter_mut().zip(rows.column(k)).for_each(|(mean, y)| *mean -= y)
                        }
                    }
                    errors.iter_mut().for_each(|e| {
                        *e = if self == Self::AbsoluteError { e.abs() } else { *e * *e }
                    });
                    total += dot(errors, &shares);
                }
                total / rows.width as f64
            }),
            Self::Misclassification => Box::new(move |links| {
                let wrong = |i: usize| match family.is_multinomial() {
                    true => {
                        let classes = (0..links.len() / n).rev();
                        let likeliest =
                            classes.max_by(|&a, &b| links[a * n + i].total_cmp(&links[b * n + i]));
                        f64::from(likeliest != Some(rows.y[i] as usize))
                    }
                    false if links[i] > 0.0 => 1.0 - rows.y[i],
                    false => rows.y[i],
                };
                (0..n).map(|i| shares[i] * wrong(i)).sum()
            }),
            Self::Auc => Box::new(move |links| area_under_curve(links, &rows.y, &shares)),
            Self::CIndex => {
                let concordance = Concordance::new(rows);
                Box::new(move |links| concordance.of(links))
            }
        }
    }
}

fn half_deviance(family: Family, rows: &Observations) -> Scorer<'static> {
    let (loss, n, mut curvature) = (family.form().loss(rows), rows.len, Vec::new());
    Box::new(move |links| {
        curvature.resize(links.len(), 0.0);
        loss.evaluate(0..n, links, &mut curvature)
    })
}

/// A few rows alone have too few risk sets (Verweij and van Houwelingen, Stat. Med. 12, 1993).
fn deviance_of_difference(family: Family, data: &Data, split: &Split) -> Scorer<'static> {
    let mut times = split.times_trained(data.rows.len);
    let training = data.resample(&times).rows;
    split.test.iter().for_each(|&i| times[i] += 1);
    let all = data.resample(&times).rows;
    let (total, rest) = (all.total_weight(), training.total_weight());
    let held_out: f64 = split.test.iter().map(|&i| data.rows.weight(i)).sum();
    let (mut of_all, mut of_rest) = (half_deviance(family, &all), half_deviance(family, &training));
    Box::new(move |links| {
        2.0 * (total * of_all(&mut links.to_vec()) - rest * of_rest(links)) / held_out
    })
}
