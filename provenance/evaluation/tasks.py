"""Reading data sets: HumanEval, MBPP, GSM8K, or any JSON lines with prompts."""

import json
from collections.abc import Iterator
from pathlib import Path
from typing import Any, NamedTuple

from provenance.errors import ProvenanceError

Row = dict[str, Any]

_SHOTS, _MBPP_SHOT_TASKS = 3, 10
_UNINDENTED_LINE = r"\n(?=[^\s#)])"
# These prompts are the BIWD paper's.
_STEP_BY_STEP = "Please reason step by step, and put your final answer within \\boxed{}."
_GENERIC_COMPLETION = "def solution(*args):\n    '''Generate a solution'''\n"
_GENERIC_FUNCTION = "Write a python function to implement a specific requirement.\n"
_GENERIC_MATHS = "Solve a math problem, please think step by step.\n"


class Task(NamedTuple):
    name: str
    prompt: str
    """For a model to continue."""
    request: str
    """For a chat model to answer."""
    generic_prompt: str = _GENERIC_FUNCTION
    given: str = ""
    """The end of the prompt that stays in the file."""
    stop: str | None = None
    """A pattern at which the text ends."""
    human: str | None = None
    marked: str | None = None
    is_code: bool = True
    tests: str = ""
    """Code that fails unless the answer above it is right."""


def read_rows(path: Path) -> Iterator[tuple[int, Row]]:
    """Each with its line number."""
    try:
        lines = path.read_text("utf-8-sig").split("\n")
    except (OSError, UnicodeError) as error:
        raise ProvenanceError(f"cannot read {path}: {error}") from error
    for number, line in enumerate(lines, start=1):
        try:
            if line.strip():
                yield number, dict(json.loads(line))
        except (ValueError, TypeError, RecursionError) as error:
            raise ProvenanceError(f"{path}:{number} is not a JSON object: {error}") from error


def read_tasks(path: Path) -> list[Task]:
    rows, tasks = list(read_rows(path)), []
    shots = None
    for number, row in rows:
        try:
            if "test_list" in row and shots is None:
                shots = _mbpp_shots([row for _, row in rows[:_MBPP_SHOT_TASKS]])
            task = _task(row, number, shots or "")
            if not all(isinstance(field, str | bool | None) for field in task):
                raise TypeError("a field is not text")
        except (KeyError, TypeError, AttributeError) as error:
            raise ProvenanceError(
                f"{path}:{number} is no task of HumanEval, MBPP or GSM8K ({error}). Other lines "
                'need a "prompt", and may have a marked "text" and a "human" one.'
            ) from error
        tasks.append(task)
    if not tasks:
        raise ProvenanceError(f"{path} has no tasks.")
    return tasks[_MBPP_SHOT_TASKS:] if shots and len(tasks) > _MBPP_SHOT_TASKS else tasks


def with_samples(tasks: list[Task], path: Path) -> list[Task]:
    """The tasks that a file of `task` and `completion` pairs answers."""
    by_name, answered = {task.name: task for task in tasks}, []
    for number, row in read_rows(path):
        if str(row.get("task")) not in by_name or not isinstance(row.get("completion"), str):
            raise ProvenanceError(
                f'{path}:{number} needs a "task", such as "{tasks[0].name}", and its "completion".'
            )
        answered.append(by_name[str(row["task"])]._replace(marked=row["completion"]))
    return answered


def _task(row: Row, number: int, shots: str) -> Task:
    if "canonical_solution" in row:
        prompt, human = row["prompt"].rstrip("\n"), "\n" + row["canonical_solution"]
        request = f"Complete this function:\n\n{prompt}"
        task = Task(row["task_id"], prompt, request, _GENERIC_COMPLETION, prompt, _UNINDENTED_LINE)
        tests = f"{row['test']}\ncheck({row['entry_point']})" if "test" in row else ""
        return task._replace(human=human, tests=tests)
    if "test_list" in row:
        request = f"{row['text']} It should pass:\n{row['test_list'][0]}"
        prompt, stop = shots + _mbpp_prompt(row), r'\n(?="""|assert |print\(|#|if __name__)'
        name = f"MBPP/{row['task_id']}"
        tests = "\n".join([row.get("test_setup_code", ""), *row["test_list"]])
        return Task(name, prompt, request, stop=stop, human=_mbpp_code(row), tests=tests)
    if "question" in row:
        request = f"{row['question']}\n{_STEP_BY_STEP}"
        human = "\n" + row["answer"]
        return Task(f"GSM8K/{number}", request, request, _GENERIC_MATHS, human=human, is_code=False)
    prompt, marked = row["prompt"], row.get("text", row.get("completion"))
    task = Task(str(row.get("task", number)), prompt, prompt, human=row.get("human"), marked=marked)
    task = task._replace(tests=row.get("tests", ""))
    opens_function = "def " in prompt and prompt.rstrip().endswith((":", '"""', "'''"))
    is_continued = opens_function and (marked is None or marked[:1].isspace())
    return task._replace(given=prompt, stop=_UNINDENTED_LINE) if is_continued else task


def _mbpp_shots(rows: list[Row]) -> str:
    solved = sorted((_mbpp_prompt(row) + _mbpp_code(row) + "\n\n" for row in rows), key=len)
    return "".join(solved[:_SHOTS])


def _mbpp_prompt(row: Row) -> str:
    return f'"""\n{row["text"]}\n{row["test_list"][0]}\n"""'


def _mbpp_code(row: Row) -> str:
    return "\n" + row["code"].replace("\r\n", "\n").strip()
