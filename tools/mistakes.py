"""Finds the one-line mistakes that could be made in a Rust file, and rewrites it so that any one can be switched on."""

from collections.abc import Iterator
from typing import NamedTuple

import tree_sitter_rust
from tree_sitter import Language, Node, Parser

OPERATORS = {
    "==": ["!="],
    "!=": ["=="],
    "<": [">", "==", "<="],
    ">": ["<", "==", ">="],
    "<=": [">", "<"],
    ">=": ["<", ">"],
    "&&": ["||"],
    "||": ["&&"],
    "+": ["-", "*"],
    "-": ["+"],
    "*": ["+", "/"],
    "/": ["*", "%"],
    "%": ["/", "+"],
    "+=": ["-="],
    "-=": ["+="],
    "|=": ["&="],
    "&=": ["|="],
}
METHODS = {"min": "max", "max": "min", "any": "all", "all": "any", "is_some": "is_none", "is_none": "is_some"}

# Goes into the root of the crate. With nothing planted, it says which mistakes a run could have met.
SWITCH = """
pub(crate) fn planted(number: usize) -> bool {
    use std::sync::atomic::{AtomicBool, Ordering::Relaxed};
    static CHOSEN: std::sync::LazyLock<Option<usize>> =
        std::sync::LazyLock::new(|| std::env::var("PLANTED").ok().map(|it| it.parse().unwrap()));
    static REACHED: [AtomicBool; 1 << 16] = [const { AtomicBool::new(false) }; 1 << 16];
    if CHOSEN.is_none() && !REACHED[number].swap(true, Relaxed) {
        eprintln!("{number}");
    }
    *CHOSEN == Some(number)
}
"""


class Mistake(NamedTuple):
    file: str
    line: int
    column: int
    change: str
    expression: str
    wrong: str

    def __str__(self) -> str:
        return f"{self.file}:{self.line}:{self.column}: {self.change} in `{' '.join(self.expression.split())[:100]}`"


def text(node: Node) -> str:
    return (node.text or b"").decode()


def replaced(node: Node, part: Node, new: str) -> str:
    whole = node.text or b""
    return whole[: part.start_byte - node.start_byte].decode() + new + whole[part.end_byte - node.start_byte :].decode()


def is_condition(node: Node) -> bool:
    """Whether it is the condition of an `if`, a match guard or a part of either, and binds no name."""
    if node.parent is None or not node.is_named or node.is_extra or node.type in ("let_condition", "let_chain"):
        return False
    decides = node.parent.type in ("if_expression", "match_pattern")
    return node.parent.type == "let_chain" or (decides and node.parent.child_by_field_name("condition") == node)


def changes(node: Node) -> Iterator[tuple[Node, str, str]]:
    """Each way to get this expression wrong: where, in words, and as code."""
    if operator := node.child_by_field_name("operator"):
        for other in OPERATORS.get(text(operator), []):
            yield operator, f"`{other}` for `{text(operator)}`", replaced(node, operator, other)
    if node.type == "unary_expression" and text(node.children[0]) == "!":
        yield node, "no `!`", text(node.children[1])
    method = (function := node.child_by_field_name("function")) and function.child_by_field_name("field")
    if method and text(method) in METHODS:
        other = METHODS[text(method)]
        yield method, f"`{other}` for `{text(method)}`", replaced(node, method, other)
    if is_condition(node):
        yield node, "always true", "true"
        yield node, "always false", "false"


def is_left_alone(node: Node) -> bool:
    """A test is no part of a controller, and a constant cannot ask what is planted."""
    before = node.prev_named_sibling
    return node.type in ("const_item", "static_item") or (before is not None and text(before) == "#[cfg(test)]")


def rewrite(file: str, source: bytes, mistakes: list[Mistake], impossible: set[Mistake]) -> str:
    """Adds the file's mistakes to the list. In the result each lies between comments that give its place in it."""

    def visit(node: Node) -> str:
        if is_left_alone(node):
            return text(node)
        parts, end = [], node.start_byte
        for child in node.children:
            parts += [source[end : child.start_byte].decode(), visit(child)]
            end = child.end_byte
        code = "".join(parts) + source[end : node.end_byte].decode()
        for at, change, wrong in changes(node):
            mistake = Mistake(file, at.start_point.row + 1, at.start_point.column + 1, change, text(node), wrong)
            if mistake not in impossible:
                n = len(mistakes)
                code = f"/*<{n}*/(if crate::planted({n}) {{ {wrong} }} else {{ {code} }})/*{n}>*/"
                mistakes.append(mistake)
        return code

    return visit(Parser(Language(tree_sitter_rust.language())).parse(source).root_node)
