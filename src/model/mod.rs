//! What a fit returns, on the original scale of x.

mod baseline;
mod coefficients;
#[cfg(feature = "serde")]
mod json;
mod path;
mod schema;
mod single;

pub use baseline::Baseline;
pub use coefficients::Coefficients;
pub(crate) use coefficients::Predictor;
pub(crate) use path::Solution;
pub use path::{Event, Models, Path};
pub use schema::{Feature, Schema, Value};
pub use single::Model;
