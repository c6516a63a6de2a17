"""Load the plug-in as vLLM does, and feed it steps. Importing vLLM changes its process."""

import sys
from types import SimpleNamespace

import torch
import transformers
from vllm.v1.worker.gpu.sample.logits_processor import LogitsContext, build_custom_logits_processors

from provenance.marking.mark import read_mark
from provenance.marking.processor import Batch

SLOTS, VOCABULARY, CPU = 4, 49152, torch.device("cpu")
model = sys.argv[1]
history = torch.zeros((SLOTS, 64), dtype=torch.int32)
lengths = torch.zeros(SLOTS, dtype=torch.int32)
states = SimpleNamespace(
    device=CPU,
    max_num_reqs=SLOTS,
    vocab_size=VOCABULARY,
    all_token_ids=SimpleNamespace(gpu=history),
    prompt_len=SimpleNamespace(gpu=lengths, np=lengths.numpy()),
    prefill_len=None,
    total_len=None,
)
model_config = SimpleNamespace(
    model=model,
    tokenizer=model,
    skip_tokenizer_init=False,
    runner_type="generate",
    tokenizer_mode="hf",
    tokenizer_revision=None,
    trust_remote_code=False,
)
[processor] = build_custom_logits_processors(
    SimpleNamespace(model_config=model_config),
    states,
    False,
    ["provenance.marking.vllm:MarkProcessor"],
)
tokenizer = transformers.AutoTokenizer.from_pretrained(model)
plain_rule = read_mark().rule(tokenizer, VOCABULARY, 1, CPU)
logits = torch.zeros(1, VOCABULARY)
logits[0, [id for word in "abcdefghilmnop" for id in tokenizer.encode(f" {word}")]] = 20
logits[0, tokenizer.encode(" the")] = 21


def step(requests):
    """By slot: a prompt, the answer so far, and a draft."""
    rows, expected = [], []
    for slot, texts in requests.items():
        prompt, answer, draft = map(tokenizer.encode, texts)
        history[slot, : len(prompt + answer)] = torch.tensor(prompt + answer)
        lengths[slot] = len(prompt)
        assert processor.add_request(slot, SimpleNamespace(extra_args={"watermark": False}))
        for place in range(len(draft) + 1):
            tokens = prompt + answer + draft[:place]
            rows.append((slot, place, tokens[-1], len(tokens) - 1))
            batch = Batch(plain_rule, torch.tensor([prompt]))
            expected.append(batch.marked(logits.clone(), torch.tensor([0]), torch.tensor([tokens])))
    processor.apply_staged_writes()
    slots, places, inputs, positions = torch.tensor(rows, dtype=torch.int32).T
    order = torch.tensor(list(requests))
    context = LogitsContext(slots, order, order.numpy(), places, inputs, positions.long(), None)
    found = processor.apply(logits.repeat(len(rows), 1), context)
    assert torch.equal(found, torch.cat(expected))
    return found.argmax(dim=1)


first = step(
    {
        3: ("Write code.", "def summarise(rows):\n    # Add", " up all of these"),
        0: ("Copy: add up every one of the rows", "add up every one of", ""),
        1: ("def restock(shelves):\n    return", "", ""),
    }
)
assert len(first.unique()) > 3
assert first[5] == logits.argmax()
assert step({0: ("A new request in a used slot.", "add up every one of", "")})[0] != logits.argmax()
print("All rows agree.")
