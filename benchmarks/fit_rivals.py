"""Fit the tables that judge which letters were rivals, and write them into the package.

An assistant answers everyday tasks under several margins. Which letters the rule really had to
choose from is recorded, in a file that later runs reuse.
"""

import argparse
import json
import pickle
from collections import defaultdict
from pathlib import Path

import numpy as np
import torch
from assistant import (
    ASSISTANT,
    everyday_questions,
    first_function_end,
    load_writer,
    marking_of,
    seeded_key,
)
from common import SMALL_MODEL

from provenance import process
from provenance.config.settings import Profile
from provenance.marking.letter_values import LETTERS
from provenance.marking.letters import LettersRule
from provenance.models.files import find_model
from provenance.models.runner import load_runner
from provenance.models.tokenizer import load_tokenizer
from provenance.schemes.presets import PRESETS
from provenance.scoring.letters import LettersTest
from provenance.scoring.passage import tokenise, with_context
from provenance.scoring.rivals import TABLES_FILE, rivals_of
from provenance.scoring.vocabulary import Vocabulary
from provenance.scoring.words import WordFinder, Words
from provenance.source.files import text_spans

MARGINS = [(1.0, 4.0), (1.5, 3.5), (0.75, 5.0), (1.25, 4.5)]
_HIDDEN, _STEPS, _DRAWS, _PULL_TO_ZERO = 12, 600, 8, 2e-4


def record(lines: list[str]) -> list[dict]:
    """Each answer, with the rival letters at each token, by where that token ends."""
    writer, recorded, choose = load_writer(ASSISTANT), [], LettersRule.rivals
    for number, (margin, comment_margin) in enumerate(MARGINS):
        steps = defaultdict(list)

        def noting(rule, logits, slots, *rest, steps=steps):
            found = choose(rule, logits, slots, *rest)
            for slot, letters, is_rival in zip(slots, found.letters, found.is_rival, strict=True):
                steps[int(slot)].append(set((letters[is_rival] - 1).tolist()))
            return found

        LettersRule.rivals = noting
        profile = Profile("letters", margin=margin, comment_margin=comment_margin)
        key = seeded_key("letters", f"tuning {number}")
        questions = everyday_questions(lines[number :: len(MARGINS)])
        prompts = [writer.encode(question.prompt) for question in questions]

        def is_done(row, ids, questions=questions, prompts=prompts):
            return first_function_end(questions[row], writer.decode(prompts[row], ids)) is not None

        for it in writer.write(
            prompts, [marking_of(profile, key)], 300, [0] * len(prompts), is_done
        ):
            ends = [
                len(writer.decode(it.prompt, it.tokens[: n + 1])) for n in range(len(it.tokens))
            ]
            text = writer.decode(it.prompt, it.tokens)
            text = text[: first_function_end(questions[it.number], text)]
            rivals = dict(zip(ends, steps[it.number], strict=False))
            recorded.append({"text": text, "rivals": rivals, "profile": profile, "key": key})
        print(f"{len(recorded)} answers", flush=True)
    return recorded


def examples(recorded: list[dict]) -> dict[str, list[tuple[Words, np.ndarray]]]:
    """By kind of table: each function's words, and [words, letters] of its true rivals."""
    files, found = find_model(SMALL_MODEL, weights=True, download=True), defaultdict(list)
    tokenizer = load_tokenizer(files)
    firsts = [(it, [s for s in text_spans(it["text"]) if s.is_function][:1]) for it in recorded]
    pairs = [(answer, span.excerpt) for answer, spans in firsts for span in spans]
    passages, vocabulary = tokenise([it for _, it in pairs], tokenizer), Vocabulary(tokenizer)
    texts = with_context(passages, tokenizer, PRESETS["letters"].context_tokens)
    for batch in load_runner(files, "auto", "auto").predict(texts, LettersTest.candidates):
        for index, prediction in batch.items():
            passages[index].prediction = prediction
    for (answer, excerpt), passage in zip(pairs, passages, strict=True):
        finder = WordFinder(vocabulary, answer["profile"].margin, answer["profile"].comment_margin)
        ends = np.array([*passage.starts[1:], len(excerpt.text)]) + answer["text"].find(
            excerpt.text
        )
        for kind, prediction in (("with scorer", passage.prediction), ("without scorer", None)):
            words = finder.words([passage], prediction)
            is_rival = np.zeros((len(words.letters), LETTERS), dtype=bool)
            for row, end, letter in zip(
                is_rival, ends[words.positions], words.letters, strict=True
            ):
                rivals = answer["rivals"].get(end, set())
                row[list(rivals) if letter in rivals else [letter]] = True
            found[kind].append((words, is_rival))
    return found


def fit(functions: list[tuple[Words, np.ndarray]]) -> dict[str, np.ndarray]:
    """For the highest mean log likelihood ratio, over keys under which the same letters win."""
    torch.manual_seed(0)
    columns = zip(*(words for words, _ in functions), strict=True)
    words = Words(*(None if it[0] is None else torch.tensor(np.concatenate(it)) for it in columns))
    is_rival = torch.tensor(np.concatenate([own for _, own in functions]))[:, :, None]
    count, rows = words.features.shape[1], torch.arange(len(is_rival))
    tables = {
        "hidden": torch.randn(count, _HIDDEN) / 4,
        "hidden bias": torch.zeros(_HIDDEN),
        "output": torch.zeros(_HIDDEN, 3),
        "direct": torch.zeros(count, 3),
        "bias": torch.tensor([0.0 if words.gaps is not None else -2.0, 0, 0]),
        "zone, letter": torch.zeros(2, LETTERS),
    }
    optimiser = torch.optim.Adam([it.requires_grad_() for it in tables.values()])
    for step in range(_STEPS):
        values = torch.rand(len(rows), LETTERS, _DRAWS)
        is_higher = values > (values * is_rival).amax(dim=1, keepdim=True)
        gain = rivals_of(words, tables).log_ratios(is_higher).mean()
        pull = sum(it.square().sum() for name, it in tables.items() if "bias" not in name)
        optimiser.param_groups[0]["lr"] = 0.05 * (1 - step / _STEPS)
        optimiser.zero_grad()
        (_PULL_TO_ZERO * pull - gain).backward()
        optimiser.step()
    print(f"{gain.item() * len(rows) / len(functions):.1f} nats a function, on the fitted data")
    return {name: it.detach().numpy() for name, it in tables.items()}


@process.claimed()
def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("store", type=Path, help="a file of your own, for the recorded answers")
    parser.add_argument("--tasks", type=Path, default=Path(__file__).with_name("tuning_tasks.txt"))
    arguments = parser.parse_args()
    if not arguments.store.exists():
        arguments.store.write_bytes(pickle.dumps(record(arguments.tasks.read_text().splitlines())))
    fitted = {
        kind: {name: it.astype(float).round(2).tolist() for name, it in fit(functions).items()}
        for kind, functions in examples(pickle.loads(arguments.store.read_bytes())).items()
    }
    TABLES_FILE.write_text(
        json.dumps(fitted).replace('], "', '],\n"').replace("}, ", "},\n") + "\n"
    )


if __name__ == "__main__":
    main()
