"""The plug-in for SGLang 1.0: `--enable-watermark --watermark-algorithm provenance`.

SGLang only logs a plug-in that fails to load. But it then rejects that flag, and does not start.
This module is the algorithm's adapter, as `sglang.srt.sampling.watermarking.interface` describes.
"""

import sys
from collections.abc import Sequence
from typing import TYPE_CHECKING, Any

from provenance.marking.mark import read_mark

if TYPE_CHECKING:
    from provenance.marking.sglang_engine import Arrival, Engine

ALGORITHM = "provenance"
NUM_POOL_FIELDS = 1
"""With none, SGLang would take no request to be marked."""


def register() -> None:
    from sglang.srt.arg_groups.choices import WATERMARK_ALGORITHM_CHOICES
    from sglang.srt.sampling.watermarking import config, runtime

    runtime._ADAPTERS[ALGORITHM] = sys.modules[__name__]
    config.ALGORITHM_CONFIG_FIELDS[ALGORITHM] = frozenset()
    WATERMARK_ALGORITHM_CHOICES.append(ALGORITHM)


def check_server_args(arguments: Any) -> None:
    read_mark()


def request_enabled(sampling_params: Any, *, features: Any) -> bool:
    if features.enable_watermark and sampling_params.watermark is not None:
        raise ValueError("this server marks every request, and takes no watermark settings")
    return bool(features.enable_watermark)


def pool_values(request: Any, *, features: Any) -> tuple[bool, list[int]]:
    """Greedy requests too, unlike SGLang's own marks."""
    return True, [1]


def build_rows(values: Any, candidates_host: list[bool]) -> bool:
    """SGLang only checks that this is not None."""
    return True


def build_prefill(
    rows: Any, reqs: Sequence[Any], num_prefill_rows: int, *, features: Any
) -> "list[Arrival]":
    """A request that was put back in the queue arrives again, with its answer so far."""
    return [
        (it.kv.req_pool_idx, list(it.origin_input_ids), list(it.output_ids))
        for it in reqs[:num_prefill_rows]
        if it.extend_is_final
    ]


def make_engine(
    features: Any, *, max_num_reqs: int, max_contexts_per_req: int, vocab_size: int, device: str
) -> "Engine":
    import torch
    from sglang.srt.hf_transformers import get_tokenizer
    from sglang.srt.runtime_context import get_model, get_serving

    from provenance.marking.sglang_engine import Engine

    tokenizer = get_tokenizer(
        get_serving().tokenizer_path,
        tokenizer_mode=get_serving().tokenizer_mode,
        trust_remote_code=get_model().trust_remote_code,
        revision=get_model().revision,
    )
    place = torch.device(device)
    return Engine(read_mark().rule(tokenizer, vocab_size, max_num_reqs, place), max_num_reqs, place)
