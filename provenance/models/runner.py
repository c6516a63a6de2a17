"""Running a model over texts, in batches."""

import functools
import threading
from collections import deque
from collections.abc import Callable, Generator, Iterator, Sequence
from concurrent.futures import Future, ThreadPoolExecutor
from contextlib import AbstractContextManager, closing, contextmanager
from queue import SimpleQueue

import numpy as np
import torch
import transformers

from provenance import process
from provenance.errors import ProvenanceError
from provenance.models import loading
from provenance.models.batches import (
    WINDOW,
    Predicted,
    Window,
    by_text,
    even_batches,
    take_batch,
    windows,
)
from provenance.models.files import ModelFiles
from provenance.models.loading import choose_devices, exclusive, load_model
from provenance.models.output_layer import OutputLayer
from provenance.models.packing import Pack, enable_packing
from provenance.models.tokenizer import opening_tokens
from provenance.schemes.arrays import HOST, Device
from provenance.schemes.scheme import Prediction
from provenance.schemes.streams import Ids
from provenance.scoring.passage import TokenIds

_MOST_WORKERS = 4
_MOST_SLOTS_KEPT = 2048
_BREADTH_OF_A_CARD = 64
_BATCH_TOKENS = {"cpu": 768, "mps": 2048, "cuda": 16384}
_worker = threading.local()
_counting = threading.Lock()
_counts: list[int] = []


class ModelRunner:
    """One copy of a model on each device."""

    def __init__(self, *models: transformers.PreTrainedModel, lead: Sequence[int] = ()) -> None:
        """Every window begins with the tokens of `lead`."""
        self._lead = list(lead)
        with exclusive(models[0].device):
            self._copies = [_Copy(model) for model in models]
        self.device = ", ".join(str(model.device) for model in models)
        self._on_cpu = models[0].device.type == "cpu"
        self.batch_tokens = _BATCH_TOKENS[models[0].device.type]
        # Not on MPS, which lacks the doubles that keyed values need.
        self.arrays = arrays_on(models[0].device) if models[0].device.type == "cuda" else HOST

    def predict(
        self,
        texts: Sequence[TokenIds],
        candidates: int,
        checkpoint: Callable[[], object] = lambda: None,
    ) -> Iterator[dict[int, Prediction]]:
        """By index, for the texts that each batch completes.

        `checkpoint` is called before each layer, so urgent work need not wait for a whole batch.
        """
        first = self._copies[0]
        cut = (windows(*pair, first.room, self._lead) for pair in enumerate(texts))
        waiting = [window for parts in cut for window in parts]
        waiting.sort(key=lambda window: window.ids if first.is_packed else len(window.ids))
        with (
            _threads() as threads,
            closing(self._in_batches(waiting[:], threads, checkpoint, candidates)) as batches,
        ):
            yield from by_text(waiting, batches)

    def _in_batches(
        self, waiting: list[Window], threads: int, checkpoint: Callable[[], object], candidates: int
    ) -> Generator[Predicted]:
        first = self._copies[0]
        # Cores do more on a batch each than on one together.
        cores = min(threads, _MOST_WORKERS, len(waiting)) if self._on_cpu else 1
        workers = max(cores, 1) * len(self._copies)
        copies: SimpleQueue[_Copy] = SimpleQueue()
        for copy in self._copies * workers:
            copies.put(copy)
        pool = ThreadPoolExecutor(
            workers,
            initializer=_start_worker,
            initargs=(max(threads // workers, 1), checkpoint, copies),
        )
        is_alone = len(waiting) == 1
        sizes = even_batches(waiting, self.batch_tokens, workers, first.is_packed)
        running: deque[Future[Predicted]] = deque()
        try:
            while waiting or running:
                while waiting and len(running) < 2 * workers:
                    tokens = min(next(sizes), self.batch_tokens + self.batch_tokens // 2)
                    batch = take_batch(waiting, tokens, first.is_packed)
                    running.append(pool.submit(self._run, batch, candidates, is_alone))
                yield running.popleft().result()
        finally:
            pool.shutdown(cancel_futures=True)

    def _run(self, batch: list[Window], candidates: int, is_alone: bool = False) -> Predicted:
        copy: _Copy = _worker.copy
        _pass_checkpoint()
        try:
            with copy.turn():
                return copy.run(batch, candidates, is_alone)
        except (RuntimeError, MemoryError) as error:
            if not _is_out_of_memory(error):
                raise
        # Outside the handler, whose traceback keeps the failed batch's tensors alive.
        if len(batch) == 1:
            raise ProvenanceError(
                f"{self.device} ran out of memory. Free some, or choose a smaller scorer."
            )
        half = len(batch) // 2
        self.batch_tokens = min(self.batch_tokens, sum(len(window.ids) for window in batch[:half]))
        copy.output.rows_at_once = max(copy.output.rows_at_once // 2, 16)
        return self._run(batch[:half], candidates) + self._run(batch[half:], candidates)


class _Copy:
    @torch.inference_mode()
    def __init__(self, model: transformers.PreTrainedModel) -> None:
        self._model = model
        self.output = OutputLayer(model)
        config = model.config.get_text_config()
        self.room = min(WINDOW, getattr(config, "max_position_embeddings", WINDOW))
        self.is_packed = enable_packing(model, self.room)
        self._recent: Pack | None = None
        self._stream = None
        if model.device.type == "cuda":
            # So that the last batch's likelihoods need not queue behind this one's layers.
            self._stream = torch.cuda.Stream(model.device)
            if process.is_ours():
                torch.backends.cuda.enable_cudnn_sdp(False)  # It compiles a plan for each shape.
        # A pass that has the device to itself must not wait there for one that needs it.
        may_pause = model.device.type not in loading.ONE_THREAD_ONLY
        for module in model.modules() if may_pause else ():
            if isinstance(module, transformers.modeling_layers.GradientCheckpointingLayer):
                module.register_forward_pre_hook(_pass_checkpoint)

    def turn(self) -> AbstractContextManager[object]:
        return torch.cuda.stream(self._stream) if self._stream else exclusive(self._model.device)

    @torch.inference_mode()
    def run(self, batch: list[Window], candidates: int, is_alone: bool) -> Predicted:
        last, device = self.output.width - 1, self._model.device
        # A token that only the assistant's tokenizer has cannot be embedded.
        rows = [[min(id, last) for id in window.ids[:-1]] for window in batch]
        hidden, slots = self._packed(rows, is_alone) if self.is_packed else self._padded(rows)
        actual = np.concatenate([window.ids[-window.scored :] for window in batch])
        scored = [row[-window.scored :] for row, window in zip(slots, batch, strict=True)]
        others, log_probabilities = self.output.candidates(
            hidden[torch.from_numpy(np.concatenate(scored)).to(device)],
            torch.from_numpy(actual).to(device).clamp(max=last),
            candidates,
        )
        logs = log_probabilities.cpu().numpy()
        if np.isnan(logs).any():
            raise ProvenanceError(
                'the scorer gave results that are not numbers. Set dtype = "float32"; '
                "if that does not help, its weights are damaged."
            )
        cuts = np.cumsum([window.scored for window in batch])[:-1]
        ids = np.split(np.column_stack([actual, others.cpu().numpy()]), cuts)
        return list(zip(batch, map(Prediction, ids, np.split(logs, cuts)), strict=True))

    def _packed(self, rows: list[list[int]], is_alone: bool) -> tuple[torch.Tensor, list[Ids]]:
        """A window that runs alone is kept, so that an edit costs only the tokens after it."""
        recent = self._recent if is_alone else None
        pack = Pack(rows, recent if recent and recent.size < _MOST_SLOTS_KEPT else None, is_alone)
        hidden = pack.run(self._model)
        if is_alone:
            self._recent = pack
        return hidden, pack.slots

    def _padded(self, rows: list[list[int]]) -> tuple[torch.Tensor, list[Ids]]:
        ids = torch.nn.utils.rnn.pad_sequence(list(map(torch.tensor, rows)), batch_first=True)
        hidden = self._model.base_model(input_ids=ids.to(self._model.device), use_cache=False)[0]
        slots = [number * ids.shape[1] + np.arange(len(row)) for number, row in enumerate(rows)]
        return hidden.flatten(0, 1), slots


@functools.cache
def arrays_on(device: torch.device) -> Device:
    put = functools.partial(torch.tensor, device=device)
    return Device(put, _BREADTH_OF_A_CARD, (torch.OutOfMemoryError,))


def load_runner(files: ModelFiles, device: str, dtype: str) -> ModelRunner:
    models = (load_model(files, name, dtype) for name in choose_devices(device))
    return ModelRunner(*models, lead=opening_tokens(files))


@contextmanager
def _threads() -> Iterator[int]:
    """How many the program gave torch. Workers change that for all, so it is put back."""
    with _counting:
        threads = _counts[0] if _counts else torch.get_num_threads()
        _counts.append(threads)
    try:
        yield threads
    finally:
        with _counting:
            torch.set_num_threads(_counts.pop())


def _start_worker(
    threads: int, checkpoint: Callable[[], object], copies: SimpleQueue[_Copy]
) -> None:
    torch.get_num_threads()  # Or torch later resets this thread to the last count set anywhere.
    torch.set_num_threads(threads)
    _worker.checkpoint, _worker.copy = checkpoint, copies.get()


def _pass_checkpoint(*_: object) -> None:
    if checkpoint := getattr(_worker, "checkpoint", None):
        checkpoint()


def _is_out_of_memory(error: Exception) -> bool:
    # Only CUDA has an exception class for it.
    phrases = ("out of memory", "can't allocate memory", "bad_alloc")
    return isinstance(error, MemoryError) or any(phrase in str(error) for phrase in phrases)
