"""What people do to code after it is generated. Each edit takes and gives source that parses."""

import ast
import difflib
import functools
import inspect
import io
import keyword
import math
import re
import string
import subprocess
import sys
import textwrap
import tokenize
from collections.abc import Callable, Iterable
from random import Random

from provenance.errors import ProvenanceError
from provenance.evaluation.programs import parses

_SIMPLE = (ast.Assign, ast.AugAssign, ast.Return, ast.Expr)
_REWRITTEN_SHARE, _MOST_REWRITTEN = 0.2, 3
_DELETED_SHARE = 0.3
_LONG_FUNCTIONS = (difflib.context_diff, difflib.unified_diff, inspect.getcallargs)
_OTHER_LINES = (
    "log.debug('step %s of %s', position, len(entries))",
    "totals[label] = totals.get(label, 0) + weight",
    "cleaned = [part.strip() for part in parts if part]",
    "limit = min(limit, settings.maximum - offset)",
    "pending.append((started, finished))",
)


def rename(share: float, source: str, chance: Random) -> str:
    """The BIWD paper's attack: variables get random names of two to five letters."""
    nodes = [node for node in ast.walk(ast.parse(source)) if isinstance(node, ast.Name | ast.arg)]
    uses = [(node, node.id if isinstance(node, ast.Name) else node.arg) for node in nodes]
    bound = {name for node, name in uses if not isinstance(getattr(node, "ctx", None), ast.Load)}
    taken, names = {name for _, name in uses} | set(keyword.kwlist), {}
    for old in chance.sample(sorted(bound), math.ceil(share * len(bound))):
        while (
            new := "".join(chance.choices(string.ascii_lowercase, k=chance.randint(2, 5)))
        ) in taken:
            pass
        names[old] = new
        taken.add(new)
    changes = ((node, len(name.encode()), names[name]) for node, name in uses if name in names)
    return _spliced(
        source, ((node.lineno, node.col_offset, size, new) for node, size, new in changes)
    )


def reformat(source: str, _: Random) -> str:
    command = [sys.executable, "-P", "-m", "ruff", "format", "--isolated", "--no-cache", "-"]
    result = subprocess.run(command, input=source, capture_output=True, encoding="utf-8")
    if "No module named" in result.stderr:
        raise ProvenanceError("the format edit needs ruff. Run: pip install ruff")
    return result.stdout or source


def strip_comments(source: str, _: Random) -> str:
    """And docstrings, unless one is all that a body has."""
    lines: list[str | None] = list(source.split("\n"))
    for token in tokenize.generate_tokens(io.StringIO(source).readline):
        if token.type == tokenize.COMMENT:
            row, column = token.start
            lines[row - 1] = token.line[:column].rstrip() or None
    for node in ast.walk(ast.parse(source)):
        if isinstance(node, ast.FunctionDef) and ast.get_docstring(node) and len(node.body) > 1:
            for row in range(node.body[0].lineno - 1, node.body[1].lineno - 1):
                lines[row] = None
    return "\n".join(line for line in lines if line is not None)


def paste_into_class(source: str, _: Random) -> str:
    methods = re.sub(r"(?m)^(def \w+\()(\))?", lambda it: f"{it[1]}self{it[2] or ', '}", source)
    return "class Tools:\n" + textwrap.indent(methods.lstrip("\n"), "    ")


def indent_by_two(source: str, _: Random) -> str:
    return re.sub(r"(?m)^(?: {4})+", lambda spaces: " " * (len(spaces[0]) // 2), source)


def rewrite_lines(source: str, chance: Random) -> str:
    """A fifth of the one-line statements, from one to three, give way to unrelated ones."""
    functions = (node for node in ast.walk(ast.parse(source)) if isinstance(node, ast.FunctionDef))
    found = {
        node.lineno: (node.lineno, node.col_offset, (node.end_col_offset or 0) - node.col_offset)
        for function in functions
        for node in ast.walk(function)
        if isinstance(node, _SIMPLE) and node.lineno == node.end_lineno
    }
    count = min(math.ceil(_REWRITTEN_SHARE * len(found)), _MOST_REWRITTEN)
    pairs = zip(
        chance.sample(sorted(found), count), chance.sample(_OTHER_LINES, count), strict=True
    )
    return _spliced(source, ((*found[line], new) for line, new in pairs))


def delete_words(source: str, chance: Random) -> str:
    """Each word is deleted by chance, unless the code would then not parse."""
    for word in reversed(list(re.finditer(r"(?<=\S) \w+|\w+ ?", source))):
        shorter = source[: word.start()] + source[word.end() :]
        if chance.random() < _DELETED_SHARE and parses(shorter):
            source = shorter
    return source


def paste_into_function(source: str, chance: Random) -> str:
    """The last function's body goes into the middle of a long one from Python's own library."""
    functions = [node for node in ast.parse(source).body if isinstance(node, ast.FunctionDef)]
    if not functions or (own := functions[-1]).body[0].lineno == own.lineno:
        return source
    lines = source.split("\n")[own.lineno - 1 : own.end_lineno]
    signature = next(at for at, line in enumerate(lines) if line.split("#")[0].rstrip()[-1:] == ":")
    host = inspect.getsource(chance.choice(_LONG_FUNCTIONS))
    [parsed] = (node for node in ast.parse(host).body if isinstance(node, ast.FunctionDef))
    around, at = host.split("\n"), chance.choice(parsed.body[1:]).lineno - 1
    pasted = "\n".join(around[:at] + lines[signature + 1 :] + around[at:])
    return pasted if parses(pasted) else source


def _spliced(source: str, changes: Iterable[tuple[int, int, int, str]]) -> str:
    """Each change is a line from 1, an offset and a size in bytes, and the new text."""
    lines = source.encode().split(b"\n")
    for line, start, size, new in sorted(changes, reverse=True):
        lines[line - 1] = lines[line - 1][:start] + new.encode() + lines[line - 1][start + size :]
    return b"\n".join(lines).decode()


EDITS: dict[str, Callable[[str, Random], str]] = {
    "none": lambda source, _: source,
    "rename-half": functools.partial(rename, 0.5),
    "rename-all": functools.partial(rename, 1),
    "format": reformat,
    "strip": strip_comments,
    "class": paste_into_class,
    "two-spaces": indent_by_two,
    "rewrite": rewrite_lines,
    "delete": delete_words,
    "span": paste_into_function,
}
