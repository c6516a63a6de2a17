"""pass@1 on MBPP's test tasks and HumanEval under each mark, paired with unmarked greedy decoding.

It runs the code that the model writes, so use a machine that you can throw away.
"""

import argparse
import re
from pathlib import Path

import numpy as np
from assistant import MARKS, UNMARKED, chat, kept_answers, marking_of, seeded_key

from provenance import process
from provenance.evaluation.asking import Question, ask
from provenance.evaluation.programs import parsing_part, passes
from provenance.evaluation.tasks import read_tasks

_MBPP_TESTS, _KEYS, _MOST_TOKENS = 500, 4, 320
_END = re.compile(r"(?s)```|\n(?=#|assert |print\(|if __name__)")


def end_of(question: Question, text: str) -> int | None:
    """A chat's answer ends before its examples."""
    if question.task.given:
        return question.end_of(text)
    found = _END.search(text, text.find("def ") if "def " in text else len(text))
    return found.start() if found else question.end_of(text)


def problems(folder: Path) -> list[Question]:
    """MBPP is asked in a chat, and HumanEval is completed."""
    mbpp, human_eval = (read_tasks(folder / f"{name}.jsonl") for name in ("mbpp", "HumanEval"))
    questions = [ask(task, "chat", chat) for task in mbpp[:_MBPP_TESTS]]
    return questions + [ask(task, "complete", chat) for task in human_eval]


@process.claimed()
def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("data", type=Path, help="a folder with mbpp.jsonl and HumanEval.jsonl")
    parser.add_argument("store", type=Path, help="a file of your own, for the answers")
    parser.add_argument("--marks", nargs="+", choices=MARKS, default=list(MARKS))
    parser.add_argument("--shares", type=int, default=_KEYS, help=f"of the tasks, out of {_KEYS}")
    arguments = parser.parse_args()
    results: dict[str, list[bool]] = {name: [] for name in ("none", *arguments.marks)}
    for share in range(arguments.shares):  # Each has a key of its own.
        some, markings = problems(arguments.data)[share::_KEYS], {"none": UNMARKED}
        for name in arguments.marks:
            key = seeded_key(MARKS[name].generator, f"quality {share}")
            markings[name] = marking_of(MARKS[name], key)
        answers = kept_answers(arguments.store, some, markings, _MOST_TOKENS, end_of)
        for name, texts in answers.items():
            for question, text in zip(some, texts, strict=True):
                source = parsing_part(question.in_file(text[: end_of(question, text)]))
                results[name].append(passes(source, question.task.tests))
    for name, passed in results.items():
        changes = 100 * (np.array(passed, dtype=int) - results["none"])
        reach = 1.96 * changes.std(ddof=1) / len(changes) ** 0.5
        print(
            f"| `{name}` | {100 * np.mean(passed):.1f}% of {len(passed)} "
            f"| {changes.mean():+.1f} ± {reach:.1f} "
            f"| {(changes > 0).sum()} gained, {(changes < 0).sum()} lost |"
        )


if __name__ == "__main__":
    main()
