//! A limit on what an evaluation may do. The evaluator has none, so calls that charge are woven into the expression.
//!
//! The units are not Kubernetes' own. The aim is that a rule that would run away is stopped, at the same point every
//! time.

use std::cell::{Cell, RefCell};

use cel::common::ast::{CallExpr, Expr, LiteralValue, operators};
use cel::common::types::{CelBytes, CelInt, CelList, CelMap, CelOptional, CelString, DYN_TYPE, INT_TYPE};
use cel::common::value::{CowVal, Val};
use cel::{DeclarationError, Env, ExecutionError, IdedExpr};

use super::parts_mut;
use crate::{Set, Str, pattern};

// No expression can spell these names.
const READ: &str = "@read";
const LOOP: &str = "@loop";
const COUNT: &str = "@count";
const PAIRS: &str = "@pairs";

/// How much text one unit pays for.
pub(super) const BYTES_PER_UNIT: usize = 32;
/// What it costs to compile a regular expression.
pub(super) const PATTERN_COST: usize = 20_000;

/// These take no longer for a large operand than for a small one.
const CHEAP: [&str; 8] = [
    operators::CONDITIONAL,
    operators::INDEX,
    operators::LOGICAL_AND,
    operators::LOGICAL_NOT,
    operators::LOGICAL_OR,
    operators::NOT_STRICTLY_FALSE,
    "size",
    "type",
];

thread_local! {
    /// `None` once the budget has run out.
    static LEFT: Cell<Option<u64>> = const { Cell::new(None) };
    /// The regular expressions that the budget in force has paid to compile.
    static PAID_PATTERNS: RefCell<Set<Str>> = RefCell::default();
}

/// The result of `evaluate`, unless it cost more than the budget. CEL can swallow an error, but not this.
pub(super) fn within<T>(budget: &mut u64, patterns: &mut Set<Str>, evaluate: impl FnOnce() -> T) -> Option<T> {
    LEFT.set(Some(*budget));
    PAID_PATTERNS.set(std::mem::take(patterns));
    let result = evaluate();
    *patterns = PAID_PATTERNS.take();
    *budget = LEFT.get().unwrap_or(0);
    LEFT.get().map(|_| result)
}

/// Takes from the budget in force. The amount is worked out only while there is some left, since to weigh a value is
/// work too.
pub(super) fn charge(units: impl FnOnce() -> usize) -> Result<(), ExecutionError> {
    LEFT.set(LEFT.get().and_then(|left| left.checked_sub(units() as u64)));
    LEFT.get().map(drop).ok_or_else(|| ExecutionError::InternalError(String::new()))
}

/// Charges for compiling a pattern once to each budget. To ask the cache would let earlier runs change a verdict.
pub(super) fn charge_for_pattern(source: &str) -> Result<(), ExecutionError> {
    // With more patterns than the cache holds, each use may have to compile again.
    let is_due =
        PAID_PATTERNS.with_borrow_mut(|paid| paid.insert(source.into()) || paid.len() > pattern::MOST_CACHED.get());
    charge(|| if is_due { PATTERN_COST } else { 0 })
}

/// What it takes to copy or compare a value.
fn weight(value: &dyn Val) -> usize {
    let within = if let Some(text) = value.downcast_ref::<CelString>() {
        text.inner().len() / BYTES_PER_UNIT
    } else if let Some(bytes) = value.downcast_ref::<CelBytes>() {
        bytes.inner().len() / BYTES_PER_UNIT
    } else if let Some(list) = value.downcast_ref::<CelList>() {
        list.inner().iter().map(|item| weight(item.as_ref())).sum()
    } else if let Some(map) = value.downcast_ref::<CelMap>() {
        map.inner().iter().map(|(key, value)| weight(key.inner()) + weight(value.as_ref())).sum()
    } else {
        value.downcast_ref::<CelOptional>().and_then(CelOptional::inner).map_or(0, weight)
    };
    1 + within
}

fn length(value: &dyn Val) -> usize {
    value.as_sizer().map_or(0, |it| *it.size().inner() as usize)
}

/// Declares the functions that `meter` weaves in. Each charges, and then passes its operand on.
pub(super) fn extension(env: &mut Env) -> Result<(), DeclarationError> {
    env.add_overload(READ, READ, vec![DYN_TYPE], |mut args| {
        charge(|| weight(args[0].as_ref()))?;
        Ok(args.swap_remove(0))
    })?;
    env.add_overload(COUNT, COUNT, vec![INT_TYPE], |mut args| {
        charge(|| args[0].downcast_ref::<CelInt>().map_or(0, |count| count.inner().unsigned_abs() as usize))?;
        Ok(args.swap_remove(0))
    })?;
    env.add_overload(PAIRS, PAIRS, vec![DYN_TYPE], |mut args| {
        charge(|| weight(args[0].as_ref()).saturating_mul(length(args[0].as_ref())))?;
        Ok(args.swap_remove(0))
    })?;
    env.add_overload(LOOP, LOOP, vec![DYN_TYPE, INT_TYPE], |mut args| {
        let step = args[1].downcast_ref::<CelInt>().map_or(0, |step| *step.inner() as usize);
        let range = args.swap_remove(0);
        let Some(map) = range.downcast_ref::<CelMap>() else {
            return charge(|| weight(range.as_ref()) + step * length(range.as_ref())).map(|()| range);
        };
        charge(|| map.inner().keys().map(|key| weight(key.inner()) + step).sum())?;
        // The evaluator would walk a map in hash order, so a loop is given the sorted keys in its place.
        let mut keys: Vec<_> = map.inner().keys().collect();
        keys.sort();
        Ok(CowVal::owned(CelList::from(keys.iter().map(|key| key.inner().clone_as_boxed()).collect::<Vec<_>>())))
    })
}

/// Puts a call of `function` around the expression, with `extra` as a second argument.
fn wrap(expression: &mut IdedExpr, function: &str, extra: Option<usize>) {
    let extra = extra.map(|number| IdedExpr { id: 0, expr: Expr::Literal(LiteralValue::Int((number as i64).into())) });
    let args = [std::mem::take(expression)].into_iter().chain(extra).collect();
    expression.expr = Expr::Call(CallExpr { func_name: function.into(), target: None, args });
}

/// Whether this may be larger than what was paid for its operands.
fn is_unpaid(expression: &IdedExpr) -> bool {
    match &expression.expr {
        // A name with `@` is a loop's accumulator, whose items were paid for as they were added.
        Expr::Ident(name) => !name.starts_with('@'),
        Expr::Select(select) => !select.test,
        Expr::Call(call) => call.func_name != operators::ADD && call.func_name != READ,
        _ => false,
    }
}

/// A loop pays for all of its steps before it starts, and an operation for the size of its operands.
///
/// Returns what one evaluation costs beyond that.
pub(super) fn meter(expression: &mut IdedExpr) -> usize {
    let own = parts_mut(expression).into_iter().map(meter).sum::<usize>() + 1;
    match &mut expression.expr {
        Expr::Literal(LiteralValue::String(text)) => return 1 + text.inner().len() / BYTES_PER_UNIT,
        Expr::Literal(LiteralValue::Bytes(bytes)) => return 1 + bytes.inner().len() / BYTES_PER_UNIT,
        Expr::Comprehension(each) => wrap(&mut each.iter_range, LOOP, Some(own)),
        // It compares every pair of items.
        Expr::Call(call) if call.func_name == "distinct" => call.target.iter_mut().for_each(|it| wrap(it, PAIRS, None)),
        // It makes a list of any length from one small number, so it pays before it does.
        Expr::Call(call) if call.func_name == "lists.range" => {
            call.args.iter_mut().for_each(|it| wrap(it, COUNT, None))
        }
        Expr::Call(call) if [operators::OPT_SELECT, operators::OPT_INDEX].contains(&&*call.func_name) => {
            wrap(expression, READ, None);
        }
        Expr::Call(call) if CHEAP.contains(&call.func_name.as_str()) => {}
        Expr::Select(_) => {}
        _ => parts_mut(expression).into_iter().filter(|part| is_unpaid(part)).for_each(|part| wrap(part, READ, None)),
    }
    own
}
