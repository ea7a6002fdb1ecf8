use std::array::from_fn;

use faer::linalg::solvers::Solve;
use faer::{Col, Mat, Side};
use rand::{RngExt, SeedableRng, rngs::StdRng};

use super::{Curvature, LaneLoss, LaneModel, Limits, Scratch, refine};
use crate::error::Result;
use crate::linalg::{CentredDense, CentredSparse, LANES, LaneColumns, Lanes, Matrix};
use crate::penalty::{Blocks, Level, Term};
use crate::runtime::Runtime;

const ROWS: usize = 90;
const COLUMNS: usize = 41;

/// Unpenalised, bounded, pinned and ordinary columns, of which the last two are twins.
fn terms(rng: &mut StdRng) -> Vec<Term> {
    let plain = Term { l1: 1.0, l2: 1.0, lower: f64::NEG_INFINITY, upper: f64::INFINITY };
    let term = |j| match j {
        0 | 1 => Term { l1: 0.0, l2: 0.0, ..plain },
        2 => Term::pinned(0.0),
        3..12 => Term { lower: 0.0, upper: 0.05, ..plain },
        12..20 => Term { l1: rng.random_range(0.2..3.0), lower: -0.02, ..plain },
        _ => plain,
    };
    (0..COLUMNS).map(term).collect()
}

/// `Sᵀ diag(h) S`, less what an intercept with column `unit` explains.
fn hessian(s: &Mat<f64>, unit: Option<&Col<f64>>, h: &Col<f64>) -> Mat<f64> {
    let weighted = s.transpose() * h.as_diagonal();
    let Some(unit) = unit else { return weighted * s };
    let (cross, total) = (&weighted * unit, unit.transpose() * h.as_diagonal() * unit);
    weighted * s - &cross * cross.transpose() / total
}

/// The minimum of `½ βᵀHβ − cᵀβ + penalty`, if it has the signs and resting slopes of `beta`.
fn dense_solve(hessian: &Mat<f64>, linear: &Col<f64>, terms: &[Term], beta: &Col<f64>) -> Col<f64> {
    let free = |j: usize| terms[j].is_free(beta[j]);
    let resting = hessian * Col::from_fn(COLUMNS, |j| if free(j) { 0.0 } else { beta[j] });
    let matrix = Mat::from_fn(COLUMNS, COLUMNS, |i, j| match (free(i) && free(j), i == j) {
        (true, true) => hessian[(i, j)] + terms[j].l2,
        (true, false) => hessian[(i, j)],
        (false, diagonal) => f64::from(diagonal),
    });
    let rhs = |j: usize| linear[j] - resting[j] - terms[j].l1 * beta[j].signum();
    let rhs = Col::from_fn(COLUMNS, |j| if free(j) { rhs(j) } else { beta[j] });
    matrix.llt(Side::Lower).unwrap().solve(rhs)
}

/// A quadratic in each lane, as a dense matrix and a vector.
struct Explicit<'e> {
    hessians: &'e [Mat<f64>; LANES],
    linears: &'e [Col<f64>; LANES],
    weights: Option<&'e [Lanes<f64>]>,
    beta: Vec<Lanes<f64>>,
}

fn lane_of(beta: &[Lanes<f64>], lane: usize) -> Col<f64> {
    Col::from_fn(COLUMNS, |j| beta[j].0[lane])
}

impl LaneLoss for Explicit<'_> {
    fn move_to(&mut self, _: &[usize], beta: &mut [Lanes<f64>]) -> Result<()> {
        self.beta = beta.to_vec();
        Ok(())
    }

    fn gradient(&self, slopes: &[usize], out: &mut [Lanes<f64>]) -> Result<()> {
        for lane in 0..LANES {
            let gradient = &self.linears[lane] - &self.hessians[lane] * lane_of(&self.beta, lane);
            slopes.iter().for_each(|&k| out[k].0[lane] = gradient[k]);
        }
        Ok(())
    }

    fn curvature(&self) -> Curvature<'_> {
        self.weights.map_or(Curvature::Uniform, Curvature::Rows)
    }

    fn reduction(&self, _: usize, _: f64) -> f64 {
        1e-3
    }
}

fn check(is_dense: bool, centred: bool, weight_scale: Option<f64>, seed: u64) {
    let mut rng = StdRng::seed_from_u64(seed);
    let unit = Col::from_fn(ROWS, |_| rng.random_range(0.5..1.5));
    let unit = &unit / unit.norm_l2();
    let mut entry = |_, _| if rng.random_bool(0.15) { rng.random_range(0.1..1.0) } else { 0.0 };
    let raw = Mat::from_fn(ROWS, COLUMNS - 1, &mut entry);
    let intercept = centred.then_some(&unit);
    let lengths = hessian(&raw, intercept, &Col::ones(ROWS));
    let s = Mat::from_fn(ROWS, COLUMNS, |i, j| {
        let j = j.min(COLUMNS - 2);
        raw[(i, j)] / lengths[(j, j)].sqrt()
    });
    let (mut starts, mut rows, mut values) = (vec![0], Vec::new(), Vec::new());
    for column in s.col_iter() {
        rows.extend((0..ROWS as u32).filter(|&i| column[i as usize] != 0.0));
        values.extend(column.iter().filter(|&&value| value != 0.0));
        starts.push(rows.len());
    }
    let shifts: Vec<f64> =
        s.col_iter().map(|c| f64::from(centred) * (c.transpose() * &unit)).collect();
    let unit_values: Vec<f64> = unit.iter().copied().collect();
    let (starts, rows, values, shifts) = (&starts, &rows, &values, &shifts);
    let columns = CentredSparse { starts, rows, values, unit: &unit_values, shifts, centred };

    let scale = weight_scale.unwrap_or(1.0);
    let mut weight =
        |_| weight_scale.map_or(1.0, |scale| scale * rng.random_range(-5.0..0f64).exp());
    let weights: Vec<Lanes<f64>> = (0..ROWS).map(|_| Lanes::from_fn(&mut weight)).collect();
    let hessians: [_; LANES] =
        from_fn(|lane| hessian(&s, intercept, &Col::from_fn(ROWS, |i| weights[i].0[lane])));
    let truth = Col::from_fn(COLUMNS, |_| rng.random_range(-0.3..0.3));
    let linears = hessians.each_ref().map(|hessian| hessian * &truth);
    let levels = from_fn(|lane| Level::new(0.7, 0.1 * scale * 0.6f64.powi(lane as i32)));
    let (terms, weights) = (&terms(&mut rng), weight_scale.map(|_| &weights[..]));
    let z = Mat::from_fn(ROWS, COLUMNS, |i, j| s[(i, j)] - unit[i] * shifts[j]);
    let matrix = &Matrix::copy_of(z.as_ref(), "").unwrap();
    let columns = match is_dense {
        true => LaneColumns::Dense(
            CentredDense { matrix, unit: &unit_values, centred, leads_with_unit: false },
            1,
        ),
        false => LaneColumns::Sparse(columns, 1),
    };
    let (blocks, eps) = (&Blocks::default(), [1e-8; LANES]);
    let model = LaneModel {
        columns,
        terms,
        blocks,
        levels,
        eps,
        intercepts: 0,
        least_threshold: 1.0,
        has_common_factor: Default::default(),
    };

    let (mut beta, mut scratch) = (vec![Lanes::default(); COLUMNS], Scratch::default());
    let mut loss = Explicit { hessians: &hessians, linears: &linears, weights, beta: Vec::new() };
    let (limits, context) =
        (Limits { budget: &|_| usize::MAX, max_rounds: 12 }, Runtime::default().start());
    let refined = refine(&model, &mut loss, &mut beta, limits, &mut scratch, &context).unwrap();
    assert_eq!(refined.solved, LANES, "each round should gain digits");
    for lane in 0..LANES {
        let terms: Vec<Term> = terms.iter().map(|term| term.at(levels[lane])).collect();
        let found = lane_of(&beta, lane);
        let exact = dense_solve(&hessians[lane], &linears[lane], &terms, &found);
        let gradient = &linears[lane] - &hessians[lane] * &exact;
        assert!(
            (0..COLUMNS).all(|j| terms[j].violation(exact[j], gradient[j]).abs() < 1e-12 * scale)
        );
        assert!((found - exact).norm_max() < 1e-5);
    }
}

#[test]
fn every_lane_reaches_the_minimum_that_a_dense_solve_finds() {
    for (seed, centred) in (0..8).zip([true, false].into_iter().cycle()) {
        let is_dense = seed >= 6;
        check(is_dense, centred, None, seed);
        [1e-3, 1.0, 50.0].into_iter().for_each(|scale| check(is_dense, centred, Some(scale), seed));
    }
}
