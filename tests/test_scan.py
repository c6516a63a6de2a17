import os
import shutil
import sys
from pathlib import Path

import pytest
from support import (
    KEY,
    MARKED,
    OTHER_MARKED,
    OTHER_UNMARKED,
    UNMARKED,
    GitRepository,
    by_name,
    in_class,
    run,
    write,
)

EDITED = (
    MARKED + "    print('done with', len(items), 'items in', time.time() - started, 'seconds')\n"
)


def origins(report):
    return {name: found["commit"] for name, found in by_name(report).items()}


def test_text_names_the_commit_author_and_date(repo, cli):
    write(".mailmap", "Proper Name <tester@example.invalid>\n")
    commit = repo.commit({"shop.py": MARKED}, "--date=2020-02-03T04:05:06+00:00")
    result = cli("scan")
    assert result.stdout.splitlines()[1] == (
        f"    added in {commit[:10]} by Proper Name on 2020-02-03; still in the tip"
    )
    assert result.returncode == 1


def test_scan_and_check_agree(repo, report):
    repo.commit({"shop.py": f"{UNMARKED}\n{in_class(MARKED)}"})
    scanned, checked = (report(command)["functions"] for command in ("scan", "check"))
    assert len(checked) == 2
    assert all(one.items() <= other.items() for one, other in zip(checked, scanned, strict=True))


def test_a_range_examines_only_what_it_brought_in(repo, report):
    repo.commit({"a.py": UNMARKED, "b.py": OTHER_UNMARKED})
    repo.commit({})
    commit = repo.commit({"a.py": f"{UNMARKED}\n{MARKED}", "copy.py": OTHER_UNMARKED})
    assert origins(report("scan", "HEAD~2..HEAD")) == {"apply_discount": commit}
    assert report("scan", "HEAD..HEAD")["functions"] == []


def test_a_moved_renamed_or_reindented_function_is_not_new(repo, report):
    first = repo.commit({"a.py": MARKED})
    repo.commit({"a.py": None, "b.py": MARKED})
    repo.commit({"b.py": MARKED.replace("apply_discount", "discounted")})
    repo.commit({"b.py": "", "c.py": in_class(MARKED)})
    Path("c.py").chmod(0o755)
    repo.commit({})
    [found] = report("scan")["functions"]
    assert (found["commit"], found["path"], found["versions"]) == (first, "a.py", 1)
    assert (found["tip"]["path"], found["tip"]["name"]) == ("c.py", "Shop.apply_discount")
    assert report("scan", f"{first}..")["functions"] == []


@pytest.mark.parametrize(
    "later",
    [
        {"a.py": EDITED},
        {"a.py": None, "b.py": EDITED},
        {"a.py": EDITED.replace("apply_discount", "discounted")},
    ],
)
def test_later_versions_are_one_finding_that_pays_for_them(repo, report, later):
    first = repo.commit({"a.py": MARKED})
    [alone] = report("scan")["functions"]
    repo.commit(later)
    [found] = report("scan")["functions"]
    assert (found["commit"], found["versions"], found["tip"]["edited"]) == (first, 2, True)
    assert found["p_value"] == pytest.approx(2 * alone["p_value"], abs=0)


def test_a_stub_that_the_assistant_filled_in_is_credited_to_that_commit(repo, report):
    repo.commit({"a.py": "def apply_discount(): pass\n\ndef restock_report(): pass\n"})
    second = repo.commit({"a.py": f"{MARKED}\ndef restock_report(): pass\n"})
    third = repo.commit({"a.py": f"{MARKED}\n{OTHER_MARKED}"})
    result = report("scan")
    assert origins(result) == {"apply_discount": second, "restock_report": third}
    assert {found["change"] for found in result["functions"]} == {"edited"}


def test_a_deleted_function_is_reported_and_a_revert_is_not_new(repo, report):
    first = repo.commit({"a.py": MARKED})
    repo.commit({"a.py": None})
    [found] = report("scan")["functions"]
    assert (found["commit"], found["in_tip"]) == (first, False)
    repo.commit({"b.py": MARKED})
    [found] = report("scan")["functions"]
    assert (found["commit"], found["in_tip"]) == (first, True)


def test_merges_credit_the_branch_unless_the_text_was_written_in_the_merge(repo, report):
    repo.commit({"a.py": "x = 1\n"})
    repo.git("switch", "-c", "side")
    side = repo.commit({"a.py": MARKED})
    repo.git("switch", "main")
    main = repo.commit({"a.py": UNMARKED})
    repo.git("merge", "side", check=False)
    merge = repo.commit({"a.py": f"{MARKED}\n{UNMARKED}\n{OTHER_MARKED}"})
    expected = {"apply_discount": side, "add_tax": main, "restock_report": merge}
    assert origins(report("scan")) == expected


def test_paths_limit_the_report_and_a_function_moved_into_them_keeps_its_origin(repo, report):
    first = repo.commit({"old.py": MARKED, "other.py": UNMARKED})
    second = repo.commit({"old.py": None, "src/new.py": f"{MARKED}\n{OTHER_UNMARKED}"})
    expected = {"apply_discount": first, "reserve": second}
    assert origins(report("scan", "--", "src")) == expected
    assert origins(report("scan", "-C", "src", "HEAD", "--", "new.py")) == expected
    assert len(origins(report("scan", "-C", "src"))) == 3


@pytest.mark.parametrize(
    "name", ["a b.py", "🙂.py", "new\nline.py", ":x.py", os.fsdecode(b"\xff.py")]
)
def test_odd_paths(repo, report, name):
    commit = repo.commit({name: MARKED})
    [found] = report("scan")["functions"]
    assert (found["path"], found["commit"]) == (name, commit)


def test_links_submodules_and_undecodable_files(repo, report):
    GitRepository("module.py").commit({"a.py": OTHER_MARKED})
    Path("link.py").symlink_to("good.py")
    repo.commit({"good.py": MARKED, "bad.py": b"\xff", "big.py": "#" * 3_000_000, "z": "#!/bin/sh"})
    result = report("scan")
    assert list(by_name(result)) == ["apply_discount"]
    assert [item["path"] for item in result["summary"]["skipped"]] == [
        "bad.py",
        "big.py",
        "link.py",
    ]


def test_bare_repositories_worktrees_sha256_and_index_v4(profile, report):
    origin = GitRepository("origin", "--object-format=sha256")
    origin.git("config", "index.version", "4")
    commit = origin.commit({"a.py": MARKED})
    origin.git("clone", "--bare", ".", "../bare")
    origin.git("worktree", "add", "../tree")
    for folder in ("origin", "bare", "tree"):
        assert origins(report("scan", "-C", folder)) == {"apply_discount": commit}
    assert list(by_name(report("check", "origin"))) == ["apply_discount"]


def test_a_shallow_clone_says_so_and_credits_nothing_to_its_boundary(repo, report, cli):
    repo.commit({"a.py": MARKED})
    repo.commit({})
    last = repo.commit({"b.py": OTHER_MARKED})
    repo.git("clone", "--depth=2", repo.folder.as_uri(), "shallow")
    result = report("scan", "-C", "shallow")
    assert origins(result) == {"apply_discount": None, "restock_report": last}
    assert result["summary"]["shallow"]
    assert "git fetch --unshallow" in cli("scan", "-C", "shallow").stdout


def test_a_partial_clone_is_not_fetched_blob_by_blob(repo, cli):
    repo.commit({"a.py": MARKED})
    repo.commit({"a.py": UNMARKED})
    repo.git("config", "uploadpack.allowFilter", "true")
    repo.git("clone", "--filter=blob:none", repo.folder.as_uri(), "partial")
    result = cli("scan", "-C", "partial")
    assert result.returncode == 2
    advice = result.stderr.split("`")[1].split()
    repo.git("-C", "partial", *advice[1:])
    assert cli("scan", "-C", "partial").returncode == 1


def test_a_repository_cannot_make_git_run_its_programs(repo, cli):
    repo.commit({"a.py": MARKED, ".gitattributes": "*.py diff=ours filter=ours\n"})
    write(".git/trap", f"#!{sys.executable}\nopen({str(repo.folder / 'ran')!r}, 'w')\n").chmod(
        0o755
    )
    for setting in ("core.fsmonitor", "diff.external", "diff.ours.textconv", "filter.ours.clean"):
        repo.git("config", setting, repo.folder / ".git/trap")
    assert [cli(command).returncode for command in ("scan", "check")] == [1, 1]
    assert not Path("ran").exists()


def test_an_authors_name_stays_text(repo, cli):
    repo.commit({"a.py": MARKED}, "--author=A\x1b]0;title\x07##[error]B <a@example.invalid>")
    assert r"by A\x1b]0;title\x07#\#[error]B on" in cli("scan").stdout


def test_no_hook_of_a_repository_runs_and_no_child_gets_the_key(repo, cli, monkeypatch):
    repo.commit({"a.py": MARKED, ".gitattributes": "made.py linguist-generated\n"})
    for folder in (".git/hooks", "other"):
        for name in ("post-index-change", "reference-transaction"):
            write(f"{folder}/{name}", f"#!/bin/sh\ntouch {repo.folder}/ran\n").chmod(0o755)
    spy = f'#!/bin/sh\nenv >> {repo.folder}/seen\nexec {shutil.which("git")} "$@"\n'
    write("spy/git", spy).chmod(0o755)
    monkeypatch.setenv("PATH", f"{repo.folder}/spy{os.pathsep}{os.environ['PATH']}")
    monkeypatch.setenv("PROVENANCE_KEY_UNUSED", KEY)
    through_api = "from provenance import api; print(api.load().scan().is_watermarked)"
    for hooks in ("", "[core]\nhooksPath = other\n"):
        write(".git/config", Path(".git/config").read_text() + hooks)
        assert [run("provenance", command).returncode for command in ("scan", "check")] == [1, 1]
        assert run(sys.executable, "-c", through_api).stdout == "True\n"
    assert not Path("ran").exists()
    seen = Path("seen").read_text()
    assert ("PATH=" in seen, KEY in seen) == (True, False)


def test_a_hooks_variables_do_not_apply_to_another_repository(repo, report, monkeypatch):
    repo.commit({"a.py": UNMARKED})
    GitRepository("other").commit({"b.py": MARKED})
    monkeypatch.setenv("GIT_DIR", str(repo.folder / ".git"))
    monkeypatch.setenv("GIT_INDEX_FILE", str(repo.folder / ".git/index"))
    for words in (["scan", "-C", "other"], ["check", "other"]):
        assert list(by_name(report(*words))) == ["apply_discount"]
