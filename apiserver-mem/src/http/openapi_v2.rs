//! OpenAPI v2: the schemas of v3, less what the older form cannot say. It has no paths.

use super::openapi::{GROUP_VERSION_KIND, document, info};
use super::{Response, response};
use crate::custom::schema::{INT_OR_STRING, KEEPS_UNKNOWN};
use crate::{Json, Map, Resource, json};

const PROTOBUF: &str = "application/com.github.proto-openapi.spec.v2.v1.0+protobuf";

/// kubectl fetches this to validate a `List`, and fails without it. With no schemas there it leaves that to the server.
pub(super) fn empty_protobuf() -> Response {
    // The field `swagger`, and empty `info`, `paths` and `definitions`.
    response(200, PROTOBUF, b"\x0a\x032.0\x12\x00\x42\x00\x4a\x00".into())
}

pub(super) fn whole(resources: &[&Resource]) -> Json {
    let definition = |schema: &Json| match schema[KEEPS_UNKNOWN].is_true() {
        true => json! { "type": "object" }.with(GROUP_VERSION_KIND, &schema[GROUP_VERSION_KIND]),
        false => older(schema),
    };
    let document = document(resources);
    let definitions = document.at("components.schemas").map().iter().map(|(name, it)| (name.clone(), definition(it)));
    json! { "definitions": Map::from_iter(definitions), "info": info(), "paths": json! {}, "swagger": "2.0" }
}

/// A client of v2 refuses null and unknown fields wherever it is told a type, so there it is told none.
fn older(schema: &Json) -> Json {
    let mut older = schema.clone();
    ["allOf", "anyOf", "not", "nullable", "oneOf"].into_iter().for_each(|keyword| older.set(keyword, Json::Null));
    let referring = schema["allOf"].items().first().unwrap_or(schema);
    older.set("$ref", referring["$ref"].as_str().map(|it| it.replace("components/schemas", "definitions")));
    if schema["oneOf"].items().first().is_some_and(|it| it["type"].is_set()) && !schema[INT_OR_STRING].is_true() {
        older.set("type", "string");
    }
    if schema["nullable"].is_true() || schema[KEEPS_UNKNOWN].is_true() {
        return older.with("items", Json::Null).with("properties", Json::Null).with("type", Json::Null);
    }
    for part in ["additionalProperties", "items"].into_iter().filter(|part| !schema[*part].map().is_empty()) {
        older.set(part, self::older(&schema[part]));
    }
    let properties = schema["properties"].map().iter().map(|(name, it)| (name.clone(), self::older(it)));
    let required = schema["required"].items().iter().filter(|it| !schema["properties"][it.str()]["nullable"].is_true());
    older
        .with("properties", Json::unless_zero(Map::from_iter(properties)))
        .with("required", Json::unless_zero(Json::from_iter(required)))
}
