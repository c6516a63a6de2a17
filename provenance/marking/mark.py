"""A mark's key and settings, as the file that `provenance init` writes for a server holds them."""

import json
import os
from dataclasses import dataclass, field
from pathlib import Path
from typing import TYPE_CHECKING, Any

from provenance.errors import ProvenanceError
from provenance.marking.letter_values import parse_key

if TYPE_CHECKING:
    import torch

    from provenance.marking.rule import Rule

FILE_VARIABLE = "PROVENANCE_MARK_FILE"
VERSION = 1
SETTINGS = {
    "letters": {"margin", "comment_margin"},
    "kgw": {"gamma", "delta"},
    "sweet": {"gamma", "delta", "entropy_threshold"},
}


@dataclass(frozen=True)
class Mark:
    generator: str
    key: str = field(repr=False)
    settings: dict[str, float]

    def as_json(self) -> str:
        about = {"version": VERSION, "generator": self.generator, "key": self.key}
        return json.dumps(about | {"settings": self.settings}, indent=2) + "\n"

    def rule(self, tokenizer: Any, logits: int, slots: int, device: "torch.device") -> "Rule":
        """For a model with this many logits, and this many requests at once."""
        from provenance.marking.green import GreenRule
        from provenance.marking.letters import LettersRule
        from provenance.marking.token_texts import token_texts

        tokens, settings = token_texts(tokenizer, logits), self.settings
        if key := self.generator == "letters" and parse_key(self.key):
            margins = settings["margin"], settings["comment_margin"]
            return LettersRule(key, *margins, tokens, slots, device)
        size = int(settings.get("vocabulary_size", len(tokenizer.get_vocab())))
        strength = settings["gamma"], settings["delta"], settings.get("entropy_threshold")
        return GreenRule(int(self.key), *strength, size, tokens, slots, device)


def read_mark() -> Mark:
    """A server must not start without its key. No message here may quote the file."""
    advice = "Copy the file that `provenance init` writes for the server, and set"
    if not (path := os.environ.get(FILE_VARIABLE)):
        raise ProvenanceError(
            f"there is no key to mark with. {advice} {FILE_VARIABLE} to its path."
        )
    try:
        content = Path(path).read_bytes()
    except OSError as error:
        reason = f"cannot read the file that {FILE_VARIABLE} names: {error.strerror}."
        raise ProvenanceError(reason) from None
    if mark := _parsed(content):
        return mark
    raise ProvenanceError(
        f"{path} is not a mark's file of version {VERSION}. {advice} {FILE_VARIABLE} to its path."
    )


def _parsed(content: bytes) -> Mark | None:
    try:
        saved = json.loads(content)
        mark = Mark(saved["generator"], saved["key"], saved["settings"])
        has_key = parse_key(mark.key) if mark.generator == "letters" else mark.key.isdecimal()
        has_settings = mark.settings.keys() - {"vocabulary_size"} == SETTINGS[mark.generator]
        is_in_range = all(0 <= value < 2**32 for value in mark.settings.values())
        return (
            mark
            if saved["version"] == VERSION and has_key and has_settings and is_in_range
            else None
        )
    except (ValueError, KeyError, TypeError, AttributeError):
        return None
