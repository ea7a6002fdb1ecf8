//! Linear algebra that knows nothing of the elastic net.

mod cholesky;
mod conjugate_gradients;
pub mod kernels;
mod lanczos;
mod lanes;
mod least_squares;
mod matrix;
mod products;

pub use cholesky::Cholesky;
pub use conjugate_gradients::conjugate_gradients;
pub use lanczos::Lanczos;
pub use lanes::{LANES, LaneGram, LaneSystems, Lanes, solve_lanes};
pub use least_squares::{gram_root, minimum_norm, triangular_root};
pub use matrix::{LINE, Matrix, reserve, zeros};
pub use products::{add_gram, mirror_lower, multiply, multiply_in_parallel, row_bands};
