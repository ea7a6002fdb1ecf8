//! Linear algebra that knows nothing of the elastic net.

pub mod anderson;
mod centred;
mod cholesky;
mod compressed;
mod conjugate_gradients;
pub mod kernels;
mod lanczos;
mod lane_columns;
mod lanes;
mod least_squares;
mod matrix;
mod narrow;
pub mod panels;
mod pivoted;
mod products;
mod small_factor;
mod sparse_gram;
pub mod summation;

pub use centred::CentredSparse;
pub use cholesky::Cholesky;
pub use compressed::Compressed;
pub use conjugate_gradients::conjugate_gradients;
pub use lanczos::Lanczos;
pub use lane_columns::{CentredDense, LaneColumns};
pub use lanes::{LANES, Lanes, any_lane, apart, copy_lane, gather, scatter, side_by_side};
pub use least_squares::{minimum_norm, triangular_root};
pub use matrix::{LINE, Matrix, column, column_mut};
pub use narrow::{add_band_dots, add_band_products, times_interleaved};
pub use pivoted::PivotedCholesky;
pub use products::{add_gram, mirror_lower, multiply, multiply_in_parallel, row_bands};
