"""How near the estimate of the assistant's share comes, on histories with a known share.

Each trial commits people's functions and a set's marked ones in a random order, and scans them.
"""

import argparse
import itertools
import json
import os
import random
import statistics
import subprocess
import sys
import textwrap
from pathlib import Path

from common import SMALL_MODEL, git, scratch_project, standard_library_functions
from detection import SETS

from provenance import api
from provenance.evaluation.programs import parsing_part
from provenance.findings import Share
from provenance.jobs.files import file_spans
from provenance.schemes.key_formats import KEY_FORMATS
from provenance.schemes.presets import PRESETS
from provenance.source.files import text_spans

MIXES = {"vllm": ("app-vllm", "stdlib-vllm"), "kgw": ("app-kgwcold", "humaneval-paper")}
FUNCTIONS, _COMMITS, _PEOPLE = 300, 6, 700
SHARES = (0, 0.1, 0.3, 0.55, 0.8)


def corpus_functions(corpus: Path, name: str) -> list[str]:
    with scratch_project(generator="kgw"):
        build = [sys.executable, corpus / "build.py", corpus / f"{name}.jsonl", "set"]
        subprocess.run(build, check=True, stdout=subprocess.DEVNULL)
        labels = json.loads(Path("set/labels.json").read_text())
        spans = ((it, line) for path, line in labels.items() for it in file_spans(f"set/{path}"))
        return [it.excerpt.indentation + it.text for it, line in spans if it.start_line == line]


def letters_functions(store: Path) -> dict[str, list[str]]:
    """By key, from the answers that marks_found.py kept."""
    from assistant import seeded_key

    found = {}
    for row in map(json.loads, store.read_text().splitlines()):
        if row["case"].startswith("('letters', "):
            key = seeded_key("letters", f"found {row['case'][12]}")
            spans = text_spans(parsing_part(row["text"]))
            found.setdefault(key, []).extend([it.text for it in spans if it.is_function][:1])
    return found


def lines_of(functions: list[str]) -> int:
    return sum(bool(line.strip()) for text in functions for line in text.split("\n"))


def mixed(
    marked: list[str], people: list[str], share: float, chance: random.Random
) -> list[list[str]]:
    """Up to 300 functions: fewer if the share would need more marked ones than there are."""
    marked, people = (chance.sample(it, len(it)) for it in (marked, people))
    taken: list[list[str]] = [[], []]
    while len(taken[0]) + len(taken[1]) < FUNCTIONS:
        side = int(lines_of(taken[0]) >= share * lines_of(taken[0] + taken[1]))
        if not (source := (marked, people)[side]):
            break
        taken[side].append(source.pop())
    return taken


def scanned(detector: api.Detector, functions: list[str], chance: random.Random) -> Share:
    folder, order = Path(f"trial-{chance.random()}"), chance.sample(functions, len(functions))
    git("init", str(folder))
    for commit in range(_COMMITS):
        for number, text in enumerate(order[commit::_COMMITS]):
            (folder / f"{commit}_{number}.py").write_text(text, "utf-8")
        git("-C", str(folder), "add", "--all")
        git("-C", str(folder), "commit", "--message=More")
    return detector.scan(folder).shares.overall


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("corpus", type=Path, help="a folder with build.py and the sets")
    parser.add_argument("--letters", type=Path, help="the store of marks_found.py")
    parser.add_argument("--trials", type=int, default=20, help="for each mark")
    parser.add_argument("--other-keys", type=int, default=20, help="for trials with nothing marked")
    arguments = parser.parse_args()
    spans = (it for it in standard_library_functions(7) if it.name == it.own_name)
    people = [it.text for it in spans if 80 < len(it.text) < 700 and not it.excerpt.indentation][
        :_PEOPLE
    ]
    cases = {}
    for generator, names in MIXES.items():
        marked = [it for name in names for it in corpus_functions(arguments.corpus.resolve(), name)]
        cases[generator] = (
            SETS[names[0]][1],
            {SETS[names[0]][0]: list(map(textwrap.dedent, marked))},
        )
    if arguments.letters:
        cases["letters"] = {"generator": "letters"}, letters_functions(arguments.letters)
    with scratch_project(generator="kgw"):
        for generator, (profile, by_key) in cases.items():
            report(generator, profile, by_key, people, arguments)


def report(
    generator: str,
    profile: dict,
    by_key: dict[str, list[str]],
    people: list[str],
    arguments: argparse.Namespace,
) -> None:
    lines = [
        f"{name} = {json.dumps(value)}"
        for name, value in (profile | {"model": SMALL_MODEL}).items()
    ]
    Path("provenance.toml").write_text("\n".join(["[[watermark]]", *lines]))
    chance, errors, covered, sizes, clean = random.Random(generator), [], [], [], []
    others = (
        KEY_FORMATS[PRESETS[generator].key_format].draw(chance) for _ in range(arguments.other_keys)
    )
    keys = itertools.cycle(by_key)
    trials = [(next(keys), SHARES[number % len(SHARES)]) for number in range(arguments.trials)]
    for key, share in [*trials, *((key, 0) for key in others)]:
        os.environ["PROVENANCE_KEY"] = key
        marked, unmarked = mixed(by_key.get(key, []), people, share, chance)
        found = scanned(api.load("provenance.toml"), marked + unmarked, chance)
        truth = lines_of(marked) / lines_of(marked + unmarked)
        print(f"  {len(marked)} of {len(marked + unmarked)}, {truth:.2f}: {found}", file=sys.stderr)
        clean += [found.low == 0] * (not marked)
        if key in by_key:
            errors.append(abs(found.estimate - truth))
            covered.append(found.low <= truth <= found.high)
            sizes.append(len(marked + unmarked))
    print(
        f"| `{generator}` | {min(sizes)} to {max(sizes)} | {100 * statistics.mean(errors):.1f} "
        f"| {sum(covered)} of {len(covered)} | {sum(clean)} of {len(clean)} |",
        flush=True,
    )


if __name__ == "__main__":
    main()
