//! The limits that Kubernetes puts on what the rules of a definition could cost at worst.

use crate::cel::{Program, least_bytes};
use crate::custom::schema::{RULES, Schema};
use crate::kinds::check::Check;
use crate::{Cause, MOST_BODY_BYTES};

const MOST_FOR_A_RULE: u64 = 10_000_000;
const MOST_FOR_A_SCHEMA: u64 = 100_000_000;
/// So many of the dearest rules are named when a whole schema costs too much.
const MOST_BLAMED: usize = 4;

pub(super) fn check(root: &Check) {
    let mut costs = Vec::new();
    visit(root, Some(1), &mut costs);
    let total = costs.iter().fold(0, |total: u64, (cost, _)| total.saturating_add(*cost));
    if total <= MOST_FOR_A_SCHEMA {
        return;
    }
    costs.retain(|(cost, _)| *cost >= MOST_FOR_A_SCHEMA / 100);
    costs.sort_by_key(|(cost, _)| std::cmp::Reverse(*cost));
    let why = "contributed to estimated rule cost total exceeding cost limit for entire OpenAPIv3 schema";
    root.adopt(costs.into_iter().take(MOST_BLAMED).map(|(_, field)| Cause::forbidden(field, why)));
    let what = "x-kubernetes-validations estimated rule cost total for entire OpenAPIv3 schema";
    root.forbidden(&excess(what, total, MOST_FOR_A_SCHEMA));
}

/// `times` is how often an object can have this place, if the schema puts a bound on that.
fn visit(place: &Check, times: Option<u64>, costs: &mut Vec<(u64, String)>) {
    let schema = Schema(place);
    for rule in place.get(RULES).each() {
        let times = times.unwrap_or_else(|| MOST_BODY_BYTES as u64 / (least_bytes(schema) + 1));
        // A message is made for one failure at a time.
        for (field, times) in [("rule", times), ("messageExpression", 1)] {
            let source = rule.get(field);
            let Some(program) = source.as_str().and_then(|it| Program::cached(it).ok()) else { continue };
            program.check_functions().unwrap_or_else(|why| source.invalid(&format!("compilation failed: {why}")));
            let cost = program.estimate(schema).saturating_mul(times);
            source.forbidden_if(
                cost > MOST_FOR_A_RULE,
                &excess(&format!("estimated {field} cost"), cost, MOST_FOR_A_RULE),
            );
            costs.push((cost, source.to_string()));
        }
    }
    place.get("properties").entries().for_each(|(_, property)| visit(&property, times, costs));
    for (part, bound) in [("items", "maxItems"), ("additionalProperties", "maxProperties")] {
        let times = times.zip(place[bound].as_int()).map(|(times, bound)| times.saturating_mul(bound.max(0) as u64));
        place.get(part).present().iter().for_each(|part| visit(part, times, costs));
    }
}

fn excess(what: &str, cost: u64, limit: u64) -> String {
    let factor = match cost as f64 / limit as f64 {
        ..1.5 => format!("{:.6}x", cost as f64 / limit as f64),
        factor @ ..=100.0 => format!("{factor:.1}x"),
        _ => "more than 100x".into(),
    };
    format!(
        "{what} exceeds budget by factor of {factor} (try simplifying the rule, or adding maxItems, maxProperties, and \
         maxLength where arrays, maps, and strings are declared)"
    )
}
