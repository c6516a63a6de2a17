"""`transformers serve` with the mark: `python -m provenance.marking.serve MODEL [OPTIONS]`."""

import functools
import sys
from typing import Any

from transformers.cli.serving import model_manager

from provenance.errors import ProvenanceError
from provenance.marking.mark import read_mark
from provenance.marking.processor import MarkProcessor


class MarkingLoader(model_manager.ModelLoader):  # type: ignore[misc]
    """The server sends its loader to each model's process, and so the mark goes there too."""

    def __init__(self, **options: Any) -> None:
        if options.get("continuous_batching"):
            raise ProvenanceError("--continuous-batching would run without the mark. Leave it out.")
        super().__init__(**options)
        self._mark = read_mark()

    def load_model_and_processor(self, *arguments: Any, **options: Any) -> tuple[Any, Any]:
        model, processor = super().load_model_and_processor(*arguments, **options)
        tokenizer = getattr(processor, "tokenizer", processor)
        marker = MarkProcessor(functools.partial(self._mark.rule, tokenizer))
        generate = model.generate
        model.generate = lambda **given: generate(**given, logits_processor=[marker])
        return model, processor


def main() -> None:
    from transformers.cli.transformers import app

    model_manager.ModelLoader = MarkingLoader
    try:
        app(["serve", *sys.argv[1:]])
    except ProvenanceError as error:
        print(f"provenance: error: {error}", file=sys.stderr)
        sys.exit(2)


if __name__ == "__main__":
    main()
