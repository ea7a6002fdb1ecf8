//! Several responses, which share one Hessian and nothing else.

use pulp::Simd;

use super::operator::Operator;
use crate::linalg::Lanes;

type Single = Lanes<f32>;

/// An operator for each of K responses. Coordinate k is number `k / K` of operator `k % K`.
pub struct ByOutputs<O>(pub Vec<O>);

impl<O> ByOutputs<O> {
    #[inline(always)]
    fn split(&self, k: usize) -> (usize, usize) {
        let (k, outputs) = (k as u32, self.0.len() as u32);
        ((k % outputs) as usize, (k / outputs) as usize)
    }
}

impl<O: Operator> Operator for ByOutputs<O> {
    const COUPLES_BLOCKS: bool = false;

    fn run_of(&self, k: usize) -> usize {
        self.0[0].run_of(self.split(k).1)
    }

    #[inline(always)]
    fn diagonal(&self, k: usize) -> Single {
        self.0[0].diagonal(self.split(k).1)
    }

    fn cost(&self, k: usize) -> usize {
        self.0[0].cost(self.split(k).1)
    }

    #[inline(always)]
    fn product<S: Simd>(&mut self, simd: S, k: usize) -> Single {
        let (output, column) = self.split(k);
        self.0[output].product(simd, column)
    }

    #[inline(always)]
    fn add<S: Simd>(&mut self, simd: S, k: usize, change: Single) {
        let (output, column) = self.split(k);
        self.0[output].add(simd, column, change);
    }

    #[inline(always)]
    fn clear(&mut self) {
        self.0.iter_mut().for_each(O::clear);
    }

    #[inline(always)]
    fn energy<S: Simd>(&mut self, simd: S) -> Single {
        let mut sum = Single::default();
        for operator in &mut self.0 {
            sum = sum.plus(simd, operator.energy(simd));
        }
        sum
    }
}
