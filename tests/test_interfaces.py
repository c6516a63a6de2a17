"""Another scorer and another test plug in, with no change to the code that calls them."""

import random

import numpy as np
import pytest
from support import KEY, MARKED, MODEL, UNMARKED, by_name, comments, function, write, write_profile

from provenance.analysis.analyser import LocalAnalyser
from provenance.analysis.setup import Setup
from provenance.config.lookup import Configs
from provenance.evidence import Evidence
from provenance.jobs.check import check
from provenance.jobs.job import Job
from provenance.models.tokenizer import load_tokenizer
from provenance.schemes.arrays import HOST
from provenance.schemes.presets import PRESETS, Preset
from provenance.schemes.scheme import Prediction
from provenance.schemes.tails import binomial_tail
from provenance.scoring.passage import tokenise
from provenance.scoring.registry import TESTS
from provenance.source.files import text_spans


class StandInScorer:
    """To it, each token is one of five that are equally likely. It offers no more than those."""

    identity, arrays, most_candidates = "stand-in", HOST, 5

    def __init__(self):
        self.asked = []

    def predict(self, texts, candidates, request):
        self.asked.append((len(texts), candidates))
        for index, (_, tokens) in enumerate(texts):
            ids = np.array(tokens)[:, None] + np.arange(candidates)
            yield {index: Prediction(ids, np.full(ids.shape, -np.log(5), dtype=np.float32))}


def test_a_stand_in_scorer_is_used_and_cached():
    write_profile(".", scorer=MODEL)
    write("a.py", f"{UNMARKED}\n{MARKED}")
    scorer = StandInScorer()
    for _ in range(2):
        job = Job(Configs(), lambda it: LocalAnalyser(Setup.find(it), lambda *_: scorer))
        assert [found.verdict for found in check(["a.py"], job).findings] == [
            "not-detected",
            "watermarked",
        ]
    assert scorer.asked == [(2, 5)]


class ParityTest:
    """The key says, for each position of a passage, whether its token's id should be odd."""

    candidates = 2

    def __init__(self, key, *_):
        chance = random.Random(key[0])
        self.parities = [chance.getrandbits(1) for _ in range(1000)]

    def run(self, subjects, *_):
        for subject in subjects:
            longest = max(subject, key=lambda passage: len(passage.tokens))
            hits = [id % 2 == odd for id, odd in zip(longest.tokens, self.parities, strict=False)]
            p_value = binomial_tail(sum(hits), len(hits), 0.5)
            by_token = list(zip(longest.starts, map(float, hits), strict=True))
            yield Evidence(p_value, sum(hits), len(hits), 0.5 ** len(hits), by_token=by_token)

    def screen(self, subjects):
        return (it._replace(dismissed=it.p_value > 0.1) for it in self.run(subjects))


@pytest.mark.parametrize("has_scorer", [False, True])
def test_a_position_keyed_test_serves_every_command(
    repo, cli, report, model_files, tiny_model, monkeypatch, all_runs_are_bulk, has_scorer
):
    monkeypatch.setitem(PRESETS, "parity", Preset("none", "none", test="parity"))
    monkeypatch.setitem(TESTS, "parity", ParityTest)
    tokenizer, parities = load_tokenizer(model_files), ParityTest([int(KEY)]).parities
    text, words = "def marked():\n    pass  #", comments(5, 0, marked=0).replace("#", "").split()
    for _ in range(40):
        longer = (f"{text} {word}" for word in words)
        passages = tokenise([text_spans(it)[0].excerpt for it in longer], tokenizer)
        text = next(it.text for it in passages if it.tokens[-1] % 2 == parities[len(it.tokens) - 1])

    write_profile(".", generator="parity", scorer=str(tiny_model) if has_scorer else "none")
    repo.commit({"a.py": f"{text}\n\n{function('plain', comments(3, 1, marked=0))}"})
    for command in ("check", "scan"):
        found = by_name(report(command))
        assert (found["marked"]["verdict"], found["plain"]["screened"] or has_scorer) == (
            "watermarked",
            True,
        )
    assert "a.py:1:5: watermarked marked" in cli("explain", "a.py:marked").stdout
