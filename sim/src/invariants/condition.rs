//! Whether a user's CEL expression is true of the selected objects.

use std::fmt;
use std::sync::Arc;

use towtank_apiserver::cel::{Failure, Variable};
use towtank_apiserver::{Json, Object, Str};

use super::{Finding, Selected, Verdict, Violation};
use crate::plan::Condition;
use crate::text::shortened;

/// What one evaluation may cost: enough to compare each of a few hundred pods with every other.
const BUDGET: u64 = 30_000_000;

#[derive(Debug)]
struct Unmet {
    expression: Str,
    selected: Selected,
    result: Result<Json, Failure>,
    /// The first object that lacks a field which the expression reads.
    lacking: Option<Arc<Object>>,
}

fn evaluate(condition: &Condition, items: Json) -> Result<Json, Failure> {
    condition.program.evaluate(&[("items", &Variable::new(&items))], &mut { BUDGET })
}

pub(super) fn check(condition: &Condition, selected: &Selected) -> Verdict {
    let result = evaluate(condition, selected.items.iter().map(|object| selected.json_of(object)).collect());
    let lacking = match &result {
        Ok(Json::Bool(true)) => return Ok(()),
        // The failure does not say whose field it was, so each object is tried by itself.
        Err(Failure::NoSuchKey(field)) => selected.items.iter().find(|object| {
            matches!(evaluate(condition, [selected.json_of(object)].into()), Err(Failure::NoSuchKey(it)) if it == *field)
        }),
        _ => None,
    };
    let is_mistake = !matches!(result, Ok(Json::Bool(false)));
    let unmet =
        Unmet { expression: condition.source.clone(), selected: selected.clone(), result, lacking: lacking.cloned() };
    let mut violation = Violation::new(unmet).about(&selected.items);
    violation.is_mistake = is_mistake;
    Err(violation)
}

impl Finding for Unmet {}

impl fmt::Display for Unmet {
    fn fmt(&self, f: &mut fmt::Formatter) -> fmt::Result {
        let Unmet { expression, selected, result, lacking } = self;
        write!(f, "`{}` ", shortened(expression, 200))?;
        match result {
            Ok(Json::Bool(_)) => write!(f, "is false of the selected objects: {selected}"),
            Ok(other) => write!(f, "gives {}, not true or false", shortened(other, 80)),
            Err(Failure::NoSuchKey(field)) => {
                let lacking = lacking.as_ref().map_or_else(|| format!("one of {selected}"), ToString::to_string);
                write!(f, "fails: {lacking} has no field `{field}` (the API leaves out most zeros; test with has())")
            }
            Err(error) => write!(f, "fails: {}", shortened(error, 200)),
        }
    }
}
