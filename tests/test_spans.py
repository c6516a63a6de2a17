import ast
import io
import random
import sysconfig
import tokenize
from pathlib import Path

import pytest
from support import MARKED, UNMARKED, in_class

from provenance.errors import UnusableSourceError
from provenance.source.definitions import parse_definitions
from provenance.source.files import MAX_SOURCE_BYTES, read_spans, text_spans
from provenance.source.indentation import definitions_by_indentation

SAMPLE = '''\
import os

@decorate(1)
async def fetch[T](url: T) -> T:
    """Fetch it."""
    def retry():
        return 1
    class Local:
        size = 2
        def grow(self):
            pass
    return f"{url["a"]}"

class Cart:
    tax = 2

    def итог(self):
\t    return "🙂\u2028"
\f
if os.name:
    def last(): pass
'''


def places(text):
    return [(span.name, span.start_line, span.lines[-1]) for span in text_spans(text)]


def test_finds_functions_methods_nested_functions_and_the_code_between():
    assert places(SAMPLE) == [
        ("<module>", 1, 1),
        ("fetch", 4, 12),
        ("fetch.retry", 6, 7),
        ("fetch.grow", 10, 11),
        ("Cart.<body>", 14, 15),
        ("Cart.итог", 17, 18),
        ("<module>", 20, 20),
        ("last", 21, 21),
    ]


def test_a_function_holds_those_nested_in_it_unless_they_are_ignored():
    _, fetch, retry, *_ = text_spans(SAMPLE)
    assert retry.text in fetch.text
    assert (retry.is_nested, fetch.is_nested) == (True, False)
    assert (fetch.excerpt.signature_lines, fetch.excerpt.head_lines) == (1, 2)
    ignoring = SAMPLE.replace("retry():", "retry():  # provenance: ignore")
    assert text_spans(ignoring)[1].excerpt.counted == "++  +++++"


@pytest.mark.parametrize("module", ["argparse", "dataclasses", "enum", "typing"])
def test_parsing_in_pieces_gives_what_parsing_whole_does(module, monkeypatch):
    text = Path(sysconfig.get_path("stdlib"), f"{module}.py").read_text("utf-8")

    def described():
        return [(it.name, it.lines, it.excerpt, it.fingerprint) for it in text_spans(text)]

    in_pieces = described()
    monkeypatch.setattr("provenance.source.pieces._cuts", lambda source: [("", source, "")])
    assert in_pieces == described()


@pytest.mark.parametrize(
    "damaged",
    [
        "def broken(x):\n    y = call(1,\n    return y\n",
        "def broken(x\n    return 1\n",
        "def broken():\n    if x\n        y = [1\n",
        "def broken():\n    text = 'open\n    return text\n",
        "def broken():\n<<<<<<< HEAD\n    return 1\n=======\n    return 2\n>>>>>>> other\n",
    ],
)
def test_damage_in_one_function_leaves_its_neighbours_whole(damaged):
    before, broken, after = text_spans(f"{UNMARKED}\n{damaged}\n{MARKED}")
    assert broken.text == damaged.strip()
    for span, clean in ((before, UNMARKED), (after, MARKED)):
        [alone] = text_spans(clean)
        assert span.excerpt._replace(above="\n", near=1) == alone.excerpt


def test_a_def_inside_a_string_is_no_function_in_a_damaged_file():
    text = 'def outer():\n    return """\ndef fake():\n    pass\n"""\n\nx = (\n'
    assert places(text) == [("outer", 1, 5), ("<module>", 7, 7)]


@pytest.mark.parametrize("module", ["argparse", "dataclasses", "asyncio/tasks"])
@pytest.mark.parametrize("damage", ["", "\nx = (\n"])
def test_agrees_with_python_on_real_modules(module, damage):
    text = Path(sysconfig.get_path("stdlib"), f"{module}.py").read_text("utf-8")
    kinds = ast.FunctionDef | ast.AsyncFunctionDef
    nodes = [node for node in ast.walk(ast.parse(text)) if isinstance(node, kinds)]
    spans = {span.start_line: span for span in text_spans(text + damage) if span.is_function}
    assert {line: span.own_name for line, span in spans.items()} == {
        n.lineno: n.name for n in nodes
    }
    assert all(spans[node.lineno].lines[-1] >= node.end_lineno for node in nodes)


def relaid(text, chance):
    """The same program, with line breaks and comments put wherever Python allows them."""
    lines, depth, places = text.split("\n"), 0, []
    for token in tokenize.generate_tokens(io.StringIO(text).readline):
        if token.type == tokenize.OP:
            depth += (token.string in "([{") - (token.string in ")]}")
        if token.type == tokenize.NEWLINE:
            places.append((token.start, ["\n# def no():", "\n\f", "\n" + " " * 20 + "# ("]))
        elif token.type == tokenize.OP and depth:
            places.append((token.end, ["\n", "\n ", "  # ')\n\t", "\n\n# class No:\n"]))
        elif token.string in ("=", "def", "return", "and"):
            places.append((token.end, [" \\\n", " \\\n  "]))
    for (row, column), fillers in sorted(
        chance.sample(places, len(places) // 20 + 1), reverse=True
    ):
        line = lines[row - 1]
        lines[row - 1] = line[:column] + chance.choice(fillers) + line[column:]
    return "\n".join(lines)


@pytest.mark.parametrize("seed", range(4))
def test_agrees_with_python_however_valid_code_is_laid_out(seed):
    chance, compared = random.Random(seed), 0
    paths = sorted(Path(sysconfig.get_path("stdlib")).glob("*.py"))
    for path in chance.sample([it for it in paths if 500 < it.stat().st_size < 40_000], 25):
        text = relaid(path.read_text("utf-8"), chance)
        try:
            tree = ast.parse(text)
        except SyntaxError:  # A filler landed in an f-string, or after a bare `return`.
            continue
        compared += 1
        nodes = (
            it for it in ast.walk(tree) if isinstance(it, ast.FunctionDef | ast.AsyncFunctionDef)
        )
        lines = text.split("\n")

        def last_code(span, lines=lines):
            return max(n for n in span.lines if lines[n - 1].strip()[:1] not in ("", "#"))

        functions = (span for span in text_spans(text) if span.is_function)
        assert {(it.own_name, it.start_line, last_code(it)) for it in functions} == {
            (it.name, it.lineno, it.end_lineno) for it in nodes
        }, path
    assert compared >= 12


@pytest.mark.parametrize("module", ["argparse", "dataclasses", "enum", "typing", "tarfile"])
def test_indentation_gives_what_tree_sitter_does(module):
    """Or a function's fingerprint would depend on the size of its file."""
    text = Path(sysconfig.get_path("stdlib"), f"{module}.py").read_text("utf-8")
    assert definitions_by_indentation(text) == (parse_definitions(text), True)


def test_no_line_is_in_two_outer_spans_however_the_file_is_mangled():
    chance = random.Random(1)
    for _ in range(300):
        text = SAMPLE + in_class(UNMARKED)
        for _ in range(chance.randint(1, 4)):
            cut = chance.randrange(len(text))
            filler = chance.choice(["", "(", '"""', "\n", "def ", "\\\n", "\n@", "'", "\n  "])
            text = text[:cut] + filler + text[cut + chance.randrange(12) :]
        spans = text_spans(text)
        lines = [line for span in spans if not span.is_nested for line in span.lines]
        assert len(lines) == len(set(lines)), text
        assert all(span.text for span in spans), text


def test_fingerprint_survives_renaming_and_indenting_but_not_editing():
    def fingerprint(text):
        return text_spans(text)[-1].fingerprint

    assert fingerprint(in_class(UNMARKED.replace("add_tax", "taxed"))) == fingerprint(UNMARKED)
    assert fingerprint(UNMARKED.replace("500", "501")) != fingerprint(UNMARKED)


def test_context_is_bounded():
    *_, method = text_spans("x = 1\n" * 500 + in_class(UNMARKED))
    assert 700 <= len(method.excerpt.above) <= 2400
    assert 100 <= method.excerpt.near <= 900
    assert method.excerpt.above.endswith("\nclass Shop:\n    ")


@pytest.mark.parametrize(
    ("content", "reason"),
    [
        (b"x = 1\n" * (MAX_SOURCE_BYTES // 6 + 1), "larger than the limit"),
        (b"".join(b" " * n + b"if x:\n" for n in range(1500)), "indented deeper"),
        (b"x = '\xff'\n", "cannot be decoded"),
        (b"# coding: nonesuch\n", "cannot be decoded"),
        (b"# coding: hex\n", "cannot be decoded"),
        ("x = 1".encode("utf-16-le"), "NUL"),
    ],
    ids=range(6),
)
def test_refuses_what_it_cannot_examine(content, reason):
    with pytest.raises(UnusableSourceError, match=reason):
        read_spans("a.py", content)


def test_deep_brackets_are_no_trouble():
    assert places("def f():\n    return " + "(" * 5000 + ")" * 5000) == [("f", 1, 2)]
