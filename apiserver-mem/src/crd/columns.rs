//! The table that `kubectl get` shows for a custom kind.

use super::json_path;
use crate::custom::CustomVersion;
use crate::kinds::columns::age;
use crate::{Json, Time, json};

/// The columns after the name. A version that lists none gets the age.
fn columns(custom: &CustomVersion) -> Vec<Json> {
    match custom.version["additionalPrinterColumns"].items() {
        [] => vec![json! { "jsonPath": ".metadata.creationTimestamp", "name": "Age", "type": "date" }],
        columns => columns.to_vec(),
    }
}

/// The `columnDefinitions` of a Table.
pub fn definitions(custom: &CustomVersion) -> Vec<Json> {
    let name = json! { "format": "name", "name": "Name", "type": "string" };
    let definition = |column: Json| {
        let usual = format!("Custom resource definition column (in JSONPath format): {}", column["jsonPath"].str());
        json! {
            "description": column["description"].as_str().unwrap_or(&usual),
            "format": column["format"].str(),
            "name": &column["name"],
            "priority": column["priority"].int(),
            "type": &column["type"],
        }
    };
    [name].into_iter().chain(columns(custom)).map(definition).collect()
}

/// The `cells` of a whole object's row. A value that does not suit its column's type leaves the cell empty.
pub fn cells(custom: &CustomVersion, object: &Json, now: Time) -> Vec<Json> {
    let cell = |column: Json| {
        let found = json_path::first(object, column["jsonPath"].str()).unwrap_or(Json::null());
        match (column["type"].str(), found) {
            ("string", Json::Str(_) | Json::Null) | ("boolean", Json::Bool(_)) => found.clone(),
            ("string", _) => found.to_string().into(),
            ("integer", Json::Float(number)) => Json::Int(*number as i64),
            ("integer" | "number", Json::Int(_) | Json::Float(_)) => found.clone(),
            ("date", Json::Str(text)) => Time::parse(text).map_or("<invalid>".into(), |it| age(it, now)).into(),
            _ => Json::Null,
        }
    };
    [object.at("metadata.name").clone()].into_iter().chain(columns(custom).into_iter().map(cell)).collect()
}
