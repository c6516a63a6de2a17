"""Generating the marked texts that a data set lacks."""

import functools
import zlib
from collections.abc import Callable, Iterator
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
        for batch in _batches(missing):
            prompts = [writer().encode(question.prompt) for question in batch]
            seeds = [zlib.crc32(question.task.name.encode()) for question in batch]
            text_of = functools.partial(_text, writer(), prompts)
            written = writer().write(
                prompts,
                [marking],
                most_tokens,
                seeds,
                lambda row, ids: batch[row].end_of(text_of(row, ids)) is not None,  # noqa: B023
            )
            for answer in written:
                row, text = answer.number, text_of(answer.number, answer.tokens)
                journal.add(
                    {"task": batch[row].task.name, "completion": text[: batch[row].end_of(text)]}
                )
                advance(1)
    return [
        journal.rows[it.task.name]["completion"] if it.task.marked is None else it.task.marked
        for it in questions
    ]


def _batches(questions: list[Question]) -> Iterator[list[Question]]:
    """Prompts are padded to the longest, so those of a batch are of like length."""
    waiting = sorted(questions, key=lambda question: len(question.prompt))
    while waiting:
        longest = len(waiting[-1].prompt) + 1
        alike = sum(2 * len(question.prompt) + 1 >= longest for question in waiting)
        count = max(min(alike, _MOST_ROWS, _MOST_CHARACTERS // longest), 1)
        yield waiting[-count:]
        del waiting[-count:]


def _text(writer: "Writer", prompts: list[list[int]], row: int, ids: list[int]) -> str:
    return writer.decode(prompts[row], ids)
