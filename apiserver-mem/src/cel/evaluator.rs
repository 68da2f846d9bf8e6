//! Running an expression: its names, its macros, and the operators that need not run every operand.

use super::cost::Meter;
use super::syntax::{Expr, Item, Macro, Sort, op};
use super::value::{Entries, TYPES, Value};
use super::{Failure, Variable, library, lists, operators};
use crate::Str;

pub(super) type Outcome<T = Value> = Result<T, Failure>;

/// These take no longer for a large operand than for a small one.
const CHEAP: [&str; 9] =
    [op::INDEX, op::OPTIONAL_INDEX, "dyn", "hasValue", "optional.of", "size", "type", "value", "first"];

pub(super) struct Evaluator<'a> {
    pub(super) variables: &'a [(&'a str, &'a Variable)],
    /// Those of macros. A later one hides an earlier one of its name.
    pub(super) bound: Vec<(Str, Value)>,
    pub(super) meter: Meter<'a>,
}

pub(super) fn no_overload(function: &str, operands: &[Value]) -> Failure {
    let types = Vec::from_iter(operands.iter().map(Value::type_name));
    Failure::Other(format!("no such overload, or a bad argument: {function}({})", types.join(", ")))
}

fn truth(value: Value) -> Outcome<bool> {
    if let Value::Bool(truth) = value { Ok(truth) } else { Err(no_overload("a condition", &[value])) }
}

fn insert(entries: &mut Entries, key: Value, value: Value) -> Outcome<()> {
    let place = key.key().filter(|_| !matches!(key, Value::Double(_)));
    let place = place.ok_or_else(|| Failure::Other(format!("unsupported key type: {}", key.type_name())))?;
    entries.insert(place, (key, value)).map_or(Ok(()), |_| Err(Failure::Other("a map has a repeated key".into())))
}

/// As `&&` and `||` do, gives `decisive` if any verdict is that, even if another is an error.
fn decide(decisive: bool, verdicts: &mut dyn Iterator<Item = Outcome<bool>>) -> Outcome {
    let mut failure = None;
    for verdict in verdicts {
        match verdict {
            Ok(verdict) if verdict == decisive => return Ok(Value::Bool(decisive)),
            Ok(_) => {}
            Err(Failure::TooCostly) => return Err(Failure::TooCostly),
            Err(other) => failure = failure.or(Some(other)),
        }
    }
    failure.map_or(Ok(Value::Bool(!decisive)), Err)
}

impl Evaluator<'_> {
    pub(super) fn value(&mut self, expression: &Expr) -> Outcome {
        self.meter.charge(1).ok_or(Failure::TooCostly)?;
        match expression {
            Expr::Literal(value) => Ok(value.clone()),
            Expr::Name(name) => self.look_up(name),
            Expr::Select(operand, field) => operators::index(&self.value(operand)?, &Value::Text(field.clone())),
            Expr::Has(operand, field) => operators::has(&self.value(operand)?, field),
            Expr::List(items) => {
                items.iter().filter_map(|it| self.item(it).transpose()).collect::<Outcome<_>>().map(Value::list)
            }
            Expr::Map(items) => self.map(items),
            Expr::Call(function, operands) => self.call(function, operands),
            Expr::Macro(call) => self.apply(call),
        }
    }

    /// For a value that is to be kept or gone through.
    fn weighed(&mut self, expression: &Expr) -> Outcome {
        let value = self.value(expression)?;
        self.meter.weigh(&value).map(|()| value).ok_or(Failure::TooCostly)
    }

    fn condition(&mut self, expression: &Expr) -> Outcome<bool> {
        truth(self.value(expression)?)
    }

    fn look_up(&self, name: &Str) -> Outcome {
        if let Some((_, value)) = self.bound.iter().rfind(|(known, _)| known == name) {
            return Ok(value.clone());
        }
        match self.variables.iter().find(|(known, _)| *known == name.as_str()) {
            Some((_, variable)) => variable.0.clone().map_err(Failure::Other),
            None => (TYPES.into_iter().find(|known| *known == name.as_str()).map(Value::Type))
                .ok_or_else(|| Failure::Other(format!("undeclared reference to '{name}'"))),
        }
    }

    fn item(&mut self, Item { value, is_optional }: &Item) -> Outcome<Option<Value>> {
        match self.weighed(value)? {
            Value::Optional(inner) if *is_optional => Ok(inner.as_deref().cloned()),
            other if *is_optional => Err(no_overload("an optional item", &[other])),
            value => Ok(Some(value)),
        }
    }

    fn map(&mut self, items: &[Item]) -> Outcome {
        let mut entries = Entries::new();
        for pair in items.chunks_exact(2) {
            if let (key, Some(value)) = (self.weighed(&pair[0].value)?, self.item(&pair[1])?) {
                insert(&mut entries, key, value)?;
            }
        }
        Ok(Value::Map(entries.into()))
    }

    fn call(&mut self, function: &str, operands: &[Expr]) -> Outcome {
        match (function, operands) {
            (op::AND | op::OR, _) => decide(function == op::OR, &mut operands.iter().map(|it| self.condition(it))),
            (op::CONDITIONAL, [condition, if_true, if_false]) => {
                let chosen = if self.condition(condition)? { if_true } else { if_false };
                self.value(chosen)
            }
            ("or" | "orValue", [optional, fallback]) => match self.value(optional)? {
                Value::Optional(None) => self.value(fallback),
                Value::Optional(Some(value)) if function == "orValue" => Ok(Value::clone(&value)),
                present @ Value::Optional(_) => Ok(present),
                other => Err(no_overload(function, &[other])),
            },
            (op::IN, [item, collection]) => {
                let values = [self.weighed(item)?, self.value(collection)?];
                // A key is looked up, whereas a list is gone through.
                if !matches!(values[1], Value::Map(_)) {
                    self.meter.weigh(&values[1]).ok_or(Failure::TooCostly)?;
                }
                library::call(function, &values, &mut self.meter)
            }
            _ => {
                let is_cheap = CHEAP.contains(&function);
                let values = operands.iter().map(|it| if is_cheap { self.value(it) } else { self.weighed(it) });
                let values = values.collect::<Outcome<Vec<_>>>()?;
                library::call(function, &values, &mut self.meter)
            }
        }
    }

    /// Evaluates a part of a macro, with its variables at these values.
    fn within(&mut self, call: &Macro, values: &[Value], part: &Expr) -> Outcome {
        self.bound.extend(call.variables.iter().cloned().zip(values.iter().cloned()));
        let value = self.weighed(part);
        self.bound.truncate(self.bound.len() - call.variables.len());
        value
    }

    fn apply(&mut self, call: &Macro) -> Outcome {
        let target = self.value(&call.target)?;
        let is_of_optional = matches!(call.sort, Sort::OptMap | Sort::OptFlatMap);
        // Each has the values of the variables. One alone is the item of a list, or the key of a map.
        let turns: Vec<[Value; 2]> = match &target {
            Value::Optional(None) if is_of_optional => return Ok(target),
            Value::Optional(Some(value)) if is_of_optional => {
                let made = self.within(call, &[Value::clone(value)], &call.body)?;
                return Ok(if call.sort == Sort::OptMap { Value::optional(Some(made)) } else { made });
            }
            _ if is_of_optional => return Err(no_overload("optMap", &[target])),
            Value::List(items) if call.variables.len() == 1 => {
                items.iter().map(|it| [it.clone(), Value::Null]).collect()
            }
            Value::List(items) => (0..).zip(items.iter()).map(|(index, it)| [Value::Int(index), it.clone()]).collect(),
            Value::Map(entries) => entries.values().map(|pair| pair.clone().into()).collect(),
            _ => return Err(no_overload("a loop", &[target])),
        };
        self.meter.charge(turns.len()).ok_or(Failure::TooCostly)?;
        if matches!(call.sort, Sort::All | Sort::Exists) {
            let mut verdicts = turns.iter().map(|turn| truth(self.within(call, turn, &call.body)?));
            return decide(call.sort == Sort::Exists, &mut verdicts);
        }
        let mut results = Vec::new();
        for turn in turns {
            if call.filter.as_ref().map_or(Ok(true), |filter| truth(self.within(call, &turn, filter)?))? {
                let result = self.within(call, &turn, &call.body)?;
                let [first, _] = turn;
                results.push((first, result));
            }
        }
        gather(call.sort, results)
    }
}

/// What a macro makes of the value of its first variable and of its body, in each turn.
fn gather(sort: Sort, results: Vec<(Value, Value)>) -> Outcome {
    if sort == Sort::Ordered {
        return lists::sorted_by_second(results).ok_or_else(|| no_overload("sortBy", &[]));
    }
    let (mut items, mut entries) = (Vec::new(), Entries::new());
    for (first, result) in results {
        match (sort, result) {
            (Sort::ToList | Sort::Bound, result) => items.push(result),
            (Sort::ToMap, result) => insert(&mut entries, first, result)?,
            (Sort::ToEntries, Value::Map(more)) => {
                more.values().try_for_each(|(key, value)| insert(&mut entries, key.clone(), value.clone()))?;
            }
            (Sort::ToEntries, other) => return Err(no_overload("transformMapEntry", &[other])),
            (_, verdict) => items.extend(truth(verdict)?.then_some(first)),
        }
    }
    Ok(match sort {
        Sort::ExistsOne => Value::Bool(items.len() == 1),
        Sort::ToMap | Sort::ToEntries => Value::Map(entries.into()),
        _ => Value::list(items),
    })
}
