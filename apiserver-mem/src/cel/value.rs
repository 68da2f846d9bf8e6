//! JSON as CEL sees it.

use base64::Engine;
use cel::common::ast::{Expr, LiteralValue, operators};
use cel::common::types::{CelBool, CelBytes, CelDouble, CelInt, CelList, CelMap, CelMapKey, CelNull, CelString};
use cel::common::value::Val;
use cel::{IdedExpr, Value};

use super::{DEEPEST, ROOT, VARIABLES, parts_mut};
use crate::Json;
use crate::custom::Schema;

/// How a rule spells the characters of a field's name that CEL does not allow.
const ESCAPES: [(&str, &str); 4] = [("__dot__", "."), ("__dash__", "-"), ("__slash__", "/"), ("__underscores__", "__")];

/// The CEL value of `json`, with the types that its schema gives it.
pub(super) fn convert(json: &Json, schema: Schema) -> Box<dyn Val> {
    match json {
        Json::Null => Box::new(CelNull),
        Json::Bool(value) => Box::new(CelBool::from(*value)),
        // JSON does not tell 1 from 1.0, but CEL does, and has no arithmetic that mixes them.
        Json::Int(value) if schema.json_type() == "number" => Box::new(CelDouble::from(*value as f64)),
        Json::Int(value) => Box::new(CelInt::from(*value)),
        Json::Float(value) => Box::new(CelDouble::from(*value)),
        Json::Str(text) => {
            formatted(text, schema.format()).unwrap_or_else(|| Box::new(CelString::from(text.to_string())))
        }
        Json::List(items) => {
            let schema = schema.items().unwrap_or(Schema::unknown());
            Box::new(CelList::from(items.iter().map(|item| convert(item, schema)).collect::<Vec<_>>()))
        }
        Json::Map(map) => {
            // To a rule, a field that is null is not there.
            let entries = map.iter().filter(|(key, value)| value.is_set() || schema.property(key).is_none());
            let entry = |(key, value): (&crate::Str, _)| {
                (CelMapKey::from(key.to_string()), convert(value, schema.field(key).unwrap_or(Schema::unknown())))
            };
            let mut converted = CelMap::default().into_inner();
            converted.extend(entries.map(entry));
            Box::new(CelMap::from(converted))
        }
    }
}

/// The bytes, timestamp or duration that a string of this format stands for, if it is one.
fn formatted(text: &str, format: &str) -> Option<Box<dyn Val>> {
    let call = match format {
        "byte" => return Some(Box::new(CelBytes::from(base64::engine::general_purpose::STANDARD.decode(text).ok()?))),
        "date" => ("timestamp", format!("{text}T00:00:00Z")),
        "date-time" => ("timestamp", text.into()),
        "duration" => ("duration", text.into()),
        _ => return None,
    };
    // CEL's own conversion reads the text, so that a field means just what the same text in a rule would.
    let args = vec![IdedExpr { id: 0, expr: Expr::Literal(LiteralValue::String(call.1.into())) }];
    let expr = Expr::Call(cel::common::ast::CallExpr { func_name: call.0.into(), target: None, args });
    ROOT.with(|root| Value::resolve(&IdedExpr { id: 0, expr }, root)).ok()?.try_into().ok()
}

/// The real name of a field as a rule spells it.
fn unescaped(field: &str) -> String {
    let name = ESCAPES.iter().fold(field.to_owned(), |name, (escape, text)| name.replace(escape, text));
    // A field that is named as one of CEL's keywords is spelled like `__namespace__`.
    let keyword = name.strip_prefix("__").and_then(|name| name.strip_suffix("__")).filter(|_| name == field);
    keyword.unwrap_or(&name).to_owned()
}

/// Gives fields their real names. As this is the first walk, it also refuses an expression too deep for the others.
pub(super) fn unescape_fields(expression: &mut IdedExpr, levels: u16) -> Result<(), String> {
    let levels = levels.checked_sub(1).ok_or_else(|| format!("the expression is more than {DEEPEST} levels deep"))?;
    match &mut expression.expr {
        Expr::Select(select) => select.field = unescaped(&select.field),
        Expr::Call(call) if call.func_name == operators::OPT_SELECT => {
            if let [_, IdedExpr { expr: Expr::Literal(LiteralValue::String(field)), .. }] = &mut call.args[..] {
                *field = unescaped(field.inner()).into();
            }
        }
        // No message types are declared, so there is none to construct.
        Expr::Struct(message) => return Err(format!("undeclared reference to '{}'", message.type_name)),
        Expr::Unspecified => return Err("the expression is not complete".into()),
        _ => {}
    }
    parts_mut(expression).into_iter().try_for_each(|part| unescape_fields(part, levels))
}

/// Turns each `variables.name` into one name.
pub(super) fn qualify_variables(expression: &mut IdedExpr) {
    match &expression.expr {
        Expr::Select(select)
            if matches!(&select.operand.expr, Expr::Ident(name) if name == VARIABLES) && !select.test =>
        {
            expression.expr = Expr::Ident(format!("{VARIABLES}.{}", select.field));
        }
        Expr::Comprehension(each) if each.iter_var == VARIABLES => {}
        _ => parts_mut(expression).into_iter().for_each(qualify_variables),
    }
}
