//! A model's JSON: exact round trips, and a clear error for anything else.

#![cfg(feature = "serde")]

use elnet_rs::{Data, Error, Family, Feature, Model, Options, Problem, Schema, Ties, Value};
use ndarray::{Array2, Axis, array, stack};
use proptest::prelude::*;
use rand::{RngExt, SeedableRng, rngs::StdRng};

const NAMES: [&str; 2] = ["\u{5e74}\u{9f62} \"quoted\"\n", "city"];

/// A number, and the dummies of three cities.
fn x() -> Array2<f64> {
    let mut rng = StdRng::seed_from_u64(0);
    Array2::from_shape_fn(
        (30, 4),
        |(i, j)| if j == 0 { rng.random() } else { f64::from(i % 3 == j - 1) },
    )
}

fn cities() -> Vec<Value> {
    vec!["Z\u{fc}rich".into(), 7.into(), 2.5.into()]
}

fn models() -> Vec<Model> {
    let (x, mut rng) = (x(), StdRng::seed_from_u64(1));
    let positive = x.dot(&array![0.3, 0.1, 0.3, 0.5]).mapv(|mean| mean + 0.1 * rng.random::<f64>());
    let (classes, events) =
        (positive.mapv(|y| (3.0 * y).floor()), positive.mapv(|y| f64::from(y > 0.3)));
    let one = |y: &ndarray::Array1<f64>| y.clone().insert_axis(Axis(1));
    let features = [None, Some(cities())]
        .into_iter()
        .zip(NAMES)
        .map(|(levels, name)| Feature { name: name.into(), levels });
    let schema = Schema { features: features.collect(), ..Schema::default() };
    [
        (Family::Gaussian, one(&positive)),
        (Family::Gaussian, stack![Axis(1), positive, classes]),
        (Family::Binomial, one(&events)),
        (Family::Poisson, one(&positive)),
        (Family::Gamma, one(&positive)),
        (Family::Tweedie { power: 1.1 }, one(&positive)),
        (Family::Huber { delta: 0.01 }, one(&positive)),
        (Family::Multinomial { grouped: true }, one(&classes)),
        (Family::Cox { ties: Ties::Breslow }, stack![Axis(1), positive, events]),
    ]
    .map(|(family, y)| {
        let problem = Problem::builder()
            .family(family)
            .build(&Data::with_responses(x.view(), &y).unwrap())
            .unwrap();
        let path = problem
            .path(0.5, &[problem.lambda_max(0.5).unwrap() / 30.0], &Options::default())
            .unwrap();
        path.model(0).unwrap().with_schema(schema.clone()).unwrap()
    })
    .into()
}

#[test]
fn every_family_comes_back_whole_and_reads_records_as_it_does_rows() {
    let x = x();
    for model in models() {
        let read = Model::from_json(&model.to_json()).unwrap();
        assert_eq!(read, model);
        for (i, expected) in model.response(x.view(), None).unwrap().rows().into_iter().enumerate()
        {
            let record = |name: &str| {
                Some(if name == NAMES[0] { x[(i, 0)].into() } else { cities()[i % 3].clone() })
            };
            assert_eq!(read.predict_record(record, &[]).unwrap(), expected.to_vec());
        }
        let unseen = read.predict_record(
            |name| Some(if name == NAMES[0] { 1.into() } else { "Bern".into() }),
            &[],
        );
        assert!(unseen.unwrap_err().to_string().contains("Bern"));
    }
}

#[test]
fn damage_is_named() {
    let text = models()[0].to_json();
    for (damaged, cause) in [
        (text[..text.len() / 2].to_string(), "EOF"),
        (text.replace("\"format_version\":1", "\"format_version\":2"), "upgrade"),
        (text.replace("\"columns\":[0", "\"columns\":[4"), "below 4"),
        (text.replace("\"n_columns\":4", "\"n_columns\":5"), "4 columns"),
        (text.replace("gaussian", "multinomial\",\"grouped\":false,\"x\":\""), "linear predictors"),
    ] {
        let error = Model::from_json(&damaged).unwrap_err();
        assert!(
            matches!(error, Error::MalformedModel(_)) && error.to_string().contains(cause),
            "{error}"
        );
    }
}

#[test]
fn a_mutated_file_is_refused_or_is_a_model_that_works() {
    let (texts, x): (Vec<String>, _) = (models().iter().map(Model::to_json).collect(), x());
    let config = ProptestConfig {
        cases: 3000,
        rng_seed: proptest::test_runner::RngSeed::Fixed(1),
        failure_persistence: None,
        ..ProptestConfig::default()
    };
    let insertions = prop::sample::select(vec![
        "",
        "0",
        "9",
        "-",
        "1e999",
        "99999999999999999999",
        ",",
        "[]",
        "null",
        "\"",
        ",0",
    ]);
    proptest!(config, |(text in prop::sample::select(texts), at: prop::sample::Index, cut in 0..12usize, insertion in insertions)| {
        let mut characters: Vec<char> = text.chars().collect();
        let at = at.index(characters.len());
        characters.splice(at..characters.len().min(at + cut), insertion.chars());
        match Model::from_json(&characters.into_iter().collect::<String>()) {
            Ok(model) => {
                prop_assert_eq!(&Model::from_json(&model.to_json())?, &model);
                prop_assert_eq!(model.response(x.view(), None).is_ok(), model.coefficients().n_columns() == 4);
                prop_assert_eq!(model.survival(&[0.0], None, &[0.5]).is_ok(), model.baseline().is_some_and(|baseline| baseline.strata.is_empty()));
            }
            Err(error) => prop_assert!(matches!(error, Error::MalformedModel(_))),
        }
    });
}
