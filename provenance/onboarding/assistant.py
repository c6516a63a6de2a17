"""Asking the user's own OpenAI-compatible server for code. Only fixed prompts are sent."""

import json
from collections.abc import Callable, Sequence
from concurrent.futures import ThreadPoolExecutor
from typing import Any, NamedTuple
from urllib.parse import urlsplit

from provenance.config.endpoint import Endpoint
from provenance.remote.connection import Connection, RefusedError

_TASKS = {
    "summarise_log": "reads a web server's log and reports its busiest hours and commonest errors",
    "plan_meals": "plans a week of meals from a list of recipes, within a budget",
    "merge_calendars": "merges several people's calendars and suggests times to meet",
    "rank_players": "ranks the players of a tournament from a list of match results",
}
_MOST_TOKENS, _MOST_TOKENS_WITH_REASONING = 400, 4000
_TIMEOUT_SECONDS = 300
_TOOL = {
    "name": "write_file",
    "description": "Write a source file.",
    "parameters": {
        "type": "object",
        "properties": {"content": {"type": "string"}},
        "required": ["content"],
    },
}


class Answers(NamedTuple):
    code: str
    """As it would land in files."""
    escaped: str = ""
    """As the model wrote it, if that was inside JSON."""


class Assistant:
    def __init__(self, endpoint: Endpoint, model: str) -> None:
        url = endpoint.url + ("" if urlsplit(endpoint.url).path else "/v1")
        self._call = Connection(endpoint, url, _TIMEOUT_SECONDS).call
        try:
            served = [str(item["id"]) for item in self._call("models")["data"]]
        except (RefusedError, KeyError, TypeError):
            served = []
        self._model = model if model in served or not served else served[0]

    @property
    def ways(self) -> dict[str, Callable[[float], Answers]]:
        """Each takes a temperature."""
        return {"chat": self._chat, "tool call": self._tool_call, "completion": self._completion}

    def _chat(self, temperature: float) -> Answers:
        bodies = [_conversation(name, task) for name, task in _TASKS.items()]
        return Answers(
            "\n".join(self._ask("chat/completions", bodies, temperature, "message", "content"))
        )

    def _tool_call(self, temperature: float) -> Answers:
        tools = {
            "tools": [{"type": "function", "function": _TOOL}],
            "tool_choice": {"type": "function", "function": {"name": _TOOL["name"]}},
        }
        bodies = [_conversation(name, task) | tools for name, task in _TASKS.items()]
        path = "message", "tool_calls", 0, "function", "arguments"
        calls = self._ask("chat/completions", bodies, temperature, *path)
        return Answers("\n".join(map(_unescaped, calls)), "\n".join(calls))

    def _completion(self, temperature: float) -> Answers:
        bodies = [
            {"prompt": f"# This module {task}.\n\ndef {name}("} for name, task in _TASKS.items()
        ]
        return Answers("\n".join(self._ask("completions", bodies, temperature, "text")))

    def _ask(
        self, route: str, bodies: list[dict[str, Any]], temperature: float, *path: str | int
    ) -> list[str]:
        common = {"model": self._model, "max_tokens": _MOST_TOKENS, "temperature": temperature}

        def ask(body: dict[str, Any]) -> str | RefusedError:
            try:
                reply = self._call(route, common | body)
                if _is_thinking(reply) and not _at(reply, path):
                    more = {"max_tokens": _MOST_TOKENS_WITH_REASONING}
                    reply = self._call(route, common | body | more)
            except RefusedError as error:
                return error
            if text := _at(reply, path):
                return text
            if _is_thinking(reply):
                tokens = f"{_MOST_TOKENS_WITH_REASONING:,} tokens"
                return RefusedError(f"the model spent {tokens} on reasoning, and wrote no code")
            return RefusedError(f"the reply has no {path[-1]}")

        with ThreadPoolExecutor(len(bodies)) as pool:
            results = list(pool.map(ask, bodies))
        if texts := [result for result in results if isinstance(result, str)]:
            return texts
        raise next(result for result in results if isinstance(result, RefusedError))


def _at(reply: Any, path: Sequence[str | int]) -> str:
    """Empty if the reply has no text there."""
    try:
        for step in ("choices", 0, *path):
            reply = reply[step]
        return reply.encode(errors="replace").decode() if reply.strip() else ""
    except (LookupError, TypeError, AttributeError):
        return ""


def _is_thinking(reply: Any) -> bool:
    """Whether it was cut off after reasoning, by SGLang's name for that or by vLLM's."""
    has_thought = any(_at(reply, ("message", name)) for name in ("reasoning_content", "reasoning"))
    return has_thought and _at(reply, ("finish_reason",)) in ("length", "")


def _conversation(name: str, task: str) -> dict[str, Any]:
    request = f"Write a Python function `{name}` that {task}. Give only the code, with comments."
    return {"messages": [{"role": "user", "content": request}]}


def _unescaped(arguments: str) -> str:
    """A call that was cut off at the token limit lacks its closing quote and brace."""
    for text in (arguments, arguments.rpartition("\\n")[0] + '"}'):
        try:
            code = "\n".join(map(str, json.loads(text, strict=False).values()))
        except (ValueError, AttributeError):
            continue
        return code.encode(errors="replace").decode()
    return ""
