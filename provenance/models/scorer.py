"""Running the model over passages."""

import copy
import threading
from collections import deque
from collections.abc import Callable, Iterator, Sequence
from concurrent.futures import Future, ThreadPoolExecutor

import numpy as np
import torch
import transformers

from provenance.errors import ProvenanceError
from provenance.models.batches import Window, take_batch, windows
from provenance.models.files import ModelFiles
from provenance.models.loading import load_model
from provenance.models.output_layer import OutputLayer
from provenance.models.recent import RecentWindows
from provenance.models.tokenizer import load_tokenizer
from provenance.schemes.scheme import Candidates
from provenance.scoring.passage import GENERIC_PROMPT, Passage

_WINDOW = 1024
_MOST_WORKERS = 4
_THREADS = torch.get_num_threads()
_worker = threading.local()

Predictions = list[tuple[Window, Candidates]]


class Scorer:
    def __init__(self, model: transformers.PreTrainedModel, prompt: list[int]) -> None:
        self._model = model
        self._output = OutputLayer(model)
        self._recent = RecentWindows()
        config = model.config.get_text_config()
        self._room = min(_WINDOW, getattr(config, "max_position_embeddings", _WINDOW)) - len(prompt)
        on_cpu = model.device.type == "cpu"
        self._workers = min(_THREADS, _MOST_WORKERS) if on_cpu else 1
        self.batch_tokens = 768 if on_cpu else 16384
        self._prompt_state = self._read_prompt(prompt)
        self._unshared_prompt = prompt if self._prompt_state is None else []
        for module in model.modules():
            if isinstance(module, transformers.modeling_layers.GradientCheckpointingLayer):
                module.register_forward_pre_hook(_pass_checkpoint)

    @property
    def device(self) -> str:
        return str(self._model.device)

    def predict(
        self, passages: Sequence[Passage], checkpoint: Callable[[], object] = lambda: None
    ) -> Iterator[tuple[Window, Candidates]]:
        """The candidates for each window of each passage, as soon as they are ready.

        `checkpoint` is called before each layer, so urgent work need not wait for a whole batch.
        """
        waiting = [part for pair in enumerate(passages) for part in windows(*pair, self._room)]
        waiting.sort(key=lambda window: len(window.ids))
        # Cores do more on a batch each than on one together, unless there is little to do.
        is_bulk = sum(len(window.ids) for window in waiting) > self._workers * self.batch_tokens
        workers = self._workers if is_bulk else 1
        pool = ThreadPoolExecutor(
            workers, initializer=_start_worker, initargs=(_THREADS // workers, checkpoint)
        )
        running: deque[Future[Predictions]] = deque()
        try:
            while waiting or running:
                while waiting and len(running) < 2 * workers:
                    batch = take_batch(waiting, self.batch_tokens)
                    running.append(pool.submit(self._run_within_memory, batch))
                yield from running.popleft().result()
        finally:
            pool.shutdown(cancel_futures=True)
            torch.set_num_threads(_THREADS)

    def _run_within_memory(self, batch: list[Window]) -> Predictions:
        try:
            return self._run_alone(batch[0]) if len(batch) == 1 else self._run(batch)
        except (RuntimeError, MemoryError) as error:
            if not _is_out_of_memory(error):
                raise
        # Outside the handler, whose traceback keeps the failed batch's tensors alive.
        if len(batch) == 1:
            raise ProvenanceError(
                f"{self.device} ran out of memory. Free some, or choose a smaller scorer."
            )
        half = len(batch) // 2
        self.batch_tokens = min(self.batch_tokens, half * len(batch[-1].ids))
        self._output.logits_at_once = max(self._output.logits_at_once // 2, 2**22)
        return self._run_within_memory(batch[:half]) + self._run_within_memory(batch[half:])

    @torch.inference_mode()
    def _run_alone(self, window: Window) -> Predictions:
        head = self._recent.head_of(window)
        state = head.state if head else self._state_after_prompt(1)
        [(_, candidates)] = self._run([head.rest if head else window], state)
        if head:
            candidates = head.candidates.followed_by(candidates)
        if state is not None:
            self._recent.keep(window, state, candidates)
        return [(window, candidates)]

    @torch.inference_mode()
    def _run(
        self, batch: list[Window], state: transformers.DynamicCache | None = None
    ) -> Predictions:
        """`state` holds what precedes the windows, by default the prompt, and is extended."""
        _pass_checkpoint()
        # Padding goes on the right, where a causal model cannot see it.
        rows = [self._unshared_prompt + window.ids for window in batch]
        ids = np.zeros((len(rows), max(map(len, rows))), dtype=np.int64)
        is_scored = np.zeros(ids.shape, dtype=np.bool_)
        for number, (window, row) in enumerate(zip(batch, rows, strict=True)):
            ids[number, : len(row)] = row
            is_scored[number, len(row) - window.scored : len(row)] = True

        # A token that only the assistant's tokenizer has cannot be embedded.
        known = torch.from_numpy(ids).to(self._model.device).clamp(max=self._output.width - 1)
        scored = torch.from_numpy(is_scored[:, 1:]).to(known.device)
        state = self._state_after_prompt(len(batch)) if state is None else state
        options = {"use_cache": False} if state is None else {"use_cache": True, "cache": state}
        hidden = self._model.base_model(input_ids=known[:, :-1], **options)[0][scored]
        rivals, log_probabilities = self._output.candidates(hidden, known[:, 1:][scored])
        if log_probabilities.isnan().any():
            raise ProvenanceError(
                'the scorer gave results that are not numbers. Set dtype = "float32"; '
                "if that does not help, its weights are damaged."
            )
        cuts = np.cumsum([window.scored for window in batch])[:-1]
        all_ids = np.split(np.column_stack([ids[is_scored], rivals.cpu().numpy()]), cuts)
        parts = map(Candidates, all_ids, np.split(log_probabilities.cpu().numpy(), cuts))
        return list(zip(batch, parts, strict=True))

    def _state_after_prompt(self, rows: int) -> transformers.DynamicCache | None:
        state = copy.deepcopy(self._prompt_state)
        if state is not None:
            state.batch_repeat_interleave(rows)
        return state

    @torch.inference_mode()
    def _read_prompt(self, prompt: list[int]) -> transformers.DynamicCache | None:
        """The state after the prompt, for all batches to share, if the model's can be shared.

        Also proves that our output layer gives this model's own logits.
        """
        ids = torch.tensor([prompt], device=self._model.device)
        output = self._model(input_ids=ids, use_cache=True)
        expected = output.logits[0].float()
        ours = self._output.logits(self._model.base_model(input_ids=ids, use_cache=False)[0][0])
        if (ours - expected).abs().max() > expected.abs().max() / 20:
            raise ProvenanceError(
                f"{type(self._model).__name__} has an output layer that is not supported. "
                'Choose another scorer, or set scorer = "none".'
            )
        state = output.get("cache")
        if type(state) is not transformers.DynamicCache:
            return None
        is_plain = all(type(layer) is transformers.DynamicLayer for layer in state.layers)
        return state if is_plain else None


def load_scorer(files: ModelFiles, device: str, dtype: str) -> Scorer:
    prompt = load_tokenizer(files).encode(GENERIC_PROMPT).ids
    return Scorer(load_model(files, device, dtype), prompt)


def _start_worker(threads: int, checkpoint: Callable[[], object]) -> None:
    torch.get_num_threads()  # Or torch later resets this thread to the last count set anywhere.
    torch.set_num_threads(threads)
    _worker.checkpoint = checkpoint


def _pass_checkpoint(*_: object) -> None:
    if checkpoint := getattr(_worker, "checkpoint", None):
        checkpoint()


def _is_out_of_memory(error: Exception) -> bool:
    # Only CUDA has an exception class for it.
    phrases = ("out of memory", "can't allocate memory", "bad_alloc")
    return isinstance(error, MemoryError) or any(phrase in str(error) for phrase in phrases)
