"""Where functions and classes begin and end, whether or not the file parses."""

import re
from collections.abc import Iterator
from typing import NamedTuple

import tree_sitter_python
from tree_sitter import Language, Node, Parser

from provenance.errors import UnusableSourceError

MAX_NESTING = 200
"""Twice what Python itself compiles."""

_PYTHON = Language(tree_sitter_python.language())
_DEFINITIONS = frozenset({"function_definition", "class_definition"})
_CONTAINERS = _DEFINITIONS | {
    "module", "block", "decorated_definition", "if_statement", "elif_clause", "else_clause",
    "for_statement", "while_statement", "try_statement", "except_clause", "finally_clause",
    "with_statement", "match_statement", "case_clause",
}  # fmt: skip
_HEADER = re.compile(r"[ \t\f]*(?:(class)|(?:async\s+)?def)\s+(\w+)")
_ENDS_NO_BLOCK = re.compile(rb"\s*(?:[#)\]}]|$)|([<=>|])\1{6}")
STRING_OR_COMMENT = re.compile(rb"""#.*|('''|\"\"\")(?s:\\.|(?!\1).)*+\1|(['"])(?:\\.|(?!\2).)*+""")


class Definition(NamedTuple):
    """Rows count from 0 and ends are inclusive."""

    row: int
    end_row: int
    name: str
    is_class: bool
    decorator_row: int
    signature_end_row: int
    docstring_end_row: int
    """The signature's last row, where there is no docstring."""


def find_definitions(source: bytes) -> list[Definition]:
    """Every function and class, in the order of their first lines."""
    root = _parse(source)
    parsed = {found.row: found for found in map(_describe, _intact_definitions(root))}
    return sorted((_repair(parsed, source) if root.has_error else parsed).values())


def sound_definitions(source: bytes) -> list[Definition] | None:
    """None unless all of it parses."""
    root = _parse(source)
    if root.has_error:
        return None
    return sorted(
        {found.row: found for found in map(_describe, _intact_definitions(root))}.values()
    )


def _parse(source: bytes) -> Node:
    if source.count(b"\n") > MAX_NESTING:
        _check_nesting(source.split(b"\n"))
    return Parser(_PYTHON).parse(source).root_node


def _indent(line: bytes) -> int:
    return len(line) - len(line.lstrip())


def _check_nesting(lines: list[bytes]) -> None:
    # tree-sitter's indentation stack has a fixed size, so this must come before parsing.
    levels = [0]
    for indent in (_indent(line) for line in lines if line.strip()):
        while levels[-1] > indent:
            levels.pop()
        if levels[-1] < indent:
            levels.append(indent)
            if len(levels) > MAX_NESTING + 1:
                raise UnusableSourceError(f"indented deeper than the limit of {MAX_NESTING} levels")


def _intact_definitions(root: Node) -> Iterator[Node]:
    waiting = [root]
    while waiting:
        node = waiting.pop()
        if node.type in _DEFINITIONS and not node.has_error:
            yield node
        waiting.extend(child for child in node.named_children if child.type in _CONTAINERS)


def _describe(node: Node) -> Definition:
    name, parent = node.child_by_field_name("name"), node.parent
    first = parent if parent and parent.type == "decorated_definition" else node
    signature_end = next(child for child in node.children if child.type == ":").end_point.row
    docstring = _docstring(node)
    return Definition(
        row=node.start_point.row,
        end_row=node.end_point.row,
        name=((name and name.text) or b"").decode(),
        is_class=node.type == "class_definition",
        decorator_row=first.start_point.row,
        signature_end_row=signature_end,
        docstring_end_row=docstring.end_point.row if docstring else signature_end,
    )


def _docstring(definition: Node) -> Node | None:
    body = definition.child_by_field_name("body")
    first = body.named_child(0) if body and body.named_child_count else None
    if first and first.type == "expression_statement" and first.children[0].type == "string":
        return first
    return None


def _repair(parsed: dict[int, Definition], source: bytes) -> dict[int, Definition]:
    """Bound by indentation what the parser lost.

    One open bracket makes tree-sitter swallow every function below it, and a merge
    marker makes it end a function early.
    """
    repaired, lines = {}, source.split(b"\n")
    for row, end_row, header in _indented_blocks(source, lines):
        found = parsed.get(row)
        if found is None or found.end_row < end_row:
            found = _parse_alone(lines, row, end_row) or Definition(
                row, end_row, header[2], bool(header[1]), row, row, row
            )
        first = min(found.decorator_row, row)
        while first and lines[first - 1].lstrip().startswith(b"@"):
            first -= 1
        repaired[row] = found._replace(decorator_row=first)
    return repaired


def _indented_blocks(source: bytes, lines: list[bytes]) -> Iterator[tuple[int, int, re.Match[str]]]:
    """First row, last row and header of each block that opens with `def` or `class`."""
    without_strings = STRING_OR_COMMENT.sub(
        lambda text: b"#" if text[0][:1] == b"#" else b"'" + b"\n)" * text[0].count(b"\n"), source
    ).split(b"\n")
    open_blocks: list[tuple[int, re.Match[str]]] = []
    last_row = 0
    for row, line in enumerate([*without_strings, b"end"]):
        if not _ENDS_NO_BLOCK.match(line):
            while open_blocks and _indent(lines[open_blocks[-1][0]]) >= _indent(line):
                start, header = open_blocks.pop()
                yield start, last_row, header
            if opened := _HEADER.match(line.decode()):
                open_blocks.append((row, opened))
        if line.strip() not in (b"", b"#"):
            last_row = row


def _parse_alone(lines: list[bytes], row: int, end_row: int) -> Definition | None:
    root = Parser(_PYTHON).parse(b"\n".join(lines[row : end_row + 1]) + b"\n").root_node
    node = next(_intact_definitions(root), None)
    if node is None or node.start_point.row:
        return None
    found = _describe(node)
    return found._replace(
        row=row,
        end_row=end_row,
        decorator_row=row,
        signature_end_row=row + found.signature_end_row,
        docstring_end_row=row + found.docstring_end_row,
    )
