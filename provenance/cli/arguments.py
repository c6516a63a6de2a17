"""The command line's grammar."""

import argparse
import re
from pathlib import Path
from typing import Any

from provenance import __version__

_REPORT_FORMATS = ("text", "json", "html", "sarif", "github", "agent-trace")
_EDITS = (
    *("rename-half", "rename-all", "format", "strip", "class", "two-spaces", "rewrite", "delete"),
    *("span", "all", "paraphrase", "walk"),
)
_FILE_COMPLETION = {"bash": "_shtab_compgen_files", "zsh": "_files"}
_NO_REPORT_OPTIONS = {"all": False, "baseline": None, "no_ignores": False}


def parse_arguments(words: list[str]) -> argparse.Namespace:
    parser = new_parser()
    pathspecs: list[str] = []
    if "--" in words and "scan" in words[: words.index("--")]:
        words, pathspecs = words[: words.index("--")], words[words.index("--") + 1 :]
    if any(word.partition("=")[0] == "--key" for word in words):  # argparse would quote it back.
        parser.error("a key never goes in arguments. Use `init --key-stdin` or PROVENANCE_KEY")
    return parser.parse_args(words, argparse.Namespace(pathspecs=pathspecs, repository=Path()))


def add_model_options(parser: argparse.ArgumentParser) -> None:
    _add_path(parser, "--config", type=Path, metavar="FILE", help="read settings from FILE")
    parser.add_argument("--download", action="store_true", help="fetch a missing model")
    _add_device(parser)


def add_scoring_options(parser: argparse.ArgumentParser) -> None:
    add_model_options(parser)
    parser.add_argument("--no-daemon", action="store_true", help="score in this process")
    _add_scorer_endpoint(parser, "send code to this vLLM or SGLang server to be scored, or none")


def _add_scorer_endpoint(parser: argparse.ArgumentParser, summary: str) -> None:
    parser.add_argument("--scorer-endpoint", metavar="URL", help=summary)


def add_report_options(parser: argparse.ArgumentParser) -> None:
    _add_run_options(parser)
    parser.add_argument("--format", choices=_REPORT_FORMATS, default="text")
    _add_path(parser, "--output", "-o", type=Path, metavar="FILE", help="write the report to FILE")
    parser.add_argument("--all", action="store_true", help="list unflagged functions too")
    parser.add_argument(
        "--token-colours",
        "--token-colors",
        action="store_true",
        help="in HTML, show each token's evidence, which helps to strip the mark",
    )
    _add_path(parser, "--baseline", type=Path, metavar="FILE", help="leave out what FILE accepts")
    parser.add_argument(
        "--no-ignores", action="store_true", help="disregard ignore comments and the baseline"
    )
    parser.add_argument(
        "--exit-zero", action="store_true", help="exit with 0 on findings; an error is still 2"
    )


def _add_run_options(parser: argparse.ArgumentParser) -> None:
    add_scoring_options(parser)
    parser.add_argument(
        "--exhaustive", action="store_true", help="send every function to the scorer, unscreened"
    )
    parser.add_argument("--no-cache", action="store_true", help="neither read nor write the cache")


def _add_path(parser: argparse.ArgumentParser, *names: str, **options: Any) -> None:
    vars(parser.add_argument(*names, **options))["complete"] = _FILE_COMPLETION


def _add_format(parser: argparse.ArgumentParser) -> None:
    parser.add_argument("--format", choices=("text", "json"), default="text")


def _add_device(parser: argparse.ArgumentParser) -> None:
    parser.add_argument(
        "--device",
        type=_device,
        default="auto",
        help="cpu, cuda, cuda:N or mps (default: the best)",
    )


def _add_repository(parser: argparse.ArgumentParser) -> None:
    parser.add_argument(
        "-C",
        dest="repository",
        type=Path,
        default=argparse.SUPPRESS,
        metavar="REPO",
        help="run as if started in REPO",
    )


def _device(text: str) -> str:
    if not re.fullmatch(r"auto|cpu|mps|cuda(:\d+)?", text):
        raise argparse.ArgumentTypeError("choose cpu, cuda, cuda:N or mps")
    return text


def _positive(text: str) -> int:
    if not text.isdecimal() or not 0 < int(text) < 2**32:
        raise argparse.ArgumentTypeError("give a whole number above 0")
    return int(text)


def _add_eval(parser: argparse.ArgumentParser) -> None:
    add = parser.add_argument
    _add_path(
        parser, "data", type=Path, metavar="DATA", help="HumanEval, MBPP, GSM8K or other JSON lines"
    )
    _add_path(
        parser, "--samples", type=Path, metavar="FILE", help="read marked texts, not generate them"
    )
    _add_path(
        parser,
        "--output",
        "-o",
        type=Path,
        default="provenance-eval",
        metavar="DIR",
        help="for results, and to resume from",
    )
    add("--watermark", metavar="NAME", help="the profile (default: the first)")
    for name in ("generator", "model", "scorer"):
        add(f"--{name}", help="in place of the profile's")
    for name in ("gamma", "delta"):
        add(f"--{name}", type=float, help="in place of the profile's")
    add("--rng", choices=("cpu", "cuda"), help="the samples' random stream (default: cpu)")
    add("--temperature", type=float, nargs="+", metavar="T", help="one or more")
    add(
        "--ask", choices=("complete", "chat", "tool-call"), default="complete", help="how to prompt"
    )
    add(
        "--prompts",
        choices=("with", "without"),
        nargs="*",
        default=["with", "without"],
        help="whether detectors see the prompt",
    )
    add("--edits", choices=_EDITS, nargs="+", default=[], metavar="EDIT", help=", ".join(_EDITS))
    add("--attacker", metavar="MODEL", help="for paraphrase and walk. The walk runs the samples")
    add("--start", type=_positive, default=1, metavar="N", help="begin at the Nth task")
    add("--limit", type=_positive, metavar="N", help="use at most N tasks")
    add("--max-tokens", type=_positive, default=256, metavar="N")
    add(
        "--other-keys",
        type=_positive,
        default=20,
        metavar="N",
        help="for negatives of matched length",
    )
    add_model_options(parser)
    _add_format(parser)


def new_parser() -> argparse.ArgumentParser:
    parser = argparse.ArgumentParser(
        prog="provenance",
        description="Find the Python functions that your own watermarked code assistant wrote.",
        epilog="Exit status: 0 nothing found, 1 watermarked code found, 2 error.",
    )
    parser.add_argument("--version", action="version", version=f"provenance {__version__}")
    _add_repository(parser)
    commands = parser.add_subparsers(dest="command", required=True, metavar="COMMAND")

    def command(name: str, summary: str, usage: str | None = None) -> argparse.ArgumentParser:
        return commands.add_parser(
            name, help=summary, description=summary, usage=usage, allow_abbrev=False
        )

    demo = command("demo", "build a small repository with marked functions, and scan it")
    demo.add_argument("folder", nargs="?", type=Path, default="provenance-demo", metavar="DIR")
    _add_device(demo)
    _add_format(demo)
    demo.set_defaults(download=True, no_cache=False, no_daemon=True, config=None, exhaustive=False)
    demo.set_defaults(**_NO_REPORT_OPTIONS, output=None, exit_zero=True, scorer_endpoint="none")

    init = command("init", "write a profile for your assistant, and store its key")
    init.add_argument("--generator", help="letters (the default), vllm, sglang, kgw, ...")
    init.add_argument("--model", help="the assistant's, by Hugging Face name or folder")
    init.add_argument("--scorer", metavar="MODEL", help="the model that weighs tokens, or none")
    init.add_argument("--name", help="the profile's (default: assistant)")
    init.add_argument("--temperature", type=float, help="the one that your clients use")
    init.add_argument("--rng", choices=("cpu", "cuda"), help="where the assistant runs")
    init.add_argument(
        "--watermark-config", metavar="JSON", help="as for vLLM or SGLang; or a file, or -"
    )
    init.add_argument("--config", type=Path, metavar="FILE", help="add the profile to FILE")
    init.add_argument("--no-download", action="store_true", help="neither fetch nor check models")
    _add_scorer_endpoint(init, "from now on, send your code to this server to be scored, or none")
    keys = init.add_mutually_exclusive_group()
    keys.add_argument(
        "--new-key", action="store_true", help="make one, and print the server's commands"
    )
    keys.add_argument("--key-stdin", action="store_true", help="read the key from standard input")

    doctor = command("doctor", "check the set-up, and prove that it finds your assistant's mark")
    doctor.add_argument("samples", nargs="*", metavar="SAMPLE", help="what the assistant wrote")
    doctor.add_argument("--endpoint", metavar="URL", help="ask your OpenAI-compatible server")
    doctor.add_argument("--temperature", type=float, help="to ask the endpoint at (default: 0)")
    add_scoring_options(doctor)
    _add_format(doctor)

    check = command("check", "examine files and folders as they are on disk")
    _add_path(check, "paths", nargs="*", default=["."], metavar="PATH", help="- is standard input")
    add_report_options(check)

    scan = command("scan", "examine a git history", "%(prog)s [options] [RANGE] [-- PATH...]")
    scan.add_argument("revisions", nargs="*", default=["HEAD"], metavar="RANGE", help="as in git")
    _add_repository(scan)
    scan.add_argument("--since", metavar="DATE", help="such as 2025-06-01, or '3 months ago'")
    scan.add_argument("--until", metavar="DATE", help="the last day, or moment, to include")
    _add_path(scan, "--repos", type=Path, metavar="LIST", help="a file with a folder on each line")
    scan.add_argument("--ray", metavar="ADDRESS", help="run the scorer on this Ray cluster")
    scan.add_argument("--workers", type=_positive, metavar="N", help="with --ray: how many models")
    add_report_options(scan)

    baseline = command("baseline", "accept what is flagged now, in a file for --baseline")
    _add_path(baseline, "paths", nargs="*", default=["."], metavar="PATH")
    baseline.add_argument("--history", action="store_true", help="accept past versions too")
    _add_path(
        baseline,
        "--output",
        "-o",
        type=Path,
        default="provenance-baseline.json",
        metavar="FILE",
        help="the file to write or update (default: %(default)s)",
    )
    _add_run_options(baseline)
    baseline.set_defaults(**_NO_REPORT_OPTIONS)

    calibrate = command(
        "calibrate", "measure your key's false alarms on code from before the assistant"
    )
    calibrate.add_argument(
        "revisions", nargs="*", default=["HEAD"], metavar="RANGE", help="as in git"
    )
    _add_repository(calibrate)
    calibrate.add_argument("--watermark", metavar="NAME", help="the profile (default: each)")
    calibrate.add_argument("--dry-run", action="store_true", help="leave the settings as they are")
    _add_run_options(calibrate)
    _add_format(calibrate)
    calibrate.set_defaults(**_NO_REPORT_OPTIONS)

    explain = command("explain", "show the evidence behind a verdict, token by token")
    explain.add_argument(
        "target", metavar="TARGET", help="FILE:FUNCTION, FILE:LINE, a file, a commit or a range"
    )
    add_scoring_options(explain)
    _add_format(explain)
    explain.set_defaults(**_NO_REPORT_OPTIONS, no_cache=False, exhaustive=False, exit_zero=False)

    generate = command("generate", "write marked code with the profile's model")
    generate.add_argument("prompt", metavar="PROMPT", help="a request, or - for standard input")
    generate.add_argument(
        "--complete", action="store_true", help="continue PROMPT as code, instead of answering it"
    )
    generate.add_argument("--watermark", metavar="NAME", help="the profile (default: the first)")
    generate.add_argument("--max-tokens", type=_positive, default=400, metavar="N")
    generate.add_argument("--seed", type=_positive, metavar="N", help="make sampling repeatable")
    add_model_options(generate)
    _add_format(generate)

    _add_eval(command("eval", "compare detectors on marked samples of a data set"))

    daemon = command("daemon", "the warm scorer that the hook and the editor share")
    daemon.add_argument("action", choices=("status", "stop"))
    _add_format(daemon)

    completion = command("completion", "print a script that completes commands in your shell")
    completion.add_argument("shell", choices=("bash", "zsh"))
    return parser
