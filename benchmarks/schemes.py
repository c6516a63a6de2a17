"""Each scheme's keyed values and p-values, as a share of the time of the 135M model's pass."""

import argparse
import time

from common import SMALL_MODEL, standard_library_functions

from provenance.analysis.analyser import FEWEST_TOKENS
from provenance.analysis.watermark import Watermark
from provenance.config.settings import Profile
from provenance.models.files import find_model
from provenance.models.scorer import load_scorer
from provenance.models.tokenizer import load_tokenizer
from provenance.schemes.key_formats import KEY_FORMATS
from provenance.schemes.presets import PRESETS
from provenance.scoring.passage import tokenize
from provenance.scoring.tally import new_tally


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--functions", type=int, default=100)
    count = parser.parse_args().functions
    files = find_model(SMALL_MODEL, weights=True, download=True)
    tokenizer, scorer = load_tokenizer(files), load_scorer(files, "auto", "auto")
    passages = [tokenize(span.excerpt, tokenizer) for span in standard_library_functions(3)[:count]]
    passages = [passage for passage in passages if len(passage.tokens) >= FEWEST_TOKENS]
    start = time.perf_counter()  # With the short context, which leaves schemes the least time.
    predictions = list(scorer.predict(passages))
    model_seconds = time.perf_counter() - start
    print(f"{sum(len(one.tokens) for one in passages):,} tokens; model {model_seconds:.1f} s")

    profiles = {name: Profile(name, SMALL_MODEL) for name in PRESETS}
    profiles["selfhash, width 4"] = Profile("transformers-selfhash", SMALL_MODEL, context_width=4)
    for name, profile in profiles.items():
        start = time.perf_counter()  # From a cold start, and on every stream that is tried.
        schemes = Watermark(profile, KEY_FORMATS[profile.preset.key_format].new()).schemes
        for scheme in schemes:
            tallies = [new_tally(scheme, passage) for passage in passages]
            for window, candidates in predictions:
                tallies[window.passage].add(window.offset, candidates)
            for tally in tallies:
                tally.outcome()
        share = (time.perf_counter() - start) / model_seconds
        print(f"{name}, streams: {len(schemes)}: {share:.1%}", flush=True)


if __name__ == "__main__":
    main()
