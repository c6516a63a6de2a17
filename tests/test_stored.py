"""What users stored opens whole. These files are as commit 6527e99 wrote them."""

import json
from pathlib import Path

import pytest
from support import KEY, RESTOCK, run, write

from provenance.config.keys import key_file
from provenance.config.lookup import load_settings

CONFIG = """\
[[watermark]]
name = "assistant"
generator = "kgw"
model = "HuggingFaceTB/SmolLM2-135M-Instruct"
scorer = "none"
temperature = 0.5

[[watermark]]
name = "second"
generator = "sglang"
model = "HuggingFaceTB/SmolLM2-135M-Instruct"
scorer = "none"
temperature = 0.2
"""
KEYS = {"assistant": f"{KEY}\n", "second": "2411e394fa9a14b0\n"}
BASELINE = """\
{
  "version": 1,
  "entries": [
    {"fingerprint": "494dd5863a6827c414f3d3b3364f4fbd", "path": "orders.py", "name": "restock_report"}
  ]
}
"""  # noqa: E501
P_VALUE = 7.242056620665832e-05


@pytest.fixture(autouse=True)
def stored(isolated, monkeypatch):
    monkeypatch.delenv("PROVENANCE_KEY")
    for name, text in KEYS.items():
        write(key_file(name), text).chmod(0o600)
    write("provenance.toml", CONFIG)
    write("provenance-baseline.json", BASELINE)
    write("orders.py", RESTOCK)


def test_the_config_and_keys_give_the_p_value_that_they_gave(report):
    [found] = report("check")["functions"]
    assert (found["watermark"], found["p_value"]) == ("assistant", pytest.approx(P_VALUE, rel=0.01))
    assert [profile.temperature for profile in load_settings(None).profiles] == [0.5, 0.2]


def test_a_calibration_that_names_no_key_still_applies(report):
    write("provenance.toml", CONFIG.replace("0.5\n", "0.5\ncalibration = 2.5\n"))
    [found] = report("check")["functions"]
    assert found["p_value"] == pytest.approx(2.5 * P_VALUE, rel=0.01)


def test_the_baseline_accepts_its_function_and_once_rewritten_survives_a_formatter(cli, report):
    def summary():
        found = report("check", "--baseline=provenance-baseline.json")["summary"]
        return found["baselined"], found["stale_baseline"]

    assert summary() == (1, [])
    cli("baseline")
    [entry] = json.loads(Path("provenance-baseline.json").read_text())["entries"]
    assert json.loads(BASELINE)["entries"][0].items() <= entry.items()
    assert "1 file reformatted" in run("ruff", "format", "--no-cache", "--line-length=40").stdout
    assert summary() == (1, [])
