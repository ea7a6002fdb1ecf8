//! From the user's factors, bounds and groups to the penalty in the solvers' units.

use std::collections::BTreeMap;

use super::{ProblemBuilder, Standardize};
use crate::design::{Standardised, Summary};
use crate::error::{Along, Error, Result};
use crate::loss::{Family, ScaledLoss};
use crate::penalty::{Blocks, Term};
use crate::restricted::Objective;

impl ProblemBuilder {
    pub(super) fn check_penalty(&self, p: usize, outputs: usize) -> Result<()> {
        let check = |argument, values: &Option<Vec<f64>>, allowed: fn(f64) -> bool, requirement| {
            values
                .as_ref()
                .map_or(Ok(()), |v| Along::Columns(p).check(argument, v, allowed, requirement))
        };
        check("penalty_factor", &self.penalty_factor, |f| f >= 0.0, "factors must be 0 or more")?;
        check("lower", &self.lower, |b| b <= 0.0, "bounds must include 0")?;
        check("upper", &self.upper, |b| b >= 0.0, "bounds must include 0")?;

        let is_bounded =
            self.lower.iter().chain(&self.upper).flatten().any(|bound| bound.is_finite());
        if is_bounded && (self.feature_groups.is_some() || self.joins_outputs(outputs)) {
            return Err(Error::Invalid(
                "bounds cannot be combined with groups: feature_groups, several responses or a grouped multinomial".into(),
            ));
        }
        let Some(labels) = &self.feature_groups else { return Ok(()) };
        Along::Columns(p).check_length("feature_groups", labels.len())?;
        if outputs > 1 {
            return Err(Error::Invalid(
                "feature_groups cannot be combined with several responses or classes".into(),
            ));
        }
        for group in self.groups() {
            if let Some(&j) = group.iter().find(|&&j| self.factor(j) != self.factor(group[0])) {
                let requirement = "the members of a group must share one factor";
                return Err(Error::Value {
                    argument: "penalty_factor",
                    row: None,
                    column: Some(j),
                    value: self.factor(j),
                    requirement,
                });
            }
        }
        Ok(())
    }

    /// The objective on `data`, whose columns have these `summaries`, and the scale of each column.
    pub(super) fn objective<'a>(
        &self,
        data: Standardised<'a>,
        loss: Option<ScaledLoss>,
        summaries: &[Summary],
        mean_weight: f64,
    ) -> (Objective<'a>, Vec<f64>) {
        let (response, outputs, groups) =
            (data.response_multiplier(), data.outputs(), self.groups());
        // The weights of a standardised slope's size and of its square, per unit of λ.
        let (per_size, per_square, inverse_spread) = match &loss {
            None => (response, 1.0, response * (outputs as f64).sqrt()),
            Some(loss) if loss.is_fitted_already => (0.0, 1.0, 1.0),
            Some(loss) => (
                loss.residual_unit.recip(),
                loss.curvature_unit.recip(),
                self.family.spread().map_or(1.0, f64::recip),
            ),
        };
        let per_square =
            per_square * if self.standardize == Standardize::XAndY { inverse_spread } else { 1.0 };
        let mut sizes = vec![1; data.n_columns()];
        groups.iter().for_each(|group| group.iter().for_each(|&j| sizes[j] = group.len()));

        let (mut terms, mut scales, mut norm_units) = (Vec::new(), Vec::new(), Vec::new());
        for (j, (scaling, summary)) in data.scaling.iter().zip(summaries).enumerate() {
            let scale = match self.standardize {
                Standardize::None => 1.0,
                Standardize::X | Standardize::XAndY => summary.variance.max(0.0).sqrt(),
            };
            let (factor, (lower, upper)) =
                (self.factor(j) * (sizes[j] as f64).sqrt(), self.bounds(j));
            let usable = scaling.multiplier > 0.0 && per_size > 0.0 && factor.is_finite();
            let (relative, unit) = (scale * scaling.multiplier, response / scaling.multiplier);
            terms.push(match usable {
                true => Term {
                    l1: (factor * relative * (per_size / mean_weight)).min(f64::MAX),
                    l2: (factor * relative * relative * (per_square / mean_weight)).min(f64::MAX),
                    lower: lower * unit,
                    upper: upper * unit,
                },
                false => Term::pinned(0.0),
            });
            scales.push(scale);
            norm_units.push(if relative > 0.0 { relative.recip() } else { 1.0 });
        }

        let (mut blocks, is_penalised) = (Blocks::default(), |j: &usize| terms[*j].l1 > 0.0);
        groups
            .into_iter()
            .for_each(|group| blocks.push(group.into_iter().filter(is_penalised).collect()));
        for j in (0..terms.len()).filter(|j| self.joins_outputs(outputs) && is_penalised(j)) {
            blocks.push((j * outputs..(j + 1) * outputs).collect());
        }
        // An intercept is judged against the thresholds, in these units and in the user's.
        let thresholds = terms.iter().zip(&norm_units).map(|(term, unit)| term.l1 * unit.min(1.0));
        let least_threshold = thresholds.filter(|&l1| l1 > 0.0).fold(f64::INFINITY, f64::min);
        let is_shift_invariant = self.family.is_multinomial();
        (
            Objective {
                data,
                loss,
                is_shift_invariant,
                terms,
                blocks,
                least_threshold,
                norm_units,
            },
            scales,
        )
    }

    /// Whether a column's slopes for all outputs make a block.
    fn joins_outputs(&self, outputs: usize) -> bool {
        outputs > 1 && self.family != Family::Multinomial { grouped: false }
    }

    fn groups(&self) -> Vec<Vec<usize>> {
        let mut groups = BTreeMap::<usize, Vec<usize>>::new();
        self.feature_groups
            .iter()
            .flatten()
            .enumerate()
            .for_each(|(j, &label)| groups.entry(label).or_default().push(j));
        groups.into_values().collect()
    }

    fn factor(&self, j: usize) -> f64 {
        self.penalty_factor.as_ref().map_or(1.0, |factors| factors[j])
    }

    pub(super) fn bounds(&self, j: usize) -> (f64, f64) {
        let get = |bounds: &Option<Vec<f64>>, default| bounds.as_ref().map_or(default, |b| b[j]);
        (get(&self.lower, f64::NEG_INFINITY), get(&self.upper, f64::INFINITY))
    }
}
