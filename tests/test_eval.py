import ast
import json
import math
from pathlib import Path
from random import Random

import numpy as np
import pytest
from scipy import stats
from support import GENERATED, KEY, MODEL, comments, function, scheme, write, write_profile

from provenance.analysis.watermark import Watermark
from provenance.config.settings import Profile
from provenance.evaluation import metrics
from provenance.evaluation.asking import ask
from provenance.evaluation.attacks import ATTACKS
from provenance.evaluation.detectors import Detectors
from provenance.evaluation.edits import EDITS
from provenance.evaluation.tasks import Task, read_tasks
from provenance.evaluation.trials import WITH_PROMPT, Trials
from provenance.models.generation import Writer
from provenance.models.tokenizer import load_tokenizer
from provenance.schemes.scheme import Prediction
from provenance.scoring.passage import Positions
from provenance.scoring.vocabulary import Vocabulary

SOURCE = '''def total(prices, rate):
    """Add tax."""
    résumé = sum(prices)  # 'net'
    label = 'gross'
    return {label: résumé * rate}
'''


def jsonl(rows, name="data.jsonl"):
    return write(name, "".join(json.dumps(row) + "\n" for row in rows))


def test_rates_follow_their_definitions():
    negatives, positives = np.arange(100.0), np.array([50.0, 94.5, 98.0, 98.5])
    assert [metrics.detection_at(positives, negatives, it).value for it in (0.01, 0.05)] == [
        0.25,
        0.75,
    ]
    assert metrics.f1_at(positives, negatives, 0.05) == pytest.approx(2 * 0.75 / 1.8)
    assert metrics.best_f1(positives, negatives) == pytest.approx(2 * 0.75 / 1.8)
    assert metrics.detection_at(np.ones(5), np.ones(200), 0.05).value == 0
    expected = stats.binomtest(7, 40).proportion_ci(method="wilson")
    assert metrics.share(7, 40)[1:] == pytest.approx(tuple(expected), abs=1e-4)


@pytest.mark.parametrize(
    ("edit", "gone", "there"),
    [
        ("rename-all", ["prices", "résumé", "label"], ["sum(", "def total("]),
        ("format", ["'gross'"], ['"gross"']),
        ("strip", ["Add tax", "net"], ["sum(prices)\n"]),
        ("class", [], ["\n    def total(self, prices"]),
        ("two-spaces", ["    "], ["\n  label"]),
    ],
)
def test_edits(edit, gone, there):
    edited = EDITS[edit](SOURCE, Random(0))
    assert [part for part in gone + there if part in edited] == there


@pytest.mark.parametrize("edit", EDITS)
def test_every_edit_gives_python(edit):
    for seed, source in enumerate([SOURCE, GENERATED] * 3):
        edited = EDITS[edit](source, Random(seed))
        assert ast.parse(edited).body
        assert source != SOURCE or (edited == source) == (edit == "none")


def test_renaming_keeps_what_the_code_does():
    scope = {}
    exec(EDITS["rename-half"](SOURCE, Random(0)), scope)
    assert scope["total"]([1, 2], 2) == {"gross": 6}


def test_the_three_data_sets_are_told_apart():
    rows = [
        {"task_id": "H/0", "prompt": "def f():\n", "canonical_solution": "    pass\n"},
        {"question": "Two and two?", "answer": "4"},
    ]
    code, maths = read_tasks(jsonl(rows))
    assert (code.given, code.human, maths.is_code) == ("def f():", "\n    pass\n", False)
    assert ask(code, "complete", str).end_of("\n    return 1\n\nprint(f())") == 14
    rows = [
        {"task_id": n, "text": f"Task {n}.", "code": "x = 1\r\n", "test_list": ["assert x"]}
        for n in range(1, 13)
    ]
    first, _ = read_tasks(jsonl(rows))
    assert (first.name, first.prompt.count("x = 1"), first.human) == ("MBPP/11", 3, "\nx = 1")
    call, written = ask(first, "tool-call", str), 'def f():\\n    return \\"a\\""}}'
    assert call.in_file(written[: call.end_of(written)]) == 'def f():\n    return "a"'


def test_published_detectors_follow_their_formulas(model_files):
    tokenizer, keyed = load_tokenizer(model_files), scheme("kgw")
    [task] = read_tasks(jsonl([{"prompt": "Write."}]))
    trial = Trials(tokenizer, 0).as_written(ask(task, "complete", str), GENERATED, WITH_PROMPT)
    tokens = np.array(trial.theirs.tokens)
    green = keyed.keyed_values(Positions.of([trial.theirs], 1).contexts, tokens[:, None])[:, 0]
    is_open = (
        np.arange(len(tokens)) % 3 == 0
    )  # There the model tosses a coin. Elsewhere it is sure.
    logs = np.where(is_open[:, None], np.log([0.5, 0.5]), [0, -50]).astype(np.float32)
    view = Prediction(np.column_stack([tokens, tokens + 1]), logs)
    watermark = Watermark(Profile("kgw", MODEL, scorer="none"), KEY)
    scores = Detectors(watermark, Vocabulary(tokenizer)).scores(trial, view, view)

    def z_score(colours):
        return (colours.sum() - len(colours) / 2) / math.sqrt(len(colours) / 4)

    assert scores["KGW"] == pytest.approx(z_score(green)) == 2 * scores["DiP"]
    assert [scores["SWEET"], scores["EWD"]] == pytest.approx(
        [z_score(green[is_open])] * 2, abs=1e-4
    )


@pytest.mark.slow
def test_given_samples_are_compared_under_edits_and_drawn(cli, tiny_model):
    write_profile(".", scorer=str(tiny_model))
    bodies = ((comments(4, n), comments(4, f"free {n}", 0)) for n in range(6))
    data = jsonl(
        {"prompt": "Write.", "text": function("f", a), "human": function("f", b)} for a, b in bodies
    )
    result = cli("eval", data, "--edits", "strip", "--other-keys=3", "--prompts", "with")
    assert result.returncode == 0, result.stderr
    tables = json.loads(Path("provenance-eval/results.json").read_text())["tables"]
    assert [(it["condition"], it["negative_count"]) for it in tables] == [
        ("with prompt", 6), ("with prompt", 18), ("in a file", 18), ("edit: strip", 18),
    ]  # fmt: skip
    names = ["KGW", "DiP", "SWEET", "EWD", "BIWD", "generator's own", "provenance"]
    assert all(list(table["detectors"]) == names for table in tables)
    ours = [table["detectors"]["provenance"]["tpr_at_own_threshold"]["value"] for table in tables]
    assert ours == [1, 1, 1, 0]
    assert all(f"\n  {name} " in result.stdout for name in names)
    saved = {path.name: path.read_text() for path in Path("provenance-eval").iterdir()}
    assert all("<svg" in saved[f"{name}.svg"] for name in ("roc", "length", "temperature"))
    assert str(KEY) not in str(saved)


@pytest.mark.slow
def test_generation_resumes_after_an_interrupt(cli, tiny_model, monkeypatch):
    data = jsonl({"prompt": f"x = {number} +"} for number in range(4))
    options = ["--generator=vllm", f"--model={tiny_model}", "--max-tokens=40", "--other-keys=2"]
    words = ["eval", data, *options, "--format=json", "--temperature", "1", "2"]
    expected = json.loads(cli(*words, "--output=whole").stdout)
    assert expected["tables"][0]["detectors"]["provenance"]["tpr_watermarked"]["value"] == 1
    asked, original = [], Writer.write

    def interrupted_once(writer, prompts, *rest):
        asked.append(len(prompts))
        for number, row in enumerate(original(writer, prompts, *rest)):
            if (len(asked), number) == (1, 3):
                raise KeyboardInterrupt
            yield row

    monkeypatch.setattr(Writer, "write", interrupted_once)
    assert cli(*words).returncode == 130
    [samples] = Path("provenance-eval").glob("samples-*")
    write(samples, samples.read_text() + '{"task": "4", "compl')
    assert json.loads(cli(*words).stdout) == expected == json.loads(cli(*words).stdout)
    assert asked == [4, 1, 4]


@pytest.mark.parametrize(
    ("text", "phrase"),
    [("{", "data:1 is not a JSON"), ('\n{"a": 1}', "data:2 is no task"), ("", "no tasks")],
)
def test_bad_data_is_named(cli, text, phrase):
    result = cli("eval", write("data", text), "--generator=kgw", f"--model={MODEL}")
    assert (result.returncode, phrase in result.stderr) == (2, True)


def test_deletion_and_a_span_keep_part_of_the_text():
    kept, words = (len(it.split()) for it in (EDITS["delete"](GENERATED, Random(0)), GENERATED))
    assert 0.7 * words < kept < 0.95 * words
    pasted = EDITS["span"](SOURCE, Random(0))
    assert SOURCE.partition("\n")[2] in pasted
    assert (len(ast.parse(pasted).body), pasted.count("\n") > 50) == (1, True)


def test_the_walk_keeps_only_changes_that_pass_the_tests():
    source = "def double(x):\n    # Adds it to itself\n    return x + x\n"
    task = Task("double", "", "", tests="assert double(3) == 6")
    walked, failing = ATTACKS["walk"](
        [source, source.replace("+", "*")], [task, task], lambda asked, _: [" 1"] * len(asked), None
    )
    assert (walked.endswith(" 1\n    return x + x\n"), failing) == (True, "")


@pytest.mark.slow
def test_attacks_by_a_second_model_are_measured(cli):
    tests = "assert apply_discount(1) == 1"
    rows = [
        {"prompt": "Write it.", "text": function("apply_discount", comments(2, 1)), "tests": tests}
    ]
    write_profile(".")
    words = "--edits", "walk", "paraphrase", "--prompts", "--other-keys=1", "--format=json"
    assert 'its "tests"' in cli("eval", jsonl([{"prompt": "Write it."}]), *words).stderr
    tables = json.loads(cli("eval", jsonl(rows), *words).stdout)["tables"]
    assert [it["condition"] for it in tables] == ["in a file", "edit: walk", "edit: paraphrase"]
    [walked] = Path("provenance-eval").glob("walk-*.jsonl")
    assert json.loads(walked.read_text())["sources"] not in ([rows[0]["text"]], [""])
