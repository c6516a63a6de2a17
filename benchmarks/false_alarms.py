"""How often people's functions are flagged, over many random keys.

The model's output does not depend on the key, so it is worked out once and kept in a file.
"""

import argparse
import itertools
import multiprocessing
from pathlib import Path

import numpy as np
from common import SMALL_MODEL, standard_library_functions

from provenance.analysis.analyser import FEWEST_TOKENS
from provenance.analysis.watermark import Watermark
from provenance.config.settings import Profile
from provenance.models.files import find_model
from provenance.models.tokenizer import load_tokenizer
from provenance.schemes.key_formats import KEY_FORMATS
from provenance.schemes.presets import PRESETS
from provenance.schemes.scheme import Candidates, Scheme
from provenance.scoring.passage import Passage, tokenize
from provenance.scoring.tally import new_tally, plain_outcome

LEVELS = (0.0001, 0.001, 0.01, 0.1, 0.5)
_samples: list[tuple[Passage, Candidates]] = []


def choose_passages(count: int, most_tokens: int) -> list[Passage]:
    tokenizer = load_tokenizer(find_model(SMALL_MODEL, weights=False))
    passages = (tokenize(span.excerpt, tokenizer) for span in standard_library_functions(seed=0))
    fitting = (one for one in passages if FEWEST_TOKENS <= len(one.tokens) <= most_tokens)
    return list(itertools.islice(fitting, count))


def run_model(passages: list[Passage], store: Path) -> None:
    from provenance.models.scorer import load_scorer

    scorer = load_scorer(find_model(SMALL_MODEL, weights=True, download=True), "auto", "auto")
    starts = np.cumsum([0] + [len(passage.tokens) for passage in passages])
    ids = np.zeros((starts[-1], Scheme.rivals), dtype=np.int64)
    log_probabilities = np.zeros(ids.shape, dtype=np.float32)
    for window, candidates in scorer.predict(passages):
        first = starts[window.passage] + window.offset
        rows = slice(first, first + window.scored)
        ids[rows], log_probabilities[rows] = candidates.top(Scheme.rivals)
    np.savez(store, ids=ids, log_probabilities=log_probabilities)


def load_samples(passages: list[Passage], store: Path) -> None:
    saved = np.load(store)
    if saved["ids"][:, 0].tolist() != [token for one in passages for token in one.tokens]:
        raise SystemExit(f"{store} holds other functions. Delete it.")
    cuts = np.cumsum([len(passage.tokens) for passage in passages])[:-1]
    parts = (np.split(saved[name], cuts) for name in ("ids", "log_probabilities"))
    _samples.extend(zip(passages, map(Candidates, *parts), strict=True))


def p_value(scheme: Scheme, passage: Passage, candidates: Candidates, is_plain: bool) -> float:
    if is_plain:
        return plain_outcome(scheme, passage).p_value
    tally = new_tally(scheme, passage)
    tally.add(0, candidates)
    return tally.outcome().p_value


def shares_under_key(generator: str, key: str, is_plain: bool) -> np.ndarray:
    """For each level."""
    [scheme] = Watermark(Profile(generator, SMALL_MODEL, rng="cpu"), key).schemes
    p_values = np.array([p_value(scheme, *sample, is_plain) for sample in _samples])
    return (p_values[:, None] <= LEVELS).mean(axis=0)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("store", type=Path, help="an .npz file for the model's output")
    parser.add_argument("--generator", nargs="+", default=["kgw"])
    parser.add_argument("--functions", type=int, default=5000)
    parser.add_argument("--most-tokens", type=int, default=200)
    parser.add_argument("--keys", type=int, default=100)
    parser.add_argument("--tokenizer-only", action="store_true")
    arguments = parser.parse_args()

    passages = choose_passages(arguments.functions, arguments.most_tokens)
    print(f"{len(passages):,} functions, {sum(len(one.tokens) for one in passages):,} tokens")
    if not arguments.store.exists():
        run_model(passages, arguments.store)
    spawn = multiprocessing.get_context("spawn")
    with spawn.Pool(initializer=load_samples, initargs=(passages, arguments.store)) as pool:
        for generator in arguments.generator:
            new_key = KEY_FORMATS[PRESETS[generator].key_format].new
            jobs = [(generator, new_key(), arguments.tokenizer_only) for _ in range(arguments.keys)]
            shares = np.array(pool.starmap(shares_under_key, jobs, 1))
            print(f"{generator}, {len(jobs)} keys")
            for level, by_key in zip(LEVELS, shares.T, strict=True):
                print(
                    f"  p <= {level:<6} mean {by_key.mean():.5f} "
                    f"± {by_key.std() / len(jobs) ** 0.5:.5f}, "
                    f"95th-percentile key {np.quantile(by_key, 0.95):.4f}, "
                    f"worst {by_key.max():.4f}",
                    flush=True,
                )


if __name__ == "__main__":
    main()
