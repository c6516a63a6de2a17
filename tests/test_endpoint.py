"""Scoring on a server."""

import json
import sys
import threading
import time

import pytest
from stand_in import serving
from support import (
    GENERATED,
    KEY,
    LETTERS_KEY,
    MARKED,
    UNMARKED,
    by_name,
    comments,
    function,
    run,
    write,
    write_profile,
)

from provenance import api
from provenance.config.folders import config_folder
from provenance.remote.connection import AT_ONCE

BOTH = pytest.mark.parametrize("server", ["vllm", "sglang"], indirect=True)


@pytest.fixture
def server(request, tiny_model, monkeypatch):
    write_profile(".", model=str(tiny_model), scorer=str(tiny_model))
    write("cart.py", MARKED)
    with serving(tiny_model, getattr(request, "param", "vllm")) as stand_in:
        monkeypatch.setenv("PROVENANCE_SCORER_ENDPOINT", f"{stand_in.url}/v1")
        yield stand_in


def many_files(count):
    for number in range(count):
        write(f"{number}.py", function("f", comments(2, number, 0)))


def assert_fails(result, phrase):
    assert (result.returncode, result.stdout) == (2, "")
    assert phrase in result.stderr


@BOTH
@pytest.mark.parametrize("generator", ["vllm", "kgw", "letters"])
def test_p_values_are_those_of_the_same_model_here(
    server, report, tiny_model, generator, monkeypatch
):
    monkeypatch.setenv("PROVENANCE_KEY", LETTERS_KEY if generator == "letters" else KEY)
    path = write_profile(".", generator=generator, model=str(tiny_model), scorer=str(tiny_model))
    write(path, f'dtype = "float32"\n{path.read_text()}')
    write("cart.py", "\n\n".join([UNMARKED, GENERATED, function("long", comments(30, 0, 0.2))]))
    here = by_name(report("check", "--scorer-endpoint=none"))
    assert not server.received
    there = by_name(report("check"))
    assert max(map(len, server.texts)) == server.context - 2
    assert here.keys() == there.keys()
    for name in here:
        assert there[name]["p_value"] == pytest.approx(here[name]["p_value"], rel=0.02)
    assert not any(key in str(server.received) for key in (KEY, LETTERS_KEY))


def test_neighbours_share_a_request_and_a_second_run_sends_no_code(server, cli):
    write("cart.py", "\n\n".join(function(f"f{n}", comments(2, n)) for n in range(3)))
    first = cli("check")
    assert (first.returncode, len(server.texts)) == (1, 1)
    assert (cli("check").stdout, len(server.texts)) == (first.stdout, 1)


def test_a_lower_limit_on_candidates_is_respected(server, cli):
    server.most_candidates = 5
    assert cli("check").returncode == 1


@BOTH
def test_another_model_is_an_error_and_gets_no_code(server, cli):
    server.source = "acme/other"
    assert_fails(cli("check"), "serves another model, acme/other")
    assert not server.texts


def test_another_tokenizer_under_the_same_name_is_an_error(server, cli):
    server.tokenizer.add_tokens(["total_price"])
    assert_fails(cli("check"), "another tokenizer")


def test_letters_takes_whichever_model_is_served(server, cli, tiny_model, monkeypatch):
    monkeypatch.setenv("PROVENANCE_KEY", LETTERS_KEY)
    write("provenance.toml", '[[watermark]]\ngenerator = "letters"\n')
    assert_fails(cli("check"), "Set the profile's `model`")
    server.source = str(tiny_model)
    assert (cli("check").returncode, len(server.texts)) == (0, 1)


def rows_of(reply):
    about = reply.get("meta_info")
    return about["input_token_logprobs"] if about else reply["choices"][0]["prompt_logprobs"]


def spoil(_, reply):
    row = rows_of(reply)[-1]
    if isinstance(row, list):
        row[0] = float("nan")
    else:
        next(iter(row.values()))["logprob"] = float("nan")


@BOTH
@pytest.mark.parametrize(
    ("fault", "phrase"),
    [
        (lambda *_: 500, "answered 500"),
        (lambda *_: 307, "answered 307"),
        (lambda _, reply: reply.clear(), "lacks the text's log-probabilities"),
        (lambda _, reply: rows_of(reply).__delitem__(-1), "lacks the text's log-probabilities"),
        (spoil, "not numbers"),
    ],
)
def test_a_bad_reply_is_an_error(server, cli, fault, phrase):
    server.fault = fault
    assert_fails(cli("check"), phrase)
    assert "/elsewhere" not in str(server.received)


def test_a_server_that_is_down_or_slow_is_an_error(server, cli, tiny_model, monkeypatch):
    with serving(tiny_model, "vllm") as stopped:
        pass
    assert_fails(cli("check", "--scorer-endpoint", stopped.url), "cannot reach")
    monkeypatch.setenv("PROVENANCE_ENDPOINT_TIMEOUT", "1")
    server.fault = lambda *_: time.sleep(2)
    assert_fails(cli("check"), "did not answer within 1 s")


def test_a_busy_server_is_asked_again_when_it_says(server, cli):
    times = []
    server.fault = lambda *_: times.append(time.monotonic()) or (429 if len(times) == 1 else None)
    assert cli("check").returncode == 1
    assert times[1] - times[0] >= 1


def test_requests_overlap_up_to_a_limit(server, cli):
    many_files(3 * AT_ONCE)
    running, counts, full = [], [], threading.Event()

    def linger(*_):
        running.append(None)
        counts.append(len(running))
        if len(running) >= AT_ONCE:
            time.sleep(0.2)
            full.set()
        full.wait(10)
        running.pop()

    server.fault = linger
    assert (cli("check").returncode, max(counts)) == (1, AT_ONCE)


def test_an_interrupted_run_goes_on(server, cli):
    many_files(40)
    server.fault = lambda *_: 500 if len(server.texts) > 30 else None
    assert_fails(cli("check"), "answered 500")
    time.sleep(0.3)  # For the requests that were on their way.
    server.fault, server.texts = lambda *_: None, []
    assert cli("check").returncode == 1
    assert 0 < len(server.texts) <= 11 + AT_ONCE


def test_the_token_is_sent_and_no_proxy_is_used(server, cli, tiny_model, monkeypatch):
    server.token = "secret"
    assert_fails(cli("check"), "Set PROVENANCE_ENDPOINT_TOKEN")
    monkeypatch.setenv("PROVENANCE_ENDPOINT_TOKEN", "secret")
    with serving(tiny_model, "vllm") as proxy:
        monkeypatch.setenv("http_proxy", proxy.url)
        monkeypatch.setenv("no_proxy", "")
        assert (cli("check").returncode, proxy.received) == (1, [])


def test_an_address_with_a_password_is_refused_unquoted(server, cli):
    result = cli("check", "--scorer-endpoint", server.url.replace("//", "//me:hush@"))
    assert_fails(result, "takes a URL")
    assert "hush" not in result.stderr


@pytest.mark.parametrize("words", [[], ["--config=provenance.toml"]])
def test_a_project_cannot_name_the_server(server, cli, monkeypatch, tmp_path, words):
    monkeypatch.delenv("PROVENANCE_SCORER_ENDPOINT")
    config = tmp_path / "provenance.toml"
    write(config, f'scorer-endpoint = "{server.url}"\n{config.read_text()}')
    assert_fails(cli("check", *words), "A project cannot say where code is sent")
    assert not server.received


def test_init_keeps_the_address_in_the_users_own_config_and_says_where_code_goes(
    server, cli, monkeypatch, tmp_path
):
    monkeypatch.delenv("PROVENANCE_SCORER_ENDPOINT")
    own = write(config_folder() / "provenance.toml", (tmp_path / "provenance.toml").read_text())
    told = f"your code is sent, unencrypted, to {server.url}"
    assert told in cli("init", "--scorer-endpoint", server.url).stdout
    assert server.url not in (tmp_path / "provenance.toml").read_text()
    assert told in cli("doctor").stdout
    assert (api.load().check(".").is_watermarked, len(server.texts)) == (True, 1)
    (tmp_path / "provenance.toml").unlink()
    assert cli("check").returncode == 1
    write(own, f'scorer-endpoint = "{server.url}"')
    assert_fails(cli("check"), "no watermark profile found")


@pytest.mark.parametrize("words", [[], ["--scorer-endpoint=none"]])
def test_torch_is_never_imported(server, tiny_model, words):
    write_profile(".", model=str(tiny_model), scorer="none")
    result = run(sys.executable, "-X", "importtime", "-m", "provenance", "check", *words)
    imported = {line.rpartition("|")[2].strip() for line in result.stderr.splitlines()}
    assert (result.returncode, bool(server.texts)) == (1, not words)
    assert imported & {"numpy", "torch", "transformers"} == {"numpy"}


def test_the_hook_and_scan_use_it_through_the_daemon(repo, server, daemon, cli):
    repo.stage({})
    assert (run("provenance-hook", "--block").returncode, len(server.texts)) == (1, 1)
    repo.commit({})
    assert json.loads(cli("scan", "--format=json").stdout)["summary"]["watermarked"] == 1
    server.source = "acme/other"
    assert_fails(cli("scan"), "serves another model")
