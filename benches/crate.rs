//! The crate alone, with no Python, on the jobs that `race.py` has left in `benches/results/cases`.

use std::collections::HashMap;
use std::fs;
use std::path::Path;
use std::time::Duration;

use criterion::{Criterion, SamplingMode};
use elnet_rs::{Csc, Data, Family, Options, Predictors, Problem, Runtime, Ties};
use ndarray::{ArrayView2, ShapeBuilder};

/// That of `contestants.py`.
const TWEEDIE_POWER: f64 = 1.5;

fn numbers(file: &Path) -> Option<Vec<f64>> {
    Some(bytemuck::pod_collect_to_vec(&fs::read(file).ok()?))
}

fn by_columns(values: &[f64], rows: usize) -> ArrayView2<'_, f64> {
    ArrayView2::from_shape((rows, values.len() / rows).f(), values).unwrap()
}

fn family(job: &HashMap<&str, &str>) -> Family {
    match job["family"] {
        "gaussian" => Family::Gaussian,
        "binomial" => Family::Binomial,
        "poisson" => Family::Poisson,
        "gamma" => Family::Gamma,
        "tweedie" => Family::Tweedie { power: TWEEDIE_POWER },
        "multinomial" => Family::Multinomial { grouped: job["grouped"] == "True" },
        "cox" => Family::Cox { ties: Ties::Efron },
        other => panic!("no such family: {other}"),
    }
}

fn paths(criterion: &mut Criterion) {
    let cases = Path::new(env!("CARGO_MANIFEST_DIR")).join("benches/results/cases");
    let mut group = criterion.benchmark_group("path");
    group.sampling_mode(SamplingMode::Flat).sample_size(10);
    group.warm_up_time(Duration::from_millis(300)).measurement_time(Duration::from_secs(1));

    for case in fs::read_dir(cases).expect("run `make bench` first: it writes the cases") {
        let case = case.unwrap();
        let job = fs::read_to_string(case.path().join("job.txt")).unwrap();
        let job: HashMap<_, _> = job.lines().filter_map(|line| line.split_once(": ")).collect();
        let (n, alpha) = (job["rows"].parse().unwrap(), job["alpha"].parse().unwrap());
        let part = |name: &str| numbers(&case.path().join(name));
        let [values, y, lambdas] = ["x", "y", "lambdas"].map(|name| part(name).unwrap());
        let offset = part("offset");
        let [indptr, indices] = ["indptr", "indices"].map(|name| {
            part(name).unwrap_or_default().iter().map(|&i| i as u32).collect::<Vec<_>>()
        });
        let mut builder =
            Problem::builder().family(family(&job)).runtime(Runtime::default().threads(1));
        if let Some(groups) = part("groups") {
            builder =
                builder.feature_groups(&groups.iter().map(|&g| g as usize).collect::<Vec<_>>());
        }
        group.bench_function(case.file_name().to_string_lossy(), |bencher| {
            bencher.iter(|| {
                let x: Predictors = match indptr.is_empty() {
                    true => by_columns(&values, n).into(),
                    false => Csc::new(n, &indptr, &indices, &values).unwrap().into(),
                };
                let mut data = Data::with_responses(x, by_columns(&y, n)).unwrap();
                if let Some(offset) = &offset {
                    data = data.with_offset(offset).unwrap();
                }
                builder.build(&data).unwrap().path(alpha, &lambdas, &Options::default()).unwrap()
            });
        });
    }
    group.finish();
}

fn main() {
    paths(&mut Criterion::default().configure_from_args());
}
