"""From p-values to verdicts, and the share of those shown that are false."""

import math

import numpy as np
import pytest
from scipy import stats

from provenance.evidence import Evidence
from provenance.findings import Verdict
from provenance.jobs.verdicts import Plan
from provenance.source.units import Place, Unit


def version(p_value, line=1, min_attainable_p=0.0, lineage=None):
    place = Place("a.py", "f", True, line, line, 1, None)
    unit = Unit(place, None, "", None, False, "", "", 10, lineage)
    return unit, Evidence(p_value, 0, 50, min_attainable_p)


def findings(*versions, rate=0.001):
    evidence = dict(versions)
    return Plan(list(evidence)).judge(lambda group: evidence[group[0]], lambda _: rate)[0]


@pytest.mark.parametrize(
    ("p_value", "others", "verdict"),
    [
        (0.00009, 0, Verdict.WATERMARKED),
        (0.0002, 0, Verdict.POSSIBLE),  # Any run counts as at least 80 tests.
        (0.00009, 999, Verdict.POSSIBLE),
        (0.002, 0, Verdict.NOT_DETECTED),
    ],
)
def test_verdict_depends_on_the_size_of_the_run(p_value, others, verdict):
    assert (
        findings(version(p_value), *(version(0.5, 2 + n) for n in range(others)))[0].verdict
        == verdict
    )


def test_a_function_that_could_never_reach_the_rate_is_too_short():
    [found] = findings(version(0.01, min_attainable_p=0.01))
    assert (found.verdict, found.evidence.p_value) == (Verdict.TOO_SHORT, 1)


def test_versions_are_paid_for_and_the_first_that_earns_the_flag_gets_it():
    [found] = findings(*(version(p, n, lineage=1) for n, p in ((1, 0.4), (2, 1e-7), (3, 1e-9))))
    assert (found.place.start_line, found.evidence.p_value) == (2, pytest.approx(3e-7))


def test_without_pools_the_rule_is_benjamini_hochberg():
    chance = np.random.default_rng(0)
    for _ in range(50):
        p_values = chance.random(150) ** chance.uniform(1, 8)
        judged = findings(*(version(p, n) for n, p in enumerate(p_values)), rate=1)
        sure = {one.unit.place.start_line for one in judged if one.verdict == Verdict.WATERMARKED}
        assert sure == set(np.flatnonzero(stats.false_discovery_control(p_values) <= 0.008))


def history(chance, functions=500, files=60, commits=120):
    """A unit's lineage is its number."""
    units = [
        Unit(
            Place(f"{file}.py", "f", True, n, n, 1, None),
            None,
            "",
            None,
            False,
            "",
            "",
            200,
            n,
            f"c{commit}",
        )
        for n, (file, commit) in enumerate(chance.integers((files, commits), size=(functions, 2)))
    ]
    return Plan(units)


def shown(plan, z_scores):
    """The lineages in each `watermarked` finding that a run shows. Pools add their z-scores."""

    def evidence_of(group):
        z_score = sum(z_scores[unit.lineage] for unit in group) / len(group) ** 0.5
        return Evidence(math.erfc(z_score / 2**0.5) / 2, 0, 50, 0)

    judged, pools, *_ = plan.judge(evidence_of, lambda _: 0.001)
    found = [[one.unit] for one in judged if one.verdict == Verdict.WATERMARKED]
    found += [
        it.members for it in pools if it.verdict == Verdict.WATERMARKED and not it.is_explained
    ]
    return [[unit.lineage for unit in units] for units in found]


@pytest.mark.parametrize(
    ("marked", "trials"),
    [
        pytest.param(0, 10_000, marks=pytest.mark.slow),
        pytest.param(10, 1000, marks=pytest.mark.slow),
        (100, 100),
    ],
)
def test_at_most_one_in_a_hundred_of_the_findings_shown_is_false(marked, trials):
    chance, shares = np.random.default_rng(marked), []
    plan = history(chance)
    for _ in range(trials):
        z_scores = chance.normal(size=500) + 7 * (np.arange(500) < marked)
        found = shown(plan, z_scores.tolist())
        assert len(found) >= 0.8 * marked
        shares.append(sum(min(own) >= marked for own in found) / max(len(found), 1))
    assert 0 < np.mean(shares) <= 0.01


@pytest.mark.parametrize(
    ("z_scores", "expected"),
    [
        ([5, 5, 5, 5], [[0], [1], [2], [3]]),
        ([5, 3.3, 3.3, 3.3], [[0]]),
        ([2.5, 2.5, 2.5, 2.5], [[0, 1, 2, 3]]),
        ([4.5, 2.9, 2.9, 2.9], [[0], [0, 1, 2, 3]]),
    ],
)
def test_one_set_of_code_is_one_finding(z_scores, expected):
    """The file and the commit are the same four functions."""
    plan = history(np.random.default_rng(0), functions=4, files=1, commits=1)
    assert len(plan.pools) == 2
    assert shown(plan, z_scores) == expected
