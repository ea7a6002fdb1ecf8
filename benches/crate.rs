//! The crate alone, with no Python, on the cases that `race.py` has left in `benches/results/cases`.

use std::fs;
use std::path::Path;
use std::time::Duration;

use criterion::{Criterion, SamplingMode};
use elnet_rs::{Csc, Data, Options, Predictors, Problem, Runtime};
use ndarray::{ArrayView2, ShapeBuilder};

fn numbers(file: &Path) -> Option<Vec<f64>> {
    Some(bytemuck::pod_collect_to_vec(&fs::read(file).ok()?))
}

fn paths(criterion: &mut Criterion) {
    let cases = Path::new(env!("CARGO_MANIFEST_DIR")).join("benches/results/cases");
    let mut group = criterion.benchmark_group("path");
    group.sampling_mode(SamplingMode::Flat).sample_size(10);
    group.warm_up_time(Duration::from_millis(300)).measurement_time(Duration::from_secs(1));

    for case in fs::read_dir(cases).expect("run `make bench` first: it writes the cases") {
        let case = case.unwrap();
        let part = |name: &str| numbers(&case.path().join(name));
        let [values, y, lambdas, alpha] =
            ["x", "y", "lambdas", "alpha"].map(|name| part(name).unwrap());
        let [indptr, indices] = ["indptr", "indices"].map(|name| {
            part(name).unwrap_or_default().iter().map(|&i| i as u32).collect::<Vec<_>>()
        });
        group.bench_function(case.file_name().to_string_lossy(), |bencher| {
            bencher.iter(|| {
                let x: Predictors = if indptr.is_empty() {
                    ArrayView2::from_shape((y.len(), values.len() / y.len()).f(), &values)
                        .unwrap()
                        .into()
                } else {
                    Csc::new(y.len(), &indptr, &indices, &values).unwrap().into()
                };
                let builder = Problem::builder().runtime(Runtime::default().threads(1));
                let problem = builder.build(&Data::new(x, &y).unwrap()).unwrap();
                problem.path(alpha[0], &lambdas, &Options::default()).unwrap()
            });
        });
    }
    group.finish();
}

fn main() {
    paths(&mut Criterion::default().configure_from_args());
}
