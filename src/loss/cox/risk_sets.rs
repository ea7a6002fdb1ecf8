//! Which rows are at risk at each event time, in a form that can be summed without subtraction.
//!
//! Nested risk sets make a *chain*: a run of nodes, each of which adds its own rows to the sum of the
//! node before. Right-censored rows need one chain per stratum, from the last time back. A row that
//! enters late is cut, at the roundest index within its span, into a piece that ends a block of times
//! and one that begins the next; each such block has a chain.

use std::collections::HashMap;

use super::{Spell, Ties};
use crate::design::Observations;

/// A time at which a stratum has events of positive weight.
#[derive(Clone, Copy, PartialEq, PartialOrd)]
pub struct EventTime {
    pub stratum: usize,
    pub time: f64,
}

/// Each event time has a sum over the events that Efron's rule weighs down, and one over the other rows
/// at risk.
pub const SURVIVING: usize = 0;
pub const DYING: usize = 1;

#[derive(Clone, Copy)]
struct Node {
    /// Twice its event time, plus `SURVIVING` or `DYING`.
    slot: usize,
    continues: bool,
}

/// The chains end to end, as flat lists that can be summed without a branch. First come the tied
/// events, with a chain for each time.
pub struct RiskSets {
    pub times: Vec<EventTime>,
    /// The time and the row of each event, in order of time; and each row's ω if it is one, else 0.
    pub events: Vec<(usize, usize)>,
    pub event_shares: Vec<f64>,
    /// For each entry: its row, its ω, and whether it continues the chain of the entry before.
    pub rows: Vec<usize>,
    pub shares: Vec<f64>,
    pub continues: Vec<bool>,
    /// For each node that has any rows: its slot, and the last of its entries.
    pub taps: Vec<(usize, usize)>,
}

impl RiskSets {
    /// Of the `members` among `rows`, which must include all of positive weight.
    pub fn new(rows: &Observations, members: impl Iterator<Item = usize>, ties: Ties) -> Self {
        let at = |i: usize, time: f64| EventTime { stratum: rows.stratum(i), time };
        let member = |i: usize| {
            let spell = Spell::of(rows, i);
            (at(i, spell.stop), i, spell.is_event && rows.weight(i) > 0.0)
        };
        let mut members: Vec<(EventTime, usize, bool)> = members.map(member).collect();
        members.sort_unstable_by(|a, b| {
            a.0.stratum.cmp(&b.0.stratum).then(a.0.time.total_cmp(&b.0.time))
        });
        let mut times: Vec<EventTime> =
            members.iter().filter(|member| member.2).map(|member| member.0).collect();
        let is_weighed_down = |events: &[EventTime]| ties == Ties::Efron && events.len() > 1;
        let has_dying: Vec<bool> = times.chunk_by(|a, b| a == b).map(is_weighed_down).collect();
        times.dedup();

        let (count, node) = (times.len(), |slot, continues| Node { slot, continues });
        let has_later =
            |t: usize| times.get(t + 1).is_some_and(|next| next.stratum == times[t].stratum);
        let surviving = (0..count).rev().map(|t| node(2 * t + SURVIVING, has_later(t)));
        let mut nodes: Vec<Node> =
            (0..count).map(|t| node(2 * t + DYING, false)).chain(surviving).collect();
        let mut chains = HashMap::new();
        let mut node_in_block = |time: usize, level: u32, forwards: bool| {
            let start = time >> level << level;
            let block = start..count.min(start + (1 << level));
            let rank = |t: usize| if forwards { t - block.start } else { block.end - 1 - t };
            let first = *chains.entry((start, level, forwards)).or_insert_with(|| {
                nodes.extend(
                    block.clone().map(|t| node(2 * (start + rank(t)) + SURVIVING, t > start)),
                );
                nodes.len() - block.len()
            });
            first + rank(time)
        };

        let (mut entries, mut events, mut passed) = (Vec::new(), Vec::new(), 0);
        for (stop, i, is_event) in members {
            passed += times[passed..].iter().take_while(|&&time| time <= stop).count();
            events.extend(is_event.then(|| (passed - 1, i)));
            let dies = is_event && has_dying[passed - 1];
            entries.extend(dies.then(|| (passed - 1, i)));
            let start = EventTime {
                time: if rows.width == 3 { rows.y[i] } else { f64::NEG_INFINITY },
                ..stop
            };
            let Some(last) =
                passed.checked_sub(1 + usize::from(dies)).filter(|&t| times[t] > start)
            else {
                continue;
            };
            let late = start.time.is_finite().then(|| times.partition_point(|&time| time <= start));
            match late.filter(|&first| first > 0 && times[first - 1].stratum == stop.stratum) {
                None => entries.push((2 * count - 1 - last, i)),
                Some(first) if first == last => entries.push((node_in_block(first, 0, true), i)),
                Some(first) => {
                    let level = (first ^ last).ilog2();
                    entries.push((node_in_block(first, level, true), i));
                    entries.push((node_in_block(last, level, false), i));
                }
            }
        }
        entries.sort_unstable();
        let (shares, mut event_shares) = (rows.shares(), vec![0.0; rows.len]);
        events.iter().for_each(|&(_, i)| event_shares[i] = shares[i]);
        let (rows, shares) = entries.iter().map(|&(_, i)| (i, shares[i])).unzip();
        let (mut continues, mut taps, mut is_begun) =
            (Vec::with_capacity(entries.len()), Vec::new(), false);
        for (k, node) in nodes.iter().enumerate() {
            is_begun &= node.continues;
            while entries.get(continues.len()).is_some_and(|entry| entry.0 == k) {
                continues.push(std::mem::replace(&mut is_begun, true));
            }
            taps.extend(is_begun.then(|| (node.slot, continues.len() - 1)));
        }
        Self { times, events, event_shares, rows, shares, continues, taps }
    }
}
