//! Finds what cannot work in an expression without running it: names that do not exist, and types that do not fit.
//!
//! It is no full type checker. Where it cannot tell a type it lets the expression pass, and the evaluator has the last
//! word.

use cel::IdedExpr;
use cel::common::ast::{CallExpr, Expr, LiteralValue, operators as op};

use super::parts;
use crate::custom::Schema;
use crate::pattern;

/// The types, and the namespaces of functions.
const PREDECLARED: &str =
    "bool bytes double dyn format google int ip list lists map null_type optional sets string strings type uint";

/// What is plain to see of a value. Whatever is unknown fits everywhere.
#[derive(Clone, Copy)]
pub(super) enum Type<'s> {
    Unknown,
    Named(&'static str),
    /// A value that a schema describes, so its fields and items are known too.
    Of(Schema<'s>),
}

const BOOL: Type = Type::Named("bool");

impl<'s> Type<'s> {
    /// CEL's name for the type, if it is certain.
    pub(super) fn name(self) -> Option<&'static str> {
        match self {
            Type::Unknown => None,
            Type::Named(name) => Some(name),
            Type::Of(schema) if schema.is_int_or_string() => None,
            Type::Of(schema) => match (schema.json_type(), schema.format()) {
                ("array", _) => Some("list"),
                ("boolean", _) => Some("bool"),
                ("integer", _) => Some("int"),
                ("number", _) => Some("double"),
                ("object", _) => Some("map"),
                // These become bytes, timestamps and durations, whose operators are not checked.
                ("string", "byte" | "date" | "date-time" | "duration") => None,
                ("string", _) => Some("string"),
                _ => None,
            },
        }
    }

    /// The type of something within a value, which only a schema can tell.
    fn part(self, part: impl FnOnce(Schema<'s>) -> Option<Schema<'s>>) -> Type<'s> {
        if let Type::Of(schema) = self { part(schema).map_or(Type::Unknown, Type::Of) } else { Type::Unknown }
    }

    /// Fails if the schema rules the field out.
    fn field(self, name: &str) -> Result<Type<'s>, String> {
        let Type::Of(schema) = self else { return Ok(Type::Unknown) };
        let is_open = schema.json_type().is_empty() || schema.0["additionalProperties"].is_true();
        if is_open || (schema.is_resource() && matches!(name, "apiVersion" | "kind" | "metadata")) {
            return Ok(Type::Unknown);
        }
        schema.field(name).map(Type::Of).ok_or_else(|| format!("undefined field '{name}'"))
    }
}

/// Walks one expression.
pub(super) struct Checker<'e, 's> {
    /// The variables in sight. A later one hides an earlier one of its name.
    scope: Vec<(&'e str, Type<'s>)>,
    /// The first call whose arguments do not suit it.
    pub(super) mismatch: Option<String>,
}

impl<'e, 's> Checker<'e, 's> {
    pub(super) fn new(variables: &[&'e str], schema_of: impl Fn(&str) -> Schema<'s>) -> Self {
        Checker { scope: variables.iter().map(|name| (*name, Type::Of(schema_of(name)))).collect(), mismatch: None }
    }

    /// Fails on a variable or a field that does not exist.
    pub(super) fn type_of(&mut self, expression: &'e IdedExpr) -> Result<Type<'s>, String> {
        match &expression.expr {
            Expr::Ident(name) => match self.scope.iter().rfind(|(known, _)| known == name) {
                Some((_, found)) => Ok(*found),
                None if PREDECLARED.split(' ').any(|known| known == name) => Ok(Type::Unknown),
                None => Err(format!("undeclared reference to '{name}'")),
            },
            Expr::Literal(LiteralValue::Boolean(_)) => Ok(BOOL),
            Expr::Literal(LiteralValue::Double(_)) => Ok(Type::Named("double")),
            Expr::Literal(LiteralValue::Int(_)) => Ok(Type::Named("int")),
            Expr::Literal(LiteralValue::String(_)) => Ok(Type::Named("string")),
            Expr::Select(select) => {
                let field = self.type_of(&select.operand)?.field(&select.field)?;
                // `has(a.b)` parses as a selection that only tests.
                Ok(if select.test { BOOL } else { field })
            }
            // Macros such as `all` and `map` are loops, whose variables are in sight only in the step.
            Expr::Comprehension(each) => {
                let item = self.type_of(&each.iter_range)?.part(Schema::items);
                self.scope.extend([(each.accu_var.as_str(), Type::Unknown), (each.iter_var.as_str(), item)]);
                let step = self.type_of(&each.loop_step);
                self.scope.truncate(self.scope.len() - 2);
                step.map(|_| Type::Unknown)
            }
            other => {
                let operands = parts(expression).into_iter().map(|part| self.type_of(part));
                let operands = operands.collect::<Result<Vec<_>, _>>()?;
                let Expr::Call(call) = other else { return Ok(Type::Unknown) };
                // A mismatch does not end the walk: `check_variables` ignores it, and must still see every name.
                Ok(result(call, &operands).unwrap_or_else(|mismatch| {
                    self.mismatch.get_or_insert(mismatch);
                    Type::Unknown
                }))
            }
        }
    }
}

/// The type of a call, whose target counts as its first operand.
fn result<'s>(call: &CallExpr, operands: &[Type<'s>]) -> Result<Type<'s>, String> {
    let names: Vec<_> = operands.iter().map(|operand| operand.name()).collect();
    let all_among = |allowed: &[&str]| names.iter().flatten().all(|name| allowed.contains(name));
    let are_alike = |names: &[Option<&str>]| !matches!(names, [Some(left), Some(right)] if left != right);
    let (fits, result) = match (call.func_name.as_str(), operands) {
        (op::LOGICAL_AND | op::LOGICAL_OR | op::LOGICAL_NOT, _) => (all_among(&["bool"]), BOOL),
        (op::EQUALS | op::NOT_EQUALS, _) => (are_alike(&names), BOOL),
        (op::LESS | op::LESS_EQUALS | op::GREATER | op::GREATER_EQUALS, _) => {
            (all_among(&["double", "int"]) || all_among(&["string"]) || all_among(&["bool"]), BOOL)
        }
        (op::ADD | op::SUBSTRACT | op::MULTIPLY | op::DIVIDE | op::MODULO, [left, right]) => {
            let can_join = call.func_name == op::ADD && all_among(&["list", "string"]);
            let result = right.name().and(left.name()).map_or(Type::Unknown, Type::Named);
            (are_alike(&names) && (can_join || all_among(&["double", "int"])), result)
        }
        (op::CONDITIONAL, [condition, ..]) => {
            (condition.name().is_none_or(|name| name == "bool") && are_alike(&names[1..]), Type::Unknown)
        }
        (op::INDEX, [whole, _]) => (true, whole.part(|schema| schema.items().or(schema.additional()))),
        (op::IN, _) => (true, BOOL),
        ("size", [_]) => (all_among(&["list", "map", "string"]), Type::Named("int")),
        ("matches", [_, _]) => {
            // Kubernetes compiles a literal pattern with the rule, so a bad one is the definition's mistake.
            if let Some(Expr::Literal(LiteralValue::String(source))) = call.args.last().map(|last| &last.expr) {
                pattern::compile(source.inner()).map_err(|why| format!("invalid matches argument: {why}"))?;
            }
            (all_among(&["string"]), BOOL)
        }
        ("endsWith" | "startsWith", [_, _]) => (all_among(&["string"]), BOOL),
        _ => (true, Type::Unknown),
    };
    if fits {
        return Ok(result);
    }
    let shown: Vec<_> = names.iter().map(|name| name.unwrap_or("dyn")).collect();
    Err(format!("found no matching overload for '{}' applied to '({})'", call.func_name, shown.join(", ")))
}

/// The variable that an expression is, or picks a part of with nothing but fields and indexes.
pub(super) fn root(expression: &IdedExpr) -> Option<&str> {
    match &expression.expr {
        Expr::Ident(name) => Some(name),
        Expr::Select(select) if !select.test => root(&select.operand),
        Expr::Call(call) if call.func_name == op::INDEX => root(call.args.first()?),
        _ => None,
    }
}

/// Whether the name appears, even where a loop's variable hides it.
pub(super) fn mentions(expression: &IdedExpr, variable: &str) -> bool {
    matches!(&expression.expr, Expr::Ident(name) if name == variable)
        || parts(expression).into_iter().any(|part| mentions(part, variable))
}
