import functools
import json
import os
import subprocess
import sys
from pathlib import Path

import pytest
from support import KEY, MODEL, GitRepository, write_profile

from provenance.cli.main import main
from provenance.daemon.client import stop_daemons
from provenance.models.files import find_model
from provenance.schemes.streams import CpuStream

os.environ["OMP_WAIT_POLICY"] = "passive"  # Or idle torch threads spin, and starve other tests.


@pytest.fixture(scope="session", autouse=True)
def model_files():
    return find_model(MODEL, weights=True, download=True)


@pytest.fixture(scope="session", autouse=True)
def green_lists_drawn_once():
    """Most tests share a key, and would spend a tenth of their time on the same lists."""
    draw = functools.lru_cache(2048)(functools.partial(CpuStream.head, CpuStream()))
    with pytest.MonkeyPatch.context() as patch:
        patch.setattr(CpuStream, "head", lambda _, *given: draw(*given[:3]))
        yield


@pytest.fixture(autouse=True)
def isolated(tmp_path, tmp_path_factory, monkeypatch):
    """Each test gets its own folder, cache, config and git identity."""
    home = tmp_path_factory.mktemp("home")
    for name in [name for name in os.environ if name.startswith(("GIT_", "PROVENANCE_"))]:
        monkeypatch.delenv(name)
    for role in ("AUTHOR", "COMMITTER"):
        monkeypatch.setenv(f"GIT_{role}_NAME", "Tester")
        monkeypatch.setenv(f"GIT_{role}_EMAIL", "tester@example.invalid")
    monkeypatch.setenv("GIT_CONFIG_GLOBAL", os.devnull)
    monkeypatch.setenv("XDG_CONFIG_HOME", str(home / "config"))
    monkeypatch.setenv("PROVENANCE_CACHE_DIR", str(home / "cache"))
    monkeypatch.setenv("PROVENANCE_KEY", str(KEY))
    monkeypatch.setenv("PATH", f"{Path(sys.executable).parent}{os.pathsep}{os.environ['PATH']}")
    monkeypatch.setenv("CI", "true")  # Scores in process.
    monkeypatch.delenv("PRE_COMMIT", raising=False)
    monkeypatch.chdir(tmp_path)


@pytest.fixture
def daemon(isolated, monkeypatch):
    """Lets commands start the daemon, as they do outside CI."""
    monkeypatch.delenv("CI")
    yield
    stop_daemons()


@pytest.fixture
def profile(tmp_path):
    """A tokenizer-only profile in the test's folder."""
    return write_profile(tmp_path)


@pytest.fixture
def repo(tmp_path, profile):
    return GitRepository(tmp_path)


@pytest.fixture
def all_runs_are_bulk(monkeypatch):
    """And only the screen decides what the model reads: no sample is drawn for the share."""
    monkeypatch.setattr("provenance.jobs.examination.BULK_CHARACTERS", 0)
    monkeypatch.setattr("provenance.jobs.examination.Survey", lambda *_: None)


@pytest.fixture
def cli(monkeypatch, capsys):
    """Runs the command in this process, which is quicker than starting one."""

    def run(*words):
        with monkeypatch.context() as patch:
            patch.chdir(Path.cwd())
            patch.setattr(sys, "argv", ["provenance", *map(str, words)])
            status = main()
        return subprocess.CompletedProcess(words, status, *capsys.readouterr())

    return run


@pytest.fixture
def report(cli):
    """The JSON report of a command, with every function in it."""

    def run(command, *words):
        result = cli(command, "--format", "json", "--all", *words)
        assert result.returncode in (0, 1), result.stderr
        return json.loads(result.stdout)

    return run


@pytest.fixture(scope="session")
def tiny_model(tmp_path_factory, model_files):
    """A model folder with the real tokenizer and architecture, and few random weights."""
    import torch
    import transformers

    folder = tmp_path_factory.mktemp("tiny")
    torch.manual_seed(0)
    config = transformers.LlamaConfig(
        vocab_size=49152,
        hidden_size=16,
        intermediate_size=32,
        num_hidden_layers=1,
        num_attention_heads=2,
        max_position_embeddings=256,
        initializer_range=0.5,
    )
    transformers.LlamaForCausalLM(config).save_pretrained(folder)
    for name in ("tokenizer.json", "tokenizer_config.json"):
        (folder / name).write_bytes((model_files.folder / name).read_bytes())
    return folder
