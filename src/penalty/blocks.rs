//! Slopes that enter and leave together. A block's L1 part is the length `‖l1∘β‖` over its slopes,
//! of which `l1·|β|` is the case of one.

use super::{Level, Term};

const ALONE: usize = usize::MAX;
/// Newton's method on the secular equation converges quadratically, and from one side.
const MOST_SECULAR_STEPS: usize = 50;

/// The blocks of two slopes or more. They have no bounds.
#[derive(Clone, Default)]
pub(crate) struct Blocks {
    members: Vec<Vec<usize>>,
    /// The block of each slope, as far as any has one.
    owners: Vec<usize>,
}

impl Blocks {
    /// Adds a block, unless it is too small to be one.
    pub fn push(&mut self, members: Vec<usize>) {
        let Some(&last) = members.iter().max().filter(|_| members.len() > 1) else { return };
        self.owners.resize(self.owners.len().max(last + 1), ALONE);
        members.iter().for_each(|&k| self.owners[k] = self.members.len());
        self.members.push(members);
    }

    pub fn is_empty(&self) -> bool {
        self.members.is_empty()
    }

    pub fn iter(&self) -> impl Iterator<Item = &[usize]> {
        self.members.iter().map(Vec::as_slice)
    }

    /// The members of the block that slope `k` is in.
    #[inline]
    pub fn of(&self, k: usize) -> Option<&[usize]> {
        self.members.get(*self.owners.get(k)?).map(Vec::as_slice)
    }

    /// The blocks, and each other of the `every` slope as a block of one.
    pub fn with_singles<'s>(&'s self, every: &'s [usize]) -> impl Iterator<Item = &'s [usize]> {
        self.iter().chain(every.chunks(1).filter(|single| self.of(single[0]).is_none()))
    }

    /// Adds the blocks of `other` that begin at one of the slopes `new`, numbered by `place`.
    pub fn adopt(
        &mut self,
        other: &Self,
        new: impl Iterator<Item = usize>,
        place: impl Fn(usize) -> usize,
    ) {
        for members in new.filter_map(|k| other.of(k).filter(|members| members[0] == k)) {
            self.push(members.iter().map(|&k| place(k)).collect());
        }
    }
}

/// The penalty on one block, at one level.
#[derive(Clone, Copy)]
pub(crate) struct Block<'b> {
    pub members: &'b [usize],
    /// Those of all slopes, at level (1, 1).
    pub unit_terms: &'b [Term],
    pub level: Level,
}

/// The Euclidean length, whatever the size of the `entries`.
pub(crate) fn length(entries: impl Iterator<Item = f64> + Clone) -> f64 {
    const SAFE_SQUARES: std::ops::Range<f64> = 1e-280..1e280;
    let squares: f64 = entries.clone().map(|entry| entry * entry).sum();
    if SAFE_SQUARES.contains(&squares) || entries.clone().all(|entry| entry == 0.0) {
        return squares.sqrt();
    }
    entries.fold(0.0, f64::hypot)
}

impl Block<'_> {
    #[inline]
    pub fn term(&self, k: usize) -> Term {
        self.unit_terms[k].at(self.level)
    }

    /// Whether it has an L1 part, and so a kink at 0.
    pub fn is_kinked(&self) -> bool {
        self.term(self.members[0]).l1 > 0.0
    }

    /// `‖l1∘β‖`
    pub fn length(&self, beta: &[f64]) -> f64 {
        length(self.members.iter().map(|&k| self.term(k).l1 * beta[k]))
    }

    /// `‖gradient/l1‖`: a block at 0 stays there while this is at most 1.
    pub fn pull(&self, gradient: impl Fn(usize) -> f64) -> f64 {
        length(self.members.iter().map(|&k| gradient(k) / self.term(k).l1))
    }

    /// Each slope with its KKT violation, signed the way that it should move, after adding `slack`
    /// to what rounding can have made too small (or taking it off, if it is negative).
    pub fn violations(
        self,
        beta: &[f64],
        gradient: &[f64],
        slack: f64,
    ) -> impl Iterator<Item = (usize, f64)> {
        let widen = move |value: f64| {
            if value.is_nan() { value } else { (value.abs() + slack).max(0.0).copysign(value) }
        };
        let length = self.length(beta);
        let rests = length == 0.0 && self.is_kinked();
        let unbalanced =
            if rests { (1.0 - self.pull(|k| widen(gradient[k])).recip()).max(0.0) } else { 0.0 };
        self.members.iter().map(move |&k| {
            let term = self.term(k);
            let slope = if length > 0.0 { term.l1 * (term.l1 * beta[k] / length) } else { 0.0 };
            let violation = widen(gradient[k] - term.l2 * beta[k] - slope);
            (k, if rests { violation * unbalanced } else { violation })
        })
    }

    /// The penalty at `to` less that at `from`, without cancellation.
    pub fn change(&self, from: &[f64], to: &[f64]) -> f64 {
        let lengths = self.length(from) + self.length(to);
        let changes = self.members.iter().map(|&k| {
            let (term, step, sum) = (self.term(k), to[k] - from[k], to[k] + from[k]);
            let share = if lengths > 0.0 { term.l1 * sum / lengths } else { 0.0 };
            step * (term.l1 * share + 0.5 * term.l2 * sum)
        });
        changes.sum()
    }

    /// Writes to `out` the minimiser of the penalty plus `Σ (½·curvature·β² − linear(k)·β)`.
    ///
    /// It is `β = t·linear / (t·(curvature + l2) + l1²)`, where the length t solves `‖l1∘β‖ = t`.
    pub fn minimise(&self, curvature: f64, linear: impl Fn(usize) -> f64, out: &mut [f64]) {
        let is_kinked = self.is_kinked();
        if is_kinked && self.pull(&linear) <= 1.0 {
            return self.members.iter().for_each(|&k| out[k] = 0.0);
        }
        // The slope's share of `l1∘β/t`, and its logarithmic derivative in t.
        let share = |k: usize, t: f64| {
            let term = self.term(k);
            let inverse = (t * ((curvature + term.l2) / term.l1) + term.l1).recip();
            (linear(k) * inverse, inverse * ((curvature + term.l2) / term.l1))
        };
        // No slope alone can make the block longer than it is.
        let alone = |&k: &usize| {
            let term = self.term(k);
            term.l1 * ((linear(k).abs() - term.l1) / (curvature + term.l2))
        };
        let mut t = self.members.iter().map(alone).fold(0.0, f64::max);
        for _ in (0..MOST_SECULAR_STEPS).take_while(|_| is_kinked) {
            let shares = self.members.iter().map(|&k| share(k, t));
            let (squares, slope) =
                shares.fold((0.0, 0.0), |sums, (u, rate)| (sums.0 + u * u, sums.1 + u * u * rate));
            let step = (squares.sqrt() - 1.0) * squares / slope;
            if step.is_nan() || step <= 4.0 * f64::EPSILON * t {
                break;
            }
            t += step;
        }
        for &k in self.members {
            let term = self.term(k);
            out[k] = if is_kinked {
                share(k, t).0 * (t / term.l1)
            } else {
                linear(k) / (curvature + term.l2)
            };
        }
    }
}
