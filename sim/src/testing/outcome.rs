//! What users' closures may return.

use std::fmt::Display;

/// What an operator, a test or an invariant may return: `()`, a `bool`, or a `Result` whose error can be displayed.
pub trait Outcome: sealed::Sealed {}

pub(super) mod sealed {
    pub trait Sealed {
        fn into_result(self) -> Result<(), String>;
    }
}

impl Outcome for () {}
impl Outcome for bool {}
impl<T, E: Display> Outcome for Result<T, E> {}

impl sealed::Sealed for () {
    fn into_result(self) -> Result<(), String> {
        Ok(())
    }
}

impl sealed::Sealed for bool {
    fn into_result(self) -> Result<(), String> {
        if self { Ok(()) } else { Err("it returned false".into()) }
    }
}

impl<T, E: Display> sealed::Sealed for Result<T, E> {
    /// The alternate form is the one in which anyhow and eyre give the causes too.
    fn into_result(self) -> Result<(), String> {
        self.map(drop).map_err(|error| format!("{error:#}"))
    }
}
