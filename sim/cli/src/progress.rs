use std::io::{self, IsTerminal, Write};

/// Replaces the line of progress, if anyone is looking.
pub(crate) fn show(text: &str) {
    if io::stderr().is_terminal() {
        let _ = write!(io::stderr(), "\r\u{1b}[K{text}");
    }
}
