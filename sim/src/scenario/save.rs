//! Writing a scenario as a file that a person can read.

use std::path::Path;

use serde::ser::{Serialize, SerializeMap, Serializer};
use serde_json::{Map, Value, json};
use serde_saphyr::FlowMap;

use super::format::{self, Action, Step, VERSION};
use super::operators::{CannedAnswer, Operator, way_to};
use super::pods::Pods;
use crate::error::Error;
use crate::plan::{Ignore, Operators, Plan, Schedule, Signature};

/// A step up to this long stands on one line.
const LONGEST_LINE: usize = 160;

/// The text of a scenario file that gives this plan when it is read, marked as one that shows this failure.
/// `folder` is where it will be, by its canonical path.
pub(crate) fn to_yaml(plan: &Plan, name: &str, failure: &Signature, folder: &Path) -> Result<String, Error> {
    let marker = format::Counterexample { violates: failure.check.to_string(), race: failure.race.map(String::from) };
    let ignored = |it: &Ignore| {
        if it.objects.is_some() { fields(&format::Ignore::from(it)).into() } else { json!(it.check.as_str()) }
    };
    let defaults = json!(format::Cluster::default());
    let control_plane = plan.cluster.control_plane.as_ref().map(|it| way_to(it, folder).unwrap_or(".".into()));
    let mut cluster = format::Cluster::from(&plan.cluster);
    cluster.control_plane = control_plane;
    let mut cluster = fields(&cluster);
    cluster.retain(|key, value| defaults[key] != *value);
    let Operators { each, http, ignored_fields, patience, .. } = &plan.operators;
    let head = [
        ("version", json!(VERSION)),
        ("name", json!(name)),
        ("description", json!(format!("Found by towtank explore. It violates {}.", failure.check))),
        ("counterexample", fields(&marker).into()),
        ("seed", json!(plan.seed)),
        ("schedule", json!((plan.schedule == Schedule::Calm).then_some(format::Schedule::Calm))),
        ("cluster", cluster.into()),
        ("pods", plan.cluster.kubelets.rules.iter().map(|it| fields(&Pods::from(it))).collect()),
        ("operators", each.iter().map(|it| fields(&Operator::of(it, folder))).collect()),
        ("http", http.iter().map(|it| json!(CannedAnswer::from(it))).collect()),
        ("patience", json!(patience.map(format::Span))),
        ("ignoreFields", ignored_fields.iter().map(|(kind, path)| json!({ "kind": kind, "path": path })).collect()),
        ("bugs", plan.bugs.iter().map(|bug| bug.name()).collect()),
        ("invariants", plan.invariants.iter().map(|it| fields(&format::Invariant::from(it))).collect()),
        ("ignore", plan.ignore.iter().map(ignored).collect()),
        ("maxEvents", json!(plan.max_events)),
    ];
    let mut text = String::new();
    for (key, value) in head.iter().filter(|(_, value)| ![json!(null), json!([]), json!({})].contains(value)) {
        text += &yaml(&json!({ *key: value }))?;
    }
    text += if plan.steps.is_empty() { "steps: []\n" } else { "steps:\n" };
    for step in &plan.steps {
        text +=
            &format!("  - {}\n", step_yaml(&Step::of(step, folder))?.trim_end_matches('\n').replace('\n', "\n    "));
    }
    Ok(text)
}

pub(super) fn yaml(value: &impl Serialize) -> Result<String, Error> {
    serde_saphyr::to_string(value).map_err(|error| Error::new(format!("cannot write YAML: {error}")))
}

/// Without those that are not set. A null further in may be a patch's, and means something.
pub(super) fn fields(value: &impl Serialize) -> Map<String, Value> {
    let Value::Object(mut fields) = json!(value) else { return Map::new() };
    let is_true_by_default = |key: &str| ["storage", "enabled", "wait"].contains(&key);
    fields.retain(|key, value| !value.is_null() && (*value != false || is_true_by_default(key)));
    fields
}

pub(super) fn step_yaml(step: &Step) -> Result<String, Error> {
    let refused = match &step.refused[..] {
        [] => Value::Null,
        [only] => json!(only),
        several => json!(several),
    };
    let (name, body) = match &step.action {
        Action::Settle => return Ok("settle".into()),
        Action::Advance(span) => return yaml(&json!({ "advance": span })),
        Action::Hurry(span) => return yaml(&json!({ "hurry": span })),
        Action::Enable(_) | Action::Disable(_) => return yaml(&step.action),
        Action::Apply(manifests) => {
            let objects = if let [only] = &manifests[..] { json!(only) } else { json!(manifests) };
            return yaml(&fields(&json!({ "apply": objects, "refused": refused })));
        }
        // Any other is a map of one entry, from the name of the step to its keys.
        action => fields(action).into_iter().next().unwrap_or_default(),
    };
    let mut body = fields(&body);
    body.extend(fields(&json!({ "refused": refused, "for": step.lasting, "after": step.after.as_ref().map(fields) })));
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
        const FIRST: [&str; 8] = ["operator", "process", "server", "url", "verb", "kind", "name", "subresource"];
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
