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

from provenance.analysis.analyser import LocalAnalyser
from provenance.analysis.setup import Setup
from provenance.config.lookup import Configs, load_settings
from provenance.evidence import Mode
from provenance.jobs.examination import gather_for
from provenance.jobs.excerpt_store import ExcerptStore
from provenance.jobs.files import file_spans
from provenance.jobs.gathering import Gatherer
from provenance.jobs.job import Job
from provenance.source.units import Unit, make_unit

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
    "app-vllm": ("42", {"generator": "vllm", "temperature": 0.7}),
    "app-kgwcold": ("15485863", {"generator": "kgw", "temperature": 0}),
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


def finds(gatherer: Gatherer, groups: list[list[Unit]]) -> tuple[int, int]:
    """Without the screen, and with it in a run that holds nothing else."""
    full = gatherer.gather(groups, Mode.FULL)
    found = [group for group in groups if full(group).p_value <= LEVEL]
    runs = ([*([unit] for unit in group), group] for group in found)
    kept = (gather_for(run, gatherer, Mode.SCREEN_FIRST)(run[-1]).p_value <= LEVEL for run in runs)
    return len(found), sum(kept)


def row(corpus: Path, name: str, scorer: str, dtype: str) -> str:
    key, profile = SETS[name]
    with scratch_project(key, dtype, model=LARGER_MODEL, scorer=SCORERS[scorer], **profile):
        build = [sys.executable, corpus / "build.py", corpus / f"{name}.jsonl", "repository"]
        subprocess.run(build, check=True, stdout=subprocess.DEVNULL)
        labels = json.loads(Path("repository/labels.json").read_text())
        p_values = scanned(labels)
        settings, chance = load_settings(None), random.Random(0)
        analyser = LocalAnalyser(Setup.find(settings))
        with ExcerptStore() as texts:
            units = [
                texts.keep(make_unit(path, span), span)
                for path, line in labels.items()
                for span in file_spans(f"repository/{path}")
                if span.start_line == line
            ]
            gatherer = Gatherer(Job(Configs(), lambda _: analyser), texts, lambda _: settings)
            alone = finds(gatherer, [[unit] for unit in units])
            pooled = finds(gatherer, [chance.sample(units, 5) for _ in range(COMMITS)])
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
    print("| Set | Scorer | Functions | p <= 0.001 | 0.01 | Commits | Kept | Of commits |")
    for scorer in arguments.scorers:
        for name in arguments.sets:
            print(row(arguments.corpus.resolve(), name, scorer, arguments.dtype), flush=True)


if __name__ == "__main__":
    main()
