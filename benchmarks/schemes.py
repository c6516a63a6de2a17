"""Each scheme's keyed values and p-values, as a share of the time of the 135M model's pass."""

import argparse
import time

from common import SMALL_MODEL, standard_library_functions

from provenance.analysis.watermark import Watermark
from provenance.config.settings import Profile
from provenance.models.files import find_model
from provenance.models.scorer import load_scorer
from provenance.models.tokenizer import load_tokenizer
from provenance.schemes.key_formats import KEY_FORMATS
from provenance.schemes.presets import PRESETS
from provenance.scoring.passage import FEWEST_TOKENS, spelled_passages, with_context
from provenance.scoring.tally import Member, tally
from provenance.scoring.vocabulary import Vocabulary


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--functions", type=int, default=60)
    count = parser.parse_args().functions
    files = find_model(SMALL_MODEL, weights=True, download=True)
    tokenizer, scorer = load_tokenizer(files), load_scorer(files, "auto", "auto")
    spelled = spelled_passages(
        [it.excerpt for it in standard_library_functions(3)[:count]], tokenizer
    )
    spelled = [ways for ways in spelled if FEWEST_TOKENS <= len(ways[0].tokens) <= 800]
    passages = [with_context(ways[0], tokenizer, PRESETS["kgw"].context_tokens) for ways in spelled]
    start = time.perf_counter()  # With the shorter context, which leaves schemes less time.
    members = [Member(spelled[at.passage], found) for at, found in scorer.predict(passages)]
    model_seconds, vocabulary = time.perf_counter() - start, Vocabulary(tokenizer)

    profiles = {name: Profile(name, SMALL_MODEL) for name in PRESETS}
    profiles["selfhash, width 4"] = Profile("transformers-selfhash", SMALL_MODEL, context_width=4)
    for name, profile in profiles.items():
        start = time.perf_counter()  # From a cold start, and on every stream that is tried.
        schemes = Watermark(profile, KEY_FORMATS[profile.preset.key_format].new()).schemes
        for scheme in schemes:
            for member in members:
                scheme.paper_score(member.spellings[0].contexts(scheme.width), member.candidates)
                tally(
                    scheme,
                    [member._replace(candidates=member.candidates.top(scheme.rivals))],
                    vocabulary,
                )
        share = (time.perf_counter() - start) / model_seconds
        print(f"| {name} | {len(schemes)} | {share:.0%} |", flush=True)


if __name__ == "__main__":
    main()
