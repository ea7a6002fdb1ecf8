//! Serves a model that Python has trained: `examples/train.py` writes its JSON.
//!
//! ```sh
//! python examples/train.py
//! cargo run --features serde --example serve -- model.json age=41 plan=family
//! ```

use std::collections::HashMap;
use std::error::Error;

use elnet_rs::{Model, Value};

fn main() -> Result<(), Box<dyn Error>> {
    let arguments: Vec<String> = std::env::args().skip(1).collect();
    let (file, fields) = arguments.split_first().ok_or("usage: serve MODEL.json NAME=VALUE...")?;
    let model = Model::from_json(&std::fs::read_to_string(file)?)?;

    let record: HashMap<&str, &str> =
        fields.iter().filter_map(|field| field.split_once('=')).collect();
    // Text is matched to a level by its spelling, and is a number in any other feature.
    let value = |name: &str| {
        let (text, features) = (*record.get(name)?, &model.schema().features);
        let levels = features.iter().find(|feature| feature.name == name)?.levels.as_ref();
        let known = match levels {
            Some(levels) => levels.iter().find(|level| level.to_string() == text).cloned(),
            None => text.parse().map(Value::Number).ok().or(text.parse().map(Value::Bool).ok()),
        };
        Some(known.unwrap_or(text.into()))
    };
    for prediction in model.predict_record(value, &[])? {
        println!("{prediction:?}");
    }
    Ok(())
}
