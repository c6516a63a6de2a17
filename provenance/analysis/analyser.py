"""Spans in, evidence out."""

from collections import defaultdict
from collections.abc import Callable, Iterable, Iterator, Sequence
from dataclasses import astuple
from typing import TYPE_CHECKING

from provenance.analysis.addresses import address, setup_digest
from provenance.analysis.watermark import Watermark
from provenance.cache import Cache
from provenance.evidence import Evidence, TokenEvidence
from provenance.models.files import ModelFiles
from provenance.scoring.passage import Passage, tokenize
from provenance.scoring.tally import Outcome, Tally, plain_outcome
from provenance.source.spans import Span

if TYPE_CHECKING:
    from provenance.models.scorer import Scorer

FEWEST_TOKENS = 16
_CHARACTERS_AT_ONCE = 2**18

Progress = Callable[[int], object]
"""Told how many more characters of source are done."""

_Result = tuple[Evidence, list[TokenEvidence]]


class Analyser:
    """Loads a model only when a span needs one that the cache cannot answer."""

    def __init__(
        self,
        watermarks: Sequence[Watermark],
        cache: Cache,
        device: str = "auto",
        dtype: str = "auto",
    ) -> None:
        self._watermarks = watermarks
        self._cache = cache
        self._device, self._dtype = device, dtype
        self._setup = setup_digest(watermarks, device, dtype)
        self._scorers: dict[ModelFiles, Scorer] = {}

    def measure(
        self, spans: Iterable[Span], progress: Progress = lambda _: None
    ) -> Iterator[Evidence]:
        """The evidence for each span, in order. Memory does not grow with their number."""
        for chunk in _chunks(spans):
            addresses = [address(self._setup, span) for span in chunk]
            known = {at: Evidence(*row) for at, row in self._cache.get(addresses).items()}
            new = {at: span for at, span in zip(addresses, chunk, strict=True) if at not in known}
            progress(_characters(chunk) - _characters(new.values()))
            new_addresses = list(new)
            for index, (evidence, _) in self._score(list(new.values()), progress):
                known[new_addresses[index]] = evidence
                self._cache.put({new_addresses[index]: astuple(evidence)})
            yield from (known[at] for at in addresses)

    def explain(self, span: Span) -> _Result:
        """Never cached: evidence by token gives keyed values away."""
        [(_, result)] = self._score([span], lambda _: None)
        return result

    def _score(self, spans: list[Span], progress: Progress) -> Iterator[tuple[int, _Result]]:
        """Each span's result under its best watermark, as soon as all have been tried."""
        tried: defaultdict[int, list[_Result]] = defaultdict(list)
        for watermark in self._watermarks if spans else ():
            passages = [tokenize(span, watermark.tokenizer) for span in spans]
            for index, outcomes in self._outcomes(watermark, passages):
                tried[index].append(self._result(watermark, passages[index], outcomes))
                if len(tried[index]) == len(self._watermarks):
                    progress(len(spans[index].text))
                    best = min(tried.pop(index), key=lambda r: (r[0].p_value, r[0].least_p))
                    yield index, best

    def _result(self, watermark: Watermark, passage: Passage, outcomes: list[Outcome]) -> _Result:
        name, tokens = watermark.profile.name, len(passage.tokens)
        if not outcomes:
            return Evidence(1.0, 0.0, tokens, name, 1.0), []
        best = min(outcomes, key=lambda outcome: outcome.p_value)
        tries = len(self._watermarks) * len(outcomes)
        p_value, least_p = min(1.0, best.p_value * tries), min(1.0, best.least_p * tries)
        by_token = list(map(TokenEvidence, passage.starts, best.evidence.tolist()))
        return Evidence(p_value, best.score, tokens, name, least_p), by_token

    def _outcomes(
        self, watermark: Watermark, passages: list[Passage]
    ) -> Iterator[tuple[int, list[Outcome]]]:
        """For each passage, an outcome for each random stream; none if it is too short."""
        for_model = []
        for index, passage in enumerate(passages):
            if len(passage.tokens) < FEWEST_TOKENS:
                yield index, []
            elif watermark.scorer_files is None:
                yield index, [plain_outcome(scheme, passage) for scheme in watermark.schemes]
            else:
                for_model.append(index)
        if not for_model or watermark.scorer_files is None:
            return

        schemes, scorer = watermark.schemes, self._scorer(watermark.scorer_files)
        tallies: dict[int, list[Tally]] = {}
        unscored = {index: len(passages[index].tokens) for index in for_model}
        for window, candidates in scorer.predict([passages[index] for index in for_model]):
            index = for_model[window.passage]
            if index not in tallies:
                tallies[index] = [Tally(scheme, passages[index]) for scheme in schemes]
            for tally in tallies[index]:
                tally.add(window.offset, candidates)
            unscored[index] -= window.scored
            if not unscored[index]:
                yield index, [tally.outcome() for tally in tallies.pop(index)]

    def _scorer(self, files: ModelFiles) -> "Scorer":
        if files not in self._scorers:
            from provenance.models.scorer import load_scorer

            self._scorers[files] = load_scorer(files, self._device, self._dtype)
        return self._scorers[files]


def _characters(spans: Iterable[Span]) -> int:
    return sum(len(span.text) for span in spans)


def _chunks(spans: Iterable[Span]) -> Iterator[list[Span]]:
    chunk: list[Span] = []
    characters = 0
    for span in spans:
        chunk.append(span)
        characters += len(span.text)
        if characters >= _CHARACTERS_AT_ONCE:
            yield chunk
            chunk, characters = [], 0
    yield chunk
