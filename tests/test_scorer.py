import random

import numpy as np
import pytest
import torch
import transformers
from support import GENERATED, MODEL, devices, predicted, write, write_profile

from provenance.analysis.watermark import Watermark
from provenance.config.settings import Profile
from provenance.errors import ProvenanceError
from provenance.models import processor
from provenance.models.files import find_model
from provenance.models.loading import load_model
from provenance.models.output_layer import top_k
from provenance.models.runner import ModelRunner
from provenance.scoring.passage import Passage, Positions

# Scores from the code of BIWD's authors: float32, key 15485863, gamma 0.5, delta 2.
PAPER_PROMPT = [1604, 3564, 12905, 2661, 727, 472, 1620, 46453, 253, 3564, 3327]
PAPER_CASES = [
    ([
        472, 42770, 446, 4389, 472, 327, 14496, 281, 1845, 24, 4152, 24, 5931, 10290, 448,
        21005, 446, 4928, 75, 12821, 13372, 448, 42770, 30, 3137, 24, 30370, 25, 472, 1003,
        13156, 24, 1614, 24, 12821, 266, 1292, 198,
    ], 3.6154),
    ([
        472, 327, 1336, 281, 4928, 42, 448, 585, 1336, 1758, 637, 49018, 629, 2475, 448,
        1336, 79, 3888, 446, 4928, 30, 3888, 24, 9061, 25, 448, 585, 1336, 79, 3888, 2471,
        216, 34, 1758, 216, 32, 42, 629, 1003, 4178, 1004, 1003, 3635, 198,
    ], 1.3798),
]  # fmt: skip
PROMPT = [5, 6, 7]
TINY = {"vocab_size": 600, "hidden_size": 16, "num_hidden_layers": 2, "initializer_range": 0.5}
ATTENTION = {"num_attention_heads": 2, "num_key_value_heads": 2, "intermediate_size": 32}
DEVICES = devices(with_mps=True)


def tiny(kind="llama", **settings):
    torch.manual_seed(0)
    config = transformers.AutoConfig.for_model(kind, **TINY | settings)
    return transformers.AutoModelForCausalLM.from_config(config).eval()


def passages(*lengths):
    chance = random.Random(0)
    return [([*PROMPT, 9, 8], chance.choices(range(600), k=length)) for length in lengths]


def test_score_matches_the_authors_code(model_files):
    scorer = ModelRunner(load_model(model_files, "auto", "float32"))
    [scheme] = Watermark(Profile("kgw", MODEL), "15485863").schemes
    cases = [(PAPER_PROMPT, ids) for ids, _ in PAPER_CASES]
    scores = [
        scheme.paper_terms(Positions.of([Passage(*case)], 1).contexts, prediction).sum()
        for case, prediction in zip(cases, predicted(scorer, cases), strict=True)
    ]
    assert scores == pytest.approx([score for _, score in PAPER_CASES], abs=0.02)


@pytest.mark.parametrize("device", DEVICES)
@pytest.mark.parametrize(
    ("kind", "settings"),
    [
        ("llama", ATTENTION),
        ("gpt2", {"num_attention_heads": 2}),
        ("phi", ATTENTION | {"vocab_size": 9000}),  # In slabs, with a bias.
        (
            "gemma2",
            ATTENTION | {"head_dim": 8, "sliding_window": 8, "final_logit_softcapping": 2.0},
        ),
        ("granite", ATTENTION | {"logits_scaling": 4.0}),
        ("cohere", ATTENTION),
        ("mamba", {}),
    ],
)
@torch.inference_mode()
def test_batches_give_what_the_model_gives_one_by_one(kind, settings, device):
    model, twin = (tiny(kind, **settings).to(device) for _ in range(2))
    given = passages(20, 21, 22, 140, 3, 41)
    scorer = ModelRunner(twin)
    scorer.batch_tokens = 50
    for (context, tokens), (ids, log_probabilities) in zip(
        given, predicted(scorer, given), strict=True
    ):
        whole = torch.tensor([context + tokens], device=device)
        expected = model(whole).logits[0, 4:-1].log_softmax(-1).cpu().numpy()
        assert ids[:, 0].tolist() == tokens
        assert all(len(set(row)) == len(row) for row in ids.tolist())
        np.testing.assert_allclose(
            log_probabilities, np.take_along_axis(expected, ids, 1), atol=2e-3
        )
        np.testing.assert_allclose(log_probabilities.max(1), expected.max(1), atol=2e-3)


@pytest.mark.parametrize("device", DEVICES)
def test_each_device_in_its_own_dtype_gives_the_p_value_of_float32(device, report):
    write("a.py", GENERATED)
    profile = write_profile(".", scorer=MODEL, temperature=0.5)
    [fast] = report("check", f"--device={device}")["functions"]
    write(profile, 'dtype = "float32"\n' + profile.read_text())
    [exact] = report("check", "--device=cpu")["functions"]
    assert np.log10(fast["p_value"]) == pytest.approx(np.log10(exact["p_value"]), abs=0.5)


def test_a_passage_longer_than_the_window_is_scored_whole():
    [passage] = passages(500)
    scorer = ModelRunner(tiny("gpt2", num_attention_heads=2, max_position_embeddings=64))
    [found] = predicted(scorer, [passage])
    assert found.ids[:, 0].tolist() == passage[1]


def test_an_edit_costs_only_the_tokens_after_it_and_changes_no_result():
    model = tiny(**ATTENTION)
    scorer, fed, chance = ModelRunner(model), [], random.Random(0)
    model.get_input_embeddings().register_forward_pre_hook(
        lambda _, ids: fed.append(ids[0].numel())
    )
    [passage] = passages(30)
    predicted(scorer, [passage])
    for _ in range(30):
        kept = chance.randint(1, len(passage[1]))
        added = chance.choices(range(600), k=chance.randrange(8))
        passage = passage[0], passage[1][:kept] + added
        fed.clear()
        [resumed] = predicted(scorer, [passage])
        assert sum(fed) <= len(added) + 1
        [fresh] = predicted(ModelRunner(tiny(**ATTENTION)), [passage])
        assert resumed.ids[:, 0].tolist() == passage[1]
        np.testing.assert_allclose(resumed.log_probabilities, fresh.log_probabilities, atol=1e-3)


def test_top_k_equals_torch():
    logits = torch.randn(7, 49152, generator=torch.Generator().manual_seed(0))
    top, ids = top_k(logits, 511)
    assert torch.equal(top, logits.topk(511).values)
    assert torch.equal(logits.gather(1, ids), top)


def test_shared_beginnings_are_run_once():
    model, fed = tiny(**ATTENTION), []
    scorer, [passage] = ModelRunner(model), passages(40)
    model.get_input_embeddings().register_forward_pre_hook(
        lambda _, ids: fed.append(ids[0].numel())
    )
    versions = [(passage[0], [*passage[1], end, 1]) for end in range(20)]
    assert len(predicted(scorer, versions)) == 20
    assert sum(fed) < 20 * 45 / 3


@pytest.mark.skipif(not processor.has_avx2(), reason="needs AVX2")
def test_int8_is_close_to_float32_and_the_same_in_any_batch(model_files):
    cases = [(PAPER_PROMPT, ids) for ids, _ in PAPER_CASES]
    exact, rough = (ModelRunner(load_model(model_files, "cpu", it)) for it in ("float32", "int8"))

    def logs(scorer, given):
        return predicted(scorer, given)[0].log_probabilities[:, 0]

    assert 0 < np.abs(logs(rough, cases) - logs(exact, cases)).mean() < 0.1
    np.testing.assert_allclose(logs(rough, cases), logs(rough, cases[:1]), atol=1e-4)


def test_copies_on_several_devices_share_the_work():
    devices = [f"cuda:{n}" for n in range(torch.cuda.device_count())] or ["cpu"]
    models, used = (
        [tiny(**ATTENTION).to(device) for device in (devices * 2)[: max(2, len(devices))]],
        set(),
    )
    scorer, given = ModelRunner(*models), passages(*range(20, 120))
    scorer.batch_tokens = 100
    for number, model in enumerate(models):
        model.get_input_embeddings().register_forward_pre_hook(lambda *_, n=number: used.add(n))
    shared = predicted(scorer, given)
    assert used == set(range(len(models)))
    for index, found in enumerate(predicted(ModelRunner(tiny(**ATTENTION)), given)):
        np.testing.assert_allclose(shared[index][1], found[1], atol=1e-2)


def scorer_with_room_for(rows):
    model = tiny(**ATTENTION)
    scorer = ModelRunner(model)

    def allocate(_, inputs):
        if inputs[0].numel() > 25 * rows:
            torch.empty(2**60, dtype=torch.uint8)

    model.get_input_embeddings().register_forward_pre_hook(allocate)
    return scorer


def test_the_batch_is_halved_when_memory_runs_out():
    given = passages(*[20] * 9)
    roomy, tight = (predicted(scorer_with_room_for(rows), given) for rows in (9, 2))
    for index in range(9):
        np.testing.assert_allclose(tight[index][1], roomy[index][1], atol=1e-4)


def test_no_room_for_one_function_is_an_error():
    with pytest.raises(ProvenanceError, match="ran out of memory"):
        predicted(scorer_with_room_for(0), passages(20))


def test_a_model_that_gives_nonsense_is_an_error():
    model = tiny(**ATTENTION)
    scorer = ModelRunner(model)
    model.get_input_embeddings().weight.data[9] = torch.nan
    with pytest.raises(ProvenanceError, match="not numbers"):
        predicted(scorer, passages(20))


def test_a_model_too_large_for_the_machine_is_refused(tiny_model, monkeypatch):
    import psutil

    little = psutil.virtual_memory()._replace(available=1000)
    monkeypatch.setattr(psutil, "virtual_memory", lambda: little)
    with pytest.raises(ProvenanceError, match="smaller model"):
        load_model(find_model(str(tiny_model), weights=True), "cpu", "auto")
