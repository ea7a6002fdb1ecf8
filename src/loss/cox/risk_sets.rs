//! Sums over the rows at risk at each event time, without subtraction and without overflow.
//!
//! Nested risk sets make a *chain*: a run of nodes, each of which adds its own rows to the sum of the
//! node before. Right-censored rows need one chain per stratum, from the last time back. A row that
//! enters late is cut, at the roundest index within its span, into a piece that ends a block of times
//! and one that begins the next; each such block has a chain. Every node's sum is kept in units of
//! its own largest `e^η`.

use std::collections::HashMap;

use super::Spell;
use crate::design::Observations;
use crate::linalg::kernels::vectorized;
use crate::loss::elementary::exp;

/// Only rows of weight 0 can exceed their node's largest η. This keeps their `0 · e^η` at 0.
const LARGEST_EXPONENT: f64 = 700.0;

/// A time at which a stratum has events of positive weight.
#[derive(Clone, Copy, PartialEq, PartialOrd)]
pub struct EventTime {
    pub stratum: usize,
    pub time: f64,
}

/// Each event time has a sum over the rows that outlive it, and one over those that end there.
pub const SURVIVING: usize = 0;
pub const DYING: usize = 1;

#[derive(Clone, Copy)]
struct Node {
    /// Twice its event time, plus `SURVIVING` or `DYING`.
    slot: usize,
    continues: bool,
}

pub struct RiskSets {
    pub times: Vec<EventTime>,
    /// The row and the time of each event.
    pub deaths: Vec<(usize, usize)>,
    nodes: Vec<Node>,
    /// A row, and the node at which it joins a chain, by row.
    entries: Vec<(usize, usize)>,
    shares: Vec<f64>,
}

impl RiskSets {
    /// Of the `members` among `rows`, which must include all of positive weight.
    pub fn new(rows: &Observations, members: impl Iterator<Item = usize>) -> Self {
        let at = |i: usize, time: f64| EventTime { stratum: rows.stratum(i), time };
        let dying = rows.counted().filter(|&i| Spell::of(rows, i).is_event);
        let mut times: Vec<EventTime> = dying.map(|i| at(i, Spell::of(rows, i).stop)).collect();
        times.sort_unstable_by(|a, b| a.stratum.cmp(&b.stratum).then(a.time.total_cmp(&b.time)));
        times.dedup();
        let count = times.len();
        let up_to = |moment: EventTime| times.partition_point(|&time| time <= moment);

        // First the dying, then each stratum's chain from its last time back.
        let dying = (0..count).map(|t| Node { slot: 2 * t + DYING, continues: false });
        let surviving = (0..count).rev().map(|t| Node {
            slot: 2 * t + SURVIVING,
            continues: times.get(t + 1).is_some_and(|next| next.stratum == times[t].stratum),
        });
        let mut nodes: Vec<Node> = dying.chain(surviving).collect();
        let (mut chains, mut entries, mut deaths) = (HashMap::new(), Vec::new(), Vec::new());
        let mut node_in_block = |time: usize, level: u32, forwards: bool| {
            let start = time >> level << level;
            let block = start..count.min(start + (1 << level));
            let rank = |t: usize| if forwards { t - block.start } else { block.end - 1 - t };
            let first = *chains.entry((start, level, forwards)).or_insert_with(|| {
                let node =
                    |t| Node { slot: 2 * (start + rank(t)) + SURVIVING, continues: t > start };
                nodes.extend(block.clone().map(node));
                nodes.len() - block.len()
            });
            first + rank(time)
        };
        for i in members {
            let spell = Spell::of(rows, i);
            let mut end = up_to(at(i, spell.stop));
            if spell.is_event && rows.weight(i) > 0.0 {
                end -= 1;
                entries.push((i, end));
                deaths.push((i, end));
            }
            let Some(last) = end.checked_sub(1).filter(|&t| times[t] > at(i, spell.start)) else {
                continue;
            };
            let late = spell.start.is_finite().then(|| up_to(at(i, spell.start)));
            match late.filter(|&first| first > 0 && times[first - 1].stratum == rows.stratum(i)) {
                None => entries.push((i, 2 * count - 1 - last)),
                Some(first) if first == last => entries.push((i, node_in_block(first, 0, true))),
                Some(first) => {
                    let level = (first ^ last).ilog2();
                    entries.push((i, node_in_block(first, level, true)));
                    entries.push((i, node_in_block(last, level, false)));
                }
            }
        }
        Self { times, deaths, nodes, entries, shares: rows.shares() }
    }

    pub fn at(&self, eta: &[f64]) -> Risks<'_> {
        let mut tops = vec![f64::MIN; self.nodes.len()];
        let larger = |a: f64, b: f64| if b > a { b } else { a };
        for &(i, node) in self.entries.iter().filter(|entry| self.shares[entry.0] > 0.0) {
            tops[node] = larger(tops[node], eta[i]);
        }
        let (mut largest, mut previous) = (vec![f64::MIN; self.times.len()], f64::MIN);
        for (top, node) in tops.iter_mut().zip(&self.nodes) {
            *top = larger(*top, if node.continues { previous } else { f64::MIN });
            largest[node.slot / 2] = larger(largest[node.slot / 2], *top);
            previous = *top;
        }
        let (mut carries, mut lifts) = (tops.clone(), tops.clone());
        for (k, node) in self.nodes.iter().enumerate() {
            if tops[k] == f64::MIN {
                tops[k] = largest[node.slot / 2];
            }
            carries[k] = if node.continues { tops[k - 1] - tops[k] } else { f64::MIN };
            lifts[k] = tops[k] - largest[node.slot / 2];
        }
        let mut risks: Vec<f64> =
            self.entries.iter().map(|&(i, node)| eta[i] - tops[node]).collect();
        for logs in [&mut risks, &mut carries, &mut lifts] {
            vectorized(
                #[inline(always)]
                || logs.iter_mut().for_each(|log| *log = exp(-larger(-*log, -LARGEST_EXPONENT))),
            );
        }
        Risks { sets: self, largest, risks, carries, lifts }
    }
}

/// The relative risks `e^η` of one fit. At each time they are in units of `e^largest`.
pub struct Risks<'s> {
    sets: &'s RiskSets,
    pub largest: Vec<f64>,
    /// What takes an entry to its node's unit, a node's sum to the next node's, and to its time's.
    risks: Vec<f64>,
    carries: Vec<f64>,
    lifts: Vec<f64>,
}

impl Risks<'_> {
    /// For each time, `Σ ω e^η value(row)` over the surviving and over the dying.
    pub fn sums(&self, value: impl Fn(usize) -> f64) -> Vec<[f64; 2]> {
        let RiskSets { nodes, entries, shares, times, .. } = self.sets;
        let mut own = vec![0.0; nodes.len()];
        entries
            .iter()
            .zip(&self.risks)
            .for_each(|(&(i, node), risk)| own[node] += shares[i] * risk * value(i));
        let (mut sums, mut running) = (vec![[0.0; 2]; times.len()], 0.0);
        let slots = sums.as_flattened_mut();
        for (((node, own), carry), lift) in
            nodes.iter().zip(own).zip(&self.carries).zip(&self.lifts)
        {
            running = running * carry + own;
            slots[node.slot] += running * lift;
        }
        sums
    }

    /// The transpose: to each row's entry of `out`, adds `e^η Σ values` over its times at risk.
    pub fn add_exposures(&self, values: &[[f64; 2]], out: &mut [f64]) {
        let (slots, nodes) = (values.as_flattened(), &self.sets.nodes);
        let (mut totals, mut carried) = (vec![0.0; nodes.len()], 0.0);
        for (k, node) in nodes.iter().enumerate().rev() {
            totals[k] = carried + slots[node.slot] * self.lifts[k];
            carried = if node.continues { totals[k] * self.carries[k] } else { 0.0 };
        }
        self.sets
            .entries
            .iter()
            .zip(&self.risks)
            .for_each(|(&(i, node), risk)| out[i] += risk * totals[node]);
    }
}
