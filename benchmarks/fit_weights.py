"""Fit the tables that guess a token's weight without a model, and write them into the package.

The input is Python files that an assistant wrote, apart from signatures and docstrings.
"""

import argparse
import json
import math

import numpy as np
from common import LARGER_MODEL
from scipy import optimize, sparse, special

from provenance.jobs.files import Files
from provenance.models.files import find_model
from provenance.models.runner import load_runner
from provenance.models.tokenizer import load_tokenizer
from provenance.schemes.sampling import Sampling
from provenance.schemes.scheme import ContextScheme
from provenance.scoring.passage import Positions, TokenIds, tokenise, with_context
from provenance.scoring.vocabulary import Vocabulary
from provenance.scoring.weights import SHAPES, TABLES_FILE, features

_PULL_TO_ZERO = 2.0


def doubts(texts: list[TokenIds], files) -> np.ndarray:
    """For each token, the chance that the scorer would have sampled another."""
    batches = load_runner(files, "auto", "auto").predict(texts, ContextScheme.candidates)
    found = {index: prediction for batch in batches for index, prediction in batch.items()}
    chances = (found[index].probabilities(Sampling().temperature)[:, 0] for index in sorted(found))
    return 1 - np.concatenate(list(chances))


def fit(design: sparse.csr_array, targets: np.ndarray) -> np.ndarray:
    def loss_and_slope(weights: np.ndarray) -> tuple[float, np.ndarray]:
        logits = design @ weights
        loss = (np.logaddexp(0, logits) - targets * logits).sum()
        slope = design.T @ (special.expit(logits) - targets)
        return loss + _PULL_TO_ZERO * weights @ weights / 2, slope + _PULL_TO_ZERO * weights

    start = np.zeros(design.shape[1])
    return optimize.minimize(loss_and_slope, start, jac=True, method="L-BFGS-B").x


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("paths", nargs="+")
    parser.add_argument("--scorer", default=LARGER_MODEL)
    arguments = parser.parse_args()
    files = find_model(arguments.scorer, weights=True, download=True)
    tokenizer = load_tokenizer(files)
    spans = (span for _, span in Files(arguments.paths).spans())
    excerpts = [it.excerpt for it in spans if it.is_function and not it.is_nested]
    passages = tokenise(excerpts, tokenizer)
    targets = doubts(with_context(passages, tokenizer, 0), files)

    flat = Positions.of(passages, 1)
    bodies = np.add(flat.bounds[:-1], [it.first_token_of(it.excerpt.head_lines) for it in passages])
    written = np.flatnonzero(np.arange(len(flat.tokens)) >= bodies[flat.owners])
    cells = features(flat.tokens, flat.owners, Vocabulary(tokenizer))
    blocks = [
        sparse.eye_array(math.prod(shape), format="csr")[np.ravel_multi_index(cells[name], shape)]
        for name, shape in SHAPES.items()
    ]
    weights = fit(sparse.hstack(blocks, "csr")[written], targets[written]).round(2)

    tables = np.split(weights + 0.0, np.cumsum([block.shape[1] for block in blocks]))
    entries = (
        f' "{name}": [\n  ' + ",\n  ".join(map(json.dumps, table.reshape(shape).tolist())) + "\n ]"
        for (name, shape), table in zip(SHAPES.items(), tables, strict=False)
    )
    TABLES_FILE.write_text("{\n" + ",\n".join(entries) + "\n}\n")
    print(f"Fitted to {len(written):,} tokens of {len(passages):,} functions")


if __name__ == "__main__":
    main()
