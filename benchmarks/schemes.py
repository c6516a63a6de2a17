"""All that is not the model, for each scheme: tokenising, keyed values, p-values and the cache.

The model's output is worked out once and replayed, so the rate is also the most that a card or a
server could be fed at from these cores.
"""

import argparse

from common import SMALL_MODEL, scratch_project, seconds, standard_library_functions

from provenance import process
from provenance.analysis.analyser import LocalAnalyser
from provenance.analysis.setup import Setup
from provenance.analysis.workers import workers
from provenance.config.lookup import load_settings
from provenance.flow import chunks
from provenance.models.files import find_model
from provenance.models.tokenizer import load_tokenizer
from provenance.schemes.arrays import HOST
from provenance.schemes.key_formats import KEY_FORMATS
from provenance.schemes.presets import PRESETS
from provenance.scoring.passage import FEWEST_TOKENS, tokenise, with_context

_MOST_TOKENS, _CANDIDATES = 300, 32


class Replay:
    """A `Scorer`."""

    identity, arrays, most_candidates = "a replay", HOST, _CANDIDATES

    def __init__(self, texts):
        from provenance.models.runner import load_runner  # Not in each worker.

        runner = load_runner(find_model(SMALL_MODEL, weights=True), "auto", "auto")
        batches = []
        self.seconds = seconds(batches.extend, runner.predict(texts, _CANDIDATES))
        self._found = {tuple(texts[at][1]): it for batch in batches for at, it in batch.items()}

    def predict(self, texts, candidates, _request):
        found = (self._found[tuple(tokens)].top(candidates) for _, tokens in texts)
        return map(dict, chunks(enumerate(found), lambda pair: len(pair[1].ids), 4096))


@process.claimed()
def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--functions", type=int, default=2000)
    parser.add_argument("--generator", nargs="+", choices=PRESETS, default=list(PRESETS))
    arguments = parser.parse_args()
    tokenizer = load_tokenizer(find_model(SMALL_MODEL, weights=True, download=True))
    excerpts = [span.excerpt for span in standard_library_functions(3)[: arguments.functions]]
    spelled = tokenise(excerpts, tokenizer)
    passages = [it for it in spelled if FEWEST_TOKENS <= len(it.tokens) <= _MOST_TOKENS]
    replay = Replay(with_context(passages, tokenizer, 0))  # Context would only take longer.
    tokens = sum(len(passage.tokens) for passage in passages)

    for name in arguments.generator:
        workers.cache_clear()  # Each pays for starting them.
        key = KEY_FORMATS[PRESETS[name].key_format].new()
        with scratch_project(key, generator=name, model=SMALL_MODEL):
            analyser = LocalAnalyser(Setup.find(load_settings(None)), lambda *_: replay)
            taken = seconds(list, analyser.analyse([[it.excerpt] for it in passages]))
        print(f"| `{name}` | {tokens / taken:,.0f} | {taken / replay.seconds:.0%} |", flush=True)


if __name__ == "__main__":
    main()
