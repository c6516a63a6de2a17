"""Each command on a real project, from an empty cache and no daemon, and then again.

After that it runs with another temperature, and then with another key.
"""

import argparse
import os
from pathlib import Path

from common import SMALL_MODEL, git, run_provenance, scratch_project

from provenance.jobs.check import Files


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("repository", type=Path)
    parser.add_argument(
        "--only", nargs="+", default=["explain", "check", "scan", "scan --exhaustive", "calibrate"]
    )
    arguments = parser.parse_args()
    repository = arguments.repository.resolve()
    os.environ.pop("CI", None)
    for command in arguments.only:
        with scratch_project(generator="kgw", model=SMALL_MODEL):
            git("clone", str(repository), "clone")
            os.chdir("clone")
            spans = sorted(Files(["."]).spans(), key=lambda pair: len(pair[1].text))
            path, typical = spans[len(spans) // 2]
            options = {"explain": [f"{path}:{typical.start_line}"], "calibrate": ["--dry-run"]}
            words = [*command.split(), *options.get(command, [])]
            costs = [run_provenance(*words), run_provenance(*words)]
            with Path("../provenance.toml").open("a") as config:
                config.write("\ntemperature = 0.9\n")
            costs.append(run_provenance(*words))
            os.environ["PROVENANCE_KEY"] = str(int(os.environ["PROVENANCE_KEY"]) // 3)
            costs.append(run_provenance(*words))
        times = " | ".join(f"{cost.seconds:.1f} s" for cost in costs)
        print(f"| {repository.name} | `{command}` | {times} |", flush=True)


if __name__ == "__main__":
    main()
