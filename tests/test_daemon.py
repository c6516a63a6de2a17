import json
import os
import shutil
import stat
import threading
from concurrent.futures import ThreadPoolExecutor
from multiprocessing import AuthenticationError
from multiprocessing.connection import Client as Connect
from pathlib import Path

import psutil
import pytest
from lsp_client import Client
from support import (
    GENERATED,
    KEY,
    MARKED,
    MODEL,
    UNMARKED,
    by_name,
    in_class,
    run,
    write_profile,
)

import provenance
from provenance.analysis.analyser import LocalAnalyser
from provenance.analysis.setup import Setup
from provenance.config.folders import cache_folder
from provenance.config.settings import Profile, Settings
from provenance.daemon.channel import daemon_folder, make_daemon_folder, own_file
from provenance.daemon.client import DaemonClient, daemon_status
from provenance.evidence import Excerpt, Priority, RequestContext

pytestmark = pytest.mark.usefixtures("daemon")


def setup(scorer="none", **settings):
    profile = Profile("kgw", MODEL, scorer=str(scorer), **settings)
    return Setup.find(Settings((profile,), dtype="float32"), use_cache=False)


def excerpts(count):
    return [[Excerpt("\n", UNMARKED.replace("500", str(number)))] for number in range(count)]


def scores(results):
    return {index: evidence.score for index, evidence in results}


def process():
    return psutil.Process(daemon_status()["pid"])


def test_it_starts_on_demand_in_private_and_stops_on_request(cli):
    assert cli("daemon", "status").stdout == "The daemon is not running.\n"
    DaemonClient(setup()).warm_up()
    running = process()
    assert f"process {running.pid}" in cli("daemon", "status").stdout
    assert running.net_connections("inet") == []
    assert "PROVENANCE_KEY" not in running.environ()
    address = json.loads(own_file(".json").read_text())["address"]
    for path in (daemon_folder(), own_file(".json"), Path(address), Path(address).parent):
        assert stat.S_IMODE(path.stat().st_mode) & 0o077 == 0
    with pytest.raises(AuthenticationError):
        Connect(address, authkey=b"wrong")
    assert cli("daemon", "stop").stdout == "The daemon has stopped.\n"
    running.wait(5)
    assert not Path(address).exists()


def test_clients_that_start_at_once_share_one_daemon_and_get_their_own_answers():
    setups = [setup(gamma=gamma) for gamma in (0.2, 0.3, 0.4, 0.5)]
    with ThreadPoolExecutor(4) as pool:
        answers = list(pool.map(lambda one: dict(DaemonClient(one).analyse(excerpts(5))), setups))
    assert answers == [dict(LocalAnalyser(one).analyse(excerpts(5))) for one in setups]
    children = [child for child in psutil.Process().children() if child != process()]
    assert psutil.wait_procs(children, timeout=10)[1] == []


@pytest.mark.parametrize("left", ["{", '{"address": "/nowhere", "secret": "00"}'])
def test_a_stale_status_file_means_starting_afresh(left):
    make_daemon_folder()
    own_file(".json").write_text(left)
    assert len(list(DaemonClient(setup()).analyse(excerpts(1)))) == 1


def test_it_exits_when_idle_or_when_its_folder_is_cleared(monkeypatch):
    DaemonClient(setup()).warm_up()
    running = process()
    shutil.rmtree(cache_folder())
    running.wait(10)
    monkeypatch.setenv("PROVENANCE_DAEMON_IDLE", "0.5")
    DaemonClient(setup()).warm_up()
    process().wait(10)
    assert daemon_status() is None


def test_a_long_cache_path_and_another_version_get_daemons_of_their_own(monkeypatch, repo):
    monkeypatch.setenv("PROVENANCE_CACHE_DIR", str(cache_folder() / ("long" * 30)))
    repo.stage({"a.py": MARKED})
    shutil.copytree(Path(provenance.__file__).parent, "other/provenance")
    with open("other/provenance/__init__.py", "a") as file:
        file.write("# changed\n")
    for environment in ({}, {"PYTHONPATH": str(Path("other").absolute())}):
        assert run("provenance-hook", "--block", env=os.environ | environment).returncode == 1
    assert len(list(daemon_folder().glob("*.json"))) == 2


@pytest.mark.slow
def test_killed_in_mid_request_it_costs_a_retry_and_no_wrong_answer(tiny_model):
    results = []
    for result in DaemonClient(setup(tiny_model)).analyse(excerpts(60)):
        if not results:
            killed = process()
            killed.kill()
        results.append(result)
    assert process() != killed
    assert len(results) == 60
    expected = scores(LocalAnalyser(setup(tiny_model)).analyse(excerpts(60)))
    assert scores(results) == pytest.approx(expected, abs=1e-3)


@pytest.mark.slow
def test_a_frozen_daemon_does_not_keep_the_hook_from_answering(repo):
    DaemonClient(setup()).warm_up()
    repo.stage({"a.py": MARKED})
    frozen = process()
    frozen.suspend()
    try:
        for options in ([], ["--timeout=1.5"]):
            assert (
                "watermarked apply_discount" in run("provenance-hook", *options, timeout=30).stdout
            )
    finally:
        frozen.resume()


@pytest.mark.slow
def test_an_edit_goes_ahead_of_bulk_work_and_every_interface_agrees(repo, report):
    client, done, begun = DaemonClient(setup(MODEL)), [], threading.Event()

    def bulk():
        caller = RequestContext(device=lambda device: device and begun.set())
        done.extend("bulk" for _ in client.analyse(excerpts(20), request=caller))

    with ThreadPoolExecutor(1) as pool:
        waiting = pool.submit(bulk)
        assert begun.wait(60)
        done.extend(
            "edit"
            for _ in client.analyse(
                [[Excerpt("\n", UNMARKED)]], request=RequestContext(Priority.EDIT)
            )
        )
        waiting.result()
    assert done == ["edit"] + ["bulk"] * 20

    profile = write_profile(".", scorer=MODEL, temperature=0.5)
    profile.write_text('dtype = "float32"\n' + profile.read_text())
    source = in_class(UNMARKED) + "\n\n" + GENERATED
    repo.stage({"a.py": source})
    hook = run("provenance-hook", "--format=json", "--all", "--no-cache", "--timeout=60").stdout
    repo.commit({})
    reports = [
        json.loads(hook),
        report("scan", "--no-cache"),
        report("check", "--no-cache", "--no-daemon"),
    ]
    with Client() as editor:
        editor.open("a.py", source)
        while not (shown := editor.diagnostics("a.py")):
            pass
        diagnostic = shown[0]
    first, *others = ({n: f["p_value"] for n, f in by_name(one).items()} for one in reports)
    assert others == [pytest.approx(first, rel=0.1, abs=0)] * 2
    assert diagnostic["data"]["p_value"] == pytest.approx(first["format_receipt"], rel=0.1, abs=0)
    assert diagnostic["code"] == by_name(reports[-1])["format_receipt"]["verdict"]
    assert daemon_status()["models"] == [
        {"model": MODEL, "device": daemon_status()["models"][0]["device"]}
    ]
    assert str(KEY) not in own_file(".log").read_text()


def test_ci_and_no_daemon_start_none(repo):
    repo.stage({"a.py": MARKED})
    assert run("provenance-hook", "--block", "--no-daemon").returncode == 1
    assert run("provenance-hook", "--block", env=os.environ | {"CI": "1"}).returncode == 1
    assert not daemon_folder().exists()


def test_an_error_in_the_daemon_reaches_the_client_and_leaves_it_running(repo, monkeypatch):
    repo.stage({"a.py": MARKED})
    failed = run("provenance-hook", "--block", env=os.environ | {"PROVENANCE_KEY": "0"})
    assert (failed.returncode, "same green list" in failed.stderr) == (2, True)
    running = process()
    assert run("provenance-hook", "--block").returncode == 1
    assert process() == running
