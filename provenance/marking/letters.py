"""The `letters` rule: among nearly equal words, take the one whose first letter the key prefers.

It is all table look-ups, so a step never waits for the device.
"""

from typing import NamedTuple

import torch
from torch import Tensor

from provenance.marking import zones
from provenance.marking.letter_values import (
    CONTEXT_BITS,
    LETTER_BITS,
    LETTERS,
    LINE_ENDS,
    context_after,
    key_table,
    rows_of,
)
from provenance.marking.prompts import Prompts
from provenance.marking.rule import WINDOW
from provenance.marking.token_texts import TokenTexts, Word, word_of

_CANDIDATES = 32
_RUN_TOKENS = 48
"""Enough to hold a context's letters, in all but tables of numbers."""
_ENDS_LINE, _OPENS_COMMENT = 1, 2
_TOKENS_AT_ONCE = 8192
_RUN_BITS = 44
_RUN_MIXER = 0x5851F42D4C957F2D
_NO_WORD = Word("", 0)


class Candidates(NamedTuple):
    """[rows, candidates], likeliest first."""

    ids: Tensor
    logits: Tensor
    gaps: Tensor
    letters: Tensor
    is_rival: Tensor
    contexts: Tensor
    """[rows]"""


class LettersRule:
    def __init__(
        self,
        key: bytes,
        margin: float,
        comment_margin: float,
        tokens: TokenTexts,
        slots: int,
        device: torch.device,
    ) -> None:
        def table(values: object) -> Tensor:
            return torch.tensor(values, device=device)

        self._multiplier, values = key_table(key)
        unsigned = torch.frombuffer(bytearray(values), dtype=torch.uint16)
        self._values = unsigned.int().view(-1, LETTERS).to(device)

        texts, self._nothing = [*tokens.texts, ""], len(tokens.texts)
        self._prompts = Prompts(tokens.markers, self._nothing, slots, device)
        # Twice for each token: as it is, and after a backslash.
        spelled = [before + text for text in texts for before in ("", "\\")]
        packed = list(map(context_after, spelled))
        self._packed = table(packed)
        self._bits = table([-(-it.bit_length() // LETTER_BITS) * LETTER_BITS for it in packed])
        self._events = table(list(map(_event, spelled)))
        self._places = 4 * torch.arange(WINDOW - 1, device=device)
        self._escapes = table([int(text.endswith("\\")) for text in texts])

        words = [word_of(text) or _NO_WORD for text in texts]
        leads = {lead: n for n, lead in enumerate(dict.fromkeys(it.lead for it in words))}
        self._letters = table([word.letter for word in words])
        self._leads = table([leads[word.lead] if word.letter else -1 for word in words])

        restart = (zones.START,) * len(zones.ZONES)
        moves = [
            restart if id in tokens.markers else zones.moves(it) for id, it in enumerate(texts)
        ]
        distinct = {move: number for number, move in enumerate(dict.fromkeys(moves))}
        self._moves, self._move_of = table(list(distinct)), table([distinct[it] for it in moves])
        by_zone = {zones.Zone.CODE: margin, zones.Zone.PROSE: comment_margin}
        margins = [by_zone.get(zone, -1.0) for zone in zones.ZONES]
        by_lead = [[margins[state] for state in zones.moves(lead)] for lead in leads]
        self._margins = table([*by_lead, [-1.0] * len(margins)])  # The last is for lead -1.

        self._runs_by_slot = {-1: table([-1])}  # So that there is always one to search.
        self._runs: Tensor | None = None

    def admit(self, slot: int, prompt: Tensor) -> None:
        # A server may stand for an image's patches with ids that are no token's.
        prompt = prompt.masked_fill((prompt < 0) | (prompt > self._nothing), self._nothing)
        self._prompts.admit(slot, prompt)
        tokens = torch.nn.functional.pad(prompt.long(), (_RUN_TOKENS + 1, 1), value=self._nothing)
        windows = self._spellings(tokens).unfold(0, _RUN_TOKENS + 1, 1).split(_TOKENS_AT_ONCE)
        runs = [self._runs_of(slot, it[:, :-1], self._letters[it[:, -1] // 2]) for it in windows]
        self._runs_by_slot[slot], self._runs = torch.cat(runs).sort().values, None

    def rivals(self, logits: Tensor, slots: Tensor, recent: Tensor, written: Tensor) -> Candidates:
        windows = self._prompts.windows(slots, recent, written)
        spellings = self._spellings(windows)
        top, ids = logits.topk(min(_CANDIDATES, logits.shape[1]))
        leads, letters = self._leads[ids], self._letters[ids]
        margins = self._margins[leads[:, 0], self._states(windows)]
        margins.masked_fill_(self._is_copying(slots, spellings, letters[:, 0]), -1)
        gaps = (top - top[:, :1]).float()
        is_rival = (leads == leads[:, :1]) & (gaps >= -margins[:, None])
        return Candidates(ids, top, gaps, letters, is_rival, self._contexts(spellings))

    def apply(self, logits: Tensor, slots: Tensor, recent: Tensor, written: Tensor) -> Tensor:
        ids, top, gaps, letters, is_rival, contexts = self.rivals(logits, slots, recent, written)
        values = self._values[rows_of(contexts, self._multiplier)[:, None], letters - 1]
        values.masked_fill_(~is_rival, -1)
        is_winner = is_rival & (values == values.amax(dim=1, keepdim=True))

        # The winners take over the other rivals' probability, and at least the first place.
        of_rivals, of_winners = (gaps.masked_fill(~it, -torch.inf) for it in (is_rival, is_winner))
        lift = torch.maximum(
            of_rivals.logsumexp(1) - of_winners.logsumexp(1), -of_winners.amax(dim=1)
        )
        marked = (top[:, :1] + (of_winners + lift[:, None])).to(logits.dtype)
        return logits.scatter_(1, ids, torch.where(is_rival, marked, top))

    def _spellings(self, tokens: Tensor) -> Tensor:
        """For all but the first token: its place in the tables that have each token twice."""
        return torch.add(self._escapes[tokens[..., :-1]], tokens[..., 1:], alpha=2)

    def _contexts(self, spellings: Tensor) -> Tensor:
        """[rows]: as `context_after` gives them, by leaving out the comments that have ended."""
        events = self._events[spellings]
        latest = ((self._places + events) * (events > 0)).cummax(dim=1).values
        last_end = (self._places * (events & _ENDS_LINE)).amax(dim=1, keepdim=True)
        has_ended = (latest & _OPENS_COMMENT).bool() & (self._places < last_end)
        return self._last_letters(spellings.masked_fill(has_ended, 2 * self._nothing))

    def _last_letters(self, spellings: Tensor) -> Tensor:
        ends = self._bits[spellings].cumsum(dim=1)
        later = (ends[:, -1:] - ends).clamp_(max=CONTEXT_BITS)
        return (self._packed[spellings] << later).sum(dim=1) & 2**CONTEXT_BITS - 1

    def _states(self, windows: Tensor) -> Tensor:
        """[rows]: the state of `zones` after each window. Neighbours' moves are joined in pairs."""
        moves = self._moves[self._move_of[windows]]
        while moves.shape[1] > 1:
            moves = moves[:, 1::2].gather(2, moves[:, ::2])
        return moves[:, 0, zones.START]

    def _is_copying(self, slots: Tensor, spellings: Tensor, letters: Tensor) -> Tensor:
        """[rows]: whether the request's prompt has the last letters, followed by this one."""
        if self._runs is None:
            self._runs = torch.cat([runs for _, runs in sorted(self._runs_by_slot.items())])
        runs = self._runs_of(slots, spellings[:, -_RUN_TOKENS:], letters)
        places = torch.searchsorted(self._runs, runs).clamp_(max=len(self._runs) - 1)
        return self._runs[places] == runs

    def _runs_of(self, slots: Tensor | int, spellings: Tensor, letters: Tensor) -> Tensor:
        """Labels that sort by slot. Being of letters, they find an indented or escaped copy."""
        mixed = (self._last_letters(spellings) * 29 + letters) * _RUN_MIXER >> 64 - _RUN_BITS
        return (mixed & 2**_RUN_BITS - 1) + slots * 2**_RUN_BITS


def _event(text: str) -> int:
    end = max(map(text.rfind, LINE_ENDS))
    return _ENDS_LINE * (end >= 0) + _OPENS_COMMENT * (text.rfind("#") > end)
