//! Finds the variables and fields that an expression names but that cannot exist.

use cel::IdedExpr;
use cel::common::ast::Expr;

use super::parts;
use crate::crd::Schema;

/// The types, and the namespaces of functions.
const PREDECLARED: &str =
    "bool bytes double dyn format google int ip list lists map null_type optional sets string strings type uint";

/// Each variable, with its schema if that is known.
pub(super) type Scope<'e, 's> = Vec<(&'e str, Option<Schema<'s>>)>;

/// The schema of an expression's value, where that is plain to see.
pub(super) fn resolve<'e, 's>(
    expression: &'e IdedExpr,
    scope: &mut Scope<'e, 's>,
) -> Result<Option<Schema<'s>>, String> {
    match &expression.expr {
        Expr::Ident(name) => match scope.iter().rfind(|(known, _)| known == name) {
            Some((_, schema)) => Ok(*schema),
            None if PREDECLARED.split(' ').any(|known| known == name) => Ok(None),
            None => Err(format!("undeclared reference to '{name}'")),
        },
        Expr::Select(select) => match resolve(&select.operand, scope)? {
            Some(it) if it.is_resource() && matches!(&*select.field, "apiVersion" | "kind" | "metadata") => Ok(None),
            Some(it) if it.json_type().is_empty() || it.0["additionalProperties"].is_true() => Ok(None),
            Some(it) => it.field(&select.field).map(Some).ok_or_else(|| format!("undefined field '{}'", select.field)),
            None => Ok(None),
        },
        Expr::Comprehension(each) => {
            let item = resolve(&each.iter_range, scope)?.and_then(Schema::items);
            scope.extend([(each.accu_var.as_str(), None), (each.iter_var.as_str(), item)]);
            let step = resolve(&each.loop_step, scope);
            scope.truncate(scope.len() - 2);
            step.map(|_| None)
        }
        _ => parts(expression).into_iter().try_for_each(|part| resolve(part, scope).map(drop)).map(|()| None),
    }
}

pub(super) fn mentions(expression: &IdedExpr, variable: &str) -> bool {
    matches!(&expression.expr, Expr::Ident(name) if name == variable)
        || parts(expression).into_iter().any(|part| mentions(part, variable))
}
