//! Solutions along a path, and what they say of the next.

use std::borrow::Cow;

use crate::error::Result;
use crate::hessian::{Hessian, Quadratic};
use crate::penalty::{Blocks, Level, Term, held_to_pieces};

/// Two solutions say little about a λ that is more than this many of their steps away.
const MAX_AHEAD: f64 = 16.0;

/// Slopes on the working set, and the level that they were solved for.
#[derive(Clone)]
pub struct Point {
    pub level: Level,
    pub beta: Vec<f64>,
    /// `c − Hβ`, on as many of the first places as it is known for.
    pub gradient: Vec<f64>,
}

impl Point {
    pub fn new(quadratic: Quadratic, level: Level, beta: Vec<f64>) -> Result<Self> {
        let mut point = Self::without_gradient(level, beta);
        point.refresh(quadratic)?;
        Ok(point)
    }

    /// The slopes alone, for a point whose gradient may never be needed.
    pub fn without_gradient(level: Level, beta: Vec<f64>) -> Self {
        Self { level, beta, gradient: Vec::new() }
    }

    /// Completes the point, on a working set that may have grown.
    pub fn refresh(&mut self, quadratic: Quadratic) -> Result<()> {
        let (known, len) = (self.gradient.len(), quadratic.hessian.len());
        if known < len {
            self.beta.resize(len, 0.0);
            self.gradient.extend(quadratic.gradient_from(known, &self.beta)?);
        }
        Ok(())
    }
}

/// The last two solutions; at the start of a path, the same one twice.
#[derive(Clone)]
pub struct Trail {
    pub earlier: Point,
    pub last: Point,
}

impl Trail {
    pub fn new(start: Point) -> Self {
        Self { earlier: start.clone(), last: start }
    }

    pub fn push(&mut self, point: Point) {
        self.earlier = std::mem::replace(&mut self.last, point);
    }

    pub fn refresh(&mut self, quadratic: Quadratic) -> Result<()> {
        self.earlier.refresh(quadratic)?;
        self.last.refresh(quadratic)
    }

    /// How far `level` lies beyond the last point, in steps as long as the last one.
    fn steps_to(&self, level: Level) -> f64 {
        let [from, via, to] = [self.earlier.level, self.last.level, level].map(Level::lambda);
        Some((via - to) / (from - via))
            .filter(|ahead| (0.0..=MAX_AHEAD).contains(ahead))
            .unwrap_or(0.0)
    }

    /// The slopes at `level` on the line through the two points, each held to the piece that it is on.
    pub fn extrapolate(&self, unit_terms: &[Term], blocks: &Blocks, level: Level) -> Vec<f64> {
        let (ahead, mut last) = (self.steps_to(level), Cow::Borrowed(&self.last.beta[..]));
        if last.len() < unit_terms.len() {
            last.to_mut().resize(unit_terms.len(), 0.0);
        }
        let earlier = self.earlier.beta.iter().chain(std::iter::repeat(&0.0));
        let on_line = last.iter().zip(earlier).map(|(last, old)| last + ahead * (last - old));
        held_to_pieces(unit_terms, blocks, level, &last, &on_line.collect::<Vec<_>>())
    }

    /// `extrapolate`, with the gradient, from a trail that has been refreshed.
    pub fn predict(&self, hessian: &Hessian, unit_terms: &[Term], level: Level) -> Result<Point> {
        let Self { earlier, last } = self;
        let (beta, ahead) =
            (self.extrapolate(unit_terms, &Blocks::default(), level), self.steps_to(level));
        // The gradient follows the same line, but for the few slopes that were held back.
        let on_line = |new: f64, old: f64| new + ahead * (new - old);
        let mut gradient: Vec<f64> =
            last.gradient.iter().zip(&earlier.gradient).map(|(&g, &old)| on_line(g, old)).collect();
        let overshoots =
            (0..beta.len()).map(|k| (k, on_line(last.beta[k], earlier.beta[k]) - beta[k]));
        let (held, overshoots): (Vec<usize>, Vec<f64>) =
            overshoots.filter(|entry| entry.1 != 0.0).unzip();
        hessian.add_times(&held, &overshoots, &mut gradient)?;
        Ok(Point { level, beta, gradient })
    }
}
