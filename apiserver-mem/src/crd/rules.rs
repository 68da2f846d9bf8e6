//! `x-kubernetes-validations`: rules in CEL.
//!
//! A rule sees the value at its place as `self`. One that mentions `oldSelf` is a transition rule, and is about a
//! change.

use std::rc::Rc;

use super::validate::each_part;
use crate::cel::{Failure, Program, Variable};
use crate::custom::schema::{RULES, Schema};
use crate::kinds::check::Check;
use crate::{Cause, Json, Set, Str};

/// What one rule, and all the rules of one object, may cost.
const RULE_BUDGET: u64 = 2_000_000;
const OBJECT_BUDGET: u64 = 5_000_000;

/// What a rule may give as its `reason`.
const REASONS: [&str; 4] = ["FieldValueDuplicate", "FieldValueForbidden", "FieldValueInvalid", "FieldValueRequired"];
/// After one of these, a rule could meet a value that its author had no reason to expect.
const BLOCKING: [&str; 5] =
    ["FieldValueNotSupported", "FieldValueRequired", "FieldValueTooLong", "FieldValueTooMany", "FieldValueTypeInvalid"];

fn program(source: &Json) -> Result<Rc<Program>, String> {
    Program::cached(source.str())
}

/// Runs the rules of a whole object, in which the schema's own checks have found `causes`.
pub(super) fn validate(root: &Check, schema: Schema, old: Option<&Json>, causes: &[Cause]) {
    if causes.iter().any(|cause| BLOCKING.contains(&cause.reason)) {
        let why = "some validation rules were not checked because the object was invalid; correct the existing errors \
                   to complete validation";
        return root.invalid_value(Json::null(), why);
    }
    Validator::new().visit(root, schema, old, false);
}

/// Runs the rules of one object, which share a budget.
struct Validator {
    /// `None` once a rule has cost too much, after which no other runs.
    budget: Option<u64>,
    /// The regular expressions whose compiling this object has paid for.
    patterns: Set<Str>,
}

impl Validator {
    fn new() -> Validator {
        Validator { budget: Some(OBJECT_BUDGET), patterns: Set::default() }
    }

    /// `is_unchanged` says that the update left some value around this one as it was.
    fn visit(&mut self, place: &Check, schema: Schema, old: Option<&Json>, is_unchanged: bool) {
        let is_unchanged = is_unchanged || old == Some(place.value());
        let old = old.filter(|old| old.is_set());
        if place.is_null() || self.budget.is_none() {
            return;
        }
        if schema.0[RULES].is_set() {
            let new = Variable::typed(place, schema);
            let before = || old.map(|old| Variable::typed(old, schema));
            for rule in schema.0[RULES].items() {
                // A rule that does not compile was refused with its definition.
                let Ok(compiled) = program(&rule["rule"]) else { continue };
                // A transition rule needs an old value, unless it has said that it can do without. Any other rule is
                // skipped for a value that the update left alone, so that a new rule does not lock old objects.
                let old = match compiled.uses("oldSelf") {
                    true if rule["optionalOldSelf"].is_true() => Some(Variable::optional(before())),
                    true if old.is_some() => before(),
                    false if !is_unchanged => None,
                    _ => continue,
                };
                let variables: Vec<_> =
                    [("self", &new)].into_iter().chain(old.iter().map(|it| ("oldSelf", it))).collect();
                self.check_rule(place, schema, rule, &compiled, &variables);
            }
        }
        each_part(place, schema, old, true, &mut |part, schema, old| self.visit(part, schema, old, is_unchanged));
    }

    /// Runs the rules of each place in a schema on the default there.
    fn defaults(&mut self, place: &Check) {
        if place.is_set() {
            self.visit(&place.get("default"), Schema(place), None, false);
            place.get("properties").entries().for_each(|(_, property)| self.defaults(&property));
            ["additionalProperties", "items"].into_iter().for_each(|part| self.defaults(&place.get(part)));
        }
    }

    /// `None` if the object's budget is spent.
    fn evaluate(&mut self, program: &Program, variables: &[(&str, &Variable)]) -> Option<Result<Json, Failure>> {
        let total = self.budget?;
        let allowed = total.min(RULE_BUDGET);
        let mut left = allowed;
        let result = program.evaluate_with(variables, &mut left, &mut self.patterns);
        self.budget = (result != Err(Failure::TooCostly)).then_some(total - (allowed - left));
        Some(result)
    }

    /// Runs one rule, and reports it if it is false or cannot be evaluated.
    fn check_rule(
        &mut self,
        place: &Check,
        schema: Schema,
        rule: &Json,
        compiled: &Program,
        variables: &[(&str, &Variable)],
    ) {
        let source = rule["rule"].str().trim();
        let own_message = rule["message"].as_str().map(str::trim);
        let name = own_message.unwrap_or(source);
        // Kubernetes shows the type of the value in these causes, and not the value.
        let kind = Json::from(schema.json_type());
        match self.evaluate(compiled, variables) {
            None | Some(Ok(Json::Bool(true))) => {}
            Some(Err(failure @ Failure::TooCostly)) => {
                let why = "no further validation rules will be run due to call cost exceeds limit for rule";
                place.invalid_value(&kind, &format!("'{failure}': {why}: {name}"));
            }
            Some(Err(failure)) => place.invalid_value(&kind, &format!("{failure} evaluating rule: {name}")),
            Some(Ok(_)) => {
                // A message expression that fails, or gives nothing fit to show, falls back on the plain message.
                let expression = program(&rule["messageExpression"]).ok();
                let made =
                    expression.and_then(|expression| self.evaluate(&expression, variables)?.ok()).unwrap_or_default();
                let made = Some(made.str().trim()).filter(|made| !made.is_empty() && !made.contains('\n'));
                let message = made.or(own_message).map_or_else(|| format!("failed rule: {source}"), String::from);
                let path = rule["fieldPath"].str().replace("['", "[").replace("']", "]");
                match path.trim_start_matches('.') {
                    "" => refuse(place, &kind, rule, &message),
                    path => refuse(&place.holding(path, place), &kind, rule, &message),
                }
            }
        }
    }
}

/// Reports a broken rule with the reason that it asks for.
fn refuse(place: &Check, kind: &Json, rule: &Json, message: &str) {
    match rule["reason"].str() {
        "FieldValueRequired" => place.missing(message),
        "FieldValueForbidden" => place.forbidden(message),
        "FieldValueDuplicate" => place.report("FieldValueDuplicate", format_args!("Duplicate value: {kind}"), ""),
        _ => place.invalid_value(kind, message),
    }
}

/// Judges the rules at one place in a definition. `is_correlatable` says whether an old value can be found for it.
pub(super) fn check_definition(rules: &Check, schema: Schema, is_correlatable: bool) {
    for rule in rules.each() {
        if rule["rule"].str().trim().is_empty() {
            rule.get("rule").missing("rule is not specified");
            continue;
        }
        rule.get("reason").one_of(&REASONS);
        if rule["message"].str().trim().contains('\n') {
            rule.get("message").invalid("must not contain line breaks");
        }
        if rule["fieldPath"].is_set() && !leads_to_a_field(rule["fieldPath"].str(), schema) {
            rule.get("fieldPath").invalid("must be a valid path");
        }
        if let Some(source) = rule.get("messageExpression").present() {
            checked(&source, schema, "string", "messageExpression must evaluate to a string");
        }
        let source = rule.get("rule");
        match checked(&source, schema, "bool", "cel expression must evaluate to a bool").map(|it| it.uses("oldSelf")) {
            Some(true) if !is_correlatable => {
                source.invalid("oldSelf cannot be used on the uncorrelatable portion of the schema");
            }
            Some(false) if rule["optionalOldSelf"].is_set() => {
                rule.get("optionalOldSelf").invalid("may not be set if oldSelf is not used in rule");
            }
            _ => {}
        }
    }
}

/// The program at `source`, unless it is at fault. `otherwise` is said if its type is not the wanted one.
fn checked(source: &Check, schema: Schema, wanted: &str, otherwise: &str) -> Option<Rc<Program>> {
    let typed =
        program(source).and_then(|program| Ok((program.check_types(&["self", "oldSelf"], |_| schema)?, program)));
    match typed {
        Ok((found, program)) if found.is_none_or(|found| found == wanted) => return Some(program),
        Ok(_) => source.invalid(otherwise),
        Err(why) => source.invalid(&format!("compilation failed: {why}")),
    }
    None
}

/// For a path such as `.limits['a.b']`.
fn leads_to_a_field(path: &str, schema: Schema) -> bool {
    let step = match path.strip_prefix("['") {
        Some(quoted) => quoted.split_once("']"),
        None => path.strip_prefix('.').map(|rest| rest.split_at(rest.find(['.', '[']).unwrap_or(rest.len()))),
    };
    path.is_empty() || step.is_some_and(|(name, rest)| schema.field(name).is_some_and(|it| leads_to_a_field(rest, it)))
}

/// Runs the rules of a sound schema on the defaults within it, all on one budget.
pub(super) fn check_defaults(root: &Check) {
    Validator::new().defaults(root);
}
