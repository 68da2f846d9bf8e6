//! The macros that the parser does not know, spelled out in those that it does.

use cel::IdedExpr;
use cel::common::ast::{CallExpr, Expr};

use super::{DEEPEST, parse, parts_mut};

/// By name and number of arguments. `T` is the target, `K` and `V` are the variables, `F` is the filter and `E` the body.
///
/// A loop over a list of one item is what binds a variable. `__pairs` gives the keys or indexes, each with its value.
const TEMPLATES: [(&str, usize, &str); 12] = [
    ("all", 3, "__pairs(T).all(__it, [__it[0]].all(K, [__it[1]].all(V, E)))"),
    ("exists", 3, "__pairs(T).exists(__it, [__it[0]].all(K, [__it[1]].all(V, E)))"),
    ("existsOne", 3, EXISTS_ONE),
    ("exists_one", 3, EXISTS_ONE),
    ("optFlatMap", 2, "[T].map(__it, __it.hasValue() ? [__it.value()].map(K, E)[0] : optional.none())[0]"),
    ("optMap", 2, "[T].map(__it, __it.hasValue() ? optional.of([__it.value()].map(K, E)[0]) : optional.none())[0]"),
    ("transformList", 3, TO_LIST),
    ("transformList", 4, TO_LIST),
    ("transformMap", 3, TO_MAP),
    ("transformMap", 4, TO_MAP),
    ("transformMapEntry", 3, TO_ENTRIES),
    ("transformMapEntry", 4, TO_ENTRIES),
];
const EXISTS_ONE: &str = "__pairs(T).exists_one(__it, [__it[0]].all(K, [__it[1]].all(V, E)))";
const TO_LIST: &str =
    "__pairs(T).map(__it, [__it[0]].all(K, [__it[1]].all(V, F)), [__it[0]].map(K, [__it[1]].map(V, E)[0])[0])";
const TO_MAP: &str = "__merge(__pairs(T).map(__it, [__it[0]].all(K, [__it[1]].all(V, F)), [__it[0]].map(K, [__it[1]].map(V, {K: E})[0])[0]))";
const TO_ENTRIES: &str =
    "__merge(__pairs(T).map(__it, [__it[0]].all(K, [__it[1]].all(V, F)), [__it[0]].map(K, [__it[1]].map(V, E)[0])[0]))";
/// How many levels of its expression a macro takes at most.
const LEVELS: u16 = 10;

/// A call of one of these macros, taken apart.
pub(super) struct Macro<'a> {
    template: &'static str,
    pub(super) target: &'a IdedExpr,
    pub(super) variables: Vec<&'a str>,
    pub(super) filter: Option<&'a IdedExpr>,
    pub(super) body: &'a IdedExpr,
}

impl<'a> Macro<'a> {
    pub(super) fn of(call: &'a CallExpr) -> Option<Macro<'a>> {
        let (.., template) =
            TEMPLATES.iter().find(|(name, count, _)| *name == call.func_name && *count == call.args.len())?;
        let (body, rest) = call.args.split_last()?;
        let name = |it: &'a IdedExpr| if let Expr::Ident(name) = &it.expr { Some(name.as_str()) } else { None };
        let variables = rest.iter().take(2).map(name).collect::<Option<_>>()?;
        Some(Macro { template, target: call.target.as_deref()?, variables, filter: rest.get(2), body })
    }

    /// What is put in is not looked at again, so its own names mean nothing here.
    fn fill(&self, template: &mut IdedExpr) {
        let variable =
            |name: &str| self.variables.get(["K", "V"].iter().position(|it| *it == name)?).map(|it| it.to_string());
        match &mut template.expr {
            Expr::Ident(name) => match name.as_str() {
                "T" => *template = self.target.clone(),
                "E" => *template = self.body.clone(),
                "F" => *template = self.filter.cloned().unwrap_or_else(|| parse("true").unwrap_or_default()),
                other => variable(other).into_iter().for_each(|own| *name = own),
            },
            Expr::Comprehension(each) => {
                variable(&each.iter_var).into_iter().for_each(|own| each.iter_var = own);
                parts_mut(template).into_iter().for_each(|part| self.fill(part));
            }
            _ => parts_mut(template).into_iter().for_each(|part| self.fill(part)),
        }
    }
}

pub(super) fn expand(expression: &mut IdedExpr, levels: u16) -> Result<(), String> {
    let is_macro = matches!(&expression.expr, Expr::Call(call) if Macro::of(call).is_some());
    let levels = levels.checked_sub(if is_macro { LEVELS } else { 1 });
    let levels = levels.ok_or_else(|| format!("the expression is more than {DEEPEST} levels deep"))?;
    parts_mut(expression).into_iter().try_for_each(|part| expand(part, levels))?;
    if let Expr::Call(call) = &expression.expr
        && let Some(found) = Macro::of(call)
    {
        let mut expanded = parse(found.template)?;
        found.fill(&mut expanded);
        *expression = expanded;
    }
    Ok(())
}
