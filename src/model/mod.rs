//! What a fit returns, on the original scale of x.

mod coefficients;
mod path;
mod single;

pub use coefficients::Coefficients;
pub(crate) use path::Solution;
pub use path::{Event, Models, Path};
pub use single::Model;
