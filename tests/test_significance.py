import itertools
import random
import sysconfig
from dataclasses import replace
from pathlib import Path

import numpy as np
import pytest
from scipy import stats
from support import MODEL, predicted, seeded_key

from provenance.analysis.watermark import Watermark
from provenance.config.settings import Profile
from provenance.models.runner import load_runner
from provenance.models.tokenizer import load_tokenizer
from provenance.schemes.arrays import HOST
from provenance.schemes.presets import PRESETS
from provenance.schemes.tails import binomial_tail, gamma_tails
from provenance.scoring.interfaces import ALONE
from provenance.scoring.passage import tokenise, with_context
from provenance.scoring.plain import plain_test
from provenance.scoring.registry import TESTS
from provenance.scoring.significance import significance
from provenance.scoring.vocabulary import Vocabulary
from provenance.source.files import text_spans


@pytest.mark.parametrize(("hits", "trials"), [(0, 0), (0, 9), (9, 9), (40, 70), (3000, 9000)])
def test_binomial_tail_is_exact(hits, trials):
    assert binomial_tail(hits, trials, 0.25) == pytest.approx(
        stats.binom.sf(hits - 1, trials, 0.25), rel=1e-6, abs=0
    )


def searched(scores, labels, seed, *runs):
    """The p-value for hypotheses that are runs of rows. The first is the likeliest."""
    weights = np.float32([np.isin(np.arange(len(scores)), run) for run in runs])
    return significance(scores, labels, weights, [5] + [1] * len(runs[1:]), seed)[0]


def test_one_hypothesis_gives_the_share_of_all_choices_that_do_as_well():
    chance = np.random.default_rng(0)
    ratios = []
    for seed in range(30):
        scores = chance.integers(-3, 4, size=(6, 4)).astype(np.float32)
        sums = np.array([sum(choice) for choice in itertools.product(*scores)])
        found = searched(scores, np.arange(6), seed, range(6))
        ratios.append(found / (sums >= scores[:, 0].sum()).mean())
    assert 0.5 < min(ratios) < max(ratios) < 2
    assert np.mean(ratios) == pytest.approx(1, abs=0.1)


@pytest.mark.parametrize("heads", [230, 240, 250])
def test_small_p_values_are_close_to_the_exact_tail(heads):
    scores = np.tile(np.float32([1, 0]), (400, 1))
    scores[heads:] = [0, 1]
    found = searched(scores, np.arange(400), 0, range(400))
    assert found == pytest.approx(stats.binom.sf(heads - 1, 400, 0.5), rel=0.35, abs=0)


@pytest.mark.parametrize("keys", [8, 128])
def test_a_search_is_paid_for_and_rows_that_share_a_key_count_once(keys):
    chance, p_values = np.random.default_rng(0), []
    windows = [range(start, start + 10) for start in range(0, 51, 5)]
    labels = np.arange(60) // 3
    for seed in range(2000):
        scores = chance.exponential(size=(20, keys)).astype(np.float32)[labels]
        p_values.append(searched(scores, labels, seed, range(60), *windows))
    for level in (0.01, 0.1, 0.5):
        assert np.mean(np.array(p_values) <= level) == pytest.approx(
            level, abs=4 * (level / 2000) ** 0.5
        )


@pytest.fixture(scope="module")
def samples(model_files):
    """People's functions and the real model's view of them, with one that repeats itself."""
    source = Path(sysconfig.get_path("stdlib"), "calendar.py").read_text("utf-8")
    source += "\ndef table():\n" + "    rows.append((1, 2, 'x'))\n" * 12
    tokenizer = load_tokenizer(model_files)
    passages = tokenise([span.excerpt for span in text_spans(source)], tokenizer)
    passages = [it for it in passages if 40 <= len(it.tokens) <= 160][-20:]
    texts = with_context(passages, tokenizer, 0)
    predictions = predicted(load_runner(model_files, "auto", "auto"), texts, candidates=16)
    return [replace(it, prediction=found) for it, found in zip(passages, predictions, strict=True)]


@pytest.fixture(scope="module")
def vocabulary(model_files):
    return Vocabulary(load_tokenizer(model_files))


def random_watermark(generator, chance):
    profile = Profile(generator, MODEL, scorer="none", rng="cpu")
    return Watermark(profile, seeded_key(generator, chance))


def p_values_of(watermark, subjects, vocabulary):
    [parameters] = watermark.parameters
    test = TESTS[parameters.preset.test](watermark.key, parameters, vocabulary, ALONE)
    return [evidence.p_value for evidence in test.run(subjects, HOST, False)]


FEW_KEYS = 24, {0.001: (0, 0.015), 0.1: (0.01, 0.21), 0.5: (0.3, 0.68)}
MANY_KEYS = 160, {0.001: (0, 0.007), 0.01: (0, 0.024), 0.1: (0.055, 0.145), 0.5: (0.41, 0.58)}


@pytest.mark.parametrize(
    ("generator", "keys", "bounds"),
    [
        *((name, *FEW_KEYS) for name in ("letters", "kgw", "unigram", "vllm", "cgz", "prc")),
        *(pytest.param(name, *MANY_KEYS, marks=pytest.mark.slow) for name in PRESETS),
    ],
)
def test_p_values_are_close_to_uniform_under_every_scheme(
    generator, keys, bounds, samples, vocabulary
):
    """Real keyed functions, the real model and people's code.

    Bounds are about three deviations wide. Functions share idioms, so each key gets only three.
    """
    chance, modelled, guessed, plain = random.Random(generator), [], [], []
    for _ in range(keys):
        watermark, members = random_watermark(generator, chance), chance.sample(samples, 3)
        modelled += p_values_of(watermark, [[it] for it in members], vocabulary)
        bare = [[replace(it, prediction=None)] for it in members]
        guessed += p_values_of(watermark, bare, vocabulary)
        plain += (plain_test(keyed, it).p_value for keyed in watermark.schemes for it in members)
    for level, (least, most) in bounds.items():
        least *= 0.3 if generator == "cgz" else 1  # Its p-value is a union bound.
        for ours in (modelled, guessed):
            assert least <= np.mean(np.array(ours) <= level) <= most, level
        assert np.sum(np.array(plain) <= level) <= most * len(plain), level


@pytest.mark.parametrize("generator", ["letters", "kgw", "unigram", "vllm", "exp-edit", "prc"])
def test_a_pool_of_copies_is_no_more_alarming_than_chance(generator, samples, vocabulary):
    chance = random.Random(0)
    watermarks = (random_watermark(generator, chance) for _ in range(40))
    p_values = [p_values_of(it, [[chance.choice(samples)] * 8], vocabulary)[0] for it in watermarks]
    assert stats.kstest(p_values, "uniform").pvalue > 0.001


@pytest.mark.parametrize(("total", "terms"), [(0.5, 1), (30, 50), (90, 50), (5600, 5000)])
def test_gamma_tails_are_exact(total, terms):
    expected = stats.gamma.cdf(total, terms), stats.gamma.sf(total, terms)
    assert gamma_tails(total, terms) == pytest.approx(expected, rel=1e-6, abs=0)
