import sys
from argparse import Namespace
from dataclasses import replace

from provenance.analysis.setup import model_folders
from provenance.analysis.watermark import Watermark
from provenance.cli.terminal import print_json, progress_bar
from provenance.config.keys import find_key
from provenance.config.lookup import load_settings
from provenance.errors import ProvenanceError
from provenance.escaping import printable


def run(arguments: Namespace) -> int:
    settings = load_settings(arguments.config)
    profile = settings.profile(arguments.watermark)
    prompt = sys.stdin.read() if arguments.prompt == "-" else arguments.prompt
    if not prompt.strip():
        raise ProvenanceError("the prompt is empty. Say what to write.")
    writing = replace(profile, scorer=profile.writer_name)
    if profile.temperature == 0 and not profile.preset.marks_at_zero:
        raise ProvenanceError(f"{profile.generator} leaves no mark at temperature 0. Raise it.")
    watermark = Watermark(
        writing, find_key(profile, settings), model_folders(writing, arguments.download)
    )

    from provenance.models.generation import Writer

    writer = Writer(watermark.files, arguments.device, settings.dtype)
    # Models put a line's end and the next one's indentation in one token, so leave it to them.
    prompt = prompt.rstrip()
    ids = writer.encode(prompt if arguments.complete else writer.chat([prompt]))
    with progress_bar("Writing", arguments.max_tokens) as advance:
        [answer] = writer.write(
            [ids],
            [watermark.marking],
            arguments.max_tokens,
            [arguments.seed],
            lambda *_: bool(advance(1)),
        )
    tokens, completion = answer.tokens, writer.decode(ids, answer.tokens)
    finished = len(tokens) < arguments.max_tokens
    if arguments.format == "json":
        result = {"prompt": prompt, "completion": completion, "tokens": len(tokens)}
        print_json(result | {"finished": finished, "watermark": profile.name})
        return 0
    text = (prompt + completion if arguments.complete else completion).rstrip()
    print(printable(text, keep="\n\t") if sys.stdout.isatty() else text)
    if not finished:
        print("provenance: stopped at --max-tokens", file=sys.stderr)
    return 0
