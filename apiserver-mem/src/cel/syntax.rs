//! An expression as a tree.

use super::value::Value;
use crate::Str;

/// Operators are calls, by CEL's own names for them, which its messages show.
pub(super) mod op {
    pub(in crate::cel) const ADD: &str = "_+_";
    pub(in crate::cel) const AND: &str = "_&&_";
    pub(in crate::cel) const CONDITIONAL: &str = "_?_:_";
    pub(in crate::cel) const DIVIDE: &str = "_/_";
    pub(in crate::cel) const EQUALS: &str = "_==_";
    pub(in crate::cel) const GREATER: &str = "_>_";
    pub(in crate::cel) const GREATER_EQUALS: &str = "_>=_";
    pub(in crate::cel) const IN: &str = "@in";
    pub(in crate::cel) const INDEX: &str = "_[_]";
    pub(in crate::cel) const LESS: &str = "_<_";
    pub(in crate::cel) const LESS_EQUALS: &str = "_<=_";
    pub(in crate::cel) const MODULO: &str = "_%_";
    pub(in crate::cel) const MULTIPLY: &str = "_*_";
    pub(in crate::cel) const NEGATE: &str = "-_";
    pub(in crate::cel) const NOT: &str = "!_";
    pub(in crate::cel) const NOT_EQUALS: &str = "_!=_";
    /// A field that is read as `a.?b` is such an index too.
    pub(in crate::cel) const OPTIONAL_INDEX: &str = "_[?_]";
    pub(in crate::cel) const OR: &str = "_||_";
    pub(in crate::cel) const SUBTRACT: &str = "_-_";
}

pub(super) enum Expr {
    Literal(Value),
    Name(Str),
    Select(Box<Expr>, Str),
    /// `has(a.b)`.
    Has(Box<Expr>, Str),
    List(Vec<Item>),
    /// Each key is followed by its value.
    Map(Vec<Item>),
    /// The target of a method is its first operand. `&&` and `||` take any number.
    Call(Str, Vec<Expr>),
    Macro(Box<Macro>),
}

pub(super) struct Item {
    pub(super) value: Expr,
    /// Whether it is an optional, which adds nothing if it is empty.
    pub(super) is_optional: bool,
}

/// A call such as `all`, which binds variables.
pub(super) struct Macro {
    pub(super) sort: Sort,
    pub(super) target: Expr,
    /// One, or an index or key and then a value.
    pub(super) variables: Vec<Str>,
    pub(super) filter: Option<Expr>,
    pub(super) body: Expr,
}

#[derive(Clone, Copy, PartialEq)]
pub(super) enum Sort {
    All,
    Exists,
    ExistsOne,
    Filter,
    /// `map` and `transformList`.
    ToList,
    /// `cel.bind`, as a `map` over a list of one.
    Bound,
    ToMap,
    ToEntries,
    /// `sortBy`.
    Ordered,
    OptMap,
    OptFlatMap,
}

impl Expr {
    pub(super) fn call(function: &'static str, operands: impl Into<Vec<Expr>>) -> Expr {
        Expr::Call(Str::new_static(function), operands.into())
    }

    /// The expressions directly inside it.
    pub(super) fn parts(&self) -> Vec<&Expr> {
        match self {
            Expr::Literal(_) | Expr::Name(_) => Vec::new(),
            Expr::Select(operand, _) | Expr::Has(operand, _) => vec![operand],
            Expr::List(items) | Expr::Map(items) => items.iter().map(|item| &item.value).collect(),
            Expr::Call(_, operands) => operands.iter().collect(),
            Expr::Macro(call) => [&call.target, &call.body].into_iter().chain(&call.filter).collect(),
        }
    }

    /// It and all within it.
    pub(super) fn all(&self) -> Vec<&Expr> {
        let mut all = vec![self];
        let mut next = 0;
        while let Some(expression) = all.get(next) {
            all.extend(expression.parts());
            next += 1;
        }
        all
    }

    pub(super) fn is_deeper_than(&self, levels: u16) -> bool {
        levels == 0 || self.parts().into_iter().any(|part| part.is_deeper_than(levels - 1))
    }

    pub(super) fn literal_text(&self) -> Option<&Str> {
        if let Expr::Literal(Value::Text(text)) = self { Some(text) } else { None }
    }
}
