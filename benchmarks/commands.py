"""Each command on a real project, from an empty cache and no daemon, and then again."""

import argparse
import os
from pathlib import Path

from common import SMALL_MODEL, git, run_provenance, scratch_project

from provenance.jobs.check import Files


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("repository", type=Path)
    parser.add_argument("--only", nargs="+", default=["explain", "check", "scan", "calibrate"])
    arguments = parser.parse_args()
    repository = arguments.repository.resolve()
    os.environ.pop("CI", None)
    for command in arguments.only:
        with scratch_project(generator="kgw", model=SMALL_MODEL):
            git("clone", str(repository), "clone")
            os.chdir("clone")
            spans = sorted(Files(["."]).spans(), key=lambda pair: len(pair[1].text))
            path, typical = spans[len(spans) // 2]
            words = {"explain": [f"{path}:{typical.start_line}"], "calibrate": ["--dry-run"]}
            cold, warm = (run_provenance(command, *words.get(command, [])) for _ in range(2))
        times = f"{cold.seconds:.1f} s | {warm.seconds:.1f} s"
        print(f"| {repository.name} | `{command}` | {times} |", flush=True)


if __name__ == "__main__":
    main()
