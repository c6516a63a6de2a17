"""The assistant's tokenizer, loaded without transformers."""

import filecmp
import functools

import tokenizers

from provenance.errors import ProvenanceError
from provenance.models.files import ModelFiles

_TOKENIZERS_KEPT = 4


def load_tokenizer(files: ModelFiles) -> tokenizers.Tokenizer:
    """Shared among profiles, so never to be changed."""
    return _load(files, str(files.identity(weights=False)))


@functools.lru_cache(_TOKENIZERS_KEPT)
def _load(files: ModelFiles, _identity: str) -> tokenizers.Tokenizer:
    try:
        tokenizer = tokenizers.Tokenizer.from_file(str(files.folder / "tokenizer.json"))
    except Exception as error:  # The library raises no narrower type.
        raise files.damaged("the tokenizer", error) from error
    tokenizer.no_truncation()
    tokenizer.no_padding()
    tokenizer.encode_special_tokens = True  # `<|endoftext|>` in source is ordinary text.
    return tokenizer


def opening_tokens(files: ModelFiles) -> list[int]:
    """What the model expects to read first. Without it, some give only noise."""
    tokenizer = load_tokenizer(files)
    encoding = tokenizer.encode("a")
    if added := encoding.ids[: encoding.special_tokens_mask.index(0)]:
        return added
    # Some tokenizers leave it to the chat template.
    settings, config = files.read_json("tokenizer_config.json"), files.text_config()
    template = files.folder / "chat_template.jinja"
    chat = template.read_text("utf-8") if template.exists() else settings.get("chat_template")
    if "bos_token" not in str(chat) and not str(config.get("model_type")).startswith("gemma"):
        return []
    named = settings.get("bos_token")
    id = tokenizer.token_to_id(named) if isinstance(named, str) else config.get("bos_token_id")
    return [id] if isinstance(id, int) else []


def continuation(tokenizer: tokenizers.Tokenizer, prompt: list[int], written: list[int]) -> str:
    """Some decoders drop the space that a text begins with, so the prompt's end goes first."""
    lead = prompt[-8:]
    return tokenizer.decode(lead + written)[len(tokenizer.decode(lead)) :]


def require_same_ids(assistant: ModelFiles, scorer: ModelFiles) -> None:
    """Refuse a scorer that would read the assistant's token ids as other text."""
    if filecmp.cmp(assistant.folder / "tokenizer.json", scorer.folder / "tokenizer.json", False):
        return
    theirs, ours = load_tokenizer(assistant), load_tokenizer(scorer)
    added = theirs.get_added_tokens_decoder()
    scorer_ids = ours.get_vocab()
    for token, id in theirs.get_vocab().items():
        if id not in added and scorer_ids.get(token) != id:
            raise ProvenanceError(
                f"the scorer {scorer.name} has other token ids than {assistant.name}. "
                'Choose a scorer of the same family, or set scorer = "none".'
            )
