//! Writing a scenario as a file that a person can read.

use serde::ser::{Serialize, SerializeMap, Serializer};
use serde_json::{Map, Value, json};
use serde_saphyr::FlowMap;

use super::format::{Action, ClusterSpec, File, Schedule, Step, VERSION};
use crate::input::Error;

/// A step up to this long stands on one line.
const LONGEST_LINE: usize = 160;

impl File {
    pub(crate) fn to_yaml(&self) -> Result<String, Error> {
        let defaults = json!(ClusterSpec::default());
        let mut cluster = fields(&self.cluster);
        cluster.insert("storage".into(), self.cluster.storage.into());
        cluster.retain(|key, value| defaults[key] != *value);
        let head = [
            ("version", json!(VERSION)),
            ("name", json!(self.name)),
            ("description", json!(self.description)),
            ("seed", json!(self.seed)),
            ("schedule", json!(Some(self.schedule).filter(|it| *it != Schedule::default()))),
            ("cluster", cluster.into()),
            ("bugs", json!(self.bugs)),
            ("invariants", self.invariants.iter().map(fields).collect()),
            ("ignore", json!(self.ignore)),
            ("maxEvents", json!(self.max_events)),
        ];
        let mut text = String::new();
        for (key, value) in head.iter().filter(|(_, value)| ![json!(null), json!([]), json!({})].contains(value)) {
            text += &yaml(&json!({ *key: value }))?;
        }
        text += if self.steps.is_empty() { "steps: []\n" } else { "steps:\n" };
        for step in &self.steps {
            text += &format!("  - {}\n", step_yaml(step)?.trim_end_matches('\n').replace('\n', "\n    "));
        }
        Ok(text)
    }
}

fn yaml(value: &impl Serialize) -> Result<String, Error> {
    serde_saphyr::to_string(value).map_err(|error| Error::new(format!("cannot write YAML: {error}")))
}

/// Without those that are not set. A null further in may be a patch's, and means something.
fn fields(value: &impl Serialize) -> Map<String, Value> {
    let Value::Object(mut fields) = json!(value) else { return Map::new() };
    fields.retain(|_, value| !value.is_null() && *value != false);
    fields
}

fn step_yaml(step: &Step) -> Result<String, Error> {
    let name = step.action.name();
    let body = match &step.action {
        Action::Settle => return Ok(name.into()),
        Action::Advance(span) => return yaml(&json!({ name: span })),
        Action::Apply(manifests) => {
            let objects = if let [only] = &manifests[..] { json!(only) } else { json!(manifests) };
            return yaml(&fields(&json!({ name: objects, "refused": step.refused })));
        }
        action => json!(action)[name].take(),
    };
    let mut body = fields(&body);
    body.extend(fields(
        &json!({ "refused": step.refused, "for": step.lasting, "after": step.after.as_ref().map(fields) }),
    ));
    let body = Readable(&body);
    let line = format!("{name}: {}", yaml(&FlowMap(&body))?);
    if line.len() <= LONGEST_LINE {
        Ok(line)
    } else {
        Ok(format!("{name}:\n  {}", yaml(&body)?.trim_end().replace('\n', "\n  ")))
    }
}

/// The keys of a step, with those first that say whom and what it is about.
struct Readable<'a>(&'a Map<String, Value>);

impl Serialize for Readable<'_> {
    fn serialize<S: Serializer>(&self, serializer: S) -> Result<S::Ok, S::Error> {
        const FIRST: [&str; 6] = ["process", "server", "verb", "kind", "name", "subresource"];
        let mut entries: Vec<_> = self.0.iter().collect();
        entries.sort_by_key(|(key, _)| {
            (*key == "after", FIRST.iter().position(|first| first == key).unwrap_or(FIRST.len()))
        });
        let mut map = serializer.serialize_map(Some(entries.len()))?;
        for (key, value) in entries {
            match value.as_object().filter(|_| key == "after") {
                Some(after) => map.serialize_entry(key, &FlowMap(Readable(after)))?,
                None => map.serialize_entry(key, value)?,
            }
        }
        map.end()
    }
}
