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
    let value = |text: &&str| text.parse().map_or(Value::from(*text), Value::Number);
    for prediction in model.predict_record(|name| record.get(name).map(value), &[])? {
        println!("{prediction:?}");
    }
    Ok(())
}
