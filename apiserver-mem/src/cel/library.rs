//! The functions that Kubernetes adds to CEL, and those of CEL's own that have to charge for their work.

use std::cmp::Ordering;
use std::net::IpAddr;
use std::sync::Arc;

use cel::Value::{Bool, Float, Int, List, String as Text};
use cel::common::ast::{Expr, LiteralValue};
use cel::common::types::{CelInt, DYN_TYPE, LIST_TYPE, STRING_TYPE};
use cel::common::value::CowVal;
use cel::objects::{Opaque, OptionalValue};
use cel::{Context, DeclarationError, Env, ExecutionError, IdedExpr, Value};

use super::cost::{BYTES_PER_UNIT, charge, charge_for_pattern};
use super::{parts, parts_mut};
use crate::formats::{self, parse_cidr};
use crate::{Quantity, Str, names, pattern};

/// Every call of a function below becomes a call of this one, with the name first.
const DISPATCH: &str = "@library";
/// Every name that `dispatch` answers to, beside those of the formats.
const FUNCTIONS: &str = "add asApproximateFloat asInteger cidr compareTo containsCIDR containsIP family find findAll \
    getEscapedPath getHost getHostname getPort getScheme ip ip.isCanonical isCIDR isGreaterThan isIP isInteger \
    isLessThan isLoopback isQuantity isSorted isURL isUnspecified join matches max min prefixLength quantity replace \
    sets.contains sets.equivalent sets.intersects sign sub sum url validate";
/// Each is a function that gives a format, whose `validate` says what is wrong with a name.
const NAME_FORMATS: [(&str, names::Rule); 5] = [
    ("format.dns1035Label", names::dns_1035_label),
    ("format.dns1123Label", names::dns_label),
    ("format.dns1123Subdomain", names::dns_subdomain),
    ("format.labelValue", names::label_value),
    ("format.qualifiedName", names::qualified),
];

/// The types that Kubernetes adds, which CEL carries without looking inside.
#[derive(Clone, Debug, PartialEq, Eq)]
enum Parsed {
    /// In thousandths.
    Quantity(i128),
    Ip(IpAddr),
    Cidr(IpAddr, u32),
    Url(http::Uri),
    /// A place in [`NAME_FORMATS`].
    Format(usize),
}

impl Opaque for Parsed {
    fn runtime_type_name(&self) -> &str {
        "kubernetes"
    }
}

fn opaque(parsed: Parsed) -> Value {
    Value::Opaque(Arc::new(parsed))
}

fn parsed(value: &Value) -> Option<&Parsed> {
    if let Value::Opaque(opaque) = value { opaque.downcast_ref() } else { None }
}

/// Routes calls to the functions here, and refuses a call of one that exists nowhere.
pub(super) fn link(expression: &mut IdedExpr, root: &Context) -> Result<(), String> {
    parts_mut(expression).into_iter().try_for_each(|part| link(part, root))?;
    let Expr::Call(call) = &mut expression.expr else { return Ok(()) };
    let is_ours = |name: &str| FUNCTIONS.split(' ').chain(NAME_FORMATS.map(|(it, _)| it)).any(|known| known == name);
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
        [List(items), rest @ ..] => on_list(name, items, rest),
        [Text(text), rest @ ..] => on_text(name, text, rest),
        [first, rest @ ..] => parsed(first).and_then(|first| on_parsed(name, first, rest)),
        [] => NAME_FORMATS.iter().position(|(known, _)| *known == **name).map(|place| opaque(Parsed::Format(place))),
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
    let url = || text.parse::<http::Uri>().ok().filter(|url| url.scheme().is_some() || text.starts_with('/'));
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
        ("isQuantity", []) => Bool(Quantity::parse(text).is_some()),
        ("quantity", []) => opaque(Parsed::Quantity(Quantity::parse(text)?.millis())),
        ("isIP", []) => Bool(text.parse::<IpAddr>().is_ok()),
        ("ip", []) => opaque(Parsed::Ip(text.parse().ok()?)),
        ("ip.isCanonical", []) => Bool(text.parse::<IpAddr>().ok()?.to_string() == text),
        ("isCIDR", []) => Bool(parse_cidr(text).is_some()),
        ("cidr", []) => parse_cidr(text).map(|(address, length)| opaque(Parsed::Cidr(address, length)))?,
        ("isURL", []) => Bool(formats::is_uri(text)),
        ("url", []) => opaque(Parsed::Url(url()?)),
        _ => return None,
    })
}

fn on_parsed(name: &str, first: &Parsed, args: &[Value]) -> Option<Value> {
    // A second operand may be given as a number or as text.
    let second = match (name, args) {
        (_, [Int(number)]) => Some(Parsed::Quantity(i128::from(*number) * 1000)),
        ("containsIP", [Text(text)]) => Some(Parsed::Ip(text.parse().ok()?)),
        ("containsCIDR", [Text(text)]) => parse_cidr(text).map(|(address, length)| Parsed::Cidr(address, length)),
        _ => args.first().and_then(parsed).cloned(),
    };
    let whole = |millis: i128| i64::try_from(millis / 1000).ok().filter(|_| millis % 1000 == 0);
    Some(match (name, first, second) {
        ("add", Parsed::Quantity(a), Some(Parsed::Quantity(b))) => opaque(Parsed::Quantity(a.checked_add(b)?)),
        ("sub", Parsed::Quantity(a), Some(Parsed::Quantity(b))) => opaque(Parsed::Quantity(a.checked_sub(b)?)),
        ("compareTo", Parsed::Quantity(a), Some(Parsed::Quantity(b))) => Int(a.cmp(&b) as i64),
        ("isGreaterThan", Parsed::Quantity(a), Some(Parsed::Quantity(b))) => Bool(*a > b),
        ("isLessThan", Parsed::Quantity(a), Some(Parsed::Quantity(b))) => Bool(*a < b),
        ("sign", Parsed::Quantity(millis), None) => Int(millis.signum() as i64),
        ("isInteger", Parsed::Quantity(millis), None) => Bool(whole(*millis).is_some()),
        ("asInteger", Parsed::Quantity(millis), None) => Int(whole(*millis)?),
        ("asApproximateFloat", Parsed::Quantity(millis), None) => Float(*millis as f64 / 1000.0),
        ("family", Parsed::Ip(address), None) => Int(if address.is_ipv4() { 4 } else { 6 }),
        ("isLoopback", Parsed::Ip(address), None) => Bool(address.is_loopback()),
        ("isUnspecified", Parsed::Ip(address), None) => Bool(address.is_unspecified()),
        ("ip", Parsed::Cidr(address, _), None) => opaque(Parsed::Ip(*address)),
        ("prefixLength", Parsed::Cidr(_, length), None) => Int((*length).into()),
        ("containsIP", Parsed::Cidr(base, length), Some(Parsed::Ip(it))) => Bool(shares_prefix(*base, it, *length)),
        ("containsCIDR", Parsed::Cidr(base, length), Some(Parsed::Cidr(other, its))) => {
            Bool(its >= *length && shares_prefix(*base, other, *length))
        }
        ("getScheme", Parsed::Url(url), None) => url.scheme_str().unwrap_or_default().into(),
        ("getHost", Parsed::Url(url), None) => {
            url.authority().and_then(|authority| authority.as_str().rsplit('@').next()).unwrap_or_default().into()
        }
        ("getHostname", Parsed::Url(url), None) => url.host().unwrap_or_default().trim_matches(['[', ']']).into(),
        ("getPort", Parsed::Url(url), None) => url.port().map(|port| port.to_string()).unwrap_or_default().into(),
        ("getEscapedPath", Parsed::Url(url), None) => url.path().into(),
        ("validate", Parsed::Format(place), _) => {
            let [Text(text)] = args else { return None };
            let problem = NAME_FORMATS[*place].1(text);
            Value::Opaque(Arc::new(problem.map_or(OptionalValue::none(), |it| OptionalValue::of(vec![it].into()))))
        }
        _ => return None,
    })
}

/// Whether two addresses of one family agree in their first `length` bits.
fn shares_prefix(left: IpAddr, right: IpAddr, length: u32) -> bool {
    match (left, right) {
        (IpAddr::V4(left), IpAddr::V4(right)) => (left.to_bits() ^ right.to_bits()).leading_zeros() >= length,
        (IpAddr::V6(left), IpAddr::V6(right)) => (left.to_bits() ^ right.to_bits()).leading_zeros() >= length,
        _ => false,
    }
}
