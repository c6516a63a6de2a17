import io
import json
import os
import pty
import re
import shlex
import shutil
import subprocess
import sys
from dataclasses import replace
from pathlib import Path

import pytest
import transformers
from support import KEY, MARKED, MODEL, write

from provenance.config.keys import key_file, stored_key
from provenance.config.lookup import load_settings
from provenance.config.settings import Profile
from provenance.marking.mark import read_mark
from provenance.schemes.presets import PRESETS

MODELS = ("--model", MODEL, "--scorer", "none")


@pytest.fixture(autouse=True)
def no_key(isolated, monkeypatch):
    monkeypatch.delenv("PROVENANCE_KEY")
    monkeypatch.setattr(sys, "stdin", io.StringIO(KEY + "\n"))


def profiles():
    return tuple(replace(it, key_check=None) for it in load_settings(None).profiles)


def server_flags(result):
    [line] = [line.strip() for line in result.stdout.splitlines() if line.startswith("  ")]
    return line


def test_after_init_check_finds_the_mark(cli):
    result = cli("init", "--generator", "kgw", *MODELS, "--key-stdin")
    assert key_file("assistant").stat().st_mode & 0o777 == 0o600
    assert KEY not in result.stdout + Path("provenance.toml").read_text()
    write("a.py", MARKED)
    assert cli("check").returncode == 1


def test_with_no_options_it_sets_up_letters_and_prints_the_servers_commands(cli, monkeypatch):
    printed = cli("init").stdout
    assert profiles() == (Profile("letters", scorer=MODEL),)
    install, *starts = (
        shlex.split(line) for line in printed.splitlines() if re.match(r"  [^#]", line)
    )
    assert install[:3] == ["pip", "install", "--no-deps"]
    assert Path(install[3], "pyproject.toml").exists()
    [(variable, path)] = {tuple(start[0].split("=")) for start in starts}
    monkeypatch.setenv(variable, path)
    assert (len(starts), read_mark().key) == (3, stored_key("assistant"))
    assert Path(path).stat().st_mode & 0o077 == 0
    assert stored_key("assistant") not in printed

    write("provenance.toml", Path("provenance.toml").read_text() + "margin = 0.25\n")
    assert cli("init").returncode == 0
    assert (read_mark().key, read_mark().settings["margin"]) == (stored_key("assistant"), 0.25)


def test_it_asks_in_a_terminal_and_a_new_key_is_the_default():
    ours, theirs = pty.openpty()
    streams = dict.fromkeys(("stdin", "stdout", "stderr"), theirs)
    with subprocess.Popen(
        ["provenance", "init", "--generator=vllm"], start_new_session=True, **streams
    ) as process:
        answers = {"by Hugging": MODEL, "scorer": "none", "new one": ""}
        for question, answer in answers.items():
            shown = b""
            while question.encode() not in shown:
                shown += os.read(ours, 1000)
            os.write(ours, f"{answer}\n".encode())
    os.close(ours)
    os.close(theirs)
    assert process.returncode == 0
    assert profiles() == (Profile("vllm", MODEL, scorer="none"),)
    assert int(stored_key("assistant")) > 2**32


@pytest.mark.parametrize("generator", [name for name in PRESETS if name != "tgi"])
def test_a_new_key_suits_its_generator_and_is_never_printed(cli, generator):
    result = cli("init", "--generator", generator, *MODELS, "--new-key")
    assert result.returncode == 0, result.stderr
    assert stored_key("assistant")[:12] not in result.stdout
    if generator.startswith("transformers"):
        config = eval(
            server_flags(result).partition("watermarking_config=")[2][:-1],
            {
                "WatermarkingConfig": transformers.WatermarkingConfig,
                "SynthIDTextWatermarkingConfig": transformers.SynthIDTextWatermarkingConfig,
            },
        )
        keys = getattr(config, "keys", None) or [config.hashing_key]
        assert ",".join(map(str, keys)) == stored_key("assistant")
    if generator == "sglang":
        config = Path(shlex.split(server_flags(result))[-1])
        assert int(json.loads(config.read_text())["key"], 16) == int(stored_key("assistant"), 16)
        assert config.stat().st_mode & 0o077 == 0


def test_the_flags_for_vllm_lead_back_to_the_same_profile(cli):
    printed = cli("init", "--generator", "vllm-dual-key", *MODELS, "--new-key")
    config = shlex.split(server_flags(printed))[-1]
    assert json.loads(config)["enforce"] is True
    assert '"draft_sample_method": "probabilistic"' in printed.stdout
    assert cli("init", "--name", "again", *MODELS, "--watermark-config", config).returncode == 0
    assert stored_key("again") == stored_key("assistant")
    assert profiles()[1].effective_preset == profiles()[0].effective_preset


def test_vllms_json_gives_the_settings_and_the_key(cli):
    write("server.json", '{"key": 42, "context_width": 3, "alpha": 0.1, "enforce": true}')
    assert cli("init", *MODELS, "--watermark-config", "server.json").returncode == 0
    assert profiles() == (Profile("vllm", MODEL, scorer="none", context_width=3),)
    assert stored_key("assistant") == "42"


@pytest.mark.parametrize(
    ("name", "before"),
    [
        ("provenance.toml", b"\xef\xbb\xbf# Ours.\r\nfalse-alarm-rate = 1e-4"),
        ("pyproject.toml", b"[tool.provenance]  # Ours.\nfalse-alarm-rate = 1e-4\n[tool.other]\n"),
    ],
)
def test_the_rest_of_the_file_is_left_as_it_is(cli, name, before):
    path = write(name, before)
    for profile in ("one", "two"):
        assert (
            cli("init", "--name", profile, "--generator", "vllm", *MODELS, "--new-key").returncode
            == 0
        )
    assert path.read_bytes().startswith(before)
    assert [profile.name for profile in profiles()] == ["one", "two"]
    assert load_settings(None).false_alarm_rate == 1e-4


def test_a_teammate_adds_only_the_key(cli, profile):
    before = profile.read_bytes()
    assert cli("init", "--key-stdin").returncode == 0
    assert (profile.read_bytes(), stored_key("assistant")) == (before, KEY)


def test_no_key_or_profile_is_ever_replaced(cli):
    cli("init", "--generator", "vllm", *MODELS, "--key-stdin")
    before = Path("provenance.toml").read_bytes()
    assert "holds another key" in cli("init", "--new-key").stderr
    assert "another profile named" in cli("init", "--generator", "kgw", *MODELS).stderr
    assert (Path("provenance.toml").read_bytes(), stored_key("assistant")) == (before, KEY)


@pytest.mark.parametrize(
    ("words", "phrase"),
    [
        (("--generator", "vllm"), "pass --model"),
        (("--key-stdin",), "32 hexadecimal digits"),
        (("--generator", "vllm", *MODELS), "--key-stdin"),
        (("--generator", "vlm", *MODELS, "--new-key"), "must be one of"),
        (("--generator", "tgi", *MODELS, "--new-key"), "fixed"),
        (("--generator", "vllm", "--model", "/absent", "--new-key"), "does not exist"),
        ((*MODELS, "--watermark-config", '{"key": 123456,'), "not vLLM's"),
        ((*MODELS, "--watermark-config", '{"key": -123456}'), "not one for vllm"),
        ((*MODELS, "--generator=kgw", "--watermark-config", '{"key": 123456}'), "is for vllm"),
        ((*MODELS, "--generator=sglang", "--watermark-config", '{"alpha": 1}'), "not SGLang's"),
        (("--generator=vllm", *MODELS, "--new-key", "--temperature=0"), "0 is too low"),
        (("--generator=sglang", *MODELS, "--new-key", "--temperature=0.2"), "0.2 is too low"),
    ],
)
def test_bad_input_writes_nothing(cli, words, phrase):
    result = cli("init", *words)
    assert (result.returncode, phrase in result.stderr) == (2, True), result.stderr
    assert "123456" not in result.stdout + result.stderr
    assert os.listdir() == []
    assert stored_key("assistant") is None


def test_a_public_key_is_called_out(cli):
    assert "anyone can forge" in cli("init", "--generator", "tgi", *MODELS).stdout


@pytest.mark.parametrize(
    ("config", "expected", "key"),
    [
        ({"key": "0x1f", "context_window": 6}, {"generator": "sglang", "context_width": 6}, "0x1f"),
        ({"key": "12", "key_b": "ab"}, {"generator": "sglang"}, "12,ab"),
        (
            {"keys": [1, 2], "ngram_len": 3},
            {"generator": "sglang-synthid", "context_width": 2},
            "1,2",
        ),
    ],
)
def test_sglangs_json_gives_the_settings_and_the_key(cli, config, expected, key):
    write("server.json", json.dumps(config))
    assert cli("init", *MODELS, "--watermark-config", "server.json").returncode == 0
    assert profiles() == (Profile(model=MODEL, scorer="none", **expected),)
    assert stored_key("assistant") == key


@pytest.mark.parametrize("sampling", [{"temperature": 0.1}, {"top_k": 1}])
def test_a_model_whose_own_defaults_leave_no_mark_is_refused(cli, tiny_model, sampling):
    shutil.copytree(tiny_model, "model")
    write("model/generation_config.json", json.dumps(sampling))
    words = "init", "--model=model", "--scorer=none", "--new-key", "--generator"
    assert (cli(*words, "vllm").returncode, stored_key("assistant")) == (2, None)
    assert cli(*words, "kgw").returncode == 0
