//! Every rule that decides for or against a Gram matrix, or a QR factor.

use super::{Gram, Hessian};
use crate::design::{Columns, Data, Standardised};
use crate::error::Result;
use crate::runtime::Context;
use crate::storage::Layout;

/// Up to this many columns, one Gram product costs less than the passes over x that it replaces.
const CHEAP_GRAM: usize = 1000;
/// A product with a Gram matrix is this many times faster, per entry, than one with sparse x; and
/// twice that against the two products that sparse columns take.
const DENSE_ADVANTAGE: usize = 8;
/// Beyond this many columns per row, a dense Gram matrix costs more to grow than it saves.
const WIDEST_CACHED: usize = 3;
/// A coupled Hessian has no n × n form to turn to, and up to this size a factor beats iterating.
const SMALL_FACTOR: usize = 1200;
/// With this share of a tall x in the working set, the rest costs less than screening.
const NEARLY_WHOLE: f64 = 0.75;
/// A factor of so few columns is small change, whatever the memory budget.
const ALWAYS_AFFORDABLE: usize = 256;
/// Multiply-adds that are worth spending on a dense factorisation of sparse columns, where there is
/// an iterative way to the same answer, and where there is none.
const OPTIONAL_DENSE_WORK: usize = 1 << 32;
const NEEDED_DENSE_WORK: usize = 1 << 36;
/// The share of stored entries from which sparse x is faster as a dense copy, if it is wide or tall.
const FULL_WIDE: f64 = 0.125;
const FULL_TALL: f64 = 0.25;
/// With fewer cells, a fit takes a few milliseconds in either form.
const WORTH_COPYING: usize = 20_000;
/// The numbers that may be copied from any x, which the last-level cache would hold.
pub const SMALL_COPY: usize = 1 << 21;

/// The same data, with a dense copy of x if it is too full to gain from being sparse. Each Hessian of a
/// loss that is `reweighed` reads its columns again, so a small x is then stored by columns too.
pub fn in_fastest_form<'a>(
    data: &Data<'a>,
    reweighed: bool,
    context: &Context,
) -> Result<Data<'a>> {
    let ((n, p), mut data) = (data.x.shape(), data.clone());
    let (cells, full) = (n.saturating_mul(p), if n > p { FULL_TALL } else { FULL_WIDE });
    data.x = match data.x.0.layout() {
        _ if cells < WORTH_COPYING || !context.affords(n, p) => return Ok(data),
        Layout::Sparse(x) if data.x.0.entries() as f64 > full * cells as f64 => {
            x.to_dense(context)?
        }
        Layout::Dense(x) if x.row_major && reweighed && cells <= SMALL_COPY => x.by_columns()?,
        _ => return Ok(data),
    };
    Ok(data)
}

/// Whether to reduce dense x to its moments at once, instead of screening its columns.
pub fn wants_moments(data: &Data, context: &Context) -> bool {
    let (n, p) = data.x.shape();
    let pays = p <= CHEAP_GRAM || !context.affords(n, p);
    matches!(data.x.0.layout(), Layout::Dense(_)) && n > p && pays && context.affords(p, p)
}

/// Whether x is tall and sparse, with a Gram matrix that is not much larger than itself.
pub fn wants_sparse_gram(data: &Data, context: &Context) -> bool {
    let (n, p) = data.x.shape();
    let pays = p.saturating_mul(p) <= DENSE_ADVANTAGE * data.x.0.entries();
    matches!(data.x.0.layout(), Layout::Sparse(_)) && n > p && pays && context.affords(p, p)
}

/// Whether a solver works on the problem's own Gram matrix, and so on all columns.
pub fn uses_given_gram(problem: &Standardised, use_gram: Option<bool>) -> bool {
    problem.gram.is_some() && (use_gram != Some(false) || problem.data.is_none())
}

pub fn affords_factor(rows: usize, columns: usize, context: &Context) -> bool {
    columns <= ALWAYS_AFFORDABLE || context.affords(rows, columns)
}

/// Whether to factor `width` of these columns as a dense matrix, which is `needed` or just faster.
pub fn pays_to_densify(columns: &dyn Columns, width: usize, needed: bool) -> bool {
    let n = columns.n_rows();
    let most = if needed { NEEDED_DENSE_WORK } else { OPTIONAL_DENSE_WORK };
    columns.sparse_entries(&[]).is_none()
        || n.saturating_mul(width).saturating_mul(n.min(width)) <= most
}

impl Hessian<'_> {
    /// Whether to keep the Gram matrix of `len` columns.
    pub(super) fn pays_to_cache(&self, len: usize) -> bool {
        let (columns, outputs) = match (&self.gram, &self.coupled, &self.columns) {
            (Gram::Cached(_), Some(coupled), _) => (&*coupled.columns, coupled.outputs),
            (Gram::Cached(_), _, Some(columns)) => (&**columns, 1),
            _ => return false,
        };
        let rows = columns.n_rows() * outputs;
        let pays = match columns.sparse() {
            Some(z) => len * len <= 2 * DENSE_ADVANTAGE * (z.values.len() + rows),
            None => len <= WIDEST_CACHED * rows || self.coupled.is_some() && len <= SMALL_FACTOR,
        };
        self.use_gram.unwrap_or(pays) && self.context.affords(len, len)
    }

    /// Whether to take all `p` columns of x, when `len` are wanted.
    pub fn pays_to_complete(&self, len: usize, p: usize) -> bool {
        self.rank_bound > p && len as f64 > NEARLY_WHOLE * p as f64 && self.pays_to_cache(p)
    }

    /// Whether gradients on all `p` columns of x come cheaper from the Gram matrix than from a pass.
    pub fn replaces_pass(&self, p: usize) -> bool {
        match self.gram {
            Gram::Given(_) => true,
            Gram::Cached(_) => self.len() == p && p < self.rank_bound,
            Gram::None => false,
        }
    }

    /// Whether a product with a `left` × `right` block of the Gram matrix reads more numbers than
    /// one through the rows would, and the solver has left the choice open.
    pub(super) fn rows_are_cheaper(&self, left: usize, right: usize) -> bool {
        self.use_gram.is_none() && self.n_rows().is_some_and(|n| n * (left + right) < left * right)
    }

    /// Whether `len` columns may be factored only to measure how nearly dependent they are.
    pub fn affords_measuring(&self, len: usize) -> bool {
        let cheap = !self.is_sparse() || len.saturating_pow(3) <= OPTIONAL_DENSE_WORK;
        cheap && affords_factor(len, len, &self.context)
    }
}
