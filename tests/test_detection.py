"""The scorer must find much more than the tokenizer alone.

`samples/` holds the first function of every one of 16 chat answers that has one. The tests' own
model wrote them through `provenance eval`, under the tests' key at temperature 0.7.
"""

import json
import math
from pathlib import Path

import pytest
from support import MODEL, write, write_profile


@pytest.mark.slow
@pytest.mark.parametrize(("generator", "least_found"), [("kgw", 9), ("vllm", 7)])
def test_the_scorer_helps(report, generator, least_found):
    texts = json.loads((Path(__file__).parent / "samples" / f"{generator}.json").read_text())
    for number, text in enumerate(texts):
        write(f"{number}.py", text)

    def surprises(scorer):
        write_profile(".", generator=generator, scorer=scorer, temperature=0.7)
        return [-math.log10(found["p_value"]) for found in report("check")["functions"]]

    plain, modelled = surprises("none"), surprises(MODEL)
    assert sum(modelled) > 1.6 * sum(plain)
    assert sum(it >= 3 for it in modelled) >= least_found > sum(it >= 3 for it in plain)
