//! Paths with many active slopes: that they are solved in lanes, and meet the KKT conditions.

use elnet_rs::{Csc, Data, Family, Options, Predictors, Problem, Route, Standardize, Status, Ties};
use ndarray::{Array1, Array2, Axis};
use rand::{RngExt, SeedableRng, rngs::StdRng};

const CLASSES: usize = 3;
const GROUP: usize = 6;

#[derive(Clone, Copy, Debug, PartialEq)]
enum Shape {
    Dense,
    /// Dense, with a factor that all columns have in common.
    Correlated,
    Sparse,
    /// Sparse, with a dummy for each level of a factor in each group.
    Factors,
}

/// A plain case has an intercept and standardises. Another has neither, but has weights with zeros,
/// unpenalised columns and, without groups, bounds.
#[derive(Clone, Copy, Debug)]
struct Case {
    family: Family,
    shape: Shape,
    has_groups: bool,
    responses: usize,
    is_plain: bool,
}

fn simulate(case: Case, n: usize, p: usize) -> (Array2<f64>, Array2<f64>) {
    let mut rng = StdRng::seed_from_u64(0);
    let common = Array1::from_shape_simple_fn(n, || rng.random_range(-1.0..1.0));
    let mut x = Array2::from_shape_fn((n, p), |(i, j)| match case.shape {
        Shape::Correlated => common[i] + rng.random_range(-1.0..1.0),
        Shape::Dense => rng.random_range(-1.0..1.5) * (1 + j % 2) as f64,
        Shape::Sparse if rng.random_bool(0.03) || j < GROUP => rng.random_range(0.5..2.0),
        _ => 0.0,
    });
    for (i, first) in (0..n).flat_map(|i| (0..p).step_by(GROUP).map(move |first| (i, first))) {
        if case.shape == Shape::Factors {
            x[(i, first + rng.random_range(0..GROUP))] = 1.0;
        }
    }
    let mut respond = |signal: f64| match case.family {
        Family::Gaussian => signal + rng.random::<f64>(),
        Family::Binomial => f64::from(signal + rng.random_range(-3.0..3.0) > 0.0),
        _ => ((signal + rng.random_range(0.0..3.0)) as usize).min(CLASSES - 1) as f64,
    };
    let y = Array2::from_shape_fn((n, case.responses), |(i, k)| respond(x[(i, 2 + k)] - x[(i, 9)]));
    (x, y)
}

/// The parts of a `Csc`.
fn compressed(x: &Array2<f64>) -> (Vec<usize>, Vec<usize>, Vec<f64>) {
    let (mut starts, mut rows, mut values) = (vec![0], Vec::new(), Vec::new());
    for column in x.columns() {
        rows.extend((0..x.nrows()).filter(|&i| column[i] != 0.0));
        values.extend(column.iter().filter(|&&value| value != 0.0));
        starts.push(rows.len());
    }
    (starts, rows, values)
}

/// y less its mean, for each output.
fn residuals(family: Family, y: &Array2<f64>, eta: Array2<f64>) -> Array2<f64> {
    let totals = eta.exp().sum_axis(Axis(1));
    Array2::from_shape_fn(eta.dim(), |(i, k)| match family {
        Family::Gaussian => y[(i, k)] - eta[(i, k)],
        Family::Binomial => y[(i, 0)] - totals[i] / (1.0 + totals[i]),
        Family::Poisson => y[(i, 0)] - totals[i],
        _ => f64::from(y[(i, 0)] == k as f64) - eta[(i, k)].exp() / totals[i],
    })
}

fn check(case: Case) {
    let Case { family, shape, has_groups, responses, is_plain } = case;
    // Dense columns are left to a factor, unless many more of them are active than there are rows.
    let (n, p, alpha) = match shape {
        Shape::Dense | Shape::Correlated => (50, 900, 0.02),
        Shape::Sparse => (300, 600, 0.8),
        Shape::Factors => (300, 120, 0.8),
    };
    let (x, y) = simulate(case, n, p);
    let (starts, rows, values) = compressed(&x);
    let data = match shape {
        Shape::Dense | Shape::Correlated => Data::with_responses(x.view(), &y),
        _ => Data::with_responses(Csc::new(n, &starts, &rows, &values).unwrap(), &y),
    };
    let weights = Array1::from_shape_fn(n, |i| if is_plain { 1.0 } else { (i % 5) as f64 / 2.0 });
    let joins_outputs = responses > 1 || family == Family::Multinomial { grouped: true };
    let size = if has_groups { GROUP } else { 1 };
    let factors = Array1::from_shape_fn(p, |j| f64::from(is_plain || j >= size));
    let lower = if is_plain || has_groups || joins_outputs { f64::NEG_INFINITY } else { -0.3 };
    let mut builder = Problem::builder()
        .family(family)
        .intercept(is_plain)
        .standardize(if is_plain { Standardize::X } else { Standardize::None })
        .penalty_factor(&factors)
        .lower(&vec![lower; p]);
    if has_groups {
        builder = builder.feature_groups(&Array1::from_shape_fn(p, |j| j / GROUP));
    }
    let problem = builder.build(&data.unwrap().with_weights(&weights).unwrap()).unwrap();
    let top = problem.lambda_max(alpha).unwrap();
    let lambdas: Vec<f64> = (0..65).map(|k| top * 0.94f64.powi(k)).collect();
    let path = problem.path(alpha, &lambdas, &Options::default()).unwrap();
    assert_eq!(path.status(), Status::Solved, "{case:?}");
    let in_lanes: Vec<usize> =
        (0..path.len()).filter(|&at| path.routes[at] == Route::Lanes).collect();
    assert!(in_lanes.len() >= 6, "{case:?}: {:?}", path.routes);
    // In one order, the correlated columns take several times as many.
    assert!(in_lanes.iter().all(|&at| path.steps[at].inner < 400), "{case:?}: {:?}", path.steps);

    let scales = if is_plain { x.std_axis(Axis(0), 0.0) } else { Array1::ones(p) };
    let outputs = problem.n_outputs();
    for &at in in_lanes.iter().rev().step_by(3).take(3) {
        let lambda = lambdas[at];
        let each = at * outputs..(at + 1) * outputs;
        let slopes: Vec<_> = each.clone().map(|k| path.coefficients.slopes(k)).collect();
        let beta = Array2::from_shape_fn((p, outputs), |(j, k)| slopes[k][j]);
        let eta = x.dot(&beta) + Array1::from(path.coefficients.intercepts()[each].to_vec());
        let residuals = residuals(family, &y, eta) * weights.view().insert_axis(Axis(1)) / n as f64;
        let (gradient, allowed) = (x.t().dot(&residuals), 1e-6 * lambda);
        assert!(!is_plain || residuals.sum_axis(Axis(0)).iter().all(|sum| sum.abs() < allowed));

        let slopes: Vec<_> = (0..p).flat_map(|j| (0..outputs).map(move |k| (j, k))).collect();
        for block in slopes.chunks(if joins_outputs { outputs } else { size }) {
            let weight = lambda * factors[block[0].0] * (size as f64).sqrt();
            let b: Array1<f64> = block.iter().map(|&at| beta[at] * scales[at.0]).collect();
            let pull: Array1<f64> = block.iter().map(|&at| gradient[at] / scales[at.0]).collect();
            let length = |v: &Array1<f64>| v.dot(v).sqrt();
            let violation = match length(&b) {
                0.0 => length(&pull) - weight * alpha,
                own => {
                    let left = pull - weight * (1.0 - alpha + alpha / own) * &b;
                    if beta[block[0]] == lower { left[0] } else { length(&left) }
                }
            };
            let allowed = if weight > 0.0 { allowed } else { 1e-6 };
            assert!(violation < allowed, "{case:?} at {at}, {block:?}: {violation}");
        }
    }
}

fn check_all(families: &[Family], has_groups: bool, responses: usize) {
    for &family in families {
        for shape in [Shape::Dense, Shape::Correlated, Shape::Sparse] {
            for is_plain in [true, false] {
                check(Case { family, shape, has_groups, responses, is_plain });
            }
        }
    }
}

#[test]
fn row_wise_losses() {
    check_all(&[Family::Binomial, Family::Poisson], false, 1);
}

#[test]
fn groups() {
    check_all(&[Family::Gaussian, Family::Binomial], true, 1);
}

#[test]
fn factors_as_groups() {
    let (family, shape) = (Family::Binomial, Shape::Factors);
    check(Case { family, shape, has_groups: true, responses: 1, is_plain: true });
}

#[test]
fn classes() {
    check_all(&[false, true].map(|grouped| Family::Multinomial { grouped }), false, 1);
}

#[test]
fn several_responses() {
    check_all(&[Family::Gaussian], false, 3);
}

#[test]
fn sparse_cox_equals_dense_cox_by_newton() {
    let (family, shape) = (Family::Gaussian, Shape::Sparse);
    let (x, y) =
        simulate(Case { family, shape, has_groups: false, responses: 1, is_plain: true }, 300, 600);
    let y = Array2::from_shape_fn((300, 2), |(i, k)| [(-y[(i, 0)]).exp(), f64::from(i % 4 > 0)][k]);
    let (starts, rows, values) = compressed(&x);
    let [dense, sparse] = [x.view().into(), Csc::new(300, &starts, &rows, &values).unwrap().into()]
        .map(|x: Predictors| {
            let builder = Problem::builder()
                .family(Family::Cox { ties: Ties::Efron })
                .standardize(Standardize::X);
            let problem = builder.build(&Data::with_responses(x, &y).unwrap()).unwrap();
            let top = problem.lambda_max(0.2).unwrap();
            let lambdas: Vec<f64> = (0..48).map(|k| top * 0.93f64.powi(k)).collect();
            problem.path(0.2, &lambdas, &Options::default()).unwrap()
        });
    assert!(sparse.routes.contains(&Route::Lanes) && !dense.routes.contains(&Route::Lanes));
    for at in 0..dense.len() {
        let gaps = sparse.coefficients.slopes(at) - dense.coefficients.slopes(at);
        assert!(gaps.iter().all(|gap| gap.abs() < 1e-5), "at {at}");
    }
}
