//! The order in which coordinate descent visits columns, and which of them it takes as one.

use crate::linalg::CentredSparse;
use crate::penalty::Term;

/// A fixed pseudo-random function: the finaliser of SplitMix64.
pub fn scramble(key: u64) -> u64 {
    let key = (key ^ (key >> 30)).wrapping_mul(0xbf58_476d_1ce4_e5b9);
    let key = (key ^ (key >> 27)).wrapping_mul(0x94d0_49bb_1331_11eb);
    key ^ (key >> 31)
}

/// Sorts `places` by length, which makes the ends of loops predictable, and shuffles those of one
/// length, because descent in the order of a band or a factor is slow. Equal columns end up
/// together, and so do the slopes of one output, which share its fits.
pub fn arrange(z: CentredSparse, outputs: usize, places: &mut [usize]) {
    places.sort_by_cached_key(|&k| {
        let (rows, values) = z.column(k / outputs);
        let ends = |k: usize| rows.get(k).map_or(0, |&i| u64::from(i) ^ values[k].to_bits());
        let sample = [0, rows.len() / 2, rows.len().saturating_sub(1)];
        let hash = sample.into_iter().fold(0, |hash, k| scramble(hash ^ ends(k)));
        ((k % outputs) as u32, (rows.len().div_ceil(2) as u64) << 32 | hash >> 32)
    });
}

/// Whether two columns are equal, with equal terms that have a ridge. Their slopes are then equal at
/// the optimum, but only the ridge says so, and descent would take 1 / ridge sweeps to find that out.
pub fn are_twins(z: CentredSparse, outputs: usize, terms: &[Term], a: usize, b: usize) -> bool {
    let parts = |term: Term| [term.l1, term.l2, term.lower, term.upper];
    a % outputs == b % outputs
        && z.column(a / outputs) == z.column(b / outputs)
        && terms[a].l2 > 0.0
        && parts(terms[a]) == parts(terms[b])
}
