//! Block active-set Newton.
//!
//! With the signs of the slopes fixed, the objective is a quadratic, which one linear solve
//! minimises. Each round adds the worst KKT violators, solves, and clips the slopes that left their
//! piece. That is the projected Newton method of Bertsekas (SIAM J. Control Optim. 20, 1982). Where
//! clipping would not descend, it steps to the first boundary instead, as Lawson and Hanson's
//! non-negative least squares does, which makes it finite.

use super::newton::{Newton, Purpose, Solved, System};
use super::{Attempt, Form, Point, Route, Steps, Task};
use crate::certificate::Judge;
use crate::error::Result;
use crate::linalg::kernels::{dot_columns, max_abs};
use crate::penalty::Piece;

/// While the active set is still changing, a solve reduces the violation to this share only.
const ROUGH: f64 = 0.1;
/// Rounds without progress after which rounding is taken to have won.
const PATIENCE: usize = 8;
/// From this many Gram entries on, a round updates only the gradients that can matter to the next.
/// On large active sets, the full product would take most of the time.
const WATCH_FROM: usize = 1 << 15;
/// Where entrants cost no update of a factor, they need only this share of the free slopes' violation.
const CHEAP_ENTRY: f64 = 0.1;
/// A round admits one entrant per so many free slopes, and at least so many.
const FREE_PER_ENTRANT: usize = 4;
const LEAST_ENTRANTS: usize = 4;
/// A ridge weight that makes the rank of Z no limit to the entrants.
const FIRM_RIDGE: f64 = 0.05;
/// A shorter clipped step is cheap to try, and may spare a solve for each of many crossings.
const STEP_LENGTHS: [f64; 4] = [1.0, 0.5, 0.2, 0.05];
const MANY_CROSSINGS: usize = 4;

pub struct ActiveSet {
    pub newton: Newton,
    pub max_rounds: usize,
}

/// The KKT conditions at one point.
struct Survey {
    free: Vec<usize>,
    /// Slopes at rest that should move, with their violation.
    violators: Vec<(f64, usize)>,
    /// The largest violation on a free slope: as it is, and over what it is allowed.
    free_violation: f64,
    worst_free: f64,
    /// The least that a slope is allowed.
    allowance: f64,
}

/// One Newton step on the slopes that move.
struct Round<'r> {
    task: &'r Task<'r>,
    places: Vec<usize>,
    /// Their KKT violations: minus the gradient of the objective on their pieces.
    violations: Vec<f64>,
    pieces: Vec<Piece>,
    ridges: Vec<f64>,
}

impl ActiveSet {
    pub fn new(max_rounds: usize) -> Self {
        Self { newton: Newton::new(Purpose::Rounds), max_rounds }
    }

    pub fn solve(&mut self, task: &Task) -> Result<Attempt> {
        let hessian = task.quadratic.hessian;
        let mut point = task.starting_point()?;
        let mut steps = Steps::default();
        // After a blocked step: the slopes to go on with. Nothing is added until a step is taken.
        let mut unblocked: Option<Vec<usize>> = None;
        // The slopes whose gradient is up to date, if not all are.
        let mut watched: Option<Vec<usize>> = None;
        let (mut best, mut stalled) = (f64::INFINITY, 0);

        loop {
            hessian.context.check()?;
            let survey = Survey::of(task, &point, watched.as_deref().unwrap_or(hessian.every()));
            let settled = survey.violators.is_empty();
            let worst_free = survey.worst_free;
            if settled && worst_free <= 1.0 || steps.outer == self.max_rounds || stalled == PATIENCE
            {
                if watched.take().is_none() || task.goal.is_step {
                    break;
                }
                point = task.point(point.beta)?;
                continue;
            }
            let tolerance = survey.allowance / 2.0;
            let round = Round::new(
                task,
                &point,
                unblocked.take().unwrap_or_else(|| {
                    survey.with_entrants(task, self.newton.form() == Form::Primal)
                }),
            );
            let rough = if settled { 0.0 } else { ROUGH * max_abs(&round.violations) };
            let mut solved =
                self.newton.solve(round.system(), &round.violations, tolerance.max(rough))?;
            steps.outer += 1;

            solved.curvature.take_if(|_| {
                let least = if task.goal.is_step { 0 } else { WATCH_FROM };
                hessian.gram().is_none() || round.places.len() * hessian.len() < least
            });
            let mut next;
            (next, unblocked) = round.step(&point, &solved)?;
            watched = solved.curvature.and_then(|_| round.watch(&point, &mut next, watched));

            let idle =
                unblocked.is_none() && (settled && worst_free >= best || next.beta == point.beta);
            stalled = if idle { stalled + 1 } else { 0 };
            best =
                if settled && unblocked.is_none() { best.min(worst_free) } else { f64::INFINITY };
            point = next;
        }
        steps.inner = self.newton.finish_lambda();
        Ok(Attempt::new(point, steps, Route::ActiveSet(self.newton.form())))
    }
}

impl Survey {
    fn of(task: &Task, point: &Point, places: &[usize]) -> Self {
        let judge = Judge::strict(&point.beta);
        let (free, violators) = (Vec::with_capacity(places.len()), Vec::new());
        let mut survey = Self {
            free,
            violators,
            worst_free: 0.0,
            free_violation: 0.0,
            allowance: f64::INFINITY,
        };
        for &k in places {
            let (term, beta, gradient) = (&task.terms[k], point.beta[k], point.gradient[k]);
            if beta == 0.0 && gradient.abs() < term.l1 {
                continue;
            }
            let violation = term.violation(beta, gradient).abs();
            let allowance = judge.allowance(term, beta, task.goal.eps);
            if term.is_free(beta) {
                survey.free.push(k);
                if violation > survey.free_violation {
                    survey.free_violation = violation;
                }
                if violation > survey.worst_free * allowance {
                    survey.worst_free = violation / allowance;
                }
            } else if violation > allowance {
                survey.violators.push((violation, k));
            } else {
                continue;
            }
            if allowance < survey.allowance {
                survey.allowance = allowance;
            }
        }
        survey
    }

    /// The free slopes and the worst violators. Too many entrants at once get in each other's way,
    /// and beyond the rank of Z only the ridge keeps their Newton step finite.
    fn with_entrants(mut self, task: &Task, updates_factor: bool) -> Vec<usize> {
        let size = self.free.len();
        // Clipping throws every gradient off. A violation below the violation that it left on the free
        // slopes will likely vanish with it, and is a poor reason to update a factor.
        let noise = self.free_violation * if updates_factor { 1.0 } else { CHEAP_ENTRY };
        self.violators.retain(|&(violation, _)| violation > noise);
        let ridge = self.violators.first().map_or(0.0, |&(_, k)| task.terms[k].l2);
        let room = task.quadratic.hessian.rank_bound().saturating_sub(size + 1)
            + (size as f64 * (ridge / FIRM_RIDGE).min(1.0)) as usize;
        let most = (size / FREE_PER_ENTRANT).max(LEAST_ENTRANTS).min(room).max(1);
        if self.violators.len() > most {
            self.violators.select_nth_unstable_by(most, |a, b| b.0.total_cmp(&a.0));
        }
        self.free.extend(self.violators.iter().take(most).map(|&(_, k)| k));
        self.free
    }
}

impl<'r> Round<'r> {
    fn new(task: &'r Task<'r>, point: &Point, places: Vec<usize>) -> Self {
        let violation = |&k: &usize| task.terms[k].violation(point.beta[k], point.gradient[k]);
        let violations: Vec<f64> = places.iter().map(violation).collect();
        let pieces = places
            .iter()
            .zip(&violations)
            .map(|(&k, &violation)| task.terms[k].piece(point.beta[k], violation))
            .collect();
        let ridges = places.iter().map(|&k| task.terms[k].l2).collect();
        Self { task, places, violations, pieces, ridges }
    }

    fn system(&self) -> System<'_> {
        System { hessian: self.task.quadratic.hessian, active: &self.places, ridges: &self.ridges }
    }

    /// The next point. If a boundary cut the step short, also the slopes that did not meet it.
    fn step(&self, point: &Point, solved: &Solved) -> Result<(Point, Option<Vec<usize>>)> {
        let reach =
            |i: usize| self.pieces[i].reach(point.beta[self.places[i]], solved.direction[i]);
        let (mut first, mut crossings) = (1.0f64, 0);
        for (i, (&k, piece)) in self.places.iter().zip(&self.pieces).enumerate() {
            let target = point.beta[k] + solved.direction[i];
            if piece.clamp(target) != target {
                first = first.min(reach(i).0);
                crossings += 1;
            }
        }
        let lengths = if crossings > MANY_CROSSINGS { &STEP_LENGTHS } else { &STEP_LENGTHS[..1] };
        for &length in lengths.iter().filter(|&&length| length >= first) {
            let trial = self.moved(point, solved, length)?;
            if crossings == 0 || self.descends(point, &trial) {
                return Ok((trial, None));
            }
        }
        let mut next = self.moved(point, solved, first)?;
        let mut unblocked = Vec::with_capacity(self.places.len());
        for (i, &k) in self.places.iter().enumerate() {
            match reach(i) {
                (length, end) if length <= first => next.beta[k] = end,
                _ => unblocked.push(k),
            }
        }
        Ok((next, Some(unblocked)))
    }

    /// The point after a clipped step. Given the curvature, only the moving slopes get their gradient.
    fn moved(&self, point: &Point, solved: &Solved, length: f64) -> Result<Point> {
        let mut beta = point.beta.clone();
        let (mut clipped, mut overshoots) = (Vec::new(), Vec::new());
        for ((&k, piece), d) in self.places.iter().zip(&self.pieces).zip(&solved.direction) {
            let target = beta[k] + length * d;
            beta[k] = piece.clamp(target);
            if beta[k] != target {
                clipped.push(k);
                overshoots.push(target - beta[k]);
            }
        }
        let Some(curvature) = &solved.curvature else { return self.task.point(beta) };
        let mut corrected = point.gradient.clone();
        self.task.quadratic.hessian.add_times(&clipped, &overshoots, &mut corrected)?;
        let mut gradient = point.gradient.clone();
        self.places
            .iter()
            .zip(curvature)
            .for_each(|(&k, change)| gradient[k] = corrected[k] - length * change);
        Ok(Point { level: point.level, beta, gradient })
    }

    /// A quadratic falls by the step times the mean of the gradients at its ends. Unlike a difference
    /// of objectives, that does not drown in rounding.
    fn descends(&self, from: &Point, to: &Point) -> bool {
        let falls = self.places.iter().zip(&self.violations).zip(&self.ridges).map(
            |((&k, violation), ridge)| {
                let change = to.beta[k] - from.beta[k];
                change * (2.0 * violation + (to.gradient[k] - from.gradient[k]) - ridge * change)
            },
        );
        falls.sum::<f64>() > 0.0
    }

    /// Updates the gradients of the resting slopes that violations like this round's could set moving.
    /// Returns them, with the slopes that moved.
    fn watch(
        &self,
        from: &Point,
        to: &mut Point,
        watched: Option<Vec<usize>>,
    ) -> Option<Vec<usize>> {
        let (hessian, terms) = (self.task.quadratic.hessian, &self.task.terms);
        let mut moved = vec![false; hessian.len()];
        self.places.iter().for_each(|&k| moved[k] = true);
        let margin = max_abs(&self.violations);
        let mut near = watched.unwrap_or_else(|| hessian.every().to_vec());
        near.retain(|&k| {
            !moved[k] && (from.beta[k] != 0.0 || from.gradient[k].abs() + margin > terms[k].l1)
        });

        let change: Vec<f64> = to.beta.iter().zip(&from.beta).map(|(new, old)| new - old).collect();
        let mut changes = vec![0.0; near.len()];
        dot_columns(hessian.gram()?, &near, &change, &mut changes);
        near.iter().zip(changes).for_each(|(&k, change)| to.gradient[k] -= change);
        near.extend(&self.places);
        Some(near)
    }
}
