//! Cox's partial likelihood (JRSS B 34, 1972), with Efron's or Breslow's ties.
//!
//! At an event time, let S and T be `Σ ω e^η` over the rows that outlive it and over the m that end
//! there, of weight d. Efron's term is `(d/m) Σ log(S + fT)` over `f = 1, 1 − 1/m, ..., 1/m`, less
//! `Σ ωη` over those m. Breslow's has `f = 1` alone.

mod risk_sets;

use std::ops::Range;

use risk_sets::{DYING, EventTime, RiskSets, Risks, SURVIVING};

use super::elementary::{exp, ln};
use super::{Coupling, Form, Loss};
use crate::design::Observations;
use crate::error::{Along, Error, Result};
use crate::linalg::kernels::{dot, vectorized};

/// How Cox's model treats events at the same time.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
#[cfg_attr(feature = "serde", derive(serde::Serialize, serde::Deserialize))]
#[cfg_attr(feature = "serde", serde(rename_all = "lowercase"))]
#[non_exhaustive]
pub enum Ties {
    /// They leave the risk set little by little (Efron, 1977).
    #[default]
    Efron,
    /// Each has all the others in its risk set (Breslow, 1974).
    Breslow,
}

/// One row of y: it is at risk after `start`, up to and at `stop`.
#[derive(Clone, Copy)]
pub struct Spell {
    pub start: f64,
    pub stop: f64,
    pub is_event: bool,
}

impl Spell {
    pub fn of(rows: &Observations, i: usize) -> Self {
        let start = if rows.width == 3 { rows.y[i] } else { f64::NEG_INFINITY };
        let [stop, event] = [2, 1].map(|back| rows.column(rows.width - back)[i]);
        // Adding 0 makes −0 and 0 one time.
        Self { start, stop: stop + 0.0, is_event: event > 0.0 }
    }
}

impl Form for Ties {
    fn check(&self, rows: &Observations) -> Result<usize> {
        if !(2..=3).contains(&rows.width) {
            return Err(Error::Invalid(format!(
                "for Cox's model y needs the columns (time, event) or (start, stop, event), but it \
                 has {}",
                rows.width
            )));
        }
        let (along, first) = (Along::Rows(rows.len), rows.column(0));
        let is_flag = |event: f64| event == 0.0 || event == 1.0;
        along.check("y", rows.column(rows.width - 1), is_flag, "an event must be 0 or 1")?;
        if rows.width == 2 {
            along.check("y", first, |time| time >= 0.0, "a time must not be negative")?;
        } else if let Some(i) = (0..rows.len).find(|&i| first[i] >= rows.column(1)[i]) {
            let requirement = "a start must come before its stop";
            return Err(Error::Value {
                argument: "y",
                row: Some(i),
                column: None,
                value: first[i],
                requirement,
            });
        }
        Ok(1)
    }

    fn start(&self, rows: &Observations) -> Result<Vec<f64>> {
        match rows.counted().any(|i| Spell::of(rows, i).is_event) {
            true => Ok(Vec::new()),
            false => Err(Error::Invalid("y has no events in rows of positive weight".into())),
        }
    }

    fn loss(&self, rows: &Observations) -> Box<dyn Loss> {
        Box::new(Cox::new(rows, rows.counted(), *self))
    }

    fn apply_inverse_link(&self, eta: &mut [f64], _: usize) {
        vectorized(
            #[inline(always)]
            || eta.iter_mut().for_each(|eta| *eta = exp(*eta)),
        );
    }
}

pub struct Cox {
    sets: RiskSets,
    events: Vec<f64>,
    shares: Vec<f64>,
    /// For each logarithm of the partial likelihood: its time, its f, and its weight.
    times: Vec<usize>,
    fractions: Vec<f64>,
    weights: Vec<f64>,
    saturated: f64,
}

impl Cox {
    /// Only `members` get a residual. They must include every row of positive weight.
    pub fn new(rows: &Observations, members: impl Iterator<Item = usize>, ties: Ties) -> Self {
        let (sets, shares) = (RiskSets::new(rows, members), rows.shares());
        let mut totals = vec![(0, 0.0); sets.times.len()];
        sets.deaths
            .iter()
            .for_each(|&(i, t)| totals[t] = (totals[t].0 + 1, totals[t].1 + shares[i]));
        let (mut times, mut fractions, mut weights, mut saturated) =
            (Vec::new(), Vec::new(), Vec::new(), 0.0);
        for (t, (count, weight)) in totals.into_iter().enumerate() {
            let count = if ties == Ties::Efron { count } else { 1 };
            for left in 1..=count {
                let fraction = f64::from(left) / f64::from(count);
                times.push(t);
                fractions.push(fraction);
                weights.push(weight / f64::from(count));
                saturated += weight / f64::from(count) * (fraction * weight).ln();
            }
        }
        let events = rows.column(rows.width - 1).to_vec();
        Self { sets, events, shares, times, fractions, weights, saturated }
    }

    pub fn event_times(&self) -> &[EventTime] {
        &self.sets.times
    }

    /// At each event time, the logarithm of the hazard at η = 0.
    pub fn log_hazards(&self, eta: &[f64]) -> Vec<f64> {
        let risks = self.sets.at(eta);
        let hazards = self.hazards(&self.denominators(&risks));
        hazards
            .iter()
            .zip(&risks.largest)
            .map(|(hazard, top)| ln(hazard[SURVIVING]) - top)
            .collect()
    }

    /// `S + fT`
    fn denominators(&self, risks: &Risks) -> Vec<f64> {
        let sums = risks.sums(|_| 1.0);
        let terms = self.times.iter().zip(&self.fractions);
        terms
            .map(|(&t, f)| (sums[t][SURVIVING] + f * sums[t][DYING]).max(f64::MIN_POSITIVE))
            .collect()
    }

    /// For each time, the derivatives of its term in S and in T.
    fn hazards(&self, denominators: &[f64]) -> Vec<[f64; 2]> {
        let mut hazards = vec![[0.0; 2]; self.sets.times.len()];
        for (k, &t) in self.times.iter().enumerate() {
            let hazard = self.weights[k] / denominators[k];
            hazards[t][SURVIVING] += hazard;
            hazards[t][DYING] += hazard * self.fractions[k];
        }
        hazards
    }
}

impl Loss for Cox {
    /// The curvature is each row's expected number of events, which bounds the diagonal.
    fn evaluate(&self, _: Range<usize>, eta: &mut [f64], expected: &mut [f64]) -> f64 {
        let risks = self.sets.at(eta);
        let mut denominators = self.denominators(&risks);
        expected.fill(0.0);
        risks.add_exposures(&self.hazards(&denominators), expected);
        vectorized(
            #[inline(always)]
            || denominators.iter_mut().for_each(|sum| *sum = ln(*sum)),
        );
        let shortfalls =
            self.sets.deaths.iter().map(|&(i, t)| self.shares[i] * (risks.largest[t] - eta[i]));
        let loss = (dot(&self.weights, &denominators) - self.saturated) + shortfalls.sum::<f64>();
        // The sums above skip a NaN.
        let is_finite = dot(eta, &self.shares).is_finite();
        eta.iter_mut()
            .zip(&self.events)
            .zip(expected)
            .for_each(|((out, event), expected)| *out = event - *expected);
        if is_finite { loss } else { f64::NAN }
    }

    fn couples_rows(&self) -> bool {
        true
    }

    fn coupling(&self, eta: &[f64]) -> Option<Box<dyn Coupling + '_>> {
        let risks = self.sets.at(eta);
        let (denominators, mut expected) = (self.denominators(&risks), vec![0.0; eta.len()]);
        risks.add_exposures(&self.hazards(&denominators), &mut expected);
        let mut second = vec![[0.0; 3]; self.sets.times.len()];
        for (k, &t) in self.times.iter().enumerate() {
            let (term, f) =
                (self.weights[k] / denominators[k] / denominators[k], self.fractions[k]);
            second[t]
                .iter_mut()
                .zip([1.0, f, f * f])
                .for_each(|(sum, factor)| *sum -= term * factor);
        }
        Some(Box::new(RiskCovariance { risks, expected, second }))
    }
}

/// The covariance within each risk set, summed over the events.
struct RiskCovariance<'c> {
    risks: Risks<'c>,
    expected: Vec<f64>,
    /// For each time, the second derivatives of its term: in S, mixed, and in T.
    second: Vec<[f64; 3]>,
}

impl Coupling for RiskCovariance<'_> {
    fn apply(&self, change: &mut [f64]) {
        let mut sums = self.risks.sums(|i| change[i]);
        for (sum, [in_s, mixed, in_t]) in sums.iter_mut().zip(&self.second) {
            let (s, t) = (sum[SURVIVING], sum[DYING]);
            (sum[SURVIVING], sum[DYING]) = (in_s * s + mixed * t, mixed * s + in_t * t);
        }
        change.iter_mut().zip(&self.expected).for_each(|(change, expected)| *change *= expected);
        self.risks.add_exposures(&sums, change);
    }
}
