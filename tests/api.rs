//! The crate as a Rust program uses it.

use std::ops::ControlFlow;

use elnet_rs::{
    Csc, Data, Error, Model, Moments, Options, Path, Problem, Runtime, Solver, Split, Standardize,
    Status,
};
use ndarray::{Array1, Array2, Axis, ShapeBuilder, array, s};
use proptest::prelude::*;
use rand::{RngExt, SeedableRng, rngs::StdRng};

const SOLVERS: [Solver; 3] = [Solver::ACTIVE_SET, Solver::LARS, Solver::DAL];

/// Half of x is zeros.
fn simulate(n: usize, p: usize, seed: u64) -> (Array2<f64>, Array1<f64>) {
    let mut rng = StdRng::seed_from_u64(seed);
    let x = Array2::from_shape_simple_fn((n, p), || rng.random_range(-3.0..3.0f64).max(0.0));
    let y =
        x.rows().into_iter().map(|row| 2.0 * row[0] - row[p - 1] + rng.random::<f64>()).collect();
    (x, y)
}

/// The largest KKT violation over λα, from the definition.
fn violation(x: &Array2<f64>, y: &Array1<f64>, alpha: f64, path: &Path) -> f64 {
    let mut worst = 0.0f64;
    for (k, lambda) in path.lambdas.iter().enumerate() {
        let slopes = path.coefficients.slopes(k);
        let residual = y - x.dot(&slopes) - path.coefficients.intercepts()[k];
        let pulls = x.t().dot(&residual) / y.len() as f64 - lambda * (1.0 - alpha) * &slopes;
        for (pull, slope) in pulls.iter().zip(&slopes) {
            let relative = pull / (lambda * alpha);
            worst = worst.max(if *slope == 0.0 {
                relative.abs() - 1.0
            } else {
                (relative - slope.signum()).abs()
            });
        }
        worst = worst.max(residual.mean().unwrap().abs());
    }
    worst
}

fn csc_parts(x: &Array2<f64>) -> (Vec<usize>, Vec<usize>, Vec<f64>) {
    let (mut indptr, mut indices, mut values) = (vec![0], Vec::new(), Vec::new());
    for column in x.columns() {
        for (i, &value) in column.iter().enumerate().filter(|entry| *entry.1 != 0.0) {
            indices.push(i);
            values.push(value);
        }
        indptr.push(indices.len());
    }
    (indptr, indices, values)
}

fn seeded() -> ProptestConfig {
    let rng_seed = proptest::test_runner::RngSeed::Fixed(1);
    ProptestConfig { cases: 48, rng_seed, failure_persistence: None, ..ProptestConfig::default() }
}

proptest! {
    #![proptest_config(seeded())]

    #[test]
    fn every_solver_is_optimal_on_every_storage(n in 4..60usize, p in 1..60usize, alpha in 0.01..=1.0, seed: u64) {
        let (x, y) = simulate(n, p, seed);
        let mut by_column = Array2::zeros((n, p).f());
        by_column.assign(&x);
        let (indptr, indices, values) = csc_parts(&x);
        let sparse = Csc::new(n, &indptr, &indices, &values)?;
        for problem in [Problem::new(x.view(), &y)?, Problem::new(by_column.view(), &y)?, Problem::new(sparse, &y)?] {
            for solver in SOLVERS {
                let path = problem.path(alpha, &[0.01, 1.0, 0.1], &Options { solver, ..Options::default() })?;
                prop_assert!(path.converged.iter().all(|&solved| solved));
                prop_assert!(violation(&x, &y, alpha, &path) < 1e-6);
            }
        }
    }

    #[test]
    fn merged_moments_equal_the_moments_of_the_whole(n in 2..900usize, p in 1..9usize, cut in 0.0..=1.0, seed: u64) {
        let (x, y) = simulate(n, p, seed);
        let shifted = x.mapv(|value| value + 1e9);
        let weights = Array1::from_shape_fn(n, |i| (i % 5) as f64);
        let cut = (cut * n as f64) as usize;
        let part = |rows: std::ops::Range<usize>| {
            let data = Data::new(shifted.slice(s![rows.clone(), ..]), y.slice(s![rows.clone()]))?;
            Moments::of(&data.with_weights(weights.slice(s![rows]))?, &Runtime::default())
        };
        let mut merged = Moments::from_slice(&part(0..cut)?.to_vec())?;
        merged.merge(&part(cut..n)?)?;

        let mut centred = ndarray::concatenate![Axis(1), shifted - 1e9, y.insert_axis(Axis(1))];
        centred -= &(weights.dot(&centred) / weights.sum());
        let scatter = (&centred.t() * &weights).dot(&centred);
        let numbers = merged.to_vec();
        prop_assert_eq!((merged.count(), merged.weight()), (n, weights.sum()));
        for (actual, expected) in numbers[numbers.len() - scatter.len()..].iter().zip(&scatter) {
            prop_assert!((actual - expected).abs() < 1e-12 * n as f64);
        }
    }

    #[test]
    fn arbitrary_csc_parts_are_an_error_or_a_fit(
        indptr in prop::collection::vec(-1..6i32, 0..4),
        indices in prop::collection::vec(-1..4i32, 0..5),
    ) {
        let values = vec![1.0; indices.len()];
        let ordered = indptr.first() == Some(&0) && indptr.is_sorted();
        let used = indptr.last().and_then(|&end| indices.get(..end as usize));
        let valid = ordered && used.is_some_and(|used| used.iter().all(|i| (0..3).contains(i)));
        prop_assert_eq!(Csc::new(3, &indptr, &indices, &values).is_ok(), valid);
    }
}

#[test]
fn malformed_csc_parts_name_their_fault() {
    let fault = |indptr: &[i64], indices: &[i64]| {
        Csc::new(3, indptr, indices, &[1.0, 2.0]).unwrap_err().to_string()
    };
    assert!(fault(&[0, 1, 2], &[0, 3]).contains("column 1 has row index 3"));
    assert!(fault(&[0, 1, 2], &[-1, 0]).contains("column 0 has row index -1"));
    assert!(fault(&[0, 2, 1], &[0, 1]).contains("from 2 to 1 at column 1"));
    assert!(fault(&[0, 1], &[0]).contains("1 indices for 2 values"));
}

#[test]
fn unsorted_and_repeated_entries_add_up() {
    let x = Csc::new(3, &[0, 3], &[2, 0, 2], &[1.0, 1.0, 2.0]).unwrap();
    let path =
        Problem::new(x, &[2.0, 0.0, 6.0]).unwrap().path(1.0, &[0.0], &Options::default()).unwrap();
    assert!((path.coefficients.slopes(0)[0] - 2.0).abs() < 1e-14);
}

#[test]
fn bad_input_is_a_typed_error() {
    let (mut x, y) = simulate(5, 2, 0);
    let data = Data::new(x.view(), &y).unwrap();
    let problem = Problem::builder().build(&data).unwrap();
    let argument = |error: Option<Error>| match error {
        Some(Error::Value { argument, .. } | Error::Length { argument, .. }) => argument,
        other => panic!("unexpected: {other:?}"),
    };
    let options = Options::default();
    assert_eq!(argument(Data::new(x.view(), &[1.0]).err()), "y");
    assert_eq!(argument(data.clone().with_weights(&[-1.0; 5]).err()), "weights");
    assert_eq!(argument(Problem::builder().lower(&[0.0, 1.0]).build(&data).err()), "lower");
    assert_eq!(
        argument(Problem::builder().penalty_factor(&[1.0]).build(&data).err()),
        "penalty_factor"
    );
    assert_eq!(argument(problem.lambda_max(f64::NAN).err()), "alpha");
    assert_eq!(argument(problem.path(0.5, &[-1.0], &options).err()), "lambdas");
    assert_eq!(argument(problem.path(0.5, &[1.0], &Options { eps: 0.0, ..options }).err()), "eps");
    assert_eq!(argument(problem.lars_path(-1.0, &options).err()), "ridge");
    assert!(problem.path(0.5, &[], &options).is_err());
    assert!(Problem::new(x.slice(s![..0, ..]), &[]).is_err());
    assert!(
        Problem::builder().build_folds(&data, &[Split { train: None, test: vec![5] }]).is_err()
    );
    assert!(Problem::builder().build_folds_from_moments(Vec::new()).is_err());
    drop((problem, data));

    x[[3, 1]] = f64::INFINITY;
    let error = Problem::new(x.view(), &y).err();
    assert!(matches!(
        error,
        Some(Error::Value { argument: "x", row: Some(3), column: Some(1), .. })
    ));
}

#[test]
fn settings_reach_the_solution() {
    // Orthogonal columns with standard deviations 1, 2 and 1, and least squares slopes 3, 1 and −2.
    let x = array![[1i8, 2, 1], [1, -2, -1], [-1, 2, -1], [-1, -2, 1]];
    let y = x.mapv(f64::from).dot(&array![3.0, 1.0, -2.0]) + 10.0;
    let builder = Problem::builder().standardize(Standardize::X).penalty_factor(&[0.0, 1.0, 1.0]);
    let problem =
        builder.lower(&[-9.0, -9.0, -0.5]).build(&Data::new(x.view(), &y).unwrap()).unwrap();
    assert!((problem.lambda_max(0.5).unwrap() - 4.0).abs() < 1e-14);

    let models = problem.path(1.0, &[1.0], &Options::default()).unwrap().coefficients;
    assert!((models.slopes(0) - array![3.0, 0.5, -0.5]).iter().all(|error| error.abs() < 1e-12));
    assert!((models.predict(x.view()).unwrap()[[0, 0]] - 13.5).abs() < 1e-12);
}

#[test]
fn a_path_yields_one_model_per_lambda_in_the_order_given() {
    // Orthonormal columns with least squares slopes 3 and −1, which the lasso soft-thresholds.
    let x = array![[1.0, 1.0], [1.0, -1.0], [-1.0, 1.0], [-1.0, -1.0]];
    let y = x.dot(&array![3.0, -1.0]) + 10.0;
    let problem = Problem::new(x.view(), &y).unwrap();
    let path = problem.path(1.0, &[2.0, 4.0, 0.5], &Options::default()).unwrap();
    assert_eq!((path.len(), path.iter().len(), path.status()), (3, 3, Status::Solved));
    assert_eq!(path.model(3), None);

    let models: Vec<Model> = (&path).into_iter().collect();
    drop(path);
    let expected = [(2.0, [1.0, 0.0], 0..1), (4.0, [0.0, 0.0], 0..0), (0.5, [2.5, -0.5], 0..2)];
    assert_eq!(models.len(), expected.len());
    for (model, (lambda, slopes, columns)) in models.iter().zip(expected) {
        assert_eq!(model.lambda(), lambda);
        assert!((model.intercept() - 10.0).abs() < 1e-12);
        assert!((model.slopes() - ndarray::arr1(&slopes)).iter().all(|error| error.abs() < 1e-12));
        assert!(model.nonzero().map(|entry| entry.0).eq(columns));
        let predicted = model.predict(array![[2.0, 4.0]].view()).unwrap();
        assert!((predicted[0] - (10.0 + 2.0 * slopes[0] + 4.0 * slopes[1])).abs() < 1e-12);
        assert!(model.predict(array![[2.0]].view()).is_err());
    }
}

#[test]
fn a_path_has_the_worst_of_its_statuses() {
    let (x, y) = simulate(30, 60, 0);
    let solver = Solver::Dal { max_iterations: 1, eta_multiplier: 2.0, eta_start: None };
    let options = Options { solver, ..Options::default() };
    let path = Problem::new(x.view(), &y).unwrap().path(1.0, &[100.0, 0.01], &options).unwrap();
    assert_eq!(path.statuses, [Status::Solved, Status::IterationLimit]);
    assert_eq!(path.status(), Status::IterationLimit);
    assert!(violation(&x, &y, 1.0, &path) > 1e-7);
}

#[test]
fn the_observer_can_interrupt() {
    let (x, y) = simulate(300, 900, 0);
    let runtime = Runtime::default().observer(|_| ControlFlow::Break(()));
    let lambdas: Vec<f64> = (1..=100_000).map(|k| 1e-6 * f64::from(k)).collect();
    let problem = Problem::builder().runtime(runtime).build(&Data::new(x.view(), &y).unwrap());
    let outcome = problem.and_then(|problem| problem.path(0.5, &lambdas, &Options::default()));
    assert_eq!(outcome.err(), Some(Error::Interrupted));
}
