"""How vLLM and SGLang are asked for the log-probabilities of a text's last tokens."""

from collections.abc import Iterator
from typing import Any

from provenance.remote.connection import Connection

Row = tuple[float, dict[int, float]]
"""The actual token's, and those of the likeliest tokens by id."""


def ask_vllm(server: Connection, model: str, ids: list[int], last: int, top: int) -> Iterator[Row]:
    body = {"model": model, "prompt": ids, "max_tokens": 1, "prompt_logprobs": top}
    rows = server.call("v1/completions", body | {"temperature": 0})["choices"][0]["prompt_logprobs"]
    for id, row in zip(ids[-last:], _last(rows, last, len(ids)), strict=True):
        logs = {int(other): about["logprob"] for other, about in row.items()}
        yield logs[id], logs


def ask_sglang(server: Connection, _: str, ids: list[int], last: int, top: int) -> Iterator[Row]:
    body = {
        "input_ids": ids,
        "sampling_params": {"max_new_tokens": 0},
        "return_logprob": True,
        "logprob_start_len": len(ids) - last - 1,  # The first row is always empty.
        "top_logprobs_num": top,
    }
    about = server.call("generate", body)["meta_info"]
    names = "input_token_logprobs", "input_top_logprobs"
    for actual, row in zip(*(_last(about[name], last, last + 1) for name in names), strict=True):
        yield actual[0], {entry[1]: entry[0] for entry in row}


def _last(rows: list[Any], count: int, expected: int) -> list[Any]:
    if len(rows) != expected:
        raise ValueError(f"{len(rows)} rows for {expected} tokens")
    return rows[-count:]
