"""The share of a corpus's marked functions that `provenance scan before..HEAD` finds."""

import argparse
import json
import subprocess
import sys
from pathlib import Path

from common import LARGER_MODEL, SMALL_MODEL, scratch_project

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


def p_values(corpus: Path, name: str, scorer: str) -> list[float]:
    """For each function under test. A flag on a function nested in it does not count."""
    key, profile = SETS[name]
    with scratch_project(key, model=LARGER_MODEL, scorer=SCORERS[scorer], **profile):
        build = [sys.executable, corpus / "build.py", corpus / f"{name}.jsonl", "repository"]
        subprocess.run(build, check=True, stdout=subprocess.DEVNULL)
        options = ["--all", "--format=json", "--download", "--no-daemon"]
        scan = ["provenance", "scan", "-C", "repository", "before..HEAD", *options]
        report = json.loads(subprocess.run(scan, stdout=subprocess.PIPE).stdout)
        labels = json.loads(Path("repository/labels.json").read_text())
    found = {(item["path"], item["start_line"]): item["p_value"] for item in report["functions"]}
    return [found.get(place, 1.0) for place in labels.items()]


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("corpus", type=Path, help="a folder with build.py and the sets")
    parser.add_argument("--sets", nargs="+", choices=SETS, default=list(SETS))
    parser.add_argument("--scorers", nargs="+", choices=SCORERS, default=list(SCORERS))
    arguments = parser.parse_args()
    for scorer in arguments.scorers:
        for name in arguments.sets:
            values = p_values(arguments.corpus.resolve(), name, scorer)
            strict, loose = (
                sum(p <= level for p in values) / len(values) for level in (1e-3, 1e-2)
            )
            print(
                f"{name}, {scorer}: {strict:.1%} of {len(values)} at 0.001, {loose:.1%} at 0.01",
                flush=True,
            )


if __name__ == "__main__":
    main()
