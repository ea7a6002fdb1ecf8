//! The elastic net (ridge, the lasso and all between) for linear, logistic and other generalised
//! linear models, Cox's model, groups and several outputs: solved exactly, and certified at every λ.
//!
//! For each λ it minimises, over the intercept b₀ and the slopes β within their bounds,
//!
//! ```text
//! (1/n) Σ wᵢ ℓ(yᵢ, b₀ + xᵢ·β)  +  λ Σ fⱼ { α|βⱼ| + (1 − α)/2 · βⱼ² }
//! ```
//!
//! where the loss ℓ is half the squared error, or that of another [`Family`].
//!
//! Build a [`Problem`] from an ndarray view or a [`Csc`] matrix, then ask it for a [`Path`]:
//!
//! ```
//! use elnet_rs::{Options, Problem, Status};
//! use ndarray::array;
//!
//! let x = array![[1.0, 1.0], [1.0, -1.0], [-1.0, 1.0], [-1.0, -1.0]];
//! let y = array![4.1, 3.9, 0.1, -0.1];
//!
//! let problem = Problem::new(x.view(), &y)?;
//! let lambda_max = problem.lambda_max(1.0)?;
//! let path = problem.path(1.0, &[lambda_max, lambda_max / 4.0], &Options::default())?;
//!
//! assert_eq!(path.status(), Status::Solved);
//! for model in &path {
//!     println!("{:.2}: {}", model.lambda(), model.predict(x.view())?);
//! }
//! let slopes = path.model(1).expect("there are two").slopes();
//! assert!((slopes[0] - 1.5).abs() < 1e-12 && slopes[1] == 0.0);
//! # Ok::<(), elnet_rs::Error>(())
//! ```
//!
//! [`Problem::builder`] sets the family, standardisation, penalty factors, bounds and
//! groups; [`Data`] takes weights, offsets and several responses; [`Options`] picks the [`Solver`].
//! With the `serde` feature a [`Model`] goes to JSON and back, so that one trained in Python can be
//! served from Rust. Bad input is an [`Error`], never a panic.

// Each layer imports only from those above it in this list; docs/architecture.md describes them.
mod error;

mod runtime;

mod linalg;

mod storage;

mod design;

mod loss;

mod penalty;

mod certificate;

mod hessian;

mod solver;

mod restricted;

mod model;

mod problem;

mod path;

mod cv;

#[cfg(feature = "python")]
mod python;

pub use certificate::Status;
pub use cv::{Fold, Measure, Split};
pub use design::{Data, Moments};
pub use error::{Error, Result};
pub use loss::{Family, Ties};
pub use model::{Baseline, Coefficients, Event, Feature, Model, Models, Path, Schema, Value};
/// The version of ndarray whose views this crate takes.
pub use ndarray;
pub use path::{MAX_LAMBDAS, Moved, Options, Refits, Start};
pub use problem::{ColumnStats, Problem, ProblemBuilder, Standardize};
pub use runtime::Runtime;
pub use solver::{Form, Route, Solver, Steps};
pub use storage::{Csc, Element, Predictors, SparseIndex};
