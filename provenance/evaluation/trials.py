"""A text as each detector gets to see it, under one condition."""

from bisect import bisect_left
from dataclasses import replace
from typing import NamedTuple

from tokenizers import Tokenizer

from provenance.evaluation.asking import Question
from provenance.evaluation.programs import parses
from provenance.evaluation.tasks import Task
from provenance.evidence import Excerpt
from provenance.scoring.passage import (
    FEWEST_TOKENS,
    GENERIC_PROMPT,
    Passage,
    tokenise,
    with_context,
)
from provenance.source.files import text_spans

WITH_PROMPT, WITHOUT_PROMPT = "with prompt", "without prompt"


class Trial(NamedTuple):
    theirs: Passage
    """For the published detectors, which are told where generation began."""
    ours: Passage
    """The context of each is all that the scorer reads before it."""


def edit_condition(edit: str) -> str:
    return "in a file" if edit == "none" else f"edit: {edit}"


class Trials:
    """Each method gives None for a text that cannot be tested so."""

    def __init__(self, tokenizer: Tokenizer, context_tokens: int) -> None:
        self._tokenizer, self._context_tokens = tokenizer, context_tokens
        # A chat template's special tokens must be read as such.
        self._for_prompts = Tokenizer.from_str(tokenizer.to_str())

    def as_written(self, question: Question, text: str, condition: str) -> Trial | None:
        passage = self._after(question.prompt, text)
        if len(passage.tokens) < FEWEST_TOKENS:
            return None
        if condition == WITH_PROMPT:
            return Trial(passage, passage)
        generic = question.task.generic_prompt
        theirs, ours = (
            replace(passage, context=self._tokenizer.encode(prompt).ids)
            for prompt in (generic, GENERIC_PROMPT if question.task.is_code else generic)
        )
        return Trial(theirs, ours)

    def source(self, question: Question, text: str) -> str | None:
        source = question.in_file(text).rstrip() + "\n"
        return source if parses(source) and self.as_written(question, text, WITH_PROMPT) else None

    def in_file(self, task: Task, source: str) -> Trial | None:
        """Ours gets what `check` would: the function, and the file above it."""
        spans = text_spans(source)
        functions = [span for span in spans if span.is_function and not span.is_nested]
        if not functions:
            return None
        excerpt = functions[-1 if task.given else 0].excerpt
        [ours] = tokenise([excerpt], self._tokenizer)
        lines = (excerpt.indentation + excerpt.text).split("\n")
        written = lines[excerpt.head_lines :] if task.given else lines
        theirs = self._after(task.generic_prompt.rstrip("\n"), "\n" + "\n".join(written or lines))
        [(ours.context, _)] = with_context([ours], self._tokenizer, self._context_tokens)
        return Trial(theirs, ours)

    def _after(self, prompt: str, text: str) -> Passage:
        encoding = self._tokenizer.encode(text, add_special_tokens=False)
        context = self._for_prompts.encode(prompt or "\n").ids
        starts = [start for start, _ in encoding.offsets]
        end = bisect_left(starts, len(text.rstrip()))
        return Passage(context, encoding.ids[:end], starts[:end], Excerpt("\n", text), text)
