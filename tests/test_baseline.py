import json
from pathlib import Path

import pytest
from support import (
    MARKED,
    OTHER_MARKED,
    UNMARKED,
    comments,
    faint_functions,
    function,
    in_class,
    run,
    write,
)

FILE = Path("provenance-baseline.json")
USE = f"--baseline={FILE}"
# As version 1 was first written. Every later release must go on accepting this function with it.
STORED = """{
  "version": 1,
  "entries": [
    {"fingerprint": "ee419ee81d983e21bf9660e98627b77d", "path": "a.py", "name": "double"}
  ]
}
"""


def names():
    return sorted(entry["name"] for entry in json.loads(FILE.read_text())["entries"])


def test_a_stored_baseline_still_matches_however_it_was_saved(profile, report):
    write("a.py", "def double(number):\n    return 2 * number\n")
    for text in (STORED, "\ufeff" + STORED.replace("\n", "\r\n")):
        write(FILE, text)
        assert report("check", USE)["summary"]["baselined"] == 1


def test_it_survives_squashing_moving_and_indenting_and_hides_nothing_new(repo, cli, report):
    repo.commit({"a.py": f"{UNMARKED}\n{MARKED}"})
    assert cli("baseline").returncode == 0
    assert names() == ["apply_discount"]
    repo.commit({"a.py": None, "moved/b.py": in_class(MARKED)}, "--amend")
    assert [cli(command, USE).returncode for command in ("check", "scan")] == [0, 0]
    assert cli("check", USE, "--no-ignores").returncode == 1
    repo.commit({"c.py": OTHER_MARKED})
    result = report("scan", USE)
    assert [found["name"] for found in result["functions"]] == ["restock_report"]
    assert (result["summary"]["baselined"], result["summary"]["stale_baseline"]) == (1, [])


def test_pools_and_past_versions_are_accepted_too(repo, cli):
    repo.commit({"gone.py": MARKED})
    repo.commit({"gone.py": None, "faint.py": "\n".join(faint_functions(8))})
    cli("baseline")
    assert [cli(command, USE).returncode for command in ("check", "scan")] == [0, 1]
    cli("baseline", "--history")
    assert cli("scan", USE).returncode == 0
    entries = json.loads(FILE.read_text())["entries"]
    assert entries == sorted(entries, key=lambda entry: entry["fingerprint"])


def test_stale_entries_are_reported_and_dropped_only_where_we_looked(repo, cli, report):
    repo.commit({"one/a.py": MARKED, "two/b.py": OTHER_MARKED})
    cli("baseline")
    repo.commit({"one/a.py": UNMARKED})
    assert "one/a.py: stale baseline entry apply_discount" in cli("check", USE).stdout
    assert report("check", "two", USE)["summary"]["stale_baseline"] == []
    assert report("scan", "HEAD..HEAD", USE)["summary"]["stale_baseline"][0]["path"] == "one/a.py"
    cli("baseline", "one")
    assert names() == ["restock_report"]


def test_code_that_is_skipped_for_now_keeps_its_entry(repo, cli):
    write("a.py", MARKED)
    cli("baseline")
    write("a.py", MARKED.encode() + b"# \xff")
    cli("baseline")
    assert names() == ["apply_discount"]


def test_the_hook_reads_it_and_never_writes_it(repo, cli):
    write("a.py", MARKED)
    cli("baseline")
    saved = FILE.read_bytes()
    repo.stage({})
    assert run("provenance-hook", "--block", USE).returncode == 0
    repo.stage({"b.py": OTHER_MARKED})
    assert (run("provenance-hook", "--block", USE).returncode, FILE.read_bytes()) == (1, saved)


@pytest.mark.parametrize(
    ("text", "phrase"),
    [
        ("<<<<<<< HEAD\n" + STORED, "is not a baseline"),
        (STORED.replace(": 1,", ": 2,"), "format version 2"),
        (STORED.replace('t": "', 't": "z'), "damaged fingerprint"),
        ("[]", "is not a baseline"),
    ],
)
def test_a_bad_one_is_an_error_and_is_not_written_over(profile, cli, text, phrase):
    write(FILE, text)
    for words in (["check", USE, "--exit-zero"], ["baseline"]):
        result = cli(*words)
        assert (result.returncode, phrase in result.stderr, FILE.read_text()) == (2, True, text)


def test_code_that_was_not_looked_for_keeps_its_entry(repo, cli):
    repo.commit({"gone.py": function("gone", comments(8, 3))})
    repo.commit({"gone.py": None, "shop/a.py": MARKED, "tools/b.py": OTHER_MARKED, "lib/c.py": ""})
    cli("baseline", "--history")
    everything = ["apply_discount", "gone", "restock_report"]
    assert (cli("baseline").returncode, names()) == (0, everything)
    repo.commit({"tools/b.py": "", "lib/c.py": OTHER_MARKED})
    assert (cli("baseline", "tools").returncode, names()) == (0, everything)
    repo.git("sparse-checkout", "set", "lib")
    assert (cli("baseline").returncode, names()) == (0, everything)


def test_it_survives_a_formatter_but_no_other_edit(repo, cli):
    code = "    rate = (items.price( 'net', u'tax' ) + .5 + 1. + 0XAB + 1E+3)\n"
    repo.commit({"a.py": function("f", code + comments(8, 1))})
    cli("baseline")
    assert "1 file reformatted" in run("ruff", "format", "--no-cache", "--line-length=20").stdout
    assert (cli("check", USE).returncode, "stale" in cli("check", USE).stdout) == (0, False)
    write("a.py", Path("a.py").read_text().replace("+", "-", 1))
    assert cli("check", USE).returncode == 1
