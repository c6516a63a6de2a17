"""The scorer that asks a server. It sends token ids, and never sees a key."""

import functools
import re
from collections.abc import Iterator, Sequence
from contextlib import suppress

import numpy as np

from provenance.config.endpoint import Endpoint
from provenance.errors import ProvenanceError
from provenance.evidence import RequestContext
from provenance.flow import Threads, in_order
from provenance.identity import code_digest
from provenance.models.batches import WINDOW, Predicted, Window, by_text, covers, windows
from provenance.models.files import ModelFiles
from provenance.models.tokenizer import load_tokenizer, opening_tokens
from provenance.remote.connection import AT_ONCE, RefusedError
from provenance.remote.requests import Row, ask_sglang, ask_vllm
from provenance.remote.served import Served, connect, served_model
from provenance.schemes.arrays import HOST
from provenance.schemes.scheme import Prediction
from provenance.scoring.passage import TokenIds

_MOST_CANDIDATES = 20
"""vLLM's own limit. No p-value needs more."""
_LIMIT = re.compile(r"max allowed: (\d+)")
_TIMEOUT_SECONDS = 60
_SHORTEST_CONTEXT = 16
_LOWEST = -100.0
_PROBE = "def total_price(items):\n    return sum(item.price * 2 for item in items)"


class RemoteScorer:
    arrays = HOST

    def __init__(self, endpoint: Endpoint, served: Served, files: ModelFiles) -> None:
        self._endpoint, self._served, self._files = endpoint, served, files
        self._connection = connect(endpoint, _TIMEOUT_SECONDS)
        self._room = min(WINDOW, (served.context or 2 * WINDOW) - 2)  # It also writes a token.
        if self._room < _SHORTEST_CONTEXT:
            raise self._unusable(f"its context holds only {served.context} tokens")

    @property
    def identity(self) -> object:
        code, tokenizer = code_digest("remote", "models"), self._files.identity(weights=False)
        return code, self._connection.url, self._served, tokenizer, self.most_candidates

    @functools.cached_property
    def most_candidates(self) -> int:
        """A trial shows the server's limit, and that it reads our token ids as we do."""
        ids = load_tokenizer(self._files).encode(_PROBE, add_special_tokens=False).ids
        with suppress(RefusedError, KeyError, TypeError):  # A gateway may lack this route.
            body = {"model": self._served.id, "prompt": _PROBE, "add_special_tokens": False}
            if self._connection.call("tokenize", body)["tokens"] != ids:
                raise self._unusable(f"its model has another tokenizer than {self._files.name}")
        try:
            return min(len(self._rows(ids[:4], 1, _MOST_CANDIDATES)[0][1]), _MOST_CANDIDATES)
        except ProvenanceError as error:
            if (limit := _LIMIT.search(str(error))) and int(limit[1]) > 1:
                return int(limit[1])
            raise

    def predict(
        self, texts: Sequence[TokenIds], candidates: int, request: RequestContext
    ) -> Iterator[dict[int, Prediction]]:
        if served_model(self._endpoint) != self._served:
            raise self._unusable("it has changed to another model. Start again")
        request.device(self._connection.url)
        lead = opening_tokens(self._files)
        cut = [it for pair in enumerate(texts) for it in windows(*pair, self._room, lead)]
        work = functools.partial(self._run, min(candidates, self.most_candidates))
        answers = in_order(Threads(), work, covers(cut), AT_ONCE, request.checkpoint)
        return by_text(cut, answers)

    def _run(self, candidates: int, group: list[Window]) -> Predicted:
        """The last window begins with each of the others, so one request serves them all."""
        ids, first = group[-1].ids, min(len(it.ids) - it.scored for it in group)
        rows = self._rows(ids, len(ids) - first, candidates)
        try:
            whole = _prediction(ids[first:], rows, candidates)
        except (ValueError, TypeError, OverflowError) as error:
            raise self._unusable("its log-probabilities are too few, or not numbers") from error
        ends = (len(it.ids) - first for it in group)
        return [
            (it, whole.rows(slice(end - it.scored, end)))
            for it, end in zip(group, ends, strict=True)
        ]

    def _rows(self, ids: list[int], last: int, top: int) -> list[Row]:
        ask = ask_sglang if self._served.is_sglang else ask_vllm
        try:
            return list(ask(self._connection, self._served.id, ids, last, top))
        except RefusedError as error:
            raise self._unusable(str(error)) from error
        except (LookupError, TypeError, AttributeError, ValueError) as error:
            cause = "its reply lacks the text's log-probabilities, which only vLLM and SGLang give"
            raise self._unusable(cause) from error

    def _unusable(self, cause: str) -> ProvenanceError:
        return ProvenanceError(f"{self._endpoint.url} cannot score: {cause}.")


def _prediction(tokens: list[int], rows: list[Row], candidates: int) -> Prediction:
    ids, logs = [], []
    for token, (own, likeliest) in zip(tokens, rows, strict=True):
        likeliest.pop(token, None)
        others = sorted(likeliest, key=likeliest.__getitem__, reverse=True)[: candidates - 1]
        ids.append([token, *others])
        logs.append([own, *map(likeliest.__getitem__, others)])
    shape = len(tokens), candidates
    found = np.array(logs, dtype=np.float32).reshape(shape).clip(min=_LOWEST)
    if not (found < 0.01).all():
        raise ValueError("not log-probabilities")
    return Prediction(np.array(ids, dtype=np.int64).reshape(shape).clip(min=0), found)
