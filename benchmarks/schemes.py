"""All that is not the model, for each scheme: tokenising, keyed values, p-values and the cache.

The model's output is worked out once and replayed, so the rate is also the most that a card or a
cluster could be fed at from one core, were nothing handed to it but the model.
"""

import argparse

from common import SMALL_MODEL, scratch_project, seconds, standard_library_functions

from provenance import process
from provenance.analysis.analyser import Analyser
from provenance.analysis.scorers import Scorers
from provenance.analysis.setup import Setup
from provenance.config.lookup import load_settings
from provenance.flow import chunks
from provenance.models.batches import windows
from provenance.models.files import find_model
from provenance.models.scorer import load_scorer
from provenance.models.tokenizer import load_tokenizer
from provenance.schemes.arrays import HOST
from provenance.schemes.key_formats import KEY_FORMATS
from provenance.schemes.presets import PRESETS
from provenance.scoring.passage import FEWEST_TOKENS, spelled_passages, with_context

_MOST_TOKENS, _CANDIDATES = 300, 32


class Replay(Scorers):
    device, arrays = "a replay", HOST

    def __init__(self, passages):
        super().__init__()
        scorer = load_scorer(find_model(SMALL_MODEL, weights=True), "auto", "auto")
        batches = []
        self.seconds = seconds(batches.extend, scorer.predict(passages, candidates=_CANDIDATES))
        self._found = {tuple(passages[at.passage].tokens): it for b in batches for at, it in b}

    def load(self, *_):
        return self

    def predict(self, passages, _checkpoint, candidates):
        pairs = (
            (next(windows(index, it, 1024)), self._found[tuple(it.tokens)].top(candidates))
            for index, it in enumerate(passages)
        )
        return chunks(pairs, lambda pair: pair[0].scored, 4096)


@process.claimed()
def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--functions", type=int, default=300)
    count = parser.parse_args().functions
    tokenizer = load_tokenizer(find_model(SMALL_MODEL, weights=True, download=True))
    excerpts = [span.excerpt for span in standard_library_functions(3)[:count]]
    spelled = (ways[0] for ways in spelled_passages(excerpts, tokenizer))
    passages = [it for it in spelled if FEWEST_TOKENS <= len(it.tokens) <= _MOST_TOKENS]
    # With the shorter context, which leaves schemes less time.
    replay = Replay(with_context(passages, tokenizer, PRESETS["kgw"].context_tokens))
    tokens = sum(len(passage.tokens) for passage in passages)

    for name, preset in PRESETS.items():
        key = KEY_FORMATS[preset.key_format].new()
        with scratch_project(key, generator=name, model=SMALL_MODEL):
            analyser = Analyser(Setup.find(load_settings(None)), replay)
            taken = seconds(list, analyser.measure([[it.excerpt] for it in passages]))
        print(f"| `{name}` | {tokens / taken:,.0f} | {taken / replay.seconds:.0%} |", flush=True)


if __name__ == "__main__":
    main()
