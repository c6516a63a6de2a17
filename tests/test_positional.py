"""Marks that are keyed on a token's position: exp-edit, its-edit, cgz and prc."""

import itertools
import json
import math
import random
import tracemalloc
from dataclasses import replace

import numpy as np
import pytest
import torch
from scipy import stats
from support import (
    MODEL,
    POSITION_PRESETS,
    UNMARKED,
    by_name,
    comments,
    function,
    run,
    write_profile,
)

from provenance.analysis.watermark import Watermark
from provenance.config.settings import Profile
from provenance.models.generation import Writer
from provenance.models.tokenizer import load_tokenizer
from provenance.schemes.build import build_scheme
from provenance.schemes.presets import PRESETS
from provenance.schemes.sampling import Sampling, as_logits, softmax
from provenance.schemes.scheme import Parameters, Prediction
from provenance.schemes.streams import CpuStream
from provenance.schemes.tails import lattice_tail
from provenance.scoring.interfaces import ALONE
from provenance.scoring.passage import tokenise
from provenance.scoring.ranking import ranked_p_value
from provenance.scoring.registry import TESTS
from provenance.scoring.vocabulary import Vocabulary
from provenance.source.files import text_spans

KEY = 2024


def small(generator, key, size=100, **constants):
    preset = replace(PRESETS[generator], **constants)
    return build_scheme((key,), Parameters(preset, Sampling(1, 0, 1), size, CpuStream()))


@pytest.fixture(scope="module")
def tokenizer(model_files):
    return load_tokenizer(model_files)


def answer(generator, tokenizer, form, seed=0, key=KEY):
    """What a model would write that follows the form, and picks one of eight words at each @."""
    profile = Profile(generator, MODEL, scorer="none", temperature=1)
    scheme, chance = Watermark(profile, str(key)).marking.scheme, np.random.default_rng(seed)
    sampler = scheme.sampler(tokenizer.encode("\n").ids, chance, lambda id: tokenizer.decode([id]))
    words = np.unique(
        tokenizer.encode(comments(40, 0, 0).replace("   #", "").replace("\n", "")).ids
    )
    [free], written = tokenizer.encode(" @").ids, []
    for token in tokenizer.encode(form).ids:
        ids = chance.choice(words[1:], 8, replace=False) if token == free else np.array([token])
        logits = sampler(written, as_logits(ids, 1, tokenizer.get_vocab_size()))
        written.append(int(chance.choice(len(logits), p=softmax(logits))))
    return tokenizer.decode(written)


def form(name, lines=12):
    return function(name, ("    #" + " @" * 10 + "\n") * lines)


def evidence_of(generator, tokenizer, source, key=KEY, by_token=False):
    """Of all its functions together."""
    [parameters] = Watermark(Profile(generator, MODEL, scorer="none"), str(key)).parameters
    test = TESTS[parameters.preset.test]((key,), parameters, Vocabulary(tokenizer), ALONE)
    passages = tokenise([it.excerpt for it in text_spans(source) if it.is_function], tokenizer)
    [evidence] = test.run([passages], by_token=by_token)
    return evidence


@pytest.mark.parametrize(
    ("key", "expected"),
    [(42, [0.3745401, 0.5393774, 0.2442045]), (1099511640121, [0.454363, 0.8943892, 0.1737319])],
)
def test_exp_edit_draws_what_the_authors_demo_does(key, expected):
    scheme = small("exp-edit", key)
    found = [scheme.uniforms(element, np.array(id)) for element, id in ((0, 0), (7, 3), (255, 99))]
    assert found == pytest.approx(expected, abs=2**-16)


def test_its_edit_draws_what_the_authors_experiments_do():
    generator, shares = torch.Generator().manual_seed(7), torch.rand(100).softmax(0)
    order, points = torch.randperm(100, generator=generator), torch.rand(256, generator=generator)
    expected = order[torch.searchsorted(shares[order].cumsum(0), points)].tolist()
    scheme = small("its-edit", 7)
    assert [scheme.winner(at, np.arange(100), shares.numpy()) for at in range(256)] == expected


@pytest.mark.parametrize("generator", POSITION_PRESETS)
def test_over_keys_the_models_distribution_is_unchanged(generator):
    """Of whole answers of three tokens, in which cgz's burn-in ends after one or two."""
    ids, shares, counts = np.array([3, 4, 6]), np.array([0.6, 0.3, 0.1]), np.zeros((3, 3, 3))
    constants = {"entropy_threshold": 0.8} if generator == "cgz" else {}
    for key in range(700):
        chance, written = np.random.default_rng(key), []
        sampler = small(generator, key, 8, **constants).sampler(
            [0], chance, "\nabcdefg".__getitem__
        )
        for _ in range(3):
            written.append(
                int(chance.choice(8, p=softmax(sampler(written, as_logits(ids, shares, 8)))))
            )
        counts[tuple(ids.searchsorted(written))] += 1
    for axis in range(3):
        pairs = counts.sum(axis=axis).ravel()
        assert stats.chisquare(pairs, 700 * np.outer(shares, shares).ravel()).pvalue > 0.002


@pytest.mark.parametrize("generator", POSITION_PRESETS)
def test_every_command_finds_it_under_that_key_alone(
    generator, tokenizer, repo, report, cli, monkeypatch
):
    monkeypatch.setenv("PROVENANCE_KEY", str(KEY))
    write_profile(".", generator=generator, temperature=1)
    chat = answer(
        generator, tokenizer, f"Here @ @ @ @ @ @:\n\n```python\nimport os\n\n\n{form('f', 24)}"
    )
    repo.stage({"a.py": chat.partition("```python\n")[2], "b.py": UNMARKED})
    assert run("provenance-hook", "--block").returncode == 1
    repo.commit({})
    for command in ("check", "scan"):
        found = by_name(report(command))
        assert {name for name in found if found[name]["verdict"] == "watermarked"} == {"f"}
        assert found["f"]["p_value"] < 1e-5
    tokens = json.loads(cli("explain", "a.py:f", "--format=json").stdout)["token_evidence"]
    assert sum(it["evidence"] for it in tokens) > 10
    monkeypatch.setenv("PROVENANCE_KEY", str(KEY + 1))
    assert (cli("check").returncode, cli("doctor", "a.py").returncode) == (0, 1)
    monkeypatch.setenv("PROVENANCE_KEY", str(KEY))
    assert cli("doctor", "a.py").returncode == 0


@pytest.mark.parametrize("generator", ["exp-edit", "its-edit"])
def test_alignment_survives_edits_and_finds_the_lines(generator, tokenizer):
    chance, marked = random.Random(0), answer(generator, tokenizer, form("f", 22)).split("\n")[1:-2]
    if generator == "exp-edit":  # Without a scorer, its-edit is too faint for this.
        edits = [[], ["so"], [None, "so"], *[[None]] * 12]  # A fifth: deleted, replaced, inserted.
        lines = (
            (new or word for word in it.split()[1:] for new in chance.choice(edits))
            for it in marked
        )
        marked = ["    # " + " ".join(it) for it in lines]
    people = comments(15, 1, 0), comments(15, 2, 0)
    found = evidence_of(
        generator, tokenizer, function("f", ("\n".join(marked) + "\n").join(people))
    )
    assert found.p_value < 1e-5
    assert (found.first_line, found.last_line) == pytest.approx((16, 37), abs=3)


@pytest.mark.parametrize("generator", ["cgz", "prc"])
def test_the_beginning_is_found_above_the_function(generator, tokenizer):
    text = answer(generator, tokenizer, f"# @ @ @ @ @ @ @ @\nimport os\n\n\n{form('f', 24)}")
    assert (
        evidence_of(generator, tokenizer, f"{UNMARKED}\n\n".replace("def ", "if ") + text).p_value
        < 1e-5
    )
    assert evidence_of(generator, tokenizer, text[text.index("def ") :]).p_value > 0.01


def test_prc_adds_up_answers_that_are_faint_alone(tokenizer):
    answers = [answer("prc", tokenizer, form(f"f{seed}", 8), seed) for seed in range(8)]
    alone = [evidence_of("prc", tokenizer, it).p_value for it in answers]
    assert evidence_of("prc", tokenizer, "\n\n".join(answers)).p_value < min(1e-5, min(alone) / 100)


@pytest.mark.parametrize("generator", ["exp-edit", "its-edit", "prc"])
@pytest.mark.slow
def test_the_ratio_that_bounds_small_p_values_has_mean_one(generator, tokenizer, monkeypatch):
    """On copies of one text, which is where a product of ratios would not."""
    logs, (passage,) = (
        [],
        tokenise([text_spans(function("f", comments(1, 0, 0)))[0].excerpt], tokenizer),
    )
    ids = np.array(passage.tokens)[:, None] % 50 * 2 + np.arange(2)
    passage.prediction = Prediction(ids, np.full(ids.shape, -math.log(2), dtype=np.float32))
    module = "decoding" if generator == "prc" else "alignment"
    monkeypatch.setattr("provenance.scoring.decoding._WORTH_A_BOUND", -math.inf)
    monkeypatch.setattr(
        f"provenance.scoring.{module}.ranked_p_value", lambda it, *_: logs.append(it) or 1
    )
    vocabulary = Vocabulary(tokenizer)
    for key in range(150):
        parameters = Parameters(PRESETS[generator], Sampling(1), 100, CpuStream())
        list(
            TESTS[parameters.preset.test]((key,), parameters, vocabulary, ALONE).run(
                [[passage] * 3]
            )
        )
    assert 0.7 < np.exp(logs).mean() < 1.3


def test_a_rank_among_decoys_is_a_true_p_value():
    chance = np.random.default_rng(0)
    scores = chance.normal(size=20_000)
    p_values = np.array(
        [ranked_p_value(3 * it - 4.5, it, lambda n: chance.normal(size=n), 512) for it in scores]
    )
    for level in (0.002, 0.01, 0.1001, 0.5001):
        assert np.mean(p_values <= level) == pytest.approx(level, abs=4 * (level / 20_000) ** 0.5)


def test_the_lattice_tail_is_exact():
    terms = np.random.default_rng(0).integers(-5, 6, (5, 4))
    sums = np.array(list(map(sum, itertools.product(*terms))))
    for total in (sums.min() - 1, 0, 3, sums.max()):
        assert lattice_tail(terms, total) == pytest.approx(np.mean(sums >= total))


@pytest.mark.slow
@pytest.mark.parametrize("generator", POSITION_PRESETS)
def test_a_long_function_takes_bounded_memory(generator, tokenizer):
    tracemalloc.start()
    found = evidence_of(generator, tokenizer, function("f", comments(500, 0, 0)), by_token=True)
    peak = tracemalloc.get_traced_memory()[1]
    tracemalloc.stop()
    assert (found.tokens > 6000, found.p_value > 0.001, peak < 200e6) == (True, True, True)


@pytest.fixture(scope="module")
def real_answers(model_files):
    """By preset. They are written as `generate` writes them, but in one batch."""
    writer, found = Writer(model_files, "auto", "auto"), {it: [] for it in POSITION_PRESETS}
    markings = [Watermark(Profile(it, MODEL, temperature=1), str(KEY)).marking for it in found]
    tasks = ("carts", "logs", "dates", "invoices", "emails", "orders")
    requests = (f"Write a Python function that checks {it}, with comments." for it in tasks)
    prompts = [writer.encode(writer.chat([it])) for it in requests]
    for it in writer.write(
        prompts, markings, 300, range(6), lambda _, ids: writer.decode([1], ids).count("```") > 1
    ):
        code = writer.decode(it.prompt, it.tokens).partition("```python\n")[2].partition("```")[0]
        found[POSITION_PRESETS[markings.index(it.marking)]].append(code)
    return found


@pytest.mark.slow
@pytest.mark.parametrize("generator", POSITION_PRESETS)
def test_six_answers_of_a_real_model_are_flagged(generator, real_answers, cli, repo, monkeypatch):
    monkeypatch.setenv("PROVENANCE_KEY", str(KEY))
    write_profile(".", generator=generator, temperature=1, scorer=MODEL)
    repo.commit({f"{number}.py": it for number, it in enumerate(real_answers[generator])})
    assert cli("scan").returncode == 1
    monkeypatch.setenv("PROVENANCE_KEY", str(KEY + 1))
    assert cli("scan").returncode == 0
