"""Generating the marked texts that a data set lacks."""

import functools
import zlib
from collections.abc import Callable
from typing import TYPE_CHECKING

from provenance.analysis.watermark import Watermark
from provenance.evaluation.asking import Question
from provenance.evaluation.journal import Journal
from provenance.jobs.progress import Stage
from provenance.models.tokenizer import continuation

if TYPE_CHECKING:
    from provenance.models.generation import Writer

_BATCH = 32


def marked_texts(
    questions: list[Question],
    watermark: Watermark,
    writer: Callable[[], "Writer"],
    journal: Journal,
    most_tokens: int,
    stage: Stage,
) -> list[str]:
    missing = [
        it for it in questions if it.task.marked is None and it.task.name not in journal.rows
    ]
    missing.sort(key=lambda question: len(question.prompt))
    with stage("Generating", len(missing)) as advance:
        for start in range(0, len(missing), _BATCH):
            batch = missing[start : start + _BATCH]
            prompts = [writer().encode(question.prompt) for question in batch]
            seeds = [zlib.crc32(question.task.name.encode()) for question in batch]
            text_of = functools.partial(_text, watermark, prompts)
            written = writer().write(
                prompts,
                watermark.schemes[0],
                most_tokens,
                seeds,
                lambda row, ids: batch[row].end_of(text_of(row, ids)) is not None,  # noqa: B023
            )
            for row, ids in written:
                text = text_of(row, ids)
                journal.add(
                    {"task": batch[row].task.name, "completion": text[: batch[row].end_of(text)]}
                )
                advance(1)
    return [
        journal.rows[it.task.name]["completion"] if it.task.marked is None else it.task.marked
        for it in questions
    ]


def _text(watermark: Watermark, prompts: list[list[int]], row: int, ids: list[int]) -> str:
    return continuation(watermark.tokenizer, prompts[row], ids)
