"""Keyed values and likelihoods in torch, on every device there is, against numpy's."""

import functools
import random
from dataclasses import replace

import numpy as np
import pytest
import torch
from support import (
    CONTEXT_PRESETS,
    GENERATED,
    MARKED,
    UNMARKED,
    devices,
    scheme,
    seeded_key,
    write,
    write_profile,
)

from provenance.models.runner import ModelRunner, arrays_on
from provenance.models.tokenizer import load_tokenizer
from provenance.schemes.arrays import HOST, runs, to_host
from provenance.schemes.presets import CUDA_THREADS, PRESETS
from provenance.schemes.scheme import Prediction
from provenance.scoring.mixture import MixtureTest
from provenance.scoring.passage import tokenise
from provenance.scoring.rows import modelled_rows
from provenance.scoring.vocabulary import Vocabulary
from provenance.source.files import text_spans

DEVICES = devices()
STREAMS = [(name, rng) for name in CONTEXT_PRESETS for rng in PRESETS[name].streams or ["cpu"]]


def keyed(generator, rng="cpu"):
    stream = {"rng": rng} | ({"cuda_threads": CUDA_THREADS["A100"]} if rng == "cuda" else {})
    return scheme(generator, seeded_key(generator, random.Random(generator)), **stream)


def made_up(positions, width=1):
    chance = np.random.default_rng(positions)
    shares = chance.dirichlet([0.5] * 17, positions)[:, :16]
    ids = chance.integers(49152, size=shares.shape)
    contexts = chance.integers(1, 49152, (positions, width))
    return contexts, Prediction(ids, np.log(shares).astype(np.float32))


@pytest.mark.parametrize("device", DEVICES)
@pytest.mark.parametrize(("generator", "rng"), STREAMS)
def test_torch_gives_the_evidence_that_numpy_gives(generator, rng, device):
    marker, card = keyed(generator, rng), arrays_on(torch.device(device))
    contexts, candidates = made_up(40, marker.width)
    expected, found = (
        modelled_rows(marker, contexts, candidates, np.arange(40), it)[2] for it in (HOST, card)
    )
    assert expected[:, 0].std() > 0.05
    np.testing.assert_allclose(found, expected, atol=1e-3)
    if marker.has_paper_score:
        terms = marker.paper_terms(card.put(contexts), candidates.to(card))
        assert terms.device.type == device
        np.testing.assert_allclose(
            to_host(terms), marker.paper_terms(contexts, candidates), atol=1e-4
        )


@pytest.mark.parametrize(
    "generator", ["vllm", "vllm-dual-key", "sglang", "transformers-synthid", "sglang-synthid"]
)
def test_hashed_schemes_never_bring_a_value_to_the_host(generator):
    """A tensor on the meta device has no data, so reading it or mixing it with another fails."""
    marker, card = keyed(generator), arrays_on(torch.device("meta"))
    contexts, candidates = made_up(5, marker.width)
    candidates = candidates.to(card)
    values = runs(card.put(marker.random_values()), 4)[candidates.ids].clone()
    values[..., 0] = marker.keyed_values(card.put(contexts), candidates.ids)
    likelihoods = marker.likelihoods(candidates, values)
    assert (likelihoods.device.type, likelihoods.shape) == ("meta", (5, 4))


def test_a_command_works_out_likelihoods_where_the_scorer_says(report, tiny_model, monkeypatch):
    write("a.py", MARKED + UNMARKED)
    write_profile(".", scorer=str(tiny_model))
    expected = report("check", "--no-cache")["functions"]
    card, sent, start = arrays_on(torch.device("cpu")), [], ModelRunner.__init__

    def start_on_a_card(scorer, *models, lead):
        start(scorer, *models, lead=lead)
        scorer.arrays = replace(card, put=lambda array: sent.append(array) or card.put(array))

    monkeypatch.setattr(ModelRunner, "__init__", start_on_a_card)
    for found, wanted in zip(report("check", "--no-cache")["functions"], expected, strict=True):
        assert found["p_value"] == pytest.approx(wanted["p_value"], rel=0.05, abs=0)
        assert found["score"] == pytest.approx(wanted["score"], abs=1e-3)
    assert 0 < len(sent) < 20  # For each batch, and not for each token.


def test_the_host_takes_over_from_a_full_card():
    def put(_):
        raise torch.OutOfMemoryError

    full = replace(arrays_on(torch.device("cpu")), put=put)
    work = functools.partial(modelled_rows, keyed("vllm"), *made_up(9, 4), np.arange(9))
    assert (full.run(work)[2] == work(HOST)[2]).all()


@pytest.mark.parametrize("generator", ["kgw", "unigram", "vllm", "transformers-synthid"])
@pytest.mark.parametrize("has_scorer", [True, False])
def test_a_result_does_not_depend_on_its_batch(generator, has_scorer, model_files):
    marker, vocabulary = keyed(generator), Vocabulary(load_tokenizer(model_files))
    excerpts = [span.excerpt for span in text_spans(MARKED + UNMARKED + GENERATED)]
    members, test = tokenise(excerpts, vocabulary.tokenizer), MixtureTest(marker, vocabulary)
    for passage in members if has_scorer else ():
        _, passage.prediction = made_up(len(passage.tokens))
        passage.prediction.ids[:, 0] = passage.tokens
    subjects = [members[:2], *([member] for member in members), members[:1]]
    together = [it.p_value for it in test.run(subjects, replace(HOST, breadth=9))]
    alone = [it.p_value for subject in subjects for it in test.run([subject])]
    assert together == pytest.approx(alone, rel=1e-5, abs=0)
    assert len(set(alone)) > 2
