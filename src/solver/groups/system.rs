//! The Newton system on the active blocks.
//!
//! With `t = ‖l1∘β‖` and `u = l1∘β/t`, a block adds `S(I − uuᵀ)S` to the Hessian and the ridge,
//! where `S = diag(l1/√t)`: it resists turning, and not growing.

use std::ops::Range;

use crate::error::Result;
use crate::hessian::Quadratic;
use crate::penalty::Block;

/// The least ridge weight, which makes a singular system solvable.
pub const DAMPING: f64 = 1e-13;

/// A tiny block is stiff, and rounding in `I − uuᵀ` would outweigh that without this share of it too.
const TURNING_ROUNDING: f64 = 32.0 * f64::EPSILON;

pub struct System<'s> {
    pub quadratic: Quadratic<'s>,
    /// The slopes that move, block after block, and where each block lies among them.
    pub places: Vec<usize>,
    pub spans: Vec<Range<usize>>,
    pub violations: Vec<f64>,
    pub ridges: Vec<f64>,
    /// S and u; 0 where the penalty has no such part.
    pub stiffness: Vec<f64>,
    pub directions: Vec<f64>,
}

impl<'s> System<'s> {
    pub fn new(quadratic: Quadratic<'s>, active: &[Block], beta: &[f64], gradient: &[f64]) -> Self {
        let len = active.iter().map(|block| block.members.len()).sum();
        let [violations, ridges, stiffness, directions] = [(); 4].map(|()| Vec::with_capacity(len));
        let (places, spans) = (Vec::with_capacity(len), Vec::with_capacity(active.len()));
        let mut this = Self { quadratic, places, spans, violations, ridges, stiffness, directions };
        for block in active {
            let (length, start) = (block.length(beta), this.places.len());
            let turns = length > 0.0 && block.members.len() > 1;
            let per_root = if turns { length.sqrt().recip() } else { 0.0 };
            for (k, violation) in block.violations(beta, gradient, 0.0) {
                let term = block.term(k);
                this.places.push(k);
                this.violations.push(violation);
                let stiffness = term.l1 * per_root;
                this.ridges.push(term.l2.max(DAMPING + TURNING_ROUNDING * stiffness * stiffness));
                this.stiffness.push(stiffness);
                this.directions.push(if turns { term.l1 * beta[k] / length } else { 0.0 });
            }
            this.spans.push(start..this.places.len());
        }
        this
    }

    pub fn widest_block(&self) -> usize {
        self.spans.iter().map(Range::len).max().unwrap_or(1)
    }

    /// A vector on the system's slopes, as one on all.
    pub fn spread(&self, vector: &[f64]) -> Vec<f64> {
        let mut all = vec![0.0; self.quadratic.len()];
        self.places.iter().zip(vector).for_each(|(&k, &value)| all[k] = value);
        all
    }

    pub fn apply(&self, vector: &[f64], out: &mut [f64]) -> Result<()> {
        let product = self.quadratic.times(&self.spread(vector))?;
        for span in self.spans.iter().cloned() {
            let along: f64 =
                span.clone().map(|i| self.directions[i] * self.stiffness[i] * vector[i]).sum();
            for i in span {
                let turning = self.stiffness[i] * vector[i] - self.directions[i] * along;
                out[i] = product[self.places[i]]
                    + self.ridges[i] * vector[i]
                    + self.stiffness[i] * turning;
            }
        }
        self.quadratic.hessian.context.check()
    }

    /// Solves the system of one block as if the Hessian were the identity (Sherman and Morrison).
    pub fn solve_alone(&self, span: Range<usize>, vector: &mut [f64]) {
        let (mut along, mut left) = (0.0, 0.0);
        let diagonal = |i: usize| 1.0 + self.ridges[i] + self.stiffness[i].powi(2);
        for i in span.clone() {
            vector[i] /= diagonal(i);
            along += self.directions[i] * self.stiffness[i] * vector[i];
            left += self.directions[i].powi(2) * (1.0 + self.ridges[i]) / diagonal(i);
        }
        if left > 0.0 {
            span.for_each(|i| {
                vector[i] += self.directions[i] * self.stiffness[i] / diagonal(i) * (along / left)
            });
        }
    }
}
