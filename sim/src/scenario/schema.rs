//! The JSON Schema of scenario files.

use std::borrow::Cow;

use schemars::generate::SchemaSettings;
use schemars::{JsonSchema, Schema, SchemaGenerator};
use serde_json::{Value, json};

use super::format::{Action, After, File, Span, Step};
use super::step_names::modifiers_of;

/// The JSON Schema, as text.
pub fn schema() -> String {
    let settings = SchemaSettings::draft07();
    format!("{:#}", settings.into_generator().into_root_schema_for::<File>().as_value())
}

impl JsonSchema for Step {
    fn schema_name() -> Cow<'static, str> {
        "Step".into()
    }

    fn json_schema(generator: &mut SchemaGenerator) -> Schema {
        let modifiers = json!({
            "refused": {
                "description": "The server must refuse the write with this code, or with one of these.",
                "type": ["integer", "array"],
            },
            "for": generator.subschema_for::<Span>(),
            "after": generator.subschema_for::<After>(),
        });
        let mut schema = Action::json_schema(generator);
        for variant in schema.get_mut("oneOf").and_then(Value::as_array_mut).into_iter().flatten() {
            let name = variant["required"][0].as_str().unwrap_or_default().to_owned();
            for modifier in modifiers_of(&name) {
                variant["properties"][modifier] = modifiers[modifier].clone();
                let body = variant["properties"][&name]["$ref"].as_str().and_then(|path| path.rsplit('/').next());
                if let Some(body) = body.and_then(|body| generator.definitions_mut().get_mut(body)) {
                    body["properties"][modifier] = modifiers[modifier].clone();
                }
            }
        }
        schema
    }
}
