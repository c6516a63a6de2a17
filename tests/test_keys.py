"""A wrong key is an error, and never a clean result."""

import io
import sys

import pytest
from support import KEY, MARKED, MODEL, write, write_profile

from provenance.config.keys import key_file, store_key

WRONG = str(int(KEY) + 1)


@pytest.fixture(autouse=True)
def source(isolated):
    write("a.py", MARKED)


def test_a_profile_from_init_knows_its_key_in_any_spelling(cli, monkeypatch):
    assert cli("init", "--generator=kgw", "--model", MODEL, "--scorer=none").returncode == 0
    key_file("assistant").unlink()
    monkeypatch.setenv("PROVENANCE_KEY", hex(int(KEY)))
    assert cli("check").returncode == 1
    monkeypatch.setenv("PROVENANCE_KEY", WRONG)
    monkeypatch.setattr(sys, "stdin", io.StringIO(WRONG))
    for words in (["check"], ["doctor"], ["explain", "a.py:1"], ["init", "--key-stdin"]):
        result = cli(*words)
        assert (result.returncode, "is not the one" in result.stderr) == (2, True)
        assert WRONG not in result.stderr
    assert not key_file("assistant").exists()


def two_profiles():
    write(
        "provenance.toml",
        "".join([write_profile(".", name=it).read_text() for it in ("old", "new")]),
    )


@pytest.mark.parametrize("stored", [{"old": KEY}, {"old": KEY, "new": WRONG}])
def test_the_shared_variable_does_not_replace_the_key_files_of_several_profiles(
    report, monkeypatch, stored
):
    two_profiles()
    for name, key in stored.items():
        store_key(name, key)
    monkeypatch.setenv("PROVENANCE_KEY", WRONG)
    [found] = report("check")["functions"]
    assert (found["verdict"], found["watermark"]) == ("watermarked", "old")


def test_it_is_not_the_key_of_two_profiles_that_differ_only_in_name(cli):
    two_profiles()
    assert "both 'old' and 'new'" in cli("check").stderr


def test_it_overrides_a_lone_key_file_unless_it_is_another_profiles(cli, profile, monkeypatch):
    store_key("assistant", WRONG)
    assert cli("check").returncode == 1
    store_key("assistant", KEY)
    store_key("elsewhere", WRONG)
    monkeypatch.setenv("PROVENANCE_KEY", WRONG)
    assert cli("check").returncode == 1
