//! The default solver: block active-set Newton.
//!
//! With the signs of the slopes fixed, the objective is a quadratic, which one linear solve
//! minimises. Each round adds the worst KKT violators, solves, and clips the slopes that left their
//! piece. That is the projected Newton method of Bertsekas (SIAM J. Control Optim. 20, 1982). Where
//! clipping would not descend, it steps to the first boundary instead, as Lawson and Hanson's
//! non-negative least squares does, which makes it finite.

use super::newton::{Newton, Purpose, System};
use super::{Method, Point, Task};
use crate::error::Result;
use crate::linalg::kernels::max_abs;
use crate::optimality::Judge;
use crate::penalty::Piece;
use crate::solution::Steps;

/// While the active set is still changing, a solve reduces the force to this share only.
const ROUGH: f64 = 0.01;
/// Rounds without progress after which rounding is taken to have won.
const PATIENCE: usize = 8;

pub struct ActiveSet {
    newton: Newton,
    max_rounds: usize,
}

/// The slopes that move in one round.
#[derive(Default)]
struct Active {
    places: Vec<usize>,
    /// Their KKT violations: minus the gradient of the objective on their pieces.
    forces: Vec<f64>,
    pieces: Vec<Piece>,
    ridges: Vec<f64>,
}

/// The KKT conditions at one point.
struct Survey {
    free: Vec<usize>,
    /// Slopes at rest that should move, with their force.
    violators: Vec<(f64, usize)>,
    /// The largest force on a free slope, over what it is allowed.
    worst_free: f64,
    /// The least that a slope is allowed.
    allowance: f64,
}

impl ActiveSet {
    pub fn new(max_rounds: usize) -> Self {
        Self { newton: Newton::new(Purpose::Rounds), max_rounds }
    }
}

impl Method for ActiveSet {
    fn solve(&mut self, task: &Task) -> Result<(Point, Steps)> {
        let mut point = task.starting_point()?;
        let mut steps = Steps::default();
        // After a blocked step: the slopes to go on with. Nothing is added until a step is taken.
        let mut unblocked: Option<Vec<usize>> = None;
        let (mut best, mut stalled) = (f64::INFINITY, 0);

        while steps.outer < self.max_rounds && stalled < PATIENCE {
            task.set.context.check()?;
            let mut survey = Survey::of(task, &point);
            if survey.violators.is_empty() && survey.worst_free <= 1.0 {
                break;
            }
            let settled = survey.violators.is_empty();
            let places = unblocked.take().unwrap_or_else(|| survey.with_entrants(task));
            let active = Active::new(task, &point, places);

            let rough = if settled { 0.0 } else { ROUGH * max_abs(&active.forces) };
            let system = System { set: task.set, active: &active.places, ridges: &active.ridges };
            let direction =
                self.newton.solve(system, &active.forces, rough.max(survey.allowance / 2.0))?;
            steps.outer += 1;

            let before = point.beta.clone();
            unblocked = active.step(task, &mut point, &direction)?;

            let idle = unblocked.is_none()
                && (settled && survey.worst_free >= best || point.beta == before);
            stalled = if idle { stalled + 1 } else { 0 };
            best = if settled && unblocked.is_none() {
                best.min(survey.worst_free)
            } else {
                f64::INFINITY
            };
        }
        steps.inner = self.newton.take_iterations();
        Ok((point, steps))
    }
}

impl Survey {
    fn of(task: &Task, point: &Point) -> Self {
        let judge = Judge::strict(&point.beta);
        let mut survey = Self {
            free: Vec::with_capacity(point.beta.len()),
            violators: Vec::new(),
            worst_free: 0.0,
            allowance: f64::INFINITY,
        };
        for (k, ((term, &beta), &gradient)) in
            task.terms.iter().zip(&point.beta).zip(&point.gradient).enumerate()
        {
            let force = term.violation(beta, gradient).abs();
            let allowance = judge.allowance(term, beta, task.eps);
            if term.is_free(beta) {
                survey.free.push(k);
                survey.worst_free = survey.worst_free.max(force / allowance);
            } else if force > allowance {
                survey.violators.push((force, k));
            } else {
                continue;
            }
            survey.allowance = survey.allowance.min(allowance);
        }
        survey
    }

    /// The free slopes and the worst violators. Too many entrants at once get in each other's way,
    /// and beyond the rank of Z only the ridge keeps their Newton step finite.
    fn with_entrants(&mut self, task: &Task) -> Vec<usize> {
        let size = self.free.len();
        let ridge = self.violators.first().map_or(0.0, |&(_, k)| task.terms[k].l2);
        let room = task.set.rank_bound().saturating_sub(size + 1)
            + (size as f64 * (20.0 * ridge).min(1.0)) as usize;
        let most = (size / 4).max(4).min(room).max(1);
        if self.violators.len() > most {
            self.violators.select_nth_unstable_by(most, |a, b| b.0.total_cmp(&a.0));
        }
        let mut places = std::mem::take(&mut self.free);
        places.extend(self.violators.iter().take(most).map(|&(_, k)| k));
        places
    }
}

impl Active {
    fn new(task: &Task, point: &Point, places: Vec<usize>) -> Self {
        let mut active = Self::default();
        let force = |&k: &usize| task.terms[k].violation(point.beta[k], point.gradient[k]);
        active.forces = places.iter().map(force).collect();
        active.pieces = places
            .iter()
            .zip(&active.forces)
            .map(|(&k, &f)| task.terms[k].piece(point.beta[k], f))
            .collect();
        active.ridges = places.iter().map(|&k| task.terms[k].l2).collect();
        active.places = places;
        active
    }

    /// Moves `point` along `direction`. If a boundary cuts the step short, returns the slopes that
    /// did not meet it.
    fn step(
        &self,
        task: &Task,
        point: &mut Point,
        direction: &[f64],
    ) -> Result<Option<Vec<usize>>> {
        let reach =
            |i: usize, beta: &[f64]| self.pieces[i].reach(beta[self.places[i]], direction[i]);
        let (mut first, mut crossings) = (1.0f64, 0);
        for (i, (&k, piece)) in self.places.iter().zip(&self.pieces).enumerate() {
            let target = point.beta[k] + direction[i];
            if piece.clamp(target) != target {
                first = first.min(reach(i, &point.beta).0);
                crossings += 1;
            }
        }
        // A shorter clipped step costs one product, and may spare a solve for every crossing.
        let lengths = [1.0, 0.5, 0.2, 0.05].into_iter().take(if crossings > 4 { 4 } else { 1 });
        for length in lengths.filter(|&length| length >= first) {
            let trial =
                Point::new(task.set, task.level, self.clipped(&point.beta, direction, length))?;
            if crossings == 0 || self.descends(point, &trial) {
                *point = trial;
                return Ok(None);
            }
        }
        let mut beta = self.clipped(&point.beta, direction, first);
        let mut unblocked = Vec::with_capacity(self.places.len());
        for (i, &k) in self.places.iter().enumerate() {
            match reach(i, &point.beta) {
                (length, end) if length <= first => beta[k] = end,
                _ => unblocked.push(k),
            }
        }
        if first > 0.0 {
            *point = Point::new(task.set, task.level, beta)?;
        }
        Ok(Some(unblocked))
    }

    fn clipped(&self, beta: &[f64], direction: &[f64], length: f64) -> Vec<f64> {
        let mut moved = beta.to_vec();
        for ((&k, piece), d) in self.places.iter().zip(&self.pieces).zip(direction) {
            moved[k] = piece.clamp(beta[k] + length * d);
        }
        moved
    }

    /// A quadratic falls by the step times the mean of the forces at its ends. Unlike a difference
    /// of objectives, that does not drown in rounding.
    fn descends(&self, from: &Point, to: &Point) -> bool {
        let falls =
            self.places.iter().zip(&self.forces).zip(&self.ridges).map(|((&k, force), ridge)| {
                let change = to.beta[k] - from.beta[k];
                change * (2.0 * force + (to.gradient[k] - from.gradient[k]) - ridge * change)
            });
        falls.sum::<f64>() > 0.0
    }
}
