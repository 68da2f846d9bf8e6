//! Small pieces of wording.

use std::fmt::Display;
use std::time::Duration;

use towtank_apiserver::format_duration;

/// The most names that are spelled out in a row.
const LISTED: usize = 6;
/// In characters.
pub(crate) const LONGEST_VALUE: usize = 300;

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

/// In whole seconds, so that an `advance` by it goes past the end of the wait.
pub(crate) fn rounded_up(wait: Duration) -> String {
    format_duration(Duration::from_secs(wait.as_secs() + 1))
}

/// As a shell takes them.
pub(crate) fn quoted<'a>(words: impl IntoIterator<Item = &'a String>) -> String {
    shlex::Quoter::new().allow_nul(true).join(words.into_iter().map(String::as_str)).unwrap_or_default()
}

pub(crate) fn shortened(text: impl Display, longest: usize) -> String {
    let text = text.to_string();
    text.char_indices().nth(longest).map_or_else(|| text.clone(), |(end, _)| format!("{}…", &text[..end]))
}

/// Two values that differ. Long ones are cut to the part around their first difference, so that it is never lost.
pub(crate) fn contrasted(left: impl Display, right: impl Display) -> [String; 2] {
    let texts = [left.to_string(), right.to_string()];
    let shared = texts[0].chars().zip(texts[1].chars()).take_while(|(left, right)| left == right).count();
    let is_long = texts.iter().any(|text| text.chars().count() > LONGEST_VALUE);
    let skipped = if is_long { shared.saturating_sub(LONGEST_VALUE / 4) } else { 0 };
    let mark = if skipped > 0 { "…" } else { "" };
    texts.map(|text| format!("{mark}{}", shortened(text.chars().skip(skipped).collect::<String>(), LONGEST_VALUE)))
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
