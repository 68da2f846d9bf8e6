//! Small pieces of wording.

use std::fmt::Display;

/// The most names that are spelled out in a row.
const LISTED: usize = 6;

/// Such as `a, b, c and 4 more`.
pub(crate) fn listing(items: impl IntoIterator<Item = impl Display>) -> String {
    let mut items = items.into_iter();
    let first: Vec<_> = items.by_ref().take(LISTED).map(|item| item.to_string()).collect();
    match items.count() {
        0 => first.join(", "),
        rest => format!("{} and {rest} more", first.join(", ")),
    }
}

/// Such as `1 write` or `2 writes`.
pub fn counted<N: Display + PartialEq + From<u8>>(count: N, noun: &str) -> String {
    format!("{count} {noun}{}", if count == N::from(1) { "" } else { "s" })
}

pub(crate) fn shortened(text: impl Display, longest: usize) -> String {
    let text = text.to_string();
    text.char_indices().nth(longest).map_or_else(|| text.clone(), |(end, _)| format!("{}…", &text[..end]))
}

/// Breaks prose into lines of about this width.
pub(crate) fn wrapped(text: &str, width: usize) -> Vec<String> {
    text.split_whitespace().fold(Vec::new(), |mut lines: Vec<String>, word| {
        match lines.last_mut().filter(|line| line.len() + word.len() < width) {
            Some(line) => *line += &format!(" {word}"),
            None => lines.push(word.into()),
        }
        lines
    })
}

/// Spells out the characters that a terminal would obey or that XML cannot hold.
pub fn inert(text: &str) -> String {
    let is_active = |it: char| {
        it.is_control() || matches!(it, '\u{202a}'..='\u{202e}' | '\u{2066}'..='\u{2069}' | '\u{fffe}' | '\u{ffff}')
    };
    text.chars().map(|it| if is_active(it) { it.escape_default().to_string() } else { it.to_string() }).collect()
}

/// The candidate that `word` is most likely a misspelling of.
pub(crate) fn nearest<T: AsRef<str>>(word: &str, candidates: impl IntoIterator<Item = T>) -> Option<T> {
    let word = shortened(word, 100).to_lowercase();
    let distance = |candidate: &T| strsim::damerau_levenshtein(&word, &candidate.as_ref().to_lowercase());
    candidates.into_iter().min_by_key(distance).filter(|best| distance(best) <= (word.len() / 3).max(1))
}
