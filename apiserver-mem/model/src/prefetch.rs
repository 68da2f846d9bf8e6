//! Asking the processor for memory before it is needed.
//!
//! A large cluster does not fit in the processor's caches, and one wait for memory takes as long as a thousand
//! instructions. Nothing here reads or changes anything, so no run depends on it, and a wrong guess costs only time.

use std::ptr;

const LINE: usize = 64;
/// An `Rc` or an `Arc` has its counts just before its value.
const COUNTS: usize = 2 * size_of::<usize>();
/// More than the processor could fetch at once.
const MOST_LINES: usize = 96;

/// Where something is, or was.
#[derive(Clone, Copy)]
pub struct Span {
    start: usize,
    len: usize,
}

impl Span {
    #[inline]
    pub fn new(start: usize, len: usize) -> Span {
        Span { start, len }
    }

    #[inline]
    pub fn of<T: ?Sized>(value: &T) -> Span {
        Span::new(ptr::from_ref(value).addr(), size_of_val(value))
    }

    /// For the value in an `Rc` or an `Arc`.
    #[inline]
    pub fn with_counts(self) -> Span {
        Span::new(self.start.wrapping_sub(COUNTS), self.len + COUNTS)
    }

    /// So many bytes at its start, whether or not it is that long.
    #[inline]
    pub fn first(self, len: usize) -> Span {
        Span { len, ..self }
    }

    /// What a queue or a list will come to a few items after this one.
    #[inline]
    pub fn beyond(self) -> Span {
        Span::new(self.start.wrapping_add(self.len + LINE), 1)
    }

    /// An address in each line of the processor's cache that it takes. The last line may be there twice.
    #[inline]
    fn lines(self) -> impl Iterator<Item = usize> {
        let last = self.len.saturating_sub(1);
        (0..=last.div_ceil(LINE)).map(move |line| self.start.wrapping_add(last.min(line * LINE)))
    }

    #[inline]
    pub fn prefetch(self) {
        self.lines().for_each(prefetch_line);
    }
}

/// Things that are used together. To ask for all at once takes one wait, where to follow the pointers takes one each.
#[derive(Default)]
pub struct WorkingSet(Vec<usize>);

impl WorkingSet {
    #[inline]
    pub fn prefetch(&self) {
        self.0.iter().copied().for_each(prefetch_line);
    }
}

impl Extend<Span> for WorkingSet {
    fn extend<I: IntoIterator<Item = Span>>(&mut self, spans: I) {
        for line in spans.into_iter().flat_map(Span::lines).map(|address| address / LINE * LINE) {
            if self.0.last() != Some(&line) && self.0.len() < MOST_LINES {
                self.0.push(line);
            }
        }
    }
}

#[cfg(target_arch = "x86_64")]
#[expect(unsafe_code, reason = "`std::hint` has no stable way to prefetch")]
#[inline(always)]
fn prefetch_line(address: usize) {
    use std::arch::x86_64::{_MM_HINT_T0, _mm_prefetch};
    // SAFETY: every such processor has the instruction, which takes any address.
    unsafe { _mm_prefetch::<_MM_HINT_T0>(ptr::without_provenance(address)) }
}

#[cfg(not(target_arch = "x86_64"))]
fn prefetch_line(_: usize) {}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_working_set_has_each_line_that_a_span_touches_and_no_more_than_the_most() {
        let lines = |start, len| {
            let mut working_set = WorkingSet::default();
            working_set.extend([Span::new(start, len)]);
            // None of these addresses can be read.
            working_set.prefetch();
            working_set.0
        };
        assert_eq!([lines(64, 0), lines(64, 64), lines(127, 1)], [[64], [64], [64]]);
        assert_eq!([lines(64, 65), lines(127, 2), lines(80, 112)], [[64, 128], [64, 128], [64, 128]]);
        assert_eq!((lines(usize::MAX, 2).len(), lines(0, 1 << 20).len()), (2, MOST_LINES));
    }
}
