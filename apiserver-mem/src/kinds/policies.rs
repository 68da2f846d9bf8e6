//! ValidatingAdmissionPolicies and their bindings, and what webhook configurations share with them.

use std::sync::LazyLock;

use super::check::Check;
use super::{ALL_METADATA, Generation, PLAIN, Rules, forms, metadata};
use crate::cel::{Program, VARIABLES};
use crate::custom::Schema;
use crate::{Json, Map, Object, json, names};

/// Their content is judged by admission, which may be told only to warn.
pub(super) const RULES: Rules = Rules {
    generation: Generation::Content,
    unconditional_update: false,
    validate_status,
    status_keeps: ALL_METADATA,
    ..PLAIN
};

const MOST_CONDITIONS: usize = 64;
/// Kubernetes knows nothing of these when it compiles an expression, so a part of one is never a boolean or a string.
const UNTYPED: [&str; 3] = ["object", "oldObject", "params"];

/// The schemas of the variables whose fields Kubernetes does know.
static DECLARED: LazyLock<Json> = LazyLock::new(|| {
    let with = |fields: &str| {
        let properties = Map::from_iter(fields.split(' ').map(|name| (name, json! { "description": name })));
        json! { "properties": properties, "type": "object" }
    };
    let request = "dryRun kind name namespace operation options requestKind requestResource requestSubResource resource \
                   subResource userInfo";
    json! { "namespaceObject": with("metadata spec status"), "request": with(request) }
});

pub(crate) fn check_policy(root: &Check) {
    let spec = root.get("spec");
    spec.get("failurePolicy").one_of(&["Fail", "Ignore"]);
    spec.get("paramKind").present().inspect(|kind| kind.required_fields(&["apiVersion", "kind"]));
    let constraints = spec.get("matchConstraints");
    if constraints.required() {
        constraints.get("resourceRules").required();
        match_resources(&constraints);
    }
    let own: Vec<_> = spec["variables"].items().iter().map(|it| format!("{VARIABLES}.{}", it["name"].str())).collect();
    let mut in_sight = vec!["authorizer", "namespaceObject", "object", "oldObject", "request"];
    in_sight.extend(spec["paramKind"].is_set().then_some("params"));
    match_conditions(&spec.get("matchConditions"), &in_sight);
    for (variable, name) in spec.get("variables").each().zip(&own) {
        let is_identifier = forms::identifier(variable["name"].str()).is_none();
        variable
            .get("name")
            .invalid_if(variable.get("name").required() && !is_identifier, "must be a valid CEL identifier");
        expression(&variable.get("expression"), &in_sight, None);
        in_sight.push(name);
    }
    for list in ["auditAnnotations", "validations"] {
        let is_empty = spec["auditAnnotations"].is_zero() && spec["validations"].is_zero();
        spec.get(list).missing_if(is_empty, "validations or auditAnnotations must contain at least one item");
    }
    spec.get("auditAnnotations").unique("key");
    for annotation in spec.get("auditAnnotations").each() {
        annotation.get("key").follows(|key| names::qualified(&format!("policy/{key}")));
        expression(&annotation.get("valueExpression"), &in_sight, Some("string or null_type"));
    }
    for validation in spec.get("validations").each() {
        expression(&validation.get("expression"), &in_sight, Some("bool"));
        // A message may not ask the authorizer, which comes first.
        validation.get("messageExpression").present().inspect(|it| expression(it, &in_sight[1..], Some("string")));
        validation
            .get("message")
            .invalid_if(validation["message"].str().trim().contains('\n'), "must not contain line breaks");
        validation.get("reason").one_of(&["Forbidden", "Invalid", "RequestEntityTooLarge"]);
    }
}

pub(crate) fn check_binding(root: &Check) {
    let spec = root.get("spec");
    spec.get("policyName").required_name(names::dns_subdomain);
    spec.get("matchResources").present().iter().for_each(match_resources);
    if let Some(reference) = spec.get("paramRef").present() {
        let ways = [reference.get("name"), reference.get("selector")];
        reference.missing_if(ways.iter().all(|it| it.is_null()), "one of name or selector must be specified");
        ways.iter().for_each(|way| {
            way.forbidden_if(ways.iter().all(|it| it.is_set()), "name and selector are mutually exclusive")
        });
        metadata::label_selector(&ways[1]);
        reference.get("parameterNotFoundAction").required_one_of(&["Deny", "Allow"]);
    }
    let actions = spec.get("validationActions");
    actions.required_because("at least one validation action is required");
    actions.each().for_each(|action| action.one_of(&["Audit", "Deny", "Warn"]));
    actions.unique_values();
    let why = "must not contain both Deny and Warn (repeating the same validation failure information in the API \
               response and headers serves no purpose)";
    actions.invalid_if(["Deny", "Warn"].iter().all(|action| actions.items().contains(&(*action).into())), why);
}

fn match_resources(place: &Check) {
    place.get("matchPolicy").one_of(&["Equivalent", "Exact"]);
    ["namespaceSelector", "objectSelector"].iter().for_each(|field| metadata::label_selector(&place.get(field)));
    for list in ["excludeResourceRules", "resourceRules"] {
        place.get(list).each().for_each(|rule| resource_rule(&rule));
    }
}

pub(super) fn resource_rule(rule: &Check) {
    rule.required_fields(&["operations", "apiGroups", "apiVersions", "resources"]);
    rule.get("operations").each().for_each(|it| it.one_of(&["*", "CONNECT", "CREATE", "DELETE", "UPDATE"]));
    for list in ["apiVersions", "resources"] {
        rule.get(list).each().for_each(|item| _ = item.required());
    }
    rule.get("scope").one_of(&["*", "Cluster", "Namespaced"]);
    ["apiGroups", "apiVersions", "operations"].iter().for_each(|list| _ = forms::is_alone(&rule.get(list), "*"));
    let resources = rule.get("resources");
    forms::is_alone(&resources, "*/*");
    let wholes = resources.items().iter().map(Json::str).filter(|it| !it.contains('/'));
    let is_mixed = wholes.clone().any(|it| it == "*") && wholes.clone().next_back() != Some("*");
    resources.invalid_if(is_mixed, "if '*' is present, must not specify other resources without subresources");
    rule.get("resourceNames").all_follow(names::path_segment);
    rule.get("resourceNames").unique_values();
}

fn validate_status(status: &Check, _: &Object, _: &Object) {
    forms::conditions(&status.get("conditions"));
    status.get("typeChecking.expressionWarnings").each().for_each(|it| it.required_fields(&["fieldRef", "warning"]));
}

pub(super) fn match_conditions(conditions: &Check, variables: &[&str]) {
    conditions.at_most_items(MOST_CONDITIONS);
    conditions.unique("name");
    for condition in conditions.each() {
        condition.get("name").required_name(names::qualified);
        if condition.get("expression").required() {
            expression(&condition.get("expression"), variables, Some("bool"));
        }
    }
}

fn expression(source: &Check, variables: &[&str], wanted: Option<&str>) {
    if source.str().trim().is_empty() {
        return source.missing("expression is not specified");
    }
    compiles(source, variables, wanted);
}

/// Reports an expression that does not compile with these variables, or is not of the wanted type.
pub(super) fn compiles(source: &Check, variables: &[&str], wanted: Option<&str>) {
    let type_of = |program: &Program| {
        program.check_functions()?;
        let found = program.check_types(variables, |name| Schema(&DECLARED[name]))?;
        Ok(found.or(program.root().filter(|it| UNTYPED.contains(it)).map(|_| "dyn")))
    };
    match Program::cached(source.str()).and_then(|program| type_of(&program)) {
        Err(why) => source.invalid(&format!("compilation failed: {why}")),
        Ok(found) => {
            if let Some((found, wanted)) =
                found.zip(wanted).filter(|(found, wanted)| !wanted.split(" or ").any(|it| it == *found))
            {
                source.invalid(&format!("must evaluate to {wanted} but got {found}"));
            }
        }
    }
}
