"""The screen, rescans, and many repositories."""

import json
import os
import subprocess
import sys
import time
from pathlib import Path

import psutil
import pytest
from support import (
    KEY,
    MARKED,
    OTHER_MARKED,
    OTHER_UNMARKED,
    UNMARKED,
    GitRepository,
    comments,
    faint_functions,
    function,
    run,
    write,
    write_profile,
)

from provenance import api
from provenance.git.repository import Repository
from provenance.models.runner import ModelRunner

pytestmark = pytest.mark.usefixtures("profile")


def unmarked_files(count):
    return {
        f"plain{n}.py": function(f"plain{n}", comments(2, f"plain {n}", 0)) for n in range(count)
    }


@pytest.fixture
def scored(monkeypatch):
    """The texts that the model has read."""
    passages, predict = [], ModelRunner.predict

    def noted(runner, given, *rest):
        for batch in predict(runner, given, *rest):
            passages.extend(given[index] for index in batch)
            yield batch

    monkeypatch.setattr(ModelRunner, "predict", noted)
    return passages


def test_the_screen_spares_the_model_and_keeps_flags_and_the_correction(
    repo, report, tiny_model, scored, all_runs_are_bulk
):
    write_profile(".", scorer=str(tiny_model), context_tokens=0)
    for name, text in unmarked_files(60).items():
        repo.commit({name: text})
    repo.commit({"a.py": MARKED})
    repo.commit({f"{n}.py": text for n, text in enumerate(faint_functions(10))})
    screened = report("scan")
    assert 11 <= len(scored) < 50
    full = report("scan", "--exhaustive")
    assert len(scored) == 71
    assert screened["summary"] == full["summary"]
    assert screened["commits"] == full["commits"]
    assert full["commits"][0]["verdict"] == "watermarked"
    pairs = list(zip(screened["functions"], full["functions"], strict=True))
    assert all(one["p_value"] > 0.001 if one["screened"] else one == other for one, other in pairs)
    assert not any(other["screened"] for _, other in pairs)


@pytest.mark.parametrize(
    "change",
    [{"name": "other"}, {"temperature": 0.2}, {"calibration": 3}, {"generator": "transformers"}],
)
def test_another_key_or_profile_reruns_no_model(
    repo, report, tiny_model, scored, monkeypatch, change
):
    write_profile(".", scorer=str(tiny_model))
    repo.commit(
        {
            "a.py": f"{UNMARKED}\n{MARKED}",
            "vendor/b.py": OTHER_MARKED,
            ".gitattributes": "vendor/* linguist-vendored",
        }
    )
    first = report("scan")
    monkeypatch.setenv("PROVENANCE_KEY_OTHER", "24681357")
    write_profile(".", scorer=str(tiny_model), **change)
    again = report("scan")
    assert (len(scored), again == first) == (2, False)
    assert again == report("scan", "--no-cache")


def test_an_unflagged_edit_is_scored_whole_only_to_be_listed(repo, cli, tiny_model, scored):
    write_profile(".", scorer=str(tiny_model), context_tokens=0)
    old, new = comments(6, "old", 0), comments(3, "new", 0)
    repo.commit({"a.py": function("edited", old), "b.py": function("touched", new)})
    repo.commit(
        {"a.py": function("edited", old + new), "b.py": function("touched", new + "    1\n")}
    )
    brief = json.loads(cli("scan", "HEAD~1..", "--format=json").stdout)
    assert len(scored) == 1
    listed = json.loads(cli("scan", "HEAD~1..", "--format=json", "--all").stdout)
    assert (len(scored), listed["summary"]) == (3, brief["summary"])


def test_a_pool_stops_early_if_its_better_half_shows_nothing(
    report, tiny_model, scored, all_runs_are_bulk, monkeypatch
):
    write_profile(".", scorer=str(tiny_model), context_tokens=0)
    for file in range(16):
        bodies = (comments(2, f"{file} {n}", 0) for n in range(6))
        write(f"{file}.py", "".join(function(f"f{n}", body) for n, body in enumerate(bodies)))
    write("faint.py", "".join(faint_functions(10)))
    stopping, fewer = report("check", "--no-cache"), len(scored)
    monkeypatch.setattr("provenance.analysis.pipeline._LEVEL_FOR_A_HALF", 1)
    scored.clear()
    going_on = report("check", "--no-cache")
    assert fewer < len(scored)
    assert stopping["summary"] == going_on["summary"]
    assert all(pool["p_value"] > 0.02 for pool in stopping["files"] if pool["screened"])
    [flagged] = (pool for pool in stopping["files"] if pool["verdict"] == "watermarked")
    assert flagged["path"] == "faint.py"
    assert flagged in going_on["files"]


def test_a_small_run_is_not_screened(report):
    for name, text in unmarked_files(10).items():
        write(name, text)
    assert not any(found["screened"] for found in report("check")["functions"])


def test_a_rescan_reads_only_the_new_commit_and_a_rewritten_history_afresh(
    repo, report, monkeypatch
):
    for name, text in unmarked_files(21).items():
        repo.commit({name: text})
    report("scan")
    repo.commit({"plain0.py": MARKED})
    read, paths = Repository.read, set()
    monkeypatch.setattr(
        Repository, "read", lambda it, entry, most: paths.add(entry.path) or read(it, entry, most)
    )
    resumed = report("scan")
    assert paths == {"plain0.py"}
    assert resumed == report("scan", "--no-cache")
    assert report("scan", "--exhaustive", "--device=cpu")["functions"] == resumed["functions"]
    repo.commit({"plain0.py": OTHER_MARKED}, "--amend")
    assert report("scan") == report("scan", "--no-cache")


@pytest.fixture
def organisation():
    GitRepository("one").commit({"a.py": MARKED, "b.py": UNMARKED})
    GitRepository("two").commit({"vendor/a.py": MARKED, "c.py": OTHER_UNMARKED})
    return write("lists/all.txt", "\ufeff# Ours\r\n../one\r\n\r\n../two\r\n../one/\r\n")


def test_many_repositories_make_one_report_and_shared_code_is_scored_once(
    organisation, report, tiny_model, scored
):
    write_profile(".", scorer=str(tiny_model))
    result = report("scan", "--repos", organisation)
    flagged = [(it["repository"], it["path"]) for it in result["functions"] if it["p_value"] < 1e-6]
    assert flagged == [("../one", "a.py"), ("../two", "vendor/a.py")]
    assert (result["summary"]["functions"], len(scored)) == (4, 3)


def test_a_failed_repository_is_named_and_the_rest_are_reported(organisation, cli):
    GitRepository(".").commit({})
    Path("plain").mkdir()
    write(organisation, "../absent\n../one\n../plain\n")
    result = cli("scan", "--repos", organisation, "--format=json", "--exit-zero")
    summary = json.loads(result.stdout)["summary"]
    assert [item["repository"] for item in summary["failed"]] == ["../absent", "../plain"]
    assert (result.returncode, summary["watermarked"], "../absent" in result.stderr) == (2, 1, True)
    write(organisation, "# None yet\n")
    assert "names no repository" in cli("scan", "--repos", organisation).stderr


@pytest.fixture
def cluster(tmp_path_factory):
    """A real one, with its address and its folder of logs."""
    from ray.cluster_utils import Cluster

    os.environ["RAY_USAGE_STATS_ENABLED"] = "0"
    key = os.environ.pop("PROVENANCE_KEY")
    started = Cluster(
        initialize_head=True, head_node_args={"num_cpus": 2, "include_dashboard": False}
    )
    os.environ["PROVENANCE_KEY"] = key
    yield started.address, Path(started.head_node.get_session_dir_path())
    started.shutdown()


def busy_workers():
    ours = psutil.Process().children(recursive=True)
    running = psutil.process_iter(["cmdline"], ad_value=[])  # It skips those that end meanwhile.
    return [it for it in running if it in ours and "ModelActor.predict" in str(it.info["cmdline"])]


@pytest.mark.slow
def test_ray_gives_the_single_process_result_although_a_worker_is_killed(
    organisation, cluster, report, tiny_model
):
    write_profile(".", scorer=str(tiny_model))
    GitRepository("one").commit(unmarked_files(40))
    address, logs = cluster
    words = ["scan", "--repos", organisation, "--no-cache"]
    command = ["provenance", *words, "--ray", address, "--workers=2", "--format=json", "--all"]
    with subprocess.Popen(
        command, stdout=subprocess.PIPE, stderr=subprocess.PIPE, text=True
    ) as scan:
        while not (workers := busy_workers()):
            assert scan.poll() is None, scan.stderr.read()
            time.sleep(0.05)
        assert str(KEY) not in str(workers[0].environ())
        workers[0].kill()
        printed, warnings = scan.communicate()
    result, expected = json.loads(printed), report(*words)
    [lost] = result["summary"]["lost_workers"]
    assert f"process {workers[0].pid} " in lost
    assert (scan.returncode, f"{lost} died" in warnings) == (1, True)
    for found, alone in zip(result["functions"], expected["functions"], strict=True):
        assert (found["name"], found["verdict"]) == (alone["name"], alone["verdict"])
        assert found["p_value"] == pytest.approx(alone["p_value"], rel=0.2)

    script = (
        f"import ray; ray.init({address!r}); s = ray._private.state; print(s.jobs(), s.actors())"
    )
    metadata = run(sys.executable, "-c", script).stdout
    assert "ModelActor" in metadata
    assert str(KEY) not in metadata
    assert not [
        it for it in logs.rglob("*") if it.is_file() and str(KEY).encode() in it.read_bytes()
    ]


@pytest.mark.slow
def test_worker_processes_give_the_result_of_one_process(profile):
    for number in range(40):
        bodies = (comments(8, f"{number} {n}", marked=0.1 * n) for n in range(8))
        write(f"{number}.py", "".join(function(f"f{n}", body) for n, body in enumerate(bodies)))
    words = "check", "--exhaustive", "--no-cache"
    shared = json.loads(run("provenance", *words, "--all", "--format=json").stdout)
    assert shared["summary"]["watermarked"] > 0
    assert shared == api.as_json(
        api.load(exhaustive=True, use_cache=False).check("."), show_all=True
    )
