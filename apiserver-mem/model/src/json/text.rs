//! The string type of the model: two words wide, and never copied byte by byte.

use std::borrow::{Borrow, Cow};
use std::cell::RefCell;
use std::fmt::{self, Write};
use std::hash::{Hash, Hasher};
use std::ops::Deref;

use lean_string::{LeanStr, ToLeanStr};

/// An immutable string. Up to 16 bytes are held in place, a longer literal is pointed at, and anything else is shared
/// by its clones.
#[derive(Clone, Default, PartialOrd, Ord)]
pub struct Str(LeanStr);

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
    #[inline]
    pub fn new(text: impl AsRef<str>) -> Str {
        Str(text.as_ref().into())
    }

    /// Points at the text, where [`Str::new`] would copy a long one.
    #[inline]
    pub const fn new_static(text: &'static str) -> Str {
        Str(LeanStr::from_static_str(text))
    }

    /// The parts one after another, at a third of the cost of formatting them.
    #[inline]
    pub fn concat(parts: &[&str]) -> Str {
        thread_local!(static BUFFER: RefCell<String> = const { RefCell::new(String::new()) });
        BUFFER.with_borrow_mut(|text| {
            text.clear();
            parts.iter().for_each(|part| text.push_str(part));
            Str::new(text)
        })
    }

    /// A number in decimal, such as a resourceVersion.
    pub fn from_int(number: u64) -> Str {
        Str(number.to_lean_str())
    }

    #[doc(hidden)]
    pub fn format(arguments: fmt::Arguments) -> Str {
        let mut text = String::with_capacity(USUAL_LENGTH);
        text.write_fmt(arguments).expect("a Display implementation does not fail");
        Str::new(text)
    }

    #[inline]
    pub const fn as_str(&self) -> &str {
        self.0.as_str()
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

impl PartialEq for Str {
    #[inline]
    fn eq(&self, other: &Str) -> bool {
        same_text(self, other)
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
