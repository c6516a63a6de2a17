"""One table of every mark: what is found, what it costs, and what survives each edit and attack.

The tasks are those of MBPP that the model solves with greedy decoding. It runs the code that models
write, so use a machine that you can throw away.
"""

import argparse
import math
import statistics
from dataclasses import replace
from pathlib import Path

import numpy as np
from assistant import UNMARKED, load_writer, seeded_key
from common import LARGER_MODEL, SMALL_MODEL

from provenance import process
from provenance.analysis.watermark import Watermark
from provenance.config.settings import Profile
from provenance.evaluation.asking import ask
from provenance.evaluation.detectors import OURS
from provenance.evaluation.experiment import Experiment, Options
from provenance.evaluation.journal import Journal
from provenance.evaluation.programs import parsing_part, passes
from provenance.evaluation.results import Comparison
from provenance.evaluation.samples import answers
from provenance.evaluation.tasks import Task, read_tasks
from provenance.jobs.progress import no_progress
from provenance.schemes.sampling import Sampling
from provenance.schemes.scheme import Marking

MARKS = (
    *("letters", "kgw", "sweet", "unigram", "transformers", "vllm", "permute-and-flip"),
    *("transformers-synthid", "dipmark", "exp-edit", "its-edit", "cgz", "prc"),
)
"""Other presets have the sampling rule of one of these."""
EDITS = ("format", "rename-all", "delete", "span", "paraphrase", "walk")
LEVEL, WARM, _MOST_TOKENS, _TRIED = 0.01, 0.7, 240, 160
_DOCUMENTED = "Give it a docstring and comments. It should pass:"


def written(tasks: list[Task], marking: Marking, store: Path) -> list[Task]:
    """Each with the first function of its answer."""
    journal, chat = Journal(store, "task"), lambda it: load_writer(LARGER_MODEL).chat(it)
    questions = [ask(it, "chat", chat) for it in tasks if it.name not in journal.rows]
    stop = r"```|\n(?=# Test|# Example|assert |print\(|if __name__)"
    questions = [it._replace(task=it.task._replace(stop=stop)) for it in questions]
    for at, text in answers(questions, marking, lambda: load_writer(LARGER_MODEL), _MOST_TOKENS):
        journal.add({"task": questions[at].task.name, "text": text})
    return [it._replace(marked=parsing_part(journal.rows[it.name]["text"])) for it in tasks]


def solved(tasks: list[Task]) -> list[Task]:
    return [it for it in tasks if passes(it.marked, it.tests)]


def log_p_values(comparison: Comparison | None) -> np.ndarray:
    return np.array([row[OURS] for row in comparison.marked] if comparison else [])


def found(comparison: Comparison | None) -> str:
    logs = log_p_values(comparison)
    return f"{100 * np.mean(logs >= -math.log10(LEVEL)):.0f}" if len(logs) else ""


def tokens_needed(comparison: Comparison) -> str:
    """For an even chance of p <= 0.001, if the log of a p-value grows in step with the length."""
    gain = np.mean(log_p_values(comparison)) - math.log10(math.e)
    tokens = (3 - math.log10(math.e)) / max(gain, 1e-9) * statistics.mean(comparison.lengths)
    return f"{round(tokens, -1):,.0f}" if tokens < 2000 else "Over 2,000"


def row(name: str, tasks: list[Task], folder: Path) -> str:
    key, cells = seeded_key(name, "generators"), {}
    profile = Profile(name, LARGER_MODEL, scorer=SMALL_MODEL, rng="cpu")
    temperatures = (0, WARM) if profile.preset.marks_at_zero else (WARM,)
    for temperature in temperatures:
        marking = Watermark(replace(profile, temperature=temperature), key).marking
        samples = written(tasks, marking, folder / f"{name}-{temperature}.jsonl")
        edits = ["none", *EDITS * (temperature == WARM)]
        options = Options("chat", [], edits, _MOST_TOKENS, 0, folder, "auto", "auto", True)
        results = Experiment(profile, key, options, no_progress).run(samples, temperature)
        cells[temperature] = results, f"{100 * len(solved(samples)) / len(tasks):.0f}"
    (clean, *edited), quality = cells[WARM]
    (cold, *_), cold_quality = cells.get(0, ([None], ""))
    by_edit = {it.condition.removeprefix("edit: "): it for it in edited}
    figures = [found(cold), cold_quality, found(clean), quality]
    figures += [*(found(by_edit.get(edit)) for edit in EDITS), tokens_needed(clean)]
    return f"| `{name}` | {' | '.join(figures)} |"


@process.claimed()
def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("mbpp", type=Path)
    parser.add_argument("folder", type=Path, help="of your own, for answers and scores")
    parser.add_argument("--generator", nargs="+", default=MARKS)
    parser.add_argument("--tasks", type=int, default=32)
    arguments = parser.parse_args()
    (folder := arguments.folder).mkdir(exist_ok=True)
    tasks = [
        it._replace(request=it.request.replace("It should pass:", _DOCUMENTED))
        for it in read_tasks(arguments.mbpp)[:_TRIED]
    ]
    tasks = solved(written(tasks, UNMARKED, folder / "greedy.jsonl"))[: arguments.tasks]
    warm = solved(written(tasks, Marking(Sampling(WARM)), folder / "warm.jsonl"))
    print(f"{len(tasks)} tasks, of which unmarked sampling solves {len(warm)}")
    print(f"| Mark | Found at 0 | Solved | At {WARM} | Solved | {' | '.join(EDITS)} | Tokens |")
    for name in arguments.generator:
        print(row(name, tasks, folder), flush=True)


if __name__ == "__main__":
    main()
