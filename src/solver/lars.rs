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
use super::{Attempt, Batch, Method, Point, Route, Steps};
use crate::certificate::Judge;
use crate::error::Result;
use crate::hessian::Hessian;
use crate::linalg::kernels::sum_abs;
use crate::penalty::{Piece, Term, at_level};

/// One leg to get there, and the rest to remove what rounding added on the way.
const MAX_LEGS: usize = 6;
/// The path is finite, but ties and rounding together could make it cycle. A leg gives up after this
/// many turns on one spot.
const TURNS_PER_COLUMN: usize = 50;
const SPARE_TURNS: usize = 1000;
const ROUNDING: f64 = 4.0 * f64::EPSILON;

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

/// Where a leg ended.
pub struct LegEnd {
    pub beta: Vec<f64>,
    pub steps: Steps,
    /// Whether that is where it was going.
    pub arrived: bool,
}

#[derive(Clone, Copy, PartialEq)]
enum Role {
    Active,
    Resting,
    /// In the span of the active columns, and ignored until one of them leaves.
    LeftOut,
}

enum Crossing {
    Enter { place: usize, piece: Piece },
    Drop { member: usize, end: f64 },
}

/// The state of one leg.
struct Leg<'l> {
    hessian: &'l Hessian<'l>,
    terms: &'l [Term],
    remaining: f64,
    beta: Vec<f64>,
    /// The gradient of the loss and the ridge, which equals ± its threshold on the active set.
    gradient: Vec<f64>,
    rho: Vec<f64>,
    delta: Vec<f64>,
    roles: Vec<Role>,
    active: Vec<usize>,
    pieces: Vec<Piece>,
    ridges: Vec<f64>,
}

impl Method for Lars {
    fn solve(&mut self, batch: &mut Batch) -> Result<Vec<Attempt>> {
        let task = batch.first()?;
        let mut from = at_level(task.unit_terms, task.trail.last.level);
        // A slope without a threshold has no knots to visit: ρ alone takes it there, in one step.
        from.iter_mut()
            .zip(&task.terms)
            .filter(|(_, to)| to.l1 == 0.0)
            .for_each(|(from, to)| *from = *to);
        let mut point = task.trail.last.clone();
        let mut steps = Steps::default();
        for _ in 0..MAX_LEGS {
            let LegEnd { beta, steps: segments, .. } =
                self.leg(task.quadratic.hessian, &from, &task.terms, &point, |_, _| {
                    ControlFlow::Continue(())
                })?;
            point = task.point(beta)?;
            steps += segments;
            if Judge::strict(&point.beta).worst(&task.terms, &point.beta, &point.gradient)
                <= task.goal.eps
            {
                break;
            }
            from.copy_from_slice(&task.terms);
        }
        Ok(vec![Attempt::new(point, steps, Route::Lars(self.newton.form()))])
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
        hessian: &Hessian,
        from: &[Term],
        to: &[Term],
        start: &Point,
        mut observe: impl FnMut(Turn, &[f64]) -> ControlFlow<()>,
    ) -> Result<LegEnd> {
        let mut leg = Leg::new(hessian, from, to, start);
        // Slopes that are off 0 were active together before, so only the others can be dependent.
        let free = (0..hessian.len()).filter(|&k| from[k].is_free(start.beta[k]));
        let (moving, unmoved): (Vec<usize>, Vec<usize>) = free.partition(|&k| start.beta[k] != 0.0);
        moving.iter().for_each(|&k| leg.activate(k, from[k].piece(start.beta[k], 0.0)));
        for k in unmoved {
            leg.enter(&mut self.newton, k, from[k].piece(0.0, 0.0))?;
        }

        let mut steps = Steps::default();
        let mut just_entered = None;
        let (mut arrived, mut last_advance) = (false, 0);
        while steps.outer - last_advance < SPARE_TURNS + TURNS_PER_COLUMN * hessian.len() {
            hessian.context.check()?;
            steps.outer += 1;
            let (direction, rates) = leg.direction(&mut self.newton)?;
            let (length, crossing) = leg.next_crossing(&direction, &rates);
            if length > ROUNDING * leg.remaining {
                last_advance = steps.outer;
            }
            leg.advance(length, &direction, &rates);
            arrived = crossing.is_none();
            let (place, enters) = match crossing {
                None => break,
                Some(Crossing::Enter { place, piece })
                    if leg.enter(&mut self.newton, place, piece)? =>
                {
                    (place, true)
                }
                Some(Crossing::Enter { .. }) => continue,
                Some(Crossing::Drop { member, end }) => {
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
        Ok(LegEnd { beta: leg.beta, steps, arrived })
    }
}

impl<'l> Leg<'l> {
    fn new(hessian: &'l Hessian<'l>, from: &[Term], to: &'l [Term], start: &Point) -> Self {
        let Point { beta, gradient: loss_gradient, .. } = start;
        let each =
            |value: &dyn Fn(usize) -> f64| (0..hessian.len()).map(value).collect::<Vec<f64>>();
        let gradient = each(&|k| from[k].balance(beta[k], loss_gradient[k] - from[k].l2 * beta[k]));
        Self {
            hessian,
            terms: to,
            remaining: 1.0,
            beta: beta.clone(),
            // This is (m⁰ − m)∘β, plus whatever rounding has left of the old KKT violation.
            rho: each(&|k| loss_gradient[k] - to[k].l2 * beta[k] - gradient[k]),
            delta: each(&|k| to[k].l1 - from[k].l1),
            gradient,
            roles: vec![Role::Resting; hessian.len()],
            active: Vec::new(),
            pieces: Vec::new(),
            ridges: Vec::new(),
        }
    }

    fn system(&self) -> System<'_> {
        System { hessian: self.hessian, active: &self.active, ridges: &self.ridges }
    }

    /// The slopes in τ of the active β, `d = H⁻¹(ρ − σ∘Δ)`, and of the other gradients, `ρ − H d`.
    fn direction(&self, newton: &mut Newton) -> Result<(Vec<f64>, Vec<f64>)> {
        let rhs = self
            .active
            .iter()
            .zip(&self.pieces)
            .map(|(&k, piece)| self.rho[k] - piece.sign * self.delta[k]);
        let direction = newton.solve(self.system(), &rhs.collect::<Vec<_>>(), 0.0)?.direction;
        let mut rates = self.rho.clone();
        self.hessian.add_times(
            &self.active,
            &direction.iter().map(|d| -d).collect::<Vec<_>>(),
            &mut rates,
        )?;
        Ok((direction, rates))
    }

    /// How far τ can go before the active set changes, and what changes; of a tie, the first found.
    fn next_crossing(&self, direction: &[f64], rates: &[f64]) -> (f64, Option<Crossing>) {
        let (mut length, mut crossing) = (self.remaining, None);
        for (member, (&k, piece)) in self.active.iter().zip(&self.pieces).enumerate() {
            let (reach, end) = piece.reach(self.beta[k], direction[member]);
            if reach < length {
                (length, crossing) = (reach.max(0.0), Some(Crossing::Drop { member, end }));
            }
        }
        let spread = sum_abs(direction);
        for (k, term) in
            self.terms.iter().enumerate().filter(|&(k, _)| self.roles[k] == Role::Resting)
        {
            let (beta, threshold) = (self.beta[k], term.l1 - self.remaining * self.delta[k]);
            // A rate within rounding of 0 would bring a column that was just dropped straight back.
            let rounding = ROUNDING * (spread + self.rho[k].abs() + self.delta[k].abs());
            for (way, open) in [(1.0, beta < term.upper), (-1.0, beta > term.lower)] {
                let sign = if beta == 0.0 { way } else { beta.signum() };
                let rate = way * (rates[k] - sign * self.delta[k]);
                let gap = way * (sign * threshold - self.gradient[k]);
                let gap = if gap > ROUNDING * threshold { gap } else { 0.0 };
                if open && gap < length * rate && rate > rounding {
                    let kinked = Term { l1: threshold.max(term.l1), ..*term };
                    (length, crossing) = (
                        gap / rate,
                        Some(Crossing::Enter { place: k, piece: kinked.piece(beta, way) }),
                    );
                }
            }
        }
        (length, crossing)
    }

    fn advance(&mut self, length: f64, direction: &[f64], rates: &[f64]) {
        self.remaining -= length;
        self.gradient.iter_mut().zip(rates).for_each(|(gradient, rate)| *gradient += length * rate);
        for ((&k, piece), d) in self.active.iter().zip(&self.pieces).zip(direction) {
            self.beta[k] = piece.clamp(self.beta[k] + length * d);
        }
    }

    fn activate(&mut self, place: usize, piece: Piece) {
        self.roles[place] = Role::Active;
        self.active.push(place);
        self.pieces.push(piece);
        self.ridges.push(self.terms[place].l2);
    }

    fn deactivate(&mut self, member: usize, role: Role) -> (usize, Piece) {
        let place = self.active.remove(member);
        self.roles[place] = role;
        self.ridges.remove(member);
        (place, self.pieces.remove(member))
    }

    /// Makes a column active, unless it lies in the span of those that are.
    fn enter(&mut self, newton: &mut Newton, place: usize, piece: Piece) -> Result<bool> {
        self.activate(place, piece);
        let independent = newton.last_is_independent(self.system())?;
        if !independent {
            self.deactivate(self.active.len() - 1, Role::LeftOut);
        }
        Ok(independent)
    }

    /// Brings a slope to rest at `end`. One that `bounced` off its own entry stays out.
    fn drop(&mut self, member: usize, end: f64, bounced: bool) -> usize {
        if !bounced {
            self.roles
                .iter_mut()
                .filter(|role| **role == Role::LeftOut)
                .for_each(|role| *role = Role::Resting);
        }
        let (place, piece) =
            self.deactivate(member, if bounced { Role::LeftOut } else { Role::Resting });
        self.beta[place] = end;
        self.gradient[place] =
            piece.sign * (self.terms[place].l1 - self.remaining * self.delta[place]);
        place
    }
}
