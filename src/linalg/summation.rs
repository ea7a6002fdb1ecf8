//! Long sums that stay accurate. In a plain one, rounding errors do not cancel if the terms are
//! equal, as they are in a column of dummies: 200,000 of them lose five digits.

/// Terms that may be summed plainly, with an error of about a dozen roundings.
pub const RUN: usize = 128;

/// Adds `term` to `sum`, and carries what rounding lost to the next call (Kahan, 1965).
#[inline(always)]
pub fn add_compensated(sum: &mut f64, lost: &mut f64, term: f64) {
    let (term, before) = (term + *lost, *sum);
    *sum += term;
    *lost = term - (*sum - before);
}

/// `N` sums over the entries of a sparse vector, where `run` sums a short run of them plainly.
#[inline(always)]
pub fn sum_entries<const N: usize>(
    rows: &[u32],
    values: &[f64],
    run: impl Fn(&[u32], &[f64]) -> [f64; N],
) -> [f64; N] {
    if rows.len() <= RUN {
        return run(rows, values);
    }
    let (mut sums, mut lost) = ([0.0; N], [0.0; N]);
    for (rows, values) in rows.chunks(RUN).zip(values.chunks(RUN)) {
        let terms = run(rows, values);
        for k in 0..N {
            add_compensated(&mut sums[k], &mut lost[k], terms[k]);
        }
    }
    sums
}

pub fn sum(values: &[f64]) -> f64 {
    let (mut sum, mut lost) = (0.0, 0.0);
    values.chunks(RUN).for_each(|run| add_compensated(&mut sum, &mut lost, run.iter().sum()));
    // An overflow leaves NaN behind.
    if sum.is_nan() { values.iter().sum() } else { sum }
}
