"""Samples and helpers that several test files use."""

import functools
import json
import os
import random
import re
import subprocess
import textwrap
from importlib import resources
from pathlib import Path

import numpy as np
import pytest

from provenance.analysis.watermark import Watermark
from provenance.config.keys import DEMO_KEY
from provenance.config.settings import Profile
from provenance.models.files import find_model
from provenance.models.tokenizer import load_tokenizer
from provenance.schemes.presets import PRESETS

MODEL = os.environ.get("MODEL_FOR_TESTS", "HuggingFaceTB/SmolLM2-135M-Instruct")
"""Another will do only for the tests that are marked `device`."""
KEY = DEMO_KEY
LETTERS_KEY = "000102030405060708090a0b0c0d0e0f"
PICTURES = os.environ.get("PROVENANCE_PICTURES")
"""A folder in which to keep a picture of each screen."""
SAMPLES = Path(__file__).parent / "samples"
CONTEXT_PRESETS = [name for name, preset in PRESETS.items() if preset.is_keyed_on_context]
POSITION_PRESETS = [name for name in PRESETS if name not in ("letters", *CONTEXT_PRESETS)]


def devices(with_mps=False):
    import torch

    has = {
        "cpu": True,
        "cuda": torch.cuda.is_available(),
        "mps": with_mps and torch.mps.is_available(),
    }
    return [pytest.param(name, marks=pytest.mark.device) for name in has if has[name]]


def scheme(generator, key=KEY, **settings):
    """On the CPU stream, unless the settings say otherwise."""
    profile = Profile(generator, MODEL, scorer="none", **{"rng": "cpu"} | settings)
    [built] = Watermark(profile, str(key)).schemes
    return built


def seeded_key(generator, chance):
    if PRESETS[generator].key_format == "128 bits":
        return chance.randbytes(16).hex()
    count = 30 if PRESETS[generator].key_format == "numbers" else 1
    return ",".join(str(chance.getrandbits(50)) for _ in range(count))


def predicted(runner, texts, candidates=512, **options):
    """In the order of the texts."""
    batches = runner.predict(texts, candidates, **options)
    found = {index: prediction for batch in batches for index, prediction in batch.items()}
    return [found[index] for index in range(len(texts))]


def _shipped(name):
    return (resources.files("provenance.demo") / "files" / f"{name}.txt").read_text("utf-8")


@functools.cache
def _words():
    tokenizer = load_tokenizer(find_model(MODEL, weights=False))
    ids = [id for id in range(300, 4000) if re.fullmatch(r" [a-z]{3,7}", tokenizer.decode([id]))]
    return tokenizer, ids, scheme("kgw").lists


def comments(count, seed, marked=1.0):
    """Lines of ten words, of which this share were picked for being green under KEY."""
    (tokenizer, words, lists), chance, lines = _words(), random.Random(seed), []
    for _ in range(count):
        ids = tokenizer.encode(" #").ids
        while len(ids) < 11:
            is_free = marked < 1 and chance.random() >= marked
            word = chance.choice(words)
            while not (is_free or lists.colours(np.array([ids[-1:]]), np.array([[word]]))[0, 0]):
                word = chance.choice(words)
            ids.append(word)
        lines.append(f"   {tokenizer.decode(ids)}\n")
    return "".join(lines)


def function(name, body):
    return f"def {name}(items):\n{body}    return items\n"


def faint_functions(count, seed=0):
    """Each is too weakly marked for a flag of its own."""
    bodies = (comments(1, f"{seed} {n}") + comments(2, f"{n} {seed} free", 0) for n in range(count))
    return [function(f"faint_{seed}_{number}", body) for number, body in enumerate(bodies)]


MARKED = function("apply_discount", comments(8, seed=1))
"""So strongly that the tokenizer alone finds it."""
OTHER_MARKED = function("restock_report", comments(8, seed=2))
GENERATED = (SAMPLES / "kgw_receipt.txt").read_text()
"""`format_receipt`, as a real model wrote it under KEY at temperature 0.5."""
RESTOCK = (SAMPLES / "kgw_restock.txt").read_text()
UNMARKED = _shipped("tax")
OTHER_UNMARKED = _shipped("stock")


def in_class(function, name="Shop"):
    return f"class {name}:\n" + textwrap.indent(function, "    ")


def write_profile(folder, **settings):
    settings = {
        "name": "assistant",
        "generator": "kgw",
        "model": MODEL,
        "scorer": "none",
    } | settings
    lines = [f"{name.replace('_', '-')} = {json.dumps(value)}" for name, value in settings.items()]
    path = Path(folder) / "provenance.toml"
    path.write_text("[[watermark]]\n" + "\n".join(lines) + "\n")
    return path


def write(path, content):
    path = Path(path)
    path.parent.mkdir(parents=True, exist_ok=True)
    path.write_bytes(content if isinstance(content, bytes) else content.encode())
    return path


def run(*words, **options):
    """A real process, through the installed console scripts."""
    return subprocess.run(list(map(str, words)), capture_output=True, text=True, **options)


def by_name(report):
    names = [function["name"] for function in report["functions"]]
    assert len(names) == len(set(names))
    return dict(zip(names, report["functions"], strict=True))


class GitRepository:
    def __init__(self, folder, *options):
        self.folder = Path(folder)
        self.folder.mkdir(exist_ok=True)
        self.git("init", "--initial-branch=main", *options)

    def git(self, *words, check=True):
        result = run("git", *words, cwd=self.folder, errors="replace")
        assert not check or result.returncode == 0, result.stderr
        return result.stdout.strip()

    def stage(self, files):
        """None deletes a file."""
        for name, content in files.items():
            if content is None:
                (self.folder / name).unlink()
            else:
                write(self.folder / name, content)
        self.git("add", "--all")

    def commit(self, files, *options):
        self.stage(files)
        self.git("commit", "--allow-empty", "--message=Change", *options)
        return self.git("rev-parse", "HEAD")
