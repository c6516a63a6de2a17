import functools
from argparse import Namespace
from collections.abc import Iterator
from pathlib import Path

from provenance.analysis.local_scorer import LocalScorers
from provenance.analysis.setup import Setup
from provenance.analysis.watermark import watermarks_of
from provenance.cli.terminal import print_json, progress_bar
from provenance.config.endpoint import Endpoint
from provenance.config.lookup import load_settings
from provenance.daemon.client import choose_analyser
from provenance.escaping import line_start
from provenance.onboarding import checks
from provenance.onboarding.assistant import Assistant
from provenance.onboarding.checks import Check, State
from provenance.onboarding.diagnosis import Examiner
from provenance.onboarding.samples import SampleChecks, read_samples


def run(arguments: Namespace) -> int:
    done = []
    for check in _checks(arguments):
        done.append(check)
        if arguments.format == "text":
            print(f"{check.state:<7}{check.name:<11}{line_start(check.message)}", flush=True)
    is_sound = all(check.state != State.FAILED for check in done)
    if arguments.format == "json":
        print_json({"ok": is_sound, "checks": [check._asdict() for check in done]})
    return 0 if is_sound else 1


def _checks(arguments: Namespace) -> Iterator[Check]:
    settings = load_settings(arguments.config)
    text = read_samples(arguments.samples) if arguments.samples else None
    setup = Setup.find(
        settings, arguments.device, True, use_cache=False, scorer_endpoint=arguments.scorer_endpoint
    ).on_server()
    watermarks = list(zip(watermarks_of(setup), setup.keys, strict=True))
    first = watermarks[0][0].profile
    url = arguments.endpoint
    assistant = Assistant(Endpoint.at(url, "--endpoint"), first.writer_name) if url else None

    for watermark, _ in watermarks:
        yield checks.check_model(watermark)
        yield from checks.check_key(watermark.profile, settings)
    analyser = functools.partial(
        choose_analyser, in_process=arguments.no_daemon, scorers=LocalScorers()
    )
    yield from checks.check_scoring(setup, analyser(setup))
    yield checks.check_hook()

    temperature = first.temperature if arguments.temperature is None else arguments.temperature
    samples = SampleChecks(Examiner(setup, analyser, progress_bar), watermarks, temperature)
    if text is not None:
        yield samples.of_text("samples", text)
    if assistant:
        yield from samples.of_endpoint(assistant, arguments.temperature or 0)
    elif text is None:
        advice = "not proven. Name files that the assistant wrote, or pass --endpoint URL"
        yield Check("mark", State.NOTE, advice)
    for watermark, _ in watermarks:
        if watermark.profile.name in samples.proven:
            yield from checks.add_key_check(watermark, Path(settings.file))
