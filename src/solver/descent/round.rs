//! One round: the operator that suits the columns and the curvature, the sweeps, and their steps.

use std::array::from_fn;
use std::ops::Range;

use pulp::Simd;

use super::by_classes::by_classes;
use super::by_gram::{ByGram, SparseGram};
use super::by_outputs::ByOutputs;
use super::grouped::join_blocks;
use super::model::{Curvature, LaneModel, Start};
use super::operator::{ByRows, Operator, RowWeights, Uniform, Weighted, row_weights};
use super::panels::{Classes, OneOutput, by_panels, narrowed};
use super::set_up::set_up;
use super::shifts::whole_columns;
use super::sweeps::Sweeps;
use crate::error::Result;
use crate::linalg::anderson::Anderson;
use crate::linalg::kernels::{arch, vectorized};
use crate::linalg::{CentredDense, CentredSparse, LANES, Lanes};
use crate::penalty::clamp;
use crate::runtime::Context;

/// All that the sweeps need, but for an operator.
pub(super) struct Descent<'d> {
    pub model: &'d LaneModel<'d>,
    pub start: Start<'d>,
    /// The slopes that each coordinate stands for, and the coordinates of each block.
    pub twins: Vec<&'d [usize]>,
    pub spans: &'d [Range<usize>],
    pub has_classes: bool,
    pub reduction: f64,
    pub orders: usize,
    pub anderson: &'d mut Anderson,
    pub context: &'d Context,
}

impl Descent<'_> {
    /// Sweeps over the slopes `places` of dense columns, which it copies to `copy`.
    pub fn on_dense(
        self,
        z: CentredDense,
        places: &[usize],
        curvature: Curvature,
        copy: &mut Vec<f32>,
    ) -> Result<usize> {
        let (spans, context, outputs) = (self.spans, self.context, self.model.columns.outputs());
        let at = self.columns_of(places);
        let columns = narrowed(z, &at, copy, context)?;
        match curvature {
            Curvature::Uniform if outputs > 1 => {
                let operator = by_panels(columns, &[], OneOutput::new(z, &at, None)?, context)?;
                self.run(ByOutputs(vec![operator; outputs]), Lanes::splat(1.0))
            }
            Curvature::Uniform => self.run(
                by_panels(columns, spans, OneOutput::new(z, &at, None)?, context)?,
                Lanes::splat(1.0),
            ),
            Curvature::Rows(exact) => {
                let weights = row_weights(exact, z.unit)?;
                let fits = OneOutput::new(z, &at, Some(&weights.rows))?;
                self.run(by_panels(columns, spans, fits, context)?, weights.mean)
            }
            Curvature::Classes(probabilities, scale) => {
                let fits = Classes::new(places, z.unit.len(), probabilities)?;
                self.run(by_panels(columns, spans, fits, context)?, Lanes::splat(scale))
            }
        }
    }

    /// The same on sparse columns, which may have a `gram` matrix for squared error.
    pub fn on_sparse(
        self,
        z: CentredSparse,
        places: &[usize],
        curvature: Curvature,
        gram: Option<&SparseGram>,
    ) -> Result<usize> {
        let (at, outputs, one) =
            (self.columns_of(places), self.model.columns.outputs(), Lanes::splat(1.0));
        let by_rows = || ByRows::new(z, &at, Uniform::new(z, &at));
        match (curvature, gram) {
            (Curvature::Uniform, _) if outputs > 1 => {
                self.run(ByOutputs((0..outputs).map(|_| by_rows()).collect::<Result<_>>()?), one)
            }
            (Curvature::Uniform, Some(gram)) => self.run(ByGram::new(z, gram, places)?, one),
            (Curvature::Uniform, None) => self.run(by_rows()?, one),
            (Curvature::Rows(exact), _) => {
                let weights = row_weights(exact, z.unit)?;
                let mean = weights.mean;
                self.run(ByRows::new(z, places, weighted(z, places, exact, weights)?)?, mean)
            }
            (Curvature::Classes(probabilities, scale), _) => {
                self.run(by_classes(z, places, probabilities)?, Lanes::splat(scale))
            }
        }
    }

    /// The column of each of these slopes; once for all responses, which share an operator's numbers.
    fn columns_of(&self, places: &[usize]) -> Vec<usize> {
        let outputs = self.model.columns.outputs();
        places
            .iter()
            .step_by(if self.has_classes { 1 } else { outputs })
            .map(|k| k / outputs)
            .collect()
    }

    /// Sweeps with `operator`, which is H over `mean_curvature`. Returns the number of sweeps.
    fn run(mut self, mut operator: impl Operator, mean_curvature: Lanes<f64>) -> Result<usize> {
        // In these units the largest violation is 1, and so is a typical curvature. A lane with no
        // violation has nothing to scale.
        let gradient_unit =
            self.start.survey.largest.0.map(|v| if v > 0.0 { v } else { f64::EPSILON });
        let units = Units {
            per_gradient: gradient_unit.map(f64::recip),
            per_slope: from_fn(|lane| mean_curvature.0[lane] / gradient_unit[lane]),
            per_curvature: mean_curvature.0.map(f64::recip),
        };
        let mut sweeps = set_up(&mut self, &operator, &units)?;
        if !self.spans.is_empty() {
            join_blocks(&mut operator, &units, &self, &mut sweeps)?;
        }
        if self.has_classes && sweeps.bounds.is_empty() {
            let singles =
                &self.twins[..self.spans.first().map_or(self.twins.len(), |span| span.start)];
            let places: Vec<usize> = singles.iter().map(|twins| twins[0]).collect();
            sweeps.shifts = whole_columns(&places, self.model.columns.outputs());
            sweeps.shifts.retain(|column| !self.model.terms[places[column[0]]].is_unpenalised());
        }
        let (steps, count) = sweeps.run(operator, self.orders, self.anderson, self.context)?;
        vectorized(
            #[inline(always)]
            || self.take_steps(&sweeps, &steps, &units),
        );
        Ok(count)
    }

    /// Adds the steps to the slopes. One that reached 0 or a bound lands on it exactly.
    #[inline(always)]
    fn take_steps(&mut self, sweeps: &Sweeps, steps: &[Lanes<f32>], units: &Units) {
        let Self { model, start, twins, .. } = self;
        let slope_unit = units.per_slope.map(f64::recip);
        for (k, (group, step)) in twins.iter().zip(steps).enumerate() {
            let (term, per_copy) = (model.terms[group[0]], (group.len() as f64).recip());
            let (mut beta, step) = (start.beta[group[0]], step.0.map(f64::from));
            let kink = sweeps.coordinates[k].kink.0.map(f64::from);
            for lane in 0..LANES {
                let moved = beta.0[lane] + step[lane] * slope_unit[lane] * per_copy;
                let moved = if step[lane] == kink[lane] { 0.0 } else { moved };
                beta.0[lane] = clamp(moved, term.lower, term.upper);
            }
            for (ends, bound) in
                sweeps.bounds.get(k).into_iter().flatten().zip([term.lower, term.upper])
            {
                let reached =
                    |lane: usize| step[lane] == f64::from(ends.0[lane]) && bound.is_finite();
                beta = Lanes::from_fn(|lane| if reached(lane) { bound } else { beta.0[lane] });
            }
            group.iter().for_each(|&k| start.beta[k] = beta);
        }
    }
}

/// What takes each lane's numbers into the range of single precision.
pub(super) struct Units {
    pub per_gradient: [f64; LANES],
    pub per_slope: [f64; LANES],
    pub per_curvature: [f64; LANES],
}

#[pulp::with_simd(weighted = arch())]
#[inline(always)]
fn weighted_with<'a, S: Simd>(
    simd: S,
    z: CentredSparse<'a>,
    places: &'a [usize],
    exact: &'a [Lanes<f64>],
    weights: RowWeights,
) -> Result<Weighted> {
    Weighted::new(simd, z, places, exact, weights)
}
