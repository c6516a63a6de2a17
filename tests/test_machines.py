"""Machines, libraries and models other than the ones that the tests run on."""

import json
import shutil
import subprocess
import sys
import threading
import time
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

import numpy as np
import pytest
import tokenizers
import torch
import transformers
from support import MARKED, predicted, run, write, write_profile

from provenance.daemon import client
from provenance.models import int8, loading, processor
from provenance.models.files import find_model
from provenance.models.runner import ModelRunner, load_runner
from provenance.scoring.variants import Spelling, Variant
from provenance.scoring.vocabulary import Vocabulary

SMALL = {"hidden_size": 32, "intermediate_size": 32, "num_hidden_layers": 1, "head_dim": 16}
TEXT = SMALL | {"vocab_size": 49152, "num_attention_heads": 2, "num_key_value_heads": 2}


def saved(model, tiny_model):
    model.save_pretrained("model")
    shutil.copy(tiny_model / "tokenizer.json", "model")
    return find_model(str(Path("model").absolute()), weights=True)


def verdicts(report, scorer, *options):
    write("a.py", MARKED)
    write_profile(".", scorer=str(scorer))
    return [found["verdict"] for found in report("check", "a.py", *options)["functions"]]


@pytest.mark.parametrize("device", ["cpu", "auto"])
@pytest.mark.parametrize(
    "fact",
    ["torch.backends.mps.is_available", "torch.cuda.device_count", "torch.cuda.is_available"],
)
def test_a_device_that_torch_sees_and_cannot_use(report, tiny_model, monkeypatch, fact, device):
    monkeypatch.setattr(fact, lambda: 1)
    assert verdicts(report, tiny_model, "--device", device) == ["watermarked"]


def test_passes_never_overlap_on_a_device_that_takes_one_thread(tiny_model, monkeypatch):
    monkeypatch.setattr(loading, "ONE_THREAD_ONLY", ("cpu",))
    model = loading.load_model(find_model(str(tiny_model), weights=True), "cpu", "float32")
    scorer, inside, counts, urgent_is_done = ModelRunner(model), [], [], threading.Event()

    def enter(*_):
        inside.append(None)
        counts.append(len(inside))
        time.sleep(0.02)

    model.base_model.register_forward_pre_hook(enter)
    model.base_model.register_forward_hook(lambda *_: inside.pop())
    scorer.batch_tokens = 20
    passages = [([start], list(range(20))) for start in range(6)]
    with ThreadPoolExecutor(3) as threads:
        # It gives way to the others, as a scan does to an edit.
        slow = threads.submit(
            predicted, scorer, passages, checkpoint=lambda: counts and urgent_is_done.wait(30)
        )
        urgent = [threads.submit(predicted, scorer, passages) for _ in range(2)]
        assert [len(work.result(20)) for work in urgent] == [6, 6]
        urgent_is_done.set()
        assert (len(slow.result()), max(counts)) == (6, 1)


def test_on_windows_the_daemon_gets_no_console(monkeypatch):
    flags, start = [], subprocess.Popen

    def noted(_, creationflags, **options):
        flags.append(creationflags)
        return start(["true"], **options)

    monkeypatch.setattr(subprocess, "CREATE_NO_WINDOW", 0x08000000, raising=False)
    monkeypatch.setattr(subprocess, "Popen", noted)
    client.start_daemon()
    assert flags == [0x08000000]


@pytest.mark.skipif(not processor.has_avx2(), reason="needs AVX2")
@pytest.mark.parametrize("broken", [lambda *_: 1 / 0, lambda rows, *_: torch.zeros(rows.shape)])
def test_without_torchs_private_operators_another_dtype_is_used(
    report, tiny_model, monkeypatch, broken
):
    files = find_model(str(tiny_model), weights=True)
    assert int8.is_supported()
    monkeypatch.setattr(torch.ops.onednn, "qlinear_pointwise", broken)
    assert loading.precision(files, "cpu", "auto") in ("bfloat16", "float32")
    assert verdicts(report, tiny_model, "--device=cpu") == ["watermarked"]


def test_without_transformers_private_switch_batches_are_padded(report, tiny_model, monkeypatch):
    def refuse(*_, **__):
        raise TypeError("another signature")

    monkeypatch.setitem(transformers.AttentionInterface._global_mapping, "provenance", refuse)
    assert verdicts(report, tiny_model) == ["watermarked"]


HOST = """
import ctypes, os, torch, transformers
import transformers.models.llama.modeling_llama

def state():
    logging = transformers.logging
    bars = logging.is_progress_bar_enabled()
    return dict(os.environ), torch.get_num_threads(), logging.get_verbosity(), bars

ctypes.CDLL.mallopt = property(lambda _: exit("the allocator was tuned"))
import provenance.models.runner
torch.set_num_threads(3)
before = state()
from provenance import api
detector = api.load()
print(detector.scan().is_watermarked, detector.check(".").is_watermarked, state() == before)
"""


@pytest.mark.slow
def test_the_api_leaves_its_host_program_as_it_was(repo, tiny_model, monkeypatch):
    for name in ("ONEDNN_PRIMITIVE_CACHE_CAPACITY", "OPENBLAS_NUM_THREADS", "HF_HUB_VERBOSITY"):
        monkeypatch.delenv(name, raising=False)
    write_profile(".", scorer=str(tiny_model))
    repo.commit({"a.py": MARKED, "b.py": MARKED.replace("items", "things")})
    result = run(sys.executable, "-c", HOST)
    assert (result.stdout, result.stderr) == ("True True True\n", "")


@pytest.mark.parametrize("cause", ["tokenizer", "template", "gemma", None])
def test_every_window_begins_with_the_scorers_own_first_token(tiny_model, cause, monkeypatch):
    kind = "gemma" if cause == "gemma" else "llama"
    config = transformers.AutoConfig.for_model(
        kind, **TEXT, max_position_embeddings=64, bos_token_id=7
    )
    files = saved(transformers.AutoModelForCausalLM.from_config(config), tiny_model)
    if cause == "template":
        write("model/chat_template.jinja", "{{ bos_token }}")
    if cause == "tokenizer":
        tokenizer = tokenizers.Tokenizer.from_file("model/tokenizer.json")
        start = [(tokenizer.id_to_token(7), 7)]
        tokenizer.post_processor = tokenizers.processors.TemplateProcessing(
            f"{start[0][0]} $A", special_tokens=start
        )
        tokenizer.save("model/tokenizer.json")
    runner, windows, run_batch = load_runner(files, "cpu", "float32"), [], ModelRunner._run
    monkeypatch.setattr(
        ModelRunner, "_run", lambda *given: windows.extend(given[1]) or run_batch(*given)
    )
    [found] = predicted(runner, [(list(range(100, 200)), list(range(200, 400)))])
    assert found.ids[:, 0].tolist() == list(range(200, 400))
    assert {window.ids[0] == 7 for window in windows} == {cause is not None}
    assert max(len(window.ids) for window in windows) == 64


@torch.inference_mode()
def test_a_model_that_also_reads_images_can_score(tiny_model):
    vision = SMALL | {"model_type": "pixtral", "num_attention_heads": 2, "image_size": 32}
    config = transformers.Mistral3Config(
        vision_config=vision, text_config=TEXT | {"model_type": "mistral"}
    )
    model = transformers.Mistral3ForConditionalGeneration(config).eval()
    scorer = load_runner(saved(model, tiny_model), "cpu", "float32")
    [found] = predicted(scorer, [([50], [60, 70])])
    expected = model(torch.tensor([[50, 60]])).logits[0].log_softmax(-1)[[0, 1], [60, 70]]
    np.testing.assert_allclose(found.log_probabilities[:, 0], expected, atol=1e-3)


def test_a_model_that_cannot_score_is_not_called_damaged(cli, tiny_model):
    shutil.copytree(tiny_model, "model")
    write("model/config.json", json.dumps({"model_type": "t5"}))
    write("a.py", MARKED)
    write_profile(".", scorer="model")
    assert "is a 't5' model" in cli("check", "a.py").stderr


def test_a_respelled_token_gets_no_leading_space_from_sentencepiece():
    pieces = ["▁", "0", "(", "\\", '"', "\n", "n", "▁\\"]
    ids = {piece: id for id, piece in enumerate(pieces)}
    tokenizer = tokenizers.Tokenizer(tokenizers.models.BPE(ids, [("▁", "\\")]))
    tokenizer.pre_tokenizer = tokenizers.pre_tokenizers.Metaspace()
    tokenizer.decoder = tokenizers.decoders.Metaspace()
    escaped = Vocabulary(tokenizer).respelled(np.array([4, 5]), Variant(Spelling.JSON))
    assert escaped.tolist() == [ids["\\"]] * 2
