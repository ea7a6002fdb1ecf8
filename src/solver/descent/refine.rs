//! A batch of λ in lanes: an exact gradient, sweeps, and so on until every lane is solved. For
//! squared error that is iterative refinement, and for other losses it is proximal Newton.

use super::WHAT;
use super::model::{Curvature, LaneModel, Scratch, Start};
use super::survey::{Scope, survey};
use super::sweeps::MOST_SWEEPS;
use crate::certificate::Judge;
use crate::error::Result;
use crate::linalg::Lanes;
use crate::runtime::Context;
use crate::runtime::memory::zeros;
use crate::solver::Steps;
use crate::solver::costs::Extent;

/// Rounds without a new lowest error, after which the problem is taken to be too ill-conditioned.
/// One that used all its sweeps counts for half of them.
const PATIENCE: usize = 4;
/// Below this KKT error, rounds leave out the slopes whose gradient is under this share of its
/// threshold. The last round looks at all again.
const SETTLING: f64 = 0.5;
const NEAR_THRESHOLD: f64 = 0.75;

/// A round that would end within this factor of the tolerance goes all the way.
const LAST_STRETCH: f64 = 10.0;

/// A loss, at one point in each lane.
pub(crate) trait LaneLoss {
    /// Goes to `beta`, of which only these `slopes` have changed or are off 0; or else to a point on
    /// the way there, which it leaves in `beta`.
    fn move_to(&mut self, slopes: &[usize], beta: &mut [Lanes<f64>]) -> Result<()>;

    /// Minus the gradient in these `slopes`, which are in rising order.
    fn gradient(&self, slopes: &[usize], out: &mut [Lanes<f64>]) -> Result<()>;

    fn curvature(&self) -> Curvature<'_>;

    /// What knows the rounding of a lane's gradient, where its slopes' sizes have this sum.
    fn judge(&self, _lane: usize, size: f64) -> Judge {
        Judge::strict(&[size])
    }

    /// The share that a round should reduce a KKT error of this size to.
    fn reduction(&self, round: usize, error: f64) -> f64;
}

/// When to give up.
pub(crate) struct Limits<'l> {
    /// The most to spend, given the columns that prove active.
    pub budget: &'l dyn Fn(Extent) -> usize,
    pub max_rounds: usize,
}

pub(crate) struct Refined {
    /// The lanes up to the first that is not solved.
    pub solved: usize,
    pub steps: Steps,

    pub gradient: Vec<Lanes<f64>>,
}

/// Takes `beta` to the minimum of `loss` plus the model's penalty.
pub(crate) fn refine(
    model: &LaneModel,
    loss: &mut dyn LaneLoss,
    beta: &mut [Lanes<f64>],
    limits: Limits,
    scratch: &mut Scratch,
    context: &Context,
) -> Result<Refined> {
    let (whole, every) = (Scope::whole(model), (0..beta.len()).collect::<Vec<_>>());
    let (mut gradient, mut steps, mut spent) = (zeros(beta.len(), WHAT)?, Steps::default(), 0);
    let (mut lowest, mut stalled) = (f64::INFINITY, 0);
    let (mut near, mut looks_at_all) = (None::<(Scope, Vec<usize>)>, true);
    loss.move_to(&every, beta)?;
    loop {
        let (scope, slopes) = match near.as_ref().filter(|_| !looks_at_all) {
            Some((scope, slopes)) => (scope, slopes),
            None => (&whole, &every),
        };
        loss.gradient(slopes, &mut gradient)?;
        let survey = survey(model, loss, scope, beta, &gradient);
        let (worst, moving) = (survey.worst(), scope.moving(&survey, model.columns));
        let active = Extent::of(model.columns, &scope.pulled(&survey, f64::INFINITY).slopes());
        let gives_up = worst.is_infinite()
            || spent > (limits.budget)(active)
            || steps.outer == limits.max_rounds
            || stalled >= PATIENCE;
        if worst <= 1.0 || gives_up {
            if std::mem::replace(&mut looks_at_all, true) {
                let solved = survey.excess.0.iter().take_while(|&&excess| excess <= 1.0).count();
                return Ok(Refined { solved, steps, gradient });
            }
            if !gives_up {
                (lowest, stalled) = (f64::INFINITY, 0);
            }
            continue;
        }
        let reduction = loss.reduction(steps.outer, survey.error);
        let is_last = worst * reduction <= LAST_STRETCH;
        let reduction = if is_last { 0.0 } else { reduction };
        let narrower = (looks_at_all && survey.error < SETTLING)
            .then(|| scope.pulled(&survey, NEAR_THRESHOLD));

        let start = Start { moving: &moving, survey, beta, gradient: &gradient };
        let progress = model.improve(loss.curvature(), start, reduction, scratch, context)?;
        loss.move_to(&moving.slopes(), beta)?;

        steps += Steps { outer: 1, inner: progress.sweeps };
        spent += progress.cost;
        let effort = if progress.sweeps >= MOST_SWEEPS { PATIENCE / 2 } else { 1 };
        (lowest, stalled) = if worst < lowest { (worst, 0) } else { (lowest, stalled + effort) };
        if looks_at_all {
            near = narrower.map(|scope| {
                let slopes = scope.slopes();
                (scope, slopes)
            });
        }
        looks_at_all = near.is_none() || is_last;
    }
}
