"""Cost within the stated limits."""

import json
import random
import sys
import textwrap

import pytest
from support import MARKED, comments, function, run, write

from provenance.errors import UnusableSourceError
from provenance.source import pieces
from provenance.source.files import MAX_SOURCE_BYTES, read_spans, text_spans

PEAK = (
    "import resource, subprocess, sys; "
    "status = subprocess.run(sys.argv[1:], stdout=subprocess.DEVNULL).returncode; "
    "print(status, resource.getrusage(resource.RUSAGE_CHILDREN).ru_maxrss >> 10)"
)


@pytest.mark.parametrize("line", ["# total = price + tax\n", "\\\n", "1\n"])
def test_tree_sitter_never_gets_a_text_long_enough_to_be_costly(line, monkeypatch):
    sizes, parse = [], pieces.parse_definitions
    monkeypatch.setattr(pieces, "parse_definitions", lambda it: sizes.append(len(it)) or parse(it))
    spans = text_spans(f"import os\n{line * 20_000}x = 1\n{function('last', '')}")
    assert ([span.name for span in spans], max(sizes, default=0) < 20_000) == (
        ["<module>", "last"],
        True,
    )


@pytest.mark.slow
def test_the_mark_is_found_and_placed_in_a_function_that_is_tested_in_parts(profile, report, cli):
    filler = comments(100, "filler", marked=0) * 7
    write("a.py", function("long", filler + comments(60, 1) + filler))
    [found] = report("check")["functions"]
    assert (found["verdict"], found["tokens"] > 1460 * 11) == ("watermarked", True)
    assert 650 < found["marked_lines"][0] < found["marked_lines"][1] < 810
    tokens = json.loads(cli("explain", "a.py:long", "--format=json").stdout)["token_evidence"]
    assert sum(it["evidence"] for it in tokens if 702 <= it["line"] < 762) > 100


def test_a_deeply_nested_function_is_tested_within_those_around_it(profile, report):
    text = MARKED
    for depth in range(30):
        text = f"def level{depth}():\n{textwrap.indent(text, '    ')}"
    write("a.py", text)
    assert (len(text_spans(text)), report("check")["summary"]["watermarked"]) == (9, 1)


@pytest.mark.parametrize(
    ("notebook", "reason"),
    [
        (lambda: {"cells": [{"cell_type": "code", "source": "#" * 2**20}] * 3}, "2 MiB"),
        (lambda: {"cells": [], "outputs": [[]] * 2_100_000}, "more JSON values"),
    ],
)
def test_a_notebook_has_limits_on_its_code_and_its_values(notebook, reason):
    with pytest.raises(UnusableSourceError, match=reason):
        read_spans("a.ipynb", json.dumps(notebook()).encode())


@pytest.mark.slow
@pytest.mark.skipif(sys.platform != "linux", reason="reads Linux's measure of memory")
def test_a_table_at_the_size_limit_needs_under_500_mb(profile):
    chance = random.Random(0)
    rows = "".join(f"  ({n}, 0x{chance.getrandbits(32):08x}),\n" for n in range(100_000))
    write("a.py", f"T = [\n{rows[: MAX_SOURCE_BYTES - 20].rpartition(',')[0]}\n]\n")
    status, megabytes = run(
        sys.executable, "-c", PEAK, "provenance", "check", "--exhaustive"
    ).stdout.split()
    assert (status, int(megabytes) < 500) == ("0", True)
