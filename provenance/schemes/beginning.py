"""Where an answer's code begins, for marks that count tokens from there."""

from provenance.schemes.scheme import Spell

_FENCE = "```"


class Beginning:
    """A file keeps no chat, so the count starts afresh below a code fence.

    It always ends up at a line that is not blank, which is where the tests look for it.
    """

    def __init__(self, prompt: list[int], spell: Spell) -> None:
        self._spell, self._start = spell, 0
        self._text = "" if prompt and "\n" in spell(prompt[-1]) else _FENCE

    def since(self, written: list[int]) -> list[int]:
        """The tokens from the beginning on. Call it once at each step."""
        if written:
            self._text += (last := self._spell(written[-1]))
            if "\n" in last and (self._text.isspace() or _FENCE in self._text):
                self._start, self._text = len(written), ""
        return written[self._start :]
