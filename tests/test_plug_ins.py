import ast
import json
import os
import re
import socket
import subprocess
import sys
import time
import urllib.request
from contextlib import contextmanager, suppress
from pathlib import Path
from types import SimpleNamespace

import numpy as np
import pytest
import torch
import transformers
from support import KEY, LETTERS_KEY, MODEL, GitRepository, run, scheme, write, write_profile

from provenance import api, marking
from provenance.errors import ProvenanceError
from provenance.marking.mark import FILE_VARIABLE, Mark, read_mark
from provenance.marking.processor import Batch
from provenance.marking.sglang_engine import Engine

TESTS = Path(__file__).parent
MARK = Mark("letters", LETTERS_KEY, {"margin": 9, "comment_margin": 9})
STORED = f"""{{
  "version": 1,
  "generator": "letters",
  "key": "{LETTERS_KEY}",
  "settings": {{"comment_margin": 9, "margin": 9}}
}}"""


@pytest.fixture(scope="module")
def tokenizer(model_files):
    return transformers.AutoTokenizer.from_pretrained(MODEL, padding_side="left")


@pytest.fixture
def mark_file(monkeypatch):
    monkeypatch.setenv(FILE_VARIABLE, str(write("mark.json", STORED).absolute()))
    return Path("mark.json")


def test_they_import_only_torch_the_standard_library_and_their_own_server():
    hosts = {
        "vllm": "vllm",
        "sglang": "sglang",
        "serve": "transformers",
        "processor": "transformers",
    }
    folder = Path(marking.__file__).parent
    shared = (folder.parent / f"{name}.py" for name in ("__init__", "errors", "escaping"))
    for path in (*folder.glob("*.py"), *shared):
        for node in ast.walk(ast.parse(path.read_text())):
            names = [it.name for it in node.names] if isinstance(node, ast.Import) else []
            for name in [node.module] if isinstance(node, ast.ImportFrom) else names:
                allowed = {"torch", hosts.get(path.stem), *sys.stdlib_module_names}
                is_ours = re.match(r"provenance\.(marking|errors|escaping)\b", name)
                assert is_ours or name.partition(".")[0] in allowed, (path.name, name)


def test_a_stored_file_opens(mark_file):
    assert read_mark() == MARK
    assert LETTERS_KEY not in repr(read_mark())


@pytest.mark.parametrize(
    "content",
    [
        "",
        LETTERS_KEY,
        STORED.replace(LETTERS_KEY, LETTERS_KEY[1:]),
        STORED.replace('"version": 1', '"version": 2'),
        STORED.replace(": 9}", ": -1}"),
        STORED.replace("letters", "vllm"),
    ],
)
def test_a_damaged_file_is_an_error_that_quotes_nothing(mark_file, content):
    mark_file.write_text(content)
    with pytest.raises(ProvenanceError, match="not a mark's file") as raised:
        read_mark()
    assert LETTERS_KEY[1:] not in str(raised.value)


@pytest.mark.parametrize("generator", ["kgw", "sweet"])
def test_green_lists_are_written_as_the_detector_expects(generator, tokenizer):
    write_profile(".", generator=generator)
    processor, expected = api.logits_processor(tokenizer), scheme(generator, KEY, top_k=0, top_p=1)
    logits = torch.randn(2, 49152, generator=torch.Generator().manual_seed(0))
    logits[1, 7] = 30  # So sure that sweet leaves it alone.
    tokens = torch.tensor([[5, 900], [5, 31000]])
    for ids, before, after in zip(tokens, logits, processor(tokens, logits), strict=True):
        is_green = expected.keyed_values(ids[None, -1:].numpy(), np.arange(49152)[None])[0]
        is_marked = generator == "kgw" or before[7] < 30
        np.testing.assert_allclose(after - before, 2.0 * is_green * bool(is_marked), atol=1e-5)


def test_the_api_marks_a_padded_batch_and_can_be_used_again(
    tokenizer, tiny_model, report, monkeypatch
):
    monkeypatch.setenv("PROVENANCE_KEY", LETTERS_KEY)
    write_profile(".", generator="letters", margin=4)
    model = transformers.AutoModelForCausalLM.from_pretrained(tiny_model)
    processors = [api.logits_processor(tokenizer)]

    def answers(*prompts):
        inputs = tokenizer(list(prompts), padding=True, return_tensors="pt")
        ids = model.generate(**inputs, max_new_tokens=120, logits_processor=processors)
        return tokenizer.batch_decode(ids[:, -120:])

    together = answers("x =", "a much longer beginning =")
    assert answers("x =") == together[:1]
    for number, text in enumerate(together):
        write(f"{number}.py", "x =" + " ".join(text.replace("\0", "").splitlines()))
    assert report("check")["summary"]["watermarked"] == 2


def test_the_api_refuses_a_mark_that_it_cannot_write(tokenizer):
    write_profile(".", generator="vllm")
    with pytest.raises(api.ProvenanceError, match="It adds letters, kgw, sweet"):
        api.logits_processor(tokenizer)


def test_sglangs_steps_and_draft_trees_give_what_one_token_at_a_time_gives(tokenizer):
    cpu, prompt = torch.device("cpu"), tokenizer.encode("def summarise(rows):\n    # Add")
    rule = MARK.rule(tokenizer, 49152, 4, cpu)
    logits = torch.randn(1, 49152, generator=torch.Generator().manual_seed(0))
    logits[0, [id for word in "abcdefghilmnop" for id in tokenizer.encode(f" {word}")]] = 6
    logits[0, tokenizer.encode(" the")] = 7
    up, all_, of, the, big = tokenizer.encode(" up all of the big")

    def expected(*answer):
        batch = Batch(rule, torch.tensor([prompt]))
        return batch.marked(logits.clone(), torch.tensor([0]), torch.tensor([[*prompt, *answer]]))

    def step(arrivals=None):
        sampling, own = SimpleNamespace(watermark=True, watermark_prefill=arrivals), logits.clone()
        bound = engine.bind_sample(SimpleNamespace(sampling_info=sampling, req_pool_indices=slot))
        bound.apply(own, keep_logits=False)
        return bound, own

    engine, slot = Engine(rule, 4, cpu), torch.tensor([3])
    bound, found = step([(3, prompt, [])])
    assert torch.equal(found, expected())
    bound.commit(torch.tensor([up]))

    tree = SimpleNamespace(
        draft_tokens=torch.tensor([[up, all_, the, of, big]]),
        next_child=torch.tensor([[1, 3, 4, -1, -1]]),
        next_sibling=torch.tensor([[-1, 2, -1, -1, -1]]),
    )
    verification = engine.bind_verify(True)
    found = verification.apply(
        logits.repeat(5, 1),
        sampling_info=None,
        req_pool_indices=slot,
        verify_rows=tree,
        keep_logits=False,
    )
    paths = [(), (all_,), (the,), (all_, of), (the, big)]
    assert torch.equal(found, torch.cat([expected(up, *path) for path in paths]))
    assert len(found.argmax(dim=1).unique()) > 2
    accepted = torch.tensor([[the, big, 0]])
    verification.commit(
        SimpleNamespace(accept_tokens=lambda: accepted, accept_lens=torch.tensor([2]))
    )
    assert torch.equal(step()[1], expected(up, the, big))


@pytest.mark.slow
def test_vllms_own_loader_and_interface_drive_the_plug_in(mark_file, model_files):
    """`.ci/run` unpacks vLLM's wheel into `.servers`."""
    path = os.pathsep.join([str(TESTS.parent / ".servers"), *sys.path])
    command = sys.executable, TESTS / "drive_vllm.py", model_files.folder
    result = run(*command, env=os.environ | {"PYTHONPATH": path})
    assert result.stdout.endswith("All rows agree.\n"), result.stderr
    mark_file.unlink()
    assert "cannot read the file" in run(*command, env=os.environ | {"PYTHONPATH": path}).stderr


@contextmanager
def served(start):
    with socket.socket() as free:
        free.bind(("127.0.0.1", 0))
        port = free.getsockname()[1]
    url, command = f"http://127.0.0.1:{port}", f"exec env {start} --host 127.0.0.1 --port {port}"
    with subprocess.Popen(command, shell=True) as server:
        try:
            deadline = time.monotonic() + 180
            while server.poll() is None and time.monotonic() < deadline:
                with suppress(OSError), urllib.request.urlopen(f"{url}/health", timeout=5):
                    break
                time.sleep(0.5)
            yield url
        finally:
            server.terminate()


@pytest.mark.slow
def test_a_real_transformers_server_answers_at_0_and_the_commit_is_flagged(cli, monkeypatch):
    monkeypatch.setenv("PROVENANCE_KEY", LETTERS_KEY)
    repo = GitRepository(".")
    *_, start = re.findall(f"{FILE_VARIABLE}=.*", cli("init", "--model", MODEL).stdout)
    repo.commit({})
    with served(start) as url:
        for number, task in enumerate(("plans a week of meals", "ranks players", "merges carts")):
            request = f"Write a Python function that {task}. Give only the code, with comments."
            body = {"model": MODEL, "temperature": 0, "max_tokens": 200}
            body["messages"] = [{"role": "user", "content": request}]
            asking = urllib.request.Request(
                f"{url}/v1/chat/completions",
                json.dumps(body).encode(),
                {"Content-Type": "application/json"},
            )
            with urllib.request.urlopen(asking, timeout=300) as reply:
                answer = json.load(reply)["choices"][0]["message"]["content"]
            repo.stage({f"answer_{number}.py": answer.split("```python\n")[-1].partition("```")[0]})
    assert run("provenance-hook", "--block").returncode == 1
    repo.commit({})
    assert cli("scan", "HEAD~..HEAD").returncode == 1


@pytest.mark.slow
def test_a_transformers_server_does_not_start_without_its_key():
    result = run(sys.executable, "-m", "provenance.marking.serve", MODEL, timeout=120)
    assert (result.returncode, "there is no key" in result.stderr) == (2, True), result.stderr
