"""How long the hook and the language server keep a user waiting, with a warm daemon."""

import argparse
import os
import random
import statistics
import subprocess
import sys
import sysconfig
import time
from pathlib import Path

import psutil
from common import SMALL_MODEL, git, scratch_project, standard_library_functions

from provenance.daemon.client import daemon_status, stop_daemons
from provenance.models.files import find_model
from provenance.models.tokenizer import load_tokenizer
from provenance.scoring.passage import tokenise
from provenance.source.files import text_spans
from provenance_lsp.scoring import DEBOUNCE_SECONDS

sys.path.insert(0, str(Path(__file__).parents[1] / "tests"))
from lsp_client import Client

MODULE = Path(sysconfig.get_path("stdlib"), "mailbox.py")


def show(title: str, seconds: list[float]) -> None:
    print(f"| {title} | {statistics.median(seconds):.3f} s | {max(seconds):.3f} s |", flush=True)


def timed(*command: str) -> float:
    start = time.perf_counter()
    assert not subprocess.run(command, check=True, capture_output=True).stderr
    return time.perf_counter() - start


def hook() -> None:
    tokenizer = load_tokenizer(find_model(SMALL_MODEL, weights=True, download=True))
    functions = (
        span.text
        for span in standard_library_functions(seed=2)
        if span.name == span.own_name
        and 95 <= len(tokenise([span.excerpt], tokenizer)[0].tokens) <= 105
    )
    show("python -c pass", [timed(sys.executable, "-c", "pass") for _ in range(15)])
    Path("notes.txt").write_text("words")
    git("add", "--all")
    show("hook, nothing to score", [timed("provenance-hook") for _ in range(15)])
    fresh, cached, cold = [], [], []
    for _ in range(5):
        stop_daemons()
        Path("a.py").write_text("\n\n".join(next(functions) for _ in range(3)), encoding="utf-8")
        git("add", "a.py")
        cold.append(timed("provenance-hook"))
    show("hook, no daemon: the first answer", cold)
    stop_daemons()
    for _ in range(10):
        Path("a.py").write_text("\n\n".join(next(functions) for _ in range(3)), encoding="utf-8")
        git("add", "a.py")
        fresh.append(timed("provenance-hook", "--timeout=600"))
        cached.append(timed("provenance-hook"))
    show("hook, no daemon: waiting for the model", fresh[:1])
    show("hook, three 100-token functions", fresh[1:])
    show("hook, the same three, cached", cached)


def edited(lines: list[str], line: int, number: int) -> str:
    return "\n".join([*lines[: line - 1], f"{lines[line - 1]}  # {number}", *lines[line:]])


def editor() -> None:
    handshakes = []
    for _ in range(5):
        start = time.perf_counter()
        with Client():
            handshakes.append(time.perf_counter() - start)
    show("server, handshake", handshakes)

    text = MODULE.read_text("utf-8")
    lines = text.split("\n")
    functions = [span for span in text_spans(text) if span.is_function]
    with Client() as client:
        client.open("a.py", text)
        client.diagnostics("a.py")
        hovers = []
        for span in functions[:100]:
            start = time.perf_counter()
            client.ask(
                "hover",
                "a.py",
                position={"line": span.start_line - 1, "character": span.column},
            )
            hovers.append(time.perf_counter() - start)
            time.sleep(0.02)
        show("server, hover while scoring", hovers)

        chance, first, later = random.Random(0), [], []
        for span in chance.sample(functions, 30):
            line = chance.choice(span.lines)
            for number, waits in enumerate((first, later)):
                lines[line - 1] += f"  # {number}"
                start = time.perf_counter()
                client.change("a.py", "\n".join(lines))
                client.diagnostics("a.py")
                waits.append(time.perf_counter() - start - DEBOUNCE_SECONDS)
        assert not client.seen("window/showMessage")
        show(f"server, first edit to a function of a {len(lines):,}-line file", first)
        show("server, next edit to that function", later)


def memory(edits: int) -> None:
    """Edits come in bursts of 25, as in typing, and each burst is scored."""
    lines = MODULE.read_text("utf-8").split("\n")[:300]
    with Client() as client:
        client.open("a.py", "\n".join(lines))
        for number in range(1, edits + 1):
            client.change("a.py", edited(lines, 40 + number // 25 % 100, number))
            if number % 25 == 0:
                client.diagnostics("a.py")
                assert not client.seen("window/showMessage")
                client.messages.clear()
            if number % (edits // 5) == 0:
                pids = client.process.pid, daemon_status()["pid"]
                server, daemon = (psutil.Process(pid).memory_info().rss / 1e6 for pid in pids)
                print(
                    f"| after {number:,} edits | server {server:.0f} MB | daemon {daemon:.0f} MB |",
                    flush=True,
                )


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--only", nargs="+", choices=("hook", "editor", "memory"))
    parser.add_argument("--generator", default="kgw")
    parser.add_argument("--edits", type=int, default=5000)
    arguments = parser.parse_args()
    os.environ.pop("CI", None)
    parts = {"hook": hook, "editor": editor, "memory": lambda: memory(arguments.edits)}
    with scratch_project(generator=arguments.generator, model=SMALL_MODEL):
        git("init")
        for name, part in parts.items():
            if name in (arguments.only or parts):
                part()


if __name__ == "__main__":
    main()
