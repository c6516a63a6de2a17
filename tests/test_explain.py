import json

import pytest
from support import MARKED, UNMARKED, in_class, write

pytestmark = pytest.mark.usefixtures("profile")


def test_tokens_spell_the_function_and_the_p_value_is_that_of_check(cli, report):
    source = MARKED + "    return '🙂'\n"
    write("a.py", source)
    explained = json.loads(cli("explain", "a.py:apply_discount", "--format", "json").stdout)
    tokens = explained.pop("token_evidence")
    assert [explained] == report("check")["functions"]
    assert "".join(token["text"] for token in tokens) == source.strip()
    assert sum(token["evidence"] for token in tokens) > 10
    assert tokens[-1]["line"] == source.count("\n")


def test_colour_on_a_terminal_and_marks_without(cli, monkeypatch):
    write("a.py", MARKED + "    return '\x1b[2J[red]'\n")
    plain = cli("explain", "a.py:1").stdout
    assert "    1 | def apply_discount(" in plain
    assert "+++" in plain
    assert "\x1b" not in plain
    monkeypatch.setenv("FORCE_COLOR", "1")
    monkeypatch.setenv("TERM", "xterm-256color")
    monkeypatch.delenv("NO_COLOR", raising=False)
    coloured = cli("explain", "a.py:1").stdout
    assert "\x1b[30;48;5;" in coloured
    assert "\x1b[2J" not in coloured


def test_finding_the_function(cli):
    write("a.py", in_class(UNMARKED, "A") + in_class(UNMARKED, "B"))
    assert cli("explain", "a.py:B.add_tax").stdout.startswith("a.py:9:9: not-detected B.add_tax")
    assert "A.add_tax at a.py:2, B.add_tax at a.py:9" in cli("explain", "a.py:add_tax").stderr
    assert "Did you mean 'B.add_tax'?" in cli("explain", "a.py:B.add_tix").stderr
    assert "FILE:FUNCTION" in cli("explain", "b.py").stderr
    assert "too-short A.<body>" in cli("explain", "a.py:1").stdout
