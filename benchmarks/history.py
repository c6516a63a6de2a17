"""Peak memory and time of `provenance scan`, for a history and for one ten times as long."""

import argparse
import json
import os
import subprocess
import sys
import time
from pathlib import Path

from common import SMALL_MODEL, git, scratch_project, standard_library_functions

_ONLY_LOAD = f"""
from provenance.models.files import find_model
from provenance.models.scorer import load_scorer
scorer = load_scorer(find_model({SMALL_MODEL!r}, weights=True, download=True), "cpu", "auto")
import psutil
print(psutil.Process().memory_info().rss)
"""


def scan(*words: str) -> str:
    command = ["provenance", "scan", "--no-daemon", "--device=cpu", "--format=json", *words]
    start = time.perf_counter()
    with subprocess.Popen(command, stdout=subprocess.PIPE) as process:
        summary = json.loads(process.stdout.read())["summary"]
        peak = os.wait4(process.pid, 0)[2].ru_maxrss * (1 if sys.platform == "darwin" else 1024)
    counts = ", ".join(
        f"{summary[n]:,} {n}" for n in ("commits", "functions", "watermarked", "possible")
    )
    return f"{counts}: {time.perf_counter() - start:.1f} s, peak {peak / 1e6:,.0f} MB"


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("repositories", nargs="*", type=Path, help="scan these instead")
    parser.add_argument("--scorer", default=SMALL_MODEL)
    parser.add_argument("--commits", type=int, default=12, help="of five functions each")
    arguments = parser.parse_args()
    repositories = [path.resolve() for path in arguments.repositories]
    if arguments.scorer == SMALL_MODEL:
        loaded = int(subprocess.check_output([sys.executable, "-c", _ONLY_LOAD]))
        print(f"a process that has only loaded the model: {loaded / 1e6:,.0f} MB", flush=True)
    with scratch_project(generator="kgw", model=SMALL_MODEL, scorer=arguments.scorer):
        config = f"--config={Path('provenance.toml').resolve()}"
        for repository in repositories:
            for state in ("cold", "cached"):
                print(
                    f"{repository.name}, {state}: {scan('-C', str(repository), config)}", flush=True
                )
        if repositories:
            return
        git("init")
        functions = (
            span.text for span in standard_library_functions(4) if span.name == span.own_name
        )
        for number in range(10 * arguments.commits):
            Path(f"{number}.py").write_text("\n\n".join(next(functions) for _ in range(5)), "utf-8")
            git("add", "--all")
            git("commit", "--message=More")
        for tip in (f"HEAD~{9 * arguments.commits}", "HEAD"):
            print(scan(tip, "--no-cache"), flush=True)


if __name__ == "__main__":
    main()
