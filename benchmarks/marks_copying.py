"""How often an assistant alters a commented function that it is asked to copy."""

import argparse
import itertools
from pathlib import Path

from assistant import MARKS, UNMARKED, chat, kept_answers, marking_of, seeded_key
from common import standard_library_functions

from provenance import process
from provenance.evaluation.asking import ask
from provenance.evaluation.tasks import Task

_REQUEST = "Repeat this function exactly, with its comments.\n\n```python\n{}\n```"


@process.claimed()
def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("store", type=Path, help="a file of your own, for the answers")
    parser.add_argument("--marks", nargs="+", choices=MARKS, default=["letters"])
    parser.add_argument("--requests", type=int, default=100)
    arguments = parser.parse_args()
    texts = (it.text.strip() for it in standard_library_functions(5) if not it.excerpt.indentation)
    commented = (text for text in texts if "# " in text and 150 <= len(text) <= 400)
    functions = list(itertools.islice(commented, arguments.requests))
    questions = [ask(Task(it, "", _REQUEST.format(it)), "chat", chat) for it in functions]
    markings = {"none": UNMARKED} | {
        name: marking_of(MARKS[name], seeded_key(MARKS[name].generator, "copying"))
        for name in arguments.marks
    }
    for name, copies in kept_answers(arguments.store, questions, markings, 200).items():
        altered = sum(it not in copy for it, copy in zip(functions, copies, strict=True))
        print(f"| `{name}` | {altered} of {len(functions)} altered |")


if __name__ == "__main__":
    main()
