//! Regular expressions as Go reads them.
//!
//! A definition's patterns are written for Go's `regexp`. The `regex` crate reads nearly the same syntax, and the rest
//! is respelled for it.

use std::cell::RefCell;
use std::num::NonZero;
use std::rc::Rc;

use lru::LruCache;
use regex::{Regex, RegexBuilder};
use rustc_hash::FxBuildHasher;

/// How many compiled patterns a thread keeps if all are large. Clients choose them, so there must be an end.
pub(crate) const MOST_CACHED: NonZero<usize> = NonZero::new(512).unwrap();
/// A short pattern with nested counts can compile to a very large program.
const MOST_COMPILED_BYTES: usize = 4 << 20;
/// Nearly every pattern compiles to less, and the cache has room for as many more of those as they are smaller.
const SMALL_BYTES: usize = 128 << 10;

/// What a pattern compiled to, or why it did not.
type Compiled = Result<Rc<Regex>, String>;

struct Cache {
    /// Each with the bytes that it counts for.
    patterns: LruCache<String, (Compiled, usize), FxBuildHasher>,
    bytes: usize,
}

thread_local! {
    /// It outlives a run, so no answer may depend on what is in it. The default hasher would draw keys from the OS.
    static CACHE: RefCell<Cache> =
        RefCell::new(Cache { patterns: LruCache::unbounded_with_hasher(FxBuildHasher), bytes: 0 });
}

/// Compiles a pattern, unless this thread has lately done so.
pub(crate) fn compile(pattern: &str) -> Compiled {
    CACHE.with_borrow_mut(|cache| {
        if let Some((compiled, _)) = cache.patterns.get(pattern) {
            return compiled.clone();
        }
        let (compiled, bytes) = build(pattern);
        cache.patterns.put(pattern.into(), (compiled.clone(), bytes));
        cache.bytes += bytes;
        while cache.bytes > MOST_CACHED.get() * MOST_COMPILED_BYTES
            && let Some((_, (_, bytes))) = cache.patterns.pop_lru()
        {
            cache.bytes -= bytes;
        }
        compiled
    })
}

/// A `Regex` does not tell its size, so with it comes the limit that it was compiled under.
fn build(pattern: &str) -> (Compiled, usize) {
    let spelled = respell(pattern);
    // The states that matching adds are bounded as well.
    let within = |bytes| RegexBuilder::new(&spelled).size_limit(bytes).dfa_size_limit(bytes / 2).build().map(Rc::new);
    if let Some(Ok(small)) = (pattern.len() < SMALL_BYTES).then(|| within(SMALL_BYTES)) {
        return (Ok(small), SMALL_BYTES);
    }
    // The lines before the last quote the respelled pattern, which the client never wrote.
    let last_line = |error: regex::Error| error.to_string().lines().last().unwrap_or_default().to_owned();
    (within(MOST_COMPILED_BYTES).map_err(last_line), MOST_COMPILED_BYTES)
}

/// In Go `\d`, `\s` and `\w` are ASCII, classes do not nest or combine, and a brace that is not a count is a brace.
fn respell(pattern: &str) -> String {
    let mut spelled = String::new();
    let mut rest = pattern;
    let mut in_class = false;
    while let Some(first) = rest.chars().next() {
        let second = rest[first.len_utf8()..].chars().next();
        let through = |end: &str| rest.find(end).map_or(rest.len(), |at| at + end.len());
        let (length, replacement) = match (first, second) {
            ('\\', Some(class @ ('d' | 'D' | 's' | 'S' | 'w' | 'W'))) => {
                let name = ["digit", "space", "word"]["dsw".find(class.to_ascii_lowercase()).unwrap_or(0)];
                let class = format!("[[:{}{name}:]]", if class.is_uppercase() { "^" } else { "" });
                // In Go the dash of `[\w-.]` is itself, where here it would start a range.
                if in_class && rest[2..].starts_with('-') { (3, Some(class + "\\-")) } else { (2, Some(class)) }
            }
            // Here these would be word boundaries.
            ('\\', Some(angle @ ('<' | '>'))) => (2, Some(angle.into())),
            // The braces of `\p{L}` and `\x{41}` are neither counts nor literals.
            ('\\', Some('p' | 'P' | 'x')) if rest[2..].starts_with('{') => (through("}"), None),
            ('\\', Some(escaped)) => (1 + escaped.len_utf8(), None),
            ('[', Some(':')) if in_class && rest.contains(":]") => (through(":]"), None),
            ('[' | '&' | '~', _) if in_class => (1, Some(format!("\\{first}"))),
            ('[', _) => {
                in_class = true;
                // A bracket that comes first in a class is a member of it, and does not close it.
                (["[^]", "[]"].iter().find(|start| rest.starts_with(**start)).map_or(1, |start| start.len()), None)
            }
            (']', _) => {
                in_class = false;
                (1, None)
            }
            ('{', _) if !is_count(&rest[1..]) => (1, Some("\\{".into())),
            _ => (first.len_utf8(), None),
        };
        spelled += replacement.as_deref().unwrap_or(&rest[..length]);
        rest = &rest[length..];
    }
    spelled
}

/// Whether what follows a brace makes it a count, such as `{2,3}`.
fn is_count(text: &str) -> bool {
    text.starts_with(|c: char| c.is_ascii_digit())
        && text.trim_start_matches(|c: char| c.is_ascii_digit() || c == ',').starts_with('}')
}

#[cfg(test)]
mod tests {
    #[test]
    fn the_cache_holds_more_patterns_if_they_are_small() {
        let first = super::compile("^first$").unwrap();
        (0..super::MOST_CACHED.get()).for_each(|number| _ = super::compile(&number.to_string()));
        assert!(std::rc::Rc::ptr_eq(&first, &super::compile("^first$").unwrap()));
    }

    #[test]
    fn patterns_mean_what_they_mean_in_go() {
        for (pattern, text, matches) in [
            (r"^[\w-.]+$", "a-b.c", true),
            (r"^\d+$", "٣", false),
            (r"^[^\s]+$", "a b", false),
            (r"^[a[&&]+$", "[&a", true),
            (r"^[]a]+$", "]a", true),
            (r"^{{.+}}$", "{{x}}", true),
            (r"^a{2,3}$", "aaaa", false),
            (r"^\p{L}[[:digit:]]\<$", "é1<", true),
        ] {
            assert_eq!(super::compile(pattern).unwrap().is_match(text), matches, "{pattern}");
        }
    }
}
