use std::borrow::Cow;
use std::str::FromStr;

use crate::{Json, Kind, Object, Str};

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

    /// The field of each condition.
    pub fn fields(&self) -> impl Iterator<Item = &str> {
        self.0.iter().map(|term| term.field.as_str())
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
