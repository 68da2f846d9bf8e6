//! Flags as Kubernetes' programs take them.

use std::fmt::Display;
use std::str::FromStr;

use crate::failure::Failure;

/// Those that have yet to be taken, by name, in the order in which they were given.
pub(super) struct Flags(Vec<(String, String)>);

impl Flags {
    /// One that has no value is `true`.
    pub(super) fn parse(arguments: Vec<String>) -> Result<Flags, Failure> {
        let mut arguments = arguments.into_iter().peekable();
        let mut flags = Vec::new();
        while let Some(argument) = arguments.next() {
            let flag =
                argument.strip_prefix('-').ok_or_else(|| Failure::Usage(format!("`{argument}` is not a flag")))?;
            let (name, value) = match flag.split_once('=') {
                Some((name, value)) => (name, value.into()),
                None => (flag, arguments.next_if(|next| !next.starts_with('-')).unwrap_or_else(|| "true".into())),
            };
            flags.push((name.trim_start_matches('-').replace('_', "-"), value));
        }
        Ok(Flags(flags))
    }

    /// Each value that a flag was given.
    pub(super) fn all(&mut self, name: &str) -> Vec<String> {
        self.0
            .extract_if(.., |(own, _)| own == name)
            .map(|(_, value)| value)
            .filter(|value| !value.is_empty())
            .collect()
    }

    /// The items of a flag that takes lists with commas.
    pub(super) fn list(&mut self, name: &str) -> Vec<String> {
        let values = self.all(name);
        values
            .iter()
            .flat_map(|value| value.split(','))
            .map(str::trim)
            .filter(|it| !it.is_empty())
            .map(String::from)
            .collect()
    }

    /// The last value that a flag was given.
    pub(super) fn last<T: FromStr<Err: Display>>(&mut self, name: &str) -> Result<Option<T>, Failure> {
        self.read(name, |value| value.parse::<T>().map_err(|why| why.to_string()))
    }

    pub(super) fn read<T>(
        &mut self,
        name: &str,
        read: impl FnOnce(&str) -> Result<T, String>,
    ) -> Result<Option<T>, Failure> {
        self.all(name).pop().map(|value| read(&value).map_err(|why| refusal(name, &value, why))).transpose()
    }

    pub(super) fn asks_for_help(&mut self) -> bool {
        !(self.all("help").is_empty() && self.all("h").is_empty())
    }

    /// Fails on the first that is left, unless it `is_harmless`.
    pub(super) fn finish(&self, is_harmless: impl Fn(&str, &str) -> bool) -> Result<(), Failure> {
        let left = self.0.iter().find(|(name, value)| !is_harmless(name, value));
        left.map_or(Ok(()), |(name, value)| Err(refusal(name, value, "towtank does not support this flag")))
    }
}

pub(super) fn refusal(flag: &str, value: &str, why: impl Display) -> Failure {
    Failure::Usage(format!("--{flag}={value}: {why}"))
}
