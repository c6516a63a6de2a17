import ast
import random
import sysconfig
from pathlib import Path

import pytest
from support import MARKED, UNMARKED, in_class

from provenance.errors import UnusableSourceError
from provenance.scoring.passage import with_context
from provenance.source.files import MAX_SOURCE_BYTES, read_spans, text_spans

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
    return [(span.name, span.start_line, span.end_line) for span in text_spans(text)]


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


def test_a_function_leaves_out_those_nested_in_it():
    fetch = text_spans(SAMPLE)[1]
    assert "retry" not in fetch.text
    assert "size = 2" in fetch.text
    assert fetch.text[: fetch.excerpt.signature_length] == "async def fetch[T](url: T) -> T:"
    assert fetch.text[: fetch.excerpt.head_length].endswith('"""Fetch it."""')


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
        assert span.excerpt._replace(above="\n") == alone.excerpt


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
    assert all(spans[node.lineno].end_line >= node.end_lineno for node in nodes)


def test_no_line_is_in_two_spans_however_the_file_is_mangled():
    chance = random.Random(1)
    for _ in range(300):
        text = SAMPLE + in_class(UNMARKED)
        for _ in range(chance.randint(1, 4)):
            cut = chance.randrange(len(text))
            filler = chance.choice(["", "(", '"""', "\n", "def ", "\\\n", "\n@", "'", "\n  "])
            text = text[:cut] + filler + text[cut + chance.randrange(12) :]
        spans = text_spans(text)
        lines = [line for span in spans for part in span.lines for line in part]
        assert len(lines) == len(set(lines)), text
        assert all(span.text for span in spans), text


def test_fingerprint_survives_renaming_and_indenting_but_not_editing():
    def fingerprint(text):
        return text_spans(text)[-1].fingerprint

    assert fingerprint(in_class(UNMARKED.replace("add_tax", "taxed"))) == fingerprint(UNMARKED)
    assert fingerprint(UNMARKED.replace("500", "501")) != fingerprint(UNMARKED)


def test_context_is_bounded_and_a_short_one_is_for_indented_code_alone():
    _, top, _, method = (
        s.excerpt for s in text_spans("x = 1\n" * 500 + UNMARKED + in_class(UNMARKED))
    )
    assert len(top.above) == len(with_context(top, 224).above) == 1280
    assert with_context(top, 32).above == "\n"
    assert with_context(method, 32).above == method.above[-256:]
    assert method.above.endswith("\nclass Shop:\n    ")
    assert with_context(method, 0).above == "\n    "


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
