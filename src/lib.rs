//! Elastic net regression (ridge, the lasso and all between), solved exactly and certified at
//! every λ.
//!
//! For each λ it minimises, over the intercept b₀ and the slopes β within their bounds,
//!
//! ```text
//! (1/2n) Σ wᵢ (yᵢ − b₀ − xᵢ·β)²  +  λ Σ fⱼ { α|βⱼ| + (1 − α)/2 · βⱼ² }
//! ```
//!
//! Build a [`Problem`] from an ndarray view or a [`Csc`] matrix, then ask it for a [`Path`]:
//!
//! ```
//! use elnet_rs::{Options, Problem};
//! use ndarray::array;
//!
//! let x = array![[1.0, 1.0], [1.0, -1.0], [-1.0, 1.0], [-1.0, -1.0]];
//! let y = array![4.1, 3.9, 0.1, -0.1];
//!
//! let problem = Problem::new(x.view(), &y)?;
//! let lambda_max = problem.lambda_max(1.0)?;
//! let path = problem.path(1.0, &[lambda_max, lambda_max / 4.0], &Options::default())?;
//!
//! assert!(path.converged.iter().all(|&solved| solved));
//! let slopes = path.coefficients.slopes(1);
//! assert!((slopes[0] - 1.5).abs() < 1e-12 && slopes[1] == 0.0);
//! # Ok::<(), elnet_rs::Error>(())
//! ```
//!
//! [`Problem::builder`] sets standardisation, penalty factors and bounds; [`Data`] takes weights;
//! [`Options`] picks the [`Solver`]. Bad input is an [`Error`], never a panic.

mod builder;
mod coefficients;
mod data;
mod design;
mod driver;
mod error;
mod folds;
mod knots;
mod linalg;
mod moments;
mod null_model;
mod optimality;
mod options;
mod path;
mod penalty;
mod problem;
#[cfg(feature = "python")]
mod python;
mod refit;
mod runtime;
mod schedule;
mod screening;
mod solution;
mod solver;
mod working_set;

pub use builder::{ProblemBuilder, Standardize};
pub use coefficients::Coefficients;
pub use data::Data;
pub use design::{Csc, Element, Predictors, SparseIndex};
pub use error::{Error, Result};
pub use folds::{Fold, Split};
pub use moments::Moments;
/// The version of ndarray whose views this crate takes.
pub use ndarray;
pub use options::{Options, Solver, Start};
pub use problem::{ColumnStats, Problem};
pub use runtime::Runtime;
pub use schedule::MAX_LAMBDAS;
pub use solution::{Event, Path, Steps};
