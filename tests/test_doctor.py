import functools
import json
import re
import threading
import zlib
from contextlib import contextmanager
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer

import numpy as np
import pytest
from support import GENERATED, KEY, LETTERS_KEY, MARKED, MODEL, run, scheme, write, write_profile

from provenance.models.files import find_model
from provenance.models.tokenizer import load_tokenizer
from provenance.schemes.sampling import softmax


@functools.cache
def vocabulary():
    tokenizer = load_tokenizer(find_model(MODEL, weights=False))
    words = [id for id in range(300, 1500) if re.fullmatch(r" [a-z]{3,}", tokenizer.decode([id]))]
    return tokenizer, words


def assistant_writes(marked, count=250, seed=0, temperature=1.0):
    """Words from a toy model that has one favourite and a few other choices at each step."""
    (tokenizer, words), chance = vocabulary(), np.random.default_rng(seed)
    ids = list(words[:8])
    for _ in range(count):
        logits = np.full(1500, -50, dtype=np.float32)
        logits[chance.choice(words, 12, replace=False)] = [2.0] + [0.0] * 11
        logits /= np.float32(temperature or 0.01)
        logits = (
            marked.next_token_logits(np.array(ids[-marked.width :]), logits) if marked else logits
        )
        ids.append(int(chance.choice(1500, p=softmax(logits))))
    return tokenizer.decode(ids)


@pytest.fixture
def doctor(cli):
    def examine(*words):
        result = cli("doctor", "--format=json", *words)
        assert result.returncode in (0, 1), result.stderr
        checks = json.loads(result.stdout)["checks"]
        assert result.returncode == any(check["state"] == "failed" for check in checks)
        assert KEY not in result.stdout
        return {check["name"]: f"{check['state']}: {check['message']}" for check in checks}

    return examine


def test_it_checks_each_part_and_says_that_the_mark_is_unproven(repo, daemon, cli, doctor):
    found = doctor()
    assert list(found) == ["model", "key", "device", "daemon", "hook", "mark"]
    assert "anyone can forge" in found["key"]
    assert found["daemon"].startswith("ok: answers as process")
    assert found["hook"].startswith("note: not installed")
    assert found["mark"].startswith("note: not proven")
    run("provenance-hook", "install")
    assert "ok     hook       installed\n" in cli("doctor").stdout


def test_a_real_sample_is_found_with_the_length_that_a_function_needs(doctor):
    write_profile(".", scorer=MODEL, temperature=0.5)
    write("answer.md", GENERATED.replace("\n", "\r\n"))
    found = doctor("answer.md")
    assert found["device"].startswith("ok: the scorer loads on")
    needed = re.match(
        r"ok: the mark of 'assistant' is found .* about (\d+) tokens", found["samples"]
    )
    assert 50 <= int(needed[1]) <= 200


@pytest.mark.parametrize(
    ("profile", "truth", "advice"),
    [
        ({"generator": "transformers", "rng": "cpu"}, {"rng": "cuda"}, 'set rng = "cuda".'),
        (
            {"generator": "kgw", "rng": "cpu"},
            {"vocabulary_size": 49280},
            "set vocabulary-size = 49280.",
        ),
        ({"generator": "vllm"}, {"context_width": 2}, "set context-width = 2."),
        (
            {"generator": "kgw", "gamma": 0.3},
            {"generator": "vllm", "gamma": None},
            'set generator = "vllm"; remove gamma.',
        ),
        ({"generator": "kgw", "rng": "cpu"}, {"key": 15485863}, "give the server your key"),
        ({"generator": "vllm"}, {"key": 999}, "Check that the key is the assistant's"),
        ({"generator": "vllm", "temperature": 0.2}, None, "Temperature 0.2 is too low"),
    ],
)
def test_it_names_what_is_wrong(doctor, profile, truth, advice):
    write_profile(".", **profile)
    write("sample.txt", assistant_writes(truth and scheme(**profile | truth), count=150))
    message = doctor("sample.txt")["samples"]
    assert message.startswith("failed: no mark is found")
    assert advice in message


@contextmanager
def assistant(marked, has_tools=True, token=None, change=lambda body, message: None):
    """A loopback server that speaks as vLLM does. Gives its URL and the requests it got."""
    requests = []

    class Handler(BaseHTTPRequestHandler):
        def reply(self, status, body):
            if token and self.headers["Authorization"] != f"Bearer {token}":
                status = 401
            self.send_response(status)
            self.end_headers()
            self.wfile.write(json.dumps(body).encode())

        def do_GET(self):
            self.reply(200 if self.path == "/v1/models" else 404, {"data": [{"id": "served"}]})

        def do_POST(self):
            raw = self.rfile.read(int(self.headers["Content-Length"]))
            body = json.loads(raw)
            requests.append(body)
            if not self.path.startswith("/v1/") or ("tools" in body and not has_tools):
                return self.reply(400, {"error": {"message": "requires --tool-call-parser"}})
            text = assistant_writes(marked, 40, zlib.crc32(raw), body.get("temperature", 1))
            arguments = json.dumps({"content": text + "\n cut"})[:-4]
            message = {"content": text, "tool_calls": [{"function": {"arguments": arguments}}]}
            change(body, message)
            return self.reply(200, {"choices": [{"text": text, "message": message}]})

        def log_message(self, *_):
            pass

    with ThreadingHTTPServer(("127.0.0.1", 0), Handler) as server:
        threading.Thread(target=server.serve_forever, args=(0.01,)).start()
        try:
            yield f"http://127.0.0.1:{server.server_port}", requests
        finally:
            server.shutdown()


def test_an_endpoint_is_asked_three_ways_at_the_clients_temperature(doctor, cli, monkeypatch):
    write_profile(".", generator="vllm", temperature=0.9)
    with assistant(scheme("vllm", temperature=1), token="secret") as (url, requests):
        assert "PROVENANCE_ENDPOINT_TOKEN" in cli("doctor", "--endpoint", url).stderr
        monkeypatch.setenv("PROVENANCE_ENDPOINT_TOKEN", "secret")
        found = doctor("--endpoint", url, "--temperature=0.9")
    assert all(found[way].startswith("ok: the mark") for way in ("chat", "tool call", "completion"))
    assert {(body["model"], body["temperature"]) for body in requests} == {("served", 0.9)}
    assert KEY not in json.dumps(requests)


def test_a_cold_client_is_told_what_would_work(doctor):
    write_profile(".", generator="vllm")
    with assistant(scheme("vllm", temperature=1), has_tools=False) as (url, _):
        found = doctor("--endpoint", f"{url}/v1/", "--temperature", "0.2")
    assert found["chat"].startswith("failed: the temperature (0.2) is too low to leave a mark; 0.8")
    assert ("0.7 or more" in found["completion"], "kgw" in found["completion"]) == (True, False)
    assert found["tool call"] == (
        "failed: not tested, as the server answered 400 Bad Request: requires --tool-call-parser"
    )


def test_an_endpoint_is_asked_at_0_by_default_and_the_missed_clients_are_named(doctor):
    write_profile(".", generator="vllm", temperature=0.9)
    with assistant(scheme("vllm", temperature=1)) as (url, requests):
        found = doctor("--endpoint", url)
    assert requests[0]["temperature"] == 0
    missed = {
        "chat": "Aider",
        "tool call": "Roo Code and Copilot",
        "completion": "Continue and Tabby",
    }
    for way, clients in missed.items():
        assert found[way].startswith("failed: the temperature (0) is too low")
        assert f"Code from {clients} will be missed. Switch to `letters`" in found[way]


def test_a_server_without_the_plug_in_fails(doctor, monkeypatch):
    monkeypatch.setenv("PROVENANCE_KEY", LETTERS_KEY)
    write_profile(".", generator="letters")
    with assistant(None) as (url, _):
        found = doctor("--endpoint", url)
    assert found["chat"].startswith("failed: no mark is found")
    assert found["tool call"].endswith("Qwen Code and Zed will be missed.")


def test_an_endpoint_that_gives_nothing_is_an_error(cli, profile):
    with assistant(None) as (url, _):
        assert "gave no code" in cli("doctor", "--endpoint", f"{url}/other").stderr
    for address, phrase in ((url, "cannot reach"), ("file:///sample", "takes a URL")):
        result = cli("doctor", "--endpoint", address)
        assert (result.returncode, phrase in result.stderr) == (2, True)


@pytest.mark.parametrize(
    "thought", [{"content": "", "reasoning_content": "Hm"}, {"content": None, "reasoning": "Hm"}]
)
@pytest.mark.parametrize(
    ("needed", "expected"),
    [(1000, "ok: the mark"), (10**6, "failed: not tested, as the model spent")],
)
def test_a_reasoning_model_gets_more_tokens_and_its_key_is_not_blamed(
    doctor, thought, needed, expected
):
    def think(body, message):
        if body["max_tokens"] < needed:
            message.update(thought, tool_calls=None)

    write_profile(".", generator="vllm", temperature=0.9)
    with assistant(scheme("vllm", temperature=1), change=think) as (url, _):
        found = doctor("--endpoint", url, "--temperature=0.9")
    assert [found[way].startswith(expected) for way in ("chat", "tool call")] == [True, True]


def test_one_reply_without_a_tool_call_leaves_the_others(doctor):
    def decline(body, message):
        if "plan_meals" in str(body):
            del message["tool_calls"]

    write_profile(".", generator="vllm", temperature=0.9)
    with assistant(scheme("vllm", temperature=1), change=decline) as (url, _):
        assert doctor("--endpoint", url, "--temperature=0.9")["tool call"].startswith(
            "ok: the mark"
        )


def test_a_profile_that_can_never_be_detected_fails_without_a_sample(doctor):
    write_profile(".", generator="vllm", temperature=0)
    assert doctor()["model"].startswith("failed: temperature 0 is too low for vllm")
    write_profile(".", generator="kgw", temperature=0)
    assert doctor()["model"].startswith("ok: ")


def test_a_key_gets_its_check_value_once_it_is_proven(doctor, cli, profile, monkeypatch):
    doctor()
    assert "key-check" not in profile.read_text()
    write("sample.py", MARKED)
    assert doctor("sample.py")["key check"].startswith("ok: added")
    assert cli("check").returncode == 1
    monkeypatch.setenv("PROVENANCE_KEY", "987654321")
    assert cli("check").returncode == 2
