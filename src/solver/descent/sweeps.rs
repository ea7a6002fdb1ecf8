//! Accelerated coordinate descent on a step from given slopes, in single precision.
//!
//! Working on the step, against an exact gradient, leaves all of single precision's digits to what
//! is still unknown.

use std::ops::Range;

use bytemuck::Zeroable;
use pulp::Simd;

use super::WHAT;
use super::blocks::LaneBlock;
use super::operator::Operator;
use super::order::scramble;
use super::shifts::shift;
use crate::error::Result;
use crate::linalg::Lanes;
use crate::linalg::anderson::{Anderson, PERIOD};
use crate::linalg::kernels::arch;
use crate::runtime::Context;
use crate::runtime::memory::zeros;

type Single = Lanes<f32>;

/// Stands in for infinity: the product of two is still finite.
pub const FAR: f32 = 1e18;
/// Columns over this many times the mean length sit out every other sweep. On text they hold most
/// of the entries, while the slow directions lie among the rare words.
const LONG: usize = 2;
/// Stops between two counts of the entries visited.
const STRETCH: usize = 16;
/// An extrapolation may cost this share of the fall so far. Single precision cannot see much less,
/// and a step that briefly loses a little has usually found the way.
const TOLERATED_RISE: f32 = 1e-2;
/// Sweeps after which a new gradient is worth having anyway.
pub const MOST_SWEEPS: usize = 300;
/// Entries visited between two looks at Ctrl-C.
const ENTRIES_PER_CHECK: usize = 1 << 20;

/// One coordinate's objective, but for the Hessian, in terms of its step.
#[derive(Clone, Copy, Zeroable)]
pub struct Coordinate {
    /// The step that takes the slope to 0.
    pub kink: Single,
    /// Minus the derivative at step 0 of the piece above the kink, and of the piece below it.
    pub above: Single,
    pub below: Single,
    /// One over the second derivative, ridge included.
    pub inverse: Single,
}

/// Minimises `½ dᵀ(H + diag(ridges)) d` plus the coordinates' linear pieces, within the bounds.
#[derive(Default)]
pub struct Sweeps {
    pub coordinates: Vec<Coordinate>,
    pub ridges: Vec<Single>,
    /// The lowest and highest steps; empty if there are no bounds.
    pub bounds: Vec<[Single; 2]>,
    /// One over the move in one sweep at which a coordinate counts as settled.
    pub strictness: Vec<Single>,
    /// They cover the last coordinates, whose linear pieces are 0.
    pub blocks: Vec<LaneBlock>,
    /// Sets of other coordinates that change no fit if they move alike.
    pub shifts: Vec<Vec<usize>>,
}

impl Sweeps {
    /// The step, and the number of sweeps. The map that is accelerated is so many sweeps, each in its own
    /// order.
    pub fn run(
        &self,
        operator: impl Operator,
        orders: usize,
        anderson: &mut Anderson,
        context: &Context,
    ) -> Result<(Vec<Single>, usize)> {
        run(self, operator, orders, anderson, context)
    }

    /// The coordinates in no block. Each is a stop of a sweep, and so is each block after them.
    #[inline(always)]
    fn singles(&self) -> usize {
        self.blocks.first().map_or(self.coordinates.len(), |block| block.span.start)
    }

    #[inline(always)]
    fn span(&self, stop: usize) -> Range<usize> {
        match stop.checked_sub(self.singles()) {
            Some(block) => self.blocks[block].span.clone(),
            None => stop..stop + 1,
        }
    }

    /// Descends at each stop of `run` in turn.
    #[inline(always)]
    fn visit<S: Simd>(
        &self,
        simd: S,
        operator: &mut impl Operator,
        run: &[usize],
        steps: &mut [Single],
        room: &mut [Lanes<f64>],
    ) {
        let singles = self.singles();
        for &k in run {
            if k >= singles {
                self.blocks[k - singles].visit(simd, operator, &self.ridges, steps, room);
                continue;
            }
            let (Coordinate { kink, above, below, inverse }, old) = (self.coordinates[k], steps[k]);
            let others =
                old.times(simd, operator.diagonal(k)).minus(simd, operator.product(simd, k));
            // The soft threshold: the median of the kink and the two pieces' minima.
            let new = kink
                .max(simd, others.plus(simd, above).times(simd, inverse))
                .min(simd, others.plus(simd, below).times(simd, inverse));
            steps[k] = self.bounded(simd, k, new);
            operator.add(simd, k, steps[k].minus(simd, old));
        }
    }

    #[inline(always)]
    fn bounded<S: Simd>(&self, simd: S, k: usize, step: Single) -> Single {
        match self.bounds.get(k) {
            Some(&[lower, upper]) => step.max(simd, lower).min(simd, upper),
            None => step,
        }
    }

    /// `to`, held to the piece of coordinate k that `from` is on.
    #[inline(always)]
    fn held<S: Simd>(&self, simd: S, k: usize, from: Single, to: Single) -> Single {
        let kink = self.coordinates[k].kink;
        let not_above = to.min(simd, kink).where_above(simd, kink, from, kink);
        self.bounded(simd, k, to.max(simd, kink).where_above(simd, from, kink, not_above))
    }

    /// Whether a stop's slopes are 0 in every lane.
    #[inline(always)]
    fn rests(&self, stop: usize, steps: &[Single]) -> bool {
        let mut rests = true;
        for k in self.span(stop) {
            rests &= steps[k].equals(self.coordinates[k].kink);
        }
        rests
    }

    /// Twice the fall of the objective from step 0.
    #[inline(always)]
    fn gain<S: Simd>(&self, simd: S, operator: &mut impl Operator, steps: &[Single]) -> Single {
        let [zero, mut linear, mut ridge] = [Single::default(); 3];
        for ((coordinate, &weight), &step) in self.coordinates.iter().zip(&self.ridges).zip(steps) {
            let Coordinate { kink, above, below, .. } = *coordinate;
            let way_above = step.max(simd, kink).minus(simd, zero.max(simd, kink));
            let way_below = step.min(simd, kink).minus(simd, zero.min(simd, kink));
            linear =
                linear.plus(simd, above.times(simd, way_above).add_product(simd, below, way_below));
            ridge = ridge.add_product(simd, weight.times(simd, step), step);
        }
        for block in &self.blocks {
            linear = linear.plus(simd, block.fall(simd, &self.coordinates, steps));
        }
        linear.plus(simd, linear).minus(simd, ridge).minus(simd, operator.energy(simd))
    }

    #[inline(always)]
    fn is_settled<S: Simd>(&self, simd: S, moves: &[Single]) -> bool {
        let mut worst = Single::default();
        for (&moved, &strictness) in moves.iter().zip(&self.strictness) {
            worst = worst.max(simd, moved.abs(simd).times(simd, strictness));
        }
        worst.0.iter().all(|&worst| worst <= 1.0)
    }
}

/// The stops of so many sweeps, each in its own shuffled order.
fn schedule(
    sweeps: &Sweeps,
    operator: &impl Operator,
    costs: &[usize],
    orders: usize,
) -> Vec<usize> {
    let stops: Vec<usize> = (0..costs.len()).collect();
    let mean = costs.iter().sum::<usize>().div_ceil(costs.len().max(1));
    let run_of = |stop: usize| operator.run_of(sweeps.span(stop).start);
    let mut runs: Vec<&[usize]> = stops.chunk_by(|&a, &b| run_of(a) == run_of(b)).collect();
    let shuffled = |sweep: usize| {
        runs.sort_by_cached_key(|run| scramble((run[0] + (sweep << 24)) as u64));
        let longest = if sweep == 0 { usize::MAX } else { LONG * mean };
        runs.concat().into_iter().filter(move |&stop| costs[stop] <= longest)
    };
    (0..orders).flat_map(shuffled).collect()
}

#[pulp::with_simd(run = arch())]
#[inline(always)]
fn run_with<'a, S: Simd, O: Operator>(
    simd: S,
    sweeps: &'a Sweeps,
    operator: O,
    orders: usize,
    anderson: &'a mut Anderson,
    context: &'a Context,
) -> Result<(Vec<Single>, usize)> {
    let (mut operator, len) = (operator, sweeps.coordinates.len());
    let (singles, stops) = (sweeps.singles(), sweeps.singles() + sweeps.blocks.len());
    let cost = |stop| sweeps.span(stop).map(|k| operator.cost(k)).sum();
    let costs: Vec<usize> = (0..stops).map(cost).collect();
    let schedule = schedule(sweeps, &operator, &costs, orders);
    let mut room = zeros(sweeps.blocks.iter().map(|b| b.span.len()).max().unwrap_or(0), WHAT)?;
    anderson.restart(len)?;
    let (mut steps, mut input, mut safe) =
        (zeros(len, WHAT)?, zeros(len, WHAT)?, zeros(len, WHAT)?);
    let (mut least_gain, mut count, mut unchecked) = (Single::default(), 0, 0);
    let (mut awake, mut resting) = (Vec::new(), vec![false; stops]);
    loop {
        for turn in 0..PERIOD {
            // Coordinates at rest seldom move, and get one turn in each period.
            if turn == 1 {
                for (stop, rests) in resting.iter_mut().enumerate() {
                    *rests = sweeps.rests(stop, &steps);
                }
                awake.clone_from(&schedule);
                awake.retain(|&stop| !resting[stop]);
            }
            for column in &sweeps.shifts {
                shift(simd, sweeps, column, &mut steps);
            }
            let order = if turn == 0 { &schedule } else { &awake };
            for run in order.chunks(STRETCH) {
                sweeps.visit(simd, &mut operator, run, &mut steps, &mut room);
                unchecked += run.iter().map(|&k| costs[k]).sum::<usize>();
                if unchecked > ENTRIES_PER_CHECK {
                    context.check()?;
                    unchecked = 0;
                }
            }
            anderson.record(simd, &mut input, &steps)?;
            count += orders;
            if sweeps.is_settled(simd, anderson.displacement()) {
                return Ok((steps, count));
            }
        }
        // The safeguard: a lane that its last extrapolation left worse off, even after these
        // sweeps, goes back to before it, and on from there by plain descent.
        let gain = sweeps.gain(simd, &mut operator, &steps);
        for (safe, &step) in safe.iter_mut().zip(&steps) {
            *safe = step.where_above(simd, gain, least_gain, *safe);
        }
        if count >= MOST_SWEEPS {
            return Ok((safe, count));
        }
        anderson.extrapolate(simd, &mut steps);
        operator.clear();
        for block in &sweeps.blocks {
            block.hold(simd, &sweeps.coordinates, &safe, &mut steps);
        }
        for k in 0..len {
            let ahead =
                if k < singles { sweeps.held(simd, k, safe[k], steps[k]) } else { steps[k] };
            steps[k] = ahead.where_above(simd, gain, least_gain, safe[k]);
            input[k] = steps[k];
            if !steps[k].is_zero() {
                operator.add(simd, k, steps[k]);
            }
        }
        let tolerated = gain.times(simd, Lanes::splat(1.0 - TOLERATED_RISE));
        least_gain = tolerated.where_above(simd, tolerated, least_gain, least_gain);
    }
}
