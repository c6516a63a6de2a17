"""Having a model answer tasks, in several ways at once."""

import functools
import re
from collections import defaultdict
from collections.abc import Callable, Iterator, Mapping, Sequence
from pathlib import Path
from random import Random

from common import SMALL_MODEL

from provenance.analysis.watermark import Watermark
from provenance.config.settings import Profile
from provenance.evaluation.asking import Question, ask
from provenance.evaluation.journal import Journal
from provenance.evaluation.tasks import Task
from provenance.flow import chunks
from provenance.schemes.key_formats import KEY_FORMATS
from provenance.schemes.presets import PRESETS
from provenance.schemes.sampling import Sampling
from provenance.schemes.scheme import Marking

ASSISTANT = "HuggingFaceTB/SmolLM2-1.7B-Instruct"
_FUNCTION = re.compile(r"(?s)(?:^|\n)(?:async )?def .*?\n(?=[^\s)])")


MARKS = {
    "letters": Profile("letters"),
    "letters-narrow": Profile("letters", margin=0, comment_margin=3),
    "letters-wide": Profile("letters", margin=1.5, comment_margin=5.5),
    "kgw": Profile("kgw", ASSISTANT, scorer=SMALL_MODEL, temperature=0),
    "sweet": Profile("sweet", ASSISTANT, scorer=SMALL_MODEL, temperature=0),
    "vllm": Profile("vllm", ASSISTANT, scorer=SMALL_MODEL, temperature=0.7),
}
"""The 135M is the scorer of each."""
UNMARKED = Marking(Sampling(temperature=0))


@functools.cache
def load_writer(name: str):
    from provenance.models.files import find_model
    from provenance.models.generation import Writer

    return Writer(find_model(name, weights=True, download=True), "auto", "auto")


def chat(turns: list[str]) -> str:
    return load_writer(ASSISTANT).chat(turns)


def seeded_key(generator: str, seed: object) -> str:
    return KEY_FORMATS[PRESETS[generator].key_format].draw(Random(str(seed)))


def marking_of(profile: Profile, key: str) -> Marking:
    return Watermark(profile, key).marking


def everyday_questions(
    lines: Sequence[str], way: str = "chat", model: str = ASSISTANT
) -> list[Question]:
    """Each line completes "Write a Python function that"."""
    requests = (f"Write a Python function that {line}." for line in lines)
    return [ask(Task(it, it, it), way, load_writer(model).chat) for it in requests]


def first_function_end(question: Question, text: str) -> int | None:
    if not question.is_escaped and (found := _FUNCTION.search(text)):
        return found.end()
    return question.end_of(text)


def kept_answers(
    store: Path,
    questions: Sequence[Question],
    markings: Mapping[str, Marking],
    most: int,
    end_of: Callable[[Question, str], int | None] = Question.end_of,
) -> dict[str, list[str]]:
    """By each marking's name. What the store lacks is written and added to it."""
    journal, lacking = Journal(store, "case"), defaultdict(list)
    for question in questions:
        names = (name for name in markings if f"{name} {question.prompt}" not in journal.rows)
        lacking[tuple(names)].append(question)
    for names, some in lacking.items():
        ways = [markings[name] for name in names]
        for number, way, text in _answers(some, ways, most, end_of) if names else ():
            journal.add({"case": f"{names[way]} {some[number].prompt}", "text": text})
    return {
        name: [journal.rows[f"{name} {it.prompt}"]["text"] for it in questions] for name in markings
    }


def _answers(
    questions: Sequence[Question],
    markings: Sequence[Marking],
    most: int,
    end_of: Callable[[Question, str], int | None] = Question.end_of,
) -> Iterator[tuple[int, int, str]]:
    """The number of each question, that of each marking, and the answer."""
    writer = load_writer(ASSISTANT)
    prompts = [writer.encode(it.prompt) for it in questions]
    by_length = sorted(range(len(prompts)), key=lambda number: len(prompts[number]))
    room = 40_000 // (1 + len(markings))  # In tokens, of which the 1.7B needs 0.4 MB each.
    for numbers in chunks(by_length, lambda number: len(prompts[number]) + most, room):

        def end(row: int, ids: list[int], numbers=numbers) -> int | None:
            return end_of(questions[numbers[row]], writer.decode(prompts[numbers[row]], ids))

        own = [prompts[number] for number in numbers]
        for it in writer.write(
            own, markings, most, numbers, lambda *so_far: end(*so_far) is not None
        ):
            text = writer.decode(it.prompt, it.tokens)[: end(it.number, it.tokens)]
            way = next(n for n, marking in enumerate(markings) if marking is it.marking)
            yield numbers[it.number], way, text
