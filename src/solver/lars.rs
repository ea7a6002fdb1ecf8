//! Augmented LARS: Efron, Hastie, Johnstone and Tibshirani (Ann. Statist. 32, 2004), for the
//! elastic net as in Zou and Hastie (JRSS B 67, 2005).
//!
//! Stacking `diag(√m)` under Z makes the problem a lasso with Gram matrix `H = ZᵀZ + diag(m)`; the
//! extra rows are never formed. Since m changes with λ, the path is followed in legs. At the start
//! of a leg, the old slopes are optimal for the new H, the old thresholds k⁰ and the linear term
//! `Zᵀu − ρ`. As τ runs from 0 to 1, the thresholds `k⁰ + τΔ` and the linear term `Zᵀu − (1 − τ)ρ`
//! move to the new problem, and the solution is piecewise linear in τ.

use std::ops::ControlFlow;

use super::newton::{Newton, Purpose, System};
use super::{Method, Point, Task};
use crate::error::Result;
use crate::linalg::kernels::sum_abs;
use crate::optimality::Judge;
use crate::penalty::{Piece, Term};
use crate::solution::Steps;
use crate::working_set::WorkingSet;

/// One leg to get there, and the rest to remove what rounding added on the way.
const MAX_LEGS: usize = 6;

pub struct Lars {
    newton: Newton,
}

/// A change of the active set.
#[derive(Clone, Copy)]
pub struct Turn {
    /// The share of the leg that is still to go, `1 − τ`.
    pub remaining: f64,
    pub place: usize,
    pub enters: bool,
}

#[derive(Clone, Copy, PartialEq)]
enum Status {
    Active,
    Resting,
    /// In the span of the active columns, and ignored until one of them leaves.
    LeftOut,
}

enum Event {
    Enter { place: usize, piece: Piece },
    Drop { member: usize, end: f64 },
}

/// The state of one leg.
struct Leg<'l> {
    set: &'l WorkingSet<'l>,
    terms: &'l [Term],
    remaining: f64,
    beta: Vec<f64>,
    /// The pull on each slope, which equals ± its threshold on the active set.
    pull: Vec<f64>,
    rho: Vec<f64>,
    delta: Vec<f64>,
    status: Vec<Status>,
    active: Vec<usize>,
    pieces: Vec<Piece>,
    ridges: Vec<f64>,
}

impl Method for Lars {
    fn solve(&mut self, task: &Task) -> Result<(Point, Steps)> {
        let mut from = task.set.terms(task.last.level);
        // A slope without a threshold has no knots to visit: ρ alone takes it there, in one step.
        from.iter_mut()
            .zip(task.terms)
            .filter(|(_, to)| to.l1 == 0.0)
            .for_each(|(from, to)| *from = *to);
        let mut point = task.last.clone();
        let mut steps = Steps::default();
        for _ in 0..MAX_LEGS {
            let (beta, segments) =
                self.leg(task.set, &from, task.terms, &point, |_, _| ControlFlow::Continue(()))?;
            point = Point::new(task.set, task.level, beta)?;
            steps += segments;
            if Judge::strict(&point.beta).worst(task.terms, &point.beta, &point.gradient)
                <= task.eps
            {
                break;
            }
            from.copy_from_slice(task.terms);
        }
        Ok((point, steps))
    }
}

impl Lars {
    pub fn new() -> Self {
        Self { newton: Newton::new(Purpose::Homotopy) }
    }

    /// Carries `start`, which is optimal for the terms `from`, to the optimum for `to`. `observe`
    /// sees each turn and the slopes there, and may end the leg.
    pub fn leg(
        &mut self,
        set: &WorkingSet,
        from: &[Term],
        to: &[Term],
        start: &Point,
        mut observe: impl FnMut(Turn, &[f64]) -> ControlFlow<()>,
    ) -> Result<(Vec<f64>, Steps)> {
        let mut leg = Leg::new(set, from, to, start);
        // Slopes that are off 0 were active together before, so only the others can be dependent.
        let free = (0..set.len()).filter(|&k| from[k].is_free(start.beta[k]));
        let (moving, unmoved): (Vec<usize>, Vec<usize>) = free.partition(|&k| start.beta[k] != 0.0);
        moving.iter().for_each(|&k| leg.activate(k, from[k].piece(start.beta[k], 0.0)));
        for k in unmoved {
            leg.enter(&mut self.newton, k, from[k].piece(0.0, 0.0))?;
        }

        let mut steps = Steps::default();
        let mut just_entered = None;
        // The path is finite, but ties and rounding together could make it cycle.
        while steps.outer < 1000 + 50 * set.len() {
            set.context.check()?;
            steps.outer += 1;
            let (direction, rates) = leg.direction(&mut self.newton)?;
            let (length, event) = leg.next_event(&direction, &rates);
            leg.advance(length, &direction, &rates);
            let (place, enters) = match event {
                None => break,
                Some(Event::Enter { place, piece })
                    if leg.enter(&mut self.newton, place, piece)? =>
                {
                    (place, true)
                }
                Some(Event::Enter { .. }) => continue,
                Some(Event::Drop { member, end }) => {
                    let bounced = length == 0.0 && just_entered == Some(leg.active[member]);
                    (leg.drop(member, end, bounced), false)
                }
            };
            just_entered = enters.then_some(place);
            if observe(Turn { remaining: leg.remaining, place, enters }, &leg.beta).is_break() {
                break;
            }
        }
        steps.inner = self.newton.finish_lambda();
        Ok((leg.beta, steps))
    }
}

impl<'l> Leg<'l> {
    fn new(set: &'l WorkingSet<'l>, from: &[Term], to: &'l [Term], start: &Point) -> Self {
        let Point { beta, gradient, .. } = start;
        let each = |value: &dyn Fn(usize) -> f64| (0..set.len()).map(value).collect::<Vec<f64>>();
        let pull = each(&|k| from[k].balance(beta[k], gradient[k] - from[k].l2 * beta[k]));
        Self {
            set,
            terms: to,
            remaining: 1.0,
            beta: beta.clone(),
            // This is (m⁰ − m)∘β, plus whatever rounding has left of the old KKT violation.
            rho: each(&|k| gradient[k] - to[k].l2 * beta[k] - pull[k]),
            delta: each(&|k| to[k].l1 - from[k].l1),
            pull,
            status: vec![Status::Resting; set.len()],
            active: Vec::new(),
            pieces: Vec::new(),
            ridges: Vec::new(),
        }
    }

    fn system(&self) -> System<'_> {
        System { set: self.set, active: &self.active, ridges: &self.ridges }
    }

    /// The slopes in τ of the active β, `d = H⁻¹(ρ − σ∘Δ)`, and of the other pulls, `ρ − H d`.
    fn direction(&self, newton: &mut Newton) -> Result<(Vec<f64>, Vec<f64>)> {
        let rhs = self
            .active
            .iter()
            .zip(&self.pieces)
            .map(|(&k, piece)| self.rho[k] - piece.sign * self.delta[k]);
        let direction = newton.solve(self.system(), &rhs.collect::<Vec<_>>(), 0.0)?.direction;
        let mut rates = self.rho.clone();
        self.set.add_gram_times(
            &self.active,
            &direction.iter().map(|d| -d).collect::<Vec<_>>(),
            &mut rates,
        )?;
        Ok((direction, rates))
    }

    /// How far τ can go before the active set changes, and what changes; of a tie, the first found.
    fn next_event(&self, direction: &[f64], rates: &[f64]) -> (f64, Option<Event>) {
        let (mut length, mut event) = (self.remaining, None);
        for (member, (&k, piece)) in self.active.iter().zip(&self.pieces).enumerate() {
            let (reach, end) = piece.reach(self.beta[k], direction[member]);
            if reach < length {
                (length, event) = (reach.max(0.0), Some(Event::Drop { member, end }));
            }
        }
        let spread = sum_abs(direction);
        for (k, term) in
            self.terms.iter().enumerate().filter(|&(k, _)| self.status[k] == Status::Resting)
        {
            let (beta, threshold) = (self.beta[k], term.l1 - self.remaining * self.delta[k]);
            // A rate within rounding of 0 would bring a column that was just dropped straight back.
            let rounding = 4.0 * f64::EPSILON * (spread + self.rho[k].abs() + self.delta[k].abs());
            for (way, open) in [(1.0, beta < term.upper), (-1.0, beta > term.lower)] {
                let sign = if beta == 0.0 { way } else { beta.signum() };
                let rate = way * (rates[k] - sign * self.delta[k]);
                let gap = way * (sign * threshold - self.pull[k]);
                let gap = if gap > 4.0 * f64::EPSILON * threshold { gap } else { 0.0 };
                if open && gap < length * rate && rate > rounding {
                    let kinked = Term { l1: threshold.max(term.l1), ..*term };
                    (length, event) = (
                        gap / rate,
                        Some(Event::Enter { place: k, piece: kinked.piece(beta, way) }),
                    );
                }
            }
        }
        (length, event)
    }

    fn advance(&mut self, length: f64, direction: &[f64], rates: &[f64]) {
        self.remaining -= length;
        self.pull.iter_mut().zip(rates).for_each(|(pull, rate)| *pull += length * rate);
        for ((&k, piece), d) in self.active.iter().zip(&self.pieces).zip(direction) {
            self.beta[k] = piece.clamp(self.beta[k] + length * d);
        }
    }

    fn activate(&mut self, place: usize, piece: Piece) {
        self.status[place] = Status::Active;
        self.active.push(place);
        self.pieces.push(piece);
        self.ridges.push(self.terms[place].l2);
    }

    fn deactivate(&mut self, member: usize, status: Status) -> (usize, Piece) {
        let place = self.active.remove(member);
        self.status[place] = status;
        self.ridges.remove(member);
        (place, self.pieces.remove(member))
    }

    /// Makes a column active, unless it lies in the span of those that are.
    fn enter(&mut self, newton: &mut Newton, place: usize, piece: Piece) -> Result<bool> {
        self.activate(place, piece);
        let independent = newton.last_is_independent(self.system())?;
        if !independent {
            self.deactivate(self.active.len() - 1, Status::LeftOut);
        }
        Ok(independent)
    }

    /// Brings a slope to rest at `end`. One that `bounced` off its own entry stays out.
    fn drop(&mut self, member: usize, end: f64, bounced: bool) -> usize {
        if !bounced {
            self.status
                .iter_mut()
                .filter(|status| **status == Status::LeftOut)
                .for_each(|status| *status = Status::Resting);
        }
        let (place, piece) =
            self.deactivate(member, if bounced { Status::LeftOut } else { Status::Resting });
        self.beta[place] = end;
        self.pull[place] = piece.sign * (self.terms[place].l1 - self.remaining * self.delta[place]);
        place
    }
}
