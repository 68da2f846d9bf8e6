//! The functions that Kubernetes adds to CEL, and those of CEL's own that have to charge for their work.

use std::cmp::Ordering;
use std::sync::Arc;

use cel::Value::{Bool, Float, Int, List, String as Text};
use cel::common::ast::{CallExpr, Expr, LiteralValue};
use cel::common::types::{CelInt, DYN_TYPE, LIST_TYPE, STRING_TYPE};
use cel::common::value::CowVal;
use cel::{Context, DeclarationError, Env, ExecutionError, IdedExpr, Value};

use super::cost::{BYTES_PER_UNIT, charge, charge_for_pattern};
use super::parsed::{self, optional};
use super::{authorizer, parts, parts_mut};
use crate::{Str, pattern};

/// Every call of a function below becomes a call of this one, with the name first.
const DISPATCH: &str = "@library";
/// Every name that `dispatch` answers to, beside those of the formats.
const FUNCTIONS: &str = "__merge __pairs __text add allowed asApproximateFloat asInteger check cidr compareTo containsCIDR \
    containsIP error errored family fieldSelector find findAll first format.named getEscapedPath getHost getHostname getPort \
    getQuery getScheme group ip ip.isCanonical isCIDR isGlobalUnicast isGreaterThan isIP isInteger isLessThan \
    isLinkLocalMulticast isLinkLocalUnicast isLoopback isQuantity isSemver isSorted isURL isUnspecified join labelSelector \
    last major masked matches max min minor name namespace patch path prefixLength quantity reason replace resource semver \
    serviceAccount sets.contains sets.equivalent sets.intersects sign sub subresource sum url validate";

/// Routes calls to the functions here, and refuses a call of one that exists nowhere.
pub(super) fn link(expression: &mut IdedExpr, root: &Context) -> Result<(), String> {
    // CEL's own `string` does not know Kubernetes' types, so those become text first.
    if let Expr::Call(CallExpr { func_name, args, .. }) = &mut expression.expr
        && func_name == "string"
    {
        *args = vec![IdedExpr {
            id: 0,
            expr: Expr::Call(CallExpr { func_name: "__text".into(), target: None, args: std::mem::take(args) }),
        }];
    }
    parts_mut(expression).into_iter().try_for_each(|part| link(part, root))?;
    let Expr::Call(call) = &mut expression.expr else { return Ok(()) };
    let is_ours = |name: &str| FUNCTIONS.split(' ').any(|known| known == name) || parsed::format_called(name).is_some();
    // `sets.contains(a, b)` parses as a method of a variable `sets`.
    if let Some(Expr::Ident(namespace)) = call.target.as_ref().map(|target| &target.expr)
        && let qualified = format!("{namespace}.{}", call.func_name)
        && (is_ours(&qualified) || is_declared(&qualified, root))
    {
        (call.func_name, call.target) = (qualified, None);
    }
    let name = call.func_name.clone();
    if is_ours(&name) {
        let name = IdedExpr { id: 0, expr: Expr::Literal(LiteralValue::String(name.into())) };
        call.args.splice(..0, [name].into_iter().chain(call.target.take().map(|target| *target)));
        call.func_name = DISPATCH.into();
    // Operators are calls too, with names that do not start with a letter.
    } else if name.starts_with(char::is_alphabetic) && !is_declared(&name, root) {
        return Err(format!("undeclared reference to '{name}'"));
    }
    Ok(())
}

/// The regular expressions that an expression has as literals.
pub(super) fn literal_patterns(expression: &IdedExpr) -> Vec<Str> {
    let mut patterns: Vec<_> = parts(expression).into_iter().flat_map(literal_patterns).collect();
    // The text comes first, as the target or as an argument, and the pattern after it.
    if let Expr::Call(call) = &expression.expr
        && matches!(call.func_name.as_str(), "find" | "findAll" | "matches")
        && let Some(Expr::Literal(LiteralValue::String(source))) = parts(expression).get(1).map(|it| &it.expr)
    {
        patterns.push(source.inner().into());
    }
    patterns
}

/// The evaluator tells only by refusing to have the name declared again.
fn is_declared(name: &str, root: &Context) -> bool {
    let Context::Root { env, .. } = root else { return false };
    Context::with_env(env.clone()).add_function(name, || true).is_err()
}

/// Declares the dispatcher once for each number of arguments, since an overload takes a fixed number.
pub(super) fn extension(env: &mut Env) -> Result<(), DeclarationError> {
    for count in 0..=4 {
        let types = [STRING_TYPE].into_iter().chain((0..count).map(|_| DYN_TYPE)).collect();
        env.add_overload(DISPATCH, &format!("{DISPATCH}{count}"), types, dispatch)?;
    }
    // Strings have functions of these names already, so those of lists are overloads beside them.
    env.add_member_overload("indexOf", "list.indexOf", LIST_TYPE, vec![DYN_TYPE], |args| Ok(index_of(&args, false)))?;
    env.add_member_overload("lastIndexOf", "list.lastIndexOf", LIST_TYPE, vec![DYN_TYPE], |args| {
        Ok(index_of(&args, true))
    })
}

/// Where a list first or last has an item, or -1.
fn index_of<'b, 'v>(args: &[CowVal<'b, 'v>], is_last: bool) -> CowVal<'b, 'v> {
    let items = args[0].downcast_ref::<cel::common::types::CelList>().map_or(&[][..], |list| list.inner());
    let mut places = (0..items.len()).filter(|place| items[*place].equals(args[1].as_ref()));
    let found = if is_last { places.next_back() } else { places.next() };
    CowVal::owned(CelInt::from(found.map_or(-1, |place| place as i64)))
}

/// Picks a function by its name and by the type of its first operand. `None` from one means that nothing fits.
fn dispatch<'b, 'v>(args: Vec<CowVal<'b, 'v>>) -> Result<CowVal<'b, 'v>, ExecutionError> {
    let values = args.iter().map(|arg| Value::try_from(arg.as_ref())).collect::<Result<Vec<_>, _>>()?;
    let [Text(name), args @ ..] = &values[..] else { return Err(ExecutionError::MissingArgumentOrTarget) };
    let result = match args {
        [value] if **name == "__text" => Some(parsed::text_of(value).map_or_else(|| value.clone(), Value::from)),
        [Value::Map(map)] if **name == "__pairs" => {
            let mut keys: Vec<_> = map.map.keys().collect();
            keys.sort();
            Some(keys.into_iter().map(|key| vec![key.into(), map.map[key].clone()]).collect::<Vec<_>>().into())
        }
        [List(items), rest @ ..] => on_list(name, items, rest),
        [Text(text), rest @ ..] => on_text(name, text, rest),
        [first, rest @ ..] => parsed::call(name, first, rest).or_else(|| authorizer::call(name, first, rest)),
        [] => parsed::format_called(name),
    };
    let result = result.ok_or_else(|| ExecutionError::function_error(name, "no such overload, or a bad argument"))?;
    Ok(CowVal::Owned(result.try_into()?))
}

fn on_list(name: &str, items: &[Value], args: &[Value]) -> Option<Value> {
    let extreme = |wanted| {
        let better = |best: &Value, item: &Value| Some(item.partial_cmp(best)? == wanted);
        items.iter().try_fold(items.first()?, |best, item| Some(if better(best, item)? { item } else { best })).cloned()
    };
    let covers = |all: &[Value], some: &[Value]| some.iter().all(|item| all.contains(item));
    // Each function of two lists compares every item of one with every item of the other.
    if let [List(other)] = args {
        charge(|| items.len().saturating_mul(other.len())).ok()?;
    }
    Some(match (name, args) {
        ("__pairs", []) => {
            (0..).zip(items).map(|(index, item)| vec![Int(index), item.clone()]).collect::<Vec<_>>().into()
        }
        ("__merge", []) => {
            let maps = items.iter().map(|item| if let Value::Map(map) = item { Some(&map.map) } else { None });
            let entries: Vec<_> = maps.collect::<Option<Vec<_>>>()?.into_iter().flat_map(|map| map.iter()).collect();
            let merged = cel::objects::Map {
                map: Arc::new(entries.iter().map(|(key, value)| ((*key).clone(), (*value).clone())).collect()),
            };
            // A key that comes twice is an error.
            (merged.map.len() == entries.len()).then_some(Value::Map(merged))?
        }
        ("first", []) => optional(items.first().cloned()),
        ("last", []) => optional(items.last().cloned()),
        ("isSorted", []) => Bool(items.is_sorted()),
        ("min", []) => extreme(Ordering::Less)?,
        ("max", []) => extreme(Ordering::Greater)?,
        ("sum", []) => match items {
            [first @ (Int(_) | Float(_) | Value::UInt(_) | Value::Duration(_)), rest @ ..] => {
                rest.iter().try_fold(first.clone(), |sum, item| (sum + item.clone()).ok())?
            }
            _ => items.is_empty().then_some(Int(0))?,
        },
        ("join", [] | [Text(_)]) => {
            let separator = if let [Text(separator)] = args { separator.as_str() } else { "" };
            charge(|| items.len().saturating_mul(separator.len()) / BYTES_PER_UNIT).ok()?;
            let texts = items.iter().map(|item| if let Text(text) = item { Some(text.as_str()) } else { None });
            texts.collect::<Option<Vec<_>>>()?.join(separator).into()
        }
        ("sets.contains", [List(other)]) => Bool(covers(items, other)),
        ("sets.equivalent", [List(other)]) => Bool(covers(items, other) && covers(other, items)),
        ("sets.intersects", [List(other)]) => Bool(items.iter().any(|item| other.contains(item))),
        _ => return None,
    })
}

fn on_text(name: &str, text: &str, args: &[Value]) -> Option<Value> {
    let regex = |source: &str| {
        charge_for_pattern(source).ok()?;
        charge(|| (1 + text.len() / BYTES_PER_UNIT).saturating_mul(1 + source.len() / 4)).ok()?;
        pattern::compile(source).ok()
    };
    // A limit that is absent or negative is no limit.
    let most = |rest: &[Value]| if let [Int(most @ 0..)] = rest { *most as usize } else { usize::MAX };
    Some(match (name, args) {
        ("matches", [Text(source)]) => Bool(regex(source)?.is_match(text)),
        ("find", [Text(source)]) => regex(source)?.find(text).map_or("", |found| found.as_str()).into(),
        // There can be a match, and so a new string, for every byte.
        ("findAll", [Text(source), rest @ ..]) => {
            charge(|| text.len()).ok()?;
            regex(source)?.find_iter(text).take(most(rest)).map(|found| found.as_str()).collect::<Vec<_>>().into()
        }
        // The result can be far longer than the operands, so it is paid for before it is made.
        ("replace", [Text(from), Text(to), rest @ ..]) => {
            charge(|| text.matches(from.as_str()).count().saturating_mul(1 + to.len()) / BYTES_PER_UNIT).ok()?;
            text.replacen(from.as_str(), to, most(rest)).into()
        }
        _ => parsed::read(name, text, args)?,
    })
}
