"""Generating the marked texts that a data set lacks."""

import functools
import zlib
from collections.abc import Callable, Iterator, Sequence
from typing import TYPE_CHECKING

from provenance.evaluation.asking import Question
from provenance.evaluation.journal import Journal
from provenance.jobs.progress import Stage
from provenance.schemes.scheme import Marking

if TYPE_CHECKING:
    from provenance.models.generation import Writer

_MOST_ROWS, _MOST_CHARACTERS = 64, 48_000


def marked_texts(
    questions: list[Question],
    marking: Marking,
    writer: Callable[[], "Writer"],
    journal: Journal,
    most_tokens: int,
    stage: Stage,
) -> list[str]:
    missing = [
        it for it in questions if it.task.marked is None and it.task.name not in journal.rows
    ]
    with stage("Generating", len(missing)) as advance:
        for number, text in answers(missing, marking, writer, most_tokens):
            journal.add({"task": missing[number].task.name, "completion": text})
            advance(1)
    return [
        journal.rows[it.task.name]["completion"] if it.task.marked is None else it.task.marked
        for it in questions
    ]


def answers(
    questions: Sequence[Question], marking: Marking, writer: Callable[[], "Writer"], most: int
) -> Iterator[tuple[int, str]]:
    """Each question's number and answer, as it ends. Its task's name seeds the sampling."""
    for numbers in _batches([len(it.prompt) for it in questions]):
        batch = [questions[number] for number in numbers]
        prompts = [writer().encode(question.prompt) for question in batch]
        seeds = [zlib.crc32(question.task.name.encode()) for question in batch]
        text_of = functools.partial(_text, writer(), prompts)
        for answer in writer().write(
            prompts,
            [marking],
            most,
            seeds,
            lambda row, ids: batch[row].end_of(text_of(row, ids)) is not None,  # noqa: B023
        ):
            row, text = answer.number, text_of(answer.number, answer.tokens)
            yield numbers[row], text[: batch[row].end_of(text)]


def _batches(lengths: list[int]) -> Iterator[list[int]]:
    """Prompts are padded to the longest, so those of a batch are of like length."""
    waiting = sorted(range(len(lengths)), key=lengths.__getitem__)
    while waiting:
        longest = lengths[waiting[-1]] + 1
        alike = sum(2 * lengths[number] + 1 >= longest for number in waiting)
        count = max(min(alike, _MOST_ROWS, _MOST_CHARACTERS // longest), 1)
        yield waiting[-count:]
        del waiting[-count:]


def _text(writer: "Writer", prompts: list[list[int]], row: int, ids: list[int]) -> str:
    return writer.decode(prompts[row], ids)
