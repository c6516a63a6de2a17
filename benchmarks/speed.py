"""All the tables of docs/performance.md."""

import argparse
import subprocess
import sys
from pathlib import Path

from provenance import process


def table(title: str, columns: str, *commands: list[object]) -> None:
    names = columns.split(", ")
    print(f"\n## {title}\n\n| {' | '.join(names)} |\n{'|---' * len(names)}|", flush=True)
    for script, *words in commands:
        path = Path(__file__).with_name(f"{script}.py")
        subprocess.run([sys.executable, path, *map(str, words)], check=True)


@process.claimed()  # So that each part is tuned as the commands are.
def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("small", type=Path, help="a git repository, such as pallets/itsdangerous")
    parser.add_argument("large", type=Path, help="another, such as pallets/click")
    arguments = parser.parse_args()
    small, large = arguments.small, arguments.large
    table("Checking files", "Run, Time and peak memory, Ratio", ["checking", large / "src"])
    table(
        "Histories",
        "History, Time and peak memory",
        ["history", large],
        ["history", large, "--scorer=none"],
        ["history"],
        ["history", "--scorer=none", "--commits=60"],
    )
    table(
        "Commands",
        "Project, Command, Cold, Again, New temperature, New key",
        ["commands", small],
    )
    table(
        "The hook and the editor",
        "Case, Median, Worst",
        ["latency"],
    )
    table("Schemes", "Preset, Tokens a second, Share of the model's time", ["schemes"])


if __name__ == "__main__":
    main()
