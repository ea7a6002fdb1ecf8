//! Conjugate gradients on the Newton system, with a factor of an earlier one as preconditioner.
//!
//! The factor is made again once the iterations that it would have saved have cost as much.

use std::ops::Range;

use faer::linalg::solvers::DenseSolveCore;
use faer::{Mat, MatMut, Side};

use super::system::{DAMPING, System};
use crate::error::{Error, Result};
use crate::linalg::kernels::axpy;
use crate::linalg::{Cholesky, conjugate_gradients, times_interleaved};
use crate::runtime::memory::require_room;

const ABSENT: usize = usize::MAX;
/// Multiply-adds in a factorisation that take as long as one in a product with a vector.
const BLOCKED_ADVANTAGE: usize = 4;
/// What it costs to set up one entry of a factor, and to carry one unknown through an iteration.
const ENTRY_COST: usize = 8;
const UNKNOWN_COST: usize = 40;
/// Iterations that are not held against a stale factor, and the most without any.
const FRESH_ITERATIONS: usize = 2;
const MOST_ITERATIONS: usize = 2000;
/// What the damping grows by, each time that rounding makes the matrix indefinite.
const DAMPING_GROWTH: f64 = 100.0;

#[derive(Default)]
pub struct Preconditioner {
    factor: Option<Factor>,
    /// The factor's row for each slope, and its number of rows.
    rows: Vec<usize>,
    len: usize,
    wasted: usize,
}

enum Factor {
    Whole(Cholesky),
    /// For K responses the system is `M ⊗ I` less one term per column, where M has a row per column
    /// and not per slope. Woodbury's identity then needs only the inverses of M and of one more such.
    Shared {
        inverse: Mat<f64>,
        radial_inverse: Mat<f64>,
        directions: Mat<f64>,
    },
}

impl Preconditioner {
    /// The Newton direction, and the iterations that it took.
    pub fn solve(&mut self, system: &System, tolerance: f64) -> Result<(Vec<f64>, usize)> {
        let (hessian, outputs) = (system.quadratic.hessian, system.quadratic.outputs().max(1));
        let side = system.places.len() / outputs;
        let iteration = outputs * (hessian.product_cost(side) + self.len.pow(2) / outputs.pow(2))
            + UNKNOWN_COST * system.places.len();
        let building =
            if hessian.gram().is_some() { 0 } else { hessian.product_cost(side) * side / 4 };
        let factoring = side.saturating_pow(3) / if outputs > 1 { 1 } else { 6 };
        let price = ((building + factoring) / BLOCKED_ADVANTAGE + ENTRY_COST * side * side)
            / iteration.max(1);
        let can_factor = hessian.has_blocks() && hessian.context.affords(side, side);

        // Such a factor makes the iterations of later solves dearer by more than it makes them fewer.
        if hessian.gram().is_none() && side.saturating_pow(2) > hessian.product_cost(side) {
            self.wasted = 0;
        }

        let mut iterations = 0;
        if !can_factor || self.wasted + FRESH_ITERATIONS < price {
            let most =
                if can_factor { price + FRESH_ITERATIONS - self.wasted } else { MOST_ITERATIONS };
            let (direction, count, converged) = self.iterate(system, tolerance, most)?;
            self.wasted += count.saturating_sub(FRESH_ITERATIONS);
            if converged || !can_factor {
                return Ok((direction, count));
            }
            iterations = count;
        }
        self.renew(system)?;
        let (direction, count, _) = self.iterate(system, tolerance, FRESH_ITERATIONS)?;
        Ok((direction, iterations + count))
    }

    fn iterate(
        &self,
        system: &System,
        tolerance: f64,
        most: usize,
    ) -> Result<(Vec<f64>, usize, bool)> {
        let row = |i: usize| self.rows.get(system.places[i]).copied().unwrap_or(ABSENT);
        let (known, new): (Vec<Range<usize>>, Vec<_>) =
            system.spans.iter().cloned().partition(|span| row(span.start) != ABSENT);
        let known: Vec<(usize, usize)> = known.into_iter().flatten().map(|i| (i, row(i))).collect();
        let precondition = |vector: &mut [f64]| {
            new.iter().for_each(|span| system.solve_alone(span.clone(), vector));
            if let Some(factor) = &self.factor {
                let mut gathered = vec![0.0; self.len];
                known.iter().for_each(|&(i, row)| gathered[row] = vector[i]);
                factor.solve(&mut gathered);
                known.iter().for_each(|&(i, row)| vector[i] = gathered[row]);
            }
        };
        let apply = |vector: &[f64], _: &[f64], out: &mut [f64]| system.apply(vector, out);
        let outcome =
            conjugate_gradients(&system.violations, tolerance, most, precondition, apply)?;
        Ok((outcome.solution, outcome.iterations, outcome.converged))
    }

    fn renew(&mut self, system: &System) -> Result<()> {
        *self = Self {
            rows: vec![ABSENT; system.quadratic.len()],
            len: system.places.len(),
            ..Self::default()
        };
        system.places.iter().enumerate().for_each(|(row, &k)| self.rows[k] = row);
        let mut damping = 0.0;
        while self.factor.is_none() {
            if damping > 1.0 {
                return Err(Error::Invalid(
                    "the scales within a group are too far apart for float64".into(),
                ));
            }
            self.factor = if system.quadratic.outputs() > 1 {
                Factor::shared(system, damping)?
            } else {
                Factor::whole(system, damping)?
            };
            damping = DAMPING_GROWTH * damping.max(DAMPING);
        }
        Ok(())
    }
}

impl Factor {
    fn whole(system: &System, damping: f64) -> Result<Option<Self>> {
        let System { quadratic, places, spans, ridges, stiffness, directions, .. } = system;
        let fill = |rows: Range<usize>, columns: Range<usize>, mut out: MatMut<f64>| {
            quadratic.hessian.block(
                &places[rows.clone()],
                &places[columns.clone()],
                out.as_mut(),
            )?;
            let within = |span: &Range<usize>, part: &Range<usize>| {
                span.start.max(part.start)..span.end.min(part.end)
            };
            for span in spans {
                for (i, j) in
                    within(span, &columns).flat_map(|j| within(span, &rows).map(move |i| (i, j)))
                {
                    let turning =
                        f64::from(i == j) * (1.0 + damping) - directions[i] * directions[j];
                    let ridge = if i == j { ridges[i] + damping } else { 0.0 };
                    out[(i - rows.start, j - columns.start)] +=
                        ridge + stiffness[i] * turning * stiffness[j];
                }
            }
            Ok(())
        };
        let mut factor = Cholesky::new()?;
        Ok(factor
            .append(places.len(), fill, &quadratic.hessian.context)?
            .then_some(Self::Whole(factor)))
    }

    /// The system must have each column's slopes side by side.
    fn shared(system: &System, damping: f64) -> Result<Option<Self>> {
        let (hessian, outputs) = (system.quadratic.hessian, system.quadratic.outputs());
        let columns: Vec<usize> =
            system.places.iter().step_by(outputs).map(|k| k / outputs).collect();
        let side = columns.len();
        require_room(5 * side * side, "a Cholesky factor")?;
        let mut matrix = Mat::zeros(side, side);
        hessian.block(&columns, &columns, matrix.as_mut())?;
        let first = |values: &[f64], j: usize| values[j * outputs];
        (0..side).for_each(|j| {
            matrix[(j, j)] +=
                first(&system.ridges, j) + first(&system.stiffness, j).powi(2) + damping
        });
        let directions = Mat::from_fn(outputs, side, |k, j| {
            system.directions[j * outputs + k] * first(&system.stiffness, j)
        });
        hessian.context.detach(2 * side.saturating_pow(3), move || {
            let inverse = matrix.llt(Side::Lower).ok()?.inverse();
            let mut radial = directions.transpose() * &directions;
            faer::zip!(&mut radial, &inverse)
                .for_each(|faer::unzip!(entry, inverse)| *entry *= -inverse);
            (0..side).for_each(|j| radial[(j, j)] += 1.0 + damping);
            let radial_inverse = radial.llt(Side::Lower).ok()?.inverse();
            Some(Self::Shared { inverse, radial_inverse, directions })
        })
    }

    fn solve(&self, vector: &mut [f64]) {
        let (inverse, radial_inverse, directions) = match self {
            Self::Whole(factor) => return factor.solve(vector),
            Self::Shared { inverse, radial_inverse, directions } => {
                (inverse, radial_inverse, directions)
            }
        };
        let (outputs, side) = directions.shape();
        let first = times_interleaved(inverse.as_ref(), vector, outputs);
        let along = |j: usize| {
            (0..outputs).map(|k| directions[(k, j)] * first[j * outputs + k]).sum::<f64>()
        };
        let radial = radial_inverse * faer::Col::from_fn(side, along);
        for (j, part) in vector.chunks_mut(outputs).enumerate() {
            part.iter_mut().zip(directions.col(j).iter()).for_each(|(out, u)| *out = u * radial[j]);
        }
        let second = times_interleaved(inverse.as_ref(), vector, outputs);
        vector.copy_from_slice(&second);
        axpy(1.0, &first, vector);
    }
}
