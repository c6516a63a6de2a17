"""Writing marked text with a local model."""

from collections.abc import Iterator

import numpy as np
import torch
import transformers

from provenance.errors import ProvenanceError
from provenance.models.files import ModelFiles
from provenance.models.loading import load_model
from provenance.schemes.sampling import softmax, temper_and_truncate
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

    def encode(self, prompt: str, as_chat: bool) -> list[int]:
        if not as_chat:
            return list(self.tokenizer.encode(prompt))
        if not self.tokenizer.chat_template:
            raise ProvenanceError("this model is not for chat. Give it code, with --complete.")
        messages = [{"role": "user", "content": prompt}]
        chat = self.tokenizer.apply_chat_template(messages, add_generation_prompt=True)
        return list(chat["input_ids"])

    @torch.inference_mode()
    def write(
        self, prompt: list[int], scheme: Scheme, most: int, seed: int | None
    ) -> Iterator[int]:
        """Tokens, until the model stops or has written the most."""
        room = getattr(self._model.config.get_text_config(), "max_position_embeddings", None)
        if room and len(prompt) + most > room:
            raise ProvenanceError(
                f"the prompt and --max-tokens exceed the model's {room:,} tokens. Shorten either."
            )
        random = np.random.default_rng(seed)
        state = transformers.DynamicCache(config=self._model.config)
        written: list[int] = []
        seen: set[tuple[int, ...]] = set()
        for _ in range(most):
            ids = torch.tensor([written[-1:] or prompt], device=self._model.device)
            logits = self._model(input_ids=ids, cache=state, logits_to_keep=1).logits[0, -1]
            context = ([0] * scheme.width + prompt + written)[-scheme.width :]
            is_fresh = scheme.preset.marks_repeats or tuple(context) not in seen
            seen.add(tuple(context))
            scores = logits.float().cpu().numpy()
            if is_fresh and (scheme.preset.sees_prompt or len(written) >= scheme.width):
                shares = softmax(scheme.next_token_logits(np.array(context), scores))
            else:
                shares = softmax(temper_and_truncate(scores, scheme.sampling))
            token = int(random.choice(len(shares), p=shares))
            if token in self._stops:
                return
            written.append(token)
            yield token
