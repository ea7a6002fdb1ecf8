//! A lasso path by each solver, on data in which three of 200 columns matter.
//!
//! Run it with `cargo run --release --example path`.

use elnet_rs::{Data, Options, Problem, Solver, Standardize};
use ndarray::Array2;
use rand::{RngExt, SeedableRng, rngs::StdRng};

fn main() -> elnet_rs::Result<()> {
    let mut rng = StdRng::seed_from_u64(0);
    let x = Array2::from_shape_simple_fn((80, 200), || rng.random_range(-1.0..1.0));
    let y = x.map_axis(ndarray::Axis(1), |row| {
        3.0 * row[0] - 2.0 * row[1] + row[2] + rng.random_range(-0.3..0.3)
    });

    let problem =
        Problem::builder().standardize(Standardize::X).build(&Data::new(x.view(), &y)?)?;
    let lambda_max = problem.lambda_max(1.0)?;
    let lambdas = [0.5, 0.2, 0.05].map(|share| share * lambda_max);

    for (name, solver) in
        [("active set", Solver::ACTIVE_SET), ("LARS", Solver::LARS), ("DAL", Solver::DAL)]
    {
        let path = problem.path(1.0, &lambdas, &Options { solver, ..Options::default() })?;
        println!("{name}");
        for (k, lambda) in path.lambdas.iter().enumerate() {
            let slopes: Vec<_> = path.coefficients.nonzero(k).collect();
            println!("  λ = {lambda:.3}, optimality {:.0e}: {slopes:.3?}", path.optimality[k]);
        }
    }
    Ok(())
}
