//! The exact knots of the path in the L1 weight, which only LARS can give.

use std::ops::ControlFlow;

use crate::driver::BATCH;
use crate::error::{Result, require};
use crate::optimality::zero_negligible;
use crate::options::{Options, Solver};
use crate::penalty::Level;
use crate::problem::Problem;
use crate::screening::Screen;
use crate::solution::{Event, Path, Steps};
use crate::solver::{Lars, Method, Point, Task, Turn};
use crate::working_set::WorkingSet;

/// Turns closer together than this share of the whole path are one knot.
const TIE: f64 = 1e-14;

impl Problem<'_> {
    /// Every knot of the path from λ_max down to 0, for the penalty `λ·|β| + ½·ridge·β²` (times each
    /// column's factor and scale), and the order in which variables enter and leave. Between knots
    /// the solution is linear in λ.
    ///
    /// It always uses LARS; `options.solver` only lends its `use_gram`.
    ///
    /// # Errors
    /// On a bad argument, a lack of memory, or an interruption.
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
        let use_gram = options.solver.use_gram();
        let design = self.design_for(Solver::Lars { use_gram }, &context);
        let mut set = WorkingSet::new(self, design.as_ref(), use_gram, &context)?;
        set.admit_all()?;

        let level = |l1| Level { l1, l2: ridge };
        let start = null.point(&mut set, level(null.l1_max))?;
        let (from, to) = (set.terms(start.level), set.terms(level(0.0)));
        let sparse = |beta: &[f64]| {
            let mut beta = beta.to_vec();
            zero_negligible(set.unit_terms(), start.level, &mut beta);
            set.by_column(&beta).collect::<Vec<_>>()
        };
        let fits =
            |knot: &[(usize, f64)]| options.max_nonzero.is_none_or(|most| knot.len() <= most);
        let (mut knots, mut events) = (vec![(1.0, sparse(&start.beta))], Vec::new());
        let mut complete = null.l1_max > 0.0;
        let mut lars = Lars::new();

        let (beta, _) =
            lars.leg(&set, &from, &to, &start, |Turn { remaining, place, enters }, beta| {
                if remaining <= TIE {
                    return ControlFlow::Continue(());
                }
                if knots.last().is_some_and(|knot| knot.0 - remaining > TIE) {
                    let knot = sparse(beta);
                    if !fits(&knot) {
                        complete = false;
                        return ControlFlow::Break(());
                    }
                    knots.push((remaining, knot));
                    context.count_solved();
                }
                events.push(Event { knot: knots.len() - 1, column: set.ids()[place], enters });
                ControlFlow::Continue(())
            })?;
        if complete {
            let last = &Point::new(&set, level(0.0), beta)?;
            let task = Task::alone(&set, &to, last);
            knots.push((0.0, sparse(&lars.solve(&task)?.0.beta)));
        }
        knots.retain(|knot| fits(&knot.1));

        let mut screen = Screen::new(self, design.as_ref(), &null.gradient, null.l1_max);
        let mut path = Path::new(self.n_columns());
        for batch in knots.chunks(BATCH) {
            let point = |(remaining, slopes): &(f64, Vec<(usize, f64)>)| {
                Point::without_gradient(
                    level(remaining * null.l1_max),
                    set.by_place(slopes.iter().copied()),
                )
            };
            let points: Vec<Point> = batch.iter().map(point).collect();
            for (point, verdict) in points.iter().zip(screen.certify(&set, &points, options.eps)?) {
                let segments = usize::from(!path.lambdas.is_empty());
                let steps = Steps { outer: segments, inner: segments };
                path.push(
                    self,
                    point.level.l1,
                    set.by_column(&point.beta),
                    verdict,
                    options.eps,
                    steps,
                )?;
            }
        }
        Ok((path, events))
    }
}
