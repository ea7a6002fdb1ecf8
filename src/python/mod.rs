//! The extension module `elnet_rs._core`: conversions only, over the crate's public API.

mod convert;
mod data;
mod problem;

use pyo3::prelude::*;

#[pymodule]
mod _core {
    #[pymodule_export]
    use super::data::{Data, Matrix, Moments, Runtime};
    #[pymodule_export]
    use super::problem::{Builder, Problem, paths};
    #[pymodule_export]
    const MAX_LAMBDAS: usize = crate::MAX_LAMBDAS;
    #[pymodule_export]
    #[allow(non_upper_case_globals)]
    const __version__: &str = env!("CARGO_PKG_VERSION");
}
