import json
import os
from pathlib import Path

import pytest
from support import (
    MARKED,
    MODEL,
    RESTOCK,
    UNMARKED,
    GitRepository,
    by_name,
    in_class,
    run,
    write,
    write_profile,
)

pytestmark = pytest.mark.usefixtures("profile")
ACCENTED = in_class(UNMARKED.replace("office", "café"))


def paths(report):
    return [function["path"] for function in report["functions"]]


def test_text_names_the_place_the_function_and_the_evidence(cli):
    write("shop.py", f"{UNMARKED}\n\n{MARKED}\n\ndef tiny(): pass\n")
    result = cli("check")
    finding, _, examined, skipped, share, _, rule, *advice = result.stdout.splitlines()
    assert finding.startswith("shop.py:9:5: watermarked apply_discount (p = ")
    assert examined == (
        "Examined 3 functions in 1 file: 1 watermarked, 0 possible, 1 not detected, 1 too short."
    )
    assert skipped == "Skipped 0 files. Expected by chance: 0.003 flags at p <= 0.001."
    assert share.startswith("The assistant's share of the 17 lines examined is about ")
    assert " ".join(advice).startswith("A flag says that some of this code came from")
    assert rule.startswith("In this run of 3 tests, watermarked means p <= 0.0001, and ")
    assert (result.returncode, result.stderr) == (1, "")


def test_json_lists_flags_unless_asked_for_all(cli, report):
    write("shop.py", f"{MARKED}\n\ndef tiny(): pass\n")
    flagged = json.loads(cli("check", "--format", "json").stdout)
    [found] = flagged["functions"]
    assert found.pop("p_value") < 1e-4 < found.pop("score") < found.pop("tokens")
    assert len(found.pop("fingerprint")) == 32
    assert found == {
        "path": "shop.py",
        "name": "apply_discount",
        "start_line": 1,
        "end_line": MARKED.count("\n"),
        "verdict": "watermarked",
        "watermark": "assistant",
        "marked_lines": [1, MARKED.count("\n")],
        "spelling": "as-is",
        "screened": False,
    }
    assert {"functions": 2, "watermarked": 1, "possible": 0}.items() <= flagged["summary"].items()
    tiny = by_name(report("check"))["tiny"]
    assert (tiny["verdict"], tiny["p_value"]) == ("too-short", 1)


def test_another_key_finds_nothing(cli, monkeypatch):
    write("shop.py", MARKED)
    assert cli("check").returncode == 1
    monkeypatch.setenv("PROVENANCE_KEY", "987654321")
    assert cli("check").returncode == 0


@pytest.mark.parametrize("copied", [slice(None), slice(0, 8)])
def test_a_copy_above_a_function_does_not_hide_its_mark(report, copied):
    write_profile(".", scorer=MODEL, temperature=0.5)
    copy = "\n".join(RESTOCK.replace("restock_report", "older").split("\n")[copied])
    write("alone.py", RESTOCK)
    write("below.py", f"{copy}\n\n\n{RESTOCK}")
    alone, _, below = report("check")["functions"]
    assert (below["name"], below["verdict"]) == ("restock_report", "watermarked")
    assert below["p_value"] == pytest.approx(4 * alone["p_value"], rel=0.1, abs=0)


def test_a_file_gives_one_result_however_it_was_saved(report, tiny_model):
    write_profile(".", scorer=str(tiny_model))
    variants = {
        "lf.py": ACCENTED,
        "crlf.py": ACCENTED.replace("\n", "\r\n"),
        "cr.py": ACCENTED.replace("\n", "\r"),
        "bom.py": "\ufeff" + ACCENTED,
        "unended.py": ACCENTED.rstrip(),
        "latin.py": f"# -*- coding: latin-1 -*-\n{ACCENTED}".encode("latin-1"),
        "latin_cr.py": f"# coding: cp1252\n\n{ACCENTED}".replace("\n", "\r").encode("cp1252"),
        "script": f"#!/usr/bin/env python3\n{ACCENTED}",
        "stub.pyi": ACCENTED,
        "window.pyw": ACCENTED,
        "book.ipynb": json.dumps(
            {
                "cells": [
                    {"cell_type": "markdown", "source": [MARKED]},
                    {"cell_type": "code", "source": ACCENTED.splitlines(keepends=True)},
                ]
            }
        ),
    }
    for name, content in variants.items():
        write(name, content)
    functions = report("check", "--no-cache")["functions"]
    assert [function["path"] for function in functions] == sorted(variants)
    assert len({(function["p_value"], function["tokens"]) for function in functions}) == 1
    assert functions[1]["cell"] == 2


def test_special_tokens_are_ordinary_text(report):
    write("a.py", "def f():\n    return '<|endoftext|>'\n\ndef g():\n    return 'x'\n")
    found = by_name(report("check"))
    assert found["f"]["tokens"] >= found["g"]["tokens"] + 4


@pytest.mark.parametrize("with_model", [False, True])
def test_a_repeated_line_or_a_table_raises_no_alarm(report, monkeypatch, tiny_model, with_model):
    write_profile(".", scorer=str(tiny_model) if with_model else "none")
    write("a.py", "def f():\n" + "    out.add(x)\n" * 500)
    write(
        "b.py", "TABLE = [\n" + "".join(f"    ({n}, 0x{n * 7:04X}),\n" for n in range(200)) + "]\n"
    )
    for key in (11, 12, 13):
        monkeypatch.setenv("PROVENANCE_KEY", str(key * 1000003))
        assert [found["p_value"] > 0.001 for found in report("check")["functions"]] == [True] * 2


def test_files_that_cannot_be_examined_are_listed_and_the_rest_go_on(report):
    write("bad.py", b"x = '\xff'")
    write("book.ipynb", "{")
    write("notes.txt", MARKED)
    write("Makefile", "all:\n")
    write("good.py", MARKED)
    write("env/pyvenv.cfg", "")
    write("env/lib/a.py", MARKED)
    Path("link.py").symlink_to("good.py")
    result = report("check", ".", "notes.txt", "good.py")
    assert paths(result) == ["good.py"]
    skipped = [item["path"] for item in result["summary"]["skipped"]]
    assert skipped == ["bad.py", "book.ipynb", "env", "link.py", "notes.txt"]


@pytest.mark.parametrize("in_repository", [False, True])
def test_gitignore_is_honoured_except_for_what_is_named(report, in_repository):
    if in_repository:
        GitRepository(".")
    write(".gitignore", "build/\n")
    write("src/.gitignore", "made.py\n")
    for name in ("src/kept.py", "src/made.py", "build/a.py", "nested/b.py"):
        write(name, UNMARKED)
    GitRepository("nested")
    assert paths(report("check")) == ["nested/b.py", "src/kept.py"]
    assert paths(report("check", "build", "src/made.py")) == ["build/a.py", "src/made.py"]


def test_standard_input():
    result = run("provenance", "check", "-", input=MARKED)
    assert result.stdout.startswith("-:1:5: watermarked apply_discount")


def test_names_cannot_steer_the_terminal_or_a_ci_runner(cli):
    write("::error::\x1b[2J\n[bold]\u202e.py", MARKED)
    write(os.fsdecode(b"caf\xe9.py"), MARKED)
    first, second, *_ = cli("check").stdout.splitlines()
    assert first.startswith(r"./::error::\x1b[2J\n[bold]\u202e.py:1:5:")
    assert second.startswith(r"caf\udce9.py:1:5:")


def test_the_p_value_pays_for_each_profile_and_stream(report, profile):
    write("shop.py", MARKED)
    [alone] = report("check")["functions"]
    write_profile(".", generator="transformers", gamma=0.5)
    [two_streams] = report("check")["functions"]
    assert two_streams["p_value"] == pytest.approx(2 * alone["p_value"], abs=0)
    other = write_profile(".", name="other", gamma=0.25, vocabulary_size=50000).read_text()
    profile.write_text(other + write_profile(".").read_text())
    [two_profiles] = report("check")["functions"]
    assert two_profiles["p_value"] == pytest.approx(2 * alone["p_value"], abs=0)
    assert two_profiles["watermark"] == "assistant"


def test_a_project_cannot_shadow_our_imports():
    for name in ("provenance/__init__.py", "torch.py", "numpy.py"):
        write(name, "raise SystemExit('shadowed')")
    assert run("provenance", "check").returncode == 0


def test_profiles_with_one_scorer_share_its_pass(report, profile, tiny_model, monkeypatch):
    from provenance.models.runner import ModelRunner

    write("shop.py", MARKED)
    texts = [
        write_profile(".", name=name, generator=name, scorer=str(tiny_model)).read_text()
        for name in ("vllm", "kgw", "dipmark")
    ]
    profile.write_text("".join(texts))
    passes, predict = [], ModelRunner.predict
    monkeypatch.setattr(ModelRunner, "predict", lambda *given: passes.append(1) or predict(*given))
    [found] = report("check")["functions"]
    assert (found["watermark"], found["verdict"], len(passes)) == ("kgw", "watermarked", 1)
