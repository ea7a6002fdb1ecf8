//! Where the lanes of a batch start.

use crate::linalg::LANES;
use crate::penalty::{Blocks, Term};
use crate::solver::{Goal, Point, Trail};

/// Each lane's guess, or else the line through the last two solutions or guesses before it. Spare
/// lanes repeat the last goal.
pub(crate) fn starts(
    trail: &Trail,
    terms: &[Term],
    blocks: &Blocks,
    goals: &[Goal],
) -> Vec<Vec<f64>> {
    let (mut trail, mut starts) = (trail.clone(), Vec::new());
    for goal in goals {
        if let Some(guess) = &goal.guess {
            trail.push(Point::without_gradient(goal.level, guess.clone()));
        }
        starts.push(trail.extrapolate(terms, blocks, goal.level));
    }
    starts.resize(LANES, starts[goals.len() - 1].clone());
    starts
}
