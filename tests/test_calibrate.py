import json
import re

import numpy as np
import pytest
from support import MARKED, comments, function, write, write_profile

from provenance.evidence import Evidence
from provenance.jobs.calibration import calibrate


def evidence(p_values):
    return [Evidence(p, 0, 50, 0) for p in p_values]


def test_a_fair_key_is_seldom_corrected_and_an_unlucky_one_is_brought_back():
    chance = np.random.default_rng(0)
    fair = [calibrate(evidence(chance.random(3000)), 0.001).factor for _ in range(100)]
    assert sum(factor > 1 for factor in fair) <= 4
    unlucky = calibrate(evidence(chance.random(30_000) / 4), 0.001)
    assert unlucky.factor == pytest.approx(4, rel=0.25)


def test_an_excess_at_a_looser_level_alone_changes_nothing():
    p_values = [0.0005] * 2 + [0.005] * 80 + [0.5] * 2918
    assert calibrate(evidence(p_values), 0.001).factor == 1


def history(repo, lucky):
    """Some of these functions are green by an unlucky key's chance."""
    bodies = (comments(2, f"old {n}", marked=int(n < lucky)) for n in range(400))
    repo.commit({"old.py": "\n".join(function(f"f{n}", body) for n, body in enumerate(bodies))})


def test_an_excess_is_written_into_the_profile_and_multiplies_p_values(repo, profile, cli, report):
    history(repo, lucky=5)
    saved = ("\ufeff# Ours\n" + profile.read_text() + "# The end\n").replace("\n", "\r\n").encode()
    write(profile, saved)
    write("new.py", MARKED)
    [before] = report("check", "new.py")["functions"]
    [dry] = json.loads(cli("calibrate", "--dry-run", "--format=json").stdout)["watermarks"]
    assert (dry["functions"], dry["factor"] > 5, profile.read_bytes()) == (400, True, saved)
    assert "calibration was 1 and is now" in cli("calibrate").stdout
    lines = rf'calibration = {dry["factor"]}\r\ncalibrated-for = "[\w-]+"\r\n'.encode()
    assert re.sub(lines, b"", profile.read_bytes()) == saved != profile.read_bytes()
    [after] = report("check", "new.py")["functions"]
    assert after["p_value"] == pytest.approx(before["p_value"] * dry["factor"], abs=0)
    assert "unchanged" in cli("calibrate").stdout


@pytest.mark.parametrize(
    ("lucky", "status", "phrase"), [(0, 0, "within chance"), (60, 2, "before the assistant")]
)
def test_a_fair_key_or_a_marked_range_changes_nothing(repo, profile, cli, lucky, status, phrase):
    history(repo, lucky)
    saved, result = profile.read_bytes(), cli("calibrate", "HEAD")
    assert (result.returncode, profile.read_bytes()) == (status, saved)
    assert phrase in result.stdout + result.stderr


@pytest.mark.parametrize("change", ["key", "scorer"])
def test_a_calibration_ends_with_its_key_or_scorer(
    repo, profile, cli, report, monkeypatch, tiny_model, change
):
    history(repo, lucky=5)
    cli("calibrate")
    if change == "key":
        monkeypatch.setenv("PROVENANCE_KEY", "24681357")
    else:
        write(profile, profile.read_text().replace('"none"', f'"{tiny_model}"'))
    write("new.py", MARKED)
    outdated, calibrated = report("check", "new.py")["functions"], profile.read_text()
    write(profile, re.sub("calibrat.*", "", calibrated))
    assert report("check", "new.py")["functions"] == outdated
    if change == "key":
        write(profile, calibrated)
        cli("calibrate")
        assert "calibrat" not in profile.read_text()


def test_the_best_profile_is_chosen_after_calibration(profile, report):
    write("a.py", MARKED)
    texts = [
        write_profile(".", name=name, temperature=n).read_text() for n, name in enumerate("ab")
    ]
    write(profile, "".join(texts))
    [plain] = report("check")["functions"]
    write(profile, texts[0] + "calibration = 10\n" + texts[1])
    [found] = report("check")["functions"]
    assert (plain["watermark"], found["watermark"], found["p_value"]) == (
        "a",
        "b",
        plain["p_value"],
    )
