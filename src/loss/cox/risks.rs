//! Sums of `e^η` over the risk sets, whatever the size of η.

use super::risk_sets::RiskSets;
use crate::linalg::kernels::{dot, max_abs, vectorized};
use crate::loss::elementary::exp;

/// If no η is further than this from 0, all sums and their squares fit in one unit.
const MODEST: f64 = 100.0;
/// Only rows of weight 0 can exceed their chain's largest η. This keeps their `0 · e^η` at 0.
const LARGEST_EXPONENT: f64 = 700.0;

/// The relative risks of one fit. Its memory serves fit after fit, since on a million rows touching
/// new pages would take longer than the sums.
#[derive(Default)]
pub struct Risks {
    /// Each entry's `e^η`, in its own unit.
    risks: Vec<f64>,
    /// All empty if η is modest. Otherwise each entry counts in units of the largest `e^η` of its chain
    /// so far, and each time in those of its own largest: the logarithm of a time's unit, what takes
    /// a sum to an entry's unit from that of the one before, and what takes a tap's to its time's.
    log_units: Vec<f64>,
    carries: Vec<f64>,
    lifts: Vec<f64>,
    /// A number per entry.
    buffer: Vec<f64>,
}

impl Risks {
    /// Takes on these η, and returns `Σ ω (log unit − η)` over the events.
    pub fn update(&mut self, sets: &RiskSets, eta: &[f64]) -> f64 {
        self.risks.clear();
        self.risks.extend(sets.rows.iter().map(|&i| eta[i]));
        [&mut self.log_units, &mut self.carries, &mut self.lifts].into_iter().for_each(Vec::clear);
        let shortfall = match max_abs(&self.risks) > MODEST {
            true => {
                self.rescale(sets);
                let shortfall =
                    |&(t, i): &(usize, usize)| sets.event_shares[i] * (self.log_units[t] - eta[i]);
                sets.events.iter().map(shortfall).sum()
            }
            false => -dot(&sets.event_shares, eta),
        };
        for logs in [&mut self.risks, &mut self.carries, &mut self.lifts] {
            vectorized(
                #[inline(always)]
                || {
                    logs.iter_mut().for_each(|log| {
                        *log = exp(if *log > LARGEST_EXPONENT { LARGEST_EXPONENT } else { *log })
                    })
                },
            );
        }
        shortfall
    }

    /// Chooses the units, and leaves the logarithms of the risks, carries and lifts.
    fn rescale(&mut self, sets: &RiskSets) {
        let Self { risks, log_units, carries, lifts, buffer: tops } = self;
        let mut top = f64::MIN;
        tops.clear();
        for ((&eta, &share), &continues) in risks.iter().zip(&sets.shares).zip(&sets.continues) {
            top = (if continues { top } else { f64::MIN }).max(if share > 0.0 {
                eta
            } else {
                f64::MIN
            });
            tops.push(top);
        }
        log_units.resize(sets.times.len(), f64::MIN);
        sets.taps
            .iter()
            .for_each(|&(slot, entry)| log_units[slot / 2] = log_units[slot / 2].max(tops[entry]));

        for (risk, own) in risks.iter_mut().zip(tops.iter_mut()) {
            // A chain that has only rows of weight 0 so far sums to 0 in any unit.
            *own = if *own == f64::MIN { *risk } else { *own };
            carries.push(std::mem::replace(&mut top, *own) - *own);
            *risk -= *own;
        }
        lifts.extend(sets.taps.iter().map(|&(slot, entry)| tops[entry] - log_units[slot / 2]));
    }

    /// The logarithm of the unit of the sums at time `t`.
    pub fn log_unit(&self, t: usize) -> f64 {
        self.log_units.get(t).copied().unwrap_or(0.0)
    }

    /// Writes for each time `Σ ω e^η value(row)`, over the surviving and over the dying.
    pub fn sum(&mut self, sets: &RiskSets, value: impl Fn(usize) -> f64, sums: &mut Vec<[f64; 2]>) {
        let Self { risks, carries, lifts, buffer, .. } = self;
        let terms = sets.rows.iter().zip(&sets.shares).zip(&*risks).enumerate();
        let mut running = 0.0;
        buffer.clear();
        buffer.extend(terms.map(|(entry, ((&i, share), risk))| {
            running = carry(sets, carries, entry, running) + share * risk * value(i);
            running
        }));
        sums.clear();
        sums.resize(sets.times.len(), [0.0; 2]);
        let slots = sums.as_flattened_mut();
        for (k, &(slot, entry)) in sets.taps.iter().enumerate() {
            slots[slot] += buffer[entry] * lifts.get(k).unwrap_or(&1.0);
        }
    }

    /// The transpose: to each row's entry of `out`, adds `e^η Σ values` over its times at risk.
    pub fn add_exposures(&mut self, sets: &RiskSets, values: &[[f64; 2]], out: &mut [f64]) {
        let Self { risks, carries, lifts, buffer, .. } = self;
        buffer.clear();
        buffer.resize(risks.len(), 0.0);
        for (k, &(slot, entry)) in sets.taps.iter().enumerate() {
            buffer[entry] += values.as_flattened()[slot] * lifts.get(k).unwrap_or(&1.0);
        }
        let mut carried = 0.0;
        for (entry, ((term, risk), &i)) in
            buffer.iter().zip(&*risks).zip(&sets.rows).enumerate().rev()
        {
            let total = carried + term;
            out[i] += total * risk;
            carried = carry(sets, carries, entry, total);
        }
    }
}

/// What crosses of a `sum`, between an entry and the one before.
#[inline(always)]
fn carry(sets: &RiskSets, carries: &[f64], entry: usize, sum: f64) -> f64 {
    let carried = if carries.is_empty() { sum } else { sum * carries[entry] };
    if sets.continues[entry] { carried } else { 0.0 }
}
