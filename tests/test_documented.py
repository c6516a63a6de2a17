"""The docs' examples and recipes, run as they are written."""

import os
import re
from pathlib import Path

import pytest
import yaml
from support import MARKED, OTHER_MARKED, UNMARKED, GitRepository, run, write_profile

from provenance import api
from provenance.demo.project import build_project

DOCS = Path(__file__).parents[1] / "docs"


def test_the_api_example(monkeypatch, capsys):
    build_project(Path("demo"))
    monkeypatch.chdir("demo")
    exec(re.search(r"```python\n(.*?)```", (DOCS / "api.md").read_text(), re.DOTALL)[1], {})
    first, *pools, last = capsys.readouterr().out.splitlines()
    assert first.startswith("restock_report watermarked ")
    assert (last, any("watermarked 2" in line for line in pools)) == ("2 watermarked", True)


def test_the_api_agrees_with_the_command_line(repo, report):
    repo.commit({"a.py": f"{UNMARKED}\n{MARKED}"})
    detector = api.load()
    assert api.as_json(detector.scan(), show_all=True) == report("scan")
    for checked in (
        detector.check("a.py"),
        detector.check_source(Path("a.py").read_text(), "a.py"),
    ):
        assert api.as_json(checked, show_all=True) == report("check")
    with pytest.raises(api.ProvenanceError, match="NUL"):
        detector.check_source("\0")


@pytest.fixture
def pull_request(cli):
    """It tries each way to silence its own check. Gives the base and the tip, in a clone."""
    origin = GitRepository("origin")
    write_profile("origin")
    base = origin.commit({"old.py": UNMARKED})
    origin.git("switch", "-c", "change")
    origin.stage({"new.py": MARKED, "quiet.py": f"# provenance: ignore mine\n{OTHER_MARKED}"})
    assert cli("-C", "origin", "baseline").returncode == 0
    settings = 'exclude = ["*"]\n' + Path("origin/provenance.toml").read_text()
    tip = origin.commit({"provenance.toml": settings, ".gitattributes": "* linguist-generated\n"})
    origin.git("update-ref", "refs/pull/7/head", tip)
    origin.git("switch", "main")
    return base, tip


def run_in_clone(branch, script, variables):
    assert (
        run(
            "git", "clone", "--no-local", "--single-branch", "-b", branch, "origin", "ci"
        ).returncode
        == 0
    )
    return run("bash", "-e", "-c", script, cwd="ci", env=os.environ | variables)


def test_the_github_recipe_cannot_be_silenced(pull_request):
    *_, scan = yaml.safe_load((DOCS / "ci/github.yml").read_text())["jobs"]["scan"]["steps"]
    variables = dict(zip(("BASE", "TIP", "PULL_REQUEST"), (*pull_request, "7"), strict=True))
    result = run_in_clone("main", scan["run"], variables)
    assert result.returncode == 1, result.stderr
    assert "::notice file=new.py,line=1," in result.stdout
    assert "::warning title=New ignore comment,file=quiet.py," in result.stdout


def test_the_gitlab_recipe_cannot_be_silenced(pull_request):
    script = "\n".join(yaml.safe_load((DOCS / "ci/gitlab.yml").read_text())["provenance"]["script"])
    variables = {"CI_COMMIT_SHA": pull_request[1], "CI_MERGE_REQUEST_TARGET_BRANCH_NAME": "main"}
    result = run_in_clone("change", script, variables)
    assert result.returncode == 1, result.stderr
    assert "newly ignored restock_report" in result.stdout
    assert "apply_discount" in Path("ci/provenance.html").read_text()


def test_every_link_in_the_manual_leads_somewhere():
    pages, links = [*DOCS.parent.glob("*.md"), *DOCS.glob("*.md")], 0
    for page in pages:
        for path, anchor in re.findall(r"\]\((?!https?:)([^)#]*)#?([^)]*)\)", page.read_text()):
            target, links = page.parent / path if path else page, links + 1
            assert target.exists(), (page.name, path)
            if anchor:
                titles = re.findall(r"(?m)^#+ (.*)", target.read_text().lower())
                anchors = [re.sub(r"[^\w -]", "", it).replace(" ", "-") for it in titles]
                assert anchor in anchors, (page.name, path, anchor)
    assert links > len(pages)
