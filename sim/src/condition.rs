//! A CEL expression over `items` that must be true.

use std::sync::Arc;

use towtank_apiserver::Json;
use towtank_apiserver::cel::{Failure, Program, Variable};

use crate::invariants::Violation;
use crate::selection::Selected;
use crate::text::shortened;

const LONGEST: usize = 4_096;
/// What one evaluation may cost: enough to compare each of a few hundred pods with every other.
const BUDGET: u64 = 30_000_000;

#[derive(Clone, serde::Deserialize, serde::Serialize)]
#[serde(try_from = "String", into = "String")]
pub(crate) struct Condition {
    text: String,
    program: Arc<Program>,
}

impl TryFrom<String> for Condition {
    type Error = String;

    fn try_from(text: String) -> Result<Condition, String> {
        if text.len() > LONGEST {
            return Err(format!("a CEL expression may have at most {LONGEST} bytes"));
        }
        let program = Program::compile(&text).and_then(|program| program.check_variables(&["items"]).map(|()| program));
        let program = program.map_err(|why| format!("this is not valid CEL: {why}"))?;
        Ok(Condition { text: text.trim().into(), program: Arc::new(program) })
    }
}

impl From<Condition> for String {
    fn from(condition: Condition) -> String {
        condition.text
    }
}

/// Why a condition does not hold.
pub(crate) enum Unmet {
    False(String),
    /// It could not be evaluated.
    Broken(String),
}

impl Unmet {
    pub(crate) fn about(self, selected: &Selected) -> Box<Violation> {
        let is_mistake = matches!(self, Unmet::Broken(_));
        let (Unmet::False(why) | Unmet::Broken(why)) = self;
        Box::new(Violation { is_mistake, ..*Violation::about(selected.objects(), why) })
    }
}

impl Condition {
    /// Says why, unless the expression is true of these objects.
    pub(crate) fn check(&self, selected: &Selected) -> Result<(), Unmet> {
        let text = shortened(&self.text, 200);
        match self.evaluate(selected.objects().map(|object| selected.json_of(object)).collect()) {
            Ok(Json::Bool(true)) => Ok(()),
            Ok(Json::Bool(false)) => {
                Err(Unmet::False(format!("`{text}` is false of the selected objects: {selected}")))
            }
            Ok(other) => Err(Unmet::Broken(format!("`{text}` gives {}, not true or false", shortened(other, 80)))),
            Err(Failure::NoSuchKey(field)) => {
                let lacks =
                    |item: Json| matches!(self.evaluate([item].into()), Err(Failure::NoSuchKey(it)) if it == field);
                let lacking = selected.objects().find(|object| lacks(selected.json_of(object)));
                let lacking = lacking.map_or_else(|| format!("one of {selected}"), ToString::to_string);
                Err(Unmet::Broken(format!(
                    "`{text}` fails: {lacking} has no field `{field}` (the API leaves out most zeros; test with has())"
                )))
            }
            Err(error) => Err(Unmet::Broken(format!("`{text}` fails: {}", shortened(error, 200)))),
        }
    }

    fn evaluate(&self, items: Json) -> Result<Json, Failure> {
        self.program.evaluate(&[("items", &Variable::new(&items))], &mut { BUDGET })
    }
}
