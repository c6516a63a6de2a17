"""Finding the marked part: lines of a function, lines of a diff, and functions together."""

import json
import keyword
import random
import textwrap

import numpy as np
import pytest
from support import (
    MARKED,
    UNMARKED,
    by_name,
    comments,
    faint_functions,
    function,
    run,
    scheme,
    write,
    write_profile,
)

from provenance.models.tokenizer import load_tokenizer

pytestmark = pytest.mark.usefixtures("profile")
FREE_LINES = comments(3, "free", marked=0)


def test_ten_marked_lines_in_a_long_function_are_found_and_named(report, cli):
    body = comments(60, 1, marked=0) + comments(10, 2) + comments(50, 3, marked=0)
    write("a.py", function("long", body))
    [found] = report("check")["functions"]
    assert found["verdict"] == "watermarked"
    assert found["marked_lines"] == pytest.approx([62, 71], abs=4)
    assert "strongest in lines" in cli("check").stdout


def test_a_marked_body_under_a_long_docstring(report):
    docstring = f'    """\n{comments(12, 1, marked=0).replace("#", "")}    """\n'
    write("a.py", function("documented", docstring + comments(4, 2)))
    [found] = report("check")["functions"]
    assert (found["verdict"], found["marked_lines"][0] >= 15) == ("watermarked", True)


def test_the_mark_survives_a_formatter(report):
    source = MARKED.replace("(items)", "( items,rate = 'a' )").replace("\n    ", "\n  ")
    write("a.py", source)
    assert "1 file reformatted" in run("ruff", "format", "--no-cache", "a.py").stdout
    assert report("check")["summary"]["watermarked"] == 1


def test_a_nested_function_is_reported_once(report):
    inner = textwrap.indent(MARKED, "    ")
    write("a.py", function("outer", inner) + function("other", comments(40, 5, 0) + inner))
    flagged = [it["name"] for it in report("check")["functions"] if it["verdict"] == "watermarked"]
    assert [name.partition(".")[0] for name in flagged] == ["outer", "other"]


def short_lines(model_files, line_break):
    """Lines so short that every keyed value depends on how the break before it was spelled."""
    tokenizer, keyed, chance = load_tokenizer(model_files), scheme("vllm"), random.Random(0)
    names = [
        id
        for id in range(300, 9000)
        if (text := tokenizer.decode([id]))[0] == " "
        and text[1:].isalpha()
        and not keyword.iskeyword(text[1:])
    ]
    text = "def short(items):"
    for _ in range(40):
        text += f"{line_break}   "
        ids = np.array([chance.sample(names, 8)])
        values = keyed.keyed_values(np.array([tokenizer.encode(text).ids[-4:]]), ids)
        text += tokenizer.decode([ids[0, values.argmax()]])
    return f"{text}{line_break}    return items{line_break}"


@pytest.mark.parametrize(
    ("line_break", "save", "spelling"),
    [
        ("\n", lambda text: text, "as-is"),
        ("\n", lambda text: "class A:\n" + textwrap.indent(text, "    "), "re-indented"),
        ("\n", lambda text: text.replace("    ", "\t"), "re-indented"),
        ("\n", lambda text: text.replace("    ", "  "), "re-indented"),
        ("\\n", lambda text: json.loads(f'"{text}"'), "json-escaped"),
    ],
)
def test_the_mark_is_found_in_the_spelling_it_was_written_in(
    report, model_files, line_break, save, spelling
):
    write_profile(".", generator="vllm")
    write("a.py", save(short_lines(model_files, line_break)))
    [found] = report("check")["functions"]
    assert (found["spelling"], found["p_value"] < 1e-8) == (spelling, True)


@pytest.mark.parametrize("added", ["    print(items)\n", FREE_LINES])
def test_a_persons_edit_to_a_marked_function_is_not_credited_as_generated(repo, report, added):
    repo.commit({"a.py": MARKED})
    repo.stage({"a.py": MARKED.replace("    return", f"{added}    return")})
    assert run("provenance-hook", "--block").returncode == 0
    repo.commit({})
    [found] = report("scan", "HEAD~..")["functions"]
    assert found["verdict"] == "not-detected"
    assert found["p_value"] < 1e-8 < 0.01 < found["added_p_value"]


def test_a_generated_edit_to_a_persons_function_is_found(repo, report, cli):
    before, after = comments(40, 1, marked=0), comments(40, 2, marked=0)
    repo.commit({"a.py": function("long", before + after)})
    repo.stage({"a.py": function("long", before + comments(3, 3) + after)})
    assert run("provenance-hook", "--block").returncode == 1
    commit = repo.commit({})
    [found] = report("scan")["functions"]
    assert (found["commit"], found["verdict"]) == (commit, "watermarked")
    assert found["marked_lines"] == [42, 44]
    assert found["added_p_value"] < found["p_value"] / 10
    assert "watermarked long (added lines: p = " in cli("scan").stdout


def test_faint_functions_of_one_commit_are_certain_together(repo, report, cli):
    repo.commit({"old.py": UNMARKED})
    files = {f"{number}.py": text for number, text in enumerate(faint_functions(8))}
    repo.stage(files)
    assert "the staged changes: watermarked, 8 functions" in run("provenance-hook").stdout
    commit = repo.commit({})
    result = report("scan")
    [pool] = result["commits"]
    assert (pool["commit"], pool["verdict"], pool["explained"]) == (commit, "watermarked", False)
    assert [member["path"] for member in pool["functions"]] == list(files)
    assert (result["summary"]["watermarked"], result["files"]) == (0, [])
    assert result["summary"]["expected_by_chance"] == pytest.approx(0.001 * 10)
    text = cli("scan")
    assert (text.returncode, f"commit {commit[:10]}: watermarked" in text.stdout) == (1, True)


def test_a_file_pools_its_functions_and_counts_shared_text_once(report):
    faint = faint_functions(8)
    write("varied.py", "\n".join(faint))
    write("copies.py", "\n".join(faint[0].replace("faint", f"copy{n}") for n in range(8)))
    result = report("check")
    pools = {pool["path"]: pool["verdict"] for pool in result["files"]}
    assert pools == {"varied.py": "watermarked", "copies.py": "not-detected"}
    assert by_name(result)["faint_0_0"]["verdict"] == "not-detected"


def test_a_pool_that_one_function_explains_is_not_listed_for_people(cli, report):
    write("a.py", f"{UNMARKED}\n{MARKED}")
    assert [pool["explained"] for pool in report("check")["files"]] == [True]
    assert "together" not in cli("check").stdout
