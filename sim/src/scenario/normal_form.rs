//! A file may say one thing in several ways. Each is put into one form here, before its syntax is read.

use std::path::Path;

use towtank_apiserver::Json;

use super::format::VERSION;
use super::manifests;
use super::step_names::{FAULTS, ON_ZONES, OTHER_STEPS, UNDOINGS, WRITES, modifiers_of};
use crate::error::Error;
use crate::input::{Node, Reader, STANDARD_INPUT, Value};

pub(super) const MODIFIERS: &[&str] = &["refused", "for", "after"];

pub(super) fn is_scenario(document: &Node) -> bool {
    let is_manifest = ["apiVersion", "kind", "metadata"].iter().any(|key| document.get(key).is_some());
    document.get("steps").is_some() || !is_manifest && matches!(document.value, Value::Map(_))
}

pub(super) fn is_empty(path: &Path) -> Error {
    match path == STANDARD_INPUT {
        true => Error::new("standard input is empty").help("the command before the `|` may have failed"),
        false => Error::new(format!("{} is empty", path.display())),
    }
}

/// The one document of a scenario.
pub(super) fn normal_file(path: &Path, documents: Vec<Node>, reader: &mut Reader) -> Result<Node, Error> {
    let is_plain = !documents.iter().any(is_scenario);
    let mut root = match &documents[..] {
        [] if path == STANDARD_INPUT => return Err(is_empty(path)),
        [] => return Err(is_empty(path).help("`towtank new FILE` writes a starter scenario")),
        [_, _, ..] if !is_plain && path.is_dir() => {
            return Err(Error::new(format!("{} holds a scenario among other files", path.display()))
                .help("name one scenario file"));
        }
        [_, second, ..] if !is_plain => {
            return Err(second
                .error("a scenario must be the only document in its file")
                .help("a step can `apply` a file"));
        }
        [first, ..] if is_plain => first.holding(Value::List(vec![applying(documents.clone())?])).under("steps"),
        [only, ..] => only.clone(),
    };
    if let Some(version) = root.get("version").filter(|it| !it.is_null() && it.to_json() != Json::Int(VERSION.into())) {
        return Err(
            version.error(format!("this towtank reads version {VERSION} of the format, not {}", version.to_json()))
        );
    }
    if let Some(Node { value: Value::List(steps), .. }) = root.get_mut("steps") {
        for step in steps {
            *step = normal_step(step.clone(), reader)?;
        }
    }
    if let Some(Node { value: Value::List(items), .. }) = root.get_mut("ignore") {
        items
            .iter_mut()
            .filter(|item| !matches!(item.value, Value::Map(_)))
            .for_each(|it| *it = it.clone().under("check"));
    }
    Ok(root)
}

/// The step that applies the documents of plain manifests, of which there are some.
fn applying(documents: Vec<Node>) -> Result<Node, Error> {
    let first = documents[0].holding(Value::List(Vec::new()));
    let mut objects = manifests::objects_in(documents)?;
    manifests::put_prerequisites_first(&mut objects);
    Ok(first.holding(Value::List(objects)).under("apply"))
}

/// Has a scenario bring an application up before its own steps, of which it then needs none.
pub(super) fn with_application(mut scenario: Node, documents: Vec<Node>) -> Result<Node, Error> {
    let first = [applying(documents)?, scenario.implying(&"settle".into())];
    let steps = scenario.or_insert("steps", Vec::<Json>::new()).and_then(Node::items_mut);
    steps.into_iter().for_each(|steps| drop(steps.splice(..0, first.clone())));
    Ok(scenario)
}

/// Puts every way of writing a step into one form: `{action: {NAME: BODY}, refused, for, after}`.
pub(super) fn normal_step(mut step: Node, reader: &mut Reader) -> Result<Node, Error> {
    let mut modifiers = step.take_entries(MODIFIERS);
    let (name, mut body) = match step.entries() {
        [] if !step.text().is_empty() => (step.clone(), step.holding(Value::Scalar(Json::Null))),
        [] => return Err(step.error("expected a step, such as `settle` or `apply: web.yaml`")),
        [only] => only.clone(),
        [(first, _), (second, _), ..] => {
            [first, second].into_iter().try_for_each(|name| check_step_name(name, MODIFIERS))?;
            return Err(second.error("a step does one thing").help("begin the next step with `- `"));
        }
    };
    check_step_name(&name, &[])?;
    match name.text() {
        "apply" => body = body.holding(Value::List(manifests::to_apply(&body, reader)?)),
        "settle" if body.to_json() == Json::Map(Default::default()) => body.value = Value::Scalar(Json::Null),
        "crash" | "start" | "restart" | "pause" | "resume" | "partition" | "repair" if !body.text().is_empty() => {
            body = body.under("process");
        }
        "evict" | "addNode" if !body.text().is_empty() => body = body.under("name"),
        "loseZone" | "restoreZone" if !body.text().is_empty() => body = body.under("zone"),
        "drain" if !body.text().is_empty() => body = body.under("node"),
        "freeze" | "thaw" if !body.text().is_empty() => body = body.under("server"),
        _ => modifiers.extend(body.take_entries(MODIFIERS)),
    }
    if let Some((stray, _)) = modifiers.iter().find(|(key, _)| !modifiers_of(name.text()).contains(&key.text())) {
        return Err(stray.error(format!("`{}` takes no `{}`", name.text(), stray.text())));
    }
    for (_, codes) in modifiers.iter_mut().filter(|(key, _)| key.text() == "refused") {
        if !matches!(codes.value, Value::List(_)) {
            *codes = codes.holding(Value::List(Some(codes.clone()).filter(|it| !it.is_null()).into_iter().collect()));
        }
    }
    let mut normal = name.clone().holding(Value::Map(vec![(name, body)])).under("action");
    if let Value::Map(entries) = &mut normal.value {
        entries.extend(modifiers);
    }
    Ok(normal)
}

fn check_step_name(name: &Node, also_suggested: &[&str]) -> Result<(), Error> {
    let known = [WRITES, OTHER_STEPS, FAULTS, UNDOINGS, ON_ZONES].concat();
    if known.contains(&name.text()) {
        return Ok(());
    }
    Err(Error::unknown("step", name.text(), known.iter().chain(also_suggested)).at(name))
}
