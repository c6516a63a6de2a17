"""Finding our own mark.

`samples/letters.json` holds a key, and commented functions that SmolLM2-1.7B-Instruct wrote under
it with version 1 of the mark. Marked code is stored data, so that file must never be replaced.
"""

import json
import math
import shutil
from pathlib import Path
from random import Random

import pytest
import tokenizers
from support import MODEL, SAMPLES, UNMARKED, by_name, run, write, write_profile

from provenance.evaluation.edits import EDITS

STORED = json.loads((SAMPLES / "letters.json").read_text())
FUNCTIONS = STORED["functions"]


@pytest.fixture(autouse=True)
def letters(isolated, monkeypatch):
    monkeypatch.setenv("PROVENANCE_KEY", STORED["key"])
    write("provenance.toml", '[[watermark]]\ngenerator = "letters"\n')


@pytest.fixture
def surprises(report):
    def of(sources):
        for number, source in enumerate(sources):
            write(f"{number}.py", source)
        found = sorted(report("check")["functions"], key=lambda it: it["path"])
        assert len(found) == len(sources)
        return [-math.log10(it["p_value"]) for it in found]

    return of


def test_stored_code_is_found_under_its_key_alone_and_the_scorer_helps(surprises, monkeypatch):
    modelled = surprises(FUNCTIONS)
    assert min(modelled) > 3
    write_profile(".", generator="letters", scorer="none")
    assert 3 * len(FUNCTIONS) < sum(surprises(FUNCTIONS)) < 0.9 * sum(modelled)
    monkeypatch.setenv("PROVENANCE_KEY", "ab" * 16)
    assert max(surprises(FUNCTIONS)) < 3


@pytest.mark.parametrize("edit", ["format", "class", "two-spaces"])
def test_the_mark_survives_a_change_of_layout(surprises, edit):
    write_profile(".", generator="letters", scorer="none")
    before = sum(surprises(FUNCTIONS))
    assert sum(surprises([EDITS[edit](it, Random(0)) for it in FUNCTIONS])) > 0.9 * before


def test_the_assistants_model_is_never_needed(report):
    write_profile(".", generator="letters", model="our-own/unpublished-model", scorer=MODEL)
    write("a.py", FUNCTIONS[0])
    assert report("check")["summary"]["watermarked"] == 1


def test_a_scorer_may_have_any_tokenizer(surprises, tiny_model):
    shutil.copytree(tiny_model, "other")
    tokenizer = tokenizers.ByteLevelBPETokenizer(trim_offsets=True)
    tokenizer.train_from_iterator(FUNCTIONS, vocab_size=2000, min_frequency=1, show_progress=False)
    tokenizer.save("other/tokenizer.json")
    write_profile(".", generator="letters", scorer=str(Path("other").absolute()))
    assert sum(surprises(FUNCTIONS)) > 1.5 * len(FUNCTIONS)


def test_the_heat_map_puts_the_evidence_on_words(cli, report):
    write("a.py", FUNCTIONS[0])
    [name] = by_name(report("check"))
    tokens = json.loads(cli("explain", f"a.py:{name}", "--format=json").stdout)["token_evidence"]
    assert sum(it["evidence"] for it in tokens) > 7
    assert all(any(map(str.isalpha, it["text"])) for it in tokens if it["evidence"])


def test_the_hook_answers_before_the_model_has_loaded(repo, daemon):
    write("provenance.toml", '[[watermark]]\ngenerator = "letters"\n')
    repo.commit({"a.py": UNMARKED})
    repo.stage({"b.py": "\n\n".join(FUNCTIONS[:3])})
    summary = json.loads(run("provenance-hook", "--format=json").stdout)["summary"]
    assert (summary["provisional"], summary["watermarked"] > 0) == (True, True)


@pytest.mark.parametrize("body", ["[" + "1, " * 40 + "]", "'" + "é 漢字😀" * 20 + "'"])
def test_text_with_no_words_is_no_evidence(report, body):
    write("a.py", f"def f():\n    return {body}\n")
    assert [it["p_value"] for it in report("check")["functions"]] == [1]


@pytest.mark.slow
def test_eval_writes_and_finds_it(cli, tiny_model):
    write_profile(".", generator="letters", scorer=str(tiny_model), margin=4)
    prompts = "Once upon a time", "A good shop", "To bake bread,"
    write("tasks.jsonl", "".join(json.dumps({"prompt": it}) + "\n" for it in prompts))
    options = "--max-tokens=160", "--other-keys=2", "--prompts=with", "--format=json"
    [table] = json.loads(cli("eval", "tasks.jsonl", *options).stdout)["tables"]
    figures = table["detectors"]["provenance"]
    assert (table["temperature"], figures["tpr_at_own_threshold"]["value"]) == (0, 1)
    assert figures["fpr_at_own_threshold"]["value"] == 0
