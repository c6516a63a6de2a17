"""The assistant's share of the lines."""

import json
import random
import statistics

import pytest
from support import MARKED, UNMARKED, comments, function, write

from provenance.jobs.share_model import Observation, ShareModel


def simulated(chance, rate, gain, is_screened=False):
    """The true share and its estimate, where the assistant's functions are twice as long."""
    observations, marked_lines, luck = [], 0, chance.gauss(0, 0.08)
    for _ in range(300):
        is_marked = chance.random() < rate
        lines = round(chance.lognormvariate(2, 0.5) * (1 + is_marked))
        strength = lines**0.5
        z_score = chance.gauss(luck + is_marked * gain * strength * chance.gauss(1, 0.3), 1)
        observations.append(Observation(lines, lines, 10 * lines, strength, z_score, is_screened))
        marked_lines += is_marked * lines
    share = ShareModel(observations, has_scorer=True).share(range(300))
    return marked_lines / share.lines, share


def test_the_estimate_is_near_the_truth_and_its_interval_holds_it():
    chance = random.Random(0)
    trials = [
        simulated(chance, chance.uniform(0.02, 0.67), chance.uniform(0.4, 1)) for _ in range(60)
    ]
    assert statistics.mean(abs(share.estimate - truth) for truth, share in trials) < 0.05
    assert sum(share.low <= truth <= share.high for truth, share in trials) >= 51
    assert statistics.mean(share.high - share.low for _, share in trials) < 0.2


@pytest.mark.parametrize("is_screened", [False, True])
def test_with_nothing_marked_the_interval_begins_at_zero(is_screened):
    chance = random.Random(1)
    assert sum(simulated(chance, 0, 0, is_screened)[1].low == 0 for _ in range(40)) >= 38


def test_every_added_line_is_in_the_denominator(repo, report, cli):
    old = function("old", comments(8, 3, marked=0))
    repo.commit({"a.py": old}, "--date=2024-01-05T12:00Z")
    longer = old.replace("    return", comments(90, 4, marked=0) + "\n    return")
    repo.commit({"a.py": longer, "new/b.py": MARKED}, "--date=2024-02-05T12:00Z")
    share = report("scan")["summary"]["share"]
    february = share["by_period"]["2024-02"]
    assert (share["lines"], february["lines"], round(february["estimate"], 2)) == (110, 100, 0.1)
    assert {name: it["estimate"] for name, it in share["by_folder"].items()} == {"./": 0, "new/": 1}
    assert round(report("scan", "HEAD~..")["summary"]["share"]["estimate"], 2) == 0.1
    assert (
        "share of the 100 lines added is about 10% (90% interval: " in cli("scan", "HEAD~..").stdout
    )


@pytest.mark.slow
def test_neither_the_screen_nor_a_baseline_moves_it(profile, report, cli, monkeypatch):
    monkeypatch.setattr("provenance.jobs.examination.BULK_CHARACTERS", 0)
    for number in range(150):
        body = comments(5, f"share {number}", marked=0.45 * (number % 5 < 2))
        write(f"{number}.py", function("f", body))
    screened = report("check")["summary"]
    assert screened["watermarked"] < 35
    assert screened["share"]["estimate"] == pytest.approx(0.4, abs=0.08)
    assert report("check", "--exhaustive", "--no-cache")["summary"]["share"] == screened["share"]
    cli("baseline")
    accepted = report("check", "--baseline=provenance-baseline.json")["summary"]
    assert (accepted["watermarked"], accepted["share"]) == (0, screened["share"])


@pytest.mark.parametrize("source", ["x = 1\n", UNMARKED])
def test_too_little_evidence_is_said(profile, cli, source):
    write("a.py", source)
    assert "There is too little evidence to tell the assistant's share" in cli("check").stdout
    share = json.loads(cli("check", "--format=json").stdout)["summary"]["share"]
    assert (share["conclusive"], share["low"], share["high"] > 0.5) == (False, 0, True)
