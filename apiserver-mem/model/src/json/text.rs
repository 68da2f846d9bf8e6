//! How a [`Str`] is made from other things, compared with them and shown.

use std::borrow::{Borrow, Cow};
use std::cmp::Ordering;
use std::fmt::{self, Write};
use std::hash::{Hash, Hasher};
use std::ops::Deref;

use super::Str;

/// As `format!`, for a [`Str`].
#[macro_export]
macro_rules! format_str {
    ($($arguments:tt)*) => {
        $crate::Str::format(format_args!($($arguments)*))
    };
}

/// Nearly every text that is put together fits in this, so that its buffer need not grow.
const USUAL_LENGTH: usize = 128;

impl Str {
    /// One that can be lent for as long as anyone likes.
    #[inline]
    pub fn empty() -> &'static Str {
        static EMPTY: Str = Str::new_static("");
        &EMPTY
    }

    /// A number in decimal, such as a resourceVersion.
    pub fn from_int(number: u64) -> Str {
        Str::new(itoa::Buffer::new().format(number))
    }

    #[doc(hidden)]
    pub fn format(arguments: fmt::Arguments) -> Str {
        let mut text = String::with_capacity(USUAL_LENGTH);
        text.write_fmt(arguments).expect("a Display implementation does not fail");
        Str::new(text)
    }
}

/// As `==`. Most texts are a word or two long, and for those the call to `memcmp` costs more than the comparison.
#[inline]
pub fn same_text(left: &str, right: &str) -> bool {
    /// Whether the first and the last `N` bytes agree, which covers a text of up to twice that length.
    fn same_ends<const N: usize>(left: &[u8], right: &[u8]) -> bool {
        left.first_chunk::<N>() == right.first_chunk() && left.last_chunk::<N>() == right.last_chunk()
    }
    let [left, right] = [left.as_bytes(), right.as_bytes()];
    left.len() == right.len()
        && match left.len() {
            4..8 => same_ends::<4>(left, right),
            8..=16 => same_ends::<8>(left, right),
            // Long texts that are equal are mostly clones of one another.
            _ => std::ptr::eq(left, right) || left == right,
        }
}

impl Default for Str {
    #[inline]
    fn default() -> Str {
        const { Str::new_static("") }
    }
}

impl Ord for Str {
    #[inline]
    fn cmp(&self, other: &Str) -> Ordering {
        self.as_str().cmp(other.as_str())
    }
}

impl PartialOrd for Str {
    #[inline]
    fn partial_cmp(&self, other: &Str) -> Option<Ordering> {
        Some(self.cmp(other))
    }
}

impl Eq for Str {}

/// The hash of the `str`, so that a table can be asked with either.
impl Hash for Str {
    #[inline]
    fn hash<H: Hasher>(&self, state: &mut H) {
        self.as_str().hash(state);
    }
}

impl Deref for Str {
    type Target = str;

    #[inline]
    fn deref(&self) -> &str {
        self.as_str()
    }
}

impl Borrow<str> for Str {
    #[inline]
    fn borrow(&self) -> &str {
        self
    }
}

impl AsRef<str> for Str {
    #[inline]
    fn as_ref(&self) -> &str {
        self
    }
}

macro_rules! other_strings {
    ($($type:ty),*) => {$(
        impl From<$type> for Str {
            #[inline]
            fn from(text: $type) -> Str {
                Str::new(text)
            }
        }

        impl PartialEq<$type> for Str {
            #[inline]
            fn eq(&self, other: &$type) -> bool {
                *self.as_str() == other[..]
            }
        }

        impl PartialEq<Str> for $type {
            #[inline]
            fn eq(&self, other: &Str) -> bool {
                other == self
            }
        }
    )*};
}

other_strings!(&str, String, &String, Cow<'_, str>);

impl PartialEq<str> for Str {
    #[inline]
    fn eq(&self, other: &str) -> bool {
        *self.as_str() == other[..]
    }
}

impl PartialEq<Str> for str {
    #[inline]
    fn eq(&self, other: &Str) -> bool {
        other == self
    }
}

impl From<Str> for String {
    fn from(text: Str) -> String {
        text.as_str().into()
    }
}

impl<T> FromIterator<T> for Str
where
    String: FromIterator<T>,
{
    fn from_iter<I: IntoIterator<Item = T>>(parts: I) -> Str {
        Str::new(String::from_iter(parts))
    }
}

impl fmt::Display for Str {
    fn fmt(&self, f: &mut fmt::Formatter) -> fmt::Result {
        fmt::Display::fmt(self.as_str(), f)
    }
}

impl fmt::Debug for Str {
    fn fmt(&self, f: &mut fmt::Formatter) -> fmt::Result {
        fmt::Debug::fmt(self.as_str(), f)
    }
}
