//! How well predictions order pairs of rows, in O(n log n). A pair weighs the product of its rows'
//! weights, and counts half if their predictions are equal.

use crate::design::Observations;
use crate::loss::Spell;

/// The rank of each value among the distinct ones.
fn ranks(values: &[f64]) -> Vec<usize> {
    let mut order: Vec<(f64, usize)> = values.iter().copied().zip(0..).collect();
    order.sort_unstable_by(|a, b| a.0.total_cmp(&b.0));
    let mut ranks = vec![0; values.len()];
    for (rank, equals) in order.chunk_by(|a, b| a.0 == b.0).enumerate() {
        equals.iter().for_each(|entry| ranks[entry.1] = rank);
    }
    ranks
}

/// A row whose y is a share counts as that much of a 1, and the rest of a 0.
pub fn area_under_curve(predictions: &[f64], y: &[f64], weights: &[f64]) -> f64 {
    let mut by_rank = vec![(0.0, 0.0); y.len()];
    for ((rank, y), weight) in ranks(predictions).into_iter().zip(y).zip(weights) {
        by_rank[rank] = (by_rank[rank].0 + weight * (1.0 - y), by_rank[rank].1 + weight * y);
    }
    let (mut area, mut zeros_below, mut all_ones) = (0.0, 0.0, 0.0);
    for (zeros, ones) in by_rank {
        area += ones * (zeros_below + zeros / 2.0);
        (zeros_below, all_ones) = (zeros_below + zeros, all_ones + ones);
    }
    area / (zeros_below * all_ones)
}

/// What happens to a row as time runs backwards, in the order that it does at any one time.
#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
enum Turn {
    Leaves,
    JoinsCensored,
    IsCompared,
    Joins,
}

/// Harrell's C: each event is compared with the rows that are at risk then and outlive it.
pub struct Concordance {
    turns: Vec<(Turn, usize)>,
    weights: Vec<f64>,
}

impl Concordance {
    pub fn new(rows: &Observations) -> Self {
        let mut turns = Vec::new();
        for i in 0..rows.len {
            let Spell { start, stop, is_event } = Spell::of(rows, i);
            turns.push((start + 0.0, Turn::Leaves, i));
            turns.push((stop, if is_event { Turn::Joins } else { Turn::JoinsCensored }, i));
            turns.extend(is_event.then_some((stop, Turn::IsCompared, i)));
        }
        turns.sort_by(|a, b| {
            rows.stratum(a.2).cmp(&rows.stratum(b.2)).then(b.0.total_cmp(&a.0)).then(a.1.cmp(&b.1))
        });
        Self {
            turns: turns.into_iter().map(|(_, turn, i)| (turn, i)).collect(),
            weights: rows.shares(),
        }
    }

    /// For these relative risks, or their logarithms.
    pub fn of(&self, risks: &[f64]) -> f64 {
        let (ranks, mut at_risk) = (ranks(risks), Fenwick(vec![0.0; risks.len() + 1]));
        let (mut concordant, mut pairs, mut count) = (0.0, 0.0, 0);
        for &(turn, i) in &self.turns {
            let (rank, weight) = (ranks[i], self.weights[i]);
            match turn {
                Turn::IsCompared if count == 0 => {}
                Turn::IsCompared => {
                    concordant += weight * (at_risk.below(rank) + at_risk.below(rank + 1)) / 2.0;
                    pairs += weight * at_risk.below(risks.len());
                }
                Turn::Leaves => (count, _) = (count - 1, at_risk.add(rank, -weight)),
                Turn::Joins | Turn::JoinsCensored => {
                    (count, _) = (count + 1, at_risk.add(rank, weight))
                }
            }
        }
        concordant / pairs
    }
}

/// Weights by rank, with sums over the lower ranks (Fenwick, 1994).
struct Fenwick(Vec<f64>);

impl Fenwick {
    fn add(&mut self, rank: usize, weight: f64) {
        let mut node = rank + 1;
        while let Some(sum) = self.0.get_mut(node) {
            *sum += weight;
            node += node.isolate_lowest_one();
        }
    }

    fn below(&self, rank: usize) -> f64 {
        let nodes = std::iter::successors(Some(rank), |node| Some(node & node.checked_sub(1)?));
        nodes.map(|node| self.0[node]).sum()
    }
}
