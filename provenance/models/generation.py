"""Writing marked text with a local model."""

import itertools
from collections.abc import Callable, Iterator, Sequence

import numpy as np
import torch
import transformers

from provenance.errors import ProvenanceError
from provenance.models.files import ModelFiles
from provenance.models.loading import load_model
from provenance.schemes.sampling import Floats, softmax, temper_and_truncate
from provenance.schemes.scheme import Scheme


class Writer:
    def __init__(self, files: ModelFiles, device: str, dtype: str) -> None:
        self._model = load_model(files, device, dtype)
        self.tokenizer = transformers.AutoTokenizer.from_pretrained(
            files.folder, trust_remote_code=False
        )
        stops = self._model.generation_config.eos_token_id
        self._stops = {
            *(stops if isinstance(stops, list) else [stops]),
            self.tokenizer.eos_token_id,
        }

    def chat(self, turns: list[str]) -> str:
        """The prompt for an answer to turns that begin and end with the user's."""
        if not self.tokenizer.chat_template:
            raise ProvenanceError("this model is not for chat. Give it code to complete.")
        roles = itertools.cycle(("user", "assistant"))
        messages = [{"role": next(roles), "content": turn} for turn in turns]
        return str(
            self.tokenizer.apply_chat_template(messages, add_generation_prompt=True, tokenize=False)
        )

    def encode(self, prompt: str) -> list[int]:
        has_start = prompt.startswith(self.tokenizer.bos_token or "\0")
        return list(self.tokenizer.encode(prompt, add_special_tokens=not has_start))

    @torch.inference_mode()
    def write(
        self,
        prompts: Sequence[list[int]],
        scheme: Scheme,
        most: int,
        seeds: Sequence[int | None],
        is_done: Callable[[int, list[int]], bool],
    ) -> Iterator[tuple[int, list[int]]]:
        """Each prompt's index and tokens, as it ends. `is_done` hears of every new token."""
        longest, device = max(map(len, prompts)), self._model.device
        room = getattr(self._model.config.get_text_config(), "max_position_embeddings", None)
        if room and longest + most > room:
            raise ProvenanceError(
                f"the prompt and --max-tokens exceed the model's {room:,} tokens. Shorten either."
            )
        rows = {n: _Sampler(prompts[n], scheme, seed) for n, seed in enumerate(seeds)}
        ids = torch.tensor([[0] * (longest - len(it)) + it for it in prompts], device=device)
        gaps = torch.tensor([[longest - len(prompt)] for prompt in prompts], device=device)
        state = transformers.DynamicCache(config=self._model.config)
        for length in range(longest, longest + most):
            positions = torch.arange(length, device=device) - gaps
            logits = self._model(
                input_ids=ids,
                attention_mask=positions >= 0,
                position_ids=positions[:, -ids.shape[1] :].clamp(min=0),
                cache=state,
                logits_to_keep=1,
            ).logits[:, -1]
            going = []
            for place, (number, row) in enumerate(list(rows.items())):
                token = row.draw(logits[place].float().cpu().numpy())
                row.written += [token] * (token not in self._stops)
                if token in self._stops or is_done(number, row.written) or len(row.written) == most:
                    yield number, rows.pop(number).written
                else:
                    going.append(place)
            if not going:
                return
            if len(going) < len(gaps):
                state.batch_select_indices(torch.tensor(going, device=device))
                gaps = gaps[going]
            ids = torch.tensor([row.written[-1:] for row in rows.values()], device=device)


class _Sampler:
    def __init__(self, prompt: list[int], scheme: Scheme, seed: int | None) -> None:
        self._prompt, self._scheme = [0] * scheme.width + prompt, scheme
        self._random = np.random.default_rng(seed)
        self._seen: set[tuple[int, ...]] = set()
        self.written: list[int] = []

    def draw(self, logits: Floats) -> int:
        scheme = self._scheme
        context = (self._prompt + self.written)[-scheme.width :]
        is_fresh = scheme.preset.marks_repeats or tuple(context) not in self._seen
        self._seen.add(tuple(context))
        if is_fresh and (scheme.preset.sees_prompt or len(self.written) >= scheme.width):
            shares = softmax(scheme.next_token_logits(np.array(context), logits))
        else:
            shares = softmax(temper_and_truncate(logits, scheme.sampling))
        return int(self._random.choice(len(shares), p=shares))
