"""Writing marked text with a local model."""

import itertools
from collections import defaultdict
from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass, field

import numpy as np
import torch
import transformers

from provenance.errors import ProvenanceError
from provenance.marking.processor import Batch
from provenance.marking.rule import Rule
from provenance.models.files import ModelFiles
from provenance.models.loading import load_model
from provenance.models.roomy_cache import roomy_cache
from provenance.models.tokenizer import continuation, load_tokenizer
from provenance.schemes.sampling import Floats, softmax, temper_and_truncate
from provenance.schemes.scheme import Marking, Sampler


class Writer:
    def __init__(self, files: ModelFiles, device: str, dtype: str) -> None:
        self._model = load_model(files, device, dtype)
        self._plain_tokenizer = load_tokenizer(files)
        self._rules: dict[tuple[str, int], Rule] = {}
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

    def decode(self, prompt: list[int], written: list[int]) -> str:
        return continuation(self._plain_tokenizer, prompt, written)

    @torch.inference_mode()
    def write(
        self,
        prompts: Sequence[list[int]],
        markings: Sequence[Marking],
        most: int,
        seeds: Sequence[int | None],
        is_done: Callable[[int, list[int]], bool],
    ) -> Iterator["Answer"]:
        """Each prompt's answer under each marking, as it ends. They share a row until they differ.

        `is_done` takes a prompt's number and the tokens so far.
        """
        device, longest = self._model.device, max(map(len, prompts))
        room = getattr(self._model.config.get_text_config(), "max_position_embeddings", None)
        if room and longest + most > room:
            raise ProvenanceError(
                f"the prompt and --max-tokens exceed the model's {room:,} tokens. Shorten either."
            )
        rows = [
            [self._answer(n, prompt, it, seed) for it in markings]
            for n, (prompt, seed) in enumerate(zip(prompts, seeds, strict=True))
        ]
        padding = [self.tokenizer.eos_token_id or 0]
        padded = torch.tensor([padding * (longest - len(it)) + it for it in prompts], device=device)
        gaps = torch.tensor([[longest - len(prompt)] for prompt in prompts], device=device)
        state = roomy_cache(self._model.config, len(prompts) * len(markings), longest + most)
        ids, tokens, batches = padded, padded, None
        for length in range(longest, longest + most):
            positions = torch.arange(length, device=device) - gaps
            logits = self._model(
                input_ids=ids,
                attention_mask=positions >= 0,
                position_ids=positions[:, -ids.shape[1] :].clamp(min=0),
                cache=state,
                logits_to_keep=1,
            ).logits[:, -1]
            batches = batches or [self._batch(it, padded, logits.shape[1]) for it in markings]
            forks: defaultdict[tuple[int, int], list[Answer]] = defaultdict(list)
            for marking, batch in zip(markings, batches, strict=True):
                for place, answer, token in _drawn(rows, marking, batch, logits, tokens):
                    written = answer.tokens
                    written += [token] * (token not in self._stops)
                    if (
                        token in self._stops
                        or is_done(answer.number, written)
                        or len(written) == most
                    ):
                        yield answer
                    else:
                        forks[place, token].append(answer)
            if not forks:
                return
            order = _moving_fewest(list(forks))
            parents, drawn = torch.tensor(order, device=device).unbind(dim=1)
            if [place for place, _ in order] != list(range(len(rows))):
                state.batch_select_indices(parents)
            rows, gaps, ids = [forks[it] for it in order], gaps[parents], drawn[:, None]
            tokens = torch.cat([tokens[parents], ids], dim=1)

    def _answer(
        self, number: int, prompt: list[int], marking: Marking, seed: int | None
    ) -> "Answer":
        chance, spell = np.random.default_rng(seed), lambda id: self._plain_tokenizer.decode([id])
        sampler = marking.scheme.sampler(prompt, chance, spell) if marking.scheme else None
        return Answer(number, prompt, marking, chance, sampler)

    def _batch(self, marking: Marking, prompts: torch.Tensor, logits: int) -> Batch | None:
        if not (mark := marking.mark):
            return None
        if (name := (mark.as_json(), len(prompts))) not in self._rules:
            self._rules[name] = mark.rule(self.tokenizer, logits, len(prompts), prompts.device)
        return Batch(self._rules[name], prompts)


def _drawn(
    rows: list[list["Answer"]],
    marking: Marking,
    batch: Batch | None,
    logits: torch.Tensor,
    tokens: torch.Tensor,
) -> Iterator[tuple[int, "Answer", int]]:
    """Each answer under this marking, between its row's place and its next token."""
    own = {place: it for place, row in enumerate(rows) for it in row if it.marking is marking}
    logits = logits[list(own)].float()
    if batch and own:
        slots = torch.tensor([it.number for it in own.values()], device=logits.device)
        logits = batch.marked(logits, slots, tokens[list(own)])
    for (place, answer), row in zip(own.items(), logits.cpu().numpy(), strict=True):
        yield place, answer, answer.draw(row)


def _moving_fewest(forks: list[tuple[int, int]]) -> list[tuple[int, int]]:
    """Pairs of a place and a token, in an order that leaves as many as can be in their place."""
    staying = {fork[0]: fork for fork in forks if fork[0] < len(forks)}
    others = (fork for fork in forks if staying.get(fork[0]) != fork)
    return [staying.get(place) or next(others) for place in range(len(forks))]


@dataclass
class Answer:
    number: int
    """Its prompt's."""
    prompt: list[int]
    marking: Marking
    chance: np.random.Generator
    sampler: Sampler | None
    tokens: list[int] = field(default_factory=list)

    def draw(self, logits: Floats) -> int:
        sampling = self.marking.sampling
        if self.sampler:
            logits = self.sampler(self.tokens, logits)
        elif sampling.temperature:
            logits = temper_and_truncate(logits, sampling)
        if not sampling.temperature:
            return int(logits.argmax())
        return int(self.chance.choice(len(logits), p=softmax(logits)))
