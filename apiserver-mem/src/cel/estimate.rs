//! What Kubernetes reckons an expression to cost at worst, from the sizes that a schema allows.
//!
//! The units are Kubernetes' own, unlike those of `cost`. A size that cannot be told here counts as 1, so that an error
//! lets a rule pass, and does not refuse one that Kubernetes takes.

use std::rc::Rc;

use super::syntax::{Expr, Macro, Sort, op};
use super::value::Value;
use crate::MOST_BODY_BYTES;
use crate::custom::Schema;

/// What a request has room for between two quotes or brackets.
const ROOM: u64 = MOST_BODY_BYTES as u64 - 2;
const NEW_LIST: u64 = 10;
const NEW_MAP: u64 = 30;
/// Of the patterns behind the named formats.
const FORMAT_PATTERN: u64 = 128;

/// How large a value can be.
#[derive(Clone, Default)]
enum Extent<'s> {
    #[default]
    Unknown,
    /// A part of the object that has no size, such as a number or a struct.
    Field(Schema<'s>),
    Text(u64),
    List(u64, Rc<Extent<'s>>),
    Map(u64, Rc<Extent<'s>>),
}

/// The fewest bytes of JSON that a value of a schema takes.
pub(crate) fn least_bytes(schema: Schema) -> u64 {
    match (schema.json_type(), schema.format()) {
        ("boolean", _) => 4,
        ("string", "duration") => 3,
        ("string", "date") => 12,
        ("string", "date-time") => 21,
        ("array" | "string", _) => 2,
        ("object", _) => {
            let required =
                schema.0["required"].items().iter().filter_map(|it| Some((it.str(), schema.property(it.str())?)));
            let needed = required.filter(|(_, property)| property.default().is_null());
            2 + needed.map(|(name, property)| name.len() as u64 + 4 + least_bytes(property)).sum::<u64>()
        }
        _ => 1,
    }
}

impl<'s> Extent<'s> {
    fn of(schema: Schema<'s>) -> Extent<'s> {
        let bound = |field: &str| schema.0[field].as_int().map(|bound| bound.max(0) as u64);
        if let Some(item) = schema.items() {
            return Extent::List(
                bound("maxItems").unwrap_or(ROOM / (least_bytes(item) + 1)),
                Rc::new(Extent::of(item)),
            );
        } else if let Some(value) = schema.additional() {
            return Extent::Map(
                bound("maxProperties").unwrap_or(ROOM / (least_bytes(value) + 6)),
                Rc::new(Extent::of(value)),
            );
        }
        let longest_choice = schema.0["enum"].items().iter().map(|choice| choice.str().len() as u64).max();
        match (schema.json_type(), schema.format()) {
            ("string", "date" | "date-time" | "duration") => Extent::Unknown,
            ("string", "byte") => Extent::Text(bound("maxLength").unwrap_or(ROOM)),
            // A character may take four bytes.
            ("string", _) => {
                Extent::Text(bound("maxLength").map(|it| it.saturating_mul(4)).or(longest_choice).unwrap_or(ROOM))
            }
            _ => Extent::Field(schema),
        }
    }

    fn size(&self) -> u64 {
        match self {
            Extent::Unknown => 1,
            Extent::Field(_) => 0,
            Extent::Text(size) | Extent::List(size, _) | Extent::Map(size, _) => *size,
        }
    }

    /// An item of a list, or a value of a map.
    fn item(&self) -> Extent<'s> {
        if let Extent::List(_, item) | Extent::Map(_, item) = self { Extent::clone(item) } else { Extent::Unknown }
    }

    fn field(&self, name: &str) -> Extent<'s> {
        if let Extent::Field(schema) = self {
            schema.property(name).map(Extent::of).unwrap_or_default()
        } else {
            self.item()
        }
    }

    /// What the first of a loop's variables is. Kubernetes takes the keys of a map to be empty.
    fn key(&self, is_only_variable: bool) -> Extent<'s> {
        match self {
            Extent::Map(..) => Extent::Text(0),
            _ if is_only_variable => self.item(),
            _ => Extent::Unknown,
        }
    }
}

pub(super) fn cost(expression: &Expr, schema: Schema) -> u64 {
    Estimator { scope: vec![("self", Extent::of(schema)), ("oldSelf", Extent::of(schema))] }.visit(expression).0
}

/// What it costs to go once through so much text.
fn reading(size: u64) -> u64 {
    size.div_ceil(10)
}

fn sum(costs: impl IntoIterator<Item = u64>) -> u64 {
    costs.into_iter().fold(0, u64::saturating_add)
}

struct Estimator<'e, 's> {
    /// A later variable hides an earlier one of its name.
    scope: Vec<(&'e str, Extent<'s>)>,
}

impl<'e, 's> Estimator<'e, 's> {
    fn visit(&mut self, expression: &'e Expr) -> (u64, Extent<'s>) {
        match expression {
            Expr::Literal(Value::Text(text)) => return (0, Extent::Text(text.chars().count() as u64)),
            Expr::Name(name) => {
                return (
                    1,
                    self.scope
                        .iter()
                        .rfind(|(known, _)| *known == name.as_str())
                        .map(|it| it.1.clone())
                        .unwrap_or_default(),
                );
            }
            Expr::Macro(call) => return self.visit_macro(call),
            _ => {}
        }
        let (costs, operands): (Vec<_>, Vec<_>) = expression.parts().into_iter().map(|part| self.visit(part)).unzip();
        let largest = || Rc::new(operands.iter().max_by_key(|it| it.size()).cloned().unwrap_or_default());
        let (own, extent) = match expression {
            Expr::Has(..) => (0, Extent::Unknown),
            Expr::Select(_, field) => (1, operands[0].field(field)),
            Expr::List(_) => (NEW_LIST, Extent::List(operands.len() as u64, largest())),
            Expr::Map(_) => (NEW_MAP, Extent::Map(operands.len() as u64 / 2, Rc::default())),
            Expr::Call(function, _) if *function == op::CONDITIONAL => {
                let larger = operands[1..].iter().max_by_key(|it| it.size()).cloned().unwrap_or_default();
                return (costs[0].saturating_add(costs[1].max(costs[2])), larger);
            }
            Expr::Call(function, written) => of_call(function, written, &operands),
            _ => (0, Extent::Unknown),
        };
        (sum(costs).saturating_add(own), extent)
    }

    fn visit_macro(&mut self, call: &'e Macro) -> (u64, Extent<'s>) {
        let (of_range, range) = self.visit(&call.target);
        let outer = self.scope.len();
        let is_loop = !matches!(call.sort, Sort::OptMap | Sort::OptFlatMap);
        let has_one = call.variables.len() == 1;
        let extents = if is_loop { [range.key(has_one), range.item()] } else { Default::default() };
        self.scope.extend(call.variables.iter().map(|name| name.as_str()).zip(extents));
        let (of_body, item) = self.visit(&call.body);
        let of_filter = call.filter.as_ref().map_or(0, |filter| self.visit(filter).0);
        self.scope.truncate(outer);
        // What is spent on the accumulator: before and after the loop, and in each turn.
        let (once, overhead, extent) = match call.sort {
            Sort::All => (1, 3, Extent::Unknown),
            Sort::Exists => (1, 4, Extent::Unknown),
            Sort::ExistsOne => (2, 2, Extent::Unknown),
            Sort::Filter => (NEW_LIST + 1, NEW_LIST + 3, Extent::List(range.size(), Rc::new(range.key(true)))),
            Sort::ToList | Sort::Bound => (NEW_LIST + 1, NEW_LIST + 2, Extent::List(range.size(), Rc::new(item))),
            Sort::ToMap => (1, 2, Extent::Map(range.size(), Rc::new(item))),
            _ => (1, 2, Extent::Unknown),
        };
        let turns = if is_loop { range.size() } else { 1 };
        (sum([of_range, once, sum([overhead, of_filter, of_body]).saturating_mul(turns)]), extent)
    }
}

/// What a call costs beside its operands, of which any target is the first.
fn of_call<'s>(function: &str, written: &[Expr], operands: &[Extent<'s>]) -> (u64, Extent<'s>) {
    use Extent::{List, Text, Unknown};
    let searching = |text: &u64, pattern: u64| reading(text.saturating_add(1)).saturating_mul(pattern.div_ceil(4));
    let twice = |size: &u64| reading(size.saturating_mul(2));
    match (function, operands) {
        (op::AND | op::OR, _) => (0, Unknown),
        (op::INDEX, [whole, _]) => (1, whole.item()),
        (op::IN, [_, List(size, _)]) => (*size, Unknown),
        (op::EQUALS | op::NOT_EQUALS, [left, right]) => (reading(left.size().min(right.size())), Unknown),
        (op::LESS | op::LESS_EQUALS | op::GREATER | op::GREATER_EQUALS, [Text(left), Text(right)]) => {
            (reading(*left.min(right)), Unknown)
        }
        (op::ADD, [Text(left), Text(right)]) => (reading(sum([*left, *right])), Text(sum([*left, *right]))),
        (op::ADD, [List(left, one), List(right, other)]) => {
            (1, List(sum([*left, *right]), if *left > 0 && one.size() > other.size() { one } else { other }.clone()))
        }
        // Kubernetes knows no bound on the text of a number.
        ("string", [Text(size)]) => (1, Text(*size)),
        ("string", [_]) => (1, Text(u64::MAX)),
        ("startsWith" | "endsWith", [_, Text(size)]) => (reading(*size), Unknown),
        ("contains", [Text(text), Text(part)]) => (reading(*text).saturating_mul(reading(*part)), Unknown),
        ("matches", [Text(text), pattern]) => (searching(text, pattern.size()), Unknown),
        ("find", [Text(text), pattern]) => (searching(text, pattern.size()), Text(*text)),
        ("findAll", [Text(text), pattern, ..]) => (searching(text, pattern.size()), List(*text, Rc::default())),
        ("lowerAscii" | "upperAscii" | "substring" | "trim", [Text(size), ..]) => (reading(*size), Text(*size)),
        ("replace", [Text(size), ..]) => (twice(size), Text(*size)),
        ("split", [Text(size), ..]) => {
            let limit = if let Some(Expr::Literal(Value::Int(limit))) = written.get(2) { *limit as u64 } else { *size };
            (twice(size), List(limit, Rc::default()))
        }
        ("join", [List(count, item), separator @ ..]) => {
            let size = count.saturating_mul(sum([item.size(), separator.first().map_or(0, Extent::size)]));
            (reading(size), Text(size))
        }
        ("indexOf" | "isSorted" | "lastIndexOf" | "max" | "min" | "sum", [List(count, item), ..]) => {
            (count.saturating_mul(1 + if let Text(size) = **item { reading(size) } else { 0 }), Unknown)
        }
        ("sets.contains" | "sets.intersects", [List(left, _), List(right, _)]) => {
            (left.saturating_mul(*right), Unknown)
        }
        ("sets.equivalent", [List(left, _), List(right, _)]) => {
            (left.saturating_mul(*right).saturating_mul(2), Unknown)
        }
        ("ip.isCanonical", [Text(size)]) => (twice(size), Unknown),
        ("validate", [_, Text(size)]) => (reading(*size).saturating_mul(FORMAT_PATTERN / 4), Unknown),
        (
            "cidr" | "format" | "indexOf" | "ip" | "isCIDR" | "isIP" | "isQuantity" | "isSemver" | "lastIndexOf"
            | "quantity" | "semver" | "url",
            [Text(size), ..],
        ) => (reading(*size), Unknown),
        _ => (1, Unknown),
    }
}
