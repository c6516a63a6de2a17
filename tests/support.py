"""Samples and helpers that several test files use."""

import json
import random
import re
import subprocess
import textwrap
from importlib import resources
from pathlib import Path

import numpy as np

from provenance.analysis.watermark import Watermark
from provenance.config.keys import DEMO_KEY
from provenance.config.settings import Profile
from provenance.models.files import find_model
from provenance.models.tokenizer import load_tokenizer

MODEL = "HuggingFaceTB/SmolLM2-135M-Instruct"
KEY = DEMO_KEY


def scheme(generator, key=KEY, **settings):
    """On the CPU stream, unless the settings say otherwise."""
    profile = Profile(generator, MODEL, scorer="none", **{"rng": "cpu"} | settings)
    [built] = Watermark(profile, str(key)).schemes
    return built


def _shipped(name):
    return (resources.files("provenance.demo") / "files" / f"{name}.txt").read_text("utf-8")


def _all_green(name, seed):
    """A function marked under KEY so strongly that the tokenizer alone finds it."""
    tokenizer = load_tokenizer(find_model(MODEL, weights=False))
    lists, chance = scheme("kgw").lists, random.Random(seed)
    words = [id for id in range(300, 4000) if re.fullmatch(r" [a-z]{3,7}", tokenizer.decode([id]))]
    lines = [f"def {name}(items):"]
    for _ in range(8):
        ids = tokenizer.encode(" #").ids
        while len(ids) < 11:
            word = chance.choice(words)
            ids += [word] * int(lists.colours(np.array([ids[-1:]]), np.array([[word]]))[0, 0])
        lines.append("   " + tokenizer.decode(ids))
    return "\n".join(lines) + "\n    return items\n"


MARKED = _all_green("apply_discount", seed=1)
OTHER_MARKED = _all_green("restock_report", seed=2)
GENERATED = _shipped("marked_receipt")
"""`format_receipt`, as a real model wrote it under KEY at temperature 0.5."""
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
