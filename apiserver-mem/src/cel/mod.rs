//! CEL with Kubernetes' functions, a limit on its cost, and maps that are walked in the order of their keys.
//!
//! `parser` makes a tree of an expression, and `evaluator` runs that with the functions of `library`. `checker` and
//! `estimate` judge an expression without running it. It is not left to a crate, since those that there are cannot
//! charge for their work, and would raise versions in the lock file of every test that uses towtank.

mod authorizer;
mod checker;
mod conversions;
mod cost;
mod estimate;
mod evaluator;
mod format;
mod lexer;
mod library;
mod lists;
mod operators;
mod parsed;
mod parser;
mod strings;
mod syntax;
#[cfg(test)]
mod tests;
mod times;
mod value;

use std::cell::RefCell;
use std::num::NonZero;
use std::rc::Rc;

use lru::LruCache;
use rustc_hash::FxBuildHasher;

use self::checker::Checker;
use self::cost::Meter;
pub(crate) use self::estimate::least_bytes;
use self::evaluator::Evaluator;
use self::syntax::{Expr, Sort};
use self::value::Value;
use crate::custom::Schema;
use crate::{Json, Set, Str};

/// Clients write the expressions, so these limits bound the time and the stack that compiling one can take.
const LONGEST_SOURCE: usize = 100_000;
/// The evaluator recurses once or twice for each level.
const DEEPEST: u16 = 64;
const MOST_CACHED: NonZero<usize> = NonZero::new(512).unwrap();

/// The variables of a policy are read as fields of this. Each is a variable of its own, whose name has a dot.
pub(crate) const VARIABLES: &str = "variables";
/// Kubernetes 1.34 can run these, but takes them in no new expression.
const TOO_NEW: [&str; 6] = ["distinct", "flatten", "lists.range", "reverse", "slice", "sort"];

/// What an expression compiled to, or why it did not.
type Compiled = Result<Rc<Program>, String>;

thread_local! {
    /// By their text, so that each is compiled once for all the objects that it judges.
    static PROGRAMS: RefCell<LruCache<String, Compiled, FxBuildHasher>> =
        RefCell::new(LruCache::with_hasher(MOST_CACHED, FxBuildHasher));
}

/// A compiled expression.
pub struct Program {
    expression: Expr,
    /// The regular expressions that it spells out. They count as compiled with it, and are not charged for.
    patterns: Vec<Str>,
}

/// A value made ready for any number of evaluations, or the error of any that reads it.
pub struct Variable(Result<Value, String>);

/// Why an evaluation gave no value.
#[derive(Clone, Debug, PartialEq)]
pub enum Failure {
    /// A field or a key that the expression reads is absent.
    NoSuchKey(String),
    /// The budget ran out.
    TooCostly,
    Other(String),
}

impl Variable {
    /// A value with no schema, in which a string is only ever a string.
    pub fn new(json: &Json) -> Variable {
        Variable::typed(json, Schema::unknown())
    }

    /// A value whose schema says which strings are times or bytes, and which integers are doubles.
    pub(crate) fn typed(json: &Json, schema: Schema) -> Variable {
        Variable(Ok(Value::of(json, schema)))
    }

    pub(crate) fn failed(why: String) -> Variable {
        Variable(Err(why))
    }

    /// What `oldSelf` is to a rule that has `optionalOldSelf`.
    pub(crate) fn optional(value: Option<Variable>) -> Variable {
        Variable(Ok(Value::optional(value.and_then(|value| value.0.ok()))))
    }
}

impl Program {
    /// Fails on bad syntax and on a function that does not exist.
    pub fn compile(source: &str) -> Result<Program, String> {
        if source.len() > LONGEST_SOURCE {
            return Err(format!("the expression is longer than {LONGEST_SOURCE} bytes"));
        }
        let expression = parser::parse(source)?;
        let mut patterns = Vec::new();
        for part in expression.all() {
            match part {
                Expr::Call(name, _) if !library::is_operator(name) && !library::has_function(name) => {
                    return Err(format!("undeclared reference to '{name}'"));
                }
                Expr::Call(name, operands) if ["find", "findAll", "matches"].contains(&name.as_str()) => {
                    patterns.extend(operands.get(1).and_then(Expr::literal_text).cloned());
                }
                _ => {}
            }
        }
        Ok(Program { expression, patterns })
    }

    /// As [`Program::compile`], unless this thread has lately done so.
    pub(crate) fn cached(source: &str) -> Compiled {
        PROGRAMS
            .with_borrow_mut(|cache| cache.get_or_insert_ref(source, || Program::compile(source).map(Rc::new)).clone())
    }

    /// Fails on a function that a scenario's checks may use, and an object in Kubernetes may not.
    pub(crate) fn check_functions(&self) -> Result<(), String> {
        let too_new = self.expression.all().into_iter().find_map(|part| match part {
            Expr::Call(name, _) => TOO_NEW.into_iter().find(|known| *known == name.as_str()),
            Expr::Macro(call) if call.sort == Sort::Ordered => Some("sortBy"),
            // Only the selector of a device has it.
            Expr::Macro(call) if call.sort == Sort::Bound && !self.uses("device") => Some("bind"),
            _ => None,
        });
        too_new.map_or(Ok(()), |name| Err(format!("undeclared reference to '{name}'")))
    }

    /// The most that Kubernetes reckons one evaluation to cost, where `self` and `oldSelf` have this schema.
    pub(crate) fn estimate(&self, schema: Schema) -> u64 {
        estimate::cost(&self.expression, schema)
    }

    /// Fails if the expression has a variable other than these.
    pub fn check_variables(&self, variables: &[&str]) -> Result<(), String> {
        Checker::new(variables, |_| Schema::unknown()).type_of(&self.expression).map(drop)
    }

    /// Fails also where the expression does not suit the variables' schema. Names its type, if that is plain to see.
    pub(crate) fn check_types<'s>(
        &self,
        variables: &[&str],
        schema_of: impl Fn(&str) -> Schema<'s>,
    ) -> Result<Option<&'static str>, String> {
        let mut checker = Checker::new(variables, schema_of);
        let found = checker.type_of(&self.expression)?;
        checker.mismatch.map_or(Ok(found.name()), Err)
    }

    /// The variable that the whole expression only picks a part of.
    pub(crate) fn root(&self) -> Option<&str> {
        checker::root(&self.expression)
    }

    /// Whether the name appears anywhere in the expression.
    pub(crate) fn uses(&self, variable: &str) -> bool {
        self.expression.all().into_iter().any(|part| matches!(part, Expr::Name(name) if *name == variable))
    }

    /// Gives a boolean, a number or a string, and takes what that cost from `budget`. A unit is about one operation.
    pub fn evaluate(&self, variables: &[(&str, &Variable)], budget: &mut u64) -> Result<Json, Failure> {
        self.evaluate_with(variables, budget, &mut Set::default())
    }

    /// For evaluations that share a budget. `patterns` has the regular expressions that they have paid to compile.
    pub(crate) fn evaluate_with(
        &self,
        variables: &[(&str, &Variable)],
        budget: &mut u64,
        patterns: &mut Set<Str>,
    ) -> Result<Json, Failure> {
        match self.value(variables, budget, patterns)? {
            Value::Bool(value) => Ok(value.into()),
            Value::Int(value) => Ok(value.into()),
            Value::Double(value) => Ok(Json::Float(value)),
            Value::Text(value) => Ok(value.into()),
            other => Err(Failure::Other(format!("the result is a {}", other.type_name()))),
        }
    }

    /// Gives a value of any type, for other expressions to read.
    pub(crate) fn evaluate_variable(
        &self,
        variables: &[(&str, &Variable)],
        budget: &mut u64,
    ) -> Result<Variable, Failure> {
        self.value(variables, budget, &mut Set::default()).map(|value| Variable(Ok(value)))
    }

    fn value(
        &self,
        variables: &[(&str, &Variable)],
        budget: &mut u64,
        patterns: &mut Set<Str>,
    ) -> Result<Value, Failure> {
        patterns.extend(self.patterns.iter().cloned());
        let meter = Meter { left: Some(*budget), paid_patterns: patterns };
        let mut evaluator = Evaluator { variables, bound: Vec::new(), meter };
        let outcome = evaluator.value(&self.expression);
        *budget = evaluator.meter.left.unwrap_or(0);
        outcome
    }
}

impl std::fmt::Display for Failure {
    fn fmt(&self, f: &mut std::fmt::Formatter) -> std::fmt::Result {
        match self {
            Failure::NoSuchKey(key) => write!(f, "no such key: {key}"),
            Failure::TooCostly => f.write_str("operation cancelled: actual cost limit exceeded"),
            Failure::Other(why) => f.write_str(why),
        }
    }
}
