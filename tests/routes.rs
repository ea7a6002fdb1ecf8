//! Which route solves a problem. The driver retries what a fast path gets wrong, so a right answer
//! alone would not show that one is broken.

use elnet_rs::{Csc, Form, Options, Path, Problem, Route, Solver, Status};
use ndarray::{Array1, Array2};
use rand::{RngExt, SeedableRng, rngs::StdRng};

fn simulate(n: usize, p: usize) -> (Array2<f64>, Array1<f64>) {
    let mut rng = StdRng::seed_from_u64(0);
    let x = Array2::from_shape_simple_fn((n, p), || rng.random_range(-1.0..1.0));
    let y = x.rows().into_iter().map(|row| row[0] - row[1] + rng.random::<f64>()).collect();
    (x, y)
}

fn solve(problem: &Problem, alpha: f64, lambdas: &[f64], solver: Solver) -> Path {
    let path = problem.path(alpha, lambdas, &Options { solver, ..Options::default() }).unwrap();
    assert_eq!(path.status(), Status::Solved);
    path
}

fn routes(shape: (usize, usize), alpha: f64, lambdas: &[f64], solver: Solver) -> Vec<Route> {
    let (x, y) = simulate(shape.0, shape.1);
    solve(&Problem::new(x.view(), &y).unwrap(), alpha, lambdas, solver).routes
}

#[test]
fn the_solver_that_was_asked_for_runs() {
    for (solver, route) in [
        (Solver::ACTIVE_SET, Route::ActiveSet(Form::Primal)),
        (Solver::LARS, Route::Lars(Form::Primal)),
        (Solver::DAL, Route::Dal(Form::Primal)),
    ] {
        assert_eq!(routes((80, 10), 0.5, &[100.0, 0.01], solver), [Route::NullModel, route]);
    }
}

#[test]
fn ridge_and_least_squares_are_solved_directly() {
    for shape in [(80, 10), (30, 200)] {
        assert_eq!(
            routes(shape, 0.0, &[1.0, 0.01, 0.0], Solver::ACTIVE_SET),
            [Route::Ridge, Route::Ridge, Route::LeastSquares]
        );
    }
}

#[test]
fn many_more_active_columns_than_rows_take_the_n_by_n_form() {
    for (solver, route) in [
        (Solver::ACTIVE_SET, Route::ActiveSet(Form::RowSpace)),
        (Solver::DAL, Route::Dal(Form::RowSpace)),
    ] {
        assert_eq!(routes((30, 600), 0.01, &[0.5, 0.1], solver), [route; 2]);
    }
}

#[test]
fn only_nearly_collinear_columns_take_qr() {
    for (gap, takes_qr) in [(1e-1, false), (1e-9, true)] {
        let (mut x, mut y) = simulate(200, 3);
        y += &x.column(2);
        let twin = &x.column(0) + gap * &x.column(2);
        x.column_mut(2).assign(&twin);
        let problem = Problem::new(x.view(), &y).unwrap();
        let path = solve(&problem, 1.0, &[1e-3 * gap], Solver::ACTIVE_SET);
        assert_eq!(path.routes == [Route::Orthogonal], takes_qr);
        // Only the twins' difference explains what was added to y.
        assert!((path.coefficients.slopes(0)[2] * gap - 1.0).abs() < 0.2);
    }
}

#[test]
fn a_deep_sparse_path_is_solved_in_lanes() {
    let (n, p, per_column) = (1500, 6000, 30);
    let mut rng = StdRng::seed_from_u64(0);
    let indptr: Vec<usize> = (0..=p).map(|j| j * per_column).collect();
    let indices: Vec<usize> = (0..p * per_column).map(|_| rng.random_range(0..n)).collect();
    let values: Vec<f64> = indices.iter().map(|_| rng.random_range(-1.0..1.0)).collect();
    let y: Vec<f64> = (0..n).map(|_| rng.random()).collect();
    let problem = Problem::new(Csc::new(n, &indptr, &indices, &values).unwrap(), &y).unwrap();
    let top = problem.lambda_max(0.5).unwrap();
    let lambdas: Vec<f64> = (0..64).map(|k| top * 0.95f64.powi(k)).collect();
    let routes = solve(&problem, 0.5, &lambdas, Solver::ACTIVE_SET).routes;
    assert!(routes.iter().filter(|&&route| route == Route::Lanes).count() >= 16, "{routes:?}");
}
