#!/usr/bin/env python3
"""Fails if folders of a crate import each other in a circle, and shows the imports that close it.

A folder counts with all that is below it, and so is compared with its siblings. At the top of a crate a single file counts
as a folder too. A name is followed through any re-export to where it is defined. Tests may import anything.
"""

import graphlib
import sys
from collections.abc import Iterator
from dataclasses import dataclass, field
from itertools import pairwise
from pathlib import Path

import tree_sitter_rust
from tree_sitter import Language, Node, Parser

PARSER = Parser(Language(tree_sitter_rust.language()))
PATHS = {"scoped_identifier", "scoped_type_identifier"}
RustPath = tuple[str, ...]


@dataclass(eq=False)
class Module:
    file: Path
    name: str
    parent: "Module | None"
    children: "dict[str, Module]" = field(default_factory=dict)
    defined: set[str] = field(default_factory=set)
    # What each `use` brings into scope. Those that end in `*` are kept apart.
    used: dict[str, RustPath] = field(default_factory=dict)
    globs: list[RustPath] = field(default_factory=list)
    # Every path that is written in it, with its line.
    mentions: list[tuple[RustPath, int]] = field(default_factory=list)

    def lineage(self) -> "list[Module]":
        return [*self.parent.lineage(), self] if self.parent else [self]

    def walk(self) -> "Iterator[Module]":
        yield self
        for child in self.children.values():
            yield from child.walk()

    def counts_as_folder(self) -> bool:
        return bool(self.children) or len(self.lineage()) == 2


def text(node: Node | None) -> str:
    return node.text.decode() if node and node.text else ""


def segments(node: Node | None) -> RustPath:
    return tuple(part.strip() for part in text(node).split("::") if part)


def uses(node: Node, prefix: RustPath = ()) -> Iterator[tuple[str, RustPath]]:
    """The name and the path of each leaf of a `use`."""
    if node.type == "scoped_use_list":
        yield from uses(node.named_children[-1], prefix + segments(node.child_by_field_name("path")))
    elif node.type == "use_list":
        for item in node.named_children:
            yield from uses(item, prefix)
    elif node.type == "use_as_clause":
        yield text(node.child_by_field_name("alias")), prefix + segments(node.child_by_field_name("path"))
    else:
        path = prefix if prefix and node.type == "self" else prefix + segments(node)
        yield path[-1], path


def read(file: Path, name: str, parent: Module | None) -> Module:
    module = Module(file, name, parent)
    for item in PARSER.parse(file.read_bytes()).root_node.named_children:
        item_name = text(item.child_by_field_name("name"))
        if item.type == "mod_item" and item_name == "tests":
            continue
        if item.type == "mod_item" and not item.child_by_field_name("body"):
            folder = file.parent if file.stem in ("lib", "main", "mod") else file.with_suffix("")
            flat = folder / f"{item_name}.rs"
            module.children[item_name] = read(
                flat if flat.exists() else folder / item_name / "mod.rs", item_name, module
            )
        else:
            module.defined.add(item_name)
            note_paths(item, module)
    return module


def note_paths(node: Node, module: Module) -> None:
    line = node.start_point.row + 1
    if node.type == "use_declaration":
        for name, path in uses(node.named_children[-1]):
            if name == "*":
                module.globs.append(path[:-1])
            else:
                module.used[name] = path
            module.mentions.append((path[:-1] if name == "*" else path, line))
    elif node.type in PATHS:
        module.mentions.append((segments(node), line))
    else:
        for child in node.named_children:
            note_paths(child, module)


def home_of(path: RustPath, module: Module, seen: frozenset[tuple[Module, str]] = frozenset()) -> Module | None:
    """The module that defines what a path names, unless that is in another crate or is made by a macro."""
    if not path:
        return module
    first, rest = path[0], path[1:]
    if (module, first) in seen:
        return None
    seen |= {(module, first)}
    inner = {"crate": module.lineage()[0], "self": module, "super": module.parent}.get(
        first, module.children.get(first)
    )
    if inner:
        return home_of(rest, inner, seen) or inner
    if first in module.defined:
        return module
    if first in module.used:
        return home_of(module.used[first] + rest, module, seen)
    sources = (home_of(glob, module, seen) for glob in module.globs)
    return next(filter(None, (home_of(path, source, seen) for source in sources if source)), None)


def circles(root: Module) -> Iterator[list[str]]:
    """For each circle, one import for each of its sides."""
    imports: dict[Module, dict[Module, str]] = {}
    for module in root.walk():
        for path, line in module.mentions:
            home = home_of(path, module) or module
            apart = next(((a, b) for a, b in zip(module.lineage(), home.lineage(), strict=False) if a is not b), None)
            if apart and all(side.counts_as_folder() for side in apart):
                where = f"{module.file}:{line}: {apart[0].name} imports {'::'.join(path)} from {apart[1].name}"
                imports.setdefault(apart[0], {}).setdefault(apart[1], where)
    while True:
        try:
            graphlib.TopologicalSorter(imports).prepare()
            return
        except graphlib.CycleError as error:
            yield [imports[importer].pop(imported) for importer, imported in pairwise(reversed(error.args[1]))]


def main() -> None:
    folder = Path(sys.argv[1] if sys.argv[1:] else ".")
    manifests = [it for pattern in ("*/Cargo.toml", "*/*/Cargo.toml") for it in sorted(folder.glob(pattern))]
    roots = [root for it in manifests for name in ("lib.rs", "main.rs") if (root := it.parent / "src" / name).exists()]
    if not roots:
        sys.exit(f"there is no crate in {folder}")
    found = [circle for root in roots for circle in circles(read(root, "crate", None))]
    for circle in found:
        print("\n  ".join(["These imports form a circle:", *circle]))
    print(f"{len(found)} import circles in {len(roots)} crates")
    sys.exit(bool(found))


main()
