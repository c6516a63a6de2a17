import json
import os
import shlex
import sys
from pathlib import Path

import pytest
from support import run, write

from provenance.config.folders import config_folder

ROOT = Path(__file__).parents[1]
MARKED_NAMES = {"apply_discount", "restock_report", "format_receipt"}


@pytest.mark.slow
def test_the_demo_finds_its_marked_functions_and_its_next_commands_work(cli, monkeypatch):
    monkeypatch.setenv("PROVENANCE_KEY", "12345")
    result = cli("demo", "my demo", "--format", "json")
    verdicts = {found["name"]: found["verdict"] for found in json.loads(result.stdout)["functions"]}
    assert verdicts == dict.fromkeys(MARKED_NAMES, "watermarked")
    assert result.returncode == 0
    assert not config_folder().exists()

    change, *commands = map(shlex.split, result.stderr.partition("Next, try:\n")[2].splitlines())
    monkeypatch.chdir(change[1])
    explain, check, generate = (words[1:] for words in commands)
    assert "watermarked restock_report" in cli(*explain).stdout
    assert "3 watermarked" in cli(*check).stdout
    assert cli(*generate, "--max-tokens=3").returncode == 0
    assert "3 watermarked" in cli("demo", ".").stdout


def test_the_demo_writes_over_nothing(cli):
    write("work/notes.txt", "mine")
    assert cli("demo", "work").returncode == 2
    assert os.listdir("work") == ["notes.txt"]


@pytest.mark.slow
@pytest.mark.parametrize("source", ["wheel", "git"])
def test_the_demo_runs_when_installed_outside_the_checkout(source, tmp_path):
    requirement = f"git+{ROOT.as_uri()}"
    if source == "wheel":
        assert run(sys.executable, "-m", "build", "--outdir", "dist", ROOT).returncode == 0
        [requirement] = Path("dist").glob("*.whl")
    pip = run(sys.executable, "-m", "pip", "install", "--no-deps", "--target=site", requirement)
    assert pip.returncode == 0, pip.stderr

    installed = os.environ | {"PYTHONPATH": str(tmp_path / "site")}
    where = run(sys.executable, "-Pc", "import provenance as p; print(p.__file__)", env=installed)
    assert where.stdout.startswith(str(tmp_path))
    result = run("site/bin/provenance", "demo", env=installed)
    assert "3 watermarked" in result.stdout, result.stderr
    assert f"{tmp_path}/site/bin/provenance explain" in result.stdout
