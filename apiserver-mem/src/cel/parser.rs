//! From the words of an expression to its tree.

use super::lexer::{Mistake, Token, tokens};
use super::syntax::{Expr, Item, Macro, Sort, op};
use super::value::Value;
use super::{DEEPEST, VARIABLES, library};
use crate::{Str, format_str};

/// Clients write the expressions, so this and `DEEPEST` bound the time and the stack that one can take.
const MOST_NODES: usize = 5_000;
/// From those that bind least to those that bind most.
const OPERATORS: [&[(&str, &str)]; 5] = [
    &[("||", op::OR)],
    &[("&&", op::AND)],
    &[
        ("==", op::EQUALS),
        ("!=", op::NOT_EQUALS),
        ("<", op::LESS),
        ("<=", op::LESS_EQUALS),
        (">", op::GREATER),
        (">=", op::GREATER_EQUALS),
        ("in", op::IN),
    ],
    &[("+", op::ADD), ("-", op::SUBTRACT)],
    &[("*", op::MULTIPLY), ("/", op::DIVIDE), ("%", op::MODULO)],
];
/// Each with the fewest and the most variables that it takes, and whether it takes a filter.
const MACROS: [(&str, Sort, usize, usize, bool); 12] = [
    ("all", Sort::All, 1, 2, false),
    ("exists", Sort::Exists, 1, 2, false),
    ("existsOne", Sort::ExistsOne, 1, 2, false),
    ("exists_one", Sort::ExistsOne, 1, 2, false),
    ("filter", Sort::Filter, 1, 1, false),
    ("map", Sort::ToList, 1, 1, true),
    ("optFlatMap", Sort::OptFlatMap, 1, 1, false),
    ("optMap", Sort::OptMap, 1, 1, false),
    ("sortBy", Sort::Ordered, 1, 1, false),
    ("transformList", Sort::ToList, 2, 2, true),
    ("transformMap", Sort::ToMap, 2, 2, true),
    ("transformMapEntry", Sort::ToEntries, 2, 2, true),
];
/// What follows one of these and a dot is part of the name.
const PREFIXES: [&str; 3] = [VARIABLES, "google", "google.protobuf"];
/// How a rule spells the characters of a field's name that CEL does not allow.
const ESCAPES: [(&str, &str); 4] = [("__dot__", "."), ("__dash__", "-"), ("__slash__", "/"), ("__underscores__", "__")];

struct Parser<'a> {
    tokens: Vec<(Token<'a>, usize)>,
    next: usize,
    depth: u16,
    nodes: usize,
    /// The variables of the macros around this place.
    bound: Vec<Str>,
}

type Parsed<T = Expr> = Result<T, Mistake>;

pub(super) fn parse(source: &str) -> Result<Expr, String> {
    let parse = || {
        let mut parser = Parser { tokens: tokens(source)?, next: 0, depth: 0, nodes: 0, bound: Vec::new() };
        let expression = parser.expression()?;
        if matches!(parser.peek(0), Token::End) {
            Ok(expression)
        } else {
            Err(parser.expected("an operator or the end"))
        }
    };
    match parse() {
        // A chain of operators or fields grows deep with no recursion here.
        Ok(expression) if expression.is_deeper_than(DEEPEST) => Err(too_deep()),
        Ok(expression) => Ok(expression),
        Err((why, at)) => Err(format!("{why} (at character {})", source[..at].chars().count() + 1)),
    }
}

fn too_deep() -> String {
    format!("the expression is more than {DEEPEST} levels deep")
}

/// The real name of a field as a rule spells it.
fn unescaped(field: &str) -> Str {
    let name = ESCAPES.iter().fold(field.to_owned(), |name, (escape, text)| name.replace(escape, text));
    // A field that is named as one of CEL's keywords is spelled like `__namespace__`.
    let keyword = name.strip_prefix("__").and_then(|name| name.strip_suffix("__")).filter(|_| name == field);
    keyword.unwrap_or(&name).into()
}

impl<'a> Parser<'a> {
    fn peek(&self, ahead: usize) -> &Token<'a> {
        &self.tokens[(self.next + ahead).min(self.tokens.len() - 1)].0
    }

    fn mistake(&self, why: String) -> Mistake {
        (why, self.tokens[self.next].1)
    }

    fn expected(&self, what: &str) -> Mistake {
        self.mistake(format!("Syntax error: expected {what}"))
    }

    fn is_at(&self, symbol: &str) -> bool {
        matches!(self.peek(0), Token::Symbol(next) if *next == symbol)
    }

    fn skip(&mut self, symbol: &str) -> bool {
        let is_there = self.is_at(symbol);
        self.next += usize::from(is_there);
        is_there
    }

    fn expect(&mut self, symbol: &str) -> Parsed<()> {
        if self.skip(symbol) { Ok(()) } else { Err(self.expected(&format!("'{symbol}'"))) }
    }

    fn word(&mut self) -> Parsed<&'a str> {
        let Token::Word(word) = *self.peek(0) else { return Err(self.expected("a name")) };
        self.next += 1;
        Ok(word)
    }

    fn count_node(&mut self) -> Parsed<()> {
        self.nodes += 1;
        if self.nodes > MOST_NODES {
            Err(self.mistake(format!("the expression has more than {MOST_NODES} parts")))
        } else {
            Ok(())
        }
    }

    fn expression(&mut self) -> Parsed {
        self.depth += 1;
        if self.depth > DEEPEST {
            return Err(self.mistake(too_deep()));
        }
        let mut expression = self.binary(0)?;
        if self.skip("?") {
            let if_true = self.binary(0)?;
            self.expect(":")?;
            expression = Expr::call(op::CONDITIONAL, [expression, if_true, self.expression()?]);
        }
        self.depth -= 1;
        Ok(expression)
    }

    /// Takes the operators of this level and of those that bind more.
    fn binary(&mut self, lowest: usize) -> Parsed {
        let mut left = self.unary()?;
        loop {
            let at = |level: usize| Some((level, OPERATORS[level].iter().find(|(symbol, _)| self.is_at(symbol))?.1));
            let Some((level, operator)) = (lowest..OPERATORS.len()).find_map(at) else { return Ok(left) };
            self.next += 1;
            let right = self.binary(level + 1)?;
            match &mut left {
                Expr::Call(name, operands) if *name == operator && [op::AND, op::OR].contains(&operator) => {
                    operands.push(right)
                }
                _ => left = Expr::call(operator, [left, right]),
            }
        }
    }

    fn unary(&mut self) -> Parsed {
        let mut operators = Vec::new();
        while self.is_at("!") || self.is_at("-") && !matches!(self.peek(1), Token::Digits(_)) {
            operators.push(if self.is_at("!") { op::NOT } else { op::NEGATE });
            self.count_node()?;
            self.next += 1;
        }
        let mut operand = self.primary()?;
        while self.is_at(".") || self.is_at("[") {
            self.count_node()?;
            operand = if self.skip(".") { self.member(operand)? } else { self.index(operand)? };
        }
        Ok(operators.into_iter().rev().fold(operand, |operand, operator| Expr::call(operator, [operand])))
    }

    fn index(&mut self, operand: Expr) -> Parsed {
        self.expect("[")?;
        let operator = if self.skip("?") { op::OPTIONAL_INDEX } else { op::INDEX };
        let index = self.expression()?;
        self.expect("]").map(|()| Expr::call(operator, [operand, index]))
    }

    /// What follows a dot.
    fn member(&mut self, operand: Expr) -> Parsed {
        if self.skip("?") {
            return Ok(Expr::call(op::OPTIONAL_INDEX, [operand, Expr::Literal(Value::Text(unescaped(self.word()?)))]));
        }
        let name = self.word()?;
        let prefix = match &operand {
            Expr::Name(prefix) if !self.bound.contains(prefix) => prefix.as_str(),
            _ => "",
        };
        let qualified = format_str!("{prefix}.{name}");
        if !self.skip("(") {
            return Ok(if PREFIXES.contains(&prefix) {
                Expr::Name(qualified)
            } else {
                Expr::Select(operand.into(), unescaped(name))
            });
        }
        if library::has_function(&qualified) {
            return Ok(Expr::Call(qualified, self.arguments()?));
        }
        if qualified == "cel.bind" {
            return self.rest_of_binding();
        }
        if let Some((_, sort, fewest, most, takes_filter)) = MACROS.into_iter().find(|it| it.0 == name) {
            return self.rest_of_macro(operand, sort, fewest..=most, takes_filter);
        }
        let mut operands = self.arguments()?;
        operands.insert(0, operand);
        Ok(Expr::Call(name.into(), operands))
    }

    /// `cel.bind(name, value, body)`.
    fn rest_of_binding(&mut self) -> Parsed {
        let variables = vec![Str::from(self.word()?)];
        self.expect(",")?;
        let target = Expr::List(vec![Item { value: self.expression()?, is_optional: false }]);
        self.expect(",")?;
        self.bound.extend(variables.clone());
        let body = self.expression()?;
        self.bound.pop();
        let mapped = Expr::Macro(Box::new(Macro { sort: Sort::Bound, target, variables, filter: None, body }));
        self.expect(")").map(|()| Expr::Call(op::INDEX.into(), vec![mapped, Expr::Literal(Value::Int(0))]))
    }

    fn rest_of_macro(
        &mut self,
        target: Expr,
        sort: Sort,
        counts: std::ops::RangeInclusive<usize>,
        takes_filter: bool,
    ) -> Parsed {
        let mut variables = Vec::new();
        while variables.len() < *counts.start()
            || variables.len() < *counts.end()
                && matches!((self.peek(0), self.peek(1)), (Token::Word(_), Token::Symbol(",")))
        {
            variables.push(Str::from(self.word()?));
            self.expect(",")?;
        }
        self.bound.extend(variables.clone());
        let (mut filter, mut body) = (None, self.expression()?);
        if takes_filter && self.skip(",") {
            filter = Some(std::mem::replace(&mut body, self.expression()?));
        }
        self.bound.truncate(self.bound.len() - variables.len());
        self.expect(")").map(|()| Expr::Macro(Box::new(Macro { sort, target, variables, filter, body })))
    }

    fn arguments(&mut self) -> Parsed<Vec<Expr>> {
        let mut arguments = Vec::new();
        while !self.skip(")") {
            if !arguments.is_empty() {
                self.expect(",")?;
            }
            arguments.push(self.expression()?);
        }
        Ok(arguments)
    }

    /// Of a list, or with `:` between each key and its value, of a map.
    fn items(&mut self, end: &str) -> Parsed<Vec<Item>> {
        let mut items = Vec::new();
        while !self.skip(end) {
            let is_optional = self.skip("?");
            if end == "}" {
                items.push(Item { value: self.expression()?, is_optional: false });
                self.expect(":")?;
            }
            items.push(Item { value: self.expression()?, is_optional });
            if !self.is_at(end) {
                self.expect(",")?;
            }
        }
        Ok(items)
    }

    fn primary(&mut self) -> Parsed {
        self.count_node()?;
        let sign = if self.skip("-") { -1 } else { 1 };
        let literal = match self.peek(0) {
            Token::Literal(value) => value.clone(),
            Token::Digits(digits) => Value::Int(
                (i128::from(*digits) * sign).try_into().map_err(|_| self.mistake("this number is too large".into()))?,
            ),
            _ => return self.compound(),
        };
        self.next += 1;
        Ok(Expr::Literal(literal))
    }

    fn compound(&mut self) -> Parsed {
        if self.skip("(") {
            let inner = self.expression()?;
            return self.expect(")").map(|()| inner);
        } else if self.skip("[") {
            return self.items("]").map(Expr::List);
        } else if self.skip("{") {
            return self.items("}").map(Expr::Map);
        }
        // A dot before a name says that it is in no package, as none is here.
        self.skip(".");
        let name = self.word().map_err(|_| self.expected("a value"))?;
        if self.is_at("{") {
            // No message types are declared, so there is none to construct.
            return Err(self.mistake(format!("undeclared reference to '{name}'")));
        } else if !self.skip("(") {
            return Ok(Expr::Name(name.into()));
        }
        let mut arguments = self.arguments()?;
        match (name, arguments.pop_if(|_| name == "has")) {
            ("has", Some(Expr::Select(operand, field))) if arguments.is_empty() => Ok(Expr::Has(operand, field)),
            // Every variable of a policy is there.
            ("has", Some(Expr::Name(name))) if name.contains('.') => Ok(Expr::Literal(Value::Bool(true))),
            ("has", _) => Err(self.mistake("invalid argument to has() macro".into())),
            _ => Ok(Expr::Call(name.into(), arguments)),
        }
    }
}
