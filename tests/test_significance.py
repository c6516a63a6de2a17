import itertools
import random
import sysconfig
from pathlib import Path

import numpy as np
import pytest
from scipy import stats
from support import scheme

from provenance.evidence import Evidence
from provenance.findings import Finding, Place, Verdict, discovery_threshold, judge
from provenance.models.scorer import load_scorer
from provenance.models.tokenizer import load_tokenizer
from provenance.schemes.presets import PRESETS
from provenance.schemes.tails import binomial_tail, gamma_tails, permutation_tail
from provenance.scoring.passage import tokenize
from provenance.scoring.tally import new_tally, plain_outcome
from provenance.source.files import text_spans


@pytest.mark.parametrize(("hits", "trials"), [(0, 0), (0, 9), (9, 9), (40, 70), (3000, 9000)])
def test_binomial_tail_is_exact(hits, trials):
    assert binomial_tail(hits, trials, 0.25) == pytest.approx(
        stats.binom.sf(hits - 1, trials, 0.25), rel=1e-6, abs=0
    )


def test_permutation_tail_equals_counting_every_choice():
    chance = np.random.default_rng(0)
    for _ in range(30):
        scores = chance.integers(-3, 4, size=(5, 4)).astype(np.float32)
        sums = np.array([sum(choice) for choice in itertools.product(*scores)])
        assert permutation_tail(scores) == pytest.approx((sums >= scores[:, 0].sum()).mean())


def test_permutation_tail_is_exact_far_out_in_a_long_sum():
    scores = np.tile(np.float32([1, 0]), (3000, 1))
    scores[:1250] = [0, 1]
    expected = stats.binom.sf(1749, 3000, 0.5)
    assert permutation_tail(scores) == pytest.approx(expected, rel=1e-6, abs=0)


@pytest.fixture(scope="module")
def samples(model_files):
    """People's functions and the real model's view of them, with one that repeats itself."""
    source = Path(sysconfig.get_path("stdlib"), "calendar.py").read_text("utf-8")
    source += "\ndef table():\n" + "    rows.append((1, 2, 'x'))\n" * 12
    tokenizer = load_tokenizer(model_files)
    passages = [
        tokenize(span.excerpt, tokenizer) for span in text_spans(source) if span.is_function
    ]
    passages = [one for one in passages if 40 <= len(one.tokens) <= 160][-20:]
    predictions = load_scorer(model_files, "auto", "auto").predict(passages)
    return [(passages[window.passage], found.top(16)) for window, found in predictions]


def modelled_p(scheme, passage, candidates):
    tally = new_tally(scheme, passage)
    tally.add(0, candidates)
    return tally.outcome().p_value


def seeded_key(generator, chance):
    count = 30 if PRESETS[generator].key_format == "numbers" else 1
    return ",".join(str(chance.getrandbits(50)) for _ in range(count))


@pytest.mark.parametrize("generator", PRESETS)
@pytest.mark.parametrize("keys", [5, pytest.param(30, marks=pytest.mark.slow)])
def test_p_values_are_close_to_uniform_under_every_scheme(generator, keys, samples):
    """Real keyed functions, the real model and people's code. Bounds are four deviations wide."""
    chance = random.Random(generator)
    p_values = []
    for _ in range(keys):
        keyed = scheme(generator, seeded_key(generator, chance))
        for passage, candidates in samples:
            plain = plain_outcome(keyed, passage).p_value
            p_values.append((modelled_p(keyed, passage, candidates), plain))
    for level in (0.001, 0.01, 0.1, 0.5):
        by_key = (np.array(p_values) <= level).reshape(keys, -1, 2).mean(axis=1)
        # Functions share idioms, so results under one key are not independent.
        error = np.maximum(by_key.std(axis=0, ddof=1) / keys**0.5, (level / len(p_values)) ** 0.5)
        assert (by_key.mean(axis=0) <= level + 4 * error).all()
        assert (by_key.mean(axis=0) >= 0.7 * level - 4 * error).all()


@pytest.mark.parametrize("generator", ["kgw", "unigram", "vllm"])
def test_windows_add_up_to_the_whole_in_any_order(generator, samples):
    passage, candidates = samples[0]
    keyed = scheme(generator)
    tally = new_tally(keyed, passage)
    for rows in (slice(25, None), slice(0, 25)):
        tally.add(rows.start, candidates.rows(rows))
    assert tally.outcome().p_value == pytest.approx(modelled_p(keyed, passage, candidates))


@pytest.mark.parametrize(("total", "terms"), [(0.5, 1), (30, 50), (90, 50), (5600, 5000)])
def test_gamma_tails_are_exact(total, terms):
    expected = stats.gamma.cdf(total, terms), stats.gamma.sf(total, terms)
    assert gamma_tails(total, terms) == pytest.approx(expected, rel=1e-6, abs=0)


def test_the_threshold_is_benjamini_hochberg():
    chance = np.random.default_rng(0)
    for _ in range(50):
        p_values = chance.random(150) ** chance.uniform(1, 8)
        expected = stats.false_discovery_control(p_values) <= 0.01
        assert ((p_values <= discovery_threshold(list(p_values))) == expected).all()


def version(p_value, line=1, least_p=0.0):
    place = Place("a.py", "f", True, line, line, 1, None)
    return Finding(place, Evidence(p_value, 0, 50, "assistant", least_p))


@pytest.mark.parametrize(
    ("p_value", "others", "verdict"),
    [
        (0.00009, 0, Verdict.WATERMARKED),
        (0.0002, 0, Verdict.POSSIBLE),  # Any run counts as at least 100 tests.
        (0.00009, 999, Verdict.POSSIBLE),
        (0.002, 0, Verdict.NOT_DETECTED),
    ],
)
def test_verdict_depends_on_the_size_of_the_run(p_value, others, verdict):
    tests = [[version(p_value)]] + [[version(0.5, line=2)]] * others
    assert judge(tests, 0.001)[0].verdict == verdict


def test_a_function_that_could_never_reach_the_rate_is_too_short():
    [found] = judge([[version(0.01, least_p=0.01)]], 0.001)
    assert (found.verdict, found.evidence.p_value) == (Verdict.TOO_SHORT, 1)


def test_versions_are_paid_for_and_the_first_that_earns_the_flag_gets_it():
    [found] = judge([[version(0.4, 1), version(1e-7, 2), version(1e-9, 3)]], 0.001)
    assert (found.place.start_line, found.evidence.p_value) == (2, pytest.approx(3e-7))
