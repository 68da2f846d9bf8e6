use std::borrow::Cow;
use std::str::FromStr;

use crate::{Json, Kind, Object, Resource, Result, Status, Str};

/// Conditions such as `spec.nodeName=node-0,status.phase!=Failed`.
#[derive(Clone, Debug, Default)]
pub struct FieldSelector(Vec<Term>);

#[derive(Clone, Debug)]
struct Term {
    field: Str,
    value: Str,
    equal: bool,
}

impl FieldSelector {
    pub fn equal(field: &str, value: &str) -> FieldSelector {
        FieldSelector(vec![Term { field: field.into(), value: value.into(), equal: true }])
    }

    pub fn and_not(mut self, field: &str, value: &str) -> FieldSelector {
        self.0.push(Term { field: field.into(), value: value.into(), equal: false });
        self
    }

    /// The one value that `field` must have, if the selector names one.
    pub fn required(&self, field: &str) -> Option<&Str> {
        self.0.iter().find(|term| term.equal && term.field == field).map(|term| &term.value)
    }

    pub(crate) fn check(&self, resource: &Resource) -> Result<()> {
        let own = resource.rules.selectable;
        let is_known = |field: &str| match field {
            "metadata.name" => true,
            "metadata.namespace" => resource.namespaced || own.is_empty(),
            _ => resource.can_select(field),
        };
        let Some(Term { field, .. }) = self.0.iter().find(|term| !is_known(&term.field)) else { return Ok(()) };
        Err(Status::bad_request(if resource.kind == Kind::JOB {
            format!("field label {field:?} not supported for Job")
        } else if own.is_empty() && resource.is_built_in() {
            format!(r#"{field:?} is not a known field selector: only "metadata.name", "metadata.namespace""#)
        } else {
            format!("field label not supported: {field}")
        }))
    }

    pub fn matches(&self, object: &Object) -> bool {
        self.0.iter().all(|term| (value_of(object, &term.field) == term.value.as_str()) == term.equal)
    }
}

fn value_of<'a>(object: &'a Object, field: &str) -> Cow<'a, str> {
    match (field, object.body.at(field)) {
        ("metadata.name", _) => object.key.name.as_str().into(),
        ("metadata.namespace", _) => object.key.namespace.as_str().into(),
        ("spec.host", _) if object.kind == Kind::POD => object.body["spec"]["nodeName"].str().into(),
        ("source", source) if object.kind == Kind::EVENT => {
            source["component"].as_str().unwrap_or(object.body["reportingComponent"].str()).into()
        }
        ("status.successful", _) if object.kind == Kind::JOB => {
            object.body["status"]["succeeded"].int().to_string().into()
        }
        ("spec.unschedulable" | "spec.hostNetwork", Json::Null) => "false".into(),
        (_, value @ (Json::Null | Json::Str(_) | Json::List(_))) => value.str().into(),
        (_, value) => value.to_string().into(),
    }
}

impl FromStr for FieldSelector {
    type Err = String;

    fn from_str(text: &str) -> Result<FieldSelector, String> {
        let term = |term: &str| {
            let (field, value) =
                term.split_once('=').ok_or(format!("invalid selector: '{text}'; can't understand '{term}'"))?;
            Ok(match field.strip_suffix('!') {
                Some(field) => Term { field: field.into(), value: value.into(), equal: false },
                None => {
                    Term { field: field.into(), value: value.strip_prefix('=').unwrap_or(value).into(), equal: true }
                }
            })
        };
        text.split(',').filter(|term| !term.is_empty()).map(term).collect::<Result<_, _>>().map(FieldSelector)
    }
}
