//! Linear algebra that knows nothing of the elastic net.

mod cholesky;
mod conjugate_gradients;
pub mod kernels;
mod lanczos;
mod least_squares;
mod matrix;
mod products;

pub use cholesky::Cholesky;
pub use conjugate_gradients::conjugate_gradients;
pub use lanczos::Lanczos;
pub use least_squares::{gram_root, minimum_norm, triangular_root};
pub use matrix::{LINE, Matrix, reserve, zeros};
pub use products::{add_gram, mirror_lower, multiply, multiply_in_parallel, row_bands};
