import json
from pathlib import Path

import pytest
from support import (
    KEY,
    MARKED,
    OTHER_MARKED,
    UNMARKED,
    comments,
    faint_functions,
    function,
    run,
    write,
)

pytestmark = pytest.mark.usefixtures("profile")
FORMATS = ["text", "json", "html", "sarif", "github", "agent-trace"]


def sarif_run(cli, *words):
    [only] = json.loads(cli(*words, "--format=sarif").stdout)["runs"]
    return only


def region(location):
    place = location["physicalLocation"]
    return place["artifactLocation"]["uri"], *place["region"].values()


@pytest.mark.parametrize("format", FORMATS)
def test_every_format_goes_to_a_file_from_every_command_without_the_key(repo, cli, format):
    options = [f"--format={format}", "--output=report"]
    repo.stage({"a.py": MARKED})
    assert run("provenance-hook", "--block", *options).returncode == 1
    assert "apply_discount" in Path("report").read_text()
    repo.commit({"report": None})
    for command in ("check", "scan"):
        result = cli(command, *options)
        assert (result.returncode, result.stdout, "1 watermarked" in result.stderr) == (1, "", True)
        written = Path("report").read_text()
        assert ("apply_discount" in written, str(KEY) in written) == (True, False)


def test_a_failed_run_leaves_the_earlier_report_and_a_bad_place_is_refused_first(cli):
    write("report", "earlier")
    assert cli("check", "absent.py", "--output=report").returncode == 2
    assert Path("report").read_text() == "earlier"
    assert "cannot write no/report" in cli("check", "absent.py", "--output=no/report").stderr


def test_sarif_points_at_one_changed_line_of_the_tip(repo, cli):
    lines = comments(10, 1, marked=0)
    repo.commit({"a b.py": function("f", lines)})
    edited = function("f", lines + comments(5, 2))
    repo.commit({"a b.py": edited, "gone.py": MARKED})
    repo.commit({"a b.py": f"import os\n\n{edited}", "gone.py": None})
    log = sarif_run(cli, "scan", "HEAD~2..")
    [result] = [it for it in log["results"] if it["ruleId"] == "watermarked"]
    assert [region(it) for it in result["locations"]] == [("a%20b.py", 14, 14)]
    assert [region(it) for it in result["relatedLocations"]] == [("a%20b.py", 3, 19)]
    assert (result["level"], list(result["partialFingerprints"])) == (
        "note",
        ["primaryLocationLineHash"],
    )
    assert log["properties"]["flagsNoLongerInTip"] == 1
    assert result["ruleId"] in [rule["id"] for rule in log["tool"]["driver"]["rules"]]
    assert "security-severity" not in str(log)


def test_sarif_has_paths_from_the_top_lasting_fingerprints_and_nothing_suppressed(repo, cli):
    write("src/a.py", f"{MARKED}\n{MARKED}\n# provenance: ignore\n{OTHER_MARKED}")
    write("src/[link](x).py", b"\xff")
    first = sarif_run(cli, "-C", "src", "check")
    assert [region(it["locations"][0])[0] for it in first["results"]] == ["src/a.py"] * 2
    [notice] = first["invocations"][0]["toolExecutionNotifications"]
    assert notice["message"]["text"].startswith(r"src/\[link\](x).py was skipped")
    write("src/a.py", f"{UNMARKED}\n{MARKED}\n{MARKED}")
    before, after = (
        [it["partialFingerprints"]["primaryLocationLineHash"] for it in log["results"]]
        for log in (first, sarif_run(cli, "check"))
    )
    assert (before, len(set(before))) == (after, 2)


def test_annotations_cannot_be_steered_by_a_name(cli):
    write("a,line=9::x%0A\n::error::##[error]y.py", MARKED)
    annotation, *rest = cli("check", "--format=github").stdout.splitlines()
    assert annotation.startswith(
        r"::notice file=a%2Cline=9%3A%3Ax%250A%0A%3A%3Aerror%3A%3A#\#[error]y.py,line=1,endLine=10,"
    )
    assert not any("::" in line for line in rest)


def test_agent_trace_attributes_lines_of_the_tip_and_never_to_a_human(repo, cli):
    repo.commit({"a.py": f"{UNMARKED}\n{MARKED}", "b.py": OTHER_MARKED})
    repo.commit({"faint.py": "\n".join(faint_functions(8))})
    for count in range(1, 9):
        repo.commit({"grown.py": "\n".join(faint_functions(count, seed=1))})
    tip = repo.commit({"b.py": OTHER_MARKED + "    print(items)\n"})
    printed = cli("scan", "--format=agent-trace").stdout
    trace = json.loads(printed)
    assert (trace["version"], trace["vcs"]["revision"], "human" in printed) == ("0.1.0", tip, False)
    conversations = {file["path"]: file["conversations"] for file in trace["files"]}
    assert conversations["a.py"] == [
        {"contributor": {"type": "ai"}, "ranges": [{"start_line": 8, "end_line": 17}]}
    ]
    assert conversations["b.py"][0]["contributor"] == {"type": "mixed"}
    kinds = {it["kind"] for it in trace["metadata"]["provenance"]["findings"]}
    assert kinds == {"function", "commit", "file"}


def test_no_color_wins(cli, monkeypatch):
    write("a.py", MARKED)
    monkeypatch.setenv("FORCE_COLOR", "1")
    monkeypatch.setenv("TERM", "xterm")
    monkeypatch.delenv("NO_COLOR", raising=False)
    assert "\x1b[" in cli("check").stdout
    monkeypatch.setenv("NO_COLOR", "1")
    assert "\x1b" not in cli("check").stdout


def test_a_pools_annotation_is_on_the_assistants_code_and_comes_once(repo, cli):
    repo.commit({"a.py": "\n".join([UNMARKED, *faint_functions(8)])})
    [notice] = (it for it in cli("scan", "--format=github").stdout.splitlines() if "::" in it)
    assert "9 functions in commit" in notice
    assert int(notice.partition("line=")[2].partition(",")[0]) > UNMARKED.count("\n")
