//! Bad input: what is wrong, and where it was written.

use std::fmt;
use std::panic::Location;
use std::path::{Path, PathBuf};
use std::sync::Arc;

use annotate_snippets::{AnnotationKind, Level, Renderer, Snippet};
use towtank_apiserver::Registry;

use crate::text::{inert, nearest, shortened};

/// How many of the valid words an error lists when none is near.
const MOST_CHOICES: usize = 24;

/// A file that was read, kept so that an error can quote its line.
#[derive(Debug)]
pub(crate) struct Source {
    pub(crate) path: PathBuf,
    pub(crate) text: String,
}

/// Where something was written. Lines and columns count from 1, and columns and lengths count characters.
#[derive(Clone, Debug)]
pub(crate) struct Place {
    pub(crate) source: Arc<Source>,
    pub(crate) line: usize,
    pub(crate) column: usize,
    pub(crate) length: usize,
}

/// Input that cannot be read, or that asks for something that cannot be simulated.
///
/// It displays as the cause, the file and line, and a suggestion if there is one.
#[derive(Clone)]
pub struct Error(Box<Details>);

#[derive(Clone)]
struct Details {
    message: String,
    help: Option<String>,
    place: Option<Place>,
    /// The word at fault, by which its place can be found.
    word: Option<String>,
}

impl Place {
    /// In Rust code, whose text is not at hand.
    pub(crate) fn in_code(location: &Location) -> Place {
        let source = Arc::new(Source { path: location.file().into(), text: String::new() });
        Place { source, line: location.line() as usize, column: 1, length: 0 }
    }

    pub(crate) fn path(&self) -> &Path {
        &self.source.path
    }
}

/// Such as `web.yaml:12`.
impl fmt::Display for Place {
    fn fmt(&self, f: &mut fmt::Formatter) -> fmt::Result {
        write!(f, "{}:{}", self.path().display(), self.line)
    }
}

impl Error {
    pub(crate) fn new(message: impl Into<String>) -> Error {
        Error(Box::new(Details { message: message.into(), help: None, place: None, word: None }))
    }

    /// For a word that is not one of those `known`. It suggests the nearest, or else lists them.
    pub(crate) fn unknown(what: &str, word: &str, known: impl IntoIterator<Item = impl ToString>) -> Error {
        let known: Vec<_> = known.into_iter().map(|it| it.to_string()).collect();
        let mut error = Error::new(format!("unknown {what} `{}`", shortened(word, 100))).about(word);
        error.0.help = match nearest(word, &known) {
            Some(near) => Some(format!("did you mean `{near}`?")),
            None => (1..=MOST_CHOICES).contains(&known.len()).then(|| format!("there are: {}", known.join(", "))),
        };
        error
    }

    /// For a word that spells neither a built-in kind nor one of these.
    pub(crate) fn unknown_kind(word: &str, custom_kinds: &[String]) -> Error {
        let registry = Registry::default();
        let built_in = registry.all().flat_map(|resource| [resource.kind.name, &resource.plural]);
        Error::unknown("kind", word, built_in.chain(custom_kinds.iter().map(String::as_str)))
    }

    /// The cause alone.
    pub(crate) fn message(&self) -> &str {
        &self.0.message
    }

    /// Names the word at fault.
    pub(crate) fn about(mut self, word: &str) -> Error {
        self.0.word = Some(word.into());
        self
    }

    /// Adds advice, unless there is some already.
    pub(crate) fn help(mut self, help: impl Into<String>) -> Error {
        self.0.help.get_or_insert(help.into());
        self
    }

    /// Places the error, unless it has a more exact place already.
    pub(crate) fn at(mut self, place: &Place) -> Error {
        self.0.place.get_or_insert_with(|| place.clone());
        self
    }

    pub(crate) fn word(&self) -> Option<&str> {
        self.0.word.as_deref()
    }

    /// As it displays, or in the colours of a terminal.
    pub(crate) fn render(&self, coloured: bool) -> String {
        let Details { message, help, place, .. } = &*self.0;
        let title = Level::ERROR.primary_title(inert(message));
        let mut group = annotate_snippets::Group::with_title(title);
        if let Some(Place { source, line, column, length }) = place {
            let text = source.text.lines().nth(line.saturating_sub(1)).unwrap_or_default();
            let text: String = text.chars().map(|it| if it.is_control() { ' ' } else { it }).collect();
            let offset =
                |characters: usize| text.char_indices().nth(characters).map_or(text.len(), |(offset, _)| offset);
            let first = column.saturating_sub(1);
            let mark = AnnotationKind::Primary.span(offset(first)..offset(first + length.max(&1)));
            let path = inert(&source.path.to_string_lossy());
            group = group.element(Snippet::source(text).line_start(*line).path(path).annotation(mark));
        }
        group = group.elements(help.iter().map(|help| Level::HELP.message(inert(help))));
        if coloured { Renderer::styled() } else { Renderer::plain() }.render(&[group])
    }
}

impl fmt::Display for Error {
    fn fmt(&self, f: &mut fmt::Formatter) -> fmt::Result {
        f.write_str(&self.render(false))
    }
}

impl std::error::Error for Error {}

/// This is what `unwrap` and `?` show, and the fields would bring the whole file along.
impl fmt::Debug for Error {
    fn fmt(&self, f: &mut fmt::Formatter) -> fmt::Result {
        fmt::Display::fmt(self, f)
    }
}
