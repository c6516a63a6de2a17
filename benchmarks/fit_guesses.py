"""Fit the tables that guess a token's weight without a model, and write them into the package.

The input is Python files that an assistant wrote, apart from signatures and docstrings.
"""

import argparse
import json
import math
from pathlib import Path

import numpy as np
from common import LARGER_MODEL
from scipy import optimize, sparse, special

from provenance.jobs.check import Files
from provenance.models.files import find_model
from provenance.models.scorer import load_scorer
from provenance.models.tokenizer import load_tokenizer
from provenance.schemes.sampling import Sampling
from provenance.schemes.scheme import Scheme
from provenance.scoring import guesses
from provenance.scoring.passage import Passage, Positions, spelled_passages, with_context
from provenance.scoring.vocabulary import Vocabulary

_PULL_TO_ZERO = 2.0


def doubts(passages: list[Passage], files) -> np.ndarray:
    """For each token, the chance that the scorer would have sampled another."""
    parts = {}
    for batch in load_scorer(files, "auto", "auto").predict(passages, candidates=Scheme.candidates):
        for window, found in batch:
            chances = found.probabilities(Sampling().temperature)[:, 0]
            parts[window.passage, window.offset] = 1 - chances
    return np.concatenate([parts[place] for place in sorted(parts)])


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
    excerpts = [it.excerpt for it in spans if it.shape.is_function and not it.shape.is_nested]
    passages = with_context([it[0] for it in spelled_passages(excerpts, tokenizer)], tokenizer, 0)

    flat = Positions.of(passages, 1)
    bodies = np.add(flat.bounds[:-1], [it.first_token_of(it.excerpt.head_lines) for it in passages])
    written = np.flatnonzero(np.arange(len(flat.tokens)) >= bodies[flat.owners])
    cells = guesses.features(flat.tokens, flat.owners, Vocabulary(tokenizer))
    blocks = [
        sparse.eye_array(math.prod(shape), format="csr")[np.ravel_multi_index(cells[name], shape)]
        for name, shape in guesses.SHAPES.items()
    ]
    weights = fit(sparse.hstack(blocks, "csr")[written], doubts(passages, files)[written]).round(2)

    tables = np.split(weights + 0.0, np.cumsum([block.shape[1] for block in blocks]))
    entries = (
        f' "{name}": [\n  ' + ",\n  ".join(map(json.dumps, table.reshape(shape).tolist())) + "\n ]"
        for (name, shape), table in zip(guesses.SHAPES.items(), tables, strict=False)
    )
    Path(guesses.__file__).with_suffix(".json").write_text("{\n" + ",\n".join(entries) + "\n}\n")
    print(f"Fitted to {len(written):,} tokens of {len(passages):,} functions")


if __name__ == "__main__":
    main()
