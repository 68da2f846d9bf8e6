//! A place in an object under validation, which knows its own path for when something is wrong there.

use std::cell::RefCell;
use std::fmt::{self, Display};
use std::ops::{Deref, RangeInclusive};

use crate::{Cause, Json, Kind, Quantity, Result, Set, Status, names};

pub(crate) struct Check<'a> {
    value: &'a Json,
    path: Option<(&'a Check<'a>, Step<'a>)>,
    causes: &'a RefCell<Vec<Cause>>,
}

#[derive(Clone, Copy)]
enum Step<'a> {
    Field(&'a str),
    Key(&'a str),
    Index(usize),
}

/// Runs `validate` on `value`, and fails with everything that it found.
pub(crate) fn validated(kind: Kind, name: &str, value: &Json, validate: impl FnOnce(&Check)) -> Result<()> {
    let causes = RefCell::default();
    validate(&Check { value, path: None, causes: &causes });
    let causes = causes.into_inner();
    if causes.is_empty() { Ok(()) } else { Err(Status::invalid(kind, name, causes)) }
}

impl<'a> Check<'a> {
    fn step(&'a self, step: Step<'a>, value: &'a Json) -> Check<'a> {
        Check { value, path: Some((self, step)), causes: self.causes }
    }

    /// A field, or with dots a field further down.
    pub(crate) fn get(&'a self, path: &'a str) -> Check<'a> {
        self.step(Step::Field(path), self.value.at(path))
    }

    /// An entry of a map, whose key is the user's.
    pub(crate) fn key(&'a self, key: &'a str) -> Check<'a> {
        self.step(Step::Key(key), &self.value[key])
    }

    /// A value that is not in the JSON under validation, reported as if it were at `path`.
    pub(crate) fn holding(&'a self, path: &'a str, value: &'a Json) -> Check<'a> {
        self.step(Step::Field(path), value)
    }

    pub(crate) fn each(&'a self) -> impl Iterator<Item = Check<'a>> {
        self.value.items().iter().enumerate().map(|(index, item)| self.step(Step::Index(index), item))
    }

    pub(crate) fn entries(&'a self) -> impl Iterator<Item = (&'a str, Check<'a>)> {
        self.value.map().iter().map(|(key, value)| (key.as_str(), self.step(Step::Key(key), value)))
    }

    /// The value that the validation began with.
    pub(crate) fn top(&self) -> &Check<'_> {
        self.path.map_or(self, |(parent, _)| parent.top())
    }

    pub(crate) fn value(&self) -> &'a Json {
        self.value
    }

    /// This place, if there is anything at it.
    pub(crate) fn present(self) -> Option<Check<'a>> {
        self.value.is_set().then_some(self)
    }

    pub(crate) fn report(&self, reason: &'static str, label: impl Display, detail: &str) {
        let message = if detail.is_empty() { label.to_string() } else { format!("{label}: {detail}") };
        self.causes.borrow_mut().push(Cause { reason, field: self.to_string(), message });
    }

    pub(crate) fn invalid(&self, why: &str) {
        self.invalid_value(self.value, why);
    }

    pub(crate) fn invalid_value(&self, value: &Json, why: &str) {
        self.report("FieldValueInvalid", format_args!("Invalid value: {value}"), why);
    }

    pub(crate) fn missing(&self, why: &str) {
        self.report("FieldValueRequired", "Required value", why);
    }

    pub(crate) fn forbidden(&self, why: &str) {
        self.report("FieldValueForbidden", "Forbidden", why);
    }

    pub(crate) fn not_found(&self) {
        self.report("FieldValueNotFound", format_args!("Not found: {}", self.value), "");
    }

    pub(crate) fn duplicate(&self) {
        self.report("FieldValueDuplicate", format_args!("Duplicate value: {}", self.value), "");
    }

    pub(crate) fn too_long(&self, most_bytes: usize) {
        self.report("FieldValueTooLong", "Too long", &format!("may not be more than {most_bytes} bytes"));
    }

    /// Reports an absent or empty value, and says whether there is one.
    pub(crate) fn required(&self) -> bool {
        if self.value.is_zero() {
            self.missing("");
        }
        !self.value.is_zero()
    }

    /// Like the checks below, it passes an absent value.
    pub(crate) fn one_of(&self, allowed: &[&str]) {
        if self.value.is_set() && !allowed.contains(&self.value.str()) {
            let allowed: Vec<_> = allowed.iter().map(|value| format!("{value:?}")).collect();
            let detail = format!("supported values: {}", allowed.join(", "));
            self.report("FieldValueNotSupported", format_args!("Unsupported value: {}", self.value), &detail);
        }
    }

    pub(crate) fn follows(&self, rule: names::Rule) {
        if let Some(problem) = self.value.as_str().and_then(rule) {
            self.invalid(problem);
        }
    }

    pub(crate) fn required_name(&self, rule: names::Rule) {
        if self.required() {
            self.follows(rule);
        }
    }

    pub(crate) fn at_least(&self, least: i64) {
        if self.value.as_int().is_some_and(|number| number < least) {
            self.invalid(&format!("must be greater than or equal to {least}"));
        }
    }

    pub(crate) fn within(&self, range: RangeInclusive<i64>) {
        if self.value.as_int().is_some_and(|number| !range.contains(&number)) {
            self.invalid(&format!("must be between {} and {}, inclusive", range.start(), range.end()));
        }
    }

    pub(crate) fn non_negative(&self, fields: &[&str]) {
        fields.iter().for_each(|field| self.get(field).at_least(0));
    }

    pub(crate) fn immutable(&self, old: &Json) {
        if self.value != old {
            self.invalid("field is immutable");
        }
    }

    /// Reports each item of this list whose `field` an earlier item has too.
    pub(crate) fn unique(&self, field: &str) {
        if self.value.items().len() > 1 {
            let mut seen = Set::default();
            let is_repeat = |item: &Check<'_>| item.value[field].is_set() && !seen.insert(item.value[field].clone());
            self.each().filter(is_repeat).for_each(|item| item.get(field).duplicate());
        }
    }

    /// The quantity here in thousandths, or zero.
    pub(crate) fn millis(&self) -> i128 {
        Quantity::parse(self.value.str()).map_or(0, Quantity::millis)
    }
}

impl Deref for Check<'_> {
    type Target = Json;

    fn deref(&self) -> &Json {
        self.value
    }
}

impl Display for Check<'_> {
    fn fmt(&self, f: &mut fmt::Formatter) -> fmt::Result {
        match self.path {
            None => Ok(()),
            Some((parent, Step::Field(name))) if parent.path.is_none() => f.write_str(name),
            Some((parent, Step::Field(name))) => write!(f, "{parent}.{name}"),
            Some((parent, Step::Key(key))) => write!(f, "{parent}[{key}]"),
            Some((parent, Step::Index(index))) => write!(f, "{parent}[{index}]"),
        }
    }
}
