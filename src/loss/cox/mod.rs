//! Cox's partial likelihood (JRSS B 34, 1972), with Efron's or Breslow's ties.
//!
//! At an event time, let S and T be `Σ ω e^η` over the rows that outlive it and over the m that end
//! there, of weight d. Efron's term is `(d/m) Σ log(S + fT)` over `f = 1, 1 − 1/m, ..., 1/m`, less
//! `Σ ωη` over those m. Breslow's has `f = 1` alone, as has Efron's for a lone event: T then
//! counts as part of S.

mod risk_sets;
mod risks;

use std::ops::Range;
use std::sync::{Mutex, MutexGuard, PoisonError};

use risk_sets::{DYING, EventTime, RiskSets, SURVIVING};
use risks::Risks;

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
    /// For each logarithm of the partial likelihood: its time, its f, and its weight.
    times: Vec<usize>,
    fractions: Vec<f64>,
    weights: Vec<f64>,
    saturated: f64,
    state: Mutex<State>,
}

/// What follows from one η.
#[derive(Default)]
struct State {
    risks: Risks,
    /// `S + fT`
    denominators: Vec<f64>,
    /// For each time, the derivatives of its term in S and in T.
    hazards: Vec<[f64; 2]>,
}

fn take_logarithms(values: &mut [f64]) {
    vectorized(
        #[inline(always)]
        || values.iter_mut().for_each(|value| *value = ln(*value)),
    );
}

fn lock(state: &Mutex<State>) -> MutexGuard<'_, State> {
    state.lock().unwrap_or_else(PoisonError::into_inner)
}

impl Cox {
    /// Only `members` get a residual. They must include every row of positive weight.
    pub fn new(rows: &Observations, members: impl Iterator<Item = usize>, ties: Ties) -> Self {
        let sets = RiskSets::new(rows, members, ties);
        let (mut times, mut fractions, mut weights, mut saturated) =
            (Vec::new(), Vec::new(), Vec::new(), 0.0);
        for (t, events) in sets.events.chunk_by(|a, b| a.0 == b.0).enumerate() {
            let count = if ties == Ties::Efron { events.len() as u32 } else { 1 };
            let weight: f64 = events.iter().map(|&(_, i)| sets.event_shares[i]).sum();
            for left in 1..=count {
                let fraction = f64::from(left) / f64::from(count);
                times.push(t);
                fractions.push(fraction);
                weights.push(weight / f64::from(count));
                saturated += weight / f64::from(count) * (fraction * weight).ln();
            }
        }
        let events = rows.column(rows.width - 1).to_vec();
        Self { sets, events, times, fractions, weights, saturated, state: Mutex::default() }
    }

    pub fn event_times(&self) -> &[EventTime] {
        &self.sets.times
    }

    /// Appends the logarithm of the hazard at η = 0, at each event time.
    pub fn add_log_hazards(&self, eta: &[f64], out: &mut Vec<f64>) {
        let mut state = lock(&self.state);
        self.update(&mut state, eta);
        let first = out.len();
        out.extend(state.hazards.iter().map(|hazard| hazard[SURVIVING]));
        take_logarithms(&mut out[first..]);
        out[first..].iter_mut().enumerate().for_each(|(t, log)| *log -= state.risks.log_unit(t));
    }

    /// Brings `state` to these η, and returns the part of the loss that has no logarithm.
    fn update(&self, State { risks, denominators, hazards }: &mut State, eta: &[f64]) -> f64 {
        let shortfall = risks.update(&self.sets, eta);
        risks.sum(&self.sets, |_| 1.0, hazards);
        let terms = self.times.iter().zip(&self.fractions);
        denominators.clear();
        denominators.extend(
            terms.map(|(&t, f)| {
                (hazards[t][SURVIVING] + f * hazards[t][DYING]).max(f64::MIN_POSITIVE)
            }),
        );
        hazards.fill([0.0; 2]);
        for (((&t, f), weight), denominator) in
            self.times.iter().zip(&self.fractions).zip(&self.weights).zip(&*denominators)
        {
            hazards[t][SURVIVING] += weight / denominator;
            hazards[t][DYING] += weight / denominator * f;
        }
        shortfall
    }
}

impl Loss for Cox {
    /// The curvature is each row's expected number of events, which bounds the diagonal.
    fn evaluate(&self, _: Range<usize>, eta: &mut [f64], expected: &mut [f64]) -> f64 {
        let state = &mut *lock(&self.state);
        let shortfall = self.update(state, eta);
        expected.fill(0.0);
        state.risks.add_exposures(&self.sets, &state.hazards, expected);
        take_logarithms(&mut state.denominators);
        for ((out, event), expected) in eta.iter_mut().zip(&self.events).zip(expected) {
            *out = event - *expected;
        }
        (dot(&self.weights, &state.denominators) - self.saturated) + shortfall
    }

    fn couples_rows(&self) -> bool {
        true
    }

    fn coupling(&self, eta: &[f64]) -> Option<Box<dyn Coupling + '_>> {
        let (mut state, mut expected) = (State::default(), vec![0.0; eta.len()]);
        self.update(&mut state, eta);
        state.risks.add_exposures(&self.sets, &state.hazards, &mut expected);
        let mut second = vec![[0.0; 3]; self.sets.times.len()];
        for (k, (&t, denominator)) in self.times.iter().zip(&state.denominators).enumerate() {
            let (term, f) = (self.weights[k] / denominator / denominator, self.fractions[k]);
            second[t]
                .iter_mut()
                .zip([1.0, f, f * f])
                .for_each(|(sum, factor)| *sum -= term * factor);
        }
        Some(Box::new(RiskCovariance {
            sets: &self.sets,
            state: Mutex::new(state),
            expected,
            second,
        }))
    }
}

/// The covariance within each risk set, summed over the events.
struct RiskCovariance<'c> {
    sets: &'c RiskSets,
    state: Mutex<State>,
    expected: Vec<f64>,
    /// For each time, the second derivatives of its term: in S, mixed, and in T.
    second: Vec<[f64; 3]>,
}

impl Coupling for RiskCovariance<'_> {
    fn apply(&self, change: &mut [f64]) {
        let State { risks, hazards: sums, .. } = &mut *lock(&self.state);
        risks.sum(self.sets, |i| change[i], sums);
        for (sum, [in_s, mixed, in_t]) in sums.iter_mut().zip(&self.second) {
            let (s, t) = (sum[SURVIVING], sum[DYING]);
            (sum[SURVIVING], sum[DYING]) = (in_s * s + mixed * t, mixed * s + in_t * t);
        }
        change.iter_mut().zip(&self.expected).for_each(|(change, expected)| *change *= expected);
        risks.add_exposures(self.sets, sums, change);
    }
}
