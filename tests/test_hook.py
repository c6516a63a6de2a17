import json
import os
import sys
import sysconfig
from pathlib import Path

import pytest
from support import (
    KEY,
    MARKED,
    OTHER_MARKED,
    UNMARKED,
    by_name,
    comments,
    function,
    in_class,
    run,
    write,
    write_profile,
)

from provenance.analysis.analyser import LocalAnalyser
from provenance.analysis.setup import Setup
from provenance.config.keys import store_key
from provenance.config.lookup import Configs, load_settings
from provenance.evidence import RequestContext, explain
from provenance.jobs.examination import examine
from provenance.jobs.excerpt_store import ExcerptStore
from provenance.jobs.job import Job
from provenance.jobs.progress import OutOfTimeError
from provenance.source.files import text_spans
from provenance.source.units import make_unit

ROOT = Path(__file__).parents[1]


def examined(*words):
    result = run("provenance-hook", "--format=json", "--all", *words)
    assert (result.returncode, result.stderr) == (0, "")
    return list(by_name(json.loads(result.stdout)))


def commit(*options, **process_options):
    result = run("git", "commit", "--message=Change", *options, **process_options)
    return result.returncode, result.stderr


def test_before_the_first_commit_it_prints_what_check_would(repo, cli):
    repo.stage({"a.py": f"{UNMARKED}\n{MARKED}"})
    result = run("provenance-hook")
    lines, expected = result.stdout.splitlines(), cli("check").stdout.splitlines()
    assert (result.returncode, lines[:3]) == (0, expected[:3])
    assert lines[3].startswith("Skipped 0 files. ")  # Its count of tests has the commit too.
    assert run("provenance-hook", "--block").returncode == 1


def test_it_reads_the_index_and_only_what_the_diff_touches(repo):
    repo.commit({"a.py": f"{MARKED}\n{UNMARKED}"})
    repo.stage({"a.py": f"{MARKED}\n{UNMARKED.replace('500', '501')}"})
    write("a.py", OTHER_MARKED)
    write("intended.py", OTHER_MARKED)
    repo.git("add", "-N", "intended.py")
    before = repo.git("status", "--porcelain"), Path(".git/index").read_bytes()
    assert examined() == examined("a.py") == ["add_tax"]
    assert before == (repo.git("status", "--porcelain"), Path(".git/index").read_bytes())
    assert Path("a.py").read_text() == OTHER_MARKED


def test_with_nothing_to_score_it_is_silent_and_imports_little(repo):
    repo.commit({"a.py": MARKED})
    repo.stage({"notes.txt": "words"})
    result = run(sys.executable, "-X", "importtime", "-m", "provenance_hooks", "--block")
    assert (result.returncode, result.stdout) == (0, "")
    assert not any(name in result.stderr for name in ("gitdb", "numpy", "rich", "tree_sitter"))
    repo.stage({"a.py": None, "moved.py": in_class(MARKED)})
    assert examined() == []


def test_in_a_merge_only_what_is_new_against_every_parent(repo):
    repo.commit({"a.py": "x = 1\n"})
    repo.git("switch", "-c", "side")
    repo.commit({"a.py": MARKED, "b.py": UNMARKED.replace("add_tax", "other") + "    y = 1\n"})
    repo.git("switch", "main")
    repo.commit({"a.py": UNMARKED})
    repo.git("merge", "side", check=False)
    repo.stage({"a.py": f"{MARKED}\n{UNMARKED}\n{OTHER_MARKED}"})
    assert examined() == ["restock_report"]


def test_failures_are_told_and_stop_the_commit_only_with_block(repo, monkeypatch):
    repo.stage({"a.py": b"\xff"})
    assert "a.py: skipped: cannot be decoded" in run("provenance-hook").stdout
    assert run("provenance-hook", "--block").returncode == 2
    repo.stage({"a.py": UNMARKED})
    monkeypatch.delenv("PROVENANCE_KEY")
    for options, status in (([], 0), (["--block"], 2)):
        result = run("provenance-hook", *options)
        assert (result.returncode, "no key" in result.stderr) == (status, True)


@pytest.mark.slow
def test_out_of_time_it_names_what_it_did_not_get_to_and_block_waits(repo, daemon, tiny_model):
    write_profile(".", scorer=str(tiny_model))
    repo.stage({"a.py": UNMARKED})
    result = run("provenance-hook", "--timeout=0.01")
    assert result.stdout.startswith("a.py:1:5: not examined add_tax (out of time)\n")
    assert result.returncode == 0
    assert run("provenance-hook", "--timeout=0.01", "--block").returncode == 2
    assert "1 not detected" in run("provenance-hook", "--block").stdout


def test_time_that_ends_after_an_edit_is_scored_gives_no_wrong_p_value(repo, monkeypatch):
    old, marked, plain = comments(9, "old", 0), comments(8, 1), comments(3, "new", 0)
    edits = [
        text_spans(function(name, old + new))[0] for name, new in (("a", marked), ("b", plain))
    ]
    settings, answered = load_settings(None), []
    analyser = LocalAnalyser(Setup.find(settings, use_cache=False))
    measure = analyser.analyse

    def noted(*request):
        yield from measure(*request)
        answered.append(request)

    def checkpoint():
        if answered:
            raise OutOfTimeError

    monkeypatch.setattr(analyser, "analyse", noted)
    job = Job(Configs(), lambda _: analyser, request=RequestContext(checkpoint=checkpoint))
    with ExcerptStore() as texts:
        units = [texts.keep(make_unit(it.name, it, [function(it.name, old)]), it) for it in edits]
        report = examine(units, texts, job, lambda _: settings)
    [flag] = report.findings
    assert flag.evidence == explain(analyser, edits[0].excerpt)._replace(by_token=None)
    assert [place.name for place in report.unexamined] == ["b"]


def test_installed_it_sees_commit_all_only_and_amend(repo, daemon):
    repo.commit({"a.py": "", "b.py": ""})
    assert run("provenance-hook", "install", "--block").returncode == 0
    write("a.py", MARKED)
    assert commit("--all")[0] == commit("--only", "a.py")[0] == 1
    repo.stage({"b.py": UNMARKED})
    assert commit("--only", "b.py")[0] == 0
    status, printed = commit("--amend")
    assert (status, "watermarked apply_discount" in printed) == (1, True)


def test_a_commit_from_an_editor_needs_nothing_from_the_shell(repo):
    store_key("assistant", str(KEY))
    run("provenance-hook", "install")
    repo.stage({"a.py": MARKED, "provenance/__init__.py": "raise SystemExit('shadowed')"})
    kept = ("GIT_", "XDG_", "HF_", "HOME", "CI", "PROVENANCE_CACHE")
    bare = {name: value for name, value in os.environ.items() if name.startswith(kept)}
    status, printed = commit(env=bare | {"PATH": os.defpath})
    assert (status, "watermarked apply_discount" in printed) == (0, True)


def test_install_keeps_an_existing_hook_and_uninstall_puts_it_back(repo):
    theirs = "#!/bin/sh\necho theirs >&2\ntest ! -e veto\n"
    hook = write(".git/hooks/pre-commit", theirs)
    hook.chmod(0o755)
    for _ in range(2):
        assert run("provenance-hook", "install").returncode == 0
    repo.stage({"a.py": MARKED})
    status, printed = commit()
    assert (status, printed.count("theirs"), "watermarked apply" in printed) == (0, 1, True)
    repo.stage({"veto": ""})
    assert commit()[0] == 1
    for _ in range(2):
        assert run("provenance-hook", "uninstall").returncode == 0
    assert hook.read_text() == theirs


def test_install_leaves_a_shared_hooks_folder_alone(repo):
    repo.git("config", "core.hooksPath", "shared")
    result = run("provenance-hook", "install")
    assert (result.returncode, "core.hooksPath" in result.stderr) == (2, True)


@pytest.mark.parametrize(
    "hook_id", ["provenance-installed", pytest.param("provenance", marks=pytest.mark.slow)]
)
def test_through_the_pre_commit_framework(repo, daemon, hook_id, monkeypatch, tmp_path_factory):
    monkeypatch.setenv("PRE_COMMIT_HOME", str(tmp_path_factory.mktemp("pre-commit")))
    if hook_id == "provenance":  # So that its environment finds torch already installed.
        monkeypatch.setenv("PYTHONPATH", sysconfig.get_path("purelib"))
    revision = repo.git("-C", ROOT, "rev-parse", "HEAD")
    hooks = [{"id": hook_id, "args": ["--timeout=60"]}]
    config = json.dumps({"repos": [{"repo": str(ROOT), "rev": revision, "hooks": hooks}]})
    repo.commit({".pre-commit-config.yaml": config, "a.py": OTHER_MARKED})
    assert run("pre-commit", "install").returncode == 0

    def flagged(printed):
        assert "Passed" in printed, printed
        return [name for name in ("restock_report", "apply_discount") if name in printed]

    def manual(*options):
        return flagged(run("pre-commit", "run", *options).stdout)

    both = ["restock_report", "apply_discount"]
    repo.stage({"a.py": f"{OTHER_MARKED}\n{MARKED}"})
    assert manual() == ["apply_discount"]
    assert manual("--all-files") == both
    status, printed = commit()
    assert (status, flagged(printed)) == (0, ["apply_discount"])
    assert manual("--files", "a.py") == both
    assert manual("--from-ref", "HEAD~", "--to-ref", "HEAD") == ["apply_discount"]
