import json

import pytest
from support import CONTEXT_PRESETS, LETTERS_KEY, write, write_profile

from provenance.schemes.presets import PRESETS


@pytest.mark.parametrize("generator", ["letters", *CONTEXT_PRESETS])
def test_what_is_generated_is_detected_under_that_key_alone(
    generator, tiny_model, cli, report, monkeypatch
):
    if PRESETS[generator].key_format == "numbers":
        monkeypatch.setenv("PROVENANCE_KEY", ",".join(map(str, range(1, 31))))
    if generator == "letters":
        monkeypatch.setenv("PROVENANCE_KEY", LETTERS_KEY)
    settings = {"generator": generator, "model": str(tiny_model), "temperature": 1, "rng": "cuda"}
    settings |= {"margin": 4} if generator == "letters" else {}  # This model writes no comments.
    write_profile(".", **settings)
    words = ("generate", "--complete", "x =", "--max-tokens=200", "--seed=1", "--format=json")
    written = json.loads(cli(*words).stdout)
    assert (written["tokens"], written["finished"]) == (200, False)
    write("a.py", "x =" + " ".join(written["completion"].replace("\0", "").splitlines()))
    for scorer in (str(tiny_model), "none"):
        write_profile(".", **settings, scorer=scorer)
        assert report("check", "a.py")["summary"]["watermarked"] == 1
    monkeypatch.setenv("PROVENANCE_KEY", "98" * 16 if generator == "letters" else "987654321")
    assert report("check", "a.py")["summary"]["watermarked"] == 0


def test_a_seed_repeats_an_answer(tiny_model, cli):
    write_profile(".", model=str(tiny_model))
    first, again, other = (
        cli("generate", "Write a function.", "--max-tokens=8", "--seed", seed) for seed in (1, 1, 2)
    )
    assert first.stdout == again.stdout != other.stdout
    assert "stopped at --max-tokens" in first.stderr
    assert "Shorten" in cli("generate", "Write a function.", "--max-tokens=999").stderr
