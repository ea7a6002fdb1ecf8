//! The penalty on each standardised slope: the only place that knows α, factors and bounds.

mod blocks;

pub(crate) use blocks::{Block, Blocks, length};

/// How strong the penalty is: `l1 = λα` and `l2 = λ(1 − α)`.
#[derive(Clone, Copy, Debug, PartialEq)]
pub(crate) struct Level {
    pub l1: f64,
    pub l2: f64,
}

impl Level {
    /// No penalty at all.
    pub const ZERO: Self = Self { l1: 0.0, l2: 0.0 };

    pub fn new(alpha: f64, lambda: f64) -> Self {
        Self { l1: lambda * alpha, l2: lambda * (1.0 - alpha) }
    }

    /// λ
    pub fn lambda(self) -> f64 {
        self.l1 + self.l2
    }
}

/// One slope's penalty `l1·|β| + ½·l2·β²`, on `lower ≤ β ≤ upper`.
///
/// A column that cannot be used (constant, or with an infinite factor) is simply pinned to 0.
#[derive(Clone, Copy, Debug)]
pub(crate) struct Term {
    pub l1: f64,
    pub l2: f64,
    pub lower: f64,
    pub upper: f64,
}

/// A stretch on which a term is smooth, so that a slope can move freely.
#[derive(Clone, Copy)]
pub(crate) struct Piece {
    pub lower: f64,
    pub upper: f64,
    /// The sign of the slopes in it.
    pub sign: f64,
}

impl Term {
    /// No penalty, and no bounds.
    pub const FREE: Self =
        Self { l1: 0.0, l2: 0.0, lower: f64::NEG_INFINITY, upper: f64::INFINITY };

    pub fn pinned(beta: f64) -> Self {
        Self { l1: 0.0, l2: 0.0, lower: beta, upper: beta }
    }

    /// This term at `level`, given that it is the term at level (1, 1).
    #[inline]
    pub fn at(&self, level: Level) -> Self {
        // Finite weights keep 0 · weight at 0.
        const HUGE: f64 = 1e300;
        // Unlike `f64::min`, this is one instruction.
        let capped = |weight: f64| if weight < HUGE { weight } else { HUGE };
        Self { l1: capped(self.l1 * level.l1), l2: capped(self.l2 * level.l2), ..*self }
    }

    pub fn is_pinned(&self) -> bool {
        self.lower == self.upper
    }

    /// Whether the slope can move and costs nothing.
    pub fn is_unpenalised(&self) -> bool {
        self.l1 == 0.0 && self.l2 == 0.0 && !self.is_pinned()
    }

    pub fn is_unbounded(&self) -> bool {
        self.lower == f64::NEG_INFINITY && self.upper == f64::INFINITY
    }

    /// Whether the term is smooth at `beta`: off its bounds and off the kink at 0.
    #[inline]
    pub fn is_free(&self, beta: f64) -> bool {
        (beta > self.lower) & (beta < self.upper) & ((beta != 0.0) | (self.l1 == 0.0))
    }

    /// The value nearest to `gradient` that the L1 part and the bounds can balance at `beta`.
    #[inline]
    pub fn balance(&self, beta: f64, gradient: f64) -> f64 {
        let left = if beta > 0.0 { self.l1 } else { -self.l1 };
        let right = if beta < 0.0 { -self.l1 } else { self.l1 };
        let left = if beta <= self.lower { f64::NEG_INFINITY } else { left };
        let right = if beta >= self.upper { f64::INFINITY } else { right };
        clamp(gradient, left, right)
    }

    /// The KKT violation of the slope, given `gradient = Zⱼ·(u − Zβ)`: 0 if it meets its KKT condition,
    /// else signed the way that it should move.
    #[inline]
    pub fn violation(&self, beta: f64, gradient: f64) -> f64 {
        let smooth = gradient - self.l2 * beta;
        smooth - self.balance(beta, smooth)
    }

    /// The penalty at `to` less that at `from`, without cancellation.
    #[inline]
    pub fn change(&self, from: f64, to: f64) -> f64 {
        self.l1 * (to.abs() - from.abs()) + 0.5 * self.l2 * (to - from) * (to + from)
    }

    /// The part of the gradient on a slope at 0 that its bounds do not hold back.
    pub fn unresisted(&self, gradient: f64) -> f64 {
        Self { l1: 0.0, ..*self }.violation(0.0, gradient).abs()
    }

    /// The piece that holds `beta`; from 0, the one that lies towards `direction`.
    #[inline]
    pub fn piece(&self, beta: f64, direction: f64) -> Piece {
        let positive = if beta == 0.0 { direction > 0.0 } else { beta > 0.0 };
        let kinked = self.l1 > 0.0;
        Piece {
            lower: if kinked & positive { 0.0 } else { self.lower },
            upper: if kinked & !positive { 0.0 } else { self.upper },
            sign: if positive { 1.0 } else { -1.0 },
        }
    }
}

/// `terms` at `level`, given that they are the terms at level (1, 1).
pub(crate) fn at_level(terms: &[Term], level: Level) -> Vec<Term> {
    terms.iter().map(|term| term.at(level)).collect()
}

/// The slopes `to`, each held to the piece that it is on at `from`. A block's slopes may change sign,
/// but one that would turn round is set to 0.
pub(crate) fn held_to_pieces(
    unit_terms: &[Term],
    blocks: &Blocks,
    level: Level,
    from: &[f64],
    to: &[f64],
) -> Vec<f64> {
    let hold = |((term, &from), &to): ((&Term, &f64), &f64)| {
        let term = Term { l1: term.l1 * level.l1, ..*term };
        let held = term.piece(from, 0.0).clamp(to);
        if term.is_free(from) { held } else { from }
    };
    let mut held: Vec<f64> = unit_terms.iter().zip(from).zip(to).map(hold).collect();
    for members in blocks.iter().filter(|members| unit_terms[members[0]].at(level).l1 > 0.0) {
        let stays = members.iter().map(|&k| from[k] * to[k]).sum::<f64>() > 0.0;
        members.iter().for_each(|&k| held[k] = if stays { to[k] } else { 0.0 });
    }
    held
}

impl Piece {
    #[inline]
    pub fn clamp(&self, beta: f64) -> f64 {
        clamp(beta, self.lower, self.upper)
    }

    /// How far `beta` can go along `direction`, and the end that it then meets.
    #[inline]
    pub fn reach(&self, beta: f64, direction: f64) -> (f64, f64) {
        let end = if direction > 0.0 { self.upper } else { self.lower };
        (if direction == 0.0 { f64::INFINITY } else { (end - beta) / direction }, end)
    }
}

/// Unlike `f64::clamp`, this cannot panic, so loops over it vectorise.
#[inline]
pub(crate) fn clamp(value: f64, lower: f64, upper: f64) -> f64 {
    let value = if value < lower { lower } else { value };
    if value > upper { upper } else { value }
}
