"""How often the commits and files of real histories are flagged, under each of several random keys.

Every pool gets the full test. The keys share one cache, so the model reads each history once.
"""

import argparse
import json
import os
import subprocess
from collections import Counter
from pathlib import Path

from common import SMALL_MODEL, scratch_project

from provenance.schemes.key_formats import KEY_FORMATS
from provenance.schemes.presets import PRESETS

LEVELS = (0.001, 0.01)


def count(repository: Path) -> Counter[object]:
    config = Path("provenance.toml").resolve()
    options = ["--all", "--exhaustive", "--format=json", "--no-daemon", f"--config={config}"]
    scan = subprocess.run(["provenance", "scan", "-C", repository, *options], capture_output=True)
    if not scan.stdout:
        raise SystemExit(scan.stderr.decode())
    report, counts = json.loads(scan.stdout), Counter()
    for kind in ("commits", "files"):
        counts[kind] = len(report[kind])
        counts.update(
            (kind, level) for it in report[kind] for level in LEVELS if it["p_value"] <= level
        )
    findings = (it for kind in ("functions", "commits", "files") for it in report[kind])
    counts["watermarked"] = sum(
        it["verdict"] == "watermarked" and not it.get("explained") for it in findings
    )
    return counts


def row(label: object, counts: Counter[object]) -> str:
    shares = (
        f"{100 * counts[kind, level] / counts[kind]:.2f}"
        for kind in ("commits", "files")
        for level in LEVELS
    )
    cells = [label, counts["commits"], counts["files"], *shares, counts["watermarked"]]
    return f"| {' | '.join(map(str, cells))} |"


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("repositories", nargs="+", type=Path, help="written without any watermark")
    parser.add_argument("--generator", default="kgw")
    parser.add_argument("--scorer", default=SMALL_MODEL)
    parser.add_argument("--keys", type=int, default=8)
    arguments = parser.parse_args()
    repositories = [path.resolve() for path in arguments.repositories]
    print(
        "| Key | Commits | Files | Commits at 0.001 | 0.01 | Files at 0.001 | 0.01 | Watermarked |"
    )
    total: Counter[object] = Counter()
    with scratch_project(generator=arguments.generator, model=SMALL_MODEL, scorer=arguments.scorer):
        for number in range(1, arguments.keys + 1):
            os.environ["PROVENANCE_KEY"] = KEY_FORMATS[
                PRESETS[arguments.generator].key_format
            ].new()
            counts = sum(map(count, repositories), Counter())
            total += counts
            print(row(number, counts), flush=True)
    print(row("All", total))


if __name__ == "__main__":
    main()
