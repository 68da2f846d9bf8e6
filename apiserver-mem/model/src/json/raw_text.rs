//! How a [`Str`] is held: in two words, which mostly settle whether two are equal and what their hash is.
//!
//! Names and UIDs are the keys of a cluster's large tables. To read their bytes for each lookup would mean waiting for
//! memory twice more: for the name that is asked for, and for the one that is found.

#![expect(
    unsafe_code,
    reason = "no crate has a two-word string that carries its hash and leaves room for an enum's tag"
)]

use std::alloc::{self, Layout};
use std::sync::atomic::Ordering::{Acquire, Relaxed, Release};
use std::sync::atomic::{AtomicUsize, fence};
use std::{mem, ptr, slice};

use crate::Span;

const SHORT: usize = 15;
/// Where the form is in the second word.
const FORM: u32 = 56;

/// An immutable string. Up to 15 bytes are held in place, a longer literal is pointed at, and anything else is shared
/// by its clones.
///
/// A short one is its bytes, then zeros, and then its length, so equal ones have equal words.
#[repr(C)]
pub struct Str {
    /// Of a long one. If that is shared, the count of its holders comes just before.
    start: *const u8,
    rest_of_word: [u8; 8 - size_of::<usize>()],
    len: [u8; 4],
    hash: [u8; 3],
    form: Form,
}

/// The values that it cannot have are left for `Json` and `Option` to tell their other variants by.
#[derive(Clone, Copy)]
#[repr(u8)]
#[expect(dead_code, reason = "the lengths are made from numbers")]
#[rustfmt::skip]
enum Form {
    Of0, Of1, Of2, Of3, Of4, Of5, Of6, Of7, Of8, Of9, Of10, Of11, Of12, Of13, Of14, Of15,
    Static,
    Shared,
}

// SAFETY: as for an `Arc<str>`.
unsafe impl Send for Str {}
// SAFETY: the same.
unsafe impl Sync for Str {}

/// Every bit of the result depends on most bits of both.
#[inline(always)]
const fn mix(left: u64, right: u64) -> u64 {
    let product = (left ^ 0x243f_6a88_85a3_08d3) as u128 * (right ^ 0xa409_3822_299f_31d0) as u128;
    product as u64 ^ (product >> 64) as u64
}

#[inline(always)]
const fn word_at(bytes: &[u8], at: usize) -> u64 {
    u64::from_le_bytes(*bytes.split_at(at).1.first_chunk().expect("a word is left"))
}

/// The words of a short text. Where the parts that are read overlap, they agree.
#[inline(always)]
const fn short_words(bytes: &[u8]) -> [u64; 2] {
    let len = bytes.len();
    let form = (len as u64) << FORM;
    if len >= 8 {
        [word_at(bytes, 0), word_at(bytes, len - 8) >> 8 >> (8 * (SHORT - len)) | form]
    } else if let (Some(first), Some(last)) = (bytes.first_chunk(), bytes.last_chunk()) {
        [u32::from_le_bytes(*first) as u64 | (u32::from_le_bytes(*last) as u64) << (8 * (len - 4)), form]
    } else if let [first, .., last] | [first @ last] = bytes {
        [*first as u64 | (bytes[len / 2] as u64) << (8 * (len / 2)) | (*last as u64) << (8 * (len - 1)), form]
    } else {
        [0, 0]
    }
}

/// The second word of a long text.
#[inline]
const fn long_word(bytes: &[u8], form: Form) -> u64 {
    let len = bytes.len();
    assert!(len <= u32::MAX as usize, "no text has four billion bytes");
    let mut hash = mix(word_at(bytes, len - 16), word_at(bytes, len - 8));
    let mut at = 0;
    while at + 16 < len {
        hash = mix(word_at(bytes, at), word_at(bytes, at + 8) ^ hash);
        at += 16;
    }
    len as u64 | hash >> 40 << 32 | (form as u64) << FORM
}

/// Neither where a long text is nor who keeps it must count.
#[inline(always)]
fn hash_of([first, second]: [u64; 2]) -> u32 {
    mix(if second >> FORM <= SHORT as u64 { first } else { 0 }, second | 1 << FORM) as u32
}

#[inline]
fn layout(len: usize) -> Layout {
    Layout::from_size_align(size_of::<AtomicUsize>() + len, align_of::<AtomicUsize>()).expect("the text fits in memory")
}

impl Str {
    /// # Safety
    ///
    /// They must be those of a short text, or else `start` must be set before anything else is done with the result.
    #[inline(always)]
    const unsafe fn from_words([first, second]: [u64; 2]) -> Str {
        // SAFETY: the last byte is a form, and any bytes do for the rest.
        unsafe { mem::transmute([first.to_le(), second.to_le()]) }
    }

    #[inline(always)]
    fn words(&self) -> [u64; 2] {
        // SAFETY: it has no padding.
        let [first, second] = unsafe { mem::transmute_copy::<Str, [u64; 2]>(self) };
        [u64::from_le(first), u64::from_le(second)]
    }

    /// Points at the text, where [`Str::new`] would copy a long one.
    #[inline]
    pub const fn new_static(text: &'static str) -> Str {
        // SAFETY: a long one gets its start, which is good for ever.
        unsafe {
            if text.len() <= SHORT {
                return Str::from_words(short_words(text.as_bytes()));
            }
            let mut long = Str::from_words([0, long_word(text.as_bytes(), Form::Static)]);
            long.start = text.as_ptr();
            long
        }
    }

    #[inline]
    pub fn new(text: impl AsRef<str>) -> Str {
        match text.as_ref() {
            // SAFETY: it is short.
            text if text.len() <= SHORT => unsafe { Str::from_words(short_words(text.as_bytes())) },
            text => Str::copy_of(text),
        }
    }

    #[inline(never)]
    fn copy_of(text: &str) -> Str {
        Str::concat(&[text])
    }

    /// The parts one after another, at a fraction of the cost of formatting them.
    #[inline]
    pub fn concat(parts: &[&str]) -> Str {
        let len = parts.iter().try_fold(0, |len, part| part.len().checked_add(len)).expect("the text fits in memory");
        let mut short = [0; SHORT];
        // SAFETY: the parts fill just `len` bytes, for which either place has room, and together they are text again.
        unsafe {
            let start = if len <= SHORT { short.as_mut_ptr() } else { allocate(len) };
            parts.iter().fold(start, |end, part| {
                end.copy_from_nonoverlapping(part.as_ptr(), part.len());
                end.add(part.len())
            });
            let bytes = slice::from_raw_parts(start, len);
            if len <= SHORT {
                return Str::from_words(short_words(bytes));
            }
            let mut long = Str::from_words([0, long_word(bytes, Form::Shared)]);
            long.start = start;
            long
        }
    }

    #[inline]
    pub const fn as_str(&self) -> &str {
        let (start, len) = match self.form {
            Form::Static | Form::Shared => (self.start, u32::from_le_bytes(self.len) as usize),
            short => (ptr::from_ref(self).cast(), short as usize),
        };
        // SAFETY: so many bytes are there for as long as this is, and they came from text.
        unsafe { str::from_utf8_unchecked(slice::from_raw_parts(start, len)) }
    }

    #[inline]
    pub(crate) fn carried_hash(&self) -> u32 {
        hash_of(self.words())
    }

    /// The one that a `Str` of this text would carry.
    #[inline]
    pub(crate) fn carried_hash_of(text: &str) -> u32 {
        let bytes = text.as_bytes();
        hash_of(if bytes.len() <= SHORT { short_words(bytes) } else { [0, long_word(bytes, Form::Static)] })
    }

    #[inline(always)]
    fn holders(&self) -> Option<&AtomicUsize> {
        // SAFETY: the count is there for as long as the text is.
        matches!(self.form, Form::Shared).then(|| unsafe { &*self.start.cast::<AtomicUsize>().sub(1) })
    }

    /// Where its count of holders is, if it has one.
    #[inline]
    pub fn span(&self) -> Span {
        self.holders().map_or(Span::of(self), Span::of).first(1)
    }

    #[inline(never)]
    fn has_bytes_of(&self, other: &Str) -> bool {
        self.as_str() == other.as_str()
    }
}

/// Room for a text, after a count of one.
#[inline]
fn allocate(len: usize) -> *mut u8 {
    // SAFETY: the layout is not empty, and begins with the count.
    unsafe {
        let holders = alloc::alloc(layout(len)).cast::<AtomicUsize>();
        if holders.is_null() {
            alloc::handle_alloc_error(layout(len));
        }
        holders.write(AtomicUsize::new(1));
        holders.add(1).cast()
    }
}

/// # Safety
///
/// It must have come from [`allocate`], and have no holder left.
#[inline(never)]
unsafe fn free(start: *const u8, len: [u8; 4]) {
    // SAFETY: by the above.
    unsafe { alloc::dealloc(start.sub(size_of::<AtomicUsize>()).cast_mut(), layout(u32::from_le_bytes(len) as usize)) }
}

impl Clone for Str {
    /// The count cannot overflow: each holder that it counts takes two words of memory.
    #[inline]
    fn clone(&self) -> Str {
        self.holders().map(|holders| holders.fetch_add(1, Relaxed));
        // SAFETY: the copy has been counted.
        unsafe { ptr::read(self) }
    }
}

impl Drop for Str {
    #[inline]
    fn drop(&mut self) {
        // The sole holder has nobody to race with, and so needs no atomic operation.
        if self.holders().is_some_and(|it| it.load(Acquire) == 1 || it.fetch_sub(1, Release) == 1) {
            fence(Acquire);
            // SAFETY: this was the last holder.
            unsafe { free(self.start, self.len) }
        }
    }
}

impl PartialEq for Str {
    /// Only two long texts that are no clones, and yet agree in length and hash, must be read.
    #[inline]
    fn eq(&self, other: &Str) -> bool {
        let ([first, second], [its_first, its_second]) = (self.words(), other.words());
        (first, second) == (its_first, its_second)
            || second >> FORM > SHORT as u64 && (second ^ its_second) & !(1 << FORM) == 0 && self.has_bytes_of(other)
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_text_is_the_same_however_it_was_made_and_differs_from_every_other() {
        const LITERAL: &str = "bbbbbbbbbbbbbbbbbbbbbbbbbbbbbbbbbb";
        for len in 0..=LITERAL.len() {
            let text = &LITERAL[..len];
            let (left, right) = text.split_at(len / 3);
            let twins =
                [Str::new_static(text), Str::new(text), Str::concat(&[left, "", right]), Str::new(text).clone()];
            for twin in &twins {
                assert!(twin.as_str() == text && twins.iter().all(|other| twin == other), "{len}");
                assert_eq!(twin.carried_hash(), Str::carried_hash_of(text));
            }
            let changed =
                (0..=len).flat_map(|at| ["\0", "é"].map(|it| [&text[..at], it, &text[len.min(at + 1)..]].concat()));
            for other in changed {
                let made = Str::new(&other);
                assert!(made.as_str() == other && twins.iter().all(|twin| made != *twin), "{other:?}");
            }
        }
    }

    #[test]
    fn texts_with_one_hash_are_told_apart_by_their_bytes() {
        let text = Str::new_static("a text that is long");
        let mut forged = text.clone();
        forged.start = "a text that is not!".as_ptr();
        assert!(text != forged && text.carried_hash() == forged.carried_hash());
    }

    #[test]
    fn it_leaves_room_for_a_tag() {
        assert_eq!([size_of::<Option<Str>>(), size_of::<crate::Json>()], [16; 2]);
    }
}
