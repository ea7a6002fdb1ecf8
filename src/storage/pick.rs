//! A choice of rows or columns.

use std::ops::Range;

/// Some rows or columns: a run of them, or a list.
#[derive(Clone, Copy, PartialEq)]
pub(crate) enum Pick<'a> {
    Run(usize, usize),
    List(&'a [usize]),
}

impl From<Range<usize>> for Pick<'_> {
    fn from(range: Range<usize>) -> Self {
        Pick::Run(range.start, range.end)
    }
}

impl<'a> Pick<'a> {
    /// The `list`, as a run if it is one.
    pub fn of(list: &'a [usize]) -> Self {
        let first = list.first().copied().unwrap_or(0);
        if list.iter().copied().eq(first..first + list.len()) {
            Pick::Run(first, first + list.len())
        } else {
            Pick::List(list)
        }
    }

    pub fn len(self) -> usize {
        match self {
            Pick::Run(start, end) => end - start,
            Pick::List(list) => list.len(),
        }
    }

    #[inline]
    pub fn get(self, k: usize) -> usize {
        match self {
            Pick::Run(start, _) => start + k,
            Pick::List(list) => list[k],
        }
    }

    pub fn iter(self) -> impl Iterator<Item = usize> + 'a {
        (0..self.len()).map(move |k| self.get(k))
    }

    pub fn slice(self, part: Range<usize>) -> Self {
        match self {
            Pick::Run(start, _) => Pick::Run(start + part.start, start + part.end),
            Pick::List(list) => Pick::List(&list[part]),
        }
    }

    /// The part of an increasing pick that lies in `range`.
    pub fn within(self, range: Range<usize>) -> Self {
        let place = |index: usize| match self {
            Pick::Run(first, last) => index.clamp(first, last) - first,
            Pick::List(list) => list.partition_point(|&i| i < index),
        };
        self.slice(place(range.start)..place(range.end))
    }
}
