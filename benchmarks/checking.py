"""`provenance check` as a user runs it, with an empty cache, against the paper's loop."""

import argparse
from pathlib import Path

from baseline import baseline_seconds
from common import SMALL_MODEL, run_provenance, scratch_project

from provenance.jobs.files import Files


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("folder", type=Path, help="with Python files")
    parser.add_argument("--generator", nargs="+", default=["letters", "kgw", "vllm"])
    arguments = parser.parse_args()
    folder = str(arguments.folder.resolve())
    functions = [span.excerpt for _, span in Files([folder]).spans() if span.is_function]
    best = min(baseline_seconds(functions).values())
    for generator in arguments.generator:
        for options in (["--exhaustive"], []):
            with scratch_project(generator=generator, model=SMALL_MODEL):
                words = "check", folder, "--config=provenance.toml", "--no-daemon", *options
                cost = run_provenance(*words)
            print(
                f"| `{generator}` {''.join(options)} | {cost} | {best / cost.seconds:.1f}x |",
                flush=True,
            )


if __name__ == "__main__":
    main()
