"""How many of an assistant's everyday functions are found under each mark, and after edits."""

import argparse
import re
import statistics
from collections import defaultdict
from dataclasses import replace
from pathlib import Path
from random import Random

from assistant import (
    MARKS,
    everyday_questions,
    first_function_end,
    kept_answers,
    marking_of,
    seeded_key,
)

from provenance import process
from provenance.analysis.analyser import LocalAnalyser
from provenance.analysis.local_scorer import LocalScorers
from provenance.analysis.setup import Setup, model_folders
from provenance.config.settings import Profile, Settings
from provenance.evaluation.edits import EDITS
from provenance.evaluation.programs import parsing_part
from provenance.evidence import Excerpt, Mode
from provenance.source.files import text_spans

LEVEL, COMMITS = 0.001, 200
_EDITS = EDITS | {
    "tabs": lambda source, _: re.sub(r"(?m)^(?: {4})+", lambda it: "\t" * (len(it[0]) // 4), source)
}
_scorers = LocalScorers()


def first_function(source: str, edit: str) -> Excerpt:
    spans = text_spans(_EDITS[edit](source, Random(source))) if source else []
    return next((it.excerpt for it in spans if it.is_function), Excerpt("\n", "pass"))


def found(profile: Profile, key: str, subjects: list[list[Excerpt]], mode: Mode) -> list[bool]:
    setup = Setup(Settings((profile,)), (key,), model_folders(profile, download=True))
    results = dict(LocalAnalyser(setup, _scorers).analyse(subjects, mode))
    return [results[at].p_value <= LEVEL and not results[at].dismissed for at in sorted(results)]


def trials(
    profile: Profile, key: str, sources: list[str], edits: list[str]
) -> dict[str, list[bool]]:
    """With default settings, so behind the screen, unless the name says otherwise."""
    chance, results = Random(key), {}
    for edit in ("none", *edits):
        functions = [first_function(source, edit) for source in sources]
        results[edit] = found(profile, key, [[it] for it in functions], Mode.SCREEN_FIRST)
        if size := {"none": 3, "strip": 10}.get(edit):
            commits = [chance.sample(functions, size) for _ in range(COMMITS)]
            results[f"{edit}, commits of {size}"] = found(profile, key, commits, Mode.SCREEN_FIRST)
    alone = [[first_function(source, "none")] for source in sources]
    results["exhaustive"] = found(profile, key, alone, Mode.FULL)
    results["no scorer"] = found(replace(profile, scorer="none"), key, alone, Mode.SCREEN_FIRST)
    return results


@process.claimed()
def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("tasks", type=Path, help="lines that end 'Write a Python function that'")
    parser.add_argument("store", type=Path, help="a file of your own, for the answers")
    parser.add_argument("--marks", nargs="+", choices=MARKS, default=list(MARKS))
    parser.add_argument("--keys", type=int, default=1)
    parser.add_argument("--ask", choices=("chat", "tool-call"), default="chat")
    parser.add_argument("--edits", nargs="*", choices=_EDITS, default=["strip"])
    arguments = parser.parse_args()
    questions = everyday_questions(arguments.tasks.read_text().splitlines(), arguments.ask)
    keys = {
        (name, number): seeded_key(MARKS[name].generator, f"found {number}")
        for name in arguments.marks
        for number in range(arguments.keys)
    }
    markings = {str(way): marking_of(MARKS[way[0]], key) for way, key in keys.items()}
    answers = kept_answers(arguments.store, questions, markings, 300, first_function_end)
    results = defaultdict(list)
    for way, key in keys.items():
        pairs = zip(questions, answers[str(way)], strict=True)
        sources = [parsing_part(question.in_file(text)) for question, text in pairs]
        for trial, flags in trials(MARKS[way[0]], key, sources, arguments.edits).items():
            results[way[0], trial] += flags
    for (name, trial), flags in results.items():
        print(f"| `{name}` | {trial} | {100 * statistics.mean(flags):.1f}% of {len(flags)} |")


if __name__ == "__main__":
    main()
