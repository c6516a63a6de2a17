"""Our test of `exp-edit` beside its authors' compiled one: detections at 1%, and time.

It needs Cython and a clone of github.com/jthickstun/watermark. A fifth of the tokens are replaced,
deleted or inserted, in equal parts.
"""

import argparse
import sys
from pathlib import Path
from random import Random

import numpy as np
from assistant import everyday_questions, load_writer, seeded_key
from common import LARGER_MODEL, SMALL_MODEL, seconds, standard_library_functions

from provenance import process
from provenance.analysis.analyser import LocalAnalyser
from provenance.analysis.setup import Setup, model_folders
from provenance.analysis.watermark import Watermark
from provenance.config.settings import Profile, Settings
from provenance.evaluation.samples import answers
from provenance.evidence import Excerpt
from provenance.schemes.sequences import ELEMENTS

_EDITED, _RUNS, _MOST_TOKENS = 0.2, 100, 100


def edited(ids: list[int], size: int, chance: Random) -> list[int]:
    def edit(id: int) -> list[int]:
        other = chance.randrange(300, size)
        return chance.choice([[], [other], [id, other]]) if chance.random() < _EDITED else [id]

    return [new for id in ids for new in edit(id)]


@process.claimed()
def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("authors", type=Path, help="the clone")
    parser.add_argument("tasks", type=Path, help="lines that end 'Write a Python function that'")
    arguments = parser.parse_args()
    sys.path.insert(0, str(arguments.authors / "demo"))
    import detect

    profile = Profile("exp-edit", LARGER_MODEL, scorer=SMALL_MODEL, temperature=1)
    watermark = Watermark(profile, key := seeded_key("exp-edit", "alignment"))
    tokenizer, size = watermark.tokenizer, watermark.vocabulary_size
    ours = LocalAnalyser(
        Setup(Settings((profile,)), (key,), model_folders(profile), use_cache=False)
    )
    twister = detect.mersenne_rng(int(key))
    table = np.array([twister.rand() for _ in range(ELEMENTS * size)], np.float32).reshape(-1, size)
    chance, fresh = Random(0), np.random.default_rng(0)

    def their_p_value(ids: list[int], stops_early: bool) -> float:
        """Only the columns that the text uses are drawn, which spares them most of their time."""
        used, tokens = np.unique(ids, return_inverse=True)
        observed, better = detect.detect(tokens, ELEMENTS, len(ids), table[:, used].copy()), 0
        for _ in range(_RUNS):
            other = fresh.random((ELEMENTS, len(used)), dtype=np.float32)
            better += detect.detect(tokens, ELEMENTS, len(ids), other) <= observed
            if better and stops_early:
                return 1
        return (better + 1) / (_RUNS + 1)

    def our_p_values(texts: list[list[int]]) -> list[float]:
        subjects = [[Excerpt("\n", tokenizer.decode(ids))] for ids in texts]
        return [evidence.p_value for _, evidence in ours.analyse(subjects)]

    questions = everyday_questions(arguments.tasks.read_text().splitlines(), model=LARGER_MODEL)
    written = answers(questions, watermark.marking, lambda: load_writer(LARGER_MODEL), _MOST_TOKENS)
    marked = [tokenizer.encode(text.strip()).ids for _, text in written]
    for title, texts in {
        "as written": marked,
        "edited": [edited(it, size, chance) for it in marked],
    }.items():
        theirs = sum(their_p_value(it, stops_early=True) <= 0.01 for it in texts)
        found = sum(it <= 0.01 for it in our_p_values(texts))
        print(f"| Found of {len(texts)}, {title} | {theirs} | {found} |", flush=True)

    people = (tokenizer.encode(it.text).ids for it in standard_library_functions(1)[:200])
    people = [it[:_MOST_TOKENS] for it in people if len(it) >= _MOST_TOKENS][:8]
    theirs = sum(seconds(their_p_value, it, False) for it in people) / len(people)
    own = seconds(our_p_values, people) / len(people)
    print(f"| Seconds for unmarked text | {theirs:.2f} | {own:.3f} | {theirs / own:.0f}x |")


if __name__ == "__main__":
    main()
