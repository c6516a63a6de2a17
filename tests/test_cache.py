import os
import signal
import sqlite3
import subprocess
import sys
from contextlib import closing
from dataclasses import replace

import pytest
from support import KEY, MARKED, MODEL, UNMARKED, in_class, run, write, write_profile

from provenance.analysis.analyser import LocalAnalyser
from provenance.analysis.setup import Setup, model_folders
from provenance.cache import Cache, address
from provenance.config.folders import cache_folder
from provenance.config.settings import Profile, Settings
from provenance.source.files import text_spans

WITHOUT_TORCH = (
    "import sys; sys.modules['torch'] = sys.modules['transformers'] = None; "
    "from provenance.cli.main import main; sys.exit(main())"
)
KILLED_AFTER_A_BATCH = """
import signal
from provenance.cli.main import main
from provenance.models.runner import ModelRunner

def predict(runner, texts, *rest, real=ModelRunner.predict):
    yield next(filter(None, real(runner, texts[:40], *rest)))
    signal.raise_signal(signal.SIGKILL)

ModelRunner.predict = predict
main()
"""


def database():
    return cache_folder() / "results.sqlite3"


def rows(table="results"):
    try:
        with closing(sqlite3.connect(f"file:{database()}?mode=rw", uri=True)) as connection:
            return connection.execute(f"SELECT count(*) FROM {table}").fetchone()[0]
    except sqlite3.OperationalError:
        return 0


def many_functions(count):
    return "\n".join(UNMARKED.replace("500", str(number)) for number in range(count))


def test_a_cached_or_tokenizer_only_run_needs_no_torch(cli, tiny_model):
    write("a.py", MARKED)
    write_profile(".")
    assert run(sys.executable, "-P", "-c", WITHOUT_TORCH, "check").returncode == 1
    write_profile(".", scorer=str(tiny_model))
    first = cli("check", "--all")
    assert run(sys.executable, "-P", "-c", WITHOUT_TORCH, "check", "--all").stdout == first.stdout
    assert run(sys.executable, "-P", "-c", WITHOUT_TORCH, "check", "--no-cache").returncode == 2


def test_the_address_covers_everything_that_affects_a_result(tiny_model, monkeypatch):
    base = Profile("kgw", MODEL, scorer=str(tiny_model))
    span = text_spans(in_class(MARKED))[-1]

    def at(profile=base, key=KEY, device="auto", dtype="auto", span=span):
        setup = Setup(Settings((profile,), dtype=dtype), (key,), model_folders(profile), device)
        digest = LocalAnalyser(setup).digest
        return address(span.excerpt.digest, digest)

    assert at() == at(span=text_spans("\n\n" + in_class(MARKED))[-1])
    changes = {"gamma": 0.3, "delta": 1, "temperature": 1, "rng": "cuda", "scorer": "none"}
    addresses = [at(replace(base, **{name: value})) for name, value in changes.items()]
    addresses += [at(), at(key="1"), at(device="cpu"), at(dtype="float16")]
    addresses += [at(span=text_spans(in_class(MARKED, "Other"))[-1])]
    os.utime(tiny_model / "model.safetensors")
    addresses.append(at())
    for name, value in [
        ("provenance.models.loading.choose_dtype", lambda *_: "float16"),
        ("numpy.__version__", "0"),
        ("tokenizers.__version__", "0"),
        ("importlib.metadata.version", lambda _: "0"),
    ]:
        monkeypatch.setattr(name, value)
        addresses.append(at(device="cpu"))
    assert len(set(addresses)) == len(addresses)


def test_the_cache_is_private_and_holds_no_key_or_source(cli, profile):
    write("a.py", MARKED)
    cli("check")
    stored = database().read_bytes()
    assert rows() == 1
    assert str(KEY).encode() not in stored
    assert b"discount" not in stored
    assert database().stat().st_mode & 0o077 == 0


@pytest.mark.parametrize(
    "damage",
    [
        lambda data: b"not a database" * 99,
        lambda data: data[: len(data) // 2 + 50],
        lambda data: data[:4096] + b"\xff" * (len(data) - 4096),
        lambda data: data.replace(b"[0.", b"[1."),
        lambda data: data.replace(b"checksum", b"chicksum"),
    ],
)
def test_a_damaged_cache_is_rebuilt(report, profile, damage):
    write("a.py", many_functions(60))
    expected = report("check")
    database().write_bytes(damage(database().read_bytes()))
    assert report("check") == expected
    assert rows() == 61


def test_an_unusable_cache_folder_costs_only_a_warning(profile):
    write("a.py", MARKED)
    write(cache_folder(), "a file")
    result = run("provenance", "check")
    assert result.returncode == 1
    assert result.stderr.count("going on without the cache") == 1


def test_several_processes_share_a_cache():
    script = (
        "import sys, pathlib; from provenance.cache import Cache; "
        "cache = Cache(pathlib.Path(sys.argv[1])); "
        "[cache.put({f'{sys.argv[2]} {n}'.encode(): n}) for n in range(100)]"
    )
    writers = [
        subprocess.Popen([sys.executable, "-c", script, cache_folder(), str(n)]) for n in range(4)
    ]
    assert [writer.wait() for writer in writers] == [0] * 4
    expected = {f"{writer} {n}".encode(): n for writer in range(4) for n in range(100)}
    assert Cache(cache_folder()).get(list(expected)) == expected


@pytest.mark.slow
def test_a_killed_scan_goes_on_where_it_stopped(repo, report, tiny_model, monkeypatch):
    from provenance.models.runner import ModelRunner

    write_profile(".", scorer=str(tiny_model), context_tokens=0)
    repo.commit({"a.py": many_functions(100)})
    killed = run(sys.executable, "-P", "-c", KILLED_AFTER_A_BATCH, "scan")
    assert killed.returncode == -signal.SIGKILL
    done = rows("bulk") - 1  # One is the list of the file's functions.
    assert 0 < done < 100

    scored, predict = [], ModelRunner.predict
    monkeypatch.setattr(
        ModelRunner,
        "predict",
        lambda s, given, *rest: scored.extend(given) or predict(s, given, *rest),
    )
    assert report("scan")["summary"]["functions"] == 100
    assert len(scored) == 100 - done


def test_a_failed_statement_deletes_nothing(monkeypatch):
    Cache(cache_folder()).put({b"kept": 1})
    with monkeypatch.context() as patch:
        patch.setattr("provenance.cache._prune", lambda database: database.execute("nonsense"))
        Cache(cache_folder()).put({b"other": 2})
    assert Cache(cache_folder()).get([b"kept", b"other"]) == {b"kept": 1}


def test_past_its_limit_the_oldest_results_go(monkeypatch):
    monkeypatch.setattr("provenance.cache._MOST_BYTES", 200_000)
    cache, addresses = Cache(cache_folder()), [b"%d" % number for number in range(300)]
    for at in addresses:
        cache.put_bulk({at: os.urandom(5000)})
    assert database().stat().st_size < 300_000
    assert list(Cache(cache_folder()).get_bulk(addresses[::299])) == [b"299"]
