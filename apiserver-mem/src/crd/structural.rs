//! What the schema in a definition must be like: structural, so that every field has one known type.
//!
//! Pruning, defaulting and server-side apply all walk a value and its schema side by side, which they can do only if
//! each place in the value has one schema.

use super::{rules, validate};
use crate::custom::schema::{EMBEDDED, INT_OR_STRING, KEEPS_UNKNOWN, LIST_KEYS, LIST_TYPE, MAP_TYPE, RULES, Schema};
use crate::kinds::check::Check;
use crate::{Json, pattern};

const TYPES: [&str; 6] = ["array", "boolean", "integer", "number", "object", "string"];
/// The keywords of JSON Schema that Kubernetes refuses.
const UNSUPPORTED: [&str; 7] =
    ["$ref", "$schema", "additionalItems", "definitions", "dependencies", "id", "patternProperties"];
/// What only the schema proper may say, and not one of the alternatives within it.
const STRUCTURE: [&str; 13] = [
    "additionalProperties",
    "default",
    "description",
    "nullable",
    "title",
    "type",
    EMBEDDED,
    INT_OR_STRING,
    KEEPS_UNKNOWN,
    LIST_KEYS,
    LIST_TYPE,
    MAP_TYPE,
    RULES,
];

/// Judges the `openAPIV3Schema` of one version.
pub(super) fn check(root: &Check) {
    let kind = root.get("type");
    match kind.str() {
        "" if !root[KEEPS_UNKNOWN].is_true() => kind.missing("must not be empty at the root"),
        "" | "object" => {}
        _ => kind.invalid("must be object at the root"),
    }
    if root["additionalProperties"].is_set() {
        root.get("additionalProperties").forbidden("must not be used at the root");
    }
    if root["nullable"].is_true() {
        root.get("nullable").forbidden("nullable cannot be true at the root");
    }
    // The metadata is the same for every kind, so a schema may do no more than restrict the name.
    let properties = root.get("properties");
    let metadata = properties.key("metadata");
    let says_more = metadata.map().keys().any(|key| !matches!(key.as_str(), "type" | "properties" | "default"));
    if says_more || metadata["properties"].map().keys().any(|key| key != "name" && key != "generateName") {
        metadata.forbidden(
            "must not specify anything other than name and generateName, but metadata is implicitly specified",
        );
    }
    // The root counts as an embedded resource, so that its rules may read `metadata.name`. Rules are run on the
    // defaults only if the schema is sound, since they would be typed by it.
    let causes = root.trial(|root| node(root, Schema(&root.value().clone().with(EMBEDDED, true)), true));
    // Kubernetes cannot even read a schema that has this keyword, and says no more.
    if causes.iter().any(|cause| cause.field.ends_with(".$schema")) {
        return root.wrong_if(true, "OpenAPIV3Schema 'schema' is not supported");
    } else if causes.is_empty() {
        rules::check_defaults(root);
    }
    root.adopt(causes);
}

/// `is_correlatable` is false below a list whose items cannot be matched with those that it had before.
fn node(place: &Check, schema: Schema, is_correlatable: bool) {
    keywords(place);
    extensions(place, Schema(place));
    if schema.json_type() == "array" && place["items"].is_null() {
        place.get("items").missing("must be specified");
    }
    if schema.has_properties() && place["additionalProperties"].is_set() && !place["additionalProperties"].is_true() {
        place.get("additionalProperties").forbidden("additionalProperties and properties are mutual exclusive");
    }
    let part = |part: &Check, what: &str, is_correlatable| {
        if part["type"].is_null() && !part[INT_OR_STRING].is_true() && !part[KEEPS_UNKNOWN].is_true() {
            part.get("type").missing(&format!("must not be empty for specified {what}"));
        }
        node(part, Schema(part), is_correlatable);
    };
    place.get("properties").entries().for_each(|(_, property)| part(&property, "object fields", is_correlatable));
    if schema.additional().is_some() {
        part(&place.get("additionalProperties"), "object fields", is_correlatable);
    }
    if schema.items().is_some() {
        part(&place.get("items"), "array items", is_correlatable && place[LIST_TYPE].str() == "map");
    }
    alternatives(place, schema);
    default(&place.get("default"), schema);
    rules::check_definition(&place.get(RULES), schema, is_correlatable);
}

/// What holds for the keywords of any schema, be it the structure or an alternative within it.
fn keywords(place: &Check) {
    place.get("type").one_of(&TYPES);
    for keyword in UNSUPPORTED.into_iter().filter(|keyword| place[*keyword].is_set()) {
        place.get(keyword).forbidden(&format!("{keyword} is not supported"));
    }
    if place["uniqueItems"].is_true() {
        place
            .get("uniqueItems")
            .forbidden("uniqueItems cannot be set to true since the runtime complexity becomes quadratic");
    }
    if matches!(place["items"], Json::List(_) | Json::Bool(_)) {
        place.get("items").forbidden("items must be a schema object and not an array");
    }
    if let Some(Err(why)) = place["pattern"].as_str().map(pattern::compile) {
        place.get("pattern").invalid(&format!("must be a valid regular expression, but isn't: {why}"));
    }
}

/// The `x-kubernetes-` keywords, each of which suits only some types.
fn extensions(place: &Check, schema: Schema) {
    let require_type = |wanted: &str, when: &str| match schema.json_type() {
        "" => place.get("type").missing(&format!("must be {wanted} if {when}")),
        other if other != wanted => place.get("type").invalid(&format!("must be {wanted} if {when}")),
        _ => {}
    };
    if place[KEEPS_UNKNOWN] == Json::Bool(false) {
        place.get(KEEPS_UNKNOWN).invalid("must be true or undefined");
    }
    if schema.is_resource() {
        require_type("object", &format!("{EMBEDDED} is true"));
        if !schema.has_properties() && !schema.keeps_unknown() {
            place
                .get("properties")
                .missing(&format!("must not be empty if {EMBEDDED} is true without {KEEPS_UNKNOWN}"));
        }
    }
    place.get(MAP_TYPE).one_of(&["atomic", "granular"]);
    place.get(LIST_TYPE).one_of(&["atomic", "set", "map"]);
    for (extension, wanted) in [(MAP_TYPE, "object"), (LIST_TYPE, "array")] {
        if place[extension].is_set() {
            require_type(wanted, &format!("{extension} is specified"));
        }
    }
    let items = place.get("items");
    match place[LIST_TYPE].str() {
        "map" => list_keys(place, &items),
        "" if place[LIST_KEYS].is_set() => {
            place.get(LIST_TYPE).missing(&format!("must be map if {LIST_KEYS} is non-empty"))
        }
        _ if place[LIST_KEYS].is_set() => {
            place.get(LIST_TYPE).invalid(&format!("must be map if {LIST_KEYS} is non-empty"))
        }
        // An item of a set is known by its whole value, so no manager may own a part of one.
        "set" if items["type"].str() == "object" && !Schema(&items).is_atomic_map() => {
            items.get(MAP_TYPE).invalid(&format!("must be atomic as item of a list with {LIST_TYPE}=set"));
        }
        _ => {}
    }
}

/// The keys of a list of type `map` tell its items apart, so every item must have them, as scalars.
fn list_keys(place: &Check, items: &Check) {
    let keys = place.get(LIST_KEYS);
    let properties = items.get("properties");
    if keys.is_zero() {
        keys.missing(&format!("must not be empty if {LIST_TYPE} is map"));
    }
    if items.is_set() && items["type"].str() != "object" {
        return items.get("type").invalid(&format!("must be object if parent array's {LIST_TYPE} is map"));
    }
    for key in keys.items() {
        let property = properties.key(key.str());
        if property.is_null() {
            keys.invalid("entries must all be names of item properties");
        } else if matches!(property["type"].str(), "array" | "object") {
            property.get("type").invalid(&format!("must be a scalar type if parent array's {LIST_TYPE} is map"));
        } else if property["default"].is_null() && !items["required"].items().contains(key) {
            let why = format!("this property is in {LIST_KEYS}, so it must have a default or be a required property");
            property.get("default").missing(&why);
        }
    }
}

/// `allOf`, `anyOf`, `oneOf` and `not` may only add conditions on values.
fn alternatives(place: &Check, schema: Schema) {
    for keyword in ["allOf", "anyOf", "oneOf"] {
        place.get(keyword).each().for_each(|branch| condition(&branch, schema));
    }
    if place["not"].is_set() {
        condition(&place.get("not"), schema);
    }
}

/// One alternative, which restricts a value whose structure is `schema`.
fn condition(place: &Check, schema: Schema) {
    keywords(place);
    // Generators write an int-or-string as `anyOf` the two types, which Kubernetes allows.
    let spells_out_int_or_string =
        schema.0[INT_OR_STRING].is_true() && matches!(place["type"].str(), "integer" | "string");
    for keyword in STRUCTURE.into_iter().filter(|keyword| place[*keyword].is_set()) {
        if keyword != "type" || !spells_out_int_or_string {
            place.get(keyword).forbidden("must be empty to be structural");
        }
    }
    let properties = place.get("properties");
    properties.entries().for_each(|(name, it)| condition(&it, schema.field(name).unwrap_or(Schema::unknown())));
    if place["items"].is_set() {
        condition(&place.get("items"), schema.items().unwrap_or(Schema::unknown()));
    }
    alternatives(place, schema);
}

/// A default must be a value that a client could have sent, and that pruning would leave whole.
fn default(place: &Check, schema: Schema) {
    if place.is_set() {
        let mut unknown = Vec::new();
        schema.prune(place, &mut unknown);
        if !unknown.is_empty() {
            place.invalid("must not have unknown fields");
        }
        validate::value(place, schema, None);
    }
}
