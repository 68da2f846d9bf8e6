//! Which objects a step or an invariant is about, and what must be true of them.

use std::fmt;
use std::sync::Arc;

use towtank_apiserver::cel::Program;
use towtank_apiserver::{Key, Kind, Object, Registry, Resource, Selector, Str};

use super::KindName;

const LONGEST_CONDITION: usize = 4_096;

#[derive(Clone, Debug)]
pub(crate) struct Selection {
    /// As the user spelled it. A custom kind means nothing until its definition has been applied.
    pub(crate) kind: Str,
    /// It counts only if the kind has namespaces.
    pub(crate) namespace: Str,
    pub(crate) name: Option<Str>,
    pub(crate) labels: Selector,
}

/// A CEL expression over `items`, the selected objects, that must be true.
#[derive(Clone, serde::Deserialize, serde::Serialize)]
#[serde(try_from = "String", into = "String")]
pub(crate) struct Condition {
    pub(crate) source: Str,
    pub(crate) program: Arc<Program>,
}

impl Condition {
    /// Fails if it uses another variable than `items` and these.
    pub(crate) fn check_variables<'a>(&self, others: impl Iterator<Item = &'a str>) -> Result<(), String> {
        let known: Vec<_> = ["items"].into_iter().chain(others).collect();
        self.program.check_variables(&known).map_err(|why| format!("this is not valid CEL: {why}"))
    }
}

impl fmt::Debug for Condition {
    fn fmt(&self, f: &mut fmt::Formatter) -> fmt::Result {
        f.write_str(&self.source)
    }
}

impl Selection {
    /// Every object of a kind in a namespace.
    pub(crate) fn of(kind: &str, namespace: Option<&str>) -> Selection {
        let namespace = Selection::namespace_or_default(namespace);
        Selection { kind: kind.into(), namespace, name: None, labels: Selector::default() }
    }

    /// This one object.
    pub(crate) fn only((kind, key): &(Kind, Key)) -> Selection {
        let all = Selection::of(&KindName::Known(*kind).to_string(), Some(&key.namespace));
        Selection { name: Some(key.name.clone()), ..all }
    }

    pub(crate) fn selects(&self, object: &Object, registry: &Registry) -> bool {
        registry.spelled(&self.kind).is_some_and(|resource| self.selects_among(resource, object))
    }

    /// For one who has looked its kind up already.
    pub(crate) fn selects_among(&self, resource: &Resource, object: &Object) -> bool {
        object.kind == resource.kind
            && (!resource.namespaced || object.key.namespace == self.namespace)
            && self.name.as_ref().is_none_or(|name| *name == object.key.name)
            && self.labels.matches(&object.labels)
    }

    /// As for kubectl.
    pub(crate) fn namespace_or_default(namespace: Option<&str>) -> Str {
        namespace.filter(|namespace| !namespace.is_empty()).unwrap_or("default").into()
    }
}

/// Such as `Pod with app=web in namespace shop`.
impl fmt::Display for Selection {
    fn fmt(&self, f: &mut fmt::Formatter) -> fmt::Result {
        f.write_str(&self.kind)?;
        self.name.iter().try_for_each(|name| write!(f, " named {name}"))?;
        if self.labels != Selector::default() {
            write!(f, " with {}", self.labels)?;
        }
        if self.namespace != "default" {
            write!(f, " in namespace {}", self.namespace)?;
        }
        Ok(())
    }
}

impl TryFrom<String> for Condition {
    type Error = String;

    fn try_from(text: String) -> Result<Condition, String> {
        if text.len() > LONGEST_CONDITION {
            return Err(format!("a CEL expression may have at most {LONGEST_CONDITION} bytes"));
        }
        let program = Program::compile(&text).map_err(|why| format!("this is not valid CEL: {why}"))?;
        Ok(Condition { source: text.trim().into(), program: Arc::new(program) })
    }
}

impl From<Condition> for String {
    fn from(condition: Condition) -> String {
        condition.source.to_string()
    }
}
