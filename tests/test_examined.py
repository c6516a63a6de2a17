"""What is found, which config judges it, and that nothing unexamined looks clean."""

import hashlib
import json
from pathlib import Path

import pytest
from support import (
    KEY,
    MARKED,
    OTHER_MARKED,
    UNMARKED,
    GitRepository,
    by_name,
    run,
    write,
    write_profile,
)


def flagged(report):
    return [it["path"] for it in report["functions"] if it["verdict"] == "watermarked"]


def hook_report(*words, **options):
    return json.loads(run("provenance-hook", "--format=json", "--all", *words, **options).stdout)


@pytest.mark.parametrize("content", [b"x = '\xff'\n", "#" * 3_000_000], ids=["bytes", "size"])
def test_unreadable_python_fails_every_run_until_it_is_excluded_or_gone(
    repo, cli, profile, content
):
    repo.stage({"a.py": UNMARKED, "bad.py": content})
    assert run("provenance-hook", "--block").returncode == 2
    repo.commit({})
    for words in (["check"], ["check", "bad.py"], ["scan"], ["scan", "--exit-zero"]):
        result = cli(*words)
        assert (result.returncode, "bad.py was not examined" in result.stderr) == (2, True)
    assert cli("scan", "--", "a.py").returncode == 0
    settings = profile.read_text()
    write(profile, f'exclude = ["bad.py"]\n{settings}')
    assert [cli(command).returncode for command in ("check", "scan")] == [0, 0]
    repo.commit({"provenance.toml": settings, "bad.py": "x = 1\n"})
    result = cli("scan")
    assert (result.returncode, "an earlier version was skipped" in result.stdout) == (0, True)


def test_a_file_in_lfs_is_examined_once_it_is_fetched(repo, cli, report):
    id = hashlib.sha256(MARKED.encode()).hexdigest()
    pointer = f"version https://git-lfs.github.com/spec/v1\noid sha256:{id}\nsize {len(MARKED)}\n"
    repo.commit({"big.py": pointer})
    for command in ("check", "scan"):
        result = cli(command)
        assert (result.returncode, "git lfs pull" in result.stdout) == (2, True)
    write(f".git/lfs/objects/{id[:2]}/{id[2:4]}/{id}", MARKED)
    assert flagged(report("scan")) == ["big.py"]


def test_a_file_that_git_stores_in_another_encoding(repo, report):
    text = "# coding: cp1252\n" + MARKED.replace("items", "données")
    repo.stage(
        {".gitattributes": "*.py working-tree-encoding=cp1252\n", "a.py": text.encode("cp1252")}
    )
    [on_disk], [staged] = report("check")["functions"], hook_report()["functions"]
    repo.commit({})
    [committed] = report("scan")["functions"]
    assert on_disk.items() <= staged.items() <= committed.items()


def test_a_named_file_that_is_only_intended_is_read_from_disk(repo):
    repo.commit({})
    write("a.py", MARKED)
    repo.git("add", "-N", "a.py")
    assert flagged(hook_report("a.py")) == ["a.py"]


@pytest.mark.parametrize(
    ("metadata", "status"),
    [
        ({"kernelspec": {"language": ""}, "language_info": {"name": "pyspark"}}, 1),
        ({"kernelspec": {"language": "sage"}, "language_info": {"file_extension": ".py"}}, 1),
        ({"kernelspec": None}, 1),
        ({"language_info": {"name": "julia"}}, 0),
    ],
)
def test_which_notebooks_are_python(profile, cli, metadata, status):
    cells = [{"cell_type": "code", "source": MARKED}]
    write("a.ipynb", json.dumps({"metadata": metadata, "cells": cells}))
    assert cli("check").returncode == status


@pytest.mark.parametrize(
    "ignores",
    [
        {".gitignore": "out/*\n!out/kept.py\n"},
        {"out/.gitignore": "*\n"},
        {".gitignore": "a.py\nkept.py\n"},
    ],
)
def test_a_named_folder_is_examined_however_git_ignores_it(repo, report, ignores):
    repo.commit({"out/a.py": MARKED, "out/kept.py": UNMARKED, "out/notes.txt": ""} | ignores)
    assert flagged(report("check", "out")) == ["out/a.py"]
    assert flagged(report("check")) == []


@pytest.mark.parametrize("sign", ["conda-meta/history", "lib/site-packages/x.txt"])
def test_an_environment_without_pyvenv_cfg_is_passed_over(profile, cli, sign):
    write(f"env/{sign}", "")
    write("env/lib/site-packages/a.py", MARKED)
    result = cli("check")
    assert (result.returncode, "a virtual environment" in result.stdout) == (0, True)


def test_code_is_new_where_it_leaves_an_excluded_folder_and_not_before(repo, profile, report):
    write(profile, f'exclude = ["scratch/"]\n{profile.read_text()}')
    repo.commit({"scratch/a.py": MARKED, "scratch/b.py": OTHER_MARKED})
    repo.commit({"scratch/b.py": None, "scratch/c.py": OTHER_MARKED})
    assert flagged(report("scan")) == []
    repo.stage({"real.py": MARKED})
    assert flagged(hook_report()) == ["real.py"]
    copy = repo.commit({})
    for revisions in ("HEAD", "HEAD~.."):
        [found] = report("scan", revisions)["functions"]
        assert (found["path"], found["commit"]) == ("real.py", copy)


def test_a_rescan_heeds_a_changed_pattern(repo, profile, report):
    settings = profile.read_text()
    write(profile, f'exclude = ["a.py"]\n{settings}')
    for _ in range(20):
        repo.commit({"a.py": MARKED})
    assert flagged(report("scan")) == []
    write(profile, settings)
    assert flagged(report("scan")) == ["a.py"]


def test_source_in_other_languages_is_counted(repo, cli, report):
    repo.commit({"a.ts": "let a = 1\n", "b.go": "package b\n", "notes.txt": ""})
    for command in ("check", "scan"):
        assert "Skipped 2 files (2 in other languages)" in cli(command).stdout
        assert report(command)["summary"]["other_languages"] == 2


@pytest.fixture
def two_projects(repo, monkeypatch):
    """Only the key of the one in `shop` finds anything."""
    monkeypatch.setenv("PROVENANCE_KEY", "77123")
    monkeypatch.setenv("PROVENANCE_KEY_SHOP", KEY)
    write("shop/.keep", "")
    write_profile("shop", name="shop")
    repo.commit({})


def test_each_file_has_its_nearest_config_in_every_interface(repo, two_projects, report):
    repo.stage({"shop/deep/a.py": MARKED, "tools/b.py": OTHER_MARKED})
    found = [
        hook_report(),
        hook_report(cwd="tools"),
        report("check"),
        report("check", "tools", "shop"),
    ]
    repo.commit({})
    found += [report("scan"), report("scan", "HEAD~.."), report("scan", "-C", "tools")]
    for one in found:
        names = {it["path"]: it["watermark"] for it in one["functions"]}
        assert names == {"shop/deep/a.py": "shop", "tools/b.py": "assistant"}
        assert flagged(one) == ["shop/deep/a.py"]


def test_code_that_moves_to_another_watermarks_project_is_new_there(repo, two_projects, report):
    repo.commit({"a.py": MARKED})
    repo.commit({"a.py": None, "shop/a.py": MARKED})
    assert flagged(report("scan")) == flagged(report("scan", "HEAD~..")) == ["shop/a.py"]


def test_a_file_that_no_config_covers_is_not_clean(repo, two_projects, cli):
    repo.commit({"provenance.toml": None, "shop/a.py": UNMARKED, "tools/b.py": MARKED})
    for command in ("check", "scan"):
        result = cli(command)
        assert (result.returncode, "tools/b.py: skipped: no config" in result.stdout) == (2, True)
    assert cli("scan", "--", "shop").returncode == cli("check", "shop").returncode == 0


@pytest.mark.parametrize(
    ("path", "prefix", "generator"),
    [("", 'exclude = ["*"]\n', "kgw"), ("", "", "vllm"), ("src/", "", "vllm")],
)
def test_a_change_cannot_choose_its_own_config(repo, profile, cli, path, prefix, generator):
    repo.commit({})
    settings = prefix + profile.read_text().replace("kgw", generator)
    repo.stage({f"{path}provenance.toml": settings, "src/a.py": MARKED})
    assert run("provenance-hook", "--block").returncode == 1
    repo.commit({})
    result = cli("scan", "HEAD~..")
    assert (result.returncode, f"{path}provenance.toml differs" in result.stdout) == (1, True)
    assert cli("scan", "HEAD~..", "--config", f"{path}provenance.toml").returncode == 0


def test_a_profile_that_is_not_yet_staged_applies_to_a_range(repo, cli):
    write_profile(".", generator="vllm")
    repo.commit({})
    repo.commit({"a.py": MARKED})
    assert cli("scan", "HEAD~..").returncode == 0
    write_profile(".")
    assert cli("scan", "HEAD~..").returncode == 1


def test_a_config_outside_a_sparse_checkout_still_applies(repo, two_projects, report):
    repo.commit({"shop/a.py": MARKED, "tools/b.py": UNMARKED})
    repo.git("sparse-checkout", "set", "tools")
    assert flagged(report("scan")) == ["shop/a.py"]


def test_a_template_that_is_not_toml_hides_no_config_unless_it_names_us(profile, cli):
    write("template/a.py", MARKED)
    write("template/pyproject.toml", "{% if docs %}\n")
    assert cli("check", "template/a.py").returncode == 1
    write("template/pyproject.toml", "[tool.provenance]\n{% if docs %}\n")
    assert "is not valid TOML" in cli("check", "template/a.py").stderr


def test_a_symbolic_link_leads_to_the_projects_config_patterns_and_paths(cli, report):
    project = GitRepository("project")
    settings = write_profile("project")
    write(settings, f'exclude = ["/src/made.py"]\n{settings.read_text()}')
    project.commit({"src/a.py": MARKED, "src/made.py": OTHER_MARKED})
    for link, target in (
        ("folder", "project/src"),
        ("file.py", "project/src/a.py"),
        ("top", "project"),
    ):
        Path(link).symlink_to(target)
        assert list(by_name(report("check", link))) == ["apply_discount"]
    printed = cli("-C", "top", "check", Path("top").absolute(), "--format=github").stdout
    assert "file=src/a.py," in printed


def test_a_date_is_stated_or_refused(repo, cli, report):
    repo.commit({})
    assert " since 2024-06-01 00:00 (dated " in cli("scan", "--since=2024-06-01").stdout
    assert report("scan", "--since=2 weeks ago")["summary"]["since"] > "2024"
    for vague in ("last quarter", "Q3", "01/02/2024", "3 moths ago"):
        assert "is not a date" in cli("scan", "--since", vague).stderr
