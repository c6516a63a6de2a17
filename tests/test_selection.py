"""Options and settings that choose what is examined, and what the exit status says."""

import pytest
from support import MARKED, OTHER_MARKED, UNMARKED, comments, function, run, write


def paths(report):
    return sorted(found["path"] for found in report["functions"])


def files(*names):
    return {name: function("f", comments(5, name)) for name in names}


def test_patterns_are_gitignores_and_apply_to_check_scan_and_the_hook(repo, profile, report):
    patterns = 'include = ["/src", "*.pyi"]\nexclude = ["*_pb2.py", "!keep_pb2.py", "src/old/"]\n'
    write(profile, patterns + profile.read_text())
    kept = ["lib/a.pyi", "src/a.py", "src/keep_pb2.py"]
    repo.stage(files(*kept, "lib/src/a.py", "src/a_pb2.py", "src/old/a.py"))
    assert "left out 3 files" in run("provenance-hook").stdout
    repo.commit({})
    assert (
        paths(report("check"))
        == paths(report("scan"))
        == paths(report("scan", "-C", "src"))
        == kept
    )
    assert paths(report("check", "src/old", "src/a_pb2.py")) == ["src/a_pb2.py"]


def test_generated_and_vendored_files_are_left_out_as_the_base_says(repo, report):
    attributes = "made.py linguist-generated\nlib/** linguist-vendored=true\n"
    attributes += "lib/ours.py -linguist-vendored\n"
    repo.commit({".gitattributes": attributes, **files("made.py", "lib/a.py", "lib/ours.py")})
    assert paths(report("check")) == paths(report("scan")) == ["lib/ours.py"]
    repo.commit({".gitattributes": "* linguist-generated\n", **files("new.py")})
    assert paths(report("scan", "HEAD~..")) == ["new.py"]


def test_since(repo, report, cli, monkeypatch):
    for name, date in (("old.py", "2024-05-31T23:00"), ("new.py", "2024-06-01T00:01")):
        monkeypatch.setenv("GIT_COMMITTER_DATE", f"{date}:00")
        repo.commit(files(name))
    assert paths(report("scan", "--since=2024-06-01")) == ["new.py"]
    assert paths(report("scan", "--since=30 years ago")) == ["new.py", "old.py"]
    for nonsense in ("lsat tuesdy", "2024-13-45"):
        assert "is not a date" in cli("scan", "--since", nonsense).stderr


def test_exit_zero_hides_no_error(profile, cli):
    write("a.py", MARKED)
    assert [cli("check", path, "--exit-zero").returncode for path in ("a.py", "b.py")] == [0, 2]


def test_stale_and_new_ignore_comments_are_listed_and_an_audit_disregards_them(repo, cli, report):
    repo.commit(
        {"a.py": f"# provenance: ignore why\n{UNMARKED}", "b.py": f"# provenance: ignore\n{MARKED}"}
    )
    assert cli("check").stdout.startswith("a.py:2:5: stale ignore comment on add_tax (why)\n\n")
    repo.commit({"c.py": f"# provenance: ignore mine\n{OTHER_MARKED}"})
    assert "c.py:2:5: newly ignored restock_report (mine)" in cli("scan", "HEAD~..").stdout
    for command in ("check", "scan"):
        assert report(command, "--no-ignores")["summary"]["watermarked"] == 2


def test_a_comment_that_a_range_puts_on_an_old_function_is_listed(repo, report):
    repo.commit({"a.py": MARKED})
    repo.commit({"a.py": f"# provenance: ignore later\n{MARKED}"})
    [ignored] = report("scan", "HEAD~..")["summary"]["ignored"]
    assert (ignored["name"], ignored["new"], ignored["stale"]) == ("apply_discount", True, False)


@pytest.mark.parametrize(
    ("typed", "offered"), [("cal", "calibrate"), ("scan --format sa", "sarif"), ("check a", "a.py")]
)
def test_bash_completion(cli, typed, offered):
    write("a.py", "")
    script = cli("completion", "bash").stdout + (
        f"\nCOMP_WORDS=(provenance {typed}); COMP_CWORD={len(typed.split())}; "
        '_shtab_provenance; echo "${COMPREPLY[@]}"'
    )
    assert run("bash", "-c", script).stdout.split() == [offered]
