"""Pull requests, periods, and telling an author why."""

import json

import pytest
from support import KEY, MARKED, UNMARKED, faint_functions, write

from provenance.git.messages import parse_message


@pytest.mark.parametrize(
    ("message", "expected"),
    [
        ("Merge pull request #12 from x/y\n\nAdd carts\n", ("Add carts", 12)),
        ("Add carts (#7)\n\n* One\n* Two", ("Add carts (#7)", 7)),
        ("Merge branch 'y' into 'main'\n\nAdd carts\n\nSee merge request a/b!9", ("Add carts", 9)),
        ("Merged in y (pull request #3)", ("Merged in y (pull request #3)", 3)),
        ("Merged PR 55: Add carts", ("Merged PR 55: Add carts", 55)),
        ("Fix #4 (#5) again", ("Fix #4 (#5) again", None)),
        ("", ("", None)),
    ],
)
def test_a_request_is_read_from_a_message(message, expected):
    assert parse_message(message) == expected


@pytest.fixture
def branch(repo):
    repo.commit({"tax.py": UNMARKED})
    repo.git("switch", "--create", "work")
    for number, faint in enumerate(faint_functions(8)):
        repo.commit({f"{number}.py": faint})


def findings(cli, *words):
    found = json.loads(cli("scan", "--format=json", *words).stdout)
    pools = (it for name in ("commits", "ranges", "files") for it in found[name])
    return found["functions"] + [it for it in pools if not it["explained"]]


def test_eight_faint_commits_are_one_finding_before_and_after_their_merge(repo, branch, cli):
    [found] = findings(cli, "main..work")
    assert (found["kind"], found["verdict"], len(found["functions"])) == ("range", "watermarked", 8)
    repo.git("switch", "main")
    repo.commit({"other.py": UNMARKED.replace("rate", "level")})
    repo.git("merge", "--no-ff", "work", "--message=Merge pull request #42 from x/y\n\nAdd carts")
    for revisions in ("HEAD", "HEAD~..HEAD"):
        [found] = findings(cli, revisions)
        assert (found["kind"], found["subject"], found["request"]) == ("branch", "Add carts", 42)
        assert len(found["functions"]) == 8
    result = cli("explain", "HEAD")
    assert (result.returncode, result.stdout.count("| def faint_")) == (1, 8)
    assert result.stdout.startswith("request #42: watermarked, 8 functions together")


def test_a_commit_belongs_to_the_request_that_first_merged_it(repo, cli):
    repo.commit({"tax.py": UNMARKED})
    repo.git("branch", "stable")
    repo.git("switch", "--create", "work")
    repo.commit({"a.py": MARKED})
    for into, other, number in (("stable", "work", 1), ("main", "stable", 2)):
        repo.git("switch", into)
        repo.git("merge", "--no-ff", other, f"--message=Merge pull request #{number} from x/y")
    [found] = findings(cli)
    assert (found["subject"], found["request"]) == ("Change", 1)
    assert '    "Change", request #1\n' in cli("scan").stdout


def test_until_includes_its_day_and_the_period_is_stated(repo, cli, monkeypatch):
    for day, files in (("01", {"a.py": UNMARKED}), ("15", {"b.py": MARKED}), ("31", {})):
        for role in ("AUTHOR", "COMMITTER"):
            monkeypatch.setenv(f"GIT_{role}_DATE", f"2024-03-{day}T18:00:00")
        repo.commit(files)
    assert cli("scan", "--until=2024-03-14").returncode == 0
    result = cli("scan", "--since=2024-03-02", "--until=2024-03-15")
    assert result.returncode == 1
    assert (
        "1 commit since 2024-03-02 00:00 until 2024-03-15 23:59 (dated 2024-03-15)" in result.stdout
    )
    assert "--until is before" in cli("scan", "--since=2024-04-01", "--until=2024-03-01").stderr


def test_ci_explains_a_finding_to_an_author_who_has_no_key(repo, cli, tmp_path, monkeypatch):
    repo.commit({"tax.py": UNMARKED})
    repo.stage({"a|b.py": MARKED})
    repo.git("commit", "--message=[x](http://y) <b> @team")
    summary = write(tmp_path / "summary.md", "Earlier\n")
    monkeypatch.setenv("GITHUB_STEP_SUMMARY", str(summary))
    notice = cli("scan", "HEAD~..", "--format=github").stdout.splitlines()[0]
    written = summary.read_text()
    for text in (notice, written):
        for phrase in ("b.py:1-10", "matches a key this well", "run of 1 test", "ignore REASON"):
            assert phrase in text
        assert KEY not in text
    assert written.startswith("Earlier\n## Provenance")
    assert not any(markup in written for markup in ("a|b", "[x]", "<b>", "@team", "://"))


def test_explain_takes_a_file_or_a_commit_and_says_why_the_verdict_is_what_it_is(repo, cli):
    repo.commit({"a.py": f"{UNMARKED}\n{MARKED}"})
    for target in ("a.py", "HEAD"):
        text = cli("explain", target).stdout
        assert ("| def apply_discount(" in text, "| def add_tax(" in text) == (True, False)
        assert "watermarked means p <= 0.0001" in text
        [found] = json.loads(cli("explain", target, "--format=json").stdout)["functions"]
        assert "".join(it["text"] for it in found["token_evidence"]) == MARKED.strip()
