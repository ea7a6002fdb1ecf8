//! The exact knots of the path in the L1 weight, which only LARS can give.

use std::ops::ControlFlow;

use super::Options;
use crate::certificate::{Status, zero_negligible};
use crate::error::{Result, require};
use crate::hessian::Quadratic;
use crate::model::{Event, Path, Solution};
use crate::penalty::{Level, at_level};
use crate::problem::Problem;
use crate::restricted::{BATCH, Restricted, Screen, WorkingSet};
use crate::solver::{Attempt, Form, Lars, Point, Route, Solver, Steps, Turn};

/// A leg resolves its turns only as a share of its first λ, so it takes λ down by no more than this.
/// The number is not round, so that no leg ends on a knot of a made-up problem.
const LEG_RATIO: f64 = 1.234e-3;
/// Once every threshold is this small, one more leg reaches those that rounding drowns.
const LAST_LEG_FROM: f64 = 1e-9;
/// Turns closer together than this share of their leg are one knot.
const TIE: f64 = 1e-14;
/// A threshold this small is lost in the rounding of the gradients, and makes no knot.
const DROWNED: f64 = 1e-14;

/// The knots found so far, as L1 levels with standardised slopes.
struct Knots {
    knots: Vec<(f64, Vec<(usize, f64)>)>,
    events: Vec<Event>,
    /// The first knot after which some may be missing, because LARS went round in circles.
    lost_from: usize,
}

impl Problem<'_> {
    /// Every knot of the path from λ_max down to 0, for the penalty `λ·|β| + ½·ridge·β²` (times each
    /// column's factor and scale), and the order in which variables enter and leave. Between knots
    /// the solution is linear in λ.
    ///
    /// It always uses LARS; `options.solver` only lends its `use_gram`.
    ///
    /// # Errors
    /// For any problem but that of one Gaussian response without groups; on a bad argument, a lack of memory, or an interruption.
    pub fn lars_path(&self, ridge: f64, options: &Options) -> Result<(Path, Vec<Event>)> {
        require(
            ridge >= 0.0 && ridge.is_finite(),
            "ridge",
            ridge,
            "it must be finite and not negative",
        )?;
        options.check()?;
        let context = self.runtime().start();
        let null = self.null_model(&context)?;
        let solver = Solver::Lars { use_gram: options.solver.use_gram() };
        let mut restricted = Restricted::new(&self.objective, solver, &context)?;
        restricted.admit_all()?;
        let start = null.start(&mut restricted, Level { l1: null.l1_max, l2: ridge })?;
        let (loss, set) = restricted.least_squares()?;
        let finish = |beta: &[f64], level| {
            let mut beta = beta.to_vec();
            zero_negligible(&set.terms, level, &mut beta);
            null.redundancy.shorten(set, &mut beta);
            let slopes = set.by_column(&beta);
            options.max_nonzero.is_none_or(|most| slopes.len() <= most).then_some(slopes)
        };
        let Knots { knots, events, lost_from } =
            Knots::follow(loss.quadratic(), set, start, finish)?;

        let mut screen = Screen::new(&self.objective, &null.gradient, null.l1_max);
        let (mut path, route) = (self.empty_path(1.0), Route::Lars(Form::Primal));
        for batch in knots.chunks(BATCH) {
            let attempt = |(l1, slopes): &(f64, Vec<(usize, f64)>)| {
                let beta = restricted.set.by_place(slopes.iter().copied());
                Attempt::new(
                    Point::without_gradient(Level { l1: *l1, l2: ridge }, beta),
                    Steps::default(),
                    route,
                )
            };
            let attempts: Vec<Attempt> = batch.iter().map(attempt).collect();
            let verdicts = restricted.certify(&attempts, &mut screen, options.eps, options.eps)?;
            for ((lambda, slopes), verdict) in batch.iter().cloned().zip(verdicts) {
                let segments = usize::from(!path.is_empty());
                let steps = Steps { outer: segments, inner: segments };
                let status = if path.len() < lost_from {
                    verdict.status(options.eps, false)
                } else {
                    Status::Stalled
                };
                let predictors = self.original(slopes);
                path.push(Solution { lambda, predictors, verdict, status, steps, route })?;
            }
        }
        Ok((path, events))
    }
}

impl Knots {
    /// Follows the path from `point` down to 0, or until `finish` declines a knot's slopes.
    fn follow(
        quadratic: Quadratic,
        set: &WorkingSet,
        mut point: Point,
        finish: impl Fn(&[f64], Level) -> Option<Vec<(usize, f64)>>,
    ) -> Result<Self> {
        let top = point.level;
        let first = finish(&point.beta, top).map(|slopes| (top.l1, slopes));
        let mut this =
            Self { knots: Vec::from_iter(first), events: Vec::new(), lost_from: usize::MAX };
        let largest_threshold = set.terms.iter().map(|term| term.l1).fold(0.0, f64::max);
        let (mut lars, mut is_full) = (Lars::new(), this.knots.is_empty());

        while point.level.l1 > 0.0 && !is_full {
            let from = point.level;
            let is_last = from.l1 * largest_threshold <= LAST_LEG_FROM;
            let to = Level { l1: if is_last { 0.0 } else { from.l1 * LEG_RATIO }, ..from };
            let observe = |Turn { remaining, place, enters }, beta: &[f64]| {
                let l1 = to.l1 + remaining * (from.l1 - to.l1);
                if l1 * largest_threshold <= DROWNED {
                    return ControlFlow::Continue(());
                }
                if this.knots.last().is_some_and(|knot| knot.0 - l1 > TIE * from.l1) {
                    let Some(slopes) = finish(beta, top) else {
                        is_full = true;
                        return ControlFlow::Break(());
                    };
                    this.knots.push((l1, slopes));
                    quadratic.hessian.context.count_solved();
                }
                this.events.push(Event {
                    knot: this.knots.len() - 1,
                    column: set.ids()[place],
                    enters,
                });
                ControlFlow::Continue(())
            };
            point.refresh(quadratic)?;
            let (from_terms, to_terms) = (at_level(&set.terms, from), at_level(&set.terms, to));
            let end = lars.leg(quadratic.hessian, &from_terms, &to_terms, &point, observe)?;
            if !end.arrived {
                this.lost_from = this.lost_from.min(this.knots.len());
            }
            point = Point::without_gradient(to, end.beta);
        }
        if !is_full && top.l1 > 0.0 {
            this.knots.extend(finish(&point.beta, top).map(|slopes| (0.0, slopes)));
        }
        Ok(this)
    }
}
