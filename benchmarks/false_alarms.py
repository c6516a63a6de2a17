"""How often people's functions are flagged, over many random keys.

The model's output does not depend on the key, so it is worked out once and kept in a file.
"""

import argparse
import functools
import itertools
import multiprocessing
import os
from pathlib import Path

import numpy as np
from common import SMALL_MODEL, standard_library_functions

from provenance.analysis.watermark import Watermark
from provenance.config.settings import Profile
from provenance.models.files import find_model
from provenance.models.tokenizer import load_tokenizer
from provenance.schemes.arrays import HOST
from provenance.schemes.key_formats import KEY_FORMATS
from provenance.schemes.presets import PRESETS
from provenance.schemes.scheme import Prediction
from provenance.scoring.interfaces import ALONE
from provenance.scoring.passage import FEWEST_TOKENS, Passage, TokenIds, tokenise, with_context
from provenance.scoring.registry import TESTS
from provenance.scoring.vocabulary import Vocabulary

LEVELS = (0.0001, 0.001, 0.01, 0.1, 0.5)
_CANDIDATES = 32
_samples: list[Passage] = []


@functools.cache
def vocabulary() -> Vocabulary:
    return Vocabulary(load_tokenizer(find_model(SMALL_MODEL, weights=False)))


def choose_functions(count: int, most_tokens: int) -> list[Passage]:
    spans, tokenizer = standard_library_functions(seed=0), vocabulary().tokenizer
    passages = (tokenise([span.excerpt], tokenizer)[0] for span in spans)
    fitting = (it for it in passages if FEWEST_TOKENS <= len(it.tokens) <= most_tokens)
    return list(itertools.islice(fitting, count))


def run_model(texts: list[TokenIds], store: Path) -> None:
    from provenance.models.runner import load_runner

    runner = load_runner(find_model(SMALL_MODEL, weights=True, download=True), "auto", "auto")
    batches = runner.predict(texts, _CANDIDATES)
    found = {index: prediction for batch in batches for index, prediction in batch.items()}
    np.savez(store, **Prediction.joined(found[index] for index in sorted(found))._asdict())


def load_samples(functions: list[Passage], store: Path | None) -> None:
    _samples.extend(functions)
    if store is None:
        return
    saved = Prediction(**np.load(store))
    if saved.ids[:, 0].tolist() != [token for it in functions for token in it.tokens]:
        raise SystemExit(f"{store} holds other functions. Delete it.")
    bounds = itertools.accumulate((len(it.tokens) for it in functions), initial=0)
    for passage, (start, stop) in zip(functions, itertools.pairwise(bounds), strict=True):
        passage.prediction = saved.rows(slice(start, stop))


def shares_under_key(generator: str, key: str, pool: int) -> np.ndarray:
    """For each level."""
    watermark = Watermark(Profile(generator, SMALL_MODEL, rng="cpu"), key)
    [parameters] = watermark.parameters
    test = TESTS[parameters.preset.test](watermark.key, parameters, vocabulary(), ALONE)
    subjects = [_samples[start : start + pool] for start in range(0, len(_samples), pool)]
    p_values = np.array([it.p_value for it in test.run(subjects, HOST, False)])
    return (p_values[:, None] <= LEVELS).mean(axis=0)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("store", type=Path, help="an .npz file for the model's output")
    parser.add_argument("--generator", nargs="+", default=["kgw"])
    parser.add_argument("--functions", type=int, default=5000)
    parser.add_argument("--most-tokens", type=int, default=300)
    parser.add_argument("--keys", type=int, default=100)
    parser.add_argument("--pool", type=int, default=1, help="test this many functions together")
    parser.add_argument("--context-tokens", type=int, default=0)
    parser.add_argument("--tokenizer-only", action="store_true")
    arguments = parser.parse_args()

    functions = choose_functions(arguments.functions, arguments.most_tokens)
    tokenizer, context = vocabulary().tokenizer, arguments.context_tokens
    passages = with_context(functions, tokenizer, context)
    print(f"{len(passages):,} functions, {sum(len(one.tokens) for one in functions):,} tokens")
    store = None if arguments.tokenizer_only else arguments.store
    if store and not store.exists():
        run_model(passages, store)
    os.environ["OMP_NUM_THREADS"] = "1"  # There is a process for each core already.
    spawn = multiprocessing.get_context("spawn")
    with spawn.Pool(initializer=load_samples, initargs=(functions, store)) as pool:
        for generator in arguments.generator:
            new_key = KEY_FORMATS[PRESETS[generator].key_format].new
            jobs = [(generator, new_key(), arguments.pool) for _ in range(arguments.keys)]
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
