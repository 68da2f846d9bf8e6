//! A place in an object under validation, which knows its own path for when something is wrong there.

use std::cell::RefCell;
use std::fmt::{self, Display};
use std::hash::Hash;
use std::ops::{Deref, RangeInclusive};

use crate::{Cause, Json, Kind, Quantity, Result, Set, Status, Str, names};

static EMPTY_TEXT: Json = Json::Str(Str::new_static(""));
static ZERO: Json = Json::Int(0);

/// Up to this length, comparing every pair of a list's items is quicker than building a set.
pub(super) const SHORT_LIST: usize = 16;

/// A value and the way to it. The path is a chain of borrows, and becomes text only when a fault is reported.
#[derive(Clone, Copy)]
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

/// What a fault is explained with: text, or `format_args!`, which costs nothing unless it is reported.
pub(crate) trait Detail: Display {}

impl Detail for &str {}
impl Detail for &String {}
impl Detail for fmt::Arguments<'_> {}

/// A part that many objects share, and that can be judged with nothing else in view. See [`Check::once`].
#[derive(Clone, Copy)]
pub(crate) enum Shared {
    Address,
    Annotations,
    BindingTarget,
    ContainerResources,
    EnvVar,
    Labels,
    LabelSelector,
    NewPodSpec,
    PodCondition,
    PodSpec,
    ProjectedVolume,
    Toleration,
}

/// Runs `validate` on `value`, and fails with everything that it found.
pub(crate) fn validated(kind: Kind, name: &str, value: &Json, validate: impl FnOnce(&Check)) -> Result<()> {
    let causes = findings(value, validate);
    if causes.is_empty() { Ok(()) } else { Err(Status::invalid(kind, name, causes)) }
}

/// What `validate` finds wrong with `value`, for a caller that does not simply refuse it.
pub(crate) fn findings(value: &Json, validate: impl FnOnce(&Check)) -> Vec<Cause> {
    let causes = RefCell::default();
    validate(&Check { value, path: None, causes: &causes });
    causes.into_inner()
}

/// Getting about.
impl<'a> Check<'a> {
    #[inline]
    fn step(&'a self, step: Step<'a>, value: &'a Json) -> Check<'a> {
        Check { value, path: Some((self, step)), causes: self.causes }
    }

    /// A field, or with dots a field further down.
    #[inline]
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

    /// Another value, reported as if it were here.
    pub(crate) fn showing(self, value: &'a Json) -> Check<'a> {
        Check { value, ..self }
    }

    /// This place, where an absent value counts as an empty string.
    pub(crate) fn or_empty(self) -> Check<'a> {
        if self.value.is_null() { self.showing(&EMPTY_TEXT) } else { self }
    }

    /// This place, where an absent value counts as zero.
    pub(crate) fn or_zero(self) -> Check<'a> {
        if self.value.is_null() { self.showing(&ZERO) } else { self }
    }

    /// The items of a list.
    pub(crate) fn each(&'a self) -> impl Iterator<Item = Check<'a>> {
        self.value.items().iter().enumerate().map(|(index, item)| self.step(Step::Index(index), item))
    }

    /// The items of a list that Kubernetes reports without their index.
    pub(crate) fn each_unindexed(self) -> impl Iterator<Item = Check<'a>> {
        self.value.items().iter().map(move |item| self.showing(item))
    }

    /// The entries of a map whose keys are the user's, which a path shows in brackets.
    pub(crate) fn entries(&'a self) -> impl Iterator<Item = (&'a str, Check<'a>)> {
        self.value.map().iter().map(|(key, value)| (key.as_str(), self.step(Step::Key(key), value)))
    }

    /// What `validate` finds here, which is not reported unless it is passed to [`Check::adopt`].
    pub(crate) fn trial(&self, validate: impl FnOnce(&Check)) -> Vec<Cause> {
        let causes = RefCell::default();
        validate(&Check { value: self.value, path: self.path, causes: &causes });
        causes.into_inner()
    }

    pub(crate) fn adopt(&self, causes: impl IntoIterator<Item = Cause>) {
        self.causes.borrow_mut().extend(causes);
    }

    /// Runs `validate`, unless this very map has passed it before, as the parts of a template have for all its pods but
    /// the first. It is a plain function, so that it cannot see anything that the map does not hold.
    #[inline]
    pub(crate) fn once(&self, part: Shared, validate: fn(&Check)) {
        let map = self.value.map();
        if map.has_passed(part as u8) {
            return;
        }
        let found_before = self.causes.borrow().len();
        validate(self);
        // A failure is not remembered, since each object that has it must be told where.
        if self.causes.borrow().len() == found_before {
            map.note_passed(part as u8);
        }
    }

    /// The fields that are there. A match over them spends nothing on the many that are not.
    pub(crate) fn fields(&'a self) -> impl Iterator<Item = (&'a str, Check<'a>)> {
        self.value.map().iter().map(|(name, value)| (name.as_str(), self.step(Step::Field(name), value)))
    }

    pub(crate) fn value(&self) -> &'a Json {
        self.value
    }

    /// This place, if there is anything at it.
    pub(crate) fn present(self) -> Option<Check<'a>> {
        self.value.is_set().then_some(self)
    }
}

/// Saying what is wrong.
impl Check<'_> {
    /// Records a cause at this place. The methods below are Kubernetes' types of field error.
    #[cold]
    pub(crate) fn report(&self, reason: &'static str, label: impl Display, detail: impl Display) {
        let detail = detail.to_string();
        let message = if detail.is_empty() { label.to_string() } else { format!("{label}: {detail}") };
        self.causes.borrow_mut().push(Cause { reason, field: self.to_string(), message });
    }

    /// Whether anything in the whole object has been found wrong so far.
    pub(super) fn has_findings(&self) -> bool {
        !self.causes.borrow().is_empty()
    }

    pub(crate) fn invalid(&self, why: impl Detail) {
        self.invalid_value(self.value, why);
    }

    pub(crate) fn invalid_value(&self, value: &Json, why: impl Detail) {
        self.report("FieldValueInvalid", format_args!("Invalid value: {value}"), why);
    }

    pub(crate) fn missing(&self, why: impl Detail) {
        self.report("FieldValueRequired", "Required value", why);
    }

    pub(crate) fn forbidden(&self, why: impl Detail) {
        self.report("FieldValueForbidden", "Forbidden", why);
    }

    pub(crate) fn unsupported(&self, allowed: &[&str]) {
        let allowed: Vec<_> = allowed.iter().map(|value| format!("{value:?}")).collect();
        let detail = format!("supported values: {}", allowed.join(", "));
        self.report("FieldValueNotSupported", format_args!("Unsupported value: {}", self.or_empty().value), detail);
    }

    pub(crate) fn not_found(&self) {
        self.report("FieldValueNotFound", format_args!("Not found: {}", self.value), "");
    }

    pub(crate) fn duplicate(&self) {
        self.report("FieldValueDuplicate", format_args!("Duplicate value: {}", self.value), "");
    }

    pub(crate) fn too_long(&self, most_bytes: usize) {
        self.report("FieldValueTooLong", "Too long", format_args!("may not be more than {most_bytes} bytes"));
    }
}

/// Checks. Unless its name or its comment says otherwise, each passes an absent value.
impl Check<'_> {
    pub(crate) fn invalid_if(&self, is_wrong: bool, why: impl Detail) {
        if is_wrong {
            self.invalid(why);
        }
    }

    /// As [`Check::invalid_if`], for a value that is too large to be worth showing.
    pub(crate) fn wrong_if(&self, is_wrong: bool, why: impl Detail) {
        if is_wrong {
            self.report("FieldValueInvalid", "Invalid value", why);
        }
    }

    pub(crate) fn forbidden_if(&self, is_wrong: bool, why: impl Detail) {
        if is_wrong {
            self.forbidden(why);
        }
    }

    pub(crate) fn missing_if(&self, is_wrong: bool, why: impl Detail) {
        if is_wrong {
            self.missing(why);
        }
    }

    /// Forbids any value.
    pub(crate) fn absent(&self, why: impl Detail) {
        self.forbidden_if(self.value.is_set(), why);
    }

    /// Reports an absent or empty value, and says whether there is one.
    pub(crate) fn required(&self) -> bool {
        self.required_because("")
    }

    pub(crate) fn required_because(&self, why: impl Detail) -> bool {
        self.missing_if(self.value.is_zero(), why);
        !self.value.is_zero()
    }

    pub(crate) fn required_fields(&self, fields: &[&str]) {
        for field in fields {
            self.get(field).required();
        }
    }

    pub(crate) fn one_of(&self, allowed: &[&str]) {
        if self.value.is_set() && !allowed.contains(&self.value.str()) {
            self.unsupported(allowed);
        }
    }

    pub(crate) fn required_one_of(&self, allowed: &[&str]) {
        if self.required() {
            self.one_of(allowed);
        }
    }

    /// Each line of what the rule says is a cause of its own.
    pub(crate) fn follows(&self, rule: names::Rule) {
        if let Some(problems) = self.value.as_str().and_then(rule) {
            problems.lines().for_each(|problem| self.invalid(problem));
        }
    }

    pub(crate) fn all_follow(&self, rule: names::Rule) {
        self.each().for_each(|item| item.follows(rule));
    }

    pub(crate) fn required_name(&self, rule: names::Rule) {
        if self.required() {
            self.follows(rule);
        }
    }

    pub(crate) fn is_below(&self, least: i64) -> bool {
        self.value.as_int().is_some_and(|number| number < least)
    }

    pub(crate) fn is_outside(&self, range: RangeInclusive<i64>) -> bool {
        self.value.as_int().is_some_and(|number| !range.contains(&number))
    }

    #[inline]
    pub(crate) fn at_least(&self, least: i64) {
        self.invalid_if(self.is_below(least), format_args!("must be greater than or equal to {least}"));
    }

    pub(crate) fn within(&self, range: RangeInclusive<i64>) {
        let least = *range.start();
        let most = *range.end();
        self.invalid_if(self.is_outside(range), format_args!("must be between {least} and {most}, inclusive"));
    }

    /// For each of these fields of this object.
    #[inline]
    pub(crate) fn non_negative(&self, fields: &[&str]) {
        fields.iter().for_each(|field| self.get(field).at_least(0));
    }

    pub(crate) fn at_most_items(&self, most: usize) {
        let count = self.value.items().len();
        if count > most {
            let detail = format_args!("must have at most {most} items");
            self.report("FieldValueTooMany", format_args!("Too many: {count}"), detail);
        }
    }

    pub(crate) fn at_most_bytes(&self, most: usize) {
        if self.value.str().len() > most {
            self.too_long(most);
        }
    }

    /// Also reports a value that has come or gone.
    pub(crate) fn immutable(&self, old: &Json) {
        self.invalid_if(self.value != old, "field is immutable");
    }

    /// Calls `report` on each item of this list whose `identity` an earlier item has too.
    pub(crate) fn repeats<'s, T: Eq + Hash>(
        &'s self,
        identity: impl Fn(&'s Json) -> Option<T>,
        report: impl Fn(&Check),
    ) {
        let items = self.value.items();
        let mut seen = Set::default();
        for (index, item) in items.iter().enumerate() {
            let is_repeat = match identity(item) {
                None => false,
                own if items.len() <= SHORT_LIST => items[..index].iter().any(|earlier| identity(earlier) == own),
                own => !seen.insert(own),
            };
            if is_repeat {
                report(&self.step(Step::Index(index), item));
            }
        }
    }

    /// Reports each item of this list whose `field` an earlier item has too.
    pub(crate) fn unique(&self, field: &str) {
        self.repeats(|item| Some(&item[field]).filter(|value| !value.is_zero()), |item| item.get(field).duplicate());
    }

    pub(crate) fn unique_values(&self) {
        self.repeats(Some, |item| item.duplicate());
    }

    /// The first of these fields that is set. Any other is forbidden.
    pub(crate) fn choice<'s>(&'s self, fields: &[&'s str], why: &str) -> Option<(&'s str, Check<'s>)> {
        let mut chosen = fields.iter().filter_map(|name| Some((*name, self.get(name).present()?)));
        let first = chosen.next();
        chosen.for_each(|(_, extra)| extra.forbidden(why));
        first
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
