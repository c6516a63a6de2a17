"""`provenance scan` on a real history against the baseline, and on one that grows tenfold."""

import argparse
from pathlib import Path

from baseline import baseline_seconds
from common import (
    SMALL_MODEL,
    git,
    run_provenance,
    scratch_project,
    standard_library_functions,
)

from provenance.config.lookup import Configs
from provenance.evidence import Excerpt
from provenance.git.history import History, Range
from provenance.git.repository import Repository
from provenance.jobs.excerpt_store import ExcerptStore
from provenance.jobs.job import Job
from provenance.jobs.walk import Walk


def distinct_functions(repository: Path) -> list[Excerpt]:
    with scratch_project(generator="kgw", model=SMALL_MODEL), Repository(repository) as opened:
        job = Job(Configs(Path("provenance.toml")), lambda _: None, use_cache=False)
        walk = Walk(History(opened, Range()), job)
        with ExcerptStore() as store:
            walk.read(store)
            return [store.of(it) for it in walk.units if it.place.is_function and not it.is_nested]


def real_history(repository: Path, generator: str, scorer: str) -> None:
    with scratch_project(generator=generator, model=SMALL_MODEL, scorer=scorer):
        git("clone", str(repository), "clone")
        title = f"{repository.name}, {generator}, scorer {scorer.rpartition('/')[2]}"
        cold = run_provenance("scan", "-C", "clone", "--no-daemon")
        print(f"| {title} | {cold} |", flush=True)
        Path("clone/notes.py").write_text("def one():\n    return 1\n")
        git("-C", "clone", "add", "notes.py")
        git("-C", "clone", "commit", "--message=One more")
        again = run_provenance("scan", "-C", "clone", "--no-daemon")
        print(f"| The same, one commit later | {again} |")
    if scorer != "none":
        best = min(baseline_seconds(distinct_functions(repository)).values())
        print(f"| Against the faster of those | {best / cold.seconds:.1f}x |")


def growing_history(commits: int, generator: str, scorer: str) -> None:
    with scratch_project(generator=generator, model=SMALL_MODEL, scorer=scorer):
        git("init")
        spans = standard_library_functions(4)
        functions = (span.text for span in spans if span.name == span.own_name)
        for number in range(10 * commits):
            Path(f"{number}.py").write_text("\n\n".join(next(functions) for _ in range(5)), "utf-8")
            git("add", "--all")
            git("commit", "--message=More")
        for count, tip in ((commits, f"HEAD~{9 * commits}"), (10 * commits, "HEAD")):
            result = run_provenance("scan", tip, "--no-cache", "--no-daemon")
            print(f"| {count} commits, scorer {scorer.rpartition('/')[2]} | {result} |", flush=True)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("repositories", nargs="*", type=Path, help="default: made-up histories")
    parser.add_argument("--generator", default="letters")
    parser.add_argument("--scorer", default=SMALL_MODEL)
    parser.add_argument("--commits", type=int, default=6, help="of five functions each")
    arguments = parser.parse_args()
    for repository in arguments.repositories:
        real_history(repository.resolve(), arguments.generator, arguments.scorer)
    if not arguments.repositories:
        growing_history(arguments.commits, arguments.generator, arguments.scorer)


if __name__ == "__main__":
    main()
