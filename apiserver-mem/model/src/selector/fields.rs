//! Field selectors, which a watch applies to every write of its kind.

use std::borrow::Cow;
use std::str::FromStr;
use std::sync::Arc;

use crate::json::Name;
use crate::{Json, Kind, Object, Str};

/// Conditions such as `spec.nodeName=node-0,status.phase!=Failed`.
#[derive(Clone, Debug, Default)]
pub struct FieldSelector(Vec<Term>);

#[derive(Clone, Debug)]
struct Term {
    field: Str,
    /// The steps of `field`, so that they are not looked for again in each object.
    path: Arc<[Name]>,
    source: Source,
    value: Str,
    equal: bool,
}

/// Where a term finds its field.
#[derive(Clone, Copy, Debug)]
enum Source {
    Path,
    /// These two are at their paths too. The kubelets and the scheduler ask for them of every write to a pod.
    NodeName,
    Phase,
    /// For a field that is not simply the text at its path.
    Reader(Reader),
}

/// Gives the text of a field in an object, or `None` if that is just what the object has at the field's path.
type Reader = fn(&Object) -> Option<Cow<'_, str>>;

impl Term {
    fn new(field: &str, value: &str, equal: bool) -> Term {
        let path = field.split('.').map(Name::new).collect();
        let source = match field {
            "spec.nodeName" => Source::NodeName,
            "status.phase" => Source::Phase,
            _ => reader(field).map_or(Source::Path, Source::Reader),
        };
        Term { field: field.into(), path, source, value: value.into(), equal }
    }

    #[inline]
    fn has_value(&self, object: &Object) -> bool {
        match self.source {
            Source::NodeName if object.kind == Kind::POD => self.is(&object.body["spec"]["nodeName"]),
            Source::Phase if object.kind == Kind::POD => self.is(&object.body["status"]["phase"]),
            _ => self.has_other_value(object),
        }
    }

    /// For a field that the schema makes a string.
    #[inline]
    fn is(&self, found: &Json) -> bool {
        *found.text() == self.value
    }

    #[inline(never)]
    fn has_other_value(&self, object: &Object) -> bool {
        if let Source::Reader(read) = self.source
            && let Some(text) = read(object)
        {
            return text == self.value;
        }
        match object.body.at_names(&self.path) {
            Json::Str(text) => *text == self.value,
            // An absent field is the empty string to a selector, and so is a list such as `status.podIPs`.
            Json::Null | Json::List(_) => self.value.is_empty(),
            other => other.to_string() == self.value,
        }
    }
}

impl FieldSelector {
    pub fn equal(field: &str, value: &str) -> FieldSelector {
        FieldSelector(vec![Term::new(field, value, true)])
    }

    pub fn and_not(mut self, field: &str, value: &str) -> FieldSelector {
        self.0.push(Term::new(field, value, false));
        self
    }

    /// The one value that `field` must have, if the selector names one.
    pub fn required(&self, field: &str) -> Option<&Str> {
        self.0.iter().find(|term| term.equal && term.field == field).map(|term| &term.value)
    }

    /// Takes out the condition that [`FieldSelector::required`] goes by, and returns its value.
    pub fn take_required(&mut self, field: &str) -> Option<Str> {
        let position = self.0.iter().position(|term| term.equal && term.field == field)?;
        Some(self.0.remove(position).value)
    }

    /// The field of each condition.
    pub fn fields(&self) -> impl Iterator<Item = &str> {
        self.0.iter().map(|term| term.field.as_str())
    }

    #[inline]
    pub fn is_empty(&self) -> bool {
        self.0.is_empty()
    }

    #[inline]
    pub fn matches(&self, object: &Object) -> bool {
        self.0.iter().all(|term| term.has_value(object) == term.equal)
    }
}

/// For the fields that a selector knows by another name, or that are not in the body.
fn reader(field: &str) -> Option<Reader> {
    Some(match field {
        "metadata.name" => |object| Some(object.key.name.as_str().into()),
        "metadata.namespace" => |object| Some(object.key.namespace.as_str().into()),
        "source" => |event| {
            let reporter = event.body["source"]["component"].as_str().unwrap_or(event.body["reportingComponent"].str());
            (event.kind == Kind::EVENT).then(|| reporter.into())
        },
        // The name that `spec.nodeName` had before v1, which Kubernetes still takes.
        "spec.host" => |pod| (pod.kind == Kind::POD).then(|| pod.body["spec"]["nodeName"].str().into()),
        // Go leaves out a false, which a selector can ask for all the same.
        "spec.hostNetwork" => |pod| pod.body["spec"]["hostNetwork"].is_null().then(|| "false".into()),
        "spec.unschedulable" => |node| node.body["spec"]["unschedulable"].is_null().then(|| "false".into()),
        "status.successful" => {
            |job| (job.kind == Kind::JOB).then(|| job.body["status"]["succeeded"].int().to_string().into())
        }
        _ => return None,
    })
}

impl FromStr for FieldSelector {
    type Err = String;

    fn from_str(text: &str) -> Result<FieldSelector, String> {
        let term = |term: &str| {
            let (field, value) =
                term.split_once('=').ok_or(format!("invalid selector: '{text}'; can't understand '{term}'"))?;
            Ok(match field.strip_suffix('!') {
                Some(field) => Term::new(field, value, false),
                None => Term::new(field, value.strip_prefix('=').unwrap_or(value), true),
            })
        };
        text.split(',').filter(|term| !term.is_empty()).map(term).collect::<Result<_, _>>().map(FieldSelector)
    }
}
