//! How a command ends badly.

use std::fmt::Display;
use std::io::{self, Write};
use std::path::Path;
use std::process::ExitCode;

use towtank::internal::{in_colour, inert};

pub(crate) enum Failure {
    /// A report has told why.
    Check,
    Input(towtank::Error),
    Usage(String),
}

impl From<towtank::Error> for Failure {
    fn from(error: towtank::Error) -> Failure {
        Failure::Input(error)
    }
}

impl Failure {
    pub(crate) fn writing(path: &Path) -> impl Fn(io::Error) -> Failure {
        Failure::cannot(format!("write {}", path.display()))
    }

    pub(crate) fn cannot<E: Display>(what: impl Display) -> impl Fn(E) -> Failure {
        move |error| Failure::Usage(format!("cannot {what}: {error}"))
    }

    pub(crate) fn report(self) -> ExitCode {
        match self {
            Failure::Check => return ExitCode::FAILURE,
            Failure::Input(error) => anstream::eprintln!("{}", in_colour(&error)),
            Failure::Usage(message) => anstream::eprintln!("error: {}", inert(&message)),
        }
        ExitCode::from(2)
    }
}

/// Writes to standard output, in colour only if that is wanted. A reader such as `head` may stop early.
pub(crate) fn print(text: String) -> Result<(), Failure> {
    match anstream::stdout().write_all(text.as_bytes()) {
        Err(error) if error.kind() != io::ErrorKind::BrokenPipe => {
            Err(Failure::writing(Path::new("the report"))(error))
        }
        _ => Ok(()),
    }
}

/// DEL is escaped, as JSON allows it in a string but it would be removed along with colours.
pub(crate) fn print_json(value: &serde_json::Value) -> Result<(), Failure> {
    print(format!("{value:#}\n").replace('\u{7f}', "\\u007f"))
}
