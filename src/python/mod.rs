//! The extension module `elnet_rs._core`: conversions only, over the crate's public API.

mod convert;
mod data;
mod model;
mod problem;

use pyo3::prelude::*;

#[pymodule]
mod _core {
    use pyo3::prelude::*;

    #[pymodule_export]
    use super::convert::NeedsPreciseMoments;
    #[pymodule_export]
    use super::data::{Data, Matrix, Moments, Runtime};
    #[pymodule_export]
    use super::model::{Model, inverse_link, towards};
    #[pymodule_export]
    use super::problem::{Builder, Problem, paths, refit_supports};
    #[pymodule_export]
    const MAX_LAMBDAS: usize = crate::MAX_LAMBDAS;
    #[pymodule_export]
    #[allow(non_upper_case_globals)]
    const __version__: &str = env!("CARGO_PKG_VERSION");

    /// Claims this thread's buffers now, so that small fits still work once memory is short. If
    /// that fails, the first fit says so.
    #[pymodule_init]
    fn init(_module: &Bound<PyModule>) -> PyResult<()> {
        crate::runtime::memory::require_room_to_work(0, 0).ok();
        Ok(())
    }
}
