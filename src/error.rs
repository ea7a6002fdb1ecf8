//! What can go wrong, and the small checks that say so.

/// The result of every fallible call in this crate.
pub type Result<T> = std::result::Result<T, Error>;

/// Bad input, or work that could not be done. A λ that was not solved is no error: see
/// [`Path::status`](crate::Path::status).
#[derive(Clone, Debug, PartialEq, thiserror::Error)]
#[non_exhaustive]
pub enum Error {
    /// A number that is not allowed where it stands.
    #[error("{argument} has the value {value}{}, but {requirement}", place(*.row, *.column))]
    Value {
        /// The argument that holds it.
        argument: &'static str,
        /// Its row, from 0, if the argument has one value per row.
        row: Option<usize>,
        /// Its column, from 0, if the argument has one value per column.
        column: Option<usize>,
        /// The number.
        value: f64,
        /// What is asked of it.
        requirement: &'static str,
    },
    /// Values whose squares overflow or underflow.
    #[error(
        "{argument} is too {} to square in float64{}: rescale it",
        if *.too_large { "large" } else { "small" },
        place(None, *.column)
    )]
    Scale {
        /// The argument that holds them.
        argument: &'static str,
        /// Their column, from 0, if the argument has columns.
        column: Option<usize>,
        /// Whether they are too large, and not too small.
        too_large: bool,
    },
    /// Two arguments whose sizes disagree.
    #[error("{argument} has length {found}, but x has {expected} {unit}")]
    Length {
        /// The argument that does not match x.
        argument: &'static str,
        /// Its length.
        found: usize,
        /// The length that x calls for.
        expected: usize,
        /// `"rows"` or `"columns"`.
        unit: &'static str,
    },
    /// CSC parts that do not describe a matrix.
    #[error("the sparse matrix is malformed: {0}")]
    MalformedSparse(String),
    /// Text that is not the JSON of a model.
    #[error("this is not a model that can be read: {0}")]
    MalformedModel(String),
    /// Any other input that cannot be fitted.
    #[error("{0}")]
    Invalid(String),
    /// An allocation that the system refused.
    #[error("not enough memory for {what} ({:.3} GiB)", *.bytes as f64 / 1024f64.powi(3))]
    OutOfMemory {
        /// What was too large.
        what: &'static str,
        /// Its size.
        bytes: usize,
    },
    /// The system refused to start a thread.
    #[error("could not start a thread ({0}): ask for one thread only")]
    Threads(String),
    /// The columns are too nearly dependent for their moments, and the rows can be read again.
    #[doc(hidden)]
    #[error("these columns need precise moments")]
    NeedsPreciseMoments,
    /// The [observer](crate::Runtime::observer) asked to stop.
    #[error("interrupted")]
    Interrupted,
}

fn place(row: Option<usize>, column: Option<usize>) -> String {
    match (row, column) {
        (Some(i), Some(j)) => format!(" at row {i}, column {j}"),
        (Some(i), None) => format!(" at row {i}"),
        (None, Some(j)) => format!(" at column {j}"),
        (None, None) => String::new(),
    }
}

pub(crate) const FINITE: &str = "values must be finite and not missing";

/// Checks a single number.
pub(crate) fn require(
    allowed: bool,
    argument: &'static str,
    value: f64,
    requirement: &'static str,
) -> Result<()> {
    if allowed {
        return Ok(());
    }
    Err(Error::Value { argument, row: None, column: None, value, requirement })
}

pub(crate) fn require_positive(argument: &'static str, value: f64) -> Result<()> {
    require(value > 0.0 && value.is_finite(), argument, value, "it must be positive and finite")
}

/// The dimension of x that a vector runs along, with its length.
#[derive(Clone, Copy)]
pub(crate) enum Along {
    Rows(usize),
    Columns(usize),
}

impl Along {
    pub fn check_length(self, argument: &'static str, found: usize) -> Result<()> {
        let (expected, unit) = match self {
            Along::Rows(n) => (n, "rows"),
            Along::Columns(p) => (p, "columns"),
        };
        if found == expected {
            return Ok(());
        }
        Err(Error::Length { argument, found, expected, unit })
    }

    /// Checks a vector's length, and each of its values.
    pub fn check(
        self,
        argument: &'static str,
        values: &[f64],
        allowed: impl Fn(f64) -> bool,
        requirement: &'static str,
    ) -> Result<()> {
        self.check_length(argument, values.len())?;
        let Some(at) = values.iter().position(|&value| !allowed(value)) else { return Ok(()) };
        let (row, column) = match self {
            Along::Rows(_) => (Some(at), None),
            Along::Columns(_) => (None, Some(at)),
        };
        Err(Error::Value { argument, row, column, value: values[at], requirement })
    }
}
