"""The rule, against the plain description in docs/letters.md."""

import hashlib
import json
import random
import re
import struct
import sysconfig
from pathlib import Path

import pytest
import torch
import transformers
from support import LETTERS_KEY, MODEL, devices

from provenance.marking import zones
from provenance.marking.letter_values import context_after, key_table, rows_of
from provenance.marking.mark import Mark
from provenance.marking.processor import Batch
from provenance.marking.token_texts import word_of

MARGIN, COMMENT_MARGIN = 1.0, 4.0
MARK = Mark("letters", LETTERS_KEY, {"margin": MARGIN, "comment_margin": COMMENT_MARGIN})
DEVICES = devices()
FILL_MARKERS = ["<|fim_prefix|>", "<|fim_suffix|>", "<|fim_middle|>"]
SOURCE = Path(sysconfig.get_path("stdlib"), "textwrap.py").read_text("utf-8")
TABLE = hashlib.shake_256(b"provenance letters 1" + bytes.fromhex(LETTERS_KEY)).digest(
    8 + 52 * 2**18
)


def described_context(text):
    text = re.sub(r"#.*?(\n|\\n)", " ", text)
    symbols = re.sub(r"\\[a-z]|[^a-z#]", "", text.lower())[-12:]
    return sum(
        " abcdefghijklmnopqrstuvwxyz#".index(it) * 32**n for n, it in enumerate(symbols[::-1])
    )


def described_values(text):
    multiplier = int.from_bytes(TABLE[:8], "little") | 1
    start = 8 + 52 * (described_context(text) * multiplier % 2**64 // 2**46)
    return struct.unpack_from("<26H", TABLE, start)


@pytest.fixture(scope="module")
def tokenizer(model_files):
    loaded = transformers.AutoTokenizer.from_pretrained(MODEL)
    loaded.add_tokens(FILL_MARKERS, special_tokens=True)
    return loaded


@pytest.fixture(scope="module", params=DEVICES)
def marked(request, tokenizer):
    """The logits after the rule, given those of a few tokens. The rest are far below."""
    device = torch.device(request.param)
    rule = MARK.rule(tokenizer, len(tokenizer), 1, device)

    def apply(answer, logits, prompt="Write."):
        ids = [id for [id] in map(tokenizer.encode, logits)]
        row = torch.full((1, len(tokenizer)), -30.0, device=device)
        row[0, ids] = torch.tensor(list(logits.values()), dtype=torch.float, device=device)
        asked = tokenizer.encode(prompt)
        tokens = torch.tensor([asked + tokenizer.encode(answer)], device=device)
        slots = torch.zeros(1, dtype=torch.long, device=device)
        found = Batch(rule, tokens[:, : len(asked)]).marked(row, slots, tokens)
        return dict(zip(logits, found[0, ids].tolist(), strict=True))

    return apply


WORDS = [" apple", " bread", " count", " data", " entry", " file", " group", " house", " item"]


def favourite(text, words=WORDS):
    return max(words, key=lambda word: described_values(text)[word_of(word).letter - 1])


def others_first(text, gap=0.5):
    """Logits under which the rule has to overturn the likeliest word."""
    best = favourite(text)
    return {word: -gap if word == best else -n / 1000 for n, word in enumerate(WORDS)}


def winner(logits):
    return max(logits, key=logits.get)


@pytest.mark.parametrize(
    ("text", "context", "row", "values"),
    [
        ("def total_price(items", 50122649700537779, 145941, [37536, 38440, 15450]),
        (
            "def total_price(items):\n    # Add up",
            190986737241166512,
            152957,
            [62389, 27742, 42098],
        ),
        (
            "def total_price(items):\n    # Add up\n    return",
            190986736943912526,
            27300,
            [50004, 51264, 2724],
        ),
    ],
)
def test_known_answers_never_change(text, context, row, values):
    multiplier, table = key_table(bytes.fromhex(LETTERS_KEY))
    assert (context_after(text), rows_of(context, multiplier)) == (context, row)
    assert memoryview(table).cast("H")[26 * row :][:3].tolist() == values
    assert (described_context(text), list(described_values(text)[:3])) == (context, values)


@pytest.mark.parametrize("is_escaped", [False, True])
def test_the_rule_takes_the_described_favourite_anywhere_in_a_file(marked, is_escaped):
    chance, checked = random.Random(0), 0
    text = json.dumps(SOURCE) if is_escaped else SOURCE
    for end in chance.sample([found.start() for found in re.finditer(r" [a-z]", text)], 150):
        answer = text[text.rfind(" def ", 0, end) + 1 : end][-400:]
        assert context_after(answer) == described_context(answer)
        if described_context(answer) >= 32**11 and answer[:-1].count("#") < 4:
            assert winner(marked(answer, others_first(answer))) == favourite(answer), answer
            checked += 1
    assert checked > 100


def test_layout_escapes_and_other_lines_comments_leave_the_context_as_it_is():
    plain = "total = sum(prices)\nif total"
    assert {context_after(plain)} == {
        context_after(text)
        for text in (
            "TOTAL=sum(\n\tprices,\n)\r\nif  total",
            "total = sum(prices)  # Add up\n# them all\nif total",
            json.dumps("total = sum(prices)  # Add up\nif total"),
        )
    }
    assert context_after(plain) != context_after(plain + " # note")


@pytest.mark.parametrize(
    ("answer", "margin"),
    [
        ("def summarise(rows):\n    return", MARGIN),
        ("def summarise(rows):\n    # Add up the", COMMENT_MARGIN),
        ("def summarise(rows):\n    # Add up\n    return", MARGIN),
        ('def summarise(rows):\n    """Add up\n\n    all the', COMMENT_MARGIN),
        ('def summarise(rows):\n    """Add up."""\n    return', MARGIN),
        ('def summarise(rows):\n    raise ValueError("Not a', COMMENT_MARGIN),
        ('def summarise(rows):\n    return rows.get("Order', MARGIN),
        ('def summarise(rows):\n    cursor.execute("SELECT a', MARGIN),
        ('def summarise(rows):\n    query = """\n    select a', MARGIN),
        ('def summarise(rows):\n    colour = "#fff" if', MARGIN),
        (r'{"content": "def summarise(rows):\n    # Add up the', COMMENT_MARGIN),
        (r'{"content": "def summarise(rows):\n    # Add up\n    return', MARGIN),
        (r'{"content": "def summarise(rows):\n    \"\"\"Add up the', COMMENT_MARGIN),
    ],
)
def test_prose_has_the_wider_margin(marked, answer, margin):
    assert winner(marked(answer, others_first(answer, margin - 0.1))) == favourite(answer)
    assert winner(marked(answer, others_first(answer, margin + 0.1))) != favourite(answer)


def test_only_words_with_the_same_lead_compete(marked):
    answer = "def summarise(rows):\n    return"
    for first in ("1", " (", "\n", "<|im_end|>", "self"):
        logits = others_first(answer) | {first: 0.1}
        assert marked(answer, logits) == pytest.approx(logits)
    after_backslash = {"n": 0, "t": -0.1, "r": -0.1, "b": -0.1, "u": -0.1}
    assert marked(answer + " \\", after_backslash) == pytest.approx(after_backslash)


def test_a_masked_token_stays_masked(marked):
    answer = "def summarise(rows):\n    # Add up the"
    best = favourite(answer)
    found = marked(answer, dict.fromkeys(WORDS, 0) | {best: -torch.inf})
    assert found[best] == -torch.inf
    assert winner(found) == favourite(answer, [word for word in WORDS if word != best])


def test_a_warm_client_keeps_its_variety_in_what_the_rule_does_not_choose(marked):
    answer = "def summarise(rows):\n    return"
    twins = {f" {favourite(answer)[1].upper()}": -0.7}
    logits = others_first(answer) | twins | {"\n": -0.2, " (": -0.3, " zero": -2}
    before, after = (
        dict(zip(logits, torch.tensor(list(it.values())).softmax(0).tolist(), strict=True))
        for it in (logits, marked(answer, logits))
    )
    for other in ("\n", " (", " zero"):
        assert after[other] == pytest.approx(before[other], rel=1e-4)
    [twin], best = twins, favourite(answer)
    assert after[twin] / after[best] == pytest.approx(before[twin] / before[best], rel=1e-4)


def test_text_that_is_being_copied_is_left_alone(marked):
    answer = "def summarise(rows):\n    # Add up the"
    logits = others_first(answer)
    original = answer + winner(logits)
    for prompt in (original, json.dumps(original), original.replace("    ", "\t")):
        assert marked(answer, logits, f"Edit this:\n{prompt} now") == pytest.approx(logits)
    assert winner(marked(answer, logits, f"Edit this:\n{answer} zero")) == favourite(answer)


def test_filling_in_the_middle_follows_the_text_before_the_gap(marked):
    before, (prefix, suffix, middle) = "def summarise(rows):\n    # Add up the", FILL_MARKERS
    prompt = f"{prefix}{before}{suffix}\n    return total{middle}"
    for answer in ("", " big"):
        found = marked(answer, others_first(before + answer, gap=3), prompt)
        assert winner(found) == favourite(before + answer)


def test_a_step_never_waits_for_the_device(tokenizer):
    """A tensor on the meta device has no data, so reading one fails."""
    device = torch.device("meta")
    tokens = torch.zeros((3, 9), dtype=torch.long, device=device)
    batch = Batch(MARK.rule(tokenizer, 1000, 3, device), tokens[:, :5])
    logits = torch.zeros((3, 1000), device=device)
    assert batch.marked(logits, torch.arange(3, device=device), tokens).shape == (3, 1000)


def test_zones_do_not_depend_on_where_tokens_end():
    chance = random.Random(0)
    for _ in range(300):
        text = "".join(
            chance.choices(['"', "'", "#", " ", "\\", "n", "ab", "A", "\n", "(", "):"], k=12)
        )
        cut = chance.randrange(len(text))
        first, second = zones.moves(text[:cut]), zones.moves(text[cut:])
        assert tuple(second[state] for state in first) == zones.moves(text), text
