"""Each ends in exit status 2, no report, and one message that says what to do."""

import json
import os
import shutil
import socket
from pathlib import Path

import pytest
from support import KEY, MARKED, MODEL, run, write, write_profile

from provenance.config.folders import config_folder
from provenance.config.keys import key_file


@pytest.fixture(autouse=True)
def source(isolated):
    write("a.py", MARKED)


def assert_refused(result, *phrases):
    assert (result.returncode, result.stdout) == (2, "")
    assert result.stderr.startswith("provenance: error: ")
    assert result.stderr.count("provenance:") == 1
    assert "File " not in result.stderr
    assert str(KEY) not in result.stderr
    assert all(phrase in result.stderr for phrase in phrases), result.stderr


def test_no_profile(cli):
    assert_refused(cli("check"), "no watermark profile", "[[watermark]]")
    assert_refused(cli("check", "--config", "absent.toml"), "absent.toml")


@pytest.mark.parametrize(
    ("settings", "phrase"),
    [
        ({"temprature": 1}, "Did you mean 'temperature'?"),
        ({"generator": "kwg"}, "one of letters, kgw"),
        ({"gamma": 1.5}, "'gamma' must be"),
        ({"delta": True}, "'delta' must be"),
        ({"temperature": "0.7"}, "'temperature' must be"),
        ({"name": "../../secret"}, "'name' must be"),
        ({"key": KEY}, "never belongs in a config"),
        ({"key_file": "/etc/passwd"}, "never belongs in a config"),
        ({"false_alarm_rate": 0.01}, "above the first"),
        ({"context_width": 4}, "must be 1"),
        ({"generator": "vllm", "gamma": 0.5}, "vllm has no 'gamma'"),
        ({"model": "./absent/folder"}, "neither a folder nor"),
        ({"model": "/absent/folder"}, "does not exist"),
        ({"scorer": "nobody/nothing"}, "--download"),
    ],
)
def test_bad_setting(cli, settings, phrase):
    write_profile(".", **settings)
    assert_refused(cli("check"), phrase)


@pytest.mark.parametrize(
    ("text", "phrase"),
    [
        ("[[watermark", "not valid TOML"),
        ("[watermark]\nname = 'a'", "[[watermark]] tables"),
        ("[[watermark]]\ngenerator = 'kgw'", "needs 'model'"),
        ("false-alarm-rate = nan", "between 0 and 1"),
        ("[[watermark]]\ngenerator = 'kgw'\nmodel = 'a'\n" * 2, "name of its own"),
    ],
)
def test_bad_config(cli, text, phrase):
    write("provenance.toml", text)
    assert_refused(cli("check"), "provenance.toml", phrase)


def test_settings_come_from_the_nearest_file_then_the_users(cli, profile):
    text = profile.read_text()
    profile.unlink()
    write("pyproject.toml", "[project]\nname = 'other'\n")
    write(config_folder() / "provenance.toml", text.replace("assistant", "mine"))
    assert "'mine'" in cli("check").stdout
    write("pyproject.toml", "\ufeff" + text.replace("[[", "[[tool.provenance."))
    write("deep/er/b.py", MARKED)
    assert "'assistant'" in cli("-C", "deep/er", "check").stdout


def test_keys(cli, profile, monkeypatch):
    monkeypatch.setenv("PROVENANCE_KEY", f"{KEY}x")
    assert_refused(cli("check"), "PROVENANCE_KEY is not")
    monkeypatch.setenv("PROVENANCE_KEY_ASSISTANT", hex(int(KEY)))
    assert cli("check").returncode == 1
    monkeypatch.delenv("PROVENANCE_KEY_ASSISTANT")
    monkeypatch.delenv("PROVENANCE_KEY")
    assert_refused(cli("check"), "no key", str(key_file("assistant")))
    write(key_file("assistant"), f"{KEY}\r\n").chmod(0o644)
    assert_refused(cli("check"), "chmod 600")
    key_file("assistant").chmod(0o600)
    assert cli("check").returncode == 1


def test_no_network_and_no_cached_model(tmp_path):
    write_profile(".", scorer=MODEL)
    with socket.socket() as closed:
        closed.bind(("127.0.0.1", 0))
        endpoint = f"http://127.0.0.1:{closed.getsockname()[1]}"
        empty = {"HF_HUB_CACHE": str(tmp_path / "hub"), "HF_ENDPOINT": endpoint}
        result = run("provenance", "check", "--download", env=os.environ | empty)
    assert_refused(result, "could not be downloaded", "network")


@pytest.fixture
def own_model(tiny_model):
    write_profile(".", scorer="model")
    return Path(shutil.copytree(tiny_model, "model"))


def edit_json(path, change):
    content = json.loads(path.read_text("utf-8"))
    change(content)
    path.write_text(json.dumps(content))


def test_a_scorer_with_other_token_ids(cli, own_model):
    def swap(tokenizer):
        ids = tokenizer["model"]["vocab"]
        ids["def"], ids["class"] = ids["class"], ids["def"]

    edit_json(own_model / "tokenizer.json", swap)
    assert_refused(cli("check", "a.py"), "other token ids")


def test_extra_special_tokens_do_not_matter(cli, own_model):
    def add(tokenizer):
        added = tokenizer["added_tokens"]
        added.append(added[0] | {"id": 49152, "content": "<|extra|>"})

    edit_json(own_model / "tokenizer.json", add)
    assert cli("check", "a.py").returncode in (0, 1)


def test_damaged_weights(cli, own_model, tiny_model):
    edit_json(own_model / "config.json", lambda config: config.update(num_hidden_layers=2))
    assert_refused(cli("check", "a.py"), "is missing")
    os.truncate(own_model / "model.safetensors", 100_000)
    assert_refused(cli("check", "a.py"), "cannot load the weights")
    (own_model / "model.safetensors").rename(own_model / "pytorch_model.bin")
    assert_refused(cli("check", "a.py"), "safetensors")
    shutil.copytree(tiny_model, own_model, dirs_exist_ok=True)
    assert cli("check", "a.py").returncode == 1


def test_a_model_cannot_bring_code(cli, own_model):
    write(own_model / "custom.py", "open('ran', 'w')")
    code = {"AutoConfig": "custom.Config", "AutoModelForCausalLM": "custom.Model"}
    named = {"auto_map": code, "attn_implementation": "absent/kernel"}
    edit_json(own_model / "config.json", lambda config: config.update(named))
    assert cli("check", "a.py").returncode in (0, 1)
    edit_json(own_model / "config.json", lambda config: config.update(model_type="custom"))
    assert_refused(cli("check", "a.py"), "custom code")
    assert not Path("ran").exists()


def test_an_absent_device(cli, own_model):
    assert_refused(cli("check", "a.py", "--device", "cuda:99"), "cuda:99")


def test_an_absent_path(cli, profile):
    assert_refused(cli("check", "a.py", "absent.py"), "cannot read absent.py")


def test_not_a_repository(cli, profile):
    assert_refused(cli("scan"), "not a git repository", "-C")
    assert_refused(cli("scan", "-C", "absent"), "not a folder")


def test_bad_range(cli, repo):
    assert_refused(cli("scan"), "HEAD")
    repo.commit({})
    assert_refused(cli("scan", "absent..HEAD"), "absent..HEAD", "main..HEAD")
    assert_refused(cli("scan", "HEAD:a.py"), "HEAD:a.py")
    assert_refused(cli("scan", "--", "absent"), "matches absent")


def test_dubious_ownership(cli, repo, monkeypatch):
    repo.commit({})
    monkeypatch.setenv("GIT_TEST_ASSUME_DIFFERENT_OWNER", "1")
    assert_refused(cli("scan"), "dubious ownership")
