//! A CEL expression over `items` that must be true.

use std::sync::{Arc, LazyLock};

use cel::{Context, Env, ExecutionError, Program, Value};
use towtank_apiserver::Json;

use crate::selection::Selected;
use crate::text::shortened;

const LONGEST: usize = 4_096;

static ENV: LazyLock<Arc<Env>> = LazyLock::new(|| Arc::new(Env::stdlib()));

#[derive(Clone, serde::Deserialize)]
#[serde(try_from = "String")]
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
        let program = ENV.compile(&text).map_err(|errors| {
            let first = errors.errors.first().map(|error| format!("{} (at character {})", error.msg, error.pos.1));
            format!("this is not valid CEL: {}", first.unwrap_or_default())
        })?;
        Ok(Condition { text: text.trim().into(), program: Arc::new(program) })
    }
}

impl Condition {
    /// Says why, unless the expression is true of these objects.
    pub(crate) fn check(&self, selected: &Selected) -> Result<(), String> {
        let text = shortened(&self.text, 200);
        match self.evaluate(selected.objects().map(|object| selected.json_of(object)).collect()) {
            Ok(Value::Bool(true)) => Ok(()),
            Ok(Value::Bool(false)) => Err(format!("`{text}` is false of the selected objects: {selected}")),
            Ok(other) => Err(format!("`{text}` gives a {}, not true or false", other.type_of())),
            Err(ExecutionError::NoSuchKey(field)) => {
                let lacks = |item: Json| matches!(self.evaluate([item].into()), Err(ExecutionError::NoSuchKey(it)) if it == field);
                let lacking = selected.objects().find(|object| lacks(selected.json_of(object)));
                let lacking = lacking.map_or_else(|| format!("one of {selected}"), ToString::to_string);
                Err(format!(
                    "`{text}` fails: {lacking} has no field `{field}` (the API leaves out most zeros; test with has())"
                ))
            }
            Err(error) => Err(format!("`{text}` fails: {}", shortened(error, 200))),
        }
    }

    fn evaluate(&self, items: Json) -> Result<Value, ExecutionError> {
        let mut context = Context::with_env(ENV.clone());
        context.add_variable("items", items).map_err(|error| ExecutionError::function_error("items", error))?;
        self.program.execute(&context)
    }
}
