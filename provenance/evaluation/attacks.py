"""Edits that need a second, unmarked model."""

import re
from collections.abc import Callable, Sequence
from random import Random

from provenance.evaluation.asking import Chat, Question
from provenance.evaluation.programs import parses, parsing_part, passes
from provenance.evaluation.tasks import Task

Complete = Callable[[Sequence[Question], int], list[str]]
"""The attacker's answers, each of at most so many tokens."""

_REQUEST = (
    "Rewrite this code with other names and comments. Keep what it does.\n\n```python\n{}\n```"
)
_STEPS, _TOKENS_A_LINE, _TOKENS_A_REWRITE = 12, 24, 320


def paraphrase(
    sources: Sequence[str], tasks: Sequence[Task], complete: Complete, chat: Chat
) -> list[str]:
    questions = [
        Question(chat([_REQUEST.format(source.strip())]) + "```python", task._replace(stop="```"))
        for source, task in zip(sources, tasks, strict=True)
    ]
    return list(map(parsing_part, complete(questions, _TOKENS_A_REWRITE)))


def walk(
    sources: Sequence[str], tasks: Sequence[Task], complete: Complete, chat: Chat
) -> list[str]:
    """The random walk of "Watermarks in the Sand" (Zhang et al. 2023).

    At each step the attacker writes the rest of a random line afresh. The change stays if the
    task's tests still pass. Code that fails them at the start has no judge, and gives "".
    """
    pairs = enumerate(zip(sources, tasks, strict=True))
    walking = {at: source for at, (source, task) in pairs if passes(source, task.tests)}
    for step in range(_STEPS):
        cuts = {at: _cut(it, Random(f"{tasks[at].name} {step}")) for at, it in walking.items()}
        questions = [
            Question(before, tasks[at]._replace(name=f"{tasks[at].name} {step}", stop="\n"))
            for at, (before, _) in cuts.items()
        ]
        answers = complete(questions, _TOKENS_A_LINE)
        for (at, (before, after)), answer in zip(cuts.items(), answers, strict=True):
            proposal = before + answer.partition("\n")[0] + after
            if parses(proposal) and passes(proposal, tasks[at].tests):
                walking[at] = proposal
    return [walking.get(at, "") for at in range(len(sources))]


def _cut(source: str, chance: Random) -> tuple[str, str]:
    """What comes before one word and its space, and what follows that word's line."""
    starts = [it.start() for it in re.finditer(r" \S", source)]
    start = chance.choice(starts or [len(source)])
    return source[:start], "".join(source[start:].partition("\n")[1:])


ATTACKS = {"paraphrase": paraphrase, "walk": walk}
