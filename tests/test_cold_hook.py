"""With no model loaded, the hook answers at once and the daemon finishes its work."""

import json
import time
from pathlib import Path

import pytest
from support import KEY, MARKED, UNMARKED, comments, function, run, write_profile

from provenance.daemon.client import daemon_status, stop_daemons
from provenance.jobs.hook_record import RECORD_NAME

pytestmark = pytest.mark.usefixtures("daemon")


def commit():
    result = run("git", "commit", "--allow-empty", "--message=Change")
    assert result.returncode == 0
    return result.stderr


def last_record():
    """Once the daemon has finished."""
    deadline = time.monotonic() + 90
    while daemon_status()["follow_ups"] and time.monotonic() < deadline:
        time.sleep(0.05)
    return json.loads(Path(".git", RECORD_NAME).read_text())


@pytest.mark.slow
def test_the_full_result_follows_for_the_editor_and_the_next_commit(repo, tiny_model, cli):
    write_profile(".", scorer=str(tiny_model))
    run("provenance-hook", "install")
    repo.stage({"a.py": f"{UNMARKED}\n{MARKED}"})
    first = commit()
    assert ("watermarked apply_discount" in first, "The full result follows" in first) == (
        True,
        True,
    )
    record = last_record()
    full = cli("check").stdout.splitlines()[0]
    assert (record["flagged"], record["complete"]) == (1, True)
    assert (full in record["text"], full in first) == (True, False)
    assert not [it for it in Path(".git").rglob("*.json") if KEY in it.read_text()]
    assert (commit().strip(), commit()) == (record["text"], "")

    repo.stage({"b.py": UNMARKED.replace("500", "7")})
    assert "full result" not in commit()  # The model is loaded now.


def test_a_result_that_never_came_is_not_passed_over(repo, tiny_model):
    write_profile(".", scorer=str(tiny_model))
    run("provenance-hook", "install")
    repo.stage({"a.py": UNMARKED})
    commit()
    stop_daemons()
    assert "was cut short" in commit()


@pytest.mark.slow
def test_a_huge_commit_gets_a_short_answer_and_all_of_it_is_examined_later(repo):
    files = {f"{n}.py": function("f", comments(3, n, 0)) * 20 for n in range(1500)}
    repo.stage(files | {"z.py": MARKED})
    printed = run("provenance-hook").stdout
    assert ("out of time" in printed, "apply_discount" in printed) == (True, False)
    assert len(printed.splitlines()) < 20
    record = last_record()
    assert ("watermarked apply_discount" in record["text"], record["complete"]) == (True, True)


@pytest.mark.slow
def test_where_no_daemon_can_start_the_hook_does_the_work_itself(repo, tiny_model):
    from provenance.daemon.channel import make_daemon_folder, own_file

    write_profile(".", scorer=str(tiny_model))
    make_daemon_folder()
    own_file(".json").mkdir()  # So that the daemon fails to write it, as on a full disk.
    repo.stage({"a.py": MARKED})
    result = run("provenance-hook", "--format=json")
    summary = json.loads(result.stdout)["summary"]
    assert (summary["watermarked"], summary["provisional"]) == (1, False)
    assert "going on without the daemon" in result.stderr
