//! CEL with Kubernetes' functions, a limit on its cost, and maps that are walked in the order of their keys.
//!
//! An expression is parsed and evaluated by the `cel` crate. Between the two it is rewritten: `value` gives fields
//! their real names, `macros` spells out the loops that the crate lacks, `library` routes calls to Kubernetes' functions,
//! and `cost` weaves in the calls that charge. `checker` and `estimate` judge an expression without running it.

mod authorizer;
mod checker;
mod cost;
mod estimate;
mod library;
mod macros;
mod parsed;
mod value;

use std::cell::RefCell;
use std::num::NonZero;
use std::rc::Rc;
use std::sync::Arc;

use cel::common::ast::{ComprehensionExpr, EntryExpr, Expr};
use cel::common::value::Val;
use cel::parser::PrattParser;
use cel::{Context, Env, ExecutionError, IdedExpr, Value};
use lru::LruCache;
use rustc_hash::FxBuildHasher;

use self::checker::Checker;
pub(crate) use self::estimate::least_bytes;
use crate::custom::Schema;
use crate::{Json, Set, Str};

/// Clients write the expressions, so these limits bound the time and the stack that compiling one can take.
const LONGEST_SOURCE: usize = 100_000;
const MOST_NODES: usize = 5_000;
/// The evaluator recurses once or twice for each level.
const DEEPEST: u16 = 64;
const MOST_CACHED: NonZero<usize> = NonZero::new(512).unwrap();

/// The variables of a policy are read as fields of this. Each is a variable of its own, whose name has a dot.
pub(crate) const VARIABLES: &str = "variables";
/// Kubernetes 1.34 can run these, but takes them in no new expression.
const TOO_NEW: [&str; 6] = ["distinct", "flatten", "range", "reverse", "slice", "sort"];

/// What an expression compiled to, or why it did not.
type Compiled = Result<Rc<Program>, String>;

thread_local! {
    /// The functions, declared once for every evaluation on a thread. Each has its variables in a scope of its own.
    static ROOT: Context<'static, 'static> = Context::with_env(environment());
    /// By their text, so that each is compiled once for all the objects that it judges.
    static PROGRAMS: RefCell<LruCache<String, Compiled, FxBuildHasher>> =
        RefCell::new(LruCache::with_hasher(MOST_CACHED, FxBuildHasher));
}

fn environment() -> Arc<Env> {
    let mut env = Env::stdlib();
    let extensions = [cel::extensions::strings, cel::extensions::lists, library::extension, cost::extension];
    extensions.into_iter().try_for_each(|add| add(&mut env)).expect("no function is declared twice");
    Arc::new(env)
}

/// A compiled expression.
pub struct Program {
    /// As it was written.
    written: IdedExpr,
    /// With every macro spelled out.
    expanded: IdedExpr,
    /// With the library linked in and the calls that charge woven in. This is what runs.
    metered: IdedExpr,
    /// The regular expressions that it spells out. They count as compiled with it, and are not charged for.
    patterns: Vec<Str>,
}

/// A value made ready for any number of evaluations, or the error of any that reads it.
pub struct Variable(Result<Box<dyn Val>, String>);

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
        Variable(Ok(value::convert(json, schema)))
    }

    pub(crate) fn failed(why: String) -> Variable {
        Variable(Err(why))
    }

    fn of(value: Value) -> Variable {
        Variable(value.try_into().map_err(|error| describe(&error)))
    }

    /// What `oldSelf` is to a rule that has `optionalOldSelf`.
    pub(crate) fn optional(value: Option<Variable>) -> Variable {
        Variable(Ok(Box::new(cel::common::types::CelOptional::from(value.and_then(|value| value.0.ok())))))
    }
}

impl Program {
    /// Fails on bad syntax and on a function that does not exist.
    pub fn compile(source: &str) -> Result<Program, String> {
        if source.len() > LONGEST_SOURCE {
            return Err(format!("the expression is longer than {LONGEST_SOURCE} bytes"));
        }
        let mut written = parse(source)?;
        value::unescape_fields(&mut written, DEEPEST)?;
        value::qualify_variables(&mut written);
        let mut expanded = written.clone();
        macros::expand(&mut expanded, DEEPEST)?;
        // The checker and its messages need the calls as the author wrote them, so the rewriting is done on a copy.
        let mut metered = expanded.clone();
        ROOT.with(|root| library::link(&mut metered, root))?;
        cost::meter(&mut metered);
        Ok(Program { patterns: library::literal_patterns(&written), written, expanded, metered })
    }

    /// As [`Program::compile`], unless this thread has lately done so.
    pub(crate) fn cached(source: &str) -> Compiled {
        PROGRAMS
            .with_borrow_mut(|cache| cache.get_or_insert_ref(source, || Program::compile(source).map(Rc::new)).clone())
    }

    /// Fails on a function that a scenario's checks may use, and an object in Kubernetes may not.
    pub(crate) fn check_functions(&self) -> Result<(), String> {
        fn too_new(expression: &IdedExpr) -> Option<&str> {
            let own = if let Expr::Call(call) = &expression.expr { call.func_name.as_str() } else { "" };
            TOO_NEW.into_iter().find(|name| *name == own).or_else(|| parts(expression).into_iter().find_map(too_new))
        }
        too_new(&self.written).map_or(Ok(()), |name| Err(format!("undeclared reference to '{name}'")))
    }

    /// The most that Kubernetes reckons one evaluation to cost, where `self` and `oldSelf` have this schema.
    pub(crate) fn estimate(&self, schema: Schema) -> u64 {
        estimate::cost(&self.written, schema)
    }

    /// Fails if the expression has a variable other than these.
    pub fn check_variables(&self, variables: &[&str]) -> Result<(), String> {
        Checker::new(variables, |_| Schema::unknown()).type_of(&self.expanded).map(drop)
    }

    /// Fails also where the expression does not suit the variables' schema. Names its type, if that is plain to see.
    pub(crate) fn check_types<'s>(
        &self,
        variables: &[&str],
        schema_of: impl Fn(&str) -> Schema<'s>,
    ) -> Result<Option<&'static str>, String> {
        let mut checker = Checker::new(variables, schema_of);
        let found = checker.type_of(&self.expanded)?;
        checker.mismatch.map_or(Ok(found.name()), Err)
    }

    /// The variable that the whole expression only picks a part of.
    pub(crate) fn root(&self) -> Option<&str> {
        checker::root(&self.expanded)
    }

    /// Whether the name appears anywhere in the expression.
    pub(crate) fn uses(&self, variable: &str) -> bool {
        checker::mentions(&self.written, variable)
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
            Value::Float(value) => Ok(Json::Float(value)),
            Value::String(value) => Ok(value.as_str().into()),
            other => Err(Failure::Other(format!("the result is a {}", other.type_of()))),
        }
    }

    /// Gives a value of any type, for other expressions to read.
    pub(crate) fn evaluate_variable(
        &self,
        variables: &[(&str, &Variable)],
        budget: &mut u64,
    ) -> Result<Variable, Failure> {
        self.value(variables, budget, &mut Set::default()).map(Variable::of)
    }

    fn value(
        &self,
        variables: &[(&str, &Variable)],
        budget: &mut u64,
        patterns: &mut Set<Str>,
    ) -> Result<Value, Failure> {
        patterns.extend(self.patterns.iter().cloned());
        let variables = Variables(variables);
        let result = ROOT.with(|root| {
            let mut scope = root.new_inner_scope();
            scope.set_variable_resolver(&variables);
            cost::within(budget, patterns, || Value::resolve(&self.metered, &scope))
        });
        result.ok_or(Failure::TooCostly)?.map_err(|error| match &error {
            ExecutionError::NoSuchKey(key) => Failure::NoSuchKey(key.to_string()),
            ExecutionError::UndeclaredReference(name) if let Some(Err(why)) = variables.get(name) => {
                Failure::Other(why.clone())
            }
            _ => Failure::Other(describe(&error)),
        })
    }
}

fn parse(source: &str) -> Result<IdedExpr, String> {
    let parser = PrattParser::new().max_recursion_depth(DEEPEST).max_expression_node_count(MOST_NODES);
    parser.enable_optional_syntax(true).parse(source).map_err(|errors| {
        let first = errors.errors.first().map(|error| format!("{} (at character {})", error.msg, error.pos.1));
        first.unwrap_or_default()
    })
}

/// The library's own texts print whole values, and maps in hash order.
fn describe(error: &ExecutionError) -> String {
    match error {
        ExecutionError::UnsupportedBinaryOperator(operator, left, right) => {
            format!("no such overload: {operator} of {} and {}", left.type_of(), right.type_of())
        }
        ExecutionError::ValuesNotComparable(left, right) => {
            format!("no such overload: comparison of {} and {}", left.type_of(), right.type_of())
        }
        ExecutionError::UnsupportedIndex(key, _) | ExecutionError::UnsupportedKeyType(key) => {
            format!("no such overload: index by {}", key.type_of())
        }
        error => error.to_string(),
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

/// Lends the variables to the evaluator, so that none is copied for an evaluation.
struct Variables<'a>(&'a [(&'a str, &'a Variable)]);

impl Variables<'_> {
    fn get(&self, name: &str) -> Option<&Result<Box<dyn Val>, String>> {
        self.0.iter().find(|(known, _)| *known == name).map(|(_, variable)| &variable.0)
    }
}

impl cel::context::VariableResolver for Variables<'_> {
    fn resolve<'b>(&'b self, name: &str) -> Option<cel::common::value::CowVal<'b, 'b>> {
        Some(cel::common::value::CowVal::Borrowed(self.get(name)?.as_deref().ok()?))
    }
}

/// The expressions directly inside one.
macro_rules! parts {
    ($expression:expr, $iter:ident, $($borrow:tt)+) => {
        match $($borrow)+ $expression.expr {
            Expr::Call(call) => call.target.$iter().map(|it| $($borrow)+ **it).chain(call.args.$iter()).collect(),
            Expr::Comprehension(it) => {
                let ComprehensionExpr { iter_range, accu_init, loop_cond, loop_step, .. } = $($borrow)+ **it;
                vec![iter_range, accu_init, loop_cond, loop_step]
            }
            Expr::List(list) => list.elements.$iter().collect(),
            Expr::Map(map) => (map.entries.$iter())
                .flat_map(|entry| match $($borrow)+ entry.expr {
                    EntryExpr::MapEntry(entry) => vec![$($borrow)+ entry.key, $($borrow)+ entry.value],
                    EntryExpr::StructField(field) => vec![$($borrow)+ field.value],
                })
                .collect(),
            Expr::Select(select) => vec![$($borrow)+ *select.operand],
            _ => Vec::new(),
        }
    };
}

fn parts(expression: &IdedExpr) -> Vec<&IdedExpr> {
    parts!(expression, iter, &)
}

fn parts_mut(expression: &mut IdedExpr) -> Vec<&mut IdedExpr> {
    parts!(expression, iter_mut, &mut)
}

#[cfg(test)]
mod tests {
    use super::*;

    fn evaluate(source: &str, value: &str) -> Result<Json, Failure> {
        let variable = Variable::new(&value.parse().unwrap());
        Program::compile(source).unwrap().evaluate(&[("self", &variable)], &mut 1_000_000)
    }

    #[test]
    fn has_the_functions_of_kubernetes() {
        for source in [
            "self.list.isSorted() && self.list.sum() == 6 && self.list.min() == 1 && self.list.max() == 3",
            "self.list.indexOf(2) == 1 && self.list.lastIndexOf(9) == -1 && 'abc'.indexOf('c') == 2",
            "self.name.matches('^a\\\\d$') && 'a1b22'.find('[0-9]+') == '1'",
            "'a1b22'.findAll('[0-9]+') == ['1', '22']",
            "'a-b'.replace('-', '+').split('+').join('.').upperAscii() == 'A.B' && ['a', 'b'].join() == 'ab'",
            "sets.contains(self.list, [1]) && sets.equivalent([1, 1], [1]) && !sets.intersects([1], [2])",
            "quantity('1Gi').isGreaterThan(quantity('1G')) && quantity('1k').add(1).asInteger() == 1001",
            "!isQuantity('x') && isIP('::1') && ip('10.0.0.1').family() == 4 && !isCIDR('10.0.0.0/33')",
            "cidr('10.0.0.0/8').containsIP('10.1.2.3') && !cidr('10.0.0.0/16').containsCIDR('10.0.0.0/8')",
            "isURL('https://a.example:8/x?y') && url('https://a.example:8/x').getHostname() == 'a.example'",
            "self.?absent.orValue(4) == 4 && self.x__dash__y == 1 && duration('1m') > duration('1s')",
            "self.map.map(key, key) == ['a', 'b', 'c', 'd', 'e'] && type(self.name) == string",
            "['10.0.0.1'].all(ip, ip.startsWith('10.')) && optional.of(1).hasValue() && 'a'.contains('a')",
            "!format.dns1123Label().validate('a').hasValue() && format.dns1123Label().validate('A').hasValue()",
        ] {
            let value =
                r#"{"list": [1, 2, 3], "name": "a1", "x-y": 1, "map": {"e": 1, "a": 1, "d": 1, "c": 1, "b": 1}}"#;
            assert_eq!(evaluate(source, value), Ok(true.into()), "{source}");
        }
    }

    #[test]
    fn what_would_run_away_is_stopped() {
        let list = format!("[{}]", ["1"; 1000].join(","));
        let doubling = |step: &str| format!("size(['ab']{}) > 0", format!(".map(x, {step})").repeat(40));
        for source in [
            "self.all(a, self.all(b, self.all(c, a + b + c > 0)))".into(),
            "self.all(a, self.all(b, self.all(c, a > 0)) || true)".into(),
            "self.all(a, size(lists.range(1000000)) > 0)".into(),
            "size(lists.range(100000).distinct()) > 0".into(),
            format!("size('aaaaaaaaaa'{}) > 0", ".replace('a', 'aaaaaaaaaa')".repeat(12)),
            doubling("x + x"),
            doubling("[x, x]"),
        ] {
            assert_eq!(evaluate(&source, &list), Err(Failure::TooCostly), "{source}");
        }
    }

    #[test]
    fn the_cost_of_a_pattern_does_not_depend_on_what_ran_before() {
        let cost = |source: &str| {
            let mut left = 1_000_000;
            let patterns = Variable::new(&["a+", "b+", "a+"].into());
            assert_eq!(Program::compile(source).unwrap().evaluate(&[("self", &patterns)], &mut left), Ok(true.into()));
            1_000_000 - left
        };
        let computed = "self.all(pattern, 'ab'.matches(pattern))";
        let first = cost(computed);
        assert_eq!(cost(computed), first);
        assert_eq!(first / cost::PATTERN_COST as u64, 2);
        assert_eq!(cost("'ab'.find('b?') == ''") / cost::PATTERN_COST as u64, 0);
    }

    #[test]
    fn what_cannot_run_does_not_compile() {
        let nested = format!("{}1{}", "[".repeat(500), "]".repeat(500));
        let chained = ["1"; 2000].join(" + ");
        for source in ["1 +", "self.frobnicate()", "Thing{a: 1}", &nested, &chained] {
            assert!(Program::compile(source).is_err(), "{source}");
        }
    }
}
