"""The share of a corpus's marked functions that `provenance scan before..HEAD` finds.

Also that of commits of five, and how many finds the screen would keep if nothing else in the
run were marked.
"""

import argparse
import json
import random
import subprocess
import sys
from pathlib import Path

from common import LARGER_MODEL, SMALL_MODEL, scratch_project

from provenance.analysis.analyser import Analyser
from provenance.analysis.setup import Setup
from provenance.config.settings import load_settings
from provenance.jobs.check import file_spans

LEVEL = 0.001
COMMITS = 200
_TRANSFORMERS = {"generator": "transformers", "rng": "cpu", "temperature": 0.7}
SETS = {
    "humaneval-paper": ("15485863", {"generator": "kgw", "temperature": 0.2}),
    "stdlib-hf": ("15485863", _TRANSFORMERS),
    "chat-hf": ("15485863", _TRANSFORMERS),
    "stdlib-vllm": ("42", {"generator": "vllm", "temperature": 0.7}),
    "chat-vllm": ("42", {"generator": "vllm", "temperature": 0.7}),
    "chat-vllmcold": ("42", {"generator": "vllm", "temperature": 0.2}),
    "chat-synthid": (
        ",".join(map(str, range(654, 684))),
        _TRANSFORMERS | {"generator": "transformers-synthid"},
    ),
}
SCORERS = {"none": "none", "135M": SMALL_MODEL, "360M": LARGER_MODEL}


def scanned(labels: dict[str, int]) -> list[float]:
    """For each function under test. A flag on a function nested in it does not count."""
    options = ["--all", "--format=json", "--download", "--no-daemon"]
    scan = ["provenance", "scan", "-C", "repository", "before..HEAD", *options]
    report = json.loads(subprocess.run(scan, stdout=subprocess.PIPE).stdout)
    found = {(item["path"], item["start_line"]): item["p_value"] for item in report["functions"]}
    return [found.get(place, 1.0) for place in labels.items()]


def finds(analyser: Analyser, subjects: list) -> tuple[int, int]:
    """Without the screen, and with it."""
    found = [subjects[at] for at, it in analyser.measure(subjects) if it.p_value <= LEVEL]
    return len(found), sum(not it.screened for _, it in analyser.measure(found, screen=True))


def row(corpus: Path, name: str, scorer: str, dtype: str) -> str:
    key, profile = SETS[name]
    with scratch_project(key, dtype, model=LARGER_MODEL, scorer=SCORERS[scorer], **profile):
        build = [sys.executable, corpus / "build.py", corpus / f"{name}.jsonl", "repository"]
        subprocess.run(build, check=True, stdout=subprocess.DEVNULL)
        labels = json.loads(Path("repository/labels.json").read_text())
        p_values = scanned(labels)
        excerpts = [
            span.excerpt
            for path, line in labels.items()
            for span in file_spans(f"repository/{path}")
            if span.start_line == line
        ]
        analyser, chance = Analyser(Setup.find(load_settings(None, Path()))), random.Random(0)
        alone = finds(analyser, [[excerpt] for excerpt in excerpts])
        pooled = finds(analyser, [chance.sample(excerpts, 5) for _ in range(COMMITS)])
    rates = [sum(p <= level for p in p_values) / len(labels) for level in (LEVEL, 10 * LEVEL)]
    shares = " | ".join(f"{100 * rate:.1f}" for rate in (*rates, pooled[0] / COMMITS))
    kept = " | ".join(f"{screened} of {found}" for found, screened in (alone, pooled))
    return f"| {name} | {scorer} | {len(labels)} | {shares} | {kept} |"


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("corpus", type=Path, help="a folder with build.py and the sets")
    parser.add_argument("--sets", nargs="+", choices=SETS, default=list(SETS))
    parser.add_argument("--scorers", nargs="+", choices=SCORERS, default=list(SCORERS))
    parser.add_argument("--dtype", default="auto")
    arguments = parser.parse_args()
    print("| Set | Scorer | Functions | p <= 0.001 | 0.01 | Commits | Screen keeps | Of commits |")
    for scorer in arguments.scorers:
        for name in arguments.sets:
            print(row(arguments.corpus.resolve(), name, scorer, arguments.dtype), flush=True)


if __name__ == "__main__":
    main()
