//! The order in which a path visits its λ: downwards, in short steps, with warm starts attached.

use std::collections::VecDeque;

use super::Start;
use crate::error::{Along, Error, FINITE, Result, require};
use crate::problem::Problem;
use crate::solver::{Stage, Steps};

/// The most values of λ in one path.
pub const MAX_LAMBDAS: usize = 100_000;
/// A longer fall in λ is cut into steps of this ratio, which keeps screening sharp and starts warm.
const LONGEST_STEP: f64 = 0.5;
/// Past this many, steps grow instead: a fall by 1e12 already takes the thresholds to rounding.
const MOST_WAYPOINTS: f64 = 40.0;
/// Emptying a guess with more slopes per row than this, or larger ones, takes longer than starting afresh.
const FULLEST_GUESS: usize = 2;
const LARGEST_GUESS: f64 = 1e8;

/// A λ to solve.
pub(crate) struct Stop {
    pub lambda: f64,
    /// Its index among the user's λ; `None` for a waypoint.
    pub wanted: Option<usize>,
    /// Standardised `(column, slope)` pairs to start from.
    pub guess: Option<Vec<(usize, f64)>>,
    pub stage: Stage,
    pub steps: Steps,
}

pub(crate) fn check_lambdas(lambdas: &[f64]) -> Result<()> {
    if !(1..=MAX_LAMBDAS).contains(&lambdas.len()) {
        return Err(Error::Invalid(format!(
            "lambdas has {} values, but must have 1 to {MAX_LAMBDAS}",
            lambdas.len()
        )));
    }
    let allowed = |&lambda: &f64| {
        require(
            lambda >= 0.0 && lambda.is_finite(),
            "lambdas",
            lambda,
            "each must be finite and not negative",
        )
    };
    lambdas.iter().try_for_each(allowed)
}

pub(crate) fn check_start(start: Start, problem: &Problem) -> Result<()> {
    match start {
        Start::Slopes(slopes) => Along::Columns(problem.n_columns() * problem.n_outputs()).check(
            "start",
            slopes,
            f64::is_finite,
            FINITE,
        ),
        Start::Solutions(lambdas, models) if lambdas.len() == models.len() => {
            problem.check_models("start", models)
        }
        Start::Solutions(..) => {
            Err(Error::Invalid("start must have one lambda for each of its solutions".into()))
        }
    }
}

/// The stops for `lambdas`, from the null model at `lambda_max` on.
pub(crate) fn schedule(
    problem: &Problem,
    lambdas: &[f64],
    lambda_max: f64,
    start: Option<Start>,
) -> VecDeque<Stop> {
    let stop = |lambda, wanted, guess| Stop {
        lambda,
        wanted,
        guess,
        stage: Stage::First,
        steps: Steps::default(),
    };
    let mut order: Vec<usize> = (0..lambdas.len()).collect();
    order.sort_by(|&a, &b| lambdas[b].total_cmp(&lambdas[a]));

    let mut stops = VecDeque::with_capacity(lambdas.len());
    let mut previous = lambda_max;
    for index in order {
        let lambda = lambdas[index];
        let guess = start.and_then(|start| guess(problem, start, lambda, previous, lambda_max));
        let fall = (lambda / previous).ln();
        if guess.is_none() && fall.is_finite() && fall < 0.0 {
            let parts = (fall / LONGEST_STEP.ln()).ceil().min(MOST_WAYPOINTS);
            stops.extend(
                (1..parts as usize)
                    .map(|k| stop(previous * (fall * k as f64 / parts).exp(), None, None)),
            );
        }
        stops.push_back(stop(lambda, Some(index), guess));
        previous = previous.min(lambda);
    }
    stops
}

/// The part of `start` that is a better guess for `lambda` than the solution at `previous`.
fn guess(
    problem: &Problem,
    start: Start,
    lambda: f64,
    previous: f64,
    lambda_max: f64,
) -> Option<Vec<(usize, f64)>> {
    let distance = |other: f64| if other == lambda { 0.0 } else { (other / lambda).ln().abs() };
    let guess: Vec<(usize, f64)> = match start {
        _ if lambda >= lambda_max => return None,
        Start::Slopes(slopes) if previous == lambda_max => {
            let slopes = problem.standardised(slopes.iter().copied().enumerate());
            slopes.into_iter().chain(problem.objective.intercept_entries()).collect()
        }
        Start::Slopes(_) => return None,
        Start::Solutions(lambdas, models) => {
            let nearest = (0..lambdas.len())
                .min_by(|&a, &b| distance(lambdas[a]).total_cmp(&distance(lambdas[b])))?;
            (distance(lambdas[nearest]) < distance(previous))
                .then(|| problem.standardised_model(models, nearest))?
        }
    };
    let plausible = guess.len() <= FULLEST_GUESS * problem.n_rows() * problem.n_outputs()
        && guess.iter().all(|entry| entry.1.abs() < LARGEST_GUESS);
    plausible.then_some(guess)
}
