"""The ways to ask a model for a task's text."""

import json
import re
from collections.abc import Callable
from typing import NamedTuple

from provenance.evaluation.tasks import Task

_CALL = '{"name": "write_file", "arguments": {"path": "solution.py", "content": "'
_EXAMPLE = (
    "def double(numbers):\n    # Keep the order\n    result = []\n    for number in numbers:\n"
    "        result.append(2 * number)\n    return result\n"
)
_JSON_STRING = re.compile(r'(?:[^"\\\n]|\\["\\/bfnrt]|\\u[0-9a-fA-F]{4})*')

Chat = Callable[[list[str]], str]
"""From turns, the user's first and last, to a prompt."""


class Question(NamedTuple):
    prompt: str
    task: Task
    is_escaped: bool = False

    def end_of(self, text: str) -> int | None:
        """Where the answer ends, once that can be told."""
        if self.is_escaped:
            end = len((_JSON_STRING.match(text) or [""])[0])
            return end if text[end : end + 1] in ('"', "\n") or len(text) > end + 6 else None
        found = re.compile(self.task.stop).search(text, 1) if self.task.stop else None
        return found.start() if found else None

    def in_file(self, text: str) -> str:
        if self.is_escaped:
            text = json.loads(f'"{(_JSON_STRING.match(text) or [""])[0]}"', strict=False)
        return self.task.given + text


def ask(task: Task, way: str, chat: Chat) -> Question:
    if way == "complete":
        return Question(task.prompt, task)
    if not task.is_code:
        return Question(chat([task.request]), task)
    if way == "chat":
        task = task._replace(given="", stop="```", human=task.human and task.given + task.human)
        return Question(chat([task.request]) + "```python", task)
    example = _CALL + json.dumps(_EXAMPLE)[1:] + "}}"
    turns = ["Write a function to double each number of a list.", example, task.request]
    return Question(chat(turns) + _CALL, task._replace(given="", human=None), is_escaped=True)
