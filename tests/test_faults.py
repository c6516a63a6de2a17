"""Each fault ends in the right result or a clear error, and the next run is right.

A killed scan is in test_cache.py, and a truncated model in test_bad_input.py.
"""

import os
import resource
import signal
import subprocess
from pathlib import Path

import pytest
from support import MARKED, UNMARKED, run, write, write_profile

from provenance.config.folders import cache_folder

pytestmark = pytest.mark.usefixtures("profile")


def limited(kind, most):
    def apply():
        signal.signal(signal.SIGXFSZ, signal.SIG_IGN)
        resource.setrlimit(kind, (most, most))

    return apply


def test_a_full_disk(repo, cli):
    """No file can grow past 300 bytes, which a write meets as it would the end of a disk."""
    repo.commit({f"{n}.py": MARKED.replace("items", f"items{n}") for n in range(4)})
    full = limited(resource.RLIMIT_FSIZE, 300)
    result = run("provenance", "check", preexec_fn=full)
    assert (result.returncode, "going on without the cache" in result.stderr) == (1, True)
    assert result.stdout == cli("check").stdout
    earlier = '{"version": 1, "entries": []}'
    for words in (["check", "--format=html"], ["baseline"]):
        write("out/kept", earlier)
        result = run("provenance", *words, "--output=out/kept", preexec_fn=full)
        assert (result.returncode, "cannot write out/kept" in result.stderr) == (2, True)
        assert (os.listdir("out"), Path("out/kept").read_text()) == (["kept"], earlier)


@pytest.mark.skipif(not os.path.exists("/dev/full"), reason="needs /dev/full")
def test_output_that_cannot_be_written_is_an_error():
    write("a.py", UNMARKED)
    for format in ("text", "json"):
        result = run("sh", "-c", f"provenance check --format={format} > /dev/full")
        assert (result.returncode, result.stderr.count("No space left")) == (2, 1)


def test_a_read_only_cache_folder(repo, cli, daemon):
    repo.commit({"a.py": MARKED})
    cli("check")
    repo.stage({"b.py": MARKED.replace("items", "things")})
    for path in [*cache_folder().iterdir(), cache_folder()]:
        path.chmod(0o500)
    # File modes do not bind root until it gives up that power.
    plainly = ["setpriv", "--bounding-set=-dac_override"] * (os.geteuid() == 0)
    results = [
        run(*plainly, *it) for it in (["provenance", "check"], ["provenance-hook", "--block"])
    ]
    for path in [cache_folder(), *cache_folder().iterdir()]:
        path.chmod(0o700)
    assert all((it.returncode, "going on without" in it.stderr) == (1, True) for it in results)
    assert results[0].stdout == cli("check").stdout


@pytest.mark.slow
def test_eight_hooks_at_once_share_one_daemon(repo, daemon, tiny_model):
    write_profile(".", scorer=str(tiny_model))
    repo.stage({"a.py": f"{UNMARKED}\n{MARKED}"})
    command = ["provenance-hook", "--block", "--all"]
    hooks = [
        subprocess.Popen(command, stdout=subprocess.PIPE, stderr=subprocess.PIPE, text=True)
        for _ in range(8)
    ]
    results = {(*hook.communicate(), hook.returncode) for hook in hooks}
    assert results == {(run(*command).stdout, "", 1)}
    assert len(list((cache_folder() / "daemon").glob("*.json"))) == 1


@pytest.mark.slow
@pytest.mark.parametrize("command", ["check", "scan"])
def test_a_huge_file_and_deep_nesting_under_a_memory_cap(repo, command):
    repo.commit(
        {
            "huge.py": "x = 1\n" * (50 * 2**20 // 6),
            "blocks.py": "".join(" " * depth + "if x:\n" for depth in range(5000)),
            "shallower.py": "".join(" " * depth + "if x:\n" for depth in range(1900)),
            "brackets.py": "def f():\n    return " + "[" * 5000 + "]" * 5000 + "\n",
            "good.py": MARKED,
        }
    )
    few_threads = dict.fromkeys(("OMP_NUM_THREADS", "RAYON_NUM_THREADS"), "1")
    capped = limited(resource.RLIMIT_DATA, 500 * 2**20)
    result = run("provenance", command, preexec_fn=capped, env=os.environ | few_threads)
    assert (result.returncode, result.stderr) == (1, "")
    assert "huge.py: skipped: larger than the limit" in result.stdout
    assert "shallower.py: skipped: indented deeper" in result.stdout
    assert "Skipped 3 files" in result.stdout
