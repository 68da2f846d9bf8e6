//! What users' closures may return.

use std::fmt::Display;

/// What a test or an invariant may return: `()`, a `bool`, or a `Result` of these whose error can be displayed.
pub trait Outcome: sealed::Judged {}

/// What an operator may return: `()`, or a `Result` of anything whose error can be displayed.
pub trait Exit: sealed::Ended {}

pub(super) mod sealed {
    pub trait Judged {
        fn into_verdict(self) -> Result<(), String>;
    }

    pub trait Ended {
        fn into_status(self) -> Result<(), String>;
    }
}

impl Outcome for () {}
impl Outcome for bool {}
impl<T: Outcome, E: Display> Outcome for Result<T, E> {}
impl Exit for () {}
impl<T, E: Display> Exit for Result<T, E> {}

impl sealed::Judged for () {
    fn into_verdict(self) -> Result<(), String> {
        Ok(())
    }
}

impl sealed::Judged for bool {
    fn into_verdict(self) -> Result<(), String> {
        if self { Ok(()) } else { Err("it returned false".into()) }
    }
}

impl<T: Outcome, E: Display> sealed::Judged for Result<T, E> {
    fn into_verdict(self) -> Result<(), String> {
        self.map_err(with_causes)?.into_verdict()
    }
}

impl sealed::Ended for () {
    fn into_status(self) -> Result<(), String> {
        Ok(())
    }
}

impl<T, E: Display> sealed::Ended for Result<T, E> {
    fn into_status(self) -> Result<(), String> {
        self.map(drop).map_err(with_causes)
    }
}

/// The alternate form is the one in which anyhow and eyre give the causes too.
fn with_causes(error: impl Display) -> String {
    format!("{error:#}")
}
