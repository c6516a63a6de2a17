"""Where functions and classes begin and end, according to tree-sitter."""

from collections.abc import Iterator
from typing import NamedTuple

import tree_sitter_python
from tree_sitter import Language, Node, Parser

LONGEST_PARSED = 2**14
"""tree-sitter takes quadratic time on runs of comments, and up to 400 bytes a character."""

_PYTHON = Language(tree_sitter_python.language())
_DEFINITIONS = frozenset({"function_definition", "class_definition"})
_CONTAINERS = _DEFINITIONS | {
    "module", "block", "decorated_definition", "if_statement", "elif_clause", "else_clause",
    "for_statement", "while_statement", "try_statement", "except_clause", "finally_clause",
    "with_statement", "match_statement", "case_clause",
}  # fmt: skip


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


def parse_definitions(source: str) -> list[Definition] | None:
    """Every function and class, in the order of their first lines. None unless all of it parses."""
    root = Parser(_PYTHON).parse(source.encode()).root_node
    if root.has_error:
        return None
    return sorted({found.row: found for found in map(_describe, _definitions(root))}.values())


def _definitions(root: Node) -> Iterator[Node]:
    waiting = [root]
    while waiting:
        node = waiting.pop()
        if node.type in _DEFINITIONS:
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
